//! Errors about state that a command needs and cannot get.

use crate::messages::{self, Diagnostic, Message};
use crate::model::next_action::StatusScope;
use crate::model::{ErrorCode, NextAction, SubtaskId};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum QueryError {
    GithubNotQueried,
    ReviewNotOpened {
        subtask_id: SubtaskId,
    },
    PullRequestNotReturned {
        subtask_id: SubtaskId,
        pull_number: u64,
    },
    IncompletePullRequest,
    RevisionMissing {
        subtask_id: SubtaskId,
    },
}

impl Diagnostic for QueryError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::GithubNotQueried => ErrorCode::Internal,
            Self::ReviewNotOpened { .. } => ErrorCode::StateConflict,
            Self::PullRequestNotReturned { .. } | Self::IncompletePullRequest => {
                ErrorCode::GithubUnavailable
            }
            Self::RevisionMissing { .. } => ErrorCode::RecordInvalid,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::GithubNotQueried => messages::query::format_github_not_queried(),
            Self::ReviewNotOpened { subtask_id } => {
                messages::query::format_review_not_opened(subtask_id)
            }
            Self::PullRequestNotReturned {
                subtask_id,
                pull_number,
            } => messages::query::format_pull_request_not_returned(subtask_id, pull_number),
            Self::IncompletePullRequest => messages::query::format_incomplete_pull_request(),
            Self::RevisionMissing { subtask_id } => {
                messages::query::format_revision_missing(subtask_id)
            }
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::ReviewNotOpened { subtask_id } => {
                vec![NextAction::Status(StatusScope::Subtask(subtask_id.clone()))]
            }
            Self::PullRequestNotReturned { .. } => vec![NextAction::Retry, NextAction::AskHuman],
            Self::GithubNotQueried | Self::IncompletePullRequest | Self::RevisionMissing { .. } => {
                Vec::new()
            }
        }
    }
}
