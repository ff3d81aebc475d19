//! The published files that a person has removed from the index.

use std::collections::BTreeSet;

use super::state::Worktree;
use super::withdrawn_paths::list_added_paths;
use crate::git::status_parser::{EntryKind, StatusEntry};
use crate::messages::Result;

/// Lists the files of the synced head that `git rm --cached` has untracked, and that no rule ignores.
pub fn list_untracked_synced_paths(worktree: &Worktree<'_>) -> Result<Vec<String>> {
    let git = &worktree.context.git;
    let entries = worktree.scan.entries.iter();
    let (new_entries, removed_entries): (Vec<_>, Vec<_>) = entries
        .filter(|entry| entry.is_untracked && entry.kind == EntryKind::File)
        .partition(|entry| entry.is_new);
    let get_path = |entry: &StatusEntry| entry.path.to_string_lossy().into_owned();
    let mut paths: Vec<_> = removed_entries.into_iter().map(get_path).collect();
    let synced_head = worktree.get_sync_state().get_synced_head();
    // A new base and `git reset` also leave published files untracked.
    if !new_entries.is_empty()
        && worktree.has_manual_commits()
        && !worktree.has_base_changed()
        && !git.is_ancestor(&worktree.scan.head, synced_head)?
    {
        let objects = git.get_object_database();
        let committed_deletions =
            BTreeSet::from_iter(list_added_paths(objects, &worktree.scan.head, synced_head)?);
        let new_paths = new_entries.into_iter().map(get_path);
        paths.extend(new_paths.filter(|path| committed_deletions.contains(path)));
    }
    Ok(paths)
}
