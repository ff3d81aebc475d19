//! Test data in GitHub's JSON format. A time is a number of seconds, and a commit id is one
//! repeated hex digit.

use std::sync::Arc;

use serde_json::{Value, json};

use crate::model::Oid;
use crate::model::freeze::FreezeState;
use crate::model::policy::Policy;
use crate::model::pull_request::PullRequest;
use crate::model::records::{Change, PublishedChange, Subtask, SubtaskOutcome};
use crate::model::subtask_state::{
    Approval, ApprovalState, CiState, CiSummary, ParentState, SubtaskState,
};

pub fn build_oid(digit: char) -> Oid {
    digit.to_string().repeat(40).parse().unwrap()
}

pub fn build_time(second: i64) -> jiff::Timestamp {
    jiff::Timestamp::from_second(second).unwrap()
}

pub fn build_policy() -> Policy {
    Policy {
        agents: vec!["Machine".into()],
        ..Policy::default()
    }
}

pub fn merge_json(mut base: Value, overrides: Value) -> Value {
    for (name, value) in overrides.as_object().unwrap() {
        base[name] = value.clone();
    }
    base
}

/// `app` is a bot, `reader` cannot push, and the policy lists `machine` as an agent.
pub fn build_account(login: &str) -> Value {
    json!({ "__typename": if login == "app" { "Bot" } else { "User" }, "login": login })
}

pub fn build_comment(login: &str, body: &str) -> Value {
    json!({
        "id": "C", "fullDatabaseId": "1", "body": body, "author": build_account(login),
        "authorAssociation": "NONE", "createdAt": build_time(10),
        "authorCanPushToRepository": login != "reader",
    })
}

/// Builds a review submitted at second 10 on commit `a`.
pub fn build_review(login: &str, state: &str, body: &str) -> Value {
    let review_fields = json!({
        "state": state, "submittedAt": build_time(10), "commit": { "oid": build_oid('a') },
    });
    merge_json(build_comment(login, body), review_fields)
}

pub fn build_pushed_commit(digit: char, branch: &str, push_second: i64) -> Value {
    let suite = json!({ "createdAt": build_time(push_second), "branch": { "name": branch } });
    json!({ "oid": build_oid(digit), "committedDate": build_time(0), "checkSuites": [suite] })
}

/// Builds pull request 2 by `author`, from `child` into `main`, with head `a` pushed at second 1.
pub fn build_pull_request(overrides: Value) -> PullRequest {
    let defaults = json!({
        "id": "PR", "number": 2, "url": "", "title": "", "body": "", "state": "OPEN",
        "createdAt": build_time(1), "isDraft": false, "isCrossRepository": false,
        "author": build_account("author"), "headRefName": "child", "headRefOid": build_oid('a'),
        "baseRefName": "main", "mergeable": "MERGEABLE", "mergeStateStatus": "CLEAN",
        "isMergeQueueEnabled": false,
        "head": build_pushed_commit('a', "child", 1), "ci": { "oid": build_oid('a') }, "complete": true,
    });
    serde_json::from_value(merge_json(defaults, overrides)).unwrap()
}

pub fn build_record() -> Subtask {
    let body_digest = super::body::compute_body_digest("Why.");
    let revision = json!({
        "number": 3, "base": build_oid('0'), "head": build_oid('a'), "body": body_digest,
    });
    let record = json!({
        "id": "sk-101", "task": "42", "type": "fix", "title": "Fix", "owner": "clone",
        "risk": "normal", "pull": { "number": 2, "id": "PR", "url": "" },
        "revisions": [revision], "landed_parents": [], "released": false,
    });
    serde_json::from_value(record).unwrap()
}

pub fn build_published_change() -> PublishedChange {
    PublishedChange {
        change: Change {
            base: build_oid('0'),
            head: build_oid('a'),
        },
        external_head: None,
    }
}

pub type StateEdit = fn(&mut SubtaskState);

/// Builds the state of a change with no blockers, then applies `edit`.
pub fn build_state(edit: StateEdit) -> SubtaskState {
    let mut state = SubtaskState {
        record: build_record(),
        pull_request: Some(Arc::new(build_pull_request(json!({})))),
        published: Some(build_published_change()),
        revision: "rv-3".parse().ok(),
        parent: ParentState::None,
        has_expected_base_branch: true,
        is_up_to_date: true,
        has_base_conflict: false,
        is_ready: true,
        approval: Approval {
            state: ApprovalState::Approved,
            ..Approval::default()
        },
        changes_requested_by: Vec::new(),
        ci: CiSummary::from_state(CiState::Passed),
        threads: Vec::new(),
        ejection_reason: None,
        restrictions: Vec::new(),
        freeze: FreezeState::NotFrozen,
        verdict: None,
        requires_local_checks: false,
        is_tested_ahead: false,
    };
    edit(&mut state);
    state
}

pub fn set_pull_request(state: &mut SubtaskState, overrides: Value) {
    let pull_request = build_pull_request(overrides);
    state.threads = super::threads::list_threads(&build_policy(), &pull_request);
    state.pull_request = Some(Arc::new(pull_request));
}

pub fn build_queue_fields() -> Value {
    json!({ "mergeQueueEntry": { "state": "QUEUED", "position": 1 } })
}

pub fn set_queued(state: &mut SubtaskState) {
    set_pull_request(state, build_queue_fields());
}

pub fn set_unpublished(state: &mut SubtaskState) {
    state.record.pull_request = None;
    state.pull_request = None;
    state.published = None;
    state.revision = None;
}

pub fn set_merged(state: &mut SubtaskState) {
    state.record.outcome = Some(SubtaskOutcome::Merged {
        commit: build_oid('b'),
        head: build_oid('a'),
    });
}

pub fn add_blocking_thread(state: &mut SubtaskState) {
    let comment = build_comment("person", "[R] No.");
    set_pull_request(state, json!({ "comments": [comment] }));
}
