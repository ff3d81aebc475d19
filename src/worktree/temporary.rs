//! A checkout of one commit, set up like a SubTask's worktree, in which checks run without credentials.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use super::provision::{
    add_checkout_environment, format_temporary_name, lock_worktree_indexes, prepare_checkout,
    run_setup_command,
};
use crate::context::Context;
use crate::git::Checkout;
use crate::git::worktree::{CleanScope, HeadTarget, is_managed_worktree, read_registered_path};
use crate::messages::Result;
use crate::model::policy::Policy;
use crate::model::{Oid, SubtaskId};
use crate::runner::ProcessSpec;
use crate::store::{Lock, LockName};

/// It is removed when it is dropped, or after a kill by [`remove_abandoned_checkouts`].
pub struct TemporaryCheckout<'a> {
    context: &'a Context,
    subtask_id: &'a SubtaskId,
    commit: &'a Oid,
    path: Utf8PathBuf,
    /// No worktree has this index, so a set-up that derives ports or database names from it disturbs none.
    worktree_index: u32,
    /// An empty configuration for `gh`, which has no stored token.
    gh_config_directory: TempDir,
    _lock: Lock,
}

impl<'a> TemporaryCheckout<'a> {
    pub fn create(
        context: &'a Context,
        subtask_id: &'a SubtaskId,
        commit: &'a Oid,
    ) -> Result<Self> {
        let temporary_checkout = Self::register(context, subtask_id, commit)?;
        let checkout = temporary_checkout.get_checkout();
        // Git copies the patterns into a new registration, but the checks must see the whole tree.
        checkout.remove_sparse_patterns()?;
        checkout.force_checkout(commit)?;
        Ok(temporary_checkout)
    }

    fn register(context: &'a Context, subtask_id: &'a SubtaskId, commit: &'a Oid) -> Result<Self> {
        let locks = &context.store.locks;
        let _index_lock = lock_worktree_indexes(context)?;
        let refs = context.read_refs()?;
        let worktree_root = context
            .store
            .worktree_root
            .create_directory(refs.get_policy())?;
        let mut worktree_index = 0;
        let (path, lock) = loop {
            worktree_index += 1;
            let path = worktree_root.join(format_temporary_name(worktree_index));
            let is_in_use = path.exists()
                || refs
                    .list_worktree_records()
                    .any(|record| record.worktree_index == worktree_index);
            if !is_in_use
                && let Some(lock) =
                    locks.try_acquire_lock(LockName::TemporaryCheckout(worktree_index))?
            {
                break (path, lock);
            }
        };
        let gh_config_directory = context.git.create_temporary_directory()?;
        let repository_lock = locks.lock_repository()?;
        context.git.unregister_worktree(&repository_lock, &path)?;
        context
            .git
            .register_worktree(&repository_lock, &path, HeadTarget::Detached(commit))?;
        Ok(Self {
            context,
            subtask_id,
            commit,
            path,
            worktree_index,
            gh_config_directory,
            _lock: lock,
        })
    }

    pub fn get_checkout(&self) -> Checkout<'_> {
        self.context.git.get_checkout(&self.path)
    }

    /// Afterwards, the files that git does not ignore are exactly those of the commit.
    pub fn run_setup(&self, policy: &Policy) -> Result<()> {
        let checkout = self.get_checkout();
        let add_environment = |process| self.add_environment(process);
        prepare_checkout(self.context, policy, checkout, self.commit, add_environment)?;
        if let Some(script) = &policy.worktree.setup {
            run_setup_command(self.context, policy, checkout, script, add_environment)?;
        }
        checkout.force_checkout(self.commit)?;
        checkout.remove_untracked_files(CleanScope::Untracked)
    }

    pub fn add_environment(&self, process: ProcessSpec) -> ProcessSpec {
        add_checkout_environment(process, self.context, self.subtask_id, self.worktree_index)
            .without_credentials()
            .with_env("GH_CONFIG_DIR", self.gh_config_directory.path())
    }
}

impl Drop for TemporaryCheckout<'_> {
    fn drop(&mut self) {
        if let Err(error) = remove_checkout(self.context, &self.path) {
            self.context.add_warning(error);
        }
    }
}

/// Removes this clone's temporary checkouts that no process is using. An error is only a warning.
pub fn remove_abandoned_checkouts(context: &Context) {
    for registration in context.git.list_registrations() {
        if let Some(path) = read_registered_path(&registration)
            && let Some(worktree_index) = parse_worktree_index(&path)
            && let Ok(Some(_lock)) = context
                .store
                .locks
                .try_acquire_lock(LockName::TemporaryCheckout(worktree_index))
            && is_managed_worktree(&registration)
            && let Err(error) = remove_checkout(context, &path)
        {
            context.add_warning(error);
        }
    }
}

fn parse_worktree_index(path: &Utf8Path) -> Option<u32> {
    let name = path.file_name()?;
    let worktree_index = name.rsplit('_').next()?.parse().ok()?;
    (name == format_temporary_name(worktree_index)).then_some(worktree_index)
}

/// The registration is removed last, because it is how an interrupted removal is found again.
fn remove_checkout(context: &Context, path: &Utf8Path) -> Result<()> {
    if path.exists() && std::fs::remove_dir_all(path).is_err() {
        make_directories_writable(path.as_std_path())?;
        fs_err::remove_dir_all(path)?;
    }
    let repository_lock = context.store.locks.lock_repository()?;
    context.git.unregister_worktree(&repository_lock, path)?;
    Ok(())
}

/// Some tools write read-only directories, as Go does for its module cache.
fn make_directories_writable(root: &Path) -> Result<()> {
    let mut directories = vec![root.to_owned()];
    while let Some(directory) = directories.pop() {
        fs_err::set_permissions(&directory, Permissions::from_mode(0o700))?;
        for entry in fs_err::read_dir(&directory)? {
            let entry = entry?;
            if entry.file_type()?.is_dir() {
                directories.push(entry.path());
            }
        }
    }
    Ok(())
}
