//! Writes the queue's record, from which `status` reports an entry's position without reading the other entries.

use super::evidence::PrefixEvidence;
use super::prediction::Prediction;
use crate::context::Context;
use crate::messages::Result;
use crate::model::SubtaskId;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::merge_queue::{BatchRef, QueueRecord, QueueWait, RecordedEntry};
use crate::model::subtask_state::{CiState, SubtaskState};
use crate::rules::merge_queue::{PrefixResult, is_isolated};
use crate::store::RefSnapshot;

/// Keeps the record within its size limit. Later entries join the queue as it shortens.
pub(super) const MAX_RECORDED_ENTRIES: usize = 500;

/// `evidence` and `batch_refs` have one element for each entry of `prediction`.
pub(super) fn describe_entries(
    previous_record: &QueueRecord,
    entries: &[&SubtaskState],
    prediction: &Prediction<'_>,
    evidence: &[PrefixEvidence<'_>],
    batch_refs: &[Option<BatchRef>],
    is_first_in_place: bool,
) -> Vec<RecordedEntry> {
    let has_passed = |index: usize| evidence[index].prefix.result == PrefixResult::Passed;
    let has_test = |index: &usize| {
        batch_refs[*index].is_some() || evidence[*index].prefix.result != PrefixResult::Untested
    };
    let describe_entry = |subtask: &&SubtaskState| {
        let subtask_id = &subtask.record.id;
        let mut predicted_entries = prediction.entries.iter();
        let index = predicted_entries.position(|entry| entry.get_id() == subtask_id);
        let is_in_place = is_first_in_place && index == Some(0);
        let test_index = index
            .filter(|_| !is_in_place)
            .and_then(|index| (index..evidence.len()).find(has_test));
        let batch = test_index.and_then(|index| batch_refs[index].clone());
        let waits_for = if is_in_place || subtask.ci.state != CiState::Passed {
            QueueWait::OwnCi
        } else if prediction.conflicting_ids.contains(&subtask_id) {
            QueueWait::ConflictingEntry
        } else if batch.is_some() && !test_index.is_some_and(has_passed) {
            QueueWait::BatchCi
        } else {
            QueueWait::EarlierEntries
        };
        let head = subtask.get_published_change().map(|change| &change.head);
        RecordedEntry {
            subtask: subtask_id.clone(),
            waits_for,
            batch,
            isolated_head: head
                .filter(|_| is_isolated(previous_record, subtask))
                .cloned(),
        }
    };
    entries.iter().map(describe_entry).collect()
}

pub(super) fn append_missing_entries(record: &mut QueueRecord, entries: &[&SubtaskState]) {
    for entry in entries {
        append_missing_entry(record, &entry.record.id, QueueWait::EarlierEntries);
    }
}

pub(super) fn append_missing_entry(
    record: &mut QueueRecord,
    subtask_id: &SubtaskId,
    waits_for: QueueWait,
) {
    if record.find_entry(subtask_id).is_none() {
        record.entries.push(RecordedEntry {
            subtask: subtask_id.clone(),
            waits_for,
            batch: None,
            isolated_head: None,
        });
    }
}

/// Pushes `record` if it differs from the one in `refs`, and replaces `refs`.
pub(super) fn write_queue_record(
    context: &Context,
    refs: &mut RefSnapshot,
    record: &QueueRecord,
) -> Result<Attempt<()>> {
    let mut record = record.clone();
    record
        .kept_branches
        .retain(|branch| refs.find_remote_head(branch).is_some());
    if record != *refs.get_queue_record() {
        let mut transaction = refs.start_transaction();
        transaction.set_queue_record(&record);
        *refs = propagate_retry!(context.commit_transaction(transaction)?);
    }
    Ok(Attempt::Done(()))
}
