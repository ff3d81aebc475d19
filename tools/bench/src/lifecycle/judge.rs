//! What each step must leave behind, whoever played it. A step that failed or did nothing must not look fast.

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::Step::{self, *};
use super::{COMMENT, Plan, REPLY};
use crate::fixtures::Change;
use crate::world::World;

pub struct Scene<'a> {
    pub world: &'a World,
    pub plan: &'a Plan,
    pub change: &'a Change,
    pub parent: Option<&'a Change>,
    /// GitHub, before the step.
    pub before: Value,
    pub told: String,
}

fn rows<'a>(github: &'a Value, table: &str) -> impl Iterator<Item = &'a Value> {
    github[table]
        .as_object()
        .into_iter()
        .flat_map(|rows| rows.values())
}

impl Scene<'_> {
    pub fn verify(&self, step: Step) -> Result<()> {
        let (
            world,
            Change {
                branch, worktree, ..
            },
        ) = (self.world, self.change);
        match step {
            Start => world.require_at(worktree, "main"),
            // That workflow's check counts shows when it publishes.
            Check | CheckAgain | CheckEdit => self.require(!self.told.is_empty(), "a result"),
            Open | Update | SyncMoved | Unstack => self.require_published("main"),
            Stack => self.require_published(&self.parent.context("no parent")?.branch),
            Status | Overview => {
                self.require_told(&format!("/pull/{}\"", world.pull(branch)?["number"]))
            }
            Show => {
                let listed = self
                    .told
                    .matches("[C]")
                    .count()
                    .max(self.told.matches("\"thread-").count());
                self.require(listed >= self.plan.threads, "every thread")?;
                self.require_told(&format!("+++ b/{}", self.change.new_file()))?;
                if self.plan.steps.contains(&Comment) {
                    self.require_told(COMMENT)
                } else {
                    Ok(())
                }
            }
            Comment => self.require_one_more("comments", |it| {
                it["text"]["body"].to_string().contains(COMMENT)
            }),
            Reply => self.require_one_more("comments", |it| {
                it["text"]["body"].to_string().contains(REPLY)
            }),
            Resolve => self.require_one_more("threads", |thread| !thread["resolved_by"].is_null()),
            SyncIdle | Advance => self.require(
                world.github()?["branches"] == self.before["branches"],
                "no push",
            ),
            Audit => self.require_told(&world.origin.commit(branch)?),
            Doctor => self.require_told("human"),
            Ready => self.require(
                world.pull(branch)?["draft"] == false,
                "a pull request that is ready",
            ),
            Approve => {
                self.require(
                    world.pull(branch)?["merge_commit"] == world.trunk()?,
                    "a merge",
                )?;
                world
                    .origin
                    .commit(&format!("main:{}", self.change.new_file()))?;
                self.require_tidied()
            }
            Deploy | Release => {
                self.require_one_more("comments", |it| !it["place"]["commit"].is_null())
            }
            Discard => {
                self.require(
                    !world.pull(branch)?["closed"].is_null(),
                    "a closed pull request",
                )?;
                self.require_tidied()
            }
            Restore => self.require(
                worktree.dir.join(self.change.new_file()).exists(),
                "the files back",
            ),
        }
    }

    fn require(&self, holds: bool, expected: &str) -> Result<()> {
        ensure!(
            holds,
            "expected {expected}; the result was {:.2000}",
            self.told
        );
        Ok(())
    }

    fn require_told(&self, text: &str) -> Result<()> {
        self.require(self.told.contains(text), text)
    }

    fn require_one_more(&self, table: &str, counts: fn(&Value) -> bool) -> Result<()> {
        let count = |github| rows(github, table).filter(|row| counts(row)).count();
        self.require(
            count(&self.world.github()?) == count(&self.before) + 1,
            &format!("one more in {table}"),
        )
    }

    /// The pull request holds the worktree's files, on the tip of `base`, and no other change.
    fn require_published(&self, base: &str) -> Result<()> {
        let Change {
            branch, worktree, ..
        } = self.change;
        self.world.require_based_on(branch, base)?;
        self.world.require_at(worktree, branch)?;
        let files = self
            .world
            .origin
            .run(&format!("git diff --name-only {base} {branch}"))?;
        self.require(
            files.lines().count() == 2 + self.plan.megabytes,
            &format!("only its own files, not {files}"),
        )
    }

    fn require_tidied(&self) -> Result<()> {
        let is_gone =
            !self.change.worktree.dir.exists() && !self.world.has_branch(&self.change.branch)?;
        self.require(is_gone, "no worktree and no branch")
    }
}
