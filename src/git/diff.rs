//! Differences between two trees.

use std::ffi::OsStr;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use super::encoding::{decode_path, split_nul_fields};
use super::patch::{PatchEvent, PatchParser};
use super::repository::Git;
use crate::messages::Result;
use crate::model::changed_file::{ChangedFile, FileStatus};
use crate::model::{Oid, limits, text};
use crate::runner::{CaptureMode, ExitStatus, ProcessSpec};

pub const SUBMODULE_MODE: u32 = 0o160_000;
pub const SYMLINK_MODE: u32 = 0o120_000;

/// Both counts are zero for a binary file.
#[derive(Clone, Debug, PartialEq)]
pub struct FileLineCounts {
    pub path: String,
    pub added_count: u64,
    pub removed_count: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub struct DiffEntry {
    /// The exact bytes of the path. `file.path` is its lossy UTF-8 form, for display.
    pub path: PathBuf,
    /// The entry in the second tree.
    pub file: ChangedFile,
}

pub struct PatchText {
    pub text: String,
    /// The patch is longer than [`limits::MAX_DIFF_BYTES`].
    pub is_truncated: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PatchFormat {
    /// No context lines, and binary files are diffed as text.
    TextWithoutContext,
    /// Three lines of context, as GitHub shows them.
    WithContext,
}

/// The repository's objects, together with those of a temporary index if it has its own.
#[derive(Clone, Copy)]
pub struct ObjectDatabase<'a> {
    pub(super) git: &'a Git,
    pub(super) temporary_object_directory: Option<&'a Path>,
}

impl Git {
    pub fn get_object_database(&self) -> ObjectDatabase<'_> {
        ObjectDatabase {
            git: self,
            temporary_object_directory: None,
        }
    }
}

