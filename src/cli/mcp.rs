//! `admin mcp`: serves the agents' commands as MCP tools. Each tool call is converted to a command line.

use std::ffi::OsString;
use std::io;
use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject,
    ListToolsResult, PaginatedRequestParams, ServerCapabilities, ServerConfig, Tool,
    ToolAnnotations,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler, ServiceExt};
use serde_json::{Value, json};

use super::command_spec::{
    ArgumentKind, ArgumentSpec, CommandSpec, generate_result_schema, list_commands,
};
use super::directory::read_current_directory;
use super::error::CliError;
use super::guide::format_rules;
use super::output::Envelope;
use crate::messages::{self, Result};
use crate::model::Language;

const DIRECTORY_PARAMETER: &str = "directory";
const DIRECTORY_DESCRIPTION: &str =
    "Where to run: the SubTask's workspace.path. By default, where the server was started";
const TOOL_NAMING_INSTRUCTION: &str = "A command line in `next` names a tool and its arguments: `review update \
                                       --revision rv-2` is the tool review_update with revision \"rv-2\".";
const READ_ONLY_COMMANDS: [&str; 2] = ["status", "review show"];

/// Parses `command_line`, which starts with the program's name, and runs it in `directory`.
pub type Executor = fn(command_line: &[OsString], directory: &Utf8Path) -> Envelope;

struct Server {
    commands: Vec<CommandSpec>,
    executor: Executor,
}

/// Serves the subcommands of `root_command`, except `gate` and `admin`, until the client disconnects.
pub fn serve_mcp(root_command: clap::Command, executor: Executor) -> ExitCode {
    let mut commands = list_commands(root_command);
    commands.retain(|command| !command.is_in_group("gate") && !command.is_in_group("admin"));
    // A positional argument is only a shorter spelling of a flag.
    for command in &mut commands {
        command
            .arguments
            .retain(|argument| argument.name.starts_with("--"));
    }
    match run_server(Server { commands, executor }) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("workflow admin mcp: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run_server(server: Server) -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .build()?;
    let result = runtime.block_on(async {
        let service = server
            .serve(rmcp::transport::stdio())
            .await
            .map_err(io::Error::other)?;
        service.waiting().await.map_err(io::Error::other)?;
        Ok(())
    });
    // A running `status --wait` must not keep the process alive after the client disconnects. Interrupting a command
    // is safe, because running it again completes it.
    runtime.shutdown_background();
    result
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("workflow", env!("CARGO_PKG_VERSION")))
            .with_instructions(format!("{}\n{TOOL_NAMING_INSTRUCTION}", format_rules()))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.commands.iter().map(build_tool).collect();
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let language = Language::from_policy_and_environment(None);
        let Some(command) = self
            .commands
            .iter()
            .find(|command| get_tool_name(command) == request.name)
        else {
            let message = messages::cli::format_tool_not_found(&request.name);
            return Err(ErrorData::invalid_params(
                message.get_text(language).to_owned(),
                None,
            ));
        };
        let arguments = request.arguments.unwrap_or_default();
        let command_line = build_command_line(command, &arguments);
        let executor = self.executor;
        let task = tokio::task::spawn_blocking(move || -> Result<Envelope> {
            Ok(executor(&command_line?, &resolve_directory(&arguments)?))
        });
        let envelope = task
            .await
            .map_err(|error| ErrorData::internal_error(error.to_string(), None))?
            .unwrap_or_else(|error| Envelope::new(Err(error), language));
        if envelope.is_success() {
            Ok(CallToolResult::structured(json!(envelope)).into())
        } else {
            Ok(CallToolResult::structured_error(json!(envelope)).into())
        }
    }
}

fn get_tool_name(command: &CommandSpec) -> String {
    command.name.replace(' ', "_")
}

fn get_parameter_name(argument: &ArgumentSpec) -> String {
    argument.name.trim_start_matches('-').replace('-', "_")
}

