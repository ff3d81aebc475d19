//! What must be true before a worktree's files are published: they passed `check`, their base is on the remote, and the
//! remote branch has nothing that they lack.

use super::cache::{compute_policy_digest, invalidate_scan_digest, read_cache_entry};
use super::error::CheckError;
use super::guards::{find_hidden_edits, find_scan_violations};
use super::policy::select_policy;
use crate::messages::Result;
use crate::model::changed_file::ChangedFile;
use crate::model::records::Change;
use crate::model::subtask_state::ParentState;
use crate::model::{NextAction, text};
use crate::services::restack::require_valid_parent;
use crate::worktree::conflict::list_revived_paths;
use crate::worktree::state::Worktree;

/// A path may be unreadable because of its length.
const MAX_REPORTED_PATH_BYTES: usize = 300;

/// The remote branch was restacked since the worktree's last sync, and has no other change.
pub struct RemoteRestack<'a> {
    pub synced_change: &'a Change,
    pub remote_change: &'a Change,
}

/// Fails unless exactly `files` passed `check` under the current policy. A file that `--body-file` has named since is
/// not compared if no command has passed, since nothing can have depended on it.
pub fn require_passing_check(worktree: &Worktree<'_>, files: &[ChangedFile]) -> Result<()> {
    require_readable_files(worktree)?;
    let (policy, _) = select_policy(worktree, files)?;
    let entry = read_cache_entry(worktree).ok_or(CheckError::CheckRequired)?;
    let excluded_paths = worktree.scan.list_excluded_paths();
    let checked_files = entry
        .files
        .iter()
        .filter(|file| !(entry.passed_checks.is_empty() && excluded_paths.contains(&file.path)));
    let has_passed = entry.has_passed
        && entry.policy_digest == compute_policy_digest(&policy)
        && checked_files.eq(files);
    if !has_passed
        || !find_scan_violations(worktree, &policy.guards).is_empty()
        || !find_hidden_edits(worktree)?.is_empty()
    {
        // If the digest missed what changed the tree, `check` would otherwise report a pass again.
        invalidate_scan_digest(worktree, entry)?;
        return Err(CheckError::CheckRequired.into());
    }
    Ok(())
}

/// Fails if git could not read a part of the worktree, which the tree would then lack.
pub(super) fn require_readable_files(worktree: &Worktree<'_>) -> Result<()> {
    let unreadable_paths = &worktree.scan.unreadable_paths;
    if unreadable_paths.is_empty() {
        return Ok(());
    }
    let paths = unreadable_paths
        .iter()
        .map(|path| text::truncate_end(&path.to_string_lossy(), MAX_REPORTED_PATH_BYTES))
        .collect();
    Err(CheckError::UnreadablePaths { paths }.into())
}

/// Fails if `sync` or `stack` must run first. A pure restack of the remote branch needs neither, and is returned so that
/// the caller can apply the new edits on top of it.
pub fn require_publishable_base<'a>(
    worktree: &'a Worktree<'_>,
) -> Result<Option<RemoteRestack<'a>>> {
    let has_revived_paths = !list_revived_paths(worktree, &worktree.scan.head)?.is_empty();
    if has_revived_paths || !is_base_on_remote(worktree)? {
        return Err(CheckError::BaseOutOfDate {
            subtask_id: worktree.get_subtask_id().clone(),
            base: worktree.get_sync_state().base.clone(),
        }
        .into());
    }
    let Some(remote_change) = worktree.subtask.get_published_change() else {
        return Ok(None);
    };
    match &worktree.get_sync_state().synced_change {
        Some(synced_change) if synced_change.head == remote_change.head => Ok(None),
        Some(synced_change)
            if !worktree.has_base_changed()
                && worktree
                    .context
                    .git
                    .is_restack(synced_change, remote_change)? =>
        {
            Ok(Some(RemoteRestack {
                synced_change,
                remote_change,
            }))
        }
        _ => Err(CheckError::UnsyncedCommits {
            branch: worktree.subtask.record.get_branch(),
        }
        .into()),
    }
}

/// A pushed commit may descend only from commits that were checked or are already on the remote.
fn is_base_on_remote(worktree: &Worktree<'_>) -> Result<bool> {
    let git = &worktree.context.git;
    let sync_state = worktree.get_sync_state();
    let sets_base_branch =
        worktree.subtask.record.pull_request.is_none() || sync_state.pending_parent.is_some();
    match &worktree.parent {
        ParentState::Unpublished(id) => Err(CheckError::ParentUnpublished {
            parent_id: id.clone(),
        }
        .into()),
        ParentState::Closed(id) => Err(CheckError::ParentClosed {
            parent_id: id.clone(),
        }
        .into()),
        _ if sync_state.is_base_unpublished => Ok(false),
        ParentState::Merged { .. } => Ok(!sets_base_branch && !worktree.has_base_changed()),
        ParentState::Open { id, tip, .. } if sets_base_branch => {
            require_valid_parent(
                worktree.context,
                worktree.remote,
                Some(worktree.get_subtask_id()),
                id,
            )
            .map_err(|error| error.with_next_actions([NextAction::StackClear]))?;
            git.is_ancestor(&sync_state.base, tip)
        }
        // A `stack --clear` that was killed after its push leaves the former parent's commits in the base, and a force
        // push can remove the base from trunk.
        ParentState::None if sets_base_branch || worktree.has_base_changed() => {
            git.is_ancestor(&sync_state.base, worktree.remote.refs.require_trunk_tip()?)
        }
        ParentState::None | ParentState::Open { .. } => Ok(true),
    }
}
