//! `admin restore`: lists this clone's snapshots, and writes the files of one into a worktree.

use camino::Utf8PathBuf;

use super::error::RestoreError;
use crate::context::Context;
use crate::context::retry::require_completed_attempt;
use crate::context::ui::{Prompt, PromptRow};
use crate::messages::{self, Error, ErrorDetail, Message, Result};
use crate::model::snapshot::{FileSnapshotRecord, SnapshotReason};
use crate::model::{Oid, SubtaskId};
use crate::query::remote_state::RemoteState;
use crate::services::start::{NewSubtask, find_or_create_subtask, resume_subtask};
use crate::store::RefSnapshot;
use crate::store::snapshots::get_snapshot_name;
use crate::store::worktree_records::is_worktree_usable;
use crate::worktree::error::WorktreeError;
use crate::worktree::scan::WorktreeScans;
use crate::worktree::state::Worktree;
use crate::worktree::transfer::{AppliedDiff, TreeDiff, apply_diff};
use crate::worktree::update::recover_interrupted_update;

pub struct ListedSnapshot {
    pub name: String,
    pub record: FileSnapshotRecord,
    commit: Oid,
}

/// A restore that awaits confirmation. It holds no lock.
pub struct PendingRestore {
    pub prompt: Prompt,
    snapshot: ListedSnapshot,
    target: RestoreTarget,
    refs: RefSnapshot,
}

/// The worktree that receives a snapshot's files.
enum RestoreTarget {
    /// The snapshot's SubTask is active in this clone, and has a worktree at this path.
    ExistingWorktree(Utf8PathBuf),
    /// The snapshot's SubTask is active in this clone, but has no usable worktree.
    RebuiltWorktree,
    /// The snapshot's SubTask has finished, or another clone owns it.
    NewSubtask,
}

pub struct RestoreOutcome {
    pub snapshot_name: String,
    pub subtask_id: SubtaskId,
    pub worktree_path: Utf8PathBuf,
}

/// Returns this clone's snapshots, oldest first.
pub fn list_snapshots(context: &Context) -> Result<Vec<ListedSnapshot>> {
    let stored_snapshots = context.store.snapshots.list_snapshots()?;
    let snapshots = stored_snapshots.into_iter().map(|snapshot| ListedSnapshot {
        name: get_snapshot_name(&snapshot.oid).to_owned(),
        record: snapshot.value,
        commit: snapshot.oid,
    });
    Ok(snapshots.collect())
}

/// `selector` is a snapshot's name, or a SubTask's id for its latest snapshot. Fails with
/// `HUMAN_REQUIRED` unless the caller is a person. Changes nothing.
pub fn prepare_restore(
    context: &Context,
    refs: &RefSnapshot,
    selector: &str,
) -> Result<PendingRestore> {
    context.require_terminal()?;
    let snapshot = list_snapshots(context)?
        .into_iter()
        .filter(|snapshot| {
            snapshot.name == selector || snapshot.record.subtask.as_str() == selector
        })
        // These hold older content than the snapshot of the files that the same command made.
        .max_by_key(|snapshot| {
            !matches!(
                snapshot.record.reason,
                SnapshotReason::Index | SnapshotReason::Reflog
            )
        })
        .ok_or_else(|| RestoreError::SnapshotNotFound {
            selector: selector.to_owned(),
        })?;
    let refs = context.fetch_refs(refs)?;
    let target = select_target(context, &refs, &snapshot.record.subtask);
    let prompt = build_prompt(&snapshot, &target);
    Ok(PendingRestore {
        prompt,
        snapshot,
        target,
        refs,
    })
}

