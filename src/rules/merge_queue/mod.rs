//! The decisions of the built-in merge queue. An *entry* is a SubTask in the queue. A *prefix* is trunk with the first
//! entries applied, and a *batch* is the branch and pull request on which CI tests one prefix.

mod ci;
mod entries;
mod plan;

pub use ci::{BatchResult, ExpectedChecks, had_base_during_ci};
pub use entries::{
    can_enter_queue, explain_serial_reason, is_head_pinned, is_isolated, is_tested_ahead,
    must_land_alone, order_entries, requires_up_to_date,
};
pub use plan::{Prefix, PrefixResult, QueueLimits, QueueStep, plan_queue};

#[cfg(test)]
mod tests;
