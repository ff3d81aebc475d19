//! Errors about where and how a command runs.

use crate::messages::{self, Diagnostic, Message};
use crate::model::attempt::RetryReason;
use crate::model::next_action::StatusScope;
use crate::model::{ErrorCode, NextAction, RemoteName, SubtaskId, text};

const MAX_SUGGESTED_SUBTASKS: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum ContextError {
    /// `active_subtasks` are those that have a worktree in this clone.
    WorktreeRequired {
        active_subtasks: Vec<SubtaskId>,
    },
    GithubRequired {
        remote: RemoteName,
    },
    Declined,
    RetriesExhausted {
        reason: RetryReason,
        attempt_count: u32,
    },
}

impl Diagnostic for ContextError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::WorktreeRequired { .. } => ErrorCode::WorktreeRequired,
            Self::GithubRequired { .. } => ErrorCode::GithubRequired,
            Self::Declined => ErrorCode::Declined,
            Self::RetriesExhausted { .. } => ErrorCode::Busy,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::WorktreeRequired { .. } => messages::context::format_worktree_required(),
            Self::GithubRequired { remote } => messages::context::format_github_required(remote),
            Self::Declined => messages::context::format_declined(),
            Self::RetriesExhausted {
                reason,
                attempt_count,
            } => messages::context::format_retries_exhausted(
                format_retry_reason(reason),
                attempt_count,
            ),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        let Self::WorktreeRequired { active_subtasks } = self else {
            return Vec::new();
        };
        match active_subtasks.len() {
            0 => vec![
                NextAction::Status(StatusScope::Current),
                NextAction::from_help_path(&["start"]),
            ],
            1..=MAX_SUGGESTED_SUBTASKS => active_subtasks
                .iter()
                .cloned()
                .map(StatusScope::Subtask)
                .map(NextAction::Status)
                .collect(),
            _ => vec![NextAction::Status(StatusScope::Current)],
        }
    }
}

fn format_retry_reason(reason: &RetryReason) -> Message {
    match reason {
        RetryReason::ConcurrentUpdate { ref_names } => {
            messages::context::format_concurrent_update(text::join_with_commas(ref_names))
        }
        RetryReason::RefsChanged => messages::context::format_refs_changed(),
        RetryReason::GitHubLagging => messages::restrictions::format_head_lagging(),
        RetryReason::WorktreeChanged => messages::context::format_worktree_changed(),
        RetryReason::PullRequestReopened => messages::context::format_pull_request_reopened(),
    }
}
