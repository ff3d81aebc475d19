//! Installs a modified index for the duration of a user's command, and reverts it afterwards.
//!
//! `GIT_INDEX_FILE` is no alternative: it would also apply to every other repository that the command
//! uses. The original index is reinstalled only if no other program has changed the entries since.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use backon::{BlockingRetryable, ConstantBuilder};
use camino::{Utf8Path, Utf8PathBuf};

use super::checkout::Checkout;
use super::encoding::{decode_path, encode_paths, split_nul_fields};
use super::error::GitError;
use crate::messages::Result;
use crate::model::Oid;
use crate::runner::ProcessSpec;

const ORIGINAL_INDEX: &str = "original-index";
const MODIFIED_INDEX: &str = "modified-index";
/// The NUL-terminated paths that were added with `--intent-to-add`.
const ADDED_PATHS: &str = "added-paths";
/// Exists while this module may hold the checkout's `index.lock`.
const LOCK_MARKER: &str = "index-locked";

/// The ids of the empty blob in SHA-1 and in SHA-256.
const EMPTY_BLOB_IDS: [&[u8]; 2] = [
    b"e69de29bb2d1d6434b8b29ae775ad8c2e48c5391",
    b"473a0f4c3be8a93681a267e3b1e9a7dcda1185436fe141f7749120a303721813",
];

const INDEX_LOCK_BACKOFF: ConstantBuilder = ConstantBuilder::new()
    .with_delay(std::time::Duration::from_millis(20))
    .with_max_times(150);

/// The caller must hold a lock that makes it the only user of `journal_directory`.
#[derive(Clone, Copy)]
pub struct IndexOverlay<'a> {
    pub checkout: Checkout<'a>,
    /// Holds everything that is needed to revert the overlay after a kill.
    pub journal_directory: &'a Utf8Path,
}

