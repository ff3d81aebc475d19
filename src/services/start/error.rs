//! Why a SubTask cannot be started or resumed.

use camino::Utf8PathBuf;

use super::id_allocation::NewSubtask;
use crate::messages::{self, Diagnostic, ErrorDetail, Message};
use crate::model::next_action::{InitialFiles, StatusScope};
use crate::model::subtask_state::LifecycleState;
use crate::model::{ErrorCode, NextAction, SubtaskId, TaskId, text};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum StartError {
    MissingArguments,
    SubtaskFinished {
        subtask_id: SubtaskId,
        state: LifecycleState,
    },
    WorktreeUnlinked {
        subtask_id: SubtaskId,
        path: Utf8PathBuf,
    },
    /// The SubTask exists, but its worktree is in another clone or has been deleted.
    ResumeRequired {
        subtask_id: SubtaskId,
        task_id: TaskId,
    },
    /// `target` is the value of `--revert`.
    NotRevertible {
        target: String,
    },
    AlreadyReverted {
        target: String,
    },
    NoInitFiles,
    CarrySourceActive {
        source_id: SubtaskId,
    },
    NothingToCarry {
        source_id: SubtaskId,
        new_subtask: NewSubtask,
    },
}

impl Diagnostic for StartError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::MissingArguments | Self::NotRevertible { .. } => ErrorCode::InvalidArgument,
            Self::SubtaskFinished { .. }
            | Self::ResumeRequired { .. }
            | Self::CarrySourceActive { .. } => ErrorCode::StateConflict,
            Self::WorktreeUnlinked { .. } => ErrorCode::FileInTheWay,
            Self::NoInitFiles | Self::NothingToCarry { .. } | Self::AlreadyReverted { .. } => {
                ErrorCode::EmptyChange
            }
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::MissingArguments => messages::start::format_missing_arguments(),
            Self::SubtaskFinished { subtask_id, state } => {
                messages::start::format_subtask_finished(subtask_id, state)
            }
            Self::WorktreeUnlinked { subtask_id, path } => {
                messages::start::format_worktree_unlinked(subtask_id, path)
            }
            Self::ResumeRequired { subtask_id, .. } => {
                messages::start::format_resume_required(subtask_id)
            }
            Self::NotRevertible { target } => {
                messages::start::format_not_revertible(text::escape_control_characters(target))
            }
            Self::AlreadyReverted { target } => messages::start::format_already_reverted(target),
            Self::NoInitFiles => messages::start::format_no_init_files(),
            Self::CarrySourceActive { source_id } => {
                messages::start::format_carry_source_active(source_id)
            }
            Self::NothingToCarry { source_id, .. } => {
                messages::start::format_nothing_to_carry(source_id)
            }
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::MissingArguments => Vec::new(),
            Self::SubtaskFinished { subtask_id, .. }
            | Self::CarrySourceActive {
                source_id: subtask_id,
            } => {
                vec![NextAction::Status(StatusScope::Subtask(subtask_id.clone()))]
            }
            Self::WorktreeUnlinked { .. } => vec![NextAction::AskHuman],
            Self::ResumeRequired { subtask_id, .. } => vec![NextAction::Resume(subtask_id.clone())],
            Self::NotRevertible { .. } => vec![NextAction::FixArguments],
            Self::AlreadyReverted { .. } => vec![NextAction::Status(StatusScope::All)],
            Self::NoInitFiles => vec![NextAction::Doctor],
            Self::NothingToCarry { new_subtask, .. } => vec![NextAction::Start {
                task: new_subtask.task_id.to_string(),
                change_type: new_subtask.change_type,
                title: new_subtask.title.to_string(),
                initial_files: InitialFiles::None,
            }],
        }
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        let Self::ResumeRequired {
            subtask_id,
            task_id,
        } = self
        else {
            return Vec::new();
        };
        vec![
            ErrorDetail::Task(task_id.clone()),
            ErrorDetail::Subtask(subtask_id.clone()),
        ]
    }
}
