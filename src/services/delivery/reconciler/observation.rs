//! Reads the actual state, plans the next candidate, and gathers the facts that give a desired state.

use std::time::Duration;

use super::backend::{Backend, CandidateInspection};
use crate::messages::Result;
use crate::model::Oid;
use crate::model::delivery::journal::{Journal, JournalPayload};
use crate::model::delivery::{
    DeliveryRecord, FailureCause, HoldReason, Rollout, RolloutStep, RolloutTarget,
};
use crate::rules::rollout::{
    RolloutFacts, RolloutSettings, compute_basis, derive_actual_state, find_last_decision,
    stop_rollout,
};
use crate::services::delivery::error::DeliveryError;

pub struct Observation {
    pub journal: Journal,
    pub state: DeliveryRecord,
}

/// Returns the actual state, with the candidate that a pass would plan now.
pub fn observe_rollouts(backend: &mut impl Backend) -> Result<Observation> {
    let journal = backend.read_journal()?;
    let state = derive_actual_state(&backend.read_record()?, &journal);
    let mut observation = Observation { journal, state };
    plan_deploy(backend, &mut observation)?;
    Ok(observation)
}

/// The newest commit that counts as being in production. Its provider may run without a gate.
pub fn find_trusted_commit(
    backend: &impl Backend,
    state: &DeliveryRecord,
    target: &RolloutTarget,
) -> Result<Oid> {
    let trunk = backend.get_trunk()?;
    if *target != RolloutTarget::Deploy && !trunk.is_deploy_configured {
        return Ok(trunk.tip);
    }
    match &state.production {
        Some(production) => Ok(production.clone()),
        None => backend.find_baseline_commit(),
    }
}

/// Replaces a candidate that has ended or is out of date with trunk's tip. One that may have traffic is never replaced.
pub(super) fn plan_deploy(backend: &impl Backend, observation: &mut Observation) -> Result<()> {
    let trunk = backend.get_trunk()?;
    let state = &observation.state;
    let is_replaceable = match &state.deploy {
        _ if !trunk.is_policy_valid => false,
        None => true,
        Some(rollout) if rollout.step.is_final() => rollout.commit != trunk.tip,
        Some(rollout) if rollout.may_have_traffic() || rollout.is_stopping() => false,
        Some(rollout) => !trunk.is_deploy_configured || is_outdated(backend, state, rollout)?,
    };
    if !is_replaceable {
        return Ok(());
    }
    let candidate = build_deploy_candidate(backend, observation)?;
    let state = &mut observation.state;
    let previous = state.deploy.take();
    let journaled_previous = previous.filter(|rollout| rollout.source.is_some());
    state.deploy = candidate.or(journaled_previous);
    if state.deploy.is_none() {
        let mut stored_without_deploy = backend.read_record()?;
        stored_without_deploy.record.deploy = None;
        state.deploy = derive_actual_state(&stored_without_deploy, &observation.journal).deploy;
    }
    Ok(())
}

