//! `start --resume`: makes this clone a SubTask's owner.

use super::checkout::{StartedSubtask, SubtaskOrigin, ensure_worktree, resolve_initial_base};
use super::error::StartError;
use crate::context::Context;
use crate::context::retry::require_completed_attempt;
use crate::messages::{self, Result};
use crate::model::SubtaskId;
use crate::model::records::Subtask;
use crate::query::remote_state::{FetchOptions, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::load_subtask_state;
use crate::rules::state::get_lifecycle_state;
use crate::store::RefSnapshot;

/// If this clone has no worktree for `subtask_id`, builds one from the published change.
pub fn resume_subtask(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
) -> Result<StartedSubtask> {
    let options = FetchOptions::new(SubtaskSelection::One(subtask_id.clone()));
    let remote = fetch_remote_state(context, refs, &options)?;
    remote.refs.get_loaded_policy().require_start_allowed()?;
    let state = load_subtask_state(context, &remote, subtask_id)?;
    if !state.record.is_active() {
        return Err(StartError::SubtaskFinished {
            subtask_id: subtask_id.clone(),
            state: get_lifecycle_state(&state),
        }
        .into());
    }
    if state.published.is_none() && remote.refs.find_worktree_record(subtask_id).is_none() {
        // If the parent's files are unavailable, fail before the owner changes.
        require_completed_attempt(resolve_initial_base(context, &remote, &state.parent)?)?;
    }

    let (record, updated_refs) = take_ownership(context, &remote.refs, subtask_id)?;
    ensure_worktree(
        context,
        &remote.with_refs(updated_refs),
        &record,
        SubtaskOrigin::Resumed,
    )?;
    Ok(StartedSubtask {
        subtask_id: subtask_id.clone(),
        remote: remote.with_refs(context.read_refs()?),
        is_new: false,
    })
}

fn take_ownership(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
) -> Result<(Subtask, RefSnapshot)> {
    let clone_id = context.store.clone_id.get_or_create()?;
    context.update_with_retry(refs, |refs, transaction| {
        let mut record = context.store.archive.require_subtask(refs, subtask_id)?;
        let previous_owner = std::mem::replace(&mut record.owner, clone_id.clone());
        if previous_owner != *clone_id && record.is_active() {
            context.add_warning(messages::start::format_ownership_taken(subtask_id));
            transaction.set_subtask(&record);
        }
        Ok(record)
    })
}
