//! Why a rollout may not advance.

use serde::{Deserialize, Serialize};

use crate::model::{Oid, ThreadId};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "snake_case")]
pub enum HoldReason {
    /// Every release needs a person.
    Release,
    EarlierCandidateFailed,
    /// Trunk was rewritten, and the candidate does not contain production.
    Diverged,
    TooManyCommits {
        max_count: usize,
    },
    Unapproved {
        commit: Oid,
        subject: String,
    },
    HighRisk {
        commit: Oid,
        subject: String,
    },
    CiRunning,
    CiMissing,
    CiFailed,
    CiTimedOut,
    BlockingThread {
        pull_number: u64,
        thread: ThreadId,
    },
}

impl HoldReason {
    /// Whether it can end with no decision, so that each pass reads it again.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::CiRunning | Self::CiMissing) || self.get_finding_id().is_some()
    }

    /// A finding can appear after an approval, so an approval covers only the findings that it lists.
    pub fn get_finding_id(&self) -> Option<&str> {
        match self {
            Self::CiFailed => Some("ci_failed"),
            Self::CiTimedOut => Some("ci_timed_out"),
            Self::BlockingThread { thread, .. } => Some(thread.as_str()),
            _ => None,
        }
    }

    /// Whether it also holds a rollout that has begun.
    pub fn pauses_rollout(&self) -> bool {
        matches!(self, Self::CiFailed | Self::BlockingThread { .. })
    }
}
