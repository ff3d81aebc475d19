//! Pull requests: opening, editing, closing, and their timeline.

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::error::{Error, Result};
use super::model::Stamp;
use super::reviews::ReviewState;
use super::time::Time;
use super::{Hub, OWNER, check_body, check_title};

#[derive(Serialize, Deserialize)]
pub struct Pull {
    pub id: u64,
    pub number: u64,
    pub title: String,
    pub body: String,
    pub author: Account,
    pub created_at: Time,
    pub updated_at: Time,
    pub edited: Option<Stamp>,
    pub draft: bool,
    pub head: String,
    pub head_oid: String,
    pub base: String,
    /// The base's tip when the two were last compared. As on GitHub, it does not follow the branch.
    pub base_oid: String,
    pub commits: Vec<PushedCommit>,
    pub closed: Option<Stamp>,
    pub merge_commit: Option<String>,
    pub labels: Vec<u64>,
    #[serde(default)]
    pub requested_reviewers: std::collections::BTreeSet<Account>,
    pub events: Vec<Event>,
}

#[derive(Serialize, Deserialize)]
pub struct PushedCommit {
    pub oid: String,
    pub at: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Event {
    pub stamp: Stamp,
    pub change: Change,
}

#[derive(Serialize, Deserialize)]
pub enum Change {
    HeadRefForcePushed {
        before: String,
        after: String,
    },
    BaseRefChanged {
        from: String,
        to: String,
    },
    AutomaticBaseChangeSucceeded {
        from: String,
        to: String,
    },
    BaseRefDeleted {
        name: String,
    },
    ReadyForReview,
    ConvertToDraft,
    Labeled(u64),
    Unlabeled(u64),
    Closed,
    Reopened,
    Merged {
        commit: String,
        into: String,
    },
    ReviewDismissed {
        review: u64,
        was: ReviewState,
        message: Option<String>,
    },
    AddedToMergeQueue,
    RemovedFromMergeQueue {
        reason: String,
        commit: Option<String>,
    },
}

pub struct NewPull<'a> {
    pub title: &'a str,
    pub body: &'a str,
    pub head: &'a str,
    pub base: &'a str,
    pub draft: bool,
}

pub struct PullEdit<'a> {
    pub title: Option<&'a str>,
    pub body: Option<&'a str>,
    pub base: Option<&'a str>,
    pub open: Option<bool>,
}

impl Pull {
    pub fn is_open(&self) -> bool {
        self.closed.is_none()
    }

    pub fn merged(&self) -> Option<Stamp> {
        self.closed.filter(|_| self.merge_commit.is_some())
    }

    pub fn state(&self) -> &'static str {
        match (self.closed, &self.merge_commit) {
            (None, _) => "OPEN",
            (Some(_), None) => "CLOSED",
            (Some(_), Some(_)) => "MERGED",
        }
    }
}

impl Hub {
    pub fn create_pull(&mut self, new: &NewPull) -> Result<u64> {
        self.require_write()?;
        check_title(new.title)?;
        check_body(new.body)?;
        let (head, base) = (
            new.head
                .strip_prefix(&format!("{OWNER}:"))
                .unwrap_or(new.head),
            new.base,
        );
        let empty = format!("No commits between {base} and {head}");
        let no_branch = |side: &str| {
            let blank = "Head sha can't be blank, Base sha can't be blank";
            Error::invalid(format!("{blank}, {empty}, {side} ref must be a branch"))
        };
        let head_oid = self.tip(head).map_err(|_| no_branch("Head"))?;
        let base_oid = self.tip(base).map_err(|_| no_branch("Base"))?;
        self.refuse_duplicate(head, base)?;
        match self.origin.merge_base(&head_oid, &base_oid)? {
            None => {
                return Err(Error::invalid(format!(
                    "The {head} branch has no history in common with {base}"
                )));
            }
            Some(shared) if shared == head_oid => return Err(Error::invalid(empty)),
            Some(_) => {}
        }
        let (number, now) = (self.model.next_number(), self.model.tick());
        self.origin.set_pull_ref(number, &head_oid)?;
        let pull = Pull {
            id: self.model.new_id(),
            number,
            title: new.title.trim().into(),
            body: new.body.into(),
            author: self.actor,
            created_at: now,
            updated_at: now,
            edited: None,
            draft: new.draft,
            head: head.into(),
            head_oid,
            base: base.into(),
            base_oid,
            commits: Vec::new(),
            closed: None,
            merge_commit: None,
            labels: Vec::new(),
            requested_reviewers: Default::default(),
            events: Vec::new(),
        };
        self.model.pulls.insert(number, pull);
        self.compare_with_base(number)?;
        Ok(number)
    }

    pub fn edit_pull(&mut self, number: u64, edit: &PullEdit) -> Result<()> {
        self.require_write()?;
        edit.title.map(check_title).transpose()?;
        edit.body.map(check_body).transpose()?;
        let pull = self.model.pull(number)?;
        let change_of_state = edit.open.filter(|open| *open != pull.is_open());
        if let Some(base) = edit.base.filter(|base| *base != pull.base) {
            self.retarget(number, base)?;
        }
        match change_of_state {
            Some(true) => self.reopen_pull(number)?,
            Some(false) => self.close_pull(number)?,
            None => {}
        }
        let stamp = self.model.stamp(self.actor);
        let pull = self.model.pull_mut(number)?;
        pull.updated_at = stamp.at;
        if let Some(title) = edit.title {
            pull.title = title.trim().into();
        }
        if let Some(body) = edit.body.filter(|body| *body != pull.body) {
            pull.body = body.into();
            pull.edited = Some(stamp);
        }
        Ok(())
    }

