//! Reads for commands that repeat them: one cheap poll, and a full read of only the pull requests that it shows to have
//! changed. The processes of a clone that use the same account share both, through files in `poll/` of the state
//! directory.

use std::collections::BTreeMap;
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};
use camino::{Utf8Path, Utf8PathBuf};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::options::{FetchOptions, PollMode};
use super::partial_read::combine_responses;
use super::state::{GitHubResponse, PollSummary, query_github};
use crate::context::Context;
use crate::github::{Poll, PullRequestQuery, RecordedResponses, ResponseCache};
use crate::messages::Result;
use crate::model::pull_request::PullRequest;
use crate::model::{Digest, PullRequestId};
use crate::runner::atomic_file::{FileMode, write_file_atomically};
use crate::runner::parallel;
use crate::store::json_file::read_json;
use crate::store::{Lock, LockName, RefSnapshot};

/// The poll does not show every change: the deletion of an older reply is one exception.
const MAX_RESPONSE_AGE: SignedDuration = SignedDuration::from_mins(15);
/// For a pull request in GitHub's merge queue, which an objection must leave before it is merged.
const MAX_QUEUED_RESPONSE_AGE: SignedDuration = SignedDuration::from_mins(1);
/// The shared poll covers a pull request for this long after a process last needed it.
const SUBSCRIPTION_LIFETIME: SignedDuration = SignedDuration::from_mins(2);
/// A process that cannot acquire the lock in ten seconds polls by itself, since the holder may be suspended.
const POLL_LOCK_BACKOFF: ConstantBuilder = ConstantBuilder::new()
    .with_delay(Duration::from_millis(100))
    .with_max_times(100);

pub(super) struct PolledState {
    pub summary: Option<PollSummary>,
    pub response: GitHubResponse,
    pub fetch_result: Result<RefSnapshot>,
}

/// Answers the `ids`, `task_numbers` and `freeze_numbers` of `query`, with trunk's CI. `query.ids` must not be empty.
pub(super) fn poll_remote(
    context: &Context,
    known_refs: &RefSnapshot,
    query: &PullRequestQuery<'_>,
    mode: &PollMode,
    options: &FetchOptions,
) -> PolledState {
    let ids = query.ids;
    // It is held during the full reads too, so that waiters do not all read the same change.
    let poll_lock = matches!(mode, PollMode::Shared { .. })
        .then(|| acquire_poll_lock(context))
        .flatten();
    let (poll_result, fetch_result) = if let PollMode::Shared { viewer, not_before } = mode
        && let Some(poll_lock) = &poll_lock
    {
        let path = get_cache_path(context, viewer, "poll");
        share_poll(context, poll_lock, &path, known_refs, ids, *not_before)
    } else {
        poll_and_fetch(context, known_refs, ids)
    };
    let summary = poll_result.as_ref().ok().map(|poll| PollSummary {
        viewer: poll.viewer.clone(),
        remaining_budget_percent: poll.remaining_budget_percent,
        pull_request_count: poll.pull_request_count,
    });
    PolledState {
        summary,
        response: poll_result
            .and_then(|poll| read_changed_pull_requests(context, &poll, query, options)),
        fetch_result,
    }
}

fn acquire_poll_lock(context: &Context) -> Option<Lock> {
    let attempt_lock = || match context.store.locks.try_acquire_lock(LockName::Poll) {
        Ok(Some(lock)) => Ok(Some(lock)),
        Ok(None) => Err(()),
        Err(_) => Ok(None),
    };
    attempt_lock.retry(POLL_LOCK_BACKOFF).call().ok().flatten()
}

fn poll_and_fetch(
    context: &Context,
    known_refs: &RefSnapshot,
    ids: &[PullRequestId],
) -> (Result<Poll>, Result<RefSnapshot>) {
    let trunk = context.store.refs.get_trunk();
    parallel::run_in_parallel(
        || context.get_github()?.poll_pull_requests(&trunk, ids),
        || context.fetch_refs(known_refs),
    )
}

