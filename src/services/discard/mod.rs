//! `admin discard` and `admin restore`. Both are for a person, so each has a `prepare_` function
//! that builds the prompt and a `submit_` function that the caller invokes after the confirmation.

mod cancellation;
mod error;
mod restore;

pub use cancellation::{prepare_discard, submit_discard};
pub use restore::{ListedSnapshot, list_snapshots, prepare_restore, submit_restore};
