//! The simulated repository and GitHub.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use jiff::Timestamp;
use workflow::model::delivery::journal::Journal;
use workflow::model::delivery::{DeliveryRecord, RolloutStep, RolloutTarget};
use workflow::model::{Oid, SubtaskId, TaskId};
use workflow::reconciler::{StopRequest, select_deploy_to_stop, select_release_to_stop};
use workflow::rules::rollout::{
    PostedDecision, RolloutSettings, StoredRecord, compute_release_exposure, derive_actual_state,
};

use super::provider::Production;

pub const PROVIDER_TIMEOUT: Duration = Duration::from_mins(10);
/// Two runners, and the clone of the person on call.
pub const CLONE_COUNT: usize = 3;
pub const PERSON: usize = 2;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Ci {
    Running,
    Passed,
    Failed,
}

#[derive(Clone)]
pub struct Commit {
    pub oid: Oid,
    pub parent: Option<usize>,
    pub subtask: SubtaskId,
    pub task: TaskId,
    pub is_high_risk: bool,
    pub ci: Ci,
    /// The number of its pull request's blocking thread.
    pub thread: Option<u64>,
    pub deploy: Option<RolloutSettings>,
    pub release: Option<RolloutSettings>,
}

pub struct World {
    pub seed: u64,
    pub rng: fastrand::Rng,
    pub now: Timestamp,
    pub commits: Vec<Commit>,
    pub tip: usize,
    /// Every value that the ref has had. `record_index` is `None` while the ref does not exist.
    pub records: Vec<DeliveryRecord>,
    pub record_index: Option<usize>,
    pub journal: Journal,
    pub comments: Vec<PostedDecision>,
    pub are_comments_disabled: bool,
    pub released_ids: BTreeSet<SubtaskId>,
    pub backups: [Option<DeliveryRecord>; CLONE_COUNT],
    pub saved_stops: Vec<StopRequest>,
    pub production: Production,
    pub has_faults: bool,
    pub counts: BTreeMap<&'static str, u64>,
    log: Vec<String>,
}

impl World {
    pub fn new(seed: u64) -> Self {
        let mut world = Self {
            seed,
            rng: fastrand::Rng::with_seed(seed),
            now: "2027-01-01T00:00:00Z".parse().unwrap(),
            commits: Vec::new(),
            tip: 0,
            records: Vec::new(),
            record_index: None,
            journal: Journal::default(),
            comments: Vec::new(),
            are_comments_disabled: false,
            released_ids: BTreeSet::new(),
            backups: Default::default(),
            saved_stops: Vec::new(),
            production: Production::default(),
            has_faults: true,
            counts: BTreeMap::new(),
            log: Vec::new(),
        };
        world.add_commit(None);
        world
    }

    pub fn generate_settings(&mut self) -> RolloutSettings {
        let choices = [vec![100], vec![10, 100], vec![5, 50, 100]];
        RolloutSettings {
            percentages: self.rng.choice(choices).unwrap().try_into().unwrap(),
            bake: Duration::from_mins(self.rng.choice([0, 0, 5, 30]).unwrap()),
            timeout: PROVIDER_TIMEOUT,
        }
    }

    /// Makes a new commit with its parent's policy the tip of trunk.
    pub fn add_commit(&mut self, parent: Option<usize>) -> &mut Commit {
        let index = self.commits.len();
        let (deploy, release) = match parent.map(|parent| &self.commits[parent]) {
            Some(parent) => (parent.deploy.clone(), parent.release.clone()),
            None => (
                Some(self.generate_settings()),
                Some(self.generate_settings()),
            ),
        };
        let task_prefix = self.rng.choice(["TASK", "task"]).unwrap();
        self.commits.push(Commit {
            oid: format!("{index:010}{:030}", 0).parse().unwrap(),
            parent,
            subtask: format!("sk-{index}").parse().unwrap(),
            task: format!("{task_prefix}-{}", index / 2).parse().unwrap(),
            is_high_risk: false,
            ci: Ci::Passed,
            thread: None,
            deploy,
            release,
        });
        self.tip = index;
        &mut self.commits[index]
    }

    pub fn get_commit(&self, oid: &Oid) -> &Commit {
        &self.commits[oid.as_short_str().parse::<usize>().unwrap()]
    }

