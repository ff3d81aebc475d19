//! Reviews, threads and comments.

use serde_json::{Value, json};

use crate::world::{Outcome, World};

fn comment_on(world: &World, account: &str, path: &str, line: u64) -> Outcome {
    let head = world.get("pulls/2")["head"]["sha"].take();
    world.rest(
        account,
        "POST pulls/2/comments",
        json!({"body": "Why?", "commit_id": head, "path": path, "line": line}),
    )
}

fn threads(world: &World, fields: &str) -> Value {
    world.pull(
        2,
        &format!("reviewThreads(first: 100) {{ nodes {{ {fields} }} }}"),
    )["reviewThreads"]["nodes"]
        .take()
}

#[test]
fn an_author_can_only_comment() {
    let world = World::with_pull();
    world
        .review("agent", "APPROVE")
        .refused("Can not approve your own pull request");
    world
        .review("agent", "REQUEST_CHANGES")
        .refused("Can not request changes on your own pull request");
    assert_eq!(
        world.review("agent", "COMMENT").json()["state"],
        "COMMENTED"
    );
}

#[test]
fn a_shared_account_makes_the_person_the_author() {
    let world = World::up("shared", &["--shared-account"]);
    world.open("change", "main");
    world
        .review("human", "APPROVE")
        .refused("Can not approve your own pull request");
}

#[test]
fn an_opinion_outlasts_a_comment_but_not_a_dismissal() {
    let world = World::with_pull();
    let id = world.review("reviewer", "APPROVE").json()["id"].take();
    world.review("reviewer", "COMMENT").json();
    let fields = "reviewDecision opinions: latestOpinionatedReviews(first: 9) { nodes { state } }";
    assert_eq!(
        world.pull(2, fields),
        json!({"reviewDecision": null, "opinions": {"nodes": [{"state": "APPROVED"}]}})
    );
    world
        .rest(
            "human",
            &format!("PUT pulls/2/reviews/{id}/dismissals"),
            json!({"message": "Stale."}),
        )
        .json();
    assert_eq!(world.pull(2, fields)["opinions"]["nodes"], json!([]));
}

#[test]
fn a_thread_needs_a_line_of_the_diff_and_is_outdated_when_that_changes() {
    let world = World::with_pull();
    comment_on(&world, "human", "change", 11).refused("must be part of the diff");
    comment_on(&world, "human", "README.md", 1).refused("could not be resolved");
    world
        .rest(
            "human",
            "POST pulls/2/comments",
            json!({"body": "?", "path": "change", "line": 1}),
        )
        .refused("commit_id");
    comment_on(&world, "human", "change", 2).json();
    comment_on(&world, "human", "change", 9).json();
    world.push(
        "change",
        "change",
        "change",
        "1\ntwo\nand a half\n3\n4\n5\n6\n7\n8\n9\n10\n",
    );
    assert_eq!(
        threads(&world, "line originalLine isOutdated"),
        json!([
            {"line": null, "originalLine": 2, "isOutdated": true},
            {"line": 10, "originalLine": 9, "isOutdated": false},
        ])
    );
    assert_eq!(world.get("pulls/2/reviews").as_array().unwrap().len(), 2);
}

#[test]
fn a_pending_review_blocks_rest_replies_and_swallows_graphql_ones() {
    let world = World::with_pull();
    let first = comment_on(&world, "reviewer", "change", 1).json()["id"].take();
    let pending = world
        .rest("human", "POST pulls/2/reviews", json!({}))
        .json()["id"]
        .take();
    let replies = format!("POST pulls/2/comments/{first}/replies");
    world
        .rest("human", &replies, json!({"body": "So."}))
        .refused("only have one pending review");
    world
        .review("human", "APPROVE")
        .refused("only have one pending review");
    let input = format!(
        r#"pullRequestReviewThreadId: {}, body: "So.""#,
        threads(&world, "id")[0]["id"]
    );
    world
        .mutate("human", "addPullRequestReviewThreadReply", &input)
        .json();
    let visible_to_agent =
        || threads(&world, "comments { totalCount }")[0]["comments"]["totalCount"].take();
    assert_eq!(visible_to_agent(), 1);
    world
        .rest(
            "human",
            &format!("POST pulls/2/reviews/{pending}/events"),
            json!({"event": "COMMENT"}),
        )
        .json();
    assert_eq!(visible_to_agent(), 2);
}

#[test]
fn any_writer_can_resolve_a_persons_thread() {
    let world = World::with_pull();
    world.control("threads 2 1");
    let input = format!("threadId: {}", threads(&world, "id")[0]["id"]);
    world
        .mutate("reader", "resolveReviewThread", &input)
        .refused("correct permissions");
    world.mutate("agent", "resolveReviewThread", &input).json();
    assert_eq!(
        threads(&world, "resolvedBy { login }")[0]["resolvedBy"]["login"],
        "agent[bot]"
    );
}

#[test]
fn editing_and_hiding_a_comment_leave_traces() {
    let world = World::with_pull();
    let comment = world
        .rest("human", "POST issues/2/comments", json!({"body": "Mine."}))
        .json();
    let edit = format!("PATCH issues/comments/{}", comment["id"]);
    world
        .rest("reader", &edit, json!({"body": "Not yours."}))
        .refused("HTTP 403");
    world.rest("agent", &edit, json!({"body": "Ours."})).json();
    world
        .mutate(
            "agent",
            "minimizeComment",
            &format!("subjectId: {}, classifier: RESOLVED", comment["node_id"]),
        )
        .json();
    let seen = world.pull(
        2,
        "comments(first: 1) { nodes { author { login } editor { login } minimizedReason } }",
    );
    assert_eq!(
        seen["comments"]["nodes"][0],
        json!({"author": {"login": "human"}, "editor": {"login": "agent"}, "minimizedReason": "resolved"})
    );
}
