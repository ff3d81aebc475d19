//! The directory that contains the worktrees.

use std::os::unix::fs::MetadataExt;

use camino::{Utf8Path, Utf8PathBuf};

use super::error::StoreError;
use crate::messages::Result;
use crate::model::policy::Policy;

pub struct WorktreeRoot {
    git_directory: Utf8PathBuf,
    main_checkout: Option<Utf8PathBuf>,
}

impl WorktreeRoot {
    pub(super) fn new(git_directory: Utf8PathBuf, main_checkout: Option<Utf8PathBuf>) -> Self {
        Self {
            git_directory,
            main_checkout,
        }
    }

    /// The policy's `[worktree] root`, or else the default. The directory need not exist.
    pub fn get_path(&self, policy: &Policy) -> Utf8PathBuf {
        let repository_path = self.main_checkout.as_deref().unwrap_or(&self.git_directory);
        match &policy.worktree.root {
            Some(root) => expand_home_directory(root).unwrap_or_else(|| repository_path.join(root)),
            None => get_default_root(repository_path),
        }
    }

    /// Creates the root if it is missing. Returns its canonical path, which is the form that git reports.
    pub fn create_directory(&self, policy: &Policy) -> Result<Utf8PathBuf> {
        let path = self.get_path(policy);
        fs_err::create_dir_all(&path)?;
        let root = path.canonicalize_utf8()?;
        let Some(main_checkout) = &self.main_checkout else {
            return Ok(root);
        };
        if root == *main_checkout {
            return Err(StoreError::WorktreeRootIsCheckout { root }.into());
        }
        // A root inside the main checkout ignores itself, so that it does not appear in `git status` there.
        let gitignore_path = root.join(".gitignore");
        if root.starts_with(main_checkout) && !gitignore_path.exists() {
            fs_err::write(gitignore_path, "*\n")?;
        }
        Ok(root)
    }
}

/// Returns `None` unless `path` starts with `~/` and the home directory is known.
pub fn expand_home_directory(path: &str) -> Option<Utf8PathBuf> {
    let relative_path = path.strip_prefix("~/")?;
    let home_directory = Utf8PathBuf::try_from(std::env::home_dir()?).ok()?;
    Some(home_directory.join(relative_path))
}

/// `REPO.worktrees` beside the repository. If that is not writable, or is outside the repository's mount as in a dev
/// container, `.worktrees` inside the repository.
fn get_default_root(repository_path: &Utf8Path) -> Utf8PathBuf {
    let repository_name = repository_path.file_name().unwrap_or_default();
    let sibling_path = repository_path.with_file_name(format!("{repository_name}.worktrees"));
    let can_create_sibling = repository_path.parent().is_some_and(|parent| {
        is_writable(parent) && get_device_id(parent) == get_device_id(repository_path)
    });
    if is_writable(&sibling_path) || can_create_sibling {
        sibling_path
    } else {
        repository_path.join(".worktrees")
    }
}

fn is_writable(path: &Utf8Path) -> bool {
    rustix::fs::access(path.as_str(), rustix::fs::Access::WRITE_OK).is_ok()
}

fn get_device_id(path: &Utf8Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| metadata.dev())
}
