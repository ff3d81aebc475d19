//! GitHub's response about a pull request, in the shape of `github/graphql/pull.fragment.graphql`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::branch_rules::{BranchRules, TaskIssueState};
use super::ci::CommitCi;
use super::ids::{Branch, Oid, PullRequestId};
use super::records::PullRequestRef;

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub id: PullRequestId,
    pub number: u64,
    pub url: String,
    pub title: String,
    pub body: String,
    pub state: PullRequestState,
    pub created_at: Timestamp,
    pub merged_at: Option<Timestamp>,
    pub is_draft: bool,
    pub is_cross_repository: bool,
    pub author: Option<Account>,
    pub head_ref_name: String,
    pub head_ref_oid: Oid,
    pub base_ref_name: String,
    pub merge_commit: Option<CommitRef>,
    pub mergeable: String,
    #[serde(default)]
    pub merge_state_status: MergeState,
    #[serde(default)]
    pub viewer_did_author: bool,
    pub review_decision: Option<String>,
    pub is_merge_queue_enabled: bool,
    pub merge_queue: Option<MergeQueue>,
    pub merge_queue_entry: Option<QueueEntry>,
    #[serde(default)]
    pub labels: Vec<NamedNode>,
    #[serde(default)]
    pub reviews: Vec<Review>,
    #[serde(default)]
    pub comments: Vec<Comment>,
    #[serde(default)]
    pub review_threads: Vec<InlineThread>,
    #[serde(default)]
    pub timeline_items: Vec<TimelineItem>,
    /// The last commit that GitHub has processed, which can lag behind the branch.
    pub head: Option<PushedCommit>,
    /// The CI of `head`. `None` if any part of it could not be read.
    pub ci: Option<CommitCi>,
    /// The CI of the most recent earlier heads, which shows the checks to expect on `head`.
    #[serde(default)]
    pub earlier_heads: Vec<CommitCi>,
    /// Whether every page of reviews, comments, threads and events was read. GitHub does not send this field.
    #[serde(rename = "complete", default)]
    pub is_complete: bool,
}

