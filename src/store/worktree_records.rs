//! This clone's records of its worktrees. `expected_oid` is always the record commit that a write replaces.

use std::sync::Arc;

use super::clone_id::CloneIdentity;
use super::codec::encode_readable_record;
use super::locks::{LockManager, SubtaskLock};
use super::ref_snapshot::{RefSnapshot, Stored};
use super::{ref_names, snapshots, subtask_files};
use crate::git::Git;
use crate::git::commits::MetadataCommit;
use crate::git::refs::RefUpdate;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::worktree_record::{ProvisioningStage, WorktreeRecord};

/// A move of the worktree's local branch, applied atomically with the record.
#[derive(Clone, Copy)]
pub struct BranchUpdate<'a> {
    /// `None` if the branch does not exist.
    pub expected_head: Option<&'a Oid>,
    pub new_head: &'a Oid,
}

pub struct WorktreeRecords {
    git: Arc<Git>,
    locks: Arc<LockManager>,
    identity: Arc<CloneIdentity>,
}

impl WorktreeRecords {
    pub(super) fn new(
        git: Arc<Git>,
        locks: Arc<LockManager>,
        identity: Arc<CloneIdentity>,
    ) -> Self {
        Self {
            git,
            locks,
            identity,
        }
    }

    pub fn save_record(
        &self,
        subtask_lock: &SubtaskLock,
        record: WorktreeRecord,
        expected_oid: &Oid,
    ) -> Result<Stored<WorktreeRecord>> {
        let draft = self.write_record_commit(record)?;
        self.update_ref(subtask_lock, &draft, expected_oid, None)?;
        Ok(draft)
    }

    /// `expected_oid` is `None` if the SubTask has no worktree record.
    pub fn save_record_with_branch(
        &self,
        subtask_lock: &SubtaskLock,
        record: WorktreeRecord,
        expected_oid: Option<&Oid>,
        branch_update: BranchUpdate<'_>,
    ) -> Result<Stored<WorktreeRecord>> {
        let draft = self.write_record_commit(record)?;
        self.update_refs(subtask_lock, &draft, expected_oid, Some(branch_update))?;
        Ok(draft)
    }

    /// Writes the commit only. No ref points to it until [`Self::update_ref`].
    pub fn write_record_commit(&self, record: WorktreeRecord) -> Result<Stored<WorktreeRecord>> {
        let [draft] = self.write_record_commits([record])?;
        Ok(draft)
    }

    /// Like [`Self::write_record_commit`], with one git process for all of `records`.
    pub fn write_record_commits<const COUNT: usize>(
        &self,
        records: [WorktreeRecord; COUNT],
    ) -> Result<[Stored<WorktreeRecord>; COUNT]> {
        let empty_tree = self.identity.get_empty_tree()?;
        let timestamp_seconds = jiff::Timestamp::now().as_second();
        let mut commits = Vec::new();
        for record in &records {
            let ref_name = ref_names::format_worktree_record_ref(&record.subtask_id);
            commits.push(MetadataCommit {
                tree: empty_tree,
                parents: record.list_referenced_commits(),
                message: encode_readable_record(&ref_name, record)?,
                timestamp_seconds,
            });
        }
        let commit_oids = self.git.write_metadata_commits(&commits)?;
        Ok(std::array::from_fn(|index| Stored {
            value: records[index].clone(),
            oid: commit_oids[index].clone(),
        }))
    }

    pub fn update_ref(
        &self,
        subtask_lock: &SubtaskLock,
        draft: &Stored<WorktreeRecord>,
        expected_oid: &Oid,
        branch_update: Option<BranchUpdate<'_>>,
    ) -> Result<()> {
        self.update_refs(subtask_lock, draft, Some(expected_oid), branch_update)
    }

    /// Deletes what remains of a removed worktree: its record, registration, branch, cached files and `sync` snapshots.
    /// The branch must still have its value in `refs`.
    pub fn delete_record(
        &self,
        subtask_lock: &SubtaskLock,
        refs: &RefSnapshot,
        stored_record: &Stored<WorktreeRecord>,
    ) -> Result<()> {
        let WorktreeRecord {
            subtask_id,
            branch,
            path,
            ..
        } = &stored_record.value;
        debug_assert_eq!(subtask_lock.get_subtask_id(), subtask_id);
        let mut deletions = vec![RefUpdate {
            name: branch.to_ref_name(),
            new_oid: None,
            expected_oid: refs.find_local_head(branch).cloned(),
        }];
        deletions.extend(snapshots::list_sync_snapshot_deletions(
            &self.git, subtask_id,
        )?);
        deletions.push(RefUpdate {
            name: ref_names::format_worktree_record_ref(subtask_id),
            new_oid: None,
            expected_oid: Some(stored_record.oid.clone()),
        });

        let repository_lock = self.locks.lock_repository()?;
        self.git.unregister_worktree(&repository_lock, path)?;
        subtask_files::remove_subtask_directory(&self.git.get_state_directory(), subtask_id);
        self.git.update_refs(&repository_lock, &deletions)
    }

    fn update_refs(
        &self,
        subtask_lock: &SubtaskLock,
        draft: &Stored<WorktreeRecord>,
        expected_oid: Option<&Oid>,
        branch_update: Option<BranchUpdate<'_>>,
    ) -> Result<()> {
        let record = &draft.value;
        debug_assert_eq!(subtask_lock.get_subtask_id(), &record.subtask_id);
        let mut updates = Vec::new();
        if let Some(BranchUpdate {
            expected_head,
            new_head,
        }) = branch_update
            && expected_head != Some(new_head)
        {
            updates.push(RefUpdate {
                name: record.branch.to_ref_name(),
                new_oid: Some(new_head.clone()),
                expected_oid: expected_head.cloned(),
            });
        }
        updates.push(RefUpdate {
            name: ref_names::format_worktree_record_ref(&record.subtask_id),
            new_oid: Some(draft.oid.clone()),
            expected_oid: expected_oid.cloned(),
        });
        let repository_lock = self.locks.lock_repository()?;
        self.git.update_refs(&repository_lock, &updates)
    }
}

/// Whether the worktree's checkout has finished and its directory still exists.
pub fn is_worktree_usable(record: &WorktreeRecord) -> bool {
    record.stage > ProvisioningStage::Checkout && record.path.join(".git").exists()
}
