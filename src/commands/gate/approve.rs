//! `workflow gate approve`.

use super::shared::{ReviewArgs, ReviewGateResult, decide_reviews};
use crate::context::Context;
use crate::messages::Result;
use crate::model::policy::PolicyDuration;
use crate::services::gate::approve::prepare_decision;
use crate::services::gate::wait_for_landing;
use crate::store::RefSnapshot;

/// Approve a change, and merge it if no blocker remains
///
/// For people only: it needs a terminal and a GitHub account with write access. The approval is a review on GitHub
/// that names the change shown here. It survives a restack that leaves the change identical, and nothing else.
/// One prompt covers all the changes, and marks drafts ready. A change that moves meanwhile is refused, and the others go
/// through.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow gate approve sk-102
  workflow gate approve 102 105 --wait
  workflow gate approve --stack sk-102
  workflow gate approve sk-102 --revision rv-3
  workflow gate approve sk-102 --waive preview
  workflow gate approve sk-102 --first

Next:
  If it was not merged, `blocked_by` says why. `admin advance` merges it once no blocker remains.")]
pub struct Args {
    #[command(flatten)]
    pub review: ReviewArgs,
    /// Do not wait for this check, which has no result after `[ci] timeout` and is not required; may be repeated
    #[arg(long, value_name = "CHECK")]
    pub waive: Vec<String>,
    /// Merge it alone, ahead of the queue, and during a freeze too
    #[arg(long)]
    pub first: bool,
    /// Run the merge queue here until the changes have landed or need someone
    #[arg(long)]
    pub wait: bool,
    /// How long --wait waits at most
    #[arg(long, value_name = "TIME", default_value = "1h", requires = "wait")]
    pub timeout: PolicyDuration,
}

pub fn run_approve(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<ReviewGateResult> {
    let selection = args.review.to_selection(refs);
    if !args.waive.is_empty() {
        selection.require_single("--waive")?;
    }
    let mut outcome = decide_reviews(
        context,
        refs,
        &selection,
        args.review.revision.as_ref(),
        |options| prepare_decision(context, refs, options, &args.waive, args.first),
    )?;
    if args.wait {
        wait_for_landing(context, &mut outcome, args.timeout.to_duration())?;
    }
    ReviewGateResult::from_outcome(&selection, outcome)
}
