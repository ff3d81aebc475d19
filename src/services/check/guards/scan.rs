//! The guards that need only a worktree's `git status` and file metadata.

use std::collections::HashSet;

use super::local::find_cache_directories;
use super::tree::find_large_files;
use crate::git::status_parser::EntryKind;
use crate::messages::Result;
use crate::model::check::Finding;
use crate::model::limits;
use crate::model::policy::{GuardsConfig, Policy};
use crate::rules::guards;
use crate::services::check::error::CheckError;
use crate::worktree::state::Worktree;

/// Violations that the staged tree cannot show: nested repositories, and submodules with uncommitted edits.
pub fn find_scan_violations(worktree: &Worktree<'_>, config: &GuardsConfig) -> Vec<Finding> {
    let language = worktree.context.get_language();
    let findings = worktree.scan.entries.iter().filter_map(|entry| {
        let path = entry.path.to_string_lossy();
        match entry.kind {
            EntryKind::NestedRepository => guards::check_nested_repository(config, &path, language),
            EntryKind::Submodule { is_dirty: true } => {
                Some(guards::build_dirty_submodule_finding(&path, language))
            }
            _ => None,
        }
    });
    findings.collect()
}

/// If the worktree has build output or large files, whose hashing could take minutes, returns every violation that
/// names and sizes show. Otherwise returns nothing, so that one later result lists names and contents together.
pub fn find_bulk_violations(worktree: &Worktree<'_>) -> Result<Vec<Finding>> {
    let Ok(policy) = worktree.remote.refs.get_loaded_policy().require_valid() else {
        return Ok(Vec::new());
    };
    // Only its hash shows whether a new file with the name of a deleted one was moved.
    let deleted_entries = worktree
        .scan
        .entries
        .iter()
        .filter(|entry| entry.is_deleted);
    let deleted_names: HashSet<_> = deleted_entries
        .map(|entry| entry.path.file_name())
        .collect();
    let (mut paths, mut new_paths) = (Vec::new(), Vec::new());
    for entry in &worktree.scan.entries {
        if entry.kind == EntryKind::File
            && !entry.is_deleted
            && !(entry.is_new && deleted_names.contains(&entry.path.file_name()))
            && let Some(path) = entry.path.to_str()
        {
            paths.push(path);
            new_paths.extend(entry.is_new.then_some(path));
        }
    }
    let mut findings = find_name_violations(worktree, policy, &new_paths)?;
    // `is_new` compares with HEAD, which a person may have moved away from the base.
    if findings.iter().any(guards::is_bulk_finding)
        && worktree.scan.head != worktree.get_sync_state().base
    {
        let objects = worktree.context.git.get_object_database();
        let mut base_sizes = objects
            .find_entry_sizes(&worktree.get_sync_state().base, &new_paths)?
            .into_iter();
        new_paths.retain(|_| base_sizes.next().flatten().is_none());
        findings = find_name_violations(worktree, policy, &new_paths)?;
    }
    findings.extend(find_large_unstaged_files(worktree, &policy.guards, &paths)?);
    if !findings.iter().any(guards::is_bulk_finding) {
        return Ok(Vec::new());
    }
    findings.extend(find_scan_violations(worktree, &policy.guards));
    findings.truncate(limits::MAX_LISTED_PATHS);
    Ok(findings)
}

/// Fails for generated or large files, which cannot have passed `check`, so that they are not hashed into the repository.
pub fn require_no_bulk_files(worktree: &Worktree<'_>) -> Result<()> {
    if !find_bulk_violations(worktree)?.is_empty() {
        return Err(CheckError::CheckRequired.into());
    }
    Ok(())
}

fn find_name_violations(
    worktree: &Worktree<'_>,
    policy: &Policy,
    new_paths: &[&str],
) -> Result<Vec<Finding>> {
    let mut findings = find_cache_directories(worktree, policy, new_paths)?;
    let path_findings =
        guards::check_new_paths(&policy.guards, new_paths, worktree.context.get_language());
    guards::merge_findings(&mut findings, path_findings);
    Ok(findings)
}

/// A file that git may shrink when it stages it is left to the guard on its blob.
fn find_large_unstaged_files(
    worktree: &Worktree<'_>,
    config: &GuardsConfig,
    paths: &[&str],
) -> Result<Vec<Finding>> {
    let (large_paths, sizes): (Vec<_>, Vec<_>) = paths
        .iter()
        .filter_map(|&path| {
            let metadata = worktree.get_path().join(path).symlink_metadata().ok()?;
            let is_too_large =
                metadata.is_file() && guards::is_too_large(config, path, metadata.len());
            is_too_large.then_some((path, metadata.len()))
        })
        .unzip();
    let predictions = worktree.scan.checkout.predict_shrinking(&large_paths)?;
    let sized_paths = large_paths
        .into_iter()
        .zip(sizes)
        .zip(predictions)
        .filter_map(|(sized_path, may_shrink)| (!may_shrink).then_some(sized_path));
    let context = worktree.context;
    let base = &worktree.get_sync_state().base;
    find_large_files(
        config,
        context.git.get_object_database(),
        base,
        sized_paths,
        context.get_language(),
    )
}
