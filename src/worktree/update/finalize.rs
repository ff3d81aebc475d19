//! The last part of an update, after the files are written: the index, the branch and the record.

use std::path::PathBuf;

use super::submodules::update_submodules;
use crate::context::Context;
use crate::git::Checkout;
use crate::git::diff::{DiffEntry, SUBMODULE_MODE};
use crate::git::index::TemporaryIndex;
use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::changed_file::FileStatus;
use crate::model::policy::Policy;
use crate::model::text::join_with_commas;
use crate::model::worktree_record::WorktreeRecord;
use crate::store::worktree_records::BranchUpdate;
use crate::store::{RefSnapshot, Stored, SubtaskLock};
use crate::worktree::file_system::is_on_disk;
use crate::worktree::ignored_files::unignored_paths::record_ignored_paths;
use crate::worktree::scan::{ObjectStorage, scan_worktree};

pub const MAX_PATHS_IN_WARNING: usize = 10;

/// A worktree whose files already match `tree`.
pub struct SwitchedFiles<'a> {
    /// Holds `tree`.
    pub index: TemporaryIndex<'a>,
    pub tree: &'a Oid,
    pub changed_files: &'a [DiffEntry],
    /// The files of `tree` that the index must not have.
    pub untracked_paths: &'a [String],
    /// The submodules whose checked-out commits were not staged, and that the update did not change.
    pub unstaged_submodule_paths: Vec<PathBuf>,
    /// The commit that the branch is still at.
    pub previous_head: &'a Oid,
    /// The commit of the record that is currently stored.
    pub expected_record_oid: &'a Oid,
}

/// Installs the index, then saves `new_record` and moves the branch in one ref transaction.
pub fn finalize_update(
    context: &Context,
    policy: &Policy,
    subtask_lock: &SubtaskLock,
    files: SwitchedFiles<'_>,
    mut new_record: Stored<WorktreeRecord>,
) -> Result<RefSnapshot> {
    let worktree_records = &context.store.worktree_records;
    let new_head = new_record.value.sync_state.head.clone();
    let checkout = context.git.get_checkout(&new_record.value.path);
    let submodule_entries = list_submodules_to_update(checkout, policy, files.changed_files);
    if !context.git.has_same_tree(files.tree, &new_head)? {
        unstage_edits(checkout, &files, &new_head)?;
    }
    files.index.remove_paths(files.untracked_paths)?;
    files.index.replace_checkout_index()?;
    if !submodule_entries.is_empty() {
        // A submodule left at its old commit would look like an edit that reverts the new one.
        update_submodules(
            context,
            subtask_lock.get_subtask_id(),
            checkout,
            &submodule_entries,
        )?;
    }
    let has_gitignore_changed = files
        .changed_files
        .iter()
        .any(|entry| entry.path.ends_with(".gitignore"));
    if has_gitignore_changed {
        let unignored_paths = list_unignored_paths(context, &new_record.value, files.tree)?;
        if !unignored_paths.is_empty() {
            record_ignored_paths(checkout, &unignored_paths)?;
            let paths = join_with_commas(unignored_paths.iter().take(MAX_PATHS_IN_WARNING));
            context.add_warning(messages::worktree::format_files_unignored(paths));
        }
        if let Some(conflict) = &mut new_record.value.conflict {
            conflict.unignored_paths = unignored_paths;
            new_record = worktree_records.write_record_commit(new_record.value)?;
        }
    }
    let branch_update = BranchUpdate {
        expected_head: Some(files.previous_head),
        new_head: &new_head,
    };
    worktree_records.update_ref(
        subtask_lock,
        &new_record,
        files.expected_record_oid,
        Some(branch_update),
    )?;
    context.read_refs()
}

/// Lists the changed submodules that are checked out, or all of them if `policy` enables submodules.
fn list_submodules_to_update<'a>(
    checkout: Checkout<'_>,
    policy: &Policy,
    changed_files: &'a [DiffEntry],
) -> Vec<&'a DiffEntry> {
    let root = checkout.path.as_std_path();
    changed_files
        .iter()
        .filter(|entry| entry.file.mode == SUBMODULE_MODE)
        .filter(|entry| policy.worktree.submodules || root.join(&entry.path).join(".git").exists())
        .collect()
}

/// Resets `files.index` to `head`, so that edits are unstaged and new files are untracked.
///
/// New files that are ignored stay staged, or they would drop out of the change. So do submodule
/// commits, which only the index records, and deletions of files that are still on disk.
fn unstage_edits(checkout: Checkout<'_>, files: &SwitchedFiles<'_>, head: &Oid) -> Result<()> {
    let index = &files.index;
    let mut edits = checkout
        .git
        .get_object_database()
        .diff_trees(head, files.tree)?;
    edits.retain(|entry| {
        entry.file.status != FileStatus::Modified
            || !files.unstaged_submodule_paths.contains(&entry.path)
    });
    if checkout.is_sparse()? {
        return restore_sparse_edits(checkout, index, head, &edits);
    }
    let (submodule_edits, file_edits): (Vec<_>, Vec<_>) = edits
        .into_iter()
        .partition(|entry| entry.file.mode == SUBMODULE_MODE);
    let kept_paths: Vec<_> = file_edits
        .iter()
        .filter(|entry| {
            entry.file.status == FileStatus::Deleted && is_on_disk(checkout.path, &entry.path)
        })
        .map(|entry| entry.path.clone())
        .collect();
    let added_paths: Vec<_> = file_edits
        .into_iter()
        .filter(|entry| entry.file.status == FileStatus::Added)
        .map(|entry| entry.path)
        .collect();
    index.reset_to_commit(head)?;
    index.remove_paths(kept_paths)?;
    index.set_entries(&submodule_edits)?;
    index.stage_paths(checkout.filter_ignored_paths(&added_paths)?)
}

/// Git removes every file outside the sparse patterns from the disk, edited or not, and cannot
/// detect a deletion there. So this writes edited files back, and leaves all `edits` staged.
fn restore_sparse_edits(
    checkout: Checkout<'_>,
    index: &TemporaryIndex<'_>,
    head: &Oid,
    edits: &[DiffEntry],
) -> Result<()> {
    let missing_paths = edits
        .iter()
        .filter(|entry| entry.file.status != FileStatus::Deleted)
        .map(|entry| &entry.path)
        .filter(|path| !is_on_disk(checkout.path, path));
    index.write_files(checkout.path.as_std_path(), missing_paths)?;
    index.reset_to_commit(head)?;
    index.set_entries(edits)
}

/// Lists the local files that are not in `tree` and that `.gitignore` no longer covers.
fn list_unignored_paths(
    context: &Context,
    record: &WorktreeRecord,
    tree: &Oid,
) -> Result<Vec<String>> {
    let scan = scan_worktree(&context.git, &record.path, record)?;
    let staged = scan.stage_files(ObjectStorage::Temporary)?;
    let diff = staged
        .index
        .get_object_database()
        .diff_trees(tree, &staged.tree)?;
    Ok(diff
        .into_iter()
        .filter(|entry| entry.file.status == FileStatus::Added)
        .map(|entry| entry.file.path)
        .collect())
}
