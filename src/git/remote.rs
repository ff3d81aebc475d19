//! Fetches, and pushes with a lease on every ref.

use std::time::Duration;

use super::checkout::Checkout;
use super::command::GitCommandExt;
use super::connection::Connection;
use super::error::GitError;
use super::lock::RepositoryLock;
use super::push_rejection::PushRejection;
use super::refs::RefUpdate;
use super::repository::Git;
use crate::messages::Result;
use crate::model::{Branch, Oid, RemoteName};
use crate::runner::{CaptureMode, ExitStatus, ProcessOutput, ProcessSpec};

/// Sized for the first fetch of a large repository. [`STALL_SETTINGS`] ends a stalled one sooner.
const FETCH_TIMEOUT: Duration = Duration::from_mins(30);
const PUSH_TIMEOUT: Duration = Duration::from_mins(20);
const LS_REMOTE_TIMEOUT: Duration = Duration::from_mins(1);
const STALL_SETTINGS: [&str; 2] = ["http.lowSpeedLimit=1", "http.lowSpeedTime=60"];
const PUSH_OUTPUT_TAIL_BYTES: usize = 256 * 1024;

const FETCH_OPTIONS: [&str; 9] = [
    "--quiet",
    "--no-tags",
    "--no-write-fetch-head",
    "--no-auto-maintenance",
    "--no-write-commit-graph",
    "--prune",
    "--no-recurse-submodules",
    "--no-show-forced-updates",
    "--refmap=",
];
const PUSH_OPTIONS: [&str; 4] = [
    "--porcelain",
    "--atomic",
    "--no-follow-tags",
    "--recurse-submodules=no",
];

/// A concurrent push holds a remote ref's lock for milliseconds, so a lock that outlasts these delays is stale.
const PUSH_RETRY_DELAYS: [Duration; 4] = [
    Duration::from_millis(50),
    Duration::from_millis(250),
    Duration::from_secs(1),
    Duration::from_secs(3),
];

#[derive(Debug, PartialEq)]
pub enum PushOutcome {
    Pushed,
    /// A remote ref did not have its `expected_oid`. No ref was changed.
    StaleLease,
    /// The remote `fast_forward` ref has commits that the pushed commit lacks. No ref was changed.
    Diverged,
}

pub struct FetchOutcome {
    pub result: Result<()>,
    /// Known even if the fetch failed for a missing ref. `None` unless a refspec matches `HEAD` and the remote has one.
    pub default_branch: Option<Branch>,
}

impl Git {
    pub fn fetch_refspecs(
        &self,
        lock: &RepositoryLock,
        remote: &RemoteName,
        refspecs: &[String],
    ) -> Result<()> {
        let connection = self.prepare_connection(remote)?;
        let command = self.build_fetch_command(lock, &connection, refspecs, &[]);
        self.run_fetch(&connection, &command)
    }

    /// Reports only `negotiation_tips`, commits or ref patterns, as present in this clone. If it is
    /// empty, git reports every ref.
    pub fn fetch_with_negotiation_tips(
        &self,
        lock: &RepositoryLock,
        remote: &RemoteName,
        refspecs: &[String],
        negotiation_tips: &[String],
    ) -> Result<FetchOutcome> {
        let connection = self.prepare_connection(remote)?;
        // The remote names its default branch in the same response, and only the packet trace exposes that name.
        let directory = self.create_temporary_directory()?;
        let trace_path = directory.path().join("packets");
        let command = self
            .build_fetch_command(lock, &connection, refspecs, negotiation_tips)
            .with_env("GIT_TRACE_PACKET", &trace_path);
        let result = self.run_fetch(&connection, &command);
        let trace = std::fs::read(trace_path).unwrap_or_default();
        Ok(FetchOutcome {
            result,
            default_branch: parse_default_branch(&String::from_utf8_lossy(&trace)),
        })
    }

