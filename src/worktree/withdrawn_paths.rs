//! The files that leave a change and stay on disk.
//!
//! A new file that an ignore rule matches is part of a change only if it was force-added, which is the case if the
//! tree that it comes from already ignored it.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use crate::git::diff::{ObjectDatabase, SUBMODULE_MODE};
use crate::git::status_parser::{EntryKind, StatusEntry};
use crate::git::{Checkout, Git};
use crate::messages::Result;
use crate::model::Oid;
use crate::model::changed_file::FileStatus;
use crate::model::setup_files::IGNORE_FILE;
use crate::model::worktree_record::SyncState;
use crate::rules::guards::IgnoreRules;

/// Lists the files that `tree` adds to `base` and ignores, and that `source_tree` has without ignoring them.
pub fn list_newly_ignored_paths(
    git: &Git,
    base: &Oid,
    source_tree: &Oid,
    tree: &Oid,
) -> Result<Vec<String>> {
    let objects = git.get_object_database();
    let added_paths = list_added_paths(objects, base, tree)?;
    let mut paths: Vec<_> = added_paths.iter().map(String::as_str).collect();
    let rules = read_ignore_rules(objects, tree, &paths)?;
    paths.retain(|path| rules.is_ignored(path));
    remove_forced_paths(objects, source_tree, paths)
}

/// Marks as deleted each file that the published change added, and that has been given an ignore rule since.
pub fn withdraw_published_files(
    checkout: Checkout<'_>,
    sync_state: &SyncState,
    head: &Oid,
    entries: &mut Vec<StatusEntry>,
) -> Result<()> {
    let Some(change) = &sync_state.synced_change else {
        return Ok(());
    };
    let has_edited_rules = entries
        .iter()
        .any(|entry| entry.path.ends_with(IGNORE_FILE));
    if !has_edited_rules && !sync_state.is_manual_commit(head) {
        return Ok(());
    }
    let objects = checkout.git.get_object_database();
    let added_paths = list_added_paths(objects, &change.base, &change.head)?;
    let added_paths: Vec<_> = added_paths.into_iter().map(PathBuf::from).collect();
    let ignored_paths = checkout.filter_ignored_paths(&added_paths)?;
    let mut paths: Vec<_> = ignored_paths
        .iter()
        .filter_map(|path| path.to_str())
        .collect();
    // A rule outside the repository's files has no history, so it may have preceded `git add -f`.
    let rules = read_worktree_rules(checkout, &paths);
    paths.retain(|path| rules.is_ignored(path));
    let withdrawn_paths = remove_forced_paths(objects, &change.head, paths)?;
    for path in remove_existing_paths(objects, &sync_state.base, withdrawn_paths)? {
        entries.retain(|entry| entry.path != Path::new(&path));
        entries.push(StatusEntry {
            path: path.into(),
            kind: EntryKind::File,
            is_new: false,
            is_unstaged: true,
            is_deleted: true,
            is_untracked: false,
            index_only_version: None,
        });
    }
    Ok(())
}

pub(super) fn list_added_paths(
    objects: ObjectDatabase<'_>,
    from: &Oid,
    to: &Oid,
) -> Result<Vec<String>> {
    let files = objects
        .diff_trees(from, to)?
        .into_iter()
        .map(|entry| entry.file);
    Ok(files
        .filter(|file| file.status == FileStatus::Added && file.mode != SUBMODULE_MODE)
        .map(|file| file.path)
        .collect())
}

/// Returns those of `paths` that `source_tree` has and does not ignore.
fn remove_forced_paths(
    objects: ObjectDatabase<'_>,
    source_tree: &Oid,
    mut paths: Vec<&str>,
) -> Result<Vec<String>> {
    let rules = read_ignore_rules(objects, source_tree, &paths)?;
    paths.retain(|path| !rules.is_ignored(path));
    let sizes = objects.find_entry_sizes(source_tree, &paths)?;
    let sized_paths = paths.into_iter().zip(sizes);
    Ok(sized_paths
        .filter_map(|(path, size)| size.map(|_| path.to_owned()))
        .collect())
}

fn remove_existing_paths(
    objects: ObjectDatabase<'_>,
    tree: &Oid,
    mut paths: Vec<String>,
) -> Result<Vec<String>> {
    let borrowed_paths: Vec<_> = paths.iter().map(String::as_str).collect();
    let mut sizes = objects.find_entry_sizes(tree, &borrowed_paths)?.into_iter();
    paths.retain(|_| sizes.next().flatten().is_none());
    Ok(paths)
}

/// Lists the paths at which a file named `file_name` applies to one of `paths`.
pub fn list_rule_file_paths(paths: &[&str], file_name: &str) -> BTreeSet<PathBuf> {
    paths
        .iter()
        .flat_map(|path| Path::new(path).ancestors().skip(1))
        .map(|directory| directory.join(file_name))
        .collect()
}

/// Git too skips an ignore file that it cannot read.
fn read_worktree_rules(checkout: Checkout<'_>, paths: &[&str]) -> IgnoreRules {
    let mut rules = IgnoreRules::default();
    for path in list_rule_file_paths(paths, IGNORE_FILE) {
        if let Ok(content) = std::fs::read(checkout.path.as_std_path().join(&path)) {
            rules.add_file(&path, &content);
        }
    }
    rules
}

/// Reads the ignore files of `tree` that apply to `paths`.
pub fn read_ignore_rules(
    objects: ObjectDatabase<'_>,
    tree: &Oid,
    paths: &[&str],
) -> Result<IgnoreRules> {
    const MAX_IGNORE_FILE_BYTES: usize = 1024 * 1024;
    let candidates = list_rule_file_paths(paths, IGNORE_FILE);
    let ignore_paths: Vec<_> = candidates.iter().filter_map(|path| path.to_str()).collect();
    let sizes = objects.find_entry_sizes(tree, &ignore_paths)?;
    let mut rules = IgnoreRules::default();
    for (path, size) in ignore_paths.into_iter().zip(sizes) {
        if size.is_some()
            && let Some(content) = objects.read_file(tree, path, MAX_IGNORE_FILE_BYTES)?
        {
            rules.add_file(Path::new(path), &content);
        }
    }
    Ok(rules)
}
