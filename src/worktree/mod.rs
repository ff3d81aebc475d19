//! The worktrees of this clone: creating, scanning, updating and removing them without losing a user's files.

pub mod background;
pub mod base;
pub mod body_file;
pub mod caches;
pub mod conflict;
pub mod error;
pub mod ignored_files;
pub mod overlay;
mod private_values;
pub mod provision;
pub mod removal;
pub mod repair;
pub mod scan;
pub mod spare;
pub mod state;
pub mod temporary;
pub mod transfer;
pub mod untracked_paths;
pub mod update;
pub mod withdrawn_paths;

mod file_system;
pub mod included_files;
mod new_file_backup;
mod uncommitted_change;
