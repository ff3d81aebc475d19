//! `stack`.

use crate::context::Context;
use crate::context::arguments::{SubtaskArgument, resolve_optional_id};
use crate::messages::Result;
use crate::services::sync::{SyncOutput, change_parent};
use crate::store::RefSnapshot;

/// Change which SubTask the current one is built on
///
/// Moves the change, and any unpublished edits, onto the new parent or onto trunk, and points its review there. A
/// change of parent needs a new approval.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow stack --requires sk-101
  workflow stack --clear

Next:
  After SYNC_CONFLICT, edit each path in `conflicts` and run `sync`.
  If `check_required` is true, run `check`, then `review update`.")]
#[group(required = true, multiple = false)]
pub struct Args {
    /// The unmerged SubTask whose code this one needs
    #[arg(long, value_name = "SUBTASK")]
    pub requires: Option<SubtaskArgument>,
    /// Depend on no SubTask: build on trunk
    #[arg(long)]
    pub clear: bool,
}

pub fn run_stack(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<SyncOutput> {
    let parent_id = resolve_optional_id(args.requires.as_ref(), refs);
    change_parent(context, refs, parent_id.as_ref())
}
