//! A sync that brings other attributes for files that it does not otherwise change.

use crate::support::{TestEnvironment, TestUser};

const CRLF: &str = "*.txt text eol=crlf\n";

fn start_with_crlf_files(environment: &TestEnvironment) -> TestUser {
    let files = [
        (".gitattributes", CRLF),
        ("docs/그대로.txt", "a\nb\n"),
        ("edited.txt", "a\nb\n"),
        ("run.txt", "a\n"),
    ];
    environment.push_files("main", &files);
    let worktree = environment.get_agent().start_subtask("A change");
    assert_eq!(worktree.read_file("docs/그대로.txt"), "a\r\nb\r\n");
    worktree.write_file("edited.txt", "A\r\nb\r\n");
    worktree.write_file("new.txt", "new\r\n");
    assert!(
        worktree
            .build_command("chmod", "+x run.txt")
            .status()
            .unwrap()
            .success()
    );
    worktree
}

fn assert_files_unconverted(worktree: &TestUser) {
    let read = ["docs/그대로.txt", "edited.txt", "new.txt", "run.txt"]
        .map(|file| worktree.read_file(file));
    assert_eq!(read, ["a\nb\n", "A\nb\n", "new\r\n", "a\n"]);
    assert_eq!(
        worktree.run_git("status --porcelain"),
        " M edited.txt\n M run.txt\n?? new.txt"
    );
    assert_eq!(
        worktree.run_git("diff --summary").trim(),
        "mode change 100644 => 100755 run.txt"
    );
}

#[test]
fn files_are_rewritten_when_trunk_stops_converting_them() {
    let environment = TestEnvironment::new();
    let worktree = start_with_crlf_files(&environment);
    environment.push_files("main", &[(".gitattributes", "")]);
    worktree.run_sync();
    assert_files_unconverted(&worktree);
}

#[test]
fn a_file_that_is_on_disk_as_it_is_stored_is_left_alone() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[("old.txt", "a\r\n")]);
    let worktree = environment.get_agent().start_subtask("A change");
    environment.push_files("main", &[(".gitattributes", "*.txt text=auto\n")]);
    let written = || {
        worktree
            .directory
            .join("old.txt")
            .metadata()
            .unwrap()
            .modified()
            .unwrap()
    };
    let before = written();
    worktree.run_sync();
    assert_eq!(written(), before);
}

#[test]
fn what_a_filter_kept_out_of_git_stays_on_disk() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitattributes", "*.nb filter=strip\n")]);
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.run_git("config filter.strip.clean 'grep -v result'");
    worktree.write_file("study.nb", "code\nresult\n");
    environment.push_files("main", &[(".gitattributes", "")]);
    worktree.run_sync();
    assert_eq!(worktree.read_file("study.nb"), "code\nresult\n");
}

#[test]
fn bytes_that_the_old_rules_would_have_dropped_stay_on_disk() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitattributes", CRLF), ("known.txt", "a\n")]);
    let worktree = environment.get_agent().start_subtask("A change");
    let mixed = "PNG\r\n\x1a\n\0\r\n";
    ["known.txt", "new.txt"]
        .iter()
        .for_each(|file| worktree.write_file(file, mixed));
    environment.push_files("main", &[(".gitattributes", "*.txt binary\n")]);
    worktree.run_sync();
    assert_eq!(
        [
            worktree.read_file("known.txt"),
            worktree.read_file("new.txt")
        ],
        [mixed; 2]
    );
}

#[test]
fn an_abort_converts_the_files_back() {
    let environment = TestEnvironment::new();
    let worktree = start_with_crlf_files(&environment);
    worktree.write_file("README.md", "mine\n");
    let before = worktree.read_all_files(&[".git"]);
    environment.push_files("main", &[(".gitattributes", ""), ("README.md", "theirs\n")]);
    worktree.run_workflow_raw("sync");
    assert_eq!(worktree.read_file("edited.txt"), "A\nb\n");
    worktree.run_workflow("sync --abort").assert_success();
    assert_eq!(worktree.read_all_files(&[".git"]), before);
}

#[test]
fn a_hidden_edit_is_kept_even_if_its_size_and_time_show_nothing() {
    for flag in ["--skip-worktree", "--assume-unchanged"] {
        let environment = TestEnvironment::new();
        environment.push_files("main", &[(".gitattributes", CRLF), ("local.txt", "a\nb\n")]);
        let worktree = environment.get_agent().start_subtask("A change");
        // Git compares whole seconds, so this has to be the one in which the entry is made.
        let edit = format!(
            "touch -t 200001010000 local.txt; git update-index --refresh; git update-index {flag} local.txt; \
             printf 'A\\r\\nb\\r\\n' >local.txt; touch -t 200001010000 local.txt"
        );
        assert!(
            worktree
                .build_command("sh", "-c")
                .arg(edit)
                .status()
                .unwrap()
                .success()
        );
        environment.push_files("main", &[(".gitattributes", "")]);
        worktree.run_sync();
        assert_eq!(worktree.read_file("local.txt"), "A\nb\n", "{flag}");
    }
}

#[test]
fn an_interrupted_rewrite_loses_no_file() {
    let environment = TestEnvironment::new();
    let worktree = start_with_crlf_files(&environment);
    environment.push_files(
        "main",
        &[
            (".gitattributes", "*.bin filter=vault\n"),
            ("z.bin", "last\n"),
        ],
    );
    for setting in ["required true", "clean cat", "smudge false"] {
        worktree.run_git(&format!("config filter.vault.{setting}"));
    }
    assert!(!worktree.run_workflow_raw("sync").status.success());
    // Git deletes a file before it writes it.
    worktree.delete_file("docs/그대로.txt");
    worktree.run_git("config filter.vault.smudge cat");
    worktree.run_sync();
    assert_files_unconverted(&worktree);
}
