//! From `start` to a squash commit on trunk.

use serde_json::json;

use crate::support::TestEnvironment;

fn run_full_lifecycle(environment: &TestEnvironment) {
    let main = environment.get_agent();
    main.write_file("scratch.txt", "a person's own work\n");
    let main_before = main.get_checkout_state();

    let worktree = main.start_subtask("Add a policy");
    worktree.write_file("policy.txt", "first\n");
    worktree.write_file("pr.md", "Why and how.\n");
    assert_eq!(
        worktree.run_workflow("check").assert_success()["next"],
        json!(["review open --body-file pr.md --risk normal"])
    );
    let opened = worktree
        .run_workflow("review open --body-file pr.md --risk normal")
        .assert_success();
    assert_eq!(
        (&opened["state"], &opened["revision"], &opened["left_out"]),
        (&json!("DRAFT"), &json!("rv-1"), &json!(["pr.md"]))
    );
    let pull = environment.get_pull_request(&worktree);
    assert_eq!(
        (&pull["title"], &pull["draft"]),
        (&json!("[sk-101] Add a policy"), &json!(true))
    );
    assert_eq!(pull["labels"][0]["name"], "risk:normal");
    assert!(
        pull["body"]
            .as_str()
            .unwrap()
            .starts_with("Why and how.\n\n<!-- workflow:begin -->")
    );

    worktree.write_file("policy.txt", "second\n");
    assert_eq!(
        worktree.run_workflow("check").assert_success()["next"],
        json!(["review update --revision rv-1"])
    );
    assert_eq!(
        worktree
            .run_workflow("review update --revision rv-1")
            .assert_success()["revision"],
        "rv-2"
    );
    let shown = worktree.run_workflow("review show --diff").assert_success();
    assert_eq!(shown["body"], "Why and how.");
    assert!(
        shown["diff"]
            .as_str()
            .unwrap()
            .ends_with("@@ -0,0 +1 @@\n+second\n")
    );

    environment.report_ci(&worktree, "success");
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate ready sk-101")
            .assert_success()["state"],
        "REVIEW"
    );
    let trunk_before = environment.run_origin_git("rev-parse main");
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["state"],
        "MERGED"
    );

    assert_eq!(
        environment.run_origin_git("log -1 --format=%P%n%s main"),
        format!("{trunk_before}\n[sk-101] Add a policy")
    );
    assert_eq!(
        environment.run_origin_git("diff --name-only main^ main"),
        "policy.txt"
    );
    assert_eq!(
        environment.run_origin_git("for-each-ref refs/heads/feature refs/workflow/subtasks"),
        ""
    );
    assert!(!worktree.directory.exists());
    assert_eq!(
        main.read_file("../repo.worktrees/.kept/sk-101/pr.md"),
        "Why and how.\n"
    );
    assert_eq!(main.get_checkout_state(), main_before);
    let status = environment
        .get_user_in_clone("agent", "other")
        .run_workflow("status --subtask sk-101")
        .assert_success();
    assert_eq!(
        (&status["state"], &status["merged_as"]),
        (
            &json!("MERGED"),
            &json!(environment.run_origin_git("rev-parse main"))
        )
    );
}

#[test]
fn a_change_reaches_trunk_with_separate_accounts() {
    run_full_lifecycle(&TestEnvironment::new());
}

#[test]
fn a_change_reaches_trunk_with_one_shared_account() {
    run_full_lifecycle(&TestEnvironment::with_flags(&["--shared-account"]));
}

#[test]
fn start_begins_at_the_remote_trunk_and_repeats_harmlessly() {
    let environment = TestEnvironment::new();
    let tip = environment.push_files("main", &[("news.txt", "news\n")]);
    let worktree = environment.get_agent().start_subtask("A change");
    assert_eq!(worktree.run_git("rev-parse HEAD"), tip);
    worktree.write_file("policy.txt", "unpublished\n");
    let before = environment.get_remote_state();
    assert_eq!(
        environment.get_agent().start_subtask("A change").directory,
        worktree.directory
    );
    assert_eq!(worktree.read_file("policy.txt"), "unpublished\n");
    assert_eq!(environment.get_remote_state(), before);
}

