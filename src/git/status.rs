//! Finds the differences between a checkout and its HEAD.

mod stale_stat;

use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::checkout::Checkout;
use super::encoding::{decode_path, encode_paths, split_nul_fields};
use super::status_cache::{RawScan, read_cache, write_cache};
use super::status_parser::{Status, parse_ignored_paths, parse_status, parse_unreadable_paths};
use crate::messages::Result;
use crate::model::Oid;
use crate::runner::{ProcessSpec, parallel};
use stale_stat::{STALE_STAT_TAG, take_index_record};

const SPARSE_PATTERNS_FILE: &str = "info/sparse-checkout";

/// A file or directory in the git directory, and the operation that it shows to be in progress.
const OPERATION_MARKERS: [(&str, &str); 6] = [
    ("MERGE_HEAD", "merge"),
    ("rebase-merge", "rebase"),
    ("rebase-apply", "rebase"),
    ("CHERRY_PICK_HEAD", "cherry-pick"),
    ("REVERT_HEAD", "revert"),
    ("BISECT_LOG", "bisect"),
];

/// A file whose edits `git status` does not report, because of a flag in the index. With neither flag, its stat data
/// hides the edit.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexFlaggedFile {
    pub path: PathBuf,
    pub is_assume_unchanged: bool,
    pub is_skip_worktree: bool,
}

/// Every path that may differ from HEAD, at the time of the scan.
#[derive(Clone, Debug)]
pub struct StatusScan {
    pub status: Status,
    pub hidden_files: Vec<IndexFlaggedFile>,
    /// The directories and files that git could not read, and that `status` therefore omits.
    pub unreadable_paths: Vec<PathBuf>,
    /// `Some` after [`CacheMode::ReadWrite`], which lists them anyway.
    pub ignored_paths: Option<Vec<PathBuf>>,
}

/// How a scan uses the status cache, which avoids running git while no file has changed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CacheMode {
    Bypass,
    /// For a caller that is about to modify the checkout, which would invalidate a new cache.
    ReadOnly,
    ReadWrite,
}

