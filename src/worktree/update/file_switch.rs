//! Rewrites a worktree's files while a user may be editing them.
//!
//! `git read-tree -u` checks every file first and overwrites them afterwards, so it destroys an edit
//! that is saved in between. Here git writes the new files to another directory, and each is swapped
//! with the file at its path, which is examined before it is deleted.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use camino::Utf8Path;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use rustix::io::Errno;
use walkdir::WalkDir;

use super::displaced_files::{Manifest, UpdateDirectory};
use crate::context::Context;
use crate::git::Checkout;
use crate::git::diff::{DiffEntry, SUBMODULE_MODE};
use crate::git::index::{SwitchOutcome, TemporaryIndex};
use crate::git::status::{CacheMode, StatusScan};
use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::changed_file::FileStatus;
use crate::model::records::Subtask;
use crate::model::worktree_record::WorktreeRecord;
use crate::store::SubtaskLock;
use crate::worktree::file_system::compute_file_digest;
use crate::worktree::removal::{copy_filtered_files, move_to_kept_directory};

pub struct FileSwitch<'a> {
    pub context: &'a Context,
    pub subtask: &'a Subtask,
    pub record: &'a WorktreeRecord,
    /// The commit that the branch is at.
    pub head: &'a Oid,
    /// The tree of the current files.
    pub current_tree: &'a Oid,
    pub index: &'a TemporaryIndex<'a>,
    /// The tree that `index` holds. It differs from `current_tree` if stale conversions are marked.
    pub index_tree: &'a Oid,
    pub target_tree: &'a Oid,
    /// The diff from `index_tree` to `target_tree`.
    pub changed_files: &'a [DiffEntry],
}

impl FileSwitch<'_> {
    /// Makes the index and the files match `target_tree`. After an `Err`, some files may have been
    /// written, so the record must hold a journal.
    pub fn apply(&self, subtask_lock: &SubtaskLock) -> Result<SwitchOutcome> {
        // Git then verifies the files against the index, so these are the digests of unedited files.
        let digests = self.compute_digests()?;
        copy_filtered_files(
            self.context,
            &self.subtask.id,
            &self.record.path,
            self.index,
            self.changed_files,
        )?;
        let outcome = self.index.switch_tree(self.index_tree, self.target_tree)?;
        if let SwitchOutcome::BlockedByEdit(_) = outcome {
            return Ok(outcome);
        }
        let directory = UpdateDirectory::new(self.record);
        directory.create(&Manifest {
            base: self.record.sync_state.base.clone(),
            head: self.head.clone(),
            tree: self.current_tree.clone(),
            digests,
            hidden_files: self
                .index
                .get_hidden_files()
                .iter()
                .map(Into::into)
                .collect(),
        })?;

        let (deleted_entries, mut written_entries): (Vec<_>, Vec<_>) = self
            .changed_files
            .iter()
            .partition(|entry| entry.file.status == FileStatus::Deleted);
        for entry in deleted_entries {
            self.delete_path(&directory, &entry.path)?;
        }
        self.index
            .apply_sparse_patterns(self.target_tree, &mut written_entries)?;
        // Git converts a file according to the `.gitattributes` files on disk.
        let (attributes_entries, other_entries): (Vec<_>, Vec<_>) = written_entries
            .into_iter()
            .partition(|entry| entry.path.ends_with(".gitattributes"));
        self.write_entries(&directory, &attributes_entries)?;
        self.write_entries(&directory, &other_entries)?;
        self.index.refresh_stat_data()?;
        // This is last, because a process that has a displaced file open can still write to it.
        directory.save_edits_and_remove(self.context, subtask_lock, self.subtask)?;
        Ok(SwitchOutcome::Switched)
    }

    fn compute_digests(&self) -> Result<HashMap<String, String>> {
        let mut digests = HashMap::new();
        for entry in self.changed_files {
            if entry.file.status != FileStatus::Added {
                let digest = compute_file_digest(&self.resolve_path(&entry.path))?;
                digests.insert(entry.file.path.clone(), digest);
            }
        }
        Ok(digests)
    }

    fn resolve_path(&self, path: &Path) -> PathBuf {
        self.record.path.as_std_path().join(path)
    }

    /// Also removes the parent directories that become empty.
    fn delete_path(&self, directory: &UpdateDirectory<'_>, path: &Path) -> Result<()> {
        let absolute_path = self.resolve_path(path);
        if is_directory(&absolute_path) {
            self.remove_directory(directory, path)?;
        } else {
            displace_file(
                &absolute_path,
                &directory.get_displaced_directory().join(path),
            )?;
        }
        // The worktree's root is never empty.
        for ancestor in absolute_path.ancestors().skip(1) {
            if std::fs::remove_dir(ancestor).is_err() {
                break;
            }
        }
        Ok(())
    }

    fn write_entries(&self, directory: &UpdateDirectory<'_>, entries: &[&DiffEntry]) -> Result<()> {
        let incoming_directory = directory.get_incoming_directory();
        let file_paths = entries
            .iter()
            .filter(|entry| entry.file.mode != SUBMODULE_MODE)
            .map(|entry| &entry.path);
        self.index
            .write_files_with_prefix(&incoming_directory, file_paths)?;
        for DiffEntry { path, file } in entries {
            let absolute_path = self.resolve_path(path);
            let displaced_path = directory.get_displaced_directory().join(path);
            if file.mode == SUBMODULE_MODE {
                if !is_directory(&absolute_path) {
                    displace_file(&absolute_path, &displaced_path)?;
                    fs_err::create_dir_all(&absolute_path)?;
                }
                continue;
            }
            if is_directory(&absolute_path) {
                self.remove_directory(directory, path)?;
            }
            let incoming_path = incoming_directory.join(path);
            install_file(
                &incoming_path,
                &absolute_path,
                &displaced_path,
                rename_with_flags,
            )?;
        }
        Ok(())
    }

    /// Removes the directory at `path`, which is usually a submodule that the update removes. If it
    /// holds a file that git cannot check out again, it is moved to the kept files.
    fn remove_directory(&self, directory: &UpdateDirectory<'_>, path: &Path) -> Result<()> {
        let absolute_path = self.resolve_path(path);
        let is_empty = WalkDir::new(&absolute_path)
            .into_iter()
            .all(|entry| entry.is_ok_and(|entry| entry.file_type().is_dir()));
        let is_reproducible = |path| is_reproducible_submodule(self.context.git.get_checkout(path));
        if is_empty || Utf8Path::from_path(&absolute_path).is_some_and(is_reproducible) {
            // After a crash, a partly deleted submodule would look edited.
            let trash_path = directory.get_trash_directory().join(path);
            return displace_file(&absolute_path, &trash_path);
        }
        let moved_message =
            move_to_kept_directory(&self.record.path, &self.subtask.id, &[path.to_owned()])?;
        let warning = messages::worktree::format_removed_directory_kept(moved_message);
        self.context.add_warning(warning);
        Ok(())
    }
}

