//! The guards against files that a change includes although git's index lacks them. `git add` confirms each.

use std::collections::HashSet;
use std::path::Path;

use super::change::TreeChange;
use crate::git::diff::SUBMODULE_MODE;
use crate::messages::{self, Result};
use crate::model::changed_file::FileStatus;
use crate::model::check::{Finding, GuardKind};
use crate::worktree::ignored_files::unignored_paths::read_refused_body_files;
use crate::worktree::state::Worktree;
use crate::worktree::untracked_paths::list_untracked_synced_paths;

pub(super) fn find_unstaged_violations(
    worktree: &Worktree<'_>,
    change: &TreeChange<'_>,
) -> Result<Vec<Finding>> {
    let context = worktree.context;
    let untracked_paths = HashSet::<String>::from_iter(list_untracked_synced_paths(worktree)?);
    let body_files = read_refused_body_files(worktree.scan.checkout)?;
    let is_unstaged = |path: &str| {
        let mut entries = worktree.scan.entries.iter();
        entries.any(|entry| entry.is_unstaged && entry.path == Path::new(path))
    };
    let mut findings = Vec::new();
    for file in change
        .files
        .iter()
        .filter(|file| file.status != FileStatus::Deleted)
    {
        let path = &file.path;
        let (guard, message) = if untracked_paths.contains(path)
            && !worktree.record.is_body_file(path)
        {
            (
                GuardKind::UnignoredFile,
                messages::guards::format_untracked_file_finding(),
            )
        } else if file.status == FileStatus::Added && body_files.contains(path) && is_unstaged(path)
        {
            (
                GuardKind::BodyFile,
                messages::guards::format_refused_body_file_finding(),
            )
        } else if file.mode == SUBMODULE_MODE
            && is_unstaged(path)
            && context
                .git
                .has_submodule_commit_in_history(change.base, path, &file.blob)?
        {
            (
                GuardKind::DirtySubmodule,
                messages::guards::format_stale_submodule_finding(),
            )
        } else {
            continue;
        };
        findings.push(Finding::new(guard, path, context.localize(&message)));
    }
    Ok(findings)
}
