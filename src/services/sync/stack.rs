//! The `stack` use case: a sync onto a different parent.

use super::apply::sync_worktree;
use super::error::SyncError;
use super::output::{SyncOutput, build_sync_output};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::messages::Result;
use crate::model::SubtaskId;
use crate::model::subtask_state::{LifecycleState, ParentState};
use crate::query::remote_state::{FetchOptions, SubtaskSelection};
use crate::rules;
use crate::services::restack::require_valid_parent;
use crate::store::RefSnapshot;
use crate::worktree::scan::{ScanCacheMode, fetch_and_scan};
use crate::worktree::state::Worktree;
use crate::worktree::update::recover_interrupted_update;

/// Moves the current SubTask onto `parent_id`, or onto trunk if that is `None`.
pub fn change_parent(
    context: &Context,
    refs: &RefSnapshot,
    parent_id: Option<&SubtaskId>,
) -> Result<SyncOutput> {
    let subtask_id = context.require_current_subtask(refs)?;
    let lock = context.store.locks.lock_subtask(&subtask_id)?;
    let refs = recover_interrupted_update(context, &lock)?;
    let options = FetchOptions::new(SubtaskSelection::WithAncestorsOf {
        subtask_id: subtask_id.clone(),
        parent_id: parent_id.cloned(),
    });
    let result = retry_on_conflict(|| {
        let (remote, scans) = fetch_and_scan(context, &refs, &options, ScanCacheMode::ReadOnly)?;
        let worktree = Worktree::load_for_update(context, &remote, &scans, &lock, None)?;
        worktree.require_no_pending_sync()?;
        worktree.require_active()?;
        if worktree.subtask.record.pull_request.is_some() {
            remote.require_pull_request(&worktree.subtask.record)?;
        }
        if rules::state::get_lifecycle_state(&worktree.subtask) == LifecycleState::Queued {
            return Err(SyncError::InMergeQueue {
                subtask_id: subtask_id.clone(),
            }
            .into());
        }
        let new_parent = match parent_id {
            Some(parent_id) => {
                require_valid_parent(context, &remote, Some(&subtask_id), parent_id)?
            }
            None => ParentState::None,
        };
        sync_worktree(&worktree, &lock, Some(&new_parent))
    })?;
    build_sync_output(context, result, &ActionLog::default())
}
