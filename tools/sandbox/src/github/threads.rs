//! Review threads: comments on a file or a line of the diff.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::account::Account;
use super::error::{Error, Result};
use super::model::{Place, ids_where, row, row_mut};
use super::reviews::ReviewState;
use super::{Hub, check_comment, diff};

/// GitHub shows, and accepts comments on, this many unchanged lines around a change.
const CONTEXT_LINES: u32 = 3;

#[derive(Serialize, Deserialize)]
pub struct Thread {
    pub pull: u64,
    pub path: String,
    pub line: Option<u64>,
    /// Nothing for a thread on a whole file.
    pub original_line: Option<u64>,
    pub original_commit: String,
    pub on_old_side: bool,
    pub outdated: bool,
    pub resolved_by: Option<Account>,
    pub comments: Vec<u64>,
}

impl Thread {
    pub fn subject_type(&self) -> &'static str {
        if self.original_line.is_some() {
            "LINE"
        } else {
            "FILE"
        }
    }

    pub fn side(&self) -> &'static str {
        if self.on_old_side { "LEFT" } else { "RIGHT" }
    }

    fn follow(&mut self, patches: &BTreeMap<String, String>) {
        let Some(patch) = patches
            .get(&self.path)
            .filter(|_| !self.outdated && !self.on_old_side)
        else {
            return;
        };
        self.line = self
            .line
            .and_then(|line| diff::follow_line(&diff::hunks(patch), line));
        self.outdated = self.line.is_none();
    }
}

pub struct NewThread<'a> {
    pub path: &'a str,
    pub line: Option<u64>,
    pub on_old_side: bool,
    pub body: &'a str,
}

impl Hub {
    pub fn threads_of(&self, number: u64) -> Vec<u64> {
        let visible = |thread: &Thread| thread.comments.iter().any(|id| !self.is_hidden_draft(*id));
        ids_where(&self.model.threads, |thread| {
            thread.pull == number && visible(thread)
        })
    }

    pub fn comments_of_thread(&self, thread: &Thread) -> Vec<u64> {
        thread
            .comments
            .iter()
            .copied()
            .filter(|id| !self.is_hidden_draft(*id))
            .collect()
    }

    /// Whether a comment is part of someone else's pending review.
    pub fn is_hidden_draft(&self, comment: u64) -> bool {
        match self
            .model
            .comments
            .get(&comment)
            .map(|comment| &comment.place)
        {
            Some(Place::Thread { review, .. }) => self.visible_review(*review).is_err(),
            _ => false,
        }
    }

    /// Publishes a thread at once, in an empty review of its own. Returns the thread.
    pub fn start_thread(
        &mut self,
        number: u64,
        commit: Option<&str>,
        new: &NewThread,
    ) -> Result<u64> {
        self.refuse_second_review(number)?;
        let commit = self.reviewed_commit(number, commit)?;
        self.check_thread(number, &commit, new)?;
        let review = self.insert_review(number, ReviewState::Commented, &commit, "");
        self.insert_thread(review, new)
    }

    /// Adds a thread to the actor's pending review, starting one if need be. Returns the thread.
    pub fn draft_thread(&mut self, number: u64, new: &NewThread) -> Result<u64> {
        let head = self.reviewed_commit(number, None)?;
        self.check_thread(number, &head, new)?;
        let pending = self.pending_review(number);
        let review =
            pending.unwrap_or_else(|| self.insert_review(number, ReviewState::Pending, &head, ""));
        self.insert_thread(review, new)
    }

    /// Publishes many threads on the first lines that the pull request shows. Returns the threads.
    pub fn fill_with_threads(
        &mut self,
        number: u64,
        bodies: impl Iterator<Item = String>,
    ) -> Result<Vec<u64>> {
        self.refuse_second_review(number)?;
        let head = self.reviewed_commit(number, None)?;
        let patches = self.shown_patches(number, &head)?;
        let (path, patch) = patches
            .first_key_value()
            .ok_or_else(|| Error::invalid("No file is changed"))?;
        let line = diff::hunks(patch)
            .into_iter()
            .find_map(|mut hunk| hunk.new.next());
        let add = |body: String| {
            let review = self.insert_review(number, ReviewState::Commented, &head, "");
            self.insert_thread(
                review,
                &NewThread {
                    path,
                    line,
                    on_old_side: false,
                    body: &body,
                },
            )
        };
        bodies.map(add).collect()
    }

