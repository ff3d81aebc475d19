//! A pass of `check` belongs to exactly the tree that its commands ran on.

use std::process::{Child, Stdio};

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser, assert_contains, wait_until};

const OPEN_COMMAND: &str = "review open --body-file - --risk normal";

/// Signals `../started`, then blocks until `../resume` exists.
const PAUSE_SCRIPT: &str = "touch ../started; until [ -e ../resume ]; do sleep 0.02; done";

fn start_with_check(script: &str, files: &[(&str, &str)]) -> (TestEnvironment, TestUser) {
    let environment = TestEnvironment::new();
    let policy = format!("[[check]]\nname = 'test'\nrun = '''\n{script}'''\n");
    let files = [files, &[(".workflow.toml", policy.as_str())]].concat();
    environment.push_files("main", &files);
    let worktree = environment.get_agent().start_subtask("A change");
    (environment, worktree)
}

fn spawn_until_paused(worktree: &TestUser, command_line: &str) -> Child {
    let mut command = worktree.build_workflow_command(&format!("{command_line} --json"));
    let child = command.stdout(Stdio::piped()).spawn().unwrap();
    wait_until(|| worktree.has_file("../started"));
    child
}

fn resume_and_wait(worktree: &TestUser, child: Child) -> Value {
    worktree.write_file("../resume", "");
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

fn kill_and_wait(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn check_that_lists_files_through_git_sees_new_files() {
    let (_environment, worktree) = start_with_check("! git grep -l BROKEN -- ':!*.toml'", &[]);
    worktree.write_file("pr.md", "Fixes BROKEN.\n");
    worktree.write_file("새 디렉터리/[new].sh", "BROKEN\n");
    let expected_state = worktree.get_checkout_state();
    worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_eq!(worktree.get_checkout_state(), expected_state);

    worktree.write_file("새 디렉터리/[new].sh", "fixed\n");
    worktree.run_workflow("check").assert_success();

    worktree.run_shell("git rm -q --cached README.md; git add --intent-to-add README.md");
    worktree.write_file("README.md", "BROKEN\n");
    worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    worktree.write_file("README.md", "fixed\n");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn what_a_person_stages_during_a_check_stays_staged() {
    let (_environment, worktree) = start_with_check(PAUSE_SCRIPT, &[]);
    for name in ["intended", "staged", "untracked"] {
        worktree.write_file(name, "content\n");
    }
    worktree.write_file("empty", "");
    worktree.run_git("add --intent-to-add intended");
    let child = spawn_until_paused(&worktree, "check");
    worktree.run_git("add staged empty");
    assert_eq!(resume_and_wait(&worktree, child)["type"], "success");
    assert_eq!(
        worktree.run_git("status --porcelain"),
        "A  empty\n A intended\nA  staged\n?? untracked"
    );
}

#[test]
fn killed_check_leaves_the_index_as_it_was() {
    let (_environment, worktree) = start_with_check(PAUSE_SCRIPT, &[]);
    worktree.write_file("new.txt", "content\n");
    let expected_state = worktree.get_checkout_state();
    let child = spawn_until_paused(&worktree, "check");
    assert_eq!(worktree.run_git("ls-files new.txt"), "new.txt");
    kill_and_wait(child);
    wait_until(|| worktree.get_checkout_state() == expected_state);
}

#[test]
fn edit_that_is_undone_during_a_check_voids_the_pass() {
    let script = format!(
        "{PAUSE_SCRIPT}\ngrep -q good value.txt\ntouch ../read; until [ -e ../undone ]; do sleep 0.02; done"
    );
    let (_environment, worktree) = start_with_check(&script, &[("value.txt", "broken\n")]);
    worktree.write_file("new.txt", "content\n");
    let child = spawn_until_paused(&worktree, "check");
    worktree.write_file("value.txt", "good\n");
    worktree.write_file("../resume", "");
    wait_until(|| worktree.has_file("../read"));
    worktree.write_file("value.txt", "broken\n");
    worktree.write_file("../undone", "");
    assert_eq!(
        resume_and_wait(&worktree, child)["data"]["code"],
        "CHECK_FAILED"
    );
    worktree
        .run_workflow_with_input(OPEN_COMMAND, "Why.")
        .assert_failure("CHECK_REQUIRED");
}

#[test]
fn check_that_rewrites_the_same_bytes_is_repeated_only_once() {
    let (_environment, worktree) = start_with_check(
        "echo same > generated.txt; echo run >> ../runs",
        &[("generated.txt", "same\n")],
    );
    for (content, expected_run_count) in [("first\n", 2), ("second\n", 3)] {
        worktree.write_file("new.txt", content);
        worktree.run_workflow("check").assert_success();
        assert_eq!(
            worktree.read_file("../runs").lines().count(),
            expected_run_count
        );
    }
}

#[test]
fn body_file_cannot_remove_a_file_that_the_checks_passed_with() {
    let (environment, worktree) = start_with_check("ls changes/*.md", &[]);
    worktree.write_file("changes/42.md", "Adds a note.\n");
    worktree.write_file("new.txt", "content\n");
    worktree.run_workflow("check").assert_success();
    worktree
        .run_workflow("review open --body-file changes/42.md --risk normal")
        .assert_failure("INVALID_ARGUMENT");
    worktree
        .run_workflow_with_input(OPEN_COMMAND, "Why.")
        .assert_success();
    assert_eq!(
        environment.list_pull_request_files(&worktree),
        "changes/42.md new.txt"
    );
}

#[test]
fn check_runs_again_when_something_other_than_content_changes_the_tree() {
    let (_environment, worktree) = start_with_check("true", &[(".gitignore", ".gitattributes\n")]);
    worktree.write_file("first.txt", "line\r\n");
    worktree.write_file("second.txt", "line\r\n");
    worktree.run_workflow("check").assert_success();
    worktree.write_file(".gitattributes", "first.txt text\n");
    worktree
        .run_workflow_with_input(OPEN_COMMAND, "Why.")
        .assert_failure("CHECK_REQUIRED");
    let get_result =
        || worktree.run_workflow("check").assert_success()["checks"][0]["result"].take();
    assert_eq!(get_result(), "passed");
    worktree.run_git("config core.autocrlf input");
    assert_eq!(get_result(), "passed");
    worktree
        .run_workflow_with_input(OPEN_COMMAND, "Why.")
        .assert_success();
}

#[test]
fn failure_on_any_line_fails_the_script() {
    let script = "test ! -e plain\n\
                  test ! -e left && true # a comment\n\
                  ! test -e negated\n\
                  cat <<END | grep -c . | grep -qx 2\none\ntwo\nEND\n\
                  test ! -e continued &&\n  true\n\
                  set +e\nfalse\ntest $? = 1 || exit 9\necho done";
    let (_environment, worktree) = start_with_check(script, &[]);
    for name in ["plain", "left", "negated", "continued"] {
        worktree.write_file(name, "");
        worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED");
        worktree.delete_file(name);
    }
    worktree.write_file("other", "");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn failure_is_not_hidden_by_bash_syntax_an_output_filter_or_a_loop() {
    let script = r#"yes | head -1 && grep absent /dev/null | tail -1 && test ! -e redirected &>/dev/null && [[ ! -e bracket ]] && { test ! -e piped 2>&1 | tail -5; } && for name in first last; do test ! -e $name; done"#;
    let (_environment, worktree) = start_with_check(script, &[]);
    for name in ["first", "redirected", "bracket", "piped"] {
        worktree.write_file(name, "");
        worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED");
        worktree.delete_file(name);
    }
    worktree.write_file("other", "");
    worktree.run_workflow("check").assert_success();
}

#[test]
fn pre_push_hook_sees_the_pushed_commit_on_its_branch() {
    let (environment, worktree) = start_with_check("true", &[]);
    let hook = "test $(git symbolic-ref --short HEAD) = feature/sk-101 && touch new.txt && \
                test -z \"$(GIT_OPTIONAL_LOCKS=1 git status --porcelain)\" && ! git grep -q NOPUSH HEAD";
    environment
        .get_agent()
        .write_script(".git/hooks/pre-push", hook);
    worktree.write_file("new.txt", "NOPUSH\n");
    worktree.run_workflow("check").assert_success();
    let expected_state = worktree.get_checkout_state();
    worktree
        .run_workflow_with_input(OPEN_COMMAND, "Why.")
        .assert_failure("HOOK_FAILED");
    assert_eq!(worktree.get_checkout_state(), expected_state);

    worktree.write_file("new.txt", "fixed\n");
    worktree.open_review();
    assert_eq!(
        worktree.run_git("rev-parse HEAD"),
        environment.run_origin_git("rev-parse feature/sk-101")
    );
}

#[test]
fn kill_during_pre_push_leaves_the_branch_as_it_was() {
    let (environment, worktree) = start_with_check("true", &[]);
    environment
        .get_agent()
        .write_script(".git/hooks/pre-push", PAUSE_SCRIPT);
    worktree.write_file("new.txt", "content\n");
    worktree.write_file("pr.md", "Why.\n");
    worktree.run_workflow("check").assert_success();
    let expected_state = worktree.get_checkout_state();
    kill_and_wait(spawn_until_paused(
        &worktree,
        "review open --body-file pr.md --risk normal",
    ));
    wait_until(|| worktree.get_checkout_state() == expected_state);
}

#[test]
fn ignored_files_are_named_unless_they_are_caches_or_from_setup() {
    let environment = TestEnvironment::new();
    let policy = "[worktree]\nsetup = '''\ntouch setup.log\ntouch other.log'''";
    let ignore_rules = "target\n*.log\n__pycache__\n";
    environment.push_files(
        "main",
        &[(".workflow.toml", policy), (".gitignore", ignore_rules)],
    );
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("app/main.py", "import target.source\n");
    worktree.write_file("app/target/source.py", "VALUE = 1\n");
    worktree.write_file("app/__pycache__/main.cpython-313.pyc", "bytecode");
    let result = worktree.run_workflow("check").assert_success();
    assert_eq!(result["ignored"], json!(["app/target/"]));
}

#[test]
fn directory_that_git_cannot_read_fails_check_and_publishing() {
    let (_environment, worktree) = start_with_check("true", &[]);
    worktree.write_file("new.txt", "content\n");
    worktree.run_workflow("check").assert_success();
    // Unlike missing permissions, a path over `PATH_MAX` is unreadable for root too.
    let name = "d".repeat(210);
    worktree.run_shell(&format!(
        "mkdir deep; for _ in $(seq 25); do mkdir outer; mv deep outer/{name}; mv outer deep; done"
    ));
    let failure = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_contains(&failure["message"], "Git cannot read");
    worktree
        .run_workflow_with_input(OPEN_COMMAND, "Why.")
        .assert_failure("CHECK_FAILED");
}

#[test]
fn new_files_that_git_discards_during_a_check_are_restored() {
    let (_environment, worktree) = start_with_check(PAUSE_SCRIPT, &[]);
    worktree.write_script("새 디렉터리/run.sh", "true");
    worktree.write_file("new.txt", "content\n");
    worktree.run_shell("ln -s new.txt link");
    let read_state = || worktree.run_shell("git status -suall; cat link; cat */run.sh; ./*/run.sh");
    let expected_state = read_state();
    // `git restore` deletes a file if the repository lacks the empty blob, and otherwise truncates it.
    for script in [
        "git reset --hard",
        "git restore . || true",
        "git hash-object -w /dev/null; git restore . || true",
    ] {
        let child = spawn_until_paused(&worktree, "check");
        worktree.run_shell(&format!("{script}\ntest ! -s new.txt"));
        let result = resume_and_wait(&worktree, child);
        assert_contains(&result["data"]["warnings"], "new.txt");
        assert_eq!(read_state(), expected_state, "{script}");
        worktree.run_shell("rm ../started ../resume");
    }

    let child = spawn_until_paused(&worktree, "check");
    worktree.delete_file("link");
    resume_and_wait(&worktree, child);
    assert!(!worktree.has_file("link"));
}

#[test]
fn one_line_loops_fail_with_any_iteration_and_bash_extensions_run() {
    let cases = [
        ("for d in a b; do test $d = b && echo ok; done", false),
        (
            "for d in a b; do cd . && test $d = b >/dev/null; done",
            false,
        ),
        (
            "for c in 1 2; do for d in a b; do test $d = b && true; done; done",
            false,
        ),
        (
            "seq 2 | while read n; do test $n = 2 && echo ok; done",
            false,
        ),
        ("for d in a b; do test $d = b && break; done", true),
        (
            "for d in a b; do test $d = b && echo ok || true; done",
            true,
        ),
        ("set -euo pipefail\ntrue", true),
        ("set -o pipefail; false | sort", false),
        ("source library.sh", true),
        ("#!/usr/bin/env bash\na=(1 2)", true),
        ("diff <(echo a) <(echo a)", true),
    ];
    let mut policy = String::new();
    for (index, (script, _)) in cases.iter().enumerate() {
        policy += &format!("[[check]]\nname = 'c{index}'\nrun = {script:?}\n");
    }
    let environment = crate::support::TestEnvironment::new();
    environment.push_files("main", &[(".workflow.toml", policy.as_str())]);
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("library.sh", "true\n");
    for (index, (script, is_success_expected)) in cases.into_iter().enumerate() {
        let output = worktree.run_workflow_raw(&format!("check --only c{index}"));
        assert_eq!(output.status.success(), is_success_expected, "{script}");
    }
}
