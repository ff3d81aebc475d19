//! The errors that a rule can raise.

use crate::messages::{self, Diagnostic, ErrorDetail, Message};
use crate::model::{ErrorCode, NextAction, Revision, SubtaskId};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum RulesError {
    /// The operation is reserved for a person. `reason` names the condition that failed.
    HumanRequired { reason: Message },
    StaleRevision {
        expected_revision: Revision,
        current_revision: Revision,
        /// The value of `--subtask` for the suggested command, if it needs one.
        subtask_argument: Option<SubtaskId>,
    },
}

impl Diagnostic for RulesError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::HumanRequired { .. } => ErrorCode::HumanRequired,
            Self::StaleRevision { .. } => ErrorCode::StateConflict,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::HumanRequired { .. } => messages::rules::format_human_required(),
            Self::StaleRevision {
                expected_revision,
                current_revision,
                ..
            } => messages::rules::format_stale_revision(expected_revision, current_revision),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::HumanRequired { .. } => Vec::new(),
            Self::StaleRevision {
                subtask_argument, ..
            } => vec![NextAction::ReviewShow {
                subtask_id: subtask_argument.clone(),
            }],
        }
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        match self {
            Self::HumanRequired { reason } => vec![ErrorDetail::Reason(reason.clone())],
            Self::StaleRevision {
                current_revision, ..
            } => vec![ErrorDetail::Revision(current_revision.clone())],
        }
    }
}
