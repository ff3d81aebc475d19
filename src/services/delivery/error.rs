//! Errors of deploys and releases, other than a provider's own failure.

use crate::messages::{self, Diagnostic, Message};
use crate::model::delivery::GateDecision;
use crate::model::next_action::StatusScope;
use crate::model::{ErrorCode, NextAction, Oid, TaskId};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum DeliveryError {
    /// The policy at `source_commit`, whose provider has to run, lacks the table `table_name`.
    ProviderNotConfigured {
        source_commit: Oid,
        table_name: &'static str,
    },
    /// The lease of a step would expire before its provider's timeout.
    LeaseLost,
    RecordContended,
    /// GitHub did not say whether the author of a decision comment has push access.
    PushAccessUnknown {
        login: String,
    },
    PullRequestUnreadable {
        pull_number: u64,
    },
    /// No candidate can be approved until the rollback of `commit` has succeeded.
    RollbackUnfinished {
        commit: Oid,
    },
    /// No release of `task_id` can be approved until its halt has succeeded.
    HaltUnfinished {
        task_id: TaskId,
    },
    /// A stop is saved, but its rollout may still have `percent` of the traffic. `details` says why, and until when.
    StopUnfinished {
        percent: u8,
        has_failed: bool,
        details: Message,
    },
    /// A stop named `production`, which cannot be rolled back while `canary` may have traffic.
    CanaryBlocksRollback {
        canary: Oid,
        production: Oid,
    },
    /// GitHub refused the comment that would prove an approval.
    CommentRefused {
        reason: Message,
    },
    /// With GitHub unreachable, nothing that this clone has verified says where the traffic should go.
    RollbackTargetUnknown,
    /// The rollout is no longer what the gate's prompt showed.
    RolloutChanged,
    /// A stop named no commit, and only production, at `commit`, has traffic.
    OnlyProductionToStop {
        commit: Oid,
    },
    /// The Task's flag would show a new feature with no gate.
    TaskAlreadyReleased {
        task_id: TaskId,
    },
}

impl Diagnostic for DeliveryError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::ProviderNotConfigured { .. } => ErrorCode::PolicyInvalid,
            Self::LeaseLost | Self::RecordContended => ErrorCode::Busy,
            Self::PushAccessUnknown { .. }
            | Self::PullRequestUnreadable { .. }
            | Self::RollbackTargetUnknown => ErrorCode::GithubUnavailable,
            Self::StopUnfinished {
                has_failed: true, ..
            } => ErrorCode::ProviderFailed,
            Self::StopUnfinished { .. } => ErrorCode::Busy,
            Self::RollbackUnfinished { .. }
            | Self::HaltUnfinished { .. }
            | Self::CanaryBlocksRollback { .. }
            | Self::RolloutChanged
            | Self::OnlyProductionToStop { .. }
            | Self::TaskAlreadyReleased { .. } => ErrorCode::StateConflict,
            Self::CommentRefused { .. } => ErrorCode::GithubRefused,
        }
    }

    fn get_message(&self) -> Message {
        use messages::delivery as texts;
        match self {
            Self::ProviderNotConfigured {
                source_commit,
                table_name,
            } => texts::format_provider_not_configured(source_commit.as_short_str(), table_name),
            Self::LeaseLost => texts::format_lease_lost(),
            Self::RecordContended => texts::format_record_contended(),
            Self::PushAccessUnknown { login } => messages::github::format_github_unavailable(
                texts::format_push_access_unknown(login),
            ),
            Self::PullRequestUnreadable { pull_number } => {
                messages::github::format_github_unavailable(texts::format_pull_request_unreadable(
                    pull_number,
                ))
            }
            Self::RollbackUnfinished { commit } => {
                texts::format_rollback_unfinished(commit.as_short_str())
            }
            Self::HaltUnfinished { task_id } => texts::format_halt_unfinished(task_id),
            Self::StopUnfinished {
                percent, details, ..
            } => texts::format_stop_unfinished(percent, details),
            Self::CanaryBlocksRollback { canary, production } => {
                texts::format_canary_blocks_rollback(
                    canary.as_short_str(),
                    production.as_short_str(),
                )
            }
            Self::CommentRefused { reason } => texts::format_comment_refused(reason),
            Self::RolloutChanged => texts::format_rollout_changed(),
            Self::OnlyProductionToStop { commit } => {
                texts::format_only_production_to_stop(commit.as_short_str())
            }
            Self::RollbackTargetUnknown => texts::format_rollback_target_unknown(),
            Self::TaskAlreadyReleased { task_id } => texts::format_task_already_released(task_id),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::HaltUnfinished { task_id } => vec![
                NextAction::GateRelease(task_id.clone(), GateDecision::Stop),
                NextAction::Status(StatusScope::All),
            ],
            Self::StopUnfinished { .. } => {
                vec![NextAction::Advance, NextAction::Status(StatusScope::All)]
            }
            Self::RollbackUnfinished { .. } | Self::CanaryBlocksRollback { .. } => vec![
                NextAction::GateDeploy(GateDecision::Stop),
                NextAction::Status(StatusScope::All),
            ],
            Self::TaskAlreadyReleased { .. } => {
                vec![NextAction::FixArguments, NextAction::AskHuman]
            }
            Self::RolloutChanged | Self::OnlyProductionToStop { .. } => {
                vec![NextAction::Status(StatusScope::All)]
            }
            Self::CommentRefused { .. } => vec![NextAction::AskHuman],
            _ => Vec::new(),
        }
    }
}
