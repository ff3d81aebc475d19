use serde_json::{Value, json};

use super::*;
use crate::rules::fixtures::{
    build_account, build_oid, build_policy, build_pull_request, build_pushed_commit, build_review,
    build_time, merge_json,
};

fn format_approval(pull_number: u64, base_branch: &str) -> String {
    let marker = ApprovalMarker {
        is_first: false,
        waivers: Vec::new(),
        pull_number,
        base_branch: base_branch.into(),
        base: build_oid('0'),
        head: build_oid('a'),
        risk: Risk::High,
    };
    marker.format_review_body(&Revision::new(1, None))
}

/// Lists the change of each approval, given one related pull request from the branch `parent`.
fn list_approved_changes(child_fields: Value, parent_fields: Value) -> Vec<Option<ApprovedChange>> {
    let parent_defaults = json!({ "headRefName": "parent", "headRefOid": build_oid('e') });
    let parent = build_pull_request(merge_json(parent_defaults, parent_fields));
    let related = [RelatedPullRequest {
        pull_request: &parent,
        is_on_trunk: parent.merged_at.is_some(),
    }];
    let child = build_pull_request(child_fields);
    let approvals = list_approval_reviews(&build_policy(), &child, "main", &related);
    approvals
        .into_iter()
        .map(|approval| approval.change)
        .collect()
}

fn build_change(base: ApprovedBase, head: char) -> ApprovedChange {
    ApprovedChange {
        base,
        head: build_oid(head),
    }
}

fn build_force_push(second: i64, old_head: Value, new_head: char) -> Value {
    json!({
        "__typename": "HeadRefForcePushedEvent", "createdAt": build_time(second),
        "beforeCommit": old_head, "afterCommit": { "oid": build_oid(new_head) },
    })
}

fn build_merged_fields(second: i64) -> Value {
    json!({ "state": "MERGED", "mergedAt": build_time(second) })
}

#[test]
fn marker_keeps_its_stored_field_names() {
    let expected_prefix = r#"<!-- workflow:approval {"pull":2,"parent":"main","base":"#;
    assert!(format_approval(2, "main").starts_with(expected_prefix));
}

#[test]
fn approval_depends_on_author_state_and_marker() {
    let body = format_approval(2, "main");
    let marked_change = Some(build_change(ApprovedBase::Commit(build_oid('0')), 'a'));
    let web_change = Some(build_change(ApprovedBase::MergeBaseWithTrunk, 'a'));
    let approval = build_review("person", "APPROVED", &body);
    let edited_approval = merge_json(approval.clone(), json!({ "lastEditedAt": build_time(11) }));
    let cases = [
        (vec![approval.clone()], vec![marked_change.clone()]),
        (
            vec![
                approval.clone(),
                build_review("person", "COMMENTED", "More."),
            ],
            vec![marked_change.clone()],
        ),
        (
            vec![build_review("author", "COMMENTED", &body)],
            vec![marked_change],
        ),
        (
            vec![build_review("person", "APPROVED", "")],
            vec![web_change],
        ),
        (
            vec![
                approval.clone(),
                build_review("person", "CHANGES_REQUESTED", "No."),
            ],
            vec![],
        ),
        (vec![build_review("person", "COMMENTED", &body)], vec![]),
        (
            vec![build_review(
                "author",
                "COMMENTED",
                &format!("[Agent] {body}"),
            )],
            vec![],
        ),
        (vec![build_review("author", "PENDING", &body)], vec![]),
        (vec![build_review("reader", "APPROVED", &body)], vec![]),
        (vec![build_review("app", "APPROVED", &body)], vec![]),
        (vec![build_review("machine", "APPROVED", &body)], vec![]),
        (
            vec![approval, build_review("person", "DISMISSED", &body)],
            vec![None],
        ),
        (vec![edited_approval], vec![None]),
        (
            vec![build_review(
                "person",
                "APPROVED",
                &format_approval(3, "main"),
            )],
            vec![None],
        ),
        (
            vec![build_review(
                "person",
                "APPROVED",
                &format_approval(2, "parent"),
            )],
            vec![None],
        ),
    ];
    for (reviews, expected) in cases {
        let changes = list_approved_changes(json!({ "reviews": reviews }), json!({}));
        assert_eq!(changes, expected, "{reviews:?}");
    }
}

#[test]
fn approval_survives_only_a_retarget_after_the_parents_merge() {
    let cases = [
        ("main", build_merged_fields(20), true),
        ("main", build_merged_fields(21), false),
        ("main", json!({}), false),
        ("other", build_merged_fields(15), false),
    ];
    for (new_base, parent, is_valid) in cases {
        let event = json!({
            "__typename": "BaseRefChangedEvent", "createdAt": build_time(20),
            "previousRefName": "parent", "currentRefName": new_base,
        });
        let reviews = [build_review(
            "person",
            "APPROVED",
            &format_approval(2, "parent"),
        )];
        let child =
            json!({ "reviews": reviews, "baseRefName": new_base, "timelineItems": [event] });
        let changes = list_approved_changes(child, parent.clone());
        assert_eq!(changes[0].is_some(), is_valid, "{new_base} {parent}");
    }
}