    /// Replies as GraphQL does: the comment silently joins the actor's pending review, if there is one.
    pub fn reply(&mut self, thread: u64, body: &str) -> Result<u64> {
        check_comment(body)?;
        let number = row(&self.model.threads, thread)?.pull;
        let head = self.reviewed_commit(number, None)?;
        let pending = self.pending_review(number);
        let review = pending
            .unwrap_or_else(|| self.insert_review(number, ReviewState::Commented, &head, ""));
        self.append_to_thread(thread, review, body)
    }

    /// Replies as REST does: to a thread's first comment, and never during a pending review.
    pub fn reply_to_comment(&mut self, number: u64, comment: u64, body: &str) -> Result<u64> {
        let starts =
            |thread: &Thread| thread.pull == number && thread.comments.first() == Some(&comment);
        let thread = ids_where(&self.model.threads, starts).pop();
        let thread = thread.ok_or_else(|| Error::not_found("Parent comment not found"))?;
        self.refuse_second_review(number)?;
        self.reply(thread, body)
    }

    pub fn set_resolved(&mut self, id: u64, resolved: bool) -> Result<()> {
        self.require_write()?;
        let thread = row_mut(&mut self.model.threads, id)?;
        thread.resolved_by = resolved.then(|| thread.resolved_by.unwrap_or(self.actor));
        Ok(())
    }

    pub(super) fn move_threads(&mut self, number: u64, before: &str, after: &str) -> Result<()> {
        let mut threads = self
            .model
            .threads
            .values_mut()
            .filter(|thread| thread.pull == number)
            .peekable();
        if threads.peek().is_some() {
            let patches = self.origin.patches(before, after, 0)?;
            threads.for_each(|thread| thread.follow(&patches));
        }
        Ok(())
    }

    pub(super) fn check_thread(&self, number: u64, commit: &str, new: &NewThread) -> Result<()> {
        check_comment(new.body)?;
        let patches = self.shown_patches(number, commit)?;
        let patch = patches.get(new.path);
        let patch = patch.ok_or_else(|| {
            Error::invalid("pull_request_review_thread.path could not be resolved")
        })?;
        let mut shown = diff::hunks(patch)
            .into_iter()
            .map(|hunk| if new.on_old_side { hunk.old } else { hunk.new });
        if new
            .line
            .is_some_and(|line| !shown.any(|lines| lines.contains(&line)))
        {
            return Err(Error::invalid(
                "pull_request_review_thread.line must be part of the diff",
            ));
        }
        Ok(())
    }

    pub(super) fn insert_thread(&mut self, review_id: u64, new: &NewThread) -> Result<u64> {
        let review = row(&self.model.reviews, review_id)?;
        let mut thread = Thread {
            pull: review.pull,
            path: new.path.into(),
            line: new.line,
            original_line: new.line,
            original_commit: review.commit.clone(),
            on_old_side: new.on_old_side,
            outdated: false,
            resolved_by: None,
            comments: Vec::new(),
        };
        let head = &self.model.pull(review.pull)?.head_oid;
        if review.commit != *head {
            thread.follow(&self.origin.patches(&review.commit, head, 0)?);
        }
        let id = self.model.new_id();
        self.model.threads.insert(id, thread);
        self.append_to_thread(id, review_id, new.body)?;
        Ok(id)
    }

    fn append_to_thread(&mut self, thread: u64, review: u64, body: &str) -> Result<u64> {
        let comment = self.add_comment(Place::Thread { thread, review }, body)?;
        row_mut(&mut self.model.threads, thread)?
            .comments
            .push(comment);
        Ok(comment)
    }

    fn shown_patches(&self, number: u64, commit: &str) -> Result<BTreeMap<String, String>> {
        let base = &self.model.pull(number)?.base_oid;
        let fork = self.origin.merge_base(base, commit)?;
        self.origin
            .patches(fork.as_ref().unwrap_or(base), commit, CONTEXT_LINES)
    }
}
