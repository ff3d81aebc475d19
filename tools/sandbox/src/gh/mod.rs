//! A fake `gh`: `--version`, `auth status` and `api`, printing what gh 2.102 prints on a pipe.

mod aliases;
mod fields;
mod jq;
mod output;

use std::io::Read;
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use clap::{Args, Parser, Subcommand};
use serde_json::{Map, Value, json};

use crate::api::http::{Endpoints, Reply, Request, Response, is_enterprise_server};
use crate::api::{handle, keep_silent};
use crate::github::settings::PUBLIC_HOST;
use crate::github::{NAME, OWNER};
use crate::layout::Sandbox;
use output::Format;

const VERSION: &str =
    "gh version 2.102.0 (sandbox)\nhttps://github.com/cli/cli/releases/tag/v2.102.0";
const NOT_LOGGED_IN: u8 = 4;

#[derive(Parser)]
#[command(
    name = "gh",
    no_binary_name = true,
    about = "The sandbox's stand-in for gh; `up --real-gh` gives the rest"
)]
enum Gh {
    #[command(long_flag = "version")]
    Version,
    #[command(subcommand)]
    Auth(Auth),
    Api(Box<Api>),
}

#[derive(Subcommand)]
#[command(disable_help_flag = true)]
enum Auth {
    Status {
        #[arg(short, long)]
        hostname: Option<String>,
    },
}

#[derive(Args)]
struct Api {
    endpoint: String,
    #[arg(short = 'X', long)]
    method: Option<String>,
    #[arg(short = 'H', long = "header")]
    headers: Vec<String>,
    #[arg(long)]
    hostname: Option<String>,
    #[arg(long)]
    input: Option<String>,
    #[arg(short = 'f', long = "raw-field")]
    raw_fields: Vec<String>,
    #[arg(short = 'F', long = "field")]
    typed_fields: Vec<String>,
    #[arg(long, conflicts_with = "input")]
    paginate: bool,
    #[command(flatten)]
    format: Format,
}

pub fn run(sandbox: &Sandbox, args: &[String]) -> ExitCode {
    let outcome = match Gh::try_parse_from(aliases::expand_alias(args)) {
        Ok(Gh::Version) => {
            println!("{VERSION}");
            Ok(ExitCode::SUCCESS)
        }
        Ok(Gh::Auth(Auth::Status { hostname })) => auth_status(sandbox, &host(hostname.as_deref())),
        Ok(Gh::Api(api)) => api.run(sandbox),
        Err(usage) => usage
            .print()
            .map(|()| ExitCode::from(u8::from(usage.use_stderr())))
            .map_err(Into::into),
    };
    outcome.unwrap_or_else(|error| {
        eprintln!("{error:#}");
        ExitCode::FAILURE
    })
}

fn auth_status(sandbox: &Sandbox, host: &str) -> anyhow::Result<ExitCode> {
    let (variable, token) = token(host)
        .context("You are not logged into any GitHub hosts. To log in, run: gh auth login")?;
    let endpoints = Endpoints::of(host);
    let body = json!({"query": "query UserCurrent { viewer { login } }"})
        .to_string()
        .into_bytes();
    let target = endpoints.graphql.into();
    let response = send(
        sandbox,
        &Request {
            method: "POST".into(),
            host: endpoints.host,
            target,
            token: Some(token),
            is_bearer: false,
            body,
        },
    )?;
    let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let Some(login) = answer["data"]["viewer"]["login"].as_str() else {
        bail!(
            "{host}\n  X Failed to log in to {host} using token ({variable})\n  - The token in {variable} is invalid."
        );
    };
    println!(
        "{host}\n  ✓ Logged in to {host} account {login} ({variable})\n  - Active account: true"
    );
    Ok(ExitCode::SUCCESS)
}

impl Api {
    fn run(&self, sandbox: &Sandbox) -> anyhow::Result<ExitCode> {
        let host = host(self.hostname.as_deref());
        // With only GH_TOKEN set, a call to an Enterprise Server goes out without credentials.
        if token(&host).or_else(|| token(PUBLIC_HOST)).is_none() {
            eprintln!("To get started with GitHub CLI, please run:  gh auth login");
            eprintln!(
                "Alternatively, populate the GH_TOKEN environment variable with a GitHub API authentication token."
            );
            return Ok(ExitCode::from(NOT_LOGGED_IN));
        }
        let mut fields = fields::parse(&self.raw_fields, &self.typed_fields)?;
        if self.paginate && !self.is_graphql() && !self.endpoint.contains("per_page=") {
            fields.entry("per_page").or_insert(json!(100));
        }
        let mut request = self.request(&host, &self.endpoint, &fields)?;
        ensure!(
            !self.paginate || self.is_graphql() || request.method == "GET",
            "the `--paginate` option is not supported for non-GET requests"
        );
        let mut is_first = true;
        loop {
            let mut response = send(sandbox, &request)?;
            // gh cannot send the body of `--input` a second time.
            if matches!(response.status, 301 | 307)
                && self.input.is_none()
                && let Some(location) = response.header("Location")
            {
                response = send(sandbox, &self.request(&host, location, &fields)?)?;
            }
            let next = if self.paginate {
                self.next_request(&host, &response, &mut fields)?
            } else {
                None
            };
            self.format
                .print(&response, self.is_graphql(), is_first, next.is_none())?;
            let Some(next) = next else {
                return Ok(ExitCode::SUCCESS);
            };
            (request, is_first) = (next, false);
        }
    }