/// The files that the target worktree had are saved in a snapshot of their own.
pub fn submit_restore(context: &Context, pending: PendingRestore) -> Result<RestoreOutcome> {
    let subtask_id = ensure_target_worktree(context, &pending)?;
    let subtask_lock = context.store.locks.lock_subtask(&subtask_id)?;
    let remote = RemoteState::from_refs(recover_interrupted_update(context, &subtask_lock)?);
    let worktree = Worktree::load_for_update(
        context,
        &remote,
        &WorktreeScans::default(),
        &subtask_lock,
        None,
    )?;
    worktree.require_no_pending_sync()?;

    let snapshot = pending.snapshot;
    let diff = TreeDiff {
        ancestor: snapshot.record.base,
        tree: context.git.get_tree(&snapshot.commit)?,
        hidden_files: snapshot
            .record
            .hidden_files
            .iter()
            .map(Into::into)
            .collect(),
    };
    let onto = match pending.target {
        RestoreTarget::ExistingWorktree(_) | RestoreTarget::RebuiltWorktree => {
            Some(&worktree.get_sync_state().base)
        }
        // A SubTask with the same title may have existed, and the prompt did not offer to replace
        // its files, so the snapshot is merged with them.
        RestoreTarget::NewSubtask => None,
    };
    let applied_diff = require_completed_attempt(apply_diff(
        &worktree,
        &subtask_lock,
        &diff,
        onto,
        SnapshotReason::Restore,
    )?)?;
    if let AppliedDiff::Conflicted(conflicts) = applied_diff {
        let error = Error::from(WorktreeError::from_conflicts(&worktree.record, &conflicts));
        return Err(error.with_detail(ErrorDetail::Subtask(subtask_id)));
    }
    Ok(RestoreOutcome {
        snapshot_name: snapshot.name,
        subtask_id,
        worktree_path: worktree.get_path().to_owned(),
    })
}

fn select_target(context: &Context, refs: &RefSnapshot, subtask_id: &SubtaskId) -> RestoreTarget {
    let is_active_in_this_clone = refs.find_subtask(subtask_id).is_some_and(|record| {
        record.is_active() && context.store.clone_id.is_this_clone(&record.owner)
    });
    if !is_active_in_this_clone {
        return RestoreTarget::NewSubtask;
    }
    match refs.find_worktree_record(subtask_id) {
        Some(record) if is_worktree_usable(record) => {
            RestoreTarget::ExistingWorktree(record.path.clone())
        }
        _ => RestoreTarget::RebuiltWorktree,
    }
}

fn build_prompt(snapshot: &ListedSnapshot, target: &RestoreTarget) -> Prompt {
    let record = &snapshot.record;
    let description = format!(
        "{} ({}, {:.0})",
        snapshot.name, record.reason, record.created_at
    );
    let subtask_title = format!("[{}] {}", record.subtask, record.title);
    let target_description = match target {
        RestoreTarget::ExistingWorktree(path) => messages::discard::format_existing_target(path),
        RestoreTarget::RebuiltWorktree | RestoreTarget::NewSubtask => {
            messages::discard::format_new_target()
        }
    };
    let rows = vec![
        PromptRow {
            label: messages::discard::format_snapshot_label(),
            value: Message::from_text(description),
        },
        PromptRow {
            label: messages::discard::format_source_label(),
            value: Message::from_text(subtask_title),
        },
        PromptRow {
            label: messages::discard::format_target_label(),
            value: target_description,
        },
    ];
    Prompt {
        rows,
        question: messages::discard::format_restore_question(),
    }
}

/// Returns the id of the SubTask that receives the files.
fn ensure_target_worktree(context: &Context, pending: &PendingRestore) -> Result<SubtaskId> {
    let record = &pending.snapshot.record;
    let started = match pending.target {
        RestoreTarget::ExistingWorktree(_) => {
            return Ok(record.subtask.clone());
        }
        RestoreTarget::RebuiltWorktree => resume_subtask(context, &pending.refs, &record.subtask)?,
        RestoreTarget::NewSubtask => {
            let new_subtask = NewSubtask {
                task_id: record.task.clone(),
                change_type: record.change_type,
                title: record.title.clone(),
                parent_id: None,
                reverted_commit: None,
            };
            find_or_create_subtask(context, &pending.refs, &new_subtask)?
        }
    };
    Ok(started.subtask_id)
}
