//! `admin spare`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::Result;
use crate::model::{NextAction, SubtaskId};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::store::RefSnapshot;
use crate::worktree::spare::prepare_spare;

/// Lowers this process's CPU priority below that of the agent's commands.
const NICE_INCREMENT: i32 = 10;

/// Prepare the spare worktree that the next `start` will claim
///
/// `start` runs this by itself after its reply. Running it when a dev container is built spares the first `start` its
/// checkout.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  workflow admin spare

Next:
  `start`.")]
pub struct Args {
    /// Also refresh the index of this SubTask's new worktree
    #[arg(long, value_name = "SUBTASK")]
    pub after: Option<SubtaskId>,
}

#[derive(Serialize, JsonSchema)]
pub struct SpareOutput {
    pub next: Vec<NextAction>,
}

pub fn run_spare(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<SpareOutput> {
    // If this fails, the spare is prepared at normal priority.
    let _ = rustix::process::nice(NICE_INCREMENT);
    prepare_spare(context, refs, args.after.as_ref())?;
    Ok(SpareOutput {
        next: get_next_actions(&CommandOutcome::SparePrepared),
    })
}
