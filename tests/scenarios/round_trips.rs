//! Budgets of serial round trips, from the sandbox's log.

use crate::support::TestEnvironment;

#[test]
fn the_main_commands_keep_to_their_budgets() {
    let environment = TestEnvironment::new();
    // An App's first command also creates its token.
    environment.get_agent().get_status();
    assert_eq!(
        environment.count_round_trips(|| drop(environment.get_agent().start_subtask("A change"))),
        2
    );
    let worktree = environment.get_agent().start_subtask("A change");
    let trips = |line: &str| {
        environment.count_round_trips(|| drop(worktree.run_workflow(line).assert_success()))
    };
    worktree.write_file("policy.txt", "first\n");
    worktree.write_file("pr.md", "Why.\n");
    assert_eq!(trips("check"), 0);
    assert_eq!(trips("review open --body-file pr.md --risk normal"), 4);
    assert_eq!((trips("status"), trips("review show --diff")), (1, 1));
    worktree.write_file("policy.txt", "second\n");
    worktree.run_workflow("check").assert_success();
    assert_eq!(trips("review update --revision rv-1"), 2);
    worktree.write_file("policy.txt", "third\n");
    worktree.write_file("pr.md", "Why, and how.\n");
    worktree.run_workflow("check").assert_success();
    assert_eq!(trips("review update --revision rv-2 --body-file pr.md"), 3);
}

#[test]
fn the_gates_keep_to_their_budgets() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    environment.report_ci(&worktree, "success");
    let trips = |line: &str| {
        environment
            .count_round_trips(|| drop(environment.get_human().run_workflow(line).assert_success()))
    };
    assert_eq!(
        (trips("gate ready sk-101"), trips("gate approve sk-101")),
        (4, 7)
    );
    assert!(environment.is_on_trunk("policy.txt"));
}
