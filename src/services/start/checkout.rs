//! Gives a SubTask whose record exists a worktree in this clone.

use super::error::StartError;
use crate::context::retry::require_completed_attempt;
use crate::context::{Context, ContextError};
use crate::messages::{self, Result};
use crate::model::SubtaskId;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::records::Subtask;
use crate::model::snapshot::SnapshotReason;
use crate::model::subtask_state::ParentState;
use crate::model::worktree_record::{BaseCommit, ProvisioningStage, SyncState, WorktreeRecord};
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::derive_subtask_state;
use crate::store::snapshots::NewSnapshot;
use crate::store::worktree_records::is_worktree_usable;
use crate::store::{RefSnapshot, Stored, SubtaskLock};
use crate::worktree::background::{spawn_git_maintenance, spawn_spare_preparation};
use crate::worktree::base::resolve_base_commit;
use crate::worktree::error::WorktreeError;
use crate::worktree::provision::{finish_provisioning, lock_worktree_indexes, reserve_worktree};
use crate::worktree::removal::back_up_registration;
use crate::worktree::repair::{WorktreeHealth, inspect_worktree};
use crate::worktree::spare::SpareWorktree;

/// A SubTask whose worktree is ready.
pub struct StartedSubtask {
    pub subtask_id: SubtaskId,
    /// Its refs were read after the worktree was completed.
    pub remote: RemoteState,
    /// This command created the SubTask.
    pub is_new: bool,
}

impl StartedSubtask {
    pub(super) fn require_worktree_record(&self) -> Result<&WorktreeRecord> {
        let record = self.remote.refs.find_worktree_record(&self.subtask_id);
        record.ok_or_else(|| {
            ContextError::WorktreeRequired {
                active_subtasks: Vec::new(),
            }
            .into()
        })
    }
}

/// The base of a new SubTask, and the spare that was claimed for it while its id was pushed.
pub struct PreparedWorktree {
    pub base: BaseCommit,
    pub spare: Option<SpareWorktree>,
}

/// How the command obtained the SubTask's record.
pub enum SubtaskOrigin {
    Created(PreparedWorktree),
    /// An active SubTask has the requested Task, type and title.
    Matched,
    /// `--resume`. Only this rebuilds a worktree that was deleted or is in another clone.
    Resumed,
}

/// Creates the worktree of `subtask`, or completes the one that an earlier command began.
pub fn ensure_worktree(
    context: &Context,
    remote: &RemoteState,
    subtask: &Subtask,
    origin: SubtaskOrigin,
) -> Result<()> {
    let subtask_lock = context.store.locks.lock_subtask(&subtask.id)?;
    let index_lock = lock_worktree_indexes(context)?;
    let remote = remote.with_refs(context.read_refs()?);
    let refs = &remote.refs;
    require_linked_worktree(context, refs, &subtask.id)?;
    if !matches!(origin, SubtaskOrigin::Resumed) && needs_resume(context, refs, subtask) {
        return Err(StartError::ResumeRequired {
            subtask_id: subtask.id.clone(),
            task_id: subtask.task.clone(),
        }
        .into());
    }

    let stored_record = match find_reusable_record(refs, &subtask.id) {
        Some(stored_record) => stored_record.clone(),
        None => {
            let sync_state = match &origin {
                SubtaskOrigin::Created(prepared) => SyncState::new(prepared.base.clone(), None),
                SubtaskOrigin::Matched | SubtaskOrigin::Resumed => {
                    let sync_state = rebuild_sync_state(context, &remote, subtask)?;
                    back_up_old_branch(context, refs, &subtask_lock, subtask, &sync_state)?;
                    if let Some(old_record) = refs.find_worktree_record(&subtask.id) {
                        back_up_registration(context, &subtask_lock, subtask, old_record)?;
                    }
                    sync_state
                }
            };
            reserve_worktree(
                context,
                refs,
                &subtask_lock,
                &index_lock,
                subtask,
                sync_state,
            )?
        }
    };
    drop(index_lock);

    let spare = match origin {
        SubtaskOrigin::Created(prepared) => prepared.spare,
        SubtaskOrigin::Matched | SubtaskOrigin::Resumed => None,
    };
    let worktree_path = stored_record.value.path.clone();
    let was_ready = stored_record.value.stage == ProvisioningStage::Ready;
    finish_provisioning(context, refs, &subtask_lock, stored_record, spare)?;
    if !was_ready {
        spawn_spare_preparation(context, refs.get_policy(), &subtask.id, &worktree_path);
        spawn_git_maintenance(context, refs.get_policy());
    }
    Ok(())
}

