//! A change's life as a list of steps, which workflow and a person by hand both play, and one judge verifies.

mod by_hand;
mod judge;
mod product;

use anyhow::{Context, Result};

pub use by_hand::ByHand;
pub use product::Product;

use crate::fixtures::Change;
use crate::measure::{Meter, Pass, Turn, measure};
use crate::repository;
use crate::world::World;

const COMMENT: &str = "Please name this constant.";
const REPLY: &str = "Named it.";

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Start,
    Check,
    CheckAgain,
    Open,
    Status,
    Overview,
    Comment,
    Show,
    CheckEdit,
    Update,
    Reply,
    Resolve,
    SyncIdle,
    SyncMoved,
    Stack,
    Unstack,
    Advance,
    Audit,
    Doctor,
    Ready,
    Approve,
    Deploy,
    Release,
    Discard,
    Restore,
}

use Step::*;

impl Step {
    pub fn name(self) -> &'static str {
        match self {
            Start => "start",
            Check => "check-first",
            CheckAgain => "check-again",
            Open => "review-open",
            Status => "status-one",
            Overview => "status-all",
            Comment => "review-comment",
            Show => "review-show",
            CheckEdit => "check-edit",
            Update => "review-update",
            Reply => "review-reply",
            Resolve => "review-resolve",
            SyncIdle => "sync-idle",
            SyncMoved => "sync-moved",
            Stack => "stack-requires",
            Unstack => "stack-clear",
            Advance => "admin-advance",
            Audit => "admin-audit",
            Doctor => "admin-doctor",
            Ready => "gate-ready",
            Approve => "gate-approve",
            Deploy => "gate-deploy",
            Release => "gate-release",
            Discard => "admin-discard",
            Restore => "admin-restore",
        }
    }

    /// Whether `self` has to be played for `wanted` to be.
    fn serves(self, wanted: Self) -> bool {
        match self {
            Start | Check | Open | Ready | Approve | Discard => true,
            Comment | Show | Resolve => matches!(wanted, Comment | Show | Reply | Resolve),
            CheckEdit | Update => matches!(wanted, CheckEdit | Update),
            Stack | Unstack => matches!(wanted, Stack | Unstack),
            Deploy | Release => matches!(wanted, Deploy | Release | Advance),
            _ => self == wanted,
        }
    }
}

pub const EVERYDAY: &[Step] = &[
    Start, Check, CheckAgain, Open, Status, Overview, Comment, Show, CheckEdit, Update, Reply,
    Resolve, Audit, SyncIdle, SyncMoved, Stack, Unstack, Advance, Ready, Approve,
];

/// From a task to trunk with one review round. `Comment` is the reviewer's part.
pub const ONE_ROUND: &[Step] = &[
    Start, Check, Open, Comment, Show, CheckEdit, Update, Reply, Resolve, Ready, Approve,
];

#[derive(Clone, Default)]
pub struct Plan {
    pub steps: Vec<Step>,
    /// Added by a reviewer once the review is open.
    pub threads: usize,
    /// Added to the change, in files of one megabyte.
    pub megabytes: usize,
}

impl Plan {
    pub fn of(steps: &[Step]) -> Self {
        Self {
            steps: steps.to_vec(),
            ..Self::default()
        }
    }

    /// Without the steps that none of `wanted` needs.
    pub fn reduced_to(mut self, wanted: &[Step]) -> Self {
        self.steps
            .retain(|step| wanted.iter().any(|wanted| step.serves(*wanted)));
        self
    }
}

pub trait Player {
    /// A published change for `Stack` to build on, made on first use.
    fn parent(&mut self) -> Result<Change>;

    fn start(&mut self, meter: &mut Meter<'_>, number: usize) -> Result<Change>;

    /// What has to happen before a step, but is no part of it.
    fn prepare(&mut self, _step: Step) -> Result<()> {
        Ok(())
    }

    /// Any step but `Start`. Returns what the player was told.
    fn play(&mut self, meter: &mut Meter<'_>, step: Step, change: &mut Change) -> Result<String>;
}

/// Before anyone's first turn: a parent made later would be nearer to trunk, and cheaper to move to.
pub fn make_parents(plan: &Plan, players: [&mut dyn Player; 2]) -> Result<()> {
    players
        .into_iter()
        .filter(|_| plan.steps.contains(&Stack))
        .try_for_each(|player| player.parent().map(drop))
}

pub fn live(world: &World, plan: &Plan, player: &mut dyn Player, pass: Pass) -> Result<Turn> {
    let parent = plan
        .steps
        .contains(&Stack)
        .then(|| player.parent())
        .transpose()?;
    world.move_trunk()?;
    let (cost, mut change) = measure(world, pass, |meter| player.start(meter, world.number()))?;
    let mut turn = vec![(Start.name(), cost)];
    for &step in &plan.steps {
        let played = (|| {
            set_the_scene(world, plan, step, &change)?;
            player.prepare(step)?;
            let before = world.github()?;
            let mut told = String::new();
            if step != Start {
                let measured = measure(world, pass, |meter| player.play(meter, step, &mut change))?;
                turn.push((step.name(), measured.0));
                told = measured.1;
            }
            judge::Scene {
                world,
                plan,
                change: &change,
                parent: parent.as_ref(),
                before,
                told,
            }
            .verify(step)?;
            if step == Open && plan.threads > 0 {
                let pull = &world.pull(&change.branch)?["number"];
                world.control("threads", &format!("{pull} {} --grade C", plan.threads))?;
            }
            anyhow::Ok(())
        })();
        played.with_context(|| format!("{} of {}", step.name(), change.branch))?;
    }
    Ok(turn)
}

fn set_the_scene(world: &World, plan: &Plan, step: Step, change: &Change) -> Result<()> {
    match step {
        Start => world.warm([&change.worktree]),
        Check => {
            for file in 0..plan.megabytes {
                let content = repository::source(change.number * 1000 + file, 25_000);
                change
                    .worktree
                    .append(&format!("notes/table-{file}.py"), &content)?;
            }
            change.edit(world)
        }
        CheckEdit => change.edit(world),
        SyncMoved => world.move_trunk(),
        _ => Ok(()),
    }
}
