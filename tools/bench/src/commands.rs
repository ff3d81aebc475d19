//! Every command, beside the same job by hand.

use anyhow::Result;

use crate::lifecycle::Step::{self, *};
use crate::lifecycle::{ByHand, EVERYDAY, Plan, Product, live, make_parents};
use crate::measure::{Pass, Series, Side, interleave};
use crate::options::Options;
use crate::report::{Row, Table, megabytes, times};
use crate::repository::{POLICY, Size};
use crate::world::World;

/// Providers that do nothing, so that only workflow is timed.
const DELIVERY: &str = "[deploy]\ncommand = \"true\"\n[release]\ncommand = \"true\"\n";

/// One lifecycle, and the steps of it that get a row.
struct Group {
    /// Ends each row's name.
    suffix: &'static str,
    sizes: &'static [Size],
    plan: Plan,
    shown: &'static [Step],
}

fn groups() -> [Group; 4] {
    let (small, threads) = (
        &[Size::Small],
        Plan::of(&[Start, Check, Open, Status, Show, Discard]),
    );
    let cancelled = Plan::of(&[Start, Check, Open, Doctor, Discard, Restore]);
    let delivered = Plan::of(&[Start, Check, Open, Ready, Approve, Deploy, Release, Advance]);
    [
        Group {
            suffix: "",
            sizes: Size::BOTH,
            plan: Plan::of(EVERYDAY),
            shown: EVERYDAY,
        },
        Group {
            suffix: "-300-threads",
            sizes: small,
            plan: Plan {
                threads: 300,
                ..threads
            },
            shown: &[Status, Show],
        },
        Group {
            suffix: "",
            sizes: small,
            plan: cancelled,
            shown: &[Doctor, Discard, Restore],
        },
        Group {
            suffix: "-delivery",
            sizes: small,
            plan: delivered,
            shown: &[Deploy, Release, Advance],
        },
    ]
}

pub fn table(options: &Options) -> Table {
    let latencies = options.latencies();
    let timed: String = latencies
        .iter()
        .map(|ms| format!("At {ms} ms | By hand | Ratio | "))
        .collect();
    let mut table = Table::new(
        "Commands",
        "Beside git and gh by hand, at each latency. Spawns and serial round trips are workflow's / by hand.",
        &format!("Row | Size | {timed}Spawns | Round trips | Peak MB | JSON bytes"),
    );
    for group in groups() {
        let name = |step: &Step| format!("{}{}", step.name(), group.suffix);
        let shown: Vec<_> = group
            .shown
            .iter()
            .copied()
            .filter(|step| options.wants(&name(step)))
            .collect();
        let Some(first) = shown.first() else { continue };
        for size in options.sizes(group.sizes) {
            table.add(
                &format!("{} and its lifecycle, {size}", name(first)),
                || {
                    let repetitions = if group.shown == EVERYDAY { 3 } else { 1 };
                    let series = play(
                        options,
                        size,
                        &group.plan.clone().reduced_to(&shown),
                        repetitions,
                    )?;
                    let labelled = |step: &Step| {
                        [
                            vec![name(step), size.to_string()],
                            figures(&series, &latencies, *step),
                        ]
                    };
                    Ok(shown.iter().map(|step| labelled(step).concat()).collect())
                },
            );
        }
    }
    table
}

fn play(options: &Options, size: Size, plan: &Plan, repetitions: usize) -> Result<[Series; 2]> {
    let world = World::new(options, "commands", size)?;
    let (mut ours, mut theirs) = (Product::new(&world, None)?, ByHand::new(&world)?);
    if plan.steps.contains(&Deploy) {
        world.push_to_trunk(&[(".workflow.toml".into(), format!("{POLICY}{DELIVERY}"))])?;
        ours.risk = "high";
    }
    make_parents(plan, [&mut ours, &mut theirs])?;
    // Waiting for the network is steady, and slow to repeat.
    let runs = |latency| {
        (
            latency,
            options.repetitions(if latency == 0 { repetitions } else { 1 }),
        )
    };
    interleave(
        &options
            .latencies()
            .into_iter()
            .map(runs)
            .collect::<Vec<_>>(),
        |side: Side, pass: Pass| match side {
            Side::Ours => live(&world, plan, &mut ours, pass),
            Side::Theirs => live(&world, plan, &mut theirs, pass),
        },
    )
}

fn figures(series: &[Series; 2], latencies: &[u64], step: Step) -> Row {
    let at = |pass| {
        series
            .each_ref()
            .map(|side| side.median(pass, &[step.name()]))
    };
    let timed = latencies
        .iter()
        .map(|&latency| at(Pass::Timed { latency }))
        .flat_map(|[ours, theirs]| times(ours, theirs));
    let [ours, theirs] = at(Pass::Probe);
    let (spawns, trips) = (
        format!("{} / {}", ours.spawns, theirs.spawns),
        format!("{} / {}", ours.trips, theirs.trips),
    );
    timed
        .chain([
            spawns,
            trips,
            megabytes(ours.peak_kib),
            ours.bytes.to_string(),
        ])
        .collect()
}
