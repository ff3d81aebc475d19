//! The entry point of `status`: polls once, or with `--wait` until the report changes.

use std::time::{Duration, Instant};

use camino::Utf8PathBuf;
use jiff::Timestamp;

use super::activity::list_activity;
use super::cursor::StatusCursor;
use super::finished_task::describe_finished_task;
use super::output::{StatusOutput, StatusView};
use super::overview::{build_repository_report, build_task_report};
use super::report::{StatusReport, is_transient_error};
use super::subtask::build_subtask_report;
use super::supplement::{StatusSupplement, list_inherited_failures};
use crate::context::Context;
use crate::messages::{self, Error, Result};
use crate::model::next_action::StatusScope;
use crate::model::{Digest, SubtaskId, TaskId};
use crate::providers::tracker::normalize_task_id;
use crate::query::remote_state::{FetchOptions, PollMode, RemoteState, SubtaskSelection};
use crate::rules::next::add_wait_cursor;
use crate::runner::parallel;
use crate::services::delivery::{DeliveryView, prefetch_journal};
use crate::store::RefSnapshot;
use crate::store::json_file::{read_json, write_json};
use crate::worktree::scan::{ScanCacheMode, fetch_and_scan};

/// A shared poll can be one interval old, so a change is reported within two.
const POLL_INTERVAL: Duration = Duration::from_secs(10);

pub struct StatusOptions {
    pub scope: StatusScope,
    /// `None` returns the first report.
    pub wait: Option<WaitOptions>,
    /// Also list what happened since then. Ignored with `wait`.
    pub activity_start: Option<Timestamp>,
}

pub struct WaitOptions {
    pub timeout: Duration,
    /// The `cursor` to compare with. If `None`, that of the last `status` in this checkout.
    pub after_cursor: Option<String>,
}

pub fn load_status(
    context: &Context,
    refs: &RefSnapshot,
    options: &StatusOptions,
) -> Result<StatusOutput> {
    let subject = resolve_subject(context, refs, &options.scope)?;
    let mut output = match &options.wait {
        Some(wait_options) => wait_for_change(context, refs, &subject, wait_options)?,
        None => load_current_status(context, refs, &subject, options.activity_start)?,
    };
    let next_actions = match &mut output.view {
        StatusView::Subtask(status) => &mut status.next,
        StatusView::Overview(overview) => &mut overview.next,
    };
    add_wait_cursor(next_actions, &output.cursor, |scope| {
        resolve_subject(context, refs, scope)
            .is_ok_and(|other| other.format_key() == subject.format_key())
    });
    Ok(output)
}

fn load_current_status(
    context: &Context,
    refs: &RefSnapshot,
    subject: &StatusSubject,
    activity_start: Option<Timestamp>,
) -> Result<StatusOutput> {
    let poll = poll_status(context, refs, subject, None)?;
    save_baseline(context, subject, &poll);
    let cursor = poll.cursor.to_string();
    let subtasks = &poll.report.subtasks;
    let is_in_scope = |name: &str| match subject {
        StatusSubject::Repository => true,
        _ => subtasks
            .iter()
            .any(|state| [state.record.id.as_str(), state.record.task.as_str()].contains(&name)),
    };
    let events = activity_start
        .map(|start_time| {
            list_activity(
                context,
                &poll.remote.refs,
                subtasks,
                start_time,
                is_in_scope,
            )
        })
        .transpose()?;
    let (view, supplement) = complete_report(context, poll.report);
    Ok(StatusOutput {
        cursor,
        view,
        supplement: StatusSupplement {
            events,
            ..supplement
        },
        changed: None,
        timed_out: None,
    })
}

enum StatusSubject {
    Subtask(SubtaskId),
    Task(TaskId),
    Repository,
}

impl StatusSubject {
    /// An unmerged SubTask has no traffic, so its status needs no journal.
    fn may_be_delivered(&self, refs: &RefSnapshot) -> bool {
        match self {
            Self::Subtask(subtask_id) => refs
                .find_subtask(subtask_id)
                .is_none_or(|it| !it.is_active()),
            Self::Task(_) | Self::Repository => true,
        }
    }

    fn format_key(&self) -> String {
        match self {
            Self::Subtask(subtask_id) => format!("subtask {subtask_id}"),
            Self::Task(task_id) => format!("task {task_id}"),
            Self::Repository => "repository".to_owned(),
        }
    }

    fn to_fetch_options(&self, poll_mode: Option<PollMode>) -> FetchOptions {
        let selection = match self {
            Self::Subtask(subtask_id) => SubtaskSelection::One(subtask_id.clone()),
            Self::Task(task_id) => SubtaskSelection::Task(task_id.clone()),
            Self::Repository => SubtaskSelection::All,
        };
        FetchOptions {
            include_finished: matches!(self, Self::Subtask(_)),
            should_query_trunk_ci: matches!(self, Self::Repository),
            allow_stale: true,
            poll_mode,
            ..FetchOptions::new(selection)
        }
    }
}

