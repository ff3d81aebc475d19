//! `admin guide`: the agents' contract, as data and as Markdown.

use schemars::JsonSchema;
use serde::{Serialize, Serializer};
use serde_json::{Value, json};

use super::command_spec::{
    ArgumentSpec, CommandSpec, generate_result_schema, generate_schema, list_commands,
};
use crate::messages::next_action::describe_keyword;
use crate::model::{ErrorCode, NextAction};
use crate::rules::blockers::Blocker;
use crate::rules::next::{CommandOutcome, get_next_actions};

const RULES: [&str; 6] = [
    "Change the repository only through these commands. Never run git or gh to change anything.",
    "Read and edit files only in `workspace.path`, and run `check`, `review open`, `review update`, `stack` and `sync` \
     there.",
    "With `--json`, standard output is exactly one object: `{\"type\": \"success\" | \"failure\", \"data\": {...}}`. A \
     failure's `data` has `code`, `message` and `next`. A field that is false or empty may be left out. The exit code is \
     0 for success, 1 for failure and 2 for usage.",
    "`next` lists what may be done now, in order. An entry is a command line without the program's name, or one of the \
     words below. In `status` each entry is `{actor, command}`: run only those whose actor is `agent`.",
    "Running a command again is always safe, and finishes one that was interrupted.",
    "Gates are for people. When a result says `human_review`, `ask_human` or `HUMAN_REQUIRED`, tell a person, and use \
     `status --wait`.",
];

#[derive(Serialize)]
pub struct Guide {
    rules: &'static [&'static str],
    commands: Vec<CommandSpec>,
    #[serde(rename = "words", serialize_with = "serialize_definitions")]
    keywords: Vec<Definition>,
    #[serde(rename = "codes", serialize_with = "serialize_definitions")]
    error_codes: Vec<Definition>,
    #[serde(serialize_with = "serialize_definitions")]
    blockers: Vec<Definition>,
    /// The JSON Schema of `data` on failure.
    #[serde(rename = "failure", skip_serializing_if = "Option::is_none")]
    failure_schema: Option<Value>,
    next: Vec<NextAction>,
}

/// A keyword, an error code or a blocker, with its meaning.
struct Definition {
    name: String,
    meaning: String,
}

impl Guide {
    pub fn new(root_command: clap::Command) -> Self {
        let mut commands = list_commands(root_command);
        commands.retain(|command| !command.is_in_group("admin"));
        Self {
            rules: &RULES,
            commands,
            keywords: list_keyword_definitions(),
            error_codes: list_variant_definitions::<ErrorCode>(),
            blockers: list_variant_definitions::<Blocker>(),
            failure_schema: None,
            next: get_next_actions(&CommandOutcome::DocumentationGenerated),
        }
    }

    /// Adds the JSON Schemas that `--brief` omits.
    pub fn add_schemas(&mut self) {
        for command in &mut self.commands {
            command.result_schema = generate_result_schema(&command.name);
        }
        let code_names: Vec<_> = self.error_codes.iter().map(|code| &code.name).collect();
        self.failure_schema = Some(json!({
            "type": "object",
            "properties": {
                "code": { "enum": code_names },
                "message": { "type": "string" },
                "next": { "type": "array", "items": { "type": "string" }, "minItems": 1 },
            },
            "required": ["code", "message", "next"],
        }));
    }

    pub fn to_markdown(&self) -> String {
        let mut markdown = String::from("# The agents' contract\n\n");
        markdown.extend(self.rules.iter().map(|rule| format!("- {rule}\n")));
        markdown.extend(self.commands.iter().map(format_command_section));
        markdown += &format_definition_table("Words in `next`", "Word", &self.keywords);
        markdown += &format_definition_table("Failure codes", "Code", &self.error_codes);
        markdown += &format_definition_table("Entries of `blocked_by`", "Blocker", &self.blockers);
        if let Some(schema) = &self.failure_schema {
            markdown += &format!("\n## Failures\n\n```json\n{schema}\n```\n");
        }
        markdown
    }
}

/// The rules and the keywords, one on each line, for the instructions of the MCP server.
pub fn format_rules() -> String {
    let mut lines = RULES.map(String::from).to_vec();
    for Definition { name, meaning } in list_keyword_definitions() {
        lines.push(format!("`{name}`: {meaning}"));
    }
    lines.join("\n")
}

/// Formats `command` as a section of Markdown.
pub fn format_command_section(command: &CommandSpec) -> String {
    // clap's summary line has no final period, and a blank line separates it from any further paragraph.
    let description = if command.description.ends_with('.') {
        command.description.replacen("\n\n", ". ", 1)
    } else {
        format!("{}.", command.description)
    };
    let mut markdown = format!("\n## `{}`\n\n{description}\n", command.name);
    markdown += &format!("\n```sh\n{}\n```\n", command.examples.join("\n"));
    if !command.arguments.is_empty() {
        markdown += "\n| Argument | Meaning |\n|---|---|\n";
        markdown.extend(command.arguments.iter().map(format_argument_row));
    }
    markdown += &format!("\nNext: {}\n", command.next_steps);
    if let Some(schema) = &command.result_schema {
        markdown += &format!("\nResult:\n\n```json\n{schema}\n```\n");
    }
    markdown
}

fn format_argument_row(argument: &ArgumentSpec) -> String {
    let mut name = format!("`{}`", argument.name);
    if argument.is_required {
        name += " (required)";
    }
    let mut meaning = argument.description.clone();
    if !argument.choices.is_empty() {
        meaning += &format!(": `{}`", argument.choices.join("`, `"));
    }
    if let Some(default_value) = &argument.default_value {
        meaning += &format!(" (default `{default_value}`)");
    }
    format!("| {name} | {meaning} |\n")
}

fn format_definition_table(heading: &str, column_name: &str, definitions: &[Definition]) -> String {
    let mut markdown = format!("\n## {heading}\n\n| {column_name} | Meaning |\n|---|---|\n");
    for Definition { name, meaning } in definitions {
        markdown += &format!("| `{name}` | {meaning} |\n");
    }
    markdown
}

fn list_keyword_definitions() -> Vec<Definition> {
    NextAction::KEYWORDS
        .iter()
        .filter_map(|keyword| {
            Some(Definition {
                name: keyword.to_command_line(),
                meaning: describe_keyword(keyword)?.as_english().to_owned(),
            })
        })
        .collect()
}

/// Lists the serialized name and the doc comment of each variant of the enum `T`.
fn list_variant_definitions<T: JsonSchema>() -> Vec<Definition> {
    let Value::Array(variants) = generate_schema::<T>()["oneOf"].take() else {
        return Vec::new();
    };
    let join_lines = |value: &Value| value.as_str().unwrap_or_default().replace('\n', " ");
    variants
        .iter()
        .map(|variant| Definition {
            name: join_lines(&variant["const"]),
            meaning: join_lines(&variant["description"]),
        })
        .collect()
}

/// Serializes `definitions` as an object that maps each name to its meaning.
fn serialize_definitions<S: Serializer>(
    definitions: &[Definition],
    serializer: S,
) -> Result<S::Ok, S::Error> {
    serializer.collect_map(
        definitions
            .iter()
            .map(|definition| (&definition.name, &definition.meaning)),
    )
}
