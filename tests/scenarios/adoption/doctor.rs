//! `admin doctor`.

use std::fs::rename;

use super::run_doctor;
use crate::support::{TestEnvironment, assert_contains};

const CI_FILE: &str = ".github/workflows/ci.yml";

#[test]
fn each_problem_is_reported_until_it_is_fixed() {
    let environment = TestEnvironment::with_flags(&["--shared-account", "--merge-queue"]);
    environment.push_files(
        "main",
        &[(
            CI_FILE,
            "on:\n  pull_request:\n    branches: [main]\n    paths: ['src/**']\n",
        )],
    );
    environment.set_option("forbid-force-push", "on");
    let before = (
        environment.get_remote_state(),
        environment.get_agent().get_checkout_state(),
    );
    let found = run_doctor(&environment.get_agent(), "");
    for expected in [
        "warning policy: There is no .workflow.toml",
        "warning accounts: Shared: this agent runs as human",
        "warning rules: GitHub requires no approval",
        "problem rules: A rule forbids force pushes",
        "warning ci: .github/workflows/ci.yml skips stacked",
        "warning ci: Every workflow filters by path",
        "warning ci: main has a merge queue",
        "warning advance",
    ] {
        assert_contains(&found, expected);
    }
    assert_eq!(
        (
            environment.get_remote_state(),
            environment.get_agent().get_checkout_state()
        ),
        before
    );

    environment.set_option("forbid-force-push", "off");
    environment.set_option("required-approvals", "1");
    let advance = (
        ".github/workflows/advance.yml",
        include_str!("../../../src/templates/advance.yml"),
    );
    let policy = (
        ".workflow.toml",
        "agents = ['machine']\n[[check]]\nname = 'test'\nrun = 'true'",
    );
    environment.push_files(
        "main",
        &[
            (CI_FILE, "on: [pull_request, merge_group]"),
            advance,
            policy,
        ],
    );
    for account in ["human", "machine", "runner"] {
        let found = run_doctor(&environment.get_user(account), "");
        assert!(
            super::as_array(&found)
                .iter()
                .all(|line| super::as_str(line).starts_with("ok ")),
            "{found:#}"
        );
    }
    assert_contains(
        &run_doctor(&environment.get_user("reader"), ""),
        "problem auth: reader has no write access",
    );
}

#[test]
fn what_stops_other_commands_is_a_finding() {
    let environment = TestEnvironment::new();
    let main = environment.get_agent();
    assert_contains(
        &run_doctor(&main.with_env("GH_TOKEN", "expired"), ""),
        "problem auth",
    );
    assert_contains(
        &run_doctor(&main.with_directory(".."), ""),
        "problem repository",
    );
    main.write_script("../old/gh", "echo 'gh version 2.4.0 (2022-03-23)'; exit 4");
    let path = format!(
        "{}/old:{}",
        environment.directory.display(),
        std::env::var("PATH").unwrap()
    );
    assert_contains(
        &run_doctor(&main.with_env("PATH", &path), ""),
        "problem versions: gh 2.4.0 is too old",
    );

    environment.push_files(
        "main",
        &[
            (".workflow.toml", "prefx = 'a'"),
            (".gitattributes", "*.psd filter=lfs"),
        ],
    );
    main.write_file("../repo.worktrees/.kept/sk-1/notes.txt", "");
    let kept = std::fs::File::create(
        environment
            .directory
            .join("repo.worktrees/.kept/sk-1/notes.txt"),
    )
    .unwrap();
    kept.set_len(200 << 20).unwrap();
    assert_contains(
        &main
            .run_workflow("start --task T-1 --type fix --title Fix")
            .assert_success()["warnings"],
        "only pointers",
    );
    let found = run_doctor(&main, "");
    assert_contains(
        &found,
        "problem policy: .workflow.toml cannot be used: line 1",
    );
    assert_contains(&found, "problem repository: The repository uses Git LFS");
    assert_contains(&found, "warning disk: 200.00 MiB");
    environment.set_option("offline", "on");
    let found = run_doctor(&main, "");
    for expected in [
        "problem repository: The remote origin cannot be reached",
        "problem auth",
        "ok worktrees",
    ] {
        assert_contains(&found, expected);
    }
    main.run_git("remote remove origin");
    assert_contains(
        &run_doctor(&main, ""),
        "problem repository: The repository has no remote",
    );
}

#[test]
fn moved_worktrees_are_reconnected_on_request_with_their_edits() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("edit.txt", "unpublished\n");
    environment
        .get_agent()
        .run_git("worktree add -q --detach ../by-hand");
    let (at, foreign_link) = (
        |path: &str| environment.directory.join(path),
        environment.get_agent().read_file("../by-hand/.git"),
    );
    let assert_repaired = |from: &str, worktree_path: &str| {
        let (main, worktree) = (
            environment.get_agent().with_directory(at(from)),
            environment.get_agent().with_directory(at(worktree_path)),
        );
        assert_contains(&run_doctor(&main, ""), "problem worktrees: sk-101");
        main.run_workflow("start --resume sk-101")
            .assert_failure("FILE_IN_THE_WAY");
        assert_contains(&run_doctor(&main, "--repair"), "repaired worktrees: sk-101");
        assert_eq!(
            worktree.run_workflow("check").assert_success()["changes"]["added"][0],
            "edit.txt"
        );
        assert_contains(&run_doctor(&main, ""), "ok worktrees");
    };
    rename(at("repo"), at("moved")).unwrap();
    assert_repaired("moved", "repo.worktrees/sk-101");
    rename(at("moved"), at("both")).unwrap();
    rename(at("repo.worktrees"), at("both.worktrees")).unwrap();
    assert_repaired("both", "both.worktrees/sk-101");
    std::fs::remove_file(at("both.worktrees/sk-101/.git")).unwrap();
    assert_repaired("both", "both.worktrees/sk-101");

    // An inaccessible worktree may still exist, so neither a prune nor a repair unregisters it.
    let main = environment.get_agent().with_directory(at("both"));
    rename(at("both.worktrees/sk-101"), at("elsewhere")).unwrap();
    main.run_git("worktree prune");
    assert_contains(
        &run_doctor(&main, "--repair"),
        "warning worktrees: sk-101 is not at",
    );
    assert_repaired("elsewhere", "elsewhere");
    assert_eq!(main.read_file("../by-hand/.git"), foreign_link);

    let link = main.read_file("../elsewhere/.git");
    assert!(
        main.build_command("cp", "-R . ../copy")
            .status()
            .unwrap()
            .success()
    );
    assert_contains(
        &run_doctor(&main.with_directory("../copy"), "--repair"),
        "is not this repository's worktree",
    );
    assert_eq!(main.read_file("../elsewhere/.git"), link);
}
