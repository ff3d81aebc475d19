//! Conflicts between insertions in a changelog.

use serde_json::json;

use super::run_advance;
use crate::support::{PullRequestPage, TestEnvironment, TestUser};

/// Publishes a SubTask that writes `files`, and approves it on GitHub.
fn create_approved_change(
    environment: &TestEnvironment,
    title: &str,
    files: &[(&str, &str)],
) -> TestUser {
    let worktree = environment.get_agent().start_subtask(title);
    for (path, content) in files {
        worktree.write_file(path, content);
    }
    worktree.open_review();
    let page = PullRequestPage::new(environment, &worktree);
    page.mark_ready();
    page.submit_approval();
    worktree
}

/// Reports success on each branch that merges into trunk without a conflict. GitHub runs no CI on any other.
fn report_ci_without_conflicts(environment: &TestEnvironment) {
    let open_pulls = environment
        .get_human()
        .call_api("GET", "pulls", json!(null));
    for pull in open_pulls.as_array().unwrap() {
        let path = format!("pulls/{}", pull["number"]);
        if environment.get_human().call_api("GET", &path, json!(null))["mergeable"] != false {
            environment.run_sandbox("ci", &[pull["head"]["ref"].as_str().unwrap(), "success"]);
        }
    }
}

#[test]
fn six_changelog_entries_are_merged_with_one_approval_each_and_no_agent() {
    let environment = TestEnvironment::new();
    let format_changelog = |lines: &str| format!("# Changes\n\n{lines}\n## 1.0\n");
    environment.push_files("main", &[("CHANGELOG.md", &format_changelog(""))]);
    let mut expected_lines = "- on trunk\n".to_owned();
    for index in 1..=6 {
        let line = format!("- entry {index}\n");
        create_approved_change(
            &environment,
            &format!("Entry {index}"),
            &[("CHANGELOG.md", &format_changelog(&line))],
        );
        expected_lines.push_str(&line);
    }
    environment.push_files(
        "main",
        &[("CHANGELOG.md", &format_changelog("- on trunk\n"))],
    );
    let runner = environment.get_user_in_clone("runner", "runner");
    let mut merge_count = 0;
    for _ in 0..14 {
        let actions = run_advance(&runner);
        merge_count += actions
            .iter()
            .filter(|action| action.starts_with("merged"))
            .count();
        if merge_count == 6 {
            break;
        }
        report_ci_without_conflicts(&environment);
    }
    let changelog = environment.run_origin_git("show main:CHANGELOG.md");
    assert_eq!(changelog, format_changelog(&expected_lines).trim_end());
    let status = runner
        .run_workflow("status --subtask sk-106")
        .assert_success();
    assert_eq!(status["approval"]["state"], "approved");

    let actions = run_advance(&environment.get_agent());
    let worktree_root = environment.directory.join("repo.worktrees");
    for id_number in 101..=106 {
        let worktree_path = worktree_root.join(format!("sk-{id_number}"));
        assert!(!worktree_path.exists(), "{actions:?}");
    }
}

#[test]
fn approval_survives_only_both_whole_insertions() {
    const PATH: &str = "문서/변경 [내역].txt";
    let environment = TestEnvironment::new();
    let policy = "[merge_queue]\nappend_only = ['문서/']\n";
    environment.push_files("main", &[(".workflow.toml", policy), (PATH, "h")]);
    let worktree = create_approved_change(&environment, "Entry", &[(PATH, "h\r\nx\r\na")]);
    environment.push_files("main", &[(PATH, "h\r\nx\r\nb")]);
    worktree.run_sync();
    assert_eq!(worktree.read_file(PATH), "h\r\nx\r\nb\r\nx\r\na");
    assert_eq!(worktree.get_status()["approval"]["state"], "approved");

    for (content, expected_state) in [
        ("h\r\nx\r\na\r\nb", "outdated"),
        ("h\r\nx\r\nx\r\na\r\nb", "outdated"),
        ("h\r\nx\r\nb\r\nx\r\nA", "outdated"),
        ("h\r\nx\r\na\r\nx\r\nb", "approved"),
    ] {
        worktree.write_file(PATH, content);
        worktree.update_review();
        assert_eq!(
            worktree.get_status()["approval"]["state"],
            expected_state,
            "{content:?}"
        );
    }
    // The next restack puts the entry between two of trunk's.
    environment.push_files("main", &[(PATH, "h\r\nc\r\nx\r\nb")]);
    worktree.run_sync();
    assert_eq!(worktree.read_file(PATH), "h\r\nc\r\nx\r\na\r\nx\r\nb");
    assert_eq!(worktree.get_status()["approval"]["state"], "approved");
    worktree.write_file("code.py", "extra\n");
    worktree.update_review();
    assert_eq!(worktree.get_status()["approval"]["state"], "outdated");
}

