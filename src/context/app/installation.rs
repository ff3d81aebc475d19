//! The requests that the App signs with its private key.

use jiff::Timestamp;
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::AppError;
use crate::github::{GitHub, GitHubError, RepositoryAddress};
use crate::messages::Result;
use crate::model::app::{AppConfig, Permissions};
use crate::model::{Digest, text};
use crate::rules::app_permissions::select_token_permissions;
use crate::runner::ProcessRunner;

/// GitHub rejects an `iat` in its future and an `exp` more than ten minutes ahead. With these offsets the local clock
/// may be wrong by four minutes in either direction.
const JWT_BACKDATE_SECONDS: i64 = 240;
const JWT_LIFETIME_SECONDS: i64 = 300;
/// GitHub's refusal of a token request that has a repository's former name in `repositories`.
const UNKNOWN_REPOSITORY_PHRASE: &str = "at least one repository that does not exist";

/// An App, as it acts on one repository.
pub struct App {
    pub address: RepositoryAddress,
    config: AppConfig,
    key: EncodingKey,
    runner: ProcessRunner,
}

#[derive(Deserialize)]
pub struct Installation {
    id: u64,
    pub app_slug: String,
    pub permissions: Permissions,
    suspended_at: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct IssuedToken {
    pub token: String,
    pub expires_at: Timestamp,
}

impl App {
    /// Reads the key file. Uses no network.
    pub fn load_key(
        runner: ProcessRunner,
        address: RepositoryAddress,
        config: AppConfig,
    ) -> Result<Self> {
        let key_file = config.key_file.clone();
        let content = std::fs::read(&key_file).map_err(|error| AppError::KeyUnreadable {
            key_file: key_file.clone(),
            reason: error.to_string(),
        })?;
        let key = text::decode_text(&content)
            .and_then(|pem| EncodingKey::from_rsa_pem(pem.as_bytes()).ok())
            .ok_or(AppError::KeyInvalid { key_file })?;
        Ok(Self {
            address,
            config,
            key,
            runner,
        })
    }

    /// Differs for each repository, App and key, so that a wrong key never finds another key's cached token.
    pub(super) fn compute_digest(&self) -> Digest {
        let repository = self.address.to_string();
        Digest::from_parts([
            repository.as_bytes(),
            self.config.app_id.as_bytes(),
            self.key.as_bytes(),
        ])
    }

    pub fn get_installation(&self) -> Result<Installation> {
        let RepositoryAddress { owner, name, .. } = &self.address;
        let installation: Installation =
            self.send_request(&format!("repos/{owner}/{name}/installation"), None)?;
        if installation.suspended_at.is_some() {
            let app_id = self.config.app_id.clone();
            return Err(AppError::Suspended { app_id }.into());
        }
        Ok(installation)
    }

    /// The token is limited to this repository, and to the permissions that agents use.
    pub(super) fn create_token(&self) -> Result<IssuedToken> {
        let installation = self.get_installation()?;
        let body = json!({
            "repositories": [self.address.name],
            "permissions": select_token_permissions(&installation.permissions),
        });
        self.send_request(
            &format!("app/installations/{}/access_tokens", installation.id),
            Some(body),
        )
    }

    /// Sends a POST if there is a `body`, and otherwise a GET.
    fn send_request<T: DeserializeOwned>(&self, endpoint: &str, body: Option<Value>) -> Result<T> {
        let github = GitHub::new(self.runner.clone(), self.address.clone())?;
        let error = match github.send_jwt_request(&self.sign_jwt()?, endpoint, body) {
            Ok(response) => return Ok(serde_json::from_value(response)?),
            Err(error) => error,
        };
        let AppConfig { app_id, key_file } = self.config.clone();
        Err(match error.downcast_ref() {
            Some(GitHubError::NotLoggedIn { .. }) => {
                AppError::JwtRejected { app_id, key_file }.into()
            }
            Some(GitHubError::NotFound { .. }) => {
                let repository = self.address.to_string();
                AppError::NotInstalled { app_id, repository }.into()
            }
            Some(GitHubError::Refused { server_message })
                if server_message.contains(UNKNOWN_REPOSITORY_PHRASE) =>
            {
                let repository = self.address.to_string();
                AppError::RepositoryRenamed { repository }.into()
            }
            Some(
                GitHubError::Forbidden { server_message } | GitHubError::Refused { server_message },
            ) => {
                let server_message = server_message.clone();
                AppError::TokenRefused {
                    app_id,
                    server_message,
                }
                .into()
            }
            _ => error,
        })
    }

    fn sign_jwt(&self) -> Result<String> {
        let now = Timestamp::now().as_second();
        let claims = json!({
            "iat": now - JWT_BACKDATE_SECONDS,
            "exp": now + JWT_LIFETIME_SECONDS,
            "iss": self.config.app_id,
        });
        jsonwebtoken::encode(&Header::new(Algorithm::RS256), &claims, &self.key).map_err(|_| {
            let key_file = self.config.key_file.clone();
            AppError::KeyInvalid { key_file }.into()
        })
    }
}
