//! `check`: runs the guards and the policy's checks on a worktree, and decides whether its files may be published.

mod cache;
mod error;
mod execution;
mod fidelity;
mod guards;
mod policy;
mod preconditions;
mod published;
mod run;

pub use cache::find_checked_risk;
pub use guards::require_no_bulk_files;
pub use policy::{compute_minimum_risk, list_changed_files};
pub use preconditions::{RemoteRestack, require_passing_check, require_publishable_base};
pub use published::{evaluate_guards, preview_guards, run_published_checks};
pub use run::{CheckOptions, check_worktree};
