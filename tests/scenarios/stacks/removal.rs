//! Worktree removal, `--carry`, `discard` and `restore`.

use serde_json::{Value, json};

use crate::support::{TestEnvironment, TestUser};

fn run_advance(environment: &TestEnvironment) -> Value {
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success()["actions"]
        .take()
}

fn get_worktree_user(environment: &TestEnvironment, result: &Value) -> TestUser {
    environment
        .get_agent()
        .with_directory(result["workspace"]["path"].as_str().unwrap())
}

#[test]
fn late_work_keeps_a_worktree_until_it_is_carried() {
    let environment = TestEnvironment::with_auto_ci();
    environment
        .get_agent()
        .run_git("config status.showUntrackedFiles no");
    let (worktree, fresh) = (
        environment.create_draft("policy.txt"),
        environment.get_agent().start_subtask("Only just started"),
    );
    environment
        .get_agent()
        .run_workflow("start --task TASK-42 --type fix --title Early --carry sk-101")
        .assert_failure("STATE_CONFLICT");
    worktree.write_file("committed.txt", "late\n");
    worktree.commit_all_files("A late commit");
    environment.push_files(
        &worktree.get_branch(),
        &[("policy.txt", "the reviewer's\n")],
    );
    environment.land_from_other_clone(&worktree);
    run_advance(&environment);
    assert!(worktree.directory.exists() && fresh.directory.exists());
    let status = worktree.get_status();
    assert!(status.to_string().contains("A late commit"), "{status:#}");

    let carry = status["next"][0]["command"].as_str().unwrap();
    let first = get_worktree_user(&environment, &worktree.run_workflow(carry).assert_success());
    assert_eq!(
        first.run_git("status --porcelain -uall"),
        "?? committed.txt"
    );
    assert_eq!(
        get_worktree_user(&environment, &worktree.run_workflow(carry).assert_success()).directory,
        first.directory
    );

    // The agent has not noticed, and writes to the old worktree again.
    worktree.write_file("untracked.txt", "later still\n");
    run_advance(&environment);
    let second = environment
        .get_agent()
        .start_subtask_with_flags("More", "--carry sk-101");
    assert_eq!(
        second.run_git("status --porcelain -uall"),
        "?? untracked.txt"
    );
    assert!(!worktree.directory.exists());
}

#[test]
fn a_carry_that_conflicts_is_resolved_like_a_sync() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("policy.txt");
    environment.land_from_other_clone(&worktree);
    worktree.write_file("policy.txt", "late\n");
    environment.push_files("main", &[("policy.txt", "trunk\n")]);
    let conflict = environment
        .get_agent()
        .run_workflow("start --task TASK-42 --type fix --title Late --carry sk-101");
    let next = get_worktree_user(&environment, &conflict.assert_failure("SYNC_CONFLICT"));
    assert!(
        next.read_file("policy.txt")
            .contains("late\n=======\ntrunk\n")
    );
    next.run_workflow("sync --abort").assert_success();
    run_advance(&environment);
    let restored = environment
        .get_human()
        .run_workflow("admin restore sk-101")
        .assert_failure("SYNC_CONFLICT");
    assert!(
        get_worktree_user(&environment, &restored)
            .read_file("policy.txt")
            .contains("late\n")
    );
}

#[test]
fn a_conflict_is_resolved_before_anything_is_carried() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("policy.txt");
    worktree.write_file("news.txt", "unpublished\n");
    environment.push_files("main", &[("news.txt", "news\n")]);
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    environment.land_from_other_clone(&worktree);
    worktree
        .run_workflow("start --task TASK-42 --type fix --title Late --carry sk-101")
        .assert_failure("SYNC_CONFLICT");
    worktree.write_file("news.txt", "both\n");
    let carried = get_worktree_user(
        &environment,
        &worktree
            .run_workflow(worktree.run_sync()["next"][0].as_str().unwrap())
            .assert_success(),
    );
    assert_eq!(
        (
            carried.read_file("news.txt"),
            carried.run_git("status --porcelain")
        ),
        ("both\n".into(), " M news.txt".into())
    );
}

#[test]
fn only_caches_and_unchanged_copies_go_with_a_worktree() {
    let environment = TestEnvironment::with_auto_ci();
    environment.push_files("main", &[(".gitignore", "*.local\nnode_modules/\n")]);
    let (main, worktree) = (
        environment.get_agent(),
        environment.create_draft("policy.txt"),
    );
    for (path, text) in [
        ("notes.local", "mine\n"),
        ("copy.local", "same\n"),
        ("node_modules/a/b.js", "cache\n"),
        ("node_modules/.package-lock.json", "{}\n"),
    ] {
        worktree.write_file(path, text);
    }
    main.write_file("copy.local", "same\n");
    environment.land_from_other_clone(&worktree);
    main.run_workflow("status").assert_success();
    assert!(worktree.directory.exists());
    assert!(
        run_advance(&environment)
            .to_string()
            .contains(".kept/sk-101: notes.local")
    );
    let kept = main
        .with_directory("../repo.worktrees/.kept/sk-101")
        .read_all_files(&[]);
    assert_eq!(
        (Vec::from_iter(kept), worktree.directory.exists()),
        (vec![("notes.local".into(), b"mine\n".into())], false)
    );

    // Neither the id nor the old pull request comes back with a branch of the same name.
    main.run_git("push -q origin main:refs/heads/feature/sk-101");
    assert_eq!(
        environment
            .get_user_in_clone("agent", "other")
            .start_subtask("Add policy.txt")
            .get_subtask_id(),
        "sk-102"
    );
    assert_eq!(
        main.run_workflow("status --subtask sk-101")
            .assert_success()["state"],
        "MERGED"
    );
}

