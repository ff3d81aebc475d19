//! Bad input and a bad set-up each give one clear failure, and change nothing.

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser};

const OPEN: &str = "review open --body-file pr.md --risk normal";

fn create_checked_subtask() -> (TestEnvironment, TestUser) {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("policy.txt", "first\n");
    worktree.write_file("pr.md", "Why.\n");
    worktree.run_workflow("check").assert_success();
    (environment, worktree)
}

#[track_caller]
fn assert_refused(environment: &TestEnvironment, user: &TestUser, line: &str, code: &str) -> Value {
    let state = || {
        (
            environment.get_remote_state(),
            user.get_checkout_state(),
            user.run_git("for-each-ref refs/heads refs/workflow/local/workspaces"),
        )
    };
    let before = state();
    let failure = user.run_workflow(line).assert_failure(code);
    assert_eq!(state(), before);
    failure
}

fn remove_gh_from_path(environment: &TestEnvironment, user: &TestUser) -> TestUser {
    let bin = environment.directory.join("only-git");
    std::fs::create_dir_all(&bin).unwrap();
    let _ = std::os::unix::fs::symlink(which::which("git").unwrap(), bin.join("git"));
    user.with_env("PATH", bin.to_str().unwrap())
}

#[test]
fn a_missing_or_logged_out_gh() {
    let (environment, worktree) = create_checked_subtask();
    assert_refused(
        &environment,
        &remove_gh_from_path(&environment, &worktree),
        OPEN,
        "TOOL_MISSING",
    );
    assert_refused(
        &environment,
        &worktree.with_token(""),
        OPEN,
        "AUTH_REQUIRED",
    );
    assert_refused(
        &environment,
        &worktree.with_token("expired"),
        OPEN,
        "AUTH_REQUIRED",
    );
}

#[test]
fn local_commands_work_on_any_remote_with_no_gh() {
    let environment = TestEnvironment::new();
    environment.get_agent().run_git(&format!(
        "remote set-url origin {}",
        environment.directory.join("origin.git").display()
    ));
    let agent = remove_gh_from_path(&environment, &environment.get_agent()).without_env("GH_REPO");
    let (parent, worktree) = (
        agent.start_subtask("A parent"),
        agent.start_subtask("A change"),
    );
    parent.write_file("parent.txt", "parent\n");
    worktree.write_file("pr.md", "Why.\n");
    for line in ["stack --requires sk-101", "sync", "check", "status"] {
        assert!(
            worktree
                .run_workflow(line)
                .assert_success()
                .get("warnings")
                .is_none()
        );
    }
    assert_eq!(worktree.read_file("parent.txt"), "parent\n");
    assert_refused(&environment, &worktree, OPEN, "GITHUB_REQUIRED");
}

#[test]
fn an_unreachable_remote() {
    let (environment, worktree) = create_checked_subtask();
    let published = environment.create_draft("other.txt");
    environment.set_option("offline", "on");
    assert_eq!(
        assert_refused(&environment, &worktree, OPEN, "REMOTE_UNREACHABLE")["next"],
        json!(["retry"])
    );
    assert_refused(
        &environment,
        &environment.get_agent(),
        "start --task TASK-1 --type fix --title Another",
        "REMOTE_UNREACHABLE",
    );
    let status = published.get_status();
    assert_eq!(
        (&status["state"], &status["ci"]["state"]),
        (&json!("UNKNOWN"), &json!("unknown"))
    );
    assert_eq!(
        (&status["workspace"]["path"], &status["blocked_by"]),
        (&json!(published.directory), &json!(["github_unreachable"]))
    );
}