impl IndexOverlay<'_> {
    /// Adds `paths` as intent-to-add entries. Returns `false`, with the index unchanged, if another
    /// program wrote the index concurrently.
    pub fn add_paths(&self, paths: &[&Path]) -> Result<bool> {
        let encoded_paths = encode_paths(paths);
        fs_err::write(self.journal_directory.join(ADDED_PATHS), &encoded_paths)?;
        // Git stores the empty blob, which the repository must not gain.
        let object_directory = self.journal_directory.join("objects");
        fs_err::create_dir_all(object_directory.join("info"))?;
        let alternates = format!("{}\n", self.checkout.git.common_directory.join("objects"));
        fs_err::write(object_directory.join("info/alternates"), alternates)?;
        let command = self
            .checkout
            .build_command(["--literal-pathspecs", "add", "--intent-to-add", "--sparse"])
            .with_args(["--force", "--pathspec-from-file=-", "--pathspec-file-nul"])
            .with_env("GIT_OBJECT_DIRECTORY", object_directory)
            .with_stdin(encoded_paths);
        self.install_result_of(command)
    }

    /// Makes the index match `commit`. The result is that of [`Self::add_paths`].
    pub fn reset_to_commit(&self, commit: &Oid) -> Result<bool> {
        let command = self
            .checkout
            .build_command(["read-tree", "--reset", "--no-recurse-submodules"])
            .with_arg(commit.as_str());
        self.install_result_of(command)
    }

    /// Whether the modified index was installed and has been written since, even with the same bytes.
    pub fn is_index_rewritten(&self) -> Result<bool> {
        let modified_path = self.journal_directory.join(MODIFIED_INDEX);
        if !modified_path.exists() {
            return Ok(false);
        }
        let index_path = self.get_index_path()?;
        let read_mtime = |path: &Utf8Path| fs_err::metadata(path)?.modified();
        Ok(read_mtime(&index_path)? != read_mtime(&modified_path)?
            || fs_err::read(index_path)? != fs_err::read(modified_path)?)
    }

    /// Reverts [`Self::add_paths`]. Whatever another program has staged since stays staged.
    pub fn revert_added_paths(&self) -> Result<()> {
        if self.reinstall_original_index()? {
            return Ok(());
        }
        let added_paths = fs_err::read(self.journal_directory.join(ADDED_PATHS))?;
        let original_index = self.journal_directory.join(ORIGINAL_INDEX);
        let original_intents = self.list_intent_to_add_paths(&original_index)?;
        let current_intents = self.list_intent_to_add_paths(&self.get_index_path()?)?;
        let removed_paths = split_nul_fields(&added_paths)
            .map(decode_path)
            .filter(|path| current_intents.contains(path) && !original_intents.contains(path));
        let command = self
            .checkout
            .build_command(["update-index", "--force-remove", "-z", "--stdin"])
            .with_stdin(encode_paths(removed_paths));
        self.checkout.git.run_requiring_success(&command)?;
        Ok(())
    }

    /// Reverts [`Self::reset_to_commit`], unless another program has staged something since.
    pub fn revert_reset(&self, commit: &Oid) -> Result<()> {
        if self.reinstall_original_index()? {
            return Ok(());
        }
        // `git status` rewrites the index without changing an entry.
        let current_index = fs_err::read(self.get_index_path()?)?;
        let command = self
            .checkout
            .build_command(["diff-index", "--cached", "--quiet"])
            .with_args([commit.as_str(), "--"]);
        if self.checkout.git.run_query(&command)?.is_some() {
            self.replace_index(&current_index, ORIGINAL_INDEX)?;
        }
        Ok(())
    }

    /// Runs `command` on a copy of the index, and installs the copy.
    fn install_result_of(&self, command: ProcessSpec) -> Result<bool> {
        let original_path = self.journal_directory.join(ORIGINAL_INDEX);
        let draft_path = self.journal_directory.join("draft-index");
        copy_index(&self.get_index_path()?, &original_path)?;
        copy_index(&original_path, &draft_path)?;
        let command = command.with_env("GIT_INDEX_FILE", &draft_path);
        self.checkout.git.run_requiring_success(&command)?;
        fs_err::rename(draft_path, self.journal_directory.join(MODIFIED_INDEX))?;
        let is_installed = self.replace_index(&fs_err::read(original_path)?, MODIFIED_INDEX)?;
        if !is_installed {
            fs_err::remove_file(self.journal_directory.join(MODIFIED_INDEX))?;
        }
        Ok(is_installed)
    }

    /// Returns `false` if another program has rewritten the modified index.
    fn reinstall_original_index(&self) -> Result<bool> {
        let modified_path = self.journal_directory.join(MODIFIED_INDEX);
        if !modified_path.exists() {
            return Ok(true);
        }
        self.remove_abandoned_lock()?;
        let original_index = fs_err::read(self.journal_directory.join(ORIGINAL_INDEX))?;
        if fs_err::read(self.get_index_path()?)? == original_index {
            return Ok(true);
        }
        self.replace_index(&fs_err::read(modified_path)?, ORIGINAL_INDEX)
    }

    /// Installs the journal's file `source_name` if the index has `expected_content`.
    fn replace_index(&self, expected_content: &[u8], source_name: &str) -> Result<bool> {
        let index_path = self.get_index_path()?;
        let lock_path = index_path.with_extension("lock");
        let create_lock = || fs_err::File::create_new(&lock_path);
        let is_held = |error: &std::io::Error| error.kind() == ErrorKind::AlreadyExists;
        match create_lock.retry(INDEX_LOCK_BACKOFF).when(is_held).call() {
            Ok(_) => {}
            Err(error) if is_held(&error) => {
                let lock_path = lock_path.into_string();
                return Err(GitError::LockHeld { lock_path }.into());
            }
            Err(error) => return Err(error.into()),
        }
        let marker_path = self.journal_directory.join(LOCK_MARKER);
        let staging_path = self.journal_directory.join("next-index");
        let replace_if_unchanged = || -> Result<bool> {
            fs_err::write(&marker_path, "")?;
            if fs_err::read(&index_path)? != expected_content {
                return Ok(false);
            }
            copy_index(&self.journal_directory.join(source_name), &staging_path)?;
            fs_err::rename(&staging_path, &index_path)?;
            Ok(true)
        };
        let result = replace_if_unchanged();
        // The marker goes first, so that it never refers to another program's lock.
        let _ = std::fs::remove_file(marker_path);
        fs_err::remove_file(lock_path)?;
        result
    }

    /// Removes the `index.lock` of a [`Self::replace_index`] call that was killed.
    fn remove_abandoned_lock(&self) -> Result<()> {
        if std::fs::remove_file(self.journal_directory.join(LOCK_MARKER)).is_ok() {
            let _ = std::fs::remove_file(self.get_index_path()?.with_extension("lock"));
        }
        Ok(())
    }

    /// `diff-files` reports such an entry as added, or as a deleted empty blob if its file is gone.
    fn list_intent_to_add_paths(&self, index_path: &Utf8Path) -> Result<HashSet<PathBuf>> {
        let command = self
            .checkout
            .build_command(["diff-files", "--raw", "-z", "--no-renames", "--no-abbrev"])
            .with_args(["--ita-invisible-in-index", "--diff-filter=AD"])
            .with_env("GIT_INDEX_FILE", index_path);
        let listing = self.checkout.git.run_requiring_success(&command)?.stdout;
        let mut fields = split_nul_fields(&listing);
        let mut paths = HashSet::new();
        while let (Some(header), Some(path)) = (fields.next(), fields.next()) {
            let mut words = header.split(|&byte| byte == b' ');
            if header.ends_with(b"A") || words.any(|word| EMPTY_BLOB_IDS.contains(&word)) {
                paths.insert(decode_path(path));
            }
        }
        Ok(paths)
    }

    fn get_index_path(&self) -> Result<Utf8PathBuf> {
        Ok(self.checkout.get_git_directory()?.join("index"))
    }
}

/// Keeps the mtime: with a newer one, git would miss edits made in the clock tick in which the index
/// was written.
fn copy_index(source_path: &Utf8Path, destination_path: &Utf8Path) -> Result<()> {
    let mut source = fs_err::File::open(source_path)?.into_file();
    let mut destination = fs_err::File::create(destination_path)?.into_file();
    std::io::copy(&mut source, &mut destination)?;
    destination.set_modified(source.metadata()?.modified()?)?;
    Ok(())
}
