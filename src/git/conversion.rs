//! Rewrites files whose conversion rules (line endings, encoding, filters) have changed.
//!
//! Git converts a file when it checks it out, according to attributes and settings, and does not
//! convert it again when those change. The file still appears unmodified, and its next edit would be
//! published with every line changed.

mod filters;

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::checkout::Checkout;
use super::diff::DiffEntry;
use super::encoding::{decode_path, encode_paths};
use super::index::{ObjectStorage, TemporaryIndex};
use super::repository::Git;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::changed_file::FileStatus;

const CONVERSION_ATTRIBUTES: [&[u8]; 6] = [
    b"text",
    b"eol",
    b"crlf",
    b"ident",
    b"filter",
    b"working-tree-encoding",
];
const CONVERSION_KEY_PREFIXES: [&str; 5] = [
    "core.autocrlf",
    "core.eol",
    "core.symlinks",
    "filter.",
    "lfs.fetch",
];
/// A file in the checkout's git directory with the checked-out commit and the settings digest.
const MARKER_FILE_NAME: &str = "workflow-written";
const REGULAR_MODE: u32 = 0o100_644;
const EXECUTABLE_MODE: u32 = 0o100_755;

/// The sorted `NAME=VALUE` conversion attributes of each path that has any.
type AttributesByPath = HashMap<PathBuf, Vec<Vec<u8>>>;

impl Checkout<'_> {
    /// Like [`Self::force_checkout`], for a reused checkout: the tracked files end up as they would be
    /// in a new one. Ignored files are kept.
    pub fn force_fresh_checkout(&self, commit: &Oid) -> Result<()> {
        let git_directory = self.get_git_directory()?;
        let marker_path = git_directory.join(MARKER_FILE_NAME);
        let settings_digest = self.compute_settings_digest();
        if git_directory.join("index").exists() && !self.is_reusable_for(commit) {
            fs_err::write(&marker_path, "")?;
            self.force_checkout(&self.git.write_empty_tree()?)?;
        }
        self.force_checkout(commit)?;
        fs_err::write(marker_path, format!("{commit} {settings_digest}"))?;
        Ok(())
    }

    /// Whether switching to `commit` produces the same files as a new checkout of `commit`.
    pub fn is_reusable_for(&self, commit: &Oid) -> bool {
        let Some(previous_commit) = self.read_marker_commit() else {
            return false;
        };
        if previous_commit == *commit {
            return true;
        }
        let diff_result = self
            .git
            .get_object_database()
            .diff_trees(&previous_commit, commit);
        diff_result.is_ok_and(|diff| !has_attributes_change(&diff))
    }

    /// Returns `None` if there is no valid marker or the settings have changed since it was written.
    fn read_marker_commit(&self) -> Option<Oid> {
        let marker_path = self.get_git_directory().ok()?.join(MARKER_FILE_NAME);
        let marker = std::fs::read_to_string(marker_path).ok()?;
        let commit = marker.strip_suffix(&self.compute_settings_digest())?;
        commit.trim().parse().ok()
    }

    /// Includes the main checkout's `config.worktree` and sparse patterns, which git copies into a
    /// new worktree.
    pub fn compute_settings_digest(&self) -> String {
        let mut hasher = DefaultHasher::new();
        for name in ["info/attributes", "info/sparse-checkout", "config.worktree"] {
            std::fs::read(self.git.common_directory.join(name))
                .ok()
                .hash(&mut hasher);
        }
        std::fs::read(self.get_global_attributes_path())
            .ok()
            .hash(&mut hasher);
        for entry in self
            .git
            .config
            .list_section_entries(&CONVERSION_KEY_PREFIXES)
        {
            entry.hash(&mut hasher);
        }
        format!("{:016x}", hasher.finish())
    }
}

