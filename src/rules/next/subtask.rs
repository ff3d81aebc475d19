//! The next actions that follow from the state of one SubTask, for all actors.

use super::outcome::SubtaskFacts;
use crate::model::limits::truncate_list;
use crate::model::next_action::InitialFiles;
use crate::model::pull_request::Comment;
use crate::model::records::Subtask;
use crate::model::subtask_state::{LifecycleState, ParentState, SubtaskState};
use crate::model::thread::{Thread, ThreadAnchor};
use crate::model::worktree_record::ConflictedPath;
use crate::model::worktree_status::{WorktreePresence, WorktreeStatus};
use crate::model::{NextAction, Revision};
use crate::rules::blockers::{self, Blocker};
use crate::rules::state::{get_lifecycle_state, is_closed_by_base_deletion};

/// The maximum number of thread actions in one result. Later results list the other threads.
const MAX_THREAD_ACTIONS: usize = 5;

/// Returns `resolve_conflict`, then `sync --resolved` for the paths without conflict markers.
pub fn get_conflict_actions(conflicts: &[ConflictedPath]) -> Vec<NextAction> {
    // The caller must not confirm a path that the result has not shown.
    let paths: Vec<String> = truncate_list(conflicts)
        .iter()
        .filter(|conflict| !conflict.has_markers)
        .map(|conflict| conflict.path.clone())
        .collect();
    if paths.is_empty() {
        return vec![NextAction::ResolveConflict];
    }
    vec![
        NextAction::ResolveConflict,
        NextAction::SyncResolved { paths },
    ]
}

/// Like `get_conflict_actions`, but always ends in a `sync` command, for a result whose message
/// does not tell the caller to run one.
pub fn get_conflict_actions_with_sync(conflicts: &[ConflictedPath]) -> Vec<NextAction> {
    let mut actions = get_conflict_actions(conflicts);
    if actions == [NextAction::ResolveConflict] {
        actions.push(NextAction::Sync);
    }
    actions
}

/// Returns the `start` command that moves the unmerged edits of `record` into a new SubTask.
pub fn get_carry_action(record: &Subtask) -> NextAction {
    NextAction::Start {
        task: record.task.to_string(),
        change_type: record.change_type,
        title: format!("Follow up {}", record.id),
        initial_files: InitialFiles::CarriedFrom(record.id.clone()),
    }
}

pub(super) fn list_subtask_actions(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    match get_lifecycle_state(subtask.state) {
        LifecycleState::Merged => list_merged_actions(subtask),
        LifecycleState::Closed => list_closed_actions(subtask),
        _ => list_active_actions(subtask),
    }
}

fn list_merged_actions(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    match subtask.worktree.get_status() {
        Some(status) if status.has_unpublished_changes => {
            vec![get_carry_action(&subtask.state.record)]
        }
        Some(_) => vec![NextAction::Advance],
        None => Vec::new(),
    }
}

fn list_closed_actions(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    let record = &subtask.state.record;
    if is_closed_by_base_deletion(subtask.state) {
        return list_restack_actions(subtask.worktree);
    }
    if !record.is_active() && subtask.worktree.get_status().is_none() {
        return Vec::new();
    }
    vec![NextAction::Discard(record.id.clone())]
}

fn list_active_actions(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    let mut actions = list_worktree_actions(subtask);
    // Work on the files takes precedence over the review. Syncing a worktree that has no
    // unpublished changes does not, because it blocks no other actor.
    let is_only_updating_worktree = actions == [NextAction::Sync]
        && subtask
            .worktree
            .get_status()
            .is_some_and(|status| !status.has_unpublished_changes);
    if !actions.is_empty() && !is_only_updating_worktree {
        return actions;
    }
    let mut review_actions = list_review_actions(subtask);
    review_actions.retain(|action| !actions.contains(action));
    actions.append(&mut review_actions);
    if actions.is_empty() {
        actions.push(NextAction::Wait(subtask.get_subtask_argument().into()));
    }
    actions
}

