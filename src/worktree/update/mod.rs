//! Moves a worktree's files, index and branch to a new state.
//!
//! Whatever the update overwrites is first saved in a snapshot. The record holds a journal while
//! files are written, so that [`recover_interrupted_update`] can complete an update that is killed.

mod collisions;
mod displaced_files;
mod file_switch;
mod finalize;
mod hidden_files;
mod recovery;
mod submodules;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::collisions::check_path_collisions;
use self::file_switch::FileSwitch;
pub use self::finalize::MAX_PATHS_IN_WARNING;
use self::finalize::{SwitchedFiles, finalize_update};
pub(super) use self::hidden_files::list_renamed_hidden_files;
pub use self::recovery::recover_interrupted_update;
use super::file_system::is_on_disk;
use super::ignored_files::list_unexpected_ignored_paths;
use super::ignored_files::unignored_paths::record_ignored_paths;
use super::removal::save_index_only_content;
use super::scan::StagedTree;
use super::state::Worktree;
use super::uncommitted_change::build_uncommitted_change;
use super::untracked_paths::list_untracked_synced_paths;
use super::withdrawn_paths::list_newly_ignored_paths;
use crate::git::diff::DiffEntry;
use crate::git::index::SwitchOutcome;
use crate::git::status_parser::EntryKind;
use crate::messages::{self, Message, Result};
use crate::model::Oid;
use crate::model::attempt::{Attempt, RetryReason, propagate_retry};
use crate::model::changed_file::FileStatus;
use crate::model::setup_files::IGNORE_FILE;
use crate::model::snapshot::SnapshotReason;
use crate::model::text::join_with_commas;
use crate::model::worktree_record::{
    CheckoutJournal, ConflictedPath, PendingConflict, SyncState, WorktreeRecord,
};
use crate::store::snapshots::{NewSnapshot, get_snapshot_name};
use crate::store::{RefSnapshot, Stored, SubtaskLock};

/// The state of a worktree after an update.
pub struct CheckoutTarget {
    pub tree: Oid,
    /// The branch moves to its `head`.
    pub sync_state: SyncState,
    /// The paths of `tree` that are in conflict.
    pub conflicts: Vec<ConflictedPath>,
    /// The reason to store in the snapshot, if the update needs one.
    pub snapshot_reason: SnapshotReason,
}

/// An update that is known to overwrite no file outside the change.
pub struct CheckoutPlan<'a> {
    staged: StagedTree<'a>,
    target: CheckoutTarget,
    /// The diff from `staged.tree` to `target.tree`.
    changed_files: Vec<DiffEntry>,
    /// The files that the update rewrites and that existed when it was planned.
    rewritten_paths: Vec<PathBuf>,
    /// The new files of `target.tree` that it ignores, and that nobody force-added. They leave the change.
    newly_ignored_paths: BTreeSet<String>,
    /// The files that the user has untracked and that no rule ignores.
    untracked_paths: Vec<String>,
}

/// A snapshot commit that no ref points to yet.
struct UnreferencedSnapshot {
    commit: Oid,
    /// Shown once the snapshot is saved.
    warning: Option<Message>,
}

/// Record commits that no ref points to yet.
struct UnreferencedRecords {
    /// The record while files are being written. `None` if no file changes.
    journaled_record: Option<Stored<WorktreeRecord>>,
    finished: Stored<WorktreeRecord>,
}

impl<'a> CheckoutPlan<'a> {
    /// `staged` holds the worktree's current files. Changes nothing.
    pub fn new(
        worktree: &Worktree<'_>,
        mut staged: StagedTree<'a>,
        target: CheckoutTarget,
    ) -> Result<Self> {
        let changed_files = if staged.tree == target.tree {
            Vec::new()
        } else {
            let objects = worktree.context.git.get_object_database();
            objects.diff_trees(&staged.tree, &target.tree)?
        };
        check_path_collisions(worktree.get_path(), &changed_files)?;
        // Conflict markers can hide a rename between the trees, and only the trees have an uncommitted one.
        let scan = &worktree.scan;
        for (from, to) in [
            (&staged.tree, &target.tree),
            (&scan.head, &target.sync_state.head),
        ] {
            let renamed_files =
                list_renamed_hidden_files(&worktree.context.git, &scan.hidden_files, from, to)?;
            staged.index.add_hidden_files(renamed_files);
        }
        let rewritten_paths = changed_files
            .iter()
            .filter(|entry| entry.file.status == FileStatus::Modified)
            .map(|entry| entry.path.clone())
            .filter(|path| is_on_disk(worktree.get_path(), path))
            .collect();
        let has_new_rules = target.snapshot_reason != SnapshotReason::Abort
            && changed_files
                .iter()
                .any(|entry| entry.path.ends_with(IGNORE_FILE));
        let current_tree = staged.tree.clone();
        let mut plan = Self {
            staged,
            target,
            changed_files,
            rewritten_paths,
            newly_ignored_paths: BTreeSet::new(),
            untracked_paths: list_untracked_synced_paths(worktree)?,
        };
        if has_new_rules {
            plan.withdraw_newly_ignored_files(worktree, &current_tree)?;
        }
        Ok(plan)
    }

