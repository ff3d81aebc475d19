//! Merges follow trunk's attributes, leave no marker behind, and revive no deletion silently.

use crate::support::{TestEnvironment, TestUser, as_str, assert_contains, format_rows};

/// Twenty lines, of which the one at `changed_index` is edited.
fn format_lines(changed_index: Option<usize>) -> String {
    let format_line = |index| match changed_index {
        Some(changed_index) if changed_index == index => "changed\n".to_owned(),
        _ => format!("{index}\n"),
    };
    (0..20).map(format_line).collect()
}

fn list_conflicts(worktree: &TestUser) -> Vec<String> {
    let failure = worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    format_rows(&failure["conflicts"], &["path", "kind", "markers"])
}

#[test]
fn only_trunk_attributes_decide_a_merge() {
    let environment = TestEnvironment::new();
    let original = format_lines(None);
    environment.push_files(
        "main",
        &[
            ("sub/deps.lock", &original),
            ("code.txt", "old\n"),
            ("driver.txt", "old\n"),
        ],
    );
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.run_git("config merge.failing.driver false");
    worktree.write_file("sub/deps.lock", format_lines(Some(1)));
    worktree.write_file("code.txt", "ours\n");
    worktree.write_file("driver.txt", "ours\n");
    worktree.write_file(".gitattributes", "code.txt merge=union\n");
    environment.push_files(
        "main",
        &[
            ("sub/.gitattributes", "*.lock -merge\n"),
            ("sub/deps.lock", &format_lines(Some(18))),
            ("code.txt", "theirs\n"),
        ],
    );
    assert_eq!(
        list_conflicts(&worktree),
        ["code.txt content true", "sub/deps.lock binary false"]
    );
    assert_eq!(worktree.read_file("sub/deps.lock"), format_lines(Some(1)));

    // A failed driver writes no markers, so their absence must not resolve the path.
    worktree.run_workflow("sync --abort").assert_success();
    for path in [".gitattributes", "code.txt", "sub/deps.lock"] {
        worktree.run_shell(&format!("git checkout -q HEAD -- {path} || rm {path}"));
    }
    environment.push_files(
        "main",
        &[
            (".gitattributes", "driver.txt merge=failing\n"),
            ("driver.txt", "theirs\n"),
        ],
    );
    for _ in 0..2 {
        assert_eq!(list_conflicts(&worktree), ["driver.txt content false"]);
    }
}

#[test]
fn a_union_merge_restacks_without_a_worktree_and_keeps_the_approval() {
    let environment = TestEnvironment::new();
    environment.push_files(
        "main",
        &[(".gitattributes", "NEWS merge=union\n"), ("NEWS", "old\n")],
    );
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("NEWS", "old\nours\n");
    worktree.open_review();
    environment.report_ci(&worktree, "success");
    let human = environment.get_human();
    human.run_workflow("gate ready sk-101").assert_success();
    environment.report_ci(&worktree, "pending");
    human.run_workflow("gate approve sk-101").assert_success();

    environment.push_files("main", &[("NEWS", "old\ntheirs\n")]);
    for _ in 0..2 {
        environment.report_ci(&worktree, "success");
        environment.advance_in_other_clone();
    }
    assert_eq!(
        environment.run_origin_git("show main:NEWS"),
        "old\nours\ntheirs"
    );
}

#[test]
fn a_leftover_marker_of_any_size_blocks_and_a_heading_does_not() {
    let environment = TestEnvironment::new();
    let format_document = |body: &str| format!("Install\n=======\n\n{body}\nend\n");
    environment.push_files(
        "main",
        &[
            (".gitattributes", "wide.txt conflict-marker-size=12\n"),
            ("doc.md", &format_document("old")),
            ("wide.txt", "old\n"),
        ],
    );
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.run_git("config merge.conflictStyle diff3");
    worktree.write_file("doc.md", format_document("License\n=======\nours"));
    worktree.write_file("wide.txt", "ours\n");
    environment.push_files(
        "main",
        &[
            ("doc.md", &format_document("theirs")),
            ("wide.txt", "theirs\n"),
        ],
    );
    let expected_conflicts = ["doc.md content true", "wide.txt content true"];
    assert_eq!(list_conflicts(&worktree), expected_conflicts);
    let conflicted_content = worktree.read_file("wide.txt");

    worktree.write_file("doc.md", format_document("=======\ntheirs"));
    worktree.write_file("wide.txt", "ours\r\n============\r\ntheirs\r\n");
    assert_eq!(list_conflicts(&worktree), expected_conflicts);

    worktree.write_file("doc.md", format_document("License\n=======\nours\ntheirs"));
    worktree.write_file("wide.txt", "ours\ntheirs\n");
    worktree.run_sync();
    worktree.run_workflow("check").assert_success();

    for content in [&conflicted_content, "ours\n============\ntheirs\n"] {
        worktree.write_file("wide.txt", content);
        let failure = worktree
            .run_workflow("check")
            .assert_failure("CHECK_FAILED");
        assert_eq!(
            format_rows(&failure["findings"], &["guard", "path"]),
            ["conflict_markers wide.txt"]
        );
    }
}

#[test]
fn a_manual_merge_that_revives_a_deletion_is_a_conflict() {
    for is_pushed in [false, true] {
        let environment = TestEnvironment::with_auto_ci();
        environment.push_files("main", &[("lines.txt", &format_lines(None))]);
        let parent = environment.create_draft("temporary.txt");
        parent.write_file("lines.txt", format!("{}debug\n", format_lines(None)));
        parent.update_review();
        let child = environment.start_child(&parent, "child.txt");
        child.delete_file("temporary.txt");
        child.write_file("lines.txt", format_lines(Some(1)));
        child.open_review();
        environment.squash_on_github(&parent);
        if is_pushed {
            environment.update_branch_on_github(&child, "main");
        } else {
            child.run_shell("git fetch -q && git merge -q --no-edit origin/main");
        }

        let failure = child.run_workflow("sync").assert_failure("SYNC_CONFLICT");
        assert_eq!(
            format_rows(&failure["conflicts"], &["path"]),
            ["lines.txt", "temporary.txt"]
        );
        assert_contains(&failure["warnings"], "git merge");
        child.delete_file("temporary.txt");
        child
            .run_workflow("sync --resolved lines.txt --resolved temporary.txt")
            .assert_success();
        let revision = child.update_review();
        assert!(as_str(&revision["revision"]).starts_with("rv-"));
        assert!(
            !environment
                .list_files(&child.get_branch())
                .contains(&"temporary.txt".to_owned())
        );
        child.run_sync();
    }
}
