//! Creates the restacked commit, and the record that names it.

use super::error::RestackError;
use crate::context::Context;
use crate::git::commits::Author;
use crate::git::history::SUBTASK_TRAILER;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::attempt::Attempt;
use crate::model::directives::disable_directives;
use crate::model::policy::Policy;
use crate::model::records::{Change, PublishedChange, Subtask};
use crate::model::subtask_state::{ParentState, SubtaskState};
use crate::query::remote_state::RemoteState;
use crate::store::{RefSnapshot, Transaction};

pub fn format_commit_message(policy: &Policy, record: &Subtask, co_authors: &[Author]) -> String {
    let subject = match &policy.commit_subject {
        // `{title}` is replaced last, so that a placeholder inside a title is not expanded.
        Some(template) => template
            .replace("{id}", record.id.as_str())
            .replace("{task}", record.task.as_str())
            .replace("{type}", &record.change_type.to_string())
            .replace("{title}", record.title.as_str()),
        None => record.format_title_with_id(),
    };
    let subject = disable_directives(&subject, &record.task);
    format!("{subject}\n\n{}", format_trailers(record, co_authors))
}

pub fn format_trailers(record: &Subtask, co_authors: &[Author]) -> String {
    let task = match record.task.get_issue_number() {
        Some(issue_number) => format!("#{issue_number}"),
        None => record.task.to_string(),
    };
    let mut trailers = format!("Task: {task}\n{SUBTASK_TRAILER}: {}\n", record.id);
    for Author { name, email } in co_authors {
        trailers.push_str(&format!("Co-authored-by: {name} <{email}>\n"));
    }
    trailers
}

/// Creates one commit on `new_base` with the diff of `change`. `None` if that conflicts, or if the diff would be empty.
pub fn restack_change(
    context: &Context,
    remote: &RemoteState,
    record: &Subtask,
    change: &Change,
    new_base: &Oid,
) -> Result<Option<Change>> {
    let git = &context.git;
    let Some(tree) = git.replay_change(change, new_base)? else {
        return Ok(None);
    };
    if tree == git.get_tree(new_base)? {
        return Ok(None);
    }
    require_signing(context, remote, record)?;
    let authors = git.list_authors(change)?;
    let co_authors = authors.get(1..).unwrap_or_default();
    let message = format_commit_message(remote.refs.get_policy(), record, co_authors);
    let head = git.create_commit(&tree, &[new_base], &message, authors.first())?;
    Ok(Some(Change {
        base: new_base.clone(),
        head,
    }))
}

/// Fails if this clone would replace the signed head of `record` with an unsigned one that trunk's rules reject.
pub(super) fn require_signing(
    context: &Context,
    remote: &RemoteState,
    record: &Subtask,
) -> Result<()> {
    let requires_signatures = remote
        .get_repository()
        .is_ok_and(|repository| repository.rules.requires_signatures);
    let has_signed_head = remote
        .find_pull_request(record)
        .is_some_and(|pull_request| pull_request.has_verified_head());
    if requires_signatures && has_signed_head && !context.git.is_signing_enabled() {
        let subtask_id = record.id.clone();
        return Err(RestackError::SigningRequired { subtask_id }.into());
    }
    Ok(())
}

/// The record of `subtask` with `restacked_change` as its published change and `new_parent` as its parent.
pub fn build_restacked_record(
    context: &Context,
    remote: &RemoteState,
    subtask: &SubtaskState,
    restacked_change: Option<&Change>,
    new_parent: &ParentState,
) -> Result<Subtask> {
    let mut record = subtask.record.clone();
    let external_head = subtask
        .published
        .as_ref()
        .and_then(|published| published.external_head.clone());
    record.published = restacked_change.map(|change| PublishedChange {
        change: change.clone(),
        external_head,
    });
    record.parent = new_parent.get_unmerged_id().cloned();
    if let ParentState::Merged { id, .. } = &subtask.parent
        && let Some(merged_parent) = context.store.archive.find_subtask(&remote.refs, id)?
    {
        // The stored record may still name a pull request that was replaced.
        let current_reference = remote
            .find_pull_request(&merged_parent)
            .map(|pull_request| pull_request.to_reference());
        record
            .merged_parents
            .extend(current_reference.or(merged_parent.pull_request));
    }
    Ok(record)
}

/// Adds the record `updated`, and its branch, to `transaction`.
pub fn add_subtask_update(
    transaction: &mut Transaction<'_>,
    previous: &Subtask,
    updated: &Subtask,
) {
    transaction.set_subtask(updated);
    if let Some(head) = updated.get_published_head() {
        transaction.set_branch(&updated.get_branch(), head);
    }
    // Rewriting the counter serializes changes of parent, so that two clones cannot each add half of a cycle.
    if updated.parent.is_some() && updated.parent != previous.parent {
        transaction.rewrite_counter();
    }
}

/// Restacks a SubTask that has no unmerged parent onto trunk's tip, and pushes it. `None` if it cannot be restacked.
pub fn restack_onto_trunk(
    context: &Context,
    remote: &RemoteState,
    subtask: &SubtaskState,
) -> Result<Attempt<Option<RefSnapshot>>> {
    let Some(change) = subtask.get_published_change() else {
        return Ok(Attempt::Done(None));
    };
    let trunk_tip = remote.refs.require_trunk_tip()?;
    let Some(restacked_change) =
        restack_change(context, remote, &subtask.record, change, trunk_tip)?
    else {
        return Ok(Attempt::Done(None));
    };
    let record = build_restacked_record(
        context,
        remote,
        subtask,
        Some(&restacked_change),
        &ParentState::None,
    )?;
    let mut transaction = remote.refs.start_transaction();
    add_subtask_update(&mut transaction, &subtask.record, &record);
    Ok(context.commit_transaction(transaction)?.map(Some))
}