    fn build_fetch_command(
        &self,
        _lock: &RepositoryLock,
        connection: &Connection<'_>,
        refspecs: &[String],
        negotiation_tips: &[String],
    ) -> ProcessSpec {
        let mut command = self
            .build_network_prefix()
            .with_settings(&["fetch.pruneTags=false"])
            .with_arg("fetch")
            .with_args(FETCH_OPTIONS)
            .with_timeout(FETCH_TIMEOUT);
        // Shallow history makes ancestry queries wrong, and those decide what is merged.
        if self.common_directory.join("shallow").exists() {
            command = command.with_arg("--unshallow");
        }
        command
            .with_args(
                negotiation_tips
                    .iter()
                    .map(|tip| format!("--negotiation-tip={tip}")),
            )
            .with_args(["--", &connection.destination])
            .with_args(refspecs)
    }

    fn run_fetch(&self, connection: &Connection<'_>, command: &ProcessSpec) -> Result<()> {
        let remote = connection.remote;
        let mut output = self.run_remote_command(connection, command)?;
        // Another program, such as an editor, fetched concurrently and moved trunk's tracking ref.
        if !output.is_success() && output.get_stderr_text().contains("but expected") {
            output = self.run_unchecked(command)?;
        }
        if !output.is_success() {
            return Err(GitError::from_remote_output(remote, &output).into());
        }
        Ok(())
    }

    /// Returns the branch that the remote's HEAD points to.
    pub fn query_default_branch(&self, remote: &RemoteName) -> Result<Option<Branch>> {
        let connection = self.prepare_connection(remote)?;
        let command = self
            .build_network_prefix()
            .with_args([
                "ls-remote",
                "--symref",
                "--",
                &connection.destination,
                "HEAD",
            ])
            .with_timeout(LS_REMOTE_TIMEOUT);
        let output = self.run_remote_command(&connection, &command)?;
        if !output.is_success() {
            return Err(GitError::from_remote_output(remote, &output).into());
        }
        let listing = output.get_stdout_text();
        let mut branch_names = listing
            .lines()
            .filter_map(|line| line.strip_circumfix("ref: refs/heads/", "\tHEAD"));
        Ok(branch_names.find_map(|name| name.parse().ok()))
    }

    /// Updates all of the remote refs or none.
    ///
    /// `fast_forward` is the name and the new value of one more ref, which is pushed without a lease
    /// and without force. Hooks run only if `hooks_checkout` is given, and they run in it.
    pub fn push_refs(
        &self,
        remote: &RemoteName,
        updates: &[RefUpdate],
        fast_forward: Option<(&str, &Oid)>,
        hooks_checkout: Option<Checkout<'_>>,
    ) -> Result<PushOutcome> {
        let connection = self.prepare_connection(remote)?;
        let prefix = match hooks_checkout {
            Some(checkout) => self
                .credentials
                .add_settings(checkout.build_prefix_with_hooks()),
            None => self.build_network_prefix(),
        };
        let mut command = prefix
            .with_settings(&[
                &format!("remote.{remote}.mirror=false"),
                "push.negotiate=false",
            ])
            .with_arg("push")
            .with_args(PUSH_OPTIONS)
            .with_args(updates.iter().map(format_lease_option))
            .with_args(["--", &connection.destination])
            .with_args(updates.iter().map(format_refspec))
            .with_capture(CaptureMode::StdoutTail(PUSH_OUTPUT_TAIL_BYTES))
            .with_timeout(PUSH_TIMEOUT);
        if let Some((ref_name, oid)) = fast_forward {
            command = command.with_arg(format!("{oid}:{ref_name}"));
        }
        let output = self.run_push(&connection, &command)?;
        if output.is_success() {
            return Ok(PushOutcome::Pushed);
        }

        let stderr = output.get_stderr_text();
        match parse_rejection(&output) {
            Some(PushRejection::StaleLease) => return Ok(PushOutcome::StaleLease),
            Some(PushRejection::Diverged) => return Ok(PushOutcome::Diverged),
            Some(PushRejection::Locked { ref_name }) => {
                return Err(GitError::RemoteRefLocked { ref_name, stderr }.into());
            }
            Some(PushRejection::Refused { ref_name, reason }) => {
                return Err(GitError::from_refusal(ref_name, reason, stderr).into());
            }
            Some(PushRejection::ServerFault) => {
                return Err(GitError::from_remote_output(remote, &output).into());
            }
            None => {}
        }
        // A failing pre-push hook makes git exit with 1 before it prints the status of any ref.
        if hooks_checkout.is_some()
            && output.status == ExitStatus::Code(1)
            && !stderr.contains("the remote end hung up")
        {
            return Err(build_pre_push_error(&output).into());
        }
        Err(GitError::from_remote_output(remote, &output).into())
    }

