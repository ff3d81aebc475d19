//! A set of changes to shared records and branches, which is pushed atomically.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::encode_readable_record;
use super::ref_names::{self, ARCHIVE_REF, COUNTER_REF, DELIVERY_REF, MERGE_LEASE_REF, QUEUE_REF};
use super::ref_snapshot::RefSnapshot;
use crate::git::Git;
use crate::git::commits::MetadataCommit;
use crate::git::refs::RefUpdate;
use crate::messages::Result;
use crate::model::delivery::DeliveryRecord;
use crate::model::merge_queue::QueueRecord;
use crate::model::records::{IdCounter, MergeLeaseRecord, Subtask};
use crate::model::{Branch, Oid, SubtaskId};

impl RefSnapshot {
    /// The transaction commits only if each ref that it changes still has its value in this snapshot.
    pub fn start_transaction(&self) -> Transaction<'_> {
        Transaction {
            base_refs: self,
            record_writes: Vec::new(),
            ref_updates: Vec::new(),
            archived_subtasks: Vec::new(),
        }
    }
}

#[must_use]
pub struct Transaction<'a> {
    base_refs: &'a RefSnapshot,
    record_writes: Vec<RecordWrite>,
    /// The updates that need no new commit: branches and deletions.
    ref_updates: Vec<RefUpdate>,
    archived_subtasks: Vec<Subtask>,
}

struct RecordWrite {
    ref_name: String,
    /// An error fails the whole transaction.
    message: Result<String>,
    expected_oid: Option<Oid>,
    /// The record that this one replaces, if the ref keeps its history.
    previous_record: Option<Oid>,
    /// Branch heads, which stay reachable as parents of the record's commit.
    retained_heads: Vec<Oid>,
}

/// Which parents the commit of a record gets.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum RecordParents {
    RecordAndHeads,
    RecordOnly,
}

