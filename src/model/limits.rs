//! Limits, each set well above real use. `docs/limits.md` explains them.

const KIB: usize = 1024;
const MIB: usize = 1024 * KIB;

/// GitHub allows 65,536 characters; the rest is reserved for the generated block or marker.
pub const MAX_BODY_CHARS: usize = 64_000;
/// GitHub allows 256 characters, including the SubTask's id.
pub const MAX_TITLE_CHARS: usize = 200;
pub const MAX_POLICY_BYTES: usize = 256 * KIB;
pub const MAX_RECORD_BYTES: usize = 256 * KIB;
/// Keeps a record far below [`MAX_RECORD_BYTES`]. `--since` cannot name a revision that was dropped.
pub const MAX_REVISIONS: usize = 500;
/// A stored id number from this value up is ignored, so that a forged one cannot exhaust the ids.
pub const ID_NUMBER_LIMIT: u32 = 900_000_000;
pub const MAX_STACK_DEPTH: usize = 50;
pub const DEFAULT_MAX_FILE_MIB: u64 = 5;
/// How much of the end of a check's, hook's, set-up command's or CI job's output a result includes.
pub const MAX_OUTPUT_BYTES: usize = 16 * KIB;
pub const MAX_PROVIDER_REPLY_BYTES: usize = 64 * KIB;
pub const MAX_DIFF_BYTES: usize = 512 * KIB;
/// Paths listed in one result; the total is always given.
pub const MAX_LISTED_PATHS: usize = 100;
/// Output of git or gh that is parsed.
pub const MAX_PARSED_BYTES: usize = 256 * MIB;

/// The part of `items` that a result lists.
pub fn truncate_list<T>(items: &[T]) -> &[T] {
    &items[..items.len().min(MAX_LISTED_PATHS)]
}
