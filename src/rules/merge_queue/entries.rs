//! Which SubTasks are in the queue, and in which order.

use std::collections::{HashMap, HashSet};

use crate::messages::{self, Message};
use crate::model::SubtaskId;
use crate::model::branch_rules::BranchRules;
use crate::model::merge_queue::{QueueRecord, SerialReason};
use crate::model::policy::POLICY_FILE;
use crate::model::pull_request::MergeState;
use crate::model::subtask_state::{CiState, LifecycleState, ParentState, SubtaskState};
use crate::rules::blockers::{
    Blocker, format_check_names, is_merge_candidate, list_merge_blockers,
};
use crate::rules::state::get_lifecycle_state;
use crate::rules::triggers::{OTHER_CI_PATHS, WORKFLOWS_DIRECTORY};

const ACTIONS_DIRECTORY: &str = ".github/actions";

/// Whether `state` is a merge candidate, or an approved and passing child, which is an entry if its parent is one.
pub fn can_enter_queue(state: &SubtaskState) -> bool {
    is_merge_candidate(state)
        || (get_lifecycle_state(state) == LifecycleState::Approved
            && state.has_expected_base_branch
            && matches!(state.parent, ParentState::Open { .. })
            && list_merge_blockers(state) == [Blocker::ParentNotMerged])
}

/// Classic protection shows the rule to an admin only. Other accounts see its effect on a pull request.
pub fn requires_up_to_date(rules: &BranchRules, state: &SubtaskState) -> bool {
    let pull_request = state.pull_request.as_ref();
    rules.requires_up_to_date
        || pull_request.is_some_and(|pull| pull.merge_state_status == MergeState::Behind)
}

/// The value of `SubtaskState::is_tested_ahead`.
pub fn is_tested_ahead(record: &QueueRecord, rules: &BranchRules, state: &SubtaskState) -> bool {
    state.approval.is_approved()
        && !requires_up_to_date(rules, state)
        && state.ci.state != CiState::Disabled
        && record.serial_mode.is_none()
        && record.find_entry(&state.record.id).is_some()
}

/// Whether a restack by `sync` would only restart CI, and could void the approval.
pub fn is_head_pinned(state: &SubtaskState) -> bool {
    state.is_tested_ahead && can_enter_queue(state)
}

/// Whether `state` failed a batch, and the head that it was then given has not passed.
pub fn is_isolated(record: &QueueRecord, state: &SubtaskState) -> bool {
    let head = state.get_published_change().map(|change| &change.head);
    state.ci.state != CiState::Passed
        && record
            .find_entry(&state.record.id)
            .is_some_and(|(_, entry)| head.is_some() && entry.isolated_head.as_ref() == head)
}

/// Lists the entries among `subtasks`. Those in `record` keep their order, so that a new approval invalidates no batch.
/// New ones follow by pull request number, and isolated ones come last. One approved with `--first`
/// precedes them all. A child never precedes its parent.
pub fn order_entries<'a>(
    record: &QueueRecord,
    subtasks: impl IntoIterator<Item = &'a SubtaskState>,
) -> Vec<&'a SubtaskState> {
    let mut candidates: Vec<_> = subtasks.into_iter().collect();
    candidates.retain(|state| can_enter_queue(state));
    candidates.sort_by_cached_key(|state| {
        let recorded_entry = record.find_entry(&state.record.id);
        (
            !state.is_first(),
            is_isolated(record, state),
            recorded_entry.map_or(usize::MAX, |(index, _)| index),
            state.pull_request.as_ref().map(|pull| pull.number),
        )
    });

    let mut entries = Vec::new();
    let mut entry_ids = HashSet::new();
    let mut waiting_children: HashMap<&SubtaskId, Vec<&SubtaskState>> = HashMap::new();
    for candidate in candidates {
        if let Some(parent_id) = candidate.parent.get_unmerged_id()
            && !entry_ids.contains(parent_id)
        {
            let siblings = waiting_children.entry(parent_id).or_default();
            siblings.push(candidate);
            continue;
        }
        let mut ready_entries = vec![candidate];
        while let Some(entry) = ready_entries.pop() {
            entries.push(entry);
            entry_ids.insert(&entry.record.id);
            let children = waiting_children.remove(&entry.record.id);
            ready_entries.extend(children.into_iter().flatten().rev());
        }
    }
    entries
}

/// Whether a change of `path` alters how the other entries are tested, or whether they may be merged.
pub fn must_land_alone(path: &str) -> bool {
    [POLICY_FILE, WORKFLOWS_DIRECTORY, ACTIONS_DIRECTORY]
        .iter()
        .chain(&OTHER_CI_PATHS)
        .any(|prefix| std::path::Path::new(path).starts_with(prefix))
}

pub fn explain_serial_reason(reason: &SerialReason) -> Message {
    match reason {
        SerialReason::UpToDateRequired => messages::batches::format_up_to_date_required(),
        SerialReason::ChecksNotRun { names } if names.is_empty() => {
            messages::batches::format_checks_not_run("CI")
        }
        SerialReason::ChecksNotRun { names } => {
            messages::batches::format_checks_not_run(format_check_names(names))
        }
        SerialReason::BatchRefused => messages::batches::format_batch_refused(),
    }
}
