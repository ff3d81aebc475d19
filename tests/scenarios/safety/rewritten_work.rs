//! Work survives a reset during a conflict, a rewritten remote branch and a lossy clean filter.

use crate::support::{TestEnvironment, TestUser, assert_contains};

/// Returns a worktree whose published `a.txt` is in conflict, and whose published edit to `b.txt` is not.
fn create_conflict(environment: &TestEnvironment) -> TestUser {
    environment.push_files("main", &[("a.txt", "old\n"), ("b.txt", "old\n")]);
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("a.txt", "mine\n");
    worktree.write_file("b.txt", "published\n");
    worktree.open_review();
    environment.push_files("main", &[("a.txt", "theirs\n"), ("news.txt", "news\n")]);
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    worktree
}

#[test]
fn a_stash_during_a_conflict_leaves_it_pending() {
    let environment = TestEnvironment::new();
    let worktree = create_conflict(&environment);
    worktree.run_git("stash");
    let error = worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    assert_contains(&error, "b.txt");
    worktree
        .run_workflow("check")
        .assert_failure("SYNC_CONFLICT");

    worktree.run_shell("git stash pop -q; echo both > a.txt");
    worktree.run_sync();
    worktree.update_review();
    assert_eq!(worktree.run_git("show HEAD:b.txt"), "published");
}

#[test]
fn a_reset_to_the_published_head_does_not_revert_trunk() {
    let environment = TestEnvironment::new();
    let worktree = create_conflict(&environment);
    worktree.run_git(&format!("reset --hard origin/{}", worktree.get_branch()));
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    assert!(worktree.read_file("a.txt").contains("theirs\n"));
    assert_eq!(worktree.read_file("b.txt"), "published\n");
    assert_eq!(worktree.read_file("news.txt"), "news\n");
}

#[test]
fn a_force_push_that_keeps_every_edit_makes_no_snapshot() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    let branch = worktree.get_branch();
    environment.push_files("main", &[("news.txt", "news\n")]);
    let teammate = environment.get_user_in_clone("human", "teammate");
    teammate.run_shell(&format!(
        "git fetch -q; git checkout -q {branch}; git rebase -q origin/main; git push -qf"
    ));

    worktree.run_sync();
    assert!(worktree.has_file("a.txt") && worktree.has_file("news.txt"));
    let snapshot_refs = worktree.run_git("for-each-ref refs/workflow/local/snapshots");
    assert_eq!(snapshot_refs, "");
}

#[test]
fn filtered_content_survives_a_conflict_and_a_deletion_on_trunk() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    agent.run_shell("git config filter.strip.clean 'sed /^OUT/d'");
    let attributes = (".gitattributes", "*.nb filter=strip\n");
    environment.push_files("main", &[attributes, ("a.nb", "a\n"), ("b.nb", "b\n")]);
    let worktree = agent.start_subtask("A change");
    worktree.write_file("a.nb", "mine\nOUT one\n");
    worktree.write_file("b.nb", "b\nOUT two\n");
    let teammate = environment.get_user_in_clone("human", "teammate");
    teammate.run_shell(
        "echo theirs > a.nb; git rm -q b.nb; git commit -qam Change; git push -q origin HEAD:main",
    );

    let output = worktree.run_workflow_raw("sync --json");
    assert!(!output.status.success());
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(stdout.contains("out of git: a.nb, b.nb."), "{stdout}");
    assert!(!worktree.has_file("b.nb"));
    let read_kept_file = |name| agent.read_file(&format!("../repo.worktrees/.kept/sk-101/{name}"));
    assert_eq!(read_kept_file("a.nb"), "mine\nOUT one\n");
    assert_eq!(read_kept_file("b.nb"), "b\nOUT two\n");
}
