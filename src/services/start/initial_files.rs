//! `start --init-files` and `start --carry`: start a SubTask, then add files to its worktree.

use super::checkout::StartedSubtask;
use super::creation::find_or_create_subtask;
use super::error::StartError;
use super::id_allocation::NewSubtask;
use crate::context::Context;
use crate::context::retry::require_completed_attempt;
use crate::messages::{Error, ErrorDetail, Result};
use crate::model::snapshot::SnapshotReason;
use crate::model::subtask_state::LifecycleState;
use crate::model::{ErrorCode, NextAction, SubtaskId};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::load_subtask_state;
use crate::rules::state::get_lifecycle_state;
use crate::services::init::{copy_generated_files, list_unpublished_files};
use crate::store::worktree_records::is_worktree_usable;
use crate::store::{RefSnapshot, SubtaskLock};
use crate::worktree::error::WorktreeError;
use crate::worktree::removal::has_unmerged_changes;
use crate::worktree::scan::WorktreeScans;
use crate::worktree::state::Worktree;
use crate::worktree::transfer::{AppliedDiff, apply_diff, back_up_worktree, get_unmerged_diff};
use crate::worktree::update::recover_interrupted_update;

/// Copies the files that `admin init` wrote, and that trunk lacks, into the SubTask's worktree.
pub fn start_with_init_files(
    context: &Context,
    refs: &RefSnapshot,
    new_subtask: &NewSubtask,
) -> Result<StartedSubtask> {
    let refs = context.fetch_refs(refs)?;
    let files = list_unpublished_files(context, &refs)?;
    if files.is_empty() {
        return Err(StartError::NoInitFiles.into());
    }
    let started = match find_or_create_subtask(context, &refs, new_subtask) {
        // The error suggests `start --resume`, which would not copy the files.
        Err(error) if error.has_code(ErrorCode::SetupFailed) => {
            return Err(error.with_next_actions([NextAction::Retry, NextAction::AskHuman]));
        }
        result => result?,
    };
    let subtask_lock = context.store.locks.lock_subtask(&started.subtask_id)?;
    let worktree_path = &started.require_worktree_record()?.path;
    copy_generated_files(context, &subtask_lock, &files, worktree_path)?;
    Ok(started)
}

/// Moves the unmerged edits of the finished SubTask `source_id` into the SubTask's worktree.
pub fn start_with_carried_edits(
    context: &Context,
    refs: &RefSnapshot,
    new_subtask: &NewSubtask,
    source_id: &SubtaskId,
) -> Result<StartedSubtask> {
    let source_lock = context.store.locks.lock_subtask(source_id)?;
    let options = FetchOptions::new(SubtaskSelection::One(source_id.clone()));
    let remote = fetch_remote_state(context, refs, &options)?;
    let Some(source) = find_source_worktree(context, &remote, &source_lock)? else {
        // An earlier run of the same command has already moved the edits.
        if new_subtask
            .list_matching_records(&remote.refs)
            .next()
            .is_some()
        {
            return find_or_create_subtask(context, &remote.refs, new_subtask);
        }
        return Err(StartError::NothingToCarry {
            source_id: source_id.clone(),
            new_subtask: new_subtask.clone(),
        }
        .into());
    };
    source.require_no_git_operation()?;
    let diff = get_unmerged_diff(&source)?;

    let mut started = find_or_create_subtask(context, &remote.refs, new_subtask)?;
    let target_lock = context.store.locks.lock_subtask(&started.subtask_id)?;
    let target_refs = recover_interrupted_update(context, &target_lock)?;
    let target_remote = started.remote.with_refs(target_refs);
    let target = Worktree::load_for_update(
        context,
        &target_remote,
        &WorktreeScans::default(),
        &target_lock,
        None,
    )?;
    let add_subtask_detail =
        |error: Error| error.with_detail(ErrorDetail::Subtask(started.subtask_id.clone()));
    target
        .require_no_pending_sync()
        .map_err(add_subtask_detail)?;

    let applied_diff = require_completed_attempt(apply_diff(
        &target,
        &target_lock,
        &diff,
        None,
        SnapshotReason::Sync,
    )?)?;
    // The target has the edits even if they conflict, so the source may be removed in either case.
    back_up_worktree(&source, &source_lock, &diff.tree, SnapshotReason::Carry)?;
    drop(source_lock);
    if let AppliedDiff::Conflicted(conflicts) = applied_diff {
        return Err(add_subtask_detail(
            WorktreeError::from_conflicts(&target.record, &conflicts).into(),
        ));
    }
    started.remote.refs = context.read_refs()?;
    Ok(started)
}

/// Returns the locked SubTask's worktree if it has unmerged changes. Fails if the SubTask is
/// still active.
fn find_source_worktree<'a>(
    context: &'a Context,
    remote: &'a RemoteState,
    source_lock: &SubtaskLock,
) -> Result<Option<Worktree<'a>>> {
    let source_id = source_lock.get_subtask_id();
    let state = load_subtask_state(context, remote, source_id)?;
    if !matches!(
        get_lifecycle_state(&state),
        LifecycleState::Merged | LifecycleState::Closed
    ) {
        return Err(StartError::CarrySourceActive {
            source_id: source_id.clone(),
        }
        .into());
    }
    if !remote
        .refs
        .find_worktree_record(source_id)
        .is_some_and(is_worktree_usable)
    {
        return Ok(None);
    }
    let worktree = Worktree::load(context, remote, &WorktreeScans::default(), state)?;
    Ok(has_unmerged_changes(&worktree)?.then_some(worktree))
}
