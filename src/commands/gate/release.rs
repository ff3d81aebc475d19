//! `workflow gate release`.

use super::shared::{RolloutGateOutput, confirm_and_submit};
use crate::context::Context;
use crate::messages::Result;
use crate::model::TaskId;
use crate::model::delivery::GateDecision;
use crate::services::gate::release::{ReleaseGateOptions, prepare_decision};
use crate::store::RefSnapshot;

/// Let a Task that is in production be shown to users, or halt its release
///
/// For people only. The approval is a comment on the production commit and covers the SubTasks shown.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow gate release
  workflow gate release TASK-42 --stop

Next:
  `admin advance`, here or on the runner, widens the release step by step.")]
pub struct Args {
    /// The Task; it may be left out when only one waits
    pub task: Option<TaskId>,
    /// Take the Task back to 0% of users until it is approved again
    #[arg(long)]
    pub stop: bool,
}

pub fn run_release(
    context: &Context,
    refs: &RefSnapshot,
    args: &Args,
) -> Result<RolloutGateOutput> {
    let options = ReleaseGateOptions {
        decision: if args.stop {
            GateDecision::Stop
        } else {
            GateDecision::Approve
        },
        task_id: args.task.as_ref(),
    };
    let decision = prepare_decision(context, refs, &options)?;
    Ok(confirm_and_submit(context, decision)?.into())
}
