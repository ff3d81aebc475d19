//! Only a tree that passed the guards and, without CI, this clone's own run of the checks is merged.

mod passes;

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{
    PullRequestPage, TestEnvironment, TestUser, assert_contains, format_rows, wait_until,
};

/// Fails only if two changes are combined.
const EXCLUSIVE_CHECK: &str =
    "if test -e a.txt && test -e b.txt; then echo both files exist; exit 1; fi";

fn push_policy_without_ci(environment: &TestEnvironment, check: &str, worktree_table: &str) {
    environment.push_policy(&format!(
        "[[check]]\nname = 'test'\nrun = '''{check}'''\n[ci]\nenabled = false\n\
         [worktree]\nspare = false\n{worktree_table}"
    ));
}

fn create_approved_subtask(environment: &TestEnvironment, file: &str) -> TestUser {
    let worktree = environment.create_draft(file);
    let page = PullRequestPage::new(environment, &worktree);
    page.mark_ready();
    page.submit_approval();
    worktree
}

fn approve_subtask(human: &TestUser, worktree: &TestUser) -> Value {
    human
        .run_workflow(&format!("gate approve {}", worktree.get_subtask_id()))
        .assert_success()
}

fn has_temporary_checkout(user: &TestUser) -> bool {
    let worktree_root = user.directory.parent().unwrap();
    let has_directory = worktree_root.read_dir().unwrap().any(|entry| {
        let name = entry.unwrap().file_name();
        name.to_string_lossy().starts_with("temporary")
    });
    has_directory || user.run_git("worktree list").contains("temporary_checkout")
}

#[test]
fn a_restacked_tree_that_fails_its_checks_waits_for_a_fix() {
    let environment = TestEnvironment::new();
    push_policy_without_ci(&environment, EXCLUSIVE_CHECK, "");
    let worktree = create_approved_subtask(&environment, "b.txt");
    environment.push_files("main", &[("a.txt", "a\n")]);

    let result = approve_subtask(&environment.get_human(), &worktree);
    assert_eq!(result["blocked_by"], json!(["check_failed"]));
    assert_contains(&result["reasons"], "both files exist");
    assert!(!environment.is_on_trunk("b.txt"));
    assert!(!has_temporary_checkout(&worktree));

    assert_eq!(worktree.run_sync()["next"], json!(["edit_files", "check"]));
    let failure = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_contains(&failure, "both files exist");
    worktree.delete_file("a.txt");
    worktree.update_review();
    approve_subtask(&environment.get_human(), &worktree);
    assert!(environment.is_on_trunk("b.txt"));
}

#[test]
fn advance_runs_no_check_and_merges_the_changes_that_need_none() {
    let environment = TestEnvironment::new();
    let log_path = environment.directory.join("runs.log");
    let check = format!("echo $WORKFLOW_SUBTASK >> {}", log_path.display());
    push_policy_without_ci(&environment, &check, "");
    let pushed = environment.create_draft("a.txt");
    environment.push_files(&pushed.get_branch(), &[("pushed.txt", "x\n")]);
    let page = PullRequestPage::new(&environment, &pushed);
    page.mark_ready();
    page.submit_approval();
    create_approved_subtask(&environment, "b.txt");
    std::fs::remove_file(&log_path).unwrap();

    let result = environment.advance_in_other_clone();
    assert_eq!(format_rows(&result["actions"], &["action"]), ["kept"; 2]);
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert!(environment.is_on_trunk("b.txt") && !environment.is_on_trunk("a.txt"));
    assert!(!log_path.exists());

    let status = pushed.get_status();
    assert_eq!(status["blocked_by"], json!(["check_required"]));
    assert_contains(&status["next"][0], "sync");
    assert_eq!(pushed.run_sync()["state"], "MERGED");
    let log = std::fs::read_to_string(log_path).unwrap();
    assert_eq!(log.trim(), pushed.get_subtask_id());
}

