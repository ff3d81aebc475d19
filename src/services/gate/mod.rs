//! The decisions that only a person can make.
//!
//! Each gate's `prepare_decision` checks the caller and returns a [`PendingDecision`]. The caller shows
//! its prompt and, if the answer is yes, passes it to [`submit_decisions`]. A [`DecisionGroup`] does the same
//! for one decision about several reviews.

pub mod approve;
mod decision;
pub mod deploy;
mod error;
mod fact_rows;
mod facts;
pub mod freeze;
mod group;
mod landing;
mod prompt;
pub mod ready;
pub mod reject;
pub mod release;
mod review_view;
mod rollout;
mod runner;
mod selection;
mod waiver;

pub use decision::{PendingDecision, submit_decisions};
pub use group::{DecisionGroup, GroupOutcome, ReviewDecision};
pub use landing::wait_for_landing;
pub use review_view::{ReviewGateOptions, ReviewGateOutcome};
pub use rollout::RolloutGateOutcome;
pub use selection::{ReviewSelection, select_reviews};
