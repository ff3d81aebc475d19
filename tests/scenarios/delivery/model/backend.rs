//! One process in one clone of the simulated world. Any request can fail or lose its response, and the process can be
//! killed at any request.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use jiff::Timestamp;
use workflow::github::GitHubError;
use workflow::messages::{Error, Message, Result};
use workflow::model::delivery::journal::{Journal, JournalEntry, JournalEvent, JournalPayload};
use workflow::model::delivery::{
    DeliveryRecord, Failure, FailureCause, HoldReason, Rollout, RolloutStep, RolloutTarget,
};
use workflow::model::records::Lease;
use workflow::model::{Digest, Oid, SubtaskId};
use workflow::reconciler::{Backend, CandidateInspection, ProviderReply, Trunk};
use workflow::rules::rollout::{PostedDecision, RolloutSettings, StoredRecord};

use super::events::apply_random_event;
use super::world::{Ci, World};

const LEASE_MARGIN: Duration = Duration::from_secs(90);

pub struct Process<'a> {
    world: &'a RefCell<World>,
    clone_index: usize,
    /// It runs while another process is in a provider, and no further process is started from its own calls.
    is_nested: bool,
    fetched_record_index: Option<usize>,
    fetched_tip: usize,
    is_killed: Cell<bool>,
}

fn build_outage_error() -> Error {
    let reason = Message::from_text("simulated outage");
    GitHubError::Unavailable { reason }.into()
}

impl World {
    pub fn get_settings(&self, target: &RolloutTarget, source: &Oid) -> Option<RolloutSettings> {
        let commit = self.get_commit(source);
        match target {
            RolloutTarget::Deploy => commit.deploy.clone(),
            RolloutTarget::Release(_) => commit.release.clone(),
        }
    }
}

impl<'a> Process<'a> {
    pub fn start(world: &'a RefCell<World>, clone_index: usize, is_nested: bool) -> Self {
        let fetched = world.borrow();
        Self {
            world,
            clone_index,
            is_nested,
            fetched_record_index: fetched.record_index,
            fetched_tip: fetched.tip,
            is_killed: Cell::new(false),
        }
    }

    /// Called before a request, and again after a write.
    pub fn inject_fault(&self) -> Result<()> {
        let mut world = self.world.borrow_mut();
        world.now += Duration::from_millis(50);
        if !self.is_killed.get() && world.has_faults && world.is_one_in(150) {
            world.record_event("kill", self.clone_index);
            self.is_killed.set(true);
        }
        if self.is_killed.get() {
            return Err(build_outage_error());
        }
        if world.has_faults && world.is_one_in(100) {
            world.record_event("failed request", self.clone_index);
            return Err(build_outage_error());
        }
        Ok(())
    }

    /// Every clone has the same id, as copies of one clone do.
    fn get_instance(&self) -> Digest {
        Digest::from_parts([self.clone_index.to_string()])
    }

    fn to_stored_form(state: &DeliveryRecord) -> DeliveryRecord {
        let mut record = state.clone();
        record.releases.retain(|_, rollout| match rollout.step {
            RolloutStep::Done => false,
            RolloutStep::Gate => rollout.decision_hint.is_some(),
            _ => true,
        });
        record
    }
}

