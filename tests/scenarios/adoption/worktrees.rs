//! Worktrees that are ready to work in.

use std::os::unix::fs::{PermissionsExt, symlink};
use std::os::unix::process::CommandExt;

use super::run_doctor;
use crate::support::environment::get_workflow_binary;
use crate::support::{CommandOutput, TestEnvironment, TestUser, as_str, assert_contains};

const START: &str = "start --task T-1 --type feature --title 'A change'";

#[test]
fn listed_ignored_files_are_copied_and_never_published() {
    let environment = TestEnvironment::new();
    let list = (
        "\u{feff}.env\r\n설정/\r\nlink\r\nloose.txt\r\n",
        ".env\n설정/\nlink\n*.log\n",
    );
    let policy = (".workflow.toml", "[worktree]\nroot = 'trees'");
    environment.push_files(
        "main",
        &[(".worktreeinclude", list.0), (".gitignore", list.1), policy],
    );
    let main = environment.get_agent();
    main.run_git("pull -q");
    for path in [
        ".env",
        "app/.env",
        "설정/a b.json",
        "debug.log",
        "loose.txt",
        "trees/.kept/sk-1/.env",
    ] {
        main.write_file(path, path);
    }
    std::fs::set_permissions(
        main.directory.join(".env"),
        PermissionsExt::from_mode(0o600),
    )
    .unwrap();
    symlink(".env", main.directory.join("link")).unwrap();
    let started = main.run_workflow(START).assert_success();
    assert_contains(&started["warnings"], "not copied: loose.txt.");
    let worktree = main.with_directory("trees/sk-101");
    assert_eq!(
        worktree.run_git("-c core.quotePath=false ls-files --others"),
        ".env\napp/.env\nlink\n설정/a b.json"
    );
    assert_eq!(
        worktree
            .directory
            .join(".env")
            .metadata()
            .unwrap()
            .permissions()
            .mode()
            & 0o777,
        0o600
    );
    assert!(worktree.directory.join("link").is_symlink());
    worktree.write_file(".env", "its own");
    assert_eq!(
        (main.read_file(".env"), main.run_git("status --short")),
        (".env".into(), "?? loose.txt".into())
    );
    assert_eq!(
        worktree.run_workflow("check").assert_success()["changes"]["count"],
        0
    );
}

#[test]
fn setup_has_a_stable_worktree_index_and_a_failed_one_is_retried_in_place() {
    let environment = TestEnvironment::new();
    let setup = r#"test -f "$WORKFLOW_MAIN_CHECKOUT/../ready" || { echo not ready; exit 3; }; echo $WORKFLOW_SUBTASK $WORKFLOW_SLOT >> slot"#;
    environment.push_files(
        "main",
        &[
            (".workflow.toml", &format!("[worktree]\nsetup = '{setup}'")),
            (".gitignore", ".env"),
        ],
    );
    let main = environment.get_agent();
    main.write_file(".worktreeinclude", ".env");
    main.write_file(".env", "original");
    let failed = main.run_workflow(START).assert_failure("SETUP_FAILED");
    assert_eq!(failed["output"], "not ready");
    let worktree = main.with_directory(as_str(&failed["workspace"]["path"]));
    assert_eq!(
        worktree.get_status()["next"][0]["command"],
        failed["next"][0]
    );
    assert_contains(
        &run_doctor(&main, ""),
        "problem worktrees: The checkout or set-up of sk-101",
    );
    worktree.write_file("README.md", "edited meanwhile");
    worktree.write_file(".env", "edited too");

    main.write_file("../ready", "");
    assert_eq!(
        main.start_subtask("Another").read_file("slot"),
        "sk-102 2\n"
    );
    assert_contains(
        &worktree
            .run_workflow(as_str(&failed["next"][0]))
            .assert_success()["warnings"],
        "would be published: slot.",
    );
    main.run_workflow(START).assert_success();
    assert_eq!(
        [
            worktree.read_file("slot"),
            worktree.read_file("README.md"),
            worktree.read_file(".env")
        ],
        ["sk-101 1\n", "edited meanwhile", "edited too"]
    );
    std::fs::remove_dir_all(&worktree.directory).unwrap();
    main.run_workflow("start --resume sk-101").assert_success();
    assert_eq!(worktree.read_file("slot"), "sk-101 1\n");
    environment
        .get_human()
        .run_workflow("admin discard sk-101")
        .assert_success();
    assert_eq!(
        main.start_subtask("A third").read_file("slot"),
        "sk-103 1\n"
    );
}

