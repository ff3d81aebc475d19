//! The next actions of `status` and of rollouts, which list the work of every actor.

use super::outcome::SubtaskFacts;
use super::subtask::list_subtask_actions;
use super::turn::{WaitingOn, get_turn};
use crate::model::delivery::{DeliveryState, GateDecision, RolloutTarget};
use crate::model::next_action::{Actor, StatusScope};
use crate::model::subtask_state::{LifecycleState, SubtaskState};
use crate::model::{NextAction, TaskId};
use crate::rules::rollout::{RolloutPrerequisite, RolloutProgress, requires_human_decision};
use crate::rules::state::get_lifecycle_state;

/// Whether the SubTask is merged or discarded and none of its `rollouts` has a next action.
pub fn is_subtask_complete(state: &SubtaskState, rollouts: &[RolloutProgress]) -> bool {
    !state.record.is_active() && list_subtask_rollout_actions(state, rollouts).is_empty()
}

/// Whether `status --wait` should return at once, because the SubTask is complete or the agent
/// has work in its worktree.
pub fn should_skip_wait(subtask: SubtaskFacts<'_>, rollouts: &[RolloutProgress]) -> bool {
    // An agent that has no fix for a failed job must wait for its run to finish before a rerun.
    let is_waiting_for_rerun = subtask.state.ci.is_rerun_deferred()
        && subtask
            .worktree
            .get_status()
            .is_some_and(|status| !status.has_unpublished_changes);
    is_subtask_complete(subtask.state, rollouts)
        || (has_worktree_work(subtask, &list_subtask_actions(subtask)) && !is_waiting_for_rerun)
}

pub(super) fn list_subtask_status_actions(
    subtask: SubtaskFacts<'_>,
    rollouts: &[RolloutProgress],
) -> Vec<NextAction> {
    let mut actions = list_subtask_actions(subtask);
    extend_unique(
        &mut actions,
        list_subtask_rollout_actions(subtask.state, rollouts),
    );
    actions
}

