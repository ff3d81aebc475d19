//! A summary of a SubTask's worktree, as input to the rules.

use camino::Utf8PathBuf;

use super::ids::{Branch, Risk};
use super::worktree_record::ConflictedPath;

#[derive(Clone, Debug)]
pub enum WorktreePresence {
    /// Another clone owns the SubTask, or the SubTask is finished and has no worktree.
    NotInThisClone,
    /// This clone owns the SubTask, but its directory is missing or incomplete.
    Missing,
    Present(WorktreeStatus),
}

impl WorktreePresence {
    pub fn get_status(&self) -> Option<&WorktreeStatus> {
        match self {
            Self::Present(status) => Some(status),
            Self::NotInThisClone | Self::Missing => None,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct WorktreeStatus {
    pub path: Utf8PathBuf,
    /// The command runs in this worktree.
    pub is_current: bool,
    pub has_unpublished_changes: bool,
    pub unpublished_commits: Vec<String>,
    /// The minimum risk of the change, if the current files have passed `check`.
    pub checked_risk: Option<Risk>,
    pub needs_sync: bool,
    pub has_setup_failed: bool,
    pub conflicts: Option<Vec<ConflictedPath>>,
    pub blocking_git_state: Option<BlockingGitState>,
}

/// A state of git in a worktree that only a person can end.
#[derive(Clone, Debug, PartialEq)]
pub enum BlockingGitState {
    /// `operation` is `merge`, `rebase`, `cherry-pick` or the like.
    OperationInProgress {
        operation: String,
    },
    /// The index has unmerged entries and no operation is in progress, as after a conflict in `git stash pop`.
    UnmergedEntries {
        first_path: String,
    },
    WrongBranch {
        expected_branch: Branch,
    },
    /// The worktree could not be scanned. `reason` is already in the caller's language.
    Unreadable {
        reason: String,
    },
}
