//! Infers the base of a head that `workflow` did not make: after a manual push, merge or rebase.

use super::parent::{get_current_outcome, get_parent_tip};
use super::remote_state::RemoteState;
use crate::context::Context;
use crate::git::Checkout;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::records::{Change, SubtaskOutcome};
use crate::model::subtask_state::ParentState;
use crate::model::worktree_record::SyncState;
use crate::store::ref_names;

/// Returns `known_base`, unless `head` contains a later commit of `parent` or of trunk.
pub fn infer_base_commit(
    context: &Context,
    remote: &RemoteState,
    parent: &ParentState,
    known_base: Option<&Oid>,
    head: &Oid,
) -> Result<Oid> {
    let git = &context.git;
    let trunk_tip = remote.refs.require_trunk_tip()?;
    let Some(merge_base) =
        git.find_merge_base(head, get_parent_tip(remote, parent).unwrap_or(trunk_tip))?
    else {
        return Ok(known_base.unwrap_or(trunk_tip).clone());
    };
    let Some(parent_commit) = find_latest_parent_commit(context, remote, parent, known_base, head)?
    else {
        return Ok(merge_base);
    };
    if git.is_ancestor(&merge_base, &parent_commit)? {
        return Ok(parent_commit);
    }
    if git.is_ancestor(&parent_commit, &merge_base)? {
        return Ok(merge_base);
    }
    // Neither contains the other. Unless `merge_base` contains the parent's change, that would become the child's.
    let contains_parent_change = match parent {
        ParentState::None => true,
        ParentState::Merged { commit, .. } => git.is_ancestor(commit, &merge_base)?,
        ParentState::Open { .. } => !git.is_ancestor(&merge_base, trunk_tip)?,
        ParentState::Unpublished(_) | ParentState::Closed(_) => false,
    };
    if !contains_parent_change {
        return Ok(parent_commit);
    }
    // A git merge with a squashed or rewritten parent keeps lines that the parent has removed. Keeping
    // `parent_commit` as the base lets the next restack remove them.
    let change = Change {
        base: parent_commit,
        head: head.clone(),
    };
    match git.replay_change(&change, &merge_base)? {
        Some(restacked_tree) if restacked_tree != git.get_tree(head)? => Ok(change.base),
        _ => Ok(merge_base),
    }
}

/// `known_base` if `head` still contains it, or a later commit of `parent` that `head` contains. After a restack or a
/// squash the parent's tip does not contain that commit, but the parent's record descends from every published head.
fn find_latest_parent_commit(
    context: &Context,
    remote: &RemoteState,
    parent: &ParentState,
    known_base: Option<&Oid>,
    head: &Oid,
) -> Result<Option<Oid>> {
    let git = &context.git;
    let mut latest_commit = match known_base {
        Some(known_base) if git.is_ancestor(known_base, head)? => Some(known_base.clone()),
        _ => None,
    };
    for parent_tip in list_parent_history_tips(remote, parent) {
        if !git.has_commit(&parent_tip)? {
            continue;
        }
        let Some(merge_base) = git.find_merge_base(head, &parent_tip)? else {
            continue;
        };
        let is_superseded = match &latest_commit {
            Some(latest_commit) => git.is_ancestor(&merge_base, latest_commit)?,
            None => false,
        };
        if !is_superseded && !git.is_ancestor(&merge_base, remote.refs.require_trunk_tip()?)? {
            latest_commit = Some(merge_base);
        }
    }
    Ok(latest_commit)
}

/// Commits that together reach every head that `parent` has had: its record, its external head and its last head.
fn list_parent_history_tips(remote: &RemoteState, parent: &ParentState) -> Vec<Oid> {
    let (ParentState::Open { id, .. } | ParentState::Merged { id, .. } | ParentState::Closed(id)) =
        parent
    else {
        return Vec::new();
    };
    let Some(stored) = remote.refs.find_stored_subtask(id) else {
        return Vec::new();
    };
    let external_head = stored
        .value
        .published
        .as_ref()
        .and_then(|published| published.external_head.clone());
    let last_head = match get_current_outcome(remote, &stored.value) {
        Some(SubtaskOutcome::Merged { head, .. }) => Some(head),
        _ => remote
            .refs
            .find_remote_head(&stored.value.get_branch())
            .cloned(),
    };
    [Some(stored.oid.clone()), external_head, last_head]
        .into_iter()
        .flatten()
        .collect()
}

/// Returns the latest commit of `head` that was once trunk's tip and that a force push has removed from trunk. It
/// belongs to the base, so that a sync removes its content instead of making it part of the change. Commits that
/// `sync_state` already contains, or that a user created in `checkout`, do not count.
pub fn find_purged_trunk_commit(
    context: &Context,
    remote: &RemoteState,
    checkout: Checkout<'_>,
    sync_state: &SyncState,
    head: &Oid,
) -> Result<Option<Oid>> {
    let git = &context.git;
    let mut commits = git.list_commits_excluding(
        head,
        &[
            &sync_state.base,
            sync_state.get_synced_head(),
            remote.refs.require_trunk_tip()?,
        ],
    )?;
    if commits.is_empty() {
        return Ok(None);
    }
    let trunk_ref =
        ref_names::format_tracking_ref(&context.store.remote, &context.store.refs.get_trunk());
    let former_tips = git.list_ref_history(&trunk_ref)?;
    commits.retain(|commit| former_tips.contains(commit));
    if commits.is_empty() {
        return Ok(None);
    }
    let own_commits = git.list_reflog_commits(&checkout.get_git_directory()?)?;
    Ok(commits
        .into_iter()
        .find(|commit| !own_commits.contains(commit)))
}
