//! `sync`.

use crate::context::Context;
use crate::messages::Result;
use crate::services::sync::{SyncOptions, SyncOutput, sync_subtask};
use crate::store::RefSnapshot;

/// Bring the current worktree up to date with trunk, its parent and its review
///
/// Moves the published change to its latest base, merges what others pushed, and carries unpublished edits along;
/// they stay unpublished. No other worktree is touched. A change that nothing blocks is merged.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow sync
  workflow sync --resolved assets/logo.png
  workflow sync --abort

Next:
  After SYNC_CONFLICT, edit each path in `conflicts` and run `sync` again.
  If `check_required` is true, run `check`, then `review update`.")]
pub struct Args {
    /// Confirm that a conflicting path without markers is now as it should be, present or deleted; repeatable
    #[arg(long, value_name = "PATH", allow_hyphen_values = true)]
    pub resolved: Vec<String>,
    /// Abort a conflicting sync and restore the files exactly as they were
    #[arg(long, conflicts_with = "resolved")]
    pub abort: bool,
}

pub fn run_sync(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<SyncOutput> {
    let options = SyncOptions {
        resolved_paths: args.resolved.clone(),
        should_abort: args.abort,
    };
    sync_subtask(context, refs, &options)
}
