//! Applies the built-in guards of `rules::guards`: to a worktree's files before they are hashed, to any tree, and to
//! what only this clone knows about a change.

mod archives;
mod change;
mod content;
mod dropped_filters;
mod ignore_history;
mod index_state;
mod local;
mod markers;
mod private_content;
mod scan;
mod stale_files;
mod tree;

pub use change::TreeChange;
pub use local::{find_change_violations, find_hidden_edits};
pub use markers::require_no_leftover_markers;
pub use scan::{find_bulk_violations, find_scan_violations, require_no_bulk_files};
pub use tree::find_tree_violations;
