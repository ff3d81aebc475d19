//! `admin discard`: saves a SubTask's files in a snapshot, closes its pull request and removes its
//! worktree.

use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::context::ui::{Prompt, PromptRow};
use crate::messages::{self, Message, Result};
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::audit_event::{AuditEvent, AuditEventKind};
use crate::model::records::{Change, Subtask, SubtaskOutcome};
use crate::model::snapshot::SnapshotReason;
use crate::model::subtask_state::{LifecycleState, SubtaskState};
use crate::model::worktree_record::WorktreeRecord;
use crate::model::{Oid, SubtaskId, text};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::load_subtask_state;
use crate::rules::state::get_lifecycle_state;
use crate::services::merge_queue::process_merge_queue;
use crate::services::tracker::sync_tracker;
use crate::store::snapshots::{NewSnapshot, get_snapshot_name};
use crate::store::worktree_records::is_worktree_usable;
use crate::store::{RefSnapshot, SubtaskLock};
use crate::worktree::removal::undo_interrupted_removal;
use crate::worktree::scan::{ObjectStorage, WorktreeScans};
use crate::worktree::state::Worktree;
use crate::worktree::transfer::back_up_worktree;
use crate::worktree::update::recover_interrupted_update;

/// A discard that awaits confirmation. It holds no lock.
pub struct PendingDiscard {
    pub prompt: Prompt,
    subtask_id: SubtaskId,
    child_ids: Vec<SubtaskId>,
}

pub struct DiscardOutcome {
    pub state: LifecycleState,
    /// `None` if this clone had nothing of the SubTask.
    pub snapshot_name: Option<String>,
    pub child_ids: Vec<SubtaskId>,
    pub actions: ActionLog,
}

/// Fails with `HUMAN_REQUIRED` unless the caller is a person. Changes nothing.
pub fn prepare_discard(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
) -> Result<PendingDiscard> {
    context.require_terminal()?;
    let (remote, subtask) = fetch_discardable_subtask(context, refs, subtask_id)?;
    let refs = remote.refs;
    let child_ids: Vec<_> = refs
        .list_children(subtask_id)
        .map(|child| child.id.clone())
        .collect();
    let prompt = build_prompt(&refs, &subtask, &child_ids);
    Ok(PendingDiscard {
        prompt,
        subtask_id: subtask_id.clone(),
        child_ids,
    })
}

/// Reads the state again, because it may have changed during the prompt. A SubTask that has
/// finished keeps its outcome, and only its worktree is removed.
pub fn submit_discard(context: &Context, pending: PendingDiscard) -> Result<DiscardOutcome> {
    let subtask_id = &pending.subtask_id;
    let subtask_lock = context.store.locks.lock_subtask(subtask_id)?;
    let mut refs = recover_interrupted_update(context, &subtask_lock)?;
    let mut snapshot = None;
    let state = retry_on_conflict(|| {
        let (remote, subtask) = fetch_discardable_subtask(context, &refs, subtask_id)?;
        refs = remote.refs.clone();
        if snapshot.is_none() {
            snapshot = back_up_files(context, &remote, &subtask_lock, &subtask)?;
        }
        if !subtask.record.is_active() {
            return Ok(Attempt::Done(get_lifecycle_state(&subtask)));
        }
        refs = propagate_retry!(cancel_subtask(context, &remote, &subtask)?);
        Ok(Attempt::Done(LifecycleState::Closed))
    })?;
    // The removal of the worktree acquires this lock.
    drop(subtask_lock);

    let mut actions = ActionLog::default();
    if let Err(error) = clean_up_subtask(context, &refs, subtask_id, &mut actions) {
        context.add_warning(error);
    }
    let snapshot_name = snapshot.map(|commit| get_snapshot_name(&commit).to_owned());
    Ok(DiscardOutcome {
        state,
        snapshot_name,
        child_ids: pending.child_ids,
        actions,
    })
}

/// An active SubTask with a pull request can be discarded only from a person's GitHub account.
fn fetch_discardable_subtask(
    context: &Context,
    known_refs: &RefSnapshot,
    subtask_id: &SubtaskId,
) -> Result<(RemoteState, SubtaskState)> {
    let options = FetchOptions {
        should_query_viewer: context.get_github().is_ok(),
        ..FetchOptions::new(SubtaskSelection::One(subtask_id.clone()))
    };
    let remote = fetch_remote_state(context, known_refs, &options)?;
    let subtask = load_subtask_state(context, &remote, subtask_id)?;
    if subtask.record.pull_request.is_some() && subtask.record.is_active() {
        remote.require_pull_request(&subtask.record)?;
        remote.require_human_viewer()?;
    }
    Ok((remote, subtask))
}

