//! The merge queue of main: each entry is squashed on those ahead of it, and lands when CI passes there.

use serde::{Deserialize, Serialize};

use super::checks::Outcome;
use super::error::{Error, Result};
use super::merging::Merge;
use super::model::Stamp;
use super::pulls::Change;
use super::{Hub, TRUNK};

pub const QUEUE_PREFIX: &str = "gh-readonly-queue/";

#[derive(Clone, Serialize, Deserialize)]
pub struct QueueEntry {
    pub pull: u64,
    pub enqueued: Stamp,
    pub group: Option<MergeGroup>,
}

/// The commit that CI tests and that then becomes main.
#[derive(Clone, Serialize, Deserialize)]
pub struct MergeGroup {
    pub branch: String,
    pub base: String,
    pub commit: String,
}

impl Hub {
    /// Counts from zero.
    pub fn queue_position(&self, number: u64) -> Option<usize> {
        self.model
            .queue
            .iter()
            .position(|entry| entry.pull == number)
    }

    pub fn enqueue(&mut self, number: u64, expected_head: Option<&str>) -> Result<()> {
        self.require_write()?;
        let pull = self.model.pull(number)?;
        if !self.model.settings.queues(&pull.base) {
            return Err(Error::invalid(format!(
                "No merge queue found for branch '{}'",
                pull.base
            )));
        }
        if self.queue_position(number).is_some() {
            return Err(Error::invalid("Pull request is already in the queue"));
        }
        self.require_mergeable(pull, expected_head)?;
        let enqueued = self.model.stamp(self.actor);
        self.model.queue.push(QueueEntry {
            pull: number,
            enqueued,
            group: None,
        });
        self.record(number, Change::AddedToMergeQueue)
    }

    /// Returns the position that the entry had, and the entry.
    pub fn dequeue(&mut self, number: u64) -> Result<(usize, QueueEntry)> {
        self.require_write()?;
        let position = self
            .queue_position(number)
            .ok_or_else(|| Error::invalid("Pull request is not in the queue"))?;
        let entry = self.model.queue[position].clone();
        self.leave_queue(number, "manual")?;
        Ok((position, entry))
    }

    pub fn entry_state(&self, entry: &QueueEntry) -> &'static str {
        match entry
            .group
            .as_ref()
            .map(|group| self.verdict(&group.commit))
        {
            None => "QUEUED",
            Some(Outcome::Success) => "MERGEABLE",
            Some(Outcome::Failure) => "UNMERGEABLE",
            Some(Outcome::Pending | Outcome::Queued) => "AWAITING_CHECKS",
        }
    }

    /// Does nothing if the pull request is not queued.
    pub(super) fn leave_queue(&mut self, number: u64, reason: &str) -> Result<()> {
        let Some(position) = self.queue_position(number) else {
            return Ok(());
        };
        let group = self.model.queue.remove(position).group;
        if let Some(group) = &group {
            self.write_branch(&group.branch, None)?;
        }
        let commit = group.map(|group| group.commit);
        self.record(
            number,
            Change::RemovedFromMergeQueue {
                reason: reason.into(),
                commit,
            },
        )
    }

    pub(super) fn advance_queue(&mut self) -> Result<()> {
        while self.step_queue()? {}
        Ok(())
    }

    /// Builds, ejects or lands one entry. Returns whether there was anything to do.
    fn step_queue(&mut self) -> Result<bool> {
        let Ok(mut base) = self.tip(TRUNK) else {
            return Ok(false);
        };
        for (position, entry) in self.model.queue.clone().into_iter().enumerate() {
            let (number, enqueuer) = (entry.pull, entry.enqueued.by);
            let current = entry
                .group
                .filter(|group| group.base == base)
                .map(|group| group.commit);
            match current.map(|commit| (self.verdict(&commit), commit)) {
                _ if !self.model.settings.merge_queue => {
                    self.leave_queue(number, "queue_cleared")?
                }
                None => self.acting_as(enqueuer, |hub| hub.build_group(position, &base))?,
                Some((Outcome::Failure, _)) => {
                    self.acting_as(enqueuer, |hub| hub.leave_queue(number, "failed_checks"))?
                }
                Some((Outcome::Success, commit)) if position == 0 => {
                    // This fails only when a push has just moved main; the entry is rebuilt once that is seen.
                    return Ok(self
                        .acting_as(enqueuer, |hub| hub.land(number, &commit))
                        .is_ok());
                }
                Some((_, commit)) => {
                    base = commit;
                    continue;
                }
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn build_group(&mut self, position: usize, base: &str) -> Result<()> {
        let number = self.model.queue[position].pull;
        if let Some(stale) = self.model.queue[position].group.take() {
            self.write_branch(&stale.branch, None)?;
        }
        let Some(commit) = self.create_group_commit(number, base)? else {
            return self.leave_queue(number, "merge_conflict");
        };
        // Built twice within a second, a group has the same id; what CI said of the first no longer counts.
        self.model.checks.retain(|_, check| check.commit != commit);
        let branch = format!("{QUEUE_PREFIX}{TRUNK}/pr-{number}-{base}");
        let group = MergeGroup {
            branch: branch.clone(),
            base: base.into(),
            commit: commit.clone(),
        };
        self.model.queue[position].group = Some(group);
        self.write_branch(&branch, Some(&commit))
    }

    /// Returns `None` if the pull request conflicts with `base`.
    fn create_group_commit(&self, number: u64, base: &str) -> Result<Option<String>> {
        let pull = self.model.pull(number)?;
        if !self.model.settings.queue_rebases {
            return self.squash_commit(pull, base, &Merge::default());
        }
        let mut tip = base.to_owned();
        for commit in &pull.commits {
            let Some(tree) = self.origin.merged_tree(base, &commit.oid)? else {
                return Ok(None);
            };
            let message = self.origin.details(&commit.oid)?.message;
            tip = self.origin.commit(&tree, &[&tip], pull.author, &message)?;
        }
        Ok(Some(tip))
    }

    /// The required checks decide; where none is required, whatever has been reported does.
    fn verdict(&self, commit: &str) -> Outcome {
        let required = &self.model.settings.required_checks;
        let outcomes = required
            .iter()
            .map(|name| self.outcome_of(commit, name).unwrap_or(Outcome::Pending));
        outcomes
            .max()
            .or_else(|| self.rollup(commit))
            .unwrap_or(Outcome::Pending)
    }
}
