//! Finished SubTasks: one chain of commits under a single ref, so that their number does not slow a fetch or a push.

use std::collections::HashSet;
use std::sync::Arc;

use serde::Deserialize;

use super::codec::decode_record;
use super::error::StoreError;
use super::ref_names::ARCHIVE_REF;
use super::ref_snapshot::RefSnapshot;
use crate::git::Git;
use crate::messages::Result;
use crate::model::records::Subtask;
use crate::model::{Oid, SubtaskId, TaskId};

pub struct Archive {
    git: Arc<Git>,
}

impl Archive {
    pub(super) fn new(git: Arc<Git>) -> Self {
        Self { git }
    }

    /// Looks in `refs` first, then in the archive. Fails if the SubTask's record is unreadable.
    pub fn find_subtask(
        &self,
        refs: &RefSnapshot,
        subtask_id: &SubtaskId,
    ) -> Result<Option<Subtask>> {
        if let Some(error) = refs.find_record_error(subtask_id) {
            return Err(error.clone());
        }
        if let Some(subtask) = refs.find_subtask(subtask_id) {
            return Ok(Some(subtask.clone()));
        }
        let candidates =
            self.search_subtasks(refs, &format!("\"id\":\"{subtask_id}\""), Some(1))?;
        Ok(candidates
            .into_iter()
            .find(|subtask| subtask.id == *subtask_id))
    }

    pub fn require_subtask(&self, refs: &RefSnapshot, subtask_id: &SubtaskId) -> Result<Subtask> {
        self.find_subtask(refs, subtask_id)?.ok_or_else(|| {
            StoreError::SubtaskNotFound {
                subtask_id: subtask_id.clone(),
            }
            .into()
        })
    }

    /// Every SubTask of the Task, archived or not, in id order.
    pub fn list_task_subtasks(&self, refs: &RefSnapshot, task_id: &TaskId) -> Result<Vec<Subtask>> {
        // Git ignores the case of ASCII letters only, so the search ends before any other character.
        let field = format!("\"task\":\"{task_id}\"");
        let search_text: String = field.chars().take_while(char::is_ascii).collect();
        let archived_subtasks = self.search_subtasks(refs, &search_text, None)?;
        let mut subtasks: Vec<Subtask> = refs
            .list_subtasks()
            .cloned()
            .chain(archived_subtasks)
            .filter(|subtask| subtask.task == *task_id)
            .collect();
        // The sort is stable, so a record in `refs` takes precedence over an archive entry with the same id.
        subtasks.sort_by(|left, right| left.id.cmp(&right.id));
        subtasks.dedup_by(|left, right| left.id == right.id);
        Ok(subtasks)
    }

    /// The SubTasks that were merged as one of `commits`, and are only in the archive.
    pub fn list_merged_as(
        &self,
        refs: &RefSnapshot,
        commits: &HashSet<&Oid>,
    ) -> Result<Vec<Subtask>> {
        let search_text = match Vec::from_iter(commits).as_slice() {
            [] => return Ok(Vec::new()),
            [commit] => commit.to_string(),
            _ => "\"kind\":\"merged\"".to_owned(),
        };
        let mut subtasks = self.search_subtasks(refs, &search_text, None)?;
        let mut listed_ids = HashSet::new();
        subtasks.retain(|subtask| {
            subtask
                .get_merge_commit()
                .is_some_and(|commit| commits.contains(commit))
                && refs.find_subtask(&subtask.id).is_none()
                && listed_ids.insert(subtask.id.clone())
        });
        Ok(subtasks)
    }

    pub fn find_merged_as(&self, refs: &RefSnapshot, commit: &Oid) -> Result<Option<Subtask>> {
        let mut subtasks = self.list_subtasks_naming(refs, commit)?.into_iter();
        Ok(subtasks.find(|subtask| subtask.get_merge_commit() == Some(commit)))
    }

    /// Finds a merged revert of `original` that has not been reverted itself.
    pub fn find_revert_id(
        &self,
        refs: &RefSnapshot,
        original: &Subtask,
    ) -> Result<Option<SubtaskId>> {
        let Some(commit) = original.get_merge_commit() else {
            return Ok(None);
        };
        for subtask in self.list_subtasks_naming(refs, commit)? {
            // A revert has a higher id than its original, which ends the recursion whatever the records say.
            if subtask.reverted_commit.as_ref() == Some(commit)
                && subtask.id.get_number() > original.id.get_number()
                && subtask.get_merge_commit().is_some()
                && self.find_revert_id(refs, &subtask)?.is_none()
            {
                return Ok(Some(subtask.id));
            }
        }
        Ok(None)
    }

    /// Lists the SubTasks that were merged as `commit` or revert it, and possibly others.
    fn list_subtasks_naming(&self, refs: &RefSnapshot, commit: &Oid) -> Result<Vec<Subtask>> {
        let mut subtasks = self.search_subtasks(refs, commit.as_str(), None)?;
        let current_subtasks = refs.list_subtasks().filter(|subtask| {
            [subtask.get_merge_commit(), subtask.reverted_commit.as_ref()].contains(&Some(commit))
        });
        subtasks.extend(current_subtasks.cloned());
        Ok(subtasks)
    }

    /// The highest archived id number, or 0, for restoring a lost counter. Entries of any format version count.
    pub fn find_highest_number(&self, refs: &RefSnapshot) -> Result<u32> {
        #[derive(Deserialize)]
        struct IdField {
            id: SubtaskId,
        }
        let highest_number = self
            .search_entries(refs, "\"id\":", None)?
            .iter()
            .filter_map(|entry| serde_json::from_str::<IdField>(entry).ok())
            .map(|entry| entry.id.get_number())
            .max();
        Ok(highest_number.unwrap_or_default())
    }

    /// Skips invalid entries.
    fn search_subtasks(
        &self,
        refs: &RefSnapshot,
        search_text: &str,
        max_count: Option<usize>,
    ) -> Result<Vec<Subtask>> {
        let entries = self.search_entries(refs, search_text, max_count)?;
        Ok(entries
            .iter()
            .filter_map(|entry| decode_record(ARCHIVE_REF, entry).ok())
            .collect())
    }

    /// The entries that contain `search_text`, newest first.
    fn search_entries(
        &self,
        refs: &RefSnapshot,
        search_text: &str,
        max_count: Option<usize>,
    ) -> Result<Vec<String>> {
        match refs.find_archive_tip() {
            Some(archive_tip) => {
                self.git
                    .search_commit_messages(archive_tip, search_text, max_count)
            }
            None => Ok(Vec::new()),
        }
    }
}
