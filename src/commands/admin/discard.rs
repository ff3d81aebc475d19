//! `admin discard`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::context::arguments::SubtaskArgument;
use crate::messages::Result;
use crate::model::action::PerformedAction;
use crate::model::subtask_state::LifecycleState;
use crate::model::{NextAction, SubtaskId};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::services::discard::{prepare_discard, submit_discard};
use crate::store::RefSnapshot;

/// Cancel a SubTask: keep its files in a snapshot, close its review and remove its worktree
///
/// For people only. On a SubTask that has finished already, it removes the worktree that was kept.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  workflow admin discard sk-102

Next:
  Each child needs `stack --clear` or `stack --requires` in its worktree. `admin restore` brings the files back.")]
pub struct Args {
    /// The SubTask
    pub subtask: SubtaskArgument,
}

#[derive(Serialize, JsonSchema)]
pub struct DiscardOutput {
    pub subtask: SubtaskId,
    pub state: LifecycleState,
    /// For `admin restore`. `null` if this clone had nothing of the SubTask.
    pub snapshot: Option<String>,
    pub children: Vec<SubtaskId>,
    pub actions: Vec<PerformedAction>,
    pub next: Vec<NextAction>,
}

pub fn run_discard(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<DiscardOutput> {
    let subtask_id = args.subtask.resolve_id(refs);
    let pending = prepare_discard(context, refs, &subtask_id)?;
    context.require_confirmation(&pending.prompt)?;
    let outcome = submit_discard(context, pending)?;
    let next = get_next_actions(&CommandOutcome::Discarded {
        children: &outcome.child_ids,
    });
    Ok(DiscardOutput {
        subtask: subtask_id,
        state: outcome.state,
        snapshot: outcome.snapshot_name,
        children: outcome.child_ids,
        actions: outcome.actions.to_actions(context.get_language()),
        next,
    })
}
