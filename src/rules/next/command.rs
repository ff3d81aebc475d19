//! Maps each command outcome to its next actions.

use super::outcome::{CheckFacts, CommandOutcome, SubtaskFacts};
use super::status::{
    extend_unique, is_subtask_complete, list_repository_status_actions, list_rollout_actions,
    list_subtask_status_actions, list_task_status_actions,
};
use super::subtask::list_subtask_actions;
use crate::model::delivery::RolloutTarget;
use crate::model::next_action::{Actor, InitialFiles, StatusScope};
use crate::model::subtask_state::{ParentState, SubtaskState};
use crate::model::thread::Thread;
use crate::model::worktree_status::WorktreePresence;
use crate::model::{ChangeType, NextAction, Revision, SubtaskId};
use crate::rules::rollout::RolloutProgress;

const EDIT_AND_CHECK: [NextAction; 2] = [NextAction::EditFiles, NextAction::Check];
const WAIT_FOR_REVIEW: [NextAction; 2] = [
    NextAction::HumanReview,
    NextAction::Wait(StatusScope::Current),
];

/// Returns the final `next` of a successful result.
pub fn get_next_actions(outcome: &CommandOutcome<'_>) -> Vec<NextAction> {
    let mut actions = list_outcome_actions(outcome);
    if has_permanent_github_error(outcome) {
        // `status --wait` would return at once, every time.
        actions.retain(|action| !matches!(action, NextAction::Wait(_)));
        actions.push(NextAction::AskHuman);
    }
    actions
}

fn has_permanent_github_error(outcome: &CommandOutcome<'_>) -> bool {
    match *outcome {
        CommandOutcome::SubtaskStatus {
            has_permanent_github_error,
            ..
        }
        | CommandOutcome::TaskStatus {
            has_permanent_github_error,
            ..
        }
        | CommandOutcome::RepositoryStatus {
            has_permanent_github_error,
            ..
        } => has_permanent_github_error,
        _ => false,
    }
}

