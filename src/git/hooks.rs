//! Runs the repository's hooks explicitly, because `commit-tree` and `read-tree` skip them.

use std::ffi::OsStr;
use std::path::PathBuf;

use super::checkout::Checkout;
use super::error::GitError;
use super::index::TemporaryIndex;
use crate::messages::Result;
use crate::model::Oid;
use crate::runner::{CaptureMode, ProcessSpec};

impl Checkout<'_> {
    /// Returns `core.hooksPath` if that directory is missing here, in which case no hook runs.
    pub fn find_missing_hooks_directory(&self) -> Option<&str> {
        let configured_path = self.git.config.get_value("core.hookspath")?;
        if self.get_hooks_directory().exists() {
            return None;
        }
        Some(configured_path)
    }

    pub fn has_hook(&self, hook_name: &str) -> bool {
        self.get_hooks_directory().join(hook_name).exists()
    }

    /// Runs `post-checkout` with the arguments that git passes for a new worktree at `head`.
    pub fn run_post_checkout_hook(
        &self,
        head: &Oid,
        add_environment: impl Fn(ProcessSpec) -> ProcessSpec,
    ) -> Result<()> {
        let hook_name = "post-checkout";
        if !self.has_hook(hook_name) {
            return Ok(());
        }
        let null_oid = "0".repeat(head.as_str().len());
        let command = self
            .build_hook_command(hook_name)
            .with_args([&null_oid, head.as_str(), "1"]);
        self.run_hook_command(hook_name, add_environment(command))
    }

    pub(super) fn run_hook_command(
        &self,
        hook_name: &'static str,
        command: ProcessSpec,
    ) -> Result<()> {
        let output = self
            .git
            .run_unchecked(&command.with_capture(CaptureMode::CombinedTail))?;
        if output.is_success() {
            return Ok(());
        }
        let error = GitError::HookFailed {
            hook_name,
            exit_description: output.describe_exit(),
            output: output.get_sanitized_stdout(),
        };
        Err(error.into())
    }

    fn build_hook_command(&self, hook_name: &str) -> ProcessSpec {
        self.build_prefix_with_hooks().with_args([
            "hook",
            "run",
            "--ignore-missing",
            hook_name,
            "--",
        ])
    }

    fn get_hooks_directory(&self) -> PathBuf {
        self.resolve_path_setting("core.hookspath")
            .unwrap_or_else(|| self.git.common_directory.join("hooks").into())
    }
}

impl TemporaryIndex<'_> {
    pub fn run_pre_commit_hook(&self) -> Result<()> {
        self.run_hook("pre-commit", &[])
    }

    /// Runs the hooks that `git commit` would run after `pre-commit`. Returns `message` with their edits.
    pub fn run_message_hooks(&self, message: &str) -> Result<String> {
        let directory = self.checkout.git.create_temporary_directory()?;
        let message_path = directory.path().join("COMMIT_EDITMSG");
        fs_err::write(&message_path, message)?;
        self.run_hook(
            "prepare-commit-msg",
            &[message_path.as_os_str(), OsStr::new("message")],
        )?;
        self.run_hook("commit-msg", &[message_path.as_os_str()])?;
        Ok(fs_err::read_to_string(message_path)?)
    }

    fn run_hook(&self, hook_name: &'static str, args: &[&OsStr]) -> Result<()> {
        if !self.checkout.has_hook(hook_name) {
            return Ok(());
        }
        let command = self.checkout.build_hook_command(hook_name).with_args(args);
        self.checkout
            .run_hook_command(hook_name, self.apply_environment(command))
    }
}
