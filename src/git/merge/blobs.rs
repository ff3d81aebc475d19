//! Reads many blobs with one process.

use std::ops::ControlFlow;

use crate::git::error::GitError;
use crate::git::repository::Git;
use crate::messages::Result;
use crate::model::Oid;

impl Git {
    /// Calls `visit` with the index and the content of each of `blobs`. Only one blob is in memory at a time.
    pub fn visit_blobs(
        &self,
        blobs: &[&Oid],
        mut visit: impl FnMut(usize, &[u8]) -> Result<()>,
    ) -> Result<()> {
        if blobs.is_empty() {
            return Ok(());
        }
        let input: String = blobs.iter().map(|blob| format!("{blob}\n")).collect();
        let command = self
            .build_command(["cat-file", "--batch=%(objectsize)", "--buffer"])
            .with_stdin(input);
        let mut buffer = Vec::new();
        let mut visited_count = 0;
        let mut visit_result = Ok(());
        self.stream_checked(&command, |chunk| {
            buffer.extend_from_slice(chunk);
            let mut unparsed = buffer.as_slice();
            while let Some((content, rest)) = split_first_blob(unparsed) {
                if visit_result.is_ok() {
                    visit_result = visit(visited_count, content);
                }
                visited_count += 1;
                unparsed = rest;
            }
            buffer.drain(..buffer.len() - unparsed.len());
            ControlFlow::Continue(())
        })?;
        if let Some(missing_blob) = blobs.get(visited_count) {
            let text = missing_blob.to_string();
            return Err(GitError::InvalidObjectId { text }.into());
        }
        visit_result
    }
}

/// Splits `SIZE\nCONTENT\nREST` into `CONTENT` and `REST`. Returns `None` if `output` is incomplete.
fn split_first_blob(output: &[u8]) -> Option<(&[u8], &[u8])> {
    let header_length = output.iter().position(|&byte| byte == b'\n')?;
    let size: usize = str::from_utf8(&output[..header_length])
        .ok()?
        .parse()
        .ok()?;
    let (content, rest) = output[header_length + 1..].split_at_checked(size)?;
    Some((content, rest.get(1..)?))
}
