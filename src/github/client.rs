//! Sends REST and GraphQL requests through `gh api`. Reads are retried; writes are sent once.

mod access;
mod clock;
mod gh_command;
mod jwt_request;
mod write_limiter;

use std::time::Duration;

use backon::BlockingRetryable;
use camino::Utf8PathBuf;
use serde_json::{Value, json};

use super::address::RepositoryAddress;
use super::error::GitHubError;
use super::graphql_data::{PartialData, take_value};
use super::response::HttpResponse;
use crate::messages::{Error, Result};
use crate::model::Digest;
use crate::runner::{ProcessOutput, ProcessRunner, ProcessSpec};
use clock::ServerClock;
use gh_command::{GhCommand, with_gh_token};
use write_limiter::{WriteKind, WriteLimiter};

const READ_RETRY_DELAYS: [Duration; 2] = [Duration::from_millis(200), Duration::from_secs(1)];

/// Returns a valid token. Its argument is a token that GitHub has rejected, if any.
type TokenSource = dyn Fn(Option<&str>) -> Result<String> + Send + Sync;

/// A client for one repository.
pub struct GitHub {
    pub address: RepositoryAddress,
    runner: ProcessRunner,
    pub clock: ServerClock,
    gh_command: GhCommand,
    /// `None` if gh uses its own login.
    token_source: Option<Box<TokenSource>>,
    write_limiter: Option<WriteLimiter>,
}

impl GitHub {
    pub fn new(runner: ProcessRunner, address: RepositoryAddress) -> Result<Self> {
        Ok(Self {
            address,
            runner,
            clock: ServerClock::default(),
            gh_command: GhCommand::find_program()?,
            token_source: None,
            write_limiter: None,
        })
    }

    /// The variables that give gh a token.
    pub const TOKEN_VARIABLES: [&str; 2] = gh_command::TOKEN_VARIABLES;

    /// Makes the client use the tokens of `get_token` instead of gh's own login.
    pub fn with_token_source(mut self, get_token: Box<TokenSource>) -> Self {
        self.token_source = Some(get_token);
        self
    }

    /// Makes the client share GitHub's secondary rate limits with the processes that use `schedule_path` and the same
    /// credential. Call it after `with_token_source`.
    pub fn with_write_limiter(mut self, schedule_path: Utf8PathBuf) -> Self {
        let account_key = match self.token_source {
            Some(_) => Digest::from_parts(["token source"]),
            None => Digest::from_parts(
                Self::TOKEN_VARIABLES.map(|name| std::env::var(name).unwrap_or_default()),
            ),
        };
        self.write_limiter = Some(WriteLimiter {
            schedule_path,
            account_key,
        });
        self
    }

    fn wait_for_write_slot(&self, kind: WriteKind) -> Result<()> {
        if let Some(write_limiter) = &self.write_limiter {
            write_limiter.wait_for_slot(kind)?;
        }
        Ok(())
    }

    /// Returns the output of `gh --version`.
    pub fn get_gh_version(&self) -> Result<String> {
        let spec = self.build_gh_spec().with_arg("--version");
        Ok(self.runner.run_process(&spec)?.get_stdout_text())
    }

    pub(super) fn build_gh_spec(&self) -> ProcessSpec {
        self.gh_command.build_spec()
    }

    /// Runs a request as this client's account. GitHub does nothing with a request whose token was revoked, so even a
    /// write is then sent again with a new token.
    pub(super) fn run_authenticated(&self, spec: &ProcessSpec) -> Result<ProcessOutput> {
        let Some(get_token) = &self.token_source else {
            return self.runner.run_process(spec);
        };
        let run_with_token =
            |token: &str| self.runner.run_process(&with_gh_token(spec.clone(), token));
        let token = get_token(None)?;
        let output = run_with_token(&token)?;
        if output.is_success() || !output.get_stderr_text().contains("HTTP 401") {
            return Ok(output);
        }
        run_with_token(&get_token(Some(&token))?)
    }

    /// Returns the REST endpoint of `resource_path`, which is relative to the repository.
    pub(super) fn format_endpoint(&self, resource_path: &str) -> String {
        format!(
            "repos/{}/{}/{resource_path}",
            self.address.owner, self.address.name
        )
    }

    pub(super) fn read_resource(&self, resource_path: &str) -> Result<Value> {
        let endpoint = self.format_endpoint(resource_path);
        retry_read(|| self.send_request("GET", &endpoint, None)?.parse_json())
    }

