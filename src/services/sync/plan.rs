//! Computes what a sync will do. It writes git objects, and changes no ref of a branch and no file of the worktree.

use super::error::SyncError;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::records::Change;
use crate::model::snapshot::SnapshotReason;
use crate::model::subtask_state::ParentState;
use crate::model::worktree_record::{BaseCommit, PendingParent, SyncState};
use crate::services::restack::restack_change;
use crate::worktree::conflict::{MergedTree, merge_trees};
use crate::worktree::state::Worktree;
use crate::worktree::update::CheckoutTarget;

pub struct SyncTarget<'a> {
    pub base: BaseCommit,
    pub parent: &'a ParentState,
    /// The remote branch must not move: it is in GitHub's merge queue, or GitHub is unreachable.
    pub is_branch_frozen: bool,
}

pub struct SyncPlan {
    pub remote_update: RemoteUpdate,
    pub checkout: CheckoutTarget,
}

pub enum RemoteUpdate {
    Skip,
    /// Nothing is published, so only the record's parent can change.
    ParentOnly,
    /// The published change on its new base.
    Change(Change),
}

/// `current_tree` is the worktree's files, with their unpublished edits.
pub fn plan_sync(
    worktree: &Worktree<'_>,
    current_tree: &Oid,
    target: &SyncTarget<'_>,
) -> Result<SyncPlan> {
    let unedited_tree = find_unedited_tree(worktree)?;
    if let Some(unedited_tree) = &unedited_tree
        && let Some(plan) = plan_with_restack(worktree, current_tree, unedited_tree, target)?
    {
        return Ok(plan);
    }
    plan_without_restack(worktree, current_tree, unedited_tree.as_ref(), target)
}

/// The worktree's files without its unpublished edits. `None` while they contain an unpublished conflict resolution.
fn find_unedited_tree(worktree: &Worktree<'_>) -> Result<Option<Oid>> {
    let sync_state = worktree.get_sync_state();
    match &sync_state.synced_change {
        Some(synced_change) if sync_state.has_base_changed() => worktree
            .context
            .git
            .replay_change(synced_change, &sync_state.base),
        _ => Ok(Some(sync_state.get_synced_head().clone())),
    }
}

/// Restacks the published change, and applies the unpublished edits on top. `None` if it cannot be restacked.
fn plan_with_restack(
    worktree: &Worktree<'_>,
    current_tree: &Oid,
    unedited_tree: &Oid,
    target: &SyncTarget<'_>,
) -> Result<Option<SyncPlan>> {
    let new_base = &target.base.oid;
    let restacked_change = match worktree.subtask.get_published_change() {
        None => None,
        Some(change) if change.base == *new_base => Some(change.clone()),
        Some(_) if target.is_branch_frozen => return Ok(None),
        Some(change) => match restack_change(
            worktree.context,
            worktree.remote,
            &worktree.subtask.record,
            change,
            new_base,
        )? {
            Some(restacked_change) => Some(restacked_change),
            None => return Ok(None),
        },
    };
    let sync_state = SyncState {
        last_published_head: worktree.get_sync_state().last_published_head.clone(),
        ..SyncState::new(target.base.clone(), restacked_change.clone())
    };
    let merged = move_edits(worktree, unedited_tree, current_tree, &sync_state.head)?;
    // A `stack` that conflicts must leave the remote unchanged, so that `sync --abort` undoes all of it.
    let is_parent_change =
        target.parent.get_unmerged_id() != worktree.subtask.parent.get_unmerged_id();
    if is_parent_change && !merged.conflicts.is_empty() {
        return Ok(None);
    }
    let remote_update = match restacked_change {
        _ if target.is_branch_frozen => RemoteUpdate::Skip,
        Some(change) => RemoteUpdate::Change(change),
        None => RemoteUpdate::ParentOnly,
    };
    Ok(Some(build_plan(
        worktree,
        remote_update,
        merged,
        sync_state,
    )))
}

