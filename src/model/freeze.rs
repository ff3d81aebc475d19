//! A merge freeze, and the issues that prove one.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::pull_request::FreezeIssue;

/// Starts the title of a freeze's issue. Anyone with write access can edit a title or a body, but only the title's
/// history cannot be deleted, so the title that the issue was opened with is the proof.
pub const FREEZE_TITLE_MARKER: &str = "[workflow:freeze]";
/// Lets a query find the issue. It proves nothing.
pub const FREEZE_LABEL: &str = "workflow:freeze";

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Freeze {
    pub by: String,
    pub since: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(rename = "issue")]
    pub issue_number: u64,
    pub url: String,
}

impl Freeze {
    pub fn from_issue(issue: &FreezeIssue) -> Self {
        let opened_at: Timestamp = issue.opening.created_at;
        Self {
            by: issue.opening.get_author_login().to_owned(),
            since: format!("{opened_at:.0}"),
            reason: Some(issue.opening.body.clone()).filter(|reason| !reason.is_empty()),
            issue_number: issue.number,
            url: issue.url.clone(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum FreezeState {
    #[default]
    NotFrozen,
    Frozen(Freeze),
    Unknown,
}

impl FreezeState {
    pub fn get_freeze(&self) -> Option<&Freeze> {
        match self {
            Self::Frozen(freeze) => Some(freeze),
            Self::NotFrozen | Self::Unknown => None,
        }
    }
}