    /// Leaves untracked the new files from `source_tree` that only the target's rules ignore.
    pub(super) fn withdraw_newly_ignored_files(
        &mut self,
        worktree: &Worktree<'_>,
        source_tree: &Oid,
    ) -> Result<()> {
        let base = &self.target.sync_state.base;
        let paths =
            list_newly_ignored_paths(&worktree.context.git, base, source_tree, &self.target.tree)?;
        self.newly_ignored_paths.extend(paths);
        Ok(())
    }

    fn list_paths_to_untrack(&self) -> Vec<String> {
        self.newly_ignored_paths
            .iter()
            .chain(&self.untracked_paths)
            .cloned()
            .collect()
    }

    pub fn count_changed_files(&self) -> usize {
        self.changed_files.len()
    }

    /// Returns the refs after the update, or `Retry` if a file that it would write has been edited
    /// since the scan. No file has been written then.
    pub fn apply(
        mut self,
        worktree: &Worktree<'_>,
        subtask_lock: &SubtaskLock,
    ) -> Result<Attempt<RefSnapshot>> {
        // A push may have run since the plan was made. Git detects an edit made in that time, but
        // neither a new ignored file nor a deletion.
        check_path_collisions(worktree.get_path(), &self.changed_files)?;
        if !self
            .rewritten_paths
            .iter()
            .all(|path| is_on_disk(worktree.get_path(), path))
        {
            return Ok(Attempt::Retry(RetryReason::WorktreeChanged));
        }
        save_index_only_content(
            worktree.context,
            subtask_lock,
            &worktree.subtask.record,
            &worktree.get_sync_state().base,
            &worktree.scan,
        )?;
        if !self.target.conflicts.is_empty() {
            // The resolution may drop the rules that ignore these files.
            record_ignored_paths(
                worktree.scan.checkout,
                list_unexpected_ignored_paths(worktree)?,
            )?;
        }
        // If `.gitattributes` changes, unchanged files may need rewriting too. The index then holds
        // `marked_tree`, in which those files differ, instead of `staged.tree`.
        let marked_tree = self.staged.index.mark_stale_conversions(
            &worktree.scan.head,
            &self.staged.tree,
            &self.target.tree,
            &self.changed_files,
        )?;
        let snapshot = self.write_snapshot_commit(worktree)?;
        let previous_files = match &snapshot {
            Some(snapshot) => &snapshot.commit,
            None => &worktree.scan.head,
        };
        let records = self.write_record_commits(worktree, previous_files, marked_tree.as_ref())?;

        if let Some(snapshot) = &snapshot {
            save_snapshot(worktree, subtask_lock, snapshot)?;
        }
        let mut current_record = worktree.stored_record;
        if let Some(journaled_record) = &records.journaled_record {
            propagate_retry!(self.switch_files(
                worktree,
                subtask_lock,
                journaled_record,
                marked_tree.as_ref()
            )?);
            current_record = journaled_record;
        }
        if !self.newly_ignored_paths.is_empty() {
            let paths =
                join_with_commas(self.newly_ignored_paths.iter().take(MAX_PATHS_IN_WARNING));
            worktree
                .context
                .add_warning(messages::guards::format_files_newly_ignored(paths));
        }
        let entries = worktree.scan.entries.iter();
        let unstaged_submodule_paths = entries
            .filter(|entry| entry.is_unstaged && matches!(entry.kind, EntryKind::Submodule { .. }))
            .filter(|entry| !entry.is_deleted && !entry.is_new)
            .filter(|entry| {
                self.changed_files
                    .iter()
                    .all(|changed| changed.path != entry.path)
            })
            .map(|entry| entry.path.clone())
            .collect();
        let switched_files = SwitchedFiles {
            untracked_paths: &self.list_paths_to_untrack(),
            unstaged_submodule_paths,
            index: self.staged.index,
            tree: &self.target.tree,
            changed_files: &self.changed_files,
            previous_head: &worktree.scan.head,
            expected_record_oid: &current_record.oid,
        };
        let policy = worktree.remote.refs.get_policy();
        finalize_update(
            worktree.context,
            policy,
            subtask_lock,
            switched_files,
            records.finished,
        )
        .map(Attempt::Done)
    }

