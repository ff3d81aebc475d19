//! Predicts, in memory, the tree that each entry will put on trunk.

use std::collections::HashSet;

use crate::context::Context;
use crate::messages::Result;
use crate::model::merge_queue::QueueRecord;
use crate::model::pull_request::PullRequest;
use crate::model::records::Change;
use crate::model::subtask_state::SubtaskState;
use crate::model::{Oid, SubtaskId};
use crate::rules::merge_queue::{is_isolated, must_land_alone};

pub(super) struct PredictedEntry<'a> {
    pub subtask: &'a SubtaskState,
    pub pull_request: &'a PullRequest,
    pub change: &'a Change,
    /// Trunk's tree before the merge of this entry.
    pub base_tree: Oid,
    /// Trunk's tree after it.
    pub tree: Oid,
}

impl PredictedEntry<'_> {
    pub fn get_id(&self) -> &SubtaskId {
        &self.subtask.record.id
    }
}

#[derive(Default)]
pub(super) struct Prediction<'a> {
    pub entries: Vec<PredictedEntry<'a>>,
    /// The entries that conflict with an earlier one.
    pub conflicting_ids: Vec<&'a SubtaskId>,
}

/// Applies up to `max_length` of `entries` to `trunk_tip`, with one merge each. It omits an entry that conflicts or is
/// isolated, with its descendants, and ends at one that must land alone.
pub(super) fn predict_trees<'a>(
    context: &Context,
    record: &QueueRecord,
    trunk_tip: &Oid,
    entries: &[&'a SubtaskState],
    max_length: usize,
) -> Result<Prediction<'a>> {
    let mut prediction = Prediction::default();
    let mut predicted_ids = HashSet::new();
    let mut base = trunk_tip.clone();
    for &subtask in entries {
        let (Some(pull_request), Some(change)) =
            (&subtask.pull_request, subtask.get_published_change())
        else {
            continue;
        };
        let is_first = prediction.entries.is_empty();
        let parent_id = subtask.parent.get_unmerged_id();
        if parent_id.is_some_and(|parent_id| !predicted_ids.contains(parent_id))
            || (!is_first && is_isolated(record, subtask))
        {
            continue;
        }
        let is_alone = entries.len() == 1
            || subtask.is_first()
            || is_isolated(record, subtask)
            || changes_queue_behavior(context, change)?;
        if is_alone && !is_first {
            break;
        }
        let base_tree = context.git.get_tree(&base)?;
        let replayed_tree = context.git.replay_change(change, &base)?;
        let Some(tree) = replayed_tree.filter(|tree| *tree != base_tree) else {
            prediction.conflicting_ids.push(&subtask.record.id);
            continue;
        };
        base = tree.clone();
        predicted_ids.insert(&subtask.record.id);
        prediction.entries.push(PredictedEntry {
            subtask,
            pull_request,
            change,
            base_tree,
            tree,
        });
        if is_alone || prediction.entries.len() == max_length {
            break;
        }
    }
    Ok(prediction)
}

fn changes_queue_behavior(context: &Context, change: &Change) -> Result<bool> {
    let objects = context.git.get_object_database();
    let entries = objects.diff_trees(&change.base, &change.head)?;
    Ok(entries
        .iter()
        .any(|entry| must_land_alone(&entry.file.path)))
}

/// Whether GitHub's squash of `head` gives the tree of `entry`, once the entries before it are merged onto `trunk_tip`.
/// GitHub merges from the true merge base, which for a child precedes its parent's commits, and reads no attributes.
pub(super) fn is_squash_exact(
    context: &Context,
    trunk_tip: &Oid,
    head: &Oid,
    entry: &PredictedEntry<'_>,
) -> Result<bool> {
    let git = &context.git;
    let Some(merge_base) = git.find_unique_merge_base(head, trunk_tip)? else {
        return Ok(false);
    };
    let outcome = git.merge_trees_without_attributes(&merge_base, &entry.base_tree, head)?;
    Ok(outcome.into_clean_tree().as_ref() == Some(&entry.tree))
}
