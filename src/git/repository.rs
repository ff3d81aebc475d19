//! The handle to a repository, which builds and runs git commands.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use tempfile::TempDir;

use super::author::Author;
use super::cache::Cache;
use super::command::{GitCommandExt, build_base_command};
use super::config::Config;
use super::credentials::Credentials;
use super::error::GitError;
use super::merge_parser::MergeOutcome;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::policy::Policy;
use crate::rules::insertions::AppendOnlyResolution;
use crate::runner::{ExitStatus, ProcessOutput, ProcessRunner, ProcessSpec};

/// Overrides of settings that would change git's output or the files that it writes. They are
/// passed with `-c`, so the user's configuration is never modified.
const PINNED_SETTINGS: [&str; 12] = [
    "core.quotePath=false",
    "core.splitIndex=false",
    "core.ignoreStat=false",
    "core.trustctime=true",
    "core.checkStat=default",
    "core.safecrlf=false",
    "core.filesRefLockTimeout=3000",
    "core.packedRefsTimeout=3000",
    "reftable.lockTimeout=3000",
    "gc.auto=0",
    "i18n.commitEncoding=UTF-8",
    "i18n.logOutputEncoding=UTF-8",
];

/// The path and the content of each `.gitattributes` file in one commit.
pub(super) type AttributesFiles = Vec<(PathBuf, Vec<u8>)>;

pub struct Git {
    /// The git directory that all worktrees share.
    pub common_directory: Utf8PathBuf,
    pub config: Config,
    pub(super) program: PathBuf,
    pub(super) credentials: Credentials,
    runner: ProcessRunner,
    /// Maps a commit to its tree, and a tree to itself.
    tree_cache: Mutex<HashMap<Oid, Oid>>,
    /// Keyed by the ancestor's tree, our tree and their tree, and by the commit that the attributes come from.
    pub(super) merge_cache: Cache<([Oid; 3], Option<Oid>), MergeOutcome>,
    /// The commit whose attributes merges follow.
    pub(super) attributes_source: Mutex<Option<Oid>>,
    /// The policy that names the append-only files.
    pub(super) merge_policy: Mutex<Option<Arc<Policy>>>,
    /// Keyed by the three trees of a merge, and by trunk's tip.
    pub(super) resolution_cache: Cache<([Oid; 3], Oid), Option<Arc<AppendOnlyResolution>>>,
    /// Keyed by commit.
    pub(super) attributes_cache: Cache<Oid, Arc<AttributesFiles>>,
    /// Keyed by the base and the head of a change.
    pub(super) author_cache: Cache<[Oid; 2], Vec<Author>>,
}

impl Git {
    pub(super) fn new(
        runner: ProcessRunner,
        program: PathBuf,
        common_directory: Utf8PathBuf,
        config: Config,
    ) -> Self {
        Self {
            common_directory,
            config,
            program,
            credentials: Credentials::default(),
            runner,
            tree_cache: Mutex::default(),
            merge_cache: Cache::default(),
            attributes_source: Mutex::default(),
            merge_policy: Mutex::default(),
            resolution_cache: Cache::default(),
            attributes_cache: Cache::default(),
            author_cache: Cache::default(),
        }
    }

    pub fn get_runner(&self) -> &ProcessRunner {
        &self.runner
    }

    /// Returns the directory where `workflow` stores its locks, logs and caches.
    pub fn get_state_directory(&self) -> Utf8PathBuf {
        self.common_directory.join("workflow")
    }

    /// Creates the directory on the repository's file system, so that files can be renamed out of it.
    pub fn create_temporary_directory(&self) -> Result<TempDir> {
        let parent_directory = self.get_state_directory().join("tmp");
        fs_err::create_dir_all(&parent_directory)?;
        Ok(tempfile::tempdir_in(parent_directory)?)
    }

    pub fn get_version(&self) -> Result<String> {
        let output = self.run_requiring_success(&self.build_command(["version"]))?;
        Ok(output.get_stdout_text())
    }

    /// Builds a command with hooks disabled. It runs in the git directory, where no checkout's
    /// `.gitattributes` can change a diff.
    pub(super) fn build_command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> ProcessSpec {
        self.build_prefix().with_args(args)
    }

    /// Builds the part of [`Self::build_command`] that precedes the subcommand.
    pub(super) fn build_prefix(&self) -> ProcessSpec {
        self.build_prefix_without_hooks(&self.common_directory)
            .with_arg("--git-dir=.")
    }

    pub(super) fn build_prefix_with_hooks(&self, directory: &Utf8Path) -> ProcessSpec {
        build_base_command(&self.program, directory).with_settings(&PINNED_SETTINGS)
    }

    pub(super) fn build_prefix_without_hooks(&self, directory: &Utf8Path) -> ProcessSpec {
        self.credentials
            .add_settings(self.build_prefix_with_hooks(directory))
            .with_settings(&["core.hooksPath=/dev/null"])
    }

    /// Returns the output whatever the exit status is.
    pub(super) fn run_unchecked(&self, command: &ProcessSpec) -> Result<ProcessOutput> {
        self.runner.run_process(command)
    }

    /// Fails unless the exit code is 0.
    pub(super) fn run_requiring_success(&self, command: &ProcessSpec) -> Result<ProcessOutput> {
        let output = self.run_unchecked(command)?;
        require_success(&output)?;
        Ok(output)
    }

    /// Runs a command whose exit code 1 means "no" or "not found", and returns `None` for it.
    pub(super) fn run_query(&self, command: &ProcessSpec) -> Result<Option<ProcessOutput>> {
        let output = self.run_unchecked(command)?;
        match output.status {
            ExitStatus::Code(0) => Ok(Some(output)),
            ExitStatus::Code(1) => Ok(None),
            _ => Err(GitError::from_output(&output).into()),
        }
    }

    /// Like [`Self::run_requiring_success`], but also accepts stdout that was cut at the capture limit.
    pub(super) fn run_allowing_truncation(&self, command: &ProcessSpec) -> Result<ProcessOutput> {
        let output = self.run_unchecked(command)?;
        if output.status != ExitStatus::OutputLimitExceeded {
            require_success(&output)?;
        }
        Ok(output)
    }

    /// Passes stdout to `sink` in chunks, and fails unless the exit code is 0.
    pub(super) fn stream_checked(
        &self,
        command: &ProcessSpec,
        mut sink: impl FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<()> {
        let output = self.runner.stream_process(command, &mut sink)?;
        require_success(&output)
    }

    /// Records that `tree` is the tree of `object`, which is a commit or `tree` itself.
    pub(super) fn cache_tree(&self, object: &Oid, tree: &Oid) {
        let mut trees = self
            .tree_cache
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        trees.insert(tree.clone(), tree.clone());
        trees.insert(object.clone(), tree.clone());
    }

    pub(super) fn find_cached_tree(&self, object: &Oid) -> Option<Oid> {
        let trees = self
            .tree_cache
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        trees.get(object).cloned()
    }
}

fn require_success(output: &ProcessOutput) -> Result<()> {
    if !output.is_success() {
        return Err(GitError::from_output(output).into());
    }
    Ok(())
}