pub(super) fn list_task_status_actions(
    task_id: &TaskId,
    subtasks: &[SubtaskFacts<'_>],
    rollouts: &[RolloutProgress],
) -> Vec<NextAction> {
    let has_merged_subtask = has_merged_subtask(subtasks);
    let mut actions = list_overview_actions(subtasks);
    extend_unique(
        &mut actions,
        list_rollout_actions(rollouts, |_| has_merged_subtask),
    );
    let has_open_subtask = subtasks.iter().any(|subtask| {
        !matches!(
            get_lifecycle_state(subtask.state),
            LifecycleState::Merged | LifecycleState::Closed
        )
    });
    if actions.is_empty() && has_open_subtask {
        actions.push(NextAction::Wait(StatusScope::Task(task_id.clone())));
    }
    actions
}

pub(super) fn list_repository_status_actions(
    subtasks: &[SubtaskFacts<'_>],
    rollouts: &[RolloutProgress],
) -> Vec<NextAction> {
    // A release is recorded only after its Task has been merged.
    let has_merged_change =
        |target: &RolloutTarget| *target != RolloutTarget::Deploy || has_merged_subtask(subtasks);
    let mut actions = list_overview_actions(subtasks);
    extend_unique(
        &mut actions,
        list_rollout_actions(rollouts, has_merged_change),
    );
    if !actions.is_empty() {
        return actions;
    }
    let is_unknown = |rollout: &RolloutProgress| rollout.state == DeliveryState::Unknown;
    if subtasks.is_empty() && !rollouts.iter().any(is_unknown) {
        return vec![NextAction::from_help_path(&["start"])];
    }
    vec![NextAction::Wait(StatusScope::All)]
}

/// Lists the next action of each of `rollouts`, without duplicates. `has_merged_change` tells
/// whether trunk has a change for a pending rollout of the given target to deliver.
pub(super) fn list_rollout_actions<'a>(
    rollouts: impl IntoIterator<Item = &'a RolloutProgress>,
    has_merged_change: impl Fn(&RolloutTarget) -> bool,
) -> Vec<NextAction> {
    let mut actions = Vec::new();
    for rollout in rollouts {
        match rollout.prerequisite {
            Some(RolloutPrerequisite::RecordStop) => {
                extend_unique(&mut actions, [NextAction::Advance]);
                continue;
            }
            Some(RolloutPrerequisite::Deploy) => continue,
            Some(RolloutPrerequisite::Fix) => {
                extend_unique(&mut actions, [NextAction::from_help_path(&["start"])]);
            }
            None => {}
        }
        let action = match rollout.state {
            DeliveryState::Paused => {
                extend_unique(&mut actions, [get_gate_action(&rollout.target)]);
                NextAction::GateDeploy(GateDecision::Stop)
            }
            state if requires_human_decision(state) => get_gate_action(&rollout.target),
            DeliveryState::Pending if has_merged_change(&rollout.target) => NextAction::Advance,
            DeliveryState::Validating
            | DeliveryState::Approved
            | DeliveryState::Canary
            | DeliveryState::RollingBack
            | DeliveryState::RollingOut
            | DeliveryState::Halting => NextAction::Advance,
            _ => continue,
        };
        extend_unique(&mut actions, [action]);
    }
    actions
}

/// Appends each of `new_actions` that `actions` does not contain yet.
pub(super) fn extend_unique(
    actions: &mut Vec<NextAction>,
    new_actions: impl IntoIterator<Item = NextAction>,
) {
    for action in new_actions {
        if !actions.contains(&action) {
            actions.push(action);
        }
    }
}

fn get_gate_action(target: &RolloutTarget) -> NextAction {
    match target {
        RolloutTarget::Deploy => NextAction::GateDeploy(GateDecision::Approve),
        RolloutTarget::Release(task_id) => {
            NextAction::GateRelease(task_id.clone(), GateDecision::Approve)
        }
    }
}

fn list_subtask_rollout_actions(
    state: &SubtaskState,
    rollouts: &[RolloutProgress],
) -> Vec<NextAction> {
    list_rollout_actions(rollouts, |_| state.record.get_merge_commit().is_some())
}

/// An agent's commands work only in a worktree, so an overview points to the SubTask's own `status` instead.
fn list_overview_actions(subtasks: &[SubtaskFacts<'_>]) -> Vec<NextAction> {
    let mut actions = Vec::new();
    for &subtask in subtasks {
        let mut subtask_actions = list_subtask_actions(subtask);
        if has_worktree_work(subtask, &subtask_actions) {
            let scope = StatusScope::Subtask(subtask.state.record.id.clone());
            extend_unique(&mut actions, [NextAction::Status(scope)]);
        }
        let is_agent_turn = get_turn(subtask).waiting_on == Some(WaitingOn::Agent);
        subtask_actions.retain(|action| match action.get_actor() {
            Actor::Agent => false,
            Actor::Human => !is_agent_turn,
            Actor::Workflow => true,
        });
        extend_unique(&mut actions, subtask_actions);
    }
    // The lift comes last, after the changes that have to be merged during the freeze.
    actions.retain(|action| *action != NextAction::LiftFreeze);
    if subtasks
        .iter()
        .any(|subtask| subtask.state.freeze.get_freeze().is_some())
    {
        actions.push(NextAction::LiftFreeze);
    }
    actions
}

fn has_worktree_work(subtask: SubtaskFacts<'_>, subtask_actions: &[NextAction]) -> bool {
    subtask.worktree.get_status().is_some() && subtask_actions.iter().any(NextAction::is_agent_work)
}

fn has_merged_subtask(subtasks: &[SubtaskFacts<'_>]) -> bool {
    subtasks
        .iter()
        .any(|subtask| get_lifecycle_state(subtask.state) == LifecycleState::Merged)
}