    /// Writes a snapshot commit if the update overwrites uncommitted edits or drops commits.
    fn write_snapshot_commit(
        &self,
        worktree: &Worktree<'_>,
    ) -> Result<Option<UnreferencedSnapshot>> {
        let git = &worktree.context.git;
        let head = &worktree.scan.head;
        let drops_manual_commits = worktree.has_manual_commits()
            && !git.is_ancestor(head, &self.target.sync_state.head)?;
        let overwrites_files = !self.changed_files.is_empty() || !self.target.conflicts.is_empty();
        let applies_force_push = self.target.sync_state.synced_change
            != worktree.get_sync_state().synced_change
            && has_force_push_dropped_edits(worktree)?;
        let drops_commits = drops_manual_commits || applies_force_push;
        let needs_snapshot =
            drops_commits || (overwrites_files && !git.has_same_tree(head, &self.staged.tree)?);
        if !needs_snapshot {
            return Ok(None);
        }
        // `Sync` snapshots are deleted with the worktree, but dropped commits must outlive it.
        let reason = match self.target.snapshot_reason {
            SnapshotReason::Sync if drops_commits => SnapshotReason::Commits,
            reason => reason,
        };
        let commit = worktree
            .context
            .store
            .snapshots
            .write_snapshot_commit(NewSnapshot {
                subtask: &worktree.subtask.record,
                base: &worktree.get_sync_state().base,
                head,
                tree: &self.staged.tree,
                hidden_files: &worktree.scan.hidden_files,
                reason,
            })?;
        let snapshot_name = get_snapshot_name(&commit);
        let warning = if applies_force_push {
            Some(messages::worktree::format_force_push_saved(snapshot_name))
        } else if drops_manual_commits {
            Some(messages::worktree::format_manual_commits_saved(
                snapshot_name,
            ))
        } else if reason == SnapshotReason::Abort {
            Some(messages::worktree::format_aborted_files_saved(
                snapshot_name,
            ))
        } else {
            None
        };
        Ok(Some(UnreferencedSnapshot { commit, warning }))
    }

    /// `previous_files` is a commit with the files as they are before the update.
    fn write_record_commits(
        &self,
        worktree: &Worktree<'_>,
        previous_files: &Oid,
        marked_tree: Option<&Oid>,
    ) -> Result<UnreferencedRecords> {
        let worktree_records = &worktree.context.store.worktree_records;
        let mut uncommitted_change = if self.target.conflicts.is_empty() {
            build_uncommitted_change(
                &worktree.context.git,
                &self.target.sync_state,
                &self.target.tree,
            )?
        } else {
            None
        };
        if let Some(change) = &mut uncommitted_change {
            change.paths = &change.paths - &self.newly_ignored_paths;
        }
        let finished = WorktreeRecord {
            uncommitted_change,
            sync_state: self.target.sync_state.clone(),
            conflict: self.build_pending_conflict(worktree, previous_files)?,
            journal: None,
            ..worktree.record.clone()
        };
        if self.changed_files.is_empty() {
            let finished = worktree_records.write_record_commit(finished)?;
            return Ok(UnreferencedRecords {
                journaled_record: None,
                finished,
            });
        }
        let journaled_record = WorktreeRecord {
            journal: Some(self.build_journal(worktree, previous_files, marked_tree)?),
            ..finished.clone()
        };
        let [finished, journaled_record] =
            worktree_records.write_record_commits([finished, journaled_record])?;
        Ok(UnreferencedRecords {
            journaled_record: Some(journaled_record),
            finished,
        })
    }

    fn build_pending_conflict(
        &self,
        worktree: &Worktree<'_>,
        previous_files: &Oid,
    ) -> Result<Option<PendingConflict>> {
        if self.target.conflicts.is_empty() {
            return Ok(None);
        }
        let objects = worktree.context.git.get_object_database();
        let edits = objects.diff_trees(&self.target.sync_state.head, &self.target.tree)?;
        let mut merged_paths: BTreeSet<_> =
            edits.into_iter().map(|entry| entry.file.path).collect();
        for conflicted in &self.target.conflicts {
            merged_paths.remove(&conflicted.path);
        }
        Ok(Some(PendingConflict {
            merged_paths: &merged_paths - &self.newly_ignored_paths,
            resolved_paths: Vec::new(),
            confirmed_drops: BTreeSet::new(),
            paths: self.target.conflicts.clone(),
            previous_files: previous_files.clone(),
            previous_sync_state: SyncState {
                head: worktree.scan.head.clone(),
                ..worktree.get_sync_state().clone()
            },
            unignored_paths: Vec::new(),
        }))
    }

