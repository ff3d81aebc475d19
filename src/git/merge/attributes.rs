//! Trunk's `.gitattributes` files, which decide how each path is merged.
//!
//! `merge-tree` reads attributes only from the working tree, so a merge runs in a temporary directory that holds these
//! files and nothing else. Neither a change's own attributes nor an untracked file can then hide a conflict.

use std::path::{Component, PathBuf};
use std::sync::{Arc, PoisonError};

use tempfile::TempDir;

use crate::git::encoding::{decode_path, parse_oid, split_nul_fields};
use crate::git::repository::{AttributesFiles, Git};
use crate::messages::Result;
use crate::model::Oid;

const ATTRIBUTES_FILE: &str = ".gitattributes";

impl Git {
    /// Makes all later merges follow the `.gitattributes` files in `trunk_tip`.
    pub fn set_attributes_source(&self, trunk_tip: Option<Oid>) {
        let source_commit = &self.attributes_source;
        *source_commit.lock().unwrap_or_else(PoisonError::into_inner) = trunk_tip;
    }

    pub(super) fn get_attributes_source(&self) -> Option<Oid> {
        let source_commit = self.attributes_source.lock();
        source_commit
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    /// Writes the attributes files of `source_commit` to a new directory.
    pub(super) fn create_attributes_directory(
        &self,
        source_commit: Option<&Oid>,
    ) -> Result<TempDir> {
        let directory = self.create_temporary_directory()?;
        let Some(commit) = source_commit else {
            return Ok(directory);
        };
        let read_files = || self.read_attributes_files(commit).map(Arc::new);
        let cache = &self.attributes_cache;
        for (relative_path, content) in cache.get_or_try_insert(commit.clone(), read_files)?.iter()
        {
            let path = directory.path().join(relative_path);
            fs_err::create_dir_all(path.parent().unwrap_or(directory.path()))?;
            fs_err::write(path, content)?;
        }
        Ok(directory)
    }

    fn read_attributes_files(&self, commit: &Oid) -> Result<AttributesFiles> {
        let command = self.build_command(["ls-tree", "-r", "-z", "--full-tree", commit.as_str()]);
        let listing = self.run_requiring_success(&command)?.stdout;
        let (paths, blobs): (Vec<_>, Vec<_>) = split_nul_fields(&listing)
            .filter_map(parse_attributes_entry)
            .unzip();
        let mut files = Vec::new();
        self.visit_blobs(&blobs.iter().collect::<Vec<_>>(), |index, content| {
            files.push((paths[index].clone(), content.to_vec()));
            Ok(())
        })?;
        Ok(files)
    }
}

/// Parses `MODE TYPE BLOB\tPATH`. Returns `None` unless it is a regular attributes file inside the tree.
fn parse_attributes_entry(entry: &[u8]) -> Option<(PathBuf, Oid)> {
    if !entry.starts_with(b"100") || !entry.ends_with(ATTRIBUTES_FILE.as_bytes()) {
        return None;
    }
    let tab_index = entry.iter().position(|&byte| byte == b'\t')?;
    let (_, blob) = str::from_utf8(&entry[..tab_index]).ok()?.rsplit_once(' ')?;
    let path = decode_path(&entry[tab_index + 1..]);
    let is_inside_tree = path
        .components()
        .all(|component| matches!(component, Component::Normal(_)));
    (is_inside_tree && path.ends_with(ATTRIBUTES_FILE)).then_some((path, parse_oid(blob).ok()?))
}
