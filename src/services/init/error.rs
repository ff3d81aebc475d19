//! Errors of `admin init`.

use crate::messages::{self, Diagnostic, Message};
use crate::model::ErrorCode;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum InitError {
    BareRepository,
}

impl Diagnostic for InitError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::BareRepository => ErrorCode::RepositoryRequired,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::BareRepository => messages::init::format_bare_repository(),
        }
    }
}
