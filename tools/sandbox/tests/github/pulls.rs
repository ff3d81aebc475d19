//! Opening, retargeting and closing pull requests, and what pushes do to them.

use serde_json::json;

use crate::world::World;

#[test]
fn a_bad_pull_request_is_refused_and_changes_nothing() {
    let world = World::with_pull();
    world
        .sh("agent", "git push -q origin main:empty change:other")
        .text();
    let before = world.control("state");
    let open = |account, head: &str, base: &str, title: &str, body: &str| {
        world.rest(
            account,
            "POST pulls",
            json!({"title": title, "body": body, "head": head, "base": base}),
        )
    };
    open("agent", "change", "main", "T", "")
        .refused("A pull request already exists for acme:change.");
    open("agent", "empty", "main", "T", "").refused("No commits between main and empty");
    open("agent", "other", "gone", "T", "").refused("Base ref must be a branch");
    open("agent", "other", "main", &"가".repeat(257), "")
        .refused("Title is too long (maximum is 256 characters)");
    open("agent", "other", "main", "T", &"x".repeat(65_537))
        .refused("Body is too long (maximum is 65536 characters)");
    open("reader", "other", "main", "T", "").refused("HTTP 403");
    world
        .rest("agent", "PATCH pulls/2", json!({"titel": "T"}))
        .refused("unknown field");
    world
        .rest("agent", "POST pulls/2/nonsense", json!({}))
        .refused("HTTP 404");
    assert_eq!(world.control("state"), before);
    assert_eq!(
        open(
            "agent",
            "other",
            "main",
            &"가".repeat(256),
            &"가".repeat(65_536)
        )
        .json()["number"],
        3
    );
}

#[test]
fn deleting_a_base_closes_its_children_until_it_is_restored() {
    let world = World::with_pull();
    world.open("child", "change");
    world.squash(2).json();
    world.sh("agent", "git push -q origin :change").text();
    assert_eq!(
        world.events(3),
        ["PullRequestCommit", "BaseRefDeletedEvent", "ClosedEvent"]
    );
    world
        .rest("agent", "PATCH pulls/3", json!({"base": "main"}))
        .refused("base branch of a closed pull request");
    world
        .rest("agent", "PATCH pulls/3", json!({"state": "open"}))
        .refused("The change branch has been deleted");
    world.sh("agent", "git push -q origin change").text();
    world
        .rest("agent", "PATCH pulls/3", json!({"state": "open"}))
        .json();
    assert_eq!(
        world
            .rest("agent", "PATCH pulls/3", json!({"base": "main"}))
            .json()["commits"],
        2
    );
}

#[test]
fn deleting_on_merge_retargets_children_instead() {
    let world = World::with_pull();
    world.open("child", "change");
    world.control("set delete-branch-on-merge on");
    world.squash(2).json();
    assert_eq!(
        world.pull(3, "state baseRefName"),
        json!({"state": "OPEN", "baseRefName": "main"})
    );
    assert_eq!(world.sh("agent", "git ls-remote origin change").text(), "");
}

#[test]
fn a_closed_pull_request_does_not_reopen_after_a_force_push() {
    let world = World::with_pull();
    world
        .mutate("agent", "closePullRequest", r#"pullRequestId: "PR_2""#)
        .json();
    world.push("change", "main", "other", "x");
    world
        .mutate("agent", "reopenPullRequest", r#"pullRequestId: "PR_2""#)
        .refused("force-pushed or recreated");
}

#[test]
fn a_head_that_reaches_its_base_is_merged_for_good() {
    let world = World::with_pull();
    world.open("child", "change");
    world
        .rest("agent", "PATCH pulls/2", json!({"base": "child"}))
        .refused("There are no new commits");
    world.sh("agent", "git push -q origin child:change").text();
    assert_eq!(
        world.pull(3, "state mergedBy { login }"),
        json!({"state": "MERGED", "mergedBy": {"login": "agent"}})
    );
}

#[test]
fn a_force_push_moves_reviews_and_drops_commits_from_the_timeline() {
    let world = World::with_pull();
    world.review("human", "APPROVE").json();
    let head = world.push("change", "main", "other", "x");
    assert_eq!(world.get("pulls/2/reviews")[0]["commit_id"], head);
    assert_eq!(
        world.events(2),
        [
            "PullRequestReview",
            "PullRequestCommit",
            "HeadRefForcePushedEvent"
        ]
    );
    assert!(
        world
            .sh("agent", "git ls-remote origin refs/pull/2/head")
            .text()
            .starts_with(&head)
    );
}

#[test]
fn a_lagging_head_stays_behind_and_cannot_be_merged() {
    let world = World::new();
    let old = world.open("change", "main");
    world.control("set lag-head on");
    let new = world.push("change", "change", "other", "x");
    assert_eq!(world.pull(2, "headRefOid")["headRefOid"], old);
    world.squash(2).refused("Head branch was modified");
    world.control("set lag-head off");
    assert_eq!(world.pull(2, "headRefOid")["headRefOid"], new);
}

#[test]
fn refs_changed_without_a_push_are_seen_too() {
    let world = World::with_pull();
    world
        .sh("human", "git -C ../origin.git pack-refs --all")
        .text();
    assert_eq!(world.pull(2, "state")["state"], "OPEN");
    world
        .sh(
            "human",
            "git -C ../origin.git update-ref -d refs/heads/change",
        )
        .text();
    assert_eq!(world.pull(2, "state")["state"], "CLOSED");
}

#[test]
fn pushes_that_rules_forbid_are_refused() {
    let world = World::with_pull();
    world
        .sh("agent", "git push origin main:refs/pull/2/head")
        .refused("hidden ref");
    world
        .sh("reader", "git push origin change:other")
        .refused("denied to reader");
    world.control("set required-approvals 1");
    world
        .sh("agent", "git push origin change:main")
        .refused("through a pull request");
    world.control("set forbid-force-push on");
    world.push("change", "change", "other", "x");
    world
        .sh(
            "agent",
            "git commit -q --amend -m again; git push -f origin change",
        )
        .refused("Cannot force-push");
}

#[test]
fn members_of_a_native_stack_refuse_merges_and_new_bases() {
    let world = World::with_pull();
    world.open("child", "change");
    world.control("set native-stack 2,3");
    world.squash(2).refused("part of a stack");
    world
        .rest("agent", "PATCH pulls/3", json!({"base": "main"}))
        .refused("part of a stack");
}
