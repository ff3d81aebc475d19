//! File locks between the processes of one clone. A SubTask's lock is acquired before the repository lock, never after.

mod file_lock;
mod manager;
mod names;
mod stale_files;

pub use file_lock::{Lock, SubtaskLock};
pub use manager::LockManager;
pub use names::{LockName, ProviderPurpose};
pub(super) use stale_files::remove_expired_temporary_directories;