/// Returns the base of a SubTask on `parent` that has published nothing.
pub fn resolve_initial_base(
    context: &Context,
    remote: &RemoteState,
    parent: &ParentState,
) -> Result<Attempt<BaseCommit>> {
    if let Some(base) = propagate_retry!(resolve_base_commit(context, remote, parent, None)?) {
        return Ok(Attempt::Done(base));
    }
    if let ParentState::Unpublished(parent_id) = parent {
        return Err(WorktreeError::ParentUnavailable {
            parent_id: parent_id.clone(),
        }
        .into());
    }
    let trunk_tip = remote.refs.require_trunk_tip()?.clone();
    Ok(Attempt::Done(BaseCommit::from_public_commit(trunk_tip)))
}

/// Rebuilding a worktree that was only moved would abandon its edits.
fn require_linked_worktree(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
) -> Result<()> {
    if let Some(record) = refs.find_worktree_record(subtask_id)
        && let WorktreeHealth::Unlinked { path, .. } = inspect_worktree(context, refs, record)
    {
        return Err(StartError::WorktreeUnlinked {
            subtask_id: subtask_id.clone(),
            path,
        }
        .into());
    }
    Ok(())
}

/// Returns the worktree's record if its directory is usable or its checkout is unfinished.
fn find_reusable_record<'a>(
    refs: &'a RefSnapshot,
    subtask_id: &SubtaskId,
) -> Option<&'a Stored<WorktreeRecord>> {
    refs.find_stored_worktree_record(subtask_id)
        .filter(|stored_record| {
            stored_record.value.stage == ProvisioningStage::Checkout
                || is_worktree_usable(&stored_record.value)
        })
}

/// Whether another clone owns `subtask`, or it had a worktree that no longer exists.
fn needs_resume(context: &Context, refs: &RefSnapshot, subtask: &Subtask) -> bool {
    let had_worktree =
        refs.find_worktree_record(&subtask.id).is_some() || subtask.published.is_some();
    let is_worktree_lost = had_worktree && find_reusable_record(refs, &subtask.id).is_none();
    is_worktree_lost || !context.store.clone_id.is_this_clone(&subtask.owner)
}

/// Returns the state of a worktree that has the published change, if there is one.
fn rebuild_sync_state(
    context: &Context,
    remote: &RemoteState,
    subtask: &Subtask,
) -> Result<SyncState> {
    let state = derive_subtask_state(context, remote, subtask.clone())?;
    if let Some(published) = state.published {
        let base = BaseCommit::from_public_commit(published.change.base.clone());
        return Ok(SyncState::new(base, Some(published.change)));
    }
    let base = require_completed_attempt(resolve_initial_base(context, remote, &state.parent)?)?;
    Ok(SyncState::new(base, None))
}

/// The local branch outlives a deleted worktree and may have a user's commits. Saves them in a
/// snapshot before the branch is reset to `new_state`.
fn back_up_old_branch(
    context: &Context,
    refs: &RefSnapshot,
    subtask_lock: &SubtaskLock,
    subtask: &Subtask,
    new_state: &SyncState,
) -> Result<()> {
    let Some(head) = refs.find_local_head(&subtask.get_branch()) else {
        return Ok(());
    };
    let old_state = refs
        .find_worktree_record(&subtask.id)
        .map(|record| &record.sync_state);
    if old_state.is_some_and(|state| state.head == *head) {
        return Ok(());
    }
    let new_snapshot = NewSnapshot {
        subtask,
        base: &old_state.unwrap_or(new_state).base,
        head,
        tree: &context.git.get_tree(head)?,
        hidden_files: &[],
        reason: SnapshotReason::Commits,
    };
    let snapshot = context
        .store
        .snapshots
        .create_snapshot(subtask_lock, new_snapshot)?;
    context.add_warning(messages::start::format_old_branch_saved(
        snapshot.as_short_str(),
    ));
    Ok(())
}
