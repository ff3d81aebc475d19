//! A new worktree on the latest trunk.

use anyhow::Result;

use super::Target;
use crate::fixtures::{Change, start_line};
use crate::measure::{Contest, Pass, Side, Turn, interleave, measure};
use crate::options::Options;
use crate::report::Row;
use crate::repository::Size;
use crate::shell::Shell;
use crate::world::World;

const AGAINST: &str = "`git fetch`, `wt switch --create`";
pub const USUAL: Target = Target {
    name: "start-usual",
    against: AGAINST,
    ratio: 0.33,
};
pub const FIRST: Target = Target {
    name: "start-first",
    against: AGAINST,
    ratio: 1.0,
};

struct Start<'a> {
    world: &'a World,
    name: &'static str,
    /// One for each side, so that each has trunk's news to fetch. None stay for a first start.
    clones: Vec<Shell>,
    is_first: bool,
}

impl Contest for Start<'_> {
    fn prepare(&mut self) -> Result<()> {
        if self.is_first || self.clones.is_empty() {
            let fresh = || {
                self.world
                    .clone_as(&format!("clone-{}", self.world.number()))
            };
            self.clones = vec![fresh()?, fresh()?];
            self.world.warm(&self.clones)?;
            if !self.is_first {
                self.clones[Side::Ours as usize].workflow("admin spare")?;
            }
        }
        self.world.move_trunk()
    }

    fn turn(&mut self, side: Side, pass: Pass) -> Result<Turn> {
        let (world, clone, number) = (self.world, &self.clones[side as usize], self.world.number());
        let (cost, worktree) = measure(world, pass, |meter| match side {
            Side::Ours => Ok(Change::of_subtask(
                world,
                number,
                &meter.workflow(clone, &start_line(number))?,
            )?
            .worktree),
            Side::Theirs => {
                meter.run(clone, "git fetch origin")?;
                meter.run(
                    clone,
                    &format!("wt switch --create change-{number} --base origin/main"),
                )?;
                Ok(clone.at(format!("{}.change-{number}", clone.dir.display())))
            }
        })?;
        world.require_at(&worktree, "main")?;
        Ok(vec![(self.name, cost)])
    }
}

fn compare(options: &Options, size: Size, target: &Target, repetitions: usize) -> Result<Vec<Row>> {
    let world = World::new(options, target.name, size)?;
    let contest = Start {
        world: &world,
        name: target.name,
        clones: Vec::new(),
        is_first: target.name == FIRST.name,
    };
    Ok(vec![target.only_row(
        size,
        &interleave(&[(0, options.repetitions(repetitions))], contest)?,
    )])
}

pub fn usual(options: &Options, size: Size) -> Result<Vec<Row>> {
    compare(options, size, &USUAL, 5)
}

pub fn first(options: &Options, size: Size) -> Result<Vec<Row>> {
    compare(options, size, &FIRST, 3)
}
