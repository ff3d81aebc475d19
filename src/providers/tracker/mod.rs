//! The tracker: the policy's command if it has one, or else GitHub Issues for a Task whose id is an issue number.

mod command_tracker;
mod issue_tracker;
mod item;
mod task;

use super::error::ProviderError;
use crate::messages::Result;
use crate::model::TaskId;
use crate::model::records::{Subtask, TrackerProgress};

pub use command_tracker::CommandTracker;
pub use issue_tracker::IssueTracker;
pub use item::TrackerItem;
pub use task::normalize_task_id;

pub enum Tracker<'a> {
    Command(CommandTracker<'a>),
    Issues(IssueTracker<'a>),
}

impl Tracker<'_> {
    pub fn require_open_task(&self, task_id: &TaskId) -> Result<()> {
        Ok(task::require_open_state(
            task_id,
            self.get_task_state(task_id)?,
        )?)
    }

    pub fn require_existing_task(&self, task_id: &TaskId) -> Result<()> {
        match task::require_open_state(task_id, self.get_task_state(task_id)?) {
            Err(ProviderError::TaskClosed { .. }) => Ok(()),
            result => Ok(result?),
        }
    }

    fn get_task_state(&self, task_id: &TaskId) -> Result<String> {
        match self {
            Self::Command(tracker) => tracker.get_task_state(task_id),
            Self::Issues(tracker) => tracker.get_task_state(task_id),
        }
    }

    /// Idempotent: returns the SubTask's item if it exists, and creates it otherwise.
    pub fn link_subtask(&self, subtask: &Subtask) -> Result<TrackerItem> {
        match self {
            Self::Command(tracker) => tracker.link_subtask(subtask),
            Self::Issues(tracker) => tracker.link_subtask(subtask),
        }
    }

    /// Changes only the SubTask's item. People close the Task itself.
    pub fn update_item(
        &self,
        subtask: &Subtask,
        item_key: &str,
        progress: TrackerProgress,
    ) -> Result<()> {
        match self {
            Self::Command(tracker) => tracker.update_item(subtask, item_key, progress),
            Self::Issues(tracker) => tracker.update_item(subtask, progress),
        }
    }
}
