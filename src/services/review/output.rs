//! The results that several `review` commands share.

use schemars::JsonSchema;
use serde::Serialize;

use crate::model::output::{ReviewOutput, is_false};
use crate::model::subtask_state::LifecycleState;
use crate::model::{NextAction, Revision, Risk, SubtaskId, ThreadId};

#[derive(Serialize, JsonSchema)]
pub struct PublishOutput {
    pub subtask: SubtaskId,
    pub state: LifecycleState,
    pub review: ReviewOutput,
    pub revision: Revision,
    /// The effective risk, which the changed paths may have raised.
    pub risk: Risk,
    /// False if the same tree and body were already published.
    pub changed: bool,
    #[serde(skip_serializing_if = "is_false")]
    pub ci_rerun: bool,
    /// Body files, which are never published.
    #[serde(rename = "left_out", skip_serializing_if = "Vec::is_empty")]
    pub excluded_paths: Vec<String>,
    pub next: Vec<NextAction>,
}

#[derive(Serialize, JsonSchema)]
pub struct ThreadOutput {
    pub subtask: SubtaskId,
    pub revision: Revision,
    pub thread: ThreadId,
    pub resolved: bool,
    pub next: Vec<NextAction>,
}
