//! A size-limited log with one JSON line for each process, with credentials redacted.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};
use std::time::Duration;

use serde_json::{Value, json};

use super::output::ExitStatus;
use super::redaction::redact_secrets;
use super::spec::ProcessSpec;
use crate::model::text;

/// Above this size the log is renamed to `NAME.1`, which replaces the previous rotated log.
const MAX_LOG_BYTES: u64 = 1024 * 1024;
const MAX_ARGUMENT_LENGTH: usize = 300;

#[derive(Default)]
pub struct ProcessLog {
    path: OnceLock<PathBuf>,
    /// The lines recorded before `path` was set.
    buffered_lines: Mutex<String>,
}

impl ProcessLog {
    /// Sets `path`. Later calls have no effect.
    pub fn set_path(&self, path: &Path) {
        self.path.get_or_init(|| path.to_owned());
    }

    /// Appends a line to the log, and to stderr if `WORKFLOW_TRACE` is `1`.
    pub fn record_process(
        &self,
        spec: &ProcessSpec,
        result: Result<&ExitStatus, &io::Error>,
        elapsed: Duration,
    ) {
        let line = format_line(spec, result, elapsed);
        if std::env::var_os("WORKFLOW_TRACE").is_some_and(|value| value == "1") {
            let _ = io::stderr().write_all(line.as_bytes());
        }
        let mut buffered_lines = self
            .buffered_lines
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        buffered_lines.push_str(&line);
        if let Some(path) = self.path.get() {
            // A read-only or full disk must not fail a command that only reads.
            let _ = append_lines(path, &buffered_lines);
            buffered_lines.clear();
        }
    }
}

fn format_line(
    spec: &ProcessSpec,
    result: Result<&ExitStatus, &io::Error>,
    elapsed: Duration,
) -> String {
    let mut argv = vec![format_argument(spec.program.as_os_str())];
    argv.extend(spec.args.iter().map(|argument| format_argument(argument)));
    let entry = json!({
        "start": jiff::Timestamp::now().saturating_sub(elapsed).ok(),
        "ms": elapsed.as_micros() as f64 / 1000.0,
        "pid": std::process::id(),
        "dir": spec.working_directory.to_string_lossy(),
        "argv": argv,
        "exit": format_exit(result),
    });
    format!("{entry}\n")
}

fn format_argument(argument: &OsStr) -> String {
    text::truncate_end(
        &redact_secrets(&argument.to_string_lossy()),
        MAX_ARGUMENT_LENGTH,
    )
}

/// The strings are part of the log format, so they are independent of the variant names.
fn format_exit(result: Result<&ExitStatus, &io::Error>) -> Value {
    match result {
        Ok(ExitStatus::Code(code)) => json!(code),
        Ok(ExitStatus::Signaled) => json!("Signal"),
        Ok(ExitStatus::TimedOut) => json!("TimedOut"),
        Ok(ExitStatus::OutputLimitExceeded) => json!("Overflowed"),
        Ok(ExitStatus::StoppedAtPrompt) => json!("Prompted"),
        Err(error) => json!(error.to_string()),
    }
}

fn append_lines(path: &Path, lines: &str) -> io::Result<()> {
    let mut file = std::fs::OpenOptions::new()
        .create(true)
        .append(true)
        .open(path)?;
    file.write_all(lines.as_bytes())?;
    if file.metadata()?.len() > MAX_LOG_BYTES {
        std::fs::rename(path, path.with_extension("log.1"))?;
    }
    Ok(())
}
