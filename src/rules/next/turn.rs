//! Decides whose turn it is. Every view of a SubTask takes the answer from `get_turn`.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::outcome::SubtaskFacts;
use super::subtask::list_subtask_actions;
use crate::model::NextAction;
use crate::model::next_action::Actor;
use crate::model::pull_request::TimelineItem;
use crate::model::subtask_state::{CiState, EvaluatedCiCheck, LifecycleState, SubtaskState};
use crate::model::thread::Thread;
use crate::rules::state::get_lifecycle_state;

/// In the order in which a person reads them.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum WaitingOn {
    Human,
    Agent,
    Ci,
    Workflow,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Turn {
    /// `null` if the SubTask is finished, or its review cannot be read.
    pub waiting_on: Option<WaitingOn>,
    /// The last push, comment, decision or CI result. `null` if there is no review.
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    /// The id of the clone that has the worktree.
    pub owner: String,
}

/// The turn concerns the merge. Deploys and releases have their own states.
pub fn get_turn(subtask: SubtaskFacts<'_>) -> Turn {
    let waiting_on = find_waiting_on(subtask);
    Turn {
        waiting_on,
        since: waiting_on.and_then(|_| find_last_event_time(subtask.state)),
        owner: subtask.state.record.owner.to_string(),
    }
}

fn find_waiting_on(subtask: SubtaskFacts<'_>) -> Option<WaitingOn> {
    let state = subtask.state;
    let mut actions = list_subtask_actions(subtask);
    // Updating a clean worktree blocks nobody, so it is no turn if the review itself has a next step.
    let worktree_status = subtask.worktree.get_status();
    let is_clean = worktree_status
        .is_some_and(|status| !status.has_unpublished_changes && status.conflicts.is_none());
    if is_clean && actions.len() > 1 {
        actions.retain(|action| *action != NextAction::Sync);
    }
    let lifecycle_state = get_lifecycle_state(state);
    let needs_human = |action: &NextAction| action.get_actor() == Actor::Human;
    let is_gate = |action: &NextAction| {
        matches!(
            action,
            NextAction::GateReady(_) | NextAction::GateApprove(_)
        )
    };
    if state.record.is_active() && state.threads.iter().any(Thread::is_open_question) {
        Some(WaitingOn::Human)
    } else if actions.iter().any(NextAction::is_agent_work) {
        Some(WaitingOn::Agent)
    } else if actions.is_empty() || lifecycle_state == LifecycleState::Unknown {
        None
    } else if actions
        .iter()
        .any(|action| needs_human(action) && !is_gate(action))
    {
        Some(WaitingOn::Human)
    } else if is_ci_running(state, lifecycle_state) {
        Some(WaitingOn::Ci)
    } else if actions.iter().any(needs_human) {
        Some(WaitingOn::Human)
    } else if lifecycle_state == LifecycleState::Development {
        // The parent's agent has to publish first.
        Some(WaitingOn::Agent)
    } else {
        Some(WaitingOn::Workflow)
    }
}

/// CI may never start for a draft, so a draft without results waits for its gate.
fn is_ci_running(state: &SubtaskState, lifecycle_state: LifecycleState) -> bool {
    match (lifecycle_state, state.ci.state) {
        (LifecycleState::Draft, CiState::Pending) => !state.ci.has_draft_skip(),
        (LifecycleState::Review | LifecycleState::Approved, CiState::Pending | CiState::None) => {
            true
        }
        _ => false,
    }
}

fn find_last_event_time(state: &SubtaskState) -> Option<Timestamp> {
    let pull_request = state.pull_request.as_ref()?;
    let inline_threads = pull_request.review_threads.iter();
    let comments = inline_threads
        .flat_map(|thread| &thread.comments)
        .chain(&pull_request.comments)
        .filter(|comment| !comment.has_state("PENDING"));
    let mut times = vec![
        Some(pull_request.created_at),
        pull_request.get_head_push_time(),
    ];
    times.push(pull_request.merged_at);
    times.extend(comments.map(|comment| Some(comment.created_at)));
    times.extend(
        pull_request
            .reviews
            .iter()
            .map(|review| review.submitted_at),
    );
    times.extend(pull_request.timeline_items.iter().map(|item| match item {
        TimelineItem::Ready { created_at, .. } => *created_at,
        TimelineItem::Dequeued { created_at, .. } => Some(*created_at),
        _ => None,
    }));
    if matches!(state.ci.state, CiState::Passed | CiState::Failed) {
        times.extend(state.ci.checks.iter().map(get_result_time));
    }
    times.into_iter().flatten().max()
}

/// When the run of `check` ended or, for a check outside GitHub Actions, when it reported.
pub fn get_result_time(check: &EvaluatedCiCheck) -> Option<Timestamp> {
    let suite_time = check.actions_suite.as_ref().map(|suite| suite.updated_at);
    suite_time.or(check.run.started_at)
}

#[cfg(test)]
mod tests {
    use super::WaitingOn::{Agent, Ci, Human, Workflow};
    use super::*;
    use crate::model::subtask_state::ApprovalState;
    use crate::model::worktree_status::{WorktreePresence, WorktreeStatus};
    use crate::rules::fixtures::{
        StateEdit, add_blocking_thread, build_state, set_queued, set_unpublished,
    };

    #[test]
    fn turn_is_the_same_with_and_without_the_worktree() {
        let cases: [(StateEdit, WaitingOn); 11] = [
            (|_| {}, Workflow),
            (set_queued, Workflow),
            (set_unpublished, Agent),
            (add_blocking_thread, Agent),
            (|state| state.has_base_conflict = true, Agent),
            (|state| state.is_ready = false, Human),
            (
                |state| state.approval.state = ApprovalState::Outdated,
                Human,
            ),
            (|state| state.ci.state = CiState::Pending, Ci),
            (
                |state| (state.is_ready, state.ci.state) = (false, CiState::Pending),
                Ci,
            ),
            (
                |state| (state.is_ready, state.ci.state) = (false, CiState::None),
                Human,
            ),
            (
                |state| (state.is_ready, state.ci.state) = (false, CiState::Failed),
                Agent,
            ),
        ];
        let worktrees = [
            WorktreePresence::Present(WorktreeStatus::default()),
            WorktreePresence::NotInThisClone,
        ];
        for (index, (edit, expected)) in cases.into_iter().enumerate() {
            let state = &build_state(edit);
            for worktree in &worktrees {
                let turn = get_turn(SubtaskFacts { state, worktree });
                assert_eq!(turn.waiting_on, Some(expected), "case {index}");
            }
        }
    }
}
