//! Status, a repeated check, and a whole lifecycle.

use anyhow::{Result, ensure};
use serde_json::Value;

use super::{Outcome, Target};
use crate::fixtures;
use crate::lifecycle::{ByHand, ONE_ROUND, Plan, Product, Step, live};
use crate::measure::{Pass, Side, interleave, measure};
use crate::options::Options;
use crate::report::Row;
use crate::repository::Size;
use crate::world::World;

const LISTING: &str = "`wt list`, `gh pr list`";
pub const STATUS: [Target; 2] = [
    Target {
        name: "status-10",
        against: LISTING,
        ratio: 0.5,
    },
    Target {
        name: "status-50",
        against: LISTING,
        ratio: 0.5,
    },
];
pub const CHECK: Target = Target {
    name: "check-again",
    against: "`git status`",
    ratio: 1.5,
};
pub const LIFECYCLE: Target = Target {
    name: "task-to-merged",
    against: "git and gh by hand, at 100 ms",
    ratio: 0.5,
};

/// Both sides list the very same worktrees.
pub fn status(options: &Options, size: Size) -> Result<Vec<Row>> {
    let (mut rows, mut shared) = (Vec::new(), None);
    for (target, count) in STATUS
        .iter()
        .zip([10, 50])
        .filter(|(target, _)| options.wants(target.name))
    {
        // The larger crowd grows from the smaller, unless each is to be kept.
        let earlier = shared.take().filter(|_| !options.keep);
        let world =
            &*shared.insert(earlier.map_or_else(|| World::reused(options, target.name, size), Ok)?);
        fixtures::crowd(world, count)?;
        let pulls = world.github()?["pulls"]
            .as_object()
            .map_or(0, |pulls| pulls.len());
        let series = interleave(&[(0, options.repetitions(5))], |side: Side, pass: Pass| {
            let (cost, found) = measure(world, pass, |meter| match side {
                Side::Ours => {
                    let listed = &meter.workflow(&world.agent, "status")?["subtasks"];
                    let edited = count_of(listed, |it| it["unpublished_changes"] == true);
                    Ok((edited, count_of(listed, |it| it["review"].is_object())))
                }
                Side::Theirs => {
                    let listed: Value =
                        serde_json::from_str(&meter.run(&world.agent, "wt list --format=json")?)?;
                    let pulls: Value =
                        serde_json::from_str(&meter.run(&world.agent, &ByHand::list_pulls())?)?;
                    Ok((
                        count_of(&listed["items"], |it| {
                            it["worktree"]["changes"]["modified"] == true
                        }),
                        count_of(&pulls, |_| true),
                    ))
                }
            })?;
            ensure!(
                found == (count, pulls),
                "found {found:?} edited worktrees and PRs, not {:?}",
                (count, pulls)
            );
            Ok(vec![(target.name, cost)])
        })?;
        rows.push(target.only_row(size, &series));
    }
    Ok(rows)
}

fn count_of(list: &Value, counts: fn(&Value) -> bool) -> usize {
    list.as_array()
        .into_iter()
        .flatten()
        .filter(|entry| counts(entry))
        .count()
}

/// Both sides look at the same worktree, which has a pull request and checked edits beyond it.
pub fn check_again(options: &Options, size: Size) -> Result<Vec<Row>> {
    let world = World::new(options, CHECK.name, size)?;
    let change = fixtures::draft_subtask(&world, None)?;
    change.edit(&world)?;
    world.warm([&change.worktree])?;
    let checked = change.worktree.workflow("check")?;
    let series = interleave(&[(0, options.repetitions(31))], |side: Side, pass: Pass| {
        let (cost, is_right) = measure(&world, pass, |meter| match side {
            Side::Ours => Ok(meter.workflow(&change.worktree, "check")?["next"] == checked["next"]),
            Side::Theirs => Ok(meter
                .run(&change.worktree, "git status")?
                .contains(&change.new_file())),
        })?;
        ensure!(is_right, "the edits were not seen");
        Ok(vec![(CHECK.name, cost)])
    })?;
    Ok(vec![CHECK.only_row(size, &series)])
}

pub fn lifecycle(options: &Options, size: Size) -> Result<Vec<Row>> {
    const LATENCY: u64 = 100;
    let (world, plan) = (
        World::new(options, LIFECYCLE.name, size)?,
        Plan::of(ONE_ROUND),
    );
    let (mut ours, mut theirs) = (Product::new(&world, None)?, ByHand::new(&world)?);
    let series = interleave(
        &[(LATENCY, options.repetitions(3))],
        |side: Side, pass: Pass| match side {
            Side::Ours => live(&world, &plan, &mut ours, pass),
            Side::Theirs => live(&world, &plan, &mut theirs, pass),
        },
    )?;
    let names_without = |others: &[Step]| -> Vec<_> {
        ONE_ROUND
            .iter()
            .filter(|step| !others.contains(step))
            .map(|step| step.name())
            .collect()
    };
    let mut row = LIFECYCLE.row(
        size,
        Outcome {
            series: &series,
            jobs: &names_without(&[Step::Comment]),
            latency: LATENCY,
        },
    );
    let read_by_agent = series[0]
        .median(
            Pass::Probe,
            &names_without(&[Step::Comment, Step::Ready, Step::Approve]),
        )
        .bytes;
    row.last_mut()
        .into_iter()
        .for_each(|bytes| *bytes += &format!("; the agent reads {read_by_agent}"));
    Ok(vec![row])
}
