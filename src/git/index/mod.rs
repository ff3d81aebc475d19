//! A temporary copy of a checkout's index. Trees are built and applied through the copy, so that the
//! real index is replaced atomically or not at all.

mod install;

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use camino::Utf8Path;
use tempfile::TempDir;

use super::checkout::Checkout;
use super::command::GitCommandExt;
use super::diff::{DiffEntry, ObjectDatabase};
use super::encoding::{encode_paths, parse_oid, split_nul_fields};
use super::error::{GitError, contains_any};
use super::repository::Git;
use super::status::IndexFlaggedFile;
use crate::messages::{Error, Result};
use crate::model::Oid;
use crate::model::worktree_record::HiddenFileRecord;
use crate::runner::ProcessSpec;

/// The content of an `index.lock` that `workflow` creates. It distinguishes a lock left by a crash
/// from one that another program holds.
const INDEX_LOCK_CONTENT: &[u8] = b"workflow\n";
const INDEX_LOCK_TIMEOUT: Duration = Duration::from_secs(3);
const INDEX_LOCK_POLL_INTERVAL: Duration = Duration::from_millis(20);

/// How `read-tree -m` reports a file that differs from its index entry.
const EDITED_FILE_PHRASES: [&str; 2] = ["not uptodate", "would be overwritten"];

/// Where the blobs and trees that are created through a [`TemporaryIndex`] are written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ObjectStorage {
    Repository,
    /// A directory that is deleted with the index, so that the repository gains no objects.
    Temporary,
}

#[must_use]
#[derive(Debug)]
pub enum SwitchOutcome {
    Switched,
    /// A file to be rewritten was edited after it was staged. Git wrote nothing.
    BlockedByEdit(Error),
}

impl SwitchOutcome {
    pub fn into_result(self) -> Result<()> {
        match self {
            Self::Switched => Ok(()),
            Self::BlockedByEdit(error) => Err(error),
        }
    }
}

impl From<&IndexFlaggedFile> for HiddenFileRecord {
    fn from(file: &IndexFlaggedFile) -> Self {
        Self {
            path: file.path.to_string_lossy().into_owned(),
            is_assume_unchanged: file.is_assume_unchanged,
            is_skip_worktree: file.is_skip_worktree,
        }
    }
}

impl From<&HiddenFileRecord> for IndexFlaggedFile {
    fn from(record: &HiddenFileRecord) -> Self {
        Self {
            path: record.path.as_str().into(),
            is_assume_unchanged: record.is_assume_unchanged,
            is_skip_worktree: record.is_skip_worktree,
        }
    }
}

pub struct TemporaryIndex<'a> {
    pub(super) checkout: Checkout<'a>,
    index_path: PathBuf,
    /// The checkout's index as it was copied.
    original_file: std::fs::File,
    /// `Some` for [`ObjectStorage::Temporary`].
    object_directory: Option<PathBuf>,
    /// The files whose flags [`Self::unhide_files`] cleared, and those of [`Self::add_hidden_files`].
    unhidden_files: Vec<IndexFlaggedFile>,
    /// [`Self::mark_stale_conversions`] inverted the executable bit of some entries.
    pub(super) has_inverted_modes: bool,
    _directory: TempDir,
}

impl<'a> Checkout<'a> {
    pub fn create_temporary_index(
        self,
        object_storage: ObjectStorage,
    ) -> Result<TemporaryIndex<'a>> {
        let directory = self.git.create_temporary_directory()?;
        let index_path = directory.path().join("index");
        let mut original = fs_err::File::open(self.get_git_directory()?.join("index"))?.into_file();
        let mut copy = fs_err::File::create(&index_path)?.into_file();
        std::io::copy(&mut original, &mut copy)?;
        // With a newer mtime, git would miss edits made in the same clock tick as the index was written.
        copy.set_modified(original.metadata()?.modified()?)?;

