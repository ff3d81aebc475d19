//! The desired state of a rollout, from trunk, the policy and the decisions on GitHub.

use jiff::Timestamp;

use super::decision::{RolloutDecision, RolloutMarker};
use crate::model::delivery::{FailureCause, HoldReason, Rollout, RolloutStep};

const MAX_HOLD_REASONS: usize = 20;

#[derive(Clone, Debug, PartialEq)]
pub enum DesiredState {
    /// No traffic. The cause is `None` for a stop that a person or a failed step asked for.
    Reverted(Option<FailureCause>),
    /// The traffic that it has now.
    Held(Vec<HoldReason>),
    /// All traffic, by steps of at least `min_percent`.
    Complete { min_percent: u8 },
}

/// What was read about a rollout. A read that fails gives no facts, and so no desired state and no step.
#[derive(Clone, Debug, Default)]
pub struct RolloutFacts {
    /// Set if its commit has left trunk or, for a release, production.
    pub withdrawal: Option<FailureCause>,
    /// Every reason to hold it, whether or not a person has accepted that reason.
    pub reasons: Vec<HoldReason>,
    pub last_decision: Option<RolloutMarker>,
}

/// Whether GitHub has to be asked about `rollout`. One that waits for a person or for its bake costs no request.
pub fn needs_facts(rollout: &Rollout, now: Timestamp) -> bool {
    if rollout.step.is_final() || rollout.is_stopping() {
        return false;
    }
    rollout.decision_hint.is_some()
        || match rollout.step {
            RolloutStep::Gate => {
                rollout.hold_texts.is_empty() && rollout.holds.iter().all(HoldReason::is_transient)
            }
            _ => rollout.source.is_none() || rollout.bake_end.is_none_or(|end| end <= now),
        }
}

pub fn get_desired_state(rollout: &Rollout, facts: &RolloutFacts) -> DesiredState {
    let decision = facts.last_decision.as_ref();
    if rollout.is_stopping() || decision.is_some_and(|it| it.decision == RolloutDecision::Stopped) {
        return DesiredState::Reverted(None);
    }
    if facts.withdrawal.is_some() {
        return DesiredState::Reverted(facts.withdrawal.clone());
    }
    let approval = decision.filter(|it| it.decision == RolloutDecision::Approved);
    // Only an attempt that has passed its gate enters the journal with traffic.
    let has_begun = rollout.source.is_some();
    let is_unmet = |reason: &&HoldReason| {
        let is_accepted = approval.is_some_and(|approval| match reason.get_finding_id() {
            Some(finding_id) => approval.accepted_findings.iter().any(|id| id == finding_id),
            None => **reason != HoldReason::CiRunning,
        });
        !is_accepted && (!has_begun || reason.pauses_rollout())
    };
    let mut holds: Vec<_> = facts.reasons.iter().filter(is_unmet).cloned().collect();
    if holds.is_empty() {
        let min_percent = approval.and_then(|approval| approval.min_percent);
        return DesiredState::Complete {
            min_percent: min_percent.unwrap_or(0),
        };
    }
    if rollout.may_have_traffic() && !holds.iter().all(HoldReason::is_transient) {
        return DesiredState::Reverted(Some(FailureCause::NotApproved));
    }
    holds.truncate(MAX_HOLD_REASONS);
    DesiredState::Held(holds)
}
