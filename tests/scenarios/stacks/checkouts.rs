//! Restacks in sparse checkouts and with submodules.

use crate::support::TestEnvironment;

#[test]
fn a_sparse_checkout_stays_sparse_and_loses_nothing_outside_its_patterns() {
    for index in ["--no-sparse-index", "--sparse-index"] {
        let environment = TestEnvironment::new();
        let outside = [
            "out/news.txt",
            "out/edited.txt",
            "out/deleted.txt",
            "out/clash.txt",
        ]
        .map(|path| (path, path));
        environment.push_files(
            "main",
            &[&outside[..], &[("in/news.txt", "old\n")]].concat(),
        );
        let worktree = environment.get_agent().start_subtask("A change");
        worktree.write_file("out/clash.txt", "ours\n");
        worktree.write_file("out/edited.txt", "published\n");
        worktree.delete_file("out/deleted.txt");
        worktree.open_review();
        worktree.run_git(&format!("sparse-checkout set {index} in"));
        worktree.write_file("out/new.txt", "unpublished\n");
        environment.push_files(
            "main",
            &[("in/news.txt", "news\n"), ("out/news.txt", "news\n")],
        );
        worktree.run_sync();
        assert_eq!(
            (
                worktree.read_file("in/news.txt"),
                worktree.read_file("out/new.txt")
            ),
            ("news\n".into(), "unpublished\n".into())
        );
        assert!(!worktree.has_file("out/news.txt"));

        environment.push_files("main", &[("out/clash.txt", "theirs\n")]);
        worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT");
        worktree.run_workflow("sync --abort").assert_success();
        worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT");
        worktree
            .run_workflow("sync")
            .assert_failure("SYNC_CONFLICT");
        worktree.write_file("out/clash.txt", "both\n");
        worktree.run_sync();
        worktree.update_review();
        assert_eq!(
            environment.run_origin_git("diff --name-status main feature/sk-101"),
            "M\tout/clash.txt\nD\tout/deleted.txt\nM\tout/edited.txt\nA\tout/new.txt"
        );
        assert_eq!(
            environment.run_origin_git("show feature/sk-101:out/clash.txt"),
            "both"
        );
    }
}

#[test]
fn a_submodule_follows_trunk_and_its_own_work_keeps_the_worktree() {
    let environment = TestEnvironment::with_auto_ci();
    let person = environment.get_user_in_clone("human", "by-hand");
    person.run_git("config --global protocol.file.allow always");
    person.run_git("init -q ../library");
    let library = person.with_directory("../library");
    let release = |text: &str| {
        library.write_file("version.txt", text);
        library.commit_all_files("Release");
    };
    let push = || {
        person.commit_all_files("Take the library");
        person.run_git("push -q origin HEAD:main");
    };
    release("1\n");
    person.run_git(&format!(
        "submodule -q add {} library",
        environment.directory.join("library").display()
    ));
    push();
    let (worktree, bare) = (
        environment.create_draft("policy.txt"),
        environment
            .get_agent()
            .start_subtask("With no submodule checked out"),
    );
    worktree.run_git("submodule -q update --init");
    release("2\n");
    person.run_git("submodule -q update --remote");
    push();

    // An edit in the way stops the sync, and is still there.
    worktree.write_file("library/version.txt", "edited\n");
    worktree.run_workflow("sync").assert_failure("SETUP_FAILED");
    assert_eq!(worktree.read_file("library/version.txt"), "edited\n");
    worktree.write_file("library/version.txt", "1\n");
    for worktree in [&worktree, &bare] {
        worktree.run_sync();
        assert_eq!(worktree.run_git("status --porcelain"), "");
    }
    assert_eq!(
        (
            worktree.read_file("library/version.txt"),
            environment.list_pull_request_files(&worktree)
        ),
        ("2\n".into(), "policy.txt".into())
    );

    environment.land_from_other_clone(&worktree);
    let inside = worktree.with_directory("library");
    inside.run_git("switch -q -c unpushed");
    inside.run_git("commit -q --allow-empty -m Unpushed");
    inside.run_git("switch -q --detach HEAD^");
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert!(worktree.directory.exists());
    inside.run_git("branch -q -D unpushed");
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert!(!worktree.directory.exists());
}
