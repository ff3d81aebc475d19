//! The entry point of `start`: selects the use case, and gathers the facts of the result.

use super::checkout::StartedSubtask;
use super::creation::find_or_create_subtask;
use super::id_allocation::NewSubtask;
use super::initial_files::{start_with_carried_edits, start_with_init_files};
use super::resume::resume_subtask;
use super::revert::{RevertRequest, start_with_revert};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::messages::{self, Result};
use crate::model::SubtaskId;
use crate::model::action::ActionKind;
use crate::model::next_action::InitialFiles;
use crate::model::policy::PolicySource;
use crate::model::subtask_state::{ParentState, SubtaskState};
use crate::model::worktree_record::WorktreeRecord;
use crate::model::worktree_status::WorktreePresence;
use crate::query::subtask_state::load_subtask_state;
use crate::services::status::load_worktree_presence;
use crate::store::RefSnapshot;
use crate::worktree::body_file::{require_no_credential, require_no_private_value};
use crate::worktree::removal::remove_finished_worktrees;
use crate::worktree::scan::WorktreeScans;

pub enum StartRequest {
    New {
        new_subtask: NewSubtask,
        initial_files: InitialFiles,
    },
    Resume(SubtaskId),
    Revert(RevertRequest),
}

pub struct StartOutcome {
    pub kind: StartKind,
    pub subtask: SubtaskState,
    pub worktree_record: WorktreeRecord,
    pub policy_source: PolicySource,
    /// The worktrees of finished SubTasks that were removed.
    pub actions: ActionLog,
}

pub enum StartKind {
    Created,
    Existing(WorktreePresence),
    /// The SubTask existed, and its parent is not the one given to `--requires`.
    ParentMismatch {
        requested_parent: SubtaskId,
    },
}

pub fn start_subtask(
    context: &Context,
    refs: &RefSnapshot,
    request: &StartRequest,
) -> Result<StartOutcome> {
    match request {
        StartRequest::Resume(subtask_id) => {
            let started = resume_subtask(context, refs, subtask_id)?;
            finish_start(context, &started, None)
        }
        StartRequest::Revert(revert_request) => {
            let started = start_with_revert(context, refs, revert_request)?;
            finish_start(context, &started, None)
        }
        StartRequest::New {
            new_subtask,
            initial_files,
        } => {
            require_no_credential(new_subtask.title.as_str(), "--title")?;
            require_no_credential(new_subtask.task_id.as_str(), "--task")?;
            require_no_private_value(context, refs, new_subtask.title.as_str(), "--title")?;
            require_no_private_value(context, refs, new_subtask.task_id.as_str(), "--task")?;
            let started = match initial_files {
                InitialFiles::None => find_or_create_subtask(context, refs, new_subtask)?,
                InitialFiles::InitFiles => start_with_init_files(context, refs, new_subtask)?,
                InitialFiles::CarriedFrom(source_id) => {
                    start_with_carried_edits(context, refs, new_subtask, source_id)?
                }
            };
            finish_start(context, &started, new_subtask.parent_id.as_ref())
        }
    }
}

/// Removes the worktrees of finished SubTasks, and builds the outcome.
fn finish_start(
    context: &Context,
    started: &StartedSubtask,
    requested_parent: Option<&SubtaskId>,
) -> Result<StartOutcome> {
    let remote = &started.remote;
    let mut actions = ActionLog::default();
    if let Err(error) = remove_finished_worktrees(context, remote, &mut actions) {
        context.add_warning(error);
    }
    actions.retain_kind(ActionKind::WorktreeRemoved);
    let loaded_policy = remote.refs.get_loaded_policy();
    if let Some(error) = &loaded_policy.error {
        context.add_warning(error);
    }

    let subtask = load_subtask_state(context, remote, &started.subtask_id)?;
    let worktree_record = started.require_worktree_record()?.clone();
    let kind = match requested_parent {
        Some(parent_id) if get_parent_id(&subtask.parent) != Some(parent_id) => {
            context.add_warning(messages::start::format_parent_mismatch(
                &started.subtask_id,
                parent_id,
            ));
            StartKind::ParentMismatch {
                requested_parent: parent_id.clone(),
            }
        }
        _ if started.is_new => StartKind::Created,
        _ => StartKind::Existing(load_worktree_presence(
            context,
            remote,
            &WorktreeScans::default(),
            &subtask,
        )?),
    };
    Ok(StartOutcome {
        kind,
        subtask,
        worktree_record,
        policy_source: loaded_policy.source,
        actions,
    })
}

fn get_parent_id(parent: &ParentState) -> Option<&SubtaskId> {
    match parent {
        ParentState::Merged { id, .. } => Some(id),
        _ => parent.get_unmerged_id(),
    }
}
