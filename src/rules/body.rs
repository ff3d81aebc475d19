//! A pull request's body: the author's text, followed by one generated block.

mod title;

pub use title::{format_merge_subject, get_current_title};

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use crate::model::records::Subtask;
use crate::model::{Digest, Risk, text};

const BLOCK_BEGIN: &str = "<!-- workflow:begin -->";
const BLOCK_END: &str = "<!-- workflow:end -->";

/// Both spellings of an escaped control character: gh rewrites the text `\u001b` to `\^[`.
static CONTROL_ESCAPE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\\u00[0189][0-9a-fA-F]|\\\^[@-_]").ok());

/// A block exactly as [`format_generated_block`] writes it, with either line ending. Markers in any other arrangement
/// are the author's text.
static GENERATED_BLOCK: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(r"(?mR)^{BLOCK_BEGIN}[ \r\n]+---\r?\n\*\*Task\*\* .*\r?\n{BLOCK_END}");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// The byte range of the last generated block in `body`.
fn find_generated_block(body: &str) -> Option<Range<usize>> {
    Some(GENERATED_BLOCK.find_iter(body).last()?.range())
}

/// Returns the author's text: `body` without the generated block, trimmed, with LF line endings.
pub fn strip_generated_block(body: &str) -> String {
    let body = body.replace("\r\n", "\n");
    let Some(block) = find_generated_block(&body) else {
        return body.trim().to_owned();
    };
    let authored_text = format!(
        "{}\n\n{}",
        body[..block.start].trim_end(),
        body[block.end..].trim()
    );
    authored_text.trim().to_owned()
}

/// For a body that a user supplies: it may be a copy of one from GitHub, which ends with a generated block. A block
/// anywhere else is a quotation, and is kept.
pub fn strip_trailing_block(text: &str) -> &str {
    let authored_text = match find_generated_block(text) {
        Some(block) if text[block.end..].trim().is_empty() => &text[..block.start],
        _ => text,
    };
    // The first line keeps its indentation, which makes it a code block in Markdown.
    authored_text.trim_start_matches(['\r', '\n']).trim_end()
}

/// Appends the generated block for `record` to `authored_text`.
pub fn compose_body(authored_text: &str, record: &Subtask) -> String {
    format!("{authored_text}\n\n{}", format_generated_block(record))
}

/// Returns `body` with its generated block replaced by that of `record`, and every other byte unchanged.
pub fn replace_generated_block(body: &str, record: &Subtask) -> String {
    let Some(block) = find_generated_block(body) else {
        return compose_body(body, record);
    };
    let mut new_body = body.to_owned();
    new_body.replace_range(block, &format_generated_block(record));
    new_body
}

/// Whether `body`, as gh returned it, is certain to be what GitHub stores. A body that `workflow` published has no control
/// character, so gh can only have rewritten a `\u00XX` in it, which leaves a backslash before the caret.
pub fn is_exact_copy(body: &str, record: &Subtask) -> bool {
    let is_last_published = || {
        record
            .revisions
            .last()
            .is_some_and(|revision| revision.body_digest == compute_body_digest(body))
    };
    !text::has_caret_notation(body) || (!body.contains("\\^") && is_last_published())
}

fn format_generated_block(record: &Subtask) -> String {
    // A closing keyword before the issue number would close the Task when its first SubTask merges.
    let task_reference = match record.task.get_issue_number() {
        Some(issue_number) => format!("#{issue_number}"),
        None => format!("`{}`", record.task),
    };
    let mut fields = vec![
        format!("**Task** {task_reference}"),
        format!("**SubTask** `{}`", record.id),
        format_risk_field(record.risk),
    ];
    if let Some(parent_id) = &record.parent {
        fields.push(format!("**Requires** `{parent_id}`"));
    }
    let summary = fields.join(" · ");
    format!("{BLOCK_BEGIN}\n\n---\n{summary}\n{BLOCK_END}")
}

/// Whether `body` has a generated block that states `risk`.
pub fn has_stated_risk(body: &str, risk: Risk) -> bool {
    find_generated_block(body).is_some_and(|block| body[block].contains(&format_risk_field(risk)))
}

fn format_risk_field(risk: Risk) -> String {
    format!("**Risk** {risk}")
}

/// Computes a digest that ignores the generated block and the changes that GitHub and gh make to
/// text: line endings, trailing whitespace and escaped control characters.
pub fn compute_body_digest(body: &str) -> Digest {
    let mut authored_text = strip_generated_block(body);
    // Most bodies have no backslash, in which case the regex is never compiled.
    if authored_text.contains('\\')
        && let Some(regex) = CONTROL_ESCAPE.as_ref()
    {
        authored_text = regex.replace_all(&authored_text, "").into_owned();
    }
    Digest::from_parts(authored_text.lines().map(str::trim_end))
}

#[cfg(test)]
mod tests;