    pub fn close_pull(&mut self, number: u64) -> Result<()> {
        self.require_write()?;
        match self.model.pull(number)? {
            pull if pull.merged().is_some() => Err(Error::invalid(
                "Could not close the pull request: it is merged.",
            )),
            pull if pull.is_open() => self.mark_closed(number),
            _ => Ok(()),
        }
    }

    pub fn reopen_pull(&mut self, number: u64) -> Result<()> {
        self.require_write()?;
        let pull = self.model.pull(number)?;
        let refuse = |why: String| Error::invalid(format!("state cannot be changed. {why}"));
        if pull.is_open() {
            return Ok(());
        }
        if pull.merged().is_some() {
            return Err(refuse("The pull request has been merged.".into()));
        }
        let tip = |branch: &str| {
            self.tip(branch)
                .map_err(|_| refuse(format!("The {branch} branch has been deleted.")))
        };
        let (base, head) = (tip(&pull.base)?, tip(&pull.head)?);
        if !self.origin.is_ancestor(&pull.head_oid, &head)? {
            return Err(refuse(format!(
                "The {} branch was force-pushed or recreated.",
                pull.head
            )));
        }
        if self.origin.is_ancestor(&head, &base)? {
            return Err(refuse("These commits are already merged.".into()));
        }
        self.refuse_duplicate(&pull.head, &pull.base)?;
        self.model.pull_mut(number)?.closed = None;
        self.record(number, Change::Reopened)?;
        self.follow_head(number)
    }

    pub fn set_draft(&mut self, number: u64, draft: bool) -> Result<()> {
        self.require_write()?;
        let pull = self.model.pull_mut(number)?;
        if !pull.is_open() {
            return Err(Error::invalid("Pull request is closed"));
        }
        if std::mem::replace(&mut pull.draft, draft) == draft {
            return Ok(());
        }
        self.leave_queue(number, "converted_to_draft")?;
        self.record(
            number,
            if draft {
                Change::ConvertToDraft
            } else {
                Change::ReadyForReview
            },
        )
    }

    pub(super) fn record(&mut self, number: u64, change: Change) -> Result<()> {
        let stamp = self.model.stamp(self.actor);
        let pull = self.model.pull_mut(number)?;
        pull.updated_at = stamp.at;
        pull.events.push(Event { stamp, change });
        Ok(())
    }

    pub(super) fn mark_closed(&mut self, number: u64) -> Result<()> {
        self.leave_queue(number, "closed")?;
        self.model.pull_mut(number)?.closed = Some(self.model.stamp(self.actor));
        self.record(number, Change::Closed)
    }

    /// Lists the commits afresh. A pull request with none left has been merged indirectly, for good.
    pub(super) fn compare_with_base(&mut self, number: u64) -> Result<()> {
        let pull = self.model.pull(number)?;
        // The base may have gone in the same push that moved the head; the pull request is about to close.
        let Ok(base_oid) = self.tip(&pull.base) else {
            return Ok(());
        };
        let oids = self.origin.commits_between(&base_oid, &pull.head_oid)?;
        if oids.is_empty() {
            let head = pull.head_oid.clone();
            return self.mark_merged(number, &head);
        }
        let now = self.model.tick();
        let pull = self.model.pull_mut(number)?;
        let first_seen = |oid: &str| {
            pull.commits
                .iter()
                .find(|known| known.oid == oid)
                .map_or(now, |known| known.at)
        };
        pull.commits = oids
            .into_iter()
            .map(|oid| PushedCommit {
                at: first_seen(&oid),
                oid,
            })
            .collect();
        pull.base_oid = base_oid;
        pull.updated_at = now;
        Ok(())
    }

    pub(super) fn change_base(&mut self, number: u64, base: &str, event: Change) -> Result<()> {
        self.model.pull_mut(number)?.base = base.into();
        self.record(number, event)?;
        self.compare_with_base(number)?;
        self.dismiss_stale_approvals(number, Some("The base branch was changed."))
    }

    fn retarget(&mut self, number: u64, base: &str) -> Result<()> {
        let pull = self.model.pull(number)?;
        if !pull.is_open() {
            return Err(Error::invalid(
                "Cannot change the base branch of a closed pull request.",
            ));
        }
        if self.model.settings.native_stack.contains(&number) {
            return Err(Error::invalid(
                "Cannot change the base branch because the pull request is part of a stack.",
            ));
        }
        if self.queue_position(number).is_some() {
            return Err(Error::invalid(
                "Cannot change the base branch of a pull request in the merge queue.",
            ));
        }
        let tip = self
            .tip(base)
            .map_err(|_| Error::invalid(format!("Proposed base branch '{base}' was not found")))?;
        if self.origin.is_ancestor(&pull.head_oid, &tip)? {
            let head = &pull.head;
            let message = format!(
                "There are no new commits between base branch '{base}' and head branch '{head}'"
            );
            return Err(Error::invalid(message));
        }
        self.refuse_duplicate(&pull.head, base)?;
        self.change_base(
            number,
            base,
            Change::BaseRefChanged {
                from: pull.base.clone(),
                to: base.into(),
            },
        )
    }

    fn refuse_duplicate(&self, head: &str, base: &str) -> Result<()> {
        if self
            .model
            .open_pulls(|pull| pull.head == head && pull.base == base)
            .is_empty()
        {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "A pull request already exists for {OWNER}:{head}."
        )))
    }
}