impl Backend for Process<'_> {
    fn get_time(&self) -> Timestamp {
        let now = self.world.borrow().now;
        Timestamp::from_second(now.as_second()).unwrap()
    }

    fn get_time_upper_bound(&self) -> Timestamp {
        self.get_time() + Duration::from_secs(1)
    }

    fn get_trunk(&self) -> Result<Trunk> {
        let tip = &self.world.borrow().commits[self.fetched_tip];
        Ok(Trunk {
            tip: tip.oid.clone(),
            is_policy_valid: true,
            is_deploy_configured: tip.deploy.is_some(),
            ci_timeout: Duration::from_hours(1),
        })
    }

    fn is_ancestor(&self, ancestor: &Oid, descendant: &Oid) -> Result<bool> {
        Ok(self.world.borrow().is_ancestor(ancestor, descendant))
    }

    fn find_baseline_commit(&self) -> Result<Oid> {
        Ok(self.world.borrow().commits[0].oid.clone())
    }

    fn list_new_subtasks(&self, commit: &Oid, trusted_commit: &Oid) -> Result<Vec<SubtaskId>> {
        let world = self.world.borrow();
        let commits = world.list_new_commits(commit, trusted_commit);
        Ok(commits.iter().rev().map(|it| it.subtask.clone()).collect())
    }

    fn find_configured_commit(&self, target: &RolloutTarget, head: &Oid) -> Result<Option<Oid>> {
        let world = self.world.borrow();
        let mut oids = world.list_history(head).map(|commit| &commit.oid);
        Ok(oids
            .find(|oid| world.get_settings(target, oid).is_some())
            .cloned())
    }

    fn load_settings(&self, target: &RolloutTarget, source: &Oid) -> Result<RolloutSettings> {
        let settings = self.world.borrow().get_settings(target, source);
        settings.ok_or_else(|| std::io::Error::other("the policy has no such provider").into())
    }

    fn inspect_candidate(&self, inspection: &CandidateInspection<'_>) -> Result<Vec<HoldReason>> {
        self.inject_fault()?;
        let world = self.world.borrow();
        let mut reasons = match world.get_commit(inspection.commit).ci {
            Ci::Running => vec![HoldReason::CiRunning],
            Ci::Failed => vec![HoldReason::CiFailed],
            Ci::Passed => Vec::new(),
        };
        for commit in world.list_new_commits(inspection.commit, inspection.trusted_commit) {
            reasons.extend(commit.thread.map(|number| HoldReason::BlockingThread {
                pull_number: number,
                thread: format!("thread-{number}").parse().unwrap(),
            }));
            if commit.is_high_risk && !inspection.has_begun {
                let subject = String::new();
                let commit = commit.oid.clone();
                reasons.push(HoldReason::HighRisk { commit, subject });
            }
        }
        Ok(reasons)
    }

    fn list_decisions(&self, commit: &Oid, _: &Oid) -> Result<Vec<PostedDecision>> {
        self.inject_fault()?;
        let world = self.world.borrow();
        let comments = world
            .comments
            .iter()
            .filter(|it| it.marker.commit == *commit);
        Ok(comments
            .filter(|_| !world.are_comments_disabled)
            .cloned()
            .collect())
    }

    fn read_record(&self) -> Result<StoredRecord> {
        let world = self.world.borrow();
        let backup = world.backups[self.clone_index].as_ref();
        Ok(world.read_record(self.fetched_record_index, backup))
    }

    fn has_unsaved_changes(&self, state: &DeliveryRecord) -> Result<bool> {
        let world = self.world.borrow();
        let mut finished = state
            .releases
            .values()
            .filter(|it| it.step == RolloutStep::Done);
        let stored = world.read_record(self.fetched_record_index, None).record;
        Ok(stored != Self::to_stored_form(state)
            || finished.any(|it| {
                it.subtasks
                    .iter()
                    .any(|id| !world.released_ids.contains(id))
            }))
    }

    fn save_record(&mut self, state: &DeliveryRecord) -> Result<bool> {
        if !self.has_unsaved_changes(state)? {
            return Ok(true);
        }
        self.inject_fault()?;
        let mut world = self.world.borrow_mut();
        if world.record_index != self.fetched_record_index {
            self.fetched_record_index = world.record_index;
            self.fetched_tip = world.tip;
            return Ok(false);
        }
        let record = Self::to_stored_form(state);
        world.records.push(record.clone());
        world.record_index = Some(world.records.len() - 1);
        for (task_id, rollout) in &state.releases {
            if rollout.step == RolloutStep::Done {
                world.released_ids.extend(rollout.subtasks.clone());
            } else if rollout.step == RolloutStep::RolledBack {
                for subtask_id in world.list_released_ids(state, task_id) {
                    world.released_ids.remove(&subtask_id);
                }
            }
        }
        drop(world);
        self.inject_fault()?;
        let mut world = self.world.borrow_mut();
        self.fetched_record_index = world.record_index;
        world.backups[self.clone_index] = Some(DeliveryRecord {
            lease: None,
            ..record
        });
        Ok(true)
    }

    fn create_lease(&self, work_duration: Duration) -> Result<Lease> {
        Ok(Lease {
            holder: "copied".into(),
            expires: self.get_time() + work_duration + LEASE_MARGIN,
            instance: Some(self.get_instance()),
        })
    }

    fn is_held_by_other_runner(&self, lease: Option<&Lease>) -> bool {
        lease.is_some_and(|it| {
            it.expires > self.get_time() && it.instance != Some(self.get_instance())
        })
    }

    fn covers_duration(&self, lease: &Lease, work_duration: Duration) -> bool {
        self.get_time() + work_duration < lease.expires
    }

    fn read_journal(&mut self) -> Result<Journal> {
        self.inject_fault()?;
        Ok(self.world.borrow().journal.clone())
    }

    fn append_event(
        &mut self,
        rollout: &Rollout,
        payload: &JournalPayload,
        event: JournalEvent,
    ) -> Result<()> {
        self.inject_fault()?;
        let now = self.get_time();
        let mut world = self.world.borrow_mut();
        world.record_event(
            "journal",
            format!(
                "{} {} {event:?}",
                rollout.attempt_id,
                rollout.commit.as_short_str()
            ),
        );
        if matches!(event, JournalEvent::StopRequested(_)) {
            world.production.mark_stopped(&rollout.attempt_id);
        }
        let entries = &mut world.journal.entries;
        match entries.iter_mut().find(|entry| entry.is_attempt(rollout)) {
            Some(entry) => entry.events.push((event, now)),
            None => {
                let entry = JournalEntry {
                    attempt_id: rollout.attempt_id.clone(),
                    commit: rollout.commit.clone(),
                    created_at: now,
                    payload: payload.clone(),
                    events: vec![(event, now)],
                };
                entries.insert(0, entry);
            }
        }
        drop(world);
        self.inject_fault()
    }

    fn prepare_provider(&mut self, _: &RolloutTarget, _: &Oid) -> Result<()> {
        Ok(())
    }

    fn call_provider(
        &mut self,
        target: &RolloutTarget,
        source: &Oid,
        rollout: &Rollout,
    ) -> Result<ProviderReply> {
        self.inject_fault()?;
        let mut world = self.world.borrow_mut();
        world.record_event(
            "request",
            format!("{} {:?}", rollout.attempt_id, rollout.step),
        );
        world.check_request(target, source, rollout);
        let is_interleaved = !self.is_nested && world.has_faults && world.is_one_in(4);
        let outer_shift_count = world.production.shifting_targets.len();
        if matches!(rollout.step, RolloutStep::ShiftTraffic(_)) {
            world.production.shifting_targets.push(target.clone());
        }
        drop(world);
        for _ in 0..if is_interleaved { 3 } else { 0 } {
            apply_random_event(self.world, Some(self.clone_index));
        }

        let mut world = self.world.borrow_mut();
        world
            .production
            .shifting_targets
            .truncate(outer_shift_count);
        let failure_odds = if rollout.step == RolloutStep::Rollback {
            3
        } else {
            20
        };
        let has_failed = world.has_faults && world.is_one_in(failure_odds);
        let is_pending = !has_failed && world.has_faults && world.is_one_in(12);
        let has_succeeded = !has_failed && !is_pending;
        if has_succeeded || world.is_one_in(2) {
            world.apply_request(target, rollout);
        }
        if has_succeeded {
            world.confirm_request(target, rollout);
        }
        world.check_status();
        drop(world);
        if self.inject_fault().is_err() && self.is_killed.get() {
            return Err(build_outage_error());
        }
        if has_failed {
            let action = "simulated".to_owned();
            return Ok(ProviderReply::Failed(
                FailureCause::TimedOut { action }.into(),
            ));
        }
        Ok(match is_pending {
            true => ProviderReply::Running { run_id: None },
            false => ProviderReply::Done,
        })
    }

    fn report_step(&mut self, _: &RolloutTarget, _: &Rollout) -> Result<()> {
        Ok(())
    }

    fn report_error(&mut self, _: &RolloutTarget, _: &Rollout, error: Error) -> Result<Failure> {
        if error.get_error_code().is_transient() {
            return Err(error);
        }
        let error_code = error.get_error_code().to_string();
        Ok(FailureCause::Error { error_code }.into())
    }
}
