//! An incremental parser for unified diffs.

use std::ops::RangeInclusive;

/// A longer line is reported in pieces, so that memory use is bounded.
const MAX_LINE_BYTES: usize = 256 * 1024;
/// Consecutive pieces of a line overlap, so that a pattern that spans their boundary still matches.
const PIECE_OVERLAP_BYTES: usize = 512;

/// Paths and line numbers are those of the new file.
pub enum PatchEvent<'a> {
    Hunk {
        path: &'a str,
        new_lines: RangeInclusive<u32>,
    },
    AddedLine {
        path: &'a str,
        line_number: u32,
        content: &'a [u8],
    },
}

#[derive(Default)]
pub struct PatchParser {
    line_buffer: Vec<u8>,
    path: String,
    line_number: u32,
    /// The number of lines of the new file that remain in the current hunk. While it is above zero,
    /// a line that starts with `+++` is content and not a header.
    remaining_line_count: u32,
}

impl PatchParser {
    /// Parses the next bytes of the patch. `chunk` may end anywhere in a line.
    pub fn parse_chunk(&mut self, chunk: &[u8], on_event: &mut dyn FnMut(PatchEvent<'_>)) {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            self.line_buffer.extend_from_slice(piece);
            if self.line_buffer.ends_with(b"\n") {
                self.line_buffer.pop();
                self.parse_line(on_event);
                self.line_buffer.clear();
            } else if self.line_buffer.len() > MAX_LINE_BYTES {
                self.report_added_line(on_event);
                // The first byte stays because it marks the line as added, removed or context.
                self.line_buffer
                    .drain(1..self.line_buffer.len() - PIECE_OVERLAP_BYTES);
            }
        }
    }

    fn parse_line(&mut self, on_event: &mut dyn FnMut(PatchEvent<'_>)) {
        if self.remaining_line_count > 0 {
            self.report_added_line(on_event);
            if matches!(self.line_buffer.first(), Some(b'+' | b' ')) {
                self.remaining_line_count -= 1;
                self.line_number = self.line_number.saturating_add(1);
            }
        } else if let Some(file_name) = self.line_buffer.strip_prefix(b"+++ ") {
            self.path = parse_new_path(file_name);
        } else if let Some((first_line, line_count)) = parse_hunk_header(&self.line_buffer) {
            self.line_number = first_line;
            self.remaining_line_count = line_count;
            if line_count > 0 {
                let last_line = first_line.saturating_add(line_count - 1);
                on_event(PatchEvent::Hunk {
                    path: &self.path,
                    new_lines: first_line..=last_line,
                });
            }
        }
    }

    /// Reports the buffered line if it is an added line of the current hunk.
    fn report_added_line(&self, on_event: &mut dyn FnMut(PatchEvent<'_>)) {
        if self.remaining_line_count > 0
            && let Some(content) = self.line_buffer.strip_prefix(b"+")
        {
            on_event(PatchEvent::AddedLine {
                path: &self.path,
                line_number: self.line_number,
                content,
            });
        }
    }
}

fn parse_new_path(file_name: &[u8]) -> String {
    let file_name = String::from_utf8_lossy(file_name);
    // Git quotes a name that contains a quote, backslash, tab or newline with JSON-compatible escapes.
    let unquoted_name: String = serde_json::from_str(&file_name)
        .unwrap_or_else(|_| file_name.trim_end_matches('\t').to_owned());
    unquoted_name.trim_prefix("b/").to_owned()
}

/// Parses `@@ -OLD +FIRST,COUNT @@` into the first line number and the line count of the new file.
fn parse_hunk_header(line: &[u8]) -> Option<(u32, u32)> {
    let ranges = line.strip_prefix(b"@@ -")?;
    let new_range = ranges.split(|&byte| byte == b' ').nth(1)?;
    let new_range = str::from_utf8(new_range).ok()?.strip_prefix('+')?;
    let (first_line, line_count) = new_range.split_once(',').unwrap_or((new_range, "1"));
    Some((first_line.parse().ok()?, line_count.parse().ok()?))
}
