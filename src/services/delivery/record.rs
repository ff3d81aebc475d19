//! Reads and writes the shared record, and keeps this clone's copy of it.

use std::collections::{BTreeMap, HashSet};

use camino::Utf8PathBuf;

use super::configuration::{find_baseline_commit, has_task_flags, is_delivery_configured};
use crate::context::Context;
use crate::messages::Result;
use crate::model::delivery::{DeliveryRecord, Rollout, RolloutStep};
use crate::model::records::Subtask;
use crate::model::{ErrorCode, Oid, SubtaskId, TaskId};
use crate::rules::rollout::StoredRecord;
use crate::store::json_file::{read_json, write_json};
use crate::store::{RefSnapshot, Transaction};

fn get_backup_path(context: &Context) -> Utf8PathBuf {
    context.store.state_directory.join("delivery.json")
}

/// The last state that this clone derived from the journal.
pub fn read_backup(context: &Context) -> Option<DeliveryRecord> {
    read_json(&get_backup_path(context))
}

pub fn is_backed_up(context: &Context, state: &DeliveryRecord) -> bool {
    read_backup(context).unwrap_or_default() == to_backup_form(state)
}

fn to_backup_form(state: &DeliveryRecord) -> DeliveryRecord {
    DeliveryRecord {
        lease: None,
        ..to_stored_form(state)
    }
}

/// A failure is ignored, so that `status` works in a read-only repository.
pub fn save_backup(context: &Context, state: &DeliveryRecord) {
    if !is_backed_up(context, state) {
        let _ = write_json(&get_backup_path(context), &to_backup_form(state));
    }
}

/// Also true after the policy's tables were removed, since something may still have traffic.
pub fn is_delivery_in_use(context: &Context, refs: &RefSnapshot) -> bool {
    is_delivery_configured(refs)
        || !refs.read_delivery().is_ok_and(|record| is_empty(&record))
        || get_backup_path(context).exists()
}

/// A damaged record counts as lost, so that it cannot prevent a stop. One of a newer format is an error.
pub fn read_stored_record(context: &Context, refs: &RefSnapshot) -> Result<StoredRecord> {
    match refs.read_delivery() {
        Ok(record) if record != DeliveryRecord::default() => {
            let is_lost = false;
            return Ok(StoredRecord { record, is_lost });
        }
        Err(error) if error.has_code(ErrorCode::UpgradeRequired) => return Err(error),
        Err(error) => context.add_warning(error),
        Ok(_) => {}
    }
    Ok(StoredRecord {
        record: read_backup(context).unwrap_or_default(),
        is_lost: true,
    })
}

fn is_empty(record: &DeliveryRecord) -> bool {
    record.deploy.is_none() && record.production.is_none() && record.releases.is_empty()
}

/// Omits the releases that are finished or that await approval, so that the record does not grow with Tasks.
fn to_stored_form(state: &DeliveryRecord) -> DeliveryRecord {
    let mut record = state.clone();
    record.releases.retain(|_, rollout| match rollout.step {
        RolloutStep::Done => false,
        RolloutStep::Gate => rollout.decision_hint.is_some(),
        _ => true,
    });
    record
}

/// Returns the writes that make the record and the SubTasks agree with `state`. It is empty if they do.
pub fn build_transaction<'a>(
    context: &Context,
    refs: &'a RefSnapshot,
    state: &DeliveryRecord,
) -> Result<Transaction<'a>> {
    let stored = refs.read_delivery().ok();
    let record = to_stored_form(state);
    let mut transaction = refs.start_transaction();
    let is_unchanged = stored.as_ref().is_some_and(|stored| {
        *stored == record || (is_empty(stored) && is_empty(&record) && stored.lease == record.lease)
    });
    if !is_unchanged {
        transaction.set_delivery(&record, list_needed_commits(context, &record)?);
    }
    let stored = stored.unwrap_or_default();
    let mut subtasks = list_undeployed_subtasks(context, refs, &stored, state)?;
    for (task_id, rollout) in &state.releases {
        let is_new_halt = rollout.step == RolloutStep::RolledBack
            && stored.releases.get(task_id) != Some(rollout);
        if is_new_halt {
            subtasks.extend(list_halted_subtasks(context, refs, task_id, rollout)?);
        } else if rollout.step == RolloutStep::Done {
            subtasks.extend(list_newly_released_subtasks(refs, rollout));
        }
    }
    for subtask in subtasks.values() {
        transaction.set_subtask(subtask);
    }
    Ok(transaction)
}

/// The commits that a rollback may need. As the record's parents, they survive a force push to trunk.
fn list_needed_commits(context: &Context, record: &DeliveryRecord) -> Result<Vec<Oid>> {
    let mut commits: Vec<_> = record
        .list_rollouts()
        .filter(|(_, rollout)| rollout.may_have_traffic())
        .flat_map(|(_, rollout)| rollout.source.iter().chain(&rollout.production))
        .chain(&record.production)
        .collect();
    commits.sort();
    commits.dedup();
    let mut existing_commits = Vec::new();
    for commit in commits {
        if context.git.has_commit(commit)? {
            existing_commits.push(commit.clone());
        }
    }
    Ok(existing_commits)
}

type SubtaskWrites = BTreeMap<SubtaskId, Subtask>;

/// The archived SubTasks that a rollback took out of production. They leave the archive, so that the tracker follows.
fn list_undeployed_subtasks(
    context: &Context,
    refs: &RefSnapshot,
    stored: &DeliveryRecord,
    state: &DeliveryRecord,
) -> Result<SubtaskWrites> {
    let previous = match &stored.production {
        Some(commit) if state.is_on_hold && stored.production != state.production => commit,
        _ => return Ok(SubtaskWrites::new()),
    };
    let current = match &state.production {
        Some(commit) => commit.clone(),
        None => find_baseline_commit(context, refs.require_trunk_tip()?)?,
    };
    if !context.git.has_commit(previous)? || !context.git.has_commit(&current)? {
        return Ok(SubtaskWrites::new());
    }
    let commits = context.git.list_first_parent_commits(previous, &current)?;
    let commit_oids: HashSet<_> = commits.iter().map(|commit| &commit.oid).collect();
    let archived = context.store.archive.list_merged_as(refs, &commit_oids)?;
    Ok(archived.into_iter().map(|it| (it.id.clone(), it)).collect())
}

fn list_halted_subtasks(
    context: &Context,
    refs: &RefSnapshot,
    task_id: &TaskId,
    rollout: &Rollout,
) -> Result<SubtaskWrites> {
    let covers_task = match &rollout.source {
        Some(source) if context.git.has_commit(source)? => {
            has_task_flags(&context.store.policies.load_policy(source)?.policy)
        }
        _ => has_task_flags(refs.get_policy()),
    };
    let mut writes = SubtaskWrites::new();
    for mut subtask in context.store.archive.list_task_subtasks(refs, task_id)? {
        if subtask.is_released && (covers_task || rollout.subtasks.contains(&subtask.id)) {
            subtask.is_released = false;
            writes.insert(subtask.id.clone(), subtask);
        }
    }
    Ok(writes)
}

fn list_newly_released_subtasks(refs: &RefSnapshot, rollout: &Rollout) -> SubtaskWrites {
    let mut writes = SubtaskWrites::new();
    for subtask in rollout
        .subtasks
        .iter()
        .filter_map(|id| refs.find_subtask(id))
    {
        if !subtask.is_released {
            let released = Subtask {
                is_released: true,
                ..subtask.clone()
            };
            writes.insert(subtask.id.clone(), released);
        }
    }
    writes
}
