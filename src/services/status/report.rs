//! The parts that the report of one SubTask and the overview have in common.

use super::ci_report::{CiCheckReport, build_ci_report};
use super::cursor::{StatusCursor, StatusTopic, TopicContents};
use super::output::{StatusView, SyncStatus, TrackerStatus};
use crate::context::Context;
use crate::messages::{Error, Result};
use crate::model::ErrorCode;
use crate::model::limits::truncate_list;
use crate::model::next_action::AssignedAction;
use crate::model::output::WorkspaceOutput;
use crate::model::records::Subtask;
use crate::model::subtask_state::{CiState, SubtaskState};
use crate::model::worktree_status::WorktreePresence;
use crate::query::parent::get_parent_tip;
use crate::query::remote_state::RemoteState;
use crate::rules::next::{CommandOutcome, SubtaskFacts, get_next_actions};
use crate::services::tracker::{format_tracker_error, get_pending_update};

pub struct StatusReport {
    /// Its `ci` lists no checks until `into_view`.
    pub view: StatusView,
    /// The state of each SubTask in `view`.
    pub subtasks: Vec<SubtaskState>,
    /// The agent has work to do, or the SubTask is complete, so `--wait` returns at once.
    pub should_skip_wait: bool,
}

impl StatusReport {
    /// Covers everything whose change ends `--wait`: the view, and the comments, checks and heads that it omits.
    pub fn compute_cursor(&self, subject_key: &str) -> Result<StatusCursor> {
        let mut contents = TopicContents::default();
        contents.add_view(&serde_json::to_value(&self.view)?);
        for subtask in &self.subtasks {
            if !subtask.threads.is_empty() {
                contents.add_text(
                    StatusTopic::Threads,
                    serde_json::to_string(&subtask.threads)?,
                );
            }
            if let Some(change) = subtask.get_published_change() {
                contents.add_text(StatusTopic::Review, &change.head);
            }
            if matches!(self.view, StatusView::Subtask(_)) {
                for check in subtask
                    .ci
                    .checks
                    .iter()
                    .filter(|check| check.state != CiState::Passed)
                {
                    let check_json = serde_json::to_string(&CiCheckReport::from(check))?;
                    contents.add_text(StatusTopic::Ci, check_json);
                }
            }
        }
        Ok(StatusCursor::new(subject_key, &contents))
    }

    /// The details of a failed check cost requests, so they are read only for the report that is returned.
    pub fn into_view(mut self, context: &Context) -> StatusView {
        if let (StatusView::Subtask(status), [subtask]) = (&mut self.view, &self.subtasks[..]) {
            status.ci = build_ci_report(context, &subtask.ci);
        }
        self.view
    }
}

/// Whether `error` ends without anyone's action, as an outage or a rate limit does and a missing login does not.
pub fn is_transient_error(error: &Error) -> bool {
    matches!(
        error.get_error_code(),
        ErrorCode::GithubUnavailable | ErrorCode::RemoteUnreachable | ErrorCode::RateLimited
    )
}

pub fn has_permanent_github_error(remote: &RemoteState) -> bool {
    remote
        .get_github_error()
        .is_some_and(|error| !is_transient_error(error))
}

/// After a failed fetch, a record may only be missing locally, so the fetch error takes precedence over `error`.
pub fn prefer_fetch_error(remote: &RemoteState, error: Error) -> Error {
    remote.fetch_error.clone().unwrap_or(error)
}

pub fn format_retry_at(remote: &RemoteState) -> Option<String> {
    let retry_at = remote.get_github_error()?.get_retry_at()?;
    Some(format!("{retry_at:.0}"))
}

pub fn list_assigned_actions(outcome: &CommandOutcome<'_>) -> Vec<AssignedAction> {
    get_next_actions(outcome)
        .into_iter()
        .map(AssignedAction::from)
        .collect()
}

pub fn build_workspace_output(worktree: &WorktreePresence) -> Option<WorkspaceOutput> {
    Some(WorkspaceOutput::from_path(&worktree.get_status()?.path))
}

pub fn build_sync_status(remote: &RemoteState, facts: SubtaskFacts<'_>) -> SyncStatus {
    let subtask = facts.state;
    let is_active = subtask.record.is_active();
    let Some(worktree) = facts.worktree.get_status() else {
        let is_behind_parent = subtask.record.parent.is_some() && !subtask.is_up_to_date;
        let needs_sync =
            !subtask.has_expected_base_branch || is_behind_parent || subtask.has_base_conflict;
        return SyncStatus {
            has_unpublished_changes: false,
            unpublished_commits: Vec::new(),
            needs_sync: is_active && needs_sync,
            is_behind: is_active && !subtask.is_up_to_date,
            conflicts: Vec::new(),
        };
    };
    let worktree_base = remote
        .refs
        .find_worktree_record(&subtask.record.id)
        .map(|record| &record.sync_state.base);
    let parent_tip = get_parent_tip(remote, &subtask.parent);
    let is_behind = match (worktree_base, parent_tip) {
        (Some(worktree_base), Some(parent_tip)) => worktree_base != parent_tip,
        _ => !subtask.is_up_to_date,
    };
    let has_unsynced_conflict = subtask.has_base_conflict && worktree_base != parent_tip;
    SyncStatus {
        has_unpublished_changes: worktree.has_unpublished_changes,
        unpublished_commits: worktree.unpublished_commits.clone(),
        needs_sync: is_active && (worktree.needs_sync || has_unsynced_conflict),
        is_behind: is_active && is_behind,
        conflicts: truncate_list(worktree.conflicts.as_deref().unwrap_or_default()).to_vec(),
    }
}

pub fn build_tracker_status(
    context: &Context,
    remote: &RemoteState,
    subtask: &Subtask,
) -> Result<Option<TrackerStatus>> {
    let Some(link) = subtask.tracker_link.clone() else {
        return Ok(None);
    };
    let is_archived = remote.refs.find_subtask(&subtask.id).is_none();
    let is_behind = !is_archived && get_pending_update(context, remote, subtask)?.is_some();
    let error = format_tracker_error(context, &link);
    Ok(Some(TrackerStatus {
        item: link.item,
        url: link.url,
        state: link.reported_progress,
        is_behind,
        error,
    }))
}
