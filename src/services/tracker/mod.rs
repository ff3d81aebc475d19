//! Reports the progress of SubTasks to the task tracker. A tracker outage blocks nothing: a later pass retries.

mod connection;
mod sync;

pub use connection::{is_task_tracked, open_tracker};
pub use sync::{
    format_tracker_error, get_pending_update, get_tracker_lease_duration, sync_tracker,
};