#[test]
fn a_worktree_that_is_inaccessible_or_written_to_during_removal_is_kept() {
    let environment = TestEnvironment::with_auto_ci();
    let (main, worktree) = (
        environment.get_agent(),
        environment.create_draft("policy.txt"),
    );
    environment.land_from_other_clone(&worktree);
    let away = environment.directory.join("unmounted");
    std::fs::rename(&worktree.directory, &away).unwrap();
    main.run_git("worktree prune");
    assert!(
        run_advance(&environment)
            .to_string()
            .contains("is not accessible")
    );
    std::fs::rename(&away, &worktree.directory).unwrap();

    // Git runs this hook at every scan. It simulates a process that writes once the removal has begun.
    main.write_script(
        "../writer",
        "case $PWD in */.removing-*) echo late > late.txt ;; esac\nexit 1",
    );
    main.run_git(&format!(
        "config core.fsmonitor {}",
        environment.directory.join("writer").display()
    ));
    assert!(
        run_advance(&environment)
            .to_string()
            .contains("changed during the removal")
    );
    assert_eq!(worktree.read_file("late.txt"), "late\n");
}

#[test]
fn commits_outlive_a_worktree_that_a_person_removed() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("policy.txt");
    worktree.write_file("late.txt", "late\n");
    worktree.commit_all_files("A late commit");
    environment.land_from_other_clone(&worktree);
    environment.get_agent().run_git(&format!(
        "worktree remove --force --force {}",
        worktree.directory.display()
    ));
    run_advance(&environment);
    let restored = get_worktree_user(
        &environment,
        &environment
            .get_human()
            .run_workflow("admin restore sk-101")
            .assert_success(),
    );
    assert_eq!(restored.run_git("status --porcelain"), "?? late.txt");
}

#[test]
fn discard_cancels_and_restore_brings_the_files_back() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("policy.txt");
    let child = environment.create_child_draft(&worktree, "child.txt");
    worktree.write_file("unpublished.txt", "an edit\n");
    let before = environment.get_remote_state();
    environment
        .get_agent()
        .run_workflow("admin discard sk-101")
        .assert_failure("HUMAN_REQUIRED");
    environment
        .get_human()
        .with_terminal_input("n")
        .run_workflow("admin discard sk-101")
        .assert_failure("DECLINED");
    assert_eq!(environment.get_remote_state(), before);

    let discarded = environment
        .get_human()
        .run_workflow("admin discard sk-101")
        .assert_success();
    assert_eq!(
        (&discarded["children"], worktree.directory.exists()),
        (&json!(["sk-102"]), false)
    );
    assert_eq!(
        (
            &environment.get_pull_request(&worktree)["state"],
            &environment.get_pull_request(&child)["state"]
        ),
        (&json!("closed"), &json!("open"))
    );
    assert_eq!(
        child.run_workflow("sync").assert_failure("STATE_CONFLICT")["next"],
        json!(["stack --clear"])
    );
    child.run_workflow("stack --clear").assert_success();
    run_advance(&environment);
    assert_eq!(environment.list_pull_request_files(&child), "child.txt");
    assert_eq!(
        environment.run_origin_git("for-each-ref refs/heads/feature/sk-101"),
        ""
    );

    environment.get_agent().run_git("gc -q --prune=now");
    let restore = format!("admin restore {}", discarded["snapshot"]);
    environment
        .get_agent()
        .run_workflow(&restore)
        .assert_failure("HUMAN_REQUIRED");
    environment
        .get_human()
        .run_workflow("admin restore sk-999")
        .assert_failure("NOT_FOUND");
    let restored = get_worktree_user(
        &environment,
        &environment
            .get_human()
            .run_workflow(&restore)
            .assert_success(),
    );
    assert_eq!(
        restored.run_git("status --porcelain"),
        "?? policy.txt\n?? unpublished.txt"
    );
    restored.write_file("since.txt", "made since\n");
    environment
        .get_human()
        .run_workflow(&restore)
        .assert_success();
    assert!(restored.has_file("since.txt"));

    // Into an active SubTask, a snapshot replaces the files.
    child.write_file("child.txt", "worth keeping\n");
    environment.push_files("main", &[("news.txt", "news\n")]);
    child.run_sync();
    child.write_file("child.txt", "ruined\n");
    environment
        .get_human()
        .run_workflow("admin restore sk-102")
        .assert_success();
    assert_eq!(
        (child.read_file("child.txt"), child.read_file("news.txt")),
        ("worth keeping\n".into(), "news\n".into())
    );
    environment
        .get_human()
        .run_workflow("admin restore sk-102")
        .assert_success();
    assert_eq!(child.read_file("child.txt"), "ruined\n");
}
