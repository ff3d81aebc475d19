//! The fetched refs together with GitHub's response about the same SubTasks.

mod fetch;
mod freeze;
mod options;
mod partial_read;
mod polling;
mod state;

pub use fetch::fetch_remote_state;
pub use options::{FetchOptions, PollMode, SubtaskSelection};
pub use polling::clear_poll_cache;
pub use state::RemoteState;
