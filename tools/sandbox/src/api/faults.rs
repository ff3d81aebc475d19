//! GitHub's bad days, ordered in advance for particular requests.

use clap::{Args, ValueEnum};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::http::{Reply, Request, Response};
use crate::github::Hub;
use crate::github::error::Error;
use crate::github::merging::BASE_MODIFIED;
use crate::github::time::Time;

#[derive(Clone, Serialize, Deserialize, Args)]
#[group(skip)]
pub struct Fault {
    pub kind: FaultKind,
    /// Affect only requests with this text in their method, path or body
    #[arg(long = "match", value_name = "TEXT")]
    matching: Option<String>,
    /// Let this many matching requests through first
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// Affect this many requests
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    times: u64,
    /// For `partial` and `forbidden`: the GraphQL field that fails [default: the text of --match]
    #[arg(long, value_name = "NAME")]
    field: Option<String>,
    /// For the two limits: how long the caller is told to wait
    #[arg(long, value_name = "SECONDS", default_value_t = 60)]
    retry_after: u32,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
pub enum FaultKind {
    /// The hourly budget is spent: 200 with an error for GraphQL, 403 for REST
    RateLimit,
    /// 403 with Retry-After
    SecondaryLimit,
    /// A GraphQL error, as for a merge that is already in progress, and nothing happens
    Unprocessable,
    /// The GraphQL error with which GitHub limits the creation of content
    TooQuickly,
    /// The GraphQL error of a merge whose base has just moved, and nothing happens
    BaseModified,
    /// 502, and nothing happens
    #[value(name = "502-before")]
    BadGatewayBefore,
    /// 502, although the write takes effect
    #[value(name = "502-after")]
    BadGatewayAfter,
    /// The connection drops, and nothing happens
    DropBefore,
    /// The connection drops, although the write takes effect
    DropAfter,
    /// No answer ever comes, and nothing happens
    Hang,
    /// One GraphQL field resolves to an error
    Partial,
    /// One GraphQL field is refused, as to a token that lacks its permission
    Forbidden,
    /// Forget every fault ordered so far
    Clear,
}

impl FaultKind {
    pub fn is_field_error(self) -> bool {
        matches!(self, Self::Partial | Self::Forbidden)
    }
}

impl Fault {
    /// Counts the request against every fault that it matches, up to the first that is due.
    pub fn take(hub: &mut Hub, request: &Request) -> anyhow::Result<Option<Self>> {
        let faults = &mut hub.model.bookkeeping.faults;
        if faults.is_empty() {
            return Ok(None);
        }
        let text = format!(
            "{} {} {}",
            request.method,
            request.target,
            String::from_utf8_lossy(&request.body)
        );
        let mut due = None;
        for fault in faults.iter_mut().filter(|fault| fault.matches(&text)) {
            if fault.skip == 0 {
                fault.times -= 1;
                due = Some(fault.clone());
                break;
            }
            fault.skip -= 1;
        }
        faults.retain(|fault| fault.times > 0);
        hub.save()?;
        Ok(due)
    }

    pub fn failing_field(&self) -> Option<&str> {
        self.field
            .as_deref()
            .or(self.matching.as_deref())
            .filter(|_| self.kind.is_field_error())
    }

    /// Returns the name of the field that fails, and its error.
    pub fn build_field_error(&self) -> Option<(&str, Error)> {
        let error = match self.kind {
            FaultKind::Forbidden => {
                Error::forbidden("Resource not accessible by personal access token")
            }
            _ => Error::internal("Something went wrong while executing your query."),
        };
        Some((self.failing_field()?, error))
    }

    pub fn lets_request_run(&self) -> bool {
        matches!(
            self.kind,
            FaultKind::BadGatewayAfter
                | FaultKind::DropAfter
                | FaultKind::Partial
                | FaultKind::Forbidden
        )
    }

    /// What the caller gets instead of the real answer, if anything.
    pub fn reply(&self, is_graphql: bool) -> Option<Reply> {
        let response = match self.kind {
            FaultKind::Partial | FaultKind::Forbidden | FaultKind::Clear => return None,
            FaultKind::DropBefore | FaultKind::DropAfter => return Some(Reply::Dropped),
            FaultKind::Hang => return Some(Reply::Silent),
            FaultKind::BadGatewayBefore | FaultKind::BadGatewayAfter => Response::text(
                502,
                "text/html",
                "<html><body><h1>502 Bad Gateway</h1></body></html>\n".into(),
            ),
            FaultKind::Unprocessable => Response::json(
                200,
                &json!({"errors": [{"type": "UNPROCESSABLE", "message": "Already in progress"}]}),
            ),
            FaultKind::TooQuickly => Response::json(
                200,
                &json!({"errors": [{"type": "UNPROCESSABLE", "message": "was submitted too quickly"}]}),
            ),
            FaultKind::BaseModified => Response::json(
                200,
                &json!({"errors": [{"type": "UNPROCESSABLE", "message": BASE_MODIFIED}]}),
            ),
            FaultKind::SecondaryLimit => {
                let message = "You have exceeded a secondary rate limit. Please wait a few minutes before you try again.";
                Response::failure(403, message).with("Retry-After", self.retry_after)
            }
            FaultKind::RateLimit => {
                let message = "API rate limit exceeded for this account.";
                let response = if is_graphql {
                    Response::json(
                        200,
                        &json!({"errors": [{"type": "RATE_LIMITED", "message": message}]}),
                    )
                } else {
                    Response::failure(403, message)
                };
                let reset = Time::now().seconds() + i64::from(self.retry_after);
                response
                    .with("X-Ratelimit-Remaining", 0)
                    .with("X-Ratelimit-Reset", reset)
            }
        };
        Some(Reply::Answered(response))
    }

    fn matches(&self, request: &str) -> bool {
        self.matching
            .as_deref()
            .into_iter()
            .chain(self.failing_field())
            .all(|text| request.contains(text))
    }
}
