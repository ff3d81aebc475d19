//! Why a gate refuses a decision.

use crate::messages::{self, Diagnostic, Message};
use crate::model::delivery::GateDecision;
use crate::model::next_action::StatusScope;
use crate::model::subtask_state::LifecycleState;
use crate::model::{ErrorCode, NextAction, Oid, SubtaskId, TaskId, text};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum GateError {
    SubtaskClosed {
        subtask_id: SubtaskId,
    },
    /// The SubTask has another parent than when the prompt was shown.
    ParentChanged {
        subtask_id: SubtaskId,
    },
    /// The published change is not the one that the prompt showed, nor a restack of it.
    ChangeModified {
        subtask_id: SubtaskId,
    },
    /// A restack by the approver would make them the last pusher, whose approval does not count.
    RestackPrecedesApproval {
        subtask_id: SubtaskId,
    },
    /// GitHub would dismiss the approval once it processes the last push.
    HeadLagging,
    RequiredCheckNotWaivable {
        check_name: String,
    },
    CheckNotTimedOut {
        subtask_id: SubtaskId,
        check_name: String,
    },
    IssuesDisabled,
    FreezeUnknown,
    NoMatchingRollout {
        decision: GateDecision,
    },
    CandidateMismatch {
        candidate_commit: Oid,
        expected_prefix: String,
    },
    /// No Task was named, and `decision` applies to the releases of several.
    AmbiguousTask {
        task_ids: Vec<TaskId>,
        decision: GateDecision,
    },
    TaskNotInProduction {
        task_id: TaskId,
    },
}

impl Diagnostic for GateError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::AmbiguousTask { .. } => ErrorCode::InvalidArgument,
            Self::HeadLagging | Self::FreezeUnknown => ErrorCode::GithubUnavailable,
            Self::IssuesDisabled => ErrorCode::StateConflict,
            Self::SubtaskClosed { .. }
            | Self::RestackPrecedesApproval { .. }
            | Self::ParentChanged { .. }
            | Self::ChangeModified { .. }
            | Self::RequiredCheckNotWaivable { .. }
            | Self::CheckNotTimedOut { .. }
            | Self::NoMatchingRollout { .. }
            | Self::CandidateMismatch { .. }
            | Self::TaskNotInProduction { .. } => ErrorCode::StateConflict,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::SubtaskClosed { subtask_id } => {
                messages::gate::format_subtask_closed(subtask_id, LifecycleState::Closed)
            }
            Self::ParentChanged { subtask_id } => messages::gate::format_parent_changed(subtask_id),
            Self::ChangeModified { subtask_id } => {
                messages::gate::format_change_modified(subtask_id)
            }
            Self::RestackPrecedesApproval { .. } => {
                messages::restrictions::format_restack_precedes_approval()
            }
            Self::IssuesDisabled => messages::freeze::format_issues_disabled(),
            Self::FreezeUnknown => messages::freeze::format_freeze_unknown(),
            Self::HeadLagging => messages::restrictions::format_head_lagging(),
            Self::RequiredCheckNotWaivable { check_name } => {
                messages::ci::format_required_check_not_waivable(check_name)
            }
            Self::CheckNotTimedOut {
                subtask_id,
                check_name,
            } => messages::ci::format_check_not_timed_out(subtask_id, check_name),
            Self::NoMatchingRollout { decision } => match decision {
                GateDecision::Approve => messages::gate::format_nothing_to_approve(),
                GateDecision::Stop => messages::gate::format_nothing_to_stop(),
            },
            Self::CandidateMismatch {
                candidate_commit,
                expected_prefix,
            } => messages::gate::format_candidate_mismatch(
                candidate_commit.as_short_str(),
                expected_prefix,
            ),
            Self::AmbiguousTask { task_ids, .. } => {
                messages::gate::format_ambiguous_task(text::join_with_commas(task_ids))
            }
            Self::TaskNotInProduction { task_id } => {
                messages::gate::format_task_not_in_production(task_id)
            }
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::RequiredCheckNotWaivable { .. } => vec![NextAction::Doctor],
            Self::SubtaskClosed { subtask_id } | Self::CheckNotTimedOut { subtask_id, .. } => {
                vec![NextAction::Status(StatusScope::Subtask(subtask_id.clone()))]
            }
            Self::ParentChanged { .. } => Vec::new(),
            Self::RestackPrecedesApproval { subtask_id } => {
                vec![NextAction::Wait(StatusScope::Subtask(subtask_id.clone()))]
            }
            Self::HeadLagging | Self::FreezeUnknown => vec![NextAction::Retry],
            Self::IssuesDisabled => vec![NextAction::AskHuman],
            Self::ChangeModified { subtask_id } => vec![NextAction::ReviewShow {
                subtask_id: Some(subtask_id.clone()),
            }],
            Self::NoMatchingRollout { .. } => {
                vec![NextAction::Status(StatusScope::All), NextAction::Advance]
            }
            Self::CandidateMismatch { .. } => vec![NextAction::Status(StatusScope::All)],
            Self::AmbiguousTask { task_ids, decision } => task_ids
                .iter()
                .map(|task_id| NextAction::GateRelease(task_id.clone(), *decision))
                .collect(),
            Self::TaskNotInProduction { task_id } => {
                vec![NextAction::Status(StatusScope::Task(task_id.clone()))]
            }
        }
    }
}
