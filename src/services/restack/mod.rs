//! Moves a published change to a new base, on the remote and on GitHub. No worktree is involved.

mod commit;
mod error;
mod parent;
mod restart_ci;
mod retarget;

pub use commit::{
    add_subtask_update, build_restacked_record, format_commit_message, format_trailers,
    restack_change, restack_onto_trunk,
};
pub use parent::require_valid_parent;
pub use restart_ci::push_empty_commit;
pub use retarget::{build_updated_body, reopen_pull_request, retarget_pull_request};
