//! A failure as shared records hold it: a code and its parameters, and never a provider's output.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    #[serde(flatten)]
    pub cause: FailureCause,
    /// The line that the provider chose to publish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// The job whose log has the provider's output.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
}

/// `action` is that of the provider's request.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum FailureCause {
    Exited {
        action: String,
        exit_code: i32,
    },
    Signaled {
        action: String,
    },
    TimedOut {
        action: String,
    },
    OutputLimitExceeded {
        action: String,
    },
    InvalidResponse {
        action: String,
    },
    RunFailed {
        action: String,
        conclusion: String,
    },
    StillPending {
        action: String,
    },
    NotApproved,
    NotOnTrunk,
    NotInProduction,
    /// Another attempt is unfinished or newer.
    Superseded,
    /// An error of `workflow` itself.
    Error {
        error_code: String,
    },
}

impl From<FailureCause> for Failure {
    fn from(cause: FailureCause) -> Self {
        Self {
            cause,
            message: None,
            url: None,
        }
    }
}
