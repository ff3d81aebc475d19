//! Reads a checkout's files for detection, where an unreadable file counts as absent.

use camino::Utf8Path;

use crate::model::text;

pub struct Project<'a> {
    pub root: &'a Utf8Path,
}

impl Project<'_> {
    pub fn has_path(&self, path: impl AsRef<Utf8Path>) -> bool {
        self.root.join(path).exists()
    }

    /// Empty if the file cannot be read or decoded.
    pub fn read_text(&self, path: &str) -> String {
        let content = std::fs::read(self.root.join(path)).unwrap_or_default();
        text::decode_text(&content).unwrap_or_default()
    }

    /// Sorted, and empty if `directory` does not exist.
    pub fn list_file_names(&self, directory: impl AsRef<Utf8Path>) -> Vec<String> {
        let Ok(entries) = self.root.join(directory).read_dir_utf8() else {
            return Vec::new();
        };
        let mut file_names: Vec<String> = entries
            .flatten()
            .map(|entry| entry.file_name().into())
            .collect();
        file_names.sort();
        file_names
    }
}
