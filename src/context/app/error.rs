//! The reasons why the App cannot authenticate.

use camino::Utf8PathBuf;

use crate::messages::{self, Diagnostic, Message};
use crate::model::ErrorCode;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum AppError {
    /// Only one of the App's id and its key file is configured.
    IncompleteConfig {
        missing_setting: &'static str,
    },
    KeyUnreadable {
        key_file: Utf8PathBuf,
        reason: String,
    },
    KeyInvalid {
        key_file: Utf8PathBuf,
    },
    /// The key is not this App's, or the local clock is wrong.
    JwtRejected {
        app_id: String,
        key_file: Utf8PathBuf,
    },
    NotInstalled {
        app_id: String,
        repository: String,
    },
    /// The installation was found under the name `repository`, but has no repository of that name.
    RepositoryRenamed {
        repository: String,
    },
    Suspended {
        app_id: String,
    },
    TokenRefused {
        app_id: String,
        server_message: String,
    },
}

impl Diagnostic for AppError {
    fn get_error_code(&self) -> ErrorCode {
        ErrorCode::AuthRequired
    }

    fn get_message(&self) -> Message {
        use messages::github::identity;
        match self {
            Self::IncompleteConfig { missing_setting } => {
                identity::format_incomplete_config(missing_setting)
            }
            Self::KeyUnreadable { key_file, reason } => {
                identity::format_key_unreadable(key_file, reason)
            }
            Self::KeyInvalid { key_file } => identity::format_key_invalid(key_file),
            Self::JwtRejected { app_id, key_file } => {
                identity::format_jwt_rejected(app_id, key_file)
            }
            Self::NotInstalled { app_id, repository } => {
                identity::format_not_installed(app_id, repository)
            }
            Self::RepositoryRenamed { repository } => {
                identity::format_repository_renamed(repository)
            }
            Self::Suspended { app_id } => identity::format_suspended(app_id),
            Self::TokenRefused {
                app_id,
                server_message,
            } => identity::format_token_refused(app_id, server_message),
        }
    }
}
