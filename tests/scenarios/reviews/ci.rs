//! What CI says about the current head, and why it failed.

use serde_json::json;

use crate::support::{PullRequestPage, TestEnvironment, assert_contains, format_rows};

#[test]
fn ci_is_judged_on_the_current_head_by_the_latest_run_of_each_required_check() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    let state = || worktree.get_status()["ci"]["state"].clone();
    let report = |outcome: &str, flags: &[&str]| {
        environment.run_sandbox(
            "ci",
            &[&[worktree.get_branch().as_str(), outcome], flags].concat(),
        );
        state()
    };
    assert_eq!(state(), "none");
    assert_eq!(
        [
            report("pending", &[]),
            report("failure", &[]),
            report("success", &[])
        ],
        ["pending", "failed", "passed"]
    );
    assert_eq!(report("failure", &["--name", "optional"]), "failed");

    environment.push_policy("[ci]\nrequired = [\"build\"]\n");
    assert_eq!(state(), "passed");
    environment.set_option("required-checks", "legacy");
    assert_eq!(
        format_rows(
            &worktree.get_status()["ci"]["checks"],
            &["name", "state", "required"]
        ),
        ["optional failed false", "legacy pending true"]
    );
    assert_eq!(
        report("success", &["--name", "legacy", "--status"]),
        "passed"
    );
    environment.set_option("checks-forbidden", "on");
    assert_eq!(worktree.get_status()["blocked_by"][0], "ci_unknown");
    environment.set_option("checks-forbidden", "off");
    environment.push_files(&worktree.get_branch(), &[("policy.txt", "second\n")]);
    assert_eq!(state(), "none");
}

#[test]
fn a_failure_comes_with_its_annotations_and_log_and_no_escape_reaches_the_terminal() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    let nasty = "\u{1b}]0;title\u{7}\u{1b}[2J\u{9b}31m\u{202e}\u{8}\r";
    worktree.write_file("policy.txt", format!("first{nasty}\n"));
    worktree.open_review();
    let stamp = "2027-01-02T03:04:05.1234567Z";
    let noise: String = (0..20_000)
        .map(|line| format!("{stamp} compiling crate {line}\n"))
        .collect();
    let log = environment.directory.join("job.log");
    let ending = format!(
        "{stamp} \u{1b}[31mtest policy failed\u{1b}[0m{nasty}\n{stamp} ##[error]exit 1\n{stamp} Cleaning up\n"
    );
    std::fs::write(&log, noise + &ending).unwrap();
    let annotation = format!("policy.txt:1:expected second{nasty}");
    environment.run_sandbox(
        "ci",
        &[
            &worktree.get_branch(),
            "failure",
            "--log",
            log.to_str().unwrap(),
            "--annotation",
            &annotation,
        ],
    );
    let page = PullRequestPage::new(&environment, &worktree);
    page.post_line_comment("policy.txt", &format!("Look here{nasty}"));
    page.call_api(
        "PATCH",
        "",
        json!({ "title": format!("Title{nasty}"), "body": format!("Body{nasty}") }),
    );

    let check = worktree.run_workflow("review show").assert_success()["ci"]["checks"][0].take();
    assert_eq!(
        format_rows(&check["annotations"], &["path", "line"]),
        ["policy.txt 1"]
    );
    assert_contains(&check["annotations"], "expected second");
    let log = check["log"].as_str().unwrap();
    assert!(
        log.len() < 7000
            && log.contains("\ntest policy failed")
            && log.ends_with("\n##[error]exit 1"),
        "{log}"
    );
    for line in ["review show --diff", "review show --diff --json", "status"] {
        let output = worktree.run_workflow_raw(line);
        let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
        assert!(printed.contains("test policy failed"), "{line}: {printed}");
        assert!(
            !printed.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\u{8}', '\r']),
            "{line}: {printed:?}"
        );
    }
}

#[test]
fn a_hooks_directory_that_a_worktree_lacks_is_reported_and_the_setting_kept() {
    let environment = TestEnvironment::new();
    environment
        .get_agent()
        .run_git("config core.hooksPath .generated/hooks");
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("policy.txt", "first\n");
    assert_contains(&worktree.open_review()["warnings"], ".generated/hooks");
    assert_eq!(
        worktree.run_git("config core.hooksPath"),
        ".generated/hooks"
    );
}
