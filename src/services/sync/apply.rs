//! Selects the new base, and applies a sync's plan: first to the remote, and only then to the worktree's files.

use super::error::SyncError;
use super::plan::{RemoteUpdate, SyncTarget, plan_sync};
use crate::git::index::ObjectStorage;
use crate::messages::{self, Result};
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::records::Change;
use crate::model::subtask_state::{LifecycleState, ParentState, SubtaskState};
use crate::model::worktree_record::{BaseCommit, ConflictKind, ConflictedPath};
use crate::model::{NextAction, Oid, SubtaskId};
use crate::query::remote_state::RemoteState;
use crate::rules;
use crate::runner::parallel;
use crate::services::restack::{
    add_subtask_update, build_restacked_record, require_valid_parent, retarget_pull_request,
};
use crate::store::SubtaskLock;
use crate::worktree::base::{format_unpublished_base_subject, resolve_base_commit};
use crate::worktree::conflict::list_revived_paths;
use crate::worktree::error::WorktreeError;
use crate::worktree::state::Worktree;
use crate::worktree::update::{CheckoutPlan, CheckoutTarget};

pub struct SyncResult {
    /// The SubTask before the sync.
    pub previous_state: SubtaskState,
    /// The refs and pull requests after the sync.
    pub remote: RemoteState,
    pub was_restacked: bool,
    pub changed_file_count: usize,
}

impl SyncResult {
    pub fn from_unchanged_worktree(worktree: &Worktree<'_>) -> Self {
        Self {
            previous_state: worktree.subtask.clone(),
            remote: worktree.remote.clone(),
            was_restacked: false,
            changed_file_count: 0,
        }
    }
}

/// `requested_parent` is the parent that `stack` names.
pub fn sync_worktree(
    worktree: &Worktree<'_>,
    lock: &SubtaskLock,
    requested_parent: Option<&ParentState>,
) -> Result<Attempt<SyncResult>> {
    let target = propagate_retry!(select_target(worktree, requested_parent)?);
    if let Some(parent_id) = target.parent.get_unmerged_id()
        && has_new_parent(worktree, &target)
    {
        require_change_not_in_parent(worktree, parent_id, &target.base.oid)?;
    }
    if is_already_synced(worktree, &target)
        && list_revived_paths(worktree, &worktree.scan.head)?.is_empty()
    {
        return Ok(Attempt::Done(SyncResult::from_unchanged_worktree(worktree)));
    }

    let staged = worktree.scan.stage_files(ObjectStorage::Repository)?;
    let mut plan = plan_sync(worktree, &staged.tree, &target)?;
    add_revived_paths(worktree, &mut plan.checkout)?;
    let conflicts = plan.checkout.conflicts.clone();
    // This fails if the checkout would overwrite a local file, so it must precede the push.
    let checkout_plan = CheckoutPlan::new(worktree, staged, plan.checkout)?;
    let changed_file_count = checkout_plan.count_changed_files();

    let mut was_restacked = false;
    let mut remote = match &plan.remote_update {
        RemoteUpdate::Skip => worktree.remote.clone(),
        RemoteUpdate::ParentOnly => propagate_retry!(update_remote(worktree, None, target.parent)?),
        RemoteUpdate::Change(change) => {
            was_restacked = Some(change) != worktree.subtask.get_published_change();
            propagate_retry!(update_remote(worktree, Some(change), target.parent)?)
        }
    };
    remote.refs = propagate_retry!(checkout_plan.apply(worktree, lock)?);
    if !conflicts.is_empty() {
        return Err(WorktreeError::from_conflicts(&worktree.record, &conflicts).into());
    }
    Ok(Attempt::Done(SyncResult {
        previous_state: worktree.subtask.clone(),
        remote,
        was_restacked,
        changed_file_count,
    }))
}

/// Only the author knows whether content that a manual merge restored is intended, so each such path is a conflict.
fn add_revived_paths(worktree: &Worktree<'_>, checkout: &mut CheckoutTarget) -> Result<()> {
    let mut paths = list_revived_paths(worktree, &checkout.tree)?;
    for conflicted in &checkout.conflicts {
        paths.remove(&conflicted.path);
    }
    if !paths.is_empty() {
        worktree
            .context
            .add_warning(messages::sync::format_deletions_revived());
    }
    checkout
        .conflicts
        .extend(paths.into_iter().map(|path| ConflictedPath {
            path,
            kind: ConflictKind::ModifyDelete,
            has_markers: false,
            incoming: None,
        }));
    Ok(())
}

