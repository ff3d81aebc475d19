//! Detects the edits that git misses because it compares ctimes in whole seconds.

use std::os::unix::fs::MetadataExt;

use crate::git::checkout::Checkout;
use crate::git::encoding::decode_path;

/// Marks such a file among the flagged entries. `ls-files` prints this tag only with `--modified`.
pub(super) const STALE_STAT_TAG: u8 = b'C';
/// `ls-files --debug` prints the ctime, the mtime and three more lines after each entry.
const DEBUG_LINE_COUNT: usize = 5;

/// One record of `ls-files -v -z --debug`.
pub(super) struct IndexRecord<'a> {
    /// `TAG PATH`.
    pub entry: &'a [u8],
    ctime_line: &'a [u8],
    mtime_line: &'a [u8],
}

/// Removes a record from the start of `bytes`. Returns `None`, and removes nothing, if it is incomplete.
pub(super) fn take_index_record<'a>(bytes: &mut &'a [u8]) -> Option<IndexRecord<'a>> {
    let entry_length = bytes.iter().position(|&byte| byte == 0)?;
    let entry = &bytes[..entry_length];
    let mut lines = bytes[entry_length + 1..].splitn(DEBUG_LINE_COUNT + 1, |&byte| byte == b'\n');
    let (ctime_line, mtime_line) = (lines.next()?, lines.next()?);
    *bytes = lines.nth(DEBUG_LINE_COUNT - 2)?;
    Some(IndexRecord {
        entry,
        ctime_line,
        mtime_line,
    })
}

/// Parses `  NAME: SECONDS:NANOSECONDS`.
fn parse_timestamp(line: &[u8]) -> Option<(i64, i64)> {
    let (_, timestamp) = str::from_utf8(line).ok()?.rsplit_once(' ')?;
    let (seconds, nanoseconds) = timestamp.split_once(':')?;
    Some((seconds.parse().ok()?, nanoseconds.parse().ok()?))
}

impl Checkout<'_> {
    /// Whether the file at `path` was written again in the second of its indexed ctime. If its mtime is in that second
    /// too, as for nearly every file, git's check for racy timestamps covers it, and no `stat` is needed.
    pub(super) fn has_stale_stat(&self, path: &[u8], record: &IndexRecord<'_>) -> bool {
        let (Some(ctime), Some(mtime)) = (
            parse_timestamp(record.ctime_line),
            parse_timestamp(record.mtime_line),
        ) else {
            return false;
        };
        if ctime.0 == mtime.0 {
            return false;
        }
        let metadata = self
            .path
            .as_std_path()
            .join(decode_path(path))
            .symlink_metadata();
        metadata.is_ok_and(|metadata| {
            metadata.is_file()
                && (metadata.ctime(), metadata.mtime()) == (ctime.0, mtime.0)
                && metadata.ctime_nsec() != ctime.1
        })
    }
}
