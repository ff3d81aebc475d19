//! What happens when a branch is created, moved or deleted, and which pushes are refused.

use std::collections::BTreeSet;

use super::account::Account;
use super::checks::{Report, Suite};
use super::error::{Error, Result};
use super::pulls::Change;
use super::queue::QUEUE_PREFIX;
use super::{Hub, TRUNK};

impl Hub {
    pub fn tip(&self, branch: &str) -> Result<String> {
        let tip = self.model.branches.get(branch).cloned();
        tip.ok_or_else(|| Error::invalid("Reference does not exist"))
    }

    /// The commit that a branch name, tag or commit id stands for.
    pub fn commit_named(&self, name: &str) -> Result<String> {
        if let Some(tip) = self.model.branches.get(name) {
            return Ok(tip.clone());
        }
        if self.model.suites.contains_key(name) {
            return Ok(name.into());
        }
        let found = self.origin.resolve(&format!("{name}^{{commit}}"))?;
        found
            .map(|(oid, _)| oid)
            .ok_or_else(|| Error::invalid(format!("No commit found for SHA: {name}")))
    }

    /// Takes in the pushes made since the model was stored. Returns whether there were any.
    pub(super) fn catch_up(&mut self) -> Result<bool> {
        let now = self.origin.branches(&self.model.branches);
        if now == self.model.branches {
            return Ok(false);
        }
        let before = std::mem::replace(&mut self.model.branches, now.clone());
        let names = before.keys().chain(now.keys());
        let changed: BTreeSet<_> = names
            .filter(|name| before.get(*name) != now.get(*name))
            .collect();
        // Heads go first, so that a push of a whole stack is judged by where every branch ended up.
        for name in &changed {
            self.as_pusher_of(name, |hub| hub.head_branch_changed(name))?;
        }
        for name in &changed {
            self.as_pusher_of(name, |hub| {
                hub.base_branch_changed(name, before.get(*name).map(String::as_str))
            })?;
        }
        Ok(true)
    }

    /// Updates the pull requests whose heads have stopped lagging. Returns whether there were any.
    pub(super) fn update_lagging_heads(&mut self) -> Result<bool> {
        let numbers = self.model.open_pulls(|pull| {
            self.model.branches.get(&pull.head) != Some(&pull.head_oid)
                && !self.is_head_lagging(&pull.head)
        });
        for &number in &numbers {
            let branch = self.model.pull(number)?.head.clone();
            self.as_pusher_of(&branch, |hub| hub.follow_head(number))?;
        }
        Ok(!numbers.is_empty())
    }

    pub fn end_lag(&mut self) -> Result<()> {
        self.update_lagging_heads().map(drop)
    }

    fn is_head_lagging(&self, branch: &str) -> bool {
        self.model.settings.lag_head || self.has_moved_recently(branch)
    }

    /// Whether `branch` moved less than `lag_ms` ago.
    pub(super) fn has_moved_recently(&self, branch: &str) -> bool {
        let push_time = self.model.bookkeeping.push_times.get(branch);
        push_time.is_some_and(|time| time.get_elapsed_ms() < self.model.settings.lag_ms)
    }

    /// Changes a branch on GitHub's own side, as a merge does.
    pub(super) fn write_branch(&mut self, name: &str, new: Option<&str>) -> Result<()> {
        let old = self.swap_branch(name, new)?;
        self.branch_changed(name, old.as_deref())
    }

    /// The first half of `write_branch`, for callers that record something before the consequences follow.
    pub(super) fn swap_branch(&mut self, name: &str, new: Option<&str>) -> Result<Option<String>> {
        self.origin
            .update_branch(name, self.model.branches.get(name).map(String::as_str), new)?;
        self.model
            .bookkeeping
            .pushers
            .insert(name.into(), self.actor);
        Ok(match new {
            Some(new) => self.model.branches.insert(name.into(), new.into()),
            None => self.model.branches.remove(name),
        })
    }

    pub(super) fn branch_changed(&mut self, name: &str, old: Option<&str>) -> Result<()> {
        self.head_branch_changed(name)?;
        self.base_branch_changed(name, old)
    }

    pub fn delete_branch(&mut self, name: &str) -> Result<()> {
        self.require_write()?;
        self.tip(name)?;
        if name == TRUNK {
            return Err(Error::invalid("Cannot delete the default branch"));
        }
        if let Some(reason) = self.push_refusal(name, || false) {
            return Err(Error::invalid(reason));
        }
        self.write_branch(name, None)
    }

