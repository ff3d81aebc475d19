//! The command protocol: one JSON request on standard input, an optional JSON response, and exit code 0 for success.

use camino::Utf8PathBuf;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::error::ProviderError;
use super::request::{ProviderAction, ProviderRequest};
use crate::git::Git;
use crate::git::worktree::CleanScope;
use crate::messages::Result;
use crate::model::policy::{Policy, PolicyDuration};
use crate::model::{Oid, limits, text};
use crate::runner::redaction::sanitize_output;
use crate::runner::{CaptureMode, ProcessOutput, ProcessRunner, ProcessSpec};
use crate::store::locks::ProviderPurpose;
use crate::store::{Lock, LockName, Store};

const MAX_MESSAGE_BYTES: usize = 200;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct ProviderResponse {
    /// The action has not finished. The next pass sends the same request again.
    pub pending: bool,
    /// For `get`: `open`, `closed` or `unknown`.
    pub state: Option<String>,
    /// For `link`: the child item's key, as a string or a number.
    pub item: Option<Value>,
    /// For `link`: the child item's URL.
    pub url: Option<String>,
}

/// A checkout of one trunk commit, used only to run a provider. It stays locked until it is dropped.
pub struct ProviderCheckout {
    path: Utf8PathBuf,
    _lock: Lock,
}

impl ProviderCheckout {
    pub fn create(
        store: &Store,
        git: &Git,
        policy: &Policy,
        purpose: ProviderPurpose,
        commit: &Oid,
    ) -> Result<Self> {
        let lock = store.locks.acquire_lock(LockName::Provider(purpose))?;
        let path = store
            .worktree_root
            .create_directory(policy)?
            .join(format!(".provider-{purpose}"));
        let worktrees = &store.detached_worktrees;
        worktrees.check_out_commit(&lock, &path, commit)?;
        let checkout = git.get_checkout(&path);
        // A new worktree inherits the clone's sparse patterns, and its index flags the files that they omit.
        if checkout.is_sparse()? {
            fs_err::remove_file(checkout.get_git_directory()?.join("index"))?;
            checkout.remove_sparse_patterns()?;
            worktrees.check_out_commit(&lock, &path, commit)?;
        }
        // Ignored files are kept, because they are the provider's dependencies and caches.
        checkout.remove_untracked_files(CleanScope::Untracked)?;
        if policy.worktree.submodules && path.join(".gitmodules").exists() {
            checkout.update_submodules(&[])?;
        }
        Ok(Self { path, _lock: lock })
    }

    /// Titles and ids are passed only in `request`, so that they never become part of the shell's `command`.
    pub fn run_provider(
        &self,
        runner: &ProcessRunner,
        command: &str,
        timeout: PolicyDuration,
        request: &impl ProviderRequest,
    ) -> Result<ProviderResponse> {
        let request_json = serde_json::to_string(request)?;
        let process = ProcessSpec::from_shell_script(command, &self.path, timeout.to_duration())
            .with_capture(CaptureMode::StdoutUpTo(limits::MAX_PROVIDER_REPLY_BYTES))
            .with_stdin(format!("{request_json}\n"));
        let output = runner.run_process(&process)?;
        Ok(parse_response(request.get_action(), &output)?)
    }
}

/// Returns the first line of `message`, if `stdout` is a JSON object that has one.
fn parse_failure_message(stdout: &[u8]) -> Option<String> {
    let response: Value = serde_json::from_slice(stdout).ok()?;
    let message = sanitize_output(response.get("message")?.as_str()?.as_bytes());
    Some(text::truncate_end(
        message.lines().next()?,
        MAX_MESSAGE_BYTES,
    ))
}

fn parse_response(
    action: ProviderAction,
    output: &ProcessOutput,
) -> Result<ProviderResponse, ProviderError> {
    if !output.is_success() {
        let mut output_text = output.get_stderr_text();
        if output_text.is_empty() {
            output_text = output.get_sanitized_stdout();
        }
        return Err(ProviderError::CommandFailed {
            action,
            status: output.status,
            message: parse_failure_message(&output.stdout),
            exit_description: output.describe_exit(),
            output: output_text,
        });
    }
    if output.stdout.trim_ascii().is_empty() {
        return Ok(ProviderResponse::default());
    }
    // Parsing a map first rejects a JSON array, which serde would accept for a struct.
    serde_json::from_slice::<Map<String, Value>>(&output.stdout)
        .and_then(ProviderResponse::deserialize)
        .map_err(|_| ProviderError::InvalidResponse {
            action,
            output: output.get_sanitized_stdout(),
        })
}
