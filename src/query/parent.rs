//! The state of a SubTask's parent, and what a child of it is based on.

use super::remote_state::RemoteState;
use crate::context::Context;
use crate::messages::Result;
use crate::model::records::{Subtask, SubtaskOutcome};
use crate::model::subtask_state::ParentState;
use crate::model::{Branch, ErrorCode, Oid, SubtaskId};

pub fn load_parent_state(
    context: &Context,
    remote: &RemoteState,
    parent_id: Option<&SubtaskId>,
) -> Result<ParentState> {
    let Some(id) = parent_id.cloned() else {
        return Ok(ParentState::None);
    };
    let record = match context.store.archive.find_subtask(&remote.refs, &id) {
        Ok(Some(record)) => record,
        Err(error) if !error.has_code(ErrorCode::RecordInvalid) => return Err(error),
        Ok(None) | Err(_) => return Ok(ParentState::Closed(id)),
    };
    match get_current_outcome(remote, &record) {
        Some(SubtaskOutcome::Merged { commit, .. }) => {
            return Ok(ParentState::Merged { id, commit });
        }
        Some(SubtaskOutcome::Discarded { .. }) => return Ok(ParentState::Closed(id)),
        None => {}
    }
    if remote
        .find_pull_request(&record)
        .is_some_and(|pull_request| !pull_request.is_open())
    {
        return Ok(ParentState::Closed(id));
    }
    if record.pull_request.is_none() {
        return Ok(ParentState::Unpublished(id));
    }
    let branch = record.get_branch();
    // If the branch is deleted and GitHub's response does not say why, the last published head is the only evidence.
    Ok(
        match remote
            .refs
            .find_remote_head(&branch)
            .or(record.get_published_head())
        {
            Some(tip) => ParentState::Open {
                id,
                tip: tip.clone(),
                branch,
            },
            None => ParentState::Closed(id),
        },
    )
}

/// The recorded outcome, or a merge that GitHub and trunk show and that is not recorded yet.
pub(super) fn get_current_outcome(
    remote: &RemoteState,
    record: &Subtask,
) -> Option<SubtaskOutcome> {
    if record.outcome.is_some() {
        return record.outcome.clone();
    }
    let pull_request = remote.find_pull_request(record)?;
    let commit = remote.get_merge_commit(pull_request)?.clone();
    Some(SubtaskOutcome::Merged {
        commit,
        head: pull_request.head_ref_oid.clone(),
    })
}

/// The remote commit that a child of `parent` should be based on.
pub fn get_parent_tip<'a>(remote: &'a RemoteState, parent: &'a ParentState) -> Option<&'a Oid> {
    match parent {
        ParentState::None | ParentState::Merged { .. } => remote.refs.require_trunk_tip().ok(),
        ParentState::Open { tip, .. } => Some(tip),
        ParentState::Unpublished(_) | ParentState::Closed(_) => None,
    }
}

/// The base branch that the pull request of a child of `parent` should have.
pub fn get_base_branch(context: &Context, remote: &RemoteState, parent: &ParentState) -> Branch {
    match parent
        .get_unmerged_id()
        .and_then(|parent_id| remote.refs.find_subtask(parent_id))
    {
        Some(parent_record) => parent_record.get_branch(),
        None => context.store.refs.get_trunk(),
    }
}
