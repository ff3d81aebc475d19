//! Selects the rollout that a person's decision applies to, and records the decision.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::backend::Backend;
use super::observation::{Observation, ProviderVersion, build_deploy_candidate, observe_rollouts};
use super::pass::MAX_CONFLICT_COUNT;
use crate::messages::Result;
use crate::model::delivery::journal::{JournalEntry, JournalEvent};
use crate::model::delivery::{
    DeliveryRecord, GateDecision, HoldReason, Rollout, RolloutStep, RolloutTarget,
};
use crate::model::{Oid, SubtaskId, TaskId};
use crate::rules::rollout::{
    StoredRecord, compute_basis, compute_release_exposure, derive_actual_state, stop_rollout,
};
use crate::services::delivery::error::DeliveryError;

/// A person's stop. The clone keeps it in a file until GitHub has it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct StopRequest {
    /// `None` for a deploy.
    pub task: Option<TaskId>,
    pub rollout: Rollout,
    /// An attempt that begins later is not stopped.
    pub requested_at: Timestamp,
    /// The provider was called from a state that may have been out of date.
    pub was_sent: bool,
    /// The provider confirmed that call.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_confirmed: bool,
    /// The shared record has the stop, so runners act on it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub was_shared: bool,
}

impl StopRequest {
    pub fn new(task: Option<TaskId>, rollout: Rollout, requested_at: Timestamp) -> Self {
        Self {
            task,
            rollout,
            requested_at,
            was_sent: false,
            was_confirmed: false,
            was_shared: false,
        }
    }

    /// Whether the journal and the record may be wrong about `target` until this request is recorded.
    pub fn invalidates_state(&self, target: &RolloutTarget) -> bool {
        self.was_sent && self.task.as_ref() == target.get_task_id()
    }
}

/// The candidate that waits or is paused or, after a failed one, a new candidate from trunk's tip.
pub fn select_deploy_to_approve(
    backend: &impl Backend,
    observation: &Observation,
) -> Result<Option<Rollout>> {
    let Some(latest) = &observation.state.deploy else {
        return Ok(None);
    };
    if latest.is_stopping() {
        let commit = latest.commit.clone();
        return Err(DeliveryError::RollbackUnfinished { commit }.into());
    }
    if latest.step.has_failed() {
        return build_deploy_candidate(backend, observation);
    }
    let is_paused = latest.holds.iter().any(HoldReason::pauses_rollout);
    Ok((latest.step.is_before_traffic() || is_paused).then(|| latest.clone()))
}

/// The latest candidate. Production is rolled back past a newer candidate only if `is_named` accepts its commit.
pub fn select_deploy_to_stop(
    state: &DeliveryRecord,
    is_named: impl Fn(&Oid) -> bool,
) -> Option<Rollout> {
    let latest = state.deploy.as_ref().filter(|it| !it.step.has_failed());
    let is_preferred = |latest: &&Rollout| latest.may_have_traffic() || is_named(&latest.commit);
    let named_production = state.production_rollout.as_ref();
    latest
        .filter(is_preferred)
        .or(named_production.filter(|rollout| is_named(&rollout.commit)))
        .or(latest)
        .cloned()
}

/// Covers all that users may see of a Task: its `latest` release, and its `released_ids`. `waiting` is the release
/// that awaits approval. `production_commit` is used if there is neither.
pub fn select_release_to_stop(
    latest: Option<&Rollout>,
    waiting: Option<&Rollout>,
    released_ids: &[SubtaskId],
    production_commit: &Oid,
) -> Option<Rollout> {
    let exposure = compute_release_exposure(latest, released_ids);
    let active = latest.filter(|rollout| !rollout.step.has_failed());
    let waiting = waiting.filter(|_| latest.is_none_or(|it| it.step == RolloutStep::Done));
    let mut rollout = match active.or(waiting) {
        Some(rollout) => rollout.clone(),
        None if exposure > 0 => {
            Rollout::new(production_commit.clone(), Vec::new(), RolloutStep::Gate)
        }
        None => return None,
    };
    rollout.percent = exposure;
    rollout.add_subtasks(released_ids.to_vec());
    rollout.add_subtasks(waiting.into_iter().flat_map(|it| it.subtasks.clone()));
    Some(rollout)
}

