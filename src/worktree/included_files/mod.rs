//! Copies the ignored files that `.worktreeinclude` lists from the main checkout to a new worktree, and
//! recognizes the copies later.

mod copy_list;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use camino::{Utf8Path, Utf8PathBuf};

use super::error::WorktreeError;
use super::file_system::compute_file_digest;
use super::ignored_files::unignored_paths::record_ignored_paths;
use crate::context::Context;
use crate::git::Checkout;
use crate::messages::{self, Result};
use crate::model::text::{decode_text, join_with_commas};
use crate::rules::secrets::{has_only_placeholders, list_assigned_credentials};
use copy_list::{IncludedFile, add_included_files, read_included_files};

pub const INCLUDE_FILE: &str = ".worktreeinclude";

const MAX_PATHS_IN_WARNING: usize = 5;
/// Smaller files are often equal by coincidence, as `{}` is.
const MIN_COMPARED_BYTES: u64 = 16;
/// A larger file is not a configuration file.
const MAX_CONFIGURATION_BYTES: u64 = 64 * 1024;

/// The files that this clone has copied to any worktree.
pub struct IncludedFiles<'a> {
    main_path: Option<&'a Utf8Path>,
    paths: HashSet<String>,
    paths_by_size: HashMap<u64, Vec<String>>,
}

impl<'a> IncludedFiles<'a> {
    pub fn load(context: &'a Context) -> Result<Self> {
        let mut paths = HashSet::new();
        let mut paths_by_size: HashMap<_, Vec<_>> = HashMap::new();
        for file in read_included_files(&context.git.get_state_directory())? {
            paths.insert(file.path.clone());
            paths_by_size
                .entry(file.size_bytes)
                .or_default()
                .push(file.path);
        }
        Ok(Self {
            main_path: context.store.main_checkout.as_deref(),
            paths,
            paths_by_size,
        })
    }

    /// Maps each credential that a copied file assigns, in the main checkout or in `worktree_path`, to that file.
    pub fn read_credentials(&self, worktree_path: &Utf8Path) -> Result<BTreeMap<String, &str>> {
        let mut sources_by_credential = BTreeMap::new();
        for directory in self.main_path.into_iter().chain([worktree_path]) {
            for source_path in &self.paths {
                if let Some(text) = read_configuration(&directory.join(source_path))? {
                    for credential in list_assigned_credentials(&text) {
                        sources_by_credential.insert(credential.to_owned(), source_path.as_str());
                    }
                }
            }
        }
        Ok(sources_by_credential)
    }

    /// Returns the copied file that has the same `path`, or the same content as `path` in `worktree_path`.
    pub fn find_source(&self, worktree_path: &Utf8Path, path: &str) -> Result<Option<&str>> {
        if let Some(source_path) = self.paths.get(path) {
            return Ok(Some(source_path));
        }
        let Some(main_path) = self.main_path.filter(|_| !self.paths.is_empty()) else {
            return Ok(None);
        };
        let file_path = worktree_path.join(path);
        let size_bytes = file_path
            .symlink_metadata()
            .map_or(0, |metadata| metadata.len());
        let Some(source_paths) = self
            .paths_by_size
            .get(&size_bytes)
            .filter(|_| size_bytes >= MIN_COMPARED_BYTES)
        else {
            return Ok(None);
        };
        if read_configuration(&file_path)?.is_some_and(|text| has_only_placeholders(&text)) {
            return Ok(None);
        }
        let digest = compute_file_digest(file_path.as_std_path())?;
        for source_path in source_paths {
            if compute_file_digest(main_path.join(source_path).as_std_path())? == digest {
                return Ok(Some(source_path));
            }
        }
        Ok(None)
    }
}

/// Returns the text at `path`, or `None` if it is not a text file of a configuration's size.
pub(super) fn read_configuration(path: &Utf8Path) -> Result<Option<String>> {
    let is_configuration = path
        .metadata()
        .is_ok_and(|metadata| metadata.is_file() && metadata.len() <= MAX_CONFIGURATION_BYTES);
    if !is_configuration {
        return Ok(None);
    }
    Ok(decode_text(&fs_err::read(path)?))
}

