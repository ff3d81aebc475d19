//! Whether a worktree has the same files as a fresh checkout of its tree after set-up.

use std::collections::BTreeSet;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::git::Git;
use crate::messages::Result;
use crate::model::changed_file::ChangedFile;
use crate::rules::guards::IgnoreRules;
use crate::worktree::caches::find_enclosing_cache;
use crate::worktree::state::Worktree;
use crate::worktree::withdrawn_paths::list_rule_file_paths;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fidelity {
    Exact,
    /// A check can pass in the worktree and fail on its tree.
    Inexact,
}

/// `unexpected_ignored_paths` are those that `check` reports.
pub(super) fn detect_fidelity(
    worktree: &Worktree<'_>,
    unexpected_ignored_paths: &[String],
    changed_files: &[ChangedFile],
) -> Result<Fidelity> {
    // With CI no merge depends on an exact pass, so the conditions that are common or cost a traversal are skipped.
    let is_ci_enabled = worktree.remote.refs.get_policy().ci.enabled;
    let is_inexact = !unexpected_ignored_paths.is_empty()
        || worktree.scan.checkout.is_sparse()?
        || (!is_ci_enabled
            && (has_lossy_conversion(&worktree.context.git)
                || has_converted_file(worktree, changed_files)
                || !worktree.scan.body_files.is_empty()
                || has_foreign_ignored_path(worktree)?
                || has_modified_setup_output(worktree)
                || has_empty_directory(worktree)?));
    Ok(if is_inexact {
        Fidelity::Inexact
    } else {
        Fidelity::Exact
    })
}

/// Whether an ignored path, such as a cache or a body file, was made by neither set-up nor a check.
fn has_foreign_ignored_path(worktree: &Worktree<'_>) -> Result<bool> {
    let check_cache = &worktree.context.store.check_cache;
    let mut known_paths = check_cache.read_setup_paths(worktree.get_subtask_id());
    known_paths.extend(check_cache.read_check_output_paths(worktree.get_subtask_id()));
    let ignored_paths = worktree.scan.list_ignored_paths()?;
    Ok(ignored_paths
        .iter()
        .any(|path| !known_paths.contains(&path.display().to_string())))
}

/// Records the ignored paths that have appeared since the scan of `worktree`, which preceded the checks. The checks
/// would create them in a fresh checkout too.
pub(super) fn record_check_output(worktree: &Worktree<'_>) -> Result<()> {
    if worktree.remote.refs.get_policy().ci.enabled {
        return Ok(());
    }
    let check_cache = &worktree.context.store.check_cache;
    let previous_paths = BTreeSet::from_iter(worktree.scan.list_ignored_paths()?);
    let mut output_paths = check_cache.read_check_output_paths(worktree.get_subtask_id());
    for path in worktree.scan.checkout.list_ignored_paths()? {
        if !previous_paths.contains(&path) {
            output_paths.insert(path.display().to_string());
        }
    }
    check_cache.write_check_output_paths(worktree.get_subtask_id(), &output_paths)
}

/// Whether git may store another mode or content than a file has on disk.
fn has_lossy_conversion(git: &Git) -> bool {
    let ignores_modes =
        git.config.get_value("core.filemode").is_some() && !git.config.is_true("core.filemode");
    ignores_modes || git.has_custom_clean_filter()
}

/// Whether a checkout may write an edited file with other bytes than it has on disk.
fn has_converted_file(worktree: &Worktree<'_>, changed_files: &[ChangedFile]) -> bool {
    let root = worktree.get_path().as_std_path();
    let edited_paths = worktree
        .scan
        .entries
        .iter()
        .filter_map(|entry| entry.path.to_str());
    let paths: Vec<_> = changed_files
        .iter()
        .map(|file| file.path.as_str())
        .chain(edited_paths)
        .collect();
    // The patterns of `.gitattributes` have the syntax of ignore rules.
    let mut expanding_patterns = IgnoreRules::default();
    for path in list_rule_file_paths(&paths, ".gitattributes") {
        let content = std::fs::read(root.join(&path)).unwrap_or_default();
        let content = String::from_utf8_lossy(&content);
        let patterns = content.lines().filter_map(|line| {
            let mut words = line.split_whitespace();
            words
                .next()
                .filter(|_| words.any(|word| matches!(word, "eol=crlf" | "ident")))
        });
        expanding_patterns.add_file(&path, Vec::from_iter(patterns).join("\n").as_bytes());
    }
    let config = &worktree.context.git.config;
    config.is_true("core.autocrlf")
        || config
            .get_value("core.eol")
            .is_some_and(|value| value == "crlf")
        || paths
            .iter()
            .any(|path| expanding_patterns.is_ignored(path) || has_crlf_line(&root.join(path)))
}

/// The search ends at a NUL byte, since git does not convert a binary file.
fn has_crlf_line(path: &Path) -> bool {
    path.symlink_metadata()
        .is_ok_and(|metadata| metadata.is_file())
        && std::fs::File::open(path).is_ok_and(|file| {
            let lines = BufReader::new(file)
                .split(b'\n')
                .map_while(std::io::Result::ok);
            lines
                .take_while(|line| !line.contains(&0))
                .any(|line| line.ends_with(b"\r"))
        })
}

/// Whether an ignored path that set-up made was written afterwards. Checks write inside caches, so only a cache's own
/// directory is examined, which changes when a package is added.
fn has_modified_setup_output(worktree: &Worktree<'_>) -> bool {
    let check_cache = &worktree.context.store.check_cache;
    let subtask_id = worktree.get_subtask_id();
    let Some(setup_time) = check_cache.read_setup_time(subtask_id) else {
        return false;
    };
    let policy = worktree.remote.refs.get_policy();
    let root = worktree.get_path();
    check_cache.read_setup_paths(subtask_id).iter().any(|path| {
        let is_cache = find_enclosing_cache(policy, root, Path::new(path)).is_some();
        let max_depth = if is_cache { 0 } else { usize::MAX };
        let mut entries = WalkDir::new(root.join(path))
            .max_depth(max_depth)
            .into_iter();
        entries.any(|entry| {
            let modification_time = entry
                .ok()
                .and_then(|entry| entry.metadata().ok()?.modified().ok());
            modification_time.is_none_or(|time| time > setup_time)
        })
    })
}

/// A tree cannot contain an empty directory. Ignored directories are not searched.
fn has_empty_directory(worktree: &Worktree<'_>) -> Result<bool> {
    let scan = &worktree.scan;
    let root = worktree.get_path().as_std_path();
    let deleted_entries = scan.entries.iter().filter(|entry| entry.is_deleted);
    let mut parent_directories = deleted_entries.filter_map(|entry| entry.path.parent());
    if parent_directories.any(|path| is_empty_directory(&root.join(path))) {
        return Ok(true);
    }
    let ignored_paths = scan.list_ignored_paths()?;
    let ignored_paths: BTreeSet<PathBuf> =
        ignored_paths.iter().map(|path| root.join(path)).collect();
    let untracked_directories = scan.checkout.list_untracked_directories()?;
    Ok(untracked_directories.iter().any(|directory| {
        WalkDir::new(root.join(directory))
            .into_iter()
            .filter_entry(|entry| {
                entry.file_type().is_dir() && !ignored_paths.contains(entry.path())
            })
            .flatten()
            .any(|entry| is_empty_directory(entry.path()))
    }))
}

fn is_empty_directory(path: &Path) -> bool {
    path.read_dir()
        .is_ok_and(|mut entries| entries.next().is_none())
}
