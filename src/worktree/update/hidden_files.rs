//! Keeps the skip-worktree and assume-unchanged flags on a file whose path changes. Without its flag, a private edit
//! would be publishable.

use std::collections::HashMap;

use crate::git::Git;
use crate::git::status::IndexFlaggedFile;
use crate::messages::Result;
use crate::model::Oid;

/// Returns those of `hidden_files` that are renamed between the trees `from` and `to`, with their new paths.
pub fn list_renamed_hidden_files(
    git: &Git,
    hidden_files: &[IndexFlaggedFile],
    from: &Oid,
    to: &Oid,
) -> Result<Vec<IndexFlaggedFile>> {
    if hidden_files.is_empty() || from == to {
        return Ok(Vec::new());
    }
    let renames = git.get_object_database().list_renames(from, to)?;
    let new_paths: HashMap<_, _> = renames.into_iter().collect();
    let renamed_files = hidden_files.iter().filter_map(|file| {
        let path = new_paths.get(&file.path)?.clone();
        Some(IndexFlaggedFile { path, ..*file })
    });
    Ok(renamed_files.collect())
}
