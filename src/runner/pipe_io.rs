//! Writes a child's stdin and reads its stdout and stderr on one thread, until it exits or times out.

use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::ops::ControlFlow;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::output::ExitStatus;
use super::process_group::ProcessGroup;
use super::spec::{CaptureMode, ProcessSpec};
use crate::model::limits;

/// How often the child's status is checked. End of file is not a sufficient sign of its exit,
/// because a descendant may keep the pipes open.
const STATUS_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// How long the pipes are read after the child has exited: a daemon may write to them indefinitely.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(1);
const READ_BUFFER_BYTES: usize = 64 * 1024;

/// A running child with the parent's ends of its pipes. A pipe is `None` once it is closed.
pub struct PipedChild<'a> {
    group: ProcessGroup,
    deadline: Instant,
    unsent_input: &'a [u8],
    stdin: Option<PipeWriter>,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
}

/// Which pipes can be read without blocking.
struct ReadablePipes {
    stdout: bool,
    stderr: bool,
}

impl<'a> PipedChild<'a> {
    pub fn spawn(spec: &'a ProcessSpec) -> io::Result<Self> {
        // On macOS a new pipe is inheritable until its close-on-exec flag is set. A child that
        // inherited another child's stdin would keep that child from reading end of file.
        static PIPE_CREATION_LOCK: Mutex<()> = Mutex::new(());
        let _pipe_creation_guard = cfg!(target_vendor = "apple").then(|| PIPE_CREATION_LOCK.lock());

        let (stdin_reader, stdin_writer) = io::pipe()?;
        rustix::io::ioctl_fionbio(&stdin_writer, true)?;
        let (stdout_reader, stdout_writer) = io::pipe()?;
        let (stderr_reader, stderr_writer) = if spec.capture_mode == CaptureMode::CombinedTail {
            (None, stdout_writer.try_clone()?)
        } else {
            let (reader, writer) = io::pipe()?;
            (Some(reader), writer)
        };
        let expression = spec
            .to_expression()
            .stdin_file(stdin_reader)
            .stdout_file(stdout_writer)
            .stderr_file(stderr_writer);
        let mut group = ProcessGroup::spawn(expression)?;
        if spec.kill_on_parent_exit {
            group.attach_watchdog()?;
        }
        Ok(Self {
            group,
            deadline: Instant::now() + spec.timeout,
            unsent_input: &spec.stdin,
            stdin: (!spec.stdin.is_empty()).then_some(stdin_writer),
            stdout: Some(stdout_reader),
            stderr: stderr_reader,
        })
    }

    /// Passes stdout to `sink`, and collects the end of stderr in `stderr_tail`.
    pub fn run_until_exit(
        mut self,
        sink: &mut dyn FnMut(&[u8]) -> ControlFlow<()>,
        stderr_tail: &mut Vec<u8>,
    ) -> io::Result<ExitStatus> {
        let mut buffer = vec![0; READ_BUFFER_BYTES];
        let mut exit_time = None;
        let mut next_status_check = Instant::now() + STATUS_POLL_INTERVAL;
        while self.stdout.is_some() || self.stderr.is_some() {
            let now = Instant::now();
            if exit_time.is_none() && now >= next_status_check {
                next_status_check = now + STATUS_POLL_INTERVAL;
                if self.group.handle.try_wait()?.is_some() {
                    exit_time = Some(now);
                } else if self.group.is_stopped_at_prompt() {
                    return Ok(self.terminate_with_status(ExitStatus::StoppedAtPrompt));
                }
            }
            if exit_time.is_none() && now >= self.deadline {
                return Ok(self.terminate_with_status(ExitStatus::TimedOut));
            }

            // All that an exited child wrote is already in the pipes, so there is nothing to wait for.
            let poll_timeout = if exit_time.is_some() {
                Duration::ZERO
            } else {
                STATUS_POLL_INTERVAL
            };
            let readable = self.poll_pipes(poll_timeout)?;
            let is_drained = !readable.stdout && !readable.stderr;
            if exit_time.is_some_and(|exit_time| is_drained || now > exit_time + DRAIN_TIMEOUT) {
                break;
            }

            self.write_stdin();
            if readable.stdout
                && let Some(chunk) = read_chunk(&mut self.stdout, &mut buffer)?
                && sink(chunk).is_break()
            {
                return Ok(self.terminate_with_status(ExitStatus::OutputLimitExceeded));
            }
            if readable.stderr
                && let Some(chunk) = read_chunk(&mut self.stderr, &mut buffer)?
            {
                stderr_tail.extend_from_slice(chunk);
                retain_tail(stderr_tail, limits::MAX_OUTPUT_BYTES);
            }
        }
        self.wait_for_exit()
    }