fn select_target<'a>(
    worktree: &'a Worktree<'_>,
    requested_parent: Option<&'a ParentState>,
) -> Result<Attempt<SyncTarget<'a>>> {
    let parent = requested_parent.unwrap_or(&worktree.parent);
    let sync_state = worktree.get_sync_state();
    if let ParentState::Closed(parent_id) = parent {
        return Err(SyncError::ParentClosed {
            parent_id: parent_id.clone(),
        }
        .into());
    }
    if let Some(parent_id) = parent.get_unmerged_id()
        && sync_state.pending_parent.is_some()
    {
        require_valid_parent(
            worktree.context,
            worktree.remote,
            Some(worktree.get_subtask_id()),
            parent_id,
        )
        .map_err(|error| error.with_next_actions([NextAction::StackClear]))?;
    }

    let lifecycle_state = rules::state::get_lifecycle_state(&worktree.subtask);
    let is_branch_frozen = matches!(
        lifecycle_state,
        LifecycleState::Queued | LifecycleState::Unknown
    );
    let published_change = worktree.subtask.get_published_change();
    // A published change cannot move onto a private base, which is never pushed.
    if !is_branch_frozen
        && let Some(base) = propagate_retry!(resolve_base_commit(
            worktree.context,
            worktree.remote,
            parent,
            Some(sync_state)
        )?)
        && (!base.is_unpublished || published_change.is_none())
    {
        return Ok(Attempt::Done(SyncTarget {
            base,
            parent,
            is_branch_frozen,
        }));
    }
    if let Some(parent_id) = requested_parent.and_then(ParentState::get_unmerged_id) {
        return Err(WorktreeError::ParentUnavailable {
            parent_id: parent_id.clone(),
        }
        .into());
    }
    let base = match published_change {
        Some(change) if !sync_state.has_base_changed() => {
            BaseCommit::from_public_commit(change.base.clone())
        }
        _ => BaseCommit {
            oid: sync_state.base.clone(),
            is_unpublished: sync_state.is_base_unpublished,
        },
    };
    Ok(Attempt::Done(SyncTarget {
        base,
        parent,
        is_branch_frozen,
    }))
}

fn has_new_parent(worktree: &Worktree<'_>, target: &SyncTarget<'_>) -> bool {
    target.parent.get_unmerged_id() != worktree.subtask.record.parent.as_ref()
}

fn is_already_synced(worktree: &Worktree<'_>, target: &SyncTarget<'_>) -> bool {
    let sync_state = worktree.get_sync_state();
    let are_files_synced = sync_state.base == target.base.oid
        && sync_state.synced_change.as_ref() == worktree.subtask.get_published_change()
        && !sync_state.has_base_changed();
    let is_head_synced =
        worktree.has_head_moved() || sync_state.head == *sync_state.get_synced_head();
    let is_review_synced = target.is_branch_frozen
        || (!has_new_parent(worktree, target) && worktree.subtask.has_expected_base_branch);
    are_files_synced && is_head_synced && is_review_synced && sync_state.pending_parent.is_none()
}

/// A former descendant that has not been restacked still contains this SubTask's change. On top of it, the change would
/// shrink to its newer lines, and the rest would be lost at that parent's next restack.
fn require_change_not_in_parent(
    worktree: &Worktree<'_>,
    parent_id: &SubtaskId,
    parent_tip: &Oid,
) -> Result<()> {
    let subtask_id = worktree.get_subtask_id();
    let unpublished_base_subject = format_unpublished_base_subject(subtask_id);
    let parent_commits = worktree
        .context
        .git
        .list_first_parent_commits(parent_tip, worktree.remote.refs.require_trunk_tip()?)?;
    if parent_commits.iter().any(|commit| {
        commit.subtask_trailer == subtask_id.as_str() || commit.subject == unpublished_base_subject
    }) {
        return Err(SyncError::ParentContainsChange {
            parent_id: parent_id.clone(),
            subtask_id: subtask_id.clone(),
        }
        .into());
    }
    Ok(())
}

/// Retargets the pull request, and pushes `change` and `parent` if either differs from the record's.
fn update_remote(
    worktree: &Worktree<'_>,
    change: Option<&Change>,
    parent: &ParentState,
) -> Result<Attempt<RemoteState>> {
    let Worktree {
        context,
        remote,
        subtask,
        ..
    } = worktree;
    let record = build_restacked_record(context, remote, subtask, change, parent)?;
    let was_retargeted = retarget_pull_request(context, remote, subtask, &record, parent)?;

    // GitHub may dismiss an approval when the base changes, so the pull request is read again during the push.
    let reload_pull_request = || {
        let pull_request = record.pull_request.as_ref().filter(|_| was_retargeted)?;
        remote
            .with_pull_requests(context, std::slice::from_ref(&pull_request.id))
            .ok()
    };
    let push_record = || {
        if change == subtask.get_published_change() && record.parent == subtask.record.parent {
            return Ok(Attempt::Done(remote.refs.clone()));
        }
        let mut transaction = remote.refs.start_transaction();
        add_subtask_update(&mut transaction, &subtask.record, &record);
        context.commit_transaction(transaction)
    };
    let (reloaded_remote, push_result) =
        parallel::run_in_parallel(reload_pull_request, push_record);
    Ok(push_result?.map(|refs| reloaded_remote.as_ref().unwrap_or(remote).with_refs(refs)))
}
