//! `admin revert-overlay`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::Result;
use crate::model::{NextAction, SubtaskId};
use crate::store::RefSnapshot;
use crate::worktree::overlay::wait_and_revert_overlay;

/// Revert the index and the branch that a killed check or push left in a worktree
///
/// It runs by itself when such a command is killed, and the next command in the worktree does the same.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  workflow admin revert-overlay sk-101

Next:
  `check`.")]
pub struct Args {
    /// The SubTask whose worktree to revert
    pub subtask: SubtaskId,
}

#[derive(Serialize, JsonSchema)]
pub struct RevertOverlayOutput {
    pub next: Vec<NextAction>,
}

pub fn run_revert_overlay(
    context: &Context,
    refs: &RefSnapshot,
    args: &Args,
) -> Result<RevertOverlayOutput> {
    if let Some(record) = refs.find_worktree_record(&args.subtask) {
        wait_and_revert_overlay(context, record)?;
    }
    Ok(RevertOverlayOutput { next: Vec::new() })
}