#[test]
fn clones_that_start_at_once_get_different_ids() {
    let environment = TestEnvironment::new();
    let agents: Vec<_> = ["a", "b", "c"]
        .iter()
        .flat_map(|clone| {
            [
                environment.get_user_in_clone("agent", clone),
                environment.get_user_in_clone("agent", clone),
            ]
        })
        .collect();
    let mut ids: Vec<String> = std::thread::scope(|scope| {
        let start = |(index, agent): (usize, _)| {
            scope.spawn(move || {
                crate::support::TestUser::start_subtask(agent, &format!("Change {index}"))
            })
        };
        let running: Vec<_> = agents.iter().enumerate().map(start).collect();
        running
            .into_iter()
            .map(|thread| thread.join().unwrap().get_subtask_id().to_owned())
            .collect()
    });
    ids.sort();
    assert_eq!(
        ids,
        ["sk-101", "sk-102", "sk-103", "sk-104", "sk-105", "sk-106"]
    );
}

#[test]
fn resume_takes_a_subtask_over_from_another_clone() {
    let environment = TestEnvironment::new();
    let (worktree, other) = (
        environment.create_draft("policy.txt"),
        environment.get_user_in_clone("agent", "other"),
    );
    let refused = other
        .run_workflow("start --task TASK-42 --type feature --title 'Add policy.txt'")
        .assert_failure("STATE_CONFLICT");
    assert_eq!(refused["next"], json!(["start --resume sk-101"]));
    let resumed = other.with_directory(
        other.run_workflow("start --resume sk-101").assert_success()["workspace"]["path"]
            .as_str()
            .unwrap(),
    );
    assert_eq!(resumed.read_file("policy.txt"), "first\n");
    resumed.write_file("policy.txt", "second\n");
    assert_eq!(resumed.update_review()["revision"], "rv-2");
    worktree.write_file("policy.txt", "from the old clone\n");
    assert_eq!(
        worktree
            .run_workflow("sync")
            .assert_failure("STATE_CONFLICT")["next"],
        json!(["start --resume sk-101"])
    );
}

#[test]
fn resume_rebuilds_a_worktree_that_is_gone() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    std::fs::remove_dir_all(&worktree.directory).unwrap();
    assert_eq!(
        environment
            .get_agent()
            .run_workflow("status --subtask sk-101")
            .assert_success()["next"][0]["command"],
        "start --resume sk-101"
    );
    assert_eq!(
        environment
            .get_agent()
            .run_workflow("start --resume sk-101")
            .assert_success()["state"],
        "DRAFT"
    );
    assert_eq!(
        (
            worktree.read_file("policy.txt"),
            worktree.run_git("status --porcelain")
        ),
        ("first\n".into(), String::new())
    );
}

#[test]
fn only_the_checked_tree_is_published() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("policy.txt", "checked\n");
    worktree.write_file("notes.md", "Why.\n");
    worktree
        .run_workflow("review open --body-file notes.md --risk normal")
        .assert_failure("CHECK_REQUIRED");
    worktree.run_workflow("check").assert_success();
    worktree.write_file("policy.txt", "sneaked\n");
    let before = environment.get_remote_state();
    assert_eq!(
        worktree
            .run_workflow("review open --body-file notes.md --risk normal")
            .assert_failure("CHECK_REQUIRED")["next"],
        json!(["check"])
    );
    assert_eq!(environment.get_remote_state(), before);

    worktree.write_file("policy.txt", "checked\n");
    worktree.write_file("notes.md", "Why, at more length.\n");
    worktree.write_file("pr.md", "Never named, never published.\n");
    worktree
        .run_workflow("review open --body-file notes.md --risk normal")
        .assert_success();
    worktree.write_file("policy.txt", "again\n");
    worktree.update_review();
    assert_eq!(
        environment.run_origin_git("diff --name-only main feature/sk-101"),
        "policy.txt"
    );
}

#[test]
fn a_stale_revision_publishes_nothing() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    worktree.write_file("policy.txt", "second\n");
    worktree.update_review();
    assert_eq!(
        worktree
            .run_workflow("review update --revision rv-1")
            .assert_success()["changed"],
        false
    );
    worktree.write_file("policy.txt", "third\n");
    worktree.run_workflow("check").assert_success();
    let before = environment.get_remote_state();
    let stale = worktree
        .run_workflow("review update --revision rv-1")
        .assert_failure("STATE_CONFLICT");
    assert_eq!(
        (&stale["revision"], &stale["next"]),
        (&json!("rv-2"), &json!(["review show"]))
    );
    assert_eq!(environment.get_remote_state(), before);
}

