//! Every text that users read, in English and Korean, and the error type that carries it.
//!
//! Each file other than `message` and `diagnostic` is the catalog of the layer or service that it is named after.

mod diagnostic;
mod message;

pub mod batches;
pub mod check;
pub mod ci;
pub mod cli;
pub mod context;
pub mod delivery;
pub mod discard;
pub mod doctor;
pub mod freeze;
pub mod gate;
pub mod git;
pub mod github;
pub mod guards;
pub mod init;
pub mod merge_queue;
pub mod model;
pub mod next_action;
pub mod providers;
pub mod query;
pub mod restack;
pub mod restrictions;
pub mod review;
pub mod rules;
pub mod runner;
pub mod start;
pub mod status;
pub mod store;
pub mod sync;
pub mod worktree;

pub use diagnostic::{Diagnostic, Error, ErrorDetail, Result};
pub use message::{Localize, Message};
