//! A server error that recurs for one pull request does not stop a pass.

use crate::reviews::create_approved_pull_request;
use crate::support::TestEnvironment;

#[test]
fn an_unreadable_pull_request_does_not_stop_a_pass() {
    for command_line in ["admin advance", "admin advance --watch --timeout 1ms"] {
        let environment = TestEnvironment::new();
        let unreadable = environment.create_draft("a.txt");
        let (worktree, _) = create_approved_pull_request(&environment, "b.txt", None);
        environment.report_ci(&worktree, "success");
        // The watch's poll has both ids, and must succeed.
        let id = environment.get_pull_request(&unreadable)["node_id"].take();
        let other_id = environment.get_pull_request(&worktree)["node_id"].take();
        let mut patterns = vec![format!("[{id}]")];
        if !command_line.contains("--watch") {
            patterns.extend([format!("[{id},{other_id}]"), format!("[{other_id},{id}]")]);
        }
        for pattern in &patterns {
            environment.run_sandbox(
                "fault",
                &["502-before", "--match", pattern, "--times", "99"],
            );
        }
        environment
            .get_agent()
            .run_workflow(command_line)
            .assert_success();
        assert!(environment.is_on_trunk("b.txt"), "{command_line}");
    }
}

#[test]
fn a_merge_that_keeps_failing_is_reported_and_left_for_a_later_pass() {
    let environment = TestEnvironment::new();
    let (worktree, _) = create_approved_pull_request(&environment, "a.txt", None);
    environment.report_ci(&worktree, "success");
    environment.run_sandbox(
        "fault",
        &["502-before", "--match", "mergePullRequest", "--times", "99"],
    );
    let agent = environment.get_agent();
    let result = agent.run_workflow("admin advance").assert_success();
    assert_eq!(result["actions"][0]["action"], "failed", "{result:#}");
    assert_eq!(result["actions"][0]["subject"], "sk-101");
    assert_eq!(result["pending"], true);

    environment.run_sandbox("fault", &["clear"]);
    agent.run_workflow("admin advance").assert_success();
    assert!(environment.is_on_trunk("a.txt"));
}