fn list_outcome_actions(outcome: &CommandOutcome<'_>) -> Vec<NextAction> {
    use CommandOutcome as Outcome;
    match *outcome {
        Outcome::SubtaskCreated | Outcome::InitializedInWorktree | Outcome::SnapshotRestored => {
            vec![NextAction::Check]
        }
        Outcome::SubtaskResumed(subtask) => list_actions_after_resume(subtask),
        Outcome::ParentMismatch { requested_parent } => {
            vec![NextAction::StackRequires(requested_parent.clone())]
        }
        Outcome::Checked(ref check) => list_actions_after_check(check),
        Outcome::Synced {
            subtask,
            has_logged_actions,
            has_github_error,
        } => {
            let mut actions = list_subtask_actions(subtask);
            // Suggesting the `sync` that has just run would put an agent in a loop.
            if has_logged_actions || has_github_error {
                actions.retain(|action| *action != NextAction::Sync);
            }
            list_actions_after_sync(subtask.state, actions)
        }
        Outcome::ReviewOpened => WAIT_FOR_REVIEW.into(),
        Outcome::ReviewUpdated {
            subtask,
            has_changed,
        } if has_changed => list_actions_after_new_revision(subtask),
        Outcome::CiRerun => vec![NextAction::Wait(StatusScope::Current)],
        Outcome::ReviewShown {
            subtask,
            has_worktree_record: false,
            is_pull_request_open: true,
        } => list_reviewer_actions(&subtask.state.record.id),
        Outcome::ReviewAlreadyOpen(subtask)
        | Outcome::ReviewUpdated { subtask, .. }
        | Outcome::ReviewShown { subtask, .. } => list_agent_actions(subtask),
        Outcome::CommentPosted { subtask_argument } => vec![
            NextAction::ReviewShow {
                subtask_id: subtask_argument.cloned(),
            },
            NextAction::Wait(subtask_argument.cloned().into()),
        ],
        Outcome::ReplyPosted {
            thread,
            revision,
            subtask_argument,
        } => vec![get_action_after_reply(
            thread,
            revision,
            subtask_argument.cloned(),
        )],
        Outcome::ThreadResolved { subtask_argument } => {
            vec![NextAction::Status(subtask_argument.cloned().into())]
        }
        Outcome::FreezeDecided {
            is_frozen: true,
            revert_target,
        } => revert_target
            .map(|target| NextAction::Revert(target.to_owned()))
            .into_iter()
            .chain([NextAction::LiftFreeze])
            .collect(),
        Outcome::FreezeDecided { .. } => vec![NextAction::Advance],
        Outcome::ReviewGateDecided {
            state,
            is_delivery_configured,
        } if state.freeze.get_freeze().is_some() && state.record.get_merge_commit().is_some() => {
            let deploy_action = is_delivery_configured.then_some(NextAction::Advance);
            deploy_action
                .into_iter()
                .chain([NextAction::LiftFreeze])
                .collect()
        }
        Outcome::ReviewGateDecided {
            state,
            is_delivery_configured,
        } if is_delivery_configured && state.record.get_merge_commit().is_some() => {
            vec![NextAction::Advance]
        }
        Outcome::ReviewGateDecided { state, .. } => list_actions_after_review_gate(state),
        Outcome::ReviewGroupDecided { actions } => {
            let mut actions = remove_duplicates(actions);
            actions.retain(|action| action.get_actor() != Actor::Agent);
            actions.push(NextAction::Status(StatusScope::All));
            actions
        }
        Outcome::RolloutGateDecided(rollout) => list_rollout_actions([rollout], |_| true),
        Outcome::SubtaskStatus {
            subtask,
            rollouts,
            is_tracker_behind,
            ..
        } => {
            let mut actions = list_subtask_status_actions(subtask, rollouts);
            if is_tracker_behind && is_subtask_complete(subtask.state, rollouts) {
                extend_unique(&mut actions, [NextAction::Advance]);
            }
            actions
        }
        Outcome::SubtaskSummary(subtask) => list_subtask_actions(subtask),
        Outcome::TaskStatus {
            task_id,
            subtasks,
            rollouts,
            ..
        } => list_task_status_actions(task_id, subtasks, rollouts),
        Outcome::RepositoryStatus {
            subtasks, rollouts, ..
        } => list_repository_status_actions(subtasks, rollouts),
        Outcome::InitializedInCheckout {
            has_unpublished_files,
            has_agent_account,
        } => {
            let mut actions = Vec::from_iter(has_unpublished_files.then(get_publish_setup_action));
            actions.extend((!has_agent_account).then_some(NextAction::Identity));
            actions.push(NextAction::Doctor);
            actions
        }
        Outcome::AppRegistrationDescribed => vec![NextAction::AskHuman],
        Outcome::AppConfigured => vec![NextAction::Doctor],
        Outcome::InitializedWithoutRemote => vec![NextAction::AskHuman, NextAction::Doctor],
        Outcome::Advanced { rollouts } => list_actions_after_advance(rollouts),
        Outcome::Discarded { children } => list_actions_after_discard(children),
        Outcome::SnapshotsListed {
            latest_snapshot: Some(name),
        } => vec![NextAction::Restore {
            snapshot_name: Some(name.to_owned()),
        }],
        Outcome::SnapshotsListed { .. } | Outcome::AuditListed => {
            vec![NextAction::Status(StatusScope::Current)]
        }
        Outcome::Diagnosed {
            remedies: [],
            is_healthy,
        } if is_healthy => vec![NextAction::Status(StatusScope::Current)],
        Outcome::Diagnosed { remedies: [], .. } => vec![NextAction::AskHuman],
        Outcome::Diagnosed { remedies, .. } => remove_duplicates(remedies),
        Outcome::SparePrepared | Outcome::DocumentationGenerated => {
            vec![NextAction::from_help_path(&["start"])]
        }
    }
}

/// Returns the `start` command that moves the files of `admin init` into a SubTask.
pub fn get_publish_setup_action() -> NextAction {
    NextAction::Start {
        task: "setup".to_owned(),
        change_type: ChangeType::Chore,
        title: "Set up workflow".to_owned(),
        initial_files: InitialFiles::InitFiles,
    }
}

fn list_agent_actions(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    select_agent_actions(
        list_subtask_actions(subtask),
        subtask.get_subtask_argument().into(),
    )
}

/// Keeps only the agent's work. If `actions` has only other actors' work, returns `human_review`
/// (if a person is among them) and `status --wait` for `wait_scope`.
fn select_agent_actions(mut actions: Vec<NextAction>, wait_scope: StatusScope) -> Vec<NextAction> {
    if actions.is_empty() || actions.iter().any(NextAction::is_agent_work) {
        actions.retain(NextAction::is_agent_work);
        return actions;
    }
    if actions
        .iter()
        .any(|action| action.get_actor() == Actor::Human)
    {
        return vec![NextAction::HumanReview, NextAction::Wait(wait_scope)];
    }
    vec![NextAction::Wait(wait_scope)]
}

