//! Everything known about one SubTask at one moment. The rules are pure functions of it.

use std::sync::Arc;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::branch_rules::MergeRestriction;
use super::ci::{CiCheckRun, CiSuite, WorkflowRun};
use super::freeze::FreezeState;
use super::ids::{Branch, Oid, Revision, Risk, SubtaskId};
use super::pull_request::PullRequest;
use super::records::{Change, PublishedChange, Subtask};
use super::thread::Thread;

#[derive(Clone, Debug)]
pub struct SubtaskState {
    /// The stored record, with `outcome` set if GitHub and trunk show a merge that is not recorded yet.
    pub record: Subtask,
    /// `None` before the review is opened, after the SubTask has finished, and when GitHub is unreachable.
    pub pull_request: Option<Arc<PullRequest>>,
    /// The change that is on the remote branch now.
    pub published: Option<PublishedChange>,
    pub revision: Option<Revision>,
    pub parent: ParentState,
    /// The pull request's base is the parent's branch, or trunk if there is no unmerged parent.
    pub has_expected_base_branch: bool,
    /// The published change is based on the tip of the parent's branch or of trunk.
    pub is_up_to_date: bool,
    /// The published change cannot be restacked onto that tip without an edit.
    pub has_base_conflict: bool,
    /// A person has marked the pull request ready.
    pub is_ready: bool,
    pub approval: Approval,
    pub changes_requested_by: Vec<String>,
    pub ci: CiSummary,
    pub threads: Vec<Thread>,
    /// Why GitHub's merge queue removed the current head.
    pub ejection_reason: Option<String>,
    pub restrictions: Vec<MergeRestriction>,
    /// The repository's merge freeze. It does not apply if `is_first`.
    pub freeze: FreezeState,
    /// `None` if this clone has not run the guards on the published tree.
    pub verdict: Option<Verdict>,
    /// The policy has checks, and no CI runs them.
    pub requires_local_checks: bool,
    /// It is approved and in the built-in merge queue, which can test it on trunk's tip without moving its head.
    pub is_tested_ahead: bool,
}

/// What this clone's own runs of the guards and the checks found for one tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// The guards and every applicable check passed.
    Passed,
    /// The guards passed, and the applicable checks have not run.
    ChecksMissing,
    GuardsFailed {
        report: String,
    },
    ChecksFailed {
        report: String,
    },
}

impl SubtaskState {
    /// Whether a valid approval was given with `--first`: the change is merged alone, ahead of the queue.
    pub fn is_first(&self) -> bool {
        self.approval.is_first
    }

    /// Whether the pull request is no longer a draft, and a check that skipped the draft has not run since.
    pub fn is_ci_skipped(&self) -> bool {
        let pull_request = self.pull_request.as_ref();
        self.ci.has_draft_skip()
            && pull_request
                .is_some_and(|pull_request| pull_request.is_open() && !pull_request.is_draft)
    }

    pub fn get_published_change(&self) -> Option<&Change> {
        self.published.as_ref().map(|published| &published.change)
    }

