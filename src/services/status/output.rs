//! The result types of `status`. A cursor holds digests of their JSON.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::ci_report::{CiReport, TrunkCiReport};
use super::cursor::StatusTopic;
use super::supplement::StatusSupplement;
use crate::model::delivery::DeliveryState;
use crate::model::freeze::Freeze;
use crate::model::merge_queue::{BatchRef, QueueWait};
use crate::model::next_action::AssignedAction;
use crate::model::output::{DependencyOutput, ReviewOutput, WorkspaceOutput, is_false};
use crate::model::policy::PolicySource;
use crate::model::records::TrackerProgress;
use crate::model::subtask_state::{Approval, CiState, LifecycleState};
use crate::model::worktree_record::ConflictedPath;
use crate::model::{Branch, ChangeType, Oid, Revision, Risk, SubtaskId, TaskId, Title};
use crate::rules::approval::LostApproval;
use crate::rules::blockers::Blocker;
use crate::rules::next::Turn;
use crate::services::delivery::RolloutStatus;

#[derive(Serialize, JsonSchema)]
pub struct StatusOutput {
    #[serde(flatten)]
    pub view: StatusView,
    #[serde(flatten)]
    pub supplement: StatusSupplement,
    /// With `--wait`: nothing changed before the timeout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_out: Option<bool>,
    /// With `--wait`: the parts that have changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub changed: Option<Vec<StatusTopic>>,
    /// For `--wait --after`.
    pub cursor: String,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum StatusView {
    Subtask(Box<SubtaskStatus>),
    Overview(Box<Overview>),
}

#[derive(Serialize, JsonSchema)]
pub struct SubtaskStatus {
    pub task: TaskId,
    pub subtask: SubtaskId,
    pub title: Title,
    #[serde(rename = "type")]
    pub change_type: ChangeType,
    /// `null` if this clone has no worktree for it.
    pub workspace: Option<WorkspaceOutput>,
    pub branch: Branch,
    pub state: LifecycleState,
    #[serde(flatten)]
    pub turn: Turn,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_lost: Option<LostApproval>,
    pub dependency: Option<DependencyOutput>,
    #[serde(flatten)]
    pub sync: SyncStatus,
    pub review: Option<ReviewOutput>,
    pub revision: Option<Revision>,
    pub risk: Risk,
    /// `null` if there is no review, or it cannot be read.
    pub threads: Option<ThreadCounts>,
    pub ci: CiReport,
    pub approval: Approval,
    pub merge_queue: Option<QueueStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<Freeze>,
    /// The commit on trunk.
    pub merged_as: Option<Oid>,
    /// The merged SubTask that undid this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<SubtaskId>,
    /// The commit on trunk that `start --revert` named.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverts: Option<Oid>,
    pub deployment: DeliveryStatus,
    pub release: DeliveryStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracker: Option<TrackerStatus>,
    pub policy: PolicySource,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<String>,
    pub blocked_by: Vec<Blocker>,
    /// An explanation of each entry of `blocked_by`.
    pub reasons: Vec<String>,
    pub next: Vec<AssignedAction>,
}

#[derive(Serialize, JsonSchema)]
pub struct Overview {
    /// With `--task`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    /// Each parent comes before its children.
    pub subtasks: Vec<SubtaskSummary>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub freeze: Option<Freeze>,
    /// The CI of trunk's tip. Omitted with `--task`, and if CI is disabled.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trunk_ci: Option<TrunkCiReport>,
    pub deployment: DeliveryStatus,
    /// With `--task`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<DeliveryStatus>,
    /// Without `--task`: the releases that are in progress or halted, and the first 20 that await approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub releases: Vec<TaskReleaseStatus>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<String>,
    pub blocked_by: Vec<Blocker>,
    pub next: Vec<AssignedAction>,
}

#[derive(Serialize, JsonSchema)]
pub struct SubtaskSummary {
    pub task: TaskId,
    pub subtask: SubtaskId,
    pub title: Title,
    pub state: LifecycleState,
    #[serde(flatten)]
    pub turn: Turn,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval_lost: Option<LostApproval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependency: Option<DependencyOutput>,
    pub workspace: Option<WorkspaceOutput>,
    pub branch: Branch,
    #[serde(flatten)]
    pub sync: SyncStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub review: Option<ReviewOutput>,
    pub ci: CiState,
    /// A thread of `review comment --ask` waits for a person.
    #[serde(rename = "open_question", skip_serializing_if = "is_false")]
    pub has_open_question: bool,
    /// The merged SubTask that undid this one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reverted_by: Option<SubtaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tracker: Option<TrackerStatus>,
    pub blocked_by: Vec<Blocker>,
    pub next: Vec<AssignedAction>,
}

#[derive(Serialize, JsonSchema)]
pub struct SyncStatus {
    #[serde(rename = "unpublished_changes", skip_serializing_if = "is_false")]
    pub has_unpublished_changes: bool,
    /// Commits that a person made in the worktree.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unpublished_commits: Vec<String>,
    pub needs_sync: bool,
    /// Trunk or the parent has new commits. The merge queue restacks the change, so this alone needs no action.
    #[serde(rename = "behind", skip_serializing_if = "is_false")]
    pub is_behind: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub conflicts: Vec<ConflictedPath>,
}

#[derive(Serialize, JsonSchema)]
pub struct ThreadCounts {
    pub open: usize,
    pub blocking: usize,
    pub resolved: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct QueueStatus {
    /// GitHub's state of the entry, `EJECTED`, or `IN_LINE` for the built-in queue.
    pub state: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<u32>,
    /// The batch on which the built-in queue tests it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub batch: Option<BatchRef>,
    /// As of the built-in queue's last pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub waits_for: Option<QueueWait>,
    /// Why it was ejected, or why the built-in queue merges one change at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct TrackerStatus {
    /// The child item that represents the SubTask.
    pub item: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    /// The state that was last reported to the tracker.
    pub state: Option<TrackerProgress>,
    /// An update is pending; the next `admin advance` sends it.
    #[serde(rename = "behind")]
    pub is_behind: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct DeliveryStatus {
    pub state: DeliveryState,
    /// The most traffic that a deploy may have, or the most users that a release may have.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<Oid>,
    /// The commit that has the rest of the traffic.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub production: Option<Oid>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub subtasks: Vec<SubtaskId>,
    /// The first `admin advance` after this time continues the rollout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub baking_until: Option<String>,
    /// When a failed rollback or halt is tried again.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<String>,
    /// Why it does not advance.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reasons: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

impl From<RolloutStatus> for DeliveryStatus {
    fn from(status: RolloutStatus) -> Self {
        let rollout = status.rollout.as_ref();
        let format_time = |time: Timestamp| format!("{time:.0}");
        let is_in_production = status.state == DeliveryState::Production;
        Self {
            state: status.state,
            percent: status.percent,
            commit: rollout.map(|rollout| rollout.commit.clone()),
            production: rollout
                .filter(|_| !is_in_production)
                .and_then(|rollout| rollout.production.clone()),
            subtasks: rollout
                .map(|rollout| rollout.subtasks.clone())
                .unwrap_or_default(),
            baking_until: rollout
                .and_then(|rollout| rollout.bake_end)
                .map(format_time),
            retry_at: rollout
                .and_then(|rollout| rollout.retry_at)
                .map(format_time),
            reasons: status.reasons,
            error: status.error,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct TaskReleaseStatus {
    pub task: TaskId,
    #[serde(flatten)]
    pub release: DeliveryStatus,
}
