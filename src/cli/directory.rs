//! The directory that a command runs in.

use camino::Utf8PathBuf;

use super::error::CliError;
use crate::messages::Result;

pub fn read_current_directory() -> Result<Utf8PathBuf> {
    let Ok(directory) = std::env::current_dir() else {
        let main_checkout = infer_main_checkout();
        return Err(CliError::CurrentDirectoryDeleted { main_checkout }.into());
    };
    Utf8PathBuf::from_path_buf(directory)
        .map_err(|directory| CliError::NonUtf8Directory { directory }.into())
}

/// A deleted current directory is usually the worktree of a finished SubTask, so `PWD` is in `CHECKOUT.worktrees`.
fn infer_main_checkout() -> Option<Utf8PathBuf> {
    let deleted_directory = Utf8PathBuf::from(std::env::var("PWD").ok()?);
    deleted_directory
        .ancestors()
        .find_map(|ancestor| ancestor.as_str().strip_suffix(".worktrees"))
        .map(Utf8PathBuf::from)
}
