//! The commit comments that record a person's decision on a rollout.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::actual::compute_basis;
use crate::model::delivery::journal::Journal;
use crate::model::delivery::{GateDecision, HoldReason, Rollout, RolloutStep, RolloutTarget};
use crate::model::policy::Policy;
use crate::model::pull_request::Comment;
use crate::model::{Oid, SubtaskId, TaskId};
use crate::rules::{caller, marker};

const ROLLOUT_MARKER_NAME: &str = "delivery";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum RolloutDecision {
    #[serde(rename = "approve")]
    Approved,
    #[serde(rename = "stop")]
    Stopped,
    /// Earlier versions posted this when a release had reached all users, which used up its approval.
    #[serde(rename = "finished")]
    Finished,
}

/// The marker on the first line of a commit comment.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RolloutMarker {
    pub decision: RolloutDecision,
    pub commit: Oid,
    /// For a release: the Task, and the SubTasks that the gate's prompt listed.
    #[serde(skip_serializing_if = "Option::is_none")]
    release: Option<(TaskId, Vec<SubtaskId>)>,
    /// The decision holds only while [`compute_basis`] gives this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    basis: Option<String>,
    /// The findings that the gate's prompt listed.
    #[serde(rename = "accepted", default, skip_serializing_if = "Vec::is_empty")]
    pub accepted_findings: Vec<String>,
    /// For a release whose flag is on already: the percentage below which no step may go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_percent: Option<u8>,
}

impl RolloutMarker {
    pub fn new(
        decision: GateDecision,
        journal: &Journal,
        target: &RolloutTarget,
        rollout: &Rollout,
        shown_reasons: &[HoldReason],
    ) -> Self {
        let finding_ids = shown_reasons.iter().filter_map(HoldReason::get_finding_id);
        Self {
            decision: match decision {
                GateDecision::Approve => RolloutDecision::Approved,
                GateDecision::Stop => RolloutDecision::Stopped,
            },
            commit: rollout.commit.clone(),
            release: target
                .get_task_id()
                .map(|task_id| (task_id.clone(), rollout.subtasks.clone())),
            basis: Some(compute_basis(journal, target, rollout)),
            accepted_findings: finding_ids.map(str::to_owned).collect(),
            min_percent: None,
        }
    }

    /// Whether this decides on the same rollout as `other`, and accepts all of its findings.
    pub fn covers_marker(&self, other: &Self) -> bool {
        let accepts_finding = |id| self.accepted_findings.contains(id);
        let with_same_findings = Self {
            accepted_findings: self.accepted_findings.clone(),
            ..other.clone()
        };
        *self == with_same_findings && other.accepted_findings.iter().all(accepts_finding)
    }

    pub fn parse(body: &str) -> Option<Self> {
        marker::parse_leading_marker(ROLLOUT_MARKER_NAME, body)
    }

    pub fn format_comment_body(&self) -> String {
        let marker_line = marker::format_marker(ROLLOUT_MARKER_NAME, self);
        let verb = match self.decision {
            RolloutDecision::Approved => "Approved",
            RolloutDecision::Stopped => "Stopped",
            RolloutDecision::Finished => "Finished",
        };
        match self.get_task_id() {
            Some(task_id) => format!("{marker_line}\n{verb} the release of `{task_id}`."),
            None => format!("{marker_line}\n{verb} the deploy of this commit."),
        }
    }

    fn get_task_id(&self) -> Option<&TaskId> {
        self.release.as_ref().map(|(task_id, _)| task_id)
    }
}

/// A decision whose author may make it.
#[derive(Clone, Debug)]
pub struct PostedDecision {
    pub marker: RolloutMarker,
    pub created_at: Timestamp,
}

/// An approval must be a person's unedited comment. A stop may also come from a runner.
pub fn parse_decision_comment(policy: &Policy, comment: &Comment) -> Option<PostedDecision> {
    let marker = RolloutMarker::parse(&comment.body)?;
    let is_permitted = match marker.decision {
        RolloutDecision::Approved => {
            comment.last_edited_at.is_none() && caller::is_from_human_reviewer(policy, comment)
        }
        RolloutDecision::Stopped | RolloutDecision::Finished => {
            caller::is_from_app(comment) || comment.can_push != Some(false)
        }
    };
    is_permitted.then_some(PostedDecision {
        marker,
        created_at: comment.created_at,
    })
}

/// Returns the latest of `decisions`, which are oldest first, that applies to `rollout`.
pub fn find_last_decision(
    decisions: &[PostedDecision],
    journal: &Journal,
    target: &RolloutTarget,
    rollout: &Rollout,
) -> Option<RolloutMarker> {
    let basis = compute_basis(journal, target, rollout);
    let last_event_time = journal
        .list_entries(target)
        .filter(|entry| !entry.is_attempt(rollout))
        .flat_map(|entry| &entry.events)
        .map(|(_, time)| *time)
        .max();
    let is_applicable = |decision: &&PostedDecision| {
        let marker = &decision.marker;
        let is_current = match &marker.basis {
            Some(marker_basis) => *marker_basis == basis,
            None => last_event_time.is_none_or(|time| decision.created_at > time),
        };
        let has_same_subtasks = marker
            .release
            .as_ref()
            .is_none_or(|(_, subtask_ids)| *subtask_ids == rollout.subtasks);
        let covers_rollout = match marker.decision {
            RolloutDecision::Approved => has_same_subtasks,
            RolloutDecision::Stopped => true,
            RolloutDecision::Finished => {
                has_same_subtasks && rollout.step != RolloutStep::Verify(100)
            }
        };
        is_current
            && covers_rollout
            && marker.commit == rollout.commit
            && marker.get_task_id() == target.get_task_id()
    };
    let decision = decisions.iter().rfind(is_applicable)?;
    Some(decision.marker.clone())
}
