//! Requests and responses, as the fake gh and the socket server both see them.

use serde_json::{Value, json};

use crate::github::error::{Error, Kind};
use crate::github::settings::PUBLIC_HOST;

pub struct Request {
    pub method: String,
    pub host: String,
    /// The path with its query string.
    pub target: String,
    pub token: Option<String>,
    /// Whether the scheme of the `Authorization` header is `Bearer`, which a JWT requires.
    pub is_bearer: bool,
    pub body: Vec<u8>,
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Vec<u8>,
}

pub enum Reply {
    Answered(Response),
    /// The connection closes with nothing sent.
    Dropped,
    /// No connection can be made.
    Unreachable,
    /// The connection stays open with nothing sent.
    Silent,
}

/// Where a GitHub host serves its API.
pub struct Endpoints {
    pub host: String,
    pub rest: &'static str,
    pub graphql: &'static str,
}

impl Endpoints {
    pub fn of(host: &str) -> Self {
        if is_enterprise_server(host) {
            Self {
                host: host.into(),
                rest: "/api/v3",
                graphql: "/api/graphql",
            }
        } else {
            Self {
                host: format!("api.{host}"),
                rest: "",
                graphql: "/graphql",
            }
        }
    }

    pub fn rest_url(&self, path: &str) -> String {
        format!("https://{}{}{path}", self.host, self.rest)
    }
}

pub fn is_enterprise_server(host: &str) -> bool {
    host != PUBLIC_HOST && !host.ends_with(".ghe.com")
}

impl Response {
    pub fn empty(status: u16) -> Self {
        Self {
            status,
            headers: Vec::new(),
            body: Vec::new(),
        }
    }

    pub fn text(status: u16, content_type: &str, body: String) -> Self {
        Self {
            body: body.into_bytes(),
            ..Self::empty(status)
        }
        .with("Content-Type", content_type)
    }

    pub fn json(status: u16, body: &Value) -> Self {
        Self::text(status, "application/json; charset=utf-8", body.to_string())
    }

    pub fn failure(status: u16, message: &str) -> Self {
        let documentation = "https://docs.github.com/rest";
        Self::json(
            status,
            &json!({"message": message, "documentation_url": documentation, "status": status.to_string()}),
        )
    }

    /// Sets a header, named as gh prints it.
    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.headers.retain(|(other, _)| *other != name);
        self.headers.push((name, value.to_string()));
        self
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers
            .iter()
            .find(|(other, _)| *other == name)
            .map(|(_, value)| value.as_str())
    }

    pub fn status_line(&self) -> String {
        let reason = match self.status {
            200 => "OK",
            201 => "Created",
            202 => "Accepted",
            204 => "No Content",
            301 => "Moved Permanently",
            307 => "Temporary Redirect",
            400 => "Bad Request",
            401 => "Unauthorized",
            403 => "Forbidden",
            404 => "Not Found",
            405 => "Method Not Allowed",
            409 => "Conflict",
            422 => "Unprocessable Entity",
            502 => "Bad Gateway",
            _ => "Internal Server Error",
        };
        format!("HTTP/1.1 {} {reason}", self.status)
    }
}

impl From<Error> for Response {
    fn from(error: Error) -> Self {
        match error.kind {
            Kind::NotFound => Self::failure(404, "Not Found"),
            Kind::Invalid => {
                let errors = json!([{"code": "custom", "message": error.message}]);
                Self::json(
                    422,
                    &json!({"message": "Validation Failed", "errors": errors, "status": "422"}),
                )
            }
            kind => Self::failure(kind.status(), &error.message),
        }
    }
}
