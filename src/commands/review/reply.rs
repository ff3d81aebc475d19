//! `review reply`.

use super::shared::{BodyArgs, TargetArgs};
use crate::context::Context;
use crate::messages::Result;
use crate::model::ThreadId;
use crate::services::review::{ThreadOutput, post_reply};
use crate::store::RefSnapshot;

/// Answer a review thread
///
/// The text is posted with [Agent] in front. A reply never resolves its thread.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow review reply --revision rv-8 --thread thread-31 --body \"Fixed, with a regression test.\"
  workflow review reply --revision rv-8 --thread thread-31 --body-file reply.md

Next:
  `review resolve` if no person has written in the thread; otherwise a person resolves it.")]
pub struct Args {
    #[command(flatten)]
    pub target: TargetArgs,
    /// The thread's id, from `review show`
    #[arg(long)]
    pub thread: ThreadId,
    #[command(flatten)]
    pub body: BodyArgs,
}

pub fn run_reply(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<ThreadOutput> {
    post_reply(
        context,
        refs,
        &args.target.to_target(refs),
        &args.thread,
        &args.body.to_source(),
    )
}