    fn wait_for_exit(&mut self) -> io::Result<ExitStatus> {
        self.stdin = None;
        let Some(output) = self.group.handle.wait_deadline(self.deadline)? else {
            return Ok(self.terminate_with_status(ExitStatus::TimedOut));
        };
        Ok(output
            .status
            .code()
            .map_or(ExitStatus::Signaled, ExitStatus::Code))
    }

    fn terminate_with_status(&self, status: ExitStatus) -> ExitStatus {
        self.group.terminate();
        status
    }

    /// Waits until any open pipe is ready, or until `timeout`, which must be below one second.
    fn poll_pipes(&self, timeout: Duration) -> io::Result<ReadablePipes> {
        let mut poll_fds = Vec::new();
        for reader in [&self.stdout, &self.stderr].into_iter().flatten() {
            poll_fds.push(PollFd::new(reader, PollFlags::IN));
        }
        if let Some(writer) = &self.stdin {
            poll_fds.push(PollFd::new(writer, PollFlags::OUT));
        }
        let timeout = Timespec {
            tv_sec: 0,
            tv_nsec: timeout.subsec_nanos().into(),
        };
        rustix::io::retry_on_intr(|| poll(&mut poll_fds, Some(&timeout)))?;

        // A closed pipe has no entry in `poll_fds`.
        let mut readiness = poll_fds.iter().map(|poll_fd| !poll_fd.revents().is_empty());
        let stdout = self.stdout.is_some() && readiness.next() == Some(true);
        let stderr = self.stderr.is_some() && readiness.next() == Some(true);
        Ok(ReadablePipes { stdout, stderr })
    }

    /// Writes as much input as fits without blocking, and closes stdin when none remains.
    fn write_stdin(&mut self) {
        let Some(writer) = &mut self.stdin else {
            return;
        };
        match writer.write(self.unsent_input) {
            Ok(byte_count) => self.unsent_input = &self.unsent_input[byte_count..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            // The child closed its stdin. Its exit status tells whether that is a failure.
            Err(_) => self.unsent_input = &[],
        }
        if self.unsent_input.is_empty() {
            self.stdin = None;
        }
    }
}

/// Reads once from `pipe`. At end of file, closes `pipe` and returns `None`.
fn read_chunk<'a>(
    pipe: &mut Option<PipeReader>,
    buffer: &'a mut [u8],
) -> io::Result<Option<&'a [u8]>> {
    let Some(reader) = pipe else {
        return Ok(None);
    };
    let byte_count = reader.read(buffer)?;
    if byte_count == 0 {
        *pipe = None;
        return Ok(None);
    }
    Ok(Some(&buffer[..byte_count]))
}

/// Bounds `bytes` by dropping its beginning. More than `min_bytes` remain after a cut, so that the
/// later truncation to `min_bytes` detects the loss and adds its marker.
pub fn retain_tail(bytes: &mut Vec<u8>, min_bytes: usize) {
    if bytes.len() > 4 * min_bytes {
        bytes.drain(..bytes.len() - 2 * min_bytes);
    }
}
