//! `review comment`.

use super::shared::{BodyArgs, TargetArgs};
use crate::context::Context;
use crate::messages::Result;
use crate::model::ids::CommentLevel;
use crate::services::review::{CommentOptions, ThreadOutput, post_comment};
use crate::store::RefSnapshot;

/// Start a review thread: general, on a file, or on a line
///
/// The text is posted with [Agent] and its level in front. An unresolved R thread blocks the merge.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow review comment --revision rv-8 --level R --body \"The fallback no longer runs.\"
  workflow review comment --revision rv-8 --level C --body-file comment.md
  workflow review comment --revision rv-8 --level R --path src/policy.rs --line 42 --body \"Off by one.\"
  workflow review comment --revision rv-8 --ask --body \"Keep the old flag?\"

Next:
  More comments, or `status --wait` for the author's answer.")]
pub struct Args {
    #[command(flatten)]
    pub target: TargetArgs,
    /// How much the comment asks for
    #[arg(long, required_unless_present = "ask")]
    pub level: Option<CommentLevel>,
    /// Ask a person: the SubTask waits on a human until one replies
    #[arg(long)]
    pub ask: bool,
    #[command(flatten)]
    pub body: BodyArgs,
    /// A file that the change touches, from the repository's root
    #[arg(long, allow_hyphen_values = true)]
    pub path: Option<String>,
    /// A line of that file's new version, within the diff
    #[arg(long, requires = "path", value_parser = clap::value_parser!(u32).range(1..))]
    pub line: Option<u32>,
}

pub fn run_comment(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<ThreadOutput> {
    let options = CommentOptions {
        level: args.level,
        is_question: args.ask,
        body: args.body.to_source(),
        path: args.path.clone(),
        line: args.line,
    };
    post_comment(context, refs, &args.target.to_target(refs), &options)
}