impl PullRequest {
    pub fn to_reference(&self) -> PullRequestRef {
        PullRequestRef {
            number: self.number,
            id: self.id.clone(),
            url: self.url.clone(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.state == PullRequestState::Open
    }

    pub fn has_verified_head(&self) -> bool {
        let signature = self.head.as_ref().and_then(|head| head.signature.as_ref());
        signature.is_some_and(|signature| signature.is_valid)
    }

    pub fn has_rebasing_merge_queue(&self) -> bool {
        self.merge_queue
            .as_ref()
            .and_then(|queue| queue.configuration.as_ref()?.merge_method.as_deref())
            == Some("REBASE")
    }

    /// When the head was pushed or, if GitHub has no record of that, committed.
    pub fn get_head_push_time(&self) -> Option<Timestamp> {
        self.head
            .as_ref()
            .map(|head| head.get_push_time(self).unwrap_or(head.committed_date))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum PullRequestState {
    Open,
    Closed,
    Merged,
}

/// GitHub's `mergeStateStatus`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum MergeState {
    Clean,
    HasHooks,
    /// A check has not passed.
    Unstable,
    /// A rule is not met.
    Blocked,
    /// A rule requires the head to contain the base's tip.
    Behind,
    /// The head conflicts with the base.
    Dirty,
    #[default]
    #[serde(other)]
    Unknown,
}

#[derive(Clone, Debug, Deserialize)]
pub struct MergeQueue {
    pub configuration: Option<MergeQueueConfiguration>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MergeQueueConfiguration {
    pub merge_method: Option<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CommitSignature {
    pub is_valid: bool,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
pub struct Account {
    #[serde(rename = "__typename")]
    pub kind: String,
    pub login: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct CommitRef {
    pub oid: Oid,
}

#[derive(Clone, Debug, Deserialize)]
pub struct NamedNode {
    pub name: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct QueueEntry {
    pub state: String,
    pub position: u32,
}

/// A conversation comment, an inline comment, a commit comment or a review's body.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Comment {
    pub id: String,
    pub full_database_id: Option<String>,
    pub body: String,
    pub author: Option<Account>,
    pub author_association: String,
    pub created_at: Timestamp,
    pub last_edited_at: Option<Timestamp>,
    /// `None` if GitHub's response does not include it.
    #[serde(rename = "authorCanPushToRepository")]
    pub can_push: Option<bool>,
    pub minimized_reason: Option<String>,
    /// Reviews and inline comments have one; `PENDING` is an unsent draft.
    pub state: Option<String>,
}

impl Comment {
    pub fn get_number(&self) -> u64 {
        self.full_database_id
            .as_deref()
            .and_then(|id| id.parse().ok())
            .unwrap_or_default()
    }

    pub fn has_state(&self, state: &str) -> bool {
        self.state.as_deref() == Some(state)
    }

    pub fn is_hidden_as_resolved(&self) -> bool {
        self.minimized_reason
            .as_ref()
            .is_some_and(|reason| reason.eq_ignore_ascii_case("resolved"))
    }

    pub fn get_author_login(&self) -> &str {
        self.author.as_ref().map_or("ghost", |author| &author.login)
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Review {
    #[serde(flatten)]
    pub comment: Comment,
    pub submitted_at: Option<Timestamp>,
    /// GitHub may move this to the new head after a force push.
    pub commit: Option<CommitRef>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InlineThread {
    pub id: String,
    pub path: String,
    pub line: Option<u32>,
    pub original_line: Option<u32>,
    /// `LEFT` if the line numbers refer to the base's version of the file.
    pub diff_side: Option<String>,
    pub is_resolved: bool,
    pub is_outdated: bool,
    pub resolved_by: Option<Account>,
    #[serde(default)]
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "__typename", rename_all_fields = "camelCase")]
pub enum TimelineItem {
    #[serde(rename = "ReadyForReviewEvent")]
    Ready {
        actor: Option<Account>,
        created_at: Option<Timestamp>,
    },
    #[serde(rename = "HeadRefForcePushedEvent")]
    ForcePush {
        created_at: Timestamp,
        before_commit: Option<PushedCommit>,
        after_commit: Option<CommitRef>,
    },
    #[serde(
        rename = "BaseRefChangedEvent",
        alias = "AutomaticBaseChangeSucceededEvent"
    )]
    Retarget {
        created_at: Timestamp,
        previous_ref_name: String,
        current_ref_name: String,
    },
    #[serde(rename = "BaseRefDeletedEvent")]
    BaseDeleted,
    #[serde(rename = "ReopenedEvent")]
    Reopened,
    #[serde(rename = "LabeledEvent")]
    Labeled { label: NamedNode },
    #[serde(rename = "RemovedFromMergeQueueEvent")]
    Dequeued {
        created_at: Timestamp,
        reason: Option<String>,
        before_commit: Option<CommitRef>,
    },
    #[serde(other)]
    Other,
}

/// A commit, with the check suites that show when it was pushed.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PushedCommit {
    pub oid: Oid,
    pub committed_date: Timestamp,
    /// Queried for the head only.
    pub signature: Option<CommitSignature>,
    #[serde(default)]
    pub check_suites: Vec<CheckSuite>,
}

impl PushedCommit {
    /// When the commit was pushed to the pull request's branch, by GitHub's clock: `committed_date` is set by the
    /// committer. A check suite has no `branch` once the branch is deleted, which happens only after a merge.
    pub fn get_push_time(&self, pull_request: &PullRequest) -> Option<Timestamp> {
        let is_on_head_branch = |suite: &&CheckSuite| match &suite.branch {
            Some(branch) => branch.name == pull_request.head_ref_name,
            None => pull_request.state == PullRequestState::Merged,
        };
        self.check_suites
            .iter()
            .filter(is_on_head_branch)
            .map(|suite| suite.created_at)
            .min()
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CheckSuite {
    pub created_at: Timestamp,
    pub branch: Option<NamedNode>,
}

/// An issue that a user account opened with `FREEZE_TITLE_MARKER`.
#[derive(Clone, Debug)]
pub struct FreezeIssue {
    pub number: u64,
    pub url: String,
    /// The issue's author and creation time. Its `body` is the rest of the original title.
    pub opening: Comment,
    pub comments: Vec<Comment>,
}

#[derive(Clone, Debug, Default)]
pub struct FreezeIssues {
    pub issues: Vec<FreezeIssue>,
    /// Some issues could not be read.
    pub is_incomplete: bool,
    pub is_issue_tracker_disabled: bool,
}

/// GitHub's response about the repository, trunk's rules and the caller.
#[derive(Clone, Debug, Default)]
pub struct RepositoryInfo {
    /// A pull request was omitted after a server error or a timeout.
    pub has_unread_pull_requests: bool,
    pub id: String,
    pub viewer: Option<String>,
    pub viewer_can_push: bool,
    pub labels: Vec<String>,
    pub required_checks: Vec<String>,
    pub rules: BranchRules,
    /// By issue number, for the Tasks that were queried.
    pub task_states: BTreeMap<u64, TaskIssueState>,
    pub freezes: FreezeIssues,
    /// Set if the query asked for the CI of trunk's tip, and all of it could be read.
    pub trunk_ci: Option<CommitCi>,
    /// Set if the query named a base branch.
    pub dependents: Option<DependentPullRequests>,
}

/// The open pull requests whose base is `base_branch`.
#[derive(Clone, Debug)]
pub struct DependentPullRequests {
    pub base_branch: Branch,
    pub numbers: Vec<u64>,
}
