//! Resolves conflicts between insertions in the files of `[merge_queue] append_only`.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError};

use super::MergeOutcome;
use crate::git::encoding::{parse_oid, split_nul_fields};
use crate::git::error::GitError;
use crate::git::path_risk::list_high_risk_paths;
use crate::git::repository::Git;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::policy::Policy;
use crate::model::records::Change;
use crate::model::worktree_record::ConflictKind;
use crate::rules::insertions::{
    AppendOnlyResolution, InsertionMerge, MARKER_SIZE, normalize_versions, split_lines,
};
use crate::runner::ExitStatus;

/// An executable file is code, whatever its name.
const FILE_MODE: u32 = 0o100_644;
/// `git merge-file` exits with the number of conflicts, up to this value.
const MAX_CONFLICT_EXIT_CODE: i32 = 127;

impl Git {
    /// Sets the policy that names the append-only files and the high-risk paths for all later merges.
    pub fn set_merge_policy(&self, policy: Policy) {
        let merge_policy = &self.merge_policy;
        *merge_policy.lock().unwrap_or_else(PoisonError::into_inner) = Some(Arc::new(policy));
    }

    /// Returns `None` unless every conflict of `outcome`, the merge of `versions`, is between insertions in an
    /// append-only file. `versions` are the ancestor, our side and their side.
    pub(super) fn resolve_append_only(
        &self,
        versions: [&Oid; 3],
        outcome: &MergeOutcome,
    ) -> Result<Option<Arc<AppendOnlyResolution>>> {
        let policy_guard = self.merge_policy.lock();
        let policy = policy_guard.unwrap_or_else(PoisonError::into_inner).clone();
        let (Some(policy), Some(trunk_tip)) = (policy, self.get_attributes_source()) else {
            return Ok(None);
        };
        let is_append_only = outcome.conflicts.iter().all(|conflict| {
            conflict.kind == ConflictKind::Content
                && policy.merge_queue.is_append_only(&conflict.path)
        });
        if !is_append_only || outcome.conflicts.is_empty() {
            return Ok(None);
        }
        let cache_key = (self.get_trees(versions)?, trunk_tip.clone());
        self.resolution_cache.get_or_try_insert(cache_key, || {
            let paths = outcome.conflicts.iter().map(|conflict| &*conflict.path);
            if !list_high_risk_paths(self, &policy, &trunk_tip, paths.clone())?.is_empty() {
                return Ok(None);
            }
            let mut merges_by_path = BTreeMap::new();
            let mut tree = outcome.tree.clone();
            for path in paths {
                let Some(merge) = self.merge_insertions(versions, path)? else {
                    return Ok(None);
                };
                let blob = self.write_blob(merge.resolve_conflicts())?;
                tree = self.replace_blob(&tree, path, &blob)?;
                merges_by_path.insert(path.to_owned(), merge);
            }
            self.cache_tree(&tree, &tree);
            Ok(Some(Arc::new(AppendOnlyResolution {
                tree,
                merges_by_path,
            })))
        })
    }

    /// Whether the tree of `candidate` differs from `resolution` in nothing but the order of conflicting insertions.
    pub(super) fn is_equivalent_resolution(
        &self,
        resolution: &AppendOnlyResolution,
        candidate: &Change,
    ) -> Result<bool> {
        if resolution.tree == self.get_tree(&candidate.head)? {
            return Ok(true);
        }
        let database = self.get_object_database();
        for entry in database.diff_trees(&resolution.tree, &candidate.head)? {
            let path = entry.path.to_str().unwrap_or_default();
            let merge = resolution.merges_by_path.get(path);
            let Some(merge) = merge.filter(|_| entry.file.mode == FILE_MODE) else {
                return Ok(false);
            };
            let [content] = self.read_blobs([&entry.file.blob])?;
            let mut blame_error = None;
            let is_resolution = merge.is_resolution(&content, |lines, line_index| {
                self.is_commit_boundary(&candidate.base, path, lines, line_index)
                    .map_err(|error| blame_error = Some(error))
                    .unwrap_or(false)
            });
            if !is_resolution {
                return blame_error.map_or(Ok(false), Err);
            }
        }
        Ok(true)
    }

