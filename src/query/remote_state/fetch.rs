//! Runs the fetch and the GitHub query in parallel, so that reading both costs one round trip.

use std::collections::BTreeSet;

use super::freeze::KnownFreezes;
use super::options::FetchOptions;
use super::partial_read::query_with_fallback;
use super::polling::{find_replacement, poll_remote};
use super::state::RemoteState;
use crate::context::Context;
use crate::github::PullRequestQuery;
use crate::messages::Result;
use crate::model::records::Subtask;
use crate::model::{PullRequestId, SubtaskId};
use crate::runner::parallel;
use crate::store::RefSnapshot;

/// `known_refs` usually names the pull requests already, so the query does not wait for the fetch. Pull requests that
/// only the fetched refs name cost a second query.
pub fn fetch_remote_state(
    context: &Context,
    known_refs: &RefSnapshot,
    options: &FetchOptions,
) -> Result<RemoteState> {
    let known_ids = list_pull_request_ids(context, known_refs, options)?;
    let known_task_numbers = list_task_numbers(known_refs, options);
    let known_freezes = KnownFreezes::read_file(context);
    let query = PullRequestQuery {
        ids: &known_ids,
        task_numbers: &known_task_numbers,
        head_branch: options.head_branch.as_ref(),
        base_branch: options.base_branch.as_ref(),
        should_query_viewer: options.should_query_viewer,
        should_query_trunk_ci: options.should_query_trunk_ci,
        freeze_numbers: Some(&known_freezes.unlifted_numbers),
        response_cache: None,
    };
    let needs_query = !known_ids.is_empty()
        || options.head_branch.is_some()
        || options.should_query_viewer
        || !known_freezes.unlifted_numbers.is_empty();
    let should_query =
        needs_query || (options.should_query_trunk_ci && known_refs.get_policy().ci.enabled);
    let trunk = context.store.refs.get_trunk();
    let mut state = RemoteState::from_refs(known_refs.clone());
    let (response, fetch_result) = match &options.poll_mode {
        Some(poll_mode) if !known_ids.is_empty() => {
            let polled = poll_remote(context, known_refs, &query, poll_mode, options);
            state.poll = polled.summary;
            (Some(polled.response), polled.fetch_result)
        }
        _ => parallel::run_in_parallel(
            || should_query.then(|| query_with_fallback(context, &query, options)),
            || context.fetch_refs(known_refs),
        ),
    };
    match fetch_result {
        Ok(fetched_refs) => state.refs = fetched_refs,
        Err(error) if options.allow_stale => state.fetch_error = Some(error),
        Err(error) => return Err(error),
    }
    // The query named the former trunk.
    if context.store.refs.get_trunk() != trunk {
        return fetch_remote_state(context, &context.read_refs()?, options);
    }
    if let Some(response) = response
        && (needs_query || response.is_ok())
    {
        state.add_response(response);
    }

    let mut new_ids = list_pull_request_ids(context, &state.refs, options)?;
    new_ids.retain(|id| !known_ids.contains(id));
    if !new_ids.is_empty() && state.get_github_error().is_none() {
        state.add_response(query_with_fallback(
            context,
            &PullRequestQuery {
                ids: &new_ids,
                should_query_trunk_ci: options.should_query_trunk_ci,
                task_numbers: &list_task_numbers(&state.refs, options),
                freeze_numbers: query.freeze_numbers,
                ..PullRequestQuery::default()
            },
            options,
        ));
    }

    let poll = state.poll.clone();
    state.load_replacements(context, options, |closed| {
        find_replacement(context, poll.as_ref(), closed)
    });
    if let Ok(repository) = state.get_repository()
        && state.poll.is_none()
    {
        known_freezes.update_file(context, state.refs.get_policy(), &repository.freezes);
    }
    state.find_merge_commits(context)?;
    let is_inconsistent =
        state.has_unfetched_merge(&trunk) || may_be_partial_fetch(known_refs, &state.refs);
    if is_inconsistent && state.fetch_error.is_none() {
        state.refs = context.fetch_refs(&state.refs)?;
        state.find_merge_commits(context)?;
    }
    Ok(state)
}

/// A fetch that runs during another clone's push can get the new record with the old branch, which is
/// indistinguishable from a person having undone that push.
fn may_be_partial_fetch(previous_refs: &RefSnapshot, fetched_refs: &RefSnapshot) -> bool {
    fetched_refs
        .list_subtasks()
        .filter(|record| record.is_active())
        .any(|record| {
            let has_new_publish = previous_refs
                .find_subtask(&record.id)
                .is_some_and(|previous| previous.published != record.published);
            has_new_publish
                && fetched_refs.find_remote_head(&record.get_branch())
                    != record.get_published_head()
        })
}

fn list_pull_request_ids(
    context: &Context,
    refs: &RefSnapshot,
    options: &FetchOptions,
) -> Result<Vec<PullRequestId>> {
    let mut ids = BTreeSet::new();
    for subtask_id in options.selection.list_subtask_ids(refs) {
        let Some(record) = find_selected_record(context, refs, &subtask_id, options)? else {
            continue;
        };
        let pending_parent_id = refs
            .find_worktree_record(&subtask_id)
            .and_then(|worktree| worktree.sync_state.get_pending_parent_id());
        let parent_pull_requests = record
            .parent
            .iter()
            .chain(pending_parent_id)
            .filter_map(|parent_id| refs.find_subtask(parent_id)?.pull_request.as_ref());
        let pull_requests = record
            .pull_request
            .iter()
            .chain(parent_pull_requests)
            .chain(&record.merged_parents);
        ids.extend(pull_requests.map(|pull_request| pull_request.id.clone()));
    }
    Ok(ids.into_iter().collect())
}

/// Lists the issue numbers of the Tasks of the selected SubTasks that have an open review.
fn list_task_numbers(refs: &RefSnapshot, options: &FetchOptions) -> Vec<u64> {
    if refs.get_policy().tracker.is_some() {
        return Vec::new();
    }
    let subtask_ids = options.selection.list_subtask_ids(refs);
    let task_numbers: BTreeSet<u64> = subtask_ids
        .iter()
        .filter_map(|subtask_id| refs.find_subtask(subtask_id))
        .filter(|record| record.is_active() && record.pull_request.is_some())
        .filter_map(|record| record.task.get_issue_number())
        .collect();
    task_numbers.into_iter().collect()
}

fn find_selected_record(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
    options: &FetchOptions,
) -> Result<Option<Subtask>> {
    if !options.include_finished {
        return Ok(refs
            .find_subtask(subtask_id)
            .filter(|record| record.is_active())
            .cloned());
    }
    if refs.find_subtask(subtask_id).is_none() && refs.find_record_error(subtask_id).is_some() {
        return Ok(None);
    }
    context.store.archive.find_subtask(refs, subtask_id)
}
