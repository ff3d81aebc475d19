//! The record of the built-in merge queue, and GitHub's response about its batches.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ci::CommitCi;
use super::ids::{Branch, Oid, PullRequestId, SubtaskId};

/// Anyone who can push can rewrite it, so it only orders the entries and informs `status`. What may be merged is
/// derived from git and GitHub.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct QueueRecord {
    pub entries: Vec<RecordedEntry>,
    /// CI did not run on a draft batch, so later batches are opened as ready for review.
    pub skips_drafts: bool,
    pub serial_mode: Option<SerialMode>,
    /// The batch branches that the remote refused to delete, so no pass tries again.
    pub kept_branches: Vec<Branch>,
}

impl QueueRecord {
    pub fn find_entry(&self, subtask_id: &SubtaskId) -> Option<(usize, &RecordedEntry)> {
        let mut entries = self.entries.iter().enumerate();
        entries.find(|(_, entry)| entry.subtask == *subtask_id)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RecordedEntry {
    pub subtask: SubtaskId,
    pub waits_for: QueueWait,
    /// The shortest batch that contains the entry.
    pub batch: Option<BatchRef>,
    /// The head that was pushed after the entry failed a batch. No batch contains the entry until this head passes.
    pub isolated_head: Option<Oid>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum QueueWait {
    /// The CI of its own pull request.
    OwnCi,
    /// The CI of its batch.
    BatchCi,
    /// The merge of the entries before it.
    EarlierEntries,
    /// The merge of an earlier entry with which it conflicts.
    ConflictingEntry,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct BatchRef {
    pub branch: Branch,
    /// The number of the pull request on which its CI runs.
    pub number: u64,
}

/// The queue merges one entry at a time, without batches.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SerialMode {
    pub reason: SerialReason,
    pub since: Timestamp,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum SerialReason {
    /// Trunk's rules require each head to contain trunk's tip.
    UpToDateRequired,
    /// These checks were skipped or absent on a batch. Empty if no check is known.
    ChecksNotRun { names: Vec<String> },
    /// The remote refused a batch's branch, or GitHub its pull request.
    BatchRefused,
}

/// GitHub's response about one batch branch.
#[derive(Clone, Debug, Default)]
pub struct BatchResponse {
    /// The open pull requests from the branch.
    pub pull_requests: Vec<BatchPullRequest>,
    /// The CI of the branch's tip. `None` if the branch is gone.
    pub ci: Option<CommitCi>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct BatchPullRequest {
    pub id: PullRequestId,
    pub number: u64,
    pub is_draft: bool,
    pub is_cross_repository: bool,
    pub base_ref_name: String,
    pub created_at: Timestamp,
}

/// Names another commit with the same tree, on which the merge queue saw CI pass.
pub const TESTED_AS_TRAILER: &str = "Workflow-Tested-As";
const BATCH_ID_LENGTH: usize = 10;

impl Branch {
    pub const BATCH_PREFIX: &str = "workflow-batch-";

    /// The branch on which the merge queue tests `tree`.
    pub fn for_batch(tree: &Oid) -> Self {
        let name = format!(
            "{}{}",
            Self::BATCH_PREFIX,
            &tree.as_str()[..BATCH_ID_LENGTH]
        );
        name.parse()
            .expect("the prefix and hex digits form a ref name")
    }

    /// Whether it has the form of [`Self::for_batch`].
    pub fn is_batch(&self) -> bool {
        self.as_str()
            .strip_prefix(Self::BATCH_PREFIX)
            .is_some_and(|id| {
                id.len() == BATCH_ID_LENGTH && id.bytes().all(|byte| byte.is_ascii_hexdigit())
            })
    }
}
