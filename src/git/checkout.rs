//! The handle to one working tree: the main checkout, a linked worktree or a submodule.

use std::ffi::OsStr;
use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};

use super::repository::Git;
use crate::messages::Result;
use crate::runner::ProcessSpec;

#[derive(Clone, Copy)]
pub struct Checkout<'a> {
    pub git: &'a Git,
    pub path: &'a Utf8Path,
}

impl Git {
    pub fn get_checkout<'a>(&'a self, path: &'a Utf8Path) -> Checkout<'a> {
        Checkout { git: self, path }
    }
}

impl Checkout<'_> {
    /// Returns the checkout's own git directory, which contains its index and HEAD.
    pub fn get_git_directory(&self) -> Result<Utf8PathBuf> {
        let dot_git = self.path.join(".git");
        if dot_git.is_dir() {
            return Ok(dot_git);
        }
        let link = fs_err::read_to_string(dot_git)?;
        let target = link
            .trim_start_matches("gitdir: ")
            .trim_end_matches(['\n', '\r']);
        Ok(self.path.join(target))
    }

    /// Builds a command that runs in this checkout with hooks disabled.
    pub(super) fn build_command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> ProcessSpec {
        self.build_prefix_without_hooks().with_args(args)
    }

    /// Builds the part of a command that precedes the subcommand.
    pub(super) fn build_prefix_without_hooks(&self) -> ProcessSpec {
        self.limit_discovery(self.git.build_prefix_without_hooks(self.path))
    }

    pub(super) fn build_prefix_with_hooks(&self) -> ProcessSpec {
        self.limit_discovery(self.git.build_prefix_with_hooks(self.path))
            .with_kill_on_parent_exit()
    }

    /// If the checkout's `.git` link is missing, git must not find an enclosing repository instead.
    fn limit_discovery(&self, command: ProcessSpec) -> ProcessSpec {
        let ceiling_directory = self.path.parent().unwrap_or(self.path);
        command.with_env("GIT_CEILING_DIRECTORIES", ceiling_directory)
    }

    pub(super) fn get_global_ignore_path(&self) -> PathBuf {
        self.resolve_path_setting("core.excludesfile")
            .unwrap_or_else(|| get_xdg_git_directory().join("ignore"))
    }

    pub(super) fn get_global_attributes_path(&self) -> PathBuf {
        self.resolve_path_setting("core.attributesfile")
            .unwrap_or_else(|| get_xdg_git_directory().join("attributes"))
    }

    /// Resolves the path in the setting `key` as git does when it runs in this checkout.
    pub(super) fn resolve_path_setting(&self, key: &str) -> Option<PathBuf> {
        let path = self.git.config.get_value(key)?;
        match path.strip_prefix("~/") {
            Some(relative_path) => {
                Some(std::env::home_dir().unwrap_or_default().join(relative_path))
            }
            None => Some(self.path.join(path).into()),
        }
    }
}

fn get_xdg_git_directory() -> PathBuf {
    let config_home = match std::env::var_os("XDG_CONFIG_HOME") {
        Some(directory) if !directory.is_empty() => PathBuf::from(directory),
        _ => std::env::home_dir().unwrap_or_default().join(".config"),
    };
    config_home.join("git")
}
