//! At each limit of `docs/limits.md` things work; past it comes a refusal or a marked cut.

use serde_json::json;
use workflow::model::limits;

use super::OPEN;
use super::records::{RawRefWriter, alter_record};
use crate::support::TestEnvironment;

#[test]
fn titles_and_stacks() {
    let environment = TestEnvironment::new();
    let (agent, longest) = (
        environment.get_agent(),
        "가".repeat(limits::MAX_TITLE_CHARS),
    );
    let refused = agent
        .run_workflow(&format!("start --task T --type fix --title {longest}가"))
        .assert_failure("INVALID_ARGUMENT");
    assert!(
        refused["message"]
            .as_str()
            .unwrap()
            .contains("200 characters")
    );
    let worktree = agent.start_subtask(&longest);
    worktree.write_file("a.txt", "first\n");
    worktree.open_review();

    // Published SubTasks with nothing in them stand in for the middle of the stack.
    let ref_writer = RawRefWriter::new(&environment);
    let (record, below_top) = (
        ref_writer.read_record("sk-101"),
        100 + limits::MAX_STACK_DEPTH - 1,
    );
    let link = |number: usize| {
        let parent = (number > 102).then(|| format!("sk-{}", number - 1));
        alter_record(
            &record,
            &format!("sk-{number}"),
            json!({ "parent": parent, "title": "A link", "pull": null, "published": null }),
        )
    };
    ref_writer.write_records((102..=below_top).map(link));
    let first = agent.start_subtask("The first above the links");
    let mut record = ref_writer.read_record(first.get_subtask_id());
    record["parent"] = format!("sk-{below_top}").into();
    ref_writer.write_records([alter_record(&record, first.get_subtask_id(), json!({}))]);
    let top = agent
        .start_subtask_with_flags("The top", &format!("--requires {}", first.get_subtask_id()));
    let refused = agent.run_workflow(&format!(
        "start --task T --type fix --title Over --requires {}",
        top.get_subtask_id()
    ));
    assert!(
        refused.assert_failure("INVALID_ARGUMENT")["message"]
            .as_str()
            .unwrap()
            .contains("50")
    );

    // The children that `stack` moves along count too.
    let root = agent.start_subtask("A root");
    agent.start_subtask_with_flags(
        "Its child",
        &format!("--requires {}", root.get_subtask_id()),
    );
    root.run_workflow(&format!("stack --requires {}", first.get_subtask_id()))
        .assert_failure("INVALID_ARGUMENT");
}

#[test]
fn policies_files_diffs_and_lists() {
    let environment = TestEnvironment::new();
    environment.push_policy(&"#".repeat(limits::MAX_POLICY_BYTES));
    let worktree = environment.get_agent().start_subtask("A change");
    let most = (limits::DEFAULT_MAX_FILE_MIB << 20) as usize;
    worktree.write_file("large.txt", "1234567\n".repeat(most / 8) + "8");
    assert_eq!(
        worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED")["findings"][0]["guard"],
        "large_file"
    );
    worktree.write_file(
        "large.txt",
        format!("{}\n", "x".repeat(1023)).repeat(most / 1024),
    );
    (0..=limits::MAX_LISTED_PATHS)
        .for_each(|index| worktree.write_file(&format!("many/{index}"), "text\n"));
    let changes = worktree.run_workflow("check").assert_success()["changes"].take();
    assert_eq!(
        (
            &changes["count"],
            changes["added"].as_array().unwrap().len()
        ),
        (&json!(102), limits::MAX_LISTED_PATHS)
    );

    // An endless body is refused without being read to its end.
    worktree
        .run_workflow("review open --body-file /dev/zero --risk normal")
        .assert_failure("INVALID_ARGUMENT");
    worktree.write_file("pr.md", "Why.\n");
    worktree.run_workflow(OPEN).assert_success();
    let shown = worktree.run_workflow("review show --diff").assert_success();
    let diff = shown["diff"].as_str().unwrap();
    assert!(diff.ends_with("[truncated]") && diff.len() < limits::MAX_DIFF_BYTES + 20);

    environment.push_policy(&"#".repeat(limits::MAX_POLICY_BYTES + 1));
    worktree.get_status();
    assert!(
        worktree
            .run_workflow("check")
            .assert_failure("POLICY_INVALID")["message"]
            .as_str()
            .unwrap()
            .contains("262144 bytes")
    );
}

#[test]
fn a_check_that_prints_a_gigabyte_takes_no_memory() {
    let environment = TestEnvironment::new();
    // The check's parent is workflow.
    let script = "ps -o rss= -p $PPID > ../before; head -c 1073741824 /dev/zero; ps -o rss= -p $PPID > ../after; \
                  seq 20000; exit 1";
    environment.push_policy(&format!("[[check]]\nname = 'loud'\nrun = '{script}'"));
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("a.txt", "first\n");
    let output = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED")["checks"][0]["output"]
        .take();
    let output = output.as_str().unwrap();
    assert!(
        output.starts_with("[truncated]\n")
            && output.ends_with("\n20000")
            && output.len() < limits::MAX_OUTPUT_BYTES + 20
    );
    let [before, after] = ["before", "after"].map(|name| {
        worktree
            .run_shell(&format!("cat ../{name}"))
            .trim()
            .parse::<u64>()
            .unwrap()
    });
    eprintln!("limits: {before} KiB resident before 1 GiB of output, {after} KiB after");
    assert!(after < before + 4096);
}
