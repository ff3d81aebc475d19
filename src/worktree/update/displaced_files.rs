//! Holds the files that an update has moved out of their paths, until each is known to be unedited or
//! is in a snapshot.

use std::collections::HashMap;
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};
use walkdir::WalkDir;

use super::finalize::MAX_PATHS_IN_WARNING;
use crate::context::Context;
use crate::git::Git;
use crate::git::diff::DiffEntry;
use crate::git::index::ObjectStorage;
use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::changed_file::{ChangedFile, FileStatus};
use crate::model::records::Subtask;
use crate::model::snapshot::SnapshotReason;
use crate::model::text::join_with_commas;
use crate::model::worktree_record::{HiddenFileRecord, WorktreeRecord};
use crate::store::SubtaskLock;
use crate::store::json_file::write_json;
use crate::store::snapshots::{NewSnapshot, get_snapshot_name};
use crate::worktree::file_system::{OWNER_EXECUTE_BIT, compute_file_digest};

const REGULAR_MODE: u32 = 0o100_644;
const EXECUTABLE_MODE: u32 = 0o100_755;
const SYMLINK_MODE: u32 = 0o120_000;

/// The worktree before the update. It is stored, so that recovery can examine the displaced files.
#[derive(Serialize, Deserialize)]
pub struct Manifest {
    pub base: Oid,
    pub head: Oid,
    pub tree: Oid,
    /// For each path that the update replaces or deletes, the digest of a file that matches `tree`.
    pub digests: HashMap<String, String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_files: Vec<HiddenFileRecord>,
}

/// An ignored directory that exists only during an update. It is inside the worktree, because a
/// rename cannot cross a mount.
pub struct UpdateDirectory<'a> {
    record: &'a WorktreeRecord,
    path: Utf8PathBuf,
}

impl<'a> UpdateDirectory<'a> {
    pub fn new(record: &'a WorktreeRecord) -> Self {
        let name = format!(".workflow-update-{}", record.worktree_id);
        let path = record.path.join(name);
        Self { record, path }
    }

    pub fn create(&self, manifest: &Manifest) -> Result<()> {
        fs_err::create_dir_all(&self.path)?;
        fs_err::write(self.path.join(".gitignore"), "*\n")?;
        write_json(&self.get_manifest_path(), manifest)
    }

    /// Returns the directory for new files that are not at their paths yet.
    pub fn get_incoming_directory(&self) -> PathBuf {
        self.path.join("incoming").into()
    }

    pub fn get_displaced_directory(&self) -> PathBuf {
        self.path.join("displaced").into()
    }

    /// Returns the directory for what is deleted without being examined.
    pub fn get_trash_directory(&self) -> PathBuf {
        self.path.join("trash").into()
    }

    /// Saves the displaced files that were edited in a snapshot, then deletes this directory. Does
    /// nothing if it does not exist.
    pub fn save_edits_and_remove(
        &self,
        context: &Context,
        subtask_lock: &SubtaskLock,
        subtask: &Subtask,
    ) -> Result<()> {
        let manifest_path = self.get_manifest_path();
        if manifest_path.try_exists()? {
            let manifest = serde_json::from_slice(&fs_err::read(&manifest_path)?)?;
            self.save_edits(context, subtask_lock, subtask, &manifest)?;
            fs_err::remove_file(manifest_path)?;
        }
        if self.path.try_exists()? {
            fs_err::remove_dir_all(&self.path)?;
        }
        Ok(())
    }

    fn get_manifest_path(&self) -> Utf8PathBuf {
        self.path.join("manifest.json")
    }

    /// The snapshot has the old base, so that restoring it merges the edits with the update.
    fn save_edits(
        &self,
        context: &Context,
        subtask_lock: &SubtaskLock,
        subtask: &Subtask,
        manifest: &Manifest,
    ) -> Result<()> {
        let edits = self.store_edited_files(&context.git, manifest)?;
        if edits.is_empty() {
            return Ok(());
        }
        let checkout = context.git.get_checkout(&self.record.path);
        let index = checkout.create_temporary_index(ObjectStorage::Repository)?;
        index.reset_to_commit(&manifest.tree)?;
        index.set_entries(&edits)?;
        let hidden_files: Vec<_> = manifest.hidden_files.iter().map(Into::into).collect();
        let new_snapshot = NewSnapshot {
            subtask,
            base: &manifest.base,
            head: &manifest.head,
            tree: &index.write_tree()?,
            hidden_files: &hidden_files,
            reason: SnapshotReason::Interrupted,
        };
        let snapshot = context
            .store
            .snapshots
            .create_snapshot(subtask_lock, new_snapshot)?;
        let paths = edits.iter().map(|entry| &entry.file.path);
        context.add_warning(messages::worktree::format_concurrent_edits_saved(
            join_with_commas(paths.take(MAX_PATHS_IN_WARNING)),
            get_snapshot_name(&snapshot),
        ));
        Ok(())
    }

    /// Writes a blob for each displaced file whose digest is not the one in `manifest`.
    fn store_edited_files(&self, git: &Git, manifest: &Manifest) -> Result<Vec<DiffEntry>> {
        let displaced_directory = self.get_displaced_directory();
        let mut edits = Vec::new();
        if !displaced_directory.try_exists()? {
            return Ok(edits);
        }
        for entry in WalkDir::new(&displaced_directory).sort_by_file_name() {
            let entry = entry.map_err(std::io::Error::from)?;
            if !entry.file_type().is_file() && !entry.file_type().is_symlink() {
                continue;
            }
            let path = entry.path().strip_prefix(&displaced_directory);
            let path = path.map_err(std::io::Error::other)?;
            let display_path = path.to_string_lossy().into_owned();
            if manifest.digests.get(&display_path) == Some(&compute_file_digest(entry.path())?) {
                continue;
            }
            let (mode, content) = read_mode_and_content(entry.path())?;
            let file = ChangedFile {
                path: display_path,
                status: FileStatus::Modified,
                mode,
                blob: git.write_blob(content)?,
            };
            let path = path.to_owned();
            edits.push(DiffEntry { path, file });
        }
        Ok(edits)
    }
}

/// Returns the mode and the blob content with which git stores the file at `path` unconverted.
fn read_mode_and_content(path: &Path) -> Result<(u32, Vec<u8>)> {
    let metadata = fs_err::symlink_metadata(path)?;
    if metadata.is_symlink() {
        let link_target = fs_err::read_link(path)?;
        return Ok((SYMLINK_MODE, link_target.into_os_string().into_vec()));
    }
    let mode = match metadata.permissions().mode() & OWNER_EXECUTE_BIT {
        0 => REGULAR_MODE,
        _ => EXECUTABLE_MODE,
    };
    Ok((mode, fs_err::read(path)?))
}
