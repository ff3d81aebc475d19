//! The REST API. An unknown route is 404, and an unknown field in a body is 422.

mod actions;
mod issues;
mod pulls;
mod repository;
mod review_requests;
mod reviews;
mod views;

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::http::{Endpoints, Response};
use crate::github::error::{Error, Result};
use crate::github::{Hub, NAME, OWNER};

const DEFAULT_PAGE: usize = 30;
const MAX_PAGE: usize = 100;

/// What a route's handler needs besides the segments of the path.
struct Call<'a> {
    method: &'a str,
    /// The address without its query string.
    url: String,
    query: BTreeMap<String, String>,
    body: &'a [u8],
}

pub fn handle(hub: &mut Hub, method: &str, target: &str, body: &[u8]) -> Response {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let query = form_urlencoded::parse(query.as_bytes())
        .into_owned()
        .collect();
    let call = Call {
        method,
        url: Endpoints::of(&hub.model.settings.host).rest_url(path),
        query,
        body,
    };
    let segments = path.split('/').filter(|segment| !segment.is_empty());
    let segments: Vec<_> = segments
        .map(|segment| percent_decode_str(segment).decode_utf8_lossy())
        .collect();
    if !body.is_empty() && serde_json::from_slice::<serde::de::IgnoredAny>(body).is_err() {
        return Response::failure(400, "Problems parsing JSON");
    }
    route(
        hub,
        &call,
        &segments.iter().map(AsRef::as_ref).collect::<Vec<_>>(),
    )
    .unwrap_or_else(Response::from)
}

fn route(hub: &mut Hub, call: &Call, path: &[&str]) -> Result<Response> {
    match (call.method, path) {
        ("GET", []) => {
            ok(json!({"current_user_url": format!("{}/user", call.url.trim_end_matches('/'))}))
        }
        ("GET", ["user"]) if hub.actor.is_bot() => {
            Err(Error::forbidden("Resource not accessible by integration"))
        }
        ("GET", ["user"]) => ok(views::user(hub.actor)),
        (_, ["repos", owner, name, path @ ..])
            if hub
                .model
                .settings
                .is_former_name(&format!("{owner}/{name}")) =>
        {
            Ok(build_redirect(hub, call, path))
        }
        (_, ["repositories", "1", path @ ..]) => {
            route(hub, call, &[&["repos", OWNER, NAME], path].concat())
        }
        (_, ["repos", owner, name, path @ ..])
            if owner.eq_ignore_ascii_case(OWNER) && name.eq_ignore_ascii_case(NAME) =>
        {
            match path {
                ["issues" | "pulls", "comments", id] | ["comments", id] => {
                    issues::one_comment(hub, call, path[0], id)
                }
                ["pulls", "comments"] if call.method == "GET" => {
                    reviews::list_repository_comments(hub, call)
                }
                ["pulls", pull, "reviews", rest @ ..] => {
                    reviews::reviews(hub, call, number(pull)?, rest)
                }
                ["pulls", pull, "comments", rest @ ..] => {
                    reviews::comments(hub, call, number(pull)?, rest)
                }
                ["pulls", pull, "requested_reviewers"] => {
                    review_requests::route(hub, call, number(pull)?)
                }
                ["pulls", rest @ ..] => pulls::route(hub, call, rest),
                ["issues" | "labels", ..] => issues::route(hub, call, path),
                ["actions" | "deployments" | "statuses", ..] => actions::route(hub, call, path),
                _ => repository::route(hub, call, path),
            }
        }
        _ => no_route(),
    }
}

/// A renamed repository redirects reads with 301 and writes with 307.
fn build_redirect(hub: &Hub, call: &Call, path: &[&str]) -> Response {
    let status = if call.method == "GET" { 301 } else { 307 };
    let endpoint = [&["/repositories", "1"], path].concat().join("/");
    let mut location = Endpoints::of(&hub.model.settings.host).rest_url(&endpoint);
    if !call.query.is_empty() {
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&call.query)
            .finish();
        location = format!("{location}?{query}");
    }
    Response::failure(status, "Moved Permanently").with("Location", location)
}

impl Call<'_> {
    fn json<T: DeserializeOwned>(&self) -> Result<T> {
        let body = if self.body.is_empty() {
            b"{}"
        } else {
            self.body
        };
        serde_json::from_slice(body)
            .map_err(|error| Error::invalid(format!("Invalid request: {error}")))
    }

    fn parameter(&self, name: &str) -> Option<&str> {
        self.query.get(name).map(String::as_str)
    }

    /// Whether a query parameter is absent or equals `value`.
    fn admits(&self, name: &str, value: &str) -> bool {
        self.parameter(name).is_none_or(|wanted| wanted == value)
    }

    /// Applies the `state` parameter of a list of issues or pull requests.
    fn admits_state(&self, is_open: bool) -> bool {
        let wanted = self.parameter("state").unwrap_or("open");
        wanted == "all" || (wanted == "open") == is_open
    }

    /// Applies the `direction` parameter, newest first by default, to items that are oldest first.
    fn newest_first<T>(&self, mut items: Vec<T>) -> Vec<T> {
        if self.parameter("direction") != Some("asc") {
            items.reverse();
        }
        items
    }

    fn list<T>(&self, items: Vec<T>, view: impl Fn(T) -> Result<Value>) -> Result<Response> {
        self.wrapped_list(items, view, Value::Array)
    }

    /// One page of the items, with a `Link` to the next.
    fn wrapped_list<T>(
        &self,
        items: Vec<T>,
        view: impl Fn(T) -> Result<Value>,
        wrap: impl FnOnce(Vec<Value>) -> Value,
    ) -> Result<Response> {
        let positive = |name| {
            self.parameter(name)
                .and_then(|text| text.parse().ok())
                .filter(|value| *value > 0)
        };
        let (size, page): (usize, usize) = (
            positive("per_page").unwrap_or(DEFAULT_PAGE).min(MAX_PAGE),
            positive("page").unwrap_or(1),
        );
        let has_more = items.len() > size.saturating_mul(page);
        let shown = items
            .into_iter()
            .skip(size.saturating_mul(page - 1))
            .take(size);
        let response = Response::json(200, &wrap(shown.map(view).collect::<Result<_>>()?));
        if !has_more {
            return Ok(response);
        }
        let mut query = self.query.clone();
        query.insert("page".into(), (page + 1).to_string());
        let query = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(query)
            .finish();
        Ok(response.with("Link", format!("<{}?{query}>; rel=\"next\"", self.url)))
    }
}

fn number(segment: &str) -> Result<u64> {
    segment.parse().or_else(|_| no_route())
}

fn ok(body: Value) -> Result<Response> {
    Ok(Response::json(200, &body))
}

fn created(body: Value) -> Result<Response> {
    Ok(Response::json(201, &body))
}

fn no_content() -> Result<Response> {
    Ok(Response::empty(204))
}

fn no_route<T>() -> Result<T> {
    Err(Error::not_found("Not Found"))
}
