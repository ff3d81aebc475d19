//! CI has passed only when all of it has: runs without check runs, drafts, timeouts and waivers.

use serde_json::{Value, json};

use super::{create_approved_pull_request, run_advance};
use crate::support::{
    PullRequestPage, TestEnvironment, TestUser, as_array, assert_contains, format_rows, wait_until,
};

/// `arguments` are those of the sandbox's `ci` command that follow `branch`.
fn report_job(environment: &TestEnvironment, branch: &str, arguments: &str) {
    let arguments: Vec<_> = [branch].into_iter().chain(arguments.split(' ')).collect();
    environment.run_sandbox("ci", &arguments);
}

fn has_blocker(status: &Value, blocker: &str) -> bool {
    as_array(&status["blocked_by"]).contains(&json!(blocker))
}

fn run_unchanged_update(worktree: &TestUser) -> Value {
    let command_line = format!("review update --revision {}", worktree.get_revision());
    worktree.run_workflow(&command_line).assert_success()
}

#[test]
fn runs_without_check_runs_and_jobs_of_one_name_prevent_the_merge() {
    let environment = TestEnvironment::new();
    let (worktree, _) = create_approved_pull_request(&environment, "a.txt", None);
    let branch = worktree.get_branch();
    report_job(&environment, &branch, "success --name docs");
    let steps = [
        ("queued", "ci pending"),
        ("startup-failure", "ci failed"),
        (
            "cancelled --name test(matrix.os) --workflow ci",
            "test(matrix.os) failed",
        ),
        ("failure --name test --run 1", "test failed"),
        ("success --name test --run 1", "test failed"),
    ];
    for (arguments, expected) in steps {
        report_job(&environment, &branch, arguments);
        let checks = &worktree.get_status()["ci"]["checks"];
        assert_eq!(
            format_rows(checks, &["name", "state"]),
            [expected],
            "{arguments}"
        );
    }
    assert!(run_advance(&environment.get_agent()).is_empty());
    report_job(&environment, &branch, "success --name test --run 2");
    run_advance(&environment.get_agent());
    assert!(environment.is_on_trunk("a.txt"));
}

#[test]
fn job_that_skipped_the_draft_runs_on_a_new_head_before_the_merge() {
    let environment = TestEnvironment::new();
    let workflow =
        "on: pull_request\njobs:\n  build:\n    if: github.event.pull_request.draft == false\n";
    environment.push_files("main", &[(".github/workflows/ci.yml", workflow)]);
    environment.set_option("required-checks", "build");
    let worktrees = ["a.txt", "b.txt"].map(|file| environment.create_draft(file));
    let pages = worktrees.each_ref().map(|worktree| {
        report_job(&environment, &worktree.get_branch(), "skipped");
        let page = PullRequestPage::new(&environment, worktree);
        page.mark_ready();
        page
    });
    let get_head = |worktree: &TestUser| {
        environment.run_origin_git(&format!("rev-parse {}", worktree.get_branch()))
    };
    let draft_heads = worktrees.each_ref().map(get_head);

    // The agent starts CI before the approval.
    let status = worktrees[1].get_status();
    assert!(has_blocker(&status, "ci_skipped"), "{status}");
    assert_contains(&status["next"][0], "review update --revision rv-1");
    assert_eq!(run_unchanged_update(&worktrees[1])["ci_rerun"], true);
    assert_ne!(get_head(&worktrees[1]), draft_heads[1]);
    let status = worktrees[1].get_status();
    assert_eq!(status["revision"], "rv-1");
    assert!(!has_blocker(&status, "ci_skipped"), "{status}");
    worktrees[1].write_file("b.txt", "second\n");
    assert_eq!(worktrees[1].update_review()["revision"], "rv-2");

    // The merge queue starts it after the approval.
    pages[0].submit_approval();
    run_advance(&environment.get_agent());
    assert!(!environment.is_on_trunk("a.txt"));
    assert_ne!(get_head(&worktrees[0]), draft_heads[0]);
    assert!(run_advance(&environment.get_agent()).is_empty());
    environment.report_ci(&worktrees[0], "success");
    run_advance(&environment.get_agent());
    assert!(environment.is_on_trunk("a.txt"));
}

