//! The input of `get_next_actions`: what a command did, and the facts that `next` depends on.

use crate::model::subtask_state::{ParentState, SubtaskState};
use crate::model::thread::Thread;
use crate::model::worktree_status::WorktreePresence;
use crate::model::{NextAction, Revision, Risk, SubtaskId, TaskId};
use crate::rules::rollout::RolloutProgress;

/// The result of a successful command.
///
/// Gathering `SubtaskFacts` needs a worktree scan, so only the variants that depend on it have
/// them. A `subtask_argument` is the value of `--subtask` that later commands need, if any. A
/// permanent GitHub error is one that waiting does not clear, such as a missing login.
pub enum CommandOutcome<'a> {
    /// `start` created the SubTask.
    SubtaskCreated,
    /// `start` found an existing SubTask.
    SubtaskResumed(SubtaskFacts<'a>),
    /// `start --requires` found an existing SubTask whose parent is not `requested_parent`.
    ParentMismatch {
        requested_parent: &'a SubtaskId,
    },
    Checked(CheckFacts<'a>),
    /// `sync` or `stack`.
    Synced {
        subtask: SubtaskFacts<'a>,
        has_logged_actions: bool,
        has_github_error: bool,
    },
    ReviewOpened,
    /// `review open` was repeated with the same change and body.
    ReviewAlreadyOpen(SubtaskFacts<'a>),
    ReviewUpdated {
        subtask: SubtaskFacts<'a>,
        has_changed: bool,
    },
    /// `review update` had nothing to publish and reran the failed CI jobs.
    CiRerun,
    ReviewShown {
        subtask: SubtaskFacts<'a>,
        has_worktree_record: bool,
        is_pull_request_open: bool,
    },
    CommentPosted {
        subtask_argument: Option<&'a SubtaskId>,
    },
    ReplyPosted {
        thread: &'a Thread,
        revision: &'a Revision,
        subtask_argument: Option<&'a SubtaskId>,
    },
    ThreadResolved {
        subtask_argument: Option<&'a SubtaskId>,
    },
    /// `gate ready` or `gate approve`.
    ReviewGateDecided {
        state: &'a SubtaskState,
        is_delivery_configured: bool,
    },
    /// `gate freeze`, with or without `--lift`.
    FreezeDecided {
        is_frozen: bool,
        /// The latest change on trunk, as a value of `start --revert`.
        revert_target: Option<&'a str>,
    },
    /// The same for several reviews. `actions` are those of each, and may contain duplicates.
    ReviewGroupDecided {
        actions: &'a [NextAction],
    },
    /// `gate deploy` or `gate release`.
    RolloutGateDecided(&'a RolloutProgress),
    SubtaskStatus {
        subtask: SubtaskFacts<'a>,
        /// The SubTask's deploy, then its release.
        rollouts: &'a [RolloutProgress],
        is_tracker_behind: bool,
        has_permanent_github_error: bool,
    },
    /// One row of `TaskStatus` or `RepositoryStatus`.
    SubtaskSummary(SubtaskFacts<'a>),
    TaskStatus {
        task_id: &'a TaskId,
        subtasks: &'a [SubtaskFacts<'a>],
        /// The Task's deploy, then its release.
        rollouts: &'a [RolloutProgress],
        has_permanent_github_error: bool,
    },
    RepositoryStatus {
        subtasks: &'a [SubtaskFacts<'a>],
        /// The latest deploy, then the recorded releases.
        rollouts: &'a [RolloutProgress],
        has_permanent_github_error: bool,
    },
    /// `admin init` wrote into a SubTask's worktree.
    InitializedInWorktree,
    InitializedInCheckout {
        has_unpublished_files: bool,
        has_agent_account: bool,
    },
    /// `admin identity` without flags.
    AppRegistrationDescribed,
    AppConfigured,
    /// `admin init` wrote its files, but the repository has no remote or no trunk there.
    InitializedWithoutRemote,
    Advanced {
        /// The latest deploy, then the recorded releases.
        rollouts: &'a [RolloutProgress],
    },
    Discarded {
        children: &'a [SubtaskId],
    },
    SnapshotsListed {
        latest_snapshot: Option<&'a str>,
    },
    SnapshotRestored,
    Diagnosed {
        /// The commands that fix the findings, in order of discovery. May contain duplicates.
        remedies: &'a [NextAction],
        is_healthy: bool,
    },
    AuditListed,
    SparePrepared,
    /// `guide`, `completions` or `man`.
    DocumentationGenerated,
}

#[derive(Clone, Copy)]
pub struct SubtaskFacts<'a> {
    pub state: &'a SubtaskState,
    pub worktree: &'a WorktreePresence,
}

impl SubtaskFacts<'_> {
    /// Returns the SubTask's id if the caller is outside its worktree and so needs `--subtask`.
    pub(super) fn get_subtask_argument(self) -> Option<SubtaskId> {
        if self
            .worktree
            .get_status()
            .is_some_and(|status| status.is_current)
        {
            return None;
        }
        Some(self.state.record.id.clone())
    }
}

pub struct CheckFacts<'a> {
    pub state: &'a SubtaskState,
    /// The worktree's parent, which differs from `state.parent` until a `stack` is published.
    pub parent: &'a ParentState,
    /// The worktree differs from its base.
    pub has_changes: bool,
    /// The next actions of the error that prevents publishing, if there is one.
    pub publish_error_actions: Option<&'a [NextAction]>,
    /// Used only if `has_changes`, the review is open and `publish_error_actions` is `None`.
    pub has_unpublished_changes: bool,
    pub risk: Risk,
}
