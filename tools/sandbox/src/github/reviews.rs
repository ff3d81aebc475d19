//! Reviews: pending, submitted, edited and dismissed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::error::{Error, Result};
use super::model::{Place, Text, ids_where, row, row_mut};
use super::pulls::Change;
use super::threads::NewThread;
use super::time::Time;
use super::{Hub, TRUNK, check_body};

#[derive(Serialize, Deserialize)]
pub struct Review {
    pub pull: u64,
    pub state: ReviewState,
    pub commit: String,
    pub submitted_at: Option<Time>,
    pub text: Text,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum ReviewState {
    Pending,
    Commented,
    Approved,
    ChangesRequested,
    Dismissed,
}

impl ReviewState {
    /// The state that submitting with `event` gives; without one a review stays pending.
    pub fn after(event: Option<&str>) -> Result<Self> {
        match event {
            None => Ok(Self::Pending),
            Some("COMMENT") => Ok(Self::Commented),
            Some("APPROVE") => Ok(Self::Approved),
            Some("REQUEST_CHANGES") => Ok(Self::ChangesRequested),
            Some(other) => Err(Error::invalid(format!(
                "{other} is not a valid review event"
            ))),
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Pending => "PENDING",
            Self::Commented => "COMMENTED",
            Self::Approved => "APPROVED",
            Self::ChangesRequested => "CHANGES_REQUESTED",
            Self::Dismissed => "DISMISSED",
        }
    }
}

pub struct NewReview<'a> {
    pub state: ReviewState,
    pub body: &'a str,
    pub commit: Option<&'a str>,
    pub threads: Vec<NewThread<'a>>,
}

impl Hub {
    /// A pending review is visible to its author only.
    pub fn can_see_review(&self, review: &Review) -> bool {
        review.state != ReviewState::Pending || review.text.author == self.actor
    }

    pub fn reviews_of(&self, number: u64) -> Vec<u64> {
        ids_where(&self.model.reviews, |review| {
            review.pull == number && self.can_see_review(review)
        })
    }

    pub fn pending_review(&self, number: u64) -> Option<u64> {
        self.reviews_of(number)
            .into_iter()
            .find(|id| self.model.reviews[id].state == ReviewState::Pending)
    }

    /// Each account's last approval or request for changes, unless that was dismissed.
    pub fn latest_opinions(&self, number: u64, writers_only: bool) -> Vec<u64> {
        let mut opinions = self.latest_reviews(number, |review| {
            review.state != ReviewState::Commented
                && (review.text.author.can_write() || !writers_only)
        });
        opinions.retain(|id| self.model.reviews[id].state != ReviewState::Dismissed);
        opinions
    }

    /// Each account's last submitted review among those wanted.
    pub fn latest_reviews(&self, number: u64, wanted: impl Fn(&Review) -> bool) -> Vec<u64> {
        let submitted = |review: &Review| {
            review.pull == number && review.submitted_at.is_some() && wanted(review)
        };
        let ids = ids_where(&self.model.reviews, submitted).into_iter();
        let by_author: BTreeMap<_, _> = ids
            .map(|id| (self.model.reviews[&id].text.author, id))
            .collect();
        let mut latest: Vec<_> = by_author.into_values().collect();
        latest.sort_unstable();
        latest
    }

    pub fn add_review(&mut self, number: u64, new: &NewReview) -> Result<u64> {
        self.refuse_second_review(number)?;
        self.check_verdict(number, new.state, new.body, !new.threads.is_empty())?;
        let commit = self.reviewed_commit(number, new.commit)?;
        new.threads
            .iter()
            .try_for_each(|thread| self.check_thread(number, &commit, thread))?;
        let review = self.insert_review(number, new.state, &commit, new.body);
        for thread in &new.threads {
            self.insert_thread(review, thread)?;
        }
        Ok(review)
    }

    pub fn submit_review(&mut self, id: u64, state: ReviewState, body: Option<&str>) -> Result<()> {
        let review = self.visible_review(id)?;
        if review.state != ReviewState::Pending || state == ReviewState::Pending {
            return Err(Error::invalid("Could not submit the pull request review."));
        }
        let body = body.unwrap_or(&review.text.body).to_string();
        self.check_verdict(
            review.pull,
            state,
            &body,
            !self.comments_of_review(id).is_empty(),
        )?;
        let now = self.model.tick();
        let review = row_mut(&mut self.model.reviews, id)?;
        (review.state, review.submitted_at, review.text.body) = (state, Some(now), body);
        Ok(())
    }