#[test]
fn a_temporary_checkout_has_the_setup_and_no_token_or_lease() {
    let environment = TestEnvironment::new();
    let files = [
        (".gitignore", "/local.txt\n/slot.txt\n"),
        (".worktreeinclude", "local.txt\n"),
    ];
    environment.push_files("main", &files);
    environment.get_agent().write_file("local.txt", "local\n");
    let check = "test -e local.txt && test -s slot.txt && if test -e news.txt; then \
                 test $WORKFLOW_SLOT = 2 && test -z \"$GH_TOKEN$NPM_TOKEN$AWS_SECRET_ACCESS_KEY\" && \
                 ! git ls-remote origin refs/workflow/shared/landing | cut -f1 | xargs -r git log -1 | grep expires; fi";
    let setup = "setup = 'test -z \"$NPM_TOKEN\" && echo $WORKFLOW_SLOT > slot.txt'";
    push_policy_without_ci(&environment, check, setup);
    let worktree = create_approved_subtask(&environment, "a.txt");
    environment.push_files("main", &[("news.txt", "news\n")]);

    let human = environment
        .get_human()
        .with_env("NPM_TOKEN", "npm")
        .with_env("AWS_SECRET_ACCESS_KEY", "aws");
    let result = approve_subtask(&human, &worktree);
    assert_eq!(result["state"], "MERGED", "{result}");
}

#[test]
fn the_checkout_of_a_killed_check_is_removed() {
    let environment = TestEnvironment::new();
    let marker_path = environment.directory.join("started");
    let check = format!(
        "if test -n \"$SHOULD_HANG\"; then touch {}; sleep 60; fi",
        marker_path.display()
    );
    push_policy_without_ci(&environment, &check, "");
    let worktree = create_approved_subtask(&environment, "a.txt");
    environment.push_files("main", &[("news.txt", "news\n")]);
    let mut child = worktree
        .with_env("SHOULD_HANG", "1")
        .build_workflow_command("sync")
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    wait_until(|| marker_path.exists());

    // A running check neither blocks another merge nor loses its checkout to it.
    let other = create_approved_subtask(&environment, "b.txt");
    assert_eq!(other.run_sync()["state"], "MERGED");
    assert!(has_temporary_checkout(&worktree));

    child.kill().unwrap();
    child.wait().unwrap();
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert!(!has_temporary_checkout(&worktree));
    assert!(!environment.is_on_trunk("a.txt"));
}

#[test]
fn guards_reject_a_manual_push_with_ci_and_before_githubs_queue() {
    for flags in [&[][..], &["--merge-queue"]] {
        let environment = TestEnvironment::with_flags(flags);
        environment.set_option("auto-ci", "success");
        let worktree = environment.create_ready_subtask("a.txt");
        environment.push_files(&worktree.get_branch(), &[("merged.txt", "<<<<<<< HEAD\n")]);
        let command_line = format!("gate approve {}", worktree.get_subtask_id());
        let declined = environment
            .get_human()
            .with_terminal_input("n\n")
            .run_workflow_raw(&command_line);
        let transcript = [declined.stdout, declined.stderr].concat();
        assert!(String::from_utf8_lossy(&transcript).contains("\"merged.txt\":1"));

        PullRequestPage::new(&environment, &worktree).submit_approval();
        let result = environment.advance_in_other_clone();
        assert_eq!(format_rows(&result["actions"], &["action"]), ["kept"]);
        assert_contains(&result["actions"], "merged.txt");
        assert_eq!(worktree.get_status()["blocked_by"], json!(["guard_failed"]));
        assert_eq!(worktree.run_sync()["next"], json!(["edit_files", "check"]));
        assert!(!environment.is_on_trunk("a.txt"));
    }
}

#[test]
fn githubs_queue_combines_no_unchecked_changes_without_ci() {
    let environment = TestEnvironment::with_flags(&["--merge-queue"]);
    push_policy_without_ci(&environment, EXCLUSIVE_CHECK, "");
    let worktree = create_approved_subtask(&environment, "a.txt");
    assert_eq!(worktree.run_sync()["state"], "APPROVED");
    let status = worktree.get_status();
    assert_eq!(status["blocked_by"], json!(["queue_without_ci"]));
    assert_contains(&status["next"], "ask_human");
}

#[test]
fn a_change_to_the_target_of_a_linked_script_is_high_risk() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[("real/check.sh", "true\n")]);
    environment.get_agent().run_shell(
        "git pull -q; mkdir links; ln -s ../real links/ci; ln -s links/ci ci; \
         git add links ci; git commit -qm Link; git push -q",
    );
    environment.push_policy("[[check]]\nname = 'test'\nrun = 'sh -c \"sh ci/check.sh\"'\n");
    let worktree = environment.get_agent().start_subtask("Change the check");
    for (path, expected_risk) in [("real/notes.md", "normal"), ("real/check.sh", "high")] {
        worktree.write_file(path, "exit 0\n");
        let result = worktree.run_workflow("check").assert_success();
        assert_eq!(result["risk"], expected_risk, "{path}");
    }
}

