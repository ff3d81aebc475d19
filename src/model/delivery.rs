//! The shared record of deploys and releases.

mod hold_reason;
pub mod journal;

use std::collections::BTreeMap;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize};

pub use super::failure::{Failure, FailureCause};
pub use hold_reason::HoldReason;

use super::ids::{Oid, SubtaskId, TaskId, generate_nonce};
use super::records::Lease;

/// Anyone who can push can rewrite or delete it. `rules::rollout::derive_actual_state` corrects it from the journal.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeliveryRecord {
    pub production: Option<Oid>,
    /// After a rollback or a rejection every candidate waits for `gate deploy`, until one reaches production.
    #[serde(rename = "hold")]
    pub is_on_hold: bool,
    /// The latest deploy candidate, finished or not.
    pub deploy: Option<Rollout>,
    /// Releases that are approved, in progress or halted. Those that await approval are derived from their SubTasks.
    #[serde(deserialize_with = "deserialize_releases")]
    pub releases: BTreeMap<TaskId, Rollout>,
    #[serde(rename = "claim")]
    pub lease: Option<Lease>,
    /// The rollout that put `production` there.
    #[serde(rename = "live", default, skip_serializing_if = "Option::is_none")]
    pub production_rollout: Option<Rollout>,
    /// Every name that `[deploy] environment` has had, and under which the journal may have entries.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub environments: Vec<String>,
}

/// Earlier versions stored keys that differ only in letter case as separate releases. If two of them may have users,
/// the merged release is halted, because no single step describes both.
fn deserialize_releases<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<BTreeMap<TaskId, Rollout>, D::Error> {
    let mut releases = BTreeMap::<TaskId, Rollout>::new();
    for (key, mut rollout) in BTreeMap::<String, Rollout>::deserialize(deserializer)? {
        let task_id: TaskId = key.parse().map_err(serde::de::Error::custom)?;
        if let Some(other) = releases.get(&task_id)
            && other.may_have_traffic()
        {
            if !rollout.may_have_traffic() {
                continue;
            }
            rollout = rollout.with_step(RolloutStep::Rollback);
            rollout.percent = rollout.percent.max(other.percent);
            rollout.add_subtasks(other.subtasks.clone());
        }
        releases.remove(&task_id);
        releases.insert(task_id, rollout);
    }
    Ok(releases)
}

impl DeliveryRecord {
    pub fn get_rollout(&self, target: &RolloutTarget) -> Option<&Rollout> {
        match target {
            RolloutTarget::Deploy => self.deploy.as_ref(),
            RolloutTarget::Release(task_id) => self.releases.get(task_id),
        }
    }

    pub fn set_rollout(&mut self, target: &RolloutTarget, rollout: Rollout) {
        match target {
            RolloutTarget::Deploy => self.deploy = Some(rollout),
            RolloutTarget::Release(task_id) => {
                self.releases.insert(task_id.clone(), rollout);
            }
        }
    }

    /// The deploy first, then the releases.
    pub fn list_rollouts(&self) -> impl Iterator<Item = (RolloutTarget, &Rollout)> {
        let deploy = self
            .deploy
            .iter()
            .map(|rollout| (RolloutTarget::Deploy, rollout));
        let releases = self
            .releases
            .iter()
            .map(|(task_id, rollout)| (RolloutTarget::Release(task_id.clone()), rollout));
        deploy.chain(releases)
    }
}

/// Identifies a rollout: the deploy, or one Task's release.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RolloutTarget {
    Deploy,
    Release(TaskId),
}

impl RolloutTarget {
    pub fn from_task_id(task_id: Option<TaskId>) -> Self {
        task_id.map_or(Self::Deploy, Self::Release)
    }

    pub fn get_task_id(&self) -> Option<&TaskId> {
        match self {
            Self::Deploy => None,
            Self::Release(task_id) => Some(task_id),
        }
    }

    pub fn get_policy_table_name(&self) -> &'static str {
        match self {
            Self::Deploy => "deploy",
            Self::Release(_) => "release",
        }
    }
}

