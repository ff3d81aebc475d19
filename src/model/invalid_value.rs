//! Why an id, a flag's value or a policy value was rejected.

use std::fmt;

use serde::{Deserialize, Serialize};

/// `messages::model::format_invalid_value` gives the text for users.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
#[serde(rename_all = "snake_case")]
pub enum InvalidValue {
    ExpectedOid,
    ExpectedSubtaskPrefix,
    ExpectedSubtaskId,
    ExpectedTaskId,
    ExpectedBranchName,
    ExpectedRemoteName,
    ExpectedWorkflowFileName,
    ExpectedRevision,
    ExpectedThreadId,
    ExpectedTitle,
    ExpectedDuration,
    ExpectedPercentages,
    ExpectedVersion,
    ExpectedLogin { entry: String },
    UnknownPlaceholder { placeholder: String },
    UnexpandedRoot { root: String },
    BackslashInPattern { pattern: String },
    UnmatchablePattern { pattern: String },
    IneffectiveNegation { pattern: String },
    MalformedPattern { reason: String },
}

/// serde keeps only the text of a custom error, so the text is JSON that [`InvalidValue::from_display`] parses again.
impl fmt::Display for InvalidValue {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

impl InvalidValue {
    pub fn from_display(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }
}
