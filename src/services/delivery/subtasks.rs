//! How far delivery has taken a SubTask, and which Tasks are due for release. Makes no request.

use std::collections::BTreeMap;

use super::configuration::{has_task_flags, is_deploy_configured, is_release_configured};
use super::error::DeliveryError;
use super::record::read_stored_record;
use crate::context::Context;
use crate::messages::Result;
use crate::model::delivery::{DeliveryRecord, GateDecision, HoldReason, Rollout, RolloutStep};
use crate::model::pull_request::PullRequestState;
use crate::model::records::{Subtask, SubtaskOutcome};
use crate::model::{ChangeType, Oid, SubtaskId, TaskId};
use crate::query::remote_state::RemoteState;
use crate::rules::rollout::compute_release_exposure;
use crate::store::RefSnapshot;

pub fn contains_subtask(
    context: &Context,
    refs: &RefSnapshot,
    head: Option<&Oid>,
    subtask: &Subtask,
) -> Result<bool> {
    let (Some(head), Some(merge_commit)) = (head, subtask.get_merge_commit()) else {
        return Ok(false);
    };
    let other_commits = refs.list_subtasks().filter_map(Subtask::get_merge_commit);
    context
        .store
        .ancestry
        .contains_commit(&context.git, head, merge_commit, other_commits)
}

/// According to the record, which the last pass has corrected.
pub fn is_in_production(context: &Context, refs: &RefSnapshot, subtask: &Subtask) -> Result<bool> {
    if !is_deploy_configured(refs) {
        return Ok(false);
    }
    let production = refs.read_delivery().unwrap_or_default().production;
    contains_subtask(context, refs, production.as_ref(), subtask)
}

/// Whether production lacks the merged `subtask`, and a rollback may be the reason.
pub fn is_rolled_back(context: &Context, refs: &RefSnapshot, subtask: &Subtask) -> Result<bool> {
    let is_on_hold = refs.read_delivery().is_ok_and(|record| record.is_on_hold);
    Ok(is_deploy_configured(refs) && is_on_hold && !is_in_production(context, refs, subtask)?)
}

fn is_unreleased(remote: &RemoteState, subtask: &Subtask) -> bool {
    let is_closed = match &subtask.outcome {
        Some(outcome) => matches!(outcome, SubtaskOutcome::Discarded { .. }),
        None => remote
            .find_pull_request(subtask)
            .is_some_and(|pull_request| pull_request.state == PullRequestState::Closed),
    };
    !subtask.is_released && !is_closed
}

pub fn is_awaiting_release(remote: &RemoteState, task_id: &TaskId) -> bool {
    is_release_configured(&remote.refs)
        && remote.refs.list_subtasks().any(|subtask| {
            subtask.change_type == ChangeType::Feature
                && subtask.task == *task_id
                && is_unreleased(remote, subtask)
        })
}

/// Whether no deploy or release still needs the record of the finished `subtask`.
pub fn is_delivered(context: &Context, remote: &RemoteState, subtask: &Subtask) -> Result<bool> {
    let refs = &remote.refs;
    if subtask.get_merge_commit().is_none() {
        return Ok(true);
    }
    if !subtask.is_released
        && is_release_configured(refs)
        && (subtask.change_type == ChangeType::Feature
            || is_awaiting_release(remote, &subtask.task))
    {
        return Ok(false);
    }
    Ok(!is_deploy_configured(refs) || is_in_production(context, refs, subtask)?)
}

/// Lists the SubTasks of `task_id` that users see, archived or not.
pub fn list_released_ids(
    context: &Context,
    refs: &RefSnapshot,
    state: &DeliveryRecord,
    task_id: &TaskId,
) -> Result<Vec<SubtaskId>> {
    let mut subtasks = context.store.archive.list_task_subtasks(refs, task_id)?;
    subtasks.retain(|subtask| subtask.is_released || is_in_finished_release(state, subtask));
    Ok(subtasks.into_iter().map(|subtask| subtask.id).collect())
}

/// A SubTask is marked as released by the push after its release has finished.
pub fn is_in_finished_release(state: &DeliveryRecord, subtask: &Subtask) -> bool {
    let release = state.releases.get(&subtask.task);
    release.is_some_and(|it| it.step == RolloutStep::Done && it.subtasks.contains(&subtask.id))
}