#[test]
fn web_approval_of_a_child_is_based_on_the_parents_head_at_review_time() {
    let pushes = [
        build_force_push(5, build_pushed_commit('c', "parent", 1), 'd'),
        build_force_push(20, build_pushed_commit('d', "parent", 5), 'e'),
    ];
    let cases = [
        (json!({}), Some('e')),
        (build_merged_fields(20), Some('e')),
        (json!({ "timelineItems": pushes }), Some('d')),
        (
            json!({ "timelineItems": [build_force_push(20, Value::Null, 'e')] }),
            None,
        ),
        (
            json!({ "timelineItems": [{ "__typename": "ReopenedEvent" }] }),
            None,
        ),
        (json!({ "state": "CLOSED" }), None),
        (json!({ "createdAt": build_time(11) }), None),
        (build_merged_fields(9), None),
    ];
    for (parent, parent_head) in cases {
        let reviews = [build_review("person", "APPROVED", "")];
        let child = json!({ "reviews": reviews, "baseRefName": "parent" });
        let expected = parent_head
            .map(|digit| build_change(ApprovedBase::MergeBaseWith(build_oid(digit)), 'a'));
        assert_eq!(
            list_approved_changes(child, parent.clone()),
            [expected],
            "{parent}"
        );
    }
}

#[test]
fn reviewed_head_is_derived_from_the_timeline() {
    let replace_b = |second, branch, b_push_second, new_head| {
        build_force_push(
            second,
            build_pushed_commit('b', branch, b_push_second),
            new_head,
        )
    };
    // Each review is submitted at second 10 and reports commit `a`.
    let cases = [
        (vec![], 1, Some('a')),
        (vec![], 11, None),
        (vec![replace_b(20, "child", 1, 'a')], 20, Some('b')),
        (vec![replace_b(20, "child", 1, 'c')], 21, Some('b')),
        (vec![replace_b(20, "child", 11, 'a')], 20, None),
        (vec![replace_b(20, "other", 1, 'a')], 20, None),
        (
            vec![
                replace_b(5, "child", 1, 'c'),
                replace_b(20, "child", 1, 'a'),
            ],
            20,
            None,
        ),
        (
            vec![
                build_force_push(5, Value::Null, 'b'),
                replace_b(20, "other", 1, 'a'),
            ],
            20,
            Some('b'),
        ),
    ];
    for (events, head_push_second, reviewed_head) in cases {
        let reviews = [build_review("person", "APPROVED", "")];
        let head = build_pushed_commit('a', "child", head_push_second);
        let child = json!({ "reviews": reviews, "timelineItems": events, "head": head });
        let expected =
            reviewed_head.map(|digit| build_change(ApprovedBase::MergeBaseWithTrunk, digit));
        assert_eq!(
            list_approved_changes(child, json!({})),
            [expected],
            "{events:?}"
        );
    }
}

#[test]
fn ready_requires_that_a_person_marked_it_last() {
    let cases: [(&[&str], bool, bool); 5] = [
        (&["app", "person"], false, true),
        (&["person", "machine"], false, false),
        (&["app"], false, false),
        (&[], false, false),
        (&["person"], true, false),
    ];
    for (logins, is_draft, expected) in cases {
        let build_event = |login: &&str| {
            let actor = build_account(login);
            json!({ "__typename": "ReadyForReviewEvent", "actor": actor })
        };
        let events: Vec<_> = logins.iter().map(build_event).collect();
        let pull_request =
            build_pull_request(json!({ "isDraft": is_draft, "timelineItems": events }));
        assert_eq!(
            is_marked_ready(&build_policy(), &pull_request),
            expected,
            "{logins:?}"
        );
    }
}

#[test]
fn new_head_or_approval_clears_an_ejection() {
    let cases = [(1, 10, Some("manual")), (21, 10, None), (1, 21, None)];
    for (head_push_second, approval_second, expected) in cases {
        let event = json!({
            "__typename": "RemovedFromMergeQueueEvent", "createdAt": build_time(20),
            "reason": "manual",
        });
        let head = build_pushed_commit('a', "child", head_push_second);
        let pull_request = build_pull_request(json!({ "timelineItems": [event], "head": head }));
        let reason = find_ejection_reason(&pull_request, Some(build_time(approval_second)));
        assert_eq!(reason.as_deref(), expected);
    }
}
