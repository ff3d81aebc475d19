//! The simulated deploy system and flag service. They check each request against what they have seen themselves.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use workflow::model::delivery::{Rollout, RolloutStep, RolloutTarget};
use workflow::model::{Oid, TaskId};

use super::world::{Ci, World};

#[derive(Default)]
pub struct Production {
    pub traffic: BTreeMap<Oid, u8>,
    pub flags: BTreeMap<TaskId, u8>,
    /// The attempts that passed their last verification and were not stopped, oldest first.
    pub verified: Vec<(String, Oid)>,
    pub attempts: BTreeMap<String, AttemptHistory>,
    pub stopped_attempts: BTreeSet<String>,
    /// The attempts whose stop was pushed to the ref alone, since the ref was last lost or rewound.
    pub shared_stops: BTreeSet<String>,
    /// The commit at which each flag was last raised.
    pub flag_commits: BTreeMap<TaskId, Oid>,
    /// The verified commits that were stopped, since the last deploy was verified.
    pub withdrawn_commits: BTreeSet<Oid>,
    /// The approvals since the last rollback or halt of their target.
    pub approvals: Vec<Approval>,
    /// A deploy was rolled back, and none has been verified since.
    pub has_rolled_back: bool,
    /// The targets that have a shift in progress.
    pub shifting_targets: Vec<RolloutTarget>,
}

pub struct Approval {
    pub target: RolloutTarget,
    pub commit: Oid,
    pub findings: Vec<String>,
}

pub struct AttemptHistory {
    source: Oid,
    requested_percent: u8,
    verified_percent: u8,
    shifted_at: Option<Timestamp>,
}

impl Production {
    pub fn mark_stopped(&mut self, attempt_id: &str) {
        self.stopped_attempts.insert(attempt_id.to_owned());
        let withdrawn = self.verified.iter().filter(|(id, _)| id == attempt_id);
        self.withdrawn_commits
            .extend(withdrawn.map(|(_, commit)| commit.clone()));
        self.verified.retain(|(id, _)| id != attempt_id);
    }

    pub fn set_traffic(&mut self, rollout: &Rollout, percent: u8) {
        self.traffic = BTreeMap::from([(rollout.commit.clone(), percent)]);
        if let Some(production) = &rollout.production {
            *self.traffic.entry(production.clone()).or_default() += 100 - percent;
        }
    }
}

impl World {
    pub fn check_request(&mut self, target: &RolloutTarget, source: &Oid, rollout: &Rollout) {
        let is_deploy = *target == RolloutTarget::Deploy;
        if rollout.step == RolloutStep::Rollback {
            self.production.mark_stopped(&rollout.attempt_id);
        }
        let production = &self.production;
        if is_deploy {
            let mut others = production
                .verified
                .iter()
                .filter(|it| it.0 != rollout.attempt_id);
            let expected = others.next_back().map(|(_, commit)| commit);
            self.require(rollout.production.as_ref() == expected, || {
                format!(
                    "the request names {:?}, and production is {expected:?}",
                    rollout.production
                )
            });
        }
        match rollout.step {
            RolloutStep::ShiftTraffic(percent) => {
                self.check_shift(target, source, rollout, percent)
            }
            RolloutStep::Verify(percent) => {
                let history = &production.attempts[&rollout.attempt_id];
                let bake = self.get_settings(target, source).unwrap().bake;
                let has_baked = history
                    .shifted_at
                    .is_some_and(|time| time + bake <= self.now);
                self.require(history.requested_percent == percent && has_baked, || {
                    format!("verify {percent} was sent before its bake had ended")
                });
                self.require(history.source == *source, || {
                    "the provider changed".to_owned()
                });
            }
            RolloutStep::Validate => {
                let may_run = *source != rollout.commit || self.has_passed_gate(target, rollout);
                self.require(may_run, || "a provider ran before its gate".to_owned());
            }
            _ => {}
        }
    }

    fn check_shift(
        &mut self,
        target: &RolloutTarget,
        source: &Oid,
        rollout: &Rollout,
        percent: u8,
    ) {
        let attempt_id = &rollout.attempt_id;
        self.require(!self.production.shifting_targets.contains(target), || {
            "steps overlap".to_owned()
        });
        self.require(
            !self.production.stopped_attempts.contains(attempt_id)
                && !self.production.shared_stops.contains(attempt_id),
            || format!("{attempt_id} gets traffic after its stop"),
        );
        let current_flag = target
            .get_task_id()
            .and_then(|id| self.production.flags.get(id));
        self.require(current_flag.is_none_or(|flag| *flag <= percent), || {
            format!("expose {percent} reduces the flag from {current_flag:?}")
        });
        let Some(history) = self.production.attempts.get(attempt_id) else {
            let has_passed_gate = self.has_passed_gate(target, rollout);
            self.require(has_passed_gate, || {
                format!("{attempt_id} has not passed its gate")
            });
            let first_percent = self
                .get_settings(target, source)
                .unwrap()
                .percentages
                .find_next_percent(0);
            let is_first_step = Some(percent) == first_percent || current_flag == Some(&100);
            self.require(is_first_step, || {
                format!("{attempt_id} begins at {percent}%")
            });
            self.begin_attempt(source, rollout, percent);
            return;
        };
        let percentages = self.get_settings(target, source).unwrap().percentages;
        let is_next_step = percentages.find_next_percent(history.verified_percent) == Some(percent);
        let is_in_order = percent == history.requested_percent || is_next_step;
        self.require(is_in_order && history.source == *source, || {
            format!("{percent}% follows {}%", history.requested_percent)
        });
        if percent > history.requested_percent {
            let is_paused = !self.are_findings_accepted(target, rollout);
            self.require(!is_paused, || {
                format!("{attempt_id} widens despite a finding")
            });
            let history = self.production.attempts.get_mut(attempt_id).unwrap();
            history.requested_percent = percent;
            history.shifted_at = None;
        }
    }

