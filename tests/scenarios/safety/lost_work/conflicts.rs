//! Edits that a resolution drops are reported and saved.

use super::{find_snapshot, merge_and_remove};
use crate::support::{TestEnvironment, TestUser, assert_contains};

/// Returns a worktree whose published `a.txt` is in conflict, and whose published `b.txt` is not.
fn create_conflict(environment: &TestEnvironment) -> TestUser {
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("a.txt", "mine\n");
    worktree.write_file("b.txt", "published\n");
    worktree.open_review();
    environment.push_files("main", &[("a.txt", "theirs\n")]);
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    worktree
}

#[test]
fn a_resolution_that_equals_the_incoming_side_needs_confirmation_and_is_saved() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    let worktree = create_conflict(&environment);
    worktree.run_git("checkout --ours a.txt");
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    let result = worktree
        .run_workflow("sync --resolved a.txt")
        .assert_success();
    assert_contains(&result, "incoming side: a.txt.");

    worktree.update_review();
    merge_and_remove(&environment, &worktree);
    let snapshot = find_snapshot(&agent, "conflict");
    assert_contains(&result, &snapshot);
    assert_eq!(agent.run_git(&format!("show {snapshot}:a.txt")), "mine");
}

#[test]
fn a_reset_during_a_conflict_is_not_a_resolution() {
    let environment = TestEnvironment::new();
    let worktree = create_conflict(&environment);
    worktree.run_shell("git reset -q --hard; git clean -fdq");
    let error = worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    assert_contains(&error, r#""sync --abort""#);
    worktree.write_file("draft.txt", "draft\n");
    let result = worktree.run_workflow("sync --abort").assert_success();
    assert_contains(&result, &find_snapshot(&worktree, "abort"));
    assert_eq!(worktree.read_file("a.txt"), "mine\n");
    assert_eq!(worktree.read_file("b.txt"), "published\n");

    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    worktree.run_shell("echo both > a.txt; rm b.txt");
    let result = worktree
        .run_workflow("sync --resolved b.txt")
        .assert_success();
    assert_contains(&result, "incoming side: b.txt.");
}

#[test]
fn a_conflict_from_a_stash_names_its_path_and_ends_with_git_add() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    worktree.run_shell(
        "echo one > a.txt; git stash -q; echo two > a.txt; git commit -qam Two; ! git stash pop",
    );
    worktree.write_file("a.txt", "resolved\n");
    let output = worktree.run_workflow("check");
    assert_contains(&output.envelope["data"]["message"], "a.txt");

    worktree.run_git("add a.txt");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn a_reset_after_an_accepted_resolution_blocks_until_it_is_undone_or_confirmed() {
    let environment = TestEnvironment::new();
    let worktree = create_conflict(&environment);
    worktree.write_file("a.txt", "both\n");
    worktree.run_sync();
    worktree.run_git("reset -q --hard");
    worktree.write_file("b.txt", "later edit\n");
    let update_command = format!("review update --revision {}", worktree.get_revision());
    for command_line in ["check", &update_command, "sync"] {
        let error = worktree
            .run_workflow(command_line)
            .assert_failure("SYNC_CONFLICT");
        assert_eq!(error["paths"], serde_json::json!(["a.txt"]));
    }
    worktree.run_workflow("sync --abort").assert_success();
    assert_eq!(worktree.read_file("a.txt"), "both\n");
    assert_eq!(worktree.read_file("b.txt"), "later edit\n");

    worktree.run_git("clean -fdq");
    worktree
        .run_workflow("check")
        .assert_failure("SYNC_CONFLICT");
    let result = worktree
        .run_workflow("sync --resolved b.txt")
        .assert_success();
    assert_contains(&result, &find_snapshot(&worktree, "conflict"));
    worktree.update_review();
    assert_eq!(environment.list_pull_request_files(&worktree), "a.txt");
}
