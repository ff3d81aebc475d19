//! The cursor that `status` last returned for each key, which is the baseline of a `--wait` without `--after`.

use camino::{Utf8Path, Utf8PathBuf};

use super::json_file::{read_json, write_json};
use crate::model::Digest;

pub struct ReportedStatuses {
    directory: Utf8PathBuf,
}

impl ReportedStatuses {
    pub(super) fn new(state_directory: &Utf8Path) -> Self {
        Self {
            directory: state_directory.join("reported"),
        }
    }

    pub fn read_cursor(&self, key: &str) -> Option<String> {
        read_json(&self.get_cursor_path(key))
    }

    /// Ignores errors, because `status` must work in a read-only repository.
    pub fn write_cursor(&self, key: &str, cursor: &str) {
        let _ = write_json(&self.get_cursor_path(key), &cursor);
    }

    fn get_cursor_path(&self, key: &str) -> Utf8PathBuf {
        self.directory.join(Digest::from_parts([key]).as_str())
    }
}
