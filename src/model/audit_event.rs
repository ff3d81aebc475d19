//! One line of the audit trail, stored in a git note.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::Oid;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct AuditEvent {
    #[serde(rename = "at")]
    #[schemars(with = "String")]
    pub created_at: Timestamp,
    #[serde(rename = "event")]
    pub kind: AuditEventKind,
    pub commit: Oid,
    /// The SubTask's id, the Task's id for a release, or the environment for a deploy.
    pub subject: String,
    /// The GitHub account that made the decision.
    #[serde(rename = "by", skip_serializing_if = "Option::is_none")]
    pub login: Option<String>,
    pub detail: String,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum AuditEventKind {
    Checked,
    Ready,
    Approved,
    ChangesRequested,
    Merged,
    Discarded,
    DeployApproved,
    DeployStopped,
    Deployed,
    RolledBack,
    ReleaseApproved,
    ReleaseStopped,
    Released,
    Halted,
}

impl AuditEvent {
    /// An event at the current time.
    pub fn new(
        kind: AuditEventKind,
        commit: &Oid,
        subject: impl ToString,
        detail: impl ToString,
    ) -> Self {
        Self {
            created_at: Timestamp::now(),
            kind,
            commit: commit.clone(),
            subject: subject.to_string(),
            login: None,
            detail: detail.to_string(),
        }
    }

    pub fn with_login(self, login: &str) -> Self {
        Self {
            login: Some(login.to_owned()),
            ..self
        }
    }
}
