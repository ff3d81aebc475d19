//! Choosing and changing a parent.

use serde_json::json;

use crate::support::TestEnvironment;

#[test]
fn a_parent_that_cannot_be_one_is_refused_and_nothing_changes() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("policy.txt");
    let child = environment.start_child(&worktree, "child.txt");
    let (closed, merged, unopened) = (
        environment.create_draft("closed.txt"),
        environment.create_draft("merged.txt"),
        environment.get_agent().start_subtask("New"),
    );
    environment.get_user("human").call_api(
        "PATCH",
        &format!("pulls/{}", environment.get_pull_request(&closed)["number"]),
        json!({"state": "closed"}),
    );
    environment.land_from_other_clone(&merged);
    let before = (
        environment.get_remote_state(),
        worktree.get_checkout_state(),
    );
    for (parent, code, reason) in [
        (worktree.get_subtask_id(), "INVALID_ARGUMENT", "itself"),
        (child.get_subtask_id(), "INVALID_ARGUMENT", "cycle"),
        ("sk-999", "NOT_FOUND", "sk-999"),
        (closed.get_subtask_id(), "STATE_CONFLICT", "closed"),
        (
            merged.get_subtask_id(),
            "STATE_CONFLICT",
            "already on trunk",
        ),
        (unopened.get_subtask_id(), "STATE_CONFLICT", "no review yet"),
    ] {
        let refused = worktree
            .run_workflow(&format!("stack --requires {parent}"))
            .assert_failure(code);
        assert!(
            refused["message"].as_str().unwrap().contains(reason),
            "{refused}"
        );
        if ["sk-999", closed.get_subtask_id(), merged.get_subtask_id()].contains(&parent) {
            worktree
                .run_workflow(&format!(
                    "start --task TASK-42 --type fix --title Other --requires {parent}"
                ))
                .assert_failure(code);
        }
    }
    assert_eq!(
        (
            environment.get_remote_state(),
            worktree.get_checkout_state()
        ),
        before
    );
}

#[test]
fn an_unpublished_parents_files_never_reach_the_remote() {
    let environment = TestEnvironment::with_auto_ci();
    let parent = environment.get_agent().start_subtask("The parent");
    parent.write_file("parent.txt", "a draft\n");
    parent.write_file("private.txt", "never checked\n");
    let blobs = parent.run_git("hash-object parent.txt private.txt");
    let before = parent.get_checkout_state();
    let (child, leaver) = (
        environment.start_child(&parent, "child.txt"),
        environment.start_child(&parent, "leaver.txt"),
    );
    let grandchild = environment.start_child(&child, "grandchild.txt");
    assert_eq!(
        (
            grandchild.read_file("private.txt"),
            parent.get_checkout_state()
        ),
        ("never checked\n".into(), before)
    );
    assert_eq!(
        child.run_workflow("check").assert_success()["dependency"]["state"],
        "unpublished"
    );
    child
        .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
        .assert_failure("STATE_CONFLICT");

    leaver.commit_all_files("On top of the snapshot");
    leaver.run_workflow("stack --clear").assert_success();
    leaver.open_review();
    assert_eq!(environment.list_pull_request_files(&leaver), "leaver.txt");

    parent.write_file("parent.txt", "final\n");
    child.run_sync();
    assert_eq!(child.read_file("parent.txt"), "final\n");
    parent.delete_file("private.txt");
    parent.open_review();
    child.commit_all_files("By hand");
    child.run_git(&format!(
        "pull -q --no-rebase --no-edit origin {}",
        parent.get_branch()
    ));
    for (worktree, file) in [(&child, "child.txt"), (&grandchild, "grandchild.txt")] {
        worktree.run_workflow("check").assert_success();
        worktree
            .run_workflow_with_input("review open --body-file - --risk normal", "Why.")
            .assert_failure("SYNC_REQUIRED");
        worktree.run_sync();
        worktree.open_review();
        assert_eq!(environment.list_pull_request_files(worktree), file);
    }
    let objects = environment.run_origin_git("cat-file --batch-all-objects --batch-check");
    assert!(blobs.lines().all(|blob| !objects.contains(blob)));
}

