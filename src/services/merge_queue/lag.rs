//! Waits for GitHub, which shows a push and evaluates a merge some seconds after the fact.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

use crate::github::contains_phrase;
use crate::messages::Error;

/// 11.5 seconds in all.
const LAG_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(500))
    .with_max_delay(Duration::from_secs(4))
    .with_max_times(5);

/// GitHub gives these refusals while it is still processing a push or another merge.
const TRANSIENT_REFUSALS: [&str; 3] = [
    "Base branch was modified",
    "Head branch was modified",
    "Head branch is out of date",
];

pub struct LagBackoff(ExponentialBackoff);

impl Default for LagBackoff {
    fn default() -> Self {
        Self(LAG_BACKOFF.build())
    }
}

impl LagBackoff {
    /// Sleeps for the next delay. Returns false, without sleeping, once all delays are used.
    pub fn try_sleep(&mut self) -> bool {
        self.0.next().map(std::thread::sleep).is_some()
    }
}

pub fn is_transient_refusal(error: &Error) -> bool {
    TRANSIENT_REFUSALS
        .iter()
        .any(|phrase| contains_phrase(error, phrase))
}