/// A repeated `start` on an unedited worktree gives the same `next` as the first one.
fn list_actions_after_resume(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    let actions = list_agent_actions(subtask);
    if actions == EDIT_AND_CHECK {
        vec![NextAction::Check]
    } else {
        actions
    }
}

fn list_actions_after_check(check: &CheckFacts<'_>) -> Vec<NextAction> {
    if !check.has_changes {
        return EDIT_AND_CHECK.into();
    }
    if let Some(error_actions) = check.publish_error_actions {
        if matches!(check.parent, ParentState::Unpublished(_)) {
            return vec![NextAction::Wait(StatusScope::Current)];
        }
        return error_actions.to_vec();
    }
    if check.state.record.pull_request.is_none() {
        return vec![NextAction::ReviewOpen { risk: check.risk }];
    }
    match &check.state.revision {
        Some(revision) if check.has_unpublished_changes => vec![NextAction::ReviewUpdate {
            revision: revision.clone(),
        }],
        _ => vec![NextAction::Status(StatusScope::Current)],
    }
}

fn list_actions_after_sync(
    state: &SubtaskState,
    subtask_actions: Vec<NextAction>,
) -> Vec<NextAction> {
    if subtask_actions.is_empty() && state.record.get_merge_commit().is_none() {
        return vec![NextAction::Wait(StatusScope::Current)];
    }
    select_agent_actions(subtask_actions, StatusScope::Current)
}

/// After a fix is published, the threads that requested it need a reply rather than more edits.
fn list_actions_after_new_revision(subtask: SubtaskFacts<'_>) -> Vec<NextAction> {
    let actions = list_agent_actions(subtask);
    match actions.strip_prefix(&EDIT_AND_CHECK) {
        Some([]) => WAIT_FOR_REVIEW.into(),
        Some(remaining_actions) => remaining_actions.to_vec(),
        None => actions,
    }
}

/// A caller without a worktree is a reviewer, who must not be told to take over the SubTask.
fn list_reviewer_actions(subtask_id: &SubtaskId) -> Vec<NextAction> {
    vec![
        NextAction::from_help_path(&["review", "comment"]),
        NextAction::Wait(StatusScope::Subtask(subtask_id.clone())),
    ]
}

/// An agent may resolve a thread only if no person has commented on it.
fn get_action_after_reply(
    thread: &Thread,
    revision: &Revision,
    subtask_argument: Option<SubtaskId>,
) -> NextAction {
    if thread.is_resolved || thread.has_human_comment() {
        return NextAction::Status(subtask_argument.into());
    }
    NextAction::ReviewResolve {
        revision: revision.clone(),
        thread_id: thread.id.clone(),
        subtask_id: subtask_argument,
    }
}

/// The caller is a person, so the agent's actions are omitted.
fn list_actions_after_review_gate(state: &SubtaskState) -> Vec<NextAction> {
    let mut actions = list_subtask_actions(SubtaskFacts {
        state,
        worktree: &WorktreePresence::NotInThisClone,
    });
    // No gate is suggested before the agent has done its part.
    if actions.iter().any(NextAction::is_agent_work) {
        actions.clear();
    }
    actions.retain(|action| action.get_actor() != Actor::Agent);
    if actions.is_empty() {
        actions.push(NextAction::Status(StatusScope::Subtask(
            state.record.id.clone(),
        )));
    }
    actions
}

fn list_actions_after_advance(rollouts: &[RolloutProgress]) -> Vec<NextAction> {
    // A deploy that is still pending after a pass has no merged change to deliver.
    let mut actions = list_rollout_actions(rollouts, |target| *target != RolloutTarget::Deploy);
    actions.push(NextAction::Status(StatusScope::All));
    actions
}

fn list_actions_after_discard(children: &[SubtaskId]) -> Vec<NextAction> {
    let child_scopes = children.iter().cloned().map(StatusScope::Subtask);
    child_scopes
        .chain([StatusScope::Current])
        .map(NextAction::Status)
        .collect()
}

fn remove_duplicates(actions: &[NextAction]) -> Vec<NextAction> {
    let mut unique_actions = Vec::new();
    extend_unique(&mut unique_actions, actions.iter().cloned());
    unique_actions
}