fn build_tool(command: &CommandSpec) -> Tool {
    let description = format!("{}\n\nNext: {}", command.description, command.next_steps);
    let annotations = ToolAnnotations::new()
        .read_only(READ_ONLY_COMMANDS.contains(&command.name.as_str()))
        .destructive(false)
        .idempotent(true);
    Tool::new(
        get_tool_name(command),
        description,
        build_input_schema(command),
    )
    .with_raw_output_schema(build_output_schema(command).into())
    .with_annotations(annotations)
}

fn build_input_schema(command: &CommandSpec) -> JsonObject {
    let mut properties = json!({
        DIRECTORY_PARAMETER: { "type": "string", "description": DIRECTORY_DESCRIPTION },
    });
    let mut required_names = Vec::new();
    for argument in &command.arguments {
        let description = argument
            .description
            .replace(", or - for standard input", "");
        let mut property = json!({ "type": argument.kind, "description": description });
        if argument.kind == ArgumentKind::Array {
            property["items"] = json!({ "type": "string" });
        }
        if !argument.choices.is_empty() {
            property["enum"] = json!(argument.choices);
        }
        properties[get_parameter_name(argument)] = property;
        if argument.is_required {
            required_names.push(get_parameter_name(argument));
        }
    }
    rmcp::model::object(json!({
        "type": "object",
        "properties": properties,
        "required": required_names,
        "additionalProperties": false,
    }))
}

fn build_output_schema(command: &CommandSpec) -> JsonObject {
    let mut data_schema = generate_result_schema(&command.name).unwrap_or_default();
    // A `$ref` is resolved from the root of the whole schema, so `$defs` moves there.
    let definitions = data_schema
        .as_object_mut()
        .and_then(|schema| schema.remove("$defs"))
        .unwrap_or_else(|| json!({}));
    rmcp::model::object(json!({
        "type": "object",
        "properties": { "type": { "enum": ["success", "failure"] }, "data": { "type": "object" } },
        "required": ["type", "data"],
        "if": { "properties": { "type": { "const": "success" } } },
        "then": { "properties": { "data": data_schema } },
        "$defs": definitions,
    }))
}

fn build_command_line(command: &CommandSpec, arguments: &JsonObject) -> Result<Vec<OsString>> {
    let mut command_line = vec![OsString::from("workflow")];
    command_line.extend(command.name.split(' ').map(OsString::from));
    for (name, value) in arguments {
        if name == DIRECTORY_PARAMETER || value.is_null() {
            continue;
        }
        let flags = command
            .arguments
            .iter()
            .find(|argument| get_parameter_name(argument) == *name)
            .and_then(|argument| format_flags(&argument.name, value))
            .ok_or_else(|| CliError::InvalidToolArgument {
                name: name.clone(),
                value: value.clone(),
            })?;
        command_line.extend(flags.into_iter().map(OsString::from));
    }
    Ok(command_line)
}

/// Repeats `flag` for each item of an array. Each value is joined to `flag` with `=`, so that it cannot be parsed as
/// another flag or a subcommand. `None` if `value` is not valid for `flag`.
fn format_flags(flag: &str, value: &Value) -> Option<Vec<String>> {
    let items = match value {
        Value::Array(items) => items.as_slice(),
        _ => std::slice::from_ref(value),
    };
    let mut flags = Vec::new();
    for item in items {
        match item {
            Value::Bool(true) => flags.push(flag.to_owned()),
            Value::Bool(false) => {}
            Value::Number(number) => flags.push(format!("{flag}={number}")),
            // Standard input carries the protocol, so a command must not read it.
            Value::String(path)
                if flag == "--body-file" && (path == "-" || path.starts_with("/dev/")) =>
            {
                return None;
            }
            Value::String(text) => flags.push(format!("{flag}={text}")),
            Value::Null | Value::Array(_) | Value::Object(_) => return None,
        }
    }
    Some(flags)
}

fn resolve_directory(arguments: &JsonObject) -> Result<Utf8PathBuf> {
    let Some(Value::String(directory)) = arguments.get(DIRECTORY_PARAMETER) else {
        return read_current_directory();
    };
    let directory = Utf8PathBuf::from(directory);
    directory
        .canonicalize_utf8()
        .map_err(|source| CliError::InaccessibleDirectory { directory, source }.into())
}
