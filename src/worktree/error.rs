//! The errors of the worktree layer.

use camino::Utf8PathBuf;

use crate::messages::{self, Diagnostic, Error, ErrorDetail, Message};
use crate::model::limits::{MAX_BODY_CHARS, truncate_list};
use crate::model::next_action::StatusScope;
use crate::model::subtask_state::LifecycleState;
use crate::model::text::join_with_commas;
use crate::model::worktree_record::{ConflictedPath, WorktreeRecord};
use crate::model::worktree_status::BlockingGitState;
use crate::model::{ErrorCode, NextAction, SubtaskId};
use crate::rules::next::{get_conflict_actions, get_conflict_actions_with_sync};

/// How many colliding paths the message names. The `paths` detail lists more.
const MAX_PATHS_IN_MESSAGE: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum WorktreeError {
    /// This clone has no worktree of the SubTask, or its checkout is incomplete.
    NotUsable {
        subtask_id: SubtaskId,
    },
    OwnedByOtherClone {
        subtask_id: SubtaskId,
    },
    BlockedByGitState {
        git_state: BlockingGitState,
    },
    SubtaskFinished {
        subtask_id: SubtaskId,
        state: LifecycleState,
        next_action: NextAction,
    },
    /// The worktree record still has a checkout journal.
    SyncInterrupted {
        worktree_path: Utf8PathBuf,
    },
    /// The current command produced `conflicts`, or found them unresolved.
    SyncConflict {
        worktree_path: Utf8PathBuf,
        conflicts: Vec<ConflictedPath>,
    },
    /// An earlier command left `conflicts`. They may have been edited since, so `sync` is offered.
    PendingConflict {
        worktree_path: Utf8PathBuf,
        conflicts: Vec<ConflictedPath>,
    },
    PathNotInConflict {
        path: String,
        conflicts: Vec<ConflictedPath>,
    },
    /// `paths` lost all their edits between a conflict and the publish of its resolution.
    EditsDropped {
        paths: Vec<String>,
    },
    NoConflictToAbort,
    /// A checkout would overwrite `paths`, which are not part of the change.
    PathCollision {
        worktree_path: Utf8PathBuf,
        paths: Vec<String>,
    },
    /// The parent is unpublished, and its files cannot serve as a base.
    ParentUnavailable {
        parent_id: SubtaskId,
    },
    DirectoryNotEmpty {
        path: Utf8PathBuf,
    },
    /// The checkout or set-up of a new worktree failed. `start --resume` repeats it.
    ProvisioningFailed {
        subtask_id: SubtaskId,
        worktree_path: Utf8PathBuf,
        cause: Error,
    },
    SetupCommandFailed {
        exit_description: Message,
        output: String,
    },
    IncludeFileNotUtf8 {
        file_name: &'static str,
    },
    BodyFileUnreadable {
        path: Utf8PathBuf,
        cause: std::io::Error,
    },
    BodyNotUtf8 {
        argument_name: String,
    },
    BodyFileChecked {
        path: String,
    },
    BodyEmpty {
        argument_name: String,
    },
    BodyTooLong {
        argument_name: String,
    },
    CredentialInArgument {
        argument_name: String,
    },
}

impl WorktreeError {
    pub fn from_conflicts(record: &WorktreeRecord, conflicts: &[ConflictedPath]) -> Self {
        Self::SyncConflict {
            worktree_path: record.path.clone(),
            conflicts: conflicts.to_vec(),
        }
    }
}

