//! What can happen in the simulated world.

use std::cell::RefCell;
use std::time::Duration;

use workflow::messages::Result;
use workflow::model::TaskId;
use workflow::model::delivery::journal::JournalEvent;
use workflow::model::delivery::{GateDecision, Rollout, RolloutStep, RolloutTarget};
use workflow::reconciler::{
    Backend, RolloutSelection, StopRequest, find_trusted_commit, list_hold_reasons,
    observe_rollouts, reconcile_rollouts, record_approval, record_stop, select_deploy_to_approve,
    select_deploy_to_stop, select_release_to_stop, share_stop,
};
use workflow::rules::rollout::RolloutSettings;
use workflow::rules::rollout::{
    PostedDecision, RolloutMarker, compute_basis, compute_release_exposure,
};

use super::backend::Process;
use super::provider::Approval;
use super::world::{CLONE_COUNT, Ci, PERSON, World};

/// `busy_clone` is in a provider call, and holds its clone's lock.
pub fn apply_random_event(world: &RefCell<World>, busy_clone: Option<usize>) {
    let is_nested = busy_clone.is_some();
    let choice = world.borrow_mut().rng.u32(..100);
    let clone_index = world.borrow_mut().rng.usize(..CLONE_COUNT);
    // A command that fails leaves the world as consistent as one that succeeds, which the caller checks.
    let _ = match choice {
        0..35 if busy_clone != Some(clone_index) => run_pass(world, clone_index, is_nested),
        35..45 => approve_deploy(world),
        45..53 => approve_release(world),
        53..56 => stop_deploy(world, busy_clone),
        56..58 => stop_release(world, None, busy_clone),
        58 if !is_nested => stop_deploy_offline(world),
        _ => {
            world.borrow_mut().apply_external_event(is_nested);
            Ok(())
        }
    };
}

impl World {
    fn apply_external_event(&mut self, is_nested: bool) {
        let tip = self.tip;
        let recent_index = self.commits.len() - 1 - self.rng.usize(..self.commits.len().min(3));
        match self.rng.u32(..44) {
            0..12 => {
                let is_high_risk = self.is_one_in(4);
                let ci = if self.is_one_in(5) {
                    Ci::Running
                } else {
                    Ci::Passed
                };
                let commit = self.add_commit(Some(tip));
                commit.is_high_risk = is_high_risk;
                commit.ci = ci;
                self.record_event("merge", self.tip);
            }
            12..15 => self.change_policy(),
            15 => {
                let parent = self.commits[tip].parent.unwrap_or(0);
                self.tip = self.commits[parent].parent.unwrap_or(0);
                if self.is_one_in(2) {
                    self.add_commit(Some(self.tip)).is_high_risk = true;
                }
                self.record_event("force push", self.tip);
            }
            16..20 => {
                self.commits[recent_index].ci = if self.is_one_in(3) {
                    Ci::Failed
                } else {
                    Ci::Passed
                };
                self.record_event("CI result", recent_index);
            }
            20..22 => {
                self.commits[recent_index].thread = Some(self.rng.u64(..1000));
                self.record_event("late finding", recent_index);
            }
            22..25 => self
                .commits
                .iter_mut()
                .for_each(|commit| commit.thread = None),
            25..28 => {
                self.record_index = None;
                self.production.shared_stops.clear();
                self.record_event("lost ref", "");
            }
            // As after a `git push --mirror` from an old clone.
            28..30 if !self.records.is_empty() => {
                let index = self
                    .rng
                    .usize(self.records.len().saturating_sub(20)..self.records.len());
                self.records.push(self.records[index].clone());
                self.record_index = Some(self.records.len() - 1);
                self.production.shared_stops.clear();
                self.record_event("rewound ref", index);
            }
            30 => {
                self.are_comments_disabled = !self.are_comments_disabled && self.is_one_in(2);
                self.record_event("commit comments toggled", self.are_comments_disabled);
            }
            31 if !is_nested => self.expire_history(),
            _ if !is_nested => {
                self.now += Duration::from_mins(self.rng.choice([1, 4, 12, 40]).unwrap());
            }
            _ => self.now += Duration::from_secs(20),
        }
    }

    fn generate_optional_settings(&mut self) -> Option<RolloutSettings> {
        let settings = self.generate_settings();
        (!self.is_one_in(5)).then_some(settings)
    }

    fn change_policy(&mut self) {
        let deploy = self.generate_optional_settings();
        let release = self.generate_optional_settings();
        let commit = self.add_commit(Some(self.tip));
        commit.is_high_risk = true;
        commit.deploy = deploy;
        commit.release = release;
        self.record_event("policy change", self.tip);
    }