fn resolve_subject(
    context: &Context,
    refs: &RefSnapshot,
    scope: &StatusScope,
) -> Result<StatusSubject> {
    Ok(match scope {
        StatusScope::Current => match context.find_current_subtask(refs) {
            Some(subtask_id) => StatusSubject::Subtask(subtask_id),
            None => StatusSubject::Repository,
        },
        StatusScope::Subtask(subtask_id) => StatusSubject::Subtask(subtask_id.clone()),
        StatusScope::Task(task_id) => {
            let address = context.get_repository_address();
            StatusSubject::Task(normalize_task_id(
                refs.get_policy(),
                address.as_ref(),
                task_id,
            )?)
        }
        StatusScope::All => StatusSubject::Repository,
    })
}

struct PollResult {
    remote: RemoteState,
    report: StatusReport,
    cursor: StatusCursor,
}

impl PollResult {
    fn find_remote_error(&self) -> Option<&Error> {
        self.remote
            .fetch_error
            .as_ref()
            .or(self.remote.get_github_error())
    }

    /// Whether `--wait` should return this report. The first complete report sets `baseline` if it is `None`.
    fn should_end_wait(&self, baseline: &mut Option<StatusCursor>) -> bool {
        if let Some(error) = self.find_remote_error() {
            // An outage or a rate limit is no change to the SubTasks, but waiting cannot fix a missing login.
            return !is_transient_error(error);
        }
        if self.report.should_skip_wait {
            return true;
        }
        *baseline.get_or_insert_with(|| self.cursor.clone()) != self.cursor
    }

    /// Returns the time until the rate limit ends, or zero if there is none.
    fn get_rate_limit_delay(&self, context: &Context) -> Duration {
        let Some(retry_at) = self.find_remote_error().and_then(Error::get_retry_at) else {
            return Duration::ZERO;
        };
        let delay = retry_at.duration_since(context.get_current_time());
        Duration::try_from(delay).unwrap_or_default()
    }
}

fn poll_status(
    context: &Context,
    known_refs: &RefSnapshot,
    subject: &StatusSubject,
    poll_mode: Option<PollMode>,
) -> Result<PollResult> {
    // Only the warnings of the last poll describe the result.
    context.take_warnings();
    let is_repeated_poll = matches!(poll_mode, Some(PollMode::Shared { .. }));
    let fetch_options = subject.to_fetch_options(poll_mode);
    let read_journal = || {
        let is_needed = !is_repeated_poll && subject.may_be_delivered(known_refs);
        is_needed.then(|| prefetch_journal(context, known_refs))?
    };
    let (journal_page, fetch_result) = parallel::run_in_parallel(read_journal, || {
        fetch_and_scan(
            context,
            known_refs,
            &fetch_options,
            ScanCacheMode::ReadWrite,
        )
    });
    let (remote, scans) = fetch_result?;
    let delivery = if !subject.may_be_delivered(&remote.refs) {
        DeliveryView::default()
    } else if is_repeated_poll {
        DeliveryView::load_if_changed(context, &remote)
    } else {
        DeliveryView::load(context, &remote, journal_page)
    };
    let errors = [
        remote.fetch_error.as_ref(),
        remote.get_github_error(),
        remote.refs.get_loaded_policy().error.as_ref(),
    ];
    for error in errors.into_iter().flatten() {
        context.add_warning(error);
    }
    let report = match subject {
        StatusSubject::Subtask(subtask_id) => {
            build_subtask_report(context, &remote, &scans, &delivery, subtask_id)?
        }
        StatusSubject::Task(task_id) => {
            build_task_report(context, &remote, &scans, &delivery, task_id)?
        }
        StatusSubject::Repository => build_repository_report(context, &remote, &scans, &delivery)?,
    };
    let cursor = report.compute_cursor(&subject.format_key())?;
    Ok(PollResult {
        remote,
        report,
        cursor,
    })
}

/// Each checkout has its own baseline, so that a `status` elsewhere in the clone does not move it.
fn format_baseline_key(context: &Context, subject: &StatusSubject) -> String {
    let checkout = context
        .current_checkout
        .as_ref()
        .unwrap_or(&context.current_directory);
    format!("{checkout} {}", subject.format_key())
}

fn read_baseline(context: &Context, subject: &StatusSubject) -> Option<StatusCursor> {
    let cursor_text = context
        .store
        .reported_statuses
        .read_cursor(&format_baseline_key(context, subject))?;
    StatusCursor::parse(&cursor_text, &subject.format_key()).ok()
}

