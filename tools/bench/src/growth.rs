//! The same lifecycle in two sandboxes: one usual, and one with far more of something.

use anyhow::Result;

use crate::fixtures;
use crate::lifecycle::Step::{self, *};
use crate::lifecycle::{Plan, Product, live};
use crate::measure::{Pass, Series, Side, interleave};
use crate::options::Options;
use crate::report::{Table, megabytes, milliseconds, ratio, verdict};
use crate::repository::Size;
use crate::world::World;

struct Dimension {
    name: &'static str,
    /// Grown, then usual.
    amounts: [usize; 2],
    shown: &'static [Step],
    /// The most that time may grow by.
    target: f64,
    repetitions: usize,
    build: fn(&Options, &str, usize, &mut Plan) -> Result<World>,
}

const STEPS: &[Step] = &[
    Start, Check, CheckAgain, Open, Status, Overview, Show, SyncIdle, SyncMoved, Advance, Discard,
];

const DIMENSIONS: [Dimension; 5] = [
    Dimension {
        name: "files",
        amounts: [200_000, 20_000],
        shown: &[Start, Check, CheckAgain, Open, Status, SyncMoved],
        target: 10.0,
        repetitions: 5,
        build: |options, name, files, _| {
            World::new(
                options,
                name,
                if files == Size::Huge.files() {
                    Size::Huge
                } else {
                    Size::Large
                },
            )
        },
    },
    Dimension {
        name: "active",
        amounts: [200, 20],
        shown: &[Start, Check, Status, Overview, SyncMoved, Advance],
        target: 10.0,
        repetitions: 3,
        build: |options, name, count, _| {
            let world = World::new(options, name, Size::Small)?;
            fixtures::crowd(&world, count)?;
            Ok(world)
        },
    },
    Dimension {
        name: "finished",
        amounts: [5_000, 1],
        shown: &[Start, Check, Status, SyncIdle, SyncMoved],
        target: 1.1,
        repetitions: 7,
        build: |options, name, count, _| {
            let world = World::new(options, name, Size::Small)?;
            let whole_life = Plan::of(&[Start, Check, Open, Ready, Approve]);
            live(
                &world,
                &whole_life,
                &mut Product::new(&world, None)?,
                Pass::Timed { latency: 0 },
            )?;
            if count > 1 {
                fixtures::fill_archive(&world, count as u64 - 1)?;
            }
            Ok(world)
        },
    },
    Dimension {
        name: "threads",
        amounts: [1_000, 100],
        shown: &[Status, Show],
        target: 10.0,
        repetitions: 1,
        build: |options, name, threads, plan| {
            plan.threads = threads;
            World::new(options, name, Size::Small)
        },
    },
    Dimension {
        name: "diff-mb",
        amounts: [50, 5],
        shown: &[Check, Open, Show, SyncMoved],
        target: 10.0,
        repetitions: 1,
        build: |options, name, megabytes, plan| {
            plan.megabytes = megabytes;
            World::new(options, name, Size::Small)
        },
    },
];

pub fn table(options: &Options) -> Table {
    let mut table = Table::new(
        "Growth",
        "With no latency, on the small repository unless files are what grows. Pairs are usual / grown.",
        "Row | Amount | Time | Ratio | At most | Peak MB | Spawns | Round trips | JSON bytes",
    );
    for dimension in &DIMENSIONS {
        let name = |step: &Step| format!("{}-{}", dimension.name, step.name());
        let shown: Vec<_> = dimension
            .shown
            .iter()
            .copied()
            .filter(|step| options.wants(&name(step)))
            .collect();
        if shown.is_empty() {
            continue;
        }
        table.add(dimension.name, || {
            let series = play(options, dimension, &shown)?;
            let row = |step: &Step| {
                let at = |pass| {
                    series
                        .each_ref()
                        .map(|side| side.median(pass, &[step.name()]))
                };
                let (timed, probed) = (at(Pass::Timed { latency: 0 }), at(Pass::Probe));
                let ratio = ratio(timed[0], timed[1]);
                vec![
                    name(step),
                    pair(dimension.amounts),
                    pair(timed.map(|cost| milliseconds(cost.time))),
                    format!("{ratio:.2}"),
                    verdict(ratio, dimension.target),
                    pair(probed.map(|cost| megabytes(cost.peak_kib))),
                    pair(probed.map(|cost| cost.spawns)),
                    pair(probed.map(|cost| cost.trips)),
                    pair(probed.map(|cost| cost.bytes)),
                ]
            };
            Ok(shown.iter().map(row).collect())
        });
    }
    table
}

fn pair([grown, usual]: [impl std::fmt::Display; 2]) -> String {
    format!("{usual} / {grown}")
}

fn play(options: &Options, dimension: &Dimension, shown: &[Step]) -> Result<[Series; 2]> {
    let build = |amount: usize| {
        let mut plan = Plan::of(STEPS).reduced_to(shown);
        let world = (dimension.build)(
            options,
            &format!("{}-{amount}", dimension.name),
            amount,
            &mut plan,
        )?;
        anyhow::Ok((world, plan))
    };
    let sides = [build(dimension.amounts[0])?, build(dimension.amounts[1])?];
    let mut players = [
        Product::new(&sides[0].0, None)?,
        Product::new(&sides[1].0, None)?,
    ];
    interleave(
        &[(0, options.repetitions(dimension.repetitions))],
        |side: Side, pass: Pass| {
            let (world, plan) = &sides[side as usize];
            live(world, plan, &mut players[side as usize], pass)
        },
    )
}
