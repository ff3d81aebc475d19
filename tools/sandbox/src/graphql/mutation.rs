//! Mutations: each reads its input, calls the model and builds its payload.

use super::args::Args;
use super::node::{Node, unresolved};
use super::output::{Out, cursor, record, unserved};
use super::pull::{current_queue_entry, queue_entry};
use crate::github::Hub;
use crate::github::error::{Error, Kind, Result};
use crate::github::issues::Label;
use crate::github::merging::Merge;
use crate::github::model::Place;
use crate::github::pulls::{NewPull, PullEdit};
use crate::github::reviews::{NewReview, ReviewState};
use crate::github::threads::NewThread;

/// The key of the node that a global id names, provided that it is of one of the given kinds.
macro_rules! key {
    ($hub:expr, $id:expr, $($kind:ident)|+) => {
        match Node::find($hub, $id)? {
            $(Node::$kind(key))|+ => key,
            _ => return Err(unresolved($id)),
        }
    };
}

pub fn run(hub: &mut Hub, field: &str, args: Args) -> Result<Out> {
    let Some(input) = args.object("input") else {
        return unserved(field);
    };
    if let Some(id) = input
        .text("repositoryId")
        .filter(|id| *id != Node::Repository.id(hub))
    {
        return Err(unresolved(id));
    }
    let payload = match field {
        _ if field.contains("Thread") => on_thread(hub, field, input),
        _ if field.ends_with("PullRequestReview") => on_review(hub, field, input),
        _ if field.ends_with("Comment") => on_comment(hub, field, input),
        _ if field.contains("Label") => on_label(hub, field, input),
        _ if field.ends_with("Issue") => on_issue(hub, field, input),
        "createPullRequest" => create_pull(hub, input),
        "dequeuePullRequest" => dequeue(hub, input),
        "deleteRef" => hub
            .delete_branch(&key!(hub, input.text_or_empty("refId"), Ref))
            .map(|()| record! {}),
        _ => on_pull(hub, field, input),
    };
    match payload {
        Ok(payload) => Ok(payload.with("clientMutationId", input.text("clientMutationId"))),
        Err(error) if error.kind == Kind::Forbidden && !hub.actor.can_write() => {
            Err(Error::forbidden(format!(
                "{} does not have the correct permissions to execute `{}{}`",
                hub.actor.login(),
                field[..1].to_uppercase(),
                &field[1..],
            )))
        }
        Err(error) => Err(error),
    }
}

fn create_pull(hub: &mut Hub, input: Args) -> Result<Out> {
    let number = hub.create_pull(&NewPull {
        title: input.text_or_empty("title"),
        body: input.text_or_empty("body"),
        head: input.text_or_empty("headRefName"),
        base: input.text_or_empty("baseRefName"),
        draft: input.flag("draft"),
    })?;
    Ok(record! {"pullRequest": Node::Pull(number)})
}

fn dequeue(hub: &mut Hub, input: Args) -> Result<Out> {
    let (position, entry) = hub.dequeue(key!(hub, input.text_or_empty("id"), Pull))?;
    Ok(record! {"mergeQueueEntry": queue_entry(hub, position, &entry)})
}

fn on_pull(hub: &mut Hub, field: &str, input: Args) -> Result<Out> {
    let number = key!(hub, input.text_or_empty("pullRequestId"), Pull);
    let expected_head = input.text("expectedHeadOid");
    match field {
        "updatePullRequest" => {
            let (title, body, base) = (
                input.text("title"),
                input.text("body"),
                input.text("baseRefName"),
            );
            let open = input.text("state").map(|state| state == "OPEN");
            hub.edit_pull(
                number,
                &PullEdit {
                    title,
                    body,
                    base,
                    open,
                },
            )?;
        }
        "closePullRequest" => hub.close_pull(number)?,
        "reopenPullRequest" => hub.reopen_pull(number)?,
        "markPullRequestReadyForReview" => hub.set_draft(number, false)?,
        "convertPullRequestToDraft" => hub.set_draft(number, true)?,
        "updatePullRequestBranch" => hub.update_pull_branch(number, expected_head)?,
        "mergePullRequest" => {
            let (headline, body) = (input.text("commitHeadline"), input.text("commitBody"));
            hub.merge_pull(
                number,
                &Merge {
                    method: input.text("mergeMethod"),
                    expected_head,
                    headline,
                    body,
                },
            )?;
        }
        "enqueuePullRequest" => {
            hub.enqueue(number, expected_head)?;
            return Ok(record! {"mergeQueueEntry": current_queue_entry(hub, number)});
        }
        _ => return unserved(field),
    }
    Ok(record! {"pullRequest": Node::Pull(number)})
}

fn on_review(hub: &mut Hub, field: &str, input: Args) -> Result<Out> {
    let state = ReviewState::after(input.text("event"))?;
    let pull = input.text_or_empty("pullRequestId");
    let review = match input.text("pullRequestReviewId") {
        Some(id) => key!(hub, id, Review),
        None if field == "addPullRequestReview" => {
            let threads = input
                .objects("threads")
                .into_iter()
                .map(new_thread)
                .collect::<Result<_>>()?;
            let new = NewReview {
                state,
                body: input.text_or_empty("body"),
                commit: input.text("commitOID"),
                threads,
            };
            hub.add_review(key!(hub, pull, Pull), &new)?
        }
        None => hub
            .pending_review(key!(hub, pull, Pull))
            .ok_or_else(|| Error::invalid("No review is pending."))?,
    };
    match field {
        "submitPullRequestReview" => hub.submit_review(review, state, input.text("body"))?,
        "dismissPullRequestReview" => hub.dismiss_review(review, input.text_or_empty("message"))?,
        _ => {}
    }
    Ok(record! {"pullRequestReview": Node::Review(review)})
}

