use serde_json::json;

use super::*;
use crate::rules::fixtures::{
    StateEdit, add_blocking_thread, build_queue_fields, build_state, merge_json, set_pull_request,
    set_queued,
};

#[test]
fn each_condition_blocks_and_only_unfinished_ci_keeps_a_merge_candidate() {
    assert_eq!(list_merge_blockers(&build_state(|_| {})), []);
    let cases: [(StateEdit, Blocker); 17] = [
        (
            |state| state.pull_request = None,
            Blocker::GithubUnreachable,
        ),
        (
            |state| set_pull_request(state, json!({ "complete": false })),
            Blocker::IncompleteRead,
        ),
        (
            |state| set_pull_request(state, json!({ "state": "CLOSED" })),
            Blocker::Closed,
        ),
        (
            |state| set_pull_request(state, json!({ "state": "MERGED" })),
            Blocker::MergedElsewhere,
        ),
        (
            |state| state.parent = ParentState::Unpublished(state.record.id.clone()),
            Blocker::ParentNotMerged,
        ),
        (
            |state| state.has_expected_base_branch = false,
            Blocker::RestackRequired,
        ),
        (|state| state.has_base_conflict = true, Blocker::Conflict),
        (|state| state.ci.state = CiState::None, Blocker::CiMissing),
        (
            |state| state.ci.state = CiState::Pending,
            Blocker::CiPending,
        ),
        (|state| state.ci.state = CiState::Failed, Blocker::CiFailed),
        (
            |state| state.ci.state = CiState::Unknown,
            Blocker::CiUnknown,
        ),
        (add_blocking_thread, Blocker::UnresolvedThreads),
        (
            |state| state.changes_requested_by.push("person".into()),
            Blocker::ChangesRequested,
        ),
        (|state| state.is_ready = false, Blocker::HumanReady),
        (
            |state| state.approval.state = ApprovalState::Outdated,
            Blocker::HumanApproval,
        ),
        (
            |state| set_pull_request(state, json!({ "reviewDecision": "REVIEW_REQUIRED" })),
            Blocker::BranchRules,
        ),
        (
            |state| state.ejection_reason = Some("failed_checks".into()),
            Blocker::QueueEjected,
        ),
    ];
    for (edit, blocker) in cases {
        let state = build_state(edit);
        let is_unfinished_ci = matches!(blocker, Blocker::CiMissing | Blocker::CiPending);
        assert_eq!(list_merge_blockers(&state), [blocker]);
        assert_eq!(is_merge_candidate(&state), is_unfinished_ci, "{blocker}");
    }
}

#[test]
fn review_blocker_dequeues_but_incomplete_read_does_not() {
    let cases: [(StateEdit, bool); 4] = [
        (|_| {}, false),
        (
            |state| {
                set_pull_request(
                    state,
                    merge_json(build_queue_fields(), json!({ "complete": false })),
                )
            },
            false,
        ),
        (|state| state.approval.state = ApprovalState::Outdated, true),
        (
            |state| state.changes_requested_by.push("person".into()),
            true,
        ),
    ];
    for (index, (edit, expected)) in cases.into_iter().enumerate() {
        let mut state = build_state(set_queued);
        edit(&mut state);
        assert_eq!(should_dequeue(&state), expected, "case {index}");
    }
}

#[test]
fn rollout_blockers_are_listed_once() {
    let release = RolloutTarget::Release("42".parse().unwrap());
    let rollouts = [
        (RolloutTarget::Deploy, DeliveryState::Canary),
        (release.clone(), DeliveryState::Halted),
        (release, DeliveryState::AwaitingApproval),
    ]
    .map(|(target, state)| RolloutProgress {
        target,
        state,
        prerequisite: None,
    });
    assert_eq!(list_rollout_blockers(&rollouts), [Blocker::ReleaseApproval]);
}
