//! What a command shows while it runs: progress lines and confirmation prompts.

use super::style::{BOLD, DIM, format_plain, format_styled};
use super::table::{Row, format_rows};
use crate::context::ui::{Prompt, PromptRow};
use crate::model::Language;
use crate::model::action::PerformedAction;

/// One line of progress, without a timestamp or a newline.
pub fn render_action(action: &PerformedAction) -> String {
    let PerformedAction {
        kind,
        subject,
        detail,
    } = action;
    let line = format!(
        "{kind}  {}  {}",
        format_plain(subject),
        format_plain(detail)
    );
    line.trim_end().replace('\n', " ")
}

/// The rows, a blank line, and the question, after which the answer is typed on the same line.
pub fn render_prompt(prompt: &Prompt, offers_diff: bool, language: Language) -> String {
    let Prompt { rows, question } = prompt;
    let table_rows: Vec<Row> = rows
        .iter()
        .map(|PromptRow { label, value }| {
            vec![
                format_styled(DIM, label.get_text(language)),
                format_plain(value.get_text(language)),
            ]
        })
        .collect();
    let mut text = String::new();
    // Omitted rows count toward the label width, so that every prompt of a command has the same alignment.
    for (row, formatted_row) in rows.iter().zip(format_rows(&table_rows)) {
        if !row.value.get_text(language).is_empty() {
            text.push_str(&formatted_row);
            text.push('\n');
        }
    }
    let choices = if offers_diff { "[y/N/d=diff]" } else { "[y/N]" };
    format!(
        "{text}\n{} {choices} ",
        format_styled(BOLD, question.get_text(language))
    )
}
