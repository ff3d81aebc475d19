//! `workflow gate freeze`.

use schemars::JsonSchema;
use serde::Serialize;

use super::shared::confirm_and_submit;
use crate::context::Context;
use crate::messages::Result;
use crate::model::action::PerformedAction;
use crate::model::freeze::Freeze;
use crate::model::{NextAction, Title};
use crate::services::gate::freeze::{FreezeRequest, prepare_decision};
use crate::store::RefSnapshot;

/// Stop all merges except those approved with --first, or resume them
///
/// For people only. The freeze is an issue that you open, and GitHub's merge queue is emptied. Only a person's
/// --lift ends it: closing or relabeling the issue does not. Approvals stay valid.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow gate freeze --reason \"Checkout returns 500\"
  workflow gate freeze --lift

Next:
  `start --revert` undoes a change, and `gate approve --first` merges the revert. After --lift, `admin advance`
  merges what has waited.")]
pub struct Args {
    /// Why, in one line; `status` shows it
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub reason: Option<Title>,
    /// End the freeze
    #[arg(long, conflicts_with = "reason")]
    pub lift: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct FreezeOutput {
    #[serde(rename = "frozen")]
    pub is_frozen: bool,
    pub by: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<Freeze>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<PerformedAction>,
    pub next: Vec<NextAction>,
}

pub fn run_freeze(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<FreezeOutput> {
    let request = if args.lift {
        FreezeRequest::Lift
    } else {
        FreezeRequest::Freeze {
            reason: args.reason.clone(),
        }
    };
    let outcome = confirm_and_submit(context, prepare_decision(context, refs, request)?)?;
    Ok(FreezeOutput {
        is_frozen: outcome.freeze.is_some(),
        by: outcome.login,
        freeze: outcome.freeze,
        actions: outcome.actions,
        next: outcome.next_actions,
    })
}
