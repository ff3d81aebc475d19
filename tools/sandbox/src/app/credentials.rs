//! Verifies the App's JWTs and installation tokens, and serves the routes that take a JWT.

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::permissions::{self, Access, Permissions, has_access};
use super::{APP_ID, App};
use crate::api::http::{Request, Response};
use crate::github::account::Account;
use crate::github::{Hub, NAME, OWNER};
use crate::layout::Sandbox;

const INSTALLATION_ID: u64 = 76_543_210;
const MAX_JWT_LIFETIME_SECONDS: i64 = 600;
const FORBIDDEN_MESSAGE: &str = "Resource not accessible by integration";

/// What the App's credential in a request amounts to.
pub enum Authorization {
    /// The request has none, or an invalid installation token.
    Absent,
    /// An installation token that permits the request.
    Granted,
    /// The response to a JWT, or to an installation token that lacks a permission.
    Answered(Response),
}

#[derive(Deserialize)]
struct JwtClaims {
    iat: i64,
    exp: i64,
    /// GitHub takes a number or a string.
    iss: Value,
}

#[derive(Serialize, Deserialize)]
struct TokenClaims {
    exp: i64,
    permissions: Permissions,
}

#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct TokenRequest {
    #[serde(default)]
    repositories: Vec<String>,
    permissions: Option<Permissions>,
}

impl Authorization {
    pub fn get_account(&self) -> Option<Account> {
        (!matches!(self, Self::Absent)).then_some(Account::Agent)
    }
}

pub fn authorize_request(sandbox: &Sandbox, request: &Request) -> anyhow::Result<Authorization> {
    let (Some(token), Some(app)) = (&request.token, App::load_registration(sandbox)?) else {
        return Ok(Authorization::Absent);
    };
    let path = request.target.split('?').next().unwrap_or_default();
    let mut segments: Vec<_> = path.trim_prefix("/api/v3").split('/').skip(1).collect();
    if matches!(segments[..], ["app", ..] | ["repos", _, _, "installation"]) {
        // A former name finds the installation, although a token request does not accept it.
        if let ["repos", owner, name, _] = &mut segments[..]
            && (*owner, *name) != (OWNER, NAME)
            && Hub::open(sandbox, Account::Agent)?
                .model
                .settings
                .is_former_name(&format!("{owner}/{name}"))
        {
            (*owner, *name) = (OWNER, NAME);
        }
        let response = match app.verify_jwt(token, request.is_bearer) {
            Ok(()) => app.route_request(request, &segments)?,
            Err(message) => Response::failure(401, message),
        };
        return Ok(Authorization::Answered(response));
    }
    let Some(permissions) = app.verify_token(token) else {
        return Ok(Authorization::Absent);
    };
    Ok(match &segments[..] {
        [.., "graphql"]
            if !permissions::is_graphql_request_permitted(&permissions, &request.body) =>
        {
            let body = json!({"data": null, "errors": [{"type": "FORBIDDEN", "message": FORBIDDEN_MESSAGE}]});
            Authorization::Answered(Response::json(200, &body))
        }
        ["repos", _, _, resource @ ..]
            if !permissions::is_rest_request_permitted(&permissions, &request.method, resource) =>
        {
            Authorization::Answered(Response::failure(403, FORBIDDEN_MESSAGE))
        }
        _ => Authorization::Granted,
    })
}

/// Returns the access to the repository's contents that `token` gives, if it is a valid installation token.
pub(super) fn find_contents_access(
    sandbox: &Sandbox,
    token: &str,
) -> anyhow::Result<Option<Access>> {
    let permissions = App::load_registration(sandbox)?.and_then(|app| app.verify_token(token));
    Ok(permissions.map(|permissions| permissions.get("contents").copied().unwrap_or(Access::None)))
}

impl App {
    /// The error is GitHub's message.
    fn verify_jwt(&self, jwt: &str, is_bearer: bool) -> Result<(), &'static str> {
        let mut validation = Validation::new(Algorithm::RS256);
        validation.validate_exp = false;
        let claims = DecodingKey::from_rsa_pem(self.public_key.as_bytes())
            .and_then(|key| jsonwebtoken::decode::<JwtClaims>(jwt, &key, &validation))
            .ok()
            .filter(|_| is_bearer)
            .ok_or("A JSON web token could not be decoded")?
            .claims;
        let now = Timestamp::now().as_second();
        if claims.iss != json!(APP_ID) && claims.iss != json!(APP_ID.to_string()) {
            Err("Integration not found")
        } else if claims.iat > now {
            Err(
                "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued",
            )
        } else if claims.exp <= now {
            Err(
                "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires",
            )
        } else if claims.exp > now + MAX_JWT_LIFETIME_SECONDS {
            Err("'Expiration time' claim ('exp') is too far in the future")
        } else {
            Ok(())
        }
    }

    fn verify_token(&self, token: &str) -> Option<Permissions> {
        let jwt = token.strip_prefix(&format!("ghs_{APP_ID}_"))?;
        let key = DecodingKey::from_secret(self.public_key.as_bytes()).ok()?;
        let token_data =
            jsonwebtoken::decode::<TokenClaims>(jwt, &key, &Validation::new(Algorithm::HS256))
                .ok()?;
        (token_data.claims.exp > Timestamp::now().as_second())
            .then_some(token_data.claims.permissions)
    }

    fn route_request(&self, request: &Request, segments: &[&str]) -> anyhow::Result<Response> {
        match (request.method.as_str(), segments) {
            ("GET", ["repos", OWNER, NAME, "installation"]) if self.is_installed => {
                let installation = json!({
                    "id": INSTALLATION_ID,
                    "app_id": APP_ID,
                    "app_slug": Account::Agent.name(),
                    "repository_selection": "selected",
                    "permissions": self.permissions,
                    "suspended_at": null,
                });
                Ok(Response::json(200, &installation))
            }
            ("POST", ["app", "installations", id, "access_tokens"])
                if self.is_installed && *id == INSTALLATION_ID.to_string() =>
            {
                self.issue_token(&request.body)
            }
            _ => Ok(Response::failure(404, "Not Found")),
        }
    }

    fn issue_token(&self, body: &[u8]) -> anyhow::Result<Response> {
        let token_request = match serde_json::from_slice(body) {
            Ok(token_request) => token_request,
            Err(_) if body.is_empty() => TokenRequest::default(),
            Err(error) => return Ok(Response::failure(422, &format!("Invalid request: {error}"))),
        };
        if token_request.repositories.iter().any(|name| name != NAME) {
            let message = "There is at least one repository that does not exist or is not accessible to the parent installation.";
            return Ok(Response::failure(422, message));
        }
        let permissions = token_request
            .permissions
            .unwrap_or_else(|| self.permissions.clone());
        if !permissions
            .iter()
            .all(|(name, access)| has_access(&self.permissions, name, *access))
        {
            let message = "The permissions requested are not granted to this installation.";
            return Ok(Response::failure(422, message));
        }
        let claims = TokenClaims {
            exp: Timestamp::now().as_second() + i64::from(self.token_lifetime_seconds),
            permissions,
        };
        let key = EncodingKey::from_secret(self.public_key.as_bytes())?;
        let jwt = jsonwebtoken::encode(&Header::new(Algorithm::HS256), &claims, &key)?;
        let body = json!({
            "token": format!("ghs_{APP_ID}_{jwt}"),
            "expires_at": Timestamp::from_second(claims.exp)?,
            "permissions": claims.permissions,
            "repository_selection": "selected",
        });
        Ok(Response::json(201, &body))
    }
}
