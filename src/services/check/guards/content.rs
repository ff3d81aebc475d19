//! The guards that read the lines that a change adds.

use std::collections::{BTreeMap, HashSet};
use std::ops::Range;
use std::path::Path;

use super::change::TreeChange;
use crate::context::Context;
use crate::git::Git;
use crate::git::diff::PatchFormat;
use crate::git::lfs::read_lfs_object;
use crate::git::patch::PatchEvent;
use crate::messages::Result;
use crate::model::changed_file::FileStatus;
use crate::model::check::Finding;
use crate::model::policy::GuardsConfig;
use crate::model::{Language, limits};
use crate::rules::guards;

/// More consecutive lines are scanned in several blocks, so that memory use is bounded.
const MAX_BLOCK_BYTES: usize = 256 * 1024;
/// Consecutive blocks overlap by more than the size of a private key.
const BLOCK_OVERLAP_BYTES: usize = 16 * 1024;
/// How much is read of an LFS object, or of a file in the base.
const MAX_READ_BYTES: usize = 32 * 1024 * 1024;
const TEXT_PROBE_BYTES: usize = 8000;
/// A block is scanned again after each secret that the base has too. The next one is reported.
const MAX_SKIPPED_SECRETS: usize = 100;

/// Receives the path, the line number and the content of each added line.
pub(super) type LineObserver<'a> = &'a mut dyn FnMut(&str, u32, &[u8]);

/// Consecutive added lines of one file. A secret such as a private key spans several.
#[derive(Default)]
struct AddedBlock {
    path: String,
    first_line_number: u32,
    last_line_number: u32,
    content: Vec<u8>,
}

impl AddedBlock {
    /// A long line arrives in several pieces with one `line_number`.
    fn is_continued_by(&self, path: &str, line_number: u32) -> bool {
        self.path == path && matches!(line_number.checked_sub(self.last_line_number), Some(0 | 1))
    }

    /// Dropping NUL bytes makes the ASCII text in a UTF-16 file match the same patterns as in a UTF-8 file.
    /// Returns the appended text.
    fn append_line(&mut self, line_number: u32, line: &[u8]) -> &[u8] {
        let separator = if line_number > self.last_line_number {
            b'\n'
        } else {
            b' '
        };
        self.content.push(separator);
        let line_offset = self.content.len();
        if line.contains(&0) {
            self.content.extend(line.iter().filter(|&&byte| byte != 0));
        } else {
            self.content.extend_from_slice(line);
        }
        self.last_line_number = line_number;
        &self.content[line_offset..]
    }

    fn get_line_number(&self, offset: usize) -> u32 {
        let line_break_count = self.content[..offset]
            .iter()
            .filter(|&&byte| byte == b'\n')
            .count();
        self.first_line_number
            .saturating_add(line_break_count as u32)
    }

    fn truncate_to_overlap(&mut self) {
        let offset = self.content.len() - BLOCK_OVERLAP_BYTES;
        self.first_line_number = self.get_line_number(offset);
        self.content.drain(..offset);
    }

    /// Returns the byte range of the line at `offset`, through the last line of a PEM block that starts there.
    fn get_secret_range(&self, offset: usize) -> Range<usize> {
        let preceding_break = self.content[..offset]
            .iter()
            .rposition(|&byte| byte == b'\n');
        let start = preceding_break.map_or(0, |index| index + 1);
        let mut end = start;
        let mut is_in_pem_block = false;
        for line in self.content[start..].split_inclusive(|&byte| byte == b'\n') {
            end += line.len();
            let text = String::from_utf8_lossy(line);
            is_in_pem_block =
                (is_in_pem_block || text.contains("-----BEGIN")) && !text.contains("-----END");
            if !is_in_pem_block {
                break;
            }
        }
        start..end
    }
}

/// Collects the findings for a sequence of added lines.
struct ContentScanner<'a> {
    git: &'a Git,
    config: &'a GuardsConfig,
    change: &'a TreeChange<'a>,
    language: Language,
    on_line: LineObserver<'a>,
    block: AddedBlock,
    /// The last path that had a secret, and its lines in the base without surrounding whitespace.
    base_lines: Option<(String, HashSet<Vec<u8>>)>,
    findings: Vec<Finding>,
}

