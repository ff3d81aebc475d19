//! The reasons for refusing an App that can authenticate.

use camino::Utf8PathBuf;

use crate::messages::{self, Diagnostic, Message};
use crate::model::app::Permissions;
use crate::model::{ErrorCode, NextAction, text};

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum IdentityError {
    KeyInRepository {
        key_file: Utf8PathBuf,
    },
    MissingPermissions {
        login: String,
        permissions: Permissions,
    },
    ExcessivePermissions {
        login: String,
        names: Vec<&'static str>,
    },
}

impl Diagnostic for IdentityError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::KeyInRepository { .. } | Self::ExcessivePermissions { .. } => {
                ErrorCode::InvalidArgument
            }
            Self::MissingPermissions { .. } => ErrorCode::AuthRequired,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::KeyInRepository { key_file } => {
                messages::github::identity::format_key_in_repository(key_file)
            }
            Self::MissingPermissions { login, permissions } => {
                let entries = permissions
                    .iter()
                    .map(|(name, access)| format!("{name} ({access})"));
                messages::github::identity::format_missing_permissions(
                    login,
                    text::join_with_commas(entries),
                )
            }
            Self::ExcessivePermissions { login, names } => {
                messages::github::identity::format_excessive_permissions(
                    login,
                    text::join_with_commas(names),
                )
            }
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::KeyInRepository { .. } => vec![NextAction::FixArguments],
            Self::MissingPermissions { .. } | Self::ExcessivePermissions { .. } => {
                vec![NextAction::AskHuman]
            }
        }
    }
}
