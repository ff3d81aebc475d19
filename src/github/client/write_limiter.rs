//! Keeps the writes of all processes in a clone within GitHub's secondary rate limits.

use std::collections::BTreeMap;
use std::io::{self, Read, Seek, Write};

use camino::Utf8PathBuf;
use fs2::FileExt;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use crate::github::error::GitHubError;
use crate::model::Digest;

/// GitHub's limits are 80 and 500. The margin is for writes that another clone or program makes.
const MAX_WRITES_PER_MINUTE: usize = 70;
const MAX_POSTS_PER_HOUR: usize = 480;
const MINUTE: SignedDuration = SignedDuration::from_mins(1);
const HOUR: SignedDuration = SignedDuration::from_hours(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum WriteKind {
    /// Creates a pull request, an issue, a review or a comment on one of them.
    Post,
    /// A merge, a dequeue or a rollout's write. It is counted but never delayed, since its lease could expire or the
    /// merge queue could advance during a delay.
    Urgent,
    Other,
}

impl WriteKind {
    pub(super) fn from_resource_path(resource_path: &str) -> Self {
        match resource_path.split(['/', '?']).collect::<Vec<_>>()[..] {
            ["actions" | "commits" | "deployments", ..] => Self::Urgent,
            [.., "comments" | "replies"] => Self::Post,
            _ => Self::Other,
        }
    }

    pub(super) fn from_mutation(document: &str) -> Self {
        let has_any_field = |fields: &[&str]| fields.iter().any(|field| document.contains(field));
        if has_any_field(&[
            "mergePullRequest(",
            "enqueuePullRequest(",
            "dequeuePullRequest(",
        ]) {
            Self::Urgent
        } else if has_any_field(&[
            "createPullRequest(",
            "createIssue(",
            "addPullRequestReview(",
        ]) {
            Self::Post
        } else {
            Self::Other
        }
    }
}

/// The times at which one account's recent writes were or will be sent, in ascending order.
#[derive(Default, Serialize, Deserialize)]
struct WriteSchedule {
    writes: Vec<(Timestamp, WriteKind)>,
}

impl WriteSchedule {
    /// Returns when the write may be sent, at most a minute after `now`. The error is the time at which to try again.
    fn reserve_time(&mut self, kind: WriteKind, now: Timestamp) -> Result<Timestamp, Timestamp> {
        // An entry after `now + MINUTE` means that the clock was set back.
        self.writes
            .retain(|&(time, _)| now - HOUR < time && time <= now + MINUTE);
        let mut recent_posts = self
            .writes
            .iter()
            .rev()
            .filter(|write| write.1 == WriteKind::Post);
        if kind == WriteKind::Post
            && let Some(&(oldest_time, _)) = recent_posts.nth(MAX_POSTS_PER_HOUR - 1)
        {
            return Err(oldest_time + HOUR);
        }
        let send_time = match self.writes.iter().nth_back(MAX_WRITES_PER_MINUTE - 1) {
            Some(&(oldest_time, _)) if kind != WriteKind::Urgent => now.max(oldest_time + MINUTE),
            _ => now,
        };
        if send_time > now + MINUTE {
            return Err(send_time);
        }
        let index = self.writes.partition_point(|&(time, _)| time <= send_time);
        self.writes.insert(index, (send_time, kind));
        Ok(send_time)
    }
}

pub(super) struct WriteLimiter {
    /// Holds a `WriteSchedule` for each account.
    pub schedule_path: Utf8PathBuf,
    /// Distinguishes the accounts that write from this clone.
    pub account_key: Digest,
}

impl WriteLimiter {
    /// Sleeps until the write may be sent. Fails if that would take more than a minute.
    pub(super) fn wait_for_slot(&self, kind: WriteKind) -> Result<(), GitHubError> {
        // GitHub enforces its limits itself, so an unwritable file need not prevent the write.
        let Ok(reservation) = self.reserve_slot(kind) else {
            return Ok(());
        };
        let send_time = reservation.map_err(|retry_time| GitHubError::RateLimited {
            retry_at: Timestamp::from_second(retry_time.as_second() + 1).unwrap_or(retry_time),
        })?;
        let delay = send_time.duration_since(Timestamp::now());
        std::thread::sleep(delay.try_into().unwrap_or_default());
        Ok(())
    }

    fn reserve_slot(&self, kind: WriteKind) -> io::Result<Result<Timestamp, Timestamp>> {
        let mut file = std::fs::File::options()
            .create(true)
            .truncate(false)
            .read(true)
            .write(true)
            .open(&self.schedule_path)?;
        FileExt::lock_exclusive(&file)?;
        let mut content = Vec::new();
        file.read_to_end(&mut content)?;
        let mut schedules: BTreeMap<Digest, WriteSchedule> =
            serde_json::from_slice(&content).unwrap_or_default();
        let now = Timestamp::now();
        schedules.retain(|_, schedule| {
            schedule
                .writes
                .last()
                .is_some_and(|&(time, _)| time > now - HOUR)
        });
        let schedule = schedules.entry(self.account_key.clone()).or_default();
        let reservation = schedule.reserve_time(kind, now);
        file.set_len(0)?;
        file.rewind()?;
        file.write_all(&serde_json::to_vec(&schedules)?)?;
        Ok(reservation)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const START: Timestamp = Timestamp::constant(1_800_000_000, 0);

    #[test]
    fn burst_is_delayed_by_a_minute_and_then_refused() {
        let mut schedule = WriteSchedule::default();
        for expected_time in [START, START + MINUTE] {
            for _ in 0..MAX_WRITES_PER_MINUTE {
                assert_eq!(
                    schedule.reserve_time(WriteKind::Other, START),
                    Ok(expected_time)
                );
            }
        }
        assert_eq!(
            schedule.reserve_time(WriteKind::Other, START),
            Err(START + MINUTE * 2)
        );
        assert_eq!(schedule.reserve_time(WriteKind::Urgent, START), Ok(START));
        let earlier_time = START - HOUR;
        assert_eq!(
            schedule.reserve_time(WriteKind::Other, earlier_time),
            Ok(earlier_time)
        );
    }

    #[test]
    fn write_kind_follows_from_the_resource_path() {
        for (resource_path, expected_kind) in [
            ("issues/7/comments", WriteKind::Post),
            ("pulls/7/comments/8/replies", WriteKind::Post),
            ("commits/abc/comments", WriteKind::Urgent),
            ("deployments/1/statuses", WriteKind::Urgent),
            ("issues/7/labels", WriteKind::Other),
        ] {
            assert_eq!(WriteKind::from_resource_path(resource_path), expected_kind);
        }
    }

    #[test]
    fn hourly_limit_refuses_only_posts() {
        let mut schedule = WriteSchedule::default();
        let mut now = START;
        for _ in 0..MAX_POSTS_PER_HOUR {
            assert_eq!(schedule.reserve_time(WriteKind::Post, now), Ok(now));
            now += SignedDuration::from_secs(2);
        }
        assert_eq!(
            schedule.reserve_time(WriteKind::Post, now),
            Err(START + HOUR)
        );
        assert_eq!(schedule.reserve_time(WriteKind::Other, now), Ok(now));
        assert_eq!(
            schedule.reserve_time(WriteKind::Post, START + HOUR),
            Ok(START + HOUR)
        );
    }
}
