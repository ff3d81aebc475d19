//! Repeats a step that reads state and then writes it.

use std::time::{Duration, Instant};

use backon::{BackoffBuilder, ExponentialBuilder};

use super::error::ContextError;
use crate::github::GitHubError;
use crate::messages::{Error, Result};
use crate::model::attempt::Attempt;

const RETRY_TIMEOUT: Duration = Duration::from_mins(5);

/// Jitter spreads out clones that push to the same ref.
const CONFLICT_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(5))
    .with_max_delay(Duration::from_millis(500))
    .with_jitter()
    .without_max_times();

/// Gives GitHub time to apply a write whose result is unknown, so that the next attempt finds it and does not repeat it.
const UNCERTAIN_WRITE_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_secs(1))
    .with_factor(3.0)
    .with_max_times(2);

/// Calls `attempt` again after [`Attempt::Retry`], and after a write to GitHub whose result is unknown. `attempt` must
/// read the state that it decides on each time.
pub fn retry_on_conflict<T>(mut attempt: impl FnMut() -> Result<Attempt<T>>) -> Result<T> {
    let start_time = Instant::now();
    let mut conflict_delays = CONFLICT_BACKOFF.build();
    let mut uncertain_write_delays = UNCERTAIN_WRITE_BACKOFF.build();
    let mut attempt_count = 0;
    loop {
        attempt_count += 1;
        let delay = match attempt() {
            Ok(Attempt::Done(value)) => return Ok(value),
            Ok(Attempt::Retry(reason)) => conflict_delays
                .next()
                .filter(|_| start_time.elapsed() < RETRY_TIMEOUT)
                .ok_or(ContextError::RetriesExhausted {
                    reason,
                    attempt_count,
                })?,
            Err(error) if is_uncertain_write(&error) => {
                uncertain_write_delays.next().ok_or(error)?
            }
            Err(error) => return Err(error),
        };
        std::thread::sleep(delay);
    }
}

/// For a step that runs once: [`Attempt::Retry`] becomes the error `BUSY`.
pub fn require_completed_attempt<T>(attempt: Attempt<T>) -> Result<T> {
    match attempt {
        Attempt::Done(value) => Ok(value),
        Attempt::Retry(reason) => Err(ContextError::RetriesExhausted {
            reason,
            attempt_count: 1,
        }
        .into()),
    }
}

fn is_uncertain_write(error: &Error) -> bool {
    error
        .downcast_ref()
        .is_some_and(GitHubError::is_uncertain_write)
}
