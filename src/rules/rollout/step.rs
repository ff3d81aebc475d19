//! The one step that brings the actual state of a rollout closer to the desired one, and the state after it.

use std::time::Duration;

use jiff::Timestamp;

use super::desired::DesiredState;
use crate::model::delivery::{Failure, HoldReason, Rollout, RolloutStep};
use crate::model::policy::Percentages;

/// Failures up to this count are retried by the next pass.
const IMMEDIATE_RETRY_COUNT: u32 = 2;
const FIRST_RETRY_DELAY: Duration = Duration::from_secs(15);
const MAX_ROLLBACK_RETRY_DELAY: Duration = Duration::from_mins(5);

/// The settings that `[deploy]` and `[release]` have in common.
#[derive(Clone, Debug)]
pub struct RolloutSettings {
    pub percentages: Percentages,
    pub bake: Duration,
    pub timeout: Duration,
}

/// Returns `None` if there is nothing to do at `now`. `Rejected` is the only step that calls no provider.
pub fn select_step(
    desired: &DesiredState,
    actual: &Rollout,
    percentages: &Percentages,
    now: Timestamp,
) -> Option<RolloutStep> {
    let is_in_future = |time: Option<Timestamp>| time.is_some_and(|time| time > now);
    if actual.step.is_final() || is_in_future(actual.busy_until) || is_in_future(actual.retry_at) {
        return None;
    }
    match (desired, actual.step) {
        (DesiredState::Reverted(_), _) if actual.may_have_traffic() => Some(RolloutStep::Rollback),
        (DesiredState::Reverted(_), _) => Some(RolloutStep::Rejected),
        (_, step) if actual.pending_run.is_some() => Some(step),
        // Validation gives no traffic, but may need what CI builds.
        (DesiredState::Held(reasons), RolloutStep::Validate) => {
            (!reasons.contains(&HoldReason::CiRunning)).then_some(RolloutStep::Validate)
        }
        (DesiredState::Held(_), _) => None,
        (DesiredState::Complete { min_percent }, RolloutStep::Gate) => {
            let first_percent = percentages.find_next_percent(min_percent.saturating_sub(1));
            Some(RolloutStep::ShiftTraffic(first_percent.unwrap_or(100)))
        }
        (DesiredState::Complete { .. }, step) => (!is_in_future(actual.bake_end)).then_some(step),
    }
}

/// Returns `rollout` after its provider has completed the current step at `now`.
pub fn complete_step(rollout: &Rollout, settings: &RolloutSettings, now: Timestamp) -> Rollout {
    match rollout.step {
        RolloutStep::Validate => rollout.with_step(RolloutStep::Gate),
        RolloutStep::ShiftTraffic(percent) => Rollout {
            bake_end: (!settings.bake.is_zero()).then(|| now + settings.bake),
            ..rollout.with_step(RolloutStep::Verify(percent))
        },
        RolloutStep::Verify(percent) => {
            let next_percent = settings.percentages.find_next_percent(percent);
            rollout.with_step(next_percent.map_or(RolloutStep::Done, RolloutStep::ShiftTraffic))
        }
        RolloutStep::Rollback => Rollout {
            percent: 0,
            ..rollout.with_step(RolloutStep::RolledBack)
        },
        _ => rollout.clone(),
    }
}

/// Returns `rollout` after its current step has failed at `now`. A step that may have moved traffic is rolled back.
pub fn fail_step(rollout: &Rollout, failure: Failure, now: Timestamp) -> Rollout {
    match rollout.step {
        RolloutStep::Rollback => {
            let failure_count = rollout.failed_rollback_count.saturating_add(1);
            Rollout {
                step_failure: Some(failure),
                failed_rollback_count: failure_count,
                retry_at: compute_retry_time(failure_count, MAX_ROLLBACK_RETRY_DELAY, now),
                ..rollout.with_step(RolloutStep::Rollback)
            }
        }
        RolloutStep::Validate => Rollout {
            failure: Some(failure),
            decision_hint: None,
            ..rollout.with_step(RolloutStep::ValidationFailed)
        },
        _ => Rollout {
            failure: Some(failure),
            ..rollout.with_step(RolloutStep::Rollback)
        },
    }
}

/// Exponential backoff after `failure_count` consecutive failures. `None` means that the next pass retries.
pub fn compute_retry_time(
    failure_count: u32,
    max_delay: Duration,
    now: Timestamp,
) -> Option<Timestamp> {
    let exponent = failure_count.checked_sub(IMMEDIATE_RETRY_COUNT + 1)?;
    let delay = FIRST_RETRY_DELAY.saturating_mul(2_u32.saturating_pow(exponent));
    Some(now + delay.min(max_delay))
}
