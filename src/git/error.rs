//! The errors of the git layer, and their classification from git's stderr.

use camino::Utf8PathBuf;

use crate::messages::{self, Diagnostic, ErrorDetail, Message};
use crate::model::next_action::StatusScope;
use crate::model::{ErrorCode, NextAction, RemoteName};
use crate::runner::ProcessOutput;

/// How git reports a full or read-only disk. For a ref's file it prints no cause.
const STORAGE_PHRASES: [&str; 7] = [
    "Read-only file system",
    "No space left",
    "Out of diskspace",
    "quota exceeded",
    "insufficient permission",
    "couldn't write '",
    "unable to write",
];

const AUTHENTICATION_PHRASES: [&str; 7] = [
    "Authentication failed",
    "could not read Username",
    "could not read Password",
    "Permission denied (",
    "error: 401",
    "error: 403",
    "Host key verif",
];

/// The remote knows the account and refuses it. GitHub reports a repository that it may not read as missing.
const ACCESS_DENIED_PHRASES: [&str; 7] = [
    "Repository not found",
    "/' not found",
    " denied to ",
    "access to repository not granted",
    "SAML SSO",
    "marked as read only",
    "repository was archived",
];

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum GitError {
    ProgramNotFound,
    NotInRepository {
        directory: Utf8PathBuf,
        stderr: String,
    },
    /// The repository has another owner and is not listed in `safe.directory`.
    UntrustedRepository {
        stderr: String,
    },
    StorageFailed {
        stderr: String,
    },
    /// One of git's own `.lock` files exists.
    LockHeld {
        lock_path: String,
    },
    /// Another git command moved a local ref between its read and its update.
    RefChanged {
        ref_name: String,
    },
    CommandFailed {
        exit_description: Message,
        stderr: String,
    },
    InvalidObjectId {
        text: String,
    },
    CommitFailed {
        exit_description: Message,
        stderr: String,
    },
    HookFailed {
        hook_name: &'static str,
        exit_description: Message,
        output: String,
    },
    SubmoduleUpdateFailed {
        output: String,
    },
    BranchInMergeQueue,
    PushRejected {
        ref_name: String,
        reason: String,
        stderr: String,
    },
    /// The remote could not lock `ref_name` in any of several pushes.
    RemoteRefLocked {
        ref_name: String,
        stderr: String,
    },
    AccessDenied {
        remote: RemoteName,
        stderr: String,
    },
    AuthenticationFailed {
        remote: RemoteName,
        stderr: String,
    },
    RemoteRefNotFound {
        remote: RemoteName,
        stderr: String,
    },
    RemoteUnreachable {
        remote: RemoteName,
        exit_description: Message,
        stderr: String,
    },
}

impl GitError {
    /// Classifies the failure of a local command.
    pub(super) fn from_output(output: &ProcessOutput) -> Self {
        Self::find_environment_error(output).unwrap_or_else(|| Self::CommandFailed {
            exit_description: output.describe_exit(),
            stderr: output.get_stderr_text(),
        })
    }

    /// Classifies the failure of a command that connects to `remote`.
    pub(super) fn from_remote_output(remote: &RemoteName, output: &ProcessOutput) -> Self {
        let remote = remote.clone();
        let stderr = output.get_stderr_text();
        if contains_any(&stderr, &ACCESS_DENIED_PHRASES) {
            return Self::AccessDenied { remote, stderr };
        }
        if contains_any(&stderr, &AUTHENTICATION_PHRASES) {
            return Self::AuthenticationFailed { remote, stderr };
        }
        if stderr.contains("couldn't find remote ref") {
            return Self::RemoteRefNotFound { remote, stderr };
        }
        Self::find_environment_error(output).unwrap_or_else(|| Self::RemoteUnreachable {
            remote,
            exit_description: output.describe_exit(),
            stderr,
        })
    }

    /// Recognizes the causes that can make any command fail: ownership, storage, lock files and concurrent ref updates.
    pub(super) fn find_environment_error(output: &ProcessOutput) -> Option<Self> {
        let stderr = output.get_stderr_text();
        if stderr.contains("dubious ownership") {
            return Some(Self::UntrustedRepository { stderr });
        }
        let is_permission_denied = stderr
            .lines()
            .any(|line| line.ends_with(": Permission denied"));
        if is_permission_denied || contains_any(&stderr, &STORAGE_PHRASES) {
            return Some(Self::StorageFailed { stderr });
        }
        if stderr.contains(".lock': File exists") {
            let lock_path = stderr.split('\'').find(|part| part.ends_with(".lock"));
            return Some(Self::LockHeld {
                lock_path: lock_path.unwrap_or_default().to_owned(),
            });
        }
        // A fetch or a push reports the same text after `error:`, and has its own handling.
        let stale_ref_line = stderr
            .lines()
            .find(|line| line.starts_with("fatal: ") && line.contains(" but expected "))?;
        let (_, remainder) = stale_ref_line.split_once("cannot lock ref '")?;
        let (ref_name, _) = remainder.split_once("': ")?;
        Some(Self::RefChanged {
            ref_name: ref_name.to_owned(),
        })
    }
}

