//! Starts CI on an unchanged SubTask, where a rerun cannot.

use super::commit::{add_subtask_update, format_commit_message, require_signing};
use crate::context::Context;
use crate::messages::Result;
use crate::model::attempt::{Attempt, RetryReason};
use crate::model::subtask_state::SubtaskState;
use crate::query::remote_state::RemoteState;
use crate::store::RefSnapshot;

/// Pushes an empty commit onto the published change, which keeps its revision and its approval.
/// Closing and reopening the pull request would start CI too, but a crash would leave it closed.
pub fn push_empty_commit(
    context: &Context,
    remote: &RemoteState,
    subtask: &SubtaskState,
) -> Result<Attempt<RefSnapshot>> {
    let refs = &remote.refs;
    let Some(mut published) = subtask.published.clone() else {
        return Ok(Attempt::Done(refs.clone()));
    };
    let record = &subtask.record;
    let old_head = &published.change.head;
    if refs.find_remote_head(&record.get_branch()) != Some(old_head)
        || refs.find_subtask(&record.id) != Some(record)
    {
        return Ok(Attempt::Retry(RetryReason::RefsChanged));
    }
    require_signing(context, remote, record)?;
    let git = &context.git;
    let authors = git.list_authors(&published.change)?;
    let message = format_commit_message(refs.get_policy(), record, &[]);
    let tree = git.get_tree(old_head)?;
    published.change.head = git.create_commit(&tree, &[old_head], &message, authors.first())?;
    let mut updated_record = record.clone();
    updated_record.published = Some(published);
    let mut transaction = refs.start_transaction();
    add_subtask_update(&mut transaction, record, &updated_record);
    context.commit_transaction(transaction)
}