#[test]
fn check_of_the_previous_head_is_awaited_until_a_person_waives_it_for_that_change() {
    let environment = TestEnvironment::new();
    environment.push_policy("[ci]\ntimeout = \"1s\"\n");
    let (worktree, page) = create_approved_pull_request(&environment, "a.txt", None);
    let branch = worktree.get_branch();
    let human = environment.get_human();
    let approve_command = format!("gate approve {} --waive", worktree.get_subtask_id());
    let run_waiver = |name: &str| human.run_workflow(&format!("{approve_command} {name}"));
    let wait_for_timeout = || wait_until(|| has_blocker(&worktree.get_status(), "ci_timed_out"));
    report_job(&environment, &branch, "failure --name 배포-->검사 --status");
    run_waiver("'배포-->검사'").assert_failure("STATE_CONFLICT");

    environment.push_files("main", &[("other.txt", "first\n")]);
    worktree.run_sync();
    report_job(&environment, &branch, "success");
    wait_for_timeout();
    run_advance(&environment.get_agent());
    assert!(!environment.is_on_trunk("a.txt"));
    assert_contains(&worktree.get_status()["next"], "'--waive=배포-->검사'");
    run_waiver("misspelled").assert_failure("STATE_CONFLICT");

    // A blocking thread keeps the pull request open, so that the change can be replaced.
    page.post_line_comment("a.txt", "[R] Explain this");
    run_waiver("'배포-->검사'").assert_success();
    let ci = worktree.get_status()["ci"].take();
    assert_eq!(ci["state"], "passed");
    assert_eq!(
        format_rows(&ci["checks"], &["name", "waived"]),
        ["배포-->검사 true"]
    );

    worktree.write_file("a.txt", "second\n");
    worktree.update_review();
    report_job(&environment, &branch, "success");
    page.resolve_last_thread();
    wait_for_timeout();
    assert_eq!(
        run_waiver("'배포-->검사'").assert_success()["state"],
        "MERGED"
    );
}

#[test]
fn required_check_that_never_starts_goes_to_a_person_and_cannot_be_waived() {
    let environment = TestEnvironment::new();
    environment.push_policy("[ci]\nrequired = [\"build\", \"backend\"]\ntimeout = \"1s\"\n");
    let (worktree, _) = create_approved_pull_request(&environment, "a.txt", None);
    environment.report_ci(&worktree, "success");
    wait_until(|| has_blocker(&worktree.get_status(), "ci_timed_out"));
    let status = worktree.get_status();
    assert_eq!(format_rows(&status["next"], &["actor"]), ["human"]);
    assert_contains(&status["reasons"], "backend");
    let command_line = format!("gate approve {} --waive backend", worktree.get_subtask_id());
    let error = environment
        .get_human()
        .run_workflow(&command_line)
        .assert_failure("STATE_CONFLICT");
    assert_contains(&error, "cannot be waived");
    assert!(!environment.is_on_trunk("a.txt"));
}

#[test]
fn rerun_waits_for_the_other_jobs_of_its_run() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    let branch = worktree.get_branch();
    report_job(&environment, &branch, "failure --run 1");
    report_job(&environment, &branch, "pending --name slow --run 1");
    let result = run_unchanged_update(&worktree);
    assert_eq!(result["next"], json!(["status --wait"]));
    assert_contains(&result["warnings"], "other jobs");
    let result = worktree
        .run_workflow("status --wait --timeout 1s")
        .assert_success();
    assert_eq!(result["timed_out"], true);

    report_job(&environment, &branch, "success --name slow --run 1");
    assert_eq!(run_unchanged_update(&worktree)["ci_rerun"], true);
    assert_eq!(worktree.get_status()["ci"]["state"], "pending");
}

#[test]
fn status_shows_the_ci_of_trunk_without_deploy_runs() {
    let environment = TestEnvironment::new();
    let get_trunk_ci = || environment.get_agent().get_status()["trunk_ci"].take();
    let commit = environment.run_origin_git("rev-parse main");
    assert_eq!(get_trunk_ci(), json!({ "commit": commit, "state": "none" }));
    report_job(&environment, "main", "success");
    report_job(
        &environment,
        "main",
        "failure --name deploy --event workflow_dispatch",
    );
    assert_eq!(get_trunk_ci()["state"], "passed");

    // The failure is on the second page of both connections.
    for _ in 0..100 {
        report_job(
            &environment,
            "main",
            "success --name nightly --event schedule",
        );
    }
    report_job(&environment, "main", "failure --name integration");
    assert_eq!(
        format_rows(&get_trunk_ci()["checks"], &["name", "state"]),
        ["integration failed"]
    );
    environment.set_option("checks-forbidden", "on");
    assert_eq!(get_trunk_ci()["state"], "unknown");
}
