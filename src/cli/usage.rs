//! Reports a command line that clap did not accept: a usage error, `--help` or `--version`.

use std::error::Error as _;
use std::ffi::OsString;
use std::io::{self, Write};

use clap::CommandFactory;
use serde_json::json;

use super::arguments::Cli;
use super::error::CliError;
use super::output::Envelope;
use crate::messages::model::format_invalid_value;
use crate::model::Language;
use crate::model::invalid_value::InvalidValue;
use crate::runner::redaction::sanitize_output;

/// Prints a usage error to standard error, and help or the version to standard output.
pub fn print_usage(error: &clap::Error) -> io::Result<()> {
    let text = render_clap_error(error, Language::from_policy_and_environment(None));
    if error.use_stderr() {
        anstream::stderr().write_all(text.as_bytes())
    } else {
        anstream::stdout().write_all(text.as_bytes())
    }
}

/// Help is a success. A usage error is a failure whose `next` is the help of the subcommand in `command_line`.
pub fn build_usage_envelope(error: &clap::Error, command_line: &[OsString]) -> Envelope {
    let language = Language::from_policy_and_environment(None);
    let text = sanitize_output(render_clap_error(error, language).as_bytes());
    if !error.use_stderr() {
        return Envelope::new(Ok(json!({ "help": text })), language);
    }
    let usage_error = CliError::Usage {
        description: extract_description(&text).to_owned(),
        command_path: find_command_path(command_line),
    };
    Envelope::new(Err(usage_error.into()), language)
}

/// Returns clap's ANSI-styled text. An [`InvalidValue`] displays as a JSON token, which is replaced with its message.
fn render_clap_error(error: &clap::Error, language: Language) -> String {
    let text = error.render().ansi().to_string();
    let Some(invalid_value) = error
        .source()
        .and_then(|source| source.downcast_ref::<InvalidValue>())
    else {
        return text;
    };
    // The rejected argument precedes the token, and may contain the same characters.
    let Some((prefix, suffix)) = text.rsplit_once(&invalid_value.to_string()) else {
        return text;
    };
    let message = format_invalid_value(invalid_value);
    format!("{prefix}{}{suffix}", message.get_text(language))
}

/// Removes clap's `error:` prefix, its usage line and its reference to `--help`.
fn extract_description(text: &str) -> &str {
    let mut description = text.trim_start_matches("error: ");
    for trailer in ["\n\nUsage:", "\n\nFor more"] {
        if let Some((leading_text, _)) = description.split_once(trailer) {
            description = leading_text;
        }
    }
    description
}

fn find_command_path(command_line: &[OsString]) -> Vec<String> {
    let mut command = &Cli::command();
    let mut command_path = Vec::new();
    for argument in command_line.iter().skip(1) {
        if let Some(subcommand) = command.find_subcommand(argument) {
            command_path.push(subcommand.get_name().to_owned());
            command = subcommand;
        }
    }
    command_path
}