/// Only the files move to the new base. The next `review update` rewrites the remote branch.
fn plan_without_restack(
    worktree: &Worktree<'_>,
    current_tree: &Oid,
    unedited_tree: Option<&Oid>,
    target: &SyncTarget<'_>,
) -> Result<SyncPlan> {
    let (with_remote_commits, current_base) =
        merge_remote_commits(worktree, current_tree, unedited_tree)?;
    if !with_remote_commits.conflicts.is_empty() {
        let sync_state = build_local_sync_state(
            worktree,
            BaseCommit::from_public_commit(current_base),
            target.parent,
        );
        return Ok(build_plan(
            worktree,
            RemoteUpdate::Skip,
            with_remote_commits,
            sync_state,
        ));
    }
    let new_base = &target.base.oid;
    let merged = move_edits(worktree, &current_base, &with_remote_commits.tree, new_base)?;
    if current_base != *new_base
        && merged.conflicts.is_empty()
        && worktree.context.git.has_same_tree(&merged.tree, new_base)?
    {
        return Err(SyncError::ChangeAlreadyInBase {
            subtask_id: worktree.get_subtask_id().clone(),
        }
        .into());
    }
    let sync_state = build_local_sync_state(worktree, target.base.clone(), target.parent);
    Ok(build_plan(worktree, RemoteUpdate::Skip, merged, sync_state))
}

/// Applies the edits from `old_base` to `tree` to `new_base`, and resolves what a restack would resolve.
fn move_edits(
    worktree: &Worktree<'_>,
    old_base: &Oid,
    tree: &Oid,
    new_base: &Oid,
) -> Result<MergedTree> {
    let git = &worktree.context.git;
    match git.resolve_merge(old_base, tree, new_base)? {
        Some(tree) => Ok(MergedTree {
            tree,
            conflicts: Vec::new(),
        }),
        None => merge_trees(worktree, old_base, tree, new_base),
    }
}

/// Merges what others pushed to the branch into `current_tree`. Also returns the base that the result is on.
fn merge_remote_commits(
    worktree: &Worktree<'_>,
    current_tree: &Oid,
    unedited_tree: Option<&Oid>,
) -> Result<(MergedTree, Oid)> {
    let git = &worktree.context.git;
    let sync_state = worktree.get_sync_state();
    let published_change = match worktree.subtask.get_published_change() {
        Some(change) if sync_state.synced_change.as_ref() != Some(change) => change,
        _ => {
            return Ok((
                MergedTree {
                    tree: current_tree.clone(),
                    conflicts: Vec::new(),
                },
                sync_state.base.clone(),
            ));
        }
    };
    let (ancestor, base) = match (unedited_tree, &sync_state.synced_change) {
        (None, Some(synced_change)) => {
            match git.replay_change(synced_change, &published_change.base)? {
                // With this ancestor the merge brings the pushed edits, and not the remote's move to another base.
                Some(replayed_tree) => (replayed_tree, &sync_state.base),
                None if git.is_ancestor(&sync_state.base, &published_change.base)? => {
                    (synced_change.head.clone(), &published_change.base)
                }
                None => (synced_change.head.clone(), &sync_state.base),
            }
        }
        _ => (
            unedited_tree.unwrap_or(&sync_state.base).clone(),
            &published_change.base,
        ),
    };
    Ok((
        merge_trees(worktree, &ancestor, current_tree, &published_change.head)?,
        base.clone(),
    ))
}

/// The state of files that moved to `base` while the published change did not.
fn build_local_sync_state(
    worktree: &Worktree<'_>,
    base: BaseCommit,
    parent: &ParentState,
) -> SyncState {
    let mut sync_state = SyncState::new(base, worktree.subtask.get_published_change().cloned());
    if sync_state.has_base_changed() {
        sync_state.head = sync_state.base.clone();
    }
    sync_state.last_published_head = worktree.get_sync_state().last_published_head.clone();
    let parent_id = parent.get_unmerged_id().cloned();
    if parent_id != worktree.subtask.record.parent {
        sync_state.pending_parent = Some(PendingParent { parent: parent_id });
    }
    sync_state
}

fn build_plan(
    worktree: &Worktree<'_>,
    remote_update: RemoteUpdate,
    merged: MergedTree,
    mut sync_state: SyncState,
) -> SyncPlan {
    // If neither the base nor the published change moves, the branch stays on the commits that a person made.
    let previous_state = worktree.get_sync_state();
    if worktree.has_head_moved()
        && sync_state.base == previous_state.base
        && sync_state.synced_change == previous_state.synced_change
    {
        sync_state.head = worktree.scan.head.clone();
    }
    let checkout = CheckoutTarget {
        tree: merged.tree,
        sync_state,
        conflicts: merged.conflicts,
        snapshot_reason: SnapshotReason::Sync,
    };
    SyncPlan {
        remote_update,
        checkout,
    }
}
