//! Errors of requests to GitHub.

use std::fmt::Display;

use jiff::Timestamp;

use crate::messages::{self, Diagnostic, Error, ErrorDetail, Message};
use crate::model::{ErrorCode, NextAction};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum GitHubError {
    GhMissing,
    NotLoggedIn {
        host: String,
    },
    RateLimited {
        retry_at: Timestamp,
    },
    /// A network error, a server error or a malformed response.
    Unavailable {
        reason: Message,
    },
    /// gh did not exit within its timeout.
    TimedOut {
        reason: Message,
    },
    /// A write got no valid response, so GitHub may or may not have applied it.
    UncertainWrite {
        reason: Message,
    },
    /// A node changed or was deleted between the requests for two of its pages.
    PaginationInterrupted {
        node_id: String,
    },
    Forbidden {
        server_message: String,
    },
    NotFound {
        server_message: String,
    },
    Refused {
        server_message: String,
    },
    /// The pull request at `url` is in a stack of GitHub's own stacked pull request feature.
    InGitHubStack {
        url: String,
    },
    /// The account has an unsubmitted review on the pull request.
    PendingReview,
}

impl GitHubError {
    /// Whether a failed write may have been applied. The caller must read the state again before it
    /// repeats the write.
    pub fn is_uncertain_write(&self) -> bool {
        matches!(self, Self::UncertainWrite { .. })
    }

    pub(super) fn from_invalid_response(reason: impl Display) -> Self {
        Self::Unavailable {
            reason: Message::from_text(reason),
        }
    }
}

impl Diagnostic for GitHubError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::GhMissing => ErrorCode::ToolMissing,
            Self::NotLoggedIn { .. } | Self::Forbidden { .. } => ErrorCode::AuthRequired,
            Self::RateLimited { .. } => ErrorCode::RateLimited,
            Self::Unavailable { .. }
            | Self::TimedOut { .. }
            | Self::UncertainWrite { .. }
            | Self::PaginationInterrupted { .. } => ErrorCode::GithubUnavailable,
            Self::NotFound { .. } => ErrorCode::NotFound,
            Self::Refused { .. } | Self::InGitHubStack { .. } => ErrorCode::GithubRefused,
            Self::PendingReview => ErrorCode::StateConflict,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::GhMissing => messages::github::format_gh_missing(),
            Self::NotLoggedIn { host } => messages::github::format_not_logged_in(host),
            Self::RateLimited { retry_at } => messages::github::format_rate_limited(retry_at),
            Self::Unavailable { reason }
            | Self::TimedOut { reason }
            | Self::UncertainWrite { reason } => {
                messages::github::format_github_unavailable(reason)
            }
            Self::PaginationInterrupted { node_id } => {
                messages::github::format_pagination_interrupted(node_id)
            }
            Self::Forbidden { server_message } => {
                messages::github::format_forbidden(server_message)
            }
            Self::NotFound { server_message } => messages::github::format_not_found(server_message),
            Self::Refused { server_message } => {
                messages::github::format_request_refused(server_message)
            }
            Self::InGitHubStack { url } => messages::github::format_in_github_stack(url),
            Self::PendingReview => messages::github::format_pending_review(),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::NotFound { .. } => vec![NextAction::AskHuman],
            Self::PendingReview => vec![NextAction::AskHuman, NextAction::Retry],
            _ => Vec::new(),
        }
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        match self {
            Self::RateLimited { retry_at } => vec![ErrorDetail::RetryAt(*retry_at)],
            _ => Vec::new(),
        }
    }
}

/// Whether the message of `error` contains `phrase`. GitHub gives some refusals no error type, so
/// only their text identifies them.
pub fn contains_phrase(error: &Error, phrase: &str) -> bool {
    error.get_message().as_english().contains(phrase)
}

/// Replaces GitHub's refusal of a second pending review with [`GitHubError::PendingReview`].
pub fn classify_pending_review_error(error: Error) -> Error {
    if contains_phrase(&error, "one pending review") {
        return GitHubError::PendingReview.into();
    }
    error
}
