//! Validates `--path` and `--line`. GitHub refuses a comment outside the diff without saying which lines it accepts.

use camino::Utf8Path;
use unicode_normalization::UnicodeNormalization;

use super::error::ReviewError;
use crate::context::Context;
use crate::git::diff::PatchFormat;
use crate::git::patch::PatchEvent;
use crate::messages::Result;
use crate::model::limits;
use crate::model::records::Change;

/// Returns the path as `change` spells it. `path_argument` may be absolute, or in another Unicode normalization form.
pub fn resolve_comment_path(
    context: &Context,
    change: &Change,
    path_argument: &str,
    line: Option<u32>,
) -> Result<String> {
    let relative_path = context
        .current_checkout
        .as_ref()
        .and_then(|checkout| Utf8Path::new(path_argument).strip_prefix(checkout).ok())
        .map_or(path_argument, Utf8Path::as_str)
        .trim_start_matches("./");
    let entries = context
        .git
        .get_object_database()
        .diff_trees(&change.base, &change.head)?;
    let mut changed_paths: Vec<String> = entries.into_iter().map(|entry| entry.file.path).collect();
    let Some(path) = changed_paths
        .iter()
        .find(|path| path.nfc().eq(relative_path.nfc()))
    else {
        changed_paths.truncate(limits::MAX_LISTED_PATHS);
        return Err(ReviewError::PathNotInChange {
            path: path_argument.to_owned(),
            changed_paths,
        }
        .into());
    };
    if let Some(line) = line {
        require_line_in_diff(context, change, path, line)?;
    }
    Ok(path.clone())
}

fn require_line_in_diff(context: &Context, change: &Change, path: &str, line: u32) -> Result<()> {
    let mut valid_ranges = Vec::new();
    context.git.get_object_database().stream_patch(
        PatchFormat::WithContext,
        &change.base,
        &change.head,
        &mut |event| {
            if let PatchEvent::Hunk {
                path: hunk_path,
                new_lines,
            } = event
                && hunk_path == path
            {
                valid_ranges.push(new_lines);
            }
        },
    )?;
    if valid_ranges.iter().any(|range| range.contains(&line)) {
        return Ok(());
    }
    valid_ranges.truncate(limits::MAX_LISTED_PATHS);
    Err(ReviewError::LineOutsideDiff {
        path: path.to_owned(),
        line,
        valid_ranges,
    }
    .into())
}
