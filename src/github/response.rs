//! Parses the output of `gh api -i`, and classifies unsuccessful responses.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;

use super::error::GitHubError;
use super::graphql_data::{ApiError, PartialData, take_value};
use crate::messages::Result;
use crate::model::text;
use crate::runner::redaction::sanitize_output;
use crate::runner::{ExitStatus, ProcessOutput};

const GH_AUTH_REQUIRED_EXIT_CODE: i32 = 4;
const MAX_HEADER_COUNT: usize = 256;
const MAX_SERVER_TEXT_LENGTH: usize = 1000;
/// The delay after a rate limit for which GitHub gives no reset time.
const DEFAULT_RATE_LIMIT_DELAY_SECONDS: i64 = 60;

#[derive(Debug, PartialEq)]
pub struct HttpResponse {
    pub status: u16,
    /// Names and values. The names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Vec<u8>,
}

impl HttpResponse {
    /// Parses the `stdout` of `gh api -i`. httparse reads only the headers, since it rejects the
    /// `HTTP/2.0` in gh's status line.
    pub fn parse(stdout: &[u8]) -> Option<Self> {
        let status_line = stdout.split_inclusive(|&byte| byte == b'\n').next()?;
        let status = parse_status_line(status_line)?;
        let headers_and_body = &stdout[status_line.len()..];
        let mut header_buffer = [httparse::EMPTY_HEADER; MAX_HEADER_COUNT];
        let Ok(httparse::Status::Complete((body_offset, headers))) =
            httparse::parse_headers(headers_and_body, &mut header_buffer)
        else {
            return None;
        };
        let headers = headers
            .iter()
            .map(|header| {
                (
                    header.name.to_ascii_lowercase(),
                    String::from_utf8_lossy(header.value).into_owned(),
                )
            })
            .collect();
        Some(Self {
            status,
            headers,
            body: headers_and_body[body_offset..].to_vec(),
        })
    }

    /// Returns the response in gh's `output` if its status is 2xx.
    pub(super) fn from_output(output: &ProcessOutput, host: &str) -> Result<Self, GitHubError> {
        let response = match output.status {
            ExitStatus::Code(GH_AUTH_REQUIRED_EXIT_CODE) => {
                return Err(GitHubError::NotLoggedIn { host: host.into() });
            }
            ExitStatus::TimedOut => {
                return Err(GitHubError::TimedOut {
                    reason: output.describe_exit(),
                });
            }
            ExitStatus::Code(_) if let Some(response) = Self::parse(&output.stdout) => response,
            _ => return Err(GitHubError::from_invalid_response(output.get_stderr_text())),
        };
        match response.status {
            200..=299 => Ok(response),
            401 => Err(GitHubError::NotLoggedIn { host: host.into() }),
            _ => Err(response.classify_errors(&response.parse_errors())),
        }
    }

    /// Returns the endpoint, `repositories/ID/...`, to which a moved repository redirects. The host of `Location` is
    /// ignored, so that the token is sent to no other host.
    pub(super) fn find_redirect_endpoint(&self) -> Option<&str> {
        if !matches!(self.status, 301 | 307 | 308) {
            return None;
        }
        let (_, location) = self.headers.iter().find(|(name, _)| name == "location")?;
        let endpoint = &location[location.find("/repositories/")? + 1..];
        // gh treats an endpoint that contains `://` as a complete URL.
        (!endpoint.contains("://")).then_some(endpoint)
    }

    /// Parses the body as JSON. An empty body gives null.
    pub(super) fn parse_json(&self) -> Result<Value> {
        if self.body.is_empty() {
            return Ok(Value::Null);
        }
        Ok(serde_json::from_slice(&self.body).map_err(GitHubError::from_invalid_response)?)
    }

    /// Parses a GraphQL body. Fails only if `data` is missing or its `repository` is null.
    pub(super) fn parse_partial_data(&self) -> Result<PartialData> {
        let mut body = self.parse_json()?;
        let errors = Vec::deserialize(&body["errors"]).unwrap_or_default();
        let data = take_value(&mut body, "/data");
        if !data.is_object() || data.get("repository").is_some_and(Value::is_null) {
            return Err(self.classify_errors(&errors).into());
        }
        Ok(PartialData { data, errors })
    }

