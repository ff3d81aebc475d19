//! State that is in no commit survives: staged content, index flags, new files and files in submodules.

use super::{KEPT_DIRECTORY, find_snapshot, inject_before_git_command, push_submodules};
use crate::support::{TestEnvironment, TestUser, assert_contains, get_worktree_path};

const SETTINGS: &str = "a\nb\nc\nd\ne\nf\ng\nh\n";

fn start_with_hidden_edit(environment: &TestEnvironment) -> TestUser {
    environment.push_files("main", &[("settings.ini", SETTINGS)]);
    let worktree = environment.get_agent().start_subtask("A change");
    worktree
        .run_shell("git update-index --skip-worktree settings.ini; echo private >> settings.ini");
    worktree
}

#[test]
fn a_resume_saves_the_index_and_the_reflog_of_a_deleted_worktree() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    let worktree = agent.start_subtask("A change");
    worktree.run_shell(
        "git checkout -q --detach; git commit -q --allow-empty -m Detached; git checkout -q -
        echo staged > a.txt; git add a.txt",
    );
    std::fs::remove_dir_all(&worktree.directory).unwrap();

    let result = agent.run_workflow("start --resume sk-101").assert_success();
    let snapshot = find_snapshot(&agent, "index");
    assert_contains(&result, &snapshot);
    assert_contains(&result, &find_snapshot(&agent, "reflog"));
    assert_eq!(agent.run_git(&format!("show {snapshot}:a.txt")), "staged");
}

#[test]
fn an_edit_to_a_new_file_survives_a_reset_during_a_check() {
    let environment = TestEnvironment::new();
    let script = "echo renamed > temporary; mv temporary b.txt; sleep 1; echo appended >> a.txt; git reset -q --hard";
    environment.push_policy(&format!("[[check]]\nname = 'reset'\nrun = '{script}'\n"));
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.run_shell("echo first > a.txt; echo first > b.txt");

    worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_eq!(worktree.read_file("a.txt"), "first\nappended\n");
    assert_eq!(worktree.read_file("b.txt"), "renamed\n");
}

#[test]
fn a_hidden_edit_stays_out_of_a_child_and_stays_hidden_after_a_restore() {
    let environment = TestEnvironment::new();
    let parent = start_with_hidden_edit(&environment);
    parent.write_file("parent.txt", "parent\n");
    let child = environment.start_child(&parent, "child.txt");
    assert_eq!(child.read_file("settings.ini"), SETTINGS);
    assert!(child.has_file("parent.txt"));

    let human = environment.get_human();
    human.run_workflow("admin discard sk-101").assert_success();
    let result = human.run_workflow("admin restore sk-101").assert_success();
    let restored = human.with_directory(get_worktree_path(&result));
    assert!(restored.read_file("settings.ini").ends_with("private\n"));
    assert_eq!(
        restored.run_git("ls-files -v settings.ini"),
        "S settings.ini"
    );
}

#[test]
fn a_killed_sync_keeps_the_flag_of_a_renamed_file() {
    let environment = TestEnvironment::new();
    let worktree = start_with_hidden_edit(&environment);
    let maintainer = environment.get_user_in_clone("human", "maintainer");
    maintainer
        .run_shell("git pull -q; git mv settings.ini new.ini; git commit -qm Rename; git push -q");

    let user = inject_before_git_command(
        &environment,
        &worktree,
        "checkout-index",
        "kill -s KILL $PPID $$",
    );
    assert!(!user.run_workflow_raw("sync").status.success());
    worktree.run_sync();
    assert!(worktree.read_file("new.ini").ends_with("private\n"));
    assert_eq!(worktree.run_git("ls-files -v *.ini"), "S new.ini");
}

#[test]
fn a_child_does_not_get_the_included_copy_of_its_unpublished_parent() {
    let environment = TestEnvironment::new();
    environment.push_files(
        "main",
        &[
            (".gitignore", "local.ini\n"),
            (".worktreeinclude", "local.ini\n"),
        ],
    );
    let agent = environment.get_agent();
    agent.run_shell("git pull -q; echo local > local.ini");
    let parent = agent.start_subtask("A change");
    let child = environment.start_child(&parent, "child.txt");
    parent.run_shell("echo other > .gitignore; echo parent >> local.ini");

    child.run_sync();
    assert_eq!(child.read_file("local.ini"), "local\n");
}

#[test]
fn a_submodule_update_overwrites_no_local_file() {
    let environment = TestEnvironment::new();
    let maintainer = push_submodules(&environment, "active inactive");
    let agent = environment.get_agent();
    let worktree = agent.start_subtask("A change");
    worktree.run_shell(
        "git submodule -q update --init; git submodule -q deinit inactive; echo edit > inactive/library.txt
        cd active; echo '*.ini' > \"$(git rev-parse --git-path info/exclude)\"
        echo local > added.ini; echo local > other.ini",
    );
    let error = worktree
        .run_workflow("check")
        .assert_failure("CHECK_FAILED");
    assert_contains(&error["findings"], "inactive");
    maintainer.run_shell(
        "(cd ../library; echo upstream > added.ini; git add .; git commit -qm Two)
        git -C active pull -q; git -C inactive pull -q
        git commit -qam 'Update submodules'; git push -q origin HEAD:main",
    );

    assert_contains(
        &worktree.run_sync(),
        "active/added.ini, inactive/library.txt",
    );
    assert_eq!(
        worktree.run_shell("cat active/*.ini inactive/library.txt"),
        "upstream\nlocal\none"
    );
    let kept = agent.with_directory(KEPT_DIRECTORY);
    assert_eq!(kept.run_shell("cat active/* inactive/*"), "local\nedit");
}
