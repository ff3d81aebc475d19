//! An entry of `next` in a result: what may be done now, and by whom.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::Serialize;

use super::delivery::GateDecision;
use super::ids::{ChangeType, Revision, Risk, SubtaskId, TaskId, ThreadId};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Actor {
    Agent,
    Human,
    Workflow,
}

/// In JSON it is a keyword, or a command line without the program's name.
///
/// A `subtask_id` that is an `Option` is the value of `--subtask`, for a caller outside the SubTask's worktree.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NextAction {
    EditFiles,
    WriteBody,
    ResolveConflict,
    HumanReview,
    AskHuman,
    FixArguments,
    Retry,
    /// `command_path` is empty for the program's own help.
    Help {
        command_path: Vec<String>,
    },
    Start {
        task: String,
        change_type: ChangeType,
        title: String,
        initial_files: InitialFiles,
    },
    Resume(SubtaskId),
    /// `start --revert` with a SubTask's id or a commit.
    Revert(String),
    Check,
    Sync,
    SyncResolved {
        paths: Vec<String>,
    },
    SyncAbort,
    StackClear,
    StackRequires(SubtaskId),
    Status(StatusScope),
    Wait(StatusScope),
    /// A `Wait` for a change since the status that has `cursor`.
    WaitAfter {
        scope: StatusScope,
        cursor: String,
    },
    ReviewOpen {
        risk: Risk,
    },
    ReviewUpdate {
        revision: Revision,
    },
    ReviewShow {
        subtask_id: Option<SubtaskId>,
    },
    ReviewReply {
        revision: Revision,
        thread_id: ThreadId,
        subtask_id: Option<SubtaskId>,
    },
    ReviewResolve {
        revision: Revision,
        thread_id: ThreadId,
        subtask_id: Option<SubtaskId>,
    },
    GateReady(SubtaskId),
    GateApprove(SubtaskId),
    GateApproveFirst(SubtaskId),
    LiftFreeze,
    GateWaive {
        subtask_id: SubtaskId,
        check_names: Vec<String>,
    },
    GateDeploy(GateDecision),
    GateRelease(TaskId, GateDecision),
    Init,
    Identity,
    Doctor,
    DoctorRepair,
    Advance,
    Discard(SubtaskId),
    Restore {
        snapshot_name: Option<String>,
    },
}

/// What `start` adds to the new worktree besides its base commit.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum InitialFiles {
    None,
    /// `--carry`: the unmerged edits of a finished SubTask.
    CarriedFrom(SubtaskId),
    /// `--init-files`: the files that `admin init` wrote.
    InitFiles,
}

/// What `status` reports on.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StatusScope {
    /// No flag: the current worktree's SubTask, or every SubTask outside a worktree.
    Current,
    Subtask(SubtaskId),
    Task(TaskId),
    All,
}

impl From<Option<SubtaskId>> for StatusScope {
    fn from(subtask_argument: Option<SubtaskId>) -> Self {
        subtask_argument.map_or(Self::Current, Self::Subtask)
    }
}

impl NextAction {
    /// The variants that are keywords rather than command lines.
    pub const KEYWORDS: [Self; 7] = [
        Self::EditFiles,
        Self::WriteBody,
        Self::ResolveConflict,
        Self::HumanReview,
        Self::AskHuman,
        Self::FixArguments,
        Self::Retry,
    ];

    pub fn from_help_path(command_path: &[&str]) -> Self {
        Self::Help {
            command_path: command_path.iter().map(ToString::to_string).collect(),
        }
    }

    pub fn is_keyword(&self) -> bool {
        Self::KEYWORDS.contains(self)
    }