fn list_worktree_actions(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    let state = subtask.state;
    let status = match subtask.worktree {
        WorktreePresence::Present(status) => status,
        WorktreePresence::NotInThisClone
            if get_lifecycle_state(state) != LifecycleState::Development =>
        {
            return Vec::new();
        }
        WorktreePresence::NotInThisClone | WorktreePresence::Missing => {
            return vec![NextAction::Resume(state.record.id.clone())];
        }
    };
    if let Some(conflicts) = &status.conflicts {
        return get_conflict_actions_with_sync(conflicts);
    }
    if status.blocking_git_state.is_some() {
        return vec![NextAction::AskHuman];
    }
    if status.has_setup_failed {
        return vec![NextAction::Resume(state.record.id.clone())];
    }
    if matches!(state.parent, ParentState::Closed(_)) {
        return vec![NextAction::StackClear];
    }
    if get_lifecycle_state(state) == LifecycleState::Queued {
        return Vec::new();
    }
    if status.needs_sync {
        return vec![NextAction::Sync];
    }
    list_publish_actions(state, status)
}

/// The remaining part of the sequence edit, `check`, publish.
fn list_publish_actions(state: &SubtaskState, status: &WorktreeStatus) -> Vec<NextAction> {
    if state.record.pull_request.is_some() && !status.has_unpublished_changes {
        return Vec::new();
    }
    let Some(risk) = status.checked_risk else {
        if state.published.is_none() && !status.has_unpublished_changes {
            return vec![NextAction::EditFiles, NextAction::Check];
        }
        return vec![NextAction::Check];
    };
    if matches!(state.parent, ParentState::Unpublished(_)) {
        return Vec::new();
    }
    match state.get_review_revision() {
        Some(revision) => vec![NextAction::ReviewUpdate {
            revision: revision.clone(),
        }],
        None => vec![NextAction::ReviewOpen { risk }],
    }
}

fn list_review_actions(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    let state = subtask.state;
    let (Some(_), Some(revision)) = (&state.pull_request, &state.revision) else {
        return Vec::new();
    };
    if blockers::should_dequeue(state) {
        return vec![NextAction::Advance];
    }
    if get_lifecycle_state(state) == LifecycleState::Queued {
        return Vec::new();
    }
    let blockers = blockers::list_merge_blockers(state);
    let is_ejected = blockers.contains(&Blocker::QueueEjected);
    // The new base may fix a failure that the change did not cause.
    let has_failed_on_old_base =
        (is_ejected || blockers.contains(&Blocker::CheckFailed)) && !state.is_up_to_date;
    if blockers.contains(&Blocker::Conflict)
        || blockers.contains(&Blocker::RestackPrecedesApproval)
        || has_failed_on_old_base
    {
        return select_actions_or_resume(subtask, vec![NextAction::Sync]);
    }
    if blockers.contains(&Blocker::ParentClosed) {
        return select_actions_or_resume(subtask, vec![NextAction::StackClear]);
    }
    if blockers.contains(&Blocker::RestackRequired) {
        return list_restack_actions(subtask.worktree);
    }
    let mut actions = list_fix_actions(subtask, revision, &blockers);
    actions.extend(list_thread_actions(subtask, revision));
    actions.extend(list_escalation_actions(state, &blockers));
    // The fix is a new revision, so a decision about this one would be wasted.
    let has_failed = blockers.iter().any(|blocker| {
        matches!(
            blocker,
            Blocker::CiFailed | Blocker::CheckFailed | Blocker::GuardFailed
        )
    });
    if !has_failed {
        actions.extend(list_merge_actions(subtask, &blockers));
    }
    actions
}

