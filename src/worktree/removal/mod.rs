//! Removes the worktrees of finished SubTasks. A worktree that may hold unsaved work is kept, and
//! the action log says why.

mod index_snapshot;
mod kept_files;
mod reflog;
mod safety;

use camino::{Utf8Path, Utf8PathBuf};

pub use self::index_snapshot::save_index_only_content;
use self::index_snapshot::save_orphaned_index;
use self::kept_files::move_kept_files;
pub use self::kept_files::{copy_filtered_files, get_kept_files_directory, move_to_kept_directory};
use self::reflog::save_reflog_commits;
use self::safety::find_reason_to_keep;
pub use self::safety::{has_unmerged_changes, is_synced_change_merged};
use super::background::{should_process_in_background, spawn_directory_deletion};
use super::file_system::has_submodules;
use super::scan::{ObjectStorage, WorktreeScans, scan_worktree};
use super::state::Worktree;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::messages::{self, Message, Result};
use crate::model::Digest;
use crate::model::action::ActionKind;
use crate::model::records::Subtask;
use crate::model::snapshot::SnapshotReason;
use crate::model::text::truncate_end;
use crate::model::worktree_record::WorktreeRecord;
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::derive_subtask_state;
use crate::store::snapshots::{NewSnapshot, get_snapshot_name};
use crate::store::{RefSnapshot, Stored, SubtaskLock};

/// A path can be unreadable because it is longer than PATH_MAX.
const MAX_PATH_BYTES_IN_REASON: usize = 200;

enum RemovalDecision {
    Keep {
        reason: Message,
    },
    /// No directory is left at the worktree's path. `detail` says what was saved from it.
    Remove {
        detail: Option<Message>,
    },
}

/// Removes each finished SubTask's worktree if that is safe, and returns the refs afterwards. It
/// does not fetch `remote` again.
pub fn remove_finished_worktrees(
    context: &Context,
    remote: &RemoteState,
    actions: &mut ActionLog,
) -> Result<RefSnapshot> {
    let mut refs = remote.refs.clone();
    for record in remote.refs.list_worktree_records() {
        let subtask_id = &record.subtask_id;
        if remote
            .refs
            .find_subtask(subtask_id)
            .is_some_and(Subtask::is_active)
        {
            continue;
        }
        // The holder of the lock is using the worktree.
        let Some(subtask_lock) = context.store.locks.try_lock_subtask(subtask_id)? else {
            continue;
        };
        refs = context.read_refs()?;
        let current_remote = remote.with_refs(refs.clone());
        let result = remove_worktree_if_safe(context, &current_remote, &subtask_lock, actions);
        if let Some(new_refs) = actions.record_nonfatal_error(subtask_id, result)? {
            refs = new_refs;
        }
    }
    Ok(refs)
}

/// Removes the locked SubTask's worktree, record and local branch if no work would be lost, and
/// returns the refs afterwards. `remote.refs` must have been read while `subtask_lock` was held.
pub fn remove_worktree_if_safe(
    context: &Context,
    remote: &RemoteState,
    subtask_lock: &SubtaskLock,
    actions: &mut ActionLog,
) -> Result<RefSnapshot> {
    let refs = &remote.refs;
    let subtask_id = subtask_lock.get_subtask_id();
    let Some(subtask) = context.store.archive.find_subtask(refs, subtask_id)? else {
        return Ok(refs.clone());
    };
    let Some(stored_record) = refs.find_stored_worktree_record(subtask_id) else {
        return Ok(refs.clone());
    };
    let record = &stored_record.value;
    undo_interrupted_removal(context, subtask_lock, record)?;
    let decision = if record.path.exists() {
        let subtask_state = derive_subtask_state(context, remote, subtask.clone())?;
        let worktree = Worktree::load(context, remote, &WorktreeScans::default(), subtask_state)?;
        prepare_existing_worktree(&worktree, subtask_lock)?
    } else {
        prepare_missing_worktree(context, refs, subtask_lock, &subtask, record)?
    };
    match decision {
        RemovalDecision::Keep { reason } => {
            let detail = messages::worktree::format_worktree_kept(&record.path, reason);
            actions.record_action(ActionKind::Kept, subtask_id, Some(detail));
            Ok(refs.clone())
        }
        RemovalDecision::Remove { detail } => {
            save_reflog_commits(context, subtask_lock, &subtask, record)?;
            delete_worktree(context, refs, subtask_lock, stored_record)?;
            actions.record_action(ActionKind::WorktreeRemoved, subtask_id, detail);
            context.read_refs()
        }
    }
}

/// Moves a worktree back to its path if a removal was killed before it unregistered the worktree,
/// since the final scan may not have run.
pub fn undo_interrupted_removal(
    context: &Context,
    _subtask_lock: &SubtaskLock,
    record: &WorktreeRecord,
) -> Result<()> {
    let removal_path = get_removal_path(record);
    if !record.path.exists() && removal_path.exists() && is_registered(context, record) {
        fs_err::rename(removal_path, &record.path)?;
    }
    Ok(())
}

/// Saves what only the registration of a deleted worktree has: staged content, and commits in its HEAD reflog.
pub fn back_up_registration(
    context: &Context,
    subtask_lock: &SubtaskLock,
    subtask: &Subtask,
    record: &WorktreeRecord,
) -> Result<()> {
    save_orphaned_index(context, subtask_lock, subtask, record)?;
    save_reflog_commits(context, subtask_lock, subtask, record)
}

