//! Why a snapshot cannot be restored.

use crate::messages::{self, Diagnostic, Message};
use crate::model::{ErrorCode, NextAction};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum RestoreError {
    /// `selector` is a snapshot's name or a SubTask's id.
    SnapshotNotFound { selector: String },
}

impl Diagnostic for RestoreError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::SnapshotNotFound { .. } => ErrorCode::NotFound,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::SnapshotNotFound { selector } => {
                messages::discard::format_snapshot_not_found(selector)
            }
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::SnapshotNotFound { .. } => vec![NextAction::Restore {
                snapshot_name: None,
            }],
        }
    }
}
