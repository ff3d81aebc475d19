//! What a job costs, and running two sides in turn.

use std::time::Duration;

use anyhow::Result;
use serde_json::Value;

use crate::processes::{CPU_TIME, PEAK, WATCH};
use crate::shell::{Shell, data_of, quoted, words};
use crate::world::World;

/// Long enough that requests which are sent together overlap, although gh takes longer to start than git.
const PROBE_LATENCY: u64 = 200;

#[derive(Clone, Copy, Default)]
pub struct Cost {
    pub time: Duration,
    /// The part of `time` that a side other than workflow spent in gh.
    pub in_gh: Duration,
    /// Of workflow's results.
    pub bytes: usize,
    pub spawns: usize,
    pub trips: usize,
    pub peak_kib: u64,
    /// Of workflow and the processes that it waited for.
    pub cpu_time: Duration,
}

impl Cost {
    fn and(self, next: Self) -> Self {
        Self {
            time: self.time + next.time,
            in_gh: self.in_gh + next.in_gh,
            bytes: self.bytes + next.bytes,
            spawns: self.spawns + next.spawns,
            trips: self.trips + next.trips,
            peak_kib: self.peak_kib.max(next.peak_kib),
            cpu_time: self.cpu_time + next.cpu_time,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub enum Pass {
    /// Counts spawns, round trips and memory, which would disturb a timing. It is the warm-up too.
    Probe,
    Timed {
        latency: u64,
    },
}

/// Adds up the commands of one job. Nothing between them is counted.
pub struct Meter<'a> {
    world: &'a World,
    pass: Pass,
    pub cost: Cost,
}

impl Meter<'_> {
    /// A command of the other side.
    pub fn run(&mut self, shell: &Shell, line: &str) -> Result<String> {
        self.feed(shell, line, "")
    }

    pub fn feed(&mut self, shell: &Shell, line: &str, input: &str) -> Result<String> {
        let finished = shell.execute(&words(line)?, input)?;
        let in_gh = if line.starts_with("gh ") {
            finished.time
        } else {
            Duration::ZERO
        };
        self.add(Cost {
            time: finished.time,
            in_gh,
            spawns: 1,
            ..Cost::default()
        });
        Ok(finished.stdout)
    }

    pub fn workflow(&mut self, shell: &Shell, line: &str) -> Result<Value> {
        data_of(&self.product(shell, "", &format!("workflow {line} --json"), "")?)
    }

    /// At a terminal, answering yes.
    pub fn workflow_as_person(&mut self, line: &str) -> Result<Value> {
        let terminal = format!("{} terminal", self.world.sandbox);
        data_of(&self.product(
            &self.world.human,
            &terminal,
            &format!("workflow {line} --json"),
            "y\n",
        )?)
    }

    /// `line` runs workflow, under `wrapper` if there is one.
    pub fn product(
        &mut self,
        shell: &Shell,
        wrapper: &str,
        line: &str,
        input: &str,
    ) -> Result<String> {
        let finished = match self.pass {
            Pass::Timed { .. } => shell.execute(&words(&format!("{wrapper} {line}"))?, input)?,
            Pass::Probe => {
                let watched = format!(
                    "{wrapper} {} {WATCH} {line}",
                    quoted(std::env::current_exe()?)
                );
                shell
                    .with("WORKFLOW_TRACE", 1)
                    .execute(&words(&watched)?, input)?
            }
        };
        let spawns = finished.stderr.matches("\"argv\":[").count();
        let parse_metric = |prefix: &str| {
            let mut lines = finished.stderr.lines();
            let value = lines.find_map(|line| line.strip_prefix(prefix)?.parse().ok());
            value.unwrap_or(0)
        };
        self.add(Cost {
            time: finished.time,
            bytes: finished.stdout.len(),
            spawns,
            peak_kib: parse_metric(PEAK),
            cpu_time: Duration::from_millis(parse_metric(CPU_TIME)),
            ..Cost::default()
        });
        Ok(finished.stdout)
    }

    pub fn add(&mut self, cost: Cost) {
        self.cost = self.cost.and(cost);
    }
}

/// The latency holds for the job alone, so that setting up and verifying stay quick.
pub fn measure<T>(
    world: &World,
    pass: Pass,
    job: impl FnOnce(&mut Meter<'_>) -> Result<T>,
) -> Result<(Cost, T)> {
    let latency = if let Pass::Timed { latency } = pass {
        latency
    } else {
        PROBE_LATENCY
    };
    let set_latency = |to: u64| {
        if latency > 0 {
            world.control("set", &format!("latency {to}")).map(drop)
        } else {
            Ok(())
        }
    };
    world.wait_for_background()?;
    set_latency(latency)?;
    if pass == Pass::Probe {
        world.control("trips", "--reset")?;
    }
    let mut meter = Meter {
        world,
        pass,
        cost: Cost::default(),
    };
    let outcome = job(&mut meter)?;
    if pass == Pass::Probe {
        meter.cost.trips = world.control("trips", "")?.parse()?;
    }
    set_latency(0)?;
    // The other side may be in another sandbox, which knows nothing of this one's processes.
    world.wait_for_background()?;
    Ok((meter.cost, outcome))
}

/// The named jobs of one side's turn.
pub type Turn = Vec<(&'static str, Cost)>;

/// All the turns of one side.
#[derive(Default)]
pub struct Series(Vec<(Pass, Turn)>);

impl Series {
    /// The sum of these jobs, in the turn where it took the median time. Of an even number, the slower middle one.
    pub fn median(&self, pass: Pass, jobs: &[&str]) -> Cost {
        let sum = |turn: &Turn| {
            turn.iter()
                .filter(|(name, _)| jobs.contains(name))
                .fold(Cost::default(), |sum, (_, cost)| sum.and(*cost))
        };
        let mut sums: Vec<_> = self
            .0
            .iter()
            .filter(|(of, _)| *of == pass)
            .map(|(_, turn)| sum(turn))
            .collect();
        sums.sort_by_key(|cost| cost.time);
        sums.get(sums.len() / 2).copied().unwrap_or_default()
    }
}

#[derive(Clone, Copy)]
pub enum Side {
    Ours,
    Theirs,
}

pub trait Contest {
    /// Before each pair of turns.
    fn prepare(&mut self) -> Result<()> {
        Ok(())
    }

    /// Does the job, and verifies what it left.
    fn turn(&mut self, side: Side, pass: Pass) -> Result<Turn>;
}

impl<F: FnMut(Side, Pass) -> Result<Turn>> Contest for F {
    fn turn(&mut self, side: Side, pass: Pass) -> Result<Turn> {
        self(side, pass)
    }
}

/// Ours, then theirs. The sides take turns, and change places at every repetition.
/// `runs` gives each latency its number of repetitions.
pub fn interleave(runs: &[(u64, usize)], mut contest: impl Contest) -> Result<[Series; 2]> {
    let timed = runs.iter().flat_map(|&(latency, repetitions)| {
        (1..=repetitions).map(move |repetition| (repetition, Pass::Timed { latency }))
    });
    let mut series = [Series::default(), Series::default()];
    for (repetition, pass) in [(0, Pass::Probe)].into_iter().chain(timed) {
        contest.prepare()?;
        for side in if repetition % 2 == 0 {
            [Side::Ours, Side::Theirs]
        } else {
            [Side::Theirs, Side::Ours]
        } {
            series[side as usize]
                .0
                .push((pass, contest.turn(side, pass)?));
        }
    }
    Ok(series)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sides_change_places_and_the_probe_is_never_timed() {
        let (mut order, mut times) = (String::new(), [900, 900, 5, 30, 10, 7, 6, 20].into_iter());
        let contest = |side: Side, _: Pass| {
            order.push(["o", "t"][side as usize].parse()?);
            let cost = Cost {
                time: Duration::from_millis(times.next().unwrap()),
                ..Cost::default()
            };
            Ok(vec![
                ("counted", cost),
                ("left out", cost),
                ("counted", cost),
            ])
        };
        let medians = interleave(&[(0, 3)], contest)
            .unwrap()
            .map(|it| it.median(Pass::Timed { latency: 0 }, &["counted"]));
        assert_eq!(order, "ottootto");
        assert_eq!(medians.map(|cost| cost.time.as_millis()), [40, 12]);
    }
}