fn on_thread(hub: &mut Hub, field: &str, input: Args) -> Result<Out> {
    match field {
        "addPullRequestReviewThread" => {
            let number = key!(hub, input.text_or_empty("pullRequestId"), Pull);
            Ok(record! {"thread": Node::Thread(hub.draft_thread(number, &new_thread(input)?)?)})
        }
        "addPullRequestReviewThreadReply" => {
            let thread = key!(
                hub,
                input.text_or_empty("pullRequestReviewThreadId"),
                Thread
            );
            Ok(record! {"comment": Node::Comment(hub.reply(thread, input.text_or_empty("body"))?)})
        }
        "resolveReviewThread" | "unresolveReviewThread" => {
            let thread = key!(hub, input.text_or_empty("threadId"), Thread);
            hub.set_resolved(thread, field == "resolveReviewThread")?;
            Ok(record! {"thread": Node::Thread(thread)})
        }
        _ => unserved(field),
    }
}

fn new_thread(input: Args<'_>) -> Result<NewThread<'_>> {
    let line = match input.text("subjectType") {
        Some("FILE") => None,
        _ => Some(
            input
                .number("line")
                .ok_or_else(|| Error::invalid("Line can't be blank"))?,
        ),
    };
    let on_old_side = input.text("side") == Some("LEFT");
    Ok(NewThread {
        path: input.text_or_empty("path"),
        line,
        on_old_side,
        body: input.text_or_empty("body"),
    })
}

fn on_comment(hub: &mut Hub, field: &str, input: Args) -> Result<Out> {
    let (subject, body) = (
        input.text_or_empty("subjectId"),
        input.text_or_empty("body"),
    );
    match field {
        "addComment" => {
            let number = key!(hub, subject, Pull | Issue);
            let place = Place::Conversation(number);
            let position = hub.model.comments_at(&place).len();
            let edge = record! {"cursor": cursor(position), "node": Node::Comment(hub.add_comment(place, body)?)};
            Ok(record! {"commentEdge": edge, "subject": Node::numbered(hub, number)})
        }
        "updateIssueComment" => {
            let comment = key!(hub, input.text_or_empty("id"), Comment);
            hub.edit_text(comment, body)?;
            Ok(record! {"issueComment": Node::Comment(comment)})
        }
        "minimizeComment" | "unminimizeComment" => {
            hub.set_minimized(
                key!(hub, subject, Comment | Review),
                input.text("classifier"),
            )?;
            let node = Node::find(hub, subject)?;
            Ok(record! {"minimizedComment": node.clone(), "unminimizedComment": node})
        }
        _ => unserved(field),
    }
}

fn on_label(hub: &mut Hub, field: &str, input: Args) -> Result<Out> {
    if field == "createLabel" {
        let label = hub.create_label(Label {
            name: input.text_or_empty("name").into(),
            color: input.text_or_empty("color").into(),
            description: input.text("description").map(String::from),
        })?;
        return Ok(record! {"label": Node::Label(label)});
    }
    let number = key!(hub, input.text_or_empty("labelableId"), Pull | Issue);
    for label in labels(hub, input)? {
        hub.set_labeled(number, label, field == "addLabelsToLabelable")?;
    }
    Ok(record! {"labelable": Node::numbered(hub, number)})
}

fn labels(hub: &Hub, input: Args) -> Result<Vec<u64>> {
    input
        .texts("labelIds")
        .into_iter()
        .map(|id| Ok(key!(hub, id, Label)))
        .collect()
}

fn on_issue(hub: &mut Hub, field: &str, input: Args) -> Result<Out> {
    if field == "createIssue" {
        return create_issue(hub, input);
    }
    let number = key!(
        hub,
        input.text("issueId").unwrap_or(input.text_or_empty("id")),
        Issue
    );
    let payload = record! {"issue": Node::Issue(number)};
    match field {
        "updateIssue" => {
            hub.edit_issue(number, input.text("title"), input.text("body"))?;
            match input.text("state") {
                Some("OPEN") => hub.reopen_issue(number)?,
                Some(_) => hub.close_issue(number, None)?,
                None => {}
            }
        }
        "closeIssue" => hub.close_issue(number, input.text("stateReason"))?,
        "reopenIssue" => hub.reopen_issue(number)?,
        "addSubIssue" => {
            let child = key!(hub, input.text_or_empty("subIssueId"), Issue);
            hub.add_sub_issue(number, child, input.flag("replaceParent"))?;
            return Ok(payload.with("subIssue", Node::Issue(child)));
        }
        _ => return unserved(field),
    }
    Ok(payload)
}

fn create_issue(hub: &mut Hub, input: Args) -> Result<Out> {
    let parent = match input.text("parentIssueId") {
        Some(id) => Some(key!(hub, id, Issue)),
        None => None,
    };
    let labels = labels(hub, input)?;
    let number = hub.create_issue(
        input.text_or_empty("title"),
        input.text_or_empty("body"),
        parent,
    )?;
    // Without push access the labels are silently dropped.
    if hub.actor.can_write() {
        labels
            .into_iter()
            .try_for_each(|label| hub.set_labeled(number, label, true))?;
    }
    Ok(record! {"issue": Node::Issue(number)})
}
