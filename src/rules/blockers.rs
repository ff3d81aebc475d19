//! The conditions that prevent a SubTask from being merged or delivered.

use schemars::JsonSchema;
use serde::Serialize;

use super::restrictions::explain_restriction;
use super::rollout::{RolloutProgress, requires_human_decision};
use super::state::{get_lifecycle_state, is_closed_by_base_deletion};
use crate::messages::{self, Message};
use crate::model::branch_rules::MergeRestriction;
use crate::model::delivery::{DeliveryState, RolloutTarget};
use crate::model::freeze::FreezeState;
use crate::model::ids::CommentLevel;
use crate::model::pull_request::{PullRequest, PullRequestState};
use crate::model::subtask_state::{
    ApprovalState, CiState, CiSummary, LifecycleState, ParentState, SubtaskState, Verdict,
};
use crate::model::thread::AuthorKind;
use crate::model::worktree_status::WorktreePresence;
use crate::model::{SubtaskId, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Blocker {
    /// The worktree has an unresolved sync conflict.
    SyncConflict,
    /// The worktree is missing, incomplete, or in the middle of a person's git operation.
    Worktree,
    /// No review has been opened.
    NotPublished,
    /// GitHub could not be read.
    GithubUnreachable,
    /// Not every thread, review or event could be read.
    IncompleteRead,
    /// The pull request was closed.
    Closed,
    /// The pull request was merged into a branch other than trunk.
    MergedElsewhere,
    /// The parent has not been merged.
    ParentNotMerged,
    /// The parent was closed or discarded.
    ParentClosed,
    /// The change has to be restacked onto a new base.
    RestackRequired,
    /// The change conflicts with its new base.
    Conflict,
    /// No check has reported on this head.
    CiMissing,
    /// Checks are still running on this head.
    CiPending,
    /// A check failed on this head.
    CiFailed,
    /// A check was skipped while the pull request was a draft, and has not run since.
    CiSkipped,
    /// A check has given no result within `[ci] timeout`.
    CiTimedOut,
    /// The checks cannot be read with this token.
    CiUnknown,
    /// There is no CI, and this tree has not passed the policy's checks in this clone.
    CheckRequired,
    /// This tree failed one of the policy's checks in this clone.
    CheckFailed,
    /// A built-in guard rejects a file of this head.
    GuardFailed,
    /// `[R]` threads are unresolved, or any inline thread if trunk's rules require its resolution.
    UnresolvedThreads,
    /// A person has requested changes.
    ChangesRequested,
    /// No person has marked the review ready.
    HumanReady,
    /// No person has approved this exact change.
    HumanApproval,
    /// The branch's rules require more reviews.
    BranchRules,
    /// The pull request has one of `[merge_queue] blocking_labels`.
    BlockingLabel,
    /// A person has frozen merges, and nobody approved this change with `--first`.
    Frozen,
    /// The issues that record a freeze cannot be read.
    FreezeUnknown,
    /// The Task's issue was closed as not planned.
    TaskCancelled,
    /// The Task's issue cannot be read with this token.
    TaskUnknown,
    /// Trunk's rulesets could not be read.
    RulesUnknown,
    /// The repository or trunk's rules do not allow squash merging.
    SquashForbidden,
    /// Trunk is locked on GitHub.
    TrunkLocked,
    /// Trunk's rules require signatures, and this head has no verified one.
    UnsignedCommit,
    /// Trunk's rules require signatures, so only the pull request's author may merge it.
    AuthorMergeRequired,
    /// The merge needs a restack, after which trunk's rules would dismiss the approval.
    RestackDismissesApproval,
    /// The merge needs a restack, and trunk's rules require someone else's approval of that push.
    RestackPrecedesApproval,
    /// GitHub reports that another of trunk's rules is not met.
    MergeBlocked,
    /// GitHub has not processed the last push.
    HeadLagging,
    /// GitHub's merge queue removed this head.
    QueueEjected,
    /// There is no CI, so nothing would check the tree that GitHub's merge queue builds.
    QueueWithoutCi,
    /// A deploy waits for `gate deploy`.
    DeployApproval,
    /// A release waits for `gate release`.
    ReleaseApproval,
}

/// Lists what prevents the published change from being merged.
pub fn list_merge_blockers(state: &SubtaskState) -> Vec<Blocker> {
    if !state.record.is_active() {
        return Vec::new();
    }
    let Some(pull_request) = &state.pull_request else {
        if get_lifecycle_state(state) == LifecycleState::Unknown {
            return vec![Blocker::GithubUnreachable];
        }
        let mut blockers = vec![Blocker::NotPublished];
        if let Some(blocker) = find_parent_blocker(state) {
            blockers.push(blocker);
        }
        return blockers;
    };
    match pull_request.state {
        PullRequestState::Open => list_open_review_blockers(state, pull_request),
        PullRequestState::Merged => vec![Blocker::MergedElsewhere],
        PullRequestState::Closed if is_closed_by_base_deletion(state) => {
            vec![Blocker::RestackRequired]
        }
        PullRequestState::Closed => vec![Blocker::Closed],
    }
}

fn list_open_review_blockers(state: &SubtaskState, pull_request: &PullRequest) -> Vec<Blocker> {
    let is_approved = state.approval.is_approved();
    let has_change_request = !state.changes_requested_by.is_empty();
    let requires_more_reviews = pull_request
        .review_decision
        .as_deref()
        .is_some_and(|decision| decision != "APPROVED");

    let mut blockers = Vec::new();
    if !pull_request.is_complete {
        blockers.push(Blocker::IncompleteRead);
    }
    if let Some(blocker) = find_parent_blocker(state) {
        blockers.push(blocker);
    }
    if state.has_base_conflict {
        blockers.push(Blocker::Conflict);
    }
    if let Some(blocker) = find_ci_blocker(state.ci.state) {
        blockers.push(blocker);
    }
    if state.is_ci_skipped() {
        blockers.push(Blocker::CiSkipped);
    }
    if state.ci.is_timed_out {
        blockers.push(Blocker::CiTimedOut);
    }
    if let Some(blocker) = find_verdict_blocker(state) {
        blockers.push(blocker);
    }
    if state.threads.iter().any(|thread| thread.is_blocking) {
        blockers.push(Blocker::UnresolvedThreads);
    }
    if has_change_request {
        blockers.push(Blocker::ChangesRequested);
    }
    if pull_request.is_complete && !state.is_ready {
        blockers.push(Blocker::HumanReady);
    }
    if pull_request.is_complete && !is_approved {
        blockers.push(Blocker::HumanApproval);
    }
    if is_approved && requires_more_reviews && !has_change_request {
        blockers.push(Blocker::BranchRules);
    }
    if state.requires_local_checks && pull_request.is_merge_queue_enabled {
        blockers.push(Blocker::QueueWithoutCi);
    }
    if state.ejection_reason.is_some() {
        blockers.push(Blocker::QueueEjected);
    }
    match state.freeze {
        FreezeState::Frozen(_) if !state.is_first() => blockers.push(Blocker::Frozen),
        FreezeState::Unknown if !state.is_first() => blockers.push(Blocker::FreezeUnknown),
        _ => {}
    }
    for blocker in state.restrictions.iter().map(get_restriction_blocker) {
        // These two name no cause, so they are listed only if no other blocker does.
        let is_fallback = matches!(blocker, Blocker::MergeBlocked | Blocker::HeadLagging);
        if !is_fallback || blockers.is_empty() {
            blockers.push(blocker);
        }
    }
    blockers
}

fn get_restriction_blocker(restriction: &MergeRestriction) -> Blocker {
    match restriction {
        MergeRestriction::BlockingLabel { .. } => Blocker::BlockingLabel,
        MergeRestriction::TaskCancelled => Blocker::TaskCancelled,
        MergeRestriction::TaskUnknown => Blocker::TaskUnknown,
        MergeRestriction::RulesUnknown => Blocker::RulesUnknown,
        MergeRestriction::SquashForbidden => Blocker::SquashForbidden,
        MergeRestriction::TrunkLocked => Blocker::TrunkLocked,
        MergeRestriction::UnsignedCommit => Blocker::UnsignedCommit,
        MergeRestriction::AuthorMergeRequired => Blocker::AuthorMergeRequired,
        MergeRestriction::RestackDismissesApproval => Blocker::RestackDismissesApproval,
        MergeRestriction::RestackPrecedesApproval => Blocker::RestackPrecedesApproval,
        MergeRestriction::HeadLagging => Blocker::HeadLagging,
        MergeRestriction::ApprovalsMissing => Blocker::BranchRules,
        MergeRestriction::MergeBlocked { .. } | MergeRestriction::CheckMayBeRequired { .. } => {
            Blocker::MergeBlocked
        }
    }
}

fn find_parent_blocker(state: &SubtaskState) -> Option<Blocker> {
    match state.parent {
        ParentState::None if state.pull_request.is_some() && !state.has_expected_base_branch => {
            Some(Blocker::RestackRequired)
        }
        ParentState::None => None,
        ParentState::Unpublished(_) | ParentState::Open { .. } => Some(Blocker::ParentNotMerged),
        ParentState::Merged { .. } => Some(Blocker::RestackRequired),
        ParentState::Closed(_) => Some(Blocker::ParentClosed),
    }
}

fn find_ci_blocker(ci_state: CiState) -> Option<Blocker> {
    match ci_state {
        CiState::Passed | CiState::Disabled => None,
        CiState::None => Some(Blocker::CiMissing),
        CiState::Pending => Some(Blocker::CiPending),
        CiState::Failed => Some(Blocker::CiFailed),
        CiState::Unknown => Some(Blocker::CiUnknown),
    }
}

/// The blocker that follows from this clone's runs of the guards and the checks.
pub fn find_verdict_blocker(state: &SubtaskState) -> Option<Blocker> {
    match state.verdict {
        Some(Verdict::GuardsFailed { .. }) => Some(Blocker::GuardFailed),
        Some(Verdict::ChecksFailed { .. }) => Some(Blocker::CheckFailed),
        _ if !state.requires_local_checks => None,
        Some(Verdict::Passed) => None,
        Some(Verdict::ChecksMissing) | None => Some(Blocker::CheckRequired),
    }
}

/// Lists the blocker of this clone's `worktree`, if any, followed by the merge blockers.
pub fn list_all_blockers(state: &SubtaskState, worktree: &WorktreePresence) -> Vec<Blocker> {
    let mut blockers = list_merge_blockers(state);
    if state.record.is_active()
        && let Some(blocker) = find_worktree_blocker(worktree)
    {
        blockers.insert(0, blocker);
    }
    blockers
}

fn find_worktree_blocker(worktree: &WorktreePresence) -> Option<Blocker> {
    match worktree {
        WorktreePresence::Present(status) if status.conflicts.is_some() => {
            Some(Blocker::SyncConflict)
        }
        WorktreePresence::Present(status)
            if status.blocking_git_state.is_some() || status.has_setup_failed =>
        {
            Some(Blocker::Worktree)
        }
        WorktreePresence::Missing => Some(Blocker::Worktree),
        WorktreePresence::Present(_) | WorktreePresence::NotInThisClone => None,
    }
}

pub fn get_rollout_blocker(state: DeliveryState, target: &RolloutTarget) -> Option<Blocker> {
    if !requires_human_decision(state) {
        return None;
    }
    match target {
        RolloutTarget::Deploy => Some(Blocker::DeployApproval),
        RolloutTarget::Release(_) => Some(Blocker::ReleaseApproval),
    }
}

/// Lists the blockers of `rollouts` in order, without duplicates.
pub fn list_rollout_blockers<'a>(
    rollouts: impl IntoIterator<Item = &'a RolloutProgress>,
) -> Vec<Blocker> {
    let mut blockers = Vec::new();
    for rollout in rollouts {
        if let Some(blocker) = get_rollout_blocker(rollout.state, &rollout.target)
            && !blockers.contains(&blocker)
        {
            blockers.push(blocker);
        }
    }
    blockers
}