/// The edits that failed CI, a failed check, a guard or a reviewer calls for.
fn list_fix_actions(
    subtask: SubtaskFacts<'_>,
    revision: &Revision,
    blockers: &[Blocker],
) -> Vec<NextAction> {
    let state = subtask.state;
    let has_failed_ci = blockers.contains(&Blocker::CiFailed);
    let needs_edits = has_failed_ci
        || blockers.contains(&Blocker::CheckFailed)
        || blockers.contains(&Blocker::GuardFailed)
        || blockers.contains(&Blocker::QueueEjected)
        || state
            .threads
            .iter()
            .any(|thread| thread.is_blocking && thread.needs_agent_reply())
        || has_change_request_on_head(state);
    if !needs_edits && state.ci.needs_new_head && subtask.worktree.get_status().is_some() {
        return vec![NextAction::ReviewUpdate {
            revision: revision.clone(),
        }];
    }
    if !needs_edits {
        return Vec::new();
    }
    let mut actions = vec![NextAction::EditFiles, NextAction::Check];
    if has_failed_ci {
        actions.push(NextAction::ReviewUpdate {
            revision: revision.clone(),
        });
    }
    select_actions_or_resume(subtask, actions)
}

/// A reply to each thread that needs one, and a resolve for each answered one that no person
/// has commented on.
fn list_thread_actions(subtask: SubtaskFacts<'_>, revision: &Revision) -> Vec<NextAction> {
    let mut actions = Vec::new();
    for thread in subtask.state.threads.iter().filter(|thread| {
        thread.needs_agent_reply() || (thread.is_blocking && !thread.is_open_question())
    }) {
        let revision = revision.clone();
        let thread_id = thread.id.clone();
        let subtask_id = subtask.get_subtask_argument();
        if !thread.is_answered() {
            actions.push(NextAction::ReviewReply {
                revision,
                thread_id,
                subtask_id,
            });
        } else if !thread.has_human_comment() {
            actions.push(NextAction::ReviewResolve {
                revision,
                thread_id,
                subtask_id,
            });
        }
    }
    actions.truncate(MAX_THREAD_ACTIONS);
    actions
}

/// What a person has to do other than decide a gate.
fn list_escalation_actions(state: &SubtaskState, blockers: &[Blocker]) -> Vec<NextAction> {
    let has_thread_for_human = state.threads.iter().any(|thread| {
        thread.is_open_question()
            || (thread.is_blocking && thread.is_answered() && thread.has_human_comment())
    });
    let needs_decision = |blocker: &Blocker| {
        matches!(
            blocker,
            Blocker::ChangesRequested
                | Blocker::BranchRules
                | Blocker::BlockingLabel
                | Blocker::TaskCancelled
        )
    };
    let needs_setup = |blocker: &Blocker| {
        matches!(
            blocker,
            Blocker::CiUnknown
                | Blocker::QueueWithoutCi
                | Blocker::TaskUnknown
                | Blocker::FreezeUnknown
                | Blocker::RulesUnknown
                | Blocker::SquashForbidden
                | Blocker::TrunkLocked
                | Blocker::UnsignedCommit
                | Blocker::MergeBlocked
        )
    };
    // An App merges its own pull request with `sync`. A user account may be a person's.
    let needs_merge_by_user = blockers.contains(&Blocker::AuthorMergeRequired)
        && state
            .pull_request
            .as_ref()
            .and_then(|pull_request| pull_request.author.as_ref())
            .is_none_or(|author| author.kind == "User");
    let mut actions = Vec::new();
    if has_thread_for_human || needs_merge_by_user || blockers.iter().any(needs_decision) {
        actions.push(NextAction::HumanReview);
    }
    let is_ci_overdue =
        blockers.contains(&Blocker::CiTimedOut) && state.ci.list_waivable_names().is_empty();
    if is_ci_overdue || blockers.iter().any(needs_setup) {
        actions.push(NextAction::AskHuman);
    }
    actions
}

