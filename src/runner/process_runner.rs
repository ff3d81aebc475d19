//! Runs processes and records each of them in the audit log.

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use super::audit_log::ProcessLog;
use super::error::RunnerError;
use super::output::{ExitStatus, ProcessOutput};
use super::pipe_io::{self, PipedChild};
use super::spec::{CaptureMode, ProcessSpec};
use crate::messages::Result;
use crate::model::limits;

/// A shell, and git for its subprocesses, report a death by signal as this plus the signal number.
const SIGNAL_EXIT_CODE_BASE: i32 = 128;

static INTERRUPTED_CHILD_COUNT: AtomicU64 = AtomicU64::new(0);

/// Returns how many children of this process were killed, and so may have left lock files behind.
pub fn get_interrupted_child_count() -> u64 {
    INTERRUPTED_CHILD_COUNT.load(Ordering::SeqCst)
}

/// Runs the processes of one command. Clones share one audit log.
#[derive(Clone, Default)]
pub struct ProcessRunner {
    audit_log: Arc<ProcessLog>,
    withheld_variables: Arc<OnceLock<&'static [&'static str]>>,
}

impl ProcessRunner {
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets the audit log's `path`, which is unknown until git has located the repository. The
    /// lines of earlier processes are buffered, and written with the line of the next one.
    pub fn set_audit_log_path(&self, path: impl AsRef<Path>) {
        self.audit_log.set_path(path.as_ref());
    }

    /// Removes the variables `names` from the environment of later processes that run a user's code, such as checks
    /// and hooks. Only the first call has an effect.
    pub fn withhold_variables(&self, names: &'static [&'static str]) {
        self.withheld_variables.get_or_init(|| names);
    }

    /// Runs `spec` and captures its output. An unsuccessful exit status is not an error.
    pub fn run_process(&self, spec: &ProcessSpec) -> Result<ProcessOutput> {
        let mut stdout = Vec::new();
        let output = self.stream_process(spec, &mut |chunk| {
            stdout.extend_from_slice(chunk);
            enforce_capture_limit(&mut stdout, spec.capture_mode)
        })?;
        Ok(ProcessOutput { stdout, ..output })
    }

    /// Runs `spec` and passes each chunk of stdout to `sink`. If `sink` returns `Break`, the process
    /// is terminated with the status `OutputLimitExceeded`.
    pub fn stream_process(
        &self,
        spec: &ProcessSpec,
        sink: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
    ) -> Result<ProcessOutput> {
        let restricted_spec = self
            .withheld_variables
            .get()
            .filter(|_| spec.kill_on_parent_exit)
            .map(|names| spec.clone().without_env(names));
        let spec = restricted_spec.as_ref().unwrap_or(spec);
        let start_time = Instant::now();
        let mut stderr = Vec::new();
        let result =
            PipedChild::spawn(spec).and_then(|child| child.run_until_exit(sink, &mut stderr));
        self.audit_log
            .record_process(spec, result.as_ref(), start_time.elapsed());
        let status = result.map_err(|source| RunnerError::SpawnFailed {
            program: spec.program.clone(),
            working_directory: spec.working_directory.clone(),
            source,
        })?;
        if is_interrupted(status) {
            INTERRUPTED_CHILD_COUNT.fetch_add(1, Ordering::SeqCst);
        }
        Ok(ProcessOutput {
            status,
            stdout: Vec::new(),
            stderr,
            elapsed: start_time.elapsed(),
        })
    }

    /// Starts `spec` without waiting for it. The child inherits none of the caller's pipes.
    pub fn spawn_detached(&self, spec: &ProcessSpec) -> Result<()> {
        spec.to_expression()
            .stdin_null()
            .stdout_null()
            .stderr_null()
            .start()?;
        self.audit_log
            .record_process(spec, Ok(&ExitStatus::Code(0)), Duration::ZERO);
        Ok(())
    }
}

/// Trims `stdout` as `capture_mode` requires. Returns `Break` if the process must be terminated.
fn enforce_capture_limit(stdout: &mut Vec<u8>, capture_mode: CaptureMode) -> ControlFlow<()> {
    match capture_mode {
        CaptureMode::StdoutUpTo(max_bytes) if stdout.len() > max_bytes => {
            return ControlFlow::Break(());
        }
        CaptureMode::StdoutUpTo(_) => {}
        CaptureMode::StdoutTail(min_bytes) => pipe_io::retain_tail(stdout, min_bytes),
        CaptureMode::CombinedTail => pipe_io::retain_tail(stdout, limits::MAX_OUTPUT_BYTES),
    }
    ControlFlow::Continue(())
}

fn is_interrupted(status: ExitStatus) -> bool {
    match status {
        ExitStatus::Code(code) => code > SIGNAL_EXIT_CODE_BASE,
        ExitStatus::OutputLimitExceeded => false,
        ExitStatus::Signaled | ExitStatus::TimedOut | ExitStatus::StoppedAtPrompt => true,
    }
}
