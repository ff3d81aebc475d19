//! The `workflow` command. Each module imports only those listed after it in `docs/architecture.md`.
//!
//! The library has no stable API: an item is public only because `main.rs` or a test in `tests/` uses it.

pub mod cli;
mod commands;
mod context;
pub mod git;
pub mod github;
pub mod messages;
pub mod model;
mod providers;
mod query;
pub mod rules;
pub mod runner;
mod services;
pub mod store;
mod worktree;

pub use services::delivery::reconciler;
pub use services::init::GeneratedFile;
