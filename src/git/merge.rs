//! Three-way merges in memory, on which every restack is built.

mod append_only;
mod attributes;
mod blobs;

use super::command::GitCommandExt;
use super::commits::MetadataCommit;
use super::error::GitError;
use super::lock::RepositoryLock;
pub use super::merge_parser::{MergeConflict, MergeOutcome, parse_merge_output};
use super::refs::RefUpdate;
use super::repository::Git;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::records::Change;
use crate::runner::ExitStatus;

/// The year 2100. Commits that are newer than their parent end git's merge base search immediately,
/// and with a fixed date, repeating a merge writes no new objects.
const SIDE_TIMESTAMP_SECONDS: i64 = 4_102_444_800;
const ANCESTOR_TIMESTAMP_SECONDS: i64 = 1;

const MERGE_SETTINGS: [&str; 4] = [
    "merge.conflictStyle=merge",
    "merge.renames=true",
    "merge.directoryRenames=conflict",
    "merge.renormalize=false",
];

enum MergePlan {
    /// Two of the three trees are equal, so the result is known without a merge.
    Trivial { tree: Oid },
    /// Synthetic commits whose only merge base is the ancestor. Git 2.39 has no `--merge-base`.
    ThreeWay { our_commit: Oid, their_commit: Oid },
}

impl Git {
    /// Applies the diff from `ancestor` to `theirs` to `ours`. Each may be a commit or a tree.
    pub fn merge_trees(&self, ancestor: &Oid, ours: &Oid, theirs: &Oid) -> Result<MergeOutcome> {
        self.merge_with_attributes(ancestor, ours, theirs, self.get_attributes_source())
    }

    /// Like [`Self::merge_trees`], but ignores `.gitattributes`, as GitHub does.
    pub fn merge_trees_without_attributes(
        &self,
        ancestor: &Oid,
        ours: &Oid,
        theirs: &Oid,
    ) -> Result<MergeOutcome> {
        self.merge_with_attributes(ancestor, ours, theirs, None)
    }

    fn merge_with_attributes(
        &self,
        ancestor: &Oid,
        ours: &Oid,
        theirs: &Oid,
        attributes_source: Option<Oid>,
    ) -> Result<MergeOutcome> {
        let trees = self.get_trees([ancestor, ours, theirs])?;
        let cache_key = (trees, attributes_source.clone());
        self.merge_cache.get_or_try_insert(cache_key, || {
            match self.plan_merge(ancestor, ours, theirs)? {
                MergePlan::Trivial { tree } => Ok(MergeOutcome::from_clean_tree(tree)),
                MergePlan::ThreeWay {
                    our_commit,
                    their_commit,
                } => self.run_merge_tree(
                    our_commit.as_str(),
                    their_commit.as_str(),
                    attributes_source.as_ref(),
                ),
            }
        })
    }

    /// Like [`Self::merge_trees`], but resolves conflicts between insertions in append-only files. Returns `None` if
    /// there is any other conflict.
    pub fn resolve_merge(&self, ancestor: &Oid, ours: &Oid, theirs: &Oid) -> Result<Option<Oid>> {
        let outcome = self.merge_trees(ancestor, ours, theirs)?;
        if outcome.is_clean {
            return Ok(Some(outcome.tree));
        }
        let resolution = self.resolve_append_only([ancestor, ours, theirs], &outcome)?;
        Ok(resolution.map(|resolution| resolution.tree.clone()))
    }

    /// Returns the tree of `change` rebased onto `new_base`, or `None` if [`Self::resolve_merge`] leaves a conflict.
    pub fn replay_change(&self, change: &Change, new_base: &Oid) -> Result<Option<Oid>> {
        if change.base == *new_base {
            return self.get_tree(&change.head).map(Some);
        }
        self.resolve_merge(&change.base, &change.head, new_base)
    }

    /// Whether `candidate` is `original` rebased onto `candidate.base`, with no other edit. Insertions that
    /// conflict in an append-only file may be in either order.
    pub fn is_restack(&self, original: &Change, candidate: &Change) -> Result<bool> {
        if original == candidate {
            return Ok(true);
        }
        if original.base == candidate.base {
            return self.has_same_tree(&original.head, &candidate.head);
        }
        let outcome = self.merge_trees(&original.base, &original.head, &candidate.base)?;
        if outcome.is_clean {
            return Ok(outcome.tree == self.get_tree(&candidate.head)?);
        }
        let versions = [&original.base, &original.head, &candidate.base];
        match self.resolve_append_only(versions, &outcome)? {
            Some(resolution) => self.is_equivalent_resolution(&resolution, candidate),
            None => Ok(false),
        }
    }