#[test]
fn code_high_risk_paths_and_edited_lines_still_conflict() {
    let environment = TestEnvironment::new();
    let paths = ["HISTORY.py", "NEWS", "CHANGES.md", "CHANGELOG.md"];
    let write_all = |content| paths.map(|path| (path, content));
    environment.push_policy("high_risk = ['NEWS']\n");
    environment.push_files("main", &write_all("h\n"));
    let contents = ["h\na\n", "h\na\n", "H\na\n", "h\na\n"];
    let worktrees: Vec<_> = paths
        .iter()
        .zip(contents)
        .map(|(path, content)| {
            let worktree = environment.get_agent().start_subtask(path);
            worktree.write_file(path, content);
            worktree
        })
        .collect();
    environment.push_files("main", &write_all("h\nb\n"));
    for worktree in &worktrees[..3] {
        worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT");
    }
    worktrees[3].run_sync();
    assert_eq!(worktrees[3].read_file("CHANGELOG.md"), "h\nb\na\n");
}

#[test]
fn conflicting_entry_is_restacked_for_the_merge_queue_of_github() {
    let environment = TestEnvironment::with_flags(&["--merge-queue"]);
    environment.push_files("main", &[("NEWS", "h\n")]);
    let worktree = create_approved_change(&environment, "Entry", &[("NEWS", "h\na\n")]);
    environment.push_files("main", &[("NEWS", "h\nb\n")]);
    let runner = environment.get_user_in_clone("runner", "runner");
    assert_eq!(run_advance(&runner), ["restacked sk-101"]);
    environment.report_ci(&worktree, "success");
    assert_eq!(run_advance(&runner), ["queued sk-101"]);
}

#[test]
fn a_change_whose_changelog_conflict_the_queue_resolved_deploys_with_no_gate() {
    let environment = TestEnvironment::new();
    let format_changelog = |line: &str| format!("# Changes\n\n{line}\n## 1.0\n");
    environment.push_files("main", &[("CHANGELOG.md", &format_changelog(""))]);
    create_approved_change(
        &environment,
        "Entry",
        &[("CHANGELOG.md", &format_changelog("- entry\n"))],
    );
    environment.push_files(
        "main",
        &[
            ("CHANGELOG.md", &format_changelog("- on trunk\n")),
            (".workflow.toml", "[deploy]\ncommand = 'cat >/dev/null'\n"),
        ],
    );
    let runner = environment.get_user_in_clone("runner", "runner");
    for _ in 0..4 {
        if run_advance(&runner)
            .iter()
            .any(|action| action.starts_with("merged"))
        {
            break;
        }
        report_ci_without_conflicts(&environment);
    }
    let deployment = runner.run_workflow("admin advance").assert_success()["deployment"].take();
    assert_eq!(deployment["state"], "PRODUCTION", "{deployment}");
    assert_eq!(
        deployment["commit"],
        environment.run_origin_git("rev-parse main")
    );
    let changelog = environment.run_origin_git("show main:CHANGELOG.md");
    assert_eq!(
        changelog,
        format_changelog("- on trunk\n- entry\n").trim_end()
    );
}
