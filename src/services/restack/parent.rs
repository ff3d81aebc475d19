//! Which SubTasks can be a parent.

use super::error::RestackError;
use crate::context::Context;
use crate::messages::Result;
use crate::model::subtask_state::ParentState;
use crate::model::{SubtaskId, limits};
use crate::query::parent::load_parent_state;
use crate::query::remote_state::RemoteState;
use crate::store::RefSnapshot;

/// The state of `parent_id`, if `child_id` can be stacked on it. `child_id` is `None` for a new SubTask.
pub fn require_valid_parent(
    context: &Context,
    remote: &RemoteState,
    child_id: Option<&SubtaskId>,
    parent_id: &SubtaskId,
) -> Result<ParentState> {
    let parent_id = context
        .store
        .archive
        .require_subtask(&remote.refs, parent_id)?
        .id;
    let ancestor_ids = remote.refs.list_ancestor_ids(&parent_id);
    if child_id == Some(&parent_id) {
        return Err(RestackError::SelfDependency {
            subtask_id: parent_id,
        }
        .into());
    }
    if let Some(child_id) = child_id
        && ancestor_ids.contains(&child_id)
    {
        return Err(RestackError::DependencyCycle {
            parent_id,
            child_id: child_id.clone(),
        }
        .into());
    }
    let child_height = child_id.map_or(1, |child_id| compute_stack_height(&remote.refs, child_id));
    if ancestor_ids.len() + 1 + child_height > limits::MAX_STACK_DEPTH {
        return Err(RestackError::StackTooDeep.into());
    }
    match load_parent_state(context, remote, Some(&parent_id))? {
        ParentState::Merged { .. } => Err(RestackError::ParentMerged {
            parent_id,
            child_exists: child_id.is_some(),
        }
        .into()),
        ParentState::Closed(_) => Err(RestackError::ParentClosed { parent_id }.into()),
        parent => Ok(parent),
    }
}

/// The number of SubTasks in the longest chain from `root_id` to one of its active descendants, both included.
fn compute_stack_height(refs: &RefSnapshot, root_id: &SubtaskId) -> usize {
    let descendant_distances = refs
        .list_subtasks()
        .filter(|record| record.is_active())
        .filter_map(|record| {
            refs.list_ancestor_ids(&record.id)
                .iter()
                .position(|id| *id == root_id)
        })
        .map(|ancestor_index| ancestor_index + 1);
    1 + descendant_distances.max().unwrap_or_default()
}
