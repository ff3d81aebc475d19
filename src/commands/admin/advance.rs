//! `workflow admin advance`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::Result;
use crate::model::NextAction;
use crate::model::action::PerformedAction;
use crate::model::policy::PolicyDuration;
use crate::services::advance::{WatchOptions, advance_once, advance_repeatedly};
use crate::services::status::DeliveryStatus;
use crate::store::RefSnapshot;

/// Run one pass of all automatic steps
///
/// Merges pull requests that have no blocker, restacks and retargets children, deletes finished branches, removes this clone's finished
/// worktrees, advances deploys and releases, and updates the tracker. It decides nothing, works from any clone, and is
/// safe to repeat or to run in several clones at once.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow admin advance
  workflow admin advance --watch --interval 30s

Next:
  `status` shows what is waiting, and for whom.")]
pub struct Args {
    /// Repeat until interrupted, reporting each pass that did something on standard error
    #[arg(long)]
    pub watch: bool,
    /// The pause between passes
    #[arg(long, value_name = "TIME", default_value = "15s", requires = "watch")]
    pub interval: PolicyDuration,
    /// Stop watching after this long
    #[arg(long, value_name = "TIME", requires = "watch")]
    pub timeout: Option<PolicyDuration>,
}

#[derive(Serialize, JsonSchema)]
pub struct AdvanceOutput {
    pub actions: Vec<PerformedAction>,
    pub deployment: DeliveryStatus,
    /// Another pass is needed even if nothing happens on GitHub: a rollout or a merge is in progress.
    pub pending: bool,
    pub next: Vec<NextAction>,
}

pub fn run_advance(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<AdvanceOutput> {
    let outcome = if args.watch {
        let options = WatchOptions {
            interval: args.interval.to_duration(),
            timeout: args.timeout.map(PolicyDuration::to_duration),
        };
        advance_repeatedly(context, refs, &options)?
    } else {
        advance_once(context, refs)?
    };
    Ok(AdvanceOutput {
        actions: outcome.actions,
        deployment: outcome.deploy_status.into(),
        pending: outcome.has_pending_work,
        next: outcome.next_actions,
    })
}