        let object_directory = match object_storage {
            ObjectStorage::Repository => None,
            ObjectStorage::Temporary => Some(self.create_object_directory(directory.path())?),
        };
        Ok(TemporaryIndex {
            checkout: self,
            index_path,
            original_file: original,
            object_directory,
            unhidden_files: Vec::new(),
            has_inverted_modes: false,
            _directory: directory,
        })
    }

    /// Whether the index contains `path`.
    pub fn is_tracked(&self, path: &str) -> Result<bool> {
        let command = self.build_command(["--literal-pathspecs", "ls-files", "-z", "--", path]);
        Ok(!self.git.run_requiring_success(&command)?.stdout.is_empty())
    }

    /// Creates an empty object directory that has the repository's as an alternate.
    fn create_object_directory(&self, parent_directory: &Path) -> Result<PathBuf> {
        let object_directory = parent_directory.join("objects");
        let alternates = format!("{}\n", self.git.common_directory.join("objects"));
        fs_err::create_dir_all(object_directory.join("info"))?;
        fs_err::write(object_directory.join("info/alternates"), alternates)?;
        Ok(object_directory)
    }
}

impl Git {
    /// Stores `content` without any conversion.
    pub fn write_blob(&self, content: Vec<u8>) -> Result<Oid> {
        let command = self
            .build_command(["hash-object", "-w", "--no-filters", "--stdin"])
            .with_stdin(content);
        parse_oid(&self.run_requiring_success(&command)?.get_stdout_text())
    }
}

