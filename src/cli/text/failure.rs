//! A failure: its code and message, then its details.

use std::ops::RangeInclusive;

use super::document::Document;
use super::fields::Fields;
use super::style::{RED, format_plain, format_styled};
use crate::messages::{Error, ErrorDetail, Localize};
use crate::model::Language;

pub fn render_failure(error: &Error, language: Language, warnings: &[String]) -> String {
    let headline = format!(
        "{}  {}",
        format_styled(RED.bold(), error.get_error_code()),
        format_plain(error.localize(language))
    );
    let mut fields = Fields::new();
    for detail in error.get_details() {
        fields = append_detail(fields, detail, language);
    }
    Document::new()
        .with_section(headline)
        .with_fields(&fields)
        .with_next_actions(&error.get_next_actions())
        .render_text(language, warnings)
}

fn append_detail(fields: Fields, detail: &ErrorDetail, language: Language) -> Fields {
    match detail {
        ErrorDetail::Workspace(path) => fields.with_value("workspace", path),
        ErrorDetail::Directory(path) => fields.with_value("directory", path),
        ErrorDetail::Repository(path) => fields.with_value("repository", path),
        ErrorDetail::Subtask(subtask_id) => fields.with_value("subtask", subtask_id),
        ErrorDetail::Task(task_id) => fields.with_value("task", task_id),
        ErrorDetail::Revision(revision) => fields.with_value("revision", revision),
        ErrorDetail::Conflicts(conflicts) => fields.with_value("conflicts", conflicts),
        ErrorDetail::ConflictCount(count) => fields.with_value("conflict count", count),
        ErrorDetail::Paths(paths) => fields.with_list("paths", paths),
        ErrorDetail::ValidRanges(ranges) => {
            let formatted_ranges: Vec<String> = ranges.iter().map(format_line_range).collect();
            fields.with_list("valid ranges", &formatted_ranges)
        }
        ErrorDetail::Checks(checks) => fields.with_value("checks", checks),
        ErrorDetail::Findings(findings) => fields.with_value("findings", findings),
        ErrorDetail::Policy(source) => fields.with_value("policy", source),
        ErrorDetail::Line(line) => fields.with_value("line", line),
        ErrorDetail::Column(column) => fields.with_value("column", column),
        ErrorDetail::Output(output) => fields.with_value("output", output),
        ErrorDetail::Hint(hint) => fields.with_value("hint", &hint.localize(language)),
        ErrorDetail::Reason(reason) => fields.with_value("reason", &reason.localize(language)),
        ErrorDetail::RetryAt(retry_at) => fields.with_value("retry at", retry_at),
        ErrorDetail::Actions(actions) => fields.with_value("actions", actions),
        ErrorDetail::Refused(subtask_ids) => fields.with_list("refused", subtask_ids),
        ErrorDetail::Decided(subtask_ids) => fields.with_list("decided", subtask_ids),
        ErrorDetail::Approved => fields.with_value("approved", &"yes".to_owned()),
    }
}

fn format_line_range(range: &RangeInclusive<u32>) -> String {
    if range.start() == range.end() {
        return range.start().to_string();
    }
    format!("{}-{}", range.start(), range.end())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::NextAction;
    use anstream::adapter::strip_str;

    #[test]
    fn renders_message_details_warnings_and_next_actions_in_order() {
        let error = Error::from(std::io::Error::other("disk\x1b[2J full"))
            .with_detail(ErrorDetail::ValidRanges(vec![1..=4, 9..=9]))
            .with_detail(ErrorDetail::Paths(Vec::new()))
            .with_detail(ErrorDetail::Line(7))
            .with_next_actions([NextAction::AskHuman, NextAction::Check]);
        let text = render_failure(&error, Language::English, &["Low memory.".to_owned()]);
        let expected_text = "\
STORAGE_FAILED  A file operation failed: disk<U+001B>[2J full

valid ranges  1-4
              9
line          7

Warning  Low memory.

Next
  ask_human  A person has to fix the set-up that `message` describes.
  workflow check
";
        assert!(!text.contains("\x1b[2J"));
        assert_eq!(strip_str(&text).to_string(), expected_text);
    }
}
