//! The CI of a pull request, evaluated with its workflow files where they matter.

use super::remote_state::RemoteState;
use crate::context::Context;
use crate::git::Git;
use crate::messages::Result;
use crate::model::pull_request::PullRequest;
use crate::model::records::Change;
use crate::model::subtask_state::{CiSummary, SubtaskState};
use crate::model::{Oid, limits, text};
use crate::rules::approval::list_waivers;
use crate::rules::ci::{CiInput, WorkflowFiles, evaluate_ci, needs_workflow_files};
use crate::rules::triggers::{ActionsWorkflow, WORKFLOWS_DIRECTORY};

/// `state.approval` must be set, since only a valid approval waives a check.
pub(super) fn load_ci_summary(
    context: &Context,
    remote: &RemoteState,
    state: &SubtaskState,
    pull_request: &PullRequest,
    change: &Change,
) -> Result<CiSummary> {
    let is_active = state.record.is_active();
    let trunk = context.store.refs.get_trunk();
    let input = CiInput {
        policy: remote.refs.get_policy(),
        repository: remote.get_repository()?,
        pull_request,
        head: if is_active {
            &change.head
        } else {
            &pull_request.head_ref_oid
        },
        trunk_name: trunk.as_str(),
        files: &WorkflowFiles::default(),
        waivers: &list_waivers(
            remote.refs.get_policy(),
            pull_request,
            &state.approval.approvers,
        ),
        current_time: context.get_current_time(),
    };
    let summary = evaluate_ci(&input);
    // Reading the files costs processes, and most results do not depend on them.
    if !needs_workflow_files(&summary) {
        return Ok(summary);
    }
    let git = &context.git;
    let entries = git
        .get_object_database()
        .diff_trees(&change.base, &change.head)?;
    let files = WorkflowFiles {
        head_workflows: load_workflows(git, &change.head)?,
        trunk_workflows: load_workflows(git, remote.refs.require_trunk_tip()?)?,
        changed_paths: entries
            .iter()
            .map(|entry| entry.file.path.to_string())
            .collect(),
    };
    Ok(evaluate_ci(&CiInput {
        files: &files,
        ..input
    }))
}

pub fn load_workflows(git: &Git, commit: &Oid) -> Result<Vec<ActionsWorkflow>> {
    let mut workflows = Vec::new();
    for path in git.list_directory_paths(commit, WORKFLOWS_DIRECTORY)? {
        if let Some(content) = git.read_file(commit, &path, limits::MAX_DIFF_BYTES)?
            && let Some(workflow_text) = text::decode_text(&content)
            && let Some(workflow) = ActionsWorkflow::parse(&path, &workflow_text)
        {
            workflows.push(workflow);
        }
    }
    Ok(workflows)
}
