//! Detects the edits that were dropped between a conflict and the publish of its resolution.
//!
//! HEAD is the incoming side in that time, and even published edits may be uncommitted. So
//! `git checkout`, `reset --hard`, `clean` and `stash` remove them together with the markers.

use std::collections::BTreeSet;

use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::snapshot::SnapshotReason;
use crate::model::text::join_with_commas;
use crate::model::worktree_record::{PendingConflict, SyncState};
use crate::store::SubtaskLock;
use crate::store::snapshots::{NewSnapshot, get_snapshot_name};
use crate::worktree::error::WorktreeError;
use crate::worktree::scan::ObjectStorage;
use crate::worktree::state::Worktree;
use crate::worktree::uncommitted_change::list_changed_paths;
use crate::worktree::update::MAX_PATHS_IN_WARNING;

/// Lists the paths that had edits before `conflict`, and whose files now equal the incoming side.
pub fn list_dropped_paths(
    worktree: &Worktree<'_>,
    conflict: &PendingConflict,
) -> Result<BTreeSet<String>> {
    let staged = worktree.scan.stage_files(ObjectStorage::Temporary)?;
    let list_differences =
        |commit| list_changed_paths(staged.index.get_object_database(), commit, &staged.tree);
    let sync_state = &worktree.stored_record.value.sync_state;
    let mut edited_paths = list_differences(&sync_state.head)?;
    let mut dropped_paths = &conflict.merged_paths - &edited_paths;

    // Commits that others pushed to the branch are an incoming side too.
    if let Some(change) = &sync_state.synced_change
        && change.head != sync_state.head
        && sync_state.synced_change != conflict.previous_sync_state.synced_change
    {
        edited_paths = &edited_paths & &list_differences(&change.head)?;
    }
    let rewritten_paths = list_differences(&conflict.previous_files)?;
    let conflicted_paths = conflict.paths.iter().map(|conflicted| &conflicted.path);
    dropped_paths.extend(
        conflicted_paths
            .chain(&conflict.resolved_paths)
            .filter(|path| rewritten_paths.contains(*path) && !edited_paths.contains(*path))
            .cloned(),
    );
    Ok(dropped_paths)
}

/// Fails unless all `dropped_paths` are in `confirmed_paths`.
pub fn require_confirmed_drops(
    dropped_paths: &BTreeSet<String>,
    confirmed_paths: &BTreeSet<String>,
) -> Result<()> {
    let paths = Vec::from_iter(dropped_paths - confirmed_paths);
    if !paths.is_empty() {
        return Err(WorktreeError::EditsDropped { paths }.into());
    }
    Ok(())
}

/// Saves the commit `files`, which has the edits of `dropped_paths` and is built on `sync_state`, in a snapshot.
pub fn save_dropped_edits(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
    dropped_paths: &BTreeSet<String>,
    sync_state: &SyncState,
    files: &Oid,
) -> Result<()> {
    if dropped_paths.is_empty() {
        return Ok(());
    }
    let context = worktree.context;
    let new_snapshot = NewSnapshot {
        subtask: &worktree.subtask.record,
        base: &sync_state.base,
        head: &sync_state.head,
        tree: &context.git.get_tree(files)?,
        hidden_files: &worktree.scan.hidden_files,
        reason: SnapshotReason::Conflict,
    };
    let snapshot = context
        .store
        .snapshots
        .create_snapshot(subtask_lock, new_snapshot)?;
    context.add_warning(messages::worktree::format_dropped_edits_saved(
        join_with_commas(dropped_paths.iter().take(MAX_PATHS_IN_WARNING)),
        get_snapshot_name(&snapshot),
    ));
    Ok(())
}