impl ContentScanner<'_> {
    fn scan_line(&mut self, path: &str, line_number: u32, content: &[u8]) {
        if self.findings.len() >= limits::MAX_LISTED_PATHS {
            return;
        }
        if !self.block.is_continued_by(path, line_number) {
            self.finish_block();
            self.block.path = path.to_owned();
            self.block.first_line_number = line_number;
            self.block.last_line_number = line_number;
        }
        let line = self.block.append_line(line_number, content);
        (self.on_line)(path, line_number, line);
        let finding =
            guards::check_conflict_marker(self.config, path, line_number, line, self.language);
        guards::merge_findings(&mut self.findings, finding);
        if self.block.content.len() > MAX_BLOCK_BYTES {
            self.scan_block();
            self.block.truncate_to_overlap();
        }
    }

    fn finish_block(&mut self) {
        self.scan_block();
        self.block = AddedBlock::default();
    }

    /// A secret on lines that the base's file has too, apart from indentation and line endings, is not new.
    fn scan_block(&mut self) {
        for skipped_count in 0.. {
            let block = &self.block;
            let Some((mut finding, offset)) =
                guards::check_secrets(self.config, &block.path, &block.content, self.language)
            else {
                return;
            };
            let range = block.get_secret_range(offset);
            if skipped_count == MAX_SKIPPED_SECRETS || !self.is_in_base(range.clone()) {
                finding.line = Some(self.block.get_line_number(offset));
                guards::merge_findings(&mut self.findings, [finding]);
                return;
            }
            for byte in self.block.content[range]
                .iter_mut()
                .filter(|byte| **byte != b'\n')
            {
                *byte = b' ';
            }
        }
    }

    /// Whether the base's file has every line in `range` of the block. An unreadable file has none.
    fn is_in_base(&mut self, range: Range<usize>) -> bool {
        let path = &self.block.path;
        let (path, lines) = match self.base_lines.take() {
            Some(cached) if cached.0 == *path => cached,
            _ => (path.clone(), self.read_base_lines(path).unwrap_or_default()),
        };
        let is_in_base =
            split_trimmed_lines(&self.block.content[range]).all(|line| lines.contains(line));
        self.base_lines = Some((path, lines));
        is_in_base
    }

    fn read_base_lines(&self, path: &str) -> Result<HashSet<Vec<u8>>> {
        let change = self.change;
        let mut content = change
            .objects
            .read_file(change.base, path, MAX_READ_BYTES)?
            .unwrap_or_default();
        let lfs_object_path = split_trimmed_lines(&content)
            .nth(1)
            .and_then(|line| self.git.get_lfs_object_path(line));
        if let Some(object_path) = lfs_object_path {
            content = read_lfs_object(&object_path, MAX_READ_BYTES)?;
        }
        content.retain(|&byte| byte != 0);
        Ok(split_trimmed_lines(&content).map(<[u8]>::to_vec).collect())
    }

    fn scan_lfs_object(&mut self, path: &str, object_path: &Path) -> Result<()> {
        if !is_text(&read_lfs_object(object_path, TEXT_PROBE_BYTES)?) {
            return Ok(());
        }
        let content = read_lfs_object(object_path, MAX_READ_BYTES)?;
        for (line_number, line) in (1..).zip(content.split(|&byte| byte == b'\n')) {
            self.scan_line(path, line_number, line);
        }
        self.finish_block();
        Ok(())
    }
}

fn split_trimmed_lines(content: &[u8]) -> impl Iterator<Item = &[u8]> {
    content
        .split(|&byte| byte == b'\n')
        .map(<[u8]>::trim_ascii)
        .filter(|line| !line.is_empty())
}

/// Whether `prefix` of a file has a UTF-16 byte order mark, or no NUL.
fn is_text(prefix: &[u8]) -> bool {
    matches!(prefix, [0xff, 0xfe, ..] | [0xfe, 0xff, ..]) || !prefix.contains(&0)
}

/// Returns at most one finding for each guard and path.
pub(super) fn find_content_violations(
    context: &Context,
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    on_line: LineObserver<'_>,
) -> Result<Vec<Finding>> {
    let language = context.get_language();
    let added_files = change
        .files
        .iter()
        .filter(|file| file.status == FileStatus::Added);
    let added_paths: HashSet<_> = added_files.map(|file| file.path.as_str()).collect();
    let mut scanner = ContentScanner {
        git: &context.git,
        config,
        change,
        language,
        on_line,
        block: AddedBlock::default(),
        base_lines: None,
        findings: Vec::new(),
    };
    let mut lfs_objects = BTreeMap::new();
    let mut on_event = |event: PatchEvent<'_>| {
        let PatchEvent::AddedLine {
            path,
            line_number,
            content,
        } = event
        else {
            return;
        };
        let is_file_start = line_number == 1 && !scanner.block.is_continued_by(path, line_number);
        scanner.scan_line(path, line_number, content);
        if is_file_start && added_paths.contains(path) {
            let finding = guards::check_file_signature(config, path, content, language);
            guards::merge_findings(&mut scanner.findings, finding);
        }
        if let Some(object_path) = context.git.get_lfs_object_path(content) {
            lfs_objects.insert(path.to_owned(), object_path);
        }
    };
    change.objects.stream_patch(
        PatchFormat::TextWithoutContext,
        change.base,
        change.tree,
        &mut on_event,
    )?;
    scanner.finish_block();
    for (path, object_path) in &lfs_objects {
        scanner.scan_lfs_object(path, object_path)?;
    }
    Ok(scanner.findings)
}