impl Diagnostic for WorktreeError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::NotUsable { .. }
            | Self::OwnedByOtherClone { .. }
            | Self::BlockedByGitState { .. }
            | Self::SubtaskFinished { .. }
            | Self::NoConflictToAbort
            | Self::ParentUnavailable { .. } => ErrorCode::StateConflict,
            Self::SyncInterrupted { .. } => ErrorCode::SyncRequired,
            Self::SyncConflict { .. }
            | Self::PendingConflict { .. }
            | Self::EditsDropped { .. } => ErrorCode::SyncConflict,
            Self::PathCollision { .. } | Self::DirectoryNotEmpty { .. } => ErrorCode::FileInTheWay,
            Self::ProvisioningFailed { .. }
            | Self::SetupCommandFailed { .. }
            | Self::IncludeFileNotUtf8 { .. } => ErrorCode::SetupFailed,
            Self::PathNotInConflict { .. }
            | Self::BodyFileUnreadable { .. }
            | Self::BodyNotUtf8 { .. }
            | Self::BodyEmpty { .. }
            | Self::BodyTooLong { .. }
            | Self::BodyFileChecked { .. }
            | Self::CredentialInArgument { .. } => ErrorCode::InvalidArgument,
        }
    }

    fn get_message(&self) -> Message {
        use messages::worktree as catalog;
        match self {
            Self::NotUsable { subtask_id } => catalog::format_not_usable(subtask_id),
            Self::OwnedByOtherClone { subtask_id } => {
                catalog::format_owned_by_other_clone(subtask_id)
            }
            Self::BlockedByGitState { git_state } => {
                messages::model::format_blocking_git_state(git_state)
            }
            Self::SubtaskFinished {
                subtask_id, state, ..
            } => catalog::format_subtask_finished(subtask_id, state),
            Self::SyncInterrupted { .. } => catalog::format_sync_interrupted(),
            Self::SyncConflict { .. } | Self::PendingConflict { .. } => {
                catalog::format_sync_conflict()
            }
            Self::PathNotInConflict { path, .. } => catalog::format_path_not_in_conflict(path),
            Self::EditsDropped { paths } => {
                let named_paths = join_with_commas(paths.iter().take(MAX_PATHS_IN_MESSAGE));
                catalog::format_edits_dropped(named_paths)
            }
            Self::NoConflictToAbort => catalog::format_no_conflict_to_abort(),
            Self::PathCollision { paths, .. } => {
                let named_paths = join_with_commas(paths.iter().take(MAX_PATHS_IN_MESSAGE));
                catalog::format_path_collision(named_paths)
            }
            Self::ParentUnavailable { parent_id } => catalog::format_parent_unavailable(parent_id),
            Self::DirectoryNotEmpty { path } => catalog::format_directory_not_empty(path),
            Self::ProvisioningFailed { cause, .. } => cause.get_message(),
            Self::SetupCommandFailed {
                exit_description, ..
            } => catalog::format_setup_command_failed(exit_description),
            Self::IncludeFileNotUtf8 { file_name } => {
                catalog::format_include_file_not_utf8(file_name)
            }
            Self::BodyFileUnreadable { path, cause } => {
                catalog::format_body_file_unreadable(path, cause)
            }
            Self::BodyNotUtf8 { argument_name } => catalog::format_body_not_utf8(argument_name),
            Self::BodyFileChecked { path } => catalog::format_body_file_checked(path),
            Self::BodyEmpty { argument_name } => catalog::format_body_empty(argument_name),
            Self::BodyTooLong { argument_name } => {
                catalog::format_body_too_long(argument_name, MAX_BODY_CHARS)
            }
            Self::CredentialInArgument { argument_name } => {
                catalog::format_credential_in_argument(argument_name)
            }
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::NotUsable { subtask_id } | Self::OwnedByOtherClone { subtask_id } => {
                vec![NextAction::Resume(subtask_id.clone())]
            }
            Self::BlockedByGitState { .. } | Self::DirectoryNotEmpty { .. } => {
                vec![NextAction::AskHuman]
            }
            Self::SubtaskFinished { next_action, .. } => vec![next_action.clone()],
            Self::SyncConflict { conflicts, .. } | Self::PathNotInConflict { conflicts, .. } => {
                get_conflict_actions(conflicts)
            }
            Self::PendingConflict { conflicts, .. } => get_conflict_actions_with_sync(conflicts),
            Self::EditsDropped { .. } => vec![NextAction::SyncAbort],
            Self::ParentUnavailable { parent_id } => {
                vec![NextAction::Status(StatusScope::Subtask(parent_id.clone()))]
            }
            Self::ProvisioningFailed { subtask_id, .. } => {
                vec![NextAction::Resume(subtask_id.clone()), NextAction::AskHuman]
            }
            Self::SyncInterrupted { .. }
            | Self::NoConflictToAbort
            | Self::PathCollision { .. }
            | Self::SetupCommandFailed { .. }
            | Self::IncludeFileNotUtf8 { .. }
            | Self::BodyFileUnreadable { .. }
            | Self::BodyNotUtf8 { .. }
            | Self::BodyEmpty { .. }
            | Self::BodyTooLong { .. }
            | Self::BodyFileChecked { .. }
            | Self::CredentialInArgument { .. } => Vec::new(),
        }
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        match self {
            Self::SyncInterrupted { worktree_path } => {
                vec![ErrorDetail::Workspace(worktree_path.clone())]
            }
            Self::SyncConflict {
                worktree_path,
                conflicts,
            }
            | Self::PendingConflict {
                worktree_path,
                conflicts,
            } => vec![
                ErrorDetail::Workspace(worktree_path.clone()),
                ErrorDetail::Conflicts(truncate_list(conflicts).to_vec()),
                ErrorDetail::ConflictCount(conflicts.len()),
                ErrorDetail::Hint(messages::worktree::format_conflict_hint()),
            ],
            Self::PathNotInConflict { conflicts, .. } => {
                vec![ErrorDetail::Conflicts(truncate_list(conflicts).to_vec())]
            }
            Self::PathCollision {
                worktree_path,
                paths,
            } => vec![
                ErrorDetail::Paths(paths.clone()),
                ErrorDetail::Workspace(worktree_path.clone()),
            ],
            Self::ProvisioningFailed {
                subtask_id,
                worktree_path,
                cause,
            } => cause
                .clone()
                .with_detail(ErrorDetail::Subtask(subtask_id.clone()))
                .with_detail(ErrorDetail::Workspace(worktree_path.clone()))
                .get_details()
                .to_vec(),
            Self::EditsDropped { paths } => vec![ErrorDetail::Paths(truncate_list(paths).to_vec())],
            Self::SetupCommandFailed { output, .. } => vec![ErrorDetail::Output(output.clone())],
            _ => Vec::new(),
        }
    }
}
