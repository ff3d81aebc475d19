//! One prompt for several reviews, the facts that it shows, and requests for changes.

use std::io::{Read, Write};

use serde_json::{Value, json};

use super::run_text;
use crate::support::{PullRequestPage, TestEnvironment, TestUser, format_rows};

/// Runs `command_line` with `--json`, calls `action` while its prompt is shown, and then answers yes.
fn run_with_action_at_prompt(user: &TestUser, command_line: &str, action: impl FnOnce()) -> Value {
    let mut child = user
        .build_workflow_command(&format!("{command_line} --json"))
        .spawn()
        .unwrap();
    let mut screen = Vec::new();
    while !screen.ends_with(b"[y/N") {
        let mut byte = [0];
        child
            .stderr
            .as_mut()
            .unwrap()
            .read_exact(&mut byte)
            .unwrap();
        screen.extend(byte);
    }
    action();
    child.stdin.take().unwrap().write_all(b"y\n").unwrap();
    serde_json::from_slice(&child.wait_with_output().unwrap().stdout).unwrap()
}

#[test]
fn six_changes_land_with_two_prompts() {
    let environment = TestEnvironment::with_auto_ci();
    let mut worktrees = vec![environment.create_draft("a.txt")];
    for file in ["b.txt", "c.txt", "d.txt"] {
        worktrees.push(environment.create_child_draft(worktrees.last().unwrap(), file));
    }
    let rejected = environment.create_draft("e.txt");
    let retitled = environment.create_draft("f.txt");
    let human = environment.get_human();
    let mut screen = run_text(
        &human,
        "review comment --subtask 102 --revision rv-1 --level c --path b.txt --line 1 --body 'Name it better.'",
    );
    screen += &run_text(&human, "gate reject 105 --body 'Keep the old flag.'");
    assert_eq!(rejected.get_status()["next"][0]["command"], "edit_files");
    rejected.write_file("e.txt", "second\n");
    rejected.update_review();
    retitled
        .run_workflow("review update --revision rv-1 --title 'A better title'")
        .assert_success();

    screen += &run_text(&human, "gate approve --task TASK-42 --wait --timeout 5m");
    println!("{screen}");
    assert_eq!(screen.matches("[y/N").count(), 2);
    for file in ["a.txt", "b.txt", "c.txt", "d.txt", "e.txt", "f.txt"] {
        assert!(environment.is_on_trunk(file), "{file}");
    }
    assert!(
        environment
            .run_origin_git("log --format=%s main")
            .contains("[sk-106] A better title")
    );
}

#[test]
fn change_that_moves_during_the_prompt_is_refused_and_the_others_go_through() {
    let environment = TestEnvironment::with_auto_ci();
    let moved = environment.create_draft("a.txt");
    environment.create_draft("b.txt");
    let result =
        run_with_action_at_prompt(&environment.get_human(), "gate approve 101 102", || {
            moved.write_file("a.txt", "unseen\n");
            moved.update_review();
        });
    let data = &result["data"];
    assert_eq!(data["code"], "STATE_CONFLICT", "{result}");
    assert_eq!(
        (&data["refused"], &data["decided"]),
        (&json!(["sk-101"]), &json!(["sk-102"]))
    );
    assert!(environment.is_on_trunk("b.txt"));
    let status = moved.get_status();
    assert_eq!(
        (&status["state"], &status["approval"]["state"]),
        (&json!("DRAFT"), &json!("none"))
    );
}

#[test]
fn refused_commands_change_nothing() {
    let environment = TestEnvironment::new();
    let parent = environment.create_draft("a.txt");
    environment.create_child_draft(&parent, "b.txt");
    let expected_state = environment.get_remote_state();
    let human = environment.get_human();
    for command_line in [
        "gate reject 101 --body No",
        "gate approve 101 102",
        "gate approve --stack 101 --wait",
        "gate ready --task TASK-42",
    ] {
        for agent in [
            environment.get_agent(),
            environment.get_agent().with_terminal_input("y"),
        ] {
            agent
                .run_workflow(command_line)
                .assert_failure("HUMAN_REQUIRED");
        }
    }
    for (command_line, code) in [
        ("gate approve 101 999", "NOT_FOUND"),
        ("gate approve --task TASK-7", "NOT_FOUND"),
        ("gate approve 101 102 --revision rv-1", "INVALID_ARGUMENT"),
        (
            "gate reject 101 --revision rv-2 --body No",
            "STATE_CONFLICT",
        ),
    ] {
        human.run_workflow(command_line).assert_failure(code);
    }
    assert_eq!(environment.get_remote_state(), expected_state);

    let marked = human
        .run_workflow("gate ready --stack 102")
        .assert_success();
    assert_eq!(
        format_rows(&marked["subtasks"], &["subtask", "state"]),
        ["sk-101 REVIEW", "sk-102 REVIEW"]
    );
}

#[test]
fn repeated_prompt_shows_what_changed_and_a_conflict() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    let human = environment.get_human();
    human.run_workflow("gate approve 101").assert_success();
    worktree.write_file("a.txt", "second\u{1b}[2J\n");
    worktree.update_review();
    environment.push_files("main", &[("a.txt", "theirs\n")]);

    let screen = run_text(&human.with_terminal_input("d\nn"), "gate approve 101");
    println!("{screen}");
    let (prompt, after_prompt) = screen.split_once("[y/N").unwrap();
    for expected in [
        "Why and how.",
        "+1 -0",
        "risk:normal",
        "rv-1, by human",
        "-first",
        "conflicts",
    ] {
        assert!(prompt.contains(expected), "{expected}");
    }
    assert!(after_prompt.contains("the whole change") && after_prompt.contains("DECLINED"));
    assert!(!screen.contains("\u{1b}[2J"));
}

#[test]
fn request_by_the_author_is_a_blocking_comment() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.get_user("human").start_subtask("Add a.txt");
    worktree.write_file("a.txt", "first\n");
    worktree.open_review();
    for _ in 0..2 {
        environment
            .get_human()
            .run_workflow("gate reject 101 --body 'Add a test.'")
            .assert_success();
    }
    let review = worktree.run_workflow("review show").assert_success();
    assert_eq!(
        format_rows(&review["threads"], &["author_kind", "blocking"]),
        ["human true"]
    );
}

#[test]
fn retitle_on_github_reaches_trunk() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("a.txt");
    PullRequestPage::new(&environment, &worktree).call_api(
        "PATCH",
        "",
        json!({ "title": "fix: 정책 [skip ci]" }),
    );
    environment
        .get_human()
        .run_workflow("gate approve 101")
        .assert_success();
    assert_eq!(
        environment.run_origin_git("log -1 --format=%s main").trim(),
        "fix: 정책 (skip ci)"
    );
}
