//! One pass: observe, select a step, lease it, run it, and repeat until no rollout has one.
//!
//! The push that takes a step's lease also raises `percent` and saves the previous step's result. It succeeds only if
//! the record is still the one that the step was selected from.

use super::backend::{Backend, ProviderReply};
use super::observation::{
    Observation, ProviderVersion, fetch_facts, find_trusted_commit, find_withdrawal, plan_deploy,
    plan_halts,
};
use crate::messages::{Error, Result};
use crate::model::delivery::journal::{Journal, JournalEvent};
use crate::model::delivery::{
    DeliveryRecord, FailureCause, HoldReason, PendingRun, Rollout, RolloutStep, RolloutTarget,
};
use crate::model::records::Lease;
use crate::providers::request::get_step_action;
use crate::rules::rollout::{
    DesiredState, RolloutFacts, StoredRecord, complete_step, derive_actual_state, fail_step,
    get_desired_state, needs_facts, select_step, stop_rollout,
};
use crate::services::delivery::error::DeliveryError;

/// Bounds a pass whose every push meets another runner's.
pub(super) const MAX_CONFLICT_COUNT: usize = 30;

#[derive(Clone, Copy, PartialEq)]
pub enum RolloutSelection<'a> {
    /// Plans the next candidate, and advances every rollout.
    All,
    /// Plans nothing, and only carries out a stop of this target.
    Stop(&'a RolloutTarget),
}

/// Returns the actual state afterwards. `prefetched_journal` may be older than the record, so it can only show that
/// there is nothing to do.
pub fn reconcile_rollouts(
    backend: &mut impl Backend,
    selection: RolloutSelection<'_>,
    prefetched_journal: Option<Journal>,
) -> Result<DeliveryRecord> {
    let mut pass = Pass {
        backend,
        selection,
        unsaved_updates: Vec::new(),
        skipped_targets: Vec::new(),
        lease: None,
    };
    let result = pass.run_steps(prefetched_journal);
    if result.is_err() {
        // If this fails too, the lease expires, and the journal has every step that was confirmed.
        let _ = pass.release_lease();
    }
    result
}

/// A change to one rollout that the record does not have yet.
struct RolloutUpdate {
    target: RolloutTarget,
    before: Rollout,
    after: Rollout,
    /// It is the result of a step, and not only of reading facts.
    is_step_result: bool,
}

impl RolloutUpdate {
    fn apply(&self, state: &mut DeliveryRecord) {
        let Some(current) = state.get_rollout(&self.target) else {
            return;
        };
        let is_applicable = match self.is_step_result {
            true => current.is_same_attempt(&self.before),
            false => *current == self.before,
        };
        if !is_applicable {
            return;
        }
        let mut rollout = self.after.clone();
        if self.is_step_result {
            rollout.busy_until = None;
        }
        // A person may have decided while the step ran.
        if current.is_stopping() && !self.before.is_stopping() && !rollout.step.has_failed() {
            rollout = stop_rollout(&rollout);
        } else if current.decision_hint != self.before.decision_hint {
            rollout.decision_hint = current.decision_hint;
        }
        state.set_rollout(&self.target, rollout);
    }
}

struct SelectedStep {
    target: RolloutTarget,
    /// As it is recorded while the step runs.
    rollout: Rollout,
    version: ProviderVersion,
    /// No provider is called. The journal only gains a release that an earlier version began.
    is_adoption: bool,
}

struct Pass<'a, B> {
    backend: &'a mut B,
    selection: RolloutSelection<'a>,
    unsaved_updates: Vec<RolloutUpdate>,
    /// Targets that wait, or whose step failed to complete. The next pass returns to them.
    skipped_targets: Vec<RolloutTarget>,
    /// The lease that this pass last pushed.
    lease: Option<Lease>,
}

