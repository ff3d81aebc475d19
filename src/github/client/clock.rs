//! GitHub's time, from the `Date` header of its responses. Runners compare times that other runners wrote, so they
//! cannot use their own clocks.

use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use jiff::fmt::rfc2822::DateTimeParser;
use jiff::{SignedDuration, Timestamp};

/// The `Date` header has no fraction of a second.
const HEADER_RESOLUTION: Duration = Duration::from_secs(1);

/// Until a response has been observed, it reads as the local clock.
#[derive(Default)]
pub struct ServerClock(Mutex<ClockCorrection>);

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct ClockCorrection {
    /// Added to the local wall clock, which unlike a monotonic clock advances during a suspend.
    offset: SignedDuration,
    /// How far the corrected time can be behind GitHub's.
    max_lag: Duration,
}

impl ServerClock {
    /// `date_header` belongs to a response that has just arrived, `request_duration` after its request was sent.
    pub fn observe_response(&self, date_header: &str, request_duration: Duration) {
        if let Ok(server_time) = DateTimeParser::new().parse_timestamp(date_header) {
            *self.0.lock().unwrap_or_else(PoisonError::into_inner) =
                compute_correction(Timestamp::now(), server_time, request_duration);
        }
    }

    /// Never later than GitHub's time, so that a deadline is not reached early.
    pub fn get_time(&self) -> Timestamp {
        Timestamp::now() + self.get_offset()
    }

    /// Never earlier than GitHub's time, so that a duration that starts now is not shortened.
    pub fn get_time_upper_bound(&self) -> Timestamp {
        self.get_time() + self.get_correction().max_lag
    }

    /// GitHub's time minus the local time.
    pub fn get_offset(&self) -> SignedDuration {
        self.get_correction().offset
    }

    fn get_correction(&self) -> ClockCorrection {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// A local clock that is consistent with `server_time` is more precise than the header, and is not corrected.
fn compute_correction(
    local_time: Timestamp,
    server_time: Timestamp,
    request_duration: Duration,
) -> ClockCorrection {
    let max_lag = HEADER_RESOLUTION + request_duration;
    let offset = server_time.duration_since(local_time);
    if !offset.is_positive() && offset.unsigned_abs() <= max_lag {
        return ClockCorrection::default();
    }
    ClockCorrection { offset, max_lag }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_clock_that_contradicts_the_header_is_corrected() {
        let server_time: Timestamp = "2027-01-07T12:00:00Z".parse().unwrap();
        for (local_time, expected_offset_seconds) in [
            ("2027-01-07T12:00:00.9Z", 0),
            ("2027-01-07T12:00:02Z", 0),
            ("2027-01-07T12:00:03Z", -3),
            ("2027-01-07T11:00:00Z", 3600),
        ] {
            let request_duration = Duration::from_secs(1);
            let correction =
                compute_correction(local_time.parse().unwrap(), server_time, request_duration);
            assert_eq!(correction.offset.as_secs(), expected_offset_seconds);
        }
    }

    #[test]
    fn time_follows_the_date_header() {
        let clock = ServerClock::default();
        clock.observe_response("Thu, 01 Jan 2015 00:00:00 GMT", Duration::ZERO);
        assert!(clock.get_time().to_string().starts_with("2015-01-01T00:0"));
        assert!(clock.get_time_upper_bound() > clock.get_time());
    }
}
