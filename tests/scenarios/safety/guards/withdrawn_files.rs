//! A file that is untracked or newly ignored leaves the change, and stays on disk.

use super::{assert_findings, start_on_files};
use crate::support::TestUser;

#[track_caller]
fn assert_changes(worktree: &TestUser, kind: &str, expected: &[&str]) {
    let result = worktree.run_workflow("check").assert_success();
    assert_eq!(result["changes"][kind], serde_json::json!(expected));
}

#[test]
fn untracked_and_newly_ignored_files_survive_a_conflict_and_its_abort() {
    let (environment, worktree) = start_on_files(&[
        (".env", "A=1\n"),
        (".gitignore", "*.log\n"),
        ("data/a.txt", "a\n"),
    ]);
    worktree.run_shell(
        "git rm -q --cached .env; echo .env >> .gitignore; echo A=private > .env
         echo rows > data/rows.csv; echo forced > forced.log; git add -f forced.log; echo ours > data/a.txt",
    );
    environment.push_files(
        "main",
        &[("data/.gitignore", "*.csv\n"), ("data/a.txt", "theirs\n")],
    );
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    worktree.run_workflow("sync --abort").assert_success();
    assert_changes(&worktree, "added", &["data/rows.csv", "forced.log"]);

    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    worktree.write_file("data/a.txt", "resolved\n");
    worktree.run_sync();
    assert_changes(&worktree, "added", &["forced.log"]);
    assert_changes(&worktree, "deleted", &[".env"]);
    assert_eq!(
        worktree.run_shell("cat .env data/rows.csv").trim(),
        "A=private\nrows"
    );
}

#[test]
fn published_file_is_withdrawn_by_an_ignore_rule() {
    let (environment, worktree) = start_on_files(&[("a.txt", "a\n")]);
    worktree.run_shell("echo b > a.txt; echo rows | tee ignored.csv untracked.csv");
    worktree.open_review();
    worktree.run_shell("git rm -q --cached untracked.csv; git commit -qm Untrack");
    assert_findings(&worktree, &["unignored_file untracked.csv"]);
    environment.push_files("main", &[("b.txt", "b\n")]);
    worktree.run_sync();
    assert_findings(&worktree, &["unignored_file untracked.csv"]);

    worktree.write_file(".gitignore", "*.csv\n");
    worktree.update_review();
    assert!(
        !environment
            .list_files(&worktree.get_branch())
            .iter()
            .any(|path| path.ends_with(".csv"))
    );
    assert!(worktree.has_file("ignored.csv") && worktree.has_file("untracked.csv"));
}

#[test]
fn file_whose_rule_is_lost_in_a_conflict_is_refused_and_kept() {
    let (environment, worktree) = start_on_files(&[(".gitignore", "*.log\n")]);
    worktree.run_shell("echo rows.csv >> .gitignore; echo rows > rows.csv; echo a > a.txt");
    let incoming_rules = "*.log\ncoverage/\n";
    environment.push_files("main", &[(".gitignore", incoming_rules)]);
    for command in ["sync --abort", "sync --resolved .gitignore"] {
        worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT");
        worktree.write_file(".gitignore", incoming_rules);
        worktree.run_workflow(command).assert_success();
    }
    assert_findings(&worktree, &["unignored_file rows.csv"]);
}

#[test]
fn renamed_fixture_and_output_pass_but_a_refused_body_file_does_not() {
    let (environment, worktree) =
        start_on_files(&[(".gitignore", "*.log\n"), ("key.p12", "fixture\n")]);
    environment.push_policy("[[check]]\nname = 'test'\nrun = 'true'\n");
    worktree.run_sync();
    worktree.run_shell("echo output > run.log; git mv key.p12 client.p12");
    worktree.run_workflow("check").assert_success();
    worktree.run_shell("mv run.log expected.txt; echo Why. > body.md");
    worktree.run_workflow("check").assert_success();
    worktree
        .run_workflow("review open --body-file body.md --risk normal")
        .assert_failure("INVALID_ARGUMENT");
    worktree.write_file("pr.md", "Why.\n");
    worktree
        .run_workflow("review open --body-file pr.md --risk normal")
        .assert_failure("CHECK_REQUIRED");
    assert_findings(&worktree, &["body_file body.md"]);
}

#[test]
fn stale_submodule_checkout_is_refused_until_it_is_staged() {
    let (environment, worktree) = start_on_files(&[("a.txt", "a\n")]);
    worktree.run_shell(
        "git init -q lib; git config -f .gitmodules submodule.lib.path lib; git config -f .gitmodules submodule.lib.url ./lib
         for name in old new; do git -C lib commit -q --allow-empty -m $name; git add lib .gitmodules 2>/dev/null; git commit -qm $name; done
         git -C lib update-ref refs/remotes/origin/main HEAD; git push -q origin HEAD:main",
    );
    worktree.run_sync();
    worktree.run_git("-C lib checkout -q HEAD~1");
    assert_findings(&worktree, &["dirty_submodule lib"]);
    environment.push_files("main", &[("b.txt", "b\n")]);
    worktree.run_sync();
    assert_findings(&worktree, &["dirty_submodule lib"]);
    worktree.run_git("add lib");
    assert_changes(&worktree, "modified", &["lib"]);
}
