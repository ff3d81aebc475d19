//! Builds the overview of a Task's SubTasks, or of every active SubTask.

use super::ci_report::build_trunk_ci_report;
use super::error::StatusError;
use super::output::{Overview, StatusView, SubtaskSummary, TaskReleaseStatus};
use super::report::{
    StatusReport, build_sync_status, build_tracker_status, build_workspace_output, format_retry_at,
    has_permanent_github_error, list_assigned_actions, prefer_fetch_error,
};
use super::worktree::load_worktree_presence;
use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::output::{DependencyOutput, ReviewOutput};
use crate::model::records::Subtask;
use crate::model::subtask_state::{LifecycleState, SubtaskState};
use crate::model::worktree_status::WorktreePresence;
use crate::model::{SubtaskId, TaskId};
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::derive_subtask_state;
use crate::rules::approval::find_lost_approval;
use crate::rules::blockers::{list_all_blockers, list_rollout_blockers};
use crate::rules::body::get_current_title;
use crate::rules::next::{CommandOutcome, SubtaskFacts, get_turn};
use crate::rules::state::get_lifecycle_state;
use crate::runner::parallel;
use crate::services::check::preview_guards;
use crate::services::delivery::{DeliveryView, RolloutStatus};
use crate::store::RefSnapshot;
use crate::worktree::scan::WorktreeScans;

const MAX_UNREADABLE_RECORD_WARNINGS: usize = 20;

struct LoadedSubtask {
    state: SubtaskState,
    worktree: WorktreePresence,
}

impl LoadedSubtask {
    fn as_facts(&self) -> SubtaskFacts<'_> {
        SubtaskFacts {
            state: &self.state,
            worktree: &self.worktree,
        }
    }
}

pub fn build_task_report(
    context: &Context,
    remote: &RemoteState,
    scans: &WorktreeScans,
    delivery: &DeliveryView,
    task_id: &TaskId,
) -> Result<StatusReport> {
    let records = context
        .store
        .archive
        .list_task_subtasks(&remote.refs, task_id)?;
    if records.is_empty() {
        let task_id = task_id.clone();
        return Err(prefer_fetch_error(
            remote,
            StatusError::TaskHasNoSubtasks { task_id }.into(),
        ));
    }
    let (summaries, subtasks) = load_summaries(context, remote, scans, records);
    let facts: Vec<_> = subtasks.iter().map(LoadedSubtask::as_facts).collect();
    let unclosed_records: Vec<_> = subtasks
        .iter()
        .filter(|subtask| get_lifecycle_state(&subtask.state) != LifecycleState::Closed)
        .map(|subtask| &subtask.state.record)
        .collect();
    let deploy_status = delivery.get_deploy_status(context, remote, &unclosed_records)?;
    let release_status =
        delivery.get_release_status(context, remote, task_id, &unclosed_records)?;
    let rollouts = [deploy_status.to_progress(), release_status.to_progress()];
    let overview = Overview {
        task: Some(task_id.clone()),
        freeze: remote.evaluate_freeze().get_freeze().cloned(),
        trunk_ci: None,
        subtasks: summaries,
        deployment: deploy_status.into(),
        release: Some(release_status.into()),
        releases: Vec::new(),
        retry_at: format_retry_at(remote),
        blocked_by: list_rollout_blockers(&rollouts),
        next: list_assigned_actions(&CommandOutcome::TaskStatus {
            task_id,
            subtasks: &facts,
            rollouts: &rollouts,
            has_permanent_github_error: has_permanent_github_error(remote),
        }),
    };
    Ok(build_report(overview, &subtasks))
}

pub fn build_repository_report(
    context: &Context,
    remote: &RemoteState,
    scans: &WorktreeScans,
    delivery: &DeliveryView,
) -> Result<StatusReport> {
    let refs = &remote.refs;
    for error in refs
        .list_unreadable_records()
        .take(MAX_UNREADABLE_RECORD_WARNINGS)
    {
        context.add_warning(error);
    }
    let (summaries, subtasks) =
        load_summaries(context, remote, scans, list_visible_subtasks(context, refs));
    let facts: Vec<_> = subtasks.iter().map(LoadedSubtask::as_facts).collect();
    let deploy_status = delivery.get_latest_deploy_status(context, remote);
    let release_statuses = delivery.list_release_statuses(context, remote)?;
    let mut rollouts = vec![deploy_status.to_progress()];
    rollouts.extend(release_statuses.iter().map(RolloutStatus::to_progress));
    let overview = Overview {
        task: None,
        freeze: remote.evaluate_freeze().get_freeze().cloned(),
        trunk_ci: build_trunk_ci_report(remote),
        subtasks: summaries,
        deployment: deploy_status.into(),
        release: None,
        releases: release_statuses
            .into_iter()
            .filter_map(build_task_release)
            .collect(),
        retry_at: format_retry_at(remote),
        blocked_by: list_rollout_blockers(&rollouts),
        next: list_assigned_actions(&CommandOutcome::RepositoryStatus {
            subtasks: &facts,
            rollouts: &rollouts,
            has_permanent_github_error: has_permanent_github_error(remote),
        }),
    };
    Ok(build_report(overview, &subtasks))
}

