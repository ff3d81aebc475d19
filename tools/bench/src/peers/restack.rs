//! Following trunk: one branch, and a stack whose bottom was squashed.

use std::collections::VecDeque;

use anyhow::{Result, ensure};

use super::{Outcome, Target};
use crate::fixtures::{self, Change};
use crate::lifecycle::ByHand;
use crate::measure::{Contest, Pass, Side, Turn, interleave, measure};
use crate::options::Options;
use crate::report::Row;
use crate::repository::Size;
use crate::shell::Shell;
use crate::world::World;

pub const SYNC: Target = Target {
    name: "sync",
    against: "fetch, `gh pr view`, `git machete update`, push",
    ratio: 0.5,
};
const TRAVERSE: &str = "`gh pr list`, `git machete traverse`, retarget, delete";
pub const STACK: [Target; 2] = [
    Target {
        name: "stack-pulls",
        against: TRAVERSE,
        ratio: 0.25,
    },
    Target {
        name: "stack-worktrees",
        against: TRAVERSE,
        ratio: 0.75,
    },
];
const DEPTH: usize = 10;

/// Tells git-machete that each branch builds on the one before.
fn write_layout<'a>(clone: &Shell, stack: impl IntoIterator<Item = &'a Change>) -> Result<()> {
    let branches = ["main"]
        .into_iter()
        .chain(stack.into_iter().map(|change| change.branch.as_str()));
    let layout: String = branches
        .enumerate()
        .map(|(depth, branch)| format!("{}{branch}\n", "  ".repeat(depth)))
        .collect();
    Ok(std::fs::write(clone.dir.join(".git/machete"), layout)?)
}

struct Sync<'a> {
    world: &'a World,
    changes: [Change; 2],
}

impl Contest for Sync<'_> {
    fn prepare(&mut self) -> Result<()> {
        self.world.move_trunk()?;
        self.world
            .warm(self.changes.iter().map(|change| &change.worktree))
    }

    fn turn(&mut self, side: Side, pass: Pass) -> Result<Turn> {
        let (
            world,
            Change {
                branch, worktree, ..
            },
        ) = (self.world, &self.changes[side as usize]);
        let view = ByHand::view_pull(&world.pull(branch)?["number"]);
        let (cost, ()) = measure(world, pass, |meter| match side {
            Side::Ours => meter.workflow(worktree, "sync").map(drop),
            Side::Theirs => [
                "git fetch origin main:main",
                &view,
                "git machete update -n",
                "git push --force-with-lease",
            ]
            .into_iter()
            .try_for_each(|line| meter.run(worktree, line).map(drop)),
        })?;
        world.require_based_on(branch, "main")?;
        world.require_at(worktree, branch)?;
        Ok(vec![(SYNC.name, cost)])
    }
}

pub fn sync(options: &Options, size: Size) -> Result<Vec<Row>> {
    let world = World::new(options, SYNC.name, size)?;
    let clone = world.clone_as("machete")?;
    let changes = [
        fixtures::draft_subtask(&world, None)?,
        fixtures::draft_by_hand(&world, &clone, "main")?,
    ];
    write_layout(&clone, [&changes[Side::Theirs as usize]])?;
    Ok(vec![SYNC.only_row(
        size,
        &interleave(
            &[(0, options.repetitions(5))],
            Sync {
                world: &world,
                changes,
            },
        )?,
    )])
}

/// A stack for each side. After every squash a new change on top makes it ten deep again.
struct Stacks<'a> {
    world: &'a World,
    /// The peer's one checkout.
    clone: Shell,
    stacks: [VecDeque<Change>; 2],
}

impl Contest for Stacks<'_> {
    fn prepare(&mut self) -> Result<()> {
        let (world, [ours, theirs]) = (self.world, &mut self.stacks);
        while ours.len() < DEPTH {
            ours.push_back(fixtures::draft_subtask(world, ours.back())?);
            let base = theirs.back().map_or("main", |top| &top.branch);
            theirs.push_back(fixtures::draft_by_hand(world, &self.clone, base)?);
        }
        write_layout(&self.clone, &*theirs)?;
        // The peer's goes first: git-machete recognises a squash by its tree, unless told to search at more cost.
        for bottom in [&theirs[0], &ours[0]] {
            let pull = &world.pull(&bottom.branch)?["number"];
            world.human.run(&format!("gh pr ready {pull}"))?;
            world.human.run(&format!("gh pr merge --squash {pull}"))?;
        }
        world.warm(
            ours.iter()
                .map(|change| &change.worktree)
                .chain([&self.clone]),
        )
    }

    fn turn(&mut self, side: Side, pass: Pass) -> Result<Turn> {
        let (world, clone, stack) = (self.world, &self.clone, &mut self.stacks[side as usize]);
        let squashed = stack
            .remove(0)
            .map(|change| change.branch)
            .unwrap_or_default();
        let retarget = ByHand::retarget(&world.pull(&stack[0].branch)?["number"], "main");
        let (restacking, ()) = measure(world, pass, |meter| match side {
            Side::Ours => meter.workflow(&world.agent, "admin advance").map(drop),
            Side::Theirs => {
                let traverse = "git machete traverse --fetch --start-from=first-root --yes";
                [
                    &ByHand::list_pulls(),
                    traverse,
                    &retarget,
                    &format!("git push origin --delete {squashed}"),
                ]
                .into_iter()
                .try_for_each(|line| meter.run(clone, line).map(drop))
            }
        })?;
        ensure!(!world.has_branch(&squashed)?, "{squashed} was not deleted");
        let mut base = "main";
        for Change { branch, .. } in &*stack {
            world.require_based_on(branch, base)?;
            let files = world
                .origin
                .run(&format!("git diff --name-only {base} {branch}"))?;
            ensure!(
                files.lines().count() == 2,
                "{branch} holds more or less than its own change: {files}"
            );
            base = branch;
        }
        let mut turn = vec![("restack", restacking)];
        if let Side::Ours = side {
            let (following, ()) = measure(world, pass, |meter| {
                stack
                    .iter()
                    .try_for_each(|change| meter.workflow(&change.worktree, "sync").map(drop))
            })?;
            stack
                .iter()
                .try_for_each(|change| world.require_at(&change.worktree, &change.branch))?;
            turn.push(("follow", following));
        }
        Ok(turn)
    }
}

pub fn stack(options: &Options, size: Size) -> Result<Vec<Row>> {
    let world = World::new(options, "stack", size)?;
    let contest = Stacks {
        world: &world,
        clone: world.clone_as("machete")?,
        stacks: Default::default(),
    };
    let series = &interleave(&[(0, options.repetitions(3))], contest)?;
    let jobs: [&[&str]; 2] = [&["restack"], &["restack", "follow"]];
    Ok(STACK
        .iter()
        .zip(jobs)
        .map(|(target, jobs)| {
            target.row(
                size,
                Outcome {
                    series,
                    jobs,
                    latency: 0,
                },
            )
        })
        .collect())
}