#[test]
fn nothing_is_published_from_a_checkout_that_a_filter_broke() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitattributes", "*.py filter=vault")]);
    let main = environment.get_agent();
    ["required true", "clean cat", "smudge false"]
        .iter()
        .for_each(|it| drop(main.run_git(&format!("config filter.vault.{it}"))));
    let failed = main.run_workflow(START).assert_failure("SETUP_FAILED");
    assert_contains(&failed["message"], "filter vault");
    let worktree = main.with_directory(as_str(&failed["workspace"]["path"]));
    assert_eq!(
        worktree
            .run_workflow("check")
            .assert_failure("STATE_CONFLICT")["next"][0],
        failed["next"][0]
    );
    worktree
        .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
        .assert_failure("STATE_CONFLICT");
    main.run_git("config filter.vault.smudge cat");
    worktree
        .run_workflow(as_str(&failed["next"][0]))
        .assert_success();
    assert_eq!(
        (
            worktree.run_git("status --short"),
            worktree.read_file("src/cart.py")
        ),
        (String::new(), main.read_file("src/cart.py"))
    );
}

#[test]
fn submodules_are_checked_out_unless_the_policy_says_not() {
    let environment = TestEnvironment::new();
    let (main, library) = (
        environment.get_user("human"),
        environment.get_agent().with_directory("../library"),
    );
    main.run_git("config --global protocol.file.allow always");
    main.run_git("init -q ../library");
    library.write_file("lib.txt", "shared\n");
    library.run_git("add -A");
    library.run_git("commit -q -m Library");
    // Under another name, since the sandbox serves every remote named origin.
    main.run_git("config --global clone.defaultRemoteName upstream");
    main.run_git(&format!(
        "submodule -q add '{}' vendor/library",
        library.directory.display()
    ));
    main.run_git("commit -q -m 'Use the library'");
    main.run_git("push -q");
    let worktree = environment.create_draft("feature.txt");
    assert_eq!(worktree.read_file("vendor/library/lib.txt"), "shared\n");
    assert_eq!(
        environment.run_origin_git("diff --name-only main feature/sk-101"),
        "feature.txt"
    );

    main.write_file(".workflow.toml", "[worktree]\nsubmodules = false");
    assert_contains(
        &main.run_workflow(START).assert_success()["warnings"],
        "Submodules are left empty",
    );
}

#[test]
#[ignore = "needs git-lfs"]
fn needs_tools_large_files_are_checked_out_and_uploaded_without_the_hook() {
    let environment = TestEnvironment::new();
    let main = environment.get_user("human");
    main.run_git("lfs install --skip-repo");
    main.run_git(&format!(
        "config --global lfs.url 'file://{}/origin.git'",
        environment.directory.display()
    ));
    environment.push_files(
        "main",
        &[
            (
                ".gitattributes",
                "*.bin filter=lfs diff=lfs merge=lfs -text\n",
            ),
            ("old.bin", "old\n"),
        ],
    );
    let worktree = environment.get_agent().start_subtask("A large file");
    assert_eq!(worktree.read_file("old.bin"), "old\n");
    assert!(!main.directory.join(".git/hooks/pre-push").exists());
    let large = "x".repeat(6 << 20);
    worktree.write_file("new.bin", &large);
    worktree.open_review();
    assert!(
        environment
            .run_origin_git("show feature/sk-101:new.bin")
            .starts_with("version https://git-lfs")
    );
    let other = environment.get_user_in_clone("agent", "other");
    let resumed = other.run_workflow("start --resume sk-101").assert_success();
    assert!(
        other
            .with_directory(as_str(&resumed["workspace"]["path"]))
            .read_file("new.bin")
            == large
    );
}

/// Root ignores permission bits, so it runs the command as nobody.
fn run_unprivileged(environment: &TestEnvironment, user: &TestUser, line: &str) -> CommandOutput {
    let mut command = user.build_command(
        environment.directory.join("workflow"),
        &format!("{line} --json"),
    );
    if rustix::process::geteuid().is_root() {
        command.uid(65534).gid(65534);
    }
    CommandOutput::new(line, command.output().unwrap())
}

#[test]
fn a_repository_that_is_read_only_or_owned_by_another_user_is_reported() {
    let environment = TestEnvironment::new();
    let (main, worktree) = (
        environment.get_agent(),
        environment.get_agent().start_subtask("A change"),
    );
    let distrusted = main.with_env("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1");
    assert_contains(
        &distrusted
            .run_workflow(START)
            .assert_failure("REPOSITORY_REQUIRED"),
        "safe.directory",
    );
    assert_contains(&run_doctor(&distrusted, ""), "safe.directory");

    main.run_git("config --global safe.directory *");
    std::fs::copy(
        get_workflow_binary(),
        environment.directory.join("workflow"),
    )
    .unwrap();
    let chmod = |line| {
        assert!(
            main.build_command("chmod", line)
                .status()
                .unwrap()
                .success()
        )
    };
    chmod("-R a+rX ../..");
    chmod("-R a-w .git");
    let before = environment.get_remote_state();
    let [status, start, doctor] = ["status", START, "admin doctor"]
        .map(|line| run_unprivileged(&environment, &worktree, line));
    chmod("-R u+w .git");
    assert_eq!(status.assert_success()["state"], "DEVELOPMENT");
    assert_contains(
        &start.assert_failure("STORAGE_FAILED")["message"],
        "repo/.git/",
    );
    assert_contains(
        &doctor.assert_success()["findings"],
        "repo/.git/objects cannot be written",
    );
    assert_eq!(environment.get_remote_state(), before);
}
