//! The rules of deploys and releases: their actual state, their desired state, and the step between the two.

mod actual;
mod decision;
mod desired;
mod state;
mod step;

pub use actual::{StoredRecord, compute_basis, derive_actual_state, stop_rollout};
pub use decision::{
    PostedDecision, RolloutDecision, RolloutMarker, find_last_decision, parse_decision_comment,
};
pub use desired::{DesiredState, RolloutFacts, get_desired_state, needs_facts};
pub use state::{
    RolloutPrerequisite, RolloutProgress, compute_release_exposure, get_delivery_state,
    requires_human_decision,
};
pub use step::{RolloutSettings, complete_step, compute_retry_time, fail_step, select_step};
