//! The targets: each job beside the best peer at it.

mod everyday;
mod overhead;
mod restack;
mod start;

use anyhow::Result;

use crate::measure::{Pass, Series};
use crate::options::Options;
use crate::report::{Row, Table, megabytes, milliseconds, ratio, times, verdict};
use crate::repository::Size;

/// A row of the table.
struct Target {
    name: &'static str,
    against: &'static str,
    ratio: f64,
}

/// What was measured for a target: the jobs that count, at one latency.
struct Outcome<'a> {
    series: &'a [Series; 2],
    jobs: &'a [&'a str],
    latency: u64,
}

impl Target {
    fn row(
        &self,
        size: Size,
        Outcome {
            series,
            jobs,
            latency,
        }: Outcome<'_>,
    ) -> Row {
        let [ours, theirs] = series
            .each_ref()
            .map(|side| side.median(Pass::Timed { latency }, jobs));
        let probed = series[0].median(Pass::Probe, jobs);
        let [our_time, their_time, shown_ratio] = times(ours, theirs);
        let in_gh = if theirs.in_gh.is_zero() {
            String::new()
        } else {
            format!(" ({})", milliseconds(theirs.in_gh))
        };
        vec![
            self.name.into(),
            self.against.into(),
            size.to_string(),
            our_time,
            their_time + &in_gh,
            shown_ratio,
            verdict(ratio(ours, theirs), self.ratio),
            probed.spawns.to_string(),
            probed.trips.to_string(),
            megabytes(probed.peak_kib),
            probed.bytes.to_string(),
        ]
    }

    /// For a contest whose one job has the target's name.
    fn only_row(&self, size: Size, series: &[Series; 2]) -> Row {
        self.row(
            size,
            Outcome {
                series,
                jobs: &[self.name],
                latency: 0,
            },
        )
    }
}

type Measure = fn(&Options, Size) -> Result<Vec<Row>>;

pub fn table(options: &Options) -> Table {
    let mut table = Table::new(
        "Peers",
        "With no latency unless the row says so. In brackets is the part of the peer's time that gh took.",
        "Row | Against | Size | workflow | Peer | Ratio | Target | Spawns | Round trips | Peak MB | Output bytes",
    );
    let measurements: [(&[Target], &[Size], Measure); 8] = [
        (&[start::USUAL], &[Size::Large], start::usual),
        (&[start::FIRST], &[Size::Large], start::first),
        (&everyday::STATUS, Size::BOTH, everyday::status),
        (&[restack::SYNC], Size::BOTH, restack::sync),
        (&restack::STACK, Size::BOTH, restack::stack),
        (&[everyday::LIFECYCLE], Size::BOTH, everyday::lifecycle),
        (&[everyday::CHECK], Size::BOTH, everyday::check_again),
        (&overhead::TARGETS, &[Size::Small], overhead::rows),
    ];
    for (targets, sizes, measure) in measurements {
        let Some(target) = targets.iter().find(|target| options.wants(target.name)) else {
            continue;
        };
        for size in options.sizes(sizes) {
            table.add(&format!("{}, {size}", target.name), || {
                measure(options, size)
            });
        }
    }
    table
}
