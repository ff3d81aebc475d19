//! Fields of comments, reviews and review threads.

use super::args::Args;
use super::node::Node;
use super::output::{Out, page, unserved};
use crate::github::Hub;
use crate::github::error::Result;
use crate::github::model::{Place, Text, row};
use crate::github::reviews::ReviewState;

pub fn conversation(hub: &Hub, number: u64, args: Args) -> Result<Out> {
    page(
        args,
        hub.model
            .comments_at(&Place::Conversation(number))
            .into_iter()
            .map(Node::Comment),
    )
}

pub fn comment(hub: &Hub, id: u64, field: &str) -> Result<Out> {
    let comment = row(&hub.model.comments, id)?;
    Ok(match (field, &comment.place) {
        ("databaseId", _) => id.into(),
        ("fullDatabaseId", _) => id.to_string().into(),
        ("url", _) => hub.comment_url(id)?.into(),
        ("commit", Place::Commit(oid)) => Node::Commit(oid.clone()).into(),
        (_, Place::Thread { thread, review }) => {
            let thread = row(&hub.model.threads, *thread)?;
            match field {
                "state" if row(&hub.model.reviews, *review)?.state == ReviewState::Pending => {
                    "PENDING".into()
                }
                "state" => "SUBMITTED".into(),
                "path" => thread.path.as_str().into(),
                "line" => thread.line.into(),
                "originalLine" => thread.original_line.into(),
                "outdated" => thread.outdated.into(),
                "originalCommit" => Node::Commit(thread.original_commit.clone()).into(),
                "replyTo" => thread
                    .comments
                    .first()
                    .copied()
                    .filter(|first| *first != id)
                    .map(Node::Comment)
                    .into(),
                "pullRequestReview" => Node::Review(*review).into(),
                "pullRequest" => Node::Pull(thread.pull).into(),
                _ => text_field(hub, &comment.text, field)?,
            }
        }
        _ => text_field(hub, &comment.text, field)?,
    })
}

pub fn review(hub: &Hub, id: u64, field: &str, args: Args) -> Result<Out> {
    let review = row(&hub.model.reviews, id)?;
    Ok(match field {
        "fullDatabaseId" => id.to_string().into(),
        "url" => hub
            .url(&format!("/pull/{}#pullrequestreview-{id}", review.pull))
            .into(),
        "state" => review.state.name().into(),
        "authorCanPushToRepository" => review.text.author.can_write().into(),
        "submittedAt" => review.submitted_at.into(),
        "commit" => Node::Commit(review.commit.clone()).into(),
        "comments" => page(
            args,
            hub.comments_of_review(id).into_iter().map(Node::Comment),
        )?,
        "pullRequest" => Node::Pull(review.pull).into(),
        _ => text_field(hub, &review.text, field)?,
    })
}

pub fn thread(hub: &Hub, id: u64, field: &str, args: Args) -> Result<Out> {
    let thread = row(&hub.model.threads, id)?;
    let resolved = thread.resolved_by.is_some();
    Ok(match field {
        "path" => thread.path.as_str().into(),
        "line" => thread.line.into(),
        "originalLine" => thread.original_line.into(),
        "diffSide" => thread.side().into(),
        "subjectType" => thread.subject_type().into(),
        "isOutdated" => thread.outdated.into(),
        "isResolved" => resolved.into(),
        "resolvedBy" => thread.resolved_by.map(Node::User).into(),
        "viewerCanResolve" => (!resolved && hub.actor.can_write()).into(),
        "viewerCanUnresolve" => (resolved && hub.actor.can_write()).into(),
        "viewerCanReply" => true.into(),
        "comments" => page(
            args,
            hub.comments_of_thread(thread)
                .into_iter()
                .map(Node::Comment),
        )?,
        "pullRequest" => Node::Pull(thread.pull).into(),
        _ => return unserved(field),
    })
}

/// The fields of the `Comment` and `Minimizable` interfaces.
pub fn text_field(hub: &Hub, text: &Text, field: &str) -> Result<Out> {
    Ok(match field {
        "body" => text.body.as_str().into(),
        "author" => text.author.into(),
        "authorAssociation" => text.author.association().into(),
        "viewerDidAuthor" => (text.author == hub.actor).into(),
        "createdAt" => text.created_at.into(),
        "updatedAt" => text.edited.map_or(text.created_at, |edit| edit.at).into(),
        "lastEditedAt" => text.edited.map(|edit| edit.at).into(),
        "editor" => text.edited.map(|edit| edit.by).into(),
        "includesCreatedEdit" => text.edited.is_some().into(),
        "reactionGroups" => Out::List(Vec::new()),
        "isMinimized" => text.minimized_reason.is_some().into(),
        "minimizedReason" => text.minimized_reason.as_ref().into(),
        _ => return unserved(field),
    })
}
