//! Which policy, and which minimum risk, apply to a worktree's change.

use super::guards::require_no_leftover_markers;
use crate::context::Context;
use crate::messages::{Error, ErrorDetail, Result};
use crate::model::changed_file::{ChangedFile, FileStatus, is_policy_only_change};
use crate::model::policy::{CheckConfig, POLICY_FILE, Policy, PolicySource, parse_policy};
use crate::model::setup_files::is_setup_file;
use crate::model::{ErrorCode, NextAction, Oid, Risk, limits};
use crate::query::path_risk::compute_path_risk;
use crate::store::RefSnapshot;
use crate::store::policy::read_policy_file;
use crate::worktree::scan::StagedTree;
use crate::worktree::state::Worktree;

/// The files in which `staged` differs from the worktree's base. Fails if one has a marker that a sync wrote.
pub fn list_changed_files(
    worktree: &Worktree<'_>,
    staged: &StagedTree<'_>,
) -> Result<Vec<ChangedFile>> {
    require_no_leftover_markers(worktree)?;
    let entries = staged
        .index
        .get_object_database()
        .diff_trees(&worktree.get_sync_state().base, &staged.tree)?;
    Ok(entries.into_iter().map(|entry| entry.file).collect())
}

/// The risk is high if trunk's links cannot be read.
pub fn compute_minimum_risk(worktree: &Worktree<'_>, files: &[ChangedFile]) -> Risk {
    let path_risk = find_path_risk(worktree, files).map_or(Risk::High, |(_, risk)| risk);
    path_risk.max(worktree.subtask.record.risk)
}

/// Returns trunk's tip and the risk that `files` have on it. An error becomes a warning.
pub(super) fn find_path_risk(
    worktree: &Worktree<'_>,
    files: &[ChangedFile],
) -> Option<(Oid, Risk)> {
    let refs = &worktree.remote.refs;
    let paths = files.iter().map(|file| file.path.as_str());
    let result = refs.require_trunk_tip().and_then(|trunk_tip| {
        let risk = compute_path_risk(&worktree.context.git, refs.get_policy(), trunk_tip, paths)?;
        Ok((trunk_tip.clone(), risk))
    });
    result
        .map_err(|error| worktree.context.add_warning(error))
        .ok()
}

pub(super) fn select_policy(
    worktree: &Worktree<'_>,
    files: &[ChangedFile],
) -> Result<(Policy, PolicySource)> {
    select_change_policy(&worktree.remote.refs, files, || {
        Ok(read_policy_file(&worktree.get_path().join(POLICY_FILE))?)
    })
}

/// The policy for the change of `files` that ends at `head`.
pub(super) fn select_commit_policy(
    context: &Context,
    refs: &RefSnapshot,
    head: &Oid,
    files: &[ChangedFile],
) -> Result<Policy> {
    let read_content = || {
        let content = context
            .git
            .read_file(head, POLICY_FILE, limits::MAX_POLICY_BYTES)?;
        Ok(content.unwrap_or_default())
    };
    match select_change_policy(refs, files, read_content) {
        Ok((policy, _)) => Ok(policy),
        // The guards report an invalid policy file as a finding.
        Err(error) if error.has_code(ErrorCode::PolicyInvalid) && is_policy_only_change(files) => {
            Ok(refs.get_policy().clone())
        }
        Err(error) => Err(error),
    }
}

/// Trunk's policy, with two exceptions that are checked under the change's own policy file: a change to that file
/// alone, so that an invalid policy can be fixed, and the set-up files, which give trunk its first policy.
fn select_change_policy(
    refs: &RefSnapshot,
    files: &[ChangedFile],
    read_own_policy: impl FnOnce() -> Result<Vec<u8>>,
) -> Result<(Policy, PolicySource)> {
    let loaded_policy = refs.get_loaded_policy();
    let is_setup_change = loaded_policy.source != PolicySource::Trunk
        && files.iter().all(|file| is_setup_file(&file.path));
    let policy_file = match files.iter().find(|file| file.path == POLICY_FILE) {
        Some(policy_file) if is_policy_only_change(files) || is_setup_change => policy_file,
        _ => return Ok((loaded_policy.require_valid()?.clone(), loaded_policy.source)),
    };
    if policy_file.status == FileStatus::Deleted {
        return Ok((Policy::default(), PolicySource::Worktree));
    }
    match parse_policy(&read_own_policy()?) {
        Ok(policy) => Ok((policy, PolicySource::Worktree)),
        Err(error) => Err(Error::from(error)
            .with_detail(ErrorDetail::Policy(PolicySource::Worktree))
            .with_next_actions([NextAction::EditFiles, NextAction::Check])),
    }
}

/// Whether a change of `files` has to pass `check`.
pub(super) fn is_check_applicable(check: &CheckConfig, files: &[ChangedFile]) -> bool {
    files.iter().any(|file| {
        check
            .paths
            .as_ref()
            .is_none_or(|patterns| patterns.is_match(&file.path))
    })
}
