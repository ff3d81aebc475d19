//! What one command runs with: its repository's handles, its language, its warnings and its user interface.

pub mod action_log;
pub mod app;
pub mod arguments;
mod command_context;
mod error;
pub mod identity;
pub mod lease;
mod remote;
pub mod retry;
pub mod ui;

pub use command_context::Context;
pub use error::ContextError;
