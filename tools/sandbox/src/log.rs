//! `requests.log`: a line for each API request, fetch and push, and the round trips that they add up to.

use std::fs::{self, OpenOptions};
use std::io::Write;

use anyhow::Context;
use jiff::Timestamp;

use crate::github::account::Account;
use crate::layout::Sandbox;

pub struct Entry {
    start: Timestamp,
    kind: &'static str,
}

impl Entry {
    pub fn begin(kind: &'static str) -> Self {
        Self {
            start: Timestamp::now(),
            kind,
        }
    }

    pub fn end(
        self,
        sandbox: &Sandbox,
        account: Option<Account>,
        what: &str,
    ) -> anyhow::Result<()> {
        let (start, end) = (seconds(self.start), seconds(Timestamp::now()));
        let (account, what) = (
            account.map_or("-", Account::name),
            what.replace(char::is_control, " "),
        );
        let line = format!("{start}\t{end}\t{}\t{account}\t{what}\n", self.kind);
        // One write in append mode keeps the lines of concurrent callers whole.
        Ok(OpenOptions::new()
            .create(true)
            .append(true)
            .open(sandbox.log())?
            .write_all(line.as_bytes())?)
    }
}

pub fn serial_round_trips(sandbox: &Sandbox) -> anyhow::Result<usize> {
    let span = |line: &str| {
        let mut times = line
            .split('\t')
            .map(|time| time.replace('.', "").parse().ok());
        times
            .next()
            .flatten()
            .zip(times.next().flatten())
            .with_context(|| format!("not a line of the log: {line}"))
    };
    Ok(longest_chain(
        fs::read_to_string(sandbox.log())?
            .lines()
            .map(span)
            .collect::<Result<_, _>>()?,
    ))
}

/// The most spans that do not overlap: always taking the one that ends first finds them.
fn longest_chain(mut spans: Vec<(u64, u64)>) -> usize {
    spans.sort_by_key(|(_, end)| *end);
    let (mut count, mut free_from) = (0, 0);
    for (start, end) in spans {
        if start >= free_from {
            (count, free_from) = (count + 1, end);
        }
    }
    count
}

fn seconds(time: Timestamp) -> String {
    format!("{}.{:06}", time.as_second(), time.subsec_microsecond())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_requests_are_one_round_trip() {
        assert_eq!(longest_chain(vec![]), 0);
        assert_eq!(longest_chain(vec![(1, 5), (2, 6)]), 1);
        assert_eq!(longest_chain(vec![(1, 9), (2, 3), (4, 5), (10, 11)]), 3);
    }
}
