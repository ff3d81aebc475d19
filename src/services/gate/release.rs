//! `gate release`: selects the release that a person approves or stops.

use super::error::GateError;
use super::rollout::{GateView, PendingRolloutDecision, SelectedRollout, prepare_rollout_decision};
use crate::context::Context;
use crate::messages::Result;
use crate::model::TaskId;
use crate::model::delivery::{GateDecision, HoldReason, Rollout, RolloutStep, RolloutTarget};
use crate::providers::tracker::normalize_task_id;
use crate::rules::rollout::{compute_basis, compute_release_exposure};
use crate::services::delivery::reconciler::{Backend, find_trusted_commit, select_release_to_stop};
use crate::services::delivery::{
    DeliveryError, find_waiting_release, has_task_flags, is_awaiting_release,
    is_release_configured, list_released_ids, list_waiting_releases,
};
use crate::store::RefSnapshot;

const MAX_SUGGESTED_TASKS: usize = 20;

pub struct ReleaseGateOptions<'a> {
    pub decision: GateDecision,
    /// `None` selects the only Task that `decision` applies to.
    pub task_id: Option<&'a TaskId>,
}

pub fn prepare_decision(
    context: &Context,
    refs: &RefSnapshot,
    options: &ReleaseGateOptions,
) -> Result<PendingRolloutDecision> {
    let decision = options.decision;
    let named_task_id = options.task_id.cloned();
    prepare_rollout_decision(context, refs, decision, move |context, view| {
        let task_id = match &named_task_id {
            Some(task_id) => normalize_task_id(
                view.backend.remote.refs.get_policy(),
                context.get_repository_address().as_ref(),
                task_id,
            )?,
            None => require_single_task(context, view, decision)?,
        };
        let selected = match decision {
            GateDecision::Approve => select_approval(context, view, &task_id)?,
            GateDecision::Stop => select_stop(context, view, &task_id)?,
        };
        Ok(selected.ok_or(GateError::NoMatchingRollout { decision })?)
    })
}

fn require_single_task(
    context: &Context,
    view: &GateView<'_>,
    decision: GateDecision,
) -> Result<TaskId> {
    let state = &view.observation.state;
    let is_applicable = |rollout: &Rollout| match decision {
        GateDecision::Approve => rollout.step == RolloutStep::Gate || rollout.step.has_failed(),
        GateDecision::Stop => !rollout.step.is_final(),
    };
    let releases = state
        .releases
        .iter()
        .filter(|(_, rollout)| is_applicable(rollout));
    let mut task_ids: Vec<_> = releases.map(|(task_id, _)| task_id.clone()).collect();
    let waiting_releases = list_waiting_releases(context, &view.backend.remote, state)?;
    task_ids.extend(waiting_releases.into_iter().map(|(task_id, _)| task_id));
    task_ids.truncate(MAX_SUGGESTED_TASKS);
    match task_ids.as_slice() {
        // A halt in progress is selected only so that the error can name it.
        [] => match state.releases.iter().find(|(_, it)| it.is_stopping()) {
            Some((task_id, _)) => Ok(task_id.clone()),
            None => Err(GateError::NoMatchingRollout { decision }.into()),
        },
        [task_id] => Ok(task_id.clone()),
        _ => Err(GateError::AmbiguousTask { task_ids, decision }.into()),
    }
}

fn select_approval(
    context: &Context,
    view: &GateView<'_>,
    task_id: &TaskId,
) -> Result<Option<SelectedRollout>> {
    let remote = &view.backend.remote;
    let state = &view.observation.state;
    let latest = state.releases.get(task_id);
    if latest.is_some_and(|it| it.is_stopping() && it.may_have_traffic()) {
        let task_id = task_id.clone();
        return Err(DeliveryError::HaltUnfinished { task_id }.into());
    }
    let is_running = latest.is_some_and(|it| {
        it.is_stopping() || (it.may_have_traffic() && it.step != RolloutStep::Done)
    });
    if is_running || !is_release_configured(&remote.refs) {
        return Ok(None);
    }
    // SubTasks that were added after a halt, typically its fix, must be in production and are approved with it.
    let Some(mut rollout) = find_waiting_release(context, remote, state, task_id)? else {
        let is_finished = latest.is_some_and(|it| it.step == RolloutStep::Done);
        if is_finished || !is_awaiting_release(remote, task_id) {
            return Ok(None);
        }
        let task_id = task_id.clone();
        return Err(GateError::TaskNotInProduction { task_id }.into());
    };
    let task_id = remote
        .refs
        .find_subtask(&rollout.subtasks[0])
        .map_or(task_id, |subtask| &subtask.task);
    let target = RolloutTarget::Release(task_id.clone());
    // Production supplies the provider, so the approval could not be acted on if it had none.
    view.backend.load_settings(&target, &rollout.commit)?;
    let mut min_percent = None;
    if has_task_flags(&context.store.policies.load_policy(&rollout.commit)?.policy) {
        let released_ids = list_released_ids(context, &remote.refs, state, task_id)?;
        min_percent = Some(compute_release_exposure(latest, &released_ids)).filter(|it| *it > 0);
        rollout.add_subtasks(released_ids);
    }
    rollout.holds.clear();
    rollout.basis = Some(compute_basis(&view.observation.journal, &target, &rollout));
    Ok(Some(SelectedRollout {
        reasons: vec![HoldReason::Release],
        min_percent,
        ..SelectedRollout::new(target, rollout)
    }))
}

fn select_stop(
    context: &Context,
    view: &GateView<'_>,
    task_id: &TaskId,
) -> Result<Option<SelectedRollout>> {
    let remote = &view.backend.remote;
    let state = &view.observation.state;
    let target = RolloutTarget::Release(task_id.clone());
    let rollout = select_release_to_stop(
        state.releases.get(task_id),
        find_waiting_release(context, remote, state, task_id)?.as_ref(),
        &list_released_ids(context, &remote.refs, state, task_id)?,
        &find_trusted_commit(&view.backend, state, &target)?,
    );
    Ok(rollout.map(|rollout| SelectedRollout::new(target, rollout)))
}
