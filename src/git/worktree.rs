//! Registers, checks out and unregisters linked worktrees.
//!
//! A registration is a worktree's own git directory, `worktrees/NAME` in the common directory.

use camino::{Utf8Path, Utf8PathBuf};

use super::checkout::Checkout;
use super::command::GitCommandExt;
use super::lock::RepositoryLock;
use super::repository::Git;
use crate::messages::Result;
use crate::model::{Branch, Oid};

/// Worktrees are locked so that they survive a `git worktree prune` that cannot see their paths.
pub const LOCK_REASON: &str = "managed by workflow";

#[derive(Clone, Copy, Debug)]
pub enum HeadTarget<'a> {
    Branch(&'a Branch),
    Detached(&'a Oid),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CleanScope {
    Untracked,
    UntrackedAndIgnored,
}

impl Git {
    /// Registers a worktree without checking out any file. A branch in `head` must already exist.
    pub fn register_worktree(
        &self,
        _lock: &RepositoryLock,
        path: &Utf8Path,
        head: HeadTarget<'_>,
    ) -> Result<()> {
        let command = self
            .build_command(["worktree", "add", "--quiet", "--no-checkout"])
            .with_args(["--lock", "--reason", LOCK_REASON]);
        let command = match head {
            HeadTarget::Branch(branch) => command.with_args(["--", path.as_str(), branch.as_str()]),
            HeadTarget::Detached(commit) => {
                command.with_args(["--detach", "--", path.as_str(), commit.as_str()])
            }
        };
        self.run_requiring_success(&command)?;
        Ok(())
    }

    pub fn move_worktree(
        &self,
        _lock: &RepositoryLock,
        old_path: &Utf8Path,
        new_path: &Utf8Path,
    ) -> Result<()> {
        // The second `--force` allows moving a locked worktree.
        let command = self
            .build_command(["worktree", "move", "--force", "--force", "--"])
            .with_args([old_path, new_path]);
        self.run_requiring_success(&command)?;
        Ok(())
    }

    /// Removes the registration of the deleted worktree at `path`. `git worktree prune` would also
    /// remove those of other worktrees.
    ///
    /// If a submodule has an unpushed commit, returns the directory that keeps its repository.
    pub fn unregister_worktree(
        &self,
        _lock: &RepositoryLock,
        path: &Utf8Path,
    ) -> Result<Option<Utf8PathBuf>> {
        let Some(registration) = self.find_registration_by_path(path) else {
            return Ok(None);
        };
        let _ = std::fs::remove_file(self.get_status_cache_path(&registration));
        if let Some(kept_directory) = self.preserve_submodule_repositories(&registration)? {
            return Ok(Some(kept_directory));
        }
        // A partly deleted registration breaks git commands, so it is first renamed away atomically.
        let temporary_directory = self.create_temporary_directory()?;
        fs_err::rename(
            registration,
            temporary_directory.path().join("registration"),
        )?;
        Ok(None)
    }

    /// Points the worktree at `path` and `registration` at each other. `git worktree repair` would
    /// also rewrite the links of other worktrees.
    pub fn link_worktree(&self, path: &Utf8Path, registration: &Utf8Path) -> Result<()> {
        let dot_git = path.join(".git");
        write_if_changed(&dot_git, &format!("gitdir: {registration}\n"))?;
        write_if_changed(&registration.join("gitdir"), &format!("{dot_git}\n"))
    }

    /// Finds the registration of the worktree that has `branch` checked out.
    pub fn find_registration_by_branch(&self, branch: &Branch) -> Option<Utf8PathBuf> {
        let expected_head = format!("ref: {}\n", branch.to_ref_name());
        self.list_registrations()
            .into_iter()
            .find(|registration| has_content(&registration.join("HEAD"), &expected_head))
    }

    /// Finds the registration of the worktree at `path`, whether or not `path` exists.
    pub fn find_registration_by_path(&self, path: &Utf8Path) -> Option<Utf8PathBuf> {
        self.list_registrations()
            .into_iter()
            .find(|registration| is_registered_at(registration, path))
    }

    pub fn list_registrations(&self) -> Vec<Utf8PathBuf> {
        let Ok(entries) = self.common_directory.join("worktrees").read_dir_utf8() else {
            return Vec::new();
        };
        entries.flatten().map(|entry| entry.into_path()).collect()
    }
}

/// Whether `workflow` created the worktree of `registration`.
pub fn is_managed_worktree(registration: &Utf8Path) -> bool {
    std::fs::read_to_string(registration.join("locked"))
        .is_ok_and(|reason| reason.trim() == LOCK_REASON)
}

/// Returns the path of the worktree that `registration` points to.
pub fn read_registered_path(registration: &Utf8Path) -> Option<Utf8PathBuf> {
    let link = read_gitdir_link(registration)?;
    Some(registration.join(link).parent()?.to_owned())
}

/// Reads the path of the worktree's `.git` file, which may be relative to `registration`.
fn read_gitdir_link(registration: &Utf8Path) -> Option<Utf8PathBuf> {
    let content = std::fs::read_to_string(registration.join("gitdir")).ok()?;
    Some(content.trim_end().into())
}

fn is_registered_at(registration: &Utf8Path, path: &Utf8Path) -> bool {
    let Some(link) = read_gitdir_link(registration) else {
        return false;
    };
    if link == path.join(".git") {
        return true;
    }
    // The worktree may be deleted, so a relative link is canonicalized only up to its parent directory.
    let parent_directory = registration
        .join(&link)
        .parent()
        .and_then(Utf8Path::parent)
        .and_then(|directory| directory.canonicalize_utf8().ok());
    let directory_name = link.parent().and_then(Utf8Path::file_name);
    parent_directory.as_deref() == path.parent() && directory_name == path.file_name()
}

fn has_content(path: &Utf8Path, expected_content: &str) -> bool {
    std::fs::read_to_string(path).is_ok_and(|content| content == expected_content)
}

fn write_if_changed(path: &Utf8Path, content: &str) -> Result<()> {
    if !has_content(path, content) {
        fs_err::write(path, content)?;
    }
    Ok(())
}

impl Checkout<'_> {
    /// Overwrites the index and the tracked files with `commit`. The checkout must contain no user edits.
    pub fn force_checkout(&self, commit: &Oid) -> Result<()> {
        // No other program has used this worktree, so only a killed checkout can have left this lock.
        let _ = std::fs::remove_file(self.get_git_directory()?.join("index.lock"));
        let mut prefix = self.build_prefix_without_hooks();
        if self.git.config.get_value("checkout.workers").is_none() {
            // The value 0 selects one worker for each core.
            prefix = prefix.with_settings(&["checkout.workers=0"]);
        }
        let command = prefix
            .with_args(["read-tree", "--reset", "-u", "--no-recurse-submodules"])
            .with_arg(commit.as_str())
            .with_kill_on_parent_exit();
        self.git.run_requiring_success(&command)?;
        Ok(())
    }

    /// Like [`Self::force_checkout`], for a checkout that is known to match `from` exactly. Only the
    /// files that differ in `to` are accessed.
    pub fn switch_clean_checkout(&self, from: &Oid, to: &Oid) -> Result<()> {
        if from == to {
            return Ok(());
        }
        let command = self
            .build_command(["read-tree", "-m", "-u", "--no-recurse-submodules"])
            .with_args([from.as_str(), to.as_str()])
            .with_kill_on_parent_exit();
        self.git.run_requiring_success(&command)?;
        Ok(())
    }

    /// Sets HEAD without changing the index or any file.
    pub fn set_head(&self, head: HeadTarget<'_>) -> Result<()> {
        let _ = std::fs::remove_file(self.get_git_directory()?.join("HEAD.lock"));
        let command = match head {
            HeadTarget::Branch(branch) => {
                self.build_command(["symbolic-ref", "HEAD", &branch.to_ref_name()])
            }
            HeadTarget::Detached(commit) => {
                self.build_command(["update-ref", "--no-deref", "HEAD", commit.as_str()])
            }
        };
        self.git.run_requiring_success(&command)?;
        Ok(())
    }

    pub fn remove_untracked_files(&self, scope: CleanScope) -> Result<()> {
        let command = match scope {
            CleanScope::Untracked => self.build_command(["clean", "-ffdq"]),
            CleanScope::UntrackedAndIgnored => self.build_command(["clean", "-ffdq", "-x"]),
        };
        self.git.run_requiring_success(&command)?;
        Ok(())
    }
}
