//! `workflow gate`: the decisions that only a person can make.

pub mod approve;
pub mod deploy;
pub mod freeze;
pub mod ready;
pub mod reject;
pub mod release;
mod shared;

pub use shared::{ReviewGateOutput, ReviewGateResult, RolloutGateOutput};
