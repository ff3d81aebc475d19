//! Finds the checkout that contains a path by reading git's files, and decides whether the path may be changed.

use std::fs;

use camino::{Utf8Component, Utf8Path, Utf8PathBuf};

use crate::git::worktree::LOCK_REASON;
use crate::messages::{self, Message};
use crate::model::SubtaskId;

pub struct CheckoutLocation {
    root: Utf8PathBuf,
    /// The git directory that all worktrees of the repository share.
    common_directory: Utf8PathBuf,
    /// `Some` if the checkout is a SubTask's worktree.
    subtask_id: Option<SubtaskId>,
}

impl CheckoutLocation {
    /// A submodule counts as part of its superproject's checkout.
    pub fn find_enclosing(path: &Utf8Path) -> Option<Self> {
        path.ancestors()
            .filter_map(Self::from_root)
            .find(|checkout| !checkout.is_submodule())
    }

    fn from_root(root: &Utf8Path) -> Option<Self> {
        let git_directory = find_git_directory(root)?;
        let read_git_file = |name| fs::read_to_string(git_directory.join(name)).unwrap_or_default();
        let directory_name = root.file_name()?;
        let subtask_id = if read_git_file("locked").trim() == LOCK_REASON {
            directory_name.parse().ok()
        } else {
            None
        };
        let common_directory = git_directory.join(read_git_file("commondir").trim_end());
        Some(Self {
            root: root.to_owned(),
            common_directory: resolve_path(&common_directory),
            subtask_id,
        })
    }

    fn is_submodule(&self) -> bool {
        self.common_directory.ancestors().any(|directory| {
            directory.ends_with("modules") && directory.with_file_name("HEAD").exists()
        })
    }

    /// Why an agent that works in this checkout may not write `path`. A path in no checkout of this repository, such
    /// as a temporary file, is permitted.
    pub fn find_edit_denial(&self, path: &Utf8Path) -> Option<Message> {
        if path.starts_with(&self.common_directory) {
            return Some(messages::cli::format_git_directory_edit_denied(path));
        }
        let target_checkout = self.find_repository_checkout(path)?;
        if path.ends_with(".git") {
            return Some(messages::cli::format_git_file_edit_denied(path));
        }
        if let Some(subtask_id) = &self.subtask_id
            && target_checkout.subtask_id != self.subtask_id
        {
            return Some(messages::cli::format_other_checkout_edit_denied(
                path, subtask_id, &self.root,
            ));
        }
        if target_checkout.subtask_id.is_none() {
            return Some(messages::cli::format_unmanaged_checkout_edit_denied(path));
        }
        None
    }

    /// Why an agent that works in this checkout may not remove or move `path`.
    pub fn find_removal_denial(&self, path: &Utf8Path) -> Option<Message> {
        if self.is_subtask_worktree(path) || self.has_child_worktree(path) {
            return Some(messages::cli::format_worktree_removal_denied(path));
        }
        self.find_edit_denial(path)
    }

    fn has_child_worktree(&self, directory: &Utf8Path) -> bool {
        let Ok(entries) = directory.read_dir_utf8() else {
            return false;
        };
        entries
            .flatten()
            .any(|entry| self.is_subtask_worktree(entry.path()))
    }

    fn is_subtask_worktree(&self, path: &Utf8Path) -> bool {
        // The name is tested first, because that reads no file.
        path.file_name()
            .is_some_and(|name| name.parse::<SubtaskId>().is_ok())
            && self
                .find_repository_checkout(path)
                .is_some_and(|checkout| checkout.root == path && checkout.subtask_id.is_some())
    }

    /// The checkout that contains `path`, if it belongs to the same repository as this one.
    fn find_repository_checkout(&self, path: &Utf8Path) -> Option<Self> {
        Self::find_enclosing(path)
            .filter(|checkout| checkout.common_directory == self.common_directory)
    }
}

fn find_git_directory(root: &Utf8Path) -> Option<Utf8PathBuf> {
    let git_path = root.join(".git");
    if git_path.is_dir() {
        return Some(git_path);
    }
    let git_file = fs::read_to_string(git_path).ok()?;
    Some(root.join(git_file.strip_prefix("gitdir: ")?.trim_end()))
}

/// Resolves symbolic links and `..` in `path`, which need not exist.
pub fn resolve_path(path: &Utf8Path) -> Utf8PathBuf {
    let mut resolved_path = Utf8PathBuf::new();
    for component in path.components() {
        if component == Utf8Component::ParentDir {
            resolved_path.pop();
        } else {
            resolved_path.push(component);
        }
        if resolved_path.is_symlink() {
            resolved_path = resolved_path.canonicalize_utf8().unwrap_or(resolved_path);
        }
    }
    resolved_path
}
