//! The two layouts of values: labelled rows (`Fields`), and the cells of one line (`ListEntry`).

use std::fmt::Display;

use camino::Utf8PathBuf;
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::style::{BOLD, DIM, apply_style, format_plain, format_styled};
use super::table::{Row, format_rows, format_table, indent_lines};
use crate::model::action::ActionKind;
use crate::model::audit_event::AuditEventKind;
use crate::model::check::GuardKind;
use crate::model::delivery::GateDecision;
use crate::model::policy::PolicySource;
use crate::model::snapshot::SnapshotReason;
use crate::model::worktree_record::ConflictKind;
use crate::model::{Branch, ChangeType, Oid, Revision, SubtaskId, TaskId, ThreadId, Title};
use crate::rules::blockers::Blocker;
use crate::services::doctor::FindingCategory;
use crate::services::sync::RevisionEffect;

const COMMIT_ID_LENGTH: usize = 10;

pub trait FormatValue {
    /// Sanitized and styled text. A value whose text is empty is omitted, together with its label.
    fn format_value(&self) -> String;
}

/// A value with several parts.
pub trait ToListEntry {
    fn to_list_entry(&self) -> ListEntry;
}

/// Rows of a label and a value.
#[derive(Default)]
pub struct Fields {
    rows: Vec<Row>,
}

impl Fields {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_value(self, label: &'static str, value: &impl FormatValue) -> Self {
        self.with_row(label, value.format_value())
    }

    /// One item on each line.
    pub fn with_list(self, label: &'static str, items: &[impl Display]) -> Self {
        let lines: Vec<String> = items.iter().map(format_plain).collect();
        self.with_row(label, lines.join("\n"))
    }

    /// Omitted unless `is_set`.
    pub fn with_flag(self, label: &'static str, is_set: bool) -> Self {
        if is_set {
            self.with_answer(label, is_set)
        } else {
            self
        }
    }

    /// For a flag that answers the command's own question, so that "no" is shown too.
    pub fn with_answer(self, label: &'static str, is_yes: bool) -> Self {
        let answer = if is_yes { "yes" } else { "no" };
        self.with_row(label, answer.to_owned())
    }

    pub fn format_rows(&self) -> String {
        format_table(&self.rows)
    }

    fn with_row(mut self, label: &'static str, text: String) -> Self {
        if !text.is_empty() {
            self.rows.push(vec![apply_style(DIM, label), text]);
        }
        self
    }
}

/// One line of unlabelled cells, and labelled details below it.
#[derive(Default)]
pub struct ListEntry {
    cells: Row,
    details: Fields,
}

impl ListEntry {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn with_cell(mut self, value: &impl FormatValue) -> Self {
        let text = value.format_value();
        if !text.is_empty() {
            self.cells.push(text);
        }
        self
    }

    /// A cell that holds `label`, if `is_set`.
    pub fn with_flag(mut self, label: &'static str, is_set: bool) -> Self {
        if is_set {
            self.cells.push(label.to_owned());
        }
        self
    }

    /// Free text: a cell if it has one line, or else a detail named `label`.
    pub fn with_text(mut self, label: &'static str, value: &impl FormatValue) -> Self {
        let text = value.format_value();
        if text.contains('\n') {
            self.details = self.details.with_row(label, text);
        } else if !text.is_empty() {
            self.cells.push(text);
        }
        self
    }

    pub fn with_detail(mut self, label: &'static str, value: &impl FormatValue) -> Self {
        self.details = self.details.with_value(label, value);
        self
    }

    pub fn with_list(mut self, label: &'static str, items: &[impl Display]) -> Self {
        self.details = self.details.with_list(label, items);
        self
    }
}

impl<T: ToListEntry> FormatValue for T {
    fn format_value(&self) -> String {
        let ListEntry { cells, details } = self.to_list_entry();
        format!("{}\n{}", cells.join("  "), details.format_rows())
            .trim()
            .to_owned()
    }
}

/// A table with one row for each item, and the item's details indented below its row.
impl<T: ToListEntry> FormatValue for Vec<T> {
    fn format_value(&self) -> String {
        let (rows, details): (Vec<Row>, Vec<Fields>) = self
            .iter()
            .map(ToListEntry::to_list_entry)
            .map(|record| (record.cells, record.details))
            .unzip();
        let mut lines = Vec::new();
        for (row, row_details) in format_rows(&rows).into_iter().zip(details) {
            lines.push(row);
            if !row_details.rows.is_empty() {
                lines.push(indent_lines(&row_details.format_rows()));
            }
        }
        lines.join("\n")
    }
}

impl<T: FormatValue> FormatValue for Option<T> {
    fn format_value(&self) -> String {
        self.as_ref().map(T::format_value).unwrap_or_default()
    }
}

impl FormatValue for SubtaskId {
    fn format_value(&self) -> String {
        format_styled(BOLD, self)
    }
}

impl FormatValue for Oid {
    fn format_value(&self) -> String {
        format_plain(self).chars().take(COMMIT_ID_LENGTH).collect()
    }
}

/// In the local time zone.
impl FormatValue for Timestamp {
    fn format_value(&self) -> String {
        format_plain(
            self.to_zoned_datetime(TimeZone::system())
                .strftime("%Y-%m-%d %H:%M %Z"),
        )
    }
}

/// Abbreviates each object id in `text`.
pub fn shorten_object_ids(text: &str) -> String {
    let mut shortened_text = text.to_owned();
    for word in text.split(|character: char| !character.is_ascii_alphanumeric()) {
        if let Ok(oid) = word.parse::<Oid>() {
            shortened_text = shortened_text.replace(word, oid.as_short_str());
        }
    }
    shortened_text
}

macro_rules! implement_plain_format {
    ($($value_type:ty),* $(,)?) => {$(
        impl FormatValue for $value_type {
            fn format_value(&self) -> String {
                format_plain(self)
            }
        }
    )*};
}

implement_plain_format!(
    ActionKind,
    AuditEventKind,
    Blocker,
    Branch,
    ChangeType,
    ConflictKind,
    GateDecision,
    GuardKind,
    PolicySource,
    Revision,
    RevisionEffect,
    SnapshotReason,
    String,
    TaskId,
    ThreadId,
    Title,
    FindingCategory,
    Utf8PathBuf,
    usize,
);
