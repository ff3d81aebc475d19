//! The input of the guards that read git objects.

use std::collections::HashSet;
use std::path::Path;

use crate::git::diff::ObjectDatabase;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::changed_file::{ChangedFile, FileStatus};

/// The difference between `base` and `tree`, each a commit or a tree in `objects`.
pub struct TreeChange<'a> {
    pub objects: ObjectDatabase<'a>,
    pub base: &'a Oid,
    pub tree: &'a Oid,
    pub files: &'a [ChangedFile],
}

impl<'a> TreeChange<'a> {
    /// Lists the added files that have the extension and the content of a deleted one. They publish nothing new.
    pub(super) fn list_moved_paths(&self) -> Result<HashSet<&'a str>> {
        let select_files = |status| self.files.iter().filter(move |file| file.status == status);
        let get_extension = |file: &'a ChangedFile| Path::new(&file.path).extension();
        let deleted_extensions: HashSet<_> = select_files(FileStatus::Deleted)
            .map(get_extension)
            .collect();
        let candidates: Vec<_> = select_files(FileStatus::Added)
            .filter(|file| deleted_extensions.contains(&get_extension(file)))
            .collect();
        if candidates.is_empty() {
            return Ok(HashSet::new());
        }
        // A diff has only the blobs of its second tree.
        let reverse_entries = self.objects.diff_trees(self.tree, self.base)?;
        let deleted_files: HashSet<_> = reverse_entries
            .iter()
            .filter(|entry| entry.file.status == FileStatus::Added)
            .map(|entry| (entry.path.extension(), entry.file.blob.as_str()))
            .collect();
        let moved_files = candidates
            .into_iter()
            .filter(|file| deleted_files.contains(&(get_extension(file), file.blob.as_str())));
        Ok(moved_files.map(|file| file.path.as_str()).collect())
    }
}