/// An incomplete `poll` does not become the baseline.
fn save_baseline(context: &Context, subject: &StatusSubject, poll: &PollResult) {
    if poll.find_remote_error().is_none() {
        let key = format_baseline_key(context, subject);
        context
            .store
            .reported_statuses
            .write_cursor(&key, &poll.cursor.to_string());
    }
}

/// A recent shared poll can begin a wait, but cannot end it: it may be older than the caller's own last write.
fn start_polling(
    context: &Context,
    refs: &RefSnapshot,
    subject: &StatusSubject,
    baseline: Option<&StatusCursor>,
    timeout: Duration,
) -> Result<PollResult> {
    let viewer_path = get_viewer_path(context);
    if timeout > POLL_INTERVAL
        && let Some(viewer) = read_json(&viewer_path)
    {
        let not_before = Timestamp::now() - POLL_INTERVAL;
        if let Ok(poll) = poll_status(
            context,
            refs,
            subject,
            Some(PollMode::Shared { viewer, not_before }),
        ) && (poll.find_remote_error().is_some()
            || (baseline == Some(&poll.cursor) && !poll.report.should_skip_wait))
        {
            return Ok(poll);
        }
    }
    let poll = poll_status(context, refs, subject, Some(PollMode::Direct))?;
    if let Some(summary) = &poll.remote.poll {
        // An error only costs the next wait a poll.
        let _ = write_json(&viewer_path, &summary.viewer);
    }
    Ok(poll)
}

/// The file with the login that last polled from this directory with this `GH_TOKEN`.
fn get_viewer_path(context: &Context) -> Utf8PathBuf {
    let token = std::env::var("GH_TOKEN").unwrap_or_default();
    let key = Digest::from_parts(["viewer", context.current_directory.as_str(), &token]);
    context
        .store
        .state_directory
        .join("poll")
        .join(key.as_str())
}

fn wait_for_change(
    context: &Context,
    refs: &RefSnapshot,
    subject: &StatusSubject,
    options: &WaitOptions,
) -> Result<StatusOutput> {
    let deadline = Instant::now() + options.timeout;
    let mut baseline = match &options.after_cursor {
        Some(cursor_text) => Some(StatusCursor::parse(cursor_text, &subject.format_key())?),
        None => read_baseline(context, subject),
    };
    let mut poll = start_polling(context, refs, subject, baseline.as_ref(), options.timeout)?;
    let timed_out = loop {
        if poll.should_end_wait(&mut baseline) {
            break false;
        }
        let remaining_time = deadline.saturating_duration_since(Instant::now());
        if remaining_time.is_zero() {
            break true;
        }
        let rate_limit_delay = poll.get_rate_limit_delay(context);
        let (min_interval, next_mode) = match &poll.remote.poll {
            Some(summary) => (
                summary.get_min_interval(),
                PollMode::Shared {
                    viewer: summary.viewer.clone(),
                    not_before: Timestamp::now(),
                },
            ),
            None => (Duration::ZERO, PollMode::Direct),
        };
        let poll_interval = POLL_INTERVAL.max(min_interval);
        let sleep_duration = poll_interval.max(rate_limit_delay).min(remaining_time);
        context.run_with_spinner(&messages::status::format_waiting_for_change(), || {
            std::thread::sleep(sleep_duration)
        });
        // A request before the rate limit ends can extend it.
        if rate_limit_delay > remaining_time {
            break true;
        }
        poll = poll_status(context, &poll.remote.refs, subject, Some(next_mode))?;
    };
    if options.after_cursor.is_none() {
        save_baseline(context, subject, &poll);
    }
    let baseline = baseline.unwrap_or_else(|| poll.cursor.clone());
    // An incomplete report shows no change, and returns the baseline so that the next wait misses none.
    let cursor = match poll.find_remote_error() {
        Some(_) => &baseline,
        None => &poll.cursor,
    };
    let (view, supplement) = complete_report(context, poll.report);
    Ok(StatusOutput {
        supplement,
        timed_out: Some(timed_out),
        changed: Some(cursor.list_changed_topics(&baseline)),
        cursor: cursor.to_string(),
        view,
    })
}

/// Reads the details that only the returned report has.
fn complete_report(context: &Context, report: StatusReport) -> (StatusView, StatusSupplement) {
    let single_state = match &report.view {
        StatusView::Subtask(_) => report.subtasks.first().cloned(),
        StatusView::Overview(_) => None,
    };
    let (inherited_failures, view) = parallel::run_in_parallel(
        || {
            single_state
                .iter()
                .flat_map(|state| list_inherited_failures(context, state))
                .collect()
        },
        || report.into_view(context),
    );
    let finished = match &view {
        StatusView::Overview(overview) => describe_finished_task(context, overview),
        StatusView::Subtask(_) => None,
    };
    (
        view,
        StatusSupplement {
            inherited_failures,
            finished,
            ..StatusSupplement::default()
        },
    )
}
