//! Pure functions that derive state, blockers, next actions, revisions, approvals and risk.
//! Nothing in this layer performs I/O.

pub mod app_permissions;
pub mod approval;
pub mod blockers;
pub mod body;
pub mod caller;
pub mod ci;
pub mod denied_commands;
pub mod error;
#[cfg(test)]
mod fixtures;
pub mod freeze;
pub mod guards;
pub mod insertions;
pub mod marker;
pub mod merge_queue;
pub mod next;
pub mod restrictions;
pub mod revision;
pub mod risk;
pub mod rollout;
pub mod script;
pub mod secrets;
pub mod shell;
pub mod state;
pub mod threads;
pub mod triggers;