    /// After 90 days GitHub keeps only each deployment's latest status. A stop is never left unfinished for that long.
    fn expire_history(&mut self) {
        self.now += Duration::from_hours(91 * 24);
        for entry in &mut self.journal.entries {
            let latest = *entry.events.last().unwrap();
            let has_stop = entry.events.iter().any(|(event, _)| event.is_stop());
            if !has_stop || matches!(latest.0, JournalEvent::Reverted(_)) {
                entry.events = vec![latest];
            }
        }
        self.record_event("expired history", "");
    }
}

fn run_pass(world: &RefCell<World>, clone_index: usize, is_nested: bool) -> Result<()> {
    world.borrow_mut().record_event("pass", clone_index);
    let mut process = Process::start(world, clone_index, is_nested);
    if clone_index == PERSON {
        record_saved_stops(world, &mut process)?;
    }
    let journal = process.read_journal()?;
    reconcile_rollouts(&mut process, RolloutSelection::All, Some(journal)).map(drop)
}

fn record_saved_stops(world: &RefCell<World>, process: &mut Process<'_>) -> Result<()> {
    let requests = world.borrow().saved_stops.clone();
    for request in requests {
        record_stop(process, &request)?;
        world
            .borrow_mut()
            .saved_stops
            .retain(|saved| *saved != request);
    }
    Ok(())
}

fn post_approval(
    world: &RefCell<World>,
    process: &mut Process<'_>,
    target: RolloutTarget,
    rollout: &Rollout,
    marker: RolloutMarker,
) -> Result<()> {
    let mut state = world.borrow_mut();
    if state.are_comments_disabled {
        return Ok(());
    }
    state.record_event("approval", format!("{target:?} {}", rollout.commit));
    state.production.approvals.push(Approval {
        target: target.clone(),
        commit: rollout.commit.clone(),
        findings: marker.accepted_findings.clone(),
    });
    let created_at = state.now;
    state.comments.push(PostedDecision { marker, created_at });
    drop(state);
    record_approval(process, &target, rollout).map(drop)
}

fn approve_deploy(world: &RefCell<World>) -> Result<()> {
    let mut process = Process::start(world, PERSON, true);
    let observation = observe_rollouts(&mut process)?;
    let Some(rollout) = select_deploy_to_approve(&process, &observation)? else {
        return Ok(());
    };
    let target = RolloutTarget::Deploy;
    let reasons = list_hold_reasons(&process, &observation.state, &target, &rollout)?;
    let marker = RolloutMarker::new(
        GateDecision::Approve,
        &observation.journal,
        &target,
        &rollout,
        &reasons,
    );
    post_approval(world, &mut process, target, &rollout, marker)
}

/// Approves a Task that is in production. A Task can gain a second SubTask after its first release.
fn approve_release(world: &RefCell<World>) -> Result<()> {
    let mut process = Process::start(world, PERSON, true);
    let observation = observe_rollouts(&mut process)?;
    let state = &observation.state;
    let any_target = RolloutTarget::Release("any".parse().unwrap());
    let production = find_trusted_commit(&process, state, &any_target)?;
    let depth = world.borrow_mut().rng.usize(..4);
    let simulated = world.borrow();
    let Some(commit) = simulated.list_history(&production).nth(depth) else {
        return Ok(());
    };
    let latest = state.releases.get(&commit.task);
    let released_ids = simulated.list_released_ids(state, &commit.task);
    let is_running =
        latest.is_some_and(|it| !it.step.is_final() && (it.may_have_traffic() || it.is_stopping()));
    if is_running || released_ids.contains(&commit.subtask) {
        return Ok(());
    }
    let target = RolloutTarget::Release(commit.task.clone());
    let mut rollout = Rollout::new(production, vec![commit.subtask.clone()], RolloutStep::Gate);
    drop(simulated);
    process.load_settings(&target, &rollout.commit)?;
    rollout.add_subtasks(released_ids.clone());
    rollout.basis = Some(compute_basis(&observation.journal, &target, &rollout));
    let mut marker = RolloutMarker::new(
        GateDecision::Approve,
        &observation.journal,
        &target,
        &rollout,
        &[],
    );
    marker.min_percent = Some(compute_release_exposure(latest, &released_ids));
    post_approval(world, &mut process, target, &rollout, marker)
}

fn submit_stop(
    world: &RefCell<World>,
    task: Option<TaskId>,
    rollout: Rollout,
    busy_clone: Option<usize>,
) -> Result<()> {
    // Runners carry on while the prompt is shown.
    if busy_clone.is_none() && world.borrow_mut().is_one_in(3) {
        let _ = run_pass(world, 0, true);
    }
    let target = RolloutTarget::from_task_id(task.clone());
    let mut state = world.borrow_mut();
    state.record_event("stop", format!("{target:?} {}", rollout.attempt_id));
    let request = StopRequest::new(task, rollout, state.now);
    state.saved_stops.push(request);
    drop(state);
    let mut process = Process::start(world, PERSON, busy_clone.is_some());
    record_saved_stops(world, &mut process)?;
    if busy_clone != Some(PERSON) {
        reconcile_rollouts(&mut process, RolloutSelection::Stop(&target), None)?;
    }
    Ok(())
}

