//! The parts of a status that are read once, for the report that is returned. No cursor covers them.

use schemars::JsonSchema;
use serde::Serialize;

use super::activity::ActivityEvent;
use crate::context::Context;
use crate::model::Oid;
use crate::model::ci::CommitCi;
use crate::model::subtask_state::{CiState, SubtaskState};
use crate::rules::ci::{EventFilter, evaluate_commit_ci};

#[derive(Default, Serialize, JsonSchema)]
pub struct StatusSupplement {
    /// The SubTask's failed checks that also fail on the commit that it is based on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inherited_failures: Vec<InheritedFailure>,
    /// With `--task`, once every SubTask is finished: what remains to do.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub finished: Option<String>,
    /// With `--since`: what happened, oldest first.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub events: Option<Vec<ActivityEvent>>,
}

#[derive(Serialize, JsonSchema)]
pub struct InheritedFailure {
    pub check: String,
    /// The parent's id, or trunk's name.
    pub from: String,
}

/// `None` if it cannot be read.
fn read_commit_ci(context: &Context, commit: &Oid) -> Option<CommitCi> {
    context.get_github().ok()?.get_commit_ci(commit).ok()
}

pub fn list_inherited_failures(context: &Context, state: &SubtaskState) -> Vec<InheritedFailure> {
    let has_failed = state.record.is_active() && state.ci.state == CiState::Failed;
    let change = state.get_published_change().filter(|_| has_failed);
    let Some(base_ci) = change.and_then(|change| read_commit_ci(context, &change.base)) else {
        return Vec::new();
    };
    let (filter, base_name) = match state.parent.get_unmerged_id() {
        Some(parent_id) => (EventFilter::PullRequest, parent_id.to_string()),
        None => (
            EventFilter::Trunk,
            context.store.refs.get_trunk().to_string(),
        ),
    };
    let fails_here = |name: &str| {
        let mut checks = state.ci.checks.iter();
        checks.any(|check| check.state == CiState::Failed && check.run.name == name)
    };
    evaluate_commit_ci(&base_ci, filter, &[])
        .checks
        .into_iter()
        .filter(|check| check.state == CiState::Failed && fails_here(&check.run.name))
        .map(|check| InheritedFailure {
            check: check.run.name,
            from: base_name.clone(),
        })
        .collect()
}
