//! File system queries that several worktree operations share.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use camino::Utf8Path;
use sha2::{Digest as _, Sha256};

use crate::messages::Result;
use crate::model::Digest;

pub const OWNER_EXECUTE_BIT: u32 = 0o100;

/// Unlike `Path::exists`, this is also true for a dangling symbolic link.
pub fn is_on_disk(root: &Utf8Path, relative_path: impl AsRef<Path>) -> bool {
    let path = root.as_std_path().join(relative_path);
    path.symlink_metadata().is_ok()
}

/// A directory that cannot be read counts as nonempty.
pub fn is_nonempty_directory(path: &Utf8Path) -> bool {
    match path.read_dir() {
        Ok(mut entries) => entries.next().is_some(),
        Err(_) => path.is_dir(),
    }
}

pub fn has_submodules(worktree_path: &Utf8Path) -> bool {
    worktree_path.join(".gitmodules").exists()
}

/// Returns a digest of a file's bytes and executable bit, or of a symbolic link's target. The
/// digest is empty if `path` does not exist.
pub fn compute_file_digest(path: &Path) -> Result<String> {
    let Ok(metadata) = path.symlink_metadata() else {
        return Ok(String::new());
    };
    if !metadata.is_file() {
        let link_target = std::fs::read_link(path).ok();
        return Ok(format!("{link_target:?}"));
    }
    let mut file = fs_err::File::open(path)?;
    let mut hasher = Sha256::new();
    let mut buffer = [0; 32 * 1024];
    while let byte_count @ 1.. = file.read(&mut buffer)? {
        hasher.update(&buffer[..byte_count]);
    }
    let executable_bit = metadata.permissions().mode() & OWNER_EXECUTE_BIT;
    let content_digest = Digest::from_parts([hasher.finalize()]);
    Ok(format!("{executable_bit} {content_digest}"))
}
