//! The state and the percentage that `status` reports for a rollout.

use crate::model::SubtaskId;
use crate::model::delivery::{
    DeliveryState, GateDecision, HoldReason, Rollout, RolloutStep, RolloutTarget,
};

/// The state of the deploy, or of one Task's release.
#[derive(Clone, Debug)]
pub struct RolloutProgress {
    pub target: RolloutTarget,
    pub state: DeliveryState,
    pub prerequisite: Option<RolloutPrerequisite>,
}

/// What has to happen before the action that a rollout's state calls for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RolloutPrerequisite {
    /// A pass in this clone has to record its stop.
    RecordStop,
    /// Trunk's tip is the commit that was rolled back.
    Fix,
    /// The Task is not in production.
    Deploy,
}

pub fn get_delivery_state(target: &RolloutTarget, rollout: &Rollout) -> DeliveryState {
    let deploy_state = map_step_to_state(rollout);
    if *target == RolloutTarget::Deploy {
        return deploy_state;
    }
    // A release has the same steps as a deploy, but other names for most of its states.
    match deploy_state {
        DeliveryState::Validating => DeliveryState::Pending,
        DeliveryState::Canary => DeliveryState::RollingOut,
        DeliveryState::Production => DeliveryState::Released,
        DeliveryState::RollingBack => DeliveryState::Halting,
        DeliveryState::Rejected | DeliveryState::RolledBack | DeliveryState::Failed => {
            DeliveryState::Halted
        }
        shared_state => shared_state,
    }
}

fn map_step_to_state(rollout: &Rollout) -> DeliveryState {
    let is_approved = rollout.decision_hint == Some(GateDecision::Approve);
    match rollout.step {
        _ if rollout.is_stopping() && rollout.may_have_traffic() => DeliveryState::RollingBack,
        _ if rollout.is_stopping() => DeliveryState::Rejected,
        RolloutStep::Validate => DeliveryState::Validating,
        RolloutStep::Gate if is_approved => DeliveryState::Approved,
        RolloutStep::Gate if rollout.holds == [HoldReason::CiRunning] => DeliveryState::Validating,
        RolloutStep::Gate => DeliveryState::AwaitingApproval,
        RolloutStep::ShiftTraffic(_) | RolloutStep::Verify(_) => {
            if !is_approved && rollout.holds.iter().any(HoldReason::pauses_rollout) {
                DeliveryState::Paused
            } else {
                DeliveryState::Canary
            }
        }
        RolloutStep::Rollback => DeliveryState::RollingBack,
        RolloutStep::Done => DeliveryState::Production,
        RolloutStep::RolledBack => DeliveryState::RolledBack,
        RolloutStep::Rejected => DeliveryState::Rejected,
        RolloutStep::ValidationFailed => DeliveryState::Failed,
    }
}

/// The most users that any SubTask of a Task may have. `rollout` is its latest release, and `released_ids` are its
/// SubTasks that are marked as released.
pub fn compute_release_exposure(rollout: Option<&Rollout>, released_ids: &[SubtaskId]) -> u8 {
    let is_set_by_rollout = |subtask_id| {
        rollout.is_some_and(|rollout| {
            let has_set_flag =
                rollout.may_have_traffic() || rollout.step == RolloutStep::RolledBack;
            has_set_flag && rollout.subtasks.contains(subtask_id)
        })
    };
    if !released_ids.iter().all(is_set_by_rollout) {
        return 100;
    }
    rollout.map_or(0, |rollout| rollout.percent)
}

/// Whether a rollout in `state` waits for `gate deploy` or `gate release`.
pub fn requires_human_decision(state: DeliveryState) -> bool {
    matches!(
        state,
        DeliveryState::AwaitingApproval
            | DeliveryState::Paused
            | DeliveryState::Failed
            | DeliveryState::Rejected
            | DeliveryState::RolledBack
            | DeliveryState::Halted
    )
}