impl<'a> Transaction<'a> {
    pub fn get_base_refs(&self) -> &'a RefSnapshot {
        self.base_refs
    }

    pub fn is_empty(&self) -> bool {
        self.record_writes.is_empty() && self.ref_updates.is_empty()
    }

    pub fn set_subtask(&mut self, subtask: &Subtask) {
        let expected_oid = self.find_subtask_oid(&subtask.id);
        // With the previous record and the published head as parents, every head ever published stays reachable.
        let mut retained_heads = Vec::new();
        if let Some(published_head) = subtask.get_published_head() {
            retained_heads.push(published_head.clone());
            // This parent shows git which objects the remote has, so that a restack does not upload its files again.
            if let Some(replaced_head) = self.base_refs.find_remote_head(&subtask.get_branch()) {
                retained_heads.push(replaced_head.clone());
            }
        }
        let ref_name = ref_names::format_subtask_ref(&subtask.id);
        self.add_record_write(RecordWrite {
            message: encode_readable_record(&ref_name, subtask),
            ref_name,
            previous_record: expected_oid.clone(),
            expected_oid,
            retained_heads,
        });
    }

    /// Moves a finished SubTask from the refs that every command reads to the archive.
    pub fn archive_subtask(&mut self, subtask: Subtask) {
        let ref_name = ref_names::format_subtask_ref(&subtask.id);
        self.record_writes
            .retain(|write| write.ref_name != ref_name);
        self.ref_updates.push(RefUpdate {
            name: ref_name,
            new_oid: None,
            expected_oid: self.find_subtask_oid(&subtask.id),
        });
        self.archived_subtasks.push(subtask);
    }

    pub fn set_counter(&mut self, counter: &IdCounter) {
        self.set_shared_record(COUNTER_REF, counter);
    }

    /// Writes the id counter with its current value. Every change of parent does this, so that two concurrent changes
    /// conflict and cannot form a cycle together.
    pub fn rewrite_counter(&mut self) {
        self.set_counter(&self.base_refs.read_counter().unwrap_or_default());
    }

    pub fn set_merge_lease(&mut self, merge_lease: &MergeLeaseRecord) {
        self.set_shared_record(MERGE_LEASE_REF, merge_lease);
    }

    /// `retained_heads` stay reachable from the record.
    pub fn set_queue_record(&mut self, record: &QueueRecord) {
        self.set_shared_record(QUEUE_REF, record);
    }

    pub fn set_delivery(&mut self, delivery: &DeliveryRecord, retained_heads: Vec<Oid>) {
        self.add_record_write(RecordWrite {
            ref_name: DELIVERY_REF.to_owned(),
            message: encode_readable_record(DELIVERY_REF, delivery),
            expected_oid: self.base_refs.find_shared_oid(DELIVERY_REF).cloned(),
            previous_record: None,
            retained_heads,
        });
    }

    pub fn set_branch(&mut self, branch: &Branch, new_head: &Oid) {
        self.update_branch(branch, Some(new_head));
    }

    pub fn delete_branch(&mut self, branch: &Branch) {
        self.update_branch(branch, None);
    }

    /// Writes the commits of the records and archive entries, and returns the updates to push.
    pub(super) fn write_commits(
        &self,
        git: &Git,
        empty_tree: &Oid,
        record_parents: RecordParents,
    ) -> Result<Vec<RefUpdate>> {
        let timestamp_seconds = jiff::Timestamp::now().as_second();
        let mut commits = Vec::new();
        for write in &self.record_writes {
            let mut parents: Vec<_> = write.previous_record.iter().collect();
            if record_parents == RecordParents::RecordAndHeads {
                parents.extend(&write.retained_heads);
            }
            commits.push(MetadataCommit {
                tree: empty_tree,
                parents,
                message: write.message.clone()?,
                timestamp_seconds,
            });
        }
        let commit_oids = git.write_metadata_commits(&commits)?;

        let mut updates = Vec::new();
        for (write, commit_oid) in self.record_writes.iter().zip(commit_oids) {
            updates.push(RefUpdate {
                name: write.ref_name.clone(),
                new_oid: Some(commit_oid),
                expected_oid: write.expected_oid.clone(),
            });
        }
        updates.extend_from_slice(&self.ref_updates);
        if !self.archived_subtasks.is_empty() {
            let mut archive_tip = self.base_refs.find_archive_tip().cloned();
            for subtask in &self.archived_subtasks {
                let parents = archive_tip.iter().collect();
                archive_tip = Some(git.write_metadata_commit(
                    empty_tree,
                    parents,
                    encode_readable_record(ARCHIVE_REF, subtask)?,
                )?);
            }
            updates.push(RefUpdate {
                name: ARCHIVE_REF.to_owned(),
                new_oid: archive_tip,
                expected_oid: self.base_refs.find_shared_oid(ARCHIVE_REF).cloned(),
            });
        }
        Ok(updates)
    }

    fn update_branch(&mut self, branch: &Branch, new_head: Option<&Oid>) {
        let expected_head = self.base_refs.find_remote_head(branch);
        if new_head != expected_head {
            self.ref_updates.push(RefUpdate {
                name: branch.to_ref_name(),
                new_oid: new_head.cloned(),
                expected_oid: expected_head.cloned(),
            });
        }
    }

    fn set_shared_record(&mut self, ref_name: &str, record: &(impl Serialize + DeserializeOwned)) {
        self.add_record_write(RecordWrite {
            ref_name: ref_name.to_owned(),
            message: encode_readable_record(ref_name, record),
            expected_oid: self.base_refs.find_shared_oid(ref_name).cloned(),
            previous_record: None,
            retained_heads: Vec::new(),
        });
    }

    /// Replaces an earlier write to the same ref.
    fn add_record_write(&mut self, new_write: RecordWrite) {
        self.record_writes
            .retain(|write| write.ref_name != new_write.ref_name);
        self.record_writes.push(new_write);
    }

    fn find_subtask_oid(&self, subtask_id: &SubtaskId) -> Option<Oid> {
        self.base_refs
            .find_stored_subtask(subtask_id)
            .map(|stored| stored.oid.clone())
    }
}
