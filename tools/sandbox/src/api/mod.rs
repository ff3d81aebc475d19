//! The one handler behind the fake gh and the socket: network, credentials, faults, then GraphQL or REST.

pub mod faults;
pub mod http;
pub mod usage;

use std::thread::sleep;
use std::time::Duration;

use serde_json::Value;

use crate::app::credentials::{Authorization, authorize_request};
use crate::github::Hub;
use crate::github::account::Account;
use crate::github::time::Time;
use crate::graphql::Prepared;
use crate::layout::Sandbox;
use crate::log::Entry;
use crate::rest;
use faults::Fault;
use http::{Endpoints, Reply, Request, Response};

/// So that a hung caller whom nobody stops does not stay for ever.
const LONGEST_SILENCE: Duration = Duration::from_secs(600);
const SILENCE_POLL: Duration = Duration::from_millis(100);

enum Call {
    /// Checked before the lock is taken. A refusal is the body of the response.
    Graphql(Result<Box<Prepared>, Value>),
    Malformed,
    Rest,
}

pub fn handle(sandbox: &Sandbox, request: &Request) -> anyhow::Result<Reply> {
    let entry = Entry::begin("api");
    let network = sandbox.network()?;
    let one_way = Duration::from_millis(network.latency_ms) / 2;
    sleep(one_way);
    let authorization = authorize_request(sandbox, request)?;
    let fixed_account = request.token.as_deref().and_then(Account::with_token);
    let account = authorization.get_account().or(fixed_account);
    let call = Call::of(request);
    let reply = if network.offline {
        Reply::Unreachable
    } else {
        answer(sandbox, request, account, authorization, &call)?
    };
    sleep(one_way);
    entry.end(sandbox, account, &call.describe(request))?;
    Ok(match reply {
        Reply::Answered(response) => Reply::Answered(with_date(with_budget(response))?),
        other => other,
    })
}

/// Blocks as a silent server would, until the sandbox is taken down.
pub fn keep_silent(sandbox: &Sandbox) {
    let mut waited = Duration::ZERO;
    while waited < LONGEST_SILENCE && sandbox.exists() {
        sleep(SILENCE_POLL);
        waited += SILENCE_POLL;
    }
}

fn answer(
    sandbox: &Sandbox,
    request: &Request,
    account: Option<Account>,
    authorization: Authorization,
    call: &Call,
) -> anyhow::Result<Reply> {
    let mut hub = Hub::open(sandbox, account.unwrap_or(Account::Reader))?;
    let endpoints = Endpoints::of(&hub.model.settings.host);
    if !request.host.eq_ignore_ascii_case(&endpoints.host) {
        return Ok(Reply::Unreachable);
    }
    if account.is_none() {
        let message = if request.token.is_some() {
            "Bad credentials"
        } else {
            "Requires authentication"
        };
        return Ok(Reply::Answered(Response::failure(401, message)));
    }
    let fault = Fault::take(&mut hub, request)?;
    let substitute = || {
        fault
            .as_ref()
            .and_then(|fault| fault.reply(!matches!(call, Call::Rest)))
    };
    if !fault.as_ref().is_none_or(Fault::lets_request_run) {
        return Ok(substitute().unwrap_or(Reply::Dropped));
    }
    if let Authorization::Answered(response) = authorization {
        return Ok(substitute().unwrap_or(Reply::Answered(response)));
    }
    let charge = usage::charge_request(
        sandbox,
        &hub,
        call.get_points(),
        call.creates_content(request),
    )?;
    let budget = match charge {
        Ok(budget) => budget,
        Err(refusal) => return Ok(Reply::Answered(refusal)),
    };
    let writes = call.writes(request);
    if !writes {
        hub.release();
    }
    let response = match (call, request.target.strip_prefix(endpoints.rest)) {
        (Call::Rest, Some(target)) => {
            rest::handle(&mut hub, &request.method, target, &request.body)
        }
        _ if request.target != endpoints.graphql => Response::failure(404, "Not Found"),
        (Call::Graphql(Ok(prepared)), _) => {
            let failing_field = fault.as_ref().and_then(Fault::build_field_error);
            let body = prepared.execute(&mut hub, failing_field, budget);
            budget.add_headers(Response::json(200, &body))
        }
        (Call::Graphql(Err(refusal)), _) => Response::json(200, refusal),
        _ => Response::failure(400, "Problems parsing JSON"),
    };
    if writes {
        hub.save()?;
    }
    Ok(substitute().unwrap_or(Reply::Answered(response)))
}

impl Call {
    fn of(request: &Request) -> Self {
        if request.method != "POST"
            || !matches!(request.target.as_str(), "/graphql" | "/api/graphql")
        {
            return Self::Rest;
        }
        serde_json::from_slice(&request.body).map_or(Self::Malformed, |body| {
            Self::Graphql(Prepared::new(body).map(Box::new))
        })
    }

    fn writes(&self, request: &Request) -> bool {
        match self {
            Self::Graphql(prepared) => prepared.as_ref().is_ok_and(|prepared| prepared.writes()),
            Self::Malformed => false,
            Self::Rest => request.method != "GET",
        }
    }

    fn get_points(&self) -> u64 {
        match self {
            Self::Graphql(Ok(prepared)) => prepared.get_points(),
            _ => 0,
        }
    }

    fn creates_content(&self, request: &Request) -> bool {
        match self {
            Self::Graphql(Ok(prepared)) => prepared.creates_content(),
            Self::Rest => request.method == "POST",
            _ => false,
        }
    }

    fn describe(&self, request: &Request) -> String {
        let name = match self {
            Self::Graphql(Ok(prepared)) => prepared.name(),
            _ => None,
        };
        format!(
            "{} {} {}",
            request.method,
            request.target,
            name.unwrap_or_default()
        )
        .trim_end()
        .into()
    }
}

fn with_date(response: Response) -> anyhow::Result<Response> {
    let now = jiff::Timestamp::now();
    let date = jiff::fmt::rfc2822::DateTimePrinter::new().timestamp_to_rfc9110_string(&now)?;
    Ok(response.with("Date", date))
}

/// REST's budget is never spent by use; only a fault exhausts it.
fn with_budget(response: Response) -> Response {
    let response = response.with("X-Ratelimit-Limit", usage::HOURLY_POINTS);
    if response.header("X-Ratelimit-Remaining").is_some() {
        return response;
    }
    response
        .with("X-Ratelimit-Remaining", 4999)
        .with("X-Ratelimit-Reset", Time::now().seconds() + 3600)
}
