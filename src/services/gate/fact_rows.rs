//! Builds the prompt of a review's gate from its `ReviewFacts`.

use super::facts::ReviewFacts;
use super::prompt::build_review_prompt;
use super::review_view::ReviewView;
use crate::context::Context;
use crate::context::ui::{Prompt, PromptRow};
use crate::git::diff::PatchText;
use crate::messages::review::decision as messages;
use crate::messages::{Message, Result};
use crate::model::subtask_state::CiState;
use crate::model::text::join_with_commas;
use crate::model::thread::Thread;

const MAX_BODY_LINES: usize = 15;
const MAX_DIFF_LINES: usize = 40;
const MAX_THREAD_LINES: usize = 10;
const MAX_LINE_CHARS: usize = 200;

/// The rows that may change a person's answer come last, next to the question.
pub fn build_facts_prompt(
    context: &Context,
    view: &ReviewView,
    facts: &ReviewFacts,
    question: Message,
) -> Result<Prompt> {
    let mut prompt = build_review_prompt(context, view, facts.risk, question)?;
    let mut add_row = |label, value| prompt.rows.push(PromptRow { label, value });
    let added_count: u64 = facts.files.iter().map(|file| file.added_count).sum();
    let removed_count: u64 = facts.files.iter().map(|file| file.removed_count).sum();
    add_row(
        messages::format_lines_label(),
        Message::from_text(format!("+{added_count} -{removed_count}")),
    );
    add_row(
        messages::format_labels_label(),
        Message::from_text(join_with_commas(&facts.labels)),
    );
    add_row(
        messages::format_body_label(),
        truncate_lines(&facts.body, MAX_BODY_LINES),
    );
    let thread_lines: Vec<_> = facts.open_threads.iter().map(summarize_thread).collect();
    add_row(
        messages::format_open_threads_label(),
        truncate_lines(&thread_lines.join("\n"), MAX_THREAD_LINES),
    );
    add_row(
        messages::format_change_requests_label(),
        Message::from_text(join_with_commas(&facts.changes_requested_by)),
    );
    let failed_checks = facts
        .ci
        .checks
        .iter()
        .filter(|check| check.state == CiState::Failed);
    let failed_names = failed_checks.map(|check| format!("{:?}", check.run.name));
    add_row(
        messages::format_failed_checks_label(),
        Message::from_text(join_with_commas(failed_names)),
    );
    if let Some(approval) = &facts.earlier_approval {
        let revision = approval
            .revision
            .as_ref()
            .map_or_else(messages::format_unknown_revision, Message::from_text);
        add_row(
            messages::format_earlier_approval_label(),
            messages::format_earlier_approval(revision, &approval.login),
        );
        let changes = match facts.read_diff_since_approval(context)? {
            None => messages::format_unknown_changes(),
            Some(patch) if patch.text.is_empty() => messages::format_no_changes(),
            Some(patch) => truncate_lines(&patch.text, MAX_DIFF_LINES),
        };
        add_row(messages::format_changed_since_label(), changes);
    }
    if facts.has_conflict {
        add_row(
            messages::format_conflict_label(),
            messages::format_conflict_warning(),
        );
    }
    Ok(prompt)
}

/// The text that `d` shows: what changed since an earlier approval, and then the whole change.
pub fn format_diffs(context: &Context, facts: &ReviewFacts) -> Result<String> {
    let name = format!("{} {} {}", facts.subtask_id, facts.revision, facts.title);
    let format_section = |heading: Message, patch: PatchText| {
        let mut section = format!("{}\n\n{}\n", context.localize(&heading), patch.text);
        if patch.is_truncated {
            section.push_str(&context.localize(&messages::format_diff_truncated()));
            section.push_str("\n\n");
        }
        section
    };
    let mut text = String::new();
    if let Some(patch) = facts.read_diff_since_approval(context)? {
        text.push_str(&format_section(
            messages::format_changed_since_heading(&name),
            patch,
        ));
    }
    text.push_str(&format_section(
        messages::format_whole_change_heading(&name),
        facts.read_diff(context)?,
    ));
    Ok(text)
}

fn summarize_thread(thread: &Thread) -> String {
    let location = match (&thread.path, thread.line) {
        (Some(path), Some(line)) => format!(" {path:?}:{line}"),
        (Some(path), None) => format!(" {path:?}"),
        (None, _) => String::new(),
    };
    let text = thread.comments.first().map_or("", |comment| &comment.body);
    let first_line = text.lines().next().unwrap_or_default();
    format!("{}{location} {}: {first_line}", thread.id, thread.author)
}

fn truncate_lines(text: &str, max_line_count: usize) -> Message {
    let truncate_line = |line: &str| match line.char_indices().nth(MAX_LINE_CHARS) {
        Some((offset, _)) => Message::from_text(format!("{}...", &line[..offset])),
        None => Message::from_text(line),
    };
    let mut lines: Vec<_> = text
        .lines()
        .take(max_line_count)
        .map(truncate_line)
        .collect();
    let omitted_count = text.lines().count() - lines.len();
    if omitted_count > 0 {
        lines.push(messages::format_omitted_lines(omitted_count));
    }
    Message::join(lines, "\n")
}