impl Git {
    /// Whether a clean filter is configured, other than that of Git LFS, which loses no content.
    pub fn has_custom_clean_filter(&self) -> bool {
        self.config
            .list_section_entries(&["filter."])
            .any(|(key, _)| {
                !key.starts_with("filter.lfs.")
                    && (key.ends_with(".clean") || key.ends_with(".process"))
            })
    }
}

impl TemporaryIndex<'_> {
    /// Lists the files of `entries` that have a filter and that a checkout from this index does not
    /// reproduce, such as a notebook whose outputs the clean filter strips.
    pub fn list_lossy_filtered_paths(&self, entries: &[DiffEntry]) -> Result<Vec<PathBuf>> {
        if !self.checkout.git.has_custom_clean_filter() {
            return Ok(Vec::new());
        }
        let root = self.checkout.path.as_std_path();
        let attributes = self.read_conversion_attributes(entries)?;
        let mut paths: Vec<_> = entries.iter().map(|entry| entry.path.clone()).collect();
        paths.retain(|path| {
            has_filter(&attributes, path)
                && !attributes[path].contains(&b"filter=lfs".to_vec())
                && root
                    .join(path)
                    .symlink_metadata()
                    .is_ok_and(|metadata| metadata.is_file())
        });
        let output_directory = self.checkout.git.create_temporary_directory()?;
        // If a smudge filter fails, no file is known to be reproducible.
        if self
            .write_files_with_prefix(output_directory.path(), &paths)
            .is_ok()
        {
            paths.retain(|path| {
                let checked_out = std::fs::read(output_directory.path().join(path)).ok();
                checked_out != std::fs::read(root.join(path)).ok()
            });
        }
        Ok(paths)
    }

    /// Makes the switch to `target_tree` also rewrite the files that it converts differently, by
    /// inverting their executable bit in this index. If there are any, returns the tree to pass to
    /// [`Self::switch_tree`] instead of `current_tree`.
    ///
    /// This index must match `current_tree`, and `diff` must lead from there to `target_tree`.
    pub fn mark_stale_conversions(
        &mut self,
        head: &Oid,
        current_tree: &Oid,
        target_tree: &Oid,
        diff: &[DiffEntry],
    ) -> Result<Option<Oid>> {
        if !has_attributes_change(diff) {
            return Ok(None);
        }
        let candidates = self.list_conversion_candidates(head, current_tree, diff)?;
        let mut stale_entries = self.filter_stale_conversions(candidates, target_tree)?;
        if stale_entries.is_empty() {
            return Ok(None);
        }
        for entry in &mut stale_entries {
            entry.file.mode ^= REGULAR_MODE ^ EXECUTABLE_MODE;
        }
        // Written before `update-index` rereads the files, so that a concurrent edit blocks the switch.
        let marked_tree = self.write_tree_with(&stale_entries)?;
        self.has_inverted_modes = true;
        for (option, mode) in [
            ("--chmod=+x", EXECUTABLE_MODE),
            ("--chmod=-x", REGULAR_MODE),
        ] {
            let paths = stale_entries
                .iter()
                .filter(|entry| entry.file.mode == mode)
                .map(|entry| &entry.path);
            let command = self
                .build_switch_command(["update-index", option, "-z", "--stdin"])
                .with_stdin(encode_paths(paths));
            self.checkout.git.run_requiring_success(&command)?;
        }
        Ok(Some(marked_tree))
    }

    /// Lists the regular files of `current_tree`, except those in `diff`, which the switch rewrites
    /// anyway, and those added since `head`.
    fn list_conversion_candidates(
        &self,
        head: &Oid,
        current_tree: &Oid,
        diff: &[DiffEntry],
    ) -> Result<Vec<DiffEntry>> {
        let objects = self.get_object_database();
        let local_edits = objects.diff_trees(head, current_tree)?;
        let added_entries = local_edits
            .iter()
            .filter(|entry| entry.file.status == FileStatus::Added);
        let excluded_paths: HashSet<_> = diff
            .iter()
            .chain(added_entries)
            .map(|entry| &entry.path)
            .collect();

        let empty_tree = self.checkout.git.write_empty_tree()?;
        let mut candidates = objects.diff_trees(&empty_tree, current_tree)?;
        candidates.retain(|entry| matches!(entry.file.mode, REGULAR_MODE | EXECUTABLE_MODE));
        candidates.retain(|entry| !excluded_paths.contains(&entry.path));
        Ok(candidates)
    }

    /// Keeps the `entries` whose file equals its checkout under the old attributes and differs from
    /// its checkout under the new ones. No other file may be rewritten: the old attributes can drop
    /// bytes when a file is staged, as for an image treated as text, which leaves the file on disk as
    /// the only complete copy.
    fn filter_stale_conversions(
        &self,
        mut entries: Vec<DiffEntry>,
        target_tree: &Oid,
    ) -> Result<Vec<DiffEntry>> {
        let root = self.checkout.path.as_std_path();
        let target_index = self
            .checkout
            .create_temporary_index(ObjectStorage::Repository)?;
        let command = target_index.build_command([
            "read-tree",
            "--no-recurse-submodules",
            target_tree.as_str(),
        ]);
        self.checkout.git.run_requiring_success(&command)?;

        let old_attributes = self.read_conversion_attributes(&entries)?;
        let new_attributes = target_index.read_conversion_attributes(&entries)?;
        entries.retain(|DiffEntry { path, .. }| {
            let has_changed = old_attributes.get(path) != new_attributes.get(path);
            // A filter is an external program, which may not work outside the worktree.
            let uses_filter =
                has_filter(&old_attributes, path) || has_filter(&new_attributes, path);
            has_changed && !uses_filter && root.join(path).is_file()
        });

        let old_checkout = self.export_files(&entries)?;
        let new_checkout = target_index.export_files(&entries)?;
        entries.retain(|DiffEntry { path, .. }| {
            let content = std::fs::read(root.join(path)).ok();
            let old_content = std::fs::read(old_checkout.path().join(path)).ok();
            let new_content = std::fs::read(new_checkout.path().join(path)).ok();
            content == old_content && content != new_content
        });
        Ok(entries)
    }

    /// Checks out `entries` into an empty directory, where only this index's `.gitattributes` apply.
    fn export_files(&self, entries: &[DiffEntry]) -> Result<TempDir> {
        let output_directory = self.checkout.git.create_temporary_directory()?;
        self.write_files(
            output_directory.path(),
            entries.iter().map(|entry| &entry.path),
        )?;
        Ok(output_directory)
    }

    /// Evaluates the `.gitattributes` files in this index for the paths of `entries`.
    fn read_conversion_attributes(&self, entries: &[DiffEntry]) -> Result<AttributesByPath> {
        let command = self
            .build_command(["check-attr", "--cached", "--all", "-z", "--stdin"])
            .with_stdin(encode_paths(entries.iter().map(|entry| &entry.path)));
        let listing = self.checkout.git.run_requiring_success(&command)?.stdout;
        let fields: Vec<_> = listing.split(|&byte| byte == 0).collect();
        let (records, _) = fields.as_chunks();

        let mut attributes_by_path = AttributesByPath::new();
        for &[path, name, value] in records {
            if CONVERSION_ATTRIBUTES.contains(&name) {
                let attributes = attributes_by_path.entry(decode_path(path)).or_default();
                attributes.push([name, b"=", value].concat());
            }
        }
        for attributes in attributes_by_path.values_mut() {
            attributes.sort();
        }
        Ok(attributes_by_path)
    }
}

fn has_attributes_change(diff: &[DiffEntry]) -> bool {
    diff.iter()
        .any(|entry| entry.path.ends_with(".gitattributes"))
}

fn has_filter(attributes_by_path: &AttributesByPath, path: &Path) -> bool {
    let Some(attributes) = attributes_by_path.get(path) else {
        return false;
    };
    attributes
        .iter()
        .any(|attribute| attribute.starts_with(b"filter="))
}
