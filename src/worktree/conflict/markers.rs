//! Recognizes the conflict markers that a merge wrote, of any `conflict-marker-size`.
//!
//! The first and the last marker of a hunk have a label. The separator `=======` has none and may also underline a
//! heading, so the merged file is analyzed when it is written, and the result is stored for later comparisons.

use std::collections::BTreeMap;
use std::io::ErrorKind;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::messages::Result;
use crate::model::Digest;
use crate::store::json_file::{read_json, write_json};
use crate::worktree::state::Worktree;

/// The SubTask's id follows it.
pub const LABEL_PREFIX: &str = "workflow/local/merge/";

const LABELED_CHARACTERS: [u8; 3] = *b"<|>";

/// The markers in one merged file.
#[derive(Serialize, Deserialize)]
pub struct WrittenMarkers {
    marker_size: usize,
    /// The lines outside the hunks that look like a marker, and are content.
    content_line_count: usize,
    /// For each hunk, the lines between its first and last marker that look like one. One is the separator.
    hunks: Vec<Vec<MarkerLine>>,
    /// A sync has accepted the file. It stays false if the sync was aborted.
    is_resolved: bool,
}

/// A line that looks like a marker, identified by the nearest lines that have no label.
#[derive(PartialEq, Serialize, Deserialize)]
struct MarkerLine {
    previous_line: Digest,
    next_line: Digest,
}

/// By path.
pub type MarkerIndex = BTreeMap<String, WrittenMarkers>;

impl WrittenMarkers {
    /// Returns `None` if the merge wrote no markers to `content`, as when a merge driver has failed.
    pub fn from_merged_content(content: &[u8]) -> Option<Self> {
        let lines = split_lines(content);
        // Git lengthens the markers of an outer conflict, so the first one is not always the shortest.
        let marker_size = lines
            .iter()
            .filter(|line| is_labeled_marker(line))
            .map(|line| count_repeated_bytes(line))
            .min()?;
        let mut content_line_count = 0;
        let mut hunks: Vec<Vec<MarkerLine>> = Vec::new();
        let mut is_in_hunk = false;
        for (index, line) in lines.iter().enumerate() {
            if is_labeled_marker(line) {
                is_in_hunk = !line.starts_with(b">");
                if line.starts_with(b"<") {
                    hunks.push(Vec::new());
                }
            } else if has_marker_shape(line, marker_size) {
                match hunks.last_mut().filter(|_| is_in_hunk) {
                    Some(hunk) => hunk.push(MarkerLine::new(&lines, index)),
                    None => content_line_count += 1,
                }
            }
        }
        Some(Self {
            marker_size,
            content_line_count,
            hunks,
            is_resolved: false,
        })
    }

    /// Whether `content` has more lines that look like a marker than the merged versions account for.
    pub fn has_unlabeled_marker(&self, content: &[u8]) -> bool {
        let candidates = self.list_candidates(content);
        candidates.len() > self.count_surviving_content_lines(&candidates)
    }

    /// Returns the number of a line in `content` that is a separator again after its resolution was accepted. The file
    /// may have gained headings since, so only a line between the separator's own neighbors counts.
    pub fn find_restored_marker(&self, content: &[u8]) -> Option<usize> {
        if !self.is_resolved {
            return None;
        }
        self.list_candidates(content)
            .into_iter()
            .find(|(_, candidate)| self.hunks.iter().flatten().any(|line| line == candidate))
            .map(|(line_number, _)| line_number)
    }

    /// Records that every line of `content` is intended.
    pub fn accept_resolution(&mut self, content: &[u8]) {
        let candidates = self.list_candidates(content);
        for hunk in &mut self.hunks {
            hunk.retain(|line| candidates.iter().all(|(_, candidate)| candidate != line));
        }
        self.is_resolved = true;
    }

