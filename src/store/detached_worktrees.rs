//! Worktrees that belong to no SubTask and hold no edits: the spare and the providers' checkouts.

use std::sync::Arc;

use camino::Utf8Path;

use super::locks::{Lock, LockManager};
use crate::git::Git;
use crate::git::worktree::HeadTarget;
use crate::messages::Result;
use crate::model::Oid;

pub struct DetachedWorktrees {
    git: Arc<Git>,
    locks: Arc<LockManager>,
}

impl DetachedWorktrees {
    pub(super) fn new(git: Arc<Git>, locks: Arc<LockManager>) -> Self {
        Self { git, locks }
    }

    /// Sets the tracked files at `path` to those of `commit`. Anything at `path` that is not a registered worktree is
    /// deleted first. `_worktree_lock` is the lock that guards `path`.
    pub fn check_out_commit(
        &self,
        _worktree_lock: &Lock,
        path: &Utf8Path,
        commit: &Oid,
    ) -> Result<()> {
        let checkout = self.git.get_checkout(path);
        let is_registered = checkout
            .get_git_directory()
            .is_ok_and(|directory| directory.join("HEAD").exists());
        if !is_registered {
            self.recreate_worktree(path, commit)?;
        }
        checkout.force_fresh_checkout(commit)?;
        // If git is killed while this lock is held, the next holder removes the stale `HEAD.lock`.
        let _repository_lock = self.locks.lock_repository()?;
        checkout.set_head(HeadTarget::Detached(commit))
    }

    fn recreate_worktree(&self, path: &Utf8Path, commit: &Oid) -> Result<()> {
        if path.exists() {
            fs_err::remove_dir_all(path)?;
        }
        let repository_lock = self.locks.lock_repository()?;
        self.git.unregister_worktree(&repository_lock, path)?;
        self.git
            .register_worktree(&repository_lock, path, HeadTarget::Detached(commit))
    }
}
