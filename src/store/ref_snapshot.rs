//! An immutable view of this clone's refs and the records in them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use serde::de::DeserializeOwned;

use super::codec::decode_record;
use super::error::StoreError;
use super::policy::LoadedPolicy;
use super::ref_names::{
    self, ARCHIVE_REF, COUNTER_REF, DELIVERY_REF, LOCAL_HEADS_PREFIX, MERGE_LEASE_REF, QUEUE_REF,
    REMOTE_HEADS_PREFIX, SHARED_PREFIX, SUBTASKS_PREFIX, WORKTREE_RECORDS_PREFIX,
};
use crate::git::refs::Ref;
use crate::messages::{Error, Result};
use crate::model::delivery::DeliveryRecord;
use crate::model::merge_queue::QueueRecord;
use crate::model::policy::Policy;
use crate::model::records::{IdCounter, MergeLeaseRecord, Subtask};
use crate::model::worktree_record::WorktreeRecord;
use crate::model::{Branch, Oid, SubtaskId};

/// A record and its commit. The next write to the record must name `oid` as the expected value.
#[derive(Clone, Debug)]
pub struct Stored<T> {
    pub value: T,
    pub oid: Oid,
}

/// Cloning it only increments reference counts.
#[derive(Clone)]
pub struct RefSnapshot {
    trunk_tip: Option<Oid>,
    policy: Arc<LoadedPolicy>,
    index: Arc<RefIndex>,
}

impl RefSnapshot {
    pub(super) fn new(refs: Vec<Ref>, trunk_tip: Option<Oid>, policy: Arc<LoadedPolicy>) -> Self {
        let mut index = RefIndex::default();
        for git_ref in refs {
            index.insert_ref(git_ref);
        }
        Self {
            trunk_tip,
            policy,
            index: Arc::new(index),
        }
    }

    /// The remote trunk as last fetched. The local trunk branch is never read.
    pub fn require_trunk_tip(&self) -> Result<&Oid> {
        Ok(self.trunk_tip.as_ref().ok_or(StoreError::TrunkNotFetched)?)
    }

    pub fn get_loaded_policy(&self) -> &Arc<LoadedPolicy> {
        &self.policy
    }

    pub fn get_policy(&self) -> &Policy {
        &self.policy.policy
    }

    /// Does not search the archive.
    pub fn find_subtask(&self, subtask_id: &SubtaskId) -> Option<&Subtask> {
        self.find_stored_subtask(subtask_id)
            .map(|stored| &stored.value)
    }

    pub fn find_stored_subtask(&self, subtask_id: &SubtaskId) -> Option<&Stored<Subtask>> {
        self.index.subtasks.get(subtask_id)
    }

    /// The SubTasks that are not archived, in id order. Those with an outcome await cleanup or delivery.
    pub fn list_subtasks(&self) -> impl ExactSizeIterator<Item = &Subtask> {
        self.index.subtasks.values().map(|stored| &stored.value)
    }

    pub fn list_subtask_ids(&self) -> impl ExactSizeIterator<Item = &SubtaskId> {
        self.index.subtasks.keys()
    }

    /// The active SubTasks whose parent is `parent_id`.
    pub fn list_children(&self, parent_id: &SubtaskId) -> impl Iterator<Item = &Subtask> {
        self.list_subtasks().filter(move |subtask| {
            subtask.is_active() && subtask.parent.as_ref() == Some(parent_id)
        })
    }

    /// The parent, the grandparent and so on. Forged records can form a cycle, so the list ends before a repeated id.
    pub fn list_ancestor_ids(&self, subtask_id: &SubtaskId) -> Vec<&SubtaskId> {
        let mut ancestor_ids = Vec::new();
        let mut current_id = subtask_id;
        while let Some(subtask) = self.find_subtask(current_id)
            && let Some(parent_id) = &subtask.parent
            && !ancestor_ids.contains(&parent_id)
        {
            ancestor_ids.push(parent_id);
            current_id = parent_id;
        }
        ancestor_ids
    }

