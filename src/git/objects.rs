//! Resolves revisions, and reads trees and blobs.

use super::diff::ObjectDatabase;
use super::encoding::{parse_oid, parse_oid_lines, split_nul_fields};
use super::repository::Git;
use crate::messages::Result;
use crate::model::Oid;
use crate::runner::CaptureMode;

/// An upper bound for the header line that `cat-file --batch` prints before the content.
const MAX_BATCH_HEADER_BYTES: usize = 200;

impl Git {
    /// Returns the tree of each of `objects`, a commit or a tree, with at most one process.
    pub fn get_trees<const N: usize>(&self, objects: [&Oid; N]) -> Result<[Oid; N]> {
        let uncached_objects: Vec<&Oid> = objects
            .into_iter()
            .filter(|object| self.find_cached_tree(object).is_none())
            .collect();
        if !uncached_objects.is_empty() {
            let revisions = uncached_objects
                .iter()
                .map(|object| format!("{object}^{{tree}}"));
            let command = self.build_command(["rev-parse"]).with_args(revisions);
            let trees = parse_oid_lines(&self.run_requiring_success(&command)?.get_stdout_text())?;
            for (object, tree) in uncached_objects.into_iter().zip(&trees) {
                self.cache_tree(object, tree);
            }
        }
        Ok(objects.map(|object| {
            self.find_cached_tree(object)
                .unwrap_or_else(|| object.clone())
        }))
    }

    pub fn get_tree(&self, object: &Oid) -> Result<Oid> {
        let [tree] = self.get_trees([object])?;
        Ok(tree)
    }

    pub fn has_same_tree(&self, left: &Oid, right: &Oid) -> Result<bool> {
        if left == right {
            return Ok(true);
        }
        let [left_tree, right_tree] = self.get_trees([left, right])?;
        Ok(left_tree == right_tree)
    }

    pub fn write_empty_tree(&self) -> Result<Oid> {
        let command = self.build_command(["hash-object", "-w", "-t", "tree", "--stdin"]);
        parse_oid(&self.run_requiring_success(&command)?.get_stdout_text())
    }

    /// See [`ObjectDatabase::read_file`].
    pub fn read_file(&self, tree: &Oid, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        self.get_object_database().read_file(tree, path, max_bytes)
    }

    /// Lists the paths of the direct children of `directory` in `commit`.
    pub fn list_directory_paths(&self, commit: &Oid, directory: &str) -> Result<Vec<String>> {
        let command = self
            .build_command(["ls-tree", "-z", "--name-only", commit.as_str()])
            .with_arg(format!("{directory}/"));
        let output = self.run_requiring_success(&command)?;
        let paths =
            split_nul_fields(&output.stdout).map(|path| String::from_utf8_lossy(path).into_owned());
        Ok(paths.collect())
    }

    pub fn has_commit(&self, commit: &Oid) -> Result<bool> {
        if self.find_cached_tree(commit).is_some() {
            return Ok(true);
        }
        Ok(self
            .resolve_revision(&format!("{commit}^{{commit}}"))?
            .is_some())
    }

    /// `revision` is passed to git unescaped, so it must be built from validated ids only.
    pub fn resolve_revision(&self, revision: &str) -> Result<Option<Oid>> {
        let command = self.build_command(["rev-parse", "--quiet", "--verify", revision]);
        let Some(output) = self.run_query(&command)? else {
            return Ok(None);
        };
        parse_oid(&output.get_stdout_text()).map(Some)
    }
}

impl ObjectDatabase<'_> {
    /// Returns the size in bytes of the object at each of `paths` in `tree`, or `None` if there is none.
    pub fn find_entry_sizes(&self, tree: &Oid, paths: &[&str]) -> Result<Vec<Option<u64>>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = paths
            .iter()
            .map(|path| format!("{tree}:{path}\0"))
            .collect();
        let command = self
            .build_command(["cat-file", "-z", "--batch-check=%(objectsize)"])
            .with_stdin(input);
        let output = self.git.run_requiring_success(&command)?.get_stdout_text();
        let mut lines = output.split('\n');
        let sizes = paths.iter().map(|path| {
            let size = lines.next()?.parse().ok();
            if size.is_none() {
                // The reply for a missing object repeats `path`, including its line breaks.
                lines
                    .by_ref()
                    .take(path.matches('\n').count())
                    .for_each(drop);
            }
            size
        });
        Ok(sizes.collect())
    }

    /// Returns the target that each of `blobs` stores for a symbolic link. It is `None` for a missing blob.
    pub fn read_link_targets(&self, blobs: &[&Oid]) -> Result<Vec<Option<Vec<u8>>>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = blobs.iter().map(|blob| format!("{blob}\n")).collect();
        let command = self
            .build_command(["cat-file", "--batch=%(objectsize)"])
            .with_stdin(input);
        let output = self.git.run_requiring_success(&command)?.stdout;
        let mut remaining_output = output.as_slice();
        let targets = blobs.iter().map(|_| {
            let header_length = remaining_output.iter().position(|&byte| byte == b'\n')?;
            let header = remaining_output.split_off(..=header_length)?;
            let size: usize = str::from_utf8(header).ok()?.trim_end().parse().ok()?;
            Some(remaining_output.split_off(..=size)?[..size].to_vec())
        });
        Ok(targets.collect())
    }

    /// Whether any file of `tree` contains `text`, which is one line. It is not passed as an argument, since it may be
    /// a credential.
    pub fn has_text_in_tree(&self, tree: &Oid, text: &str) -> Result<bool> {
        let command = self
            .build_command([
                "grep",
                "--quiet",
                "--no-recurse-submodules",
                "--fixed-strings",
                "-f",
                "-",
                tree.as_str(),
            ])
            .with_stdin(format!("{text}\n"));
        Ok(self.git.run_query(&command)?.is_some())
    }

    /// Whether `blob` is at any path of `tree`.
    pub fn has_blob_in_tree(&self, tree: &Oid, blob: &Oid) -> Result<bool> {
        let command = self.build_command(["ls-tree", "-r", "--object-only", tree.as_str()]);
        let listing = self.git.run_requiring_success(&command)?.get_stdout_text();
        Ok(listing.lines().any(|line| line == blob.as_str()))
    }

    /// Reads `path` in `tree`, or returns `None` if it is not a file. A file longer than `max_bytes`
    /// may be truncated, but always to more than `max_bytes`, so the caller can detect it.
    pub fn read_file(&self, tree: &Oid, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        let command = self
            .build_command(["cat-file", "--batch", "--follow-symlinks"])
            .with_stdin(format!("{tree}:{path}\n"))
            .with_capture(CaptureMode::StdoutUpTo(max_bytes + MAX_BATCH_HEADER_BYTES));
        let output = self.git.run_allowing_truncation(&command)?;
        Ok(parse_batch_blob(&output.stdout).map(<[u8]>::to_vec))
    }
}

/// Extracts the content from `OID blob SIZE\nCONTENT`, where `CONTENT` may be truncated.
fn parse_batch_blob(output: &[u8]) -> Option<&[u8]> {
    let mut parts = output.splitn(2, |&byte| byte == b'\n');
    let header = String::from_utf8_lossy(parts.next()?);
    let content = parts.next()?;
    let (_, size) = header.split_once(" blob ")?;
    let size: usize = size.parse().ok()?;
    Some(&content[..size.min(content.len())])
}
