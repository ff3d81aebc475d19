//! What is an approval, and all that is not.

use serde_json::{Value, json};

use super::{create_approved_pull_request, create_ready_pull_request, run_advance};
use crate::support::{PullRequestPage, TestEnvironment, TestUser, assert_contains, format_rows};

fn get_approval(worktree: &TestUser) -> Value {
    worktree.get_status()["approval"]["state"].take()
}

/// Builds the marker that `gate approve` would write for the change as it stands on trunk.
fn build_approval_marker(
    environment: &TestEnvironment,
    worktree: &TestUser,
    page: &PullRequestPage,
) -> String {
    let (base, head) = (
        environment.run_origin_git("rev-parse main"),
        environment.run_origin_git(&format!("rev-parse {}", worktree.get_branch())),
    );
    let facts = json!({ "pull": page.number, "parent": "main", "base": base, "head": head, "risk": "normal" });
    format!("<!-- workflow:approval {facts} -->\nApproved.")
}

/// Replaces a branch by one commit on `base`, from a separate clone. Returns the commit.
fn rewrite_branch(
    environment: &TestEnvironment,
    branch: &str,
    base: &str,
    files: &[(&str, &str)],
) -> String {
    let other_clone = environment.get_user_in_clone("machine", "by-hand");
    other_clone.run_git("fetch -q origin");
    other_clone.run_git(&format!("checkout -q -f --detach {base}"));
    files
        .iter()
        .for_each(|(path, content)| other_clone.write_file(path, content));
    other_clone.run_git("add -A");
    other_clone.run_git("commit -q -m Rewritten");
    other_clone.run_git(&format!("push -q -f origin HEAD:refs/heads/{branch}"));
    other_clone.run_git("rev-parse HEAD")
}

/// Rewrites the record of the SubTask `id`, as anyone with push access can.
fn forge_record(environment: &TestEnvironment, id: &str, edit: impl FnOnce(&mut Value)) {
    let (other_clone, name) = (
        environment.get_user_in_clone("machine", "by-hand"),
        format!("refs/workflow/subtasks/{id}"),
    );
    other_clone.run_git(&format!("fetch -q origin {name}"));
    let mut record: Value =
        serde_json::from_str(&other_clone.run_git("log -1 --format=%B FETCH_HEAD")).unwrap();
    edit(&mut record);
    other_clone.write_file(".git/record", record.to_string());
    let forged = other_clone.run_git("commit-tree -p FETCH_HEAD -F .git/record FETCH_HEAD^{tree}");
    other_clone.run_git(&format!("push -q origin {forged}:{name}"));
}

#[test]
fn no_text_given_to_an_agents_command_is_an_approval() {
    let environment = TestEnvironment::with_flags(&["--shared-account"]);
    let (worktree, page) = create_ready_pull_request(&environment, "policy.txt", None);
    environment.report_ci(&worktree, "success");
    let approval_marker = build_approval_marker(&environment, &worktree, &page);
    let post = |line: &str| {
        worktree
            .run_workflow_with_input(
                &format!("review {line} --revision rv-1 --body-file -"),
                &approval_marker,
            )
            .assert_success()
    };
    for place in ["", "--path policy.txt --line 1"] {
        let thread = post(&format!("comment --level A {place}"))["thread"].take();
        post(&format!("reply --thread {thread}"));
    }
    worktree.run_workflow("check").assert_success();
    post("update");
    worktree
        .run_workflow("gate approve")
        .assert_failure("HUMAN_REQUIRED");
    worktree
        .with_terminal_input("y")
        .run_workflow("gate approve")
        .assert_failure("HUMAN_REQUIRED");
    assert_eq!(
        (run_advance(&worktree), get_approval(&worktree)),
        (vec![], json!("none"))
    );

    // The text itself is sound: as the person's own review it counts, until anyone edits it.
    let review = page.submit_review("COMMENT", &approval_marker);
    assert_eq!(get_approval(&worktree), "approved");
    page.call_api(
        "PUT",
        &format!("/reviews/{}", review["id"]),
        json!({ "body": format!("{approval_marker} Edited.") }),
    );
    assert_eq!(
        (run_advance(&worktree), get_approval(&worktree)),
        (vec![], json!("outdated"))
    );
}

