//! What follows a merge: the pause before the next, and the comparison of its tree with the prediction.

use std::time::{Duration, Instant};

use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::messages::{self, Result};
use crate::model::action::ActionKind;
use crate::model::{Oid, SubtaskId};

/// GitHub advises a second between writes, and refuses a merge that closely follows another.
const MIN_MERGE_INTERVAL: Duration = Duration::from_secs(1);

pub struct CompletedMerge {
    pub subtask_id: SubtaskId,
    pub pull_number: u64,
    pub commit: Oid,
    pub expected_tree: Oid,
    pub time: Instant,
}

impl CompletedMerge {
    pub(super) fn wait_for_merge_interval(&self, context: &Context) -> Result<()> {
        if context.get_github()?.address.is_on_github_com() {
            std::thread::sleep(MIN_MERGE_INTERVAL.saturating_sub(self.time.elapsed()));
        }
        Ok(())
    }

    /// Returns whether the commit has `expected_tree`. GitHub's merge takes no expected base, so a push to trunk can
    /// precede it unnoticed. A comment then notifies the pull request's participants.
    pub(super) fn verify_tree(&self, context: &Context, actions: &mut ActionLog) -> Result<bool> {
        let tree = context.git.get_tree(&self.commit).or_else(|_| {
            context.store.refs.fetch_commit(&self.commit)?;
            context.git.get_tree(&self.commit)
        })?;
        if tree == self.expected_tree {
            return Ok(true);
        }
        let report = messages::batches::format_unexpected_tree(&self.commit, &self.expected_tree);
        let github = context.get_github()?;
        if let Err(error) = github.post_conversation_comment(self.pull_number, report.as_english())
        {
            context.add_warning(error);
        }
        actions.record_action(ActionKind::Failed, &self.subtask_id, Some(report));
        Ok(false)
    }
}
