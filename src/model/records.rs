//! The records that clones share through the remote. Anyone who can push can rewrite them, so none proves a decision.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::directives::disable_directives;
use super::failure::Failure;
use super::ids::{
    Branch, ChangeType, CloneId, Digest, Oid, PullRequestId, Revision, Risk, SubtaskId, TaskId,
    Title, WorktreeId,
};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Subtask {
    pub id: SubtaskId,
    pub task: TaskId,
    #[serde(rename = "type")]
    pub change_type: ChangeType,
    pub title: Title,
    pub parent: Option<SubtaskId>,
    /// The clone that has the worktree.
    pub owner: CloneId,
    pub risk: Risk,
    /// What `workflow` last pushed. The branch may have moved since.
    pub published: Option<PublishedChange>,
    pub last_publish: Option<PublishRecord>,
    #[serde(rename = "pull")]
    pub pull_request: Option<PullRequestRef>,
    pub revisions: Vec<RevisionRecord>,
    /// The pull requests of former parents, so that a reader can confirm that they were merged.
    #[serde(rename = "landed_parents")]
    pub merged_parents: Vec<PullRequestRef>,
    pub outcome: Option<SubtaskOutcome>,
    /// `None` if no tracker has the Task.
    #[serde(rename = "tracking")]
    pub tracker_link: Option<TrackerLink>,
    #[serde(rename = "released")]
    pub is_released: bool,
    /// The remote refused to delete the finished SubTask's branch, so no pass tries again.
    #[serde(
        rename = "branch_kept",
        default,
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_branch_deletion_refused: bool,
    /// The commit on trunk that `start --revert` named.
    #[serde(rename = "reverts", default, skip_serializing_if = "Option::is_none")]
    pub reverted_commit: Option<Oid>,
}

impl Subtask {
    /// The only source of a SubTask's branch name.
    pub fn get_branch(&self) -> Branch {
        Branch::for_subtask(self.change_type, &self.id)
    }

    /// The title of the pull request, and the default subject of its commits.
    pub fn format_title_with_id(&self) -> String {
        disable_directives(&format!("[{}] {}", self.id, self.title), &self.task)
    }

    /// Whether it is neither merged nor discarded.
    pub fn is_active(&self) -> bool {
        self.outcome.is_none()
    }

    pub fn get_merge_commit(&self) -> Option<&Oid> {
        match &self.outcome {
            Some(SubtaskOutcome::Merged { commit, .. }) => Some(commit),
            _ => None,
        }
    }

    pub fn get_published_head(&self) -> Option<&Oid> {
        self.published
            .as_ref()
            .map(|published| &published.change.head)
    }
}

/// The difference between two commits. `base` is an ancestor of `head`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub base: Oid,
    pub head: Oid,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublishedChange {
    #[serde(flatten)]
    pub change: Change,
    /// The head of an external push that altered the change since the last revision. Restacks keep this value.
    #[serde(rename = "drift")]
    pub external_head: Option<Oid>,
}

/// Lets a worktree recognize its own push after a crash.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PublishRecord {
    #[serde(rename = "workspace")]
    pub worktree_id: WorktreeId,
    #[serde(rename = "checked")]
    pub checked_change: Change,
    /// The value of `--revision`, and the digest of the body at that time.
    pub replaced: Option<(Revision, Digest)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PullRequestRef {
    pub number: u64,
    pub id: PullRequestId,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RevisionRecord {
    pub number: u32,
    #[serde(flatten)]
    pub change: Change,
    /// The digest of the normalized body.
    #[serde(rename = "body")]
    pub body_digest: Digest,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "lowercase")]
pub enum SubtaskOutcome {
    Merged { commit: Oid, head: Oid },
    Discarded { head: Option<Oid> },
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct TrackerLink {
    /// The key of the tracker's child item that represents the SubTask.
    pub item: Option<String>,
    pub url: Option<String>,
    #[serde(rename = "told")]
    pub reported_progress: Option<TrackerProgress>,
    /// `failure`, as earlier versions stored it.
    pub error: Option<String>,
    #[serde(rename = "claim")]
    pub lease: Option<Lease>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub failure: Option<TrackerFailure>,
}

/// The consecutive failures to report `progress`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TrackerFailure {
    pub progress: TrackerProgress,
    pub count: u32,
    pub last: Failure,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retry_at: Option<Timestamp>,
}

/// A SubTask's state as it is reported to a tracker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum TrackerProgress {
    Development,
    Review,
    Merged,
    Deployed,
    Released,
    Cancelled,
}

/// One clone's exclusive right to act, until `expires`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Lease {
    pub holder: CloneId,
    pub expires: Timestamp,
    /// Identifies the holder's host, boot and git directory. Copies of a clone share `holder`, but not this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub instance: Option<Digest>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct IdCounter {
    #[serde(rename = "last")]
    pub last_number: u32,
}

/// Which clone may merge now.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MergeLeaseRecord {
    #[serde(rename = "claim")]
    pub lease: Option<Lease>,
}
