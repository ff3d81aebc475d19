//! Sends the updates that the tracker lacks: leases them, calls the tracker, and records the results.

use std::time::{Duration, Instant};

use super::connection::{is_task_tracked, open_tracker};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::lease::{covers_duration, create_lease, is_held_by_other_clone};
use crate::messages::{Message, Result};
use crate::model::action::ActionKind;
use crate::model::policy::Policy;
use crate::model::pull_request::PullRequestState;
use crate::model::records::{
    Subtask, SubtaskOutcome, TrackerFailure, TrackerLink, TrackerProgress,
};
use crate::model::{SubtaskId, text};
use crate::providers::to_stored_failure;
use crate::providers::tracker::Tracker;
use crate::query::remote_state::RemoteState;
use crate::rules::rollout::compute_retry_time;
use crate::services::delivery::{format_failure, is_in_production, is_rolled_back};
use crate::store::{LockName, RefSnapshot};

/// GitHub allows 80 content-creating requests per minute.
const MAX_UPDATES_PER_PASS: usize = 20;
const MAX_ERROR_BYTES: usize = 1000;
const MAX_RETRY_DELAY: Duration = Duration::from_hours(1);
const ISSUE_TRACKER_TIMEOUT: Duration = Duration::from_secs(30);

struct PendingUpdate {
    subtask: Subtask,
    link: TrackerLink,
    progress: TrackerProgress,
}

fn get_request_timeout(policy: &Policy) -> Duration {
    policy
        .tracker
        .as_ref()
        .map_or(ISSUE_TRACKER_TIMEOUT, |config| config.timeout.to_duration())
}

/// Returns the time that one SubTask may need: one `link` request and one `update` request.
pub fn get_tracker_lease_duration(policy: &Policy) -> Duration {
    2 * get_request_timeout(policy)
}

/// Returns the progress of `subtask`, unless it is untracked or the tracker already has that value.
pub fn get_pending_update(
    context: &Context,
    remote: &RemoteState,
    subtask: &Subtask,
) -> Result<Option<TrackerProgress>> {
    let Some(link) = &subtask.tracker_link else {
        return Ok(None);
    };
    if !is_task_tracked(context, remote.refs.get_policy(), &subtask.task) {
        return Ok(None);
    }
    let progress = match subtask.outcome {
        Some(SubtaskOutcome::Merged { .. }) if is_rolled_back(context, &remote.refs, subtask)? => {
            TrackerProgress::Merged
        }
        Some(SubtaskOutcome::Merged { .. }) if subtask.is_released => TrackerProgress::Released,
        Some(SubtaskOutcome::Merged { .. })
            if is_in_production(context, &remote.refs, subtask)? =>
        {
            TrackerProgress::Deployed
        }
        Some(SubtaskOutcome::Merged { .. }) => TrackerProgress::Merged,
        Some(SubtaskOutcome::Discarded { .. }) => TrackerProgress::Cancelled,
        None if is_cancelled(remote, subtask, link) => TrackerProgress::Cancelled,
        None if subtask.pull_request.is_some() => TrackerProgress::Review,
        None => TrackerProgress::Development,
    };
    Ok((link.reported_progress != Some(progress)).then_some(progress))
}

/// If `remote` lacks the pull request, the last report applies, so that a cancelled item is not reopened.
fn is_cancelled(remote: &RemoteState, subtask: &Subtask, link: &TrackerLink) -> bool {
    match remote.find_pull_request(subtask) {
        Some(pull_request) => pull_request.state == PullRequestState::Closed,
        None => link.reported_progress == Some(TrackerProgress::Cancelled),
    }
}

/// Sends the pending update of `only_subtask_id`, or of every SubTask if it is `None`.
///
/// A failed request is recorded in `action_log` and in the SubTask's `TrackerLink`, and is not returned as an error.
pub fn sync_tracker(
    context: &Context,
    remote: &RemoteState,
    only_subtask_id: Option<&SubtaskId>,
    action_log: &mut ActionLog,
) -> Result<RefSnapshot> {
    if list_pending_updates(context, remote, only_subtask_id)?.is_empty() {
        return Ok(remote.refs.clone());
    }
    let _lock = context.store.locks.acquire_lock(LockName::Tracker)?;
    // The lock's previous holder may have sent some of the updates.
    let remote = remote.with_refs(context.read_refs()?);
    let (mut updates, refs) = lease_pending_updates(context, &remote, only_subtask_id)?;
    if updates.is_empty() {
        return Ok(refs);
    }
    send_updates(context, &refs, &mut updates, action_log);
    save_links(context, &refs, &updates)
}

/// Lists at most `MAX_UPDATES_PER_PASS` updates that no other clone has leased.
fn list_pending_updates(
    context: &Context,
    remote: &RemoteState,
    only_subtask_id: Option<&SubtaskId>,
) -> Result<Vec<PendingUpdate>> {
    let mut updates = Vec::new();
    for subtask in remote.refs.list_subtasks() {
        if only_subtask_id.is_none_or(|id| subtask.id == *id)
            && let Some(link) = &subtask.tracker_link
            && !is_held_by_other_clone(context, link.lease.as_ref())
            && let Some(progress) = get_pending_update(context, remote, subtask)?
            && !is_backing_off(context, link, progress)
        {
            updates.push(PendingUpdate {
                subtask: subtask.clone(),
                link: link.clone(),
                progress,
            });
        }
    }
    // Updates that failed before go last, so that they cannot starve the others.
    updates.sort_by_key(|update| update.link.failure.is_some());
    updates.truncate(MAX_UPDATES_PER_PASS);
    Ok(updates)
}

