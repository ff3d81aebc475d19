//! Allocates a SubTask's id from the shared counter, and pushes it with the SubTask's record.

use crate::context::Context;
use crate::context::lease::create_lease;
use crate::git::history::SUBTASK_TRAILER;
use crate::messages::Result;
use crate::model::attempt::Attempt;
use crate::model::limits::ID_NUMBER_LIMIT;
use crate::model::records::{IdCounter, Subtask, TrackerLink};
use crate::model::{ChangeType, Oid, Risk, SubtaskId, TaskId, Title};
use crate::query::remote_state::SubtaskSelection;
use crate::services::tracker::{get_tracker_lease_duration, is_task_tracked};
use crate::store::{Lock, LockName, RefSnapshot};

const FIRST_ID_NUMBER: u32 = 101;
/// How many of trunk's latest commits are searched for ids when the counter is lost.
const MAX_SEARCHED_COMMITS: usize = 1000;

#[derive(Clone, Debug)]
pub struct NewSubtask {
    pub task_id: TaskId,
    pub change_type: ChangeType,
    pub title: Title,
    pub parent_id: Option<SubtaskId>,
    pub reverted_commit: Option<Oid>,
}

impl NewSubtask {
    /// Whether `start --revert` generated the Task's id, so that no tracker has it.
    pub(super) fn has_generated_task(&self) -> bool {
        self.reverted_commit
            .as_ref()
            .map(TaskId::for_revert)
            .as_ref()
            == Some(&self.task_id)
    }

    /// Returns the active records that have the same Task, type and title.
    pub(super) fn list_matching_records<'a>(
        &self,
        refs: &'a RefSnapshot,
    ) -> impl Iterator<Item = &'a Subtask> {
        refs.list_subtasks().filter(|record| {
            record.is_active()
                && record.task == self.task_id
                && record.change_type == self.change_type
                && record.title == self.title
                && (self.reverted_commit.is_none()
                    || record.reverted_commit == self.reverted_commit)
        })
    }

    /// Selects the matching records and the parent.
    pub(super) fn to_selection(&self) -> SubtaskSelection {
        SubtaskSelection::Matching {
            task_id: self.task_id.clone(),
            change_type: self.change_type,
            title: self.title.clone(),
            parent_id: self.parent_id.clone(),
        }
    }
}

/// Lets one process of a clone allocate an id at a time, so that only clones race for the counter.
pub struct IdAllocationLock {
    _lock: Lock,
}

pub fn lock_id_allocation(context: &Context) -> Result<IdAllocationLock> {
    let lock = context.store.locks.acquire_lock(LockName::Start)?;
    Ok(IdAllocationLock { _lock: lock })
}

/// Pushes the counter and the new record atomically. Returns the record and the refs afterwards.
pub fn create_subtask(
    context: &Context,
    refs: &RefSnapshot,
    _allocation_lock: &IdAllocationLock,
    new_subtask: &NewSubtask,
) -> Result<Attempt<(Subtask, RefSnapshot)>> {
    let record = Subtask {
        id: find_unused_id(context, refs)?,
        task: new_subtask.task_id.clone(),
        change_type: new_subtask.change_type,
        title: new_subtask.title.clone(),
        parent: new_subtask.parent_id.clone(),
        owner: context.store.clone_id.get_or_create()?.clone(),
        risk: Risk::Normal,
        published: None,
        last_publish: None,
        pull_request: None,
        revisions: Vec::new(),
        merged_parents: Vec::new(),
        outcome: None,
        tracker_link: build_tracker_link(context, refs, new_subtask)?,
        is_released: false,
        is_branch_deletion_refused: false,
        reverted_commit: new_subtask.reverted_commit.clone(),
    };
    let mut transaction = refs.start_transaction();
    transaction.set_counter(&IdCounter {
        last_number: record.id.get_number(),
    });
    transaction.set_subtask(&record);
    let attempt = context.commit_transaction(transaction)?;
    Ok(attempt.map(|updated_refs| (record, updated_refs)))
}

/// The link starts with a lease, so that this clone needs no second push before it creates the
/// tracker's item. Returns `None` if no tracker has the Task.
fn build_tracker_link(
    context: &Context,
    refs: &RefSnapshot,
    new_subtask: &NewSubtask,
) -> Result<Option<TrackerLink>> {
    let policy = refs.get_policy();
    if new_subtask.has_generated_task() || !is_task_tracked(context, policy, &new_subtask.task_id) {
        return Ok(None);
    }
    let lease = create_lease(context, get_tracker_lease_duration(policy))?;
    Ok(Some(TrackerLink {
        lease: Some(lease),
        ..TrackerLink::default()
    }))
}

/// Skips every id whose branch or worktree directory exists.
fn find_unused_id(context: &Context, refs: &RefSnapshot) -> Result<SubtaskId> {
    let policy = refs.get_policy();
    let names_in_use = refs.list_names_in_use();
    let worktree_root = context.store.worktree_root.get_path(policy);
    let mut number = FIRST_ID_NUMBER.max(find_highest_used_number(context, refs)? + 1);
    loop {
        let subtask_id = SubtaskId::new(&policy.prefix, number);
        let directory = worktree_root.join(subtask_id.as_str());
        if !names_in_use.contains(subtask_id.as_str()) && directory.symlink_metadata().is_err() {
            return Ok(subtask_id);
        }
        number += 1;
    }
}

/// The highest id number that trunk's commit messages name, or 0. They outlive every ref of `workflow`.
fn find_highest_merged_number(context: &Context, refs: &RefSnapshot) -> Result<u32> {
    let prefix = refs.get_policy().prefix.to_string();
    let lines = context
        .git
        .list_recent_message_lines(refs.require_trunk_tip()?, MAX_SEARCHED_COMMITS)?;
    let trailer_prefix = format!("{SUBTASK_TRAILER}: ");
    let parse_id = |line: &String| -> Option<SubtaskId> {
        let id_text = match line.strip_prefix('[') {
            Some(subject) => subject.split_once(']')?.0,
            None => line.strip_prefix(&trailer_prefix)?,
        };
        id_text.parse().ok()
    };
    let numbers = lines
        .iter()
        .filter_map(parse_id)
        .filter(|id| id.get_prefix() == prefix && id.get_number() < ID_NUMBER_LIMIT)
        .map(|id| id.get_number());
    Ok(numbers.max().unwrap_or_default())
}

/// Reads the archive and trunk if the counter is missing or invalid, so that an id is never used twice.
fn find_highest_used_number(context: &Context, refs: &RefSnapshot) -> Result<u32> {
    let counter_number = match refs.read_counter() {
        Ok(counter) if (1..ID_NUMBER_LIMIT).contains(&counter.last_number) => counter.last_number,
        _ => context
            .store
            .archive
            .find_highest_number(refs)?
            .max(find_highest_merged_number(context, refs)?)
            .min(ID_NUMBER_LIMIT),
    };
    let record_numbers = refs
        .list_subtask_ids()
        .map(SubtaskId::get_number)
        .filter(|&number| number < ID_NUMBER_LIMIT);
    Ok(record_numbers.fold(counter_number, u32::max))
}