    pub fn find_worktree_record(&self, subtask_id: &SubtaskId) -> Option<&WorktreeRecord> {
        self.find_stored_worktree_record(subtask_id)
            .map(|stored| &stored.value)
    }

    pub fn find_stored_worktree_record(
        &self,
        subtask_id: &SubtaskId,
    ) -> Option<&Stored<WorktreeRecord>> {
        self.index.worktree_records.get(subtask_id)
    }

    /// In id order.
    pub fn list_worktree_records(&self) -> impl ExactSizeIterator<Item = &WorktreeRecord> {
        self.index
            .worktree_records
            .values()
            .map(|stored| &stored.value)
    }

    /// The errors of the SubTask and worktree records that could not be decoded.
    pub fn list_unreadable_records(&self) -> impl ExactSizeIterator<Item = &Error> {
        self.index.record_errors.values()
    }

    pub fn find_record_error(&self, subtask_id: &SubtaskId) -> Option<&Error> {
        self.index.record_errors.get(subtask_id.as_str())
    }

    pub fn find_remote_head(&self, branch: &Branch) -> Option<&Oid> {
        self.index.remote_heads.get(branch.as_str())
    }

    pub fn find_local_head(&self, branch: &Branch) -> Option<&Oid> {
        self.index.local_heads.get(branch.as_str())
    }

    /// The names that a new SubTask id must avoid: those of records, readable or not, and of branches.
    pub fn list_names_in_use(&self) -> BTreeSet<&str> {
        let index = &self.index;
        let mut names = BTreeSet::new();
        names.extend(index.subtasks.keys().map(SubtaskId::as_str));
        names.extend(index.worktree_records.keys().map(SubtaskId::as_str));
        // While a ref `ID/x` exists, git cannot create the ref `ID`.
        names.extend(
            index
                .record_errors
                .keys()
                .filter_map(|key| key.split('/').next()),
        );
        for branch_name in index.remote_heads.keys().chain(index.local_heads.keys()) {
            names.insert(ref_names::get_id_component(branch_name));
        }
        names
    }

    pub fn read_counter(&self) -> Result<IdCounter> {
        self.read_shared_record(COUNTER_REF)
    }

    pub fn read_merge_lease(&self) -> Result<MergeLeaseRecord> {
        self.read_shared_record(MERGE_LEASE_REF)
    }

    /// The record is only a hint, so one that cannot be decoded is empty.
    pub fn get_queue_record(&self) -> &QueueRecord {
        &self.index.queue_record
    }

    /// The merge queue's batch branches on the remote with their tips, in name order.
    pub fn list_batch_heads(&self) -> Vec<(Branch, &Oid)> {
        let remote_heads = self.index.remote_heads.iter();
        let mut heads: Vec<(Branch, &Oid)> = remote_heads
            .filter_map(|(name, tip)| Some((name.parse().ok().filter(Branch::is_batch)?, tip)))
            .collect();
        heads.sort_by(|(left, _), (right, _)| left.as_str().cmp(right.as_str()));
        heads
    }

    pub fn read_delivery(&self) -> Result<DeliveryRecord> {
        self.read_shared_record(DELIVERY_REF)
    }

    /// Returns the default if the ref does not exist.
    fn read_shared_record<T: DeserializeOwned + Default>(&self, ref_name: &str) -> Result<T> {
        match self.index.shared_refs.get(ref_name) {
            Some(shared_ref) => decode_record(ref_name, &shared_ref.message),
            None => Ok(T::default()),
        }
    }

    pub(super) fn find_shared_oid(&self, ref_name: &str) -> Option<&Oid> {
        self.index
            .shared_refs
            .get(ref_name)
            .map(|shared_ref| &shared_ref.oid)
    }