    pub fn get_actor(&self) -> Actor {
        match self {
            Self::EditFiles
            | Self::WriteBody
            | Self::ResolveConflict
            | Self::FixArguments
            | Self::Retry
            | Self::Help { .. }
            | Self::Start { .. }
            | Self::Resume(_)
            | Self::Revert(_)
            | Self::Check
            | Self::Sync
            | Self::SyncResolved { .. }
            | Self::SyncAbort
            | Self::StackClear
            | Self::StackRequires(_)
            | Self::Status(_)
            | Self::Wait(_)
            | Self::WaitAfter { .. }
            | Self::ReviewOpen { .. }
            | Self::ReviewUpdate { .. }
            | Self::ReviewShow { .. }
            | Self::ReviewReply { .. }
            | Self::ReviewResolve { .. } => Actor::Agent,
            Self::HumanReview
            | Self::AskHuman
            | Self::GateReady(_)
            | Self::GateApprove(_)
            | Self::GateApproveFirst(_)
            | Self::LiftFreeze
            | Self::GateWaive { .. }
            | Self::GateDeploy(_)
            | Self::GateRelease(..)
            | Self::Init
            | Self::Identity
            | Self::Doctor
            | Self::DoctorRepair
            | Self::Discard(_)
            | Self::Restore { .. } => Actor::Human,
            Self::Advance => Actor::Workflow,
        }
    }

    /// Whether an agent has something to do other than wait.
    pub fn is_agent_work(&self) -> bool {
        self.get_actor() == Actor::Agent && !matches!(self, Self::Wait(_) | Self::WaitAfter { .. })
    }

    /// Each argument is quoted for a POSIX shell, so that a title or a path cannot become shell syntax.
    pub fn to_command_line(&self) -> String {
        let arguments = self.to_arguments();
        let quoted_arguments: Vec<_> = arguments
            .iter()
            .map(|argument| shlex::try_quote(argument).unwrap_or_default())
            .collect();
        quoted_arguments.join(" ")
    }

    fn to_arguments(&self) -> Vec<String> {
        match self {
            Self::EditFiles => join_arguments(&["edit_files"], &[]),
            Self::WriteBody => join_arguments(&["write_body"], &[]),
            Self::ResolveConflict => join_arguments(&["resolve_conflict"], &[]),
            Self::HumanReview => join_arguments(&["human_review"], &[]),
            Self::AskHuman => join_arguments(&["ask_human"], &[]),
            Self::FixArguments => join_arguments(&["fix_arguments"], &[]),
            Self::Retry => join_arguments(&["retry"], &[]),
            Self::Help { command_path } => {
                [command_path.clone(), vec!["--help".to_owned()]].concat()
            }
            Self::Start {
                task,
                change_type,
                title,
                initial_files,
            } => join_arguments(
                &[
                    "start",
                    "--task",
                    task,
                    "--type",
                    &change_type.to_string(),
                    "--title",
                    title,
                ],
                &initial_files.to_flags(),
            ),
            Self::Resume(subtask_id) => {
                join_arguments(&["start", "--resume"], &[subtask_id.as_str()])
            }
            Self::Revert(target) => join_arguments(&["start", "--revert"], &[target]),
            Self::Check => join_arguments(&["check"], &[]),
            Self::Sync => join_arguments(&["sync"], &[]),
            Self::SyncResolved { paths } => {
                let flags: Vec<&str> = paths.iter().flat_map(|path| ["--resolved", path]).collect();
                join_arguments(&["sync"], &flags)
            }
            Self::SyncAbort => join_arguments(&["sync", "--abort"], &[]),
            Self::StackClear => join_arguments(&["stack", "--clear"], &[]),
            Self::StackRequires(parent_id) => {
                join_arguments(&["stack", "--requires"], &[parent_id.as_str()])
            }
            Self::Status(scope) => join_arguments(&["status"], &scope.to_flags()),
            Self::WaitAfter { scope, cursor } => {
                join_arguments(&["status", "--wait", "--after", cursor], &scope.to_flags())
            }
            Self::Wait(scope) => join_arguments(&["status", "--wait"], &scope.to_flags()),
            Self::ReviewOpen { risk } => join_arguments(
                &["review", "open", "--body-file", "pr.md", "--risk"],
                &[&risk.to_string()],
            ),
            Self::ReviewUpdate { revision } => {
                join_arguments(&["review", "update", "--revision"], &[revision.as_str()])
            }
            Self::ReviewShow { subtask_id } => {
                join_arguments(&["review", "show"], &get_subtask_flags(subtask_id.as_ref()))
            }
            Self::ReviewReply {
                revision,
                thread_id,
                subtask_id,
            } => join_arguments(
                &[
                    "review",
                    "reply",
                    "--revision",
                    revision.as_str(),
                    "--thread",
                    thread_id.as_str(),
                    "--body-file",
                    "reply.md",
                ],
                &get_subtask_flags(subtask_id.as_ref()),
            ),
            Self::ReviewResolve {
                revision,
                thread_id,
                subtask_id,
            } => join_arguments(
                &[
                    "review",
                    "resolve",
                    "--revision",
                    revision.as_str(),
                    "--thread",
                    thread_id.as_str(),
                ],
                &get_subtask_flags(subtask_id.as_ref()),
            ),
            Self::GateReady(subtask_id) => {
                join_arguments(&["gate", "ready"], &[subtask_id.as_str()])
            }
            Self::GateApprove(subtask_id) => {
                join_arguments(&["gate", "approve"], &[subtask_id.as_str()])
            }
            Self::GateWaive {
                subtask_id,
                check_names,
            } => {
                let mut arguments = Self::GateApprove(subtask_id.clone()).to_arguments();
                // With `=`, a name that starts with a hyphen is not read as a flag.
                arguments.extend(check_names.iter().map(|name| {
                    format!("--waive={}", super::text::escape_control_characters(name))
                }));
                arguments
            }
            Self::GateApproveFirst(subtask_id) => {
                join_arguments(&["gate", "approve", subtask_id.as_str()], &["--first"])
            }
            Self::LiftFreeze => join_arguments(&["gate", "freeze", "--lift"], &[]),
            Self::GateDeploy(decision) => {
                join_arguments(&["gate", "deploy"], get_decision_flags(*decision))
            }
            Self::GateRelease(task_id, decision) => join_arguments(
                &["gate", "release", task_id.as_str()],
                get_decision_flags(*decision),
            ),
            Self::Init => join_arguments(&["admin", "init"], &[]),
            Self::Identity => join_arguments(&["admin", "identity"], &[]),
            Self::Doctor => join_arguments(&["admin", "doctor"], &[]),
            Self::DoctorRepair => join_arguments(&["admin", "doctor", "--repair"], &[]),
            Self::Advance => join_arguments(&["admin", "advance"], &[]),
            Self::Discard(subtask_id) => {
                join_arguments(&["admin", "discard"], &[subtask_id.as_str()])
            }
            Self::Restore { snapshot_name } => {
                join_arguments(&["admin", "restore"], snapshot_name.as_deref().as_slice())
            }
        }
    }
}

