//! The ignored files that `check` names, because a change may need them although they are not published.

pub mod unignored_paths;

use super::caches::find_enclosing_cache;
use super::state::Worktree;
use crate::messages::Result;

/// Lists the ignored paths other than caches, body files and what set-up made.
pub fn list_unexpected_ignored_paths(worktree: &Worktree<'_>) -> Result<Vec<String>> {
    let policy = worktree.remote.refs.get_policy();
    let check_cache = &worktree.context.store.check_cache;
    let setup_paths = check_cache.read_setup_paths(worktree.get_subtask_id());
    let ignored_paths = worktree.scan.list_ignored_paths()?;
    let paths = ignored_paths
        .iter()
        .filter(|path| find_enclosing_cache(policy, worktree.get_path(), path).is_none())
        .map(|path| path.display().to_string())
        .filter(|path| !setup_paths.contains(path) && !worktree.record.is_body_file(path));
    Ok(paths.collect())
}
