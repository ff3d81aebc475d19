//! Saves the commits that only a worktree's HEAD reflog reaches, since it is deleted with the worktree.

use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::records::{Subtask, SubtaskOutcome};
use crate::model::snapshot::SnapshotReason;
use crate::model::worktree_record::WorktreeRecord;
use crate::store::SubtaskLock;
use crate::store::snapshots::{NewSnapshot, get_snapshot_name};

/// Makes one snapshot that reaches all such commits and has the files of the newest. Does nothing if
/// no user has committed in the worktree.
pub fn save_reflog_commits(
    context: &Context,
    subtask_lock: &SubtaskLock,
    subtask: &Subtask,
    record: &WorktreeRecord,
) -> Result<()> {
    let git = &context.git;
    let snapshots = &context.store.snapshots;
    let Some(registration) = git.find_registration_by_path(&record.path) else {
        return Ok(());
    };
    let commits = git.list_reflog_commits(&registration)?;
    if commits.is_empty() {
        return Ok(());
    }
    let mut saved_commits: Vec<_> = snapshots
        .list_subtask_snapshots(&subtask.id)?
        .into_iter()
        .filter(|snapshot| snapshot.value.reason != SnapshotReason::Sync)
        .map(|snapshot| snapshot.oid)
        .collect();
    if let Some(SubtaskOutcome::Merged { head, .. }) = &subtask.outcome {
        saved_commits.push(head.clone());
    }
    let tips = git.list_unreachable_tips(&commits, &saved_commits)?;
    let Some(newest_tip) = tips.first() else {
        return Ok(());
    };
    let tree = git.get_tree(newest_tip)?;
    let last_base = &record.sync_state.base;
    let base = git.find_merge_base(newest_tip, last_base)?;
    let new_snapshot = NewSnapshot {
        subtask,
        base: base.as_ref().unwrap_or(last_base),
        head: &git.write_metadata_commit(&tree, tips.iter().collect(), "reflog".into())?,
        tree: &tree,
        hidden_files: &[],
        reason: SnapshotReason::Reflog,
    };
    let snapshot = snapshots.create_snapshot(subtask_lock, new_snapshot)?;
    context.add_warning(messages::worktree::format_reflog_commits_saved(
        get_snapshot_name(&snapshot),
    ));
    Ok(())
}
