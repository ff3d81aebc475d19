//! `check`: the policy's checks, the built-in guards and the check cache.

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser};

fn list_check_results(data: &Value) -> Vec<&str> {
    data["checks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|check| check["result"].as_str().unwrap())
        .collect()
}

fn start_with_policy(policy: &str) -> (TestEnvironment, TestUser) {
    let environment = TestEnvironment::new();
    environment.push_policy(policy);
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("policy.txt", "first\n");
    (environment, worktree)
}

#[test]
fn check_changes_nothing_and_needs_no_network() {
    let (environment, worktree) =
        start_with_policy("[[check]]\nname = 'test'\nrun = 'test -f policy.txt'");
    worktree.write_file("README.md", "edited\n");
    let repository = environment.get_agent().with_directory(".git");
    let before = (
        worktree.get_checkout_state(),
        repository.read_all_files(&["workflow"]),
    );
    environment.set_option("offline", "on");
    assert_eq!(
        environment.count_round_trips(|| assert_eq!(
            worktree.run_workflow("check").assert_success()["publishable"],
            true
        )),
        0
    );
    assert_eq!(
        (
            worktree.get_checkout_state(),
            repository.read_all_files(&["workflow"])
        ),
        before
    );
}

#[test]
fn checks_run_for_their_paths_and_only_once_for_a_tree() {
    let (_world, worktree) = start_with_policy(
        "[[check]]\nname = 'all'\nrun = 'echo run >> ../runs'\n\
         [[check]]\nname = 'docs'\nrun = 'echo broken; exit 3'\npaths = ['docs/**']",
    );
    assert_eq!(
        list_check_results(&worktree.run_workflow("check").assert_success()),
        ["passed", "skipped"]
    );
    assert_eq!(
        list_check_results(&worktree.run_workflow("check").assert_success()),
        ["cached", "skipped"]
    );
    worktree.write_file("docs/guide.md", "guide\n");
    let failed = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_eq!(
        (
            &failed["checks"][1]["output"],
            &failed["checks"][1]["reason"]
        ),
        (&json!("broken"), &json!("exited with 3"))
    );
    assert_eq!(
        list_check_results(
            &worktree
                .run_workflow("check")
                .assert_failure("CHECK_FAILED")
        ),
        ["cached", "failed"]
    );
    assert_eq!(worktree.read_file("../runs"), "run\nrun\n");
    worktree
        .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
        .assert_failure("CHECK_REQUIRED");
}

#[test]
fn a_check_that_times_out_is_killed_with_its_descendants() {
    let (_world, worktree) = start_with_policy(
        "[[check]]\nname = 'slow'\nrun = 'sleep 60 & echo $! > ../pid; wait'\ntimeout = '1s'",
    );
    assert_eq!(
        worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED")["checks"][0]["reason"],
        "timed out after 1s"
    );
    let state = worktree
        .build_command(
            "ps",
            &format!("-o stat= -p {}", worktree.read_file("../pid")),
        )
        .output()
        .unwrap()
        .stdout;
    assert!(
        state.is_empty() || state.starts_with(b"Z"),
        "its child lives on"
    );
}

#[test]
fn a_check_that_alters_files_fails() {
    let (_world, worktree) =
        start_with_policy("[[check]]\nname = 'format'\nrun = 'echo formatted > policy.txt'");
    assert!(
        worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED")["checks"][0]["reason"]
            .as_str()
            .unwrap()
            .contains("policy.txt")
    );
    assert_eq!(
        list_check_results(&worktree.run_workflow("check").assert_success()),
        ["passed"]
    );
}

#[test]
fn a_change_cannot_weaken_its_own_checks() {
    let (_world, worktree) = start_with_policy("[[check]]\nname = 'test'\nrun = 'false'");
    worktree.write_file(".workflow.toml", "# nothing to check\n");
    assert_eq!(
        worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED")["policy"],
        "trunk"
    );
}

#[test]
fn a_new_policy_on_trunk_invalidates_a_passed_check() {
    let (environment, worktree) = start_with_policy("# nothing to check yet");
    worktree.run_workflow("check").assert_success();
    environment.push_policy("[[check]]\nname = 'test'\nrun = 'false'");
    worktree
        .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
        .assert_failure("CHECK_REQUIRED");
    worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
}

#[test]
fn guards_stop_what_should_not_be_published_unless_it_is_allowed() {
    let (environment, worktree) = start_with_policy("[guards]\nmax_file_mib = 1");
    let guards = || -> Vec<String> {
        let findings = worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED")["findings"]
            .take();
        findings
            .as_array()
            .unwrap()
            .iter()
            .map(|it| format!("{} {}", it["guard"], it["path"]).replace('"', ""))
            .collect()
    };
    worktree.write_file("merged.txt", format!("{} ours\n", "<".repeat(7)));
    worktree.write_file("설정.txt", format!("token = ghp_{}\n", "a1".repeat(18)));
    worktree.write_file(".env", "PORT=1\n");
    worktree.write_file("vendor/lib/file.txt", "theirs\n");
    worktree.with_directory("vendor/lib").run_git("init -q");
    assert_eq!(
        guards(),
        [
            "nested_repository vendor/lib",
            "secret .env",
            "conflict_markers merged.txt",
            "secret 설정.txt"
        ]
    );
    worktree.write_file("large.bin", vec![b'x'; 1024 * 1024 + 1]);
    assert!(guards().contains(&"large_file large.bin".into()));

    environment.push_policy(
        "[guards]\nmax_file_mib = 1\nallow_markers = ['merged.txt']\nallow_secrets = ['.env', '설정.txt']\n\
         allow_large = ['*.bin']\nallow_nested = ['vendor/']",
    );
    worktree.get_status();
    assert_eq!(
        worktree.run_workflow("check").assert_success()["changes"]["count"],
        5
    );
}

#[test]
fn check_gives_the_template_and_the_least_risk() {
    let environment = TestEnvironment::new();
    environment.push_files(
        "main",
        &[
            (".github/PULL_REQUEST_TEMPLATE.md", "## Why\r\n"),
            (".workflow.toml", "high_risk = ['db/']"),
        ],
    );
    let worktree = environment.get_agent().start_subtask("A migration");
    worktree.write_file("db/001.sql", "drop table orders;\n");
    let checked = worktree.run_workflow("check").assert_success();
    assert_eq!(
        (&checked["template"], &checked["risk"]),
        (&json!("## Why\n"), &json!("high"))
    );
    assert_eq!(worktree.open_review()["risk"], "high");
    assert_eq!(
        environment.get_pull_request(&worktree)["labels"][0]["name"],
        "risk:high"
    );
}

#[test]
fn publishing_honours_hooks() {
    let (environment, worktree) = start_with_policy("# no checks");
    let main = environment.get_agent();
    worktree.run_workflow("check").assert_success();
    for hook in ["pre-commit", "commit-msg", "pre-push"] {
        main.write_script(
            &format!(".git/hooks/{hook}"),
            "echo said; echo complained >&2; exit 1",
        );
        let refused = worktree
            .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
            .assert_failure("HOOK_FAILED");
        assert!(
            refused["output"]
                .as_str()
                .unwrap()
                .contains("said\ncomplained"),
            "{refused}"
        );
        assert_eq!(
            environment.run_origin_git("for-each-ref refs/heads/feature"),
            ""
        );
        main.write_script(&format!(".git/hooks/{hook}"), "true");
    }
    main.write_script(".git/hooks/commit-msg", "echo 'Hooked: yes' >> \"$1\"");
    worktree.open_review();
    assert!(
        environment
            .run_origin_git("log -1 --format=%B feature/sk-101")
            .ends_with("Hooked: yes")
    );
}

#[test]
fn commits_are_signed_or_not_made() {
    let (environment, worktree) = start_with_policy("# no checks");
    worktree.write_script(
        "../signer",
        "cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED \\n' >&2; echo 'a signature'",
    );
    worktree.run_git("config commit.gpgSign true");
    worktree.run_git("config gpg.program false");
    worktree.run_workflow("check").assert_success();
    worktree
        .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
        .assert_failure("COMMIT_FAILED");
    worktree.run_git(&format!(
        "config gpg.program {}/../signer",
        worktree.directory.display()
    ));
    worktree.open_review();
    assert!(
        environment
            .run_origin_git("cat-file commit feature/sk-101")
            .contains("gpgsig a signature")
    );
}

#[test]
fn check_and_publish_agree_on_what_the_files_are() {
    let (environment, worktree) = start_with_policy("[[check]]\nname = 'test'\nrun = 'true'");
    environment.push_files(
        "main",
        &[(".gitignore", "*.log\n"), ("tracked.log", "one\n")],
    );
    environment
        .get_agent()
        .write_script(".git/hooks/pre-commit", "git add -A");
    worktree.run_workflow("sync").assert_success();
    worktree.write_file("pr.md", "Why.\n");
    worktree.write_file("tracked.log", "two\n");
    worktree.run_workflow("check").assert_success();
    worktree.run_git("rm -q --cached tracked.log");
    worktree.open_review();
    assert_eq!(
        environment.run_origin_git("diff --name-status main feature/sk-101"),
        "A\tpolicy.txt\nD\ttracked.log"
    );

    let policy_fix = environment.get_agent().start_subtask("The policy alone");
    policy_fix.write_file(".workflow.toml", "# no checks\n");
    policy_fix.write_file("body.md", "Why.\n");
    policy_fix.run_workflow("check").assert_success();
    policy_fix
        .run_workflow("review open --body-file body.md --risk high")
        .assert_failure("INVALID_ARGUMENT");
    policy_fix.run_shell("mv body.md text.md");
    policy_fix
        .run_workflow("review open --body-file text.md --risk high")
        .assert_failure("CHECK_REQUIRED");
    assert_eq!(
        policy_fix.run_workflow("check").assert_success()["policy"],
        "worktree"
    );
    policy_fix
        .run_workflow("review open --body-file text.md --risk high")
        .assert_success();
}

#[test]
fn a_diff_hides_no_code_that_merely_stands_where_a_credential_would() {
    let (_world, worktree) = start_with_policy("# no checks");
    let code = "fetch('https://cdn.example?x=1;erase()#@a', 'Authorization: Bearer erase()')";
    worktree.write_file("policy.txt", code);
    worktree.open_review();
    assert!(
        worktree.run_workflow("review show --diff").assert_success()["diff"]
            .as_str()
            .unwrap()
            .contains(code)
    );
}
