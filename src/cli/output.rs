//! A command's typed result, and its JSON form: `{type, data}`.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::{Value, json};

use super::text::{RenderText, render_failure, render_success};
use crate::messages::{Error, ErrorDetail, Result};
use crate::model::Language;
use crate::model::text::is_terminal_control;
use crate::runner::redaction::{redact_secrets, redact_tokens};

/// Top-level fields whose text a reviewer must see unaltered. Only unambiguous tokens are redacted in them.
const VERBATIM_FIELDS: [&str; 3] = ["diff", "body", "template"];

#[derive(Clone, Copy, PartialEq)]
pub enum OutputFormat {
    Text,
    Json,
}

/// The result type of any command.
pub trait CommandOutput {
    fn to_json(&self) -> Result<Value>;

    fn to_text(&self, language: Language, warnings: &[String]) -> String;
}

impl<T: Serialize + RenderText> CommandOutput for T {
    fn to_json(&self) -> Result<Value> {
        Ok(serde_json::to_value(self)?)
    }

    fn to_text(&self, language: Language, warnings: &[String]) -> String {
        render_success(self, language, warnings)
    }
}

pub fn box_output(output: impl CommandOutput + 'static) -> Box<dyn CommandOutput> {
    Box::new(output)
}

pub struct CommandResult {
    pub output: Result<Box<dyn CommandOutput>>,
    pub language: Language,
    /// Already in `language`.
    pub warnings: Vec<String>,
}

impl CommandResult {
    /// For a result that was produced without a `Context`, so that only the environment selects its language.
    pub fn new(output: Result<Box<dyn CommandOutput>>) -> Self {
        Self {
            output,
            language: Language::from_policy_and_environment(None),
            warnings: Vec::new(),
        }
    }

    pub fn from_error(error: impl Into<Error>) -> Self {
        Self::new(Err(error.into()))
    }

    pub fn to_envelope(&self) -> Envelope {
        let data = match &self.output {
            Ok(output) => output.to_json(),
            Err(error) => Err(error.clone()),
        };
        Envelope::new(data, self.language).with_warnings(&self.warnings)
    }

    /// Prints a success to standard output, and a failure to standard error.
    pub fn print_text(&self) -> io::Result<()> {
        match &self.output {
            Ok(output) => anstream::stdout()
                .write_all(output.to_text(self.language, &self.warnings).as_bytes()),
            Err(error) => {
                let text = render_failure(error, self.language, &self.warnings);
                anstream::stderr().write_all(text.as_bytes())
            }
        }
    }
}

/// What `--json` prints, and what an MCP tool call returns.
#[derive(Serialize)]
#[serde(tag = "type", content = "data", rename_all = "lowercase")]
pub enum Envelope {
    Success(Value),
    Failure(Value),
}

impl Envelope {
    /// Redacts every string, because a comment or a pull request body can contain a pasted credential.
    pub fn new(result: Result<Value>, language: Language) -> Self {
        match result {
            Ok(data) => Self::Success(redact_data(data)),
            Err(error) => Self::Failure(redact_data(serialize_error(&error, language))),
        }
    }

    fn with_warnings(mut self, warnings: &[String]) -> Self {
        if !warnings.is_empty() {
            let (Self::Success(data) | Self::Failure(data)) = &mut self;
            data["warnings"] = warnings
                .iter()
                .map(|warning| redact_secrets(warning))
                .collect();
        }
        self
    }

    pub fn is_success(&self) -> bool {
        matches!(self, Self::Success(_))
    }

    /// Prints one line to standard output. It also escapes the terminal control characters that JSON
    /// permits in a string.
    pub fn print_json(&self) -> io::Result<()> {
        let json_text = serde_json::to_string(self)?;
        let mut line = String::with_capacity(json_text.len() + 1);
        for character in json_text.chars() {
            if is_terminal_control(character) {
                for code_unit in character.encode_utf16(&mut [0; 2]) {
                    line.push_str(&format!("\\u{code_unit:04x}"));
                }
            } else {
                line.push(character);
            }
        }
        line.push('\n');
        io::stdout().write_all(line.as_bytes())
    }
}

fn serialize_error(error: &Error, language: Language) -> Value {
    let mut data = json!({
        "code": error.get_error_code(),
        "message": error.get_message().get_text(language),
    });
    for detail in error.get_details() {
        let (field_name, value) = serialize_detail(detail, language);
        data[field_name] = value;
    }
    data["next"] = json!(error.get_next_actions());
    data
}

/// Returns the name and the value of the detail's field in `data`.
fn serialize_detail(detail: &ErrorDetail, language: Language) -> (&'static str, Value) {
    match detail {
        ErrorDetail::Workspace(path) => ("workspace", json!({ "path": path })),
        ErrorDetail::Directory(path) => ("directory", json!(path)),
        ErrorDetail::Repository(path) => ("repository", json!(path)),
        ErrorDetail::Subtask(subtask_id) => ("subtask", json!(subtask_id)),
        ErrorDetail::Task(task_id) => ("task", json!(task_id)),
        ErrorDetail::Revision(revision) => ("revision", json!(revision)),
        ErrorDetail::Conflicts(conflicts) => ("conflicts", json!(conflicts)),
        ErrorDetail::ConflictCount(count) => ("conflict_count", json!(count)),
        ErrorDetail::Paths(paths) => ("paths", json!(paths)),
        ErrorDetail::ValidRanges(ranges) => ("valid_ranges", json!(ranges)),
        ErrorDetail::Checks(checks) => ("checks", json!(checks)),
        ErrorDetail::Findings(findings) => ("findings", json!(findings)),
        ErrorDetail::Policy(policy_source) => ("policy", json!(policy_source)),
        ErrorDetail::Line(line) => ("line", json!(line)),
        ErrorDetail::Column(column) => ("column", json!(column)),
        ErrorDetail::Output(output) => ("output", json!(output)),
        ErrorDetail::Hint(hint) => ("hint", json!(hint.get_text(language))),
        ErrorDetail::Reason(reason) => ("reason", json!(reason.get_text(language))),
        ErrorDetail::RetryAt(retry_at) => ("retry_at", json!(format!("{retry_at:.0}"))),
        ErrorDetail::Actions(actions) => ("actions", json!(actions)),
        ErrorDetail::Refused(subtask_ids) => ("refused", json!(subtask_ids)),
        ErrorDetail::Decided(subtask_ids) => ("decided", json!(subtask_ids)),
        ErrorDetail::Approved => ("approved", json!(true)),
    }
}

fn redact_data(mut data: Value) -> Value {
    let Value::Object(fields) = &mut data else {
        return data;
    };
    for (field_name, value) in fields {
        match value {
            Value::String(text) if VERBATIM_FIELDS.contains(&field_name.as_str()) => {
                *text = redact_tokens(text)
            }
            _ => redact_strings(value),
        }
    }
    data
}

fn redact_strings(value: &mut Value) {
    match value {
        Value::String(text) => *text = redact_secrets(text),
        Value::Array(items) => items.iter_mut().for_each(redact_strings),
        Value::Object(fields) => fields.values_mut().for_each(redact_strings),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
