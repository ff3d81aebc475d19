//! Typed calls to the system's git, and parsers for its porcelain output.
//!
//! [`Git`] runs commands against the repository, and [`Checkout`] runs them in one working tree.
//! Each file adds the methods for one group of git commands to these two types.

mod author;
pub mod cache;
mod checkout;
mod command;
pub mod commits;
pub mod config;
mod connection;
mod conversion;
pub mod credentials;
pub mod diff;
pub mod discovery;
mod encoding;
mod error;
pub mod history;
mod hooks;
pub mod index;
pub mod index_overlay;
pub mod lfs;
mod links;
mod lock;
mod maintenance;
pub mod merge;
mod merge_parser;
mod notes;
mod objects;
pub mod patch;
pub mod path_risk;
pub mod push_rejection;
pub mod refs;
pub mod remote;
mod repository;
mod ssh;
pub mod status;
pub mod status_cache;
pub mod status_parser;
mod submodule_repositories;
mod submodules;
pub mod worktree;
mod written_files;

pub use checkout::Checkout;
pub use error::GitError;
pub use lock::RepositoryLock;
pub use repository::Git;