fn stop_deploy(world: &RefCell<World>, busy_clone: Option<usize>) -> Result<()> {
    let state = observe_rollouts(&mut Process::start(world, PERSON, true))?.state;
    let names_production = world.borrow_mut().is_one_in(3);
    let is_named = |commit: &_| names_production && state.production.as_ref() == Some(commit);
    match select_deploy_to_stop(&state, is_named) {
        Some(rollout) => submit_stop(world, None, rollout, busy_clone),
        None => Ok(()),
    }
}

fn stop_release(
    world: &RefCell<World>,
    task_id: Option<TaskId>,
    busy_clone: Option<usize>,
) -> Result<()> {
    let mut process = Process::start(world, PERSON, true);
    let state = observe_rollouts(&mut process)?.state;
    let random_task_id = world
        .borrow_mut()
        .rng
        .choice(state.releases.keys())
        .cloned();
    let Some(task_id) = task_id.or(random_task_id) else {
        return Ok(());
    };
    let production =
        find_trusted_commit(&process, &state, &RolloutTarget::Release(task_id.clone()))?;
    let released_ids = world.borrow().list_released_ids(&state, &task_id);
    match select_release_to_stop(
        state.releases.get(&task_id),
        None,
        &released_ids,
        &production,
    ) {
        Some(rollout) => submit_stop(world, Some(task_id), rollout, busy_clone),
        None => Ok(()),
    }
}

/// GitHub's API is unreachable, so the provider is called from what the person's clone last saw. Git may be reachable.
fn stop_deploy_offline(world: &RefCell<World>) -> Result<()> {
    let mut state = world.borrow_mut();
    let last_known = state.backups[PERSON].clone().unwrap_or_default();
    let Some(rollout) = select_deploy_to_stop(&last_known, |_| false) else {
        return Ok(());
    };
    state.record_event(
        "offline stop",
        format!("{} to {:?}", rollout.attempt_id, rollout.production),
    );
    state.production.set_traffic(&rollout, 0);
    let request = StopRequest {
        was_sent: true,
        ..StopRequest::new(None, rollout, state.now)
    };
    state.saved_stops.push(request.clone());
    state.now += Duration::from_mins(1);
    let is_git_reachable = state.is_one_in(2);
    drop(state);
    if is_git_reachable {
        share_stop(&mut Process::start(world, PERSON, true), &request)?;
        let mut state = world.borrow_mut();
        state.record_event("shared stop", &request.rollout.attempt_id);
        state
            .production
            .shared_stops
            .insert(request.rollout.attempt_id);
    }
    Ok(())
}

fn run_passes_until_idle(world: &RefCell<World>) {
    for _ in 0..8 {
        world.borrow_mut().now += Duration::from_mins(61);
        run_pass(world, PERSON, false).unwrap();
        world.borrow().check_status();
    }
}

/// Once the faults end, a stop takes back every canary and every flag.
pub fn stop_everything(world: &RefCell<World>) {
    world.borrow_mut().has_faults = false;
    stop_deploy(world, None).unwrap();
    run_passes_until_idle(world);
    world.borrow().check_withdrawn_flags();
    let task_ids: Vec<_> = world.borrow().production.flags.keys().cloned().collect();
    for task_id in &task_ids {
        stop_release(world, Some(task_id.clone()), None).unwrap();
    }
    run_passes_until_idle(world);
    let world = world.borrow();
    for task_id in &task_ids {
        world.require(world.production.flags[task_id] == 0, || {
            format!("{task_id} was not halted")
        });
    }
    let state = world.derive_status(None);
    let is_stopping = state
        .list_rollouts()
        .any(|(_, rollout)| rollout.is_stopping());
    world.require(!is_stopping, || "a stop was not carried out".to_owned());
}

/// Whatever has happened, an approved commit still reaches production, and then a pass pushes nothing.
pub fn deploy_trunk(world: &RefCell<World>) {
    let mut state = world.borrow_mut();
    state.are_comments_disabled = false;
    for commit in &mut state.commits {
        commit.thread = None;
        commit.ci = Ci::Passed;
    }
    let settings = state.generate_settings();
    let tip = state.tip;
    let commit = state.add_commit(Some(tip));
    commit.deploy = Some(settings);
    let expected_commit = commit.oid.clone();
    drop(state);
    for _ in 0..3 {
        approve_deploy(world).unwrap();
        run_passes_until_idle(world);
    }
    let push_count = world.borrow().records.len();
    run_pass(world, 0, false).unwrap();
    let world = world.borrow();
    let percent = world.production.traffic.get(&expected_commit);
    world.require(percent == Some(&100), || {
        "trunk did not reach production".to_owned()
    });
    world.require(world.records.len() == push_count, || {
        "an idle pass pushed".to_owned()
    });
}
