//! `workflow gate ready`.

use super::shared::{ReviewArgs, ReviewGateResult, decide_reviews};
use crate::context::Context;
use crate::messages::Result;
use crate::services::gate::ready::prepare_decision;
use crate::store::RefSnapshot;

/// Decide that a draft is ready for people to review
///
/// For people only: it needs a terminal and a GitHub account with write access. Marking the pull request ready on
/// GitHub counts too.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow gate ready sk-102
  workflow gate ready --task TASK-42

Next:
  Review it, on GitHub or with `review show --diff`, then `gate approve`.")]
pub struct Args {
    #[command(flatten)]
    pub review: ReviewArgs,
}

pub fn run_ready(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<ReviewGateResult> {
    let selection = args.review.to_selection(refs);
    let outcome = decide_reviews(
        context,
        refs,
        &selection,
        args.review.revision.as_ref(),
        |options| prepare_decision(context, refs, options),
    )?;
    ReviewGateResult::from_outcome(&selection, outcome)
}
