//! The files that `.worktreeinclude` has copied from the main checkout. The list belongs to the clone, because
//! `start --carry` and `admin restore` move the copies between worktrees.

use std::collections::BTreeSet;
use std::io::{ErrorKind, Write};

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::messages::Result;

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct IncludedFile {
    pub path: String,
    /// The size when it was copied, by which a renamed copy is found without hashing every new file.
    pub size_bytes: u64,
}

pub fn read_included_files(state_directory: &Utf8Path) -> Result<BTreeSet<IncludedFile>> {
    let content = match fs_err::read(get_list_path(state_directory)) {
        Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
        result => result?,
    };
    // An interrupted write leaves a partial line, whose file was not copied.
    let lines = content.split(|&byte| byte == b'\n');
    Ok(lines
        .filter_map(|line| serde_json::from_slice(line).ok())
        .collect())
}

/// Appends those of `files` that are not listed, in one write, so that concurrent calls need no lock.
pub fn add_included_files(
    state_directory: &Utf8Path,
    files: &BTreeSet<IncludedFile>,
) -> Result<()> {
    let mut content = Vec::new();
    for file in files.difference(&read_included_files(state_directory)?) {
        content.push(b'\n');
        serde_json::to_writer(&mut content, file)?;
    }
    let mut list_file = fs_err::OpenOptions::new()
        .create(true)
        .append(true)
        .open(get_list_path(state_directory))?;
    Ok(list_file.write_all(&content)?)
}

fn get_list_path(state_directory: &Utf8Path) -> Utf8PathBuf {
    state_directory.join("included-files.jsonl")
}
