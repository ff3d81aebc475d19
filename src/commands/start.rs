//! `start`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::context::arguments::{SubtaskArgument, resolve_optional_id};
use crate::messages::Result;
use crate::model::action::PerformedAction;
use crate::model::next_action::InitialFiles;
use crate::model::output::{DependencyOutput, WorkspaceOutput};
use crate::model::policy::PolicySource;
use crate::model::subtask_state::LifecycleState;
use crate::model::{Branch, ChangeType, NextAction, SubtaskId, TaskId, Title};
use crate::rules::next::{CommandOutcome, SubtaskFacts, get_next_actions};
use crate::rules::state::get_lifecycle_state;
use crate::services::start::{
    NewSubtask, RevertRequest, StartError, StartKind, StartRequest, is_commit_id, start_subtask,
};
use crate::store::RefSnapshot;

/// Start a SubTask and get a worktree of its own
///
/// The worktree starts from the latest remote trunk, or from the SubTask given to --requires. Go to the
/// workspace.path in the result, and read and edit files only there. The same task, type and title again returns the
/// same SubTask.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow start --task TASK-42 --type feature --title \"Add a policy boundary\"
  workflow start --task TASK-42 --type feature --title \"Use the new policy\" --requires sk-101
  workflow start --revert sk-101
  workflow start --resume sk-101

Next:
  Edit files in workspace.path, then run `check` there.")]
pub struct Args {
    /// The Task's key in the tracker, or a GitHub issue's number or URL
    #[arg(long, value_name = "TASK", required_unless_present_any = ["resume", "revert"])]
    pub task: Option<TaskId>,
    /// The kind of change
    #[arg(long = "type", value_name = "TYPE", required_unless_present_any = ["resume", "revert"])]
    pub change_type: Option<ChangeType>,
    /// What the SubTask will change, in one line
    #[arg(long, required_unless_present_any = ["resume", "revert"], allow_hyphen_values = true)]
    pub title: Option<Title>,
    /// An unmerged SubTask whose code this one needs
    #[arg(long, value_name = "SUBTASK")]
    pub requires: Option<SubtaskArgument>,
    /// Move the edits left in a finished SubTask's worktree into the new one
    #[arg(long, value_name = "SUBTASK")]
    pub carry: Option<SubtaskArgument>,
    /// Copy the files that `admin init` wrote into the new worktree, to publish them
    #[arg(long, conflicts_with_all = ["carry", "resume"])]
    pub init_files: bool,
    /// Begin with the inverse of a merged SubTask or of a commit on trunk; --task, --type and --title are then optional
    #[arg(long, value_name = "SUBTASK|COMMIT", conflicts_with_all = ["requires", "carry", "init_files", "resume"])]
    pub revert: Option<String>,
    /// Take over a SubTask, rebuild its worktree from what was published, or retry its set-up
    #[arg(long, value_name = "SUBTASK", conflicts_with_all = ["task", "change_type", "title", "requires", "carry"])]
    pub resume: Option<SubtaskArgument>,
}

impl Args {
    fn to_request(&self, refs: &RefSnapshot) -> Result<StartRequest> {
        if let Some(subtask_id) = &self.resume {
            return Ok(StartRequest::Resume(subtask_id.resolve_id(refs)));
        }
        if let Some(text) = self.revert.as_deref().map(str::trim) {
            let target = match text.parse::<SubtaskArgument>() {
                Ok(argument) if !is_commit_id(text) => argument.resolve_id(refs).to_string(),
                _ => text.to_owned(),
            };
            return Ok(StartRequest::Revert(RevertRequest {
                target,
                task_id: self.task.clone(),
                change_type: self.change_type,
                title: self.title.clone(),
            }));
        }
        let new_subtask = NewSubtask {
            task_id: self.task.clone().ok_or(StartError::MissingArguments)?,
            change_type: self.change_type.ok_or(StartError::MissingArguments)?,
            title: self.title.clone().ok_or(StartError::MissingArguments)?,
            parent_id: resolve_optional_id(self.requires.as_ref(), refs),
            reverted_commit: None,
        };
        let initial_files = match &self.carry {
            Some(source_id) => InitialFiles::CarriedFrom(source_id.resolve_id(refs)),
            None if self.init_files => InitialFiles::InitFiles,
            None => InitialFiles::None,
        };
        Ok(StartRequest::New {
            new_subtask,
            initial_files,
        })
    }
}

#[derive(Serialize, JsonSchema)]
pub struct StartOutput {
    pub task: TaskId,
    pub subtask: SubtaskId,
    pub branch: Branch,
    pub workspace: WorkspaceOutput,
    pub state: LifecycleState,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependency: Option<DependencyOutput>,
    /// False if no configured tracker has the Task.
    #[serde(rename = "task_verified")]
    pub is_task_verified: bool,
    pub policy: PolicySource,
    /// The worktrees of finished SubTasks that this command removed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<PerformedAction>,
    pub next: Vec<NextAction>,
}

pub fn run_start(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<StartOutput> {
    let outcome = start_subtask(context, refs, &args.to_request(refs)?)?;
    let state = &outcome.subtask;
    let command_outcome = match &outcome.kind {
        StartKind::Created => CommandOutcome::SubtaskCreated,
        StartKind::Existing(worktree) => {
            CommandOutcome::SubtaskResumed(SubtaskFacts { state, worktree })
        }
        StartKind::ParentMismatch { requested_parent } => {
            CommandOutcome::ParentMismatch { requested_parent }
        }
    };
    Ok(StartOutput {
        task: state.record.task.clone(),
        subtask: state.record.id.clone(),
        branch: outcome.worktree_record.branch.clone(),
        workspace: WorkspaceOutput::from_path(&outcome.worktree_record.path),
        state: get_lifecycle_state(state),
        dependency: DependencyOutput::from_parent(&state.parent),
        is_task_verified: state.record.tracker_link.is_some(),
        policy: outcome.policy_source,
        actions: outcome.actions.to_actions(context.get_language()),
        next: get_next_actions(&command_outcome),
    })
}
