//! `status --wait` and `admin advance --watch`.

use std::io::{BufRead, BufReader};

use serde_json::{Value, json};

use super::{create_approved_pull_request, create_ready_pull_request};
use crate::support::{CommandOutput, TestEnvironment, as_str};

fn count_queries(environment: &TestEnvironment) -> usize {
    std::fs::read_to_string(environment.directory.join("requests.log"))
        .unwrap()
        .matches("Pulls")
        .count()
}

#[test]
fn wait_returns_on_a_change_and_respects_a_rate_limit() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_ready_pull_request(&environment, "policy.txt", None);
    worktree.get_status();
    assert_eq!(
        worktree
            .run_workflow("status --wait --timeout 1ms")
            .assert_success()["timed_out"],
        true
    );

    let before = count_queries(&environment);
    let mut waiting = worktree
        .build_workflow_command("status --wait --json")
        .spawn()
        .unwrap();
    while count_queries(&environment) == before && waiting.try_wait().unwrap().is_none() {
        std::thread::sleep(std::time::Duration::from_millis(50));
    }
    page.post_comment("A thought.");
    let woken =
        CommandOutput::new("status --wait", waiting.wait_with_output().unwrap()).assert_success();
    assert_eq!(
        (&woken["timed_out"], &woken["threads"]["open"]),
        (&json!(false), &json!(1))
    );

    environment.run_sandbox(
        "fault",
        &["rate-limit", "--times", "9", "--retry-after", "600"],
    );
    let before = count_queries(&environment);
    let limited = worktree
        .run_workflow("status --wait --timeout 3s")
        .assert_success();
    assert_eq!(
        (&limited["timed_out"], count_queries(&environment) - before),
        (&json!(true), 1)
    );
    environment.run_sandbox("fault", &["clear"]);

    let logged_out = worktree
        .with_token("revoked")
        .run_workflow("status --wait")
        .assert_success();
    assert_eq!(
        logged_out["next"],
        json!([{ "actor": "human", "command": "ask_human" }])
    );
}

#[test]
fn cursor_reports_a_change_that_other_callers_have_seen() {
    let environment = TestEnvironment::new();
    let (worktree, page) = create_ready_pull_request(&environment, "policy.txt", None);
    let wait_after = |status: &Value, flags: &str| {
        let cursor = as_str(&status["cursor"]);
        worktree.run_workflow(&format!(
            "status --wait --timeout 1ms --after {cursor} {flags}"
        ))
    };
    let first_status = worktree.get_status();
    page.post_comment("A thought.");

    // Without `--after`, each checkout has its own baseline.
    environment
        .get_agent()
        .run_workflow(&format!("status --subtask {}", worktree.get_subtask_id()))
        .assert_success();
    let status = worktree
        .run_workflow("status --wait --timeout 1ms")
        .assert_success();
    assert_eq!(status["changed"], json!(["threads"]));

    let changed_status = wait_after(&first_status, "").assert_success();
    assert_eq!(
        (&changed_status["changed"], &changed_status["timed_out"]),
        (&json!(["threads"]), &json!(false))
    );
    let unchanged_status = wait_after(&changed_status, "").assert_success();
    assert_eq!(
        (&unchanged_status["changed"], &unchanged_status["timed_out"]),
        (&json!([]), &json!(true))
    );

    environment.run_sandbox("fault", &["rate-limit"]);
    let incomplete_status = wait_after(&first_status, "").assert_success();
    assert_eq!(incomplete_status["cursor"], first_status["cursor"]);

    wait_after(&first_status, "--all").assert_failure("INVALID_ARGUMENT");
    wait_after(&json!({ "cursor": "rv-1" }), "").assert_failure("INVALID_ARGUMENT");
}

#[test]
fn watch_outlives_a_failed_pass_and_lands_a_change_once_ci_passes() {
    let environment = TestEnvironment::new();
    let (worktree, _) = create_approved_pull_request(&environment, "policy.txt", None);
    environment.push_files("main", &[("news.txt", "news\n")]);
    environment.run_sandbox("fault", &["secondary-limit", "--retry-after", "1"]);
    let runner = environment.get_user_in_clone("runner", "ci");
    let mut watch = runner
        .build_workflow_command("admin advance --watch --interval 200ms --timeout 3m")
        .spawn()
        .unwrap();
    let mut stderr_lines = BufReader::new(watch.stderr.take().unwrap())
        .lines()
        .map(Result::unwrap);
    let mut wait_for_stderr = |text: &str| stderr_lines.any(|line| line.contains(text));
    let restacked = wait_for_stderr("rate limit") && wait_for_stderr("restacked");
    environment.report_ci(&worktree, "success");
    let merged = wait_for_stderr("merged");
    watch.kill().unwrap();
    watch.wait().unwrap();
    assert!(restacked && merged && environment.is_on_trunk("policy.txt"));
}
