//! The guards hold after a user edits, copies, moves or resets files.

use super::{assert_findings, generate_value, start_on_files};

#[test]
fn copied_password_is_refused_after_its_source_is_replaced() {
    let (_environment, worktree) = start_on_files(&[(".gitignore", ".env\n")]);
    worktree.write_file(".env", "DB_PASSWORD=Summer2026!x\n");
    worktree.write_file("mail.py", "connect('Summer2026!x')\n");
    worktree.run_shell(
        "cp .env env-backup; touch -t 202001010000 env-backup mail.py; (cat .env; echo DEBUG=1) > new; mv new .env",
    );
    assert_findings(&worktree, &["secret env-backup", "secret mail.py"]);
}

#[test]
fn copy_of_an_ignored_password_file_and_machine_files_are_refused() {
    let (_environment, worktree) = start_on_files(&[(".gitignore", "*.yml\n*.php\n")]);
    worktree.write_file("db.yml", "production:\n  password: Summer2026!a\n");
    worktree.write_file("wp.php", "define('DB_PASSWORD', 'Summer2026!c');\n");
    worktree.write_file("plain.yml", "password: your-password-here\n");
    worktree.run_shell("for name in *.yml *.php; do cp $name $name.example; done");
    assert_findings(
        &worktree,
        &["secret db.yml.example", "secret wp.php.example"],
    );
    worktree.run_shell("rm *.example; echo password=a > .my.cnf");
    assert_findings(&worktree, &["secret .my.cnf"]);
    worktree.run_shell("mv .my.cnf ._a.txt");
    assert_findings(&worktree, &["build_output ._a.txt"]);
}

#[test]
fn working_directory_variables_are_not_credentials() {
    let (_environment, worktree) = start_on_files(&[("a.txt", "a\n")]);
    let directory = format!("/tmp/{}", generate_value(20));
    worktree.write_file("app.service", format!("WorkingDirectory={directory}\n"));
    let worktree = worktree
        .with_env("PWD", &directory)
        .with_env("OLDPWD", &directory);
    worktree.run_workflow("check").assert_success();
}

#[test]
fn soft_reset_to_a_newer_trunk_is_refused_until_its_edits_are_restored() {
    let (environment, worktree) = start_on_files(&[("a.txt", "1\n2\n3\n4\n5\n")]);
    worktree.write_file("a.txt", "mine\n2\n3\n4\n5\n");
    worktree.commit_all_files("Edit");
    environment.push_files(
        "main",
        &[("a.txt", "1\n2\n3\n4\ntheirs\n"), ("new.txt", "new\n")],
    );
    worktree.run_shell("git fetch -q; git reset -q --soft origin/main; git commit -qm Squash");
    assert_findings(&worktree, &["stale_file a.txt", "stale_file new.txt"]);
    let failure = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    let message = failure["findings"][0]["message"].as_str().unwrap();
    let commands: Vec<_> = message.split('`').collect();

    worktree.run_shell(commands[3]);
    assert_eq!(worktree.read_file("a.txt"), "mine\n2\n3\n4\ntheirs\n");
    worktree.run_workflow("check").assert_success();

    worktree.delete_file("new.txt");
    assert_findings(&worktree, &["stale_file new.txt"]);
    worktree.run_shell(commands[5]);
    worktree.run_workflow("check").assert_success();
}

#[test]
fn hidden_deletion_is_refused_also_after_a_sync() {
    let (environment, worktree) = start_on_files(&[("config/app.ini", "public\n")]);
    worktree.run_shell(
        "git update-index --skip-worktree config/app.ini; echo private >> config/app.ini; mv config settings",
    );
    assert_findings(&worktree, &["hidden_edit config/app.ini"]);
    environment.push_files("main", &[("news.txt", "news\n")]);
    worktree.run_sync();
    assert_findings(&worktree, &["hidden_edit config/app.ini"]);
    worktree.run_git("update-index --no-skip-worktree config/app.ini");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn untracked_file_with_the_body_on_stdin_is_not_published() {
    let (_environment, worktree) = start_on_files(&[("a.txt", "a\n")]);
    worktree.run_shell("echo b > a.txt; echo Why. > body.md");
    worktree.run_workflow("check").assert_success();
    worktree
        .run_workflow_with_input("review open --body-file - --risk normal", "Why.\n")
        .assert_success();
    assert_eq!(worktree.run_git("ls-tree --name-only HEAD body.md"), "");
}
