//! Starts `git maintenance`, which keeps a repository fast as objects and refs accumulate.

use super::command::{GitCommandExt, build_base_command};
use super::repository::Git;
use crate::messages::Result;

impl Git {
    /// Starts in the background the automatic maintenance that a default `git fetch` would start.
    /// It does nothing until the thresholds in the user's settings are reached.
    pub fn start_maintenance(&self) -> Result<()> {
        let is_disabled = self.config.get_value("maintenance.auto").is_some()
            && !self.config.is_true("maintenance.auto");
        if is_disabled {
            return Ok(());
        }
        let mut command = build_base_command(&self.program, &self.common_directory);
        // A concurrent command may have written objects that no ref points to yet.
        if matches!(self.config.get_value("gc.pruneexpire"), Some("now" | "all")) {
            command = command.with_settings(&["gc.pruneExpire=2.weeks.ago"]);
        }
        // Inside a container, the user's other worktrees may not be visible.
        let command = command
            .with_settings(&["gc.worktreePruneExpire=never"])
            .with_args(["--git-dir=.", "maintenance", "run", "--auto", "--quiet"]);
        self.get_runner().spawn_detached(&command)
    }
}
