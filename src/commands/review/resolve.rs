//! `review resolve`.

use super::shared::TargetArgs;
use crate::context::Context;
use crate::messages::Result;
use crate::model::ThreadId;
use crate::services::review::{ThreadOutput, resolve_thread};
use crate::store::RefSnapshot;

/// Mark a review thread as dealt with
///
/// Only a thread in which no person has written can be resolved here. People resolve theirs on GitHub.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  workflow review resolve --revision rv-8 --thread thread-31

Next:
  `status` shows what is left. After HUMAN_REQUIRED, answer with `review reply` and wait for the reviewer.")]
pub struct Args {
    #[command(flatten)]
    pub target: TargetArgs,
    /// The thread's id, from `review show`
    #[arg(long)]
    pub thread: ThreadId,
}

pub fn run_resolve(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<ThreadOutput> {
    resolve_thread(context, refs, &args.target.to_target(refs), &args.thread)
}
