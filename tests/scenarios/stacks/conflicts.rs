//! Every kind of conflict can be aborted exactly, and finished without git.

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser};

const LONG: &str = "one\ntwo\nthree\nfour\nfive\n";

fn create_all_conflict_kinds(side: &TestUser, name: &str) {
    side.write_file("내용 파일.txt", format!("{name}\r\n"));
    side.write_file("both-add.txt", format!("added by {name}\n"));
    side.write_file("logo.bin", format!("\0{name}"));
    side.delete_file("old-name.txt");
    side.write_file(&format!("{name}-name.txt"), LONG);
    let (kept, deleted, clash) = match name {
        "ours" => ("we-keep.txt", "they-keep.txt", "thing"),
        _ => ("they-keep.txt", "we-keep.txt", "thing/inside.txt"),
    };
    side.write_file(kept, format!("kept by {name}\n"));
    side.delete_file(deleted);
    side.write_file(clash, format!("the thing of {name}\n"));
}

fn list_conflict_kinds(failure: &Value) -> Vec<String> {
    let line = |it: &Value| format!("{} {}", it["kind"], it["path"]).replace('"', "");
    failure["conflicts"]
        .as_array()
        .unwrap()
        .iter()
        .map(line)
        .collect()
}

fn assert_conflicts_abort_and_resolve(published: bool) {
    let environment = TestEnvironment::with_auto_ci();
    let shared = [
        ("내용 파일.txt", "old\r\n"),
        ("logo.bin", "\0old"),
        ("old-name.txt", LONG),
    ];
    environment.push_files(
        "main",
        &[
            &shared[..],
            &[("we-keep.txt", "a\n"), ("they-keep.txt", "b\n")],
        ]
        .concat(),
    );
    let worktree = environment.create_draft("policy.txt");
    create_all_conflict_kinds(&worktree, "ours");
    if published {
        worktree.update_review();
    }
    worktree.write_file("unpublished.txt", "an edit\n");
    worktree.write_file("pr.md", "A message.\n");
    let person = environment.get_user_in_clone("human", "by-hand");
    create_all_conflict_kinds(&person, "theirs");
    person.commit_all_files("Clash with everything");
    person.run_git("push -q origin HEAD:main");

    let state = || {
        (
            worktree.read_all_files(&[".git"]),
            worktree.run_git("status --porcelain=v2 --branch"),
        )
    };
    let (before, revision) = (state(), worktree.get_revision());
    let conflict = worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    let displaced = "thing~workflow_local_merge_sk-101_yours";
    assert_eq!(
        list_conflict_kinds(&conflict),
        [
            "add/add both-add.txt",
            "binary logo.bin",
            "rename old-name.txt",
            "rename ours-name.txt",
            "rename theirs-name.txt",
            "modify/delete they-keep.txt",
            &format!("file/directory {displaced}"),
            "modify/delete we-keep.txt",
            "content 내용 파일.txt",
        ]
    );
    assert_eq!(worktree.run_git("ls-files --unmerged"), "");
    let remote = environment.get_remote_state();
    for refused in [
        "check",
        &format!("review update --revision {revision}"),
        "stack --clear",
        "sync",
    ] {
        assert_eq!(
            list_conflict_kinds(
                &worktree
                    .run_workflow(refused)
                    .assert_failure("SYNC_CONFLICT")
            ),
            list_conflict_kinds(&conflict)
        );
    }
    worktree
        .run_workflow("sync --resolved policy.txt")
        .assert_failure("INVALID_ARGUMENT");
    assert_eq!(environment.get_remote_state(), remote);
    worktree.write_file("half-done.txt", "an attempt\n");
    worktree.run_workflow("sync --abort").assert_success();
    assert_eq!(state(), before);
    worktree
        .run_workflow("sync --abort")
        .assert_failure("STATE_CONFLICT");

    let conflict = worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    assert_eq!(conflict["next"][0], "resolve_conflict");
    std::fs::copy(
        conflict["conflicts"][1]["incoming"].as_str().unwrap(),
        worktree.directory.join("logo.bin"),
    )
    .unwrap();
    worktree.write_file("both-add.txt", "added by both\n");
    worktree.delete_file("theirs-name.txt");
    worktree.delete_file("they-keep.txt");
    let rest = worktree
        .run_workflow(conflict["next"][1].as_str().unwrap())
        .assert_failure("SYNC_CONFLICT");
    assert_eq!(
        list_conflict_kinds(&rest),
        [
            format!("file/directory {displaced}"),
            "content 내용 파일.txt".into()
        ]
    );
    worktree.write_file("내용 파일.txt", "both\r\n");
    std::fs::rename(
        worktree.directory.join(displaced),
        worktree.directory.join("thing/ours.txt"),
    )
    .unwrap();
    let mut result = worktree
        .run_workflow(rest["next"][1].as_str().unwrap())
        .assert_success();
    assert_eq!(
        result["revision_effect"],
        if published { "update_required" } else { "kept" }
    );
    worktree
        .run_workflow(&format!("review update --revision {revision}"))
        .assert_failure("CHECK_REQUIRED");
    for _check_and_update in 0..2 {
        result = worktree
            .run_workflow(result["next"][0].as_str().unwrap())
            .assert_success();
    }
    assert_eq!(result["changed"], true);
    environment.land_from_other_clone(&worktree);
    person.run_git("pull -q origin main");
    assert_eq!(
        person.read_all_files(&[".git"]),
        worktree.read_all_files(&[".git", "pr.md"])
    );
    let files = [
        "logo.bin",
        "we-keep.txt",
        "thing/inside.txt",
        "thing/ours.txt",
        "unpublished.txt",
    ];
    assert_eq!(
        files.map(|path| person.read_file(path)),
        [
            "\0theirs",
            "kept by ours\n",
            "the thing of theirs\n",
            "the thing of ours\n",
            "an edit\n"
        ]
    );
}