impl<B: Backend> Pass<'_, B> {
    fn run_steps(&mut self, mut prefetched_journal: Option<Journal>) -> Result<DeliveryRecord> {
        let mut conflict_count = 0;
        while conflict_count < MAX_CONFLICT_COUNT {
            let is_prefetched = prefetched_journal.is_some();
            let journal = match prefetched_journal.take() {
                Some(journal) => journal,
                None => self.backend.read_journal()?,
            };
            let mut observation = self.observe_state(journal)?;
            let lease = observation.state.lease.take();
            if self.backend.is_held_by_other_runner(lease.as_ref()) {
                return Ok(DeliveryRecord {
                    lease,
                    ..observation.state
                });
            }
            if self.selection == RolloutSelection::All {
                plan_halts(self.backend, &mut observation)?;
                plan_deploy(self.backend, &mut observation)?;
            }
            if is_prefetched && self.backend.has_unsaved_changes(&observation.state)? {
                continue;
            }
            let step = self.select_next_step(&mut observation)?;
            let mut state = observation.state;
            if is_prefetched && (step.is_some() || self.backend.has_unsaved_changes(&state)?) {
                continue;
            }
            if let Some(step) = &step {
                state.set_rollout(&step.target, step.rollout.clone());
                state.lease = Some(self.backend.create_lease(step.version.settings.timeout)?);
            }
            if !self.backend.save_record(&state)? {
                conflict_count += 1;
                continue;
            }
            self.unsaved_updates.clear();
            self.lease = state.lease.clone();
            match step {
                Some(step) => self.run_step(&step)?,
                None => return Ok(state),
            }
        }
        Err(DeliveryError::RecordContended.into())
    }

    fn observe_state(&self, journal: Journal) -> Result<Observation> {
        let mut state = derive_actual_state(&self.backend.read_record()?, &journal);
        if !self.unsaved_updates.is_empty() {
            for update in &self.unsaved_updates {
                update.apply(&mut state);
            }
            let updated = StoredRecord {
                record: state,
                is_lost: false,
            };
            state = derive_actual_state(&updated, &journal);
        }
        Ok(Observation { journal, state })
    }

    /// Stops come first. For a rollout that has no step, `observation` is updated with the reason.
    fn select_next_step(&mut self, observation: &mut Observation) -> Result<Option<SelectedStep>> {
        let mut rollouts: Vec<_> = observation
            .state
            .list_rollouts()
            .filter(|(target, rollout)| self.is_selected(target, rollout))
            .map(|(target, rollout)| (target, rollout.clone()))
            .collect();
        rollouts.sort_by_key(|(_, rollout)| !rollout.is_stopping());
        for (target, before) in rollouts {
            let mut rollout = before.clone();
            match self.evaluate_rollout(observation, &target, &mut rollout) {
                Ok(Some(step)) => return Ok(Some(step)),
                Ok(None) => {}
                Err(error) => rollout = self.record_error(&target, &rollout, error)?,
            }
            if rollout != before {
                observation.state.set_rollout(&target, rollout.clone());
                self.skipped_targets.push(target.clone());
                self.unsaved_updates.push(RolloutUpdate {
                    target,
                    before,
                    after: rollout,
                    is_step_result: false,
                });
            }
        }
        Ok(None)
    }

    fn is_selected(&self, target: &RolloutTarget, rollout: &Rollout) -> bool {
        let is_in_selection = match self.selection {
            RolloutSelection::All => true,
            RolloutSelection::Stop(selected) => selected == target && rollout.is_stopping(),
        };
        // A stop that arrives during the pass outranks the reason for which its rollout was skipped.
        let is_new_stop = rollout.is_stopping()
            && rollout.pending_run.is_none()
            && rollout.step_failure.is_none();
        is_in_selection
            && !rollout.step.is_final()
            && (is_new_stop || !self.skipped_targets.contains(target))
    }

    /// Updates `rollout` with its desired state, and returns its step.
    fn evaluate_rollout(
        &mut self,
        observation: &Observation,
        target: &RolloutTarget,
        rollout: &mut Rollout,
    ) -> Result<Option<SelectedStep>> {
        let backend = &*self.backend;
        let state = &observation.state;
        let now = backend.get_time();
        let withdrawal = find_withdrawal(backend, state, target, rollout)?;
        let facts = if withdrawal.is_some() || rollout.is_stopping() {
            RolloutFacts {
                withdrawal,
                ..RolloutFacts::default()
            }
        } else if needs_facts(rollout, now) {
            fetch_facts(backend, observation, target, rollout)?
        } else {
            return Ok(None);
        };
        let desired = get_desired_state(rollout, &facts);
        apply_desired_state(rollout, &desired);

        let version = load_provider_version(backend, state, target, rollout, &desired)?;
        let is_adoption =
            rollout.source.is_none() && matches!(rollout.step, RolloutStep::Verify(_));
        let mut next_rollout = rollout.clone();
        if !is_adoption {
            let percentages = &version.settings.percentages;
            let Some(step) = select_step(&desired, rollout, percentages, now) else {
                return Ok(None);
            };
            if let RolloutStep::ShiftTraffic(percent) = step {
                next_rollout.step = step;
                next_rollout.percent = percent.max(rollout.percent);
            }
            if step != RolloutStep::Rejected {
                self.backend.prepare_provider(target, &version.source)?;
            }
        }
        Ok(Some(SelectedStep {
            target: target.clone(),
            rollout: next_rollout,
            version,
            is_adoption,
        }))
    }

    /// An error that is not the provider's own pauses `rollout`. Only a rollback counts it, to back off.
    fn record_error(
        &mut self,
        target: &RolloutTarget,
        rollout: &Rollout,
        error: Error,
    ) -> Result<Rollout> {
        let failure = self.backend.report_error(target, rollout, error)?;
        let now = self.backend.get_time();
        let is_backing_off = rollout.retry_at.is_some_and(|retry_at| retry_at > now);
        if rollout.step == RolloutStep::Rollback && !is_backing_off {
            return Ok(fail_step(rollout, failure, now));
        }
        Ok(Rollout {
            step_failure: Some(failure),
            ..rollout.clone()
        })
    }

    fn run_step(&mut self, step: &SelectedStep) -> Result<()> {
        let target = &step.target;
        let mut rollout = step.rollout.clone();
        let result = match self.execute_step(step, &mut rollout) {
            Ok(()) => self.backend.report_step(target, &rollout),
            Err(error) => self
                .record_error(target, &rollout, error)
                .map(|paused| rollout = paused),
        };
        if rollout.pending_run.is_some() || rollout.step_failure.is_some() {
            self.skipped_targets.push(target.clone());
        }
        self.unsaved_updates.push(RolloutUpdate {
            target: target.clone(),
            before: step.rollout.clone(),
            after: rollout,
            is_step_result: true,
        });
        result
    }

    /// Journals the step before and after its provider runs. `rollout` keeps what was achieved before an error.
    fn execute_step(&mut self, step: &SelectedStep, rollout: &mut Rollout) -> Result<()> {
        let percent = rollout.percent;
        if step.is_adoption {
            return self.append_event(step, JournalEvent::Shifted(percent));
        }
        if rollout.is_stopping() && !rollout.may_have_traffic() {
            self.append_event(step, JournalEvent::Reverted(0))?;
            *rollout = rollout.with_step(RolloutStep::Rejected);
            return Ok(());
        }
        match rollout.step {
            _ if rollout.pending_run.is_some() => {}
            RolloutStep::ShiftTraffic(percent) => {
                self.append_event(step, JournalEvent::Shifting(percent))?;
            }
            // A rollback runs even if it cannot be journaled. Its first attempts suffice for that.
            RolloutStep::Rollback if rollout.retry_at.is_none() => {
                let _ = self.append_event(step, JournalEvent::RollingBack(percent));
            }
            _ => {}
        }
        let next_rollout = self.call_provider(step)?;
        match (rollout.step, next_rollout.step) {
            (RolloutStep::ShiftTraffic(_), RolloutStep::Verify(percent)) => {
                *rollout = next_rollout;
                return self.append_event(step, JournalEvent::Shifted(percent));
            }
            (_, RolloutStep::Done) => self.append_event(step, JournalEvent::Finished)?,
            (_, RolloutStep::RolledBack) => {
                // GitHub refuses an entry for a commit that it does not have, which a forged record can name.
                if let Err(error) = self.append_event(step, JournalEvent::Reverted(percent))
                    && (rollout.source.is_some() || error.get_error_code().is_transient())
                {
                    return Err(error);
                }
            }
            _ => {}
        }
        *rollout = next_rollout;
        Ok(())
    }

    /// Returns the rollout after the provider's reply.
    fn call_provider(&mut self, step: &SelectedStep) -> Result<Rollout> {
        let SelectedStep {
            target,
            rollout,
            version,
            ..
        } = step;
        let timeout = version.settings.timeout;
        // A runner that was suspended would otherwise send an old step after another runner's newer one.
        let is_lease_valid = |lease: &Lease| self.backend.covers_duration(lease, timeout);
        if !self.lease.as_ref().is_some_and(is_lease_valid) {
            return Err(DeliveryError::LeaseLost.into());
        }
        let now = self.backend.get_time();
        let started_at = rollout
            .pending_run
            .as_ref()
            .map_or(now, |run| run.started_at);
        let reply = self
            .backend
            .call_provider(target, &version.source, rollout)?;
        let finished_at = self.backend.get_time_upper_bound();
        Ok(match reply {
            ProviderReply::Done => complete_step(rollout, &version.settings, finished_at),
            ProviderReply::Failed(failure) => fail_step(rollout, failure, finished_at),
            ProviderReply::Running { .. } if started_at + timeout < now => {
                let action = get_step_action(target, rollout.step).0.to_string();
                let failure = FailureCause::StillPending { action }.into();
                fail_step(rollout, failure, finished_at)
            }
            ProviderReply::Running { run_id } => Rollout {
                pending_run: Some(PendingRun { started_at, run_id }),
                ..rollout.clone()
            },
        })
    }

    fn append_event(&mut self, step: &SelectedStep, event: JournalEvent) -> Result<()> {
        let payload = step.version.build_payload(&step.target, &step.rollout);
        self.backend.append_event(&step.rollout, &payload, event)
    }

    /// Saves the last step's result without the journal, which may be what failed.
    fn release_lease(&mut self) -> Result<()> {
        for _ in 0..MAX_CONFLICT_COUNT {
            let mut state = self.backend.read_record()?.record;
            if self.lease.is_none() || state.lease.take() != self.lease {
                break;
            }
            for update in &self.unsaved_updates {
                update.apply(&mut state);
            }
            if self.backend.save_record(&state)? {
                break;
            }
        }
        Ok(())
    }
}

