//! Selects the reviews that one gate command decides on.

use crate::context::Context;
use crate::messages::Result;
use crate::model::{SubtaskId, TaskId};
use crate::providers::tracker::normalize_task_id;
use crate::query::remote_state::SubtaskSelection;
use crate::services::review::ReviewError;
use crate::store::RefSnapshot;

pub enum ReviewSelection {
    /// Empty selects the SubTask of the current worktree.
    Subtasks(Vec<SubtaskId>),
    /// The Task's active SubTasks that have a review.
    Task(TaskId),
    /// The same for the SubTask, its ancestors and its descendants.
    Stack(SubtaskId),
}

impl ReviewSelection {
    /// Whether it selects one review in any repository.
    pub fn is_single(&self) -> bool {
        matches!(self, Self::Subtasks(subtask_ids) if subtask_ids.len() <= 1)
    }

    /// For a `flag` whose value concerns one review.
    pub fn require_single(&self, flag: &'static str) -> Result<()> {
        if self.is_single() {
            return Ok(());
        }
        Err(ReviewError::FlagNeedsOneSubtask { flag }.into())
    }
}

/// Never empty. Each parent precedes its children, so that it is merged first.
pub fn select_reviews(
    context: &Context,
    known_refs: &RefSnapshot,
    selection: &ReviewSelection,
) -> Result<Vec<SubtaskId>> {
    context.require_terminal()?;
    let refs = match selection {
        ReviewSelection::Subtasks(subtask_ids) if selection.is_single() => {
            return Ok(vec![
                context.resolve_subtask(known_refs, subtask_ids.first())?,
            ]);
        }
        _ => context.fetch_refs(known_refs)?,
    };
    let mut subtask_ids = match selection {
        ReviewSelection::Subtasks(subtask_ids) => subtask_ids.clone(),
        ReviewSelection::Task(task_id) => {
            let address = context.get_repository_address();
            let task_id = normalize_task_id(refs.get_policy(), address.as_ref(), task_id)?;
            let subtask_ids = SubtaskSelection::Task(task_id.clone()).list_subtask_ids(&refs);
            require_open_reviews(&refs, subtask_ids, task_id.as_str())?
        }
        ReviewSelection::Stack(subtask_id) => {
            context.store.archive.require_subtask(&refs, subtask_id)?;
            let mut subtask_ids =
                SubtaskSelection::WithDescendants(subtask_id.clone()).list_subtask_ids(&refs);
            subtask_ids.extend(refs.list_ancestor_ids(subtask_id).into_iter().cloned());
            require_open_reviews(&refs, subtask_ids, subtask_id.as_str())?
        }
    };
    subtask_ids.sort_by_cached_key(|subtask_id| {
        let ancestor_ids = refs.list_ancestor_ids(subtask_id).into_iter().rev();
        Vec::from_iter(ancestor_ids.chain([subtask_id]).cloned())
    });
    subtask_ids.dedup();
    Ok(subtask_ids)
}

fn require_open_reviews(
    refs: &RefSnapshot,
    mut subtask_ids: Vec<SubtaskId>,
    selection_name: &str,
) -> Result<Vec<SubtaskId>> {
    subtask_ids.retain(|subtask_id| {
        refs.find_subtask(subtask_id)
            .is_some_and(|record| record.is_active() && record.pull_request.is_some())
    });
    if subtask_ids.is_empty() {
        let selection_name = selection_name.to_owned();
        return Err(ReviewError::NoOpenReview { selection_name }.into());
    }
    Ok(subtask_ids)
}