    /// The newest archive entry. Also `None` if the archive ref points to something other than a commit.
    pub(super) fn find_archive_tip(&self) -> Option<&Oid> {
        let archive_ref = self.index.shared_refs.get(ARCHIVE_REF)?;
        archive_ref.tree.is_some().then_some(&archive_ref.oid)
    }

    /// The refs that earlier fetches created. Negotiating with snapshots, notes and users' branches too would add
    /// round trips to a fetch, and a walk through trunk's history down to the oldest of them.
    pub(super) fn list_negotiation_tips(&self) -> Vec<String> {
        let Some(trunk_tip) = &self.trunk_tip else {
            return Vec::new();
        };
        let ref_counts = [
            (SUBTASKS_PREFIX, self.index.subtasks.len()),
            (SHARED_PREFIX, self.index.shared_refs.len()),
            (REMOTE_HEADS_PREFIX, self.index.remote_heads.len()),
        ];
        let mut tips = Vec::new();
        for (prefix, ref_count) in ref_counts {
            if ref_count > 0 {
                tips.push(format!("{prefix}*"));
            }
        }
        tips.push(trunk_tip.to_string());
        tips
    }
}

#[derive(Default)]
struct RefIndex {
    subtasks: BTreeMap<SubtaskId, Stored<Subtask>>,
    worktree_records: BTreeMap<SubtaskId, Stored<WorktreeRecord>>,
    /// By ref name without its prefix, which need not be a valid id.
    record_errors: BTreeMap<String, Error>,
    /// By full ref name.
    shared_refs: HashMap<String, Ref>,
    queue_record: QueueRecord,
    /// By branch name.
    remote_heads: HashMap<String, Oid>,
    local_heads: HashMap<String, Oid>,
}

impl RefIndex {
    fn insert_ref(&mut self, git_ref: Ref) {
        if let Some(key) = git_ref.name.strip_prefix(SUBTASKS_PREFIX) {
            let insert_result =
                insert_record(&mut self.subtasks, &git_ref, key, |subtask| &subtask.id);
            self.record_error(key, insert_result);
        } else if let Some(key) = git_ref.name.strip_prefix(WORKTREE_RECORDS_PREFIX) {
            let insert_result =
                insert_record(&mut self.worktree_records, &git_ref, key, |record| {
                    &record.subtask_id
                });
            self.record_error(key, insert_result);
        } else if git_ref.name.starts_with(SHARED_PREFIX) {
            if git_ref.name == QUEUE_REF {
                self.queue_record = decode_record(QUEUE_REF, &git_ref.message).unwrap_or_default();
            }
            self.shared_refs.insert(git_ref.name.clone(), git_ref);
        } else if let Some(branch_name) = git_ref.name.strip_prefix(REMOTE_HEADS_PREFIX) {
            self.remote_heads
                .insert(branch_name.to_owned(), git_ref.oid);
        } else if let Some(branch_name) = git_ref.name.strip_prefix(LOCAL_HEADS_PREFIX) {
            self.local_heads.insert(branch_name.to_owned(), git_ref.oid);
        }
    }

    fn record_error(&mut self, key: &str, insert_result: Result<()>) {
        if let Err(error) = insert_result {
            self.record_errors.insert(key.to_owned(), error);
        }
    }
}

/// Decodes the record in `git_ref` and adds it to `records` if its id is `expected_id`.
fn insert_record<T: DeserializeOwned>(
    records: &mut BTreeMap<SubtaskId, Stored<T>>,
    git_ref: &Ref,
    expected_id: &str,
    get_id: fn(&T) -> &SubtaskId,
) -> Result<()> {
    let value = decode_record(&git_ref.name, &git_ref.message)?;
    let subtask_id = get_id(&value).clone();
    if subtask_id.as_str() != expected_id {
        return Err(StoreError::RecordIdMismatch {
            ref_name: git_ref.name.clone(),
            subtask_id,
        }
        .into());
    }
    records.insert(
        subtask_id,
        Stored {
            value,
            oid: git_ref.oid.clone(),
        },
    );
    Ok(())
}
