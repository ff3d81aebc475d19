//! What a pass of `check` covers, and when it is not reused.

use serde_json::json;

use super::push_policy_without_ci;
use crate::support::{TestEnvironment, assert_contains, format_rows};

#[test]
fn pass_that_may_depend_on_an_unpublished_file_does_not_count_without_ci() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitignore", "__pycache__\n")]);
    push_policy_without_ci(
        &environment,
        "mkdir -p __pycache__; touch __pycache__/a.pyc",
        "",
    );
    let worktree = environment.create_draft("a.txt");
    for (script, is_exact) in [
        ("rm -f pr.md; echo 1 > a.txt", true),
        ("echo Why. > pr.md; echo 2 > a.txt", false),
        (
            "rm -f pr.md; mkdir -p b/__pycache__; touch b/__pycache__/b.pyc; echo 3 > a.txt",
            false,
        ),
    ] {
        worktree.run_shell(script);
        worktree.update_review();
        let blockers = worktree.get_status()["blocked_by"].to_string();
        assert_eq!(!blockers.contains("check_required"), is_exact, "{script}");
    }
}

#[test]
fn only_runs_one_check_and_fresh_revokes_a_pass() {
    let environment = TestEnvironment::new();
    let flag_path = environment.directory.join("broken");
    environment.push_policy(&format!(
        "[[check]]\nname = 'lint'\nrun = 'true'\n[[check]]\nname = 'test'\nrun = 'test ! -e {}'\n",
        flag_path.display()
    ));
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.run_shell("echo a > a.txt; echo Why. > pr.md");
    let failure = worktree
        .run_workflow("check --only tests")
        .assert_failure("INVALID_ARGUMENT");
    assert_contains(&failure, "lint, test");
    let result = worktree.run_workflow("check --only lint").assert_success();
    assert_eq!(format_rows(&result["checks"], &["name"]), ["lint"]);
    assert_eq!(
        (&result["publishable"], &result["next"]),
        (&json!(false), &json!(["check"]))
    );
    worktree
        .run_workflow("review open --body-file pr.md --risk normal")
        .assert_failure("CHECK_REQUIRED");
    worktree.open_review();

    std::fs::write(&flag_path, "").unwrap();
    worktree.run_workflow("check").assert_success();
    worktree
        .run_workflow("check --fresh")
        .assert_failure("CHECK_FAILED");
    assert_contains(&worktree.get_status()["blocked_by"], "check_failed");
    worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
}

#[test]
fn edit_that_keeps_size_and_mtime_is_seen() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[("a.txt", "old\n")]);
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.run_shell(
        "touch -t 202001010000 a.txt; git update-index -q --refresh; sleep 0.02; \
         echo new > a.txt; touch -t 202001010000 a.txt",
    );
    worktree.open_review();
    let content = environment.run_origin_git(&format!("show {}:a.txt", worktree.get_branch()));
    assert_eq!(content.trim(), "new");
}

#[test]
fn hook_that_writes_a_timestamp_needs_one_more_check() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    environment.get_agent().write_script(
        ".git/hooks/pre-commit",
        "echo $$ >> stamp.txt; git add stamp.txt\n",
    );
    worktree.run_shell("echo a > a.txt; echo Why. > pr.md");
    worktree.run_workflow("check").assert_success();
    worktree
        .run_workflow("review open --body-file pr.md --risk normal")
        .assert_failure("CHECK_REQUIRED");
    worktree.open_review();
    assert_eq!(worktree.read_file("stamp.txt").lines().count(), 1);
}

#[test]
fn script_that_a_named_script_runs_is_high_risk() {
    let environment = TestEnvironment::new();
    environment.push_files(
        "main",
        &[
            (
                "ci/all.sh",
                "sh \"$(dirname \"$0\")/lint.sh\"\ncat src/main.py\n",
            ),
            (
                "ci/lint.sh",
                "false && python3 -B tools/lint.py src/main.py\ntrue\n",
            ),
            ("src/main.py", "\n"),
        ],
    );
    environment.push_policy("[[check]]\nname = 'test'\nrun = 'sh ci/all.sh'\n");
    let worktree = environment.get_agent().start_subtask("A change");
    for (path, expected_risk) in [("src/main.py", "normal"), ("tools/lint.py", "high")] {
        worktree.write_file(path, "pass\n");
        assert_eq!(
            worktree.run_workflow("check").assert_success()["risk"],
            expected_risk,
            "{path}"
        );
    }
}

#[test]
fn status_uses_the_policy_of_a_renamed_trunk_for_the_risk() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    environment.run_origin_git("branch -m main trunk");
    environment.push_files("trunk", &[(".workflow.toml", "high_risk = ['a.txt']\n")]);
    assert_eq!(worktree.get_status()["risk"], "high");
}

#[test]
fn failure_in_a_compound_command_fails_the_check() {
    let cases = [
        ("if true; then\n false && true\n true\nfi", "failed"),
        (
            "for x in a b; do\n test $x = b && true # comment\ndone",
            "failed",
        ),
        ("case a in\n a) ! true\n true;;\nesac", "failed"),
        ("f() {\n false && true >/dev/null\n true\n}\nf", "failed"),
        (
            "for x in a b; do\n test $x = a && continue\n true\ndone",
            "passed",
        ),
        (
            "if false && true\nthen false\nelse\n false || true\nfi",
            "passed",
        ),
        ("{\n false && true &\n true && cat <<E\nx\nE\n}", "passed"),
    ];
    let environment = TestEnvironment::new();
    let tables = cases.iter().enumerate().map(|(index, (script, _))| {
        format!("[[check]]\nname = 'case{index}'\nrun = '''{script}'''\n")
    });
    environment.push_policy(&tables.collect::<String>());
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("a.txt", "a\n");
    let failure = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_eq!(
        format_rows(&failure["checks"], &["result"]),
        cases.map(|(_, expected)| expected)
    );
}
