//! An agent's questions, titles and review requests.

use serde_json::{Value, json};

use crate::support::{PullRequestPage, TestEnvironment, format_rows};

#[test]
fn question_stays_open_until_a_person_with_write_access_replies() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("a.txt");
    let page = PullRequestPage::new(&environment, &worktree);
    let list_questions = || {
        let review = worktree.run_workflow("review show").assert_success();
        review["threads"][0]["question"].clone()
    };
    for _ in 0..2 {
        let asked = worktree.run_workflow("review comment --revision rv-1 --ask --body 'Keep it?'");
        assert_eq!(asked.assert_success()["resolved"], false);
    }
    page.with_user(environment.get_user("reader"))
        .post_comment("No.");
    assert_eq!(list_questions(), "open");
    page.post_comment("Yes.");
    assert_eq!(list_questions(), "answered");
}

#[test]
fn update_retitles_and_asks_again_those_who_requested_changes() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    PullRequestPage::new(&environment, &worktree).submit_review("REQUEST_CHANGES", "Rename it.");
    let command_line = "review update --revision rv-1 --title '정책 추가' --reviewer @reviewer";
    for _ in 0..2 {
        assert_eq!(
            worktree.run_workflow(command_line).assert_success()["revision"],
            "rv-2"
        );
    }
    let pull_request = environment.get_pull_request(&worktree);
    assert_eq!(pull_request["title"], "[sk-101] 정책 추가");
    let path = format!("pulls/{}/requested_reviewers", pull_request["number"]);
    let requested = environment.get_human().call_api("GET", &path, Value::Null);
    assert_eq!(
        format_rows(&requested["users"], &["login"]),
        ["human", "reviewer"]
    );

    let updated = worktree
        .run_workflow("review update --revision rv-2 --reviewer nobody")
        .assert_success();
    assert_eq!(updated["changed"], json!(false));
    assert!(updated["warnings"][0].as_str().unwrap().contains("nobody"));
}
