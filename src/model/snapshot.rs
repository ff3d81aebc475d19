//! A snapshot is a commit that keeps a worktree's files before they are overwritten or removed.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::{ChangeType, Oid, SubtaskId, TaskId, Title};
use super::worktree_record::HiddenFileRecord;

/// The message of a snapshot's commit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileSnapshotRecord {
    pub subtask: SubtaskId,
    pub task: TaskId,
    #[serde(rename = "type")]
    pub change_type: ChangeType,
    pub title: Title,
    pub base: Oid,
    pub reason: SnapshotReason,
    #[serde(rename = "at")]
    pub created_at: jiff::Timestamp,
    /// The files whose edits an index flag hid. A restore sets the flags again, so that the edits stay unpublishable.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_files: Vec<HiddenFileRecord>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum SnapshotReason {
    /// Before a sync changed files. These are deleted with the worktree once the SubTask is merged.
    Sync,
    /// Before the branch was moved off commits that a person made, or that a force push dropped.
    Commits,
    Abort,
    Interrupted,
    Carry,
    Discard,
    Restore,
    /// Before the index was replaced or deleted while it had content that the files lacked.
    Index,
    /// Before the worktree's HEAD reflog was deleted while only it reached a person's commits.
    Reflog,
    /// The files from before a conflict whose resolution dropped all edits to some path.
    Conflict,
}