/// Stops each finished release that was approved at a commit that has been rolled back. Otherwise the next deploy
/// would show its feature to all users with no gate. [`find_withdrawal`] covers the unfinished releases.
pub(super) fn plan_halts(backend: &impl Backend, observation: &mut Observation) -> Result<()> {
    let Observation { journal, state } = observation;
    let stopped_commits: Vec<_> = journal
        .list_stopped_production_entries()
        .map(|entry| &entry.commit)
        .collect();
    for (index, entry) in journal.entries.iter().enumerate() {
        let Some(task_id) = &entry.payload.task else {
            continue;
        };
        if !entry.is_finished() || entry.is_stopped() || !stopped_commits.contains(&&entry.commit) {
            continue;
        }
        let subtask_ids = &entry.payload.subtasks;
        let is_superseded = journal.entries[..index].iter().any(|newer| {
            newer.payload.task == entry.payload.task
                && newer.get_max_percent() > 0
                && subtask_ids
                    .iter()
                    .all(|id| newer.payload.subtasks.contains(id))
        });
        let target = RolloutTarget::Release(task_id.clone());
        let Some(current) = state.releases.get(task_id) else {
            continue;
        };
        let is_running = current.may_have_traffic() && !current.step.is_final();
        if is_superseded
            || is_running
            || backend.is_ancestor(
                &entry.commit,
                &find_trusted_commit(backend, state, &target)?,
            )?
        {
            continue;
        }
        let mut halt = stop_rollout(current);
        if !entry.is_attempt(current) {
            // Only a Task's newest attempt is acted on, so the halt is a new one.
            halt = Rollout::new(
                entry.commit.clone(),
                subtask_ids.clone(),
                RolloutStep::Rollback,
            );
            halt.percent = 100;
            halt.add_subtasks(current.subtasks.clone());
            halt.basis = Some(compute_basis(journal, &target, &halt));
        }
        halt.failure = Some(FailureCause::NotInProduction.into());
        state.set_rollout(&target, halt);
    }
    Ok(())
}

/// A waiting candidate keeps its commit, unless a later commit could hold the fix for what it waits for.
fn is_outdated(backend: &impl Backend, state: &DeliveryRecord, rollout: &Rollout) -> Result<bool> {
    let trunk_tip = backend.get_trunk()?.tip;
    if state.production.as_ref() == Some(&rollout.commit) {
        return Ok(true);
    }
    if rollout.commit == trunk_tip {
        return Ok(false);
    }
    let holds = &rollout.holds;
    let is_held_by_findings = !holds.is_empty()
        && !holds.contains(&HoldReason::CiRunning)
        && holds.iter().all(HoldReason::is_transient);
    let needs_fix =
        state.is_on_hold || is_held_by_findings || holds.contains(&HoldReason::CiFailed);
    if needs_fix && rollout.decision_hint.is_none() {
        return Ok(true);
    }
    let trusted_commit = find_trusted_commit(backend, state, &RolloutTarget::Deploy)?;
    Ok(!backend.is_ancestor(&rollout.commit, &trunk_tip)?
        || backend.is_ancestor(&rollout.commit, &trusted_commit)?)
}

/// Returns a rollout of trunk's tip, or `None` if that is in production or has no provider.
pub(super) fn build_deploy_candidate(
    backend: &impl Backend,
    observation: &Observation,
) -> Result<Option<Rollout>> {
    let trunk = backend.get_trunk()?;
    if !trunk.is_deploy_configured || !trunk.is_policy_valid {
        return Ok(None);
    }
    let target = RolloutTarget::Deploy;
    let trusted_commit = find_trusted_commit(backend, &observation.state, &target)?;
    if trusted_commit == trunk.tip {
        return Ok(None);
    }
    let subtask_ids = backend.list_new_subtasks(&trunk.tip, &trusted_commit)?;
    let mut rollout = Rollout::new(trunk.tip, subtask_ids, RolloutStep::Validate);
    rollout.production = observation.state.production.clone();
    rollout.basis = Some(compute_basis(&observation.journal, &target, &rollout));
    rollout.planned_at = Some(backend.get_time());
    Ok(Some(rollout))
}

/// Returns the cause if the commit of `rollout` is no longer one that should have traffic. Makes no request.
pub(super) fn find_withdrawal(
    backend: &impl Backend,
    state: &DeliveryRecord,
    target: &RolloutTarget,
    rollout: &Rollout,
) -> Result<Option<FailureCause>> {
    let (head, cause) = match target {
        RolloutTarget::Deploy if !rollout.may_have_traffic() => return Ok(None),
        RolloutTarget::Deploy => (backend.get_trunk()?.tip, FailureCause::NotOnTrunk),
        RolloutTarget::Release(_) => (
            find_trusted_commit(backend, state, target)?,
            FailureCause::NotInProduction,
        ),
    };
    Ok((!backend.is_ancestor(&rollout.commit, &head)?).then_some(cause))
}

