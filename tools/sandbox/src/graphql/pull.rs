//! Fields of a pull request, with its timeline.

use super::args::Args;
use super::discussion::{conversation, text_field};
use super::node::Node;
use super::output::{Out, page, record};
use super::repository::{branch_named, owner};
use crate::github::Hub;
use crate::github::error::Result;
use crate::github::model::{Place, Text};
use crate::github::pulls::{Change, Event, Pull, PushedCommit};
use crate::github::queue::QueueEntry;
use crate::github::time::Time;

pub fn pull(hub: &Hub, number: u64, field: &str, args: Args) -> Result<Out> {
    let pull = hub.model.pull(number)?;
    let has_queue = hub.model.settings.queues(&pull.base);
    let reviews = |ids: Vec<u64>| page(args, ids.into_iter().map(Node::Review));
    Ok(match field {
        "number" => number.into(),
        "databaseId" => pull.id.into(),
        "fullDatabaseId" => pull.id.to_string().into(),
        "url" => hub.url(&format!("/pull/{number}")).into(),
        "title" => pull.title.as_str().into(),
        "state" => pull.state().into(),
        "isDraft" => pull.draft.into(),
        "updatedAt" => pull.updated_at.into(),
        "closed" => pull.closed.is_some().into(),
        "closedAt" => pull.closed.map(|stamp| stamp.at).into(),
        "merged" => pull.merged().is_some().into(),
        "mergedAt" => pull.merged().map(|stamp| stamp.at).into(),
        "mergedBy" => pull.merged().map(|stamp| stamp.by).into(),
        "mergeCommit" => pull.merge_commit.clone().map(Node::Commit).into(),
        "headRefName" => pull.head.as_str().into(),
        "headRefOid" => pull.head_oid.as_str().into(),
        "headRef" => branch_named(hub, &pull.head),
        "baseRefName" => pull.base.as_str().into(),
        "baseRefOid" => pull.base_oid.as_str().into(),
        "baseRef" => branch_named(hub, &pull.base),
        "repository" | "headRepository" => Node::Repository.into(),
        "headRepositoryOwner" => owner(),
        "isCrossRepository" | "maintainerCanModify" => false.into(),
        "mergeable" => hub.mergeable(pull)?.into(),
        "mergeStateStatus" => hub.merge_state(pull)?.into(),
        "reviewDecision" => hub.review_decision(pull).into(),
        "isMergeQueueEnabled" => has_queue.into(),
        "mergeQueue" => has_queue.then_some(Node::MergeQueue).into(),
        "isInMergeQueue" => hub.queue_position(number).is_some().into(),
        "mergeQueueEntry" => current_queue_entry(hub, number),
        "labels" => page(args, pull.labels.iter().copied().map(Node::Label))?,
        "reviews" => {
            let mut ids = hub.reviews_of(number);
            ids.retain(|id| {
                let review = &hub.model.reviews[id];
                args.admits("states", review.state.name())
                    && args.admits("author", review.text.author.name())
            });
            reviews(ids)?
        }
        "latestReviews" => reviews(hub.latest_reviews(number, |_| true))?,
        "latestOpinionatedReviews" => {
            reviews(hub.latest_opinions(number, args.flag("writersOnly")))?
        }
        "reviewThreads" => page(args, hub.threads_of(number).into_iter().map(Node::Thread))?,
        "comments" => conversation(hub, number, args)?,
        "commits" => page(
            args,
            pull.commits
                .iter()
                .map(|commit| pull_commit(number, commit)),
        )?,
        "statusCheckRollup" => super::commit::commit(hub, &pull.head_oid, field, args)?,
        "timelineItems" => page(args, timeline(hub, pull, args))?,
        _ => {
            let Pull {
                author,
                created_at,
                edited,
                ..
            } = *pull;
            text_field(
                hub,
                &Text {
                    author,
                    body: pull.body.clone(),
                    created_at,
                    edited,
                    minimized_reason: None,
                },
                field,
            )?
        }
    })
}

/// A connection of pull requests, under the filters and order that the field's arguments give.
pub fn pulls(hub: &Hub, args: Args, wanted: impl Fn(&Pull) -> bool) -> Result<Out> {
    let admitted = |pull: &&Pull| {
        args.admits("states", pull.state())
            && args.admits("headRefName", &pull.head)
            && args.admits("baseRefName", &pull.base)
            && wanted(pull)
    };
    let mut pulls: Vec<_> = hub.model.pulls.values().filter(admitted).collect();
    if args.object("orderBy").and_then(|order| order.text("field")) == Some("UPDATED_AT") {
        pulls.sort_by_key(|pull| pull.updated_at);
    }
    page(
        args,
        args.ordered(pulls)
            .into_iter()
            .map(|pull| Node::Pull(pull.number)),
    )
}

