//! Reads the symbolic links of a commit, and lists the files beside them.

use std::collections::BTreeMap;

use super::encoding::{parse_oid, split_nul_fields};
use super::repository::Git;
use crate::messages::Result;
use crate::model::Oid;

const LINK_ENTRY_PREFIX: &[u8] = b"120000 blob ";
const FILE_MODE_PREFIX: &[u8] = b"100";

pub struct TreeListing {
    /// Maps the path of each symbolic link to its content.
    pub links: BTreeMap<String, String>,
    pub file_paths: Vec<String>,
}

impl Git {
    /// Lists the links and the regular files at or under one of `paths` in `commit`.
    pub fn list_links_and_files(&self, commit: &Oid, paths: &[String]) -> Result<TreeListing> {
        let command = self
            .build_command(["--literal-pathspecs", "ls-tree", "-r", "-z", "--full-tree"])
            .with_args([commit.as_str(), "--"])
            .with_args(paths);
        let output = self.run_requiring_success(&command)?;
        let entries = split_nul_fields(&output.stdout)
            .filter_map(|entry| entry.strip_prefix(LINK_ENTRY_PREFIX))
            .map(String::from_utf8_lossy);
        let file_paths = split_nul_fields(&output.stdout)
            .filter(|entry| entry.starts_with(FILE_MODE_PREFIX))
            .filter_map(|entry| entry.splitn(2, |&byte| byte == b'\t').nth(1))
            .map(|path| String::from_utf8_lossy(path).into_owned())
            .collect();
        let mut links = BTreeMap::new();
        let mut batch_input = String::new();
        let mut link_paths = Vec::new();
        for entry in entries {
            if let Some((blob, path)) = entry.split_once('\t') {
                batch_input.push_str(&format!("{}\n", parse_oid(blob)?));
                link_paths.push(path.to_owned());
            }
        }
        if link_paths.is_empty() {
            return Ok(TreeListing { links, file_paths });
        }
        let command = self
            .build_command(["cat-file", "--batch=%(objectsize)"])
            .with_stdin(batch_input);
        let output = self.run_requiring_success(&command)?;
        let mut remaining_bytes = output.stdout.as_slice();
        links.extend(
            link_paths
                .into_iter()
                .zip(std::iter::from_fn(|| take_blob(&mut remaining_bytes))),
        );
        Ok(TreeListing { links, file_paths })
    }
}

/// Removes `SIZE\nCONTENT\n` from the start of `bytes`, and returns `CONTENT`.
fn take_blob(bytes: &mut &[u8]) -> Option<String> {
    let header_length = bytes.iter().position(|&byte| byte == b'\n')?;
    let header = bytes.split_off(..=header_length)?;
    let size: usize = str::from_utf8(header).ok()?.trim_end().parse().ok()?;
    let content = bytes.split_off(..=size)?;
    Some(String::from_utf8_lossy(&content[..size]).into_owned())
}