    /// The journal names commits, because the record keeps its objects reachable as its parents.
    fn build_journal(
        &self,
        worktree: &Worktree<'_>,
        previous_files: &Oid,
        marked_tree: Option<&Oid>,
    ) -> Result<CheckoutJournal> {
        let git = &worktree.context.git;
        let commit_tree = |tree, parents| git.write_metadata_commit(tree, parents, "files".into());
        // `from` descends from HEAD, so that recovery can tell whether a user has committed since.
        let from = match marked_tree {
            Some(marked_tree) => commit_tree(marked_tree, vec![previous_files])?,
            None => previous_files.clone(),
        };
        let target_head = &self.target.sync_state.head;
        let to = if git.has_same_tree(&self.target.tree, target_head)? {
            target_head.clone()
        } else {
            commit_tree(&self.target.tree, Vec::new())?
        };
        let hidden_files = self.staged.index.get_hidden_files();
        Ok(CheckoutJournal {
            from,
            to,
            untracked_paths: self.list_paths_to_untrack(),
            hidden_files: hidden_files.iter().map(Into::into).collect(),
        })
    }

    /// Saves `journaled_record`, then rewrites the files to the target's tree.
    fn switch_files(
        &self,
        worktree: &Worktree<'_>,
        subtask_lock: &SubtaskLock,
        journaled_record: &Stored<WorktreeRecord>,
        marked_tree: Option<&Oid>,
    ) -> Result<Attempt<()>> {
        let worktree_records = &worktree.context.store.worktree_records;
        let previous_record = worktree.stored_record;
        worktree_records.update_ref(subtask_lock, journaled_record, &previous_record.oid, None)?;
        let objects = worktree.context.git.get_object_database();
        let marked_changes = marked_tree
            .map(|marked_tree| objects.diff_trees(marked_tree, &self.target.tree))
            .transpose()?;
        let file_switch = FileSwitch {
            context: worktree.context,
            subtask: &worktree.subtask.record,
            record: &worktree.record,
            head: &worktree.scan.head,
            current_tree: &self.staged.tree,
            index: &self.staged.index,
            index_tree: marked_tree.unwrap_or(&self.staged.tree),
            target_tree: &self.target.tree,
            changed_files: marked_changes.as_ref().unwrap_or(&self.changed_files),
        };
        let error = match file_switch.apply(subtask_lock)? {
            SwitchOutcome::Switched => return Ok(Attempt::Done(())),
            SwitchOutcome::BlockedByEdit(error) => error,
        };
        // Git has written no file, so restore the record. A retry helps only if the files really
        // differ from the scan.
        worktree_records.update_ref(subtask_lock, previous_record, &journaled_record.oid, None)?;
        if worktree.rescan()?.compute_tree()? != self.staged.tree {
            return Ok(Attempt::Retry(RetryReason::WorktreeChanged));
        }
        Err(error)
    }
}

fn save_snapshot(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
    snapshot: &UnreferencedSnapshot,
) -> Result<()> {
    let context = worktree.context;
    context
        .store
        .snapshots
        .update_ref(subtask_lock, &snapshot.commit)?;
    if let Some(warning) = &snapshot.warning {
        context.add_warning(warning.clone());
    }
    Ok(())
}

/// Whether someone has rewritten the remote branch so that it lacks edits of the worktree's `synced_change`.
fn has_force_push_dropped_edits(worktree: &Worktree<'_>) -> Result<bool> {
    let git = &worktree.context.git;
    if let Some(synced_change) = &worktree.get_sync_state().synced_change
        && let Some(published) = &worktree.subtask.published
        && let Some(external_head) = &published.external_head
        && published.change != *synced_change
        && !git.is_ancestor(&synced_change.head, external_head)?
    {
        // A rebase or a restack rewrites the commits too, but keeps their edits.
        let head = &published.change.head;
        return Ok(git.replay_change(synced_change, head)? != Some(git.get_tree(head)?));
    }
    Ok(false)
}
