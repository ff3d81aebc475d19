//! Merge conflicts. They exist in a worktree's files and record; git's index never has an unmerged
//! entry.

mod dropped_edits;
mod markers;
mod revived_deletions;

use std::collections::{BTreeSet, HashMap, HashSet};

use camino::{Utf8Path, Utf8PathBuf};

use self::dropped_edits::{list_dropped_paths, require_confirmed_drops, save_dropped_edits};
use self::markers::{
    LABEL_PREFIX, MarkerIndex, WrittenMarkers, find_labeled_marker, read_marker_index,
    read_worktree_file, write_marker_index,
};
pub use self::revived_deletions::list_revived_paths;
use super::error::WorktreeError;
use super::file_system::is_on_disk;
use super::ignored_files::unignored_paths::IgnoreHistory;
use super::scan::ObjectStorage;
use super::state::Worktree;
use super::uncommitted_change::{build_uncommitted_change, list_dropped_published_paths};
use super::update::{CheckoutPlan, CheckoutTarget};
use crate::git::merge::MergeConflict;
use crate::messages::Result;
use crate::model::attempt::Attempt;
use crate::model::changed_file::FileStatus;
use crate::model::snapshot::SnapshotReason;
use crate::model::worktree_record::{
    ConflictKind, ConflictedPath, PendingConflict, SyncState, WorktreeRecord,
};
use crate::model::{Oid, SubtaskId};
use crate::store::{RefSnapshot, SubtaskLock};

const FILE_TYPE_MASK: u32 = 0o170_000;
const REGULAR_FILE_TYPE: u32 = 0o100_000;

pub struct MergedTree {
    /// Contains conflict markers if `conflicts` is not empty.
    pub tree: Oid,
    pub conflicts: Vec<ConflictedPath>,
}

pub struct AbortedSync {
    pub refs: RefSnapshot,
    pub changed_file_count: usize,
}

/// Applies the diff from `ancestor` to `theirs` to `ours`. The worktree's files are not changed.
pub fn merge_trees(
    worktree: &Worktree<'_>,
    ancestor: &Oid,
    ours: &Oid,
    theirs: &Oid,
) -> Result<MergedTree> {
    let git = &worktree.context.git;
    if let Some(tree) = git.merge_trees(ancestor, ours, theirs)?.into_clean_tree() {
        return Ok(MergedTree {
            tree,
            conflicts: Vec::new(),
        });
    }
    let label = format_marker_label(worktree.get_subtask_id());
    let repository_lock = worktree.context.store.locks.lock_repository()?;
    let mut outcome =
        git.merge_trees_with_labels(&repository_lock, ancestor, ours, theirs, &label)?;
    drop(repository_lock);
    // Git may report a conflict that belongs to no file. It must not count as a clean merge.
    if outcome.conflicts.is_empty() {
        outcome.conflicts.push(MergeConflict {
            path: ".".into(),
            kind: ConflictKind::Rename,
            incoming_blob: None,
        });
    }
    let marked_paths = index_written_markers(worktree, ours, &outcome.tree, &outcome.conflicts)?;
    let conflicts = build_conflicted_paths(worktree, &outcome.conflicts, &marked_paths)?;
    Ok(MergedTree {
        tree: outcome.tree,
        conflicts,
    })
}

/// Returns the label in the SubTask's conflict markers, which tells them from markers in content.
fn format_marker_label(subtask_id: &SubtaskId) -> String {
    format!("{LABEL_PREFIX}{subtask_id}")
}

