//! Protects the repositories of a worktree's submodules. They are stored in `modules` in the
//! worktree's registration, and stay there after a submodule is removed or deinitialized.

use std::collections::HashMap;

use camino::{Utf8Path, Utf8PathBuf};

use super::repository::Git;
use crate::messages::Result;
use crate::model::ids::generate_nonce;

/// The reflog message of the checkouts that `workflow` makes in a submodule.
pub(super) const CHECKOUT_REFLOG_MESSAGE: &str = "workflow: submodule update";

impl Git {
    /// If a submodule repository in `registration` may hold the only copy of a commit, moves
    /// `registration` to the state directory and returns the new path of its `modules`.
    pub(super) fn preserve_submodule_repositories(
        &self,
        registration: &Utf8Path,
    ) -> Result<Option<Utf8PathBuf>> {
        let modules_directory = registration.join("modules");
        if !modules_directory.try_exists()? || self.are_all_commits_pushed(&modules_directory) {
            return Ok(None);
        }
        let parent_directory = self.get_state_directory().join("kept-submodules");
        let name = registration.file_name().unwrap_or_default();
        let destination = parent_directory.join(format!("{name}-{}", generate_nonce()));
        fs_err::create_dir_all(&parent_directory)?;
        fs_err::rename(registration, &destination)?;

        let modules_directory = destination.join("modules");
        // Git does not open a repository whose `core.worktree` is missing. An error is ignored,
        // because the commits are already safe.
        for repository in list_repositories(&modules_directory).unwrap_or_default() {
            let command = self
                .build_command(["config", "--file", repository.join("config").as_str()])
                .with_args(["--unset", "core.worktree"]);
            let _ = self.run_unchecked(&command);
        }
        Ok(Some(modules_directory))
    }

    /// Returns `false` if a repository under `modules_directory` cannot be read.
    fn are_all_commits_pushed(&self, modules_directory: &Utf8Path) -> bool {
        list_repositories(modules_directory).is_ok_and(|repositories| {
            repositories
                .iter()
                .all(|repository| matches!(self.has_unpushed_commit(repository), Ok(false)))
        })
    }

    /// Includes the commits that only a reflog has: a submodule's HEAD is usually detached.
    fn has_unpushed_commit(&self, repository: &Utf8Path) -> Result<bool> {
        let prefix = self
            .build_prefix_without_hooks(repository)
            .with_args(["--git-dir=.", "--work-tree=."]);
        let reflog_command = prefix
            .clone()
            .with_args(["log", "--walk-reflogs", "--no-show-signature"])
            .with_args(["--format=%H %gs", "HEAD", "--"]);
        let reflog = self
            .run_requiring_success(&reflog_command)?
            .get_stdout_text();
        // The reflog lists the newest entry first, so the oldest message of each commit remains.
        let first_messages: HashMap<_, _> = reflog
            .lines()
            .filter_map(|line| line.split_once(' '))
            .collect();
        // A pinned commit is fetched by its id, and no remote branch need contain it.
        let fetched_commits: String = first_messages
            .iter()
            .filter(|(_, message)| **message == CHECKOUT_REFLOG_MESSAGE)
            .map(|(commit, _)| format!("^{commit}\n"))
            .collect();
        let list_command = prefix
            .with_args(["rev-list", "--max-count=1", "--stdin", "HEAD", "--branches"])
            .with_args(["--reflog", "--not", "--remotes", "--"])
            .with_stdin(fetched_commits);
        Ok(!self.run_requiring_success(&list_command)?.stdout.is_empty())
    }
}

/// Lists the repositories under `directory`. A submodule's name may contain slashes, and a nested
/// submodule is in the `modules` of its parent.
fn list_repositories(directory: &Utf8Path) -> Result<Vec<Utf8PathBuf>> {
    let mut repositories = Vec::new();
    if !directory.try_exists()? {
        return Ok(repositories);
    }
    for entry in directory.read_dir_utf8()? {
        let path = entry?.into_path();
        if path.join("HEAD").is_file() {
            repositories.extend(list_repositories(&path.join("modules"))?);
            repositories.push(path);
        } else {
            repositories.extend(list_repositories(&path)?);
        }
    }
    Ok(repositories)
}