    /// An underline inside a hunk counts only if the resolution kept the heading above it.
    fn count_surviving_content_lines(&self, candidates: &[(usize, MarkerLine)]) -> usize {
        let has_survived = |line: &&MarkerLine| {
            candidates
                .iter()
                .any(|(_, candidate)| candidate.previous_line == line.previous_line)
        };
        let counts = self.hunks.iter().map(|hunk| {
            let surviving_count = hunk.iter().filter(has_survived).count();
            surviving_count.min(hunk.len().saturating_sub(1))
        });
        self.content_line_count + counts.sum::<usize>()
    }

    /// The lines of `content` that look like a marker, with their numbers.
    fn list_candidates(&self, content: &[u8]) -> Vec<(usize, MarkerLine)> {
        let lines = split_lines(content);
        (0..lines.len())
            .filter(|&index| has_marker_shape(&lines[index], self.marker_size))
            .map(|index| (index + 1, MarkerLine::new(&lines, index)))
            .collect()
    }
}

impl MarkerLine {
    fn new(lines: &[Vec<u8>], index: usize) -> Self {
        let is_unlabeled = |line: &&Vec<u8>| !is_labeled_marker(line);
        Self {
            previous_line: Digest::from_parts(lines[..index].iter().rfind(is_unlabeled)),
            next_line: Digest::from_parts(lines[index + 1..].iter().find(is_unlabeled)),
        }
    }
}

/// Returns the number of the first line in `content` that is a marker with `workflow`'s label.
pub fn find_labeled_marker(content: &[u8]) -> Option<usize> {
    let lines = split_lines(content);
    let index = lines.iter().position(|line| is_labeled_marker(line))?;
    Some(index + 1)
}

/// Removes whitespace and encoding bytes, so that a BOM, CRLF, UTF-16 or a formatter cannot hide a marker.
fn split_lines(content: &[u8]) -> Vec<Vec<u8>> {
    let normalize_line = |line: &[u8]| {
        let has_nul_bytes = line.contains(&0);
        let line = line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line);
        line.iter()
            .copied()
            .filter(|byte| byte.is_ascii_graphic() || !(byte.is_ascii() || has_nul_bytes))
            .collect()
    };
    content
        .split(|&byte| byte == b'\n')
        .map(normalize_line)
        .collect()
}

fn count_repeated_bytes(line: &[u8]) -> usize {
    line.iter().take_while(|&&byte| byte == line[0]).count()
}

fn is_labeled_marker(line: &[u8]) -> bool {
    line.first()
        .is_some_and(|byte| LABELED_CHARACTERS.contains(byte))
        && line[count_repeated_bytes(line)..].starts_with(LABEL_PREFIX.as_bytes())
}

/// Whether `line` is a separator, or another marker whose label was removed.
fn has_marker_shape(line: &[u8], marker_size: usize) -> bool {
    line.first()
        .is_some_and(|byte| *byte == b'=' || LABELED_CHARACTERS.contains(byte))
        && line.len() == marker_size
        && count_repeated_bytes(line) == marker_size
}

/// Returns no bytes if `path` is not a regular file. Any other failure is an error, since the file may have markers.
pub fn read_worktree_file(path: &Utf8Path) -> Result<Vec<u8>> {
    match fs_err::symlink_metadata(path) {
        Ok(metadata) if metadata.is_file() => Ok(fs_err::read(path)?),
        Err(error) if !matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            Err(error.into())
        }
        _ => Ok(Vec::new()),
    }
}

pub fn read_marker_index(worktree: &Worktree<'_>) -> MarkerIndex {
    read_json(&get_index_path(worktree)).unwrap_or_default()
}

pub fn write_marker_index(worktree: &Worktree<'_>, index: &MarkerIndex) -> Result<()> {
    let store = &worktree.context.store;
    fs_err::create_dir_all(store.get_subtask_directory(worktree.get_subtask_id()))?;
    write_json(&get_index_path(worktree), index)
}

fn get_index_path(worktree: &Worktree<'_>) -> Utf8PathBuf {
    let store = &worktree.context.store;
    let directory = store.get_subtask_directory(worktree.get_subtask_id());
    directory.join("conflict-markers.json")
}