impl TemporaryIndex<'_> {
    pub fn get_object_database(&self) -> ObjectDatabase<'_> {
        ObjectDatabase {
            git: self.checkout.git,
            temporary_object_directory: self.object_directory.as_deref(),
        }
    }

    /// Updates the entries of `paths` from disk. The entry of a missing file is removed.
    pub fn stage_paths(&self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<()> {
        self.update_paths(&["--add", "--remove", "--replace"], paths)
    }

    /// Removes the entries of `paths`, even if their files exist.
    pub fn remove_paths(&self, paths: impl IntoIterator<Item: AsRef<Path>>) -> Result<()> {
        self.update_paths(&["--force-remove"], paths)
    }

    /// Recreates the entries of `hidden_files` without flags and stat data. Git skips its racy
    /// timestamp check for a hidden file, so it would miss an edit made in the second of the checkout.
    pub fn unhide_files(&mut self, hidden_files: &[IndexFlaggedFile]) -> Result<()> {
        self.unhidden_files = hidden_files.to_vec();
        if hidden_files.is_empty() {
            return Ok(());
        }
        let hidden_paths: HashSet<_> = hidden_files
            .iter()
            .map(|file| file.path.as_os_str().as_encoded_bytes())
            .collect();
        let list_command = self.build_command(["ls-files", "--stage", "-z", "--sparse"]);
        let listing = self
            .checkout
            .git
            .run_requiring_success(&list_command)?
            .stdout;
        let mut index_info = Vec::new();
        for entry in split_nul_fields(&listing) {
            let path = entry.splitn(2, |&byte| byte == b'\t').nth(1);
            if path.is_some_and(|path| hidden_paths.contains(path)) {
                index_info.extend_from_slice(entry);
                index_info.push(0);
            }
        }
        let update_command = self
            .build_command(["update-index", "-z", "--index-info"])
            .with_stdin(index_info);
        self.checkout.git.run_requiring_success(&update_command)?;
        Ok(())
    }

    /// Makes [`Self::replace_checkout_index`] set the flags of `hidden_files` too.
    pub fn add_hidden_files(&mut self, hidden_files: impl IntoIterator<Item = IndexFlaggedFile>) {
        self.unhidden_files.extend(hidden_files);
    }

    /// Returns the files whose flags [`Self::replace_checkout_index`] sets.
    pub fn get_hidden_files(&self) -> &[IndexFlaggedFile] {
        &self.unhidden_files
    }

    /// Sets each path to the mode and the blob in its [`DiffEntry`], without reading the disk.
    pub fn set_entries(&self, entries: &[DiffEntry]) -> Result<()> {
        if entries.is_empty() {
            return Ok(());
        }
        let mut index_info = Vec::new();
        for DiffEntry { path, file } in entries {
            write!(index_info, "{:o} {}\t", file.mode, file.blob)?;
            index_info.extend(encode_paths([path]));
        }
        let command = self
            .build_command(["update-index", "--add", "--replace", "-z", "--index-info"])
            .with_stdin(index_info);
        self.checkout.git.run_requiring_success(&command)?;
        Ok(())
    }

    pub fn write_tree(&self) -> Result<Oid> {
        let git = self.checkout.git;
        let output = git.run_requiring_success(&self.build_command(["write-tree"]))?;
        let tree = parse_oid(&output.get_stdout_text())?;
        git.cache_tree(&tree, &tree);
        Ok(tree)
    }

    /// Writes the tree of this index with `entries` applied. This index is not modified.
    pub fn write_tree_with(&self, entries: &[DiffEntry]) -> Result<Oid> {
        let copy = self
            .checkout
            .create_temporary_index(ObjectStorage::Repository)?;
        fs_err::copy(&self.index_path, &copy.index_path)?;
        copy.set_entries(entries)?;
        copy.write_tree()
    }

    /// Changes the entries that differ between the trees `from` and `to`, if none of their files has
    /// been edited. This index must match `from`. No file is written.
    pub fn switch_tree(&self, from: &Oid, to: &Oid) -> Result<SwitchOutcome> {
        if let SwitchOutcome::Switched = self.run_read_tree(from, to)? {
            return Ok(SwitchOutcome::Switched);
        }
        // Usually only a file's stat data changed. A refresh stats every file, so it is not run first.
        self.refresh_stat_data()?;
        self.run_read_tree(from, to)
    }

    /// Records the stat data of each file that matches its entry.
    pub fn refresh_stat_data(&self) -> Result<()> {
        let command = self.build_switch_command(["update-index", "-q", "--refresh"]);
        self.checkout.git.run_query(&command)?;
        Ok(())
    }

    /// In a sparse checkout, flags the entries outside the patterns as skip-worktree and removes them
    /// from `entries`. This index must hold `tree`.
    pub fn apply_sparse_patterns(&self, tree: &Oid, entries: &mut Vec<&DiffEntry>) -> Result<()> {
        if !self.checkout.is_sparse()? {
            return Ok(());
        }
        let command = self
            .build_switch_command(["read-tree", "-m", "-u", "--no-recurse-submodules"])
            .with_args([tree.as_str(), tree.as_str()])
            .with_kill_on_parent_exit();
        self.checkout.git.run_requiring_success(&command)?;
        let index_entries = self.list_entries()?;
        entries.retain(|entry| {
            let index_entry = index_entries.get(&entry.path);
            index_entry.is_some_and(|index_entry| !index_entry.is_skip_worktree())
        });
        Ok(())
    }

    /// Like [`Self::write_files`], but git runs in the checkout, where filters expect to run and whose
    /// `.gitattributes` files apply.
    pub fn write_files_with_prefix(
        &self,
        output_directory: &Path,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<()> {
        let command = self
            .build_command(["checkout-index", "--prefix"])
            .with_arg(output_directory.join(""));
        self.run_checkout_index(command, paths)
    }

    /// Writes `paths` under `output_directory`, where they must not exist yet. Paths outside a sparse
    /// checkout are written too.
    pub fn write_files(
        &self,
        output_directory: &Path,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<()> {
        let mut work_tree_option = OsString::from("--work-tree=");
        work_tree_option.push(output_directory);
        let command = self
            .build_command([work_tree_option])
            .with_arg("checkout-index");
        self.run_checkout_index(command, paths)
    }

    fn run_checkout_index(
        &self,
        command: ProcessSpec,
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<()> {
        let input = encode_paths(paths);
        if input.is_empty() {
            return Ok(());
        }
        let command = command
            .with_args(["--ignore-skip-worktree-bits", "-z", "--stdin"])
            .with_stdin(input)
            .with_kill_on_parent_exit();
        self.checkout.git.run_requiring_success(&command)?;
        Ok(())
    }

    /// Makes this index match `commit`, keeping the stat data of unchanged entries. No file is written.
    pub fn reset_to_commit(&self, commit: &Oid) -> Result<()> {
        let command = self
            .build_command(["read-tree", "--reset", "--no-recurse-submodules"])
            .with_arg(commit.as_str());
        self.checkout.git.run_requiring_success(&command)?;
        Ok(())
    }

    /// Makes `command` use this index and its object directory.
    pub(super) fn apply_environment(&self, command: ProcessSpec) -> ProcessSpec {
        let command = command.with_env("GIT_INDEX_FILE", &self.index_path);
        match &self.object_directory {
            Some(directory) => command.with_env("GIT_OBJECT_DIRECTORY", directory),
            None => command,
        }
    }

    pub(super) fn build_command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> ProcessSpec {
        self.build_prefix().with_args(args)
    }

    /// Builds a command that does not treat an inverted mode as an edit.
    pub(super) fn build_switch_command(
        &self,
        args: impl IntoIterator<Item: AsRef<OsStr>>,
    ) -> ProcessSpec {
        let mut prefix = self.build_prefix();
        if self.has_inverted_modes {
            prefix = prefix.with_settings(&["core.fileMode=false"]);
        }
        prefix.with_args(args)
    }

    fn build_prefix(&self) -> ProcessSpec {
        let mut prefix = self.checkout.build_prefix_without_hooks();
        if self.object_directory.is_some() {
            prefix = prefix.with_settings(&["core.looseCompression=0"]);
        }
        self.apply_environment(prefix)
    }

    fn run_read_tree(&self, from: &Oid, to: &Oid) -> Result<SwitchOutcome> {
        let command = self
            .build_switch_command(["read-tree", "-m", "--no-recurse-submodules"])
            .with_args([from.as_str(), to.as_str()]);
        let output = self.checkout.git.run_unchecked(&command)?;
        if output.is_success() {
            return Ok(SwitchOutcome::Switched);
        }
        let error = GitError::from_output(&output).into();
        if contains_any(&output.get_stderr_text(), &EDITED_FILE_PHRASES) {
            return Ok(SwitchOutcome::BlockedByEdit(error));
        }
        Err(error)
    }

    /// Sets the flags that [`Self::unhide_files`] cleared. Outside a sparse checkout, a deletion stays hidden too.
    fn restore_hidden_flags(&self) -> Result<()> {
        if self.unhidden_files.is_empty() {
            return Ok(());
        }
        let root = self.checkout.path.as_std_path();
        let entries = self.list_entries()?;
        let is_sparse = self.checkout.is_sparse()?;
        let mut untracked_paths = Vec::new();
        let mut assume_unchanged_paths = Vec::new();
        let mut skip_worktree_paths = Vec::new();
        for file in &self.unhidden_files {
            let path = root.join(&file.path);
            if !entries.contains_key(&file.path) && path.is_file() {
                untracked_paths.push(&file.path);
            } else if !entries.contains_key(&file.path) || (is_sparse && !path.exists()) {
                continue;
            }
            if file.is_assume_unchanged {
                assume_unchanged_paths.push(&file.path);
            }
            if file.is_skip_worktree {
                skip_worktree_paths.push(&file.path);
            }
        }
        // Only an index entry can have a flag.
        self.stage_paths(untracked_paths)?;
        self.update_paths(&["--assume-unchanged"], assume_unchanged_paths)?;
        self.update_paths(&["--skip-worktree"], skip_worktree_paths)
    }

    fn update_paths(
        &self,
        options: &[&str],
        paths: impl IntoIterator<Item: AsRef<Path>>,
    ) -> Result<()> {
        let input = encode_paths(paths);
        if input.is_empty() {
            return Ok(());
        }
        let command = self
            .build_command(["update-index"])
            .with_args(options)
            .with_args(["-z", "--stdin"])
            .with_stdin(input);
        self.checkout.git.run_requiring_success(&command)?;
        Ok(())
    }
}

/// Creates `lock_path`, or takes over one that a killed `workflow` process left.
fn acquire_index_lock(lock_path: &Utf8Path) -> Result<()> {
    let deadline = Instant::now() + INDEX_LOCK_TIMEOUT;
    loop {
        match fs_err::File::create_new(lock_path) {
            Ok(mut file) => {
                // The lock is held even if this write fails; the content matters only after a crash.
                let _ = file.write_all(INDEX_LOCK_CONTENT);
                return Ok(());
            }
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            Err(error) => return Err(error.into()),
        }
        if std::fs::read(lock_path).is_ok_and(|content| content == INDEX_LOCK_CONTENT) {
            return Ok(());
        }
        if Instant::now() > deadline {
            let lock_path = lock_path.to_string();
            return Err(GitError::LockHeld { lock_path }.into());
        }
        std::thread::sleep(INDEX_LOCK_POLL_INTERVAL);
    }
}