/// Returns the release of `task_id` if it has a feature and each of its SubTasks is closed or in production.
pub fn find_waiting_release(
    context: &Context,
    remote: &RemoteState,
    state: &DeliveryRecord,
    task_id: &TaskId,
) -> Result<Option<Rollout>> {
    let mut subtasks: Vec<_> = remote.refs.list_subtasks().collect();
    subtasks.retain(|subtask| subtask.task == *task_id);
    build_waiting_release(context, remote, state, subtasks)
}

/// Lists the Tasks that are due for release, except those that `state` has a release in progress or halted for.
pub fn list_waiting_releases(
    context: &Context,
    remote: &RemoteState,
    state: &DeliveryRecord,
) -> Result<Vec<(TaskId, Rollout)>> {
    let mut subtasks_by_task = BTreeMap::<&TaskId, Vec<&Subtask>>::new();
    for subtask in remote.refs.list_subtasks() {
        let release = state.releases.get(&subtask.task);
        if release.is_none_or(|rollout| rollout.step == RolloutStep::Done) {
            subtasks_by_task
                .entry(&subtask.task)
                .or_default()
                .push(subtask);
        }
    }
    let mut releases = Vec::new();
    for (task_id, subtasks) in subtasks_by_task {
        if let Some(rollout) = build_waiting_release(context, remote, state, subtasks)? {
            releases.push((task_id.clone(), rollout));
        }
    }
    Ok(releases)
}

fn build_waiting_release(
    context: &Context,
    remote: &RemoteState,
    state: &DeliveryRecord,
    mut subtasks: Vec<&Subtask>,
) -> Result<Option<Rollout>> {
    let refs = &remote.refs;
    subtasks.retain(|it| is_unreleased(remote, it) && !is_in_finished_release(state, it));
    let has_feature = subtasks
        .iter()
        .any(|it| it.change_type == ChangeType::Feature);
    // Without `[deploy]`, trunk counts as production.
    let production = match is_deploy_configured(refs) {
        true => state.production.as_ref(),
        false => Some(refs.require_trunk_tip()?),
    };
    let Some(commit) = production.filter(|_| has_feature && is_release_configured(refs)) else {
        return Ok(None);
    };
    for subtask in &subtasks {
        if !contains_subtask(context, refs, production, subtask)? {
            return Ok(None);
        }
    }
    let subtask_ids = subtasks.iter().map(|subtask| subtask.id.clone()).collect();
    Ok(Some(Rollout {
        holds: vec![HoldReason::Release],
        ..Rollout::new(commit.clone(), subtask_ids, RolloutStep::Gate)
    }))
}

/// Returns `task_id` as its first SubTask spells it. Fails if the Task's flag would expose a new SubTask of
/// `change_type` with no gate.
pub fn resolve_task_for_start(
    context: &Context,
    refs: &RefSnapshot,
    task_id: &TaskId,
    change_type: ChangeType,
) -> Result<TaskId> {
    // Only a flag depends on the spelling of archived SubTasks, so other repositories save the search.
    if !is_release_configured(refs) {
        let known = refs
            .list_subtasks()
            .find(|subtask| subtask.task == *task_id);
        return Ok(known.map_or(task_id, |subtask| &subtask.task).clone());
    }
    let subtasks = context.store.archive.list_task_subtasks(refs, task_id)?;
    let task_id = subtasks
        .first()
        .map_or(task_id, |subtask| &subtask.task)
        .clone();
    if change_type != ChangeType::Feature || !has_task_flags(refs.get_policy()) {
        return Ok(task_id);
    }
    let released_subtasks = subtasks.into_iter().filter(|subtask| subtask.is_released);
    let released_ids: Vec<_> = released_subtasks.map(|subtask| subtask.id).collect();
    let record = read_stored_record(context, refs)?.record;
    let release = record.releases.get(&task_id);
    let is_approved = release.is_some_and(|it| it.decision_hint == Some(GateDecision::Approve));
    if is_approved || compute_release_exposure(release, &released_ids) > 0 {
        return Err(DeliveryError::TaskAlreadyReleased { task_id }.into());
    }
    Ok(task_id)
}