#[test]
fn nothing_merges_without_ready_an_approval_of_this_change_and_green_ci() {
    let environment = TestEnvironment::new();
    let (worktree, runner) = (
        environment.create_draft("policy.txt"),
        environment.get_user_in_clone("runner", "ci"),
    );
    let blockers_after_a_pass = || {
        runner.run_workflow("admin advance").assert_success();
        assert!(!environment.is_on_trunk("policy.txt"));
        worktree.get_status()["blocked_by"].clone()
    };
    assert_eq!(
        blockers_after_a_pass(),
        json!(["ci_missing", "human_ready", "human_approval"])
    );
    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["state"],
        "APPROVED"
    );
    assert_eq!(blockers_after_a_pass(), json!(["ci_missing"]));
    environment.report_ci(&worktree, "failure");
    assert_eq!(blockers_after_a_pass(), json!(["ci_failed"]));
    worktree.write_file("policy.txt", "mended\n");
    worktree.update_review();
    environment.report_ci(&worktree, "success");
    assert_eq!(blockers_after_a_pass(), json!(["human_approval"]));

    environment
        .get_human()
        .run_workflow("gate approve sk-101 --revision rv-1")
        .assert_failure("STATE_CONFLICT");
    environment
        .get_human()
        .with_terminal_input("n")
        .run_workflow("gate approve sk-101")
        .assert_failure("DECLINED");
    assert_eq!(blockers_after_a_pass(), json!(["human_approval"]));
    environment
        .get_human()
        .run_workflow("gate approve sk-101 --revision rv-2")
        .assert_success();
    assert_eq!(environment.run_origin_git("show main:policy.txt"), "mended");
}

#[test]
fn a_change_that_trunk_has_overtaken_lands_only_after_ci_on_the_new_tip() {
    let environment = TestEnvironment::new();
    let (worktree, runner) = (
        environment.create_ready_subtask("policy.txt"),
        environment.get_user_in_clone("runner", "ci"),
    );
    let tip = environment.push_files("main", &[("news.txt", "news\n")]);
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-101")
            .assert_success()["state"],
        "APPROVED"
    );
    assert_eq!(
        environment.run_origin_git("rev-parse feature/sk-101^ main"),
        format!("{tip}\n{tip}")
    );
    environment.report_ci(&worktree, "success");
    assert_eq!(
        runner.run_workflow("admin advance").assert_success()["actions"][0],
        json!({ "action": "merged", "subject": "sk-101" })
    );
    assert!(environment.is_on_trunk("policy.txt") && worktree.directory.exists());
    environment.get_agent().start_subtask("The next change");
    assert!(!worktree.directory.exists());
}

#[test]
fn a_worktree_is_kept_while_it_has_unsaved_files_or_is_in_use() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_ready_subtask("policy.txt");
    environment
        .get_human()
        .with_directory(&worktree.directory)
        .run_workflow("gate approve")
        .assert_success();
    assert!(environment.is_on_trunk("policy.txt") && worktree.directory.exists());
    worktree.write_file("late.txt", "after the merge\n");
    assert_eq!(
        environment
            .get_agent()
            .run_workflow("admin advance")
            .assert_success()["actions"][0]["action"],
        "kept"
    );
    assert_eq!(worktree.read_file("late.txt"), "after the merge\n");
    std::fs::remove_file(worktree.directory.join("late.txt")).unwrap();
    assert_eq!(
        environment
            .get_agent()
            .run_workflow("admin advance")
            .assert_success()["actions"][0]["action"],
        "worktree_removed"
    );
    assert_eq!(
        environment
            .get_agent()
            .run_git("for-each-ref refs/heads/feature refs/workflow/local/workspaces"),
        ""
    );
}

#[test]
fn status_shows_a_task_and_the_whole_repository() {
    let environment = TestEnvironment::new();
    environment.create_draft("policy.txt");
    environment
        .get_agent()
        .start_subtask_with_flags("정책 사용", "--requires sk-101");
    environment
        .get_agent()
        .run_workflow("start --task TASK-7 --type fix --title Other")
        .assert_success();
    let ids = |line: &str| -> Vec<String> {
        let listed = environment.get_agent().run_workflow(line).assert_success()["subtasks"].take();
        listed
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["subtask"], it["state"]).replace('"', ""))
            .collect()
    };
    assert_eq!(
        ids("status --task TASK-42"),
        ["sk-101 DRAFT", "sk-102 DEVELOPMENT"]
    );
    assert_eq!(
        ids("status"),
        ["sk-101 DRAFT", "sk-102 DEVELOPMENT", "sk-103 DEVELOPMENT"]
    );
    snapbox::assert_data_eq!(
        environment.get_agent().run_workflow_raw("status").stdout,
        snapbox::file!["../../testdata/status_tree.txt"]
    );
}