/// Tells runners that `approved` has an approval on GitHub. Returns `None` if it can no longer be acted on.
pub fn record_approval(
    backend: &mut impl Backend,
    target: &RolloutTarget,
    approved: &Rollout,
) -> Result<Option<DeliveryRecord>> {
    for _ in 0..MAX_CONFLICT_COUNT {
        let Observation { journal, mut state } = observe_rollouts(backend)?;
        let is_current_basis = approved.basis == Some(compute_basis(&journal, target, approved));
        let mut rollout = match state.get_rollout(target) {
            Some(current) if current.is_stopping() => return Ok(None),
            Some(current) if current.commit == approved.commit && !current.step.is_final() => {
                let is_waiting_release =
                    *target != RolloutTarget::Deploy && current.source.is_none();
                if is_waiting_release {
                    approved
                } else {
                    current
                }
                .clone()
            }
            Some(current) if current.may_have_traffic() && !current.step.is_final() => {
                return Ok(None);
            }
            _ if is_current_basis && journal.find_entry(target, approved).is_none() => {
                approved.clone()
            }
            _ => return Ok(None),
        };
        rollout.decision_hint = Some(GateDecision::Approve);
        rollout.holds.retain(|hold| *hold == HoldReason::CiRunning);
        state.set_rollout(target, rollout);
        if backend.save_record(&state)? {
            return Ok(Some(state));
        }
    }
    Err(DeliveryError::RecordContended.into())
}

/// Writes the stop to the journal and then to the record, whose change makes a runner's next step fail to start.
/// Returns false if nothing was left to stop.
pub fn record_stop(backend: &mut impl Backend, request: &StopRequest) -> Result<bool> {
    let target = RolloutTarget::from_task_id(request.task.clone());
    let observation = observe_rollouts(backend)?;
    let rollouts = match &request.task {
        None => list_deploys_to_stop(&observation, request),
        Some(task_id) => Vec::from_iter(find_release_to_stop(&observation, task_id, request)),
    };
    for rollout in &rollouts {
        let version =
            ProviderVersion::load_for_rollback(backend, &observation.state, &target, rollout)?;
        let payload = version.build_payload(&target, rollout);
        let event = JournalEvent::StopRequested(rollout.percent);
        // The record is enough for a person who may not write Deployments.
        if let Err(error) = backend.append_event(rollout, &payload, event)
            && error.get_error_code().is_transient()
        {
            return Err(error);
        }
    }
    let Some(stopped) = rollouts.first() else {
        return Ok(false);
    };
    for _ in 0..MAX_CONFLICT_COUNT {
        let journal = backend.read_journal()?;
        let mut record = derive_actual_state(&backend.read_record()?, &journal);
        let current = record.get_rollout(&target);
        let mut rollout = stop_rollout(
            current
                .filter(|current| current.is_same_attempt(stopped))
                .unwrap_or(stopped),
        );
        rollout.percent = rollout.percent.max(stopped.percent);
        rollout.retry_at = None;
        record.set_rollout(&target, rollout);
        let is_lost = false;
        let state = derive_actual_state(&StoredRecord { record, is_lost }, &journal);
        if backend.save_record(&state)? {
            return Ok(true);
        }
    }
    Err(DeliveryError::RecordContended.into())
}

/// Writes the stop to the record alone, which needs git but not GitHub's API. Runners act on a stop in the record.
pub fn share_stop(backend: &mut impl Backend, request: &StopRequest) -> Result<()> {
    let target = RolloutTarget::from_task_id(request.task.clone());
    let requested = &request.rollout;
    for _ in 0..MAX_CONFLICT_COUNT {
        let StoredRecord {
            mut record,
            is_lost,
        } = backend.read_record()?;
        let mut rollout = match record.get_rollout(&target) {
            Some(current) if current.is_same_attempt(requested) && current.step.has_failed() => {
                return Ok(());
            }
            // The direct rollback also took the traffic from an attempt that this clone did not know.
            Some(current) if current.is_same_attempt(requested) || current.may_have_traffic() => {
                stop_rollout(current)
            }
            _ => stop_rollout(requested),
        };
        if is_lost {
            // A runner's lease may have been lost with the record. The journal clears this if no step is unanswered.
            let version = ProviderVersion::load_for_rollback(backend, &record, &target, &rollout)?;
            rollout.busy_until = Some(backend.create_lease(version.settings.timeout)?.expires);
        }
        record.set_rollout(&target, rollout);
        if backend.save_record(&record)? {
            return Ok(());
        }
    }
    Err(DeliveryError::RecordContended.into())
}

