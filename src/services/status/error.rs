//! Errors of `status`.

use crate::messages::{self, Diagnostic, Message};
use crate::model::next_action::StatusScope;
use crate::model::{ErrorCode, NextAction, TaskId};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum StatusError {
    TaskHasNoSubtasks { task_id: TaskId },
    MalformedCursor,
    CursorOfOtherSubject,
}

impl Diagnostic for StatusError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::TaskHasNoSubtasks { .. } => ErrorCode::NotFound,
            Self::MalformedCursor | Self::CursorOfOtherSubject => ErrorCode::InvalidArgument,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::TaskHasNoSubtasks { task_id } => {
                messages::status::format_task_has_no_subtasks(task_id)
            }
            Self::MalformedCursor => messages::status::format_malformed_cursor(),
            Self::CursorOfOtherSubject => messages::status::format_cursor_of_other_subject(),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::TaskHasNoSubtasks { .. } => vec![
                NextAction::Status(StatusScope::Current),
                NextAction::from_help_path(&["start"]),
            ],
            Self::MalformedCursor | Self::CursorOfOtherSubject => vec![NextAction::FixArguments],
        }
    }
}
