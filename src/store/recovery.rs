//! Restores shared refs that have vanished from the remote, as they do after a `git push --mirror`.
//!
//! A fetch prunes the local mirrors too, so the last values that matter to this clone are kept in a file. An entry
//! leaves that file only when the remote accounts for it, so an interrupted or rejected restore is repeated.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::clone_id::CloneIdentity;
use super::codec::decode_record;
use super::json_file::{read_json, write_json};
use super::ref_names::{self, ARCHIVE_REF};
use super::ref_snapshot::RefSnapshot;
use super::transaction::RecordParents;
use crate::git::refs::RefUpdate;
use crate::git::{Git, RepositoryLock};
use crate::messages::Result;
use crate::model::limits::ID_NUMBER_LIMIT;
use crate::model::records::{IdCounter, Subtask};
use crate::model::{Branch, Oid, SubtaskId};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct RefBackup {
    /// The unarchived SubTasks that this clone owns.
    subtasks: BTreeMap<SubtaskId, SubtaskBackup>,
    archive_tip: Option<Oid>,
    last_id_number: u32,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
struct SubtaskBackup {
    record: Oid,
    branch: Branch,
    /// `None` unless the SubTask is active and published.
    head: Option<Oid>,
}

impl RefBackup {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn list_subtask_ids(&self) -> Vec<SubtaskId> {
        self.subtasks.keys().cloned().collect()
    }
}

pub struct RefRecovery {
    git: Arc<Git>,
    identity: Arc<CloneIdentity>,
    backup_path: Utf8PathBuf,
}

impl RefRecovery {
    pub fn new(git: Arc<Git>, identity: Arc<CloneIdentity>) -> Self {
        let backup_path = git.get_state_directory().join("ref-backup.json");
        Self {
            git,
            identity,
            backup_path,
        }
    }

    pub fn has_backup(&self) -> bool {
        self.backup_path.exists()
    }

    /// Adds `refs` to the backup, and returns the part of the backup that `refs` has lost.
    pub fn update_backup(&self, _lock: &RepositoryLock, refs: &RefSnapshot) -> Result<RefBackup> {
        let stored_backup: Option<RefBackup> = read_json(&self.backup_path);
        let previous = stored_backup.clone().unwrap_or_default();
        let lost = self.find_lost_refs(&previous, refs)?;

        let mut backup = RefBackup {
            subtasks: lost.subtasks.clone(),
            archive_tip: lost
                .archive_tip
                .clone()
                .or(refs.find_archive_tip().cloned()),
            last_id_number: previous.last_id_number.max(read_id_number(refs)),
        };
        for subtask_id in refs.list_subtask_ids() {
            if let Some(stored) = refs.find_stored_subtask(subtask_id)
                && self.identity.is_this_clone(&stored.value.owner)
            {
                let branch = stored.value.get_branch();
                let head = refs.find_remote_head(&branch);
                let entry = SubtaskBackup {
                    record: stored.oid.clone(),
                    head: head.filter(|_| stored.value.is_active()).cloned(),
                    branch,
                };
                backup.subtasks.insert(subtask_id.clone(), entry);
            }
        }
        if stored_backup.as_ref() != Some(&backup) {
            write_json(&self.backup_path, &backup)?;
        }
        Ok(lost)
    }

    /// Omits objects that have been garbage-collected, since they cannot be restored.
    fn find_lost_refs(&self, backup: &RefBackup, refs: &RefSnapshot) -> Result<RefBackup> {
        let mut lost = RefBackup::default();
        if backup.last_id_number > read_id_number(refs) {
            lost.last_id_number = backup.last_id_number;
        }
        if let Some(previous_tip) = &backup.archive_tip {
            let is_contained = match refs.find_archive_tip() {
                Some(archive_tip) => self.git.is_ancestor(previous_tip, archive_tip)?,
                None => false,
            };
            if !is_contained && self.git.has_commit(previous_tip)? {
                lost.archive_tip = Some(previous_tip.clone());
            }
        }
        for (subtask_id, entry) in &backup.subtasks {
            let is_present = refs.find_subtask(subtask_id).is_some()
                || refs.find_record_error(subtask_id).is_some();
            if !is_present
                && !self.is_archived(refs, subtask_id)?
                && self.git.has_commit(&entry.record)?
            {
                lost.subtasks.insert(subtask_id.clone(), entry.clone());
            }
        }
        Ok(lost)
    }

    /// An entry of any format version counts.
    fn is_archived(&self, refs: &RefSnapshot, subtask_id: &SubtaskId) -> Result<bool> {
        let Some(archive_tip) = refs.find_archive_tip() else {
            return Ok(false);
        };
        let id_field = format!("\"id\":\"{subtask_id}\"");
        let entries = self
            .git
            .search_commit_messages(archive_tip, &id_field, Some(1))?;
        Ok(!entries.is_empty())
    }

    /// Returns the updates that add `lost` to the remote, whose refs are `refs`. None overwrites newer data.
    pub fn build_updates(&self, lost: &RefBackup, refs: &RefSnapshot) -> Result<Vec<RefUpdate>> {
        let mut transaction = refs.start_transaction();
        if lost.last_id_number > 0 {
            transaction.set_counter(&IdCounter {
                last_number: lost.last_id_number,
            });
        }
        let mut updates = transaction.write_commits(
            &self.git,
            self.identity.get_empty_tree()?,
            RecordParents::RecordAndHeads,
        )?;
        let build_creation = |name, oid: &Oid| RefUpdate {
            name,
            new_oid: Some(oid.clone()),
            expected_oid: None,
        };
        for (subtask_id, entry) in &lost.subtasks {
            let ref_name = ref_names::format_subtask_ref(subtask_id);
            updates.push(build_creation(ref_name, &entry.record));
            if let Some(head) = &entry.head
                && refs.find_remote_head(&entry.branch).is_none()
                && self.git.has_commit(head)?
            {
                updates.push(build_creation(entry.branch.to_ref_name(), head));
            }
        }
        if let Some(lost_tip) = &lost.archive_tip {
            updates.extend(self.build_archive_updates(lost_tip, refs)?);
        }
        Ok(updates)
    }

    /// Restores the archive that ends at `lost_tip`, and keeps the entries that the remote has gained.
    fn build_archive_updates(&self, lost_tip: &Oid, refs: &RefSnapshot) -> Result<Vec<RefUpdate>> {
        let list_entries = |tip| self.git.search_commit_messages(tip, "\"id\":", None);
        let lost_entries = list_entries(lost_tip)?;
        let mut new_tip = lost_tip.clone();
        if let Some(remote_tip) = refs.find_archive_tip()
            && !self.git.is_ancestor(remote_tip, lost_tip)?
        {
            // Searches follow first parents. The second parent shows other clones that their archive is contained.
            let empty_tree = self.identity.get_empty_tree()?;
            let known_entries: HashSet<_> = lost_entries.iter().collect();
            for entry in list_entries(remote_tip)?.into_iter().rev() {
                if !known_entries.contains(&entry) {
                    new_tip = self
                        .git
                        .write_metadata_commit(empty_tree, vec![&new_tip], entry)?;
                }
            }
            let parents = vec![&new_tip, remote_tip];
            new_tip = self
                .git
                .write_metadata_commit(empty_tree, parents, "{}".to_owned())?;
        }
        let mut updates = vec![RefUpdate {
            name: ARCHIVE_REF.to_owned(),
            new_oid: Some(new_tip),
            expected_oid: refs.find_shared_oid(ARCHIVE_REF).cloned(),
        }];

        // An owner that had not fetched since a SubTask was archived has restored it as active.
        let mut archived_ids = HashSet::new();
        for entry in &lost_entries {
            if let Ok(archived) = decode_record::<Subtask>(ARCHIVE_REF, entry)
                && let Some(stored) = refs.find_stored_subtask(&archived.id)
                && (&stored.value.owner, &stored.value.title) == (&archived.owner, &archived.title)
                && archived_ids.insert(archived.id.clone())
            {
                updates.push(RefUpdate {
                    name: ref_names::format_subtask_ref(&archived.id),
                    new_oid: None,
                    expected_oid: Some(stored.oid.clone()),
                });
            }
        }
        Ok(updates)
    }
}

/// Returns 0 if the counter is missing or invalid.
fn read_id_number(refs: &RefSnapshot) -> u32 {
    match refs.read_counter() {
        Ok(counter) if counter.last_number < ID_NUMBER_LIMIT => counter.last_number,
        _ => 0,
    }
}