    /// Like [`Self::merge_trees`], but labels the conflict markers `{label_prefix}/yours` and
    /// `{label_prefix}/incoming`. Git uses its arguments as labels, so these temporarily exist as refs.
    pub fn merge_trees_with_labels(
        &self,
        lock: &RepositoryLock,
        ancestor: &Oid,
        ours: &Oid,
        theirs: &Oid,
        label_prefix: &str,
    ) -> Result<MergeOutcome> {
        let (our_commit, their_commit) = match self.plan_merge(ancestor, ours, theirs)? {
            MergePlan::Trivial { tree } => return Ok(MergeOutcome::from_clean_tree(tree)),
            MergePlan::ThreeWay {
                our_commit,
                their_commit,
            } => (our_commit, their_commit),
        };
        self.delete_stale_label_refs(lock, label_prefix)?;

        let our_label = format!("{label_prefix}/yours");
        let their_label = format!("{label_prefix}/incoming");
        let mut creations = Vec::new();
        let mut deletions = Vec::new();
        for (label, commit) in [(&our_label, our_commit), (&their_label, their_commit)] {
            let name = format!("refs/{label}");
            creations.push(RefUpdate {
                name: name.clone(),
                new_oid: Some(commit.clone()),
                expected_oid: None,
            });
            deletions.push(RefUpdate {
                name,
                new_oid: None,
                expected_oid: Some(commit),
            });
        }
        self.update_refs(lock, &creations)?;
        // The refs are deleted even if the merge fails.
        let attributes_source = self.get_attributes_source();
        let merge_result =
            self.run_merge_tree(&our_label, &their_label, attributes_source.as_ref());
        self.update_refs(lock, &deletions)?;
        merge_result
    }

    /// Lists the first two parents of each merge commit in the first-parent history of `heads`, down to `excluded`.
    pub fn list_merge_parents(&self, heads: &[&Oid], excluded: &[&Oid]) -> Result<Vec<[Oid; 2]>> {
        if heads.is_empty() {
            return Ok(Vec::new());
        }
        let command = self
            .build_command(["rev-list", "--first-parent", "--merges", "--parents"])
            .with_args(heads.iter().map(|head| head.as_str()))
            .with_args(excluded.iter().map(|commit| format!("^{commit}")));
        let listing = self.run_requiring_success(&command)?.get_stdout_text();
        let parse_parents = |line: &str| {
            let mut parents = line.split(' ').skip(1);
            Some([parents.next()?.parse().ok()?, parents.next()?.parse().ok()?])
        };
        Ok(listing.lines().filter_map(parse_parents).collect())
    }

    /// Deletes the refs that a killed process left under `label_prefix`.
    fn delete_stale_label_refs(&self, lock: &RepositoryLock, label_prefix: &str) -> Result<()> {
        let mut deletions = Vec::new();
        for stale_ref in self.list_refs(&[format!("refs/{label_prefix}/")])? {
            deletions.push(RefUpdate {
                name: stale_ref.name,
                new_oid: None,
                expected_oid: Some(stale_ref.oid),
            });
        }
        self.update_refs(lock, &deletions)
    }

    fn plan_merge(&self, ancestor: &Oid, ours: &Oid, theirs: &Oid) -> Result<MergePlan> {
        let [ancestor_tree, our_tree, their_tree] = self.get_trees([ancestor, ours, theirs])?;
        if ancestor_tree == our_tree {
            return Ok(MergePlan::Trivial { tree: their_tree });
        }
        if ancestor_tree == their_tree || our_tree == their_tree {
            return Ok(MergePlan::Trivial { tree: our_tree });
        }

        let is_ancestor_a_tree = ancestor_tree == *ancestor;
        let ancestor_commit = if is_ancestor_a_tree {
            let root =
                build_synthetic_commit(&ancestor_tree, Vec::new(), ANCESTOR_TIMESTAMP_SECONDS);
            let [commit] = self.write_commit_array([root])?;
            commit
        } else {
            ancestor.clone()
        };
        let sides = [&our_tree, &their_tree].map(|tree| {
            build_synthetic_commit(tree, vec![&ancestor_commit], SIDE_TIMESTAMP_SECONDS)
        });
        let [our_commit, their_commit] = self.write_commit_array(sides)?;
        Ok(MergePlan::ThreeWay {
            our_commit,
            their_commit,
        })
    }

    fn run_merge_tree(
        &self,
        our_revision: &str,
        their_revision: &str,
        attributes_source: Option<&Oid>,
    ) -> Result<MergeOutcome> {
        let directory = self.create_attributes_directory(attributes_source)?;
        let command = self
            .build_prefix_without_hooks(&self.common_directory)
            .with_arg("-C")
            .with_arg(directory.path())
            .with_arg(format!("--git-dir={}", self.common_directory))
            .with_arg("--work-tree=.")
            .with_settings(&MERGE_SETTINGS)
            .with_args([
                "merge-tree",
                "--write-tree",
                "-z",
                our_revision,
                their_revision,
            ]);
        let output = self.run_unchecked(&command)?;
        if let ExitStatus::Code(exit_code) = output.status
            && let Some(outcome) = parse_merge_output(&output.stdout, exit_code)
        {
            self.cache_tree(&outcome.tree, &outcome.tree);
            return Ok(outcome);
        }
        Err(GitError::from_output(&output).into())
    }
}

fn build_synthetic_commit<'a>(
    tree: &'a Oid,
    parents: Vec<&'a Oid>,
    timestamp_seconds: i64,
) -> MetadataCommit<'a> {
    MetadataCommit {
        tree,
        parents,
        message: "merge".into(),
        timestamp_seconds,
    }
}
