//! The directory of one SubTask's files. All of them can be created again, so losing one costs only time.

use camino::{Utf8Path, Utf8PathBuf};

use crate::model::SubtaskId;

pub fn get_subtask_directory(state_directory: &Utf8Path, subtask_id: &SubtaskId) -> Utf8PathBuf {
    state_directory.join("subtasks").join(subtask_id.as_str())
}

/// Ignores errors, because a leftover directory only uses disk space.
pub fn remove_subtask_directory(state_directory: &Utf8Path, subtask_id: &SubtaskId) {
    let _ = std::fs::remove_dir_all(get_subtask_directory(state_directory, subtask_id));
}