/// Whether the change is approved and has no blocker other than unfinished CI, checks that have not run, or GitHub's lag.
pub fn is_merge_candidate(state: &SubtaskState) -> bool {
    let is_unfinished_check = |blocker: &Blocker| {
        matches!(
            blocker,
            Blocker::CiMissing
                | Blocker::CiPending
                | Blocker::CiSkipped
                | Blocker::CiTimedOut
                | Blocker::CheckRequired
                | Blocker::HeadLagging
        )
    };
    get_lifecycle_state(state) == LifecycleState::Approved
        && list_merge_blockers(state).iter().all(is_unfinished_check)
}

/// Whether the change can be merged now, or as soon as GitHub shows its last push.
pub fn is_mergeable(state: &SubtaskState) -> bool {
    is_merge_candidate(state)
        && matches!(list_merge_blockers(state)[..], [] | [Blocker::HeadLagging])
}

/// Whether the change is approved, and a pass of the policy's checks would remove its last blocker.
pub fn is_blocked_only_by_checks(state: &SubtaskState) -> bool {
    get_lifecycle_state(state) == LifecycleState::Approved
        && matches!(
            list_merge_blockers(state)[..],
            [Blocker::CheckRequired | Blocker::CheckFailed]
        )
}

/// Whether the change is in GitHub's merge queue despite an outdated approval, a blocking thread,
/// a request for changes, a guard's finding, a blocking label, a cancelled Task or a freeze.
/// That queue does not evaluate these conditions itself.
pub fn should_dequeue(state: &SubtaskState) -> bool {
    let is_review_blocker = |blocker: &Blocker| {
        matches!(
            blocker,
            Blocker::UnresolvedThreads
                | Blocker::ChangesRequested
                | Blocker::GuardFailed
                | Blocker::BlockingLabel
                | Blocker::Frozen
                | Blocker::TaskCancelled
        )
    };
    get_lifecycle_state(state) == LifecycleState::Queued
        && (state.approval.state == ApprovalState::Outdated
            || list_merge_blockers(state).iter().any(is_review_blocker))
}

