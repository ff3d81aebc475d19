//! Ids, records and facts: the types that every other layer shares. Nothing here does I/O.

pub mod action;
pub mod app;
pub mod attempt;
pub mod audit_event;
pub mod branch_rules;
pub mod changed_file;
pub mod check;
pub mod ci;
pub mod delivery;
pub mod directives;
mod error_code;
pub mod failure;
pub mod freeze;
pub mod ids;
pub mod invalid_value;
mod language;
pub mod limits;
pub mod merge_queue;
pub mod next_action;
pub mod output;
pub mod policy;
pub mod pull_request;
pub mod records;
pub mod setup_files;
pub mod snapshot;
pub mod subtask_state;
pub mod text;
pub mod thread;
pub mod worktree_record;
pub mod worktree_status;

pub use error_code::ErrorCode;
pub use ids::{
    Branch, ChangeType, CloneId, Digest, Oid, PullRequestId, RemoteName, Revision, Risk, SubtaskId,
    TaskId, ThreadId, Title,
};
pub use language::Language;
pub use next_action::NextAction;
