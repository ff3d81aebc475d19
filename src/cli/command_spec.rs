//! The commands as data, derived from their clap definitions and their result types.

use std::any::TypeId;

use clap::ArgAction;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Serialize;
use serde_json::{Value, json};

use crate::commands::check::CheckOutput;
use crate::commands::gate::freeze::FreezeOutput;
use crate::commands::gate::{ReviewGateResult, RolloutGateOutput};
use crate::commands::start::StartOutput;
use crate::services::review::{PublishOutput, ShowOutput, ThreadOutput};
use crate::services::status::StatusOutput;
use crate::services::sync::SyncOutput;

#[derive(Serialize)]
pub struct CommandSpec {
    /// The subcommands, joined with spaces: `review open`.
    #[serde(rename = "command")]
    pub name: String,
    pub description: String,
    pub usage: String,
    pub arguments: Vec<ArgumentSpec>,
    pub examples: Vec<String>,
    /// The `Next:` section of the help, on one line.
    #[serde(rename = "then")]
    pub next_steps: String,
    /// The JSON Schema of `data` on success.
    #[serde(rename = "result", skip_serializing_if = "Option::is_none")]
    pub result_schema: Option<Value>,
}

#[derive(Serialize)]
pub struct ArgumentSpec {
    /// `--body-file`, or `SUBTASK` for a positional argument.
    pub name: String,
    pub kind: ArgumentKind,
    #[serde(rename = "required")]
    pub is_required: bool,
    pub description: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub choices: Vec<String>,
    #[serde(rename = "default", skip_serializing_if = "Option::is_none")]
    pub default_value: Option<String>,
}

/// Serializes as the name of a JSON Schema type.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ArgumentKind {
    Boolean,
    Integer,
    String,
    Array,
}

impl CommandSpec {
    pub fn is_in_group(&self, group_name: &str) -> bool {
        self.name.split(' ').next() == Some(group_name)
    }
}

/// Lists every runnable subcommand of `root_command`, in the order of `--help`.
pub fn list_commands(mut root_command: clap::Command) -> Vec<CommandSpec> {
    root_command.build();
    list_leaf_commands(&root_command, &[])
}

fn list_leaf_commands(command: &clap::Command, command_path: &[&str]) -> Vec<CommandSpec> {
    if !command.has_subcommands() {
        return vec![describe_command(command, command_path.join(" "))];
    }
    command
        .get_subcommands()
        .filter(|subcommand| subcommand.get_name() != "help")
        .flat_map(|subcommand| {
            list_leaf_commands(
                subcommand,
                &[command_path, &[subcommand.get_name()]].concat(),
            )
        })
        .collect()
}

fn describe_command(command: &clap::Command, name: String) -> CommandSpec {
    let description = command.get_long_about().or(command.get_about());
    let usage = command.clone().render_usage().to_string();
    let after_help = command
        .get_after_help()
        .map(ToString::to_string)
        .unwrap_or_default();
    let (example_section, next_section) = after_help
        .split_once("\n\nNext:\n")
        .unwrap_or((&after_help, ""));
    let next_lines: Vec<&str> = next_section.lines().map(str::trim).collect();
    CommandSpec {
        name,
        description: description.map(ToString::to_string).unwrap_or_default(),
        usage: usage.trim_start_matches("Usage: ").to_owned(),
        arguments: command
            .get_arguments()
            .filter(|argument| !argument.is_global_set())
            .filter(|argument| !matches!(argument.get_action(), ArgAction::Help))
            .map(describe_argument)
            .collect(),
        // The first line is the heading.
        examples: example_section
            .lines()
            .skip(1)
            .map(|line| line.trim().to_owned())
            .collect(),
        next_steps: next_lines.join(" "),
        result_schema: None,
    }
}

fn describe_argument(argument: &clap::Arg) -> ArgumentSpec {
    let kind = match argument.get_action() {
        ArgAction::SetTrue => ArgumentKind::Boolean,
        ArgAction::Append => ArgumentKind::Array,
        _ if argument.get_value_parser().type_id() == TypeId::of::<u32>() => ArgumentKind::Integer,
        _ => ArgumentKind::String,
    };
    let name = match argument.get_long() {
        Some(long_name) => format!("--{long_name}"),
        None => argument.get_id().as_str().to_uppercase(),
    };
    let mut spec = ArgumentSpec {
        name,
        kind,
        is_required: argument.is_required_set(),
        description: argument
            .get_help()
            .map(ToString::to_string)
            .unwrap_or_default(),
        choices: Vec::new(),
        default_value: None,
    };
    // For a flag without a value, clap reports `true` and `false` as the choices.
    if kind != ArgumentKind::Boolean {
        spec.choices = argument
            .get_possible_values()
            .iter()
            .map(|choice| choice.get_name().to_owned())
            .collect();
        spec.default_value = argument
            .get_default_values()
            .first()
            .map(|value| value.to_string_lossy().into_owned());
    }
    spec
}

pub fn generate_schema<T: JsonSchema>() -> Value {
    let mut schema = SchemaSettings::draft2020_12()
        .for_serialize()
        .into_generator()
        .into_root_schema_for::<T>();
    schema.remove("$schema");
    schema.to_value()
}

/// The JSON Schema of `data` when the command succeeds. `None` for an `admin` command.
pub fn generate_result_schema(command_name: &str) -> Option<Value> {
    let mut schema = match command_name {
        "start" => generate_schema::<StartOutput>(),
        "check" => generate_schema::<CheckOutput>(),
        "review open" | "review update" => generate_schema::<PublishOutput>(),
        "review show" => generate_schema::<ShowOutput>(),
        "review comment" | "review reply" | "review resolve" => generate_schema::<ThreadOutput>(),
        "stack" | "sync" => generate_schema::<SyncOutput>(),
        "status" => generate_schema::<StatusOutput>(),
        "gate ready" | "gate approve" | "gate reject" => generate_schema::<ReviewGateResult>(),
        "gate freeze" => generate_schema::<FreezeOutput>(),
        "gate deploy" | "gate release" => generate_schema::<RolloutGateOutput>(),
        _ => return None,
    };
    schema["properties"]["warnings"] = json!({ "type": "array", "items": { "type": "string" } });
    Some(schema)
}