/// Returns the path that a worktree is renamed to before it is deleted.
fn get_removal_path(record: &WorktreeRecord) -> Utf8PathBuf {
    let name = format!(".removing-{}-{}", record.subtask_id, record.worktree_id);
    record.path.with_file_name(name)
}

fn is_registered(context: &Context, record: &WorktreeRecord) -> bool {
    context
        .git
        .find_registration_by_path(&record.path)
        .is_some()
}

/// If the worktree holds no unsaved work, renames it so that nothing can write to it by its path,
/// and scans it once more. Renames it back if it has changed.
fn prepare_existing_worktree(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
) -> Result<RemovalDecision> {
    if let Some(reason) = find_reason_to_keep(worktree)? {
        return Ok(RemovalDecision::Keep { reason });
    }
    let path = worktree.get_path();
    let removal_path = get_removal_path(&worktree.record);
    let expected_digest = worktree.scan.compute_digest()?;
    // A submodule's git directory names the original path, so git can scan it only there.
    if has_submodules(path) {
        let decision = run_final_scan(worktree, subtask_lock, path, &expected_digest)?;
        if let RemovalDecision::Remove { .. } = decision {
            fs_err::rename(path, &removal_path)?;
        }
        return Ok(decision);
    }
    fs_err::rename(path, &removal_path)?;
    let result = run_final_scan(worktree, subtask_lock, &removal_path, &expected_digest);
    if !matches!(result, Ok(RemovalDecision::Remove { .. })) {
        fs_err::rename(&removal_path, path)?;
    }
    result
}

/// If the files at `current_path` still have `expected_digest` and git can read them all, moves out
/// those that git has not stored.
fn run_final_scan(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
    current_path: &Utf8Path,
    expected_digest: &Digest,
) -> Result<RemovalDecision> {
    let scan = scan_worktree(&worktree.context.git, current_path, &worktree.record)?;
    if scan.compute_digest()? != *expected_digest {
        let reason = messages::worktree::format_reason_files_changed();
        return Ok(RemovalDecision::Keep { reason });
    }
    if let Some(path) = scan.unreadable_paths.first() {
        let path = truncate_end(&path.to_string_lossy(), MAX_PATH_BYTES_IN_REASON);
        let reason = messages::worktree::format_reason_unreadable_path(path);
        return Ok(RemovalDecision::Keep { reason });
    }
    let context = worktree.context;
    let subtask = &worktree.subtask.record;
    save_index_only_content(
        context,
        subtask_lock,
        subtask,
        &worktree.get_sync_state().base,
        &scan,
    )?;
    if context.git.has_custom_clean_filter() {
        let staged = scan.stage_files(ObjectStorage::Repository)?;
        let empty_tree = context.git.write_empty_tree()?;
        let entries = context
            .git
            .get_object_database()
            .diff_trees(&empty_tree, &staged.tree)?;
        copy_filtered_files(context, &subtask.id, current_path, &staged.index, &entries)?;
    }
    let detail = move_kept_files(worktree, &scan)?;
    Ok(RemovalDecision::Remove { detail })
}

fn prepare_missing_worktree(
    context: &Context,
    refs: &RefSnapshot,
    subtask_lock: &SubtaskLock,
    subtask: &Subtask,
    record: &WorktreeRecord,
) -> Result<RemovalDecision> {
    if record.backed_up_tree.is_some() {
        save_orphaned_index(context, subtask_lock, subtask, record)?;
        return Ok(RemovalDecision::Remove { detail: None });
    }
    // The directory may exist on a mount that this process does not have.
    if is_registered(context, record) {
        let reason = messages::worktree::format_reason_directory_not_visible();
        return Ok(RemovalDecision::Keep { reason });
    }
    let local_head = refs.find_local_head(&record.branch);
    let Some(head) = local_head.filter(|head| record.sync_state.is_manual_commit(head)) else {
        return Ok(RemovalDecision::Remove { detail: None });
    };
    // A user has removed the worktree with git, and only the branch references their commits.
    let new_snapshot = NewSnapshot {
        subtask,
        base: &record.sync_state.base,
        head,
        tree: &context.git.get_tree(head)?,
        hidden_files: &[],
        reason: SnapshotReason::Commits,
    };
    let snapshot = context
        .store
        .snapshots
        .create_snapshot(subtask_lock, new_snapshot)?;
    let detail = messages::worktree::format_branch_commits_saved(get_snapshot_name(&snapshot));
    Ok(RemovalDecision::Remove {
        detail: Some(detail),
    })
}

/// Deletes the registration, the renamed directory and the record, in that order.
fn delete_worktree(
    context: &Context,
    refs: &RefSnapshot,
    subtask_lock: &SubtaskLock,
    stored_record: &Stored<WorktreeRecord>,
) -> Result<()> {
    let record = &stored_record.value;
    let removal_path = get_removal_path(record);
    // This reads the size of the index, which is deleted with the registration.
    let is_large = should_process_in_background(context, refs.get_policy(), &removal_path);
    let repository_lock = context.store.locks.lock_repository()?;
    let kept_directory = context
        .git
        .unregister_worktree(&repository_lock, &record.path)?;
    drop(repository_lock);
    if let Some(directory) = kept_directory {
        context.add_warning(messages::worktree::format_submodule_commits_kept(directory));
    }
    if removal_path.exists() {
        if is_large {
            spawn_directory_deletion(context, &removal_path)?;
        } else {
            fs_err::remove_dir_all(&removal_path)?;
        }
    }
    context
        .store
        .worktree_records
        .delete_record(subtask_lock, refs, stored_record)
}
