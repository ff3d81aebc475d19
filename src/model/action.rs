//! An entry of `actions` in a result: something that a command did, or could not do.

use schemars::JsonSchema;
use serde::Serialize;

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct PerformedAction {
    #[serde(rename = "action")]
    pub kind: ActionKind,
    /// A SubTask's id, a Task's id, a commit, a batch's branch, or `merge-queue`.
    pub subject: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub detail: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActionKind {
    Merged,
    Queued,
    /// Removed from the merge queue; `detail` says why.
    Dequeued,
    /// The built-in queue started CI on a batch; `detail` lists its SubTasks.
    BatchOpened,
    BatchClosed,
    Restacked,
    Retargeted,
    BranchDeleted,
    WorktreeRemoved,
    /// Something was left unchanged; `detail` says why.
    Kept,
    Deploy,
    Release,
    Tracker,
    /// A step failed; `detail` says why. The next pass tries again.
    Failed,
}
