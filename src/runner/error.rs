//! Errors of the runner.

use std::path::PathBuf;

use crate::messages::{self, Diagnostic, Message};
use crate::model::ErrorCode;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum RunnerError {
    /// The process could not be started, or its pipes could not be read.
    SpawnFailed {
        program: PathBuf,
        working_directory: PathBuf,
        source: std::io::Error,
    },
}

impl Diagnostic for RunnerError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::SpawnFailed { .. } => ErrorCode::StorageFailed,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::SpawnFailed {
                program,
                working_directory,
                source,
            } => messages::runner::format_spawn_failed(
                program.display(),
                working_directory.display(),
                source,
            ),
        }
    }
}
