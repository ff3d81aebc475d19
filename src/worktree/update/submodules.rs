//! Updates submodules without overwriting a local file. `git submodule update` overwrites ignored files, and any file
//! in the directory of a deinitialized submodule.

use std::path::{Path, PathBuf};

use camino::Utf8Path;

use super::collisions::list_colliding_paths;
use crate::context::Context;
use crate::git::Checkout;
use crate::git::diff::{DiffEntry, SUBMODULE_MODE};
use crate::messages::{self, Result};
use crate::model::SubtaskId;
use crate::worktree::removal::move_to_kept_directory;

/// Checks out the commit of each of `entries`, after moving the files that it would overwrite to the kept files.
pub fn update_submodules(
    context: &Context,
    subtask_id: &SubtaskId,
    checkout: Checkout<'_>,
    entries: &[&DiffEntry],
) -> Result<()> {
    let mut occupying_paths = Vec::new();
    for entry in entries {
        occupying_paths.extend(list_occupying_paths(checkout, entry)?);
    }
    if !occupying_paths.is_empty() {
        let moved_message = move_to_kept_directory(checkout.path, subtask_id, &occupying_paths)?;
        context.add_warning(messages::worktree::format_submodule_files_kept(
            moved_message,
        ));
    }
    let paths: Vec<&Path> = entries.iter().map(|entry| entry.path.as_path()).collect();
    checkout.update_submodules(&paths)
}

/// Lists the local files, relative to `parent`, that the checkout of the submodule `entry` may overwrite.
fn list_occupying_paths(parent: Checkout<'_>, entry: &DiffEntry) -> Result<Vec<PathBuf>> {
    let directory = parent.path.as_std_path().join(&entry.path);
    if directory.is_symlink() || !directory.is_dir() {
        return Ok(Vec::new());
    }
    let mut paths = Vec::new();
    if directory.join(".git").exists() {
        let directory =
            <&Utf8Path>::try_from(directory.as_path()).map_err(std::io::Error::other)?;
        let submodule = parent.git.get_checkout(directory);
        submodule.fetch_submodule_commit(&entry.file.blob)?;
        let changes = submodule.diff_index_with_commit(&entry.file.blob)?;
        paths = list_colliding_paths(directory, &changes);
        for change in changes
            .iter()
            .filter(|change| change.file.mode == SUBMODULE_MODE)
        {
            paths.extend(list_occupying_paths(submodule, change)?);
        }
    } else {
        for child in fs_err::read_dir(&directory)? {
            paths.push(child?.file_name().into());
        }
    }
    Ok(paths.iter().map(|path| entry.path.join(path)).collect())
}