    /// Whether `lines` occur once in `path` of `commit`, and different commits added the line at `line_index` and the
    /// line before it.
    fn is_commit_boundary(
        &self,
        commit: &Oid,
        path: &str,
        lines: &[u8],
        line_index: usize,
    ) -> Result<bool> {
        let command = self
            .build_command(["blame", "--porcelain", "--first-parent", "--no-textconv"])
            .with_args(["--no-ignore-revs-file", commit.as_str(), "--", path]);
        let output = self.run_requiring_success(&command)?.stdout;
        let mut blamed_lines = Vec::new();
        // A line's record starts with its commit, and ends with a tab and its text.
        let mut header = None;
        for output_line in split_lines(&output) {
            match output_line.strip_prefix(b"\t") {
                Some(text) => blamed_lines.push((header.take(), text.trim_ascii_end())),
                None => header = header.or(output_line.split(|&byte| byte == b' ').next()),
            }
        }
        let texts: Vec<_> = split_lines(lines).map(<[u8]>::trim_ascii_end).collect();
        let occurrences: Vec<_> = blamed_lines
            .windows(texts.len())
            .filter(|window| window.iter().map(|(_, text)| text).eq(&texts))
            .collect();
        Ok(matches!(occurrences[..], [window] if window[line_index - 1].0 != window[line_index].0))
    }

    fn merge_insertions(&self, versions: [&Oid; 3], path: &str) -> Result<Option<InsertionMerge>> {
        let [ancestor, ours, theirs] = versions.map(|tree| self.find_file_blob(tree, path));
        let (Some(ancestor), Some(ours), Some(theirs)) = (ancestor?, ours?, theirs?) else {
            return Ok(None);
        };
        let contents = self.read_blobs([&ancestor, &ours, &theirs])?;
        let Some((contents, framing)) = normalize_versions(contents.each_ref().map(Vec::as_slice))
        else {
            return Ok(None);
        };
        let directory = self.create_temporary_directory()?;
        let paths = ["ancestor", "ours", "theirs"].map(|name| directory.path().join(name));
        for (path, content) in paths.iter().zip(contents) {
            fs_err::write(path, content)?;
        }
        let [ancestor_path, our_path, their_path] = &paths;
        let command = self
            .build_command(["merge-file", "--diff3"])
            .with_arg(format!("--marker-size={MARKER_SIZE}"))
            .with_args(["-L", "ours", "-L", "ancestor", "-L", "theirs"])
            .with_args([our_path, ancestor_path, their_path]);
        let output = self.run_unchecked(&command)?;
        if !matches!(output.status, ExitStatus::Code(0..=MAX_CONFLICT_EXIT_CODE)) {
            return Err(GitError::from_output(&output).into());
        }
        Ok(InsertionMerge::parse(&fs_err::read(our_path)?, framing))
    }

    /// Returns `None` unless `path` has `FILE_MODE` in `tree`.
    fn find_file_blob(&self, tree: &Oid, path: &str) -> Result<Option<Oid>> {
        let command = self
            .build_command(["--literal-pathspecs", "ls-tree", "--full-tree"])
            .with_args(["--format=%(objectmode) %(objectname)"])
            .with_args([tree.as_str(), "--", path]);
        let entry = self.run_requiring_success(&command)?.get_stdout_text();
        let blob = entry.strip_prefix(&format!("{FILE_MODE:o} "));
        blob.map(parse_oid).transpose()
    }

    fn read_blobs<const N: usize>(&self, blobs: [&Oid; N]) -> Result<[Vec<u8>; N]> {
        let mut contents = [const { Vec::new() }; N];
        self.visit_blobs(&blobs, |index, content| {
            contents[index] = content.to_vec();
            Ok(())
        })?;
        Ok(contents)
    }

    /// Writes `tree` with `blob` as the content of the existing file at `path`. Only the directories of `path` are read.
    fn replace_blob(&self, tree: &Oid, path: &str, blob: &Oid) -> Result<Oid> {
        let (name, remaining_path) = path.split_once('/').unwrap_or((path, ""));
        let new_entry = if remaining_path.is_empty() {
            format!("{FILE_MODE:o} blob {blob}\t{name}\0")
        } else {
            let command = self.build_command(["rev-parse", &format!("{tree}:{name}")]);
            let old_subtree = parse_oid(&self.run_requiring_success(&command)?.get_stdout_text())?;
            let new_subtree = self.replace_blob(&old_subtree, remaining_path, blob)?;
            format!("040000 tree {new_subtree}\t{name}\0")
        };
        let command = self.build_command(["ls-tree", "-z", "--full-tree", tree.as_str()]);
        let listing = self.run_requiring_success(&command)?.stdout;
        let mut entries = new_entry.into_bytes();
        for entry in split_nul_fields(&listing) {
            if entry.splitn(2, |&byte| byte == b'\t').nth(1) != Some(name.as_bytes()) {
                entries.extend_from_slice(entry);
                entries.push(0);
            }
        }
        let command = self.build_command(["mktree", "-z", "--missing"]);
        let output = self.run_requiring_success(&command.with_stdin(entries))?;
        parse_oid(&output.get_stdout_text())
    }
}