    /// `None` until the review is open.
    pub fn get_review_revision(&self) -> Option<&Revision> {
        self.record
            .pull_request
            .as_ref()
            .and(self.revision.as_ref())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum ParentState {
    None,
    Unpublished(SubtaskId),
    Open {
        id: SubtaskId,
        branch: Branch,
        tip: Oid,
    },
    Merged {
        id: SubtaskId,
        commit: Oid,
    },
    Closed(SubtaskId),
}

impl ParentState {
    pub fn get_unmerged_id(&self) -> Option<&SubtaskId> {
        match self {
            Self::None | Self::Merged { .. } => None,
            Self::Unpublished(id) | Self::Open { id, .. } | Self::Closed(id) => Some(id),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "UPPERCASE")]
#[strum(serialize_all = "UPPERCASE")]
pub enum LifecycleState {
    Development,
    Draft,
    Review,
    Approved,
    Queued,
    Merged,
    Closed,
    /// There is a review, but GitHub is unreachable.
    Unknown,
}

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Approval {
    pub state: ApprovalState,
    #[serde(rename = "by", skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<String>,
    /// It was given with `--first`.
    #[serde(rename = "first", skip_serializing_if = "std::ops::Not::not")]
    pub is_first: bool,
    #[serde(skip)]
    pub risk: Risk,
    #[serde(skip)]
    pub approved_at: Option<Timestamp>,
}

impl Approval {
    pub fn is_approved(&self) -> bool {
        self.state == ApprovalState::Approved
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ApprovalState {
    #[default]
    None,
    Approved,
    /// A person approved a different change, or one that cannot be shown to be this change.
    Outdated,
    Unknown,
}

#[derive(Clone, Debug, Default)]
pub struct CiSummary {
    pub state: CiState,
    /// The latest run of each check. A required check that has not started is listed as pending.
    pub checks: Vec<EvaluatedCiCheck>,
    /// CI has not failed, and a result that it needs is overdue.
    pub is_timed_out: bool,
    /// A check that skipped the draft will not run unless a new head is pushed.
    pub needs_new_head: bool,
}

impl CiSummary {
    pub fn from_state(state: CiState) -> Self {
        Self {
            state,
            ..Self::default()
        }
    }

    pub fn has_draft_skip(&self) -> bool {
        !self.list_draft_skipped_names().is_empty()
    }

    pub fn list_draft_skipped_names(&self) -> Vec<String> {
        self.list_names(|check| check.is_required && check.is_skipped_for_draft)
    }

    pub fn list_timed_out_names(&self) -> Vec<String> {
        self.list_names(|check| check.is_timed_out)
    }

    pub fn list_waivable_names(&self) -> Vec<String> {
        self.list_names(|check| check.is_timed_out && check.is_waivable)
    }

    pub fn list_waived_names(&self) -> Vec<String> {
        self.list_names(|check| check.is_waived)
    }

    /// Whether CI has failed, and GitHub would refuse every rerun because other jobs are running.
    pub fn is_rerun_deferred(&self) -> bool {
        let mut failed_checks = self
            .checks
            .iter()
            .filter(|check| check.is_required && check.state == CiState::Failed);
        failed_checks.clone().next().is_some()
            && failed_checks.all(EvaluatedCiCheck::is_in_unfinished_run)
    }

    fn list_names(&self, predicate: impl Fn(&EvaluatedCiCheck) -> bool) -> Vec<String> {
        let checks = self.checks.iter().filter(|check| predicate(check));
        let mut names: Vec<_> = checks.map(|check| check.run.name.clone()).collect();
        names.sort();
        names.dedup();
        names
    }
}

#[derive(Clone, Debug, Default)]
pub struct EvaluatedCiCheck {
    pub run: CiCheckRun,
    /// `None` for a check outside GitHub Actions.
    pub actions_suite: Option<CiSuite>,
    pub state: CiState,
    /// The check counts toward the state of the summary.
    pub is_required: bool,
    /// The check is expected, and GitHub has no record of it on this commit.
    pub is_unstarted: bool,
    /// The job was skipped while the pull request was a draft, so it is pending.
    pub is_skipped_for_draft: bool,
    /// The check has been pending for longer than `[ci] timeout`.
    pub is_timed_out: bool,
    /// The check is pending, and neither the policy nor trunk's rules require it.
    pub is_waivable: bool,
    /// A person approved this change without waiting for the check.
    pub is_waived: bool,
}

impl EvaluatedCiCheck {
    /// `actions_suite` is the suite in which the check ran on an earlier commit.
    pub fn from_unstarted(name: &str, actions_suite: Option<CiSuite>) -> Self {
        Self {
            run: CiCheckRun {
                name: name.into(),
                ..CiCheckRun::default()
            },
            actions_suite,
            state: CiState::Pending,
            is_required: true,
            is_unstarted: true,
            ..Self::default()
        }
    }

    pub fn get_workflow_run(&self) -> Option<&WorkflowRun> {
        self.actions_suite.as_ref()?.workflow_run.as_ref()
    }

    /// Whether this entry stands for a workflow run whose state none of its jobs shows.
    pub fn is_whole_run(&self) -> bool {
        !self.is_unstarted && self.actions_suite.is_some() && self.run.id.is_none()
    }

    pub fn is_in_unfinished_run(&self) -> bool {
        let suite = self.actions_suite.as_ref();
        !self.is_unstarted && suite.is_some_and(|suite| suite.conclusion.is_none())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum CiState {
    #[default]
    None,
    Pending,
    Failed,
    Passed,
    Disabled,
    Unknown,
}