#[derive(Default, Serialize, Deserialize)]
struct SharedPoll {
    /// When a process last needed each pull request.
    subscriptions: BTreeMap<PullRequestId, Timestamp>,
    /// The last poll that succeeded together with its fetch, and when they started.
    last_poll: Option<(Timestamp, Poll)>,
}

fn share_poll(
    context: &Context,
    _poll_lock: &Lock,
    path: &Utf8Path,
    known_refs: &RefSnapshot,
    ids: &[PullRequestId],
    not_before: Timestamp,
) -> (Result<Poll>, Result<RefSnapshot>) {
    let now = Timestamp::now();
    let mut shared: SharedPoll = read_json(path).unwrap_or_default();
    shared
        .subscriptions
        .retain(|_, time| is_younger_than(*time, SUBSCRIPTION_LIFETIME));
    shared
        .subscriptions
        .extend(ids.iter().map(|id| (id.clone(), now)));
    if let Some((start_time, poll)) = &shared.last_poll
        && (not_before..=now).contains(start_time)
        && ids.iter().all(|id| poll.pull_requests.contains_key(id))
    {
        write_cache_file(path, &shared);
        return (Ok(poll.clone()), read_consistent_refs(context));
    }
    let subscribed_ids: Vec<_> = shared.subscriptions.keys().cloned().collect();
    let (poll_result, fetch_result) = poll_and_fetch(context, known_refs, &subscribed_ids);
    if let (Ok(poll), Ok(_)) = (&poll_result, &fetch_result) {
        shared.last_poll = Some((now, poll.clone()));
    }
    // The caller's `viewer` can be outdated, and one account's poll must not serve another.
    if poll_result
        .as_ref()
        .is_ok_and(|poll| get_cache_path(context, &poll.viewer, "poll") == path)
    {
        write_cache_file(path, &shared);
    }
    (poll_result, fetch_result)
}

/// During another process's fetch, a record and its branch can disagree.
fn read_consistent_refs(context: &Context) -> Result<RefSnapshot> {
    let _repository_lock = context.store.locks.lock_repository()?;
    context.read_refs()
}

/// The responses of one full read, which began after a poll that gave `fingerprint`.
#[derive(Serialize, Deserialize)]
struct CachedRead {
    fingerprint: Digest,
    start_time: Timestamp,
    responses: RecordedResponses,
}

struct ReadRequest<'a> {
    cache_key: String,
    query: PullRequestQuery<'a>,
    fingerprint: &'a Digest,
    merge_state: Map<String, Value>,
    max_age: SignedDuration,
}

fn read_changed_pull_requests(
    context: &Context,
    poll: &Poll,
    query: &PullRequestQuery<'_>,
    options: &FetchOptions,
) -> GitHubResponse {
    let mut requests = vec![ReadRequest {
        cache_key: format!(
            "repository {:?} {:?}",
            query.task_numbers, query.freeze_numbers
        ),
        query: PullRequestQuery {
            task_numbers: query.task_numbers,
            freeze_numbers: query.freeze_numbers,
            // Whether or not this caller needs it, so that every waiter and the watch share one response.
            should_query_trunk_ci: true,
            ..PullRequestQuery::default()
        },
        fingerprint: &poll.repository_fingerprint,
        merge_state: Map::new(),
        max_age: MAX_RESPONSE_AGE,
    }];
    for (id, polled) in poll
        .pull_requests
        .iter()
        .filter(|(id, _)| query.ids.contains(id))
    {
        requests.push(ReadRequest {
            cache_key: format!("pull request {id}"),
            query: PullRequestQuery {
                ids: std::slice::from_ref(id),
                ..PullRequestQuery::default()
            },
            fingerprint: &polled.fingerprint,
            merge_state: polled.merge_state.clone(),
            max_age: if polled.is_in_merge_queue {
                MAX_QUEUED_RESPONSE_AGE
            } else {
                MAX_RESPONSE_AGE
            },
        });
    }
    let mut responses = parallel::map_items(&requests, |request| {
        read_with_cache(context, &poll.viewer, request)
    });
    let repository_response = responses.remove(0);
    combine_responses(context, repository_response, responses, options)
}

