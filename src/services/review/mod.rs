//! `review`: publishes a worktree as a pull request, and reads and writes its threads.

mod comment_location;
mod error;
mod label;
mod open;
mod output;
mod publish;
mod rerun;
mod reviewers;
mod show;
mod threads;
mod update;

pub use error::ReviewError;
pub use open::{OpenOptions, open_review};
pub use output::{PublishOutput, ThreadOutput};
pub use show::{RevisionDiffOutput, ShowOptions, ShowOutput, ThreadFilter, show_review};
pub use threads::{
    BodySource, CommentOptions, ReviewTarget, post_comment, post_reply, read_body, resolve_thread,
};
pub use update::{UpdateOptions, update_review};
