//! Snapshots: commits that save a worktree's files before they are overwritten or removed.

use std::collections::HashSet;
use std::sync::Arc;

use super::codec::{decode_record, encode_readable_record};
use super::locks::{LockManager, SubtaskLock};
use super::ref_names::{self, SNAPSHOTS_PREFIX};
use super::ref_snapshot::Stored;
use crate::git::Git;
use crate::git::refs::RefUpdate;
use crate::git::status::IndexFlaggedFile;
use crate::messages::Result;
use crate::model::records::Subtask;
use crate::model::snapshot::{FileSnapshotRecord, SnapshotReason};
use crate::model::worktree_record::HiddenFileRecord;
use crate::model::{Oid, SubtaskId};

/// Keeps a snapshot's record below the size limit of records.
const MAX_HIDDEN_FILES: usize = 1000;

/// A commit of `tree` whose parents are `head` and `base`.
pub struct NewSnapshot<'a> {
    pub subtask: &'a Subtask,
    pub base: &'a Oid,
    pub head: &'a Oid,
    pub tree: &'a Oid,
    pub hidden_files: &'a [IndexFlaggedFile],
    pub reason: SnapshotReason,
}

pub struct FileSnapshotStore {
    git: Arc<Git>,
    locks: Arc<LockManager>,
}

impl FileSnapshotStore {
    pub(super) fn new(git: Arc<Git>, locks: Arc<LockManager>) -> Self {
        Self { git, locks }
    }

    /// Writes the snapshot's commit and its ref, and returns the commit.
    pub fn create_snapshot(
        &self,
        subtask_lock: &SubtaskLock,
        snapshot: NewSnapshot<'_>,
    ) -> Result<Oid> {
        debug_assert_eq!(subtask_lock.get_subtask_id(), &snapshot.subtask.id);
        let commit = self.write_snapshot_commit(snapshot)?;
        self.update_ref(subtask_lock, &commit)?;
        Ok(commit)
    }

    /// Writes the commit only. No ref points to it until [`Self::update_ref`].
    pub fn write_snapshot_commit(&self, snapshot: NewSnapshot<'_>) -> Result<Oid> {
        let NewSnapshot {
            subtask,
            base,
            head,
            tree,
            hidden_files,
            reason,
        } = snapshot;
        let record = FileSnapshotRecord {
            subtask: subtask.id.clone(),
            task: subtask.task.clone(),
            change_type: subtask.change_type,
            title: subtask.title.clone(),
            base: base.clone(),
            reason,
            created_at: jiff::Timestamp::now(),
            hidden_files: self.list_hidden_edits(hidden_files, head, tree)?,
        };
        let message = encode_readable_record(ref_names::SNAPSHOTS_PREFIX, &record)?;
        self.git
            .write_metadata_commit(tree, vec![head, base], message)
    }

    /// Returns those of `hidden_files` that differ between `head` and `tree`.
    fn list_hidden_edits(
        &self,
        hidden_files: &[IndexFlaggedFile],
        head: &Oid,
        tree: &Oid,
    ) -> Result<Vec<HiddenFileRecord>> {
        if hidden_files.is_empty() {
            return Ok(Vec::new());
        }
        let edits = self.git.get_object_database().diff_trees(head, tree)?;
        let edited_paths: HashSet<_> = edits.iter().map(|entry| &entry.path).collect();
        let edited_files = hidden_files
            .iter()
            .filter(|file| edited_paths.contains(&file.path));
        Ok(edited_files
            .take(MAX_HIDDEN_FILES)
            .map(Into::into)
            .collect())
    }

    pub fn update_ref(&self, subtask_lock: &SubtaskLock, commit: &Oid) -> Result<()> {
        let update = RefUpdate {
            name: ref_names::format_snapshot_ref(
                subtask_lock.get_subtask_id(),
                get_snapshot_name(commit),
            ),
            new_oid: Some(commit.clone()),
            expected_oid: None,
        };
        let repository_lock = self.locks.lock_repository()?;
        self.git.update_refs(&repository_lock, &[update])
    }

    /// Oldest first.
    pub fn list_snapshots(&self) -> Result<Vec<Stored<FileSnapshotRecord>>> {
        read_snapshots(&self.git, SNAPSHOTS_PREFIX.to_owned())
    }

    /// Oldest first.
    pub fn list_subtask_snapshots(
        &self,
        subtask_id: &SubtaskId,
    ) -> Result<Vec<Stored<FileSnapshotRecord>>> {
        read_snapshots(&self.git, ref_names::format_snapshot_prefix(subtask_id))
    }
}

/// A snapshot's name is its abbreviated commit id.
pub fn get_snapshot_name(commit: &Oid) -> &str {
    commit.as_short_str()
}

/// The updates that delete the snapshots that `sync` made for the SubTask.
pub(super) fn list_sync_snapshot_deletions(
    git: &Git,
    subtask_id: &SubtaskId,
) -> Result<Vec<RefUpdate>> {
    let deletions = read_snapshots(git, ref_names::format_snapshot_prefix(subtask_id))?
        .into_iter()
        .filter(|snapshot| snapshot.value.reason == SnapshotReason::Sync)
        .map(|snapshot| RefUpdate {
            name: ref_names::format_snapshot_ref(subtask_id, get_snapshot_name(&snapshot.oid)),
            new_oid: None,
            expected_oid: Some(snapshot.oid),
        });
    Ok(deletions.collect())
}

/// Skips invalid records.
fn read_snapshots(git: &Git, ref_prefix: String) -> Result<Vec<Stored<FileSnapshotRecord>>> {
    let mut snapshots: Vec<Stored<FileSnapshotRecord>> = Vec::new();
    for snapshot_ref in git.list_refs(&[ref_prefix])? {
        if let Ok(value) = decode_record(&snapshot_ref.name, &snapshot_ref.message) {
            snapshots.push(Stored {
                value,
                oid: snapshot_ref.oid,
            });
        }
    }
    snapshots.sort_by_key(|snapshot| snapshot.value.created_at);
    Ok(snapshots)
}