/// Returns the worktree's include file, or else the main checkout's. Returns `None` in a clone
/// without a main checkout, which has no files to copy.
pub fn find_include_file(context: &Context, worktree_path: &Utf8Path) -> Option<Utf8PathBuf> {
    let main_path = context.store.main_checkout.as_deref()?;
    [worktree_path, main_path]
        .into_iter()
        .map(|directory| directory.join(INCLUDE_FILE))
        .find(|path| path.exists())
}

/// Copies only files that `checkout` ignores, and first lists them for the guard that refuses them once they are no
/// longer ignored. Overwrites nothing.
pub fn copy_included_files(context: &Context, checkout: Checkout<'_>) -> Result<()> {
    let Some(main_path) = &context.store.main_checkout else {
        return Ok(());
    };
    let Some(include_file) = find_include_file(context, checkout.path) else {
        return Ok(());
    };
    let mut included_paths =
        list_included_paths(context.git.get_checkout(main_path), &include_file)?;
    // The worktree root, with the kept files of removed worktrees, may be in the main checkout.
    if let Some(worktree_root) = checkout.path.parent()
        && let Ok(relative_root) = worktree_root.strip_prefix(main_path)
    {
        included_paths.retain(|path| !path.starts_with(relative_root));
    }
    let ignored_paths = BTreeSet::from_iter(checkout.filter_ignored_paths(&included_paths)?);
    let skipped_paths = join_first_paths(
        included_paths
            .iter()
            .filter(|path| !ignored_paths.contains(*path)),
    );
    if !skipped_paths.is_empty() {
        let warning =
            messages::worktree::format_included_files_skipped(INCLUDE_FILE, skipped_paths);
        context.add_warning(warning);
    }
    let files = ignored_paths.iter().map(|path| {
        let metadata = main_path.as_std_path().join(path).symlink_metadata();
        IncludedFile {
            path: path.to_string_lossy().into_owned(),
            size_bytes: metadata.map_or(0, |metadata| metadata.len()),
        }
    });
    add_included_files(&context.git.get_state_directory(), &files.collect())?;
    let temporary_path = checkout.path.with_extension("copying");
    for path in &ignored_paths {
        let source = main_path.as_std_path().join(path);
        let destination = checkout.path.as_std_path().join(path);
        copy_file_if_absent(&source, &destination, temporary_path.as_std_path())?;
    }
    record_ignored_paths(checkout, &ignored_paths)
}

/// Joins the first few of `paths` for a warning.
pub fn join_first_paths<'a>(paths: impl Iterator<Item = &'a PathBuf>) -> String {
    join_with_commas(paths.take(MAX_PATHS_IN_WARNING).map(|path| path.display()))
}

fn list_included_paths(
    main_checkout: Checkout<'_>,
    include_file: &Utf8Path,
) -> Result<Vec<PathBuf>> {
    // Git reads only UTF-8 patterns, so it gets a decoded copy.
    let Some(patterns) = decode_text(&fs_err::read(include_file)?) else {
        return Err(WorktreeError::IncludeFileNotUtf8 {
            file_name: INCLUDE_FILE,
        }
        .into());
    };
    let temporary_directory = main_checkout.git.create_temporary_directory()?;
    let patterns_path = temporary_directory.path().join("patterns");
    fs_err::write(&patterns_path, patterns)?;
    main_checkout.list_untracked_matching(&patterns_path)
}

/// Copies a file or a symbolic link, and skips a directory.
fn copy_file_if_absent(source: &Path, destination: &Path, temporary_path: &Path) -> Result<()> {
    if destination.symlink_metadata().is_ok() || (source.is_dir() && !source.is_symlink()) {
        return Ok(());
    }
    fs_err::create_dir_all(destination.parent().unwrap_or(destination))?;
    if source.is_symlink() {
        fs_err::os::unix::fs::symlink(fs_err::read_link(source)?, destination)?;
        return Ok(());
    }
    // A repeated set-up skips existing files, so a partial copy must never be at `destination`.
    let _ = std::fs::remove_file(temporary_path);
    reflink_copy::reflink_or_copy(source, temporary_path)?;
    fs_err::set_permissions(temporary_path, source.metadata()?.permissions())?;
    fs_err::rename(temporary_path, destination)?;
    Ok(())
}
