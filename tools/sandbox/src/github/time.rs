//! Points in time, to the millisecond.

use std::sync::atomic::{AtomicBool, Ordering};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// A process serves one sandbox, so the output precision is global. Stored times keep their order either way.
static HAS_WHOLE_SECONDS: AtomicBool = AtomicBool::new(false);

pub fn set_whole_seconds(is_enabled: bool) {
    HAS_WHOLE_SECONDS.store(is_enabled, Ordering::Relaxed);
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Time(i64);

impl Time {
    pub fn now() -> Self {
        Self(Timestamp::now().as_millisecond())
    }

    pub fn from_seconds(seconds: i64) -> Self {
        Self(seconds * 1000)
    }

    pub fn seconds(self) -> i64 {
        self.0 / 1000
    }

    /// The present, or the next millisecond if the clock has not moved on from `self`.
    pub fn next(self) -> Self {
        Self::now().max(Self(self.0 + 1))
    }

    pub fn get_elapsed_ms(self) -> u64 {
        u64::try_from(Self::now().0 - self.0).unwrap_or_default()
    }

    pub fn iso(self) -> String {
        let precision = if HAS_WHOLE_SECONDS.load(Ordering::Relaxed) {
            0
        } else {
            3
        };
        format!(
            "{:.precision$}",
            Timestamp::from_millisecond(self.0).unwrap_or_default()
        )
    }
}
