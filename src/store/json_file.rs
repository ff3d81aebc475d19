//! JSON files in the state directory.

use camino::Utf8Path;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::messages::Result;
use crate::runner::atomic_file::{FileMode, write_file_atomically};

/// Returns `None` for a missing or invalid file, so use it only for files that can be created again.
pub fn read_json<T: DeserializeOwned>(path: &Utf8Path) -> Option<T> {
    let content = std::fs::read(path).ok()?;
    serde_json::from_slice(&content).ok()
}

/// Replaces the file atomically. The umask sets its permissions, because a group may share the repository.
pub fn write_json(path: &Utf8Path, value: &impl Serialize) -> Result<()> {
    let content = serde_json::to_vec(value)?;
    Ok(write_file_atomically(path, &content, FileMode::Regular)?)
}