fn read_with_cache(context: &Context, viewer: &str, request: &ReadRequest<'_>) -> GitHubResponse {
    let path = get_cache_path(context, viewer, &request.cache_key);
    let mut cached_read = read_json::<CachedRead>(&path)
        .filter(|read| read.fingerprint == *request.fingerprint)
        .filter(|read| is_younger_than(read.start_time, request.max_age))
        .unwrap_or_else(|| CachedRead {
            fingerprint: request.fingerprint.clone(),
            start_time: Timestamp::now(),
            responses: RecordedResponses::new(),
        });
    let recorded_count = cached_read.responses.len();
    let cache = ResponseCache::new(cached_read.responses, &request.merge_state);
    let query = PullRequestQuery {
        response_cache: Some(&cache),
        ..request.query
    };
    let (repository, pull_requests) = query_github(context, &query)?;
    cached_read.responses = cache.take_responses();
    // A read is incomplete if the pull request changed between two pages, and those pages must not be kept.
    let is_complete = pull_requests
        .iter()
        .all(|pull_request| pull_request.is_complete);
    if is_complete && cached_read.responses.len() > recorded_count {
        write_cache_file(&path, &cached_read);
        remove_expired_files(context);
    }
    Ok((repository, pull_requests))
}

/// After a `poll`, a search that found nothing is repeated only once a pull request has been opened.
pub(super) fn find_replacement(
    context: &Context,
    poll: Option<&PollSummary>,
    closed: &PullRequest,
) -> Result<Option<PullRequestId>> {
    let cache_path = poll.and_then(|poll| {
        let key = format!("no replacement {} {}", closed.id, poll.pull_request_count?);
        Some(get_cache_path(context, &poll.viewer, &key))
    });
    let search_time = cache_path.as_deref().and_then(read_json);
    if search_time.is_some_and(|time| is_younger_than(time, MAX_RESPONSE_AGE)) {
        return Ok(None);
    }
    let replacement_id = context
        .get_github()?
        .find_replacement_pull_request(closed)?;
    if let (None, Some(cache_path)) = (&replacement_id, cache_path) {
        write_cache_file(&cache_path, &Timestamp::now());
    }
    Ok(replacement_id)
}

/// False for a `time` in the future, which means that the clock was set back.
fn is_younger_than(time: Timestamp, max_age: SignedDuration) -> bool {
    (SignedDuration::ZERO..max_age).contains(&Timestamp::now().duration_since(time))
}

fn get_cache_directory(context: &Context) -> Utf8PathBuf {
    context.store.state_directory.join("poll")
}

fn get_cache_path(context: &Context, viewer: &str, key: &str) -> Utf8PathBuf {
    get_cache_directory(context).join(Digest::from_parts([viewer, key]).as_str())
}

/// The file is private, since it can hold the account's unsubmitted review. An error only costs a later read.
fn write_cache_file(path: &Utf8Path, value: &impl Serialize) {
    if let Ok(content) = serde_json::to_vec(value) {
        let _ = write_file_atomically(path, &content, FileMode::Private);
    }
}

/// For a caller whose full read has shown a change that the poll missed.
pub fn clear_poll_cache(context: &Context) {
    let _ = std::fs::remove_dir_all(get_cache_directory(context));
}

fn remove_expired_files(context: &Context) {
    let entries = std::fs::read_dir(get_cache_directory(context));
    for entry in entries.into_iter().flatten().flatten() {
        if let Ok(modified_time) = entry.metadata().and_then(|metadata| metadata.modified())
            && let Ok(age) = modified_time.elapsed()
            && age > MAX_RESPONSE_AGE.unsigned_abs()
        {
            let _ = std::fs::remove_file(entry.path());
        }
    }
}