fn build_task_release(status: RolloutStatus) -> Option<TaskReleaseStatus> {
    Some(TaskReleaseStatus {
        task: status.target.get_task_id()?.clone(),
        release: status.into(),
    })
}

fn build_report(overview: Overview, subtasks: &[LoadedSubtask]) -> StatusReport {
    StatusReport {
        view: StatusView::Overview(Box::new(overview)),
        subtasks: subtasks
            .iter()
            .map(|subtask| subtask.state.clone())
            .collect(),
        should_skip_wait: false,
    }
}

/// Lists the active SubTasks, and the finished ones whose worktree this clone still has.
fn list_visible_subtasks(context: &Context, refs: &RefSnapshot) -> Vec<Subtask> {
    let mut records: Vec<_> = refs
        .list_subtasks()
        .filter(|record| record.is_active())
        .cloned()
        .collect();
    for worktree_record in refs.list_worktree_records() {
        let subtask_id = &worktree_record.subtask_id;
        let is_listed = refs
            .find_subtask(subtask_id)
            .is_some_and(Subtask::is_active);
        if !is_listed && let Ok(Some(record)) = context.store.archive.find_subtask(refs, subtask_id)
        {
            records.push(record);
        }
    }
    records
}

/// Lists the ids from the root of the stack down to `subtask_id`. As a sort key, it puts parents before children.
fn list_stack_path(refs: &RefSnapshot, subtask_id: &SubtaskId) -> Vec<SubtaskId> {
    let ancestor_ids = refs.list_ancestor_ids(subtask_id);
    ancestor_ids
        .into_iter()
        .rev()
        .chain([subtask_id])
        .cloned()
        .collect()
}

/// A SubTask that cannot be loaded is omitted with a warning, so that it does not hide the others.
fn load_summaries(
    context: &Context,
    remote: &RemoteState,
    scans: &WorktreeScans,
    mut records: Vec<Subtask>,
) -> (Vec<SubtaskSummary>, Vec<LoadedSubtask>) {
    records.sort_by_cached_key(|record| list_stack_path(&remote.refs, &record.id));
    let results = parallel::map_items(&records, |record| {
        load_summary(context, remote, scans, record)
    });
    let mut summaries = Vec::new();
    let mut subtasks = Vec::new();
    for (record, result) in records.iter().zip(results) {
        match result {
            Ok((summary, subtask)) => {
                summaries.push(summary);
                subtasks.push(subtask);
            }
            Err(error) => {
                context.add_warning(messages::status::format_subtask_omitted(&record.id, error))
            }
        }
    }
    (summaries, subtasks)
}

fn load_summary(
    context: &Context,
    remote: &RemoteState,
    scans: &WorktreeScans,
    record: &Subtask,
) -> Result<(SubtaskSummary, LoadedSubtask)> {
    let mut state = derive_subtask_state(context, remote, record.clone())?;
    preview_guards(context, &remote.refs, &mut state);
    let worktree = load_worktree_presence(context, remote, scans, &state)?;
    let tracker = build_tracker_status(context, remote, &state.record)?;
    let facts = SubtaskFacts {
        state: &state,
        worktree: &worktree,
    };
    let summary = SubtaskSummary {
        task: record.task.clone(),
        subtask: record.id.clone(),
        title: get_current_title(&state),
        turn: get_turn(facts),
        approval_lost: find_lost_approval(remote.refs.get_policy(), &state),
        state: get_lifecycle_state(&state),
        dependency: DependencyOutput::from_parent(&state.parent),
        workspace: build_workspace_output(&worktree),
        branch: record.get_branch(),
        sync: build_sync_status(remote, facts),
        review: ReviewOutput::from_subtask(&state),
        ci: state.ci.state,
        has_open_question: state.threads.iter().any(|thread| thread.is_open_question()),
        reverted_by: context
            .store
            .archive
            .find_revert_id(&remote.refs, &state.record)?,
        tracker: tracker.filter(|tracker| tracker.is_behind),
        blocked_by: list_all_blockers(&state, &worktree),
        next: list_assigned_actions(&CommandOutcome::SubtaskSummary(facts)),
    };
    Ok((summary, LoadedSubtask { state, worktree }))
}
