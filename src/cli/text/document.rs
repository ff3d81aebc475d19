//! The layout of a whole result: its sections, then the warnings, then the next actions.

use super::fields::Fields;
use super::style::{
    BOLD, CYAN, DIM, Redaction, YELLOW, apply_style, format_plain, format_styled, sanitize_text,
};
use super::table::{Row, format_table, indent_lines};
use crate::messages::next_action::describe_keyword;
use crate::model::next_action::{Actor, AssignedAction};
use crate::model::{Language, NextAction};

/// Implemented for the result type of every command.
pub trait RenderText {
    fn to_document(&self) -> Document;
}

pub fn render_success(output: &impl RenderText, language: Language, warnings: &[String]) -> String {
    output.to_document().render_text(language, warnings)
}

#[derive(Default)]
pub struct Document {
    /// Sanitized and styled. A blank line separates each from the next.
    sections: Vec<String>,
    next_entries: Vec<NextEntry>,
}

struct NextEntry {
    /// Only `status` names the actor.
    actor: Option<Actor>,
    action: NextAction,
}

impl Document {
    pub(super) fn new() -> Self {
        Self::default()
    }

    /// `section` must be sanitized. It is omitted if it is empty.
    pub(super) fn with_section(mut self, section: String) -> Self {
        if !section.is_empty() {
            self.sections.push(section);
        }
        self
    }

    pub(super) fn with_fields(self, fields: &Fields) -> Self {
        self.with_section(fields.format_rows())
    }

    /// A review's body or template below a heading. It is omitted if `text` is empty.
    pub(super) fn with_block(self, heading: &'static str, text: &str) -> Self {
        if text.is_empty() {
            return self;
        }
        self.with_section(format_block(
            heading,
            &sanitize_text(text, Redaction::Tokens),
        ))
    }

    pub(super) fn with_next_actions(mut self, actions: &[NextAction]) -> Self {
        for action in actions {
            self.next_entries.push(NextEntry {
                actor: None,
                action: action.clone(),
            });
        }
        self
    }

    pub(super) fn with_assigned_actions(mut self, actions: &[AssignedAction]) -> Self {
        for AssignedAction { actor, command } in actions {
            self.next_entries.push(NextEntry {
                actor: Some(*actor),
                action: command.clone(),
            });
        }
        self
    }

    /// `language` is that of the keywords' descriptions.
    pub(super) fn render_text(self, language: Language, warnings: &[String]) -> String {
        let mut sections = self.sections;
        for warning in warnings {
            sections.push(format!(
                "{}  {}",
                apply_style(YELLOW, "Warning"),
                format_plain(warning)
            ));
        }
        if !self.next_entries.is_empty() {
            let rows: Vec<Row> = self
                .next_entries
                .iter()
                .map(|entry| entry.to_row(language))
                .collect();
            sections.push(format_block("Next", &format_table(&rows)));
        }
        let terminated_sections: Vec<String> = sections
            .iter()
            .map(|section| format!("{}\n", section.trim_end_matches('\n')))
            .collect();
        terminated_sections.join("\n")
    }
}

impl NextEntry {
    fn to_row(&self, language: Language) -> Row {
        let command_line = self.action.to_command_line();
        let action_cell = match describe_keyword(&self.action) {
            Some(description) => {
                format!(
                    "{}  {}",
                    format_plain(command_line),
                    format_styled(DIM, description.get_text(language))
                )
            }
            None => format_styled(CYAN, format!("workflow {command_line}")),
        };
        match self.actor {
            Some(actor) => vec![format_styled(DIM, actor), action_cell],
            None => vec![action_cell],
        }
    }
}

fn format_block(heading: &'static str, sanitized_text: &str) -> String {
    format!(
        "{}\n{}",
        apply_style(BOLD, heading),
        indent_lines(sanitized_text)
    )
}
