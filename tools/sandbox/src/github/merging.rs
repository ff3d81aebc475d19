//! Whether a pull request may merge, and the commits that merging makes.

use super::checks::Outcome;
use super::error::{Error, Kind, Result};
use super::pulls::{Change, Pull};
use super::reviews::ReviewState;
use super::{Hub, OWNER, TRUNK};

const HEAD_MODIFIED: &str = "Head branch was modified. Review and try the merge again.";
pub const BASE_MODIFIED: &str = "Base branch was modified. Review and try the merge again.";

#[derive(Default)]
pub struct Merge<'a> {
    /// `merge` (the default), `squash` or `rebase`, in either case.
    pub method: Option<&'a str>,
    pub expected_head: Option<&'a str>,
    pub headline: Option<&'a str>,
    pub body: Option<&'a str>,
}

impl Hub {
    pub fn mergeable(&self, pull: &Pull) -> Result<&'static str> {
        let is_lagging = self.model.settings.lag_mergeable
            || self.has_moved_recently(&pull.head)
            || self.has_moved_recently(&pull.base);
        if !pull.is_open() || is_lagging {
            return Ok("UNKNOWN");
        }
        Ok(if self.conflicts(pull)? {
            "CONFLICTING"
        } else {
            "MERGEABLE"
        })
    }

    pub fn merge_state(&self, pull: &Pull) -> Result<&'static str> {
        Ok(match self.mergeable(pull)? {
            "UNKNOWN" => "UNKNOWN",
            "CONFLICTING" => "DIRTY",
            _ if pull.draft => "DRAFT",
            _ if let Some(violation) = self.find_violation(pull)? => violation.merge_state,
            _ if self
                .rollup(&pull.head_oid)
                .is_some_and(|outcome| outcome != Outcome::Success) =>
            {
                "UNSTABLE"
            }
            _ => "CLEAN",
        })
    }

    /// Null where the base requires no reviews, even after an approval.
    pub fn review_decision(&self, pull: &Pull) -> Option<&'static str> {
        let required = self.model.settings.approvals_required_on(&pull.base);
        let needs_last_push_approval = self.needs_last_push_approval(pull);
        if required == 0 && !needs_last_push_approval {
            return None;
        }
        let opinions = self.latest_opinions(pull.number, true);
        let count = |state| {
            opinions
                .iter()
                .filter(|id| self.model.reviews[*id].state == state)
                .count()
        };
        Some(if count(ReviewState::ChangesRequested) > 0 {
            "CHANGES_REQUESTED"
        } else if count(ReviewState::Approved) >= required && !needs_last_push_approval {
            "APPROVED"
        } else {
            "REVIEW_REQUIRED"
        })
    }

    /// Returns the commit that landed.
    pub fn merge_pull(&mut self, number: u64, merge: &Merge) -> Result<String> {
        self.require_write()?;
        let pull = self.model.pull(number)?;
        if self.model.settings.queues(&pull.base) {
            return Err(not_mergeable(
                "Changes must be made through the merge queue",
            ));
        }
        self.require_mergeable(pull, merge.expected_head)?;
        if self.has_moved_recently(&pull.base) {
            return Err(not_mergeable(BASE_MODIFIED));
        }
        let requires_author = pull.base == TRUNK
            && self.model.settings.require_signatures
            && !self.can_bypass_rules();
        let base = self.tip(&pull.base)?;
        let commit = match merge.method.unwrap_or("merge").to_lowercase().as_str() {
            "squash" if requires_author && self.actor != pull.author => {
                return Err(not_mergeable("Commits must have verified signatures."));
            }
            "squash" => self.squash_commit(pull, &base, merge)?,
            "merge" => self.merge_commit(pull, &base, merge)?,
            "rebase" => {
                return Err(not_mergeable(
                    "Rebase merges are not allowed on this repository.",
                ));
            }
            other => return Err(Error::invalid(format!("{other} is not a merge method"))),
        };
        let commit = commit.ok_or_else(|| not_mergeable("Pull Request is not mergeable"))?;
        self.land(number, &commit)?;
        Ok(commit)
    }

    /// GitHub's "Update branch": merges the base into the head.
    pub fn update_pull_branch(&mut self, number: u64, expected_head: Option<&str>) -> Result<()> {
        self.require_write()?;
        let pull = self.model.pull(number)?;
        if !pull.is_open() {
            return Err(Error::invalid("Pull request is closed"));
        }
        let (base, head, branch) = (
            self.tip(&pull.base)?,
            self.tip(&pull.head)?,
            pull.head.clone(),
        );
        if expected_head.is_some_and(|expected| expected != head) {
            return Err(Error::invalid(
                "expected head sha didn't match current head ref.",
            ));
        }
        if let Some(reason) = self.push_refusal(&branch, || false) {
            return Err(Error::invalid(reason));
        }
        if self.origin.is_ancestor(&base, &head)? {
            return Err(Error::invalid(
                "There are no new commits on the base branch.",
            ));
        }
        let tree = self.origin.merged_tree(&base, &head)?;
        let tree = tree.ok_or_else(|| Error::invalid("merge conflict between base and head"))?;
        let message = format!("Merge branch '{}' into {branch}\n", pull.base);
        let commit = self
            .origin
            .commit(&tree, &[&head, &base], self.actor, &message)?;
        self.write_branch(&branch, Some(&commit))
    }

    /// What both a merge and the queue insist on. Only a direct merge can bypass the rules.
    pub(super) fn require_mergeable(&self, pull: &Pull, expected_head: Option<&str>) -> Result<()> {
        if !pull.is_open() {
            return Err(not_mergeable("Pull Request is not mergeable"));
        }
        if self.model.settings.native_stack.contains(&pull.number) {
            return Err(Error::forbidden(
                "This pull request is part of a stack and must be merged with it.",
            ));
        }
        if pull.draft {
            return Err(not_mergeable("Pull Request is still a draft"));
        }
        if expected_head.is_some_and(|expected| expected != pull.head_oid)
            || self.tip(&pull.head)? != pull.head_oid
        {
            return Err(Error::new(Kind::Conflict, HEAD_MODIFIED));
        }
        if self.conflicts(pull)? {
            return Err(not_mergeable("Pull Request is not mergeable"));
        }
        if self.can_bypass_rules() && !self.model.settings.queues(&pull.base) {
            return Ok(());
        }
        self.find_violation(pull)?
            .map_or(Ok(()), |violation| Err(not_mergeable(violation.message)))
    }

    /// Nothing if the pull request conflicts with `base`.
    pub(super) fn squash_commit(
        &self,
        pull: &Pull,
        base: &str,
        merge: &Merge,
    ) -> Result<Option<String>> {
        let Some(tree) = self.origin.merged_tree(base, &pull.head_oid)? else {
            return Ok(None);
        };
        let headline = format!("{} (#{})", pull.title, pull.number);
        let message = message(
            merge.headline.unwrap_or(&headline),
            merge.body.unwrap_or(&pull.body),
        );
        self.origin
            .commit(&tree, &[base], pull.author, &message)
            .map(Some)
    }

    pub(super) fn land(&mut self, number: u64, commit: &str) -> Result<()> {
        let base = self.model.pull(number)?.base.clone();
        let old = self.swap_branch(&base, Some(commit));
        let old = old.map_err(|_| not_mergeable(BASE_MODIFIED))?;
        self.mark_merged(number, commit)?;
        self.branch_changed(&base, old.as_deref())?;
        if base == TRUNK {
            let said = format!(
                "{}\n{}",
                self.model.pull(number)?.body,
                self.origin.details(commit)?.message
            );
            self.close_issues_named_in(&said)?;
        }
        if self.model.settings.delete_branch_on_merge {
            self.retire_head_branch(number)?;
        }
        Ok(())
    }

    pub(super) fn mark_merged(&mut self, number: u64, commit: &str) -> Result<()> {
        self.leave_queue(number, "merged")?;
        let pull = self.model.pull_mut(number)?;
        pull.merge_commit = Some(commit.into());
        let into = pull.base.clone();
        self.record(
            number,
            Change::Merged {
                commit: commit.into(),
                into,
            },
        )?;
        self.mark_closed(number)
    }

    /// Unlike a deletion by hand, which closes them, this hands the children on to the merged one's base.
    fn retire_head_branch(&mut self, number: u64) -> Result<()> {
        let pull = self.model.pull(number)?;
        let (head, base) = (pull.head.clone(), pull.base.clone());
        if head == TRUNK || !self.model.open_pulls(|other| other.head == head).is_empty() {
            return Ok(());
        }
        for child in self.model.open_pulls(|other| other.base == head) {
            let event = Change::AutomaticBaseChangeSucceeded {
                from: head.clone(),
                to: base.clone(),
            };
            self.change_base(child, &base, event)?;
        }
        // A push that overtook the merge keeps the branch, and the merge stands.
        match self.swap_branch(&head, None) {
            Ok(old) => self.branch_changed(&head, old.as_deref()),
            Err(_) => Ok(()),
        }
    }

    fn merge_commit(&self, pull: &Pull, base: &str, merge: &Merge) -> Result<Option<String>> {
        let Some(tree) = self.origin.merged_tree(base, &pull.head_oid)? else {
            return Ok(None);
        };
        let headline = format!(
            "Merge pull request #{} from {OWNER}/{}",
            pull.number, pull.head
        );
        let message = message(
            merge.headline.unwrap_or(&headline),
            merge.body.unwrap_or(&pull.title),
        );
        self.origin
            .commit(&tree, &[base, &pull.head_oid], self.actor, &message)
            .map(Some)
    }

    fn conflicts(&self, pull: &Pull) -> Result<bool> {
        Ok(self
            .origin
            .merged_tree(&self.tip(&pull.base)?, &pull.head_oid)?
            .is_none())
    }
}

fn message(headline: &str, body: &str) -> String {
    format!(
        "{}\n",
        format!("{headline}\n\n{body}").replace('\0', "").trim_end()
    )
}

fn not_mergeable(message: impl Into<String>) -> Error {
    Error::new(Kind::NotMergeable, message)
}