/// Stores where the markers in `merged_tree` are, and returns the paths that have some. Git also reports a content
/// conflict where it wrote none: for a file's mode, or when a merge driver fails.
fn index_written_markers(
    worktree: &Worktree<'_>,
    ours: &Oid,
    merged_tree: &Oid,
    conflicts: &[MergeConflict],
) -> Result<HashSet<String>> {
    let git = &worktree.context.git;
    let conflicted_paths: HashSet<_> = conflicts.iter().map(|conflict| &conflict.path).collect();
    let mut entries = git.get_object_database().diff_trees(ours, merged_tree)?;
    entries.retain(|entry| {
        let is_regular_file = entry.file.mode & FILE_TYPE_MASK == REGULAR_FILE_TYPE;
        // A path that is not UTF-8 is stored lossily, so its file cannot be searched later.
        is_regular_file
            && entry.path.to_str().is_some()
            && conflicted_paths.contains(&entry.file.path)
    });
    let blobs: Vec<_> = entries.iter().map(|entry| &entry.file.blob).collect();
    let mut marker_index = read_marker_index(worktree);
    let mut marked_paths = HashSet::new();
    git.visit_blobs(&blobs, |index, content| {
        if let Some(markers) = WrittenMarkers::from_merged_content(content) {
            let path = &entries[index].file.path;
            marker_index.insert(path.clone(), markers);
            marked_paths.insert(path.clone());
        }
        Ok(())
    })?;
    write_marker_index(worktree, &marker_index)?;
    Ok(marked_paths)
}

/// Exports the incoming version of each file that cannot show both versions.
fn build_conflicted_paths(
    worktree: &Worktree<'_>,
    conflicts: &[MergeConflict],
    marked_paths: &HashSet<String>,
) -> Result<Vec<ConflictedPath>> {
    let context = worktree.context;
    let subtask_directory = context
        .store
        .get_subtask_directory(worktree.get_subtask_id());
    let mut conflicted_paths = Vec::new();
    let mut exported_blobs = Vec::new();
    let mut export_paths = Vec::new();
    for conflict in conflicts {
        let is_text_conflict =
            matches!(conflict.kind, ConflictKind::Content | ConflictKind::AddAdd);
        let has_markers = is_text_conflict && marked_paths.contains(&conflict.path);
        let mut incoming = None;
        if let Some(blob) = &conflict.incoming_blob
            && !has_markers
            && (is_text_conflict || conflict.kind == ConflictKind::Binary)
        {
            let file_name = Utf8Path::new(&conflict.path).file_name().unwrap_or("file");
            let directory = subtask_directory.join("incoming").join(blob.as_short_str());
            fs_err::create_dir_all(&directory)?;
            let export_path = directory.join(file_name);
            incoming = Some(export_path.to_string());
            exported_blobs.push(blob);
            export_paths.push(export_path);
        }
        conflicted_paths.push(ConflictedPath {
            path: conflict.path.clone(),
            kind: conflict.kind,
            has_markers,
            incoming,
        });
    }
    context.git.visit_blobs(&exported_blobs, |index, content| {
        Ok(fs_err::write(&export_paths[index], content)?)
    })?;
    Ok(conflicted_paths)
}

/// Lists the path and the line number of the first marker in each file that still has one from an earlier sync.
pub fn list_leftover_markers(worktree: &Worktree<'_>) -> Result<Vec<(String, usize)>> {
    let mut leftover_markers = Vec::new();
    for (path, markers) in read_marker_index(worktree) {
        let content = read_worktree_file(&worktree.get_path().join(&path))?;
        let line_number =
            find_labeled_marker(&content).or_else(|| markers.find_restored_marker(&content));
        leftover_markers.extend(line_number.map(|line_number| (path, line_number)));
    }
    Ok(leftover_markers)
}

