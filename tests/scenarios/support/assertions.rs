//! Assertions on JSON values and on conditions that other processes make true.

use std::time::{Duration, Instant};

use serde_json::Value;

const WAIT_TIMEOUT: Duration = Duration::from_secs(120);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Asserts that the JSON text of `value` contains `expected`.
#[track_caller]
pub fn assert_contains(value: &Value, expected: &str) {
    assert!(
        value.to_string().contains(expected),
        "no {expected:?} in {value:#}"
    );
}

/// Polls `condition` until it is true. Panics after `WAIT_TIMEOUT`.
#[track_caller]
pub fn wait_until(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + WAIT_TIMEOUT;
    while !condition() {
        assert!(
            Instant::now() < deadline,
            "the condition is still false after {WAIT_TIMEOUT:?}"
        );
        std::thread::sleep(POLL_INTERVAL);
    }
}
