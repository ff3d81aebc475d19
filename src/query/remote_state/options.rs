//! What `fetch_remote_state` reads.

use jiff::Timestamp;

use crate::model::{Branch, ChangeType, SubtaskId, TaskId, Title};
use crate::store::RefSnapshot;

#[derive(Clone)]
pub enum PollMode {
    /// Sends a poll, and fetches.
    Direct,
    /// Uses the poll and the fetch of another process of `viewer`, if they started after `not_before`.
    Shared {
        viewer: String,
        not_before: Timestamp,
    },
}

pub struct FetchOptions {
    /// The pull requests of each selected SubTask's parent, and of its merged former parents, are read too.
    pub selection: SubtaskSelection,
    /// Also read the pull requests of selected SubTasks that are merged or discarded.
    pub include_finished: bool,
    /// Look for a pull request from this branch that no record names. GitHub is then always queried.
    pub head_branch: Option<Branch>,
    /// Also list the open pull requests whose base is this branch.
    pub base_branch: Option<Branch>,
    /// Read the caller's login. GitHub is then always queried.
    pub should_query_viewer: bool,
    /// Read the CI of trunk's tip. If nothing else needs GitHub, a failure only leaves it unknown.
    pub should_query_trunk_ci: bool,
    /// If the fetch fails, continue with the refs as last fetched.
    pub allow_stale: bool,
    /// Read in full only the pull requests that a poll shows to have changed. `base_branch` is then ignored.
    pub poll_mode: Option<PollMode>,
}

impl FetchOptions {
    /// Whether the caller can continue without a pull request that cannot be read. A gate or a command for one SubTask cannot,
    /// and `status` reports an outage by itself.
    pub(super) fn is_for_pass(&self) -> bool {
        matches!(self.selection, SubtaskSelection::All)
            && !self.allow_stale
            && !self.should_query_viewer
    }

    pub fn new(selection: SubtaskSelection) -> Self {
        Self {
            selection,
            include_finished: false,
            head_branch: None,
            base_branch: None,
            should_query_viewer: false,
            should_query_trunk_ci: false,
            allow_stale: false,
            poll_mode: None,
        }
    }
}

/// It is evaluated before the fetch and again after it, because the fetch can change which SubTasks match.
pub enum SubtaskSelection {
    One(SubtaskId),
    WithDescendants(SubtaskId),
    /// `subtask_id`, with `parent_id` and its ancestors.
    WithAncestorsOf {
        subtask_id: SubtaskId,
        parent_id: Option<SubtaskId>,
    },
    Task(TaskId),
    /// The active SubTasks that have this Task, type and title, with `parent_id`.
    Matching {
        task_id: TaskId,
        change_type: ChangeType,
        title: Title,
        parent_id: Option<SubtaskId>,
    },
    All,
}

impl SubtaskSelection {
    pub fn list_subtask_ids(&self, refs: &RefSnapshot) -> Vec<SubtaskId> {
        match self {
            Self::One(subtask_id) => vec![subtask_id.clone()],
            Self::WithDescendants(subtask_id) => list_subtask_with_descendants(refs, subtask_id),
            Self::WithAncestorsOf {
                subtask_id,
                parent_id,
            } => {
                let mut subtask_ids = Vec::new();
                if let Some(parent_id) = parent_id {
                    subtask_ids.push(parent_id.clone());
                    subtask_ids.extend(refs.list_ancestor_ids(parent_id).into_iter().cloned());
                }
                subtask_ids.push(subtask_id.clone());
                subtask_ids
            }
            Self::Task(task_id) => refs
                .list_subtasks()
                .filter(|record| record.task == *task_id)
                .map(|record| record.id.clone())
                .collect(),
            Self::Matching {
                task_id,
                change_type,
                title,
                parent_id,
            } => refs
                .list_subtasks()
                .filter(|record| record.is_active() && record.task == *task_id)
                .filter(|record| record.change_type == *change_type && record.title == *title)
                .map(|record| record.id.clone())
                .chain(parent_id.clone())
                .collect(),
            Self::All => refs.list_subtask_ids().cloned().collect(),
        }
    }
}

pub fn list_subtask_with_descendants(refs: &RefSnapshot, root_id: &SubtaskId) -> Vec<SubtaskId> {
    refs.list_subtask_ids()
        .filter(|subtask_id| {
            *subtask_id == root_id || refs.list_ancestor_ids(subtask_id).contains(&root_id)
        })
        .cloned()
        .collect()
}