fn apply_desired_state(rollout: &mut Rollout, desired: &DesiredState) {
    if let DesiredState::Reverted(cause) = desired {
        *rollout = stop_rollout(rollout);
        if let Some(cause) = cause {
            rollout.failure = Some(cause.clone().into());
        }
        return;
    }
    rollout.holds = match desired {
        DesiredState::Held(reasons) => reasons.clone(),
        _ => Vec::new(),
    };
    rollout.hold_texts.clear();
    rollout.step_failure = None;
    rollout.step_failure_text = None;
    // The hint stays while it describes an approval that is still to be acted on.
    let needs_decision = rollout
        .holds
        .iter()
        .any(|hold| *hold != HoldReason::CiRunning);
    if needs_decision || !rollout.step.is_before_traffic() {
        rollout.decision_hint = None;
    }
}

/// A rollout keeps the version that it began with. A candidate's own version runs only once it has passed its gate.
fn load_provider_version(
    backend: &impl Backend,
    state: &DeliveryRecord,
    target: &RolloutTarget,
    rollout: &Rollout,
    desired: &DesiredState,
) -> Result<ProviderVersion> {
    let source = match (desired, &rollout.source, target) {
        (DesiredState::Reverted(_), ..) => {
            return ProviderVersion::load_for_rollback(backend, state, target, rollout);
        }
        (_, Some(source), _) => source.clone(),
        (DesiredState::Complete { .. }, None, RolloutTarget::Deploy) => rollout.commit.clone(),
        (DesiredState::Held(_), None, RolloutTarget::Deploy) => {
            let trusted_commit = find_trusted_commit(backend, state, target)?;
            backend
                .find_configured_commit(target, &trusted_commit)?
                .unwrap_or(trusted_commit)
        }
        (_, None, RolloutTarget::Release(_)) => find_trusted_commit(backend, state, target)?,
    };
    ProviderVersion::load(backend, target, source)
}