/// A new `progress` is sent at once.
fn is_backing_off(context: &Context, link: &TrackerLink, progress: TrackerProgress) -> bool {
    let now = context.get_current_time();
    let failure = link.failure.as_ref().filter(|it| it.progress == progress);
    let retry_at = failure.and_then(|failure| failure.retry_at);
    retry_at.is_some_and(|retry_at| (now..=now + MAX_RETRY_DELAY).contains(&retry_at))
}

fn lease_pending_updates(
    context: &Context,
    remote: &RemoteState,
    only_subtask_id: Option<&SubtaskId>,
) -> Result<(Vec<PendingUpdate>, RefSnapshot)> {
    context.update_with_retry(&remote.refs, |refs, transaction| {
        let mut updates =
            list_pending_updates(context, &remote.with_refs(refs.clone()), only_subtask_id)?;
        let update_duration = get_tracker_lease_duration(refs.get_policy());
        let lease = create_lease(context, update_duration * updates.len() as u32)?;
        let is_single_update = updates.len() == 1;
        for PendingUpdate { subtask, link, .. } in &mut updates {
            // `start` acquires the lease in the push that creates the record, which saves a push here.
            let is_leased = link.lease.as_ref().is_some_and(|held_lease| {
                is_single_update
                    && held_lease.instance == lease.instance
                    && covers_duration(context, held_lease, update_duration)
            });
            if !is_leased {
                link.lease = Some(lease.clone());
                transaction.set_subtask(&Subtask {
                    tracker_link: Some(link.clone()),
                    ..subtask.clone()
                });
            }
        }
        Ok(updates)
    })
}

/// Calls the tracker for each of `updates`, and stores the result in its `link`.
fn send_updates(
    context: &Context,
    refs: &RefSnapshot,
    updates: &mut [PendingUpdate],
    action_log: &mut ActionLog,
) {
    let tracker = open_tracker(context, refs);
    // An unresponsive tracker costs one timeout in each pass, not one for each SubTask.
    let timeout = get_request_timeout(refs.get_policy());
    let mut failed_request_time = Duration::ZERO;
    for update in updates {
        let is_leased = |lease| covers_duration(context, lease, 2 * timeout);
        if failed_request_time >= timeout || !update.link.lease.as_ref().is_some_and(is_leased) {
            break;
        }
        let started_at = Instant::now();
        let result = match &tracker {
            Ok(tracker) => send_update(tracker, update),
            Err(error) => Err(error.clone()),
        };
        update.link.error = None;
        let previous_failure = update.link.failure.take();
        match result {
            Ok(()) => {
                let detail = Message::from_text(update.progress);
                action_log.record_action(ActionKind::Tracker, &update.subtask.id, Some(detail));
            }
            Err(error) => {
                failed_request_time += started_at.elapsed();
                let message = error.get_message();
                let repeated_failure = previous_failure.filter(|it| it.progress == update.progress);
                let count = repeated_failure.map_or(1, |failure| failure.count.saturating_add(1));
                update.link.failure = Some(TrackerFailure {
                    progress: update.progress,
                    count,
                    last: to_stored_failure(&error),
                    retry_at: compute_retry_time(
                        count,
                        MAX_RETRY_DELAY,
                        context.get_current_time(),
                    ),
                });
                let detail = Message::from_text(text::truncate_end(
                    &context.localize(&message),
                    MAX_ERROR_BYTES,
                ));
                action_log.record_action(ActionKind::Failed, &update.subtask.id, Some(detail));
            }
        }
    }
}

/// `update.link` keeps a newly created item even if the request that updates it fails.
fn send_update(tracker: &Tracker<'_>, update: &mut PendingUpdate) -> Result<()> {
    let PendingUpdate {
        subtask,
        link,
        progress,
    } = update;
    let item_key = match &link.item {
        Some(item_key) => item_key,
        None => {
            let item = tracker.link_subtask(subtask)?;
            link.url = item.url;
            link.reported_progress = Some(TrackerProgress::Development);
            link.item.insert(item.key)
        }
    };
    if link.reported_progress != Some(*progress) {
        tracker.update_item(subtask, item_key, *progress)?;
        link.reported_progress = Some(*progress);
    }
    Ok(())
}

/// Stores the `link` of each of `updates`, and releases its lease.
fn save_links(
    context: &Context,
    refs: &RefSnapshot,
    updates: &[PendingUpdate],
) -> Result<RefSnapshot> {
    let ((), refs) = context.update_with_retry(refs, |refs, transaction| {
        for update in updates {
            if let Some(subtask) = refs.find_subtask(&update.subtask.id) {
                let stored_link = subtask.tracker_link.clone().unwrap_or_default();
                transaction.set_subtask(&Subtask {
                    tracker_link: Some(merge_link(stored_link, &update.link)),
                    ..subtask.clone()
                });
            }
        }
        Ok(())
    })?;
    Ok(refs)
}

/// If another clone has taken over the lease of `sent_link`, that clone keeps it. Either request may have reached the
/// tracker last, so the progress is reported again.
fn merge_link(stored_link: TrackerLink, sent_link: &TrackerLink) -> TrackerLink {
    if stored_link.lease == sent_link.lease {
        return TrackerLink {
            lease: None,
            ..sent_link.clone()
        };
    }
    TrackerLink {
        item: stored_link.item.or(sent_link.item.clone()),
        url: stored_link.url.or(sent_link.url.clone()),
        reported_progress: None,
        ..stored_link
    }
}

/// Why the last update of `link` failed.
pub fn format_tracker_error(context: &Context, link: &TrackerLink) -> Option<String> {
    match &link.failure {
        Some(failure) => Some(context.localize(&format_failure(&failure.last))),
        None => link.error.clone(),
    }
}
