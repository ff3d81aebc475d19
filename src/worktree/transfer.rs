//! Transfers edits into a worktree, from a finished SubTask's worktree or from a snapshot.

use super::conflict::merge_trees;
use super::removal::is_synced_change_merged;
use super::scan::ObjectStorage;
use super::state::Worktree;
use super::update::{CheckoutPlan, CheckoutTarget, list_renamed_hidden_files};
use crate::git::status::IndexFlaggedFile;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::records::SubtaskOutcome;
use crate::model::snapshot::SnapshotReason;
use crate::model::worktree_record::{ConflictedPath, SyncState, WorktreeRecord};
use crate::store::SubtaskLock;
use crate::store::snapshots::NewSnapshot;

/// The diff from `ancestor` to `tree`.
pub struct TreeDiff {
    pub ancestor: Oid,
    pub tree: Oid,
    /// The files of `tree` whose index flags are transferred with their edits.
    pub hidden_files: Vec<IndexFlaggedFile>,
}

#[must_use]
pub enum AppliedDiff {
    Clean,
    /// The worktree has a pending conflict in these paths, as after a sync.
    Conflicted(Vec<ConflictedPath>),
}

/// Returns the edits in a finished SubTask's worktree that did not reach trunk.
pub fn get_unmerged_diff(worktree: &Worktree<'_>) -> Result<TreeDiff> {
    // Partly written files would look like edits that revert trunk's changes.
    worktree.require_no_pending_sync()?;
    let ancestor =
        find_merged_files(worktree)?.unwrap_or_else(|| worktree.get_sync_state().base.clone());
    let tree = worktree.scan.stage_files(ObjectStorage::Repository)?.tree;
    Ok(TreeDiff {
        ancestor,
        tree,
        hidden_files: worktree.scan.hidden_files.clone(),
    })
}

/// Returns a commit or tree with those of the worktree's edits that need no transfer, if any.
fn find_merged_files(worktree: &Worktree<'_>) -> Result<Option<Oid>> {
    let Some(SubtaskOutcome::Merged {
        head: merged_head, ..
    }) = &worktree.subtask.record.outcome
    else {
        return Ok(None);
    };
    // An earlier transfer took these edits, and they must not be transferred twice.
    if let Some(backed_up_tree) = &worktree.record.backed_up_tree {
        return Ok(Some(backed_up_tree.clone()));
    }
    let git = &worktree.context.git;
    let sync_state = worktree.get_sync_state();
    let Some(synced_change) = &sync_state.synced_change else {
        return Ok(None);
    };
    if is_synced_change_merged(worktree, merged_head)? {
        return git.replay_change(synced_change, &sync_state.base);
    }
    // The worktree published more than was merged, so `merged_head` is the last common commit.
    if git.is_ancestor(merged_head, &synced_change.head)? {
        return Ok(Some(merged_head.clone()));
    }
    Ok(None)
}

/// Applies `diff` to `onto`, or to the current files if that is `None`, and checks out the result.
pub fn apply_diff(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
    diff: &TreeDiff,
    onto: Option<&Oid>,
    snapshot_reason: SnapshotReason,
) -> Result<Attempt<AppliedDiff>> {
    let mut staged = worktree.scan.stage_files(ObjectStorage::Repository)?;
    let merged = merge_trees(
        worktree,
        &diff.ancestor,
        &diff.tree,
        onto.unwrap_or(&staged.tree),
    )?;
    staged.index.add_hidden_files(diff.hidden_files.clone());
    for (from, to) in [
        (&diff.tree, &merged.tree),
        (&diff.ancestor, &worktree.scan.head),
    ] {
        let renamed_files =
            list_renamed_hidden_files(&worktree.context.git, &diff.hidden_files, from, to)?;
        staged.index.add_hidden_files(renamed_files);
    }
    let target = CheckoutTarget {
        tree: merged.tree,
        sync_state: build_sync_state_at_head(worktree),
        conflicts: merged.conflicts.clone(),
        snapshot_reason,
    };
    let mut plan = CheckoutPlan::new(worktree, staged, target)?;
    plan.withdraw_newly_ignored_files(worktree, &diff.tree)?;
    propagate_retry!(plan.apply(worktree, subtask_lock)?);
    if merged.conflicts.is_empty() {
        return Ok(Attempt::Done(AppliedDiff::Clean));
    }
    Ok(Attempt::Done(AppliedDiff::Conflicted(merged.conflicts)))
}

/// Saves `tree` and the worktree's commits in a snapshot, and records that they no longer prevent
/// the worktree's removal. Returns the snapshot commit.
pub fn back_up_worktree(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
    tree: &Oid,
    reason: SnapshotReason,
) -> Result<Oid> {
    let store = &worktree.context.store;
    let new_snapshot = NewSnapshot {
        subtask: &worktree.subtask.record,
        base: &worktree.get_sync_state().base,
        head: &worktree.scan.head,
        tree,
        hidden_files: &worktree.scan.hidden_files,
        reason,
    };
    let snapshot = store
        .snapshots
        .create_snapshot(subtask_lock, new_snapshot)?;
    let record = WorktreeRecord {
        backed_up_tree: Some(tree.clone()),
        sync_state: build_sync_state_at_head(worktree),
        ..worktree.record.clone()
    };
    store
        .worktree_records
        .save_record(subtask_lock, record, &worktree.stored_record.oid)?;
    Ok(snapshot)
}

fn build_sync_state_at_head(worktree: &Worktree<'_>) -> SyncState {
    SyncState {
        head: worktree.scan.head.clone(),
        ..worktree.get_sync_state().clone()
    }
}
