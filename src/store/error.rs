//! Errors of the store.

use camino::Utf8PathBuf;

use crate::messages::{self, Diagnostic, Message};
use crate::model::next_action::StatusScope;
use crate::model::{Branch, ErrorCode, NextAction, RemoteName, SubtaskId};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum StoreError {
    RemoteNotFound,
    DefaultBranchNotFound {
        remote: RemoteName,
    },
    TrunkNotFetched,
    PolicyTrunkNotFound {
        trunk: Branch,
        policy_branch: Branch,
    },
    RecordInvalid {
        ref_name: String,
        reason: String,
    },
    RecordVersionUnsupported {
        ref_name: String,
        version: u32,
    },
    RecordIdMismatch {
        ref_name: String,
        subtask_id: SubtaskId,
    },
    RecordTooLarge {
        ref_name: String,
        max_bytes: usize,
    },
    RecordNotRestored {
        subtask_id: SubtaskId,
    },
    SubtaskNotFound {
        subtask_id: SubtaskId,
    },
    LockTimedOut {
        lock_name: String,
        timeout_seconds: u64,
    },
    PushToTrunk {
        trunk: Branch,
    },
    WorktreeRootIsCheckout {
        root: Utf8PathBuf,
    },
}

impl Diagnostic for StoreError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::RemoteNotFound | Self::DefaultBranchNotFound { .. } => {
                ErrorCode::RepositoryRequired
            }
            Self::TrunkNotFetched => ErrorCode::RemoteUnreachable,
            Self::RecordInvalid { .. }
            | Self::RecordTooLarge { .. }
            | Self::RecordIdMismatch { .. } => ErrorCode::RecordInvalid,
            Self::RecordVersionUnsupported { .. } => ErrorCode::UpgradeRequired,
            Self::SubtaskNotFound { .. } => ErrorCode::NotFound,
            Self::LockTimedOut { .. } | Self::RecordNotRestored { .. } => ErrorCode::Busy,
            Self::PushToTrunk { .. } => ErrorCode::Internal,
            Self::WorktreeRootIsCheckout { .. } | Self::PolicyTrunkNotFound { .. } => {
                ErrorCode::PolicyInvalid
            }
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::RemoteNotFound => messages::store::format_remote_not_found(),
            Self::DefaultBranchNotFound { remote } => {
                messages::store::format_default_branch_not_found(remote)
            }
            Self::TrunkNotFetched => messages::store::format_trunk_not_fetched(),
            Self::PolicyTrunkNotFound {
                trunk,
                policy_branch,
            } => messages::store::format_policy_trunk_not_found(trunk, policy_branch),
            Self::RecordInvalid { ref_name, reason } => {
                messages::store::format_record_invalid(ref_name, reason)
            }
            Self::RecordVersionUnsupported { ref_name, version } => {
                messages::store::format_record_version_unsupported(ref_name, version)
            }
            Self::RecordIdMismatch {
                ref_name,
                subtask_id,
            } => messages::store::format_record_id_mismatch(ref_name, subtask_id),
            Self::RecordTooLarge {
                ref_name,
                max_bytes,
            } => messages::store::format_record_too_large(ref_name, max_bytes),
            Self::RecordNotRestored { subtask_id } => {
                messages::store::format_record_not_restored(subtask_id)
            }
            Self::SubtaskNotFound { subtask_id } => {
                messages::store::format_subtask_not_found(subtask_id)
            }
            Self::LockTimedOut {
                lock_name,
                timeout_seconds,
            } => messages::store::format_lock_timed_out(lock_name, timeout_seconds),
            Self::PushToTrunk { trunk } => messages::store::format_push_to_trunk(trunk),
            Self::WorktreeRootIsCheckout { root } => {
                messages::store::format_worktree_root_is_checkout(root)
            }
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::SubtaskNotFound { .. } => vec![NextAction::Status(StatusScope::Current)],
            Self::RecordTooLarge { .. } => vec![NextAction::AskHuman],
            Self::PolicyTrunkNotFound { .. } => vec![NextAction::Retry, NextAction::AskHuman],
            _ => Vec::new(),
        }
    }
}
