//! The exit status and captured output of a process.

use std::time::Duration;

use super::redaction::sanitize_output;
use crate::messages::{self, Message};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExitStatus {
    Code(i32),
    /// Killed by a signal that the runner did not send.
    Signaled,
    TimedOut,
    /// Terminated because stdout exceeded its limit, or because the sink stopped reading.
    OutputLimitExceeded,
    /// Terminated because it tried to prompt at the terminal.
    StoppedAtPrompt,
}

pub struct ProcessOutput {
    pub status: ExitStatus,
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    pub elapsed: Duration,
}

impl ProcessOutput {
    pub fn is_success(&self) -> bool {
        self.status == ExitStatus::Code(0)
    }

    /// Returns stdout without trailing newlines. It is not sanitized: use it for parsing.
    pub fn get_stdout_text(&self) -> String {
        String::from_utf8_lossy(&self.stdout)
            .trim_end_matches('\n')
            .to_owned()
    }

    /// Returns the end of stdout, sanitized for display.
    pub fn get_sanitized_stdout(&self) -> String {
        sanitize_output(&self.stdout)
    }

    /// Returns the end of stderr, sanitized for display.
    pub fn get_stderr_text(&self) -> String {
        sanitize_output(&self.stderr)
    }

    /// Describes `status` as a phrase, such as "exited with 1".
    pub fn describe_exit(&self) -> Message {
        match self.status {
            ExitStatus::Code(code) => messages::runner::format_exited_with_code(code),
            ExitStatus::Signaled => messages::runner::format_killed_by_signal(),
            ExitStatus::TimedOut => messages::runner::format_timed_out(self.elapsed.as_secs()),
            ExitStatus::OutputLimitExceeded => messages::runner::format_output_limit_exceeded(),
            ExitStatus::StoppedAtPrompt => messages::runner::format_stopped_at_prompt(),
        }
    }
}
