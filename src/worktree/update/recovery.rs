//! Completes an update that was killed while the record held its journal.

use std::collections::HashSet;
use std::path::Path;

use super::displaced_files::UpdateDirectory;
use super::file_switch::FileSwitch;
use super::finalize::{MAX_PATHS_IN_WARNING, SwitchedFiles, finalize_update};
use crate::context::Context;
use crate::git::Git;
use crate::git::diff::{DiffEntry, SUBMODULE_MODE};
use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::changed_file::FileStatus;
use crate::model::snapshot::SnapshotReason;
use crate::model::text::join_with_commas;
use crate::model::worktree_record::{CheckoutJournal, WorktreeRecord};
use crate::store::snapshots::{NewSnapshot, get_snapshot_name};
use crate::store::{RefSnapshot, Stored, SubtaskLock};
use crate::worktree::file_system::is_on_disk;
use crate::worktree::removal::save_index_only_content;
use crate::worktree::scan::{ObjectStorage, WorktreeScan, scan_worktree};

/// Completes the locked SubTask's interrupted update, and returns the refs afterwards. It reads
/// them itself, because the previous holder of the lock may have been killed after the caller read them.
///
/// Later edits to other files are preserved. A file of the update that matches neither its old nor
/// its new version is saved in a snapshot before it is overwritten.
pub fn recover_interrupted_update(
    context: &Context,
    subtask_lock: &SubtaskLock,
) -> Result<RefSnapshot> {
    let subtask_id = subtask_lock.get_subtask_id();
    let refs = context.read_refs()?;
    if let Some(stored_record) = refs.find_stored_worktree_record(subtask_id)
        && let Some(journal) = &stored_record.value.journal
    {
        return replay_journal(context, &refs, subtask_lock, stored_record, journal);
    }
    Ok(refs)
}

fn replay_journal(
    context: &Context,
    refs: &RefSnapshot,
    subtask_lock: &SubtaskLock,
    stored_record: &Stored<WorktreeRecord>,
    journal: &CheckoutJournal,
) -> Result<RefSnapshot> {
    let record = &stored_record.value;
    let subtask = context
        .store
        .archive
        .require_subtask(refs, &record.subtask_id)?;
    UpdateDirectory::new(record).save_edits_and_remove(context, subtask_lock, &subtask)?;
    let scan = scan_worktree(&context.git, &record.path, record)?;
    save_index_only_content(
        context,
        subtask_lock,
        &subtask,
        &record.sync_state.base,
        &scan,
    )?;
    let mut index = scan.stage_files(ObjectStorage::Repository)?.index;
    index.add_hidden_files(journal.hidden_files.iter().map(Into::into));
    let changed_files = list_journaled_changes(&scan, journal)?;
    // The scan omits files that the update has already written but that are ignored.
    let written_paths = changed_files
        .iter()
        .filter(|entry| entry.file.status == FileStatus::Added && entry.file.mode != SUBMODULE_MODE)
        .map(|entry| &entry.path)
        .filter(|path| record.path.as_std_path().join(path).is_file())
        .filter(|path| !is_in_submodule(record, path));
    index.stage_paths(written_paths)?;
    let current_tree = index.write_tree()?;
    let target_tree = index.write_tree_with(&changed_files)?;

    let overwritten_paths =
        list_overwritten_edits(&context.git, journal, &current_tree, &target_tree)?;
    let save_snapshot = |reason| {
        let new_snapshot = NewSnapshot {
            subtask: &subtask,
            base: &record.sync_state.base,
            head: &scan.head,
            tree: &current_tree,
            hidden_files: index.get_hidden_files(),
            reason,
        };
        let snapshots = &context.store.snapshots;
        snapshots.create_snapshot(subtask_lock, new_snapshot)
    };
    if !overwritten_paths.is_empty() {
        let snapshot = save_snapshot(SnapshotReason::Interrupted)?;
        context.add_warning(messages::worktree::format_recovery_overwrote_files(
            join_with_commas(overwritten_paths.iter().take(MAX_PATHS_IN_WARNING)),
            get_snapshot_name(&snapshot),
        ));
    }
    // The branch is about to move off any commit that a user has made since the update began.
    if !context.git.is_ancestor(&scan.head, &journal.from)? {
        let snapshot = save_snapshot(SnapshotReason::Commits)?;
        let snapshot_name = get_snapshot_name(&snapshot);
        context.add_warning(messages::worktree::format_manual_commits_saved(
            snapshot_name,
        ));
    }
    let objects = context.git.get_object_database();
    let file_switch = FileSwitch {
        context,
        subtask: &subtask,
        record,
        head: &scan.head,
        current_tree: &current_tree,
        index: &index,
        index_tree: &current_tree,
        target_tree: &target_tree,
        changed_files: &objects.diff_trees(&current_tree, &target_tree)?,
    };
    file_switch.apply(subtask_lock)?.into_result()?;

    let new_record = WorktreeRecord {
        journal: None,
        ..record.clone()
    };
    let new_record = context
        .store
        .worktree_records
        .write_record_commit(new_record)?;
    let switched_files = SwitchedFiles {
        untracked_paths: &journal.untracked_paths,
        unstaged_submodule_paths: Vec::new(),
        index,
        tree: &target_tree,
        changed_files: &changed_files,
        previous_head: &scan.head,
        expected_record_oid: &stored_record.oid,
    };
    finalize_update(
        context,
        refs.get_policy(),
        subtask_lock,
        switched_files,
        new_record,
    )
}

/// Whether `path` is in a submodule that is still checked out.
fn is_in_submodule(record: &WorktreeRecord, path: &Path) -> bool {
    path.ancestors()
        .filter(|ancestor| !ancestor.as_os_str().is_empty())
        .any(|ancestor| is_on_disk(&record.path, ancestor.join(".git")))
}

/// Lists the files that the interrupted update was to write or delete.
fn list_journaled_changes(
    scan: &WorktreeScan<'_>,
    journal: &CheckoutJournal,
) -> Result<Vec<DiffEntry>> {
    let objects = scan.checkout.git.get_object_database();
    let mut changes = objects.diff_trees(&journal.from, &journal.to)?;
    if !scan.checkout.is_sparse()? {
        return Ok(changes);
    }
    // Edited files outside the sparse patterns are missing from the disk until the update ends.
    let changed_paths: HashSet<_> = changes.iter().map(|entry| entry.path.clone()).collect();
    for edit in objects.diff_trees(&scan.head, &journal.to)? {
        if !is_on_disk(scan.checkout.path, &edit.path) && !changed_paths.contains(&edit.path) {
            changes.push(edit);
        }
    }
    Ok(changes)
}

/// Lists the files of `current_tree` that match neither `journal.from` nor `target_tree`: those
/// that were partly written, or edited after the interruption.
fn list_overwritten_edits(
    git: &Git,
    journal: &CheckoutJournal,
    current_tree: &Oid,
    target_tree: &Oid,
) -> Result<Vec<String>> {
    let objects = git.get_object_database();
    let modified_paths: HashSet<_> = objects
        .diff_trees(&journal.from, current_tree)?
        .into_iter()
        .map(|entry| entry.path)
        .collect();
    Ok(objects
        .diff_trees(current_tree, target_tree)?
        .into_iter()
        .filter(|entry| {
            modified_paths.contains(&entry.path) && entry.file.status != FileStatus::Added
        })
        .map(|entry| entry.file.path)
        .collect())
}