    /// Why the actor may not push to a branch. The admin may bypass the rules on main, except on force pushes.
    pub fn push_refusal(
        &self,
        branch: &str,
        is_forced: impl FnOnce() -> bool,
    ) -> Option<&'static str> {
        let settings = &self.model.settings;
        let mut queued = self
            .model
            .queue
            .iter()
            .filter_map(|entry| self.model.pulls.get(&entry.pull));
        if queued.any(|pull| pull.head == branch) {
            Some(
                "A pull request for this branch has been added to a merge queue. Branches that are queued for \
                 merging cannot be updated. To modify this branch, dequeue the associated pull request.",
            )
        } else if branch.starts_with(QUEUE_PREFIX) {
            Some("Cannot update a read-only branch of the merge queue.")
        } else if (settings.forbid_force_push || settings.protects(branch)) && is_forced() {
            Some("Cannot force-push to this branch")
        } else if settings.protects(branch) && !self.actor.is_admin() {
            Some("Changes must be made through a pull request.")
        } else {
            None
        }
    }

    fn as_pusher_of(
        &mut self,
        branch: &str,
        act: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let pusher = self
            .model
            .bookkeeping
            .pushers
            .get(branch)
            .copied()
            .unwrap_or(Account::Human);
        self.acting_as(pusher, act)
    }

    pub(super) fn acting_as(
        &mut self,
        account: Account,
        act: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<()> {
        let caller = std::mem::replace(&mut self.actor, account);
        let outcome = act(self);
        self.actor = caller;
        outcome
    }

    fn head_branch_changed(&mut self, name: &str) -> Result<()> {
        let pulls = self.model.open_pulls(|pull| pull.head == name);
        let Ok(tip) = self.tip(name) else {
            return pulls
                .into_iter()
                .try_for_each(|number| self.mark_closed(number));
        };
        let push_time = self.model.tick();
        self.model
            .bookkeeping
            .push_times
            .insert(name.into(), push_time);
        if !self.is_head_lagging(name) {
            pulls
                .into_iter()
                .try_for_each(|number| self.follow_head(number))?;
        }
        if !self.model.suites.contains_key(&tip) {
            let at = self.model.tick();
            self.model.suites.insert(
                tip.clone(),
                Suite {
                    branch: name.into(),
                    at,
                },
            );
        }
        if let Some(outcome) = self.model.settings.auto_ci
            && self.latest_checks(&tip).is_empty()
        {
            self.report_check(&tip, Report::named("build", outcome));
        }
        Ok(())
    }

    fn base_branch_changed(&mut self, name: &str, old: Option<&str>) -> Result<()> {
        let pulls = self.model.open_pulls(|pull| pull.base == name);
        let Ok(tip) = self.tip(name) else {
            for number in pulls {
                self.record(number, Change::BaseRefDeleted { name: name.into() })?;
                self.mark_closed(number)?;
            }
            return Ok(());
        };
        let Some(old) = old.filter(|_| !pulls.is_empty()) else {
            return Ok(());
        };
        // Two calls to git spare one for each of the many pull requests that the move does not concern.
        let gained: BTreeSet<_> = self
            .origin
            .commits_between(old, &tip)?
            .into_iter()
            .collect();
        let rewritten = !self.origin.is_ancestor(old, &tip)?;
        for number in pulls {
            if rewritten
                || self
                    .model
                    .pull(number)?
                    .commits
                    .iter()
                    .any(|commit| gained.contains(&commit.oid))
            {
                self.compare_with_base(number)?;
            }
        }
        Ok(())
    }

    pub(super) fn follow_head(&mut self, number: u64) -> Result<()> {
        let pull = self.model.pull(number)?;
        let (before, after) = (pull.head_oid.clone(), self.tip(&pull.head)?);
        if before == after {
            return Ok(());
        }
        self.leave_queue(number, "head_changed")?;
        self.model.pull_mut(number)?.head_oid = after.clone();
        self.origin.set_pull_ref(number, &after)?;
        self.compare_with_base(number)?;
        if !self.origin.is_ancestor(&before, &after)? {
            // GitHub has been seen to do this, so a review's commit proves nothing after a force push.
            for review in self
                .model
                .reviews
                .values_mut()
                .filter(|review| review.pull == number)
            {
                review.commit = after.clone();
            }
            self.record(
                number,
                Change::HeadRefForcePushed {
                    before: before.clone(),
                    after: after.clone(),
                },
            )?;
        }
        self.move_threads(number, &before, &after)?;
        self.dismiss_stale_approvals(number, None)
    }
}
