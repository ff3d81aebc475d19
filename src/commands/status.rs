//! `workflow status`.

use crate::context::Context;
use crate::context::arguments::{RecentPeriod, SubtaskArgument, resolve_optional_id};
use crate::messages::Result;
use crate::model::TaskId;
use crate::model::next_action::StatusScope;
use crate::model::policy::PolicyDuration;
pub use crate::services::status::StatusOutput;
use crate::services::status::{StatusOptions, WaitOptions, load_status};
use crate::store::RefSnapshot;

/// Show where work stands, what blocks it, and who does what next
///
/// In a worktree it describes that SubTask; elsewhere, every active one. It works from any directory of the
/// repository and changes nothing. If GitHub is unreachable, it reports the local state and marks the rest unknown.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow status
  workflow status --subtask sk-102
  workflow status --task TASK-42
  workflow status --since 12h
  workflow status --wait
  workflow status --wait --after CURSOR

Next:
  Each entry of `next` names its actor. Run those for `agent`, in workspace.path. Leave those for `human` and
  `workflow` to them, and use `status --wait` meanwhile.")]
pub struct Args {
    /// One SubTask; this also finds its worktree again
    #[arg(long, conflicts_with_all = ["task", "all"])]
    pub subtask: Option<SubtaskArgument>,
    /// One Task: all its SubTasks, their deploy and their release
    #[arg(long, conflicts_with = "all")]
    pub task: Option<TaskId>,
    /// Every active SubTask, even from inside a worktree
    #[arg(long)]
    pub all: bool,
    /// Also list what happened in this period, such as 12h or 2d: landings, deploys, lost approvals, failed checks, questions
    #[arg(long, value_name = "TIME", conflicts_with = "wait")]
    pub since: Option<RecentPeriod>,
    /// Return only once something has changed since the last `status` in this checkout, or there is work for the agent
    #[arg(long)]
    pub wait: bool,
    /// Wait for a change since the status that gave this `cursor`, whatever other callers have seen
    #[arg(long, value_name = "CURSOR", requires = "wait")]
    pub after: Option<String>,
    /// How long --wait waits at most
    #[arg(long, value_name = "TIME", default_value = "100s", requires = "wait")]
    pub timeout: PolicyDuration,
}

pub fn run_status(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<StatusOutput> {
    let scope = match &args.task {
        Some(task_id) => StatusScope::Task(task_id.clone()),
        None if args.all => StatusScope::All,
        None => StatusScope::from(resolve_optional_id(args.subtask.as_ref(), refs)),
    };
    let wait = args.wait.then(|| WaitOptions {
        timeout: args.timeout.to_duration(),
        after_cursor: args.after.clone(),
    });
    let activity_start = args.since.map(RecentPeriod::get_start_time);
    load_status(
        context,
        refs,
        &StatusOptions {
            scope,
            wait,
            activity_start,
        },
    )
}
