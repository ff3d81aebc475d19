//! Preserves the files of a removed worktree that git has not stored: ignored files, body files and
//! nested repositories.

use std::collections::{BTreeSet, HashSet};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use crate::context::Context;
use crate::git::diff::DiffEntry;
use crate::git::index::TemporaryIndex;
use crate::git::status_parser::EntryKind;
use crate::messages::{self, Message, Result};
use crate::model::SubtaskId;
use crate::model::policy::Policy;
use crate::model::text::join_with_commas;
use crate::worktree::caches::find_enclosing_cache;
use crate::worktree::file_system::compute_file_digest;
use crate::worktree::scan::WorktreeScan;
use crate::worktree::state::Worktree;

const MAX_PATHS_IN_DETAIL: usize = 10;

/// Returns the directory that has a subdirectory of kept files for each removed worktree.
pub fn get_kept_files_directory(worktree_root: &Utf8Path) -> Utf8PathBuf {
    worktree_root.join(".kept")
}

/// Moves the files to keep out of `scan`'s checkout. Returns a message that names them, if any.
pub fn move_kept_files(
    worktree: &Worktree<'_>,
    scan: &WorktreeScan<'_>,
) -> Result<Option<Message>> {
    let checkout_path = scan.checkout.path;
    let ignored_paths = scan.checkout.list_ignored_paths_recursively()?;
    let mut paths = list_paths_to_keep(worktree, scan, &ignored_paths);
    let examined_paths = paths.iter().chain(&ignored_paths);
    let git_directories = list_git_directories(checkout_path, examined_paths)?;
    paths.extend(git_directories);
    if paths.is_empty() {
        return Ok(None);
    }
    move_to_kept_directory(checkout_path, worktree.get_subtask_id(), &paths).map(Some)
}

/// Moves `paths`, which are relative to `checkout_path`. Returns a message that names them.
pub fn move_to_kept_directory(
    checkout_path: &Utf8Path,
    subtask_id: &SubtaskId,
    paths: &[PathBuf],
) -> Result<Message> {
    let directory = get_subtask_kept_directory(checkout_path, subtask_id);
    for path in paths {
        let destination = prepare_destination(&directory, path)?;
        fs_err::rename(checkout_path.as_std_path().join(path), destination)?;
    }
    Ok(messages::worktree::format_files_moved(
        &directory,
        format_paths(paths),
    ))
}

/// Copies the files of `entries` from which a clean filter removes content, with a warning. `index`
/// must hold the current files of `checkout_path`.
pub fn copy_filtered_files(
    context: &Context,
    subtask_id: &SubtaskId,
    checkout_path: &Utf8Path,
    index: &TemporaryIndex<'_>,
    entries: &[DiffEntry],
) -> Result<()> {
    let paths = index.list_lossy_filtered_paths(entries)?;
    if paths.is_empty() {
        return Ok(());
    }
    let directory = get_subtask_kept_directory(checkout_path, subtask_id);
    for path in &paths {
        let destination = prepare_destination(&directory, path)?;
        fs_err::copy(checkout_path.as_std_path().join(path), destination)?;
    }
    context.add_warning(messages::worktree::format_filtered_files_copied(
        &directory,
        format_paths(&paths),
    ));
    Ok(())
}

fn get_subtask_kept_directory(checkout_path: &Utf8Path, subtask_id: &SubtaskId) -> Utf8PathBuf {
    let worktree_root = checkout_path.parent().unwrap_or(checkout_path);
    get_kept_files_directory(worktree_root).join(subtask_id.as_str())
}

/// Returns an unused name for `path` under `directory`, and creates its parent directory.
fn prepare_destination(directory: &Utf8Path, path: &Path) -> Result<PathBuf> {
    let mut destination = directory.as_std_path().join(path);
    while destination.symlink_metadata().is_ok() {
        destination.as_mut_os_string().push("~");
    }
    fs_err::create_dir_all(destination.parent().unwrap_or(directory.as_std_path()))?;
    Ok(destination)
}

pub(super) fn format_paths(paths: &[PathBuf]) -> String {
    join_with_commas(
        paths
            .iter()
            .take(MAX_PATHS_IN_DETAIL)
            .map(|path| path.display()),
    )
}

/// Lists the `.git` directories outside `skipped_paths`. Git does not report one that is in a tracked
/// directory or in a submodule, although it may hold the only copy of a commit.
fn list_git_directories<'a>(
    checkout_path: &Utf8Path,
    skipped_paths: impl Iterator<Item = &'a PathBuf>,
) -> std::io::Result<Vec<PathBuf>> {
    let skipped_paths: HashSet<&Path> = skipped_paths.map(PathBuf::as_path).collect();
    let mut git_directories = Vec::new();
    let mut entries = WalkDir::new(checkout_path).min_depth(1).into_iter();
    while let Some(entry) = entries.next() {
        let entry = entry?;
        if !entry.file_type().is_dir() {
            continue;
        }
        let path = entry.path().strip_prefix(checkout_path);
        let path = path.unwrap_or(entry.path());
        if skipped_paths.contains(path) {
            entries.skip_current_dir();
        } else if path.ends_with(".git") {
            git_directories.push(path.to_owned());
            entries.skip_current_dir();
        }
    }
    Ok(git_directories)
}