/// Removes the resolved paths from the pending conflict, and fails if any path remains.
///
/// A path with markers is resolved once they are gone. Any other path must be in
/// `resolved_arguments`, the values of `--resolved`, which also confirm a new line that equals the separator,
/// and a path that has lost all its edits.
pub fn mark_resolved(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
    resolved_arguments: &[String],
) -> Result<RefSnapshot> {
    let context = worktree.context;
    let mut record = worktree.stored_record.value.clone();
    let Some(mut conflict) = record.conflict.take() else {
        return confirm_dropped_published_edits(worktree, subtask_lock, resolved_arguments);
    };
    let dropped_paths = list_dropped_paths(worktree, &conflict)?;
    let confirmed_paths = resolve_path_arguments(
        worktree,
        &conflict.paths,
        &dropped_paths,
        resolved_arguments,
    )?;
    conflict
        .confirmed_drops
        .extend(&confirmed_paths & &dropped_paths);
    let mut marker_index = read_marker_index(worktree);
    let mut remaining_paths = Vec::new();
    let mut resolved_paths = Vec::new();
    for conflicted in &conflict.paths {
        let is_confirmed = confirmed_paths.contains(&conflicted.path);
        if accept_if_resolved(&record, &mut marker_index, conflicted, is_confirmed)? {
            resolved_paths.push(conflicted.path.clone());
        } else {
            remaining_paths.push(conflicted.clone());
        }
    }
    if remaining_paths.is_empty() {
        require_confirmed_drops(&dropped_paths, &conflict.confirmed_drops)?;
        save_dropped_edits(
            worktree,
            subtask_lock,
            &dropped_paths,
            &conflict.previous_sync_state,
            &conflict.previous_files,
        )?;
        let tree = worktree.scan.stage_files(ObjectStorage::Repository)?.tree;
        record.uncommitted_change =
            build_uncommitted_change(&context.git, worktree.get_sync_state(), &tree)?;
    } else {
        conflict.paths = remaining_paths.clone();
        conflict.resolved_paths.extend(resolved_paths);
        record.conflict = Some(conflict);
    }
    if record != worktree.stored_record.value {
        write_marker_index(worktree, &marker_index)?;
        let expected_oid = &worktree.stored_record.oid;
        context
            .store
            .worktree_records
            .save_record(subtask_lock, record, expected_oid)?;
    }
    if !remaining_paths.is_empty() {
        return Err(WorktreeError::from_conflicts(&worktree.record, &remaining_paths).into());
    }
    context.read_refs()
}

/// Fails if published edits have been dropped since the last sync, unless `resolved_arguments` names all their paths.
fn confirm_dropped_published_edits(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
    resolved_arguments: &[String],
) -> Result<RefSnapshot> {
    let dropped_paths = list_dropped_published_paths(&worktree.record, &worktree.scan)?;
    let mut record = worktree.stored_record.value.clone();
    if let Some(change) = &mut record.uncommitted_change
        && !dropped_paths.is_empty()
        && worktree.subtask.record.is_active()
    {
        let confirmed_paths =
            resolve_path_arguments(worktree, &[], &dropped_paths, resolved_arguments)?;
        require_confirmed_drops(&dropped_paths, &confirmed_paths)?;
        save_dropped_edits(
            worktree,
            subtask_lock,
            &dropped_paths,
            &record.sync_state,
            &change.files,
        )?;
        change.paths = &change.paths - &dropped_paths;
        let worktree_records = &worktree.context.store.worktree_records;
        worktree_records.save_record(subtask_lock, record, &worktree.stored_record.oid)?;
    }
    worktree.context.read_refs()
}

/// Maps each of `arguments` to a path of `conflicts` or `dropped_paths`. An argument is relative to the worktree's
/// root, as results print it, or to the current directory.
fn resolve_path_arguments(
    worktree: &Worktree<'_>,
    conflicts: &[ConflictedPath],
    dropped_paths: &BTreeSet<String>,
    arguments: &[String],
) -> Result<BTreeSet<String>> {
    let root = worktree.get_path();
    let paths_by_location: HashMap<Utf8PathBuf, &String> = conflicts
        .iter()
        .map(|conflicted| &conflicted.path)
        .chain(dropped_paths)
        .map(|path| (root.join(path), path))
        .collect();
    let mut paths = BTreeSet::new();
    for argument in arguments {
        let matching_path = [root, &worktree.context.current_directory]
            .iter()
            .find_map(|directory| paths_by_location.get(&directory.join(argument)));
        let Some(&path) = matching_path else {
            let path = argument.clone();
            let conflicts = conflicts.to_vec();
            return Err(WorktreeError::PathNotInConflict { path, conflicts }.into());
        };
        paths.insert(path.clone());
    }
    Ok(paths)
}

/// Returns whether `conflicted` is resolved, and if so records its content as accepted in `marker_index`.
fn accept_if_resolved(
    record: &WorktreeRecord,
    marker_index: &mut MarkerIndex,
    conflicted: &ConflictedPath,
    is_confirmed: bool,
) -> Result<bool> {
    let path = &conflicted.path;
    // Git generates the name `NAME~LABEL` for a file whose path a directory has taken.
    let name_suffix = format!(
        "~{}",
        format_marker_label(&record.subtask_id).replace('/', "_")
    );
    let has_generated_name = path.contains(&name_suffix) && is_on_disk(&record.path, path);
    if has_generated_name || !(conflicted.has_markers || is_confirmed) {
        return Ok(false);
    }
    let content = read_worktree_file(&record.path.join(path))?;
    if find_labeled_marker(&content).is_some() {
        return Ok(false);
    }
    if let Some(markers) = marker_index.get_mut(path) {
        if !is_confirmed && markers.has_unlabeled_marker(&content) {
            return Ok(false);
        }
        markers.accept_resolution(&content);
    }
    Ok(true)
}