pub fn current_queue_entry(hub: &Hub, number: u64) -> Out {
    hub.queue_position(number)
        .map(|position| queue_entry(hub, position, &hub.model.queue[position]))
        .into()
}

pub fn queue_entry(hub: &Hub, position: usize, entry: &QueueEntry) -> Out {
    record! {
        "id": format!("MQE_{}", entry.pull),
        "state": hub.entry_state(entry),
        "position": position + 1,
        "enqueuedAt": entry.enqueued.at,
        "enqueuer": entry.enqueued.by,
        "baseCommit": entry.group.as_ref().map(|group| Node::Commit(group.base.clone())),
        "headCommit": entry.group.as_ref().map(|group| Node::Commit(group.commit.clone())),
        "pullRequest": Node::Pull(entry.pull),
    }
}

fn pull_commit(number: u64, commit: &PushedCommit) -> Out {
    let id = format!("PRC_{number}_{}", commit.oid);
    record! {"id": id, "commit": Node::Commit(commit.oid.clone())}.typed("PullRequestCommit")
}

/// Only the current commits are listed: those that a force push replaced leave no item.
fn timeline(hub: &Hub, pull: &Pull, args: Args) -> Vec<Out> {
    let (model, number) = (&hub.model, pull.number);
    let types: Vec<_> = args
        .texts("itemTypes")
        .iter()
        .map(|name| name.replace('_', ""))
        .collect();
    let wanted = |name: &str| {
        types.is_empty() || types.iter().any(|wanted| wanted.eq_ignore_ascii_case(name))
    };
    let mut items: Vec<(Time, Out)> = Vec::new();
    if wanted("PullRequestCommit") {
        items.extend(
            pull.commits
                .iter()
                .map(|commit| (commit.at, pull_commit(number, commit))),
        );
    }
    if wanted("PullRequestReview") {
        items.extend(hub.reviews_of(number).into_iter().map(|id| {
            let review = &model.reviews[&id];
            (
                review.submitted_at.unwrap_or(review.text.created_at),
                Node::Review(id).into(),
            )
        }));
    }
    if wanted("IssueComment") {
        let comments = model.comments_at(&Place::Conversation(number));
        items.extend(comments.into_iter().map(|id| {
            (
                model.comments[&id].text.created_at,
                Node::Comment(id).into(),
            )
        }));
    }
    for (index, Event { stamp, change }) in pull.events.iter().enumerate() {
        let (name, fields) = describe(change);
        if wanted(name) {
            let fields = fields
                .with("id", format!("E_{number}_{index}"))
                .with("actor", stamp.by);
            items.push((stamp.at, fields.with("createdAt", stamp.at).typed(name)));
        }
    }
    items.sort_by_key(|(at, _)| *at);
    items.into_iter().map(|(_, item)| item).collect()
}

fn describe(change: &Change) -> (&'static str, Out) {
    let commit = |oid: &String| Node::Commit(oid.clone());
    match change {
        Change::HeadRefForcePushed { before, after } => (
            "HeadRefForcePushedEvent",
            record! {"beforeCommit": commit(before), "afterCommit": commit(after)},
        ),
        Change::BaseRefChanged { from, to } => (
            "BaseRefChangedEvent",
            record! {"previousRefName": from, "currentRefName": to},
        ),
        Change::AutomaticBaseChangeSucceeded { from, to } => (
            "AutomaticBaseChangeSucceededEvent",
            record! {"oldBase": from, "newBase": to},
        ),
        Change::BaseRefDeleted { name } => ("BaseRefDeletedEvent", record! {"baseRefName": name}),
        Change::ReadyForReview => ("ReadyForReviewEvent", record! {}),
        Change::ConvertToDraft => ("ConvertToDraftEvent", record! {}),
        Change::Labeled(label) => ("LabeledEvent", record! {"label": Node::Label(*label)}),
        Change::Unlabeled(label) => ("UnlabeledEvent", record! {"label": Node::Label(*label)}),
        Change::Closed => ("ClosedEvent", record! {}),
        Change::Reopened => ("ReopenedEvent", record! {}),
        Change::Merged { commit: oid, into } => (
            "MergedEvent",
            record! {"commit": commit(oid), "mergeRefName": into},
        ),
        Change::ReviewDismissed {
            review,
            was,
            message,
        } => (
            "ReviewDismissedEvent",
            record! {
                "review": Node::Review(*review),
                "previousReviewState": was.name(),
                "dismissalMessage": message.as_ref(),
            },
        ),
        Change::AddedToMergeQueue => ("AddedToMergeQueueEvent", record! {}),
        Change::RemovedFromMergeQueue {
            reason,
            commit: oid,
        } => (
            "RemovedFromMergeQueueEvent",
            record! {"reason": reason, "beforeCommit": oid.as_ref().map(commit)},
        ),
    }
}
