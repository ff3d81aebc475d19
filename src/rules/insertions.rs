//! Merges of a text file whose only conflicts are insertions that both sides made at the same position.

use std::collections::BTreeMap;

use crate::model::Oid;

/// The length of the conflict markers that [`InsertionMerge::parse`] expects. It exceeds any heading's underline.
pub const MARKER_SIZE: usize = 251;
const MARKER_CHARACTERS: [u8; 4] = *b"<|=>";
const BYTE_ORDER_MARK: &[u8] = b"\xEF\xBB\xBF";

/// The parts of a file that belong to no line. Git would report an insertion beside them as an edit of that line.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TextFraming {
    has_byte_order_mark: bool,
    has_final_newline: bool,
}

/// Returns the ancestor, our side and their side as terminated lines, and the framing of their merge. Returns `None`
/// if one of them is binary or has a line that would parse as a conflict marker.
pub fn normalize_versions(versions: [&[u8]; 3]) -> Option<([Vec<u8>; 3], TextFraming)> {
    let is_unmergeable = |content: &&[u8]| {
        content.contains(&0) || split_lines(content).any(|line| parse_marker(line).is_some())
    };
    if versions.iter().any(is_unmergeable) {
        return None;
    }
    let merge_flags = |[ancestor, ours, theirs]: [bool; 3]| {
        if ours == ancestor { theirs } else { ours }
    };
    let is_terminated = |content: &[u8]| content.is_empty() || content.ends_with(b"\n");
    let framing = TextFraming {
        has_byte_order_mark: merge_flags(versions.map(|text| text.starts_with(BYTE_ORDER_MARK))),
        has_final_newline: merge_flags(versions.map(is_terminated)),
    };
    let first_line = versions
        .iter()
        .find_map(|content| split_lines(content).find(|line| line.ends_with(b"\n")));
    let is_crlf = first_line.is_some_and(|line| line.ends_with(b"\r\n"));
    let normalized_versions = versions.map(|content| {
        let mut lines = content.trim_prefix(BYTE_ORDER_MARK).to_vec();
        if !is_terminated(&lines) {
            lines.extend_from_slice(if is_crlf { b"\r\n" } else { b"\n" });
        }
        lines
    });
    Some((normalized_versions, framing))
}

/// The lines that precede a conflict, and the two insertions that it consists of.
#[derive(Clone, Debug, Default)]
struct Hunk {
    merged: Vec<u8>,
    ours: Vec<u8>,
    theirs: Vec<u8>,
}

/// The tree in which every conflict of a merge is resolved to both insertions.
pub struct AppendOnlyResolution {
    pub tree: Oid,
    pub merges_by_path: BTreeMap<String, InsertionMerge>,
}

#[derive(Clone, Debug)]
pub struct InsertionMerge {
    /// The last one has no insertions.
    hunks: Vec<Hunk>,
    framing: TextFraming,
}

impl InsertionMerge {
    /// Parses a merge of [`normalize_versions`]' result in the `diff3` style. Returns `None` if it has no conflict, or
    /// one that includes a line of the ancestor.
    pub fn parse(diff3_output: &[u8], framing: TextFraming) -> Option<Self> {
        let mut hunks = Vec::new();
        let mut hunk = Hunk::default();
        let mut last_marker = b'>';
        for line in split_lines(diff3_output) {
            match (last_marker, parse_marker(line)) {
                (_, Some(marker)) => {
                    last_marker = marker;
                    if marker == b'>' {
                        hunks.push(std::mem::take(&mut hunk));
                    }
                }
                (b'>', None) => hunk.merged.extend_from_slice(line),
                (b'<', None) => hunk.ours.extend_from_slice(line),
                (b'=', None) => hunk.theirs.extend_from_slice(line),
                (_, None) => return None,
            }
        }
        if hunks.is_empty() {
            return None;
        }
        hunks.push(hunk);
        Some(Self { hunks, framing })
    }

    /// Returns the file with their insertion before ours at each conflict.
    pub fn resolve_conflicts(&self) -> Vec<u8> {
        let mut content = Vec::new();
        if self.framing.has_byte_order_mark {
            content.extend_from_slice(BYTE_ORDER_MARK);
        }
        for hunk in &self.hunks {
            content.extend([&hunk.merged[..], &hunk.theirs, &hunk.ours].concat());
        }
        if !self.framing.has_final_newline {
            content.pop();
            content.pop_if(|byte| *byte == b'\r');
        }
        content
    }

    /// Whether `content` is the merge with both insertions, whole and in either order, at each conflict.
    ///
    /// Their insertion may be the sum of several. `is_boundary` receives it with a line index, and tells whether
    /// one of those ends before that line. Ours may be there too: merging them one at a time can give that result.
    pub fn is_resolution(
        &self,
        content: &[u8],
        mut is_boundary: impl FnMut(&[u8], usize) -> bool,
    ) -> bool {
        let Some(([lines, ..], framing)) = normalize_versions([content; 3]) else {
            return false;
        };
        let mut remaining = lines.as_slice();
        for hunk in &self.hunks {
            let Some((insertions, rest)) = remaining
                .strip_prefix(hunk.merged.as_slice())
                .and_then(|rest| rest.split_at_checked(hunk.ours.len() + hunk.theirs.len()))
            else {
                return false;
            };
            if !hunk.is_resolution(insertions, &mut is_boundary) {
                return false;
            }
            remaining = rest;
        }
        remaining.is_empty() && framing == self.framing
    }
}

impl Hunk {
    fn is_resolution(
        &self,
        insertions: &[u8],
        is_boundary: &mut impl FnMut(&[u8], usize) -> bool,
    ) -> bool {
        let has_ours_at = |offset: usize| {
            let (before, after) = self.theirs.split_at(offset);
            insertions.strip_circumfix(before, after) == Some(self.ours.as_slice())
        };
        if has_ours_at(0) || has_ours_at(self.theirs.len()) {
            return true;
        }
        let mut offset = 0;
        split_lines(&self.theirs).enumerate().any(|(index, line)| {
            offset += line.len();
            has_ours_at(offset) && is_boundary(&self.theirs, index + 1)
        })
    }
}

pub fn split_lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content.split_inclusive(|&byte| byte == b'\n')
}

/// Returns the character that the conflict marker in `line` consists of.
fn parse_marker(line: &[u8]) -> Option<u8> {
    let prefix = line.get(..MARKER_SIZE)?;
    let is_delimited = matches!(line.get(MARKER_SIZE), None | Some(b' ' | b'\r' | b'\n'));
    MARKER_CHARACTERS
        .into_iter()
        .find(|character| is_delimited && prefix.iter().all(|byte| byte == character))
}

#[cfg(test)]
mod tests;
