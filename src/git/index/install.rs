//! Installs a temporary index as the checkout's own, without undoing a git command that has written
//! the checkout's index since it was copied.

use std::collections::HashMap;
use std::io::Seek;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use super::{ObjectStorage, TemporaryIndex, acquire_index_lock};
use crate::git::checkout::Checkout;
use crate::git::encoding::{decode_path, split_nul_fields};
use crate::messages::Result;

/// An entry of `ls-files --stage -v`.
#[derive(PartialEq)]
pub(super) struct IndexEntry {
    tag: u8,
    /// `MODE OID STAGE`, as `update-index --index-info` reads it.
    info: Vec<u8>,
}

impl IndexEntry {
    pub(super) fn is_skip_worktree(&self) -> bool {
        self.tag.eq_ignore_ascii_case(&b'S')
    }

    fn is_assume_unchanged(&self) -> bool {
        self.tag.is_ascii_lowercase()
    }
}

impl Checkout<'_> {
    /// Rewrites the index with current stat data. After a checkout the entries are racily clean, and
    /// every `git status` rereads their files until the index is refreshed.
    ///
    /// It works on a copy, because holding `index.lock` would make a user's git commands fail.
    pub fn refresh_index(&self) -> Result<()> {
        let index = self.create_temporary_index(ObjectStorage::Repository)?;
        let command =
            index.build_command(["update-index", "-q", "--refresh", "--force-write-index"]);
        self.git.run_query(&command)?;
        index.replace_checkout_index()
    }
}

impl TemporaryIndex<'_> {
    /// Renames this index over the checkout's, under git's `index.lock`. If the checkout's index has
    /// changed since it was copied, only the entries that changed in this copy are replaced.
    ///
    /// The caller must exclude other `workflow` processes from the checkout, with the lock of its
    /// SubTask or of the spare, because an `index.lock` that `workflow` created is treated as stale.
    pub fn replace_checkout_index(self) -> Result<()> {
        self.restore_hidden_flags()?;
        let checkout_index_path = self.checkout.get_git_directory()?.join("index");
        let lock_path = checkout_index_path.with_extension("lock");
        acquire_index_lock(&lock_path)?;
        let result = self.install_at(checkout_index_path.into());
        fs_err::remove_file(&lock_path)?;
        result
    }

    /// Returns the entry of each path, including those outside a sparse checkout.
    pub(super) fn list_entries(&self) -> Result<HashMap<PathBuf, IndexEntry>> {
        let command = self.build_command(["ls-files", "--stage", "-v", "-z"]);
        let listing = self.checkout.git.run_requiring_success(&command)?.stdout;
        Ok(split_nul_fields(&listing).filter_map(parse_entry).collect())
    }

    /// The caller holds `index.lock`.
    fn install_at(self, checkout_index_path: PathBuf) -> Result<()> {
        // Git replaces an index by renaming, and an inode number is not reused while its file is open.
        let current_inode = fs_err::metadata(&checkout_index_path)?.ino();
        let index = if current_inode == self.original_file.metadata()?.ino() {
            self
        } else {
            self.replay_on_checkout_index()?
        };
        Ok(fs_err::rename(&index.index_path, checkout_index_path)?)
    }

    /// Returns a new copy of the checkout's index, with the changes that were made in this one.
    fn replay_on_checkout_index(mut self) -> Result<Self> {
        let checkout = self.checkout;
        let original_index = checkout.create_temporary_index(ObjectStorage::Repository)?;
        let mut original_copy = fs_err::File::create(&original_index.index_path)?;
        self.original_file.rewind()?;
        std::io::copy(&mut self.original_file, &mut original_copy)?;
        let original_entries = original_index.list_entries()?;
        let entries = self.list_entries()?;

        let removed_paths = original_entries
            .keys()
            .filter(|path| !entries.contains_key(*path));
        let changed_entries: Vec<_> = entries
            .iter()
            .filter(|(path, entry)| original_entries.get(*path) != Some(entry))
            .collect();
        let merged_index = checkout.create_temporary_index(ObjectStorage::Repository)?;
        merged_index.remove_paths(removed_paths)?;
        merged_index.copy_entries(&changed_entries)?;
        merged_index.refresh_stat_data()?;
        Ok(merged_index)
    }

    fn copy_entries(&self, entries: &[(&PathBuf, &IndexEntry)]) -> Result<()> {
        let mut index_info = Vec::new();
        for (path, entry) in entries {
            let path_bytes = path.as_os_str().as_encoded_bytes();
            index_info.extend([&entry.info[..], b"\t", path_bytes, b"\0"].concat());
        }
        let command = self
            .build_command(["update-index", "--add", "--replace", "-z", "--index-info"])
            .with_stdin(index_info);
        self.checkout.git.run_requiring_success(&command)?;

        let select_paths = |has_flag: fn(&IndexEntry) -> bool| {
            let flagged_entries = entries.iter().filter(move |(_, entry)| has_flag(entry));
            flagged_entries.map(|(path, _)| path)
        };
        let assume_unchanged_paths = select_paths(IndexEntry::is_assume_unchanged);
        self.update_paths(&["--assume-unchanged"], assume_unchanged_paths)?;
        let skip_worktree_paths = select_paths(IndexEntry::is_skip_worktree);
        self.update_paths(&["--skip-worktree"], skip_worktree_paths)
    }
}

/// Parses `TAG MODE OID STAGE<TAB>PATH`.
fn parse_entry(record: &[u8]) -> Option<(PathBuf, IndexEntry)> {
    let mut fields = record.splitn(2, |&byte| byte == b'\t');
    let [tag, _, info @ ..] = fields.next()? else {
        return None;
    };
    let entry = IndexEntry {
        tag: *tag,
        info: info.to_vec(),
    };
    Some((decode_path(fields.next()?), entry))
}
