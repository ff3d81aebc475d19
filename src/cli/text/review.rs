//! The results of the `review` commands, with their threads and diff.

use anstyle::Style;

use super::document::{Document, RenderText};
use super::fields::{Fields, ListEntry, ToListEntry};
use super::style::{
    BOLD, CYAN, DIM, GREEN, PLAIN, RED, Redaction, apply_style, format_plain, format_styled,
    sanitize_text,
};
use super::table::{Row, format_table, indent_lines};
use crate::model::thread::{Thread, ThreadComment};
use crate::services::review::{PublishOutput, RevisionDiffOutput, ShowOutput, ThreadOutput};

impl RenderText for PublishOutput {
    fn to_document(&self) -> Document {
        let Self {
            subtask,
            state,
            review,
            revision,
            risk,
            changed,
            ci_rerun,
            excluded_paths,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("subtask", subtask)
            .with_value("state", state)
            .with_value("review", review)
            .with_value("revision", revision)
            .with_value("risk", risk)
            .with_answer("changed", *changed)
            .with_flag("ci rerun", *ci_rerun)
            .with_list("left out", excluded_paths);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for ThreadOutput {
    fn to_document(&self) -> Document {
        let Self {
            subtask,
            revision,
            thread,
            resolved,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("subtask", subtask)
            .with_value("revision", revision)
            .with_value("thread", thread)
            .with_flag("resolved", *resolved);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for ShowOutput {
    fn to_document(&self) -> Document {
        let Self {
            subtask,
            title,
            state,
            review,
            revision,
            risk,
            dependency,
            ci,
            approval,
            changes_requested_by,
            body,
            threads,
            since,
            diff,
            diff_truncated,
            blocked_by,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("subtask", subtask)
            .with_value("title", title)
            .with_value("state", state)
            .with_value("review", review)
            .with_value("revision", revision)
            .with_value("risk", risk)
            .with_value("dependency", dependency)
            .with_value("ci", ci)
            .with_value("approval", approval)
            .with_list("changes requested by", changes_requested_by)
            .with_value("since", since)
            .with_flag("diff truncated", *diff_truncated)
            .with_list("blocked by", blocked_by);
        let mut document = Document::new()
            .with_fields(&fields)
            .with_block("Body", body);
        for thread in threads {
            document = document.with_section(format_thread(thread));
        }
        if let Some(diff) = diff {
            document = document.with_section(format_diff(diff));
        }
        document.with_next_actions(next)
    }
}

impl ToListEntry for RevisionDiffOutput {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            revision,
            body_changed,
        } = self;
        ListEntry::new()
            .with_cell(revision)
            .with_flag("body changed", *body_changed)
    }
}

fn format_thread(thread: &Thread) -> String {
    // The row of the first comment names the author.
    let Thread {
        id,
        level,
        author: _,
        author_kind: _,
        path,
        line,
        is_on_deleted_line,
        question,
        is_outdated,
        is_resolved,
        is_blocking,
        comments,
        anchor: _,
    } = thread;
    let mut heading = vec![format_styled(BOLD, id)];
    if let Some(level) = level {
        let style = if *is_blocking { RED.bold() } else { BOLD };
        heading.push(format_styled(style, format!("[{level}]")));
    }
    if let Some(path) = path {
        let line_suffix = line.map(|line| format!(":{line}")).unwrap_or_default();
        heading.push(format!("{}{line_suffix}", format_plain(path)));
    }
    if let Some(question) = question {
        heading.push(apply_style(CYAN, &format!("{question} question")));
    }
    if *is_on_deleted_line {
        heading.push(apply_style(DIM, "deleted line"));
    }
    if *is_outdated {
        heading.push(apply_style(DIM, "outdated"));
    }
    if *is_resolved {
        heading.push(apply_style(DIM, "resolved"));
    }
    let rows: Vec<Row> = comments.iter().map(build_comment_row).collect();
    format!(
        "{}\n{}",
        heading.join("  "),
        indent_lines(&format_table(&rows))
    )
}

fn build_comment_row(comment: &ThreadComment) -> Row {
    let ThreadComment {
        author,
        author_kind,
        body,
        created_at: _,
        idempotency_key: _,
    } = comment;
    vec![
        format_styled(DIM, format!("{author} ({author_kind})")),
        format_plain(body),
    ]
}

pub fn format_diff(diff: &str) -> String {
    let lines: Vec<String> = sanitize_text(diff, Redaction::Tokens)
        .lines()
        .map(|line| apply_style(get_diff_line_style(line), line))
        .collect();
    lines.join("\n")
}

fn get_diff_line_style(line: &str) -> Style {
    const FILE_HEADER_PREFIXES: [&str; 5] = ["=== ", "diff ", "deleted ", "+++ ", "--- "];
    if FILE_HEADER_PREFIXES
        .iter()
        .any(|prefix| line.starts_with(prefix))
    {
        return BOLD;
    }
    match line.chars().next() {
        Some('@') => CYAN,
        Some('+') => GREEN,
        Some('-') => RED,
        _ => PLAIN,
    }
}
