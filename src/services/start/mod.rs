//! `start`: returns a SubTask with a worktree. Whatever part of that exists already is kept, so a
//! repeated command continues where the last one stopped.

mod checkout;
mod creation;
mod error;
mod id_allocation;
mod initial_files;
mod request;
mod resume;
mod revert;

pub use creation::find_or_create_subtask;
pub use error::StartError;
pub use id_allocation::NewSubtask;
pub use request::{StartKind, StartRequest, start_subtask};
pub use resume::resume_subtask;
pub use revert::{RevertRequest, find_latest_revert_target, is_commit_id};