    pub(super) fn write_resource(
        &self,
        method: &str,
        resource_path: &str,
        body: &Value,
    ) -> Result<Value> {
        self.wait_for_write_slot(WriteKind::from_resource_path(resource_path))?;
        self.send_request(method, &self.format_endpoint(resource_path), Some(body))
            .and_then(|response| response.parse_json())
            .map_err(classify_write_error)
    }

    pub(super) fn delete_resource(&self, resource_path: &str) -> Result<()> {
        self.wait_for_write_slot(WriteKind::from_resource_path(resource_path))?;
        self.send_request("DELETE", &self.format_endpoint(resource_path), None)?;
        Ok(())
    }

    /// Runs a query and returns its `data`. Fails if the response has any error.
    pub(super) fn run_query(&self, document: &str, variables: &Value) -> Result<Value> {
        retry_read(|| {
            self.send_graphql(document, variables)?
                .parse_complete_data()
        })
    }

    /// Runs a query whose response may have errors for parts of its `data`.
    pub(super) fn run_partial_query(
        &self,
        document: &str,
        variables: &Value,
    ) -> Result<PartialData> {
        retry_read(|| self.send_graphql(document, variables)?.parse_partial_data())
    }

    /// Runs a query that takes `$owner` and `$name` besides `variables`, and returns its `repository`.
    pub(super) fn run_repository_query(
        &self,
        document: &str,
        mut variables: Value,
    ) -> Result<Value> {
        variables["owner"] = json!(self.address.owner);
        variables["name"] = json!(self.address.name);
        let mut data = self.run_query(document, &variables)?;
        Ok(take_value(&mut data, "/repository"))
    }

    pub(super) fn run_mutation(&self, document: &str, input: Value) -> Result<Value> {
        self.wait_for_write_slot(WriteKind::from_mutation(document))?;
        self.send_graphql(document, &json!({ "input": input }))
            .and_then(|response| response.parse_complete_data())
            .map_err(classify_write_error)
    }

    fn send_graphql(&self, document: &str, variables: &Value) -> Result<HttpResponse> {
        // A document begins with `query NAME(` or `mutation NAME(`.
        let operation_name = document.split([' ', '(']).nth(1);
        let body =
            json!({ "query": document, "operationName": operation_name, "variables": variables });
        self.send_request("POST", "graphql", Some(&body))
    }

    /// A renamed or transferred repository redirects REST requests, and gh does not follow a redirect if the request
    /// has a body.
    fn send_request(
        &self,
        method: &str,
        endpoint: &str,
        body: Option<&Value>,
    ) -> Result<HttpResponse> {
        let host = &self.address.host;
        let mut output = self.run_gh_api(method, endpoint, body)?;
        if !output.is_success()
            && let Some(response) = HttpResponse::parse(&output.stdout)
            && let Some(new_endpoint) = response.find_redirect_endpoint()
        {
            output = self.run_gh_api(method, new_endpoint, body)?;
        }
        let response = HttpResponse::from_output(&output, host)?;
        if let Some((_, date)) = response.headers.iter().find(|(name, _)| name == "date") {
            self.clock.observe_response(date, output.elapsed);
        }
        Ok(response)
    }

    fn run_gh_api(
        &self,
        method: &str,
        endpoint: &str,
        body: Option<&Value>,
    ) -> Result<ProcessOutput> {
        let host = &self.address.host;
        // `-i` prints the status and the headers, which include `Retry-After`.
        let mut spec = self.build_gh_spec().with_args([
            "api",
            "-i",
            "--hostname",
            host,
            "-X",
            method,
            endpoint,
        ]);
        if let Some(body) = body {
            spec = spec
                .with_args(["--input", "-"])
                .with_stdin(body.to_string());
        }
        self.run_authenticated(&spec)
    }
}

/// Repeats `read` while GitHub is unavailable. A timeout is not retried: it has already taken
/// long enough.
fn retry_read<T>(read: impl FnMut() -> Result<T>) -> Result<T> {
    read.retry(READ_RETRY_DELAYS.into_iter())
        .when(|error| matches!(error.downcast_ref(), Some(GitHubError::Unavailable { .. })))
        .call()
}

/// Converts an `error` that leaves the result of a write unknown to [`GitHubError::UncertainWrite`].
fn classify_write_error(error: Error) -> Error {
    match error.downcast_ref() {
        Some(GitHubError::Unavailable { reason } | GitHubError::TimedOut { reason }) => {
            GitHubError::UncertainWrite {
                reason: reason.clone(),
            }
            .into()
        }
        _ => error,
    }
}
