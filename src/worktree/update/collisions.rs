//! Finds local files that occupy the paths which an update adds.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use walkdir::WalkDir;

use crate::git::diff::{DiffEntry, SUBMODULE_MODE};
use crate::messages::Result;
use crate::model::changed_file::FileStatus;
use crate::model::limits::MAX_LISTED_PATHS;
use crate::worktree::error::WorktreeError;

/// Fails if writing `changed_files` would destroy a file that is not part of the change. Git itself
/// overwrites an ignored file without a warning.
pub fn check_path_collisions(worktree_path: &Utf8Path, changed_files: &[DiffEntry]) -> Result<()> {
    let colliding_paths = list_colliding_paths(worktree_path, changed_files);
    if colliding_paths.is_empty() {
        return Ok(());
    }
    let paths = colliding_paths
        .iter()
        .take(MAX_LISTED_PATHS)
        .map(|path| path.to_string_lossy().into_owned())
        .collect();
    let worktree_path = worktree_path.to_owned();
    Err(WorktreeError::PathCollision {
        worktree_path,
        paths,
    }
    .into())
}

/// Lists the files outside `changed_files` that writing them would destroy, relative to `worktree_path`.
pub fn list_colliding_paths(worktree_path: &Utf8Path, changed_files: &[DiffEntry]) -> Vec<PathBuf> {
    let deleted_paths: HashSet<&Path> = changed_files
        .iter()
        .filter(|entry| entry.file.status == FileStatus::Deleted)
        .map(|entry| entry.path.as_path())
        .collect();
    let mut colliding_paths: Vec<PathBuf> = changed_files
        .iter()
        .filter(|entry| entry.file.status == FileStatus::Added)
        .flat_map(|entry| list_occupying_files(worktree_path.as_std_path(), entry))
        // A deleted ancestor is a submodule, whose unsaved files the update moves away.
        .filter(|path| !path.ancestors().any(|path| deleted_paths.contains(path)))
        .collect();
    if !colliding_paths.is_empty() {
        // On a case-insensitive file system, the new path of a rename that changes only the case names the old file.
        let read_file_id = |path: &Path| {
            let metadata = worktree_path
                .as_std_path()
                .join(path)
                .symlink_metadata()
                .ok()?;
            Some((
                metadata.dev(),
                metadata.ino(),
                path.to_string_lossy().to_lowercase(),
            ))
        };
        let deleted_ids: HashSet<_> = deleted_paths
            .iter()
            .filter_map(|path| read_file_id(path))
            .collect();
        colliding_paths
            .retain(|path| read_file_id(path).is_none_or(|id| !deleted_ids.contains(&id)));
    }
    colliding_paths.dedup();
    colliding_paths
}

/// Lists the files at, above or below the path of `added_entry`, relative to `root`.
fn list_occupying_files(root: &Path, added_entry: &DiffEntry) -> Vec<PathBuf> {
    let is_non_directory = |path: &&Path| {
        let metadata = root.join(path).symlink_metadata();
        metadata.is_ok_and(|metadata| !metadata.is_dir())
    };
    // The outermost one counts: whatever lies beyond a symbolic link is not in this worktree.
    if let Some(path) = added_entry.path.ancestors().filter(is_non_directory).last() {
        return vec![path.to_owned()];
    }
    // Adding a submodule leaves the files in an existing directory alone.
    if added_entry.file.mode == SUBMODULE_MODE {
        return Vec::new();
    }
    WalkDir::new(root.join(&added_entry.path))
        .min_depth(1)
        .into_iter()
        .flatten()
        .filter(|entry| !entry.file_type().is_dir())
        .filter_map(|entry| entry.path().strip_prefix(root).ok().map(Path::to_owned))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::{DiffEntry, FileStatus, PathBuf, Utf8Path, list_colliding_paths};
    use crate::model::changed_file::ChangedFile;

    #[test]
    fn the_old_file_of_a_case_only_rename_is_no_collision() {
        let directory = tempfile::tempdir().unwrap();
        let root = Utf8Path::from_path(directory.path()).unwrap();
        let build_entry = |path: &str, status| DiffEntry {
            path: path.into(),
            file: ChangedFile {
                path: path.into(),
                status,
                mode: 0o100_644,
                blob: "1".repeat(40).parse().unwrap(),
            },
        };
        std::fs::write(root.join("Name"), "tracked").unwrap();
        std::fs::write(root.join("other"), "ignored").unwrap();
        // A hard link gives both names one inode, as a case-insensitive file system does.
        if !root.join("name").exists() {
            std::fs::hard_link(root.join("Name"), root.join("name")).unwrap();
        }
        let entries = [
            build_entry("Name", FileStatus::Deleted),
            build_entry("name", FileStatus::Added),
            build_entry("other", FileStatus::Added),
        ];
        assert_eq!(
            list_colliding_paths(root, &entries),
            [PathBuf::from("other")]
        );
    }
}
