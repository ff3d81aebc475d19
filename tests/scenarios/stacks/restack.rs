//! Moving changes to new bases, with no false conflict and no touched neighbour.

use std::time::{Duration, SystemTime};

use serde_json::json;

use crate::support::TestEnvironment;

#[test]
fn a_tree_of_descendants_follows_a_parent_that_was_updated_and_squashed() {
    let environment = TestEnvironment::with_auto_ci();
    let (main, parent) = (
        environment.get_agent(),
        environment.get_agent().start_subtask("The parent"),
    );
    parent.write_file("parent.txt", "one\n");
    parent.write_file("dropped.txt", "a mistake\n");
    parent.open_review();
    let (child, sibling) = (
        environment.create_child_draft(&parent, "child.txt"),
        environment.create_child_draft(&parent, "sibling.txt"),
    );
    let grandchild = environment.create_child_draft(&child, "grandchild.txt");
    assert_eq!(
        environment.get_pull_request(&grandchild)["base"]["ref"],
        child.get_branch()
    );
    assert_eq!(
        child.run_workflow("check").assert_success()["dependency"],
        json!({ "subtask": "sk-101", "state": "open" })
    );
    parent.write_file("parent.txt", "two\n");
    parent.update_review();
    parent.write_file("parent.txt", "three\n");
    parent.delete_file("dropped.txt");
    parent.update_review();
    let tree = String::from_utf8(main.run_workflow_raw("status").stdout).unwrap();
    let needs_sync = |id: &str| {
        tree.lines()
            .find(|line| line.contains(id))
            .unwrap()
            .contains("sync")
    };
    assert_eq!(
        ["sk-101", "sk-102", "sk-103", "sk-104"].map(needs_sync),
        [false, true, true, false],
        "{tree}"
    );
    child.write_file("child.txt", "unpublished\n");
    grandchild.write_file("new.txt", "unpublished\n");
    environment.squash_on_github(&parent);

    // Settings and refs that would mislead a rebase.
    main.run_git("config rebase.updateRefs true");
    main.run_git("config rebase.autoStash true");
    main.run_git(&format!("branch bystander {}", child.get_branch()));
    let others = || {
        let refs = main.run_git("for-each-ref refs/stash refs/heads/main refs/heads/bystander");
        (
            [&main, &parent, &sibling, &grandchild].map(|it| it.get_checkout_state()),
            refs,
        )
    };
    let (before, long_ago) = (
        others(),
        SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000_000),
    );
    let unaffected = ["child.txt", "tools/workflow"].map(|path| child.directory.join(path));
    unaffected.iter().for_each(|path| {
        std::fs::File::open(path)
            .unwrap()
            .set_modified(long_ago)
            .unwrap()
    });

    let synced = child.run_sync();
    assert_eq!(
        [
            "restacked",
            "revision",
            "revision_effect",
            "check_required",
            "next"
        ]
        .map(|key| &synced[key]),
        [
            &json!(true),
            &json!("rv-1"),
            &json!("kept"),
            &json!(true),
            &json!(["check"])
        ]
    );
    assert_eq!(others(), before);
    assert_eq!(
        unaffected.map(|path| path.metadata().unwrap().modified().unwrap()),
        [long_ago; 2]
    );
    assert_eq!(environment.get_pull_request(&child)["base"]["ref"], "main");

    grandchild.run_sync();
    for (worktree, file, edits) in [
        (&child, "child.txt", " M child.txt"),
        (&grandchild, "grandchild.txt", "?? new.txt"),
    ] {
        assert_eq!(
            (
                worktree.read_file("parent.txt"),
                worktree.has_file("dropped.txt")
            ),
            ("three\n".into(), false)
        );
        assert_eq!(
            (
                environment.list_pull_request_files(worktree),
                worktree.run_git("status --porcelain")
            ),
            (file.into(), edits.into())
        );
        let before = (
            environment.get_remote_state(),
            worktree.get_checkout_state(),
        );
        assert_eq!(worktree.run_sync()["files_changed"], 0);
        assert_eq!(
            (
                environment.get_remote_state(),
                worktree.get_checkout_state()
            ),
            before
        );
    }
    assert_eq!(
        environment.run_origin_git(&format!("show {}:child.txt", grandchild.get_branch())),
        "child.txt"
    );

    // The sibling is never synced, and still does not bring the dropped file along.
    environment.advance_in_other_clone();
    environment.land_from_other_clone(&sibling);
    assert!(environment.is_on_trunk("sibling.txt") && !environment.is_on_trunk("dropped.txt"));
}

