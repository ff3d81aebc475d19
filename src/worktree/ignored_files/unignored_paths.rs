//! The local files that were ignored in a worktree at some time. The lists are in the worktree's git directory, and so
//! are deleted with it.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::UNIX_EPOCH;

use camino::Utf8Path;

use crate::git::Checkout;
use crate::messages::Result;
use crate::rules::secrets::has_private_name;

const PATH_LIST_NAME: &str = "workflow-unignored";
const FILE_ID_LIST_NAME: &str = "workflow-ignored-ids";
const BODY_FILE_LIST_NAME: &str = "workflow-refused-bodies";
/// Renaming a program's output is the usual way to make a test's expected file.
const OUTPUT_SUFFIXES: [&str; 5] = [".log", ".out", ".actual", ".received", ".new"];

pub struct IgnoreHistory<'a> {
    root: &'a Utf8Path,
    paths: BTreeSet<String>,
    file_ids: BTreeSet<String>,
}

impl<'a> IgnoreHistory<'a> {
    pub fn load(checkout: Checkout<'a>) -> Result<Self> {
        Ok(Self {
            root: checkout.path,
            paths: read_list(checkout, PATH_LIST_NAME)?,
            file_ids: read_list(checkout, FILE_ID_LIST_NAME)?,
        })
    }

    /// Whether `path` or one of its directories was recorded, under this name or before a rename.
    pub fn contains_path(&self, path: &str) -> bool {
        let directories = path.match_indices('/').map(|(offset, _)| &path[..offset]);
        directories.chain([path]).any(|prefix| {
            self.paths.contains(prefix)
                || (!self.file_ids.is_empty()
                    && read_file_id(self.root, prefix)
                        .is_some_and(|id| self.file_ids.contains(&id)))
        })
    }
}

/// Adds `paths`, which may be files or directories, to the [`IgnoreHistory`] of `checkout`.
pub fn record_ignored_paths(
    checkout: Checkout<'_>,
    paths: impl IntoIterator<Item: AsRef<Path>>,
) -> Result<()> {
    let paths: BTreeSet<_> = paths
        .into_iter()
        .map(|path| {
            path.as_ref()
                .to_string_lossy()
                .trim_end_matches('/')
                .to_owned()
        })
        .collect();
    let file_ids = paths
        .iter()
        .filter(|path| {
            has_private_name(path) || !OUTPUT_SUFFIXES.iter().any(|suffix| path.ends_with(suffix))
        })
        .filter_map(|path| read_file_id(checkout.path, path))
        .collect();
    extend_list(checkout, PATH_LIST_NAME, &paths)?;
    extend_list(checkout, FILE_ID_LIST_NAME, &file_ids)
}

/// Records that `--body-file` named `path` and was refused, so that the file is not excluded from commits.
pub fn record_refused_body_file(checkout: Checkout<'_>, path: &str) -> Result<()> {
    extend_list(
        checkout,
        BODY_FILE_LIST_NAME,
        &BTreeSet::from([path.to_owned()]),
    )
}

pub fn read_refused_body_files(checkout: Checkout<'_>) -> Result<BTreeSet<String>> {
    read_list(checkout, BODY_FILE_LIST_NAME)
}

/// Returns an identifier that survives a rename. It includes the creation time because inode numbers are reused, so it
/// is `None` on a file system that has no creation times.
fn read_file_id(root: &Utf8Path, path: &str) -> Option<String> {
    let metadata = root.join(path).symlink_metadata().ok()?;
    let creation_time = metadata.created().ok()?.duration_since(UNIX_EPOCH).ok()?;
    Some(format!("{}:{}", metadata.ino(), creation_time.as_nanos()))
}

fn read_list(checkout: Checkout<'_>, list_name: &str) -> Result<BTreeSet<String>> {
    let content = match fs_err::read(checkout.get_git_directory()?.join(list_name)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        result => result?,
    };
    Ok(String::from_utf8_lossy(&content)
        .split('\0')
        .filter(|entry| !entry.is_empty())
        .map(str::to_owned)
        .collect())
}

fn extend_list(checkout: Checkout<'_>, list_name: &str, entries: &BTreeSet<String>) -> Result<()> {
    if entries.is_empty() {
        return Ok(());
    }
    // A leading separator keeps these entries apart from the remains of an interrupted write.
    let content: String = entries
        .difference(&read_list(checkout, list_name)?)
        .flat_map(|entry| ["\0", entry.as_str()])
        .collect();
    let mut list_file = fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .open(checkout.get_git_directory()?.join(list_name))?;
    Ok(list_file.write_all(content.as_bytes())?)
}