#[test]
fn every_kind_of_conflict_in_a_published_change_is_aborted_and_then_finished() {
    assert_conflicts_abort_and_resolve(true);
}

#[test]
fn every_kind_of_conflict_in_unpublished_edits_is_aborted_and_then_finished() {
    assert_conflicts_abort_and_resolve(false);
}

#[test]
fn a_pending_resolution_keeps_what_is_pushed_meanwhile_and_needs_a_new_approval() {
    let environment = TestEnvironment::new();
    environment.push_policy("[guards]\nallow_artifacts = ['/comment.md']");
    let worktree = environment.create_ready_subtask("policy.txt");
    environment.push_files(
        &worktree.get_branch(),
        &[("comment.md", "Code, despite its name.\n")],
    );
    environment
        .get_human()
        .run_workflow("gate approve sk-101")
        .assert_success();
    environment.push_files("main", &[("policy.txt", "trunk\n")]);
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    worktree.write_file("policy.txt", "both\n");
    assert_eq!(worktree.run_sync()["approval_effect"], "lost");

    environment.push_files(
        &worktree.get_branch(),
        &[("reviewer.txt", "a suggestion\n")],
    );
    environment.push_files("main", &[("news.txt", "news\n")]);
    worktree.run_workflow("check").assert_success();
    worktree
        .run_workflow(&format!(
            "review update --revision {}",
            worktree.get_revision()
        ))
        .assert_failure("SYNC_REQUIRED");
    worktree.run_sync();
    assert_eq!(worktree.update_review()["state"], "REVIEW");
    assert_eq!(
        environment.run_origin_git("diff --name-only main feature/sk-101"),
        "comment.md\npolicy.txt\nreviewer.txt"
    );
    assert_eq!(
        environment.run_origin_git("show feature/sk-101:policy.txt"),
        "both"
    );
}

#[test]
fn an_ignored_file_is_neither_overwritten_by_a_sync_nor_deleted_by_an_abort() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitignore", "local.*\n")]);
    let worktree = environment.create_draft("policy.txt");
    worktree.write_file("local.db", "precious\n");
    worktree.write_file("local.env", "precious too\n");
    environment.push_files(
        "main",
        &[
            ("local.db", "trunk's\n"),
            (".gitignore", "other\n"),
            ("policy.txt", "trunk\n"),
        ],
    );
    let before = (
        environment.get_remote_state(),
        worktree.get_checkout_state(),
    );
    assert_eq!(
        worktree
            .run_workflow("sync")
            .assert_failure("FILE_IN_THE_WAY")["paths"],
        json!(["local.db"])
    );
    assert_eq!(
        (
            environment.get_remote_state(),
            worktree.get_checkout_state()
        ),
        before
    );

    worktree.delete_file("local.db");
    let before = worktree.read_all_files(&[".git"]);
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    worktree.run_workflow("sync --abort").assert_success();
    assert_eq!(worktree.read_all_files(&[".git"]), before);
}
