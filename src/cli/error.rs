//! Errors that occur before a command runs, or in place of its result.

use std::io;
use std::path::PathBuf;

use camino::Utf8PathBuf;
use serde_json::Value;

use crate::messages::{self, Diagnostic, ErrorDetail, Message};
use crate::model::{ErrorCode, NextAction};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum CliError {
    /// clap rejected the command line. `command_path` names the deepest subcommand that it recognized.
    Usage {
        description: String,
        command_path: Vec<String>,
    },
    /// `main_checkout` is known if the directory was a worktree in the default worktree root.
    CurrentDirectoryDeleted {
        main_checkout: Option<Utf8PathBuf>,
    },
    NonUtf8Directory {
        directory: PathBuf,
    },
    /// The `directory` argument of an MCP tool call cannot be resolved.
    InaccessibleDirectory {
        directory: Utf8PathBuf,
        source: io::Error,
    },
    InvalidToolArgument {
        name: String,
        value: Value,
    },
    Panicked,
}

impl Diagnostic for CliError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::Usage { .. } | Self::InvalidToolArgument { .. } => ErrorCode::InvalidArgument,
            Self::CurrentDirectoryDeleted { .. } | Self::InaccessibleDirectory { .. } => {
                ErrorCode::WorktreeRequired
            }
            Self::NonUtf8Directory { .. } => ErrorCode::RepositoryRequired,
            Self::Panicked => ErrorCode::Internal,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::Usage { description, .. } => Message::from_text(description),
            Self::CurrentDirectoryDeleted { .. } => {
                messages::cli::format_current_directory_deleted()
            }
            Self::NonUtf8Directory { directory } => {
                messages::cli::format_non_utf8_directory(directory.display())
            }
            Self::InaccessibleDirectory { directory, source } => {
                messages::cli::format_inaccessible_directory(directory, source)
            }
            Self::InvalidToolArgument { name, value } => {
                messages::cli::format_invalid_tool_argument(name, value)
            }
            Self::Panicked => messages::cli::format_panic(),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::Usage { command_path, .. } => vec![NextAction::Help {
                command_path: command_path.clone(),
            }],
            Self::Panicked => vec![NextAction::Retry, NextAction::AskHuman],
            _ => Vec::new(),
        }
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        match self {
            Self::CurrentDirectoryDeleted {
                main_checkout: Some(path),
            } => vec![ErrorDetail::Repository(path.clone())],
            _ => Vec::new(),
        }
    }
}
