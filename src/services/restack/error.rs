//! Why a SubTask cannot be stacked on another, or restacked.

use crate::messages::{self, Diagnostic, Message};
use crate::model::next_action::StatusScope;
use crate::model::{ErrorCode, NextAction, SubtaskId, limits};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum RestackError {
    SelfDependency {
        subtask_id: SubtaskId,
    },
    DependencyCycle {
        parent_id: SubtaskId,
        child_id: SubtaskId,
    },
    StackTooDeep,
    /// Trunk requires signatures, and the restack would replace a signed head with an unsigned one.
    SigningRequired {
        subtask_id: SubtaskId,
    },
    ParentMerged {
        parent_id: SubtaskId,
        child_exists: bool,
    },
    ParentClosed {
        parent_id: SubtaskId,
    },
}

impl Diagnostic for RestackError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::SelfDependency { .. } | Self::DependencyCycle { .. } | Self::StackTooDeep => {
                ErrorCode::InvalidArgument
            }
            Self::ParentMerged { .. } | Self::ParentClosed { .. } => ErrorCode::StateConflict,
            Self::SigningRequired { .. } => ErrorCode::CommitFailed,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::SelfDependency { subtask_id } => {
                messages::restack::format_self_dependency(subtask_id)
            }
            Self::DependencyCycle {
                parent_id,
                child_id,
            } => messages::restack::format_dependency_cycle(parent_id, child_id),
            Self::SigningRequired { subtask_id } => {
                messages::restrictions::format_signing_required(subtask_id)
            }
            Self::StackTooDeep => messages::restack::format_stack_too_deep(limits::MAX_STACK_DEPTH),
            Self::ParentMerged { parent_id, .. } => {
                messages::restack::format_parent_merged(parent_id)
            }
            Self::ParentClosed { parent_id } => messages::restack::format_parent_closed(parent_id),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::DependencyCycle { parent_id, .. } | Self::ParentClosed { parent_id } => {
                vec![NextAction::Status(StatusScope::Subtask(parent_id.clone()))]
            }
            Self::SigningRequired { .. } => vec![NextAction::AskHuman],
            Self::ParentMerged {
                child_exists: true, ..
            } => vec![NextAction::Sync],
            Self::ParentMerged {
                child_exists: false,
                ..
            }
            | Self::SelfDependency { .. }
            | Self::StackTooDeep => vec![NextAction::FixArguments],
        }
    }
}
