//! Derives a SubTask's lifecycle state, which is never stored.

use crate::model::pull_request::{PullRequestState, TimelineItem};
use crate::model::records::SubtaskOutcome;
use crate::model::subtask_state::{LifecycleState, ParentState, SubtaskState};

pub fn get_lifecycle_state(state: &SubtaskState) -> LifecycleState {
    match state.record.outcome {
        Some(SubtaskOutcome::Merged { .. }) => return LifecycleState::Merged,
        Some(SubtaskOutcome::Discarded { .. }) => return LifecycleState::Closed,
        None => {}
    }
    match &state.pull_request {
        None if state.record.pull_request.is_some() => LifecycleState::Unknown,
        None => LifecycleState::Development,
        // A merged pull request without an `outcome` was merged into a branch other than trunk.
        Some(pull_request) if !pull_request.is_open() => LifecycleState::Closed,
        Some(pull_request) if pull_request.merge_queue_entry.is_some() => LifecycleState::Queued,
        Some(_) if !state.is_ready => LifecycleState::Draft,
        Some(_) if state.approval.is_approved() => LifecycleState::Approved,
        Some(_) => LifecycleState::Review,
    }
}

/// Whether GitHub closed the pull request only because its merged parent's branch was deleted.
pub fn is_closed_by_base_deletion(state: &SubtaskState) -> bool {
    let Some(pull_request) = &state.pull_request else {
        return false;
    };
    let last_event = pull_request
        .timeline_items
        .iter()
        .rfind(|item| matches!(item, TimelineItem::BaseDeleted | TimelineItem::Reopened));
    pull_request.state == PullRequestState::Closed
        && state.record.is_active()
        && matches!(state.parent, ParentState::Merged { .. })
        && !state.has_expected_base_branch
        && matches!(last_event, Some(TimelineItem::BaseDeleted))
}

#[cfg(test)]
mod tests;