impl Checkout<'_> {
    pub fn read_status(&self) -> Result<Status> {
        let output = self
            .git
            .run_requiring_success(&self.build_status_command())?;
        Ok(parse_status(&output.stdout))
    }

    pub fn scan_status(&self, cache_mode: CacheMode) -> Result<StatusScan> {
        let raw_scan = self.load_raw_scan(cache_mode)?;
        let is_sparse = !raw_scan.flagged_entries.is_empty() && self.is_sparse()?;
        let hidden_files = split_nul_fields(&raw_scan.flagged_entries)
            .filter_map(|entry| self.parse_hidden_file(entry, is_sparse))
            .collect();
        let ignored_paths = (cache_mode == CacheMode::ReadWrite).then(|| {
            parse_ignored_paths(&raw_scan.status_output)
                .map(decode_path)
                .collect()
        });
        Ok(StatusScan {
            ignored_paths,
            unreadable_paths: raw_scan.unreadable_paths,
            status: parse_status(&raw_scan.status_output),
            hidden_files,
        })
    }

    /// Returns HEAD if the status cache proves that the checkout has exactly its files, with no
    /// ignored or hidden ones. It runs no git command.
    pub fn find_cached_clean_head(&self) -> Option<Oid> {
        let raw_scan = read_cache(self)?;
        let has_only_headers =
            split_nul_fields(&raw_scan.status_output).all(|record| record.starts_with(b"#"));
        if !has_only_headers || !raw_scan.flagged_entries.is_empty() {
            return None;
        }
        parse_status(&raw_scan.status_output).head
    }

    /// Also true if sparse checkout was enabled and later disabled.
    pub fn is_sparse(&self) -> Result<bool> {
        Ok(self
            .get_git_directory()?
            .join(SPARSE_PATTERNS_FILE)
            .exists())
    }

    /// Makes a new registration check out every file. `git sparse-checkout disable` would also write
    /// the repository's shared configuration.
    pub fn remove_sparse_patterns(&self) -> Result<()> {
        if self.is_sparse()? {
            fs_err::remove_file(self.get_git_directory()?.join(SPARSE_PATTERNS_FILE))?;
        }
        Ok(())
    }

    /// Lists the outermost directories that are not ignored and contain no file of the index.
    pub fn list_untracked_directories(&self) -> Result<Vec<PathBuf>> {
        let command = self
            .build_command(["ls-files", "-z", "--others", "--directory"])
            .with_arg("--exclude-standard");
        let output = self.git.run_requiring_success(&command)?;
        Ok(split_nul_fields(&output.stdout)
            .filter_map(|path| path.strip_suffix(b"/"))
            .map(decode_path)
            .collect())
    }

    /// An ignored directory is listed as one path, without its contents.
    pub fn list_ignored_paths(&self) -> Result<Vec<PathBuf>> {
        let command = self.build_status_command().with_arg("--ignored=matching");
        let output = self.git.run_requiring_success(&command)?;
        Ok(parse_ignored_paths(&output.stdout)
            .map(decode_path)
            .collect())
    }

    /// Lists the untracked files that match `patterns_file`, which has `.gitignore` syntax.
    pub fn list_untracked_matching(&self, patterns_file: &Path) -> Result<Vec<PathBuf>> {
        let command = self
            .build_command(["ls-files", "-z", "--others", "--ignored", "--exclude-from"])
            .with_arg(patterns_file);
        let output = self.git.run_requiring_success(&command)?;
        Ok(split_nul_fields(&output.stdout).map(decode_path).collect())
    }

    /// Returns those of `paths` that this checkout ignores.
    pub fn filter_ignored_paths(&self, paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        // `check-ignore` rejects `--literal-pathspecs`. With this prefix a name that starts with `:` is not magic.
        let prefixed_paths: Vec<PathBuf> =
            paths.iter().map(|path| Path::new(".").join(path)).collect();
        let command = self
            .build_command(["check-ignore", "--no-index", "-z", "--stdin"])
            .with_stdin(encode_paths(&prefixed_paths));
        let Some(output) = self.git.run_query(&command)? else {
            return Ok(Vec::new());
        };
        Ok(split_nul_fields(&output.stdout)
            .map(|path| decode_path(path.trim_prefix(b"./")))
            .collect())
    }

    /// Returns the name of an unfinished git operation, such as `rebase`.
    pub fn find_operation_in_progress(&self) -> Result<Option<&'static str>> {
        let git_directory = self.get_git_directory()?;
        for (marker_name, operation) in OPERATION_MARKERS {
            if git_directory.join(marker_name).exists() {
                return Ok(Some(operation));
            }
        }
        Ok(None)
    }

    fn load_raw_scan(&self, cache_mode: CacheMode) -> Result<RawScan> {
        if cache_mode != CacheMode::Bypass
            && let Some(raw_scan) = read_cache(self)
        {
            return Ok(raw_scan);
        }
        if cache_mode != CacheMode::ReadWrite {
            return self.run_scan(&self.build_status_command());
        }
        let started_at = SystemTime::now();
        // The cache needs the ignored paths in order to skip them.
        let raw_scan =
            self.run_scan(&self.build_status_command().with_arg("--ignored=matching"))?;
        write_cache(self, &raw_scan, started_at);
        Ok(raw_scan)
    }

    fn run_scan(&self, status_command: &ProcessSpec) -> Result<RawScan> {
        let (flagged_entries, status_output) = parallel::run_in_parallel(
            || self.list_flagged_entries(),
            || self.git.run_requiring_success(status_command),
        );
        let status_output = status_output?;
        Ok(RawScan {
            unreadable_paths: parse_unreadable_paths(&status_output.stderr),
            status_output: status_output.stdout,
            flagged_entries: flagged_entries?,
        })
    }

    /// Returns the entries of `ls-files -v -z` whose tag is not `H`, and a [`STALE_STAT_TAG`] entry for each file whose
    /// edit git would miss. The listing has an entry for every tracked file, so it is filtered as a stream.
    fn list_flagged_entries(&self) -> Result<Vec<u8>> {
        let command = self.build_command(["ls-files", "-v", "-z", "--sparse", "--debug"]);
        let mut flagged_entries = Vec::new();
        let mut buffer = Vec::new();
        self.git.stream_checked(&command, |chunk| {
            buffer.extend_from_slice(chunk);
            let mut remaining_bytes = buffer.as_slice();
            while let Some(record) = take_index_record(&mut remaining_bytes) {
                match record.entry {
                    [b'H', _, path @ ..] if self.has_stale_stat(path, &record) => {
                        flagged_entries.extend([&[STALE_STAT_TAG, b' '], path, &[0]].concat());
                    }
                    [b'H', ..] => {}
                    entry => flagged_entries.extend([entry, &[0]].concat()),
                }
            }
            buffer.drain(..buffer.len() - remaining_bytes.len());
            ControlFlow::Continue(())
        })?;
        Ok(flagged_entries)
    }

    /// Parses `TAG PATH`. Returns `None` if the entry cannot hide an edit.
    fn parse_hidden_file(&self, entry: &[u8], is_sparse: bool) -> Option<IndexFlaggedFile> {
        let [tag, _, path @ ..] = entry else {
            return None;
        };
        let file = IndexFlaggedFile {
            path: decode_path(path),
            is_assume_unchanged: tag.is_ascii_lowercase(),
            is_skip_worktree: matches!(tag, b'S' | b's'),
        };
        // A file that a sparse checkout omits has the skip-worktree flag and is not on disk.
        let can_hide_edit = if file.is_skip_worktree {
            let absolute_path = self.path.as_std_path().join(&file.path);
            absolute_path
                .symlink_metadata()
                .map_or(!is_sparse, |metadata| !metadata.is_dir())
        } else {
            file.is_assume_unchanged || *tag == STALE_STAT_TAG
        };
        can_hide_edit.then_some(file)
    }

    fn build_status_command(&self) -> ProcessSpec {
        self.build_command(["status", "--porcelain=v2", "--branch", "-z"])
            .with_args(["--untracked-files=all", "--ignore-submodules=none"])
            .with_args(["--no-renames", "--no-ahead-behind"])
    }
}
