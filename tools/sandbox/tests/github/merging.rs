//! Merges, the rules on them, and the merge queue.

use serde_json::json;

use crate::world::{Outcome, World};

fn enqueue(world: &World, number: u64) -> Outcome {
    world.mutate(
        "runner",
        "enqueuePullRequest",
        &format!(r#"pullRequestId: "PR_{number}""#),
    )
}

fn ejection(world: &World, number: u64) -> serde_json::Value {
    let fields = "timelineItems(last: 1, itemTypes: [REMOVED_FROM_MERGE_QUEUE_EVENT]) {
        nodes { ... on RemovedFromMergeQueueEvent { reason } } }";
    world.pull(number, fields)["timelineItems"]["nodes"][0]["reason"].take()
}

#[test]
fn a_squash_is_one_real_commit_and_acts_on_closing_keywords() {
    let world = World::with_pull();
    world.push("change", "change", "second", "x");
    world
        .rest("agent", "PATCH pulls/2", json!({"body": "Fixes #1."}))
        .json();
    world.squash(2).json();
    let log = world
        .sh(
            "agent",
            "git fetch -q; git log --format=%s origin/main; git diff change origin/main --",
        )
        .text();
    assert_eq!(log, "change (#2)\nOpen the shop");
    assert_eq!(world.get("issues/1")["state"], "closed");
    world.squash(2).refused("not mergeable");
}

#[test]
fn a_draft_a_moved_head_and_a_conflict_do_not_merge() {
    let world = World::new();
    let old = world.open("change", "main");
    world
        .mutate(
            "agent",
            "convertPullRequestToDraft",
            r#"pullRequestId: "PR_2""#,
        )
        .json();
    world.squash(2).refused("still a draft");
    world
        .mutate(
            "agent",
            "markPullRequestReadyForReview",
            r#"pullRequestId: "PR_2""#,
        )
        .json();
    world.push("change", "change", "second", "x");
    let pinned = format!(r#"pullRequestId: "PR_2", expectedHeadOid: "{old}""#);
    let body = world
        .mutate("agent", "mergePullRequest", &pinned)
        .refused("Head branch was modified");
    assert_eq!(body["errors"][0]["type"], "UNPROCESSABLE");
    world
        .mutate("reader", "mergePullRequest", r#"pullRequestId: "PR_2""#)
        .refused("FORBIDDEN");
    world.push("main", "main", "second", "y");
    assert_eq!(world.pull(2, "mergeable")["mergeable"], "CONFLICTING");
    world.squash(2).refused("not mergeable");
    world
        .rest("agent", "PUT pulls/2/update-branch", json!({}))
        .refused("merge conflict");
}

#[test]
fn rules_need_a_writers_approval_and_the_latest_check() {
    let world = World::with_pull();
    for setting in [
        "required-approvals 1",
        "required-checks build",
        "dismiss-stale-approvals on",
    ] {
        world.control(&format!("set {setting}"));
    }
    world.review("reader", "APPROVE").json();
    world.squash(2).refused("approving review is required");
    world.review("reviewer", "APPROVE").json();
    world.push("main", "main", "other", "x");
    world
        .rest("agent", "PUT pulls/2/update-branch", json!({}))
        .json();
    assert_eq!(
        world.pull(2, "reviewDecision")["reviewDecision"],
        "REVIEW_REQUIRED"
    );
    world.review("reviewer", "APPROVE").json();
    world.squash(2).refused("is expected");
    world.control("ci change failure");
    world.squash(2).refused("is failing");
    world.control("ci change success");
    world.squash(2).json();
}

#[test]
fn the_queue_lands_in_order_and_ejects_failures() {
    let world = World::up("queue", &["--merge-queue"]);
    for (number, branch) in [(2, "first"), (3, "second"), (4, "third")] {
        world.open(branch, "main");
        enqueue(&world, number).json();
    }
    enqueue(&world, 2).refused("already in the queue");
    world
        .squash(2)
        .refused("must be made through the merge queue");
    world
        .sh("agent", "git push origin first:second --force")
        .refused("GH006");
    for outcome in ["success", "failure", "success"] {
        world.control(&format!("queue {outcome}"));
    }
    assert_eq!(
        [2, 3, 4].map(|number| ejection(&world, number)),
        ["merged", "failed_checks", "merged"]
    );
    let log = world
        .sh(
            "agent",
            "git fetch -qp; git log -2 --format=%s origin/main; git branch -rl '*queue*'",
        )
        .text();
    assert_eq!(log, "third (#4)\nfirst (#2)");
}

#[test]
fn the_queue_ejects_what_conflicts_with_an_entry_ahead() {
    let world = World::up("queue", &["--merge-queue"]);
    world.open("first", "main");
    world.open("second", "main");
    world.push("second", "second", "first", "another text");
    enqueue(&world, 2).json();
    enqueue(&world, 3).json();
    assert_eq!(ejection(&world, 3), "merge_conflict");
}

#[test]
fn automatic_ci_lands_what_is_queued() {
    let world = World::up("queue", &["--merge-queue"]);
    world.control("set auto-ci success");
    world.open("change", "main");
    enqueue(&world, 2).json();
    assert_eq!(world.pull(2, "state")["state"], "MERGED");
}
