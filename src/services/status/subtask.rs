//! Builds the full report of one SubTask.

use super::ci_report::{CiReport, build_ci_report};
use super::output::{QueueStatus, StatusView, SubtaskStatus, ThreadCounts};
use super::report::{
    StatusReport, build_sync_status, build_tracker_status, build_workspace_output, format_retry_at,
    has_permanent_github_error, list_assigned_actions, prefer_fetch_error,
};
use super::worktree::load_worktree_presence;
use crate::context::Context;
use crate::messages::Result;
use crate::model::SubtaskId;
use crate::model::output::{DependencyOutput, ReviewOutput};
use crate::model::subtask_state::SubtaskState;
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::{compute_risk, load_subtask_state};
use crate::rules::approval::find_lost_approval;
use crate::rules::blockers::{
    Blocker, explain_blocker, is_merge_candidate, list_all_blockers, list_rollout_blockers,
};
use crate::rules::body::get_current_title;
use crate::rules::merge_queue::{can_enter_queue, explain_serial_reason};
use crate::rules::next::{CommandOutcome, SubtaskFacts, get_turn, should_skip_wait};
use crate::rules::rollout::RolloutProgress;
use crate::rules::state::get_lifecycle_state;
use crate::services::check::preview_guards;
use crate::services::delivery::{DeliveryView, RolloutStatus};
use crate::worktree::scan::WorktreeScans;

pub fn build_subtask_report(
    context: &Context,
    remote: &RemoteState,
    scans: &WorktreeScans,
    delivery: &DeliveryView,
    subtask_id: &SubtaskId,
) -> Result<StatusReport> {
    let mut state = load_subtask_state(context, remote, subtask_id)
        .map_err(|error| prefer_fetch_error(remote, error))?;
    preview_guards(context, &remote.refs, &mut state);
    let mut ci_without_checks = state.ci.clone();
    ci_without_checks.checks.clear();
    let ci_report = build_ci_report(context, &ci_without_checks);
    let worktree = load_worktree_presence(context, remote, scans, &state);
    let facts = SubtaskFacts {
        state: &state,
        worktree: &worktree?,
    };
    let record = &state.record;
    let rollout_statuses = [
        delivery.get_deploy_status(context, remote, &[record])?,
        delivery.get_release_status(context, remote, &record.task, &[record])?,
    ];
    let rollouts = rollout_statuses.each_ref().map(RolloutStatus::to_progress);
    let status = build_subtask_status(context, remote, facts, ci_report, rollout_statuses)?;
    Ok(StatusReport {
        view: StatusView::Subtask(Box::new(status)),
        should_skip_wait: should_skip_wait(facts, &rollouts),
        subtasks: vec![state.clone()],
    })
}

fn build_subtask_status(
    context: &Context,
    remote: &RemoteState,
    facts: SubtaskFacts<'_>,
    ci_report: CiReport,
    [deploy_status, release_status]: [RolloutStatus; 2],
) -> Result<SubtaskStatus> {
    let SubtaskFacts { state, worktree } = facts;
    let record = &state.record;
    let rollouts = [deploy_status.to_progress(), release_status.to_progress()];
    let tracker = build_tracker_status(context, remote, record)?;
    let blocked_by = list_blockers(facts, &rollouts);
    let reasons = blocked_by
        .iter()
        .map(|&blocker| context.localize(&explain_blocker(blocker, state, worktree)))
        .collect();
    let next = list_assigned_actions(&CommandOutcome::SubtaskStatus {
        subtask: facts,
        rollouts: &rollouts,
        is_tracker_behind: tracker.as_ref().is_some_and(|tracker| tracker.is_behind),
        has_permanent_github_error: has_permanent_github_error(remote),
    });
    Ok(SubtaskStatus {
        task: record.task.clone(),
        subtask: record.id.clone(),
        title: get_current_title(state),
        turn: get_turn(facts),
        approval_lost: find_lost_approval(remote.refs.get_policy(), state),
        change_type: record.change_type,
        workspace: build_workspace_output(worktree),
        branch: record.get_branch(),
        state: get_lifecycle_state(state),
        dependency: DependencyOutput::from_parent(&state.parent),
        sync: build_sync_status(remote, facts),
        review: ReviewOutput::from_subtask(state),
        revision: state.get_review_revision().cloned(),
        risk: compute_risk(context, remote, state)?,
        threads: count_threads(state),
        ci: ci_report,
        approval: state.approval.clone(),
        merge_queue: build_queue_status(context, remote, state),
        merged_as: record.get_merge_commit().cloned(),
        reverted_by: context.store.archive.find_revert_id(&remote.refs, record)?,
        reverts: record.reverted_commit.clone(),
        freeze: state.freeze.get_freeze().cloned(),
        deployment: deploy_status.into(),
        release: release_status.into(),
        tracker,
        policy: remote.refs.get_loaded_policy().source,
        retry_at: format_retry_at(remote),
        blocked_by,
        reasons,
        next,
    })
}

fn list_blockers(facts: SubtaskFacts<'_>, rollouts: &[RolloutProgress]) -> Vec<Blocker> {
    let mut blockers = list_all_blockers(facts.state, facts.worktree);
    blockers.extend(list_rollout_blockers(rollouts));
    blockers
}

fn count_threads(state: &SubtaskState) -> Option<ThreadCounts> {
    state.pull_request.as_ref()?;
    let threads = &state.threads;
    let resolved_count = threads.iter().filter(|thread| thread.is_resolved).count();
    Some(ThreadCounts {
        open: threads.len() - resolved_count,
        blocking: threads.iter().filter(|thread| thread.is_blocking).count(),
        resolved: resolved_count,
    })
}

fn build_queue_status(
    context: &Context,
    remote: &RemoteState,
    state: &SubtaskState,
) -> Option<QueueStatus> {
    let github_entry = state.pull_request.as_ref()?.merge_queue_entry.as_ref();
    let record = remote.refs.get_queue_record();
    let recorded_entry = record
        .find_entry(&state.record.id)
        .filter(|_| can_enter_queue(state));
    let queue_state = match github_entry {
        Some(entry) => entry.state.as_str(),
        None if state.ejection_reason.is_some() => "EJECTED",
        None if recorded_entry.is_some() || is_merge_candidate(state) => "IN_LINE",
        None => return None,
    };
    let recorded_position = recorded_entry.and_then(|(index, _)| u32::try_from(index + 1).ok());
    let serial_mode = recorded_entry.and(record.serial_mode.as_ref());
    let serial_reason =
        serial_mode.map(|mode| context.localize(&explain_serial_reason(&mode.reason)));
    Some(QueueStatus {
        state: queue_state.to_owned(),
        position: github_entry
            .map(|entry| entry.position)
            .or(recorded_position),
        batch: recorded_entry.and_then(|(_, entry)| entry.batch.clone()),
        waits_for: recorded_entry.map(|(_, entry)| entry.waits_for),
        reason: state.ejection_reason.clone().or(serial_reason),
    })
}