    /// Repeats `command` after a transient rejection. The leases make that safe: if a concurrent push held the lock and
    /// moved the ref, the repetition fails with a stale lease.
    fn run_push(
        &self,
        connection: &Connection<'_>,
        command: &ProcessSpec,
    ) -> Result<ProcessOutput> {
        for delay in PUSH_RETRY_DELAYS {
            let output = self.run_remote_command(connection, command)?;
            if !parse_rejection(&output).is_some_and(|rejection| rejection.is_transient()) {
                return Ok(output);
            }
            std::thread::sleep(delay);
        }
        self.run_unchecked(command)
    }

    /// The command runs in the main checkout, against which git resolves a relative remote URL.
    fn build_network_prefix(&self) -> ProcessSpec {
        let directory = match self.common_directory.parent() {
            Some(main_checkout) if self.common_directory.ends_with(".git") => main_checkout,
            _ => &self.common_directory,
        };
        self.build_prefix_without_hooks(directory)
            .with_settings(&STALL_SETTINGS)
            .with_arg(format!("--git-dir={}", self.common_directory))
    }
}

/// Finds the target of `HEAD` in a `GIT_TRACE_PACKET` log of protocol version 2 or 0.
fn parse_default_branch(trace: &str) -> Option<Branch> {
    let (_, target) = trace
        .split_once(" HEAD symref-target:refs/heads/")
        .or_else(|| trace.split_once(" symref=HEAD:refs/heads/"))?;
    let escaped_name = target.split([' ', '\n']).next()?;
    // The trace has each non-ASCII byte as a backslash and an octal number, sign-extended on some platforms.
    let mut parts = escaped_name.split('\\');
    let mut name = parts.next()?.as_bytes().to_vec();
    for part in parts {
        let digit_count = if part.starts_with("37777777") { 11 } else { 3 };
        let (digits, literal) = part.split_at_checked(digit_count)?;
        name.push(u32::from_str_radix(digits, 8).ok()?.to_le_bytes()[0]);
        name.extend_from_slice(literal.as_bytes());
    }
    String::from_utf8(name).ok()?.parse().ok()
}

fn format_lease_option(update: &RefUpdate) -> String {
    let expected_oid = update.expected_oid.as_ref().map_or("", Oid::as_str);
    format!("--force-with-lease={}:{expected_oid}", update.name)
}

fn format_refspec(update: &RefUpdate) -> String {
    let new_oid = update.new_oid.as_ref().map_or("", Oid::as_str);
    format!("{new_oid}:{}", update.name)
}

fn parse_rejection(output: &ProcessOutput) -> Option<PushRejection> {
    PushRejection::parse(&output.get_stdout_text(), &output.get_stderr_text())
}

fn build_pre_push_error(output: &ProcessOutput) -> GitError {
    let combined_output = format!(
        "{}\n{}",
        output.get_sanitized_stdout(),
        output.get_stderr_text()
    );
    GitError::HookFailed {
        hook_name: "pre-push",
        exit_description: output.describe_exit(),
        output: combined_output.trim().to_owned(),
    }
}