fn build_prompt(refs: &RefSnapshot, subtask: &SubtaskState, child_ids: &[SubtaskId]) -> Prompt {
    let record = &subtask.record;
    let review_url = record
        .pull_request
        .as_ref()
        .map_or("", |pull_request| &pull_request.url);
    let worktree_location = match refs.find_worktree_record(&record.id) {
        Some(worktree_record) => Message::from_text(&worktree_record.path),
        None => messages::discard::format_no_worktree_in_clone(),
    };
    let rows = vec![
        PromptRow {
            label: messages::discard::format_subtask_label(),
            value: Message::from_text(record.format_title_with_id()),
        },
        PromptRow {
            label: messages::discard::format_state_label(),
            value: Message::from_text(get_lifecycle_state(subtask)),
        },
        PromptRow {
            label: messages::gate::format_review_label(),
            value: Message::from_text(review_url),
        },
        PromptRow {
            label: messages::discard::format_worktree_label(),
            value: worktree_location,
        },
        PromptRow {
            label: messages::discard::format_children_label(),
            value: Message::from_text(text::join_with_commas(child_ids)),
        },
    ];
    Prompt {
        rows,
        question: messages::discard::format_discard_question(&record.id),
    }
}

/// Returns the snapshot that holds the SubTask's files, or `None` if this clone has none of them.
fn back_up_files(
    context: &Context,
    remote: &RemoteState,
    subtask_lock: &SubtaskLock,
    subtask: &SubtaskState,
) -> Result<Option<Oid>> {
    let subtask_id = &subtask.record.id;
    if let Some(worktree_record) = remote.refs.find_worktree_record(subtask_id) {
        undo_interrupted_removal(context, subtask_lock, worktree_record)?;
        if is_worktree_usable(worktree_record) {
            let worktree =
                Worktree::load(context, remote, &WorktreeScans::default(), subtask.clone())?;
            worktree.require_no_git_operation()?;
            let tree = worktree.scan.stage_files(ObjectStorage::Repository)?.tree;
            let snapshot =
                back_up_worktree(&worktree, subtask_lock, &tree, SnapshotReason::Discard)?;
            return Ok(Some(snapshot));
        }
        // An earlier run saved the files. A snapshot of only the branch would replace that one as
        // the latest.
        if worktree_record.backed_up_tree.is_some() {
            let mut snapshots = context.store.snapshots.list_subtask_snapshots(subtask_id)?;
            return Ok(snapshots.pop().map(|snapshot| snapshot.oid));
        }
    }
    back_up_commits(context, &remote.refs, subtask_lock, subtask)
}

/// Saves the commits of a SubTask that has no usable worktree.
fn back_up_commits(
    context: &Context,
    refs: &RefSnapshot,
    subtask_lock: &SubtaskLock,
    subtask: &SubtaskState,
) -> Result<Option<Oid>> {
    let Some(change) = find_committed_change(refs, subtask) else {
        return Ok(None);
    };
    let tree = context.git.get_tree(&change.head)?;
    let new_snapshot = NewSnapshot {
        subtask: &subtask.record,
        base: &change.base,
        head: &change.head,
        tree: &tree,
        hidden_files: &[],
        reason: SnapshotReason::Discard,
    };
    let snapshot = context
        .store
        .snapshots
        .create_snapshot(subtask_lock, new_snapshot)?;
    if let Some(stored_record) = refs.find_stored_worktree_record(&subtask.record.id) {
        let record = WorktreeRecord {
            backed_up_tree: Some(tree),
            ..stored_record.value.clone()
        };
        context
            .store
            .worktree_records
            .save_record(subtask_lock, record, &stored_record.oid)?;
    }
    Ok(Some(snapshot))
}

/// Returns the change on the local branch, or else the published change of an active SubTask.
fn find_committed_change(refs: &RefSnapshot, subtask: &SubtaskState) -> Option<Change> {
    let record = &subtask.record;
    if let Some(worktree_record) = refs.find_worktree_record(&record.id)
        && let Some(head) = refs.find_local_head(&record.get_branch())
    {
        return Some(Change {
            base: worktree_record.sync_state.base.clone(),
            head: head.clone(),
        });
    }
    if !record.is_active() {
        return None;
    }
    subtask.get_published_change().cloned()
}

/// Closes the pull request, and pushes the outcome with an audit event.
fn cancel_subtask(
    context: &Context,
    remote: &RemoteState,
    subtask: &SubtaskState,
) -> Result<Attempt<RefSnapshot>> {
    if let Some(pull_request) = &subtask.pull_request
        && pull_request.is_open()
    {
        context.get_github()?.close_pull_request(pull_request)?;
    }
    let refs = &remote.refs;
    let remote_head = refs.find_remote_head(&subtask.record.get_branch());
    let event_commit = match remote_head {
        Some(remote_head) => remote_head,
        None => refs.require_trunk_tip()?,
    };
    let event = AuditEvent {
        login: remote
            .get_repository()
            .ok()
            .and_then(|repository| repository.viewer.clone()),
        ..AuditEvent::new(
            AuditEventKind::Discarded,
            event_commit,
            &subtask.record.id,
            "",
        )
    };
    context.store.notes.append_event(&event)?;

    let record = Subtask {
        outcome: Some(SubtaskOutcome::Discarded {
            head: remote_head.cloned(),
        }),
        ..subtask.record.clone()
    };
    let mut transaction = refs.start_transaction();
    transaction.set_subtask(&record);
    context.commit_transaction(transaction)
}

/// Deletes the branch and the worktree of a finished SubTask, and updates its tracker item.
fn clean_up_subtask(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
    actions: &mut ActionLog,
) -> Result<()> {
    let remote = process_merge_queue(context, refs, Some(subtask_id), actions)?;
    sync_tracker(context, &remote, Some(subtask_id), actions)?;
    Ok(())
}
