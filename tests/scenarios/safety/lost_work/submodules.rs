//! Commits and files that only a submodule has survive a sync and a removal.

use super::{KEPT_DIRECTORY, advance_queue, merge_and_remove, push_submodules};
use crate::support::{TestEnvironment, TestUser, assert_contains};

#[test]
fn a_submodule_that_trunk_removes_is_deleted_unless_it_has_unsaved_files() {
    let environment = TestEnvironment::new();
    let maintainer = push_submodules(&environment, "clean edited vendored");
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.run_git("submodule -q update --init");
    worktree.write_file("edited/notes.txt", "unsaved\n");
    worktree.write_file("policy.txt", "draft\n");
    maintainer.run_shell(
        "git rm -q clean edited vendored
        mkdir vendored; echo copy > vendored/library.txt; git add vendored
        git commit -qm 'Remove submodules'
        git push -q origin HEAD:main",
    );

    assert_contains(&worktree.run_sync(), ".kept/sk-101: edited");
    assert!(!worktree.has_file("clean") && !worktree.has_file("vendored/.git"));
    assert_eq!(worktree.read_file("vendored/library.txt"), "copy\n");
    assert_eq!(worktree.run_git("status --porcelain"), "?? policy.txt");
    let kept = environment.get_agent().with_directory(KEPT_DIRECTORY);
    assert_eq!(
        kept.run_shell("ls; cat edited/notes.txt"),
        "edited\nunsaved"
    );
    worktree.run_workflow("check").assert_success();
}

#[test]
fn an_unpushed_submodule_commit_outlives_its_worktree() {
    let environment = TestEnvironment::new();
    let maintainer = push_submodules(&environment, "library");
    // The pinned commit is on no branch of the library, and is still not local work.
    maintainer.run_shell(
        "cd library; git commit -q --allow-empty -m Release; git push -q origin HEAD:refs/tags/v1
        cd ..; git commit -qam 'Pin a release'; git push -q origin HEAD:main",
    );
    environment.push_policy("[worktree]\nsubmodules = true\n");
    let agent = environment.get_agent();
    let commit_script = "git -C library commit -q --allow-empty -m Unpushed
        git -C library rev-parse HEAD";
    let discard_subtask = |worktree: &TestUser| {
        let command_line = format!("admin discard {}", worktree.get_subtask_id());
        let result = environment.get_human().run_workflow(&command_line);
        assert!(!worktree.directory.exists());
        result.assert_success()
    };

    discard_subtask(&agent.start_subtask("No commit"));
    assert!(!agent.has_file(".git/workflow/kept-submodules"));

    for (title, script) in [
        ("Staged", "git add library"),
        ("Only in the reflog", "git submodule -q update"),
        ("Deinitialized", "git submodule -q deinit -f library"),
    ] {
        let worktree = agent.start_subtask(title);
        let commit = worktree.run_shell(commit_script);
        worktree.run_shell(script);
        assert_contains(&discard_subtask(&worktree), "kept-submodules");
        let subject = agent.run_shell(&format!(
            "cd .git/workflow/kept-submodules/{}-*/modules/library
            git log -1 --format=%s {commit}",
            worktree.get_subtask_id()
        ));
        assert_eq!(subject, "Unpushed", "{title}");
    }
}

#[test]
fn a_hidden_edit_in_a_submodule_keeps_the_worktree() {
    let environment = TestEnvironment::new();
    push_submodules(&environment, "library");
    let worktree = environment.create_draft("a.txt");
    worktree.run_shell(
        "git -c protocol.file.allow=always submodule -q update --init; cd library
        path=$(git ls-files | head -1); git update-index --skip-worktree $path; echo edit >> $path",
    );
    environment.squash_on_github(&worktree);
    assert_contains(&advance_queue(&environment), "submodule");
    assert!(worktree.directory.exists());

    worktree.run_shell("cd library; path=$(git ls-files | head -1); git show HEAD:$path > $path");
    advance_queue(&environment);
    assert!(!worktree.directory.exists());
}

#[test]
fn an_ignored_file_in_a_submodule_is_kept_and_does_not_block_a_removal() {
    let environment = TestEnvironment::new();
    push_submodules(&environment, "library");
    let worktree = environment.create_draft("a.txt");
    worktree.run_shell(
        "git -c protocol.file.allow=always submodule -q update --init; cd library
        exclude_path=$(git rev-parse --git-path info/exclude)
        mkdir -p \"$(dirname \"$exclude_path\")\"; echo '*.o' > \"$exclude_path\"; echo object > a.o",
    );
    merge_and_remove(&environment, &worktree);
    let kept_path = format!("{KEPT_DIRECTORY}/library/a.o");
    assert_eq!(environment.get_agent().read_file(&kept_path), "object\n");
}
