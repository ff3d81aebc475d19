//! The last result of `check` for each SubTask, and the ignored files that `check` does not report.

use std::collections::BTreeSet;
use std::time::SystemTime;

use camino::Utf8PathBuf;

use super::json_file::{read_json, write_json};
use super::subtask_files::get_subtask_directory;
use crate::messages::Result;
use crate::model::check::CheckCacheEntry;
use crate::model::{Oid, SubtaskId};

const CHECK_OUTPUT_FILE: &str = "check-output-paths.json";
const HOOK_OUTPUT_FILE: &str = "hook-output-tree.json";

pub struct CheckCache {
    state_directory: Utf8PathBuf,
}

impl CheckCache {
    pub(super) fn new(state_directory: Utf8PathBuf) -> Self {
        Self { state_directory }
    }

    pub fn read_entry(&self, subtask_id: &SubtaskId) -> Option<CheckCacheEntry> {
        read_json(&self.get_entry_path(subtask_id))
    }

    pub fn write_entry(&self, subtask_id: &SubtaskId, entry: &CheckCacheEntry) -> Result<()> {
        write_json(&self.get_entry_path(subtask_id), entry)
    }

    /// The ignored paths that existed when the worktree's set-up ended.
    pub fn read_setup_paths(&self, subtask_id: &SubtaskId) -> BTreeSet<String> {
        read_json(&self.get_setup_paths_file(subtask_id)).unwrap_or_default()
    }

    /// When the worktree's set-up ended.
    pub fn read_setup_time(&self, subtask_id: &SubtaskId) -> Option<SystemTime> {
        let metadata = self.get_setup_paths_file(subtask_id).metadata().ok()?;
        metadata.modified().ok()
    }

    pub fn write_setup_paths(
        &self,
        subtask_id: &SubtaskId,
        paths: &BTreeSet<String>,
    ) -> Result<()> {
        write_json(&self.get_setup_paths_file(subtask_id), paths)
    }

    /// The caches that the policy's checks created in the worktree.
    pub fn read_check_output_paths(&self, subtask_id: &SubtaskId) -> BTreeSet<String> {
        read_json(&self.get_file_path(subtask_id, CHECK_OUTPUT_FILE)).unwrap_or_default()
    }

    pub fn write_check_output_paths(
        &self,
        subtask_id: &SubtaskId,
        paths: &BTreeSet<String>,
    ) -> Result<()> {
        write_json(&self.get_file_path(subtask_id, CHECK_OUTPUT_FILE), paths)
    }

    /// The tree that the commit hooks left when they last succeeded and changed files.
    pub fn read_hook_output_tree(&self, subtask_id: &SubtaskId) -> Option<Oid> {
        read_json(&self.get_file_path(subtask_id, HOOK_OUTPUT_FILE))
    }

    pub fn write_hook_output_tree(&self, subtask_id: &SubtaskId, tree: &Oid) -> Result<()> {
        write_json(&self.get_file_path(subtask_id, HOOK_OUTPUT_FILE), tree)
    }

    fn get_file_path(&self, subtask_id: &SubtaskId, file_name: &str) -> Utf8PathBuf {
        get_subtask_directory(&self.state_directory, subtask_id).join(file_name)
    }

    fn get_setup_paths_file(&self, subtask_id: &SubtaskId) -> Utf8PathBuf {
        self.get_file_path(subtask_id, "setup-paths.json")
    }

    fn get_entry_path(&self, subtask_id: &SubtaskId) -> Utf8PathBuf {
        self.get_file_path(subtask_id, "receipt.json")
    }
}
