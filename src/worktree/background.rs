//! Work that continues in a detached process after the command has returned.

use std::time::Duration;

use camino::Utf8Path;

use crate::context::Context;
use crate::messages::Result;
use crate::model::SubtaskId;
use crate::model::ids::generate_nonce;
use crate::model::policy::Policy;
use crate::runner::ProcessSpec;

/// The index size of about 200 files. Below it, a checkout is as fast as claiming a spare.
const MIN_INDEX_BYTES: u64 = 16 * 1024;

/// The name prefix of directories that are safe to delete.
const TRASH_PREFIX: &str = ".trash-";

/// False in CI, where the checkout is discarded before background work could benefit it.
pub(super) fn is_background_work_enabled(policy: &Policy) -> bool {
    let is_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty() && value != "false");
    policy.worktree.spare && !is_ci
}

/// Whether the worktree has enough files that creating or deleting them merits a detached process.
pub(super) fn should_process_in_background(
    context: &Context,
    policy: &Policy,
    worktree_path: &Utf8Path,
) -> bool {
    if !is_background_work_enabled(policy) {
        return false;
    }
    let Ok(git_directory) = context.git.get_checkout(worktree_path).get_git_directory() else {
        return false;
    };
    let index_metadata = git_directory.join("index").metadata();
    index_metadata.is_ok_and(|metadata| metadata.len() >= MIN_INDEX_BYTES)
}

/// Starts `admin spare` after the worktree of `subtask_id` was created at `worktree_path`.
pub fn spawn_spare_preparation(
    context: &Context,
    policy: &Policy,
    subtask_id: &SubtaskId,
    worktree_path: &Utf8Path,
) {
    if !should_process_in_background(context, policy, worktree_path) {
        return;
    }
    let Ok(program) = std::env::current_exe() else {
        return;
    };
    let process = ProcessSpec::new(program, &context.git.common_directory, Duration::ZERO)
        .with_args(["admin", "spare", "--after", subtask_id.as_str()]);
    // On an error, the next `start` does a normal checkout.
    let _ = context.runner.spawn_detached(&process);
}

/// Starts git's automatic maintenance. In a clone that only agents use, nobody runs the git
/// commands that trigger it.
pub fn spawn_git_maintenance(context: &Context, policy: &Policy) {
    if is_background_work_enabled(policy) {
        // On an error, the next `start` tries again.
        let _ = context.git.start_maintenance();
    }
}

/// Deletes `directory` without waiting, since tens of thousands of files take seconds. It is first
/// renamed with [`TRASH_PREFIX`], so that the next call also deletes what an interrupted one left.
pub(super) fn spawn_directory_deletion(context: &Context, directory: &Utf8Path) -> Result<()> {
    let parent_directory = directory.parent().unwrap_or(directory);
    let pending_deletion_name = format!("{TRASH_PREFIX}{}", generate_nonce());
    fs_err::rename(directory, parent_directory.join(pending_deletion_name))?;
    let trash_names = parent_directory
        .read_dir_utf8()?
        .flatten()
        .map(|entry| entry.file_name().to_owned())
        .filter(|name| name.starts_with(TRASH_PREFIX));
    let process = ProcessSpec::new("/bin/rm", parent_directory, Duration::ZERO)
        .with_args(["-rf", "--"])
        .with_args(trash_names);
    context.runner.spawn_detached(&process)
}
