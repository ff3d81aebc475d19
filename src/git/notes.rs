//! Git notes. Concurrent writers lose notes silently, so every write takes the repository lock.

use std::ops::ControlFlow;

use super::command::GitCommandExt;
use super::error::GitError;
use super::lock::RepositoryLock;
use super::repository::Git;
use crate::messages::Result;
use crate::model::{Oid, limits};
use crate::runner::ExitStatus;

/// Keeps a command line below the operating system's length limit.
const MAX_COMMITS_PER_COMMAND: usize = 1000;

/// Makes `git grep` print only the matching lines, whatever the user's settings are.
const GREP_OPTIONS: [&str; 6] = [
    "--no-color",
    "--no-line-number",
    "--no-column",
    "--no-recurse-submodules",
    "--text",
    "-h",
];

impl Git {
    pub fn append_note(
        &self,
        _lock: &RepositoryLock,
        notes_ref: &str,
        commit: &Oid,
        lines: &str,
    ) -> Result<()> {
        let command = self
            .build_command(["notes", "--ref", notes_ref])
            .with_args(["append", "--file=-", commit.as_str()])
            .with_tool_identity()
            .with_stdin(lines);
        self.run_requiring_success(&command)?;
        Ok(())
    }

    /// Merges `incoming_ref` into `notes_ref`, keeping every line of both.
    pub fn merge_notes(
        &self,
        _lock: &RepositoryLock,
        notes_ref: &str,
        incoming_ref: &str,
    ) -> Result<()> {
        let command = self
            .build_command(["notes", "--ref", notes_ref])
            .with_args(["merge", "-q", "-s", "cat_sort_uniq", incoming_ref])
            .with_tool_identity();
        self.run_requiring_success(&command)?;
        Ok(())
    }

    /// Lists the lines that contain `text` in the notes of `notes_commits`, each with its newline.
    /// Lines longer than [`limits::MAX_RECORD_BYTES`] are skipped.
    pub fn search_note_lines(&self, notes_commits: &[Oid], text: &str) -> Result<Vec<String>> {
        let mut collector = LineCollector::default();
        for commits in notes_commits.chunks(MAX_COMMITS_PER_COMMAND) {
            let command = self
                .build_command(["grep"])
                .with_args(GREP_OPTIONS)
                .with_args(["-F", "-e", text])
                .with_args(commits.iter().map(Oid::as_str))
                .with_arg("--");
            let output = self.get_runner().stream_process(&command, &mut |chunk| {
                collector.add_chunk(chunk);
                ControlFlow::Continue(())
            })?;
            // Exit code 1 means that nothing matched.
            if !matches!(output.status, ExitStatus::Code(0 | 1)) {
                return Err(GitError::from_output(&output).into());
            }
        }
        Ok(collector.lines)
    }
}

/// Splits a stream into lines without buffering an oversized line.
#[derive(Default)]
struct LineCollector {
    lines: Vec<String>,
    line_buffer: Vec<u8>,
}

impl LineCollector {
    fn add_chunk(&mut self, chunk: &[u8]) {
        for piece in chunk.split_inclusive(|&byte| byte == b'\n') {
            if !self.is_line_oversized() {
                self.line_buffer.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") {
                if !self.is_line_oversized() {
                    self.lines
                        .push(String::from_utf8_lossy(&self.line_buffer).into_owned());
                }
                self.line_buffer.clear();
            }
        }
    }

    fn is_line_oversized(&self) -> bool {
        self.line_buffer.len() > limits::MAX_RECORD_BYTES
    }
}