    fn begin_attempt(&mut self, source: &Oid, rollout: &Rollout, percent: u8) {
        let history = AttemptHistory {
            source: source.clone(),
            requested_percent: percent,
            verified_percent: 0,
            shifted_at: None,
        };
        self.production
            .attempts
            .insert(rollout.attempt_id.clone(), history);
    }

    fn list_approvals(&self, target: &RolloutTarget, rollout: &Rollout) -> Vec<&Approval> {
        let approvals = self.production.approvals.iter();
        approvals
            .filter(|it| it.target == *target && it.commit == rollout.commit)
            .collect()
    }

    fn has_passed_gate(&self, target: &RolloutTarget, rollout: &Rollout) -> bool {
        let base = rollout.production.as_ref().unwrap_or(&self.commits[0].oid);
        let needs_approval = *target != RolloutTarget::Deploy
            || self.production.has_rolled_back
            || !self.is_ancestor(base, &rollout.commit)
            || self
                .list_new_commits(&rollout.commit, base)
                .iter()
                .any(|it| it.is_high_risk);
        (!needs_approval || !self.list_approvals(target, rollout).is_empty())
            && self.are_findings_accepted(target, rollout)
    }

    fn are_findings_accepted(&self, target: &RolloutTarget, rollout: &Rollout) -> bool {
        if *target != RolloutTarget::Deploy || rollout.pending_run.is_some() {
            return true;
        }
        let base = rollout.production.as_ref().unwrap_or(&self.commits[0].oid);
        let commits = self.list_new_commits(&rollout.commit, base).into_iter();
        let mut findings: Vec<_> = commits
            .filter_map(|it| Some(format!("thread-{}", it.thread?)))
            .collect();
        if self.get_commit(&rollout.commit).ci == Ci::Failed {
            findings.push("ci_failed".to_owned());
        }
        let approvals = self.list_approvals(target, rollout);
        findings
            .iter()
            .all(|id| approvals.iter().any(|it| it.findings.contains(id)))
    }

    /// The request has taken effect. It may still be reported as failed.
    pub fn apply_request(&mut self, target: &RolloutTarget, rollout: &Rollout) {
        let percent = match rollout.step {
            RolloutStep::ShiftTraffic(percent) => percent,
            RolloutStep::Rollback => 0,
            _ => return,
        };
        let name = match (target, percent) {
            (RolloutTarget::Deploy, 0) => "rollback",
            (RolloutTarget::Deploy, _) => "deploy",
            (RolloutTarget::Release(_), 0) => "halt",
            (RolloutTarget::Release(_), _) => "expose",
        };
        self.record_event(name, format!("{} {percent}%", rollout.attempt_id));
        let production = &mut self.production;
        match target {
            RolloutTarget::Deploy => production.set_traffic(rollout, percent),
            RolloutTarget::Release(task_id) => {
                production
                    .flag_commits
                    .insert(task_id.clone(), rollout.commit.clone());
                production.flags.insert(task_id.clone(), percent);
            }
        }
    }

    /// The provider has reported success.
    pub fn confirm_request(&mut self, target: &RolloutTarget, rollout: &Rollout) {
        let production = &mut self.production;
        let history = production.attempts.get_mut(&rollout.attempt_id);
        match (rollout.step, history) {
            (RolloutStep::ShiftTraffic(_), Some(history)) => {
                history.shifted_at.get_or_insert(self.now);
            }
            (RolloutStep::Verify(percent), Some(history)) => {
                history.verified_percent = percent;
                if percent < 100 || production.stopped_attempts.contains(&rollout.attempt_id) {
                    return;
                }
                if *target != RolloutTarget::Deploy {
                    return self.record_event("released", &rollout.attempt_id);
                }
                production
                    .verified
                    .push((rollout.attempt_id.clone(), rollout.commit.clone()));
                production.has_rolled_back = false;
                production.withdrawn_commits.clear();
                self.record_event("production", &rollout.commit);
            }
            (RolloutStep::Rollback, _) => {
                production
                    .approvals
                    .retain(|approval| approval.target != *target);
                production.has_rolled_back |= *target == RolloutTarget::Deploy;
            }
            _ => {}
        }
    }
}
