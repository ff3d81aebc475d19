use serde_json::json;

use super::*;
use crate::model::subtask_state::ApprovalState;
use crate::rules::fixtures::{
    StateEdit, build_state, set_merged, set_pull_request, set_queued, set_unpublished,
};

#[test]
fn lifecycle_state_is_derived_from_record_and_pull_request() {
    let cases: [(StateEdit, LifecycleState); 9] = [
        (set_unpublished, LifecycleState::Development),
        (|state| state.pull_request = None, LifecycleState::Unknown),
        (|state| state.is_ready = false, LifecycleState::Draft),
        (
            |state| state.approval.state = ApprovalState::Outdated,
            LifecycleState::Review,
        ),
        (|_| {}, LifecycleState::Approved),
        (set_queued, LifecycleState::Queued),
        (set_merged, LifecycleState::Merged),
        (
            |state| set_pull_request(state, json!({ "state": "MERGED" })),
            LifecycleState::Closed,
        ),
        (
            |state| state.record.outcome = Some(SubtaskOutcome::Discarded { head: None }),
            LifecycleState::Closed,
        ),
    ];
    for (edit, expected) in cases {
        assert_eq!(get_lifecycle_state(&build_state(edit)), expected);
    }
}