pub fn explain_blocker(
    blocker: Blocker,
    state: &SubtaskState,
    worktree: &WorktreePresence,
) -> Message {
    let parent_id = state.parent.get_unmerged_id().map_or("", SubtaskId::as_str);
    let report = match &state.verdict {
        Some(Verdict::GuardsFailed { report } | Verdict::ChecksFailed { report }) => report,
        _ => "",
    };
    match blocker {
        Blocker::SyncConflict => messages::rules::format_sync_conflict_blocker(),
        Blocker::Worktree => explain_worktree_blocker(worktree),
        Blocker::NotPublished => messages::rules::format_not_published_blocker(),
        Blocker::GithubUnreachable => messages::rules::format_github_unreachable_blocker(),
        Blocker::IncompleteRead => messages::rules::format_incomplete_read_blocker(),
        Blocker::Closed => messages::rules::format_closed_blocker(),
        Blocker::MergedElsewhere => messages::rules::format_merged_elsewhere_blocker(),
        Blocker::ParentNotMerged => messages::rules::format_parent_not_merged_blocker(parent_id),
        Blocker::ParentClosed => messages::rules::format_parent_closed_blocker(parent_id),
        Blocker::RestackRequired => messages::rules::format_restack_required_blocker(),
        Blocker::Conflict => messages::rules::format_conflict_blocker(),
        Blocker::CiMissing => messages::rules::format_ci_missing_blocker(),
        Blocker::CiPending => messages::rules::format_ci_pending_blocker(),
        Blocker::CiFailed => messages::rules::format_ci_failed_blocker(),
        Blocker::CiSkipped => messages::ci::format_skipped_blocker(format_check_names(
            &state.ci.list_draft_skipped_names(),
        )),
        Blocker::CiTimedOut => explain_ci_timeout(&state.ci),
        Blocker::CiUnknown => messages::rules::format_ci_unknown_blocker(),
        Blocker::CheckRequired => messages::merge_queue::format_check_required_blocker(),
        Blocker::CheckFailed => messages::merge_queue::format_check_failed_blocker(report),
        Blocker::GuardFailed => messages::merge_queue::format_guard_failed_blocker(report),
        Blocker::UnresolvedThreads => explain_thread_blocker(state),
        Blocker::ChangesRequested => {
            let logins = text::join_with_commas(&state.changes_requested_by);
            messages::rules::format_changes_requested_blocker(logins)
        }
        Blocker::HumanReady => messages::rules::format_ready_required_blocker(),
        Blocker::HumanApproval if state.approval.state == ApprovalState::Outdated => {
            messages::rules::format_approval_outdated_blocker()
        }
        Blocker::HumanApproval => messages::rules::format_approval_required_blocker(),
        Blocker::BranchRules => messages::rules::format_branch_rules_blocker(),
        Blocker::QueueWithoutCi => messages::merge_queue::format_queue_without_ci_blocker(),
        Blocker::BlockingLabel
        | Blocker::TaskCancelled
        | Blocker::TaskUnknown
        | Blocker::RulesUnknown
        | Blocker::SquashForbidden
        | Blocker::TrunkLocked
        | Blocker::UnsignedCommit
        | Blocker::AuthorMergeRequired
        | Blocker::RestackDismissesApproval
        | Blocker::RestackPrecedesApproval
        | Blocker::MergeBlocked
        | Blocker::HeadLagging => state
            .restrictions
            .iter()
            .find(|restriction| get_restriction_blocker(restriction) == blocker)
            .map_or_else(
                || Message::from_text(blocker),
                |restriction| explain_restriction(restriction, state),
            ),
        Blocker::Frozen | Blocker::FreezeUnknown => match state.freeze.get_freeze() {
            Some(freeze) => messages::freeze::format_frozen_blocker(&freeze.by, &freeze.url),
            None => messages::freeze::format_freeze_unknown(),
        },
        Blocker::QueueEjected => {
            let reason = state.ejection_reason.as_deref().unwrap_or_default();
            messages::rules::format_queue_ejected_blocker(text::escape_control_characters(reason))
        }
        Blocker::DeployApproval => messages::rules::format_deploy_approval_blocker(),
        Blocker::ReleaseApproval => messages::rules::format_release_approval_blocker(),
    }
}

