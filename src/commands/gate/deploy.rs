//! `workflow gate deploy`.

use super::shared::{RolloutGateOutput, confirm_and_submit};
use crate::context::Context;
use crate::messages::Result;
use crate::model::delivery::GateDecision;
use crate::services::gate::deploy::{DeployGateOptions, prepare_decision};
use crate::store::RefSnapshot;

/// Let the waiting deploy candidate go to production, or stop a deploy
///
/// For people only. The approval is a comment on the candidate's commit and covers that commit alone. After a
/// rollback, a rejection or a failed validation, it approves a new try with all that is on trunk.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow gate deploy
  workflow gate deploy --stop

Next:
  `admin advance`, here or on the runner, takes the candidate through its canary steps.")]
pub struct Args {
    /// Refuse unless the candidate's commit begins with this
    pub commit: Option<String>,
    /// Reject the waiting candidate, or roll back the latest one. With production's commit, roll that back
    #[arg(long)]
    pub stop: bool,
}

pub fn run_deploy(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<RolloutGateOutput> {
    let options = DeployGateOptions {
        decision: if args.stop {
            GateDecision::Stop
        } else {
            GateDecision::Approve
        },
        commit_prefix: args.commit.as_deref(),
    };
    let decision = prepare_decision(context, refs, &options)?;
    Ok(confirm_and_submit(context, decision)?.into())
}