    pub fn delete_pending_review(&mut self, id: u64) -> Result<()> {
        if self.visible_review(id)?.state != ReviewState::Pending {
            return Err(Error::invalid(
                "Can not delete a non-pending pull request review",
            ));
        }
        self.comments_of_review(id)
            .into_iter()
            .try_for_each(|comment| self.delete_comment(comment))?;
        self.model.reviews.remove(&id);
        Ok(())
    }

    pub fn dismiss_review(&mut self, id: u64, message: &str) -> Result<()> {
        self.require_write()?;
        match self.visible_review(id)?.state {
            ReviewState::Approved | ReviewState::ChangesRequested => {
                self.mark_dismissed(id, Some(message))
            }
            other => {
                let state = other.name().to_lowercase();
                Err(Error::invalid(format!(
                    "Can not dismiss a {state} pull request review"
                )))
            }
        }
    }

    pub fn visible_review(&self, id: u64) -> Result<&Review> {
        let review = self
            .model
            .reviews
            .get(&id)
            .filter(|review| self.can_see_review(review));
        review.ok_or_else(|| Error::not_found("Not Found"))
    }

    pub fn comments_of_review(&self, id: u64) -> Vec<u64> {
        ids_where(
            &self.model.comments,
            |comment| matches!(comment.place, Place::Thread { review, .. } if review == id),
        )
    }

    pub(super) fn dismiss_stale_approvals(
        &mut self,
        number: u64,
        message: Option<&str>,
    ) -> Result<()> {
        let pull = self.model.pull(number)?;
        if !(self.model.settings.dismiss_stale_approvals && pull.base == TRUNK && pull.is_open()) {
            return Ok(());
        }
        let approves =
            |review: &Review| review.pull == number && review.state == ReviewState::Approved;
        ids_where(&self.model.reviews, approves)
            .into_iter()
            .try_for_each(|id| self.mark_dismissed(id, message))
    }

    pub(super) fn refuse_second_review(&self, number: u64) -> Result<()> {
        match self.pending_review(number) {
            Some(_) => Err(Error::invalid(
                "User can only have one pending review per pull request",
            )),
            None => Ok(()),
        }
    }

    /// The head, unless the caller names another commit that the pull request has or once had.
    pub(super) fn reviewed_commit(&self, number: u64, named: Option<&str>) -> Result<String> {
        let pull = self.model.pull(number)?;
        let Some(oid) = named else {
            return Ok(pull.head_oid.clone());
        };
        let mut changes = pull.events.iter().map(|event| &event.change);
        let was_head = changes.any(
            |change| matches!(change, Change::HeadRefForcePushed { before, .. } if before == oid),
        );
        if was_head || pull.commits.iter().any(|commit| commit.oid == oid) {
            return Ok(oid.into());
        }
        Err(Error::invalid(
            "The commitOID is not part of the pull request",
        ))
    }

    pub(super) fn insert_review(
        &mut self,
        pull: u64,
        state: ReviewState,
        commit: &str,
        body: &str,
    ) -> u64 {
        let (id, text) = (self.model.new_id(), self.model.new_text(self.actor, body));
        let submitted_at = (state != ReviewState::Pending).then_some(text.created_at);
        self.model.reviews.insert(
            id,
            Review {
                pull,
                state,
                commit: commit.into(),
                submitted_at,
                text,
            },
        );
        id
    }

    fn check_verdict(
        &self,
        number: u64,
        state: ReviewState,
        body: &str,
        has_comments: bool,
    ) -> Result<()> {
        check_body(body)?;
        let is_author = self.model.pull(number)?.author == self.actor;
        match state {
            ReviewState::Approved if is_author => Err(Error::invalid(
                "Review Can not approve your own pull request",
            )),
            ReviewState::ChangesRequested if is_author => Err(Error::invalid(
                "Review Can not request changes on your own pull request",
            )),
            ReviewState::Commented | ReviewState::ChangesRequested
                if body.trim().is_empty() && !has_comments =>
            {
                Err(Error::invalid(
                    "Review You need to leave a comment indicating the requested changes.",
                ))
            }
            _ => Ok(()),
        }
    }

    fn mark_dismissed(&mut self, id: u64, message: Option<&str>) -> Result<()> {
        let was = std::mem::replace(
            &mut row_mut(&mut self.model.reviews, id)?.state,
            ReviewState::Dismissed,
        );
        let number = row(&self.model.reviews, id)?.pull;
        self.record(
            number,
            Change::ReviewDismissed {
                review: id,
                was,
                message: message.map(String::from),
            },
        )
    }
}