fn join_arguments(leading_arguments: &[&str], trailing_arguments: &[&str]) -> Vec<String> {
    leading_arguments
        .iter()
        .chain(trailing_arguments)
        .map(ToString::to_string)
        .collect()
}

fn get_subtask_flags(subtask_id: Option<&SubtaskId>) -> Vec<&str> {
    match subtask_id {
        Some(subtask_id) => vec!["--subtask", subtask_id.as_str()],
        None => Vec::new(),
    }
}

fn get_decision_flags(decision: GateDecision) -> &'static [&'static str] {
    match decision {
        GateDecision::Approve => &[],
        GateDecision::Stop => &["--stop"],
    }
}

impl InitialFiles {
    fn to_flags(&self) -> Vec<&str> {
        match self {
            Self::None => Vec::new(),
            Self::CarriedFrom(subtask_id) => vec!["--carry", subtask_id.as_str()],
            Self::InitFiles => vec!["--init-files"],
        }
    }
}

impl StatusScope {
    fn to_flags(&self) -> Vec<&str> {
        match self {
            Self::Current => Vec::new(),
            Self::Subtask(subtask_id) => get_subtask_flags(Some(subtask_id)),
            Self::Task(task_id) => vec!["--task", task_id.as_str()],
            Self::All => vec!["--all"],
        }
    }
}

impl Serialize for NextAction {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.to_command_line())
    }
}

impl JsonSchema for NextAction {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        String::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        String::json_schema(generator)
    }
}

/// An entry of `next` in `status`, which also names the actor.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct AssignedAction {
    pub actor: Actor,
    pub command: NextAction,
}

impl From<NextAction> for AssignedAction {
    fn from(command: NextAction) -> Self {
        Self {
            actor: command.get_actor(),
            command,
        }
    }
}
