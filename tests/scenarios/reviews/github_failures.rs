//! Rate limits, outages, lag and other users' actions on GitHub.

mod api_budget;
mod server_errors;

use serde_json::{Value, json};

use super::{create_approved_pull_request, run_advance};
use crate::support::{PullRequestPage, TestEnvironment, assert_contains, format_rows};

#[test]
fn no_comment_or_reply_is_posted_twice() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    for (place, kinds) in [
        ("", ["502-after", "drop-before"]),
        ("--path policy.txt", ["502-before", "drop-after"]),
    ] {
        environment.inject_fault(kinds[0], "/comments");
        let comment = format!("review comment --revision rv-1 --level R --body No. {place}");
        let thread = worktree.run_workflow(&comment).assert_success()["thread"].take();
        assert_eq!(
            worktree.run_workflow(&comment).assert_success()["thread"],
            thread
        );
        environment.inject_fault(kinds[1], "/comments");
        worktree
            .run_workflow(&format!(
                "review reply --revision rv-1 --thread {thread} --body Yes."
            ))
            .assert_success();
        environment.inject_fault(kinds[0], "mutation");
        worktree
            .run_workflow(&format!("review resolve --revision rv-1 --thread {thread}"))
            .assert_success();
    }
    let threads = worktree
        .run_workflow("review show --threads all")
        .assert_success()["threads"]
        .take();
    assert_eq!(format_rows(&threads, &["resolved"]), ["true", "true"]);
    for thread in threads.as_array().unwrap() {
        assert_eq!(
            format_rows(&thread["comments"], &["body"]),
            ["[Agent] [R] No.", "[Agent] Yes."]
        );
    }
}

#[test]
fn no_decision_or_merge_happens_twice() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    let (page, trunk) = (
        PullRequestPage::new(&environment, &worktree),
        environment.run_origin_git("rev-parse main"),
    );
    environment.report_ci(&worktree, "success");
    for operation in ["MarkReady", "AddReview", "MergePull"] {
        environment.inject_fault("502-after", operation);
    }
    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["state"],
        "MERGED"
    );
    assert_eq!(
        format_rows(&page.call_api("GET", "/reviews", Value::Null), &["state"]),
        ["APPROVED"]
    );
    assert_eq!(environment.run_origin_git("rev-parse main^"), trunk);

    let (next, _) = create_approved_pull_request(&environment, "next.txt", None);
    environment.report_ci(&next, "success");
    assert_eq!(
        run_advance(&environment.get_user_in_clone("runner", "ci"))[0],
        "merged sk-102",
        "the merge lease is released"
    );
}

#[test]
fn limits_gaps_and_lag_are_named_and_land_nothing() {
    let environment = TestEnvironment::new();
    let ((worktree, page), runner) = (
        create_approved_pull_request(&environment, "policy.txt", None),
        environment.get_user_in_clone("runner", "ci"),
    );
    environment.report_ci(&worktree, "success");
    for kind in ["rate-limit", "secondary-limit"] {
        environment.inject_fault(kind, "Pulls");
        let limited = worktree
            .run_workflow("review show")
            .assert_failure("RATE_LIMITED");
        assert!(
            limited["retry_at"]
                .as_str()
                .unwrap()
                .parse::<jiff::Timestamp>()
                .is_ok()
        );
        assert_eq!(limited["next"], json!(["retry"]));
    }
    environment.inject_fault("rate-limit", "Pulls");
    let local = worktree.get_status();
    assert_eq!(
        format_rows(&json!([local]), &["state", "branch", "threads"]),
        ["UNKNOWN feature/sk-101 null"]
    );
    assert!(local["retry_at"].is_string());

    for field in [
        "reviewThreads",
        "reviews",
        "timelineItems",
        "reviewDecision",
        "statusCheckRollup",
        "rules",
        "author",
    ] {
        environment.run_sandbox("fault", &["partial", "--field", field, "--times", "9"]);
        let _ = runner.run_workflow("admin advance");
        assert!(
            !environment.is_on_trunk("policy.txt"),
            "it landed without its {field}"
        );
        environment.run_sandbox("fault", &["clear"]);
    }
    environment.run_sandbox("fault", &["partial", "--field", "reviews"]);
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_failure("GITHUB_UNAVAILABLE");

    environment.set_option("native-stack", &format!("{},99", page.number));
    assert_contains(
        &runner.run_workflow("admin advance").assert_success()["actions"][0]["detail"],
        "unstack",
    );
    environment.set_option("native-stack", "off");

    environment.set_option("lag-head", "on");
    worktree.write_file("policy.txt", "second\n");
    worktree.update_review();
    assert_eq!(
        (
            run_advance(&runner),
            worktree.get_status()["blocked_by"].take()
        ),
        (vec![], json!(["ci_pending", "human_approval"]))
    );
    let comment = "review comment --revision rv-2 --level A --path policy.txt --line 1 --body Nit.";
    assert_eq!(
        worktree
            .run_workflow(comment)
            .assert_failure("GITHUB_UNAVAILABLE")["next"],
        json!(["retry"])
    );
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    environment.set_option("lag-head", "off");
    environment.report_ci(&worktree, "success");
    run_advance(&runner);
    assert_eq!(environment.run_origin_git("show main:policy.txt"), "second");
}

#[test]
fn a_persons_pending_review_is_neither_shown_nor_sent() {
    let environment = TestEnvironment::with_flags(&["--shared-account"]);
    let worktree = environment.create_ready_subtask("policy.txt");
    let page = PullRequestPage::new(&environment, &worktree);
    let thread = page.post_line_comment("policy.txt", "Why?")["id"].take();
    let unsent = json!({ "body": "Unsent.", "comments": [{ "path": "policy.txt", "line": 1, "body": "Unsent." }] });
    page.call_api("POST", "/reviews", unsent);
    let before = environment.get_remote_state();
    assert_eq!(
        format_rows(
            &worktree.run_workflow("review show").assert_success()["threads"],
            &["id"]
        ),
        [format!("thread-{thread}")]
    );
    let reply = worktree.run_workflow(&format!(
        "review reply --revision rv-1 --thread thread-{thread} --body Because."
    ));
    assert_eq!(
        reply.assert_failure("STATE_CONFLICT")["next"],
        json!(["ask_human", "retry"])
    );
    assert_contains(
        &environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_failure("STATE_CONFLICT")["message"],
        "unsent review",
    );
    assert_eq!(environment.get_remote_state(), before);
}

#[test]
fn a_review_completes_on_an_enterprise_host() {
    let environment = TestEnvironment::new();
    environment.set_option("host", "git.example.com");
    let worktree = environment.create_ready_subtask("policy.txt");
    worktree
        .run_workflow("review comment --revision rv-1 --level A --path policy.txt --body Nit.")
        .assert_success();
    let decided = environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    assert_contains(&decided["review"]["url"], "https://git.example.com/");
    assert!(environment.is_on_trunk("policy.txt"));
}
