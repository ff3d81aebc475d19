//! The `sync` use case.

use super::apply::{SyncResult, sync_worktree};
use super::output::{SyncOutput, build_sync_output};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::messages::{self, Result};
use crate::model::SubtaskId;
use crate::model::attempt::{Attempt, RetryReason, propagate_retry};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::load_subtask_state;
use crate::rules;
use crate::rules::blockers::is_mergeable;
use crate::services::check::preview_guards;
use crate::services::merge_queue::{MergeLease, check_and_merge};
use crate::services::restack::reopen_pull_request;
use crate::services::tracker::sync_tracker;
use crate::store::{RefSnapshot, SubtaskLock};
use crate::worktree::conflict::{abort_sync, mark_resolved};
use crate::worktree::scan::{ScanCacheMode, WorktreeScans, fetch_and_scan};
use crate::worktree::state::Worktree;
use crate::worktree::temporary::remove_abandoned_checkouts;
use crate::worktree::update::recover_interrupted_update;

pub struct SyncOptions {
    /// Conflicted paths without markers that the caller confirms as resolved.
    pub resolved_paths: Vec<String>,
    pub should_abort: bool,
}

pub fn sync_subtask(
    context: &Context,
    refs: &RefSnapshot,
    options: &SyncOptions,
) -> Result<SyncOutput> {
    let subtask_id = context.require_current_subtask(refs)?;
    let lock = context.store.locks.lock_subtask(&subtask_id)?;
    let refs = recover_interrupted_update(context, &lock)?;
    remove_abandoned_checkouts(context);
    if options.should_abort {
        let result = retry_on_conflict(|| attempt_abort(context, &lock))?;
        return build_sync_output(context, result, &ActionLog::default());
    }
    let mut result =
        retry_on_conflict(|| attempt_sync(context, &refs, &lock, &options.resolved_paths))?;
    let mut action_log = ActionLog::default();
    result.remote = merge_if_ready(context, result.remote, &subtask_id, &mut action_log)?;
    build_sync_output(context, result, &action_log)
}

/// The files are restored before any network call, so that an abort works offline.
fn attempt_abort(context: &Context, lock: &SubtaskLock) -> Result<Attempt<SyncResult>> {
    let local_state = RemoteState::from_refs(context.read_refs()?);
    let worktree =
        Worktree::load_for_update(context, &local_state, &WorktreeScans::default(), lock, None)?;
    let aborted = propagate_retry!(abort_sync(&worktree, lock)?);
    let selection = SubtaskSelection::One(lock.get_subtask_id().clone());
    let options = FetchOptions {
        allow_stale: true,
        ..FetchOptions::new(selection)
    };
    Ok(Attempt::Done(SyncResult {
        remote: fetch_remote_state(context, &aborted.refs, &options)?,
        changed_file_count: aborted.changed_file_count,
        ..SyncResult::from_unchanged_worktree(&worktree)
    }))
}

fn attempt_sync(
    context: &Context,
    known_refs: &RefSnapshot,
    lock: &SubtaskLock,
    resolved_paths: &[String],
) -> Result<Attempt<SyncResult>> {
    let subtask_id = lock.get_subtask_id();
    let options = FetchOptions::new(SubtaskSelection::One(subtask_id.clone()));
    let (mut remote, scans) =
        fetch_and_scan(context, known_refs, &options, ScanCacheMode::ReadOnly)?;
    // The previous attempt may have been interrupted. Its half-written files would be taken for edits.
    let record = remote.refs.find_worktree_record(subtask_id);
    if record.is_some_and(|record| record.journal.is_some()) {
        remote.refs = recover_interrupted_update(context, lock)?;
    }
    if remote
        .refs
        .find_worktree_record(subtask_id)
        .is_some_and(|record| record.conflict.is_some() || record.uncommitted_change.is_some())
    {
        let conflicted_worktree = Worktree::load_for_update(context, &remote, &scans, lock, None)?;
        remote.refs = mark_resolved(&conflicted_worktree, lock, resolved_paths)?;
    }

    let worktree = Worktree::load_for_update(context, &remote, &scans, lock, None)?;
    let subtask = &worktree.subtask;
    if rules::state::is_closed_by_base_deletion(subtask) {
        propagate_retry!(reopen_pull_request(context, &remote, subtask)?);
        return Ok(Attempt::Retry(RetryReason::PullRequestReopened));
    }
    if let Some(error) = remote.get_github_error() {
        context.add_warning(messages::sync::format_review_not_moved(error));
    }
    // GitHub's merge queue runs CI on the latest trunk itself, so a restack would only restart CI.
    let enters_github_queue = is_mergeable(subtask)
        && !subtask.requires_local_checks
        && subtask
            .pull_request
            .as_ref()
            .is_some_and(|pull_request| pull_request.is_merge_queue_enabled);
    // So does the built-in queue. A worktree that differs from the published change is still synced.
    let is_pinned = rules::merge_queue::is_head_pinned(subtask)
        && worktree.get_sync_state().synced_change.as_ref() == subtask.get_published_change()
        && !worktree.has_unpublished_changes()?;
    if enters_github_queue || is_pinned || subtask.record.get_merge_commit().is_some() {
        return Ok(Attempt::Done(SyncResult::from_unchanged_worktree(
            &worktree,
        )));
    }
    worktree.require_active()?;
    sync_worktree(&worktree, lock, None)
}

/// Merges the SubTask if nothing but its checks blocks it, or records a merge that happened on GitHub. The sync itself
/// has succeeded, so an error here is only a warning.
fn merge_if_ready(
    context: &Context,
    remote: RemoteState,
    subtask_id: &SubtaskId,
    action_log: &mut ActionLog,
) -> Result<RemoteState> {
    let mut subtask = load_subtask_state(context, &remote, subtask_id)?;
    preview_guards(context, &remote.refs, &mut subtask);
    let has_unrecorded_merge = remote
        .refs
        .find_subtask(subtask_id)
        .is_some_and(|stored| stored.outcome != subtask.record.outcome);
    let can_merge = is_mergeable(&subtask) || rules::blockers::is_blocked_only_by_checks(&subtask);
    if !can_merge && !has_unrecorded_merge {
        return Ok(remote);
    }
    let lease = MergeLease::default();
    let remote = match check_and_merge(context, &remote.refs, subtask_id, lease, action_log) {
        Ok(updated_remote) => updated_remote,
        Err(error) => {
            context.add_warning(error);
            remote
        }
    };
    if let Err(error) = sync_tracker(context, &remote, Some(subtask_id), action_log) {
        context.add_warning(error);
    }
    Ok(remote)
}