impl ObjectDatabase<'_> {
    /// Lists the changed paths. A rename is a deletion and an addition.
    pub fn diff_trees(&self, from: &Oid, to: &Oid) -> Result<Vec<DiffEntry>> {
        let command = self.build_diff_command(&["-z", "--raw", "--no-renames"], from, to);
        Ok(parse_raw_diff(
            &self.git.run_requiring_success(&command)?.stdout,
        ))
    }

    /// Lists the old and the new path of each file that git detects as renamed.
    pub fn list_renames(&self, from: &Oid, to: &Oid) -> Result<Vec<(PathBuf, PathBuf)>> {
        let options = ["-z", "--name-status", "-M", "--diff-filter=R"];
        let command = self.build_diff_command(&options, from, to);
        let output = self.git.run_requiring_success(&command)?.stdout;
        let fields: Vec<_> = split_nul_fields(&output).collect();
        let (records, _) = fields.as_chunks();
        Ok(records
            .iter()
            .map(|[_, old_path, new_path]| (decode_path(old_path), decode_path(new_path)))
            .collect())
    }

    /// Returns the size in bytes of each of `blobs`, and 0 for a missing one.
    pub fn get_blob_sizes(&self, blobs: &[&Oid]) -> Result<Vec<u64>> {
        if blobs.is_empty() {
            return Ok(Vec::new());
        }
        let input: String = blobs.iter().map(|blob| format!("{blob}\n")).collect();
        let command = self
            .build_command(["cat-file", "--batch-check=%(objectsize)"])
            .with_stdin(input);
        let sizes = self.git.run_requiring_success(&command)?.get_stdout_text();
        Ok(sizes
            .lines()
            .map(|size| size.parse().unwrap_or_default())
            .collect())
    }

    pub fn count_changed_lines(&self, from: &Oid, to: &Oid) -> Result<Vec<FileLineCounts>> {
        let command = self.build_diff_command(&["--numstat", "-z", "--no-renames"], from, to);
        let output = self.git.run_requiring_success(&command)?;
        let parse_entry = |entry: &str| {
            let mut fields = entry.splitn(3, '\t');
            Some(FileLineCounts {
                added_count: fields.next()?.parse().unwrap_or_default(),
                removed_count: fields.next()?.parse().unwrap_or_default(),
                path: fields.next()?.to_owned(),
            })
        };
        let text = String::from_utf8_lossy(&output.stdout);
        Ok(text.split('\0').filter_map(parse_entry).collect())
    }

    /// Returns a patch for a reviewer. Invisible characters are escaped, and a NUL does not make a text file binary.
    pub fn read_patch(&self, from: &Oid, to: &Oid) -> Result<PatchText> {
        let run_diff = |options: &[&str], magic: &str, paths: &[String]| {
            let command = self
                .build_diff_command(options, from, to)
                .with_arg("--")
                .with_args(paths.iter().map(|path| format!(":({magic}){path}")))
                .with_capture(CaptureMode::StdoutUpTo(limits::MAX_DIFF_BYTES));
            self.git.run_allowing_truncation(&command)
        };
        let mut outputs = vec![run_diff(&["-p", "-M"], "", &[])?];
        if outputs[0].get_stdout_text().contains("\nBinary files ") {
            let paths = self.list_text_paths_with_nul(from, to)?;
            if !paths.is_empty() {
                outputs = vec![
                    run_diff(&["-p", "--text"], "top,literal", &paths)?,
                    run_diff(&["-p", "-M"], "top,literal,exclude", &paths)?,
                ];
            }
        }
        let patches = outputs
            .iter()
            .map(|output| String::from_utf8_lossy(&output.stdout));
        let patch = text::escape_invisible_characters(&patches.collect::<String>());
        Ok(PatchText {
            text: text::truncate_end(&patch, limits::MAX_DIFF_BYTES),
            is_truncated: patch.len() > limits::MAX_DIFF_BYTES
                || outputs
                    .iter()
                    .any(|output| output.status == ExitStatus::OutputLimitExceeded),
        })
    }

    /// Lists the changed files that are UTF-8 and contain a NUL, before or after the change.
    fn list_text_paths_with_nul(&self, from: &Oid, to: &Oid) -> Result<Vec<String>> {
        let entries = self
            .diff_trees(from, to)?
            .into_iter()
            .chain(self.diff_trees(to, from)?);
        let files: Vec<_> = entries
            .map(|entry| entry.file)
            .filter(|file| file.status != FileStatus::Deleted && file.mode != SUBMODULE_MODE)
            .collect();
        let blobs: Vec<_> = files.iter().map(|file| &file.blob).collect();
        let (paths, blobs): (Vec<_>, Vec<_>) = files
            .iter()
            .zip(self.get_blob_sizes(&blobs)?)
            .filter(|(_, size)| *size <= limits::MAX_DIFF_BYTES as u64)
            .map(|(file, _)| (&file.path, &file.blob))
            .unzip();
        let mut text_paths = Vec::new();
        self.git.visit_blobs(&blobs, |index, content| {
            // Padded formats, such as tar, can be valid UTF-8 too.
            let nul_count = content.iter().filter(|&&byte| byte == 0).count();
            if nul_count > 0 && nul_count * 2 < content.len() && str::from_utf8(content).is_ok() {
                text_paths.push(paths[index].clone());
            }
            Ok(())
        })?;
        Ok(limits::truncate_list(&text_paths).to_vec())
    }

    /// Parses a patch of any size in bounded memory.
    pub fn stream_patch(
        &self,
        format: PatchFormat,
        from: &Oid,
        to: &Oid,
        on_event: &mut dyn FnMut(PatchEvent<'_>),
    ) -> Result<()> {
        let options: &[&str] = match format {
            PatchFormat::TextWithoutContext => &["-p", "-M", "-U0", "--text"],
            PatchFormat::WithContext => &["-p", "-M", "-U3"],
        };
        let command = self.build_diff_command(options, from, to);
        let mut parser = PatchParser::default();
        self.git.stream_checked(&command, |chunk| {
            parser.parse_chunk(chunk, on_event);
            ControlFlow::Continue(())
        })
    }

    fn build_diff_command(&self, options: &[&str], from: &Oid, to: &Oid) -> ProcessSpec {
        // Without this override, git reads the main checkout's whole index only to look up attributes.
        let nonexistent_index = self.git.get_state_directory().join("no-index");
        self.build_command(["-c", "diff.suppressBlankEmpty=false"])
            .with_args(["diff-tree", "-r", "--ignore-submodules=none"])
            .with_args(options)
            .with_args([from.as_str(), to.as_str()])
            .with_env("GIT_INDEX_FILE", nonexistent_index)
    }

    pub(super) fn build_command(&self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> ProcessSpec {
        let command = self.git.build_command(args);
        match self.temporary_object_directory {
            Some(directory) => command.with_env("GIT_OBJECT_DIRECTORY", directory),
            None => command,
        }
    }
}

/// Parses the output of `diff-tree -z --raw --no-renames`.
pub fn parse_raw_diff(output: &[u8]) -> Vec<DiffEntry> {
    let fields: Vec<_> = split_nul_fields(output).collect();
    let (records, _) = fields.as_chunks();
    records
        .iter()
        .filter_map(|[metadata, path]| parse_diff_entry(metadata, path))
        .collect()
}

fn parse_diff_entry(metadata: &[u8], path: &[u8]) -> Option<DiffEntry> {
    let fields: Vec<_> = str::from_utf8(metadata).ok()?.split(' ').collect();
    let [_old_mode, new_mode, _old_blob, new_blob, status] = fields[..] else {
        return None;
    };
    let status = match status {
        "A" => FileStatus::Added,
        "D" => FileStatus::Deleted,
        _ => FileStatus::Modified,
    };
    let file = ChangedFile {
        path: String::from_utf8_lossy(path).into_owned(),
        status,
        mode: u32::from_str_radix(new_mode, 8).ok()?,
        blob: new_blob.parse().ok()?,
    };
    Some(DiffEntry {
        path: decode_path(path),
        file,
    })
}
