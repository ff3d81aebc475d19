//! Changes made directly with git or on GitHub are merged, never overwritten.

use serde_json::json;

use crate::support::TestEnvironment;

#[test]
fn a_reviewers_push_stops_an_update_until_sync_merges_it() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    let theirs = environment.push_files(
        &worktree.get_branch(),
        &[("reviewer.txt", "a suggestion\n")],
    );
    worktree.run_git("fetch -q origin");
    worktree.write_file("policy.txt", "second\n");
    worktree.run_workflow("check").assert_success();
    let revision = worktree
        .run_workflow("review update --revision rv-1")
        .assert_failure("STATE_CONFLICT")["revision"]
        .take();
    worktree
        .run_workflow(&format!("review update --revision {revision}"))
        .assert_failure("SYNC_REQUIRED");
    assert_eq!(worktree.run_sync()["revision_effect"], "changed_outside");
    worktree.update_review();
    assert_eq!(
        environment.run_origin_git("rev-parse feature/sk-101^"),
        theirs
    );

    environment.push_files("main", &[("news.txt", "news\n")]);
    environment.update_branch_on_github(&worktree, "main");
    worktree.write_file("policy.txt", "third\n");
    assert_eq!(worktree.get_revision(), "rv-2");
    worktree.update_review();
    environment.push_files("main", &[("news.txt", "more news\n")]);
    worktree.run_sync();
    assert_eq!(
        environment.run_origin_git("diff --name-only main feature/sk-101"),
        "policy.txt\nreviewer.txt"
    );
    assert_eq!(
        (
            worktree.read_file("policy.txt"),
            worktree.run_git("status --porcelain")
        ),
        ("third\n".into(), String::new())
    );
    let author = environment.run_origin_git(&format!("log -1 --format=%ae {theirs}"));
    assert!(
        environment
            .run_origin_git("log -1 --format=%b feature/sk-101")
            .contains(&author)
    );
}

#[test]
fn update_branch_on_a_child_does_not_make_the_parents_work_the_childs() {
    let environment = TestEnvironment::with_auto_ci();
    let parent = environment.create_draft("parent.txt");
    let child = environment.create_child_draft(&parent, "child.txt");
    parent.write_file("dropped.txt", "a mistake\n");
    parent.write_file("parent.txt", "second\n");
    parent.update_review();
    environment.update_branch_on_github(&child, &parent.get_branch());
    parent.delete_file("dropped.txt");
    parent.write_file("parent.txt", "third\n");
    parent.update_review();
    environment.push_files("main", &[("news.txt", "news\n")]);
    environment.land_from_other_clone(&parent);
    assert_eq!(child.run_sync()["revision"], "rv-1");
    assert_eq!(
        environment.run_origin_git("diff --name-only main feature/sk-102"),
        "child.txt"
    );
}

#[test]
fn update_branch_after_the_parent_has_landed_does_not_revive_what_it_dropped() {
    let environment = TestEnvironment::with_auto_ci();
    environment.set_option("delete-branch-on-merge", "on");
    let parent = environment.get_agent().start_subtask("The parent");
    parent.write_file("parent.txt", "first\n");
    parent.write_file("dropped.txt", "a mistake\n");
    parent.open_review();
    let child = environment.create_child_draft(&parent, "child.txt");
    parent.delete_file("dropped.txt");
    parent.update_review();
    environment.squash_on_github(&parent);
    environment.update_branch_on_github(&child, "main");
    environment.advance_in_other_clone();
    environment.land_from_other_clone(&child);
    assert_eq!(
        environment.run_origin_git("diff --name-only main^ main"),
        "child.txt"
    );
}