impl Diagnostic for GitError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::ProgramNotFound => ErrorCode::ToolMissing,
            Self::NotInRepository { .. }
            | Self::UntrustedRepository { .. }
            | Self::RemoteRefNotFound { .. } => ErrorCode::RepositoryRequired,
            Self::StorageFailed { .. } => ErrorCode::StorageFailed,
            Self::LockHeld { .. } | Self::RefChanged { .. } | Self::RemoteRefLocked { .. } => {
                ErrorCode::Busy
            }
            Self::CommandFailed { .. } | Self::InvalidObjectId { .. } => ErrorCode::Internal,
            Self::CommitFailed { .. } => ErrorCode::CommitFailed,
            Self::HookFailed { .. } => ErrorCode::HookFailed,
            Self::SubmoduleUpdateFailed { .. } => ErrorCode::SetupFailed,
            Self::BranchInMergeQueue => ErrorCode::StateConflict,
            Self::PushRejected { .. } => ErrorCode::PushRejected,
            Self::AuthenticationFailed { .. } | Self::AccessDenied { .. } => {
                ErrorCode::AuthRequired
            }
            Self::RemoteUnreachable { .. } => ErrorCode::RemoteUnreachable,
        }
    }

    fn get_message(&self) -> Message {
        use messages::git;
        match self {
            Self::ProgramNotFound => git::format_program_not_found(),
            Self::NotInRepository { directory, stderr } => {
                git::format_not_in_repository(directory, stderr)
            }
            Self::UntrustedRepository { stderr } => git::format_untrusted_repository(stderr),
            Self::StorageFailed { stderr } => git::format_storage_failed(stderr),
            Self::LockHeld { lock_path } => git::format_lock_held(lock_path),
            Self::RefChanged { ref_name } => git::format_ref_changed(ref_name),
            Self::CommandFailed {
                exit_description,
                stderr,
            } => git::format_command_failed(exit_description, stderr),
            Self::InvalidObjectId { text } => git::format_invalid_object_id(format!("{text:?}")),
            Self::CommitFailed {
                exit_description, ..
            } => git::format_commit_failed(exit_description),
            Self::HookFailed {
                hook_name,
                exit_description,
                ..
            } => git::format_hook_failed(hook_name, exit_description),
            Self::SubmoduleUpdateFailed { .. } => git::format_submodule_update_failed(),
            Self::BranchInMergeQueue => git::format_branch_in_merge_queue(),
            Self::PushRejected {
                ref_name, reason, ..
            } if is_workflow_refusal(reason) => {
                git::format_workflow_push_rejected(ref_name, reason)
            }
            Self::PushRejected {
                ref_name, reason, ..
            } => git::format_push_rejected(ref_name, reason),
            Self::RemoteRefLocked { ref_name, .. } => git::format_remote_ref_locked(ref_name),
            Self::AccessDenied { remote, .. } => git::format_access_denied(remote),
            Self::AuthenticationFailed { remote, .. } => git::format_authentication_failed(remote),
            Self::RemoteRefNotFound { remote, .. } => git::format_remote_ref_not_found(remote),
            Self::RemoteUnreachable {
                remote,
                exit_description,
                ..
            } => git::format_remote_unreachable(remote, exit_description),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::LockHeld { .. } | Self::RemoteRefLocked { .. } | Self::CommandFailed { .. } => {
                vec![NextAction::Retry, NextAction::AskHuman]
            }
            Self::RefChanged { .. } => vec![NextAction::Retry],
            Self::BranchInMergeQueue => vec![NextAction::Wait(StatusScope::Current)],
            _ => Vec::new(),
        }
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        match self {
            Self::HookFailed { output, .. } | Self::SubmoduleUpdateFailed { output } => {
                vec![ErrorDetail::Output(output.clone())]
            }
            Self::CommitFailed { stderr, .. }
            | Self::PushRejected { stderr, .. }
            | Self::RemoteRefLocked { stderr, .. }
            | Self::AccessDenied { stderr, .. }
            | Self::AuthenticationFailed { stderr, .. }
            | Self::RemoteRefNotFound { stderr, .. }
            | Self::RemoteUnreachable { stderr, .. } => vec![ErrorDetail::Output(stderr.clone())],
            Self::NotInRepository { directory, .. } => {
                vec![ErrorDetail::Directory(directory.clone())]
            }
            _ => Vec::new(),
        }
    }
}

pub(super) fn contains_any(text: &str, phrases: &[&str]) -> bool {
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// Whether `reason` says that the token lacks the permission to change workflow files.
pub(super) fn is_workflow_refusal(reason: &str) -> bool {
    reason.contains("refusing to allow")
}