    /// Newest first.
    pub fn list_history<'a>(&'a self, head: &Oid) -> impl Iterator<Item = &'a Commit> + use<'a> {
        std::iter::successors(Some(self.get_commit(head)), |commit| {
            Some(&self.commits[commit.parent?])
        })
    }

    pub fn is_ancestor(&self, ancestor: &Oid, descendant: &Oid) -> bool {
        self.list_history(descendant).any(|it| it.oid == *ancestor)
    }

    pub fn list_new_commits(&self, head: &Oid, base: &Oid) -> Vec<&Commit> {
        let history = self.list_history(head);
        history
            .take_while(|it| !self.is_ancestor(&it.oid, base))
            .collect()
    }

    pub fn is_one_in(&mut self, denominator: u32) -> bool {
        self.rng.u32(..denominator) == 0
    }

    pub fn record_event(&mut self, name: &'static str, detail: impl std::fmt::Display) {
        *self.counts.entry(name).or_default() += 1;
        self.log.push(format!("{} {name} {detail}", self.now));
    }

    pub fn read_record(
        &self,
        index: Option<usize>,
        backup: Option<&DeliveryRecord>,
    ) -> StoredRecord {
        let record = index.map(|index| &self.records[index]);
        StoredRecord {
            record: record.or(backup).cloned().unwrap_or_default(),
            is_lost: record.is_none(),
        }
    }

    /// What `status` derives in a clone with `backup`.
    pub fn derive_status(&self, backup: Option<&DeliveryRecord>) -> DeliveryRecord {
        derive_actual_state(&self.read_record(self.record_index, backup), &self.journal)
    }

    pub fn list_released_ids(&self, state: &DeliveryRecord, task_id: &TaskId) -> Vec<SubtaskId> {
        let finished = state
            .releases
            .get(task_id)
            .filter(|it| it.step == RolloutStep::Done);
        let commits = self.commits.iter().filter(|commit| commit.task == *task_id);
        let mut subtask_ids: Vec<_> = commits.map(|commit| commit.subtask.clone()).collect();
        subtask_ids.retain(|id| {
            self.released_ids.contains(id) || finished.is_some_and(|it| it.subtasks.contains(id))
        });
        subtask_ids
    }

    #[track_caller]
    pub fn require(&self, condition: bool, format_message: impl FnOnce() -> String) {
        if !condition {
            let recent_events = self.log[self.log.len().saturating_sub(40)..].join("\n");
            let state = serde_json::to_string(&self.derive_status(None)).unwrap();
            panic!(
                "seed {}: {}\n{recent_events}\n{state}",
                self.seed,
                format_message()
            );
        }
    }

    /// `status` never reports less than a commit or a Task has, and whatever has any can be stopped.
    pub fn check_status(&self) {
        let backups = [
            None,
            self.backups[0].as_ref(),
            self.backups[PERSON].as_ref(),
        ];
        let clone_count = if self.record_index.is_some() {
            1
        } else {
            backups.len()
        };
        for backup in &backups[..clone_count] {
            let state = self.derive_status(*backup);
            // Nobody else can know of a rollback that was sent during an outage until it is recorded.
            // The clone that sent it reports `UNKNOWN`.
            let mut saved_stops = self.saved_stops.iter();
            if !saved_stops.any(|request| request.invalidates_state(&RolloutTarget::Deploy)) {
                self.check_deploy_status(&state);
            }
            for (task_id, &percent) in &self.production.flags {
                let latest = state.releases.get(task_id);
                let released_ids = self.list_released_ids(&state, task_id);
                let reported = compute_release_exposure(latest, &released_ids);
                self.require(reported >= percent, || {
                    format!("{task_id} has {percent}%, and status reports {reported}%")
                });
                let stop =
                    select_release_to_stop(latest, None, &released_ids, &self.commits[0].oid);
                self.require(percent == 0 || stop.is_some(), || {
                    format!("{task_id} cannot be stopped")
                });
            }
        }
    }

    /// Once passes are idle, no flag is on for a commit that a rollback took out of production.
    pub fn check_withdrawn_flags(&self) {
        let tip = &self.commits[self.tip];
        let head = match self.production.verified.last() {
            _ if tip.deploy.is_none() => &tip.oid,
            Some((_, commit)) => commit,
            None => &self.commits[0].oid,
        };
        for (task_id, commit) in &self.production.flag_commits {
            let is_withdrawn = self.production.withdrawn_commits.contains(commit)
                && !self.is_ancestor(commit, head);
            self.require(!is_withdrawn || self.production.flags[task_id] == 0, || {
                format!("{task_id} is exposed after the rollback of {commit}")
            });
        }
    }

    fn check_deploy_status(&self, state: &DeliveryRecord) {
        let deploy = state.get_rollout(&RolloutTarget::Deploy);
        for (commit, &percent) in &self.production.traffic {
            // While several attempts are rolled back, the one that is shown contains the others.
            let is_reported = deploy.is_some_and(|rollout| {
                let is_covered = rollout.commit == *commit || rollout.is_stopping();
                is_covered && rollout.percent >= percent
            });
            let is_production = state.production.as_ref() == Some(commit);
            self.require(percent == 0 || is_reported || is_production, || {
                format!("{commit} has {percent}%, and status reports less")
            });
            let stop = select_deploy_to_stop(state, |named| named == commit);
            self.require(percent == 0 || stop.is_some(), || {
                format!("{commit} cannot be stopped")
            });
        }
    }
}