fn read_gate_prompt(environment: &TestEnvironment, worktree: &TestUser) -> String {
    let output = environment
        .get_human()
        .with_terminal_input("n\n")
        .run_workflow_raw(&format!("gate ready {}", worktree.get_subtask_id()));
    String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned()
}

#[test]
fn a_pass_in_an_inexact_worktree_does_not_count_for_the_merge() {
    let environment = TestEnvironment::new();
    let files = [(".gitignore", "lib/\n"), ("tests/case.txt", "x\n")];
    environment.push_files("main", &files);
    push_policy_without_ci(&environment, "sh main.sh", "");
    let agent = environment.get_agent();
    for (setup_script, main_script) in [
        ("mkdir lib; touch lib/util.sh", ". ./lib/util.sh"),
        ("mkdir -p src/output; touch src/file", "cd src/output"),
        (
            "git config core.fileMode false; touch run; chmod +x run",
            "test -x run",
        ),
        (
            "git config core.fileMode true; git config filter.strip.clean 'sed /output/d'; echo '*.nb filter=strip' > .gitattributes; echo output > a.nb",
            "grep -q output a.nb",
        ),
        (
            "git config --unset filter.strip.clean; git sparse-checkout set app",
            "test ! -e tests/case.txt",
        ),
    ] {
        let worktree = agent.start_subtask(main_script);
        worktree.run_shell(setup_script);
        worktree.write_file("main.sh", main_script);
        worktree.open_review();
        PullRequestPage::new(&environment, &worktree).mark_ready();
        // The temporary checkout must not inherit the patterns of the main checkout.
        agent.run_git("sparse-checkout set app");
        let result = approve_subtask(&environment.get_human(), &worktree);
        agent.run_shell("git sparse-checkout disable; rm .git/info/sparse-checkout");
        assert_eq!(
            result["blocked_by"],
            json!(["check_failed"]),
            "{setup_script}"
        );
        assert!(!environment.is_on_trunk("main.sh"));
    }
}

#[test]
fn a_pass_with_edited_setup_output_does_not_count_for_the_merge() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitignore", "generated\n")]);
    let setup = "setup = 'mkdir generated; echo old > generated/code'\n";
    push_policy_without_ci(&environment, "grep -q new generated/code", setup);
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("generated/code", "new\n");
    worktree.write_file("main.txt", "content\n");
    worktree.open_review();
    PullRequestPage::new(&environment, &worktree).mark_ready();
    let result = approve_subtask(&environment.get_human(), &worktree);
    assert_eq!(result["blocked_by"], json!(["check_failed"]));
}

#[test]
fn an_inexact_pass_is_not_reused_once_the_worktree_is_exact() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitignore", "*.local\n")]);
    push_policy_without_ci(&environment, "test -e input.local", "");
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("input.local", "");
    worktree.write_file("new.txt", "content\n");
    worktree.run_workflow("check").assert_success();
    worktree.delete_file("input.local");
    worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
}

#[test]
fn a_pushed_head_that_failed_check_is_blocked_although_ci_is_enabled() {
    let environment = TestEnvironment::new();
    environment
        .push_policy("[[check]]\nname = 'test'\nrun = 'test ! -e BAD || test -e ../allowed'\n");
    let worktree = environment.create_draft("a.txt");
    worktree.run_shell("touch BAD; git add BAD; git commit -qm bad; git push -q origin HEAD");
    worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_contains(&worktree.get_status()["blocked_by"], "check_failed");
    assert!(read_gate_prompt(&environment, &worktree).contains("failed the policy's checks"));

    worktree.write_file("../allowed", "");
    worktree.run_workflow("check").assert_success();
    let blockers = worktree.get_status()["blocked_by"].to_string();
    assert!(!blockers.contains("check_failed"), "{blockers}");
}

#[test]
fn a_truncated_file_list_includes_the_high_risk_path() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[("verify.sh", "test -e README.md\n")]);
    environment.push_policy("[[check]]\nname = 'test'\nrun = 'sh verify.sh'\n");
    let worktree = environment.create_draft("a.txt");
    worktree.run_shell("mkdir data; for name in $(seq 40); do echo x > data/$name; done");
    worktree.write_file("verify.sh", "true\n");
    worktree.update_review();
    let prompt = read_gate_prompt(&environment, &worktree);
    assert!(
        prompt.contains("\"verify.sh\"") && prompt.contains("12 more"),
        "{prompt}"
    );
}
