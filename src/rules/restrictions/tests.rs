use serde_json::{Value, json};

use super::*;
use crate::model::NextAction;
use crate::model::branch_rules::MergeRestriction as Restriction;
use crate::rules::blockers::{Blocker, is_merge_candidate, list_merge_blockers, should_dequeue};
use crate::rules::fixtures::{
    build_oid, build_policy, build_queue_fields, build_review, build_state, merge_json,
    set_pull_request,
};
use crate::rules::next::{CommandOutcome, get_next_actions};

type RulesEdit = fn(&mut BranchRules);

fn evaluate_state(edit: RulesEdit, overrides: Value, is_up_to_date: bool) -> SubtaskState {
    let mut repository = RepositoryInfo::default();
    edit(&mut repository.rules);
    let mut state = build_state(|_| {});
    state.is_up_to_date = is_up_to_date;
    set_pull_request(&mut state, overrides);
    let pull_request = state.pull_request.clone().unwrap();
    state.restrictions = list_restrictions(&build_policy(), &repository, &state, &pull_request);
    state
}

#[test]
fn each_rule_has_a_blocker_and_no_next_action_repeats_the_merge() {
    let approval = json!({ "reviews": [build_review("person", "APPROVED", "")] });
    let signed_head = json!({ "head": {
        "oid": build_oid('a'), "committedDate": "2026-01-01T00:00:00Z", "signature": { "isValid": true },
    } });
    let cases: [(RulesEdit, Value, Blocker); 9] = [
        (
            |_| {},
            json!({ "labels": [{ "name": "hold" }] }),
            Blocker::BlockingLabel,
        ),
        (
            |rules| rules.is_locked = true,
            json!({}),
            Blocker::TrunkLocked,
        ),
        (
            |rules| rules.forbids_squash = true,
            json!({}),
            Blocker::SquashForbidden,
        ),
        (
            |rules| rules.requires_signatures = true,
            json!({}),
            Blocker::UnsignedCommit,
        ),
        (
            |rules| rules.requires_signatures = true,
            signed_head,
            Blocker::AuthorMergeRequired,
        ),
        (
            |rules| rules.dismisses_stale_approvals = true,
            approval.clone(),
            Blocker::RestackDismissesApproval,
        ),
        (
            |rules| rules.requires_last_push_approval = true,
            approval,
            Blocker::RestackPrecedesApproval,
        ),
        (
            |_| {},
            json!({ "mergeStateStatus": "BLOCKED" }),
            Blocker::MergeBlocked,
        ),
        (
            |rules| rules.is_incomplete = true,
            json!({}),
            Blocker::RulesUnknown,
        ),
    ];
    for (edit, overrides, blocker) in cases {
        let state = evaluate_state(edit, overrides, false);
        assert_eq!(list_merge_blockers(&state), [blocker]);
        assert!(!is_merge_candidate(&state), "{blocker}");
        let actions = get_next_actions(&CommandOutcome::ReviewGateDecided {
            state: &state,
            is_delivery_configured: false,
        });
        assert!(
            !actions.is_empty() && !actions.contains(&NextAction::Advance),
            "{blocker}: {actions:?}"
        );
    }
}

#[test]
fn rules_that_do_not_apply_do_not_block() {
    let cases: [(RulesEdit, Value); 3] = [
        (|_| {}, json!({ "mergeStateStatus": "UNSTABLE" })),
        // The approval is the author's comment.
        (|rules| rules.dismisses_stale_approvals = true, json!({})),
        (
            |rules| rules.forbids_squash = true,
            json!({ "isMergeQueueEnabled": true, "mergeStateStatus": "BLOCKED" }),
        ),
    ];
    for (edit, overrides) in cases {
        assert_eq!(
            evaluate_state(edit, overrides.clone(), false).restrictions,
            [],
            "{overrides}"
        );
    }
}

#[test]
fn opaque_rule_blocks_only_if_it_may_be_unmet() {
    let code_scanning: RulesEdit = |rules| rules.opaque_rule_names = vec!["code_scanning".into()];
    let file_size: RulesEdit = |rules| rules.opaque_rule_names = vec!["max_file_size".into()];
    // The rule, the merge state, whether a merge queue is enabled, and whether the merge is blocked.
    for (edit, merge_state, has_queue, expected) in [
        (code_scanning, "UNSTABLE", false, true),
        (code_scanning, "CLEAN", false, false),
        (code_scanning, "UNSTABLE", true, false),
        (code_scanning, "BLOCKED", true, false),
        (file_size, "UNSTABLE", false, false),
        (file_size, "BLOCKED", false, true),
        (file_size, "BLOCKED", true, false),
    ] {
        let overrides =
            json!({ "mergeStateStatus": merge_state, "isMergeQueueEnabled": has_queue });
        let state = evaluate_state(edit, overrides.clone(), true);
        let is_blocked = list_merge_blockers(&state).contains(&Blocker::MergeBlocked);
        assert_eq!(is_blocked, expected, "{overrides}");
    }
}

#[test]
fn approvals_are_counted_if_github_gives_no_review_decision() {
    let first = build_review("first", "APPROVED", "");
    let second = build_review("second", "APPROVED", "");
    let reader = merge_json(
        second.clone(),
        json!({ "authorCanPushToRepository": false }),
    );
    for (reviews, expected_blocker) in [
        (json!([first, first]), true),
        (json!([first, reader]), true),
        (
            json!([first, second, build_review("second", "DISMISSED", "")]),
            true,
        ),
        (
            json!([first, second, build_review("second", "COMMENTED", "")]),
            false,
        ),
    ] {
        let overrides = json!({ "reviews": reviews });
        let state = evaluate_state(|rules| rules.required_approval_count = 2, overrides, true);
        let has_blocker = list_merge_blockers(&state).contains(&Blocker::BranchRules);
        assert_eq!(has_blocker, expected_blocker, "{reviews}");
    }
}

#[test]
fn merge_state_of_a_lagging_head_is_ignored() {
    let overrides = json!({ "headRefOid": build_oid('b'), "mergeStateStatus": "BLOCKED" });
    let state = evaluate_state(|_| {}, overrides, true);
    assert_eq!(state.restrictions, [Restriction::HeadLagging]);
    assert!(is_merge_candidate(&state));
}

#[test]
fn blocking_label_dequeues() {
    let overrides = merge_json(
        build_queue_fields(),
        json!({ "labels": [{ "name": "hold" }] }),
    );
    assert!(should_dequeue(&evaluate_state(|_| {}, overrides, true)));
}

#[test]
fn blocking_labels_match_in_any_spelling() {
    let mut policy = build_policy();
    for label in [
        "DO NOT MERGE",
        "do_not_merge",
        "🚫 Don't merge",
        "do-not-merge/wip",
        "status: on hold",
        "DNM",
    ] {
        assert!(is_blocking_label(&policy, label), "{label}");
    }
    for label in ["threshold", "risk:high", "merge", "🚀"] {
        assert!(!is_blocking_label(&policy, label), "{label}");
    }
    policy.merge_queue.blocking_labels = vec!["⛔".into(), "병합 금지".into(), "qa:needed".into()];
    let results = ["⛔", "병합-금지", "QA: needed", "🚀", "hold"]
        .map(|label| is_blocking_label(&policy, label));
    assert_eq!(results, [true, true, true, false, false]);
}
