//! Private content stays unpublished when it is copied, loses its filter, or is purged from trunk.

use super::{assert_findings, generate_value, start_on_files};
use crate::support::{TestEnvironment, assert_contains};

#[test]
fn content_that_a_dropped_filter_stripped_is_refused() {
    let (environment, worktree) = start_on_files(&[
        (".gitattributes", "/*.nb filter=strip\n"),
        ("a.nb", "code\n"),
        ("b.nb", "code\n"),
        ("c.nb", "code\n"),
    ]);
    worktree.run_shell(
        "git config filter.strip.clean 'sed /^output/d'; echo output | tee -a a.nb c.nb; echo more | tee -a a.nb b.nb",
    );
    worktree.run_workflow("check").assert_success();
    worktree.run_shell("mkdir moved; mv c.nb moved");
    assert_findings(&worktree, &["unfiltered_file moved/c.nb"]);
    worktree.run_shell("rm -r moved");

    environment.push_files("main", &[(".gitattributes", "# No filter.\n")]);
    worktree.run_sync();
    worktree.run_shell("echo last >> a.nb");
    assert_findings(&worktree, &["unfiltered_file a.nb"]);
    worktree.write_file("a.nb", "code\nlast\n");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn credentials_of_the_environment_and_of_private_files_are_refused() {
    let environment = TestEnvironment::new();
    environment.push_files(
        "main",
        &[
            (".gitignore", ".env\nlocal.yml\n*.log\n"),
            (".worktreeinclude", ".env\n"),
        ],
    );
    let value = generate_value(28);
    let (url_password, variable_value) = value.split_at(14);
    let main_checkout = environment.get_agent();
    main_checkout.write_file(
        ".env",
        format!("DATABASE_URL=postgres://app:{url_password}@db/app\n"),
    );
    let worktree = main_checkout
        .start_subtask("A change")
        .with_env("VENDOR_TOKEN", variable_value)
        .with_env("DB_PASSWORD", "development");
    worktree.write_file("url.txt", url_password);
    worktree.write_file("variable.txt", variable_value);
    worktree.write_file("word.txt", "development\n");
    worktree.run_shell(
        "echo 'host: an internal name' > local.yml; cp local.yml copy.yml; seq 20 > run.log; cp run.log expected.txt",
    );
    assert_findings(
        &worktree,
        &[
            "included_file url.txt",
            "secret variable.txt",
            "secret copy.yml",
        ],
    );

    // The published file is now the sample that the private one was made from.
    worktree.run_shell("rm url.txt variable.txt; touch -t 202001010000 copy.yml");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn credential_that_a_hook_adds_to_the_commit_message_is_not_pushed() {
    let (environment, worktree) = start_on_files(&[("a.txt", "a\n")]);
    let hook = format!("echo ghp_{} >> \"$1\"\n", generate_value(36));
    environment
        .get_agent()
        .write_script(".git/hooks/commit-msg", &hook);
    worktree.run_shell("echo b > a.txt; echo Why. > pr.md");
    worktree.run_workflow("check").assert_success();
    let failure = worktree
        .run_workflow("review open --body-file pr.md --risk normal")
        .assert_failure("COMMIT_FAILED");
    assert_contains(&failure, "credential");
    assert!(
        !environment
            .run_origin_git("branch")
            .contains(&worktree.get_branch())
    );
}

#[test]
fn commit_that_was_purged_from_trunk_does_not_return() {
    for is_review_open in [false, true] {
        let environment = TestEnvironment::new();
        let worktree = environment.get_agent().start_subtask("A change");
        worktree.write_file("a.txt", "a\n");
        if is_review_open {
            worktree.open_review();
        }
        environment.push_files("main", &[("purged.txt", "private\n")]);
        worktree.run_git("pull -q --no-rebase --no-edit origin main");
        environment.run_origin_git("update-ref refs/heads/main main~1");
        worktree.write_file("a.txt", "b\n");
        worktree.get_status();
        let result = worktree.run_workflow("check").assert_success();
        assert_eq!(result["next"], serde_json::json!(["sync"]));
        worktree.run_sync();
        if is_review_open {
            worktree.update_review();
        } else {
            worktree.open_review();
        }
        let history =
            environment.run_origin_git(&format!("log --name-only {}", worktree.get_branch()));
        assert!(
            history.contains("a.txt") && !history.contains("purged.txt"),
            "{history}"
        );
    }
}

#[test]
fn zip_archive_with_a_secret_file_is_refused() {
    let (_environment, worktree) = start_on_files(&[("app/.env", "A=1\n"), ("docs/a.md", "a\n")]);
    worktree.run_shell("git archive -o app.zip HEAD app; git archive -o docs.zip HEAD docs; echo text > invalid.zip");
    assert_findings(&worktree, &["secret app.zip"]);
}

#[test]
fn password_of_a_private_file_is_refused_in_a_body() {
    let (environment, worktree) = start_on_files(&[(".gitignore", ".env\n")]);
    let password = generate_value(14);
    environment.get_agent().write_file(
        ".env",
        format!("DB_PASSWORD_PROD={password}\nDB_PASSWORD=development\n"),
    );
    worktree.write_file("a.txt", "a\n");
    worktree.run_workflow("check").assert_success();
    let command = "review open --body-file - --risk normal";
    worktree
        .run_workflow_with_input(command, &format!("Ran mysql -p{password}"))
        .assert_failure("INVALID_ARGUMENT");
    worktree
        .run_workflow_with_input(command, "Ran in development.")
        .assert_success();
}