#[test]
fn trunk_merged_into_a_child_manually_shows_in_its_review_until_the_parent_has_it_too() {
    let environment = TestEnvironment::new();
    let parent = environment.create_draft("parent.txt");
    let child = environment.create_child_draft(&parent, "child.txt");
    environment.push_files("main", &[("news.txt", "news\n")]);
    environment.update_branch_on_github(&child, "main");
    assert_eq!(child.run_sync()["revision_effect"], "changed_outside");
    assert_eq!(
        environment.list_pull_request_files(&child),
        "child.txt news.txt"
    );
    parent.run_sync();
    child.run_sync();
    assert_eq!(environment.list_pull_request_files(&child), "child.txt");
}

#[test]
fn a_persons_commits_merges_and_rebases_are_work_like_any_other() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    let person = environment
        .get_user("human")
        .with_directory(&worktree.directory);
    let under_review = || {
        environment
            .run_origin_git("diff --name-only main feature/sk-101")
            .replace('\n', " ")
    };
    person.write_file("commit.txt", "by hand\n");
    person.commit_all_files("A commit");
    let commit = person.run_git("rev-parse HEAD");
    worktree.run_sync();
    assert_eq!(person.run_git("rev-parse HEAD"), commit);
    environment.push_files("main", &[("news.txt", "1\n")]);
    worktree.run_sync();
    assert_eq!(
        (under_review(), worktree.read_file("commit.txt")),
        ("policy.txt".into(), "by hand\n".into())
    );
    assert_ne!(
        person.run_git(&format!(
            "for-each-ref --contains {commit} refs/workflow/local/snapshots"
        )),
        ""
    );
    worktree.update_review();

    for (news, command) in [
        ("2\n", "pull -q --no-rebase --no-edit origin main"),
        ("3\n", "pull -q --rebase origin main"),
    ] {
        environment.push_files("main", &[("news.txt", news)]);
        person.run_git(command);
        worktree.write_file("policy.txt", news);
        worktree.update_review();
        assert_eq!(
            (under_review(), worktree.run_git("status --porcelain")),
            ("commit.txt policy.txt".into(), String::new())
        );
    }

    environment.push_files("main", &[("news.txt", "4\n")]);
    person.run_git("pull -q --rebase origin main");
    person.run_git("push -q --force origin HEAD");
    let before = environment.get_remote_state();
    let synced = worktree.run_sync();
    assert_eq!(
        (&synced["revision_effect"], &synced["check_required"]),
        (&json!("kept"), &json!(false))
    );
    assert_eq!(environment.get_remote_state(), before);
}

#[test]
fn a_push_from_the_worktree_counts_as_synced_whatever_follows_it() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    worktree.write_file("by-hand.txt", "soon regretted\n");
    worktree.write_file("policy.txt", "second\n");
    worktree.commit_all_files("By hand");
    worktree.run_git("push -q origin HEAD");
    environment.push_files(
        &worktree.get_branch(),
        &[("reviewer.txt", "a suggestion\n")],
    );
    worktree.delete_file("by-hand.txt");
    worktree.write_file("policy.txt", "third\n");
    worktree.run_sync();
    assert_eq!(
        worktree.run_git("status --porcelain"),
        " D by-hand.txt\n M policy.txt"
    );
}

#[test]
fn nothing_happens_during_a_persons_unfinished_merge_or_off_the_branch() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    environment.push_files("main", &[("news.txt", "news\n")]);
    for (begin, end) in [
        (
            "pull -q --no-rebase --no-commit origin main",
            "merge --abort",
        ),
        ("switch -q --detach", "switch -q feature/sk-101"),
    ] {
        worktree.run_git(begin);
        let before = (
            environment.get_remote_state(),
            worktree.get_checkout_state(),
        );
        for line in ["sync", "check", "review update --revision rv-1"] {
            assert_eq!(
                worktree.run_workflow(line).assert_failure("STATE_CONFLICT")["next"],
                json!(["ask_human"])
            );
        }
        assert_eq!(
            (
                environment.get_remote_state(),
                worktree.get_checkout_state()
            ),
            before
        );
        worktree.run_git(end);
    }
    assert_eq!(worktree.run_sync()["restacked"], true);
}