/// The next gate or, once both gates are passed, the commands that merge.
fn list_merge_actions(subtask: SubtaskFacts<'_>, blockers: &[Blocker]) -> Vec<NextAction> {
    let subtask_id = &subtask.state.record.id;
    let is_revert = subtask.state.record.reverted_commit.is_some();
    if blockers.contains(&Blocker::HumanReady) {
        return vec![NextAction::GateReady(subtask_id.clone())];
    }
    let check_names = subtask.state.ci.list_waivable_names();
    if blockers.contains(&Blocker::CiTimedOut) && !check_names.is_empty() {
        return vec![NextAction::GateWaive {
            subtask_id: subtask_id.clone(),
            check_names,
        }];
    }
    if blockers.contains(&Blocker::HumanApproval)
        || blockers.contains(&Blocker::RestackDismissesApproval)
        || blockers.contains(&Blocker::QueueEjected)
    {
        if is_revert {
            return vec![NextAction::GateApproveFirst(subtask_id.clone())];
        }
        return vec![NextAction::GateApprove(subtask_id.clone())];
    }
    if blockers.contains(&Blocker::Frozen) {
        let gate_action = if is_revert {
            NextAction::GateApproveFirst(subtask_id.clone())
        } else {
            NextAction::LiftFreeze
        };
        return vec![
            NextAction::Wait(subtask.get_subtask_argument().into()),
            gate_action,
        ];
    }
    // A `sync` would leave a change that the queue tests on a batch as it is.
    if blockers.is_empty() && (subtask.state.is_up_to_date || !subtask.state.is_tested_ahead) {
        return list_restack_actions(subtask.worktree);
    }
    // `admin advance` runs no checks.
    if blockers == [Blocker::CheckRequired] {
        return match subtask.worktree.get_status() {
            Some(_) => vec![NextAction::Sync],
            None => vec![
                NextAction::Wait(subtask.get_subtask_argument().into()),
                NextAction::GateApprove(subtask_id.clone()),
            ],
        };
    }
    if blockers::is_merge_candidate(subtask.state) && !blockers.contains(&Blocker::CiTimedOut) {
        return vec![
            NextAction::Wait(subtask.get_subtask_argument().into()),
            NextAction::Advance,
        ];
    }
    Vec::new()
}

/// Both commands restack and merge, but `sync` needs a worktree.
fn list_restack_actions(worktree: &WorktreePresence) -> Vec<NextAction> {
    match worktree.get_status() {
        Some(_) => vec![NextAction::Sync, NextAction::Advance],
        None => vec![NextAction::Advance],
    }
}

/// Returns `worktree_actions` if this clone has the worktree, and `start --resume` otherwise.
fn select_actions_or_resume(
    subtask: SubtaskFacts<'_>,
    worktree_actions: Vec<NextAction>,
) -> Vec<NextAction> {
    match subtask.worktree.get_status() {
        Some(_) => worktree_actions,
        None => vec![NextAction::Resume(subtask.state.record.id.clone())],
    }
}

/// Whether a request for changes that is still in effect was submitted on the current head, and is unanswered.
fn has_change_request_on_head(state: &SubtaskState) -> bool {
    let Some(pull_request) = &state.pull_request else {
        return false;
    };
    let head_pushed_at = pull_request.get_head_push_time();
    pull_request.reviews.iter().any(|review| {
        let reviewer = review.comment.get_author_login();
        state
            .changes_requested_by
            .iter()
            .any(|login| login == reviewer)
            && review.comment.has_state("CHANGES_REQUESTED")
            && review.submitted_at >= head_pushed_at
            && !is_review_answered(state, &review.comment)
    })
}

/// Whether an agent has replied to the body of `review` or, if it has none, to each open inline thread of its author.
fn is_review_answered(state: &SubtaskState, review: &Comment) -> bool {
    let has_body = !review.body.trim().is_empty();
    let mut threads = state
        .threads
        .iter()
        .filter(|thread| match &thread.anchor {
            ThreadAnchor::Conversation { comment_node_id } => *comment_node_id == review.id,
            ThreadAnchor::Inline { .. } => {
                !has_body && !thread.is_resolved && thread.author == review.get_author_login()
            }
        })
        .peekable();
    threads.peek().is_some() && threads.all(Thread::is_answered)
}
