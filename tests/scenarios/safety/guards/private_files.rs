//! A private file or edit stays unpublishable when its path, its ignore rule or its worktree changes.

use super::{assert_findings, start_on_files};
use crate::support::TestEnvironment;

#[test]
fn ignored_file_is_refused_after_its_directory_is_renamed() {
    let (_environment, worktree) = start_on_files(&[
        (".gitignore", "/config/local.yml\n"),
        ("config/app.yml", "a: 1\n"),
    ]);
    worktree.run_shell(
        "echo private > config/local.yml; git mv config settings; echo 'b: 2' | tee settings/app.yml settings/new.yml",
    );
    assert_findings(&worktree, &["unignored_file settings/local.yml"]);
    worktree.write_file(".gitignore", "/settings/local.yml\n");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn edited_included_file_is_refused_after_a_rename() {
    let environment = TestEnvironment::new();
    environment.push_files(
        "main",
        &[
            (".gitignore", "/app/local.ini\n"),
            (".worktreeinclude", "/app/local.ini\n"),
            ("app/main.txt", "main\n"),
        ],
    );
    let main_checkout = environment.get_agent();
    main_checkout.write_file("app/local.ini", "host=internal\n");
    let worktree = main_checkout.start_subtask("A change");
    worktree.run_shell("echo port=1 >> app/local.ini; git mv app web");
    assert_findings(&worktree, &["unignored_file web/local.ini"]);
    if worktree
        .run_shell("stat -c %W web/local.ini || echo 0")
        .trim()
        != "0"
    {
        worktree.run_shell("mv web/local.ini other.ini");
        assert_findings(&worktree, &["unignored_file other.ini"]);
    }
}

#[test]
fn file_that_check_listed_as_ignored_needs_a_negated_rule() {
    let (_environment, worktree) = start_on_files(&[(".gitignore", "*.log\n")]);
    worktree.run_shell("printf 'rows.csv\\ndata/\\n' >> .gitignore; mkdir data; echo 1 | tee rows.csv data/a.csv code.txt");
    worktree.run_workflow("check").assert_success();
    worktree.run_git("checkout .gitignore");
    assert_findings(
        &worktree,
        &["unignored_file rows.csv", "unignored_file data/a.csv"],
    );
    worktree.write_file(".gitignore", "*.log\n!rows.csv\n!data/\n");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn hidden_edit_is_refused_after_trunk_renames_the_file() {
    let (environment, worktree) = start_on_files(&[("old.yml", "public\n")]);
    worktree.run_shell(
        "git update-index --skip-worktree old.yml; echo private >> old.yml; echo code > a.txt",
    );
    environment.get_human().run_shell(
        "git pull -q origin main && git mv old.yml new.yml && git commit -qm Rename && git push -q origin HEAD:main",
    );
    worktree.run_sync();
    assert_findings(&worktree, &["hidden_edit new.yml"]);
    assert_eq!(worktree.read_file("new.yml"), "public\nprivate\n");
}

#[test]
fn hidden_edit_is_refused_after_it_is_carried() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[("config.yml", "public\n")]);
    let source = environment.create_ready_subtask("a.txt");
    source.run_shell("git update-index --skip-worktree config.yml; echo private >> config.yml; echo code > b.txt");
    environment.land_from_other_clone(&source);
    let flags = format!("--carry {}", source.get_subtask_id());
    let target = environment
        .get_agent()
        .start_subtask_with_flags("The rest", &flags);
    assert_findings(&target, &["hidden_edit config.yml"]);
    assert_eq!(target.read_file("config.yml"), "public\nprivate\n");
}

#[test]
fn editor_files_memory_dumps_and_aws_credentials_are_refused() {
    let (_environment, worktree) = start_on_files(&[("a.txt", "a\n")]);
    worktree
        .run_shell("ln -s user@host.12:34 '.#a.txt'; touch a.txt.save java_pid12.hprof dump.rdb");
    assert_findings(
        &worktree,
        &[
            "build_output .#a.txt",
            "build_output a.txt.save",
            "build_output java_pid12.hprof",
            "build_output dump.rdb",
        ],
    );
    worktree.run_shell("git clean -fq; mkdir .aws; echo '[default]' > .aws/credentials");
    assert_findings(&worktree, &["secret .aws/credentials"]);
}