    fn is_graphql(&self) -> bool {
        self.endpoint == "graphql"
    }

    fn request(
        &self,
        host: &str,
        endpoint: &str,
        fields: &Map<String, Value>,
    ) -> anyhow::Result<Request> {
        let has_body =
            self.input.is_some() || !self.raw_fields.is_empty() || !self.typed_fields.is_empty();
        let method = self
            .method
            .as_deref()
            .unwrap_or(if has_body { "POST" } else { "GET" })
            .to_uppercase();
        let endpoints = Endpoints::of(host);
        let endpoint = endpoint.replace("{owner}", OWNER).replace("{repo}", NAME);
        let (api_host, mut target) = match endpoint
            .strip_prefix("https://")
            .and_then(|url| url.split_once('/'))
        {
            Some((api_host, path)) => (api_host.into(), format!("/{path}")),
            None if self.is_graphql() => (endpoints.host, endpoints.graphql.into()),
            None => (
                endpoints.host,
                format!("{}/{}", endpoints.rest, endpoint.trim_start_matches('/')),
            ),
        };
        let mut body = self
            .input
            .as_deref()
            .map(read_input)
            .transpose()?
            .unwrap_or_default();
        if self.input.is_some() || method == "GET" {
            fields::append_query(&mut target, fields);
        } else if self.is_graphql() {
            body = fields::graphql_body(fields).to_string().into_bytes();
        } else if !fields.is_empty() {
            body = serde_json::to_vec(fields)?;
        }
        let token = self
            .authorization()?
            .or_else(|| token(host).map(|(_, token)| token));
        Ok(Request {
            method,
            host: api_host,
            target,
            token,
            is_bearer: self
                .headers
                .iter()
                .any(|header| header.starts_with("Authorization: Bearer ")),
            body,
        })
    }

    /// The token in an `Authorization` header; no other header changes an answer.
    fn authorization(&self) -> anyhow::Result<Option<String>> {
        let mut token = None;
        for header in &self.headers {
            let (name, value) = header
                .split_once(':')
                .with_context(|| format!("header {header:?} requires a value separated by ':'"))?;
            if name.eq_ignore_ascii_case("authorization") {
                token = value.split_whitespace().last().map(String::from);
            }
        }
        Ok(token)
    }

    fn next_request(
        &self,
        host: &str,
        response: &Response,
        fields: &mut Map<String, Value>,
    ) -> anyhow::Result<Option<Request>> {
        if !self.is_graphql() {
            let url = response
                .header("Link")
                .and_then(|link| link.strip_prefix('<')?.split_once('>'));
            return url
                .map(|(url, _)| self.request(host, url, &Map::new()))
                .transpose();
        }
        let answer: Value = serde_json::from_slice(&response.body).unwrap_or_default();
        let Some(info) = first_page_info(&answer).filter(|info| info["hasNextPage"] == true) else {
            return Ok(None);
        };
        if fields
            .insert("endCursor".into(), info["endCursor"].clone())
            .as_ref()
            == Some(&info["endCursor"])
        {
            bail!("the query does not use $endCursor, so its pages would never end");
        }
        self.request(host, &self.endpoint, fields).map(Some)
    }
}

fn first_page_info(value: &Value) -> Option<&Value> {
    match value {
        Value::Object(map) => map
            .get("pageInfo")
            .or_else(|| map.values().find_map(first_page_info)),
        Value::Array(items) => items.iter().find_map(first_page_info),
        _ => None,
    }
}

fn send(sandbox: &Sandbox, request: &Request) -> anyhow::Result<Response> {
    let Request {
        method,
        host,
        target,
        ..
    } = request;
    match handle(sandbox, request)? {
        Reply::Answered(response) => return Ok(response),
        Reply::Unreachable => {
            bail!(
                "error connecting to {host}\ncheck your internet connection or https://githubstatus.com"
            )
        }
        Reply::Silent => keep_silent(sandbox),
        Reply::Dropped => {}
    }
    let (initial, rest) = method.split_at_checked(1).unwrap_or_default();
    bail!(
        "{initial}{} \"https://{host}{target}\": EOF",
        rest.to_lowercase()
    )
}

fn host(flag: Option<&str>) -> String {
    flag.map(String::from)
        .or_else(|| variable("GH_HOST"))
        .unwrap_or_else(|| PUBLIC_HOST.into())
        .to_lowercase()
}

/// The token for a host, and the variable that holds it.
fn token(host: &str) -> Option<(&'static str, String)> {
    let names = match is_enterprise_server(host) {
        true => ["GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN"],
        false => ["GH_TOKEN", "GITHUB_TOKEN"],
    };
    names
        .into_iter()
        .find_map(|name| Some((name, variable(name)?)))
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn read_input(file: &str) -> anyhow::Result<Vec<u8>> {
    if file != "-" {
        return std::fs::read(file).with_context(|| format!("open {file}"));
    }
    let mut bytes = Vec::new();
    std::io::stdin().read_to_end(&mut bytes)?;
    Ok(bytes)
}