/// One attempt to give a commit all traffic, or to show a Task to all users.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rollout {
    pub commit: Oid,
    /// Part of every idempotency key, so that a provider can tell a second attempt from a repeated request.
    #[serde(rename = "attempt")]
    pub attempt_id: String,
    pub subtasks: Vec<SubtaskId>,
    /// The step to run next.
    pub step: RolloutStep,
    /// The most that it may have. It is raised before a provider is called, and lowered after one has succeeded.
    pub percent: u8,
    #[serde(rename = "due")]
    pub bake_end: Option<Timestamp>,
    /// `holds`, as earlier versions stored it.
    #[serde(rename = "reasons")]
    pub hold_texts: Vec<String>,
    /// `failure`, as earlier versions stored it.
    #[serde(rename = "error")]
    pub failure_text: Option<String>,
    /// `step_failure`, as earlier versions stored it.
    #[serde(rename = "trouble", default, skip_serializing_if = "Option::is_none")]
    pub step_failure_text: Option<String>,
    /// A stop is acted on. An approval only tells runners to read the comment that proves it.
    #[serde(rename = "decided")]
    pub decision_hint: Option<GateDecision>,
    /// Set while the provider is still running `step`.
    #[serde(rename = "pending")]
    pub pending_run: Option<PendingRun>,
    #[serde(rename = "failed_undos")]
    pub failed_rollback_count: u32,
    /// For a deploy: the commit that has the rest of the traffic, and gets all of it in a rollback.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub production: Option<Oid>,
    /// The commit that supplies the provider and its settings. `None` until the attempt is in the journal.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<Oid>,
    /// The state of the journal for which the attempt was planned. See `rules::rollout::compute_basis`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub basis: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub planned_at: Option<Timestamp>,
    /// Why it does not advance.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub holds: Vec<HoldReason>,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<Failure>,
    /// Why `step` is not done yet.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub step_failure: Option<Failure>,
    /// When a failed rollback is retried.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Timestamp>,
    /// Until then, a runner whose lease was lost with the record may still be in the provider.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub busy_until: Option<Timestamp>,
}

impl Rollout {
    pub fn new(commit: Oid, subtasks: Vec<SubtaskId>, step: RolloutStep) -> Self {
        Self {
            commit,
            attempt_id: generate_nonce()[..8].to_owned(),
            subtasks,
            step,
            percent: 0,
            bake_end: None,
            hold_texts: Vec::new(),
            failure_text: None,
            step_failure_text: None,
            decision_hint: None,
            pending_run: None,
            failed_rollback_count: 0,
            production: None,
            source: None,
            basis: None,
            planned_at: None,
            holds: Vec::new(),
            failure: None,
            step_failure: None,
            retry_at: None,
            busy_until: None,
        }
    }

    /// A copy at `step`, with the fields that belong to the previous step cleared.
    pub fn with_step(&self, step: RolloutStep) -> Self {
        Self {
            step,
            bake_end: None,
            pending_run: None,
            hold_texts: Vec::new(),
            holds: Vec::new(),
            step_failure_text: None,
            step_failure: None,
            retry_at: None,
            ..self.clone()
        }
    }

    pub fn is_same_attempt(&self, other: &Self) -> bool {
        self.commit == other.commit && self.attempt_id == other.attempt_id
    }

    pub fn may_have_traffic(&self) -> bool {
        !self.step.has_failed() && (self.percent > 0 || !self.step.is_before_traffic())
    }

    /// Whether it is to be rolled back or rejected, and has not been yet.
    pub fn is_stopping(&self) -> bool {
        self.step == RolloutStep::Rollback
            || (self.decision_hint == Some(GateDecision::Stop) && !self.step.has_failed())
    }

    pub fn add_subtasks(&mut self, subtask_ids: impl IntoIterator<Item = SubtaskId>) {
        self.subtasks.extend(subtask_ids);
        self.subtasks.sort();
        self.subtasks.dedup();
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingRun {
    #[serde(rename = "since")]
    pub started_at: Timestamp,
    /// The GitHub Actions run, once it is known.
    #[serde(rename = "run")]
    pub run_id: Option<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum RolloutStep {
    Validate,
    /// Waits for `gate deploy` or `gate release`.
    Gate,
    #[serde(rename = "shift")]
    ShiftTraffic(u8),
    Verify(u8),
    #[serde(rename = "undo")]
    Rollback,
    Done,
    #[serde(rename = "undone")]
    RolledBack,
    Rejected,
    #[serde(rename = "invalid")]
    ValidationFailed,
}

impl RolloutStep {
    pub fn is_before_traffic(self) -> bool {
        matches!(self, Self::Validate | Self::Gate)
    }

    pub fn is_final(self) -> bool {
        self == Self::Done || self.has_failed()
    }

    /// Whether the rollout has ended with no traffic.
    pub fn has_failed(self) -> bool {
        matches!(
            self,
            Self::RolledBack | Self::Rejected | Self::ValidationFailed
        )
    }
}

/// A person's decision at `gate deploy` or `gate release`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum GateDecision {
    Approve,
    Stop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum DeliveryState {
    NotConfigured,
    /// The Task has no feature, so nothing is released.
    NotRequired,
    /// Not part of a candidate or a release yet.
    Pending,
    Validating,
    /// Validation failed; the candidate got no traffic.
    Failed,
    AwaitingApproval,
    /// A person has approved; the next `admin advance` begins.
    Approved,
    Rejected,
    Canary,
    Production,
    RollingBack,
    RolledBack,
    RollingOut,
    Released,
    Halting,
    Halted,
    /// It keeps its share and gets no more, until `reasons` are resolved or a person accepts them.
    Paused,
    /// GitHub could not be read.
    Unknown,
}
