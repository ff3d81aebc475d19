//! Ids and values in the spellings that people type, and the output that they read.

use super::run_text;
use crate::support::{TestEnvironment, format_rows};

#[test]
fn ids_and_values_are_accepted_as_typed_and_completed() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    let agent = environment.get_agent();
    for command_line in [
        "review show SK-101 --threads ALL",
        "review show 101 --since RV-1",
        "status --subtask 101",
        "start --resume Sk-101",
    ] {
        let result = agent.run_workflow(command_line).assert_success();
        assert_eq!(result["subtask"], "sk-101", "{command_line}");
    }
    agent
        .run_workflow("review show 999")
        .assert_failure("NOT_FOUND");
    let updated = worktree.run_workflow("review update --revision rv-1 --risk High");
    assert_eq!(updated.assert_success()["risk"], "high");

    let completer = agent.with_env("WORKFLOW_COMPLETE", "fish");
    for (words, expected) in [
        ("review show sk", "sk-101\tAdd a.txt\n"),
        ("status --task T", "TASK-42\n"),
    ] {
        assert_eq!(
            run_text(&completer, &format!("-- workflow {words}")),
            expected
        );
    }
    assert!(run_text(&completer, "-- workflow review open --bo").starts_with("--body-file"));
}

#[test]
fn audit_shows_titles_local_times_and_short_ids() {
    let environment = TestEnvironment::new();
    environment.create_draft("a.txt");
    let human = environment.get_human().with_env("TZ", "KST-9");
    let trail = human
        .run_workflow("admin audit 101 --since 1d")
        .assert_success();
    assert_eq!(
        format_rows(&trail["events"], &["event", "title"]),
        ["checked Add a.txt"]
    );
    let trail = human
        .run_workflow("admin audit --since 1ms")
        .assert_success();
    assert_eq!(trail["total"], 0);

    let text = run_text(&human, "admin audit");
    assert!(
        text.contains(" KST  checked") && text.contains("sk-101 Add a.txt"),
        "{text}"
    );
    assert!(
        text.split_whitespace().all(|word| word.len() < 40),
        "{text}"
    );
}
