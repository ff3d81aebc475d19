//! Reads the remote and GitHub, and derives a SubTask's state from them. Nothing here writes to either.

pub mod approval;
pub mod base_commit;
pub mod ci;
mod error;
pub mod parent;
pub mod path_risk;
pub mod remote_state;
pub mod subtask_state;
pub mod titles;