/// Whether git can check `submodule` out again exactly as it is, from a repository that is stored
/// outside it. Returns `false` if it cannot be scanned.
fn is_reproducible_submodule(submodule: Checkout<'_>) -> bool {
    let is_unedited =
        |scan: StatusScan| scan.status.entries.is_empty() && scan.hidden_files.is_empty();
    submodule.path.join(".git").is_file()
        && submodule
            .scan_status(CacheMode::Bypass)
            .is_ok_and(is_unedited)
        && submodule
            .list_ignored_paths_recursively()
            .is_ok_and(|paths| paths.is_empty())
        && matches!(submodule.has_unsaved_submodule_work(), Ok(false))
}

fn is_directory(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_dir())
}

fn create_parent_directory(path: &Path) -> Result<()> {
    Ok(fs_err::create_dir_all(path.parent().unwrap_or(path))?)
}

/// Moves `path` to `displaced_path`, if it exists.
fn displace_file(path: &Path, displaced_path: &Path) -> Result<()> {
    create_parent_directory(displaced_path)?;
    match fs_err::rename(path, displaced_path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        result => Ok(result?),
    }
}

fn rename_with_flags(from: &Path, to: &Path, flags: RenameFlags) -> rustix::io::Result<()> {
    renameat_with(CWD, from, CWD, to, flags)
}

/// Moves `incoming_path` to `path`, and a file that is at `path` to `displaced_path`. A concurrent
/// write reaches one of the two files, since `path` is never missing and never overwritten.
fn install_file(
    incoming_path: &Path,
    path: &Path,
    displaced_path: &Path,
    rename: impl Fn(&Path, &Path, RenameFlags) -> rustix::io::Result<()>,
) -> Result<()> {
    create_parent_directory(path)?;
    let mut result = rename(incoming_path, path, RenameFlags::NOREPLACE);
    let mut new_file_path = incoming_path.to_owned();
    if result == Err(Errno::EXIST) {
        // Recovery examines only the displaced directory, so the exchange must happen there.
        displace_file(incoming_path, displaced_path)?;
        new_file_path = displaced_path.to_owned();
        result = rename(displaced_path, path, RenameFlags::EXCHANGE);
    }
    if result.is_ok() {
        return Ok(());
    }
    // NFS and some FUSE file systems support neither flag. Any other error recurs here, with its paths.
    fs_err::rename(new_file_path, incoming_path)?;
    displace_file(path, displaced_path)?;
    Ok(fs_err::rename(incoming_path, path)?)
}

#[cfg(test)]
mod tests {
    use super::{Errno, Path, RenameFlags, install_file, rename_with_flags};

    #[test]
    fn the_replaced_file_is_displaced_whichever_rename_flags_are_supported() {
        let flag_sets = [
            RenameFlags::empty(),
            RenameFlags::NOREPLACE,
            RenameFlags::all(),
        ];
        for supported_flags in flag_sets {
            for old_content in [None, Some("edited")] {
                let directory = tempfile::tempdir().unwrap();
                let [incoming_path, path, displaced_path] =
                    ["incoming", "file", "displaced/file"].map(|name| directory.path().join(name));
                std::fs::write(&incoming_path, "new").unwrap();
                if let Some(content) = old_content {
                    std::fs::write(&path, content).unwrap();
                }
                let rename = |from: &Path, to: &Path, flags| {
                    if !supported_flags.contains(flags) {
                        return Err(Errno::INVAL);
                    }
                    rename_with_flags(from, to, flags)
                };

                install_file(&incoming_path, &path, &displaced_path, rename).unwrap();

                let contents = [incoming_path, path, displaced_path]
                    .map(|path| std::fs::read_to_string(path).ok());
                assert_eq!(
                    contents.each_ref().map(Option::as_deref),
                    [None, Some("new"), old_content],
                    "{supported_flags:?}"
                );
            }
        }
    }
}
