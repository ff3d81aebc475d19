//! Changes a pull request's base branch on GitHub.

use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::pull_request::PullRequest;
use crate::model::records::{Subtask, SubtaskOutcome};
use crate::model::subtask_state::{ParentState, SubtaskState};
use crate::query::parent::{get_base_branch, load_parent_state};
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::load_subtask_state;
use crate::rules::body;

/// Sets the pull request's base to the branch of `new_parent`, and updates the generated block of its body. It must run
/// before the push of `updated`, and before the previous parent's branch is deleted. Returns whether anything changed.
pub fn retarget_pull_request(
    context: &Context,
    remote: &RemoteState,
    subtask: &SubtaskState,
    updated: &Subtask,
    new_parent: &ParentState,
) -> Result<bool> {
    let Some(pull_request) = subtask
        .pull_request
        .as_ref()
        .filter(|pull_request| pull_request.is_open())
    else {
        return Ok(false);
    };
    retarget_ancestors_based_on_branch(context, remote, updated)?;
    let base_branch = get_base_branch(context, remote, new_parent);
    let has_new_base = base_branch.as_str() != pull_request.base_ref_name;
    if !has_new_base && updated.parent == subtask.record.parent {
        return Ok(false);
    }
    let new_body = build_updated_body(context, pull_request, &subtask.record, updated);
    context.get_github()?.update_pull_request(
        pull_request,
        has_new_base.then_some(&base_branch),
        new_body.as_deref(),
    )?;
    Ok(true)
}

/// The body of `pull_request` with the generated block of `updated`. `None`, with a warning, if writing the body back
/// could change the author's text.
pub fn build_updated_body(
    context: &Context,
    pull_request: &PullRequest,
    previous: &Subtask,
    updated: &Subtask,
) -> Option<String> {
    if body::is_exact_copy(&pull_request.body, previous) {
        return Some(body::replace_generated_block(&pull_request.body, updated));
    }
    context.add_warning(messages::restack::format_body_not_updated(&updated.id));
    None
}

/// GitHub irreversibly marks a pull request as merged once its base contains its head. Pushing `record` would cause that
/// for any new ancestor whose base a person has set to the branch of `record`.
fn retarget_ancestors_based_on_branch(
    context: &Context,
    remote: &RemoteState,
    record: &Subtask,
) -> Result<()> {
    let Some(parent_id) = &record.parent else {
        return Ok(());
    };
    let ancestor_ids = std::iter::once(parent_id).chain(remote.refs.list_ancestor_ids(parent_id));
    for ancestor in ancestor_ids.filter_map(|ancestor_id| remote.refs.find_subtask(ancestor_id)) {
        if let Some(pull_request) = remote.find_pull_request(ancestor)
            && pull_request.is_open()
            && pull_request.base_ref_name == record.get_branch().as_str()
        {
            let ancestor_parent = load_parent_state(context, remote, ancestor.parent.as_ref())?;
            let base_branch = get_base_branch(context, remote, &ancestor_parent);
            context
                .get_github()?
                .update_pull_request(pull_request, Some(&base_branch), None)?;
        }
    }
    Ok(())
}

/// Reopens a pull request that GitHub closed when its merged parent's branch was deleted. GitHub allows that only while
/// the base branch exists, so the branch is restored first. `remote` is out of date afterwards.
pub fn reopen_pull_request(
    context: &Context,
    remote: &RemoteState,
    subtask: &SubtaskState,
) -> Result<Attempt<()>> {
    let (Some(pull_request), ParentState::Merged { id: parent_id, .. }) =
        (&subtask.pull_request, &subtask.parent)
    else {
        return Ok(Attempt::Done(()));
    };
    let parent = load_subtask_state(context, remote, parent_id)?.record;
    let parent_branch = parent.get_branch();
    if let Some(SubtaskOutcome::Merged { head, .. }) = &parent.outcome
        && remote.refs.find_remote_head(&parent_branch).is_none()
    {
        context.store.refs.fetch_commit(head)?;
        let mut transaction = remote.refs.start_transaction();
        transaction.set_branch(&parent_branch, head);
        propagate_retry!(context.commit_transaction(transaction)?);
    }
    context.get_github()?.reopen_pull_request(pull_request)?;
    Ok(Attempt::Done(()))
}