fn list_paths_to_keep(
    worktree: &Worktree<'_>,
    scan: &WorktreeScan<'_>,
    ignored_paths: &[PathBuf],
) -> Vec<PathBuf> {
    let nested_repositories = scan
        .entries
        .iter()
        .filter(|entry| entry.kind == EntryKind::NestedRepository);
    let mut paths: Vec<PathBuf> = scan
        .body_files
        .iter()
        .chain(nested_repositories)
        .map(|entry| entry.path.clone())
        .collect();
    let filter = DeletablePathFilter {
        policy: worktree.remote.refs.get_policy(),
        checkout_path: scan.checkout.path,
        main_checkout: worktree.context.store.main_checkout.as_deref(),
    };
    for ignored_path in ignored_paths {
        // Removes the trailing slash with which git lists a directory.
        let path: PathBuf = ignored_path.components().collect();
        if filter.is_disposable(&path) {
            paths.extend(list_repositories_in_cache(scan.checkout.path, &path));
        } else {
            paths.push(path);
        }
    }
    paths
}

/// Lists the outermost repositories in the cache at `cache_path`, such as a clone in which a person patches a
/// dependency. If a part of the cache cannot be read, returns the whole cache.
fn list_repositories_in_cache(checkout_path: &Utf8Path, cache_path: &Path) -> Vec<PathBuf> {
    let mut repositories = BTreeSet::new();
    let root = checkout_path.as_std_path().join(cache_path);
    for entry in WalkDir::new(root).follow_root_links(false).min_depth(1) {
        match entry {
            Ok(entry) if is_repository_marker(entry.path()) => {
                let path = entry.path().strip_prefix(checkout_path).ok();
                repositories.extend(path.and_then(Path::parent).map(Path::to_owned));
            }
            Err(error)
                if error.io_error().map(std::io::Error::kind) != Some(ErrorKind::NotFound) =>
            {
                return vec![cache_path.to_owned()];
            }
            _ => {}
        }
    }
    let is_outermost = |path: &&PathBuf| {
        !path
            .ancestors()
            .skip(1)
            .any(|ancestor| repositories.contains(ancestor))
    };
    repositories.iter().filter(is_outermost).cloned().collect()
}

/// Whether `path` shows that its directory is a clone or a bare repository. uv writes an empty `.git` file in its cache.
fn is_repository_marker(path: &Path) -> bool {
    if path.ends_with(".git") {
        return path
            .metadata()
            .is_ok_and(|metadata| metadata.is_dir() || metadata.len() > 0);
    }
    path.ends_with("HEAD")
        && ["objects", "refs"]
            .iter()
            .all(|name| path.with_file_name(name).is_dir())
}

/// Identifies the ignored paths that may be deleted: caches, and unchanged copies of files in the
/// main checkout.
struct DeletablePathFilter<'a> {
    policy: &'a Policy,
    checkout_path: &'a Utf8Path,
    main_checkout: Option<&'a Utf8Path>,
}

impl DeletablePathFilter<'_> {
    /// `path` is relative to `checkout_path`. A directory is disposable if all its entries are.
    fn is_disposable(&self, path: &Path) -> bool {
        if find_enclosing_cache(self.policy, self.checkout_path, path).is_some() {
            return true;
        }
        let absolute_path = self.checkout_path.as_std_path().join(path);
        let metadata = match absolute_path.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) => return error.kind() == ErrorKind::NotFound,
        };
        if !metadata.is_dir() {
            return self.main_checkout.is_some_and(|main_checkout| {
                let original_path = main_checkout.as_std_path().join(path);
                is_identical_file(&original_path, &absolute_path, metadata.len())
            });
        }
        let Ok(mut entries) = absolute_path.read_dir() else {
            return false;
        };
        entries
            .all(|entry| entry.is_ok_and(|entry| self.is_disposable(&path.join(entry.file_name()))))
    }
}

/// Returns `false` if either file cannot be read.
fn is_identical_file(original_path: &Path, copy_path: &Path, copy_size: u64) -> bool {
    let original_metadata = original_path.symlink_metadata();
    if !original_metadata.is_ok_and(|metadata| metadata.len() == copy_size) {
        return false;
    }
    let Ok(original_digest) = compute_file_digest(original_path) else {
        return false;
    };
    compute_file_digest(copy_path).is_ok_and(|copy_digest| copy_digest == original_digest)
}
