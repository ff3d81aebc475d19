//! The entry point: reads the process's arguments, prints the result and chooses the exit code.

use std::ffi::OsString;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::Arc;

use camino::Utf8Path;
use clap::{CommandFactory, Parser};
use serde::Serialize;
use serde_json::json;

use super::arguments::{AdminCommand, Cli, Command, IntegrationCommand};
use super::completions::{generate_completion_script, serve_completion_request};
use super::directory::read_current_directory;
use super::dispatch::execute_command;
use super::guide::Guide;
use super::hook::run_hook;
use super::mcp::serve_mcp;
use super::output::{CommandResult, Envelope, OutputFormat, box_output};
use super::text::ManPagesOutput;
use super::ui::{NonInteractiveUi, TerminalUi};
use super::usage::{build_usage_envelope, print_usage};
use crate::messages::{Error, Result};
use crate::model::Language;
use crate::model::text::escape_control_characters;
use crate::rules::next::{CommandOutcome, get_next_actions};

const USAGE_EXIT_CODE: u8 = 2;

pub fn run_program() -> ExitCode {
    // A panic's message can quote a path or a program's output.
    std::panic::set_hook(Box::new(|panic| {
        let _ = writeln!(
            io::stderr(),
            "{}",
            escape_control_characters(&panic.to_string())
        );
    }));
    serve_completion_request();
    let command_line: Vec<OsString> = std::env::args_os().collect();
    let cli = match Cli::try_parse_from(&command_line) {
        Ok(cli) => cli,
        Err(error) => return report_usage(&error, &command_line),
    };
    let format = if cli.json {
        OutputFormat::Json
    } else {
        OutputFormat::Text
    };
    if let Command::Admin(AdminCommand::Integration(command)) = &cli.command {
        return run_integration_command(command, format);
    }
    let result = match read_current_directory() {
        Ok(directory) => execute_command(&cli.command, &directory, Arc::new(TerminalUi)),
        Err(error) => CommandResult::from_error(error),
    };
    report_result(&result, format)
}

fn run_integration_command(command: &IntegrationCommand, format: OutputFormat) -> ExitCode {
    match command {
        IntegrationCommand::Guard => run_hook(),
        IntegrationCommand::Mcp => serve_mcp(Cli::command(), execute_tool_call),
        IntegrationCommand::Guide { brief } => {
            let mut guide = Guide::new(Cli::command());
            if !brief {
                guide.add_schemas();
            }
            match format {
                OutputFormat::Text => print_document(&guide.to_markdown()),
                OutputFormat::Json => report_data(guide),
            }
        }
        IntegrationCommand::Completions { shell } => {
            let script = generate_completion_script(*shell);
            let next = get_next_actions(&CommandOutcome::DocumentationGenerated);
            match format {
                OutputFormat::Text => print_document(&script),
                OutputFormat::Json => report_data(json!({ "script": script, "next": next })),
            }
        }
        IntegrationCommand::Man { directory } => {
            let output = write_man_pages(directory).map(box_output);
            report_result(&CommandResult::new(output), format)
        }
    }
}

/// An MCP tool call is parsed and dispatched like any other command line.
fn execute_tool_call(command_line: &[OsString], directory: &Utf8Path) -> Envelope {
    match Cli::try_parse_from(command_line) {
        Ok(cli) => {
            execute_command(&cli.command, directory, Arc::new(NonInteractiveUi)).to_envelope()
        }
        Err(error) => build_usage_envelope(&error, command_line),
    }
}

fn write_man_pages(directory: &Utf8Path) -> Result<ManPagesOutput> {
    fs_err::create_dir_all(directory)?;
    clap_mangen::generate_to(Cli::command(), directory)?;
    Ok(ManPagesOutput {
        directory: directory.to_owned(),
        next: get_next_actions(&CommandOutcome::DocumentationGenerated),
    })
}

/// The `report_*` functions ignore write errors: if the reader has closed the pipe, the exit code must still say
/// whether the command succeeded.
fn report_result(result: &CommandResult, format: OutputFormat) -> ExitCode {
    if format == OutputFormat::Json {
        return report_envelope(&result.to_envelope());
    }
    let _ = result.print_text();
    match result.output {
        Ok(_) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}

fn report_data(data: impl Serialize) -> ExitCode {
    let result = serde_json::to_value(data).map_err(Error::from);
    report_envelope(&Envelope::new(
        result,
        Language::from_policy_and_environment(None),
    ))
}

fn report_envelope(envelope: &Envelope) -> ExitCode {
    let _ = envelope.print_json();
    if envelope.is_success() {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn report_usage(error: &clap::Error, command_line: &[OsString]) -> ExitCode {
    if command_line.iter().any(|argument| argument == "--json") {
        let _ = build_usage_envelope(error, command_line).print_json();
    } else {
        let _ = print_usage(error);
    }
    if error.use_stderr() {
        USAGE_EXIT_CODE.into()
    } else {
        ExitCode::SUCCESS
    }
}

/// Printing `document` is the command's only effect, so a write error fails the command.
fn print_document(document: &str) -> ExitCode {
    match io::stdout().write_all(document.as_bytes()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(_) => ExitCode::FAILURE,
    }
}
