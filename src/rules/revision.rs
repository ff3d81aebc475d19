//! A revision identifies the change under review together with the pull request's body.

use super::body::compute_body_digest;
use super::error::RulesError;
use crate::messages::Result;
use crate::model::records::{PublishedChange, Subtask};
use crate::model::{Digest, Oid, Revision, SubtaskId};

const EXTERNAL_HASH_LENGTH: usize = 7;

/// Returns the last published revision, with a hash suffix if an external push or an edit of
/// `body` has happened since. `body` is `None` if the pull request could not be read.
pub fn get_current_revision(
    record: &Subtask,
    published: &PublishedChange,
    body: Option<&str>,
) -> Option<Revision> {
    let last_revision = record.revisions.last()?;
    let edited_body_digest = body
        .map(compute_body_digest)
        .filter(|digest| *digest != last_revision.body_digest);
    if published.external_head.is_none() && edited_body_digest.is_none() {
        return Some(Revision::new(last_revision.number, None));
    }
    let external_digest = Digest::from_parts([
        published.external_head.as_ref().map_or("", Oid::as_str),
        edited_body_digest.as_ref().map_or("", Digest::as_str),
    ]);
    let external_hash = &external_digest.as_str()[..EXTERNAL_HASH_LENGTH];
    Some(Revision::new(last_revision.number, Some(external_hash)))
}

/// Fails with `RulesError::StaleRevision` unless the two revisions are equal.
pub fn require_revision(
    expected_revision: &Revision,
    current_revision: &Revision,
    subtask_argument: Option<&SubtaskId>,
) -> Result<()> {
    if expected_revision == current_revision {
        return Ok(());
    }
    let error = RulesError::StaleRevision {
        expected_revision: expected_revision.clone(),
        current_revision: current_revision.clone(),
        subtask_argument: subtask_argument.cloned(),
    };
    Err(error.into())
}

#[cfg(test)]
mod tests;
