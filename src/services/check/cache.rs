//! When the cached result of the last `check` still applies.

use serde::Serialize;

use super::policy::{compute_minimum_risk, select_policy};
use crate::messages::Result;
use crate::model::check::CheckCacheEntry;
use crate::model::policy::{Policy, PolicySource};
use crate::model::{Digest, Risk};
use crate::worktree::state::Worktree;

pub(super) fn compute_json_digest(value: &impl Serialize) -> Digest {
    Digest::from_parts(serde_json::to_vec(value).ok())
}

pub(super) fn compute_policy_digest(policy: &Policy) -> Digest {
    compute_json_digest(&(&policy.checks, &policy.guards))
}

/// The cache entry, if it was made on the worktree's current base.
pub(super) fn read_cache_entry(worktree: &Worktree<'_>) -> Option<CheckCacheEntry> {
    let entry = worktree
        .context
        .store
        .check_cache
        .read_entry(worktree.get_subtask_id())?;
    (entry.base == worktree.get_sync_state().base).then_some(entry)
}

pub(super) fn has_passed_current_policy(worktree: &Worktree<'_>, entry: &CheckCacheEntry) -> bool {
    entry.has_passed
        && select_policy(worktree, &entry.files)
            .is_ok_and(|(policy, _)| compute_policy_digest(&policy) == entry.policy_digest)
}

/// Makes the next `check` compute the tree again. The checks that passed stay cached for `entry.tree`.
pub(super) fn invalidate_scan_digest(
    worktree: &Worktree<'_>,
    entry: CheckCacheEntry,
) -> Result<()> {
    let entry = CheckCacheEntry {
        scan_digest: Digest::from_parts(["invalid"]),
        ..entry
    };
    let check_cache = &worktree.context.store.check_cache;
    check_cache.write_entry(worktree.get_subtask_id(), &entry)
}

/// The minimum risk of the change, if the worktree's current files have passed `check`.
pub fn find_checked_risk(worktree: &Worktree<'_>) -> Result<Option<Risk>> {
    let Some(entry) = read_cache_entry(worktree) else {
        return Ok(None);
    };
    let scan = &worktree.scan;
    if !has_passed_current_policy(worktree, &entry)
        || !scan.unreadable_paths.is_empty()
        || entry.scan_digest != scan.compute_digest()?
    {
        return Ok(None);
    }
    Ok(Some(get_minimum_risk(worktree, &entry)))
}

/// Uses `entry.path_risk` if trunk has not moved since, and trunk's policy applies.
pub(super) fn get_minimum_risk(worktree: &Worktree<'_>, entry: &CheckCacheEntry) -> Risk {
    let refs = &worktree.remote.refs;
    match &entry.path_risk {
        Some((trunk_tip, risk))
            if refs.require_trunk_tip().is_ok_and(|tip| tip == trunk_tip)
                && refs.get_loaded_policy().source == PolicySource::Trunk =>
        {
            worktree.subtask.record.risk.max(*risk)
        }
        _ => compute_minimum_risk(worktree, &entry.files),
    }
}