pub(super) fn fetch_facts(
    backend: &impl Backend,
    observation: &Observation,
    target: &RolloutTarget,
    rollout: &Rollout,
) -> Result<RolloutFacts> {
    let trusted_commit = find_trusted_commit(backend, &observation.state, target)?;
    let decisions = backend.list_decisions(&rollout.commit, &trusted_commit)?;
    Ok(RolloutFacts {
        withdrawal: None,
        reasons: list_hold_reasons(backend, &observation.state, target, rollout)?,
        last_decision: find_last_decision(&decisions, &observation.journal, target, rollout),
    })
}

/// Lists every reason to hold `rollout`, whether or not a person has accepted it.
pub fn list_hold_reasons(
    backend: &impl Backend,
    state: &DeliveryRecord,
    target: &RolloutTarget,
    rollout: &Rollout,
) -> Result<Vec<HoldReason>> {
    if *target != RolloutTarget::Deploy {
        return Ok(vec![HoldReason::Release]);
    }
    let trusted_commit = find_trusted_commit(backend, state, target)?;
    let has_begun = rollout.source.is_some();
    let mut reasons = Vec::new();
    if state.is_on_hold {
        reasons.push(HoldReason::EarlierCandidateFailed);
    }
    if !backend.is_ancestor(&trusted_commit, &rollout.commit)? {
        reasons.push(HoldReason::Diverged);
    }
    reasons.extend(backend.inspect_candidate(&CandidateInspection {
        commit: &rollout.commit,
        trusted_commit: &trusted_commit,
        has_begun,
    })?);
    let ci_start_limit = backend.get_time() - backend.get_trunk()?.ci_timeout;
    if rollout.planned_at.is_none_or(|time| time < ci_start_limit) {
        for reason in &mut reasons {
            if *reason == HoldReason::CiRunning {
                *reason = HoldReason::CiTimedOut;
            }
        }
    }
    reasons.retain(|reason| !has_begun || reason.pauses_rollout());
    Ok(reasons)
}

/// A commit's version of a provider.
pub(super) struct ProviderVersion {
    pub source: Oid,
    pub settings: RolloutSettings,
}

impl ProviderVersion {
    pub fn load(backend: &impl Backend, target: &RolloutTarget, source: Oid) -> Result<Self> {
        let settings = backend.load_settings(target, &source)?;
        Ok(Self { source, settings })
    }

    /// The version that gave the traffic is the most likely to take it back. After a failure, it and production's
    /// take turns. A version that cannot be loaded is skipped.
    pub fn load_for_rollback(
        backend: &impl Backend,
        state: &DeliveryRecord,
        target: &RolloutTarget,
        rollout: &Rollout,
    ) -> Result<Self> {
        let trusted_commit = find_trusted_commit(backend, state, target)?;
        let mut sources = Vec::from_iter(rollout.source.clone());
        sources.push(trusted_commit.clone());
        if !rollout.failed_rollback_count.is_multiple_of(2) {
            sources.reverse();
        }
        for source in sources {
            if let Ok(version) = Self::load(backend, target, source) {
                return Ok(version);
            }
        }
        match backend.find_configured_commit(target, &trusted_commit)? {
            Some(source) => Self::load(backend, target, source),
            None => Err(DeliveryError::ProviderNotConfigured {
                source_commit: trusted_commit,
                table_name: target.get_policy_table_name(),
            }
            .into()),
        }
    }

    pub fn build_payload(&self, target: &RolloutTarget, rollout: &Rollout) -> JournalPayload {
        let to_seconds = |duration: Duration| duration.as_secs_f64().ceil() as u32;
        JournalPayload {
            task: target.get_task_id().cloned(),
            subtasks: rollout.subtasks.clone(),
            source: Some(self.source.clone()),
            production: rollout.production.clone(),
            bake_seconds: to_seconds(self.settings.bake),
            timeout_seconds: Some(to_seconds(self.settings.timeout)),
        }
    }
}