    /// Parses a GraphQL body and returns its `data`. Fails if it has any `errors`.
    pub(super) fn parse_complete_data(&self) -> Result<Value> {
        let PartialData { data, errors } = self.parse_partial_data()?;
        if !errors.is_empty() {
            return Err(self.classify_errors(&errors).into());
        }
        Ok(data)
    }

    /// REST gives a `message` and optional `errors`, as objects or strings. GraphQL gives only `errors`.
    fn parse_errors(&self) -> Vec<ApiError> {
        let body: Value = serde_json::from_slice(&self.body).unwrap_or_default();
        let error_entries = body["errors"].as_array().into_iter().flatten();
        std::iter::once(&body["message"])
            .chain(error_entries)
            .filter_map(parse_error_entry)
            .collect()
    }

    fn classify_errors(&self, errors: &[ApiError]) -> GitHubError {
        let server_message = self.format_server_message(errors);
        let has_type = |prefix: &str| {
            errors
                .iter()
                .any(|error| error.error_type.starts_with(prefix))
        };
        if self.status == 429
            || has_type("RATE_LIMIT")
            || server_message.to_ascii_lowercase().contains("rate limit")
            || server_message.contains("was submitted too quickly")
        {
            return GitHubError::RateLimited {
                retry_at: self.get_retry_time(),
            };
        }
        if self.status >= 500
            || server_message.contains("Something went wrong")
            || has_type("SERVICE_UNAVAILABLE")
            || has_type("INTERNAL")
        {
            return GitHubError::from_invalid_response(server_message);
        }
        if self.status == 403 || has_type("FORBIDDEN") || has_type("INSUFFICIENT_SCOPES") {
            return GitHubError::Forbidden { server_message };
        }
        if self.status == 404 || has_type("NOT_FOUND") {
            return GitHubError::NotFound { server_message };
        }
        GitHubError::Refused { server_message }
    }

    fn format_server_message(&self, errors: &[ApiError]) -> String {
        let error_messages: Vec<_> = errors
            .iter()
            .map(|error| error.message.as_str())
            .filter(|message| !message.is_empty())
            .collect();
        let server_message = sanitize_server_text(&error_messages.join("; "));
        if server_message.is_empty() {
            return format!("HTTP {}", self.status);
        }
        server_message
    }

    /// Returns when the rate limit ends, in whole seconds.
    fn get_retry_time(&self) -> Timestamp {
        let now = Timestamp::from_second(Timestamp::now().as_second()).unwrap_or_default();
        let add_delay = |seconds| now.checked_add(SignedDuration::from_secs(seconds)).ok();
        if let Some(retry_time) = self.get_integer_header("retry-after").and_then(add_delay) {
            return retry_time;
        }
        if self.get_integer_header("x-ratelimit-remaining") == Some(0)
            && let Some(reset_second) = self.get_integer_header("x-ratelimit-reset")
            && let Ok(reset_time) = Timestamp::from_second(reset_second)
        {
            return reset_time;
        }
        add_delay(DEFAULT_RATE_LIMIT_DELAY_SECONDS).unwrap_or_default()
    }

    fn get_integer_header(&self, header_name: &str) -> Option<i64> {
        let (_, value) = self.headers.iter().find(|(name, _)| name == header_name)?;
        value.parse().ok()
    }
}

/// Returns the beginning of `server_text`, without control characters and credentials.
pub fn sanitize_server_text(server_text: &str) -> String {
    text::truncate_end(
        &sanitize_output(server_text.as_bytes()),
        MAX_SERVER_TEXT_LENGTH,
    )
}

/// Returns the status code of a line such as `HTTP/2.0 200 OK`.
fn parse_status_line(line: &[u8]) -> Option<u16> {
    let version_and_status = str::from_utf8(line).ok()?.strip_prefix("HTTP/")?;
    version_and_status.split_whitespace().nth(1)?.parse().ok()
}

fn parse_error_entry(entry: &Value) -> Option<ApiError> {
    match entry.as_str() {
        Some(message) => Some(ApiError {
            message: message.into(),
            ..ApiError::default()
        }),
        None => ApiError::deserialize(entry).ok(),
    }
}
