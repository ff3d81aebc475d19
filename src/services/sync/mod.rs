//! `sync` and `stack`: the published change moves to its new base, and then the worktree follows it. Both moves use
//! the same three-way merge.

mod apply;
mod error;
mod output;
mod plan;
mod stack;
mod sync_subtask;

pub use output::{ApprovalEffect, RevisionEffect, SyncOutput};
pub use stack::change_parent;
pub use sync_subtask::{SyncOptions, sync_subtask};