fn explain_thread_blocker(state: &SubtaskState) -> Message {
    let blocking_threads: Vec<_> = state
        .threads
        .iter()
        .filter(|thread| thread.is_blocking)
        .collect();
    let has_only_change_requests = blocking_threads.iter().all(|thread| {
        thread.level == Some(CommentLevel::R) && thread.author_kind != AuthorKind::Bot
    });
    if has_only_change_requests {
        messages::rules::format_unresolved_threads_blocker(blocking_threads.len())
    } else {
        messages::restrictions::format_required_threads_blocker(blocking_threads.len())
    }
}

fn explain_ci_timeout(ci: &CiSummary) -> Message {
    let names = ci.list_timed_out_names();
    if names.is_empty() {
        messages::ci::format_no_check_timeout_blocker()
    } else if ci.list_waivable_names().is_empty() {
        messages::ci::format_required_timeout_blocker(format_check_names(&names))
    } else {
        messages::ci::format_waivable_timeout_blocker(format_check_names(&names))
    }
}

/// Quotes and escapes each of `names`, which any workflow file can choose.
pub fn format_check_names(names: &[String]) -> String {
    text::join_with_commas(names.iter().map(|name| format!("{name:?}")))
}

fn explain_worktree_blocker(worktree: &WorktreePresence) -> Message {
    let Some(status) = worktree.get_status() else {
        return messages::rules::format_worktree_missing_blocker();
    };
    match &status.blocking_git_state {
        Some(git_state) => messages::model::format_blocking_git_state(git_state),
        None => messages::rules::format_worktree_setup_blocker(),
    }
}

#[cfg(test)]
mod tests;
