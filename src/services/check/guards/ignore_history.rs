//! Finds the new files that were ignored in this worktree before a rule was removed or a path was renamed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::change::TreeChange;
use crate::git::Checkout;
use crate::messages::Result;
use crate::model::changed_file::FileStatus;
use crate::worktree::ignored_files::unignored_paths::IgnoreHistory;
use crate::worktree::withdrawn_paths::read_ignore_rules;

/// Lists those of `added_paths` that were ignored. Omits one that git still ignores, since `git add -f` added it.
pub(super) fn list_formerly_ignored_paths<'a>(
    checkout: Checkout<'_>,
    change: &TreeChange<'_>,
    added_paths: &[&'a str],
) -> Result<Vec<&'a str>> {
    if added_paths.is_empty() {
        return Ok(Vec::new());
    }
    let history = IgnoreHistory::load(checkout)?;
    let former_paths = list_former_paths(checkout, change, added_paths);
    let rule_paths: Vec<_> = former_paths.iter().map(|(_, path)| path.as_str()).collect();
    let base_rules = read_ignore_rules(change.objects, change.base, &rule_paths)?;
    let renamed_paths: HashSet<_> = former_paths
        .iter()
        .filter(|(_, former_path)| {
            base_rules.is_ignored(former_path) || history.contains_path(former_path)
        })
        .map(|(path, _)| *path)
        .collect();
    let mut paths = added_paths.to_vec();
    paths.retain(|path| renamed_paths.contains(path) || history.contains_path(path));
    let candidates: Vec<_> = paths.iter().map(PathBuf::from).collect();
    let forced_paths = BTreeSet::from_iter(checkout.filter_ignored_paths(&candidates)?);
    paths.retain(|path| !forced_paths.contains(Path::new(path)));
    Ok(paths)
}

/// Pairs each of `added_paths` with every path that it may have had before a directory was renamed.
fn list_former_paths<'a>(
    checkout: Checkout<'_>,
    change: &TreeChange<'_>,
    added_paths: &[&'a str],
) -> Vec<(&'a str, String)> {
    let sources_by_directory = find_directory_renames(checkout, change);
    let mut former_paths = Vec::new();
    for &path in added_paths {
        for (offset, _) in path.match_indices('/') {
            let (directory, suffix) = path.split_at(offset);
            let sources = sources_by_directory.get(directory).into_iter().flatten();
            former_paths.extend(sources.map(|source| (path, format!("{source}{suffix}"))));
        }
    }
    former_paths
}

/// Maps a directory to those that no longer exist and that had a file at the same relative path as one of its added
/// files. Contents are not compared, since a rename often comes with edits.
fn find_directory_renames<'a>(
    checkout: Checkout<'_>,
    change: &TreeChange<'a>,
) -> HashMap<&'a str, BTreeSet<&'a str>> {
    /// A suffix such as `/mod.rs` can be in thousands of directories, and the pairs would be quadratic.
    const MAX_SOURCES_PER_SUFFIX: usize = 8;
    let split_paths = |status| {
        let files = change
            .files
            .iter()
            .filter(move |file| file.status == status);
        files.flat_map(|file| {
            let separators = file.path.match_indices('/');
            separators.map(move |(offset, _)| file.path.split_at(offset))
        })
    };
    let mut sources_by_suffix: HashMap<_, Vec<_>> = HashMap::new();
    for (directory, suffix) in split_paths(FileStatus::Deleted) {
        if !checkout.path.join(directory).is_dir() {
            sources_by_suffix.entry(suffix).or_default().push(directory);
        }
    }
    sources_by_suffix.retain(|_, sources| sources.len() <= MAX_SOURCES_PER_SUFFIX);
    let mut sources_by_directory: HashMap<_, BTreeSet<_>> = HashMap::new();
    for (directory, suffix) in split_paths(FileStatus::Added) {
        if let Some(sources) = sources_by_suffix.get(suffix) {
            sources_by_directory
                .entry(directory)
                .or_default()
                .extend(sources.iter().copied());
        }
    }
    sources_by_directory
}
