//! A sync pushes first and changes files afterwards. The push may fail, and files may be edited while it runs.

use crate::support::{TestEnvironment, TestUser};

fn create_subtask_behind_trunk(environment: &TestEnvironment) -> TestUser {
    let worktree = environment.create_draft("policy.txt");
    worktree.write_file("policy.txt", "unpublished\n");
    environment.push_files("main", &[("news.txt", "news\n")]);
    worktree
}

/// Runs `script` in the worktree, once, during the next push. Its exit code decides whether the push is accepted.
fn run_during_next_push(environment: &TestEnvironment, worktree: &TestUser, script: &str) {
    let hook = format!("rm \"$0\"; cd '{}'; {script}", worktree.directory.display());
    environment
        .get_agent()
        .with_directory("../origin.git")
        .write_script("hooks/update", &hook);
}

#[test]
fn a_rejected_restack_changes_no_file_and_keeps_concurrent_edits() {
    let environment = TestEnvironment::new();
    let worktree = create_subtask_behind_trunk(&environment);
    run_during_next_push(
        &environment,
        &worktree,
        "echo concurrent > README.md; exit 1",
    );
    worktree
        .run_workflow("sync")
        .assert_failure("PUSH_REJECTED");
    assert_eq!(
        worktree.run_git("rev-parse HEAD"),
        environment.run_origin_git(&format!("rev-parse {}", worktree.get_branch()))
    );
    assert_eq!(
        worktree.run_git("status --porcelain"),
        " M README.md\n M policy.txt"
    );
    assert_eq!(
        [
            worktree.read_file("README.md"),
            worktree.read_file("policy.txt")
        ],
        ["concurrent\n", "unpublished\n"]
    );
}

#[test]
fn a_file_that_is_edited_during_the_push_is_merged_and_not_overwritten() {
    let environment = TestEnvironment::new();
    let worktree = create_subtask_behind_trunk(&environment);
    environment.push_files("main", &[("README.md", "news\n")]);
    run_during_next_push(&environment, &worktree, "echo concurrent > README.md");
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    let readme = worktree.read_file("README.md");
    assert!(
        readme.contains("concurrent\n") && readme.contains("news\n"),
        "{readme}"
    );
}

#[test]
fn a_file_that_is_deleted_during_the_push_is_not_restored_silently() {
    let environment = TestEnvironment::new();
    let worktree = create_subtask_behind_trunk(&environment);
    environment.push_files("main", &[("README.md", "news\n")]);
    run_during_next_push(&environment, &worktree, "rm README.md");
    let failure = worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    assert_eq!(failure["conflicts"][0]["kind"], "modify/delete");
}

#[test]
fn an_ignored_file_that_is_created_during_the_push_is_not_overwritten() {
    let environment = TestEnvironment::new();
    let worktree = create_subtask_behind_trunk(&environment);
    environment
        .get_agent()
        .write_file(".git/info/exclude", "news.txt\n");
    run_during_next_push(&environment, &worktree, "echo local > news.txt");
    worktree
        .run_workflow("sync")
        .assert_failure("FILE_IN_THE_WAY");
    assert_eq!(worktree.read_file("news.txt"), "local\n");
}

/// Makes git fail to write `news.txt`, once, after it has written what sorts before it.
fn break_checkout_once(environment: &TestEnvironment) {
    let main = environment.get_agent();
    main.write_file(".git/info/attributes", "news.txt filter=once\n");
    main.write_script(".git/once", "mkdir \"$0.ran\" 2>/dev/null && exit 1; cat");
    main.run_git(&format!(
        "config filter.once.smudge {}/.git/once",
        main.directory.display()
    ));
    main.run_git("config filter.once.clean cat");
    main.run_git("config filter.once.required true");
}

#[test]
fn half_written_files_are_not_taken_for_edits_after_a_concurrent_update() {
    let environment = TestEnvironment::new();
    let worktree = create_subtask_behind_trunk(&environment);
    environment.push_files("main", &[("README.md", "news\n")]);
    break_checkout_once(&environment);
    environment
        .get_agent()
        .with_directory("../origin.git")
        .write_script(
            "hooks/update",
            "rm \"$0\"; echo cannot lock ref: is at 1 but expected 2 >&2; exit 1",
        );
    assert!(!worktree.run_workflow_raw("sync").status.success());
    worktree.run_sync();
    assert_eq!(
        (
            worktree.read_file("news.txt"),
            worktree.run_git("status --porcelain")
        ),
        ("news\n".into(), " M policy.txt".into())
    );
}

#[test]
fn edits_outside_a_sparse_checkout_outlive_a_refused_push_and_an_interrupted_sync() {
    let environment = TestEnvironment::new();
    let worktree = create_subtask_behind_trunk(&environment);
    worktree.run_git("sparse-checkout set src");
    worktree.write_file("out/new.txt", "unpublished\n");
    environment
        .get_agent()
        .with_directory("../origin.git")
        .write_script("hooks/update", "rm \"$0\"; exit 1");
    worktree
        .run_workflow("sync")
        .assert_failure("PUSH_REJECTED");
    assert_eq!(worktree.read_file("out/new.txt"), "unpublished\n");

    break_checkout_once(&environment);
    assert!(!worktree.run_workflow_raw("sync").status.success());
    worktree.run_sync();
    assert_eq!(
        [
            worktree.read_file("news.txt"),
            worktree.read_file("out/new.txt")
        ],
        ["news\n", "unpublished\n"]
    );
}
