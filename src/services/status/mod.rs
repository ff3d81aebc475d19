//! Reports the state of SubTasks, their worktrees, CI and delivery, and waits for it to change.

mod activity;
mod ci_report;
mod cursor;
mod error;
mod finished_task;
mod output;
mod overview;
mod polling;
mod report;
mod subtask;
mod supplement;
mod worktree;

pub use activity::ActivityEvent;
pub use ci_report::{CiCheckReport, CiReport, TrunkCiReport, build_ci_report, rerun_failed_checks};
pub use output::{
    DeliveryStatus, Overview, QueueStatus, StatusOutput, StatusView, SubtaskStatus, SubtaskSummary,
    SyncStatus, TaskReleaseStatus, ThreadCounts, TrackerStatus,
};
pub use polling::{StatusOptions, WaitOptions, load_status};
pub use supplement::{InheritedFailure, StatusSupplement};
pub use worktree::load_worktree_presence;