#[test]
fn a_broken_policy_stops_changes_but_can_be_fixed() {
    let (environment, worktree) = create_checked_subtask();
    environment.push_policy("[[check]]\nname = 'test'\nrun = 'true'\ntimout = '1m'\n");
    worktree.get_status();
    let broken = assert_refused(&environment, &worktree, "check", "POLICY_INVALID");
    assert_eq!((&broken["line"], &broken["column"]), (&json!(4), &json!(1)));
    assert!(
        broken["message"]
            .as_str()
            .unwrap()
            .ends_with("Did you mean `timeout`?")
    );
    assert_refused(&environment, &worktree, OPEN, "POLICY_INVALID");

    let policy_fix = environment.get_agent().start_subtask("Mend the policy");
    policy_fix.write_file(
        ".workflow.toml",
        "[[check]]\nname = 'test'\nrun = 'true'\ntimeout = '1m'\n",
    );
    assert_eq!(policy_fix.open_review()["risk"], "high");
    environment.report_ci(&policy_fix, "success");
    environment
        .get_human()
        .run_workflow("gate ready sk-102")
        .assert_success();
    assert_eq!(
        environment
            .get_human()
            .run_workflow("gate approve sk-102")
            .assert_success()["state"],
        "MERGED"
    );
    worktree.open_review();
}

#[test]
fn an_empty_change_points_at_edits_in_the_main_checkout() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    environment
        .get_agent()
        .write_file("policy.txt", "in the wrong place\n");
    worktree.write_file("pr.md", "Why.\n");
    assert_eq!(
        worktree.run_workflow("check").assert_success()["publishable"],
        false
    );
    let empty = assert_refused(&environment, &worktree, OPEN, "EMPTY_CHANGE");
    assert_eq!(empty["workspace"]["path"], json!(worktree.directory));
    assert!(
        empty["warnings"][0]
            .as_str()
            .unwrap()
            .contains("policy.txt")
    );
}

#[test]
fn a_body_that_cannot_be_used() {
    let (environment, worktree) = create_checked_subtask();
    assert_refused(
        &environment,
        &worktree,
        "review open --body-file absent.md --risk normal",
        "INVALID_ARGUMENT",
    );
    let credential = format!("ghp_{}", "a1".repeat(18));
    for body in [
        " \n".as_bytes(),
        "가".repeat(64_001).as_bytes(),
        b"caf\xe9",
        credential.as_bytes(),
    ] {
        worktree.write_file("pr.md", body);
        assert_eq!(
            assert_refused(&environment, &worktree, OPEN, "INVALID_ARGUMENT")["next"],
            json!(["write_body", "retry"])
        );
    }
    worktree.write_file("pr.md", "가".repeat(64_000));
    worktree.run_workflow(OPEN).assert_success();
}

#[test]
fn a_usage_error_is_a_result_too() {
    let environment = TestEnvironment::new();
    for line in [
        "start --task TASK-42 --type nonsense --title A",
        "start --task=-x --type fix --title A",
        "start --task T --type fix --title ' '",
    ] {
        assert_eq!(
            assert_refused(
                &environment,
                &environment.get_agent(),
                line,
                "INVALID_ARGUMENT"
            )["next"],
            json!(["start --help"])
        );
        assert_eq!(
            environment.get_agent().run_workflow_raw(line).status.code(),
            Some(2)
        );
    }
    assert_refused(
        &environment,
        &environment.get_agent(),
        "status --subtask sk-999",
        "NOT_FOUND",
    );
}

#[test]
fn a_gate_says_which_test_the_caller_failed() {
    let environment = TestEnvironment::new();
    environment.push_policy("agents = ['machine']");
    environment.create_draft("policy.txt");
    let disguised = |account| {
        environment
            .get_user(account)
            .without_env("WORKFLOW_AGENT")
            .with_terminal_input("y")
    };
    let callers = [
        (environment.get_user("human"), "not a terminal"),
        (
            environment.get_human().with_env("CLAUDECODE", ""),
            "CLAUDECODE is set",
        ),
        (disguised("agent"), "not a user's"),
        (disguised("machine"), "an agent's account"),
        (disguised("reader"), "no write access"),
    ];
    for (caller, reason) in callers {
        let failure = assert_refused(&environment, &caller, "gate ready sk-101", "HUMAN_REQUIRED");
        assert!(
            failure["reason"].as_str().unwrap().contains(reason),
            "{failure}"
        );
    }
}