#[test]
fn only_a_person_with_write_access_decides() {
    let environment = TestEnvironment::new();
    environment.push_policy("agents = [\"machine\"]\n");
    let worktree = environment.create_draft("policy.txt");
    environment.report_ci(&worktree, "success");
    let page = PullRequestPage::new(&environment, &worktree);
    let approval_marker = build_approval_marker(&environment, &worktree, &page);
    page.with_user(environment.get_user("machine")).mark_ready();
    for name in ["reader", "runner", "machine"] {
        page.with_user(environment.get_user(name))
            .submit_review("APPROVE", &approval_marker);
        environment
            .get_user(name)
            .without_env("WORKFLOW_AGENT")
            .with_terminal_input("y")
            .run_workflow("gate ready sk-101")
            .assert_failure("HUMAN_REQUIRED");
    }
    page.with_user(environment.get_agent())
        .submit_review("COMMENT", &approval_marker);
    assert_eq!(
        (
            run_advance(&worktree),
            worktree.get_status()["blocked_by"].take()
        ),
        (vec![], json!(["human_ready", "human_approval"]))
    );

    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    let dismissed = page.submit_approval();
    page.call_api(
        "PUT",
        &format!("/reviews/{}/dismissals", dismissed["id"]),
        json!({ "message": "Too soon." }),
    );
    assert_eq!(get_approval(&worktree), "outdated");
    let reviewer = page.with_user(environment.get_user("reviewer"));
    reviewer.submit_review("REQUEST_CHANGES", "Not like this.");
    page.post_line_comment("policy.txt", "Why?");
    page.with_user(environment.get_user("machine"))
        .resolve_last_thread();
    let decided = environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    assert_eq!(
        decided["blocked_by"],
        json!(["unresolved_threads", "changes_requested"])
    );

    reviewer.submit_approval();
    page.call_api("GET", "/comments", Value::Null)
        .as_array()
        .unwrap()
        .iter()
        .for_each(|comment| {
            page.user.call_api(
                "DELETE",
                &format!("pulls/comments/{}", comment["id"]),
                Value::Null,
            );
        });
    assert_eq!(
        run_advance(&environment.get_user_in_clone("runner", "ci"))[0],
        "merged sk-101"
    );
    let trail = environment
        .get_user_in_clone("reader", "auditor")
        .run_workflow("admin audit sk-101")
        .assert_success()["events"]
        .take();
    assert_eq!(
        format_rows(&trail, &["event", "by"]),
        [
            "checked null",
            "ready human",
            "approved human",
            "merged null"
        ]
    );
    assert_eq!(
        trail[3]["commit"],
        environment.run_origin_git("rev-parse main")
    );
    assert_contains(&trail[3]["detail"], "approved by human, reviewer");
}

#[test]
fn an_approval_in_githubs_pages_survives_an_identical_restack_and_nothing_else() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_approved_pull_request(&environment, "policy.txt", None);
    for news in ["one.txt", "two.txt"] {
        environment.push_files("main", &[(news, "news\n")]);
        assert_eq!(run_advance(&environment.get_agent()), ["restacked sk-101"]);
    }
    assert_eq!(
        environment
            .get_user_in_clone("agent", "other")
            .run_workflow("status --subtask sk-101")
            .assert_success()["state"],
        "APPROVED"
    );

    // GitHub moves the review to the new head.
    let spaced = rewrite_branch(
        &environment,
        &worktree.get_branch(),
        "origin/main",
        &[("policy.txt", "first \n")],
    );
    assert_eq!(
        page.call_api("GET", "/reviews", Value::Null)[0]["commit_id"],
        spaced
    );
    environment.report_ci(&worktree, "success");
    assert_eq!(
        (run_advance(&worktree), get_approval(&worktree)),
        (vec![], json!("outdated"))
    );

    // A head that was on the branch before the review and after it, but not during it.
    let unseen = environment.push_files(&worktree.get_branch(), &[("unseen.txt", "unseen\n")]);
    let other_clone = environment.get_user_in_clone("machine", "by-hand");
    other_clone.run_git(&format!(
        "push -q -f origin {spaced}:refs/heads/{}",
        worktree.get_branch()
    ));
    page.submit_approval();
    assert_eq!(get_approval(&worktree), "approved");
    other_clone.run_git(&format!(
        "push -q origin {unseen}:refs/heads/{}",
        worktree.get_branch()
    ));
    assert_eq!(get_approval(&worktree), "outdated");
    rewrite_branch(
        &environment,
        &worktree.get_branch(),
        "origin/main",
        &[("policy.txt", "first \n"), ("unseen.txt", "unseen\n")],
    );
    environment.report_ci(&worktree, "success");
    assert_eq!(
        (run_advance(&worktree), get_approval(&worktree)),
        (vec![], json!("outdated"))
    );
}