#[test]
fn advance_moves_every_descendant_from_another_clone_and_an_update_keeps_trunks_changes() {
    let environment = TestEnvironment::with_auto_ci();
    let parent = environment.create_draft("parent.txt");
    let child = environment.create_child_draft(&parent, "child.txt");
    let grandchild = environment.create_child_draft(&child, "grandchild.txt");
    let unopened = environment.start_child(&parent, "unopened.txt");
    environment.squash_on_github(&parent);
    environment.push_files("main", &[("news.txt", "news\n")]);
    let worktrees = || [&parent, &child, &grandchild].map(|it| it.get_checkout_state());
    let before = worktrees();
    environment.advance_in_other_clone();
    assert_eq!(worktrees(), before);
    assert_eq!(
        environment.run_origin_git(&format!("rev-parse {}^^", grandchild.get_branch())),
        environment.run_origin_git("rev-parse main")
    );
    assert_eq!(
        (
            &environment.get_pull_request(&child)["base"]["ref"],
            &environment.get_pull_request(&child)["state"]
        ),
        (&json!("main"), &json!("open"))
    );
    assert_eq!(
        environment.run_origin_git(&format!("for-each-ref refs/heads/{}", parent.get_branch())),
        ""
    );

    for text in ["second\n", "third\n"] {
        child.write_file("child.txt", text);
        child.update_review();
        assert_eq!(
            environment.run_origin_git(&format!("diff --name-only main {}", child.get_branch())),
            "child.txt"
        );
    }
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert!(parent.directory.exists(), "one child has not been moved on");
    unopened.run_sync();
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert!(!parent.directory.exists());

    // Two ancestors land before one sync.
    environment.land_from_other_clone(&child);
    grandchild.run_sync();
    assert_eq!(
        (
            grandchild.read_file("child.txt"),
            grandchild.read_file("news.txt")
        ),
        ("third\n".into(), "news\n".into())
    );
    assert_eq!(
        environment.list_pull_request_files(&grandchild),
        "grandchild.txt"
    );
}

#[test]
fn a_change_that_trunk_already_has_is_not_moved_into_nothing() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("policy.txt");
    environment.push_files("main", &[("policy.txt", "first\n")]);
    let before = (
        environment.get_remote_state(),
        worktree.get_checkout_state(),
    );
    worktree.run_workflow("sync").assert_failure("EMPTY_CHANGE");
    assert_eq!(
        (
            environment.get_remote_state(),
            worktree.get_checkout_state()
        ),
        before
    );
}

#[test]
fn a_sync_that_stops_after_its_push_is_finished_by_the_next() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("policy.txt");
    worktree.write_file("policy.txt", "unpublished\n");
    environment.push_files("main", &[("news.txt", "news\n")]);
    let lock = worktree.run_git("rev-parse --path-format=absolute --git-path index.lock");
    std::fs::write(&lock, "").unwrap();
    worktree.run_workflow("sync").assert_failure("BUSY");
    std::fs::remove_file(&lock).unwrap();
    let pushed = environment.run_origin_git("rev-parse feature/sk-101");
    worktree
        .run_workflow("review update --revision rv-1")
        .assert_failure("SYNC_REQUIRED");
    worktree.write_file("news.txt", "edited since\n");
    worktree.run_sync();
    let snapshots = worktree.run_workflow("admin restore").assert_success()["snapshots"].take();
    assert_eq!(snapshots[1]["reason"], "interrupted");
    assert_eq!(
        worktree.run_git(&format!("show {}:news.txt", snapshots[1]["snapshot"])),
        "edited since"
    );
    assert_eq!(
        (
            worktree.run_git("rev-parse HEAD"),
            worktree.run_git("status --porcelain")
        ),
        (pushed, " M policy.txt".into())
    );
    assert_eq!(
        (worktree.read_file("news.txt"), worktree.get_revision()),
        ("news\n".into(), "rv-1".into())
    );
}

#[test]
fn sync_and_stack_keep_to_their_budgets() {
    let environment = TestEnvironment::new();
    let (parent, worktree) = (
        environment.create_draft("parent.txt"),
        environment.create_draft("child.txt"),
    );
    let trips = |line: &str| {
        environment.count_round_trips(|| drop(worktree.run_workflow(line).assert_success()))
    };
    assert_eq!(trips("sync"), 1);
    environment.push_files("main", &[("news.txt", "news\n")]);
    assert_eq!(trips("sync"), 2);
    assert_eq!(trips("stack --requires sk-101"), 3);
    environment.report_ci(&parent, "success");
    environment.squash_on_github(&parent);
    assert_eq!(trips("sync"), 3);
}

#[test]
fn merging_ahead_of_a_retarget_merges_nothing_twice() {
    let environment = TestEnvironment::with_auto_ci();
    let mut stack = vec![environment.create_draft("0.txt")];
    for depth in 1..4 {
        stack.push(environment.create_child_draft(&stack[depth - 1], &format!("{depth}.txt")));
    }
    environment.push_files("main", &[("news.txt", "news\n")]);
    environment.squash_on_github(&stack[0]);
    let trace = environment
        .get_user_in_clone("runner", "ci")
        .with_env("WORKFLOW_TRACE", "1")
        .run_workflow_raw("admin advance")
        .stderr;
    assert_eq!(
        String::from_utf8_lossy(&trace)
            .matches("merge-tree")
            .count(),
        3
    );
    for (depth, worktree) in stack.iter().enumerate().skip(1) {
        assert_eq!(
            environment.list_pull_request_files(worktree).trim(),
            format!("{depth}.txt")
        );
        assert!(
            environment
                .list_files(&worktree.get_branch())
                .contains(&"news.txt".into())
        );
    }
}
