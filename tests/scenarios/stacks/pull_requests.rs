//! The pull request's side of publishing and restacking.

use serde_json::{Value, json};

use crate::support::TestEnvironment;

#[test]
fn a_child_that_closed_with_its_parents_branch_is_reopened() {
    let environment = TestEnvironment::with_auto_ci();
    let parent = environment.create_draft("parent.txt");
    let child = environment.create_child_draft(&parent, "child.txt");
    environment.squash_on_github(&parent);
    environment
        .get_user("human")
        .call_api("DELETE", "git/refs/heads/feature/sk-101", Value::Null);
    assert_eq!(environment.get_pull_request(&child)["state"], "closed");
    assert_eq!(child.get_status()["next"][0]["command"], "sync");
    assert_eq!(child.run_sync()["state"], "DRAFT");
    assert_eq!(
        (
            &environment.get_pull_request(&child)["base"]["ref"],
            environment.list_pull_request_files(&child)
        ),
        (&json!("main"), "child.txt".into())
    );
}

#[test]
fn a_child_merged_into_its_landed_parents_branch_is_not_taken_for_landed() {
    let environment = TestEnvironment::with_auto_ci();
    let parent = environment.create_draft("parent.txt");
    let child = environment.create_child_draft(&parent, "child.txt");
    environment.squash_on_github(&parent);
    environment.squash_on_github(&child);
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert_eq!(
        child.get_status()["blocked_by"],
        json!(["merged_elsewhere"])
    );
    let again = environment
        .get_agent()
        .start_subtask_with_flags("Once more", "--carry sk-102");
    assert_eq!(again.run_git("status --porcelain"), "?? child.txt");
}

#[test]
fn a_queued_change_is_not_rewritten() {
    let environment = TestEnvironment::with_flags(&["--merge-queue"]);
    let worktree = environment.create_ready_subtask("policy.txt");
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["state"],
        "QUEUED"
    );
    environment.push_files("main", &[("news.txt", "news\n")]);
    let head = environment.run_origin_git("rev-parse feature/sk-101");
    worktree.write_file("policy.txt", "second\n");
    worktree.run_workflow("check").assert_success();
    assert_eq!(worktree.run_sync()["state"], "QUEUED");
    worktree
        .run_workflow("stack --clear")
        .assert_failure("STATE_CONFLICT");
    worktree
        .run_workflow("review update --revision rv-1")
        .assert_failure("STATE_CONFLICT");
    assert_eq!(environment.run_origin_git("rev-parse feature/sk-101"), head);
    environment.run_sandbox("queue", &["failure"]);
    assert_eq!(
        worktree.get_status()["blocked_by"],
        json!(["queue_ejected"])
    );
}

#[test]
fn sync_says_what_became_of_the_approval() {
    for (dismissing, effect) in [("off", "kept"), ("on", "lost")] {
        let environment = TestEnvironment::new();
        environment.set_option("dismiss-stale-approvals", dismissing);
        let parent = environment.create_ready_subtask("parent.txt");
        let child = environment.create_child_draft(&parent, "child.txt");
        environment
            .get_human()
            .run_workflow("gate ready sk-102")
            .assert_success();
        environment
            .get_human()
            .run_workflow("gate approve sk-102")
            .assert_success();
        environment.squash_on_github(&parent);
        assert_eq!(child.run_sync()["approval_effect"], effect);
        if effect == "kept" {
            environment.create_draft("other.txt");
            assert_eq!(
                child
                    .run_workflow("stack --requires sk-103")
                    .assert_success()["approval_effect"],
                "lost"
            );
        }
    }
}

#[test]
fn updates_append_so_they_work_where_force_pushes_are_forbidden() {
    let environment = TestEnvironment::new();
    environment.set_option("forbid-force-push", "on");
    environment
        .get_agent()
        .run_git("config push.default upstream");
    let worktree = environment.create_draft("policy.txt");
    let trunk = environment.push_files("main", &[("news.txt", "news\n")]);
    worktree.write_file("policy.txt", "second\n");
    worktree.update_review();
    assert_eq!(
        worktree.run_git("for-each-ref --format=%(upstream) refs/heads/feature"),
        ""
    );
    let before = (
        environment.get_remote_state(),
        worktree.get_checkout_state(),
    );
    worktree
        .run_workflow("sync")
        .assert_failure("PUSH_REJECTED");
    assert_eq!(
        (
            environment.get_remote_state(),
            worktree.get_checkout_state()
        ),
        before
    );
    environment.update_branch_on_github(&worktree, "main");
    worktree.run_sync();
    assert_eq!(
        (
            worktree.read_file("news.txt"),
            environment.run_origin_git("rev-parse main")
        ),
        ("news\n".into(), trunk)
    );
}

#[test]
fn a_repeated_open_adopts_its_pull_request_and_a_persons_text_survives() {
    let environment = TestEnvironment::new();
    let (parent, worktree) = (
        environment.create_draft("parent.txt"),
        environment.get_agent().start_subtask("A change"),
    );
    worktree.write_file("policy.txt", "first\n");
    worktree.write_file("pr.md", "Why.\n");
    worktree.run_workflow("check").assert_success();
    environment.run_sandbox("fault", &["502-after", "--match", "createPullRequest"]);
    drop(worktree.run_workflow("review open --body-file pr.md --risk normal"));
    assert_eq!(
        worktree
            .run_workflow("review open --body-file pr.md --risk normal")
            .assert_success()["revision"],
        "rv-1"
    );
    let person = environment.get_user("human");
    assert_eq!(
        person
            .call_api("GET", "pulls?state=all", Value::Null)
            .as_array()
            .unwrap()
            .len(),
        2
    );

    let pull = environment.get_pull_request(&worktree);
    let body = pull["body"]
        .as_str()
        .unwrap()
        .replace("Why.", "A person's words.");
    person.call_api(
        "PATCH",
        &format!("pulls/{}", pull["number"]),
        json!({ "title": "A person's title", "body": body }),
    );
    worktree
        .run_workflow("review update --revision rv-1 --body-file pr.md")
        .assert_failure("STATE_CONFLICT");
    worktree
        .run_workflow(&format!("stack --requires {}", parent.get_subtask_id()))
        .assert_success();
    worktree.write_file("policy.txt", "second\n");
    worktree.update_review();
    let pull = environment.get_pull_request(&worktree);
    let body = pull["body"].as_str().unwrap();
    assert!(
        pull["title"] == "A person's title"
            && body.starts_with("A person's words.")
            && body.contains("sk-101")
    );
}