#[test]
fn an_approval_of_a_child_covers_nothing_of_its_parent() {
    let environment = TestEnvironment::new();
    let parent = environment.create_draft("parent.txt");
    let clean = environment.run_origin_git("rev-parse feature/sk-101");
    environment.push_files(
        &parent.get_branch(),
        &[("unseen.txt", "never in the child's diff\n")],
    );
    let (child, page) = create_approved_pull_request(&environment, "child.txt", Some(&parent));
    assert_eq!(get_approval(&child), "approved");
    environment
        .get_user_in_clone("machine", "by-hand")
        .run_git(&format!(
            "push -q -f origin {clean}:refs/heads/feature/sk-101"
        ));
    let files = [
        ("child.txt", "first\n"),
        ("unseen.txt", "never in the child's diff\n"),
    ];
    rewrite_branch(&environment, &child.get_branch(), &clean, &files);
    assert_eq!(get_approval(&child), "outdated");
    rewrite_branch(&environment, &child.get_branch(), &clean, &files[..1]);
    assert_eq!(get_approval(&child), "approved");

    page.with_user(environment.get_user("reviewer"))
        .submit_approval();
    environment
        .get_human()
        .run_workflow("gate approve sk-102")
        .assert_success();
    child.run_workflow("sync").assert_success();
    child.run_workflow("stack --clear").assert_success();
    environment.set_option("auto-ci", "success");
    assert_eq!(get_approval(&child), "outdated");
    // Nor does the former parent's landing bring it back.
    PullRequestPage::new(&environment, &parent).mark_ready();
    PullRequestPage::new(&environment, &parent).submit_approval();
    environment.report_ci(&parent, "success");
    environment.report_ci(&child, "success");
    run_advance(&environment.get_agent());
    assert!(environment.is_on_trunk("parent.txt") && !environment.is_on_trunk("child.txt"));
}

fn assert_forged_record_merges_nothing_unapproved(environment: &TestEnvironment) {
    let (worktree, _) = create_ready_pull_request(environment, "policy.txt", None);
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    environment.set_option("auto-ci", "success");
    let hidden = rewrite_branch(
        environment,
        "hidden",
        "origin/main",
        &[("unseen.txt", "unseen\n")],
    );
    let head = rewrite_branch(
        environment,
        &worktree.get_branch(),
        &hidden,
        &[("policy.txt", "first\n")],
    );
    let trunk = environment.run_origin_git("rev-parse main");
    for base in [&trunk, &hidden] {
        forge_record(environment, "sk-101", |record| {
            record["published"] = json!({ "base": base, "head": head })
        });
        run_advance(&environment.get_agent());
        assert_eq!(environment.run_origin_git("rev-parse main"), trunk);
    }
    // With the hidden commit as its base the change is the approved one, and that alone lands.
    run_advance(&environment.get_agent());
    assert_eq!(
        environment.run_origin_git(&format!("diff --name-only {trunk} main")),
        "policy.txt"
    );
}

#[test]
fn a_forged_record_merges_nothing_unapproved_through_our_queue() {
    assert_forged_record_merges_nothing_unapproved(&TestEnvironment::new());
}

#[test]
fn a_forged_record_merges_nothing_unapproved_through_githubs_queue() {
    assert_forged_record_merges_nothing_unapproved(&TestEnvironment::with_flags(&[
        "--merge-queue",
    ]));
}