#[test]
fn reversing_a_stack_loses_nothing_and_merges_nothing() {
    let environment = TestEnvironment::with_auto_ci();
    let bottom = environment.create_draft("bottom.txt");
    let middle = environment.create_child_draft(&bottom, "middle.txt");
    let top = environment.create_child_draft(&middle, "top.txt");
    bottom.write_file("later.txt", "later\n");
    bottom.update_review();
    environment
        .get_human()
        .run_workflow("gate ready sk-101")
        .assert_success();
    middle.run_workflow("stack --clear").assert_success();
    assert!(!middle.has_file("bottom.txt"));

    let before = environment.get_remote_state();
    let refused = bottom
        .run_workflow("stack --requires sk-103")
        .assert_failure("STATE_CONFLICT");
    assert_eq!(
        (&refused["next"], environment.get_remote_state()),
        (&json!(["status --subtask sk-103"]), before)
    );
    top.run_sync();
    assert_eq!(
        bottom
            .run_workflow("stack --requires sk-103")
            .assert_success()["dependency"]["subtask"],
        "sk-103"
    );
    for (worktree, files) in [
        (&middle, "middle.txt"),
        (&top, "top.txt"),
        (&bottom, "bottom.txt later.txt"),
    ] {
        assert_eq!(
            (
                environment.list_pull_request_files(worktree),
                &environment.get_pull_request(worktree)["state"]
            ),
            (files.into(), &json!("open"))
        );
    }
}

#[test]
fn a_base_that_a_person_has_swapped_on_github_does_not_get_a_review_merged() {
    let environment = TestEnvironment::with_auto_ci();
    let (one, other) = (
        environment.create_draft("one.txt"),
        environment.create_draft("other.txt"),
    );
    let path = format!("pulls/{}", environment.get_pull_request(&one)["number"]);
    environment
        .get_user("human")
        .call_api("PATCH", &path, json!({ "base": other.get_branch() }));
    other
        .run_workflow("stack --requires sk-101")
        .assert_success();
    assert_eq!(
        (
            &environment.get_pull_request(&one)["state"],
            &environment.get_pull_request(&one)["base"]["ref"]
        ),
        (&json!("open"), &json!("main"))
    );
    assert_eq!(environment.list_pull_request_files(&other), "other.txt");
}

#[test]
fn a_conflicting_stack_changes_nothing_remote_until_its_resolution_is_published() {
    let environment = TestEnvironment::with_auto_ci();
    let parent = environment.create_draft("policy.txt");
    let worktree = environment.get_agent().start_subtask("The same file");
    worktree.write_file("policy.txt", "second\n");
    worktree.open_review();
    let before = (
        environment.get_remote_state(),
        worktree.read_all_files(&[".git"]),
    );
    worktree
        .run_workflow("stack --requires sk-101")
        .assert_failure("SYNC_CONFLICT");
    assert_eq!(
        worktree.run_workflow("sync --abort").assert_success()["dependency"],
        json!(null)
    );
    assert_eq!(
        (
            environment.get_remote_state(),
            worktree.read_all_files(&[".git"])
        ),
        before
    );

    worktree
        .run_workflow("stack --requires sk-101")
        .assert_failure("SYNC_CONFLICT");
    worktree.write_file("policy.txt", "first\nsecond\n");
    assert_eq!(worktree.run_sync()["revision_effect"], "update_required");
    assert_eq!(environment.get_remote_state(), before.0);
    worktree.update_review();
    assert_eq!(
        environment.get_pull_request(&worktree)["base"]["ref"],
        parent.get_branch()
    );

    // The parent lands as something else, so the child conflicts once more.
    parent.write_file("policy.txt", "1st\n");
    parent.update_review();
    environment.land_from_other_clone(&parent);
    assert_eq!(
        (
            &environment.get_pull_request(&worktree)["state"],
            &environment.get_pull_request(&worktree)["base"]["ref"]
        ),
        (&json!("open"), &json!("main"))
    );
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    worktree.write_file("policy.txt", "1st\nsecond\n");
    worktree.run_sync();
    worktree.update_review();
    environment.land_from_other_clone(&worktree);
    assert_eq!(
        environment.run_origin_git("show main:policy.txt"),
        "1st\nsecond"
    );
}
