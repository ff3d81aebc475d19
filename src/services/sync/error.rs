//! Why `sync` or `stack` refuses. A conflict is a `WorktreeError`.

use crate::messages::{self, Diagnostic, Message};
use crate::model::next_action::StatusScope;
use crate::model::{ErrorCode, NextAction, SubtaskId};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum SyncError {
    InMergeQueue {
        subtask_id: SubtaskId,
    },
    ParentClosed {
        parent_id: SubtaskId,
    },
    ParentContainsChange {
        parent_id: SubtaskId,
        subtask_id: SubtaskId,
    },
    ChangeAlreadyInBase {
        subtask_id: SubtaskId,
    },
}

impl Diagnostic for SyncError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::InMergeQueue { .. }
            | Self::ParentClosed { .. }
            | Self::ParentContainsChange { .. } => ErrorCode::StateConflict,
            Self::ChangeAlreadyInBase { .. } => ErrorCode::EmptyChange,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::InMergeQueue { subtask_id } => messages::sync::format_in_merge_queue(subtask_id),
            Self::ParentClosed { parent_id } => messages::sync::format_parent_closed(parent_id),
            Self::ParentContainsChange {
                parent_id,
                subtask_id,
            } => messages::sync::format_parent_contains_change(parent_id, subtask_id),
            Self::ChangeAlreadyInBase { subtask_id } => {
                messages::sync::format_change_already_in_base(subtask_id)
            }
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::InMergeQueue { .. } => vec![NextAction::Wait(StatusScope::Current)],
            Self::ParentClosed { .. } => vec![NextAction::StackClear],
            Self::ParentContainsChange { parent_id, .. } => {
                vec![NextAction::Status(StatusScope::Subtask(parent_id.clone()))]
            }
            Self::ChangeAlreadyInBase { .. } => vec![NextAction::AskHuman],
        }
    }
}
