//! Errors of providers and of Task lookups.

use super::request::ProviderAction;
use crate::github::RepositoryAddress;
use crate::messages::{self, Diagnostic, Error, Message};
use crate::model::failure::{Failure, FailureCause};
use crate::model::{Branch, ErrorCode, NextAction, Oid, TaskId, text};
use crate::runner::ExitStatus;
use crate::runner::redaction::sanitize_output;

/// The end of a provider's output says most about its failure.
const MAX_QUOTED_OUTPUT_BYTES: usize = 600;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum ProviderError {
    CommandFailed {
        action: ProviderAction,
        status: ExitStatus,
        exit_description: Message,
        output: String,
        /// The provider's `message`, which may be published.
        message: Option<String>,
    },
    InvalidResponse {
        action: ProviderAction,
        output: String,
    },
    RunFailed {
        action: ProviderAction,
        conclusion: String,
        run_url: String,
    },
    TrackerPending {
        action: ProviderAction,
    },
    InvalidTaskState {
        state: String,
    },
    ProviderBranchMoved {
        branch: Branch,
        source_commit: Oid,
    },
    TaskInOtherRepository {
        task_id: TaskId,
        address: RepositoryAddress,
    },
    TaskNotFound {
        task_id: TaskId,
    },
    TaskClosed {
        task_id: TaskId,
    },
}

impl Diagnostic for ProviderError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::CommandFailed { .. }
            | Self::InvalidResponse { .. }
            | Self::RunFailed { .. }
            | Self::TrackerPending { .. }
            | Self::InvalidTaskState { .. } => ErrorCode::ProviderFailed,
            Self::ProviderBranchMoved { .. } | Self::TaskClosed { .. } => ErrorCode::StateConflict,
            Self::TaskInOtherRepository { .. } => ErrorCode::InvalidArgument,
            Self::TaskNotFound { .. } => ErrorCode::NotFound,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::CommandFailed {
                action,
                exit_description,
                output,
                ..
            } => format_failure(*action, exit_description, output),
            Self::InvalidResponse { action, output } => format_failure(
                *action,
                &messages::providers::format_invalid_response(),
                output,
            ),
            Self::RunFailed {
                action,
                conclusion,
                run_url,
            } => format_failure(
                *action,
                &messages::providers::format_run_conclusion(conclusion),
                run_url,
            ),
            Self::TrackerPending { action } => {
                format_failure(*action, &messages::providers::format_tracker_pending(), "")
            }
            Self::InvalidTaskState { state } => format_failure(
                ProviderAction::Get,
                &messages::providers::format_invalid_task_state(),
                state,
            ),
            Self::ProviderBranchMoved {
                branch,
                source_commit,
            } => messages::providers::format_provider_branch_moved(
                branch,
                source_commit.as_short_str(),
            ),
            Self::TaskInOtherRepository { task_id, address } => {
                messages::providers::format_task_in_other_repository(task_id, address)
            }
            Self::TaskNotFound { task_id } => messages::providers::format_task_not_found(task_id),
            Self::TaskClosed { task_id } => messages::providers::format_task_closed(task_id),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::TaskNotFound { .. } | Self::TaskClosed { .. } => {
                vec![NextAction::FixArguments, NextAction::AskHuman]
            }
            _ => Vec::new(),
        }
    }
}

/// Returns what a shared record may hold of `error`: no output of a provider, and no text to translate.
pub fn to_stored_failure(error: &Error) -> Failure {
    let mut url = find_job_url();
    let mut published_message = None;
    let cause = match error.downcast_ref() {
        Some(ProviderError::CommandFailed {
            action,
            status,
            message,
            ..
        }) => {
            published_message = message.clone();
            get_exit_cause(action.to_string(), *status)
        }
        Some(ProviderError::InvalidResponse { action, .. }) => FailureCause::InvalidResponse {
            action: action.to_string(),
        },
        Some(ProviderError::RunFailed {
            action,
            conclusion,
            run_url,
        }) => {
            url = Some(run_url.clone());
            FailureCause::RunFailed {
                action: action.to_string(),
                conclusion: conclusion.clone(),
            }
        }
        Some(ProviderError::TrackerPending { action }) => FailureCause::StillPending {
            action: action.to_string(),
        },
        // A link would differ in each pass, and make each one push.
        _ => {
            let error_code = error.get_error_code().to_string();
            return FailureCause::Error { error_code }.into();
        }
    };
    Failure {
        cause,
        message: published_message,
        url,
    }
}

fn get_exit_cause(action: String, status: ExitStatus) -> FailureCause {
    match status {
        ExitStatus::Code(exit_code) => FailureCause::Exited { action, exit_code },
        ExitStatus::Signaled | ExitStatus::StoppedAtPrompt => FailureCause::Signaled { action },
        ExitStatus::TimedOut => FailureCause::TimedOut { action },
        ExitStatus::OutputLimitExceeded => FailureCause::OutputLimitExceeded { action },
    }
}

/// The GitHub Actions run that this process belongs to.
fn find_job_url() -> Option<String> {
    let [server_url, repository, run_id] =
        ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"]
            .map(|name| std::env::var(name).ok());
    Some(format!(
        "{}/{}/actions/runs/{}",
        server_url?, repository?, run_id?
    ))
}

fn format_failure(action: ProviderAction, reason: &Message, output: &str) -> Message {
    let output = text::truncate_start(&sanitize_output(output.as_bytes()), MAX_QUOTED_OUTPUT_BYTES);
    if output.is_empty() {
        return messages::providers::format_action_failed(action, reason);
    }
    messages::providers::format_action_failed_with_output(action, reason, output)
}
