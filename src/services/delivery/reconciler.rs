//! Brings the actual state of every rollout to its desired state, one step at a time.
//!
//! It does no input or output of its own. Git, GitHub, the clock and the providers are behind [`Backend`].

mod backend;
mod decision;
mod observation;
mod pass;

pub use backend::{Backend, CandidateInspection, ProviderReply, Trunk};
pub use decision::{
    StopRequest, record_approval, record_stop, select_deploy_to_approve, select_deploy_to_stop,
    select_release_to_stop, share_stop,
};
pub use observation::{Observation, find_trusted_commit, list_hold_reasons, observe_rollouts};
pub use pass::{RolloutSelection, reconcile_rollouts};
