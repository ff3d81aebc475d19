//! Writing, editing, hiding and deleting the text of comments and reviews.

use super::error::{Error, Result};
use super::model::{Comment, Place, Text, row, row_mut};
use super::{Hub, check_comment};

impl Hub {
    pub fn add_comment(&mut self, place: Place, body: &str) -> Result<u64> {
        check_comment(body)?;
        if let Place::Conversation(number) = place {
            self.model.require_number(number)?;
        }
        let (id, text) = (self.model.new_id(), self.model.new_text(self.actor, body));
        self.model.comments.insert(id, Comment { place, text });
        Ok(id)
    }

    /// Anyone with write access can edit anyone's comment or review; only `editor` tells.
    pub fn edit_text(&mut self, id: u64, body: &str) -> Result<()> {
        check_comment(body)?;
        let stamp = self.model.stamp(self.actor);
        let text = self.own_text(id)?;
        if text.body != body {
            (text.body, text.edited) = (body.into(), Some(stamp));
        }
        Ok(())
    }

    /// Hides a comment or review for a reason, or shows it again.
    pub fn set_minimized(&mut self, id: u64, classifier: Option<&str>) -> Result<()> {
        self.own_text(id)?.minimized_reason =
            classifier.map(|reason| reason.to_lowercase().replace('_', "-"));
        Ok(())
    }

    pub fn delete_comment(&mut self, id: u64) -> Result<()> {
        self.require_write_or_author(row(&self.model.comments, id)?.text.author)?;
        if let Some(Comment {
            place: Place::Thread { thread, .. },
            ..
        }) = self.model.comments.remove(&id)
        {
            let comments = &mut row_mut(&mut self.model.threads, thread)?.comments;
            comments.retain(|comment| *comment != id);
            if comments.is_empty() {
                self.model.threads.remove(&thread);
            }
        }
        Ok(())
    }

    pub fn comment_url(&self, id: u64) -> Result<String> {
        Ok(self.url(&match &row(&self.model.comments, id)?.place {
            Place::Conversation(number) => {
                let section = if self.model.pulls.contains_key(number) {
                    "pull"
                } else {
                    "issues"
                };
                format!("/{section}/{number}#issuecomment-{id}")
            }
            Place::Thread { thread, .. } => {
                format!(
                    "/pull/{}#discussion_r{id}",
                    row(&self.model.threads, *thread)?.pull
                )
            }
            Place::Commit(oid) => format!("/commit/{oid}#commitcomment-{id}"),
        }))
    }

    /// The text of a comment or review, if the actor may change it.
    fn own_text(&mut self, id: u64) -> Result<&mut Text> {
        let comment = self
            .model
            .comments
            .get_mut(&id)
            .map(|comment| &mut comment.text);
        match comment.or(self
            .model
            .reviews
            .get_mut(&id)
            .map(|review| &mut review.text))
        {
            Some(text) if text.author == self.actor || self.actor.can_write() => Ok(text),
            Some(_) => Err(Error::forbidden(
                "Must have write access to change another account's comment",
            )),
            None => Err(Error::not_found("Not Found")),
        }
    }
}
