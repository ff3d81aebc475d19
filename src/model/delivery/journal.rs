//! The journal: what providers were asked to do and what they confirmed, as GitHub's Deployments record it.
//!
//! Unlike the shared record, it survives a push and cannot be written with an agent's permissions.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Rollout, RolloutTarget};
use crate::model::{Oid, SubtaskId, TaskId};

/// One entry for each attempt that has at least one event, newest first.
#[derive(Clone, Debug, Default)]
pub struct Journal {
    pub entries: Vec<JournalEntry>,
}

impl Journal {
    pub fn list_entries<'a>(
        &'a self,
        target: &RolloutTarget,
    ) -> impl Iterator<Item = &'a JournalEntry> + use<'a> {
        let task_id = target.get_task_id().cloned();
        self.entries
            .iter()
            .filter(move |entry| entry.payload.task == task_id)
    }

    /// The stopped deploys that may have been production, after the one that is production now. GitHub may have
    /// deleted their `Finished` events.
    pub fn list_stopped_production_entries(&self) -> impl Iterator<Item = &JournalEntry> {
        self.list_entries(&RolloutTarget::Deploy)
            .filter(|entry| entry.is_finished() || entry.is_stopped())
            .take_while(|entry| entry.is_stopped())
            .filter(|entry| entry.get_max_percent() == 100)
    }

    pub fn find_entry(&self, target: &RolloutTarget, rollout: &Rollout) -> Option<&JournalEntry> {
        self.list_entries(target)
            .find(|entry| entry.is_attempt(rollout))
    }
}

#[derive(Clone, Debug)]
pub struct JournalEntry {
    pub attempt_id: String,
    pub commit: Oid,
    pub created_at: Timestamp,
    pub payload: JournalPayload,
    /// In any order. GitHub deletes all but the latest after 90 days, so each event states its own percentage.
    pub events: Vec<(JournalEvent, Timestamp)>,
}

impl JournalEntry {
    pub fn is_finished(&self) -> bool {
        self.events
            .iter()
            .any(|(event, _)| *event == JournalEvent::Finished)
    }

    pub fn is_stopped(&self) -> bool {
        self.events.iter().any(|(event, _)| event.is_stop())
    }

    /// The most traffic that the attempt may ever have had.
    pub fn get_max_percent(&self) -> u8 {
        let percents = self.events.iter().map(|(event, _)| event.get_percent());
        percents.max().unwrap_or(0)
    }

    pub fn is_attempt(&self, rollout: &Rollout) -> bool {
        self.attempt_id == rollout.attempt_id && self.commit == rollout.commit
    }
}

/// What is fixed when an attempt enters the journal. Entries of earlier versions have the default.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct JournalPayload {
    /// `None` for a deploy.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<TaskId>,
    pub subtasks: Vec<SubtaskId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source: Option<Oid>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub production: Option<Oid>,
    pub bake_seconds: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JournalEvent {
    /// Written before the provider is asked for this percentage.
    Shifting(u8),
    Shifted(u8),
    /// Verified at 100%.
    Finished,
    /// A person has stopped it. A runner may still be in the middle of a step.
    StopRequested(u8),
    /// Written before the provider is asked to roll back from this percentage.
    RollingBack(u8),
    /// It has no traffic any more. From 0%, this is a rejection.
    Reverted(u8),
}

impl JournalEvent {
    /// Whether the attempt may never advance after this event.
    pub fn is_stop(&self) -> bool {
        matches!(
            self,
            Self::StopRequested(_) | Self::RollingBack(_) | Self::Reverted(_)
        )
    }

    /// The most traffic that the attempt may have had until this event.
    pub fn get_percent(self) -> u8 {
        match self {
            Self::Finished => 100,
            Self::Shifting(percent)
            | Self::Shifted(percent)
            | Self::StopRequested(percent)
            | Self::RollingBack(percent)
            | Self::Reverted(percent) => percent,
        }
    }
}