/// A rollback that was sent from an old state took the traffic from every attempt since its `production`.
fn list_deploys_to_stop(observation: &Observation, request: &StopRequest) -> Vec<Rollout> {
    let Observation { journal, state } = observation;
    let target = RolloutTarget::Deploy;
    let requested = &request.rollout;
    let has_event = |entry: &JournalEntry, is_match: fn(JournalEvent) -> bool| {
        entry.events.iter().any(|(event, _)| is_match(*event))
    };
    let mut rollouts = Vec::new();
    let mut is_after_rollback_target = request.was_sent;
    for entry in journal.list_entries(&target) {
        is_after_rollback_target &= requested.production.as_ref() != Some(&entry.commit)
            || !has_event(entry, |event| event == JournalEvent::Finished);
        let is_covered = entry.is_attempt(requested)
            || (entry.created_at <= request.requested_at
                && (is_after_rollback_target || entry.commit == requested.commit));
        if is_covered && !has_event(entry, |event| matches!(event, JournalEvent::Reverted(_))) {
            rollouts.push(Rollout {
                attempt_id: entry.attempt_id.clone(),
                percent: entry.get_max_percent(),
                source: Some(
                    entry
                        .payload
                        .source
                        .as_ref()
                        .unwrap_or(&entry.commit)
                        .clone(),
                ),
                ..Rollout::new(entry.commit.clone(), Vec::new(), RolloutStep::Gate)
            });
        }
    }
    if !rollouts.is_empty() {
        return rollouts;
    }
    let has_later_attempt = journal
        .list_entries(&target)
        .any(|entry| entry.created_at > request.requested_at);
    if request.was_sent
        && !has_later_attempt
        && state.production != requested.production
        && let Some(commit) = &requested.production
    {
        // The rollback gave the traffic to a commit that had been rolled back itself.
        let mut rollout = Rollout::new(commit.clone(), Vec::new(), RolloutStep::Rollback);
        rollout.percent = 100;
        rollout.production = state.production.clone();
        return vec![rollout];
    }
    let is_requested = |it: &Rollout| it.commit == requested.commit && !it.step.is_final();
    Vec::from_iter(
        state
            .deploy
            .clone()
            .filter(is_requested)
            .filter(|_| !has_later_attempt),
    )
}

/// An entry's SubTasks are fixed, so a stop that covers more of them is a new attempt.
fn find_release_to_stop(
    observation: &Observation,
    task_id: &TaskId,
    request: &StopRequest,
) -> Option<Rollout> {
    let target = RolloutTarget::Release(task_id.clone());
    let requested = &request.rollout;
    let latest_entry = observation.journal.list_entries(&target).next();
    if latest_entry
        .is_some_and(|it| !it.is_attempt(requested) && it.created_at > request.requested_at)
    {
        return None;
    }
    let mut rollout = Rollout::new(
        requested.commit.clone(),
        requested.subtasks.clone(),
        RolloutStep::Gate,
    );
    rollout.percent = requested.percent;
    if let Some(current) = observation.state.releases.get(task_id) {
        let percent = current.percent.max(requested.percent);
        // A rejection called no provider, so what an earlier release exposed is still exposed.
        let is_still_exposed = current.step == RolloutStep::Rejected && requested.percent > 0;
        let is_covered = |subtask_id| current.subtasks.contains(subtask_id);
        if !is_still_exposed && requested.subtasks.iter().all(is_covered) {
            let current = Rollout {
                percent,
                ..current.clone()
            };
            return (!current.step.has_failed()).then_some(current);
        }
        rollout.add_subtasks(current.subtasks.clone());
        rollout.percent = percent;
        rollout.source = current.source.clone();
        rollout.busy_until = current.busy_until;
    }
    rollout.basis = Some(compute_basis(&observation.journal, &target, &rollout));
    Some(rollout)
}
