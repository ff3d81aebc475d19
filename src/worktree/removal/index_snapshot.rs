//! Saves content that was staged and then edited or deleted on disk, so that only the index has it.

use std::path::PathBuf;

use camino::Utf8Path;

use super::kept_files::format_paths;
use crate::context::Context;
use crate::git::diff::DiffEntry;
use crate::git::status_parser::{EntryKind, StatusEntry};
use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::changed_file::{ChangedFile, FileStatus};
use crate::model::records::Subtask;
use crate::model::snapshot::SnapshotReason;
use crate::model::worktree_record::WorktreeRecord;
use crate::store::SubtaskLock;
use crate::store::snapshots::{NewSnapshot, get_snapshot_name};
use crate::worktree::scan::{ObjectStorage, WorktreeScan};

/// Makes a snapshot of `scan`'s files in which each such path has its staged version. Runs no git
/// command if there is no such path.
pub fn save_index_only_content(
    context: &Context,
    subtask_lock: &SubtaskLock,
    subtask: &Subtask,
    base: &Oid,
    scan: &WorktreeScan<'_>,
) -> Result<()> {
    let status_entries = scan.entries.iter().chain(&scan.body_files);
    let entries: Vec<_> = status_entries.filter_map(build_staged_entry).collect();
    if entries.is_empty() {
        return Ok(());
    }
    let index = scan.stage_files(ObjectStorage::Repository)?.index;
    index.set_entries(&entries)?;
    let new_snapshot = NewSnapshot {
        subtask,
        base,
        head: &scan.head,
        tree: &index.write_tree()?,
        hidden_files: &scan.hidden_files,
        reason: SnapshotReason::Index,
    };
    let paths: Vec<_> = entries.into_iter().map(|entry| entry.path).collect();
    save_snapshot(context, subtask_lock, new_snapshot, &paths)
}

/// Makes a snapshot of the index of a worktree whose directory is gone, if it differs from HEAD. The index is deleted
/// with the worktree's registration.
pub fn save_orphaned_index(
    context: &Context,
    subtask_lock: &SubtaskLock,
    subtask: &Subtask,
    record: &WorktreeRecord,
) -> Result<()> {
    let git = &context.git;
    let registration = git.find_registration_by_path(&record.path);
    let Some(registration) = registration.filter(|path| path.join("index").exists()) else {
        return Ok(());
    };
    // Git reads an index only with a working tree, which may be empty.
    let directory = git.create_temporary_directory()?;
    let path = <&Utf8Path>::try_from(directory.path()).map_err(std::io::Error::other)?;
    fs_err::write(path.join(".git"), format!("gitdir: {registration}\n"))?;
    let checkout = git.get_checkout(path);
    let status = checkout.read_status()?;
    let head = status.head.as_ref().unwrap_or(&record.sync_state.head);
    let index = checkout.create_temporary_index(ObjectStorage::Repository)?;
    // A tree cannot hold the stages of an unmerged path, which come from commits anyway.
    let unmerged_entries = status
        .entries
        .iter()
        .filter(|entry| entry.kind == EntryKind::Unmerged);
    index.remove_paths(unmerged_entries.map(|entry| &entry.path))?;
    let tree = index.write_tree()?;
    let entries = git.get_object_database().diff_trees(head, &tree)?;
    let paths: Vec<_> = entries.into_iter().map(|entry| entry.path).collect();
    if paths.is_empty() {
        return Ok(());
    }
    let new_snapshot = NewSnapshot {
        subtask,
        base: &record.sync_state.base,
        head,
        tree: &tree,
        hidden_files: &[],
        reason: SnapshotReason::Index,
    };
    save_snapshot(context, subtask_lock, new_snapshot, &paths)
}

fn save_snapshot(
    context: &Context,
    subtask_lock: &SubtaskLock,
    new_snapshot: NewSnapshot<'_>,
    paths: &[PathBuf],
) -> Result<()> {
    let snapshot = context
        .store
        .snapshots
        .create_snapshot(subtask_lock, new_snapshot)?;
    context.add_warning(messages::worktree::format_staged_content_saved(
        format_paths(paths),
        get_snapshot_name(&snapshot),
    ));
    Ok(())
}

fn build_staged_entry(entry: &StatusEntry) -> Option<DiffEntry> {
    let (mode, blob) = entry.index_only_version.clone()?;
    let file = ChangedFile {
        path: entry.path.to_string_lossy().into_owned(),
        status: FileStatus::Modified,
        mode,
        blob,
    };
    let path = entry.path.clone();
    Some(DiffEntry { path, file })
}
