//! The only layer that spawns processes. Every process has a timeout, bounded output, a clean
//! environment and a line in the audit log.

pub mod atomic_file;
mod audit_log;
mod error;
mod output;
pub mod pager;
pub mod parallel;
mod pipe_io;
mod process_group;
mod process_runner;
pub mod redaction;
mod spec;

pub use error::RunnerError;
pub use output::{ExitStatus, ProcessOutput};
pub use process_group::Watchdog;
pub use process_runner::{ProcessRunner, get_interrupted_child_count};
pub use spec::{CaptureMode, ProcessSpec, find_program};