/// Restores the files from before the conflict, or after its resolution the published edits that have been dropped.
/// The current files are saved in a snapshot.
pub fn abort_sync(
    worktree: &Worktree<'_>,
    subtask_lock: &SubtaskLock,
) -> Result<Attempt<AbortedSync>> {
    let plan = match &worktree.record.conflict {
        Some(conflict) => plan_abort(worktree, conflict)?,
        None => plan_dropped_edits_restore(worktree)?,
    };
    let changed_file_count = plan.count_changed_files();
    let attempt = plan.apply(worktree, subtask_lock)?;
    Ok(attempt.map(|refs| AbortedSync {
        refs,
        changed_file_count,
    }))
}

fn plan_abort<'a>(worktree: &Worktree<'a>, conflict: &PendingConflict) -> Result<CheckoutPlan<'a>> {
    let target = CheckoutTarget {
        tree: worktree.context.git.get_tree(&conflict.previous_files)?,
        sync_state: conflict.previous_sync_state.clone(),
        conflicts: Vec::new(),
        snapshot_reason: SnapshotReason::Abort,
    };
    let mut staged = worktree.scan.stage_files(ObjectStorage::Repository)?;
    let history = IgnoreHistory::load(worktree.scan.checkout)?;
    let entries = worktree.scan.entries.iter();
    let untracked_paths: HashSet<_> = entries
        .filter(|entry| entry.is_untracked)
        .map(|entry| &entry.path)
        .collect();
    // These files were ignored before the sync, so the target lacks them. If they stayed staged,
    // the update would delete them.
    let mut kept_paths = conflict.unignored_paths.clone();
    // These files are ignored only since the sync. Unless they are staged, they collide with the target's.
    let mut restored_paths = Vec::new();
    let objects = worktree.context.git.get_object_database();
    for entry in objects.diff_trees(&staged.tree, &target.tree)? {
        match entry.file.status {
            FileStatus::Deleted
                if untracked_paths.contains(&entry.path)
                    && history.contains_path(&entry.file.path) =>
            {
                kept_paths.push(entry.file.path);
            }
            FileStatus::Added if worktree.get_path().join(&entry.file.path).is_file() => {
                restored_paths.push(entry.path)
            }
            _ => {}
        }
    }
    if !kept_paths.is_empty() || !restored_paths.is_empty() {
        staged.index.remove_paths(kept_paths)?;
        staged.index.stage_paths(
            worktree
                .scan
                .checkout
                .filter_ignored_paths(&restored_paths)?,
        )?;
        staged.tree = staged.index.write_tree()?;
    }
    CheckoutPlan::new(worktree, staged, target)
}

fn plan_dropped_edits_restore<'a>(worktree: &Worktree<'a>) -> Result<CheckoutPlan<'a>> {
    let dropped_paths = list_dropped_published_paths(&worktree.record, &worktree.scan)?;
    let change = worktree.record.uncommitted_change.as_ref();
    let Some(change) = change.filter(|_| !dropped_paths.is_empty()) else {
        return Err(WorktreeError::NoConflictToAbort.into());
    };
    let staged = worktree.scan.stage_files(ObjectStorage::Repository)?;
    let objects = worktree.context.git.get_object_database();
    let mut entries = objects.diff_trees(&staged.tree, &change.files)?;
    entries.retain(|entry| dropped_paths.contains(&entry.file.path));
    let target = CheckoutTarget {
        tree: staged.index.write_tree_with(&entries)?,
        sync_state: SyncState {
            head: worktree.scan.head.clone(),
            ..worktree.get_sync_state().clone()
        },
        conflicts: Vec::new(),
        snapshot_reason: SnapshotReason::Abort,
    };
    CheckoutPlan::new(worktree, staged, target)
}
