//! Parses the output of `git status --porcelain=v2 --branch -z --no-renames`.

use std::path::PathBuf;

use super::encoding::{decode_path, split_nul_fields};
use crate::model::Oid;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Status {
    /// `None` if the branch has no commit.
    pub head: Option<Oid>,
    /// `None` if HEAD is detached.
    pub branch: Option<String>,
    pub entries: Vec<StatusEntry>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct StatusEntry {
    pub path: PathBuf,
    pub kind: EntryKind,
    /// HEAD does not contain `path`.
    pub is_new: bool,
    /// The file differs from the index.
    pub is_unstaged: bool,
    pub is_deleted: bool,
    /// The index does not contain `path`.
    pub is_untracked: bool,
    /// The mode and the blob in the index, if they differ from both HEAD and the file.
    pub index_only_version: Option<(u32, Oid)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum EntryKind {
    File,
    /// An untracked directory that contains a `.git`.
    NestedRepository,
    Submodule {
        is_dirty: bool,
    },
    Unmerged,
}

pub fn parse_status(output: &[u8]) -> Status {
    let mut status = Status::default();
    for record in split_nul_fields(output) {
        let entry = match record {
            [b'#', ..] => {
                apply_header(&mut status, record);
                continue;
            }
            [b'?', _, path @ ..] if !path.is_empty() => {
                Some(parse_untracked_entry(path, &status.entries))
            }
            [b'1', ..] => parse_changed_entry(record),
            [b'u', ..] => parse_unmerged_entry(record),
            _ => None,
        };
        if let Some(entry) = entry {
            status.entries.push(entry);
        }
    }
    status
}

/// Lists the paths in the `!` records that `--ignored` adds. A directory ends with a slash.
pub(super) fn parse_ignored_paths(output: &[u8]) -> impl Iterator<Item = &[u8]> {
    split_nul_fields(output).filter_map(|record| record.strip_prefix(b"! "))
}

/// Lists the paths in the warnings that `status` prints for what it cannot read. It omits them from
/// its output, and still succeeds.
pub(super) fn parse_unreadable_paths(stderr: &[u8]) -> Vec<PathBuf> {
    let stderr = String::from_utf8_lossy(stderr);
    let parse_line = |line: &str| {
        let path = match line.strip_prefix("warning: could not open directory '") {
            // Git truncates a long warning, so the closing quote may be missing.
            Some(text) => text.rsplit_once("': ").map_or(text, |(path, _)| path),
            // A tracked file whose directory cannot be searched.
            None if line.starts_with("warning: ") => return None,
            None => line.strip_suffix(": Permission denied")?,
        };
        Some(PathBuf::from(path))
    };
    stderr.lines().filter_map(parse_line).collect()
}

fn apply_header(status: &mut Status, record: &[u8]) {
    let header = String::from_utf8_lossy(record);
    let fields: Vec<_> = header.split(' ').collect();
    match fields[..] {
        [_, "branch.oid", head] => status.head = head.parse().ok(),
        [_, "branch.head", name] if name != "(detached)" => status.branch = Some(name.to_owned()),
        _ => {}
    }
}

fn parse_untracked_entry(path: &[u8], previous_entries: &[StatusEntry]) -> StatusEntry {
    let (path, kind) = match path.strip_suffix(b"/") {
        Some(directory) => (decode_path(directory), EntryKind::NestedRepository),
        None => (decode_path(path), EntryKind::File),
    };
    // A file that was removed from the index but not from disk is listed twice: as a staged deletion,
    // then as untracked. Tracked entries come first, so the search ends at the first untracked one.
    let has_staged_entry = previous_entries
        .iter()
        .take_while(|entry| !(entry.is_new && entry.is_unstaged))
        .any(|entry| !entry.is_unstaged && entry.path == path);
    StatusEntry {
        path,
        kind,
        is_new: !has_staged_entry,
        is_untracked: true,
        index_only_version: None,
        is_unstaged: true,
        is_deleted: false,
    }
}

/// Parses `1 XY SUBMODULE HEAD_MODE INDEX_MODE FILE_MODE HEAD_OID INDEX_OID PATH`.
fn parse_changed_entry(record: &[u8]) -> Option<StatusEntry> {
    let fields: Vec<_> = record.splitn(9, |&byte| byte == b' ').collect();
    let [
        _,
        states,
        submodule_state,
        head_mode,
        index_mode,
        _,
        _,
        index_blob,
        path,
    ] = fields[..]
    else {
        return None;
    };
    let &[index_state, file_state] = states else {
        return None;
    };
    let kind = match submodule_state {
        [b'S', _, content_changes @ ..] => EntryKind::Submodule {
            is_dirty: content_changes != b"..",
        },
        _ => EntryKind::File,
    };
    let is_index_only =
        kind == EntryKind::File && b"AMT".contains(&index_state) && file_state != b'.';
    Some(StatusEntry {
        path: decode_path(path),
        kind,
        index_only_version: is_index_only
            .then(|| parse_version(index_mode, index_blob))
            .flatten(),
        is_new: head_mode == b"000000",
        is_unstaged: file_state != b'.',
        // `DA` is a file of HEAD whose entry was removed, and then added with `--intent-to-add`.
        is_deleted: file_state == b'D' || (index_state == b'D' && file_state != b'A'),
        is_untracked: false,
    })
}

fn parse_version(mode: &[u8], blob: &[u8]) -> Option<(u32, Oid)> {
    let mode = u32::from_str_radix(str::from_utf8(mode).ok()?, 8).ok()?;
    Some((mode, str::from_utf8(blob).ok()?.parse().ok()?))
}

/// Parses a `u` record, whose path is the last of 11 fields.
fn parse_unmerged_entry(record: &[u8]) -> Option<StatusEntry> {
    let path = record.splitn(11, |&byte| byte == b' ').nth(10)?;
    Some(StatusEntry {
        path: decode_path(path),
        kind: EntryKind::Unmerged,
        index_only_version: None,
        is_new: false,
        is_untracked: false,
        is_unstaged: true,
        is_deleted: false,
    })
}
