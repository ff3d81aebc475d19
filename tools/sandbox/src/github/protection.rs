//! The rules that protect trunk, and who may bypass them.

use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::checks::Outcome;
use super::error::Result;
use super::pulls::Pull;
use super::reviews::{Review, ReviewState};
use super::{Hub, TRUNK};

/// The check that reports code scanning results.
const CODE_SCANNING_CHECK: &str = "CodeQL";

/// The mechanism that enforces the rules.
#[derive(Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Protection {
    /// A ruleset, which applies to every account's merges
    #[default]
    Ruleset,
    /// A ruleset whose bypass list has the admin
    RulesetBypass,
    /// Classic branch protection, which an admin's merge bypasses
    Classic,
}

/// A rule that a pull request does not satisfy.
pub struct Violation {
    /// The pull request's `mergeStateStatus`.
    pub merge_state: &'static str,
    pub message: String,
}

impl Violation {
    fn new(merge_state: &'static str, message: impl Into<String>) -> Self {
        Self {
            merge_state,
            message: message.into(),
        }
    }
}

impl Hub {
    pub fn can_bypass_rules(&self) -> bool {
        self.model.settings.protection != Protection::Ruleset && self.actor.is_admin()
    }

    /// Whether trunk's rules need an approval of the last push, by another account than its pusher, and have none.
    pub(super) fn needs_last_push_approval(&self, pull: &Pull) -> bool {
        if pull.base != TRUNK || !self.model.settings.require_last_push_approval {
            return false;
        }
        let bookkeeping = &self.model.bookkeeping;
        let pusher = bookkeeping.pushers.get(&pull.head).copied();
        let push_time = bookkeeping.push_times.get(&pull.head).copied();
        let approves_last_push = |review: &Review| {
            review.state == ReviewState::Approved
                && Some(review.text.author) != pusher
                && review.submitted_at > push_time
        };
        !self
            .latest_opinions(pull.number, true)
            .iter()
            .any(|id| approves_last_push(&self.model.reviews[id]))
    }

    pub(super) fn find_violation(&self, pull: &Pull) -> Result<Option<Violation>> {
        if pull.base != TRUNK {
            return Ok(None);
        }
        let settings = &self.model.settings;
        if settings.require_up_to_date
            && !settings.merge_queue
            && !self.origin.is_ancestor(&self.tip(TRUNK)?, &pull.head_oid)?
        {
            let message = "Head branch is not up to date with the base branch.";
            return Ok(Some(Violation::new("BEHIND", message)));
        }
        let message = if let Some(message) = self.describe_missing_review(pull) {
            message
        } else if settings.require_conversation_resolution && self.has_unresolved_thread(pull) {
            "A conversation must be resolved before this pull request can be merged.".into()
        } else if settings.require_signatures && self.has_unsigned_commit(pull)? {
            "Commits must have verified signatures.".into()
        } else if settings.require_code_scanning
            && self.outcome_of(&pull.head_oid, CODE_SCANNING_CHECK) != Some(Outcome::Success)
        {
            let message =
                format!("Code scanning is waiting for results from {CODE_SCANNING_CHECK}.");
            // A bypass actor has been reported not to read BLOCKED.
            if settings.protection == Protection::RulesetBypass && self.can_bypass_rules() {
                return Ok(Some(Violation::new("UNSTABLE", message)));
            }
            message
        } else {
            return Ok(self.find_check_violation(pull));
        };
        Ok(Some(Violation::new("BLOCKED", message)))
    }

    fn describe_missing_review(&self, pull: &Pull) -> Option<String> {
        match self.review_decision(pull)? {
            "APPROVED" => None,
            "CHANGES_REQUESTED" => {
                Some("Changes were requested by reviewers with write access.".into())
            }
            _ if self.needs_last_push_approval(pull) => {
                Some("New changes require approval from someone other than the last pusher.".into())
            }
            _ => Some(format!(
                "At least {} approving review is required by reviewers with write access.",
                self.model.settings.required_approvals
            )),
        }
    }

    fn has_unresolved_thread(&self, pull: &Pull) -> bool {
        self.threads_of(pull.number)
            .iter()
            .any(|id| self.model.threads[id].resolved_by.is_none())
    }

    fn has_unsigned_commit(&self, pull: &Pull) -> Result<bool> {
        for commit in &pull.commits {
            if !self.is_commit_signed(&commit.oid)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// The sandbox has no keys, so every signature counts as verified.
    pub fn is_commit_signed(&self, oid: &str) -> Result<bool> {
        let object = self.origin.run(&["cat-file", "commit", oid])?;
        let mut headers = object.lines().take_while(|line| !line.is_empty());
        Ok(headers.any(|header| header.starts_with("gpgsig")))
    }

    fn find_check_violation(&self, pull: &Pull) -> Option<Violation> {
        // An admin has been reported to read UNSTABLE while required checks were pending.
        let merge_state = if self.can_bypass_rules() {
            "UNSTABLE"
        } else {
            "BLOCKED"
        };
        let required_checks = self.model.settings.checks_required_on(&pull.base);
        required_checks.iter().find_map(|name| {
            let state = match self.outcome_of(&pull.head_oid, name) {
                Some(Outcome::Success) => return None,
                Some(Outcome::Failure) => "failing",
                Some(Outcome::Pending | Outcome::Queued) => "in progress",
                None => "expected",
            };
            let message = format!("Required status check \"{name}\" is {state}.");
            Some(Violation::new(merge_state, message))
        })
    }
}
