//! Other programs' locks, inherited variables, prompts and signals.

use rustix::process::{Pid, Signal, kill_process};

use super::OPEN;
use crate::support::{CommandOutput, TestEnvironment, TestUser, wait_until};

fn is_alive(user: &TestUser, pid_file: &str) -> bool {
    let state = user.run_shell(&format!(
        "ps -o stat= -p {} || true",
        user.read_file(pid_file).trim()
    ));
    !state.is_empty() && !state.starts_with('Z')
}

#[test]
fn variables_from_a_hook_point_no_child_at_another_checkout() {
    let environment = TestEnvironment::new();
    let look = "git rev-parse --show-toplevel --git-path index >> ../seen";
    environment.push_policy(&format!(
        "[worktree]\nsetup = '{look}'\n[[check]]\nname = 'look'\nrun = '{look}'"
    ));
    let main = environment.get_agent();
    main.write_file("scratch.txt", "a person's own work\n");
    let before = main.get_checkout_state();
    let inherited = [
        ("GIT_DIR", ".git"),
        ("GIT_COMMON_DIR", ".git"),
        ("GIT_WORK_TREE", ""),
        ("GIT_INDEX_FILE", ".git/index"),
    ];
    let in_hook = inherited.iter().fold(main.clone(), |user, (name, path)| {
        user.with_env(name, main.directory.join(path).to_str().unwrap())
    });
    let worktree = in_hook.start_subtask("A change");
    worktree.write_file("a.txt", "first\n");
    worktree.open_review();
    let own = format!(
        "{}\n{}/.git/worktrees/sk-101/index\n",
        worktree.directory.display(),
        main.directory.display()
    );
    assert_eq!(worktree.read_file("../seen"), own.repeat(2));
    assert_eq!(
        (
            environment.run_origin_git("diff --name-only main feature/sk-101"),
            main.get_checkout_state()
        ),
        ("a.txt".into(), before)
    );
}

#[test]
fn a_lock_of_another_process_is_avoided_or_reported_but_never_deleted() {
    let environment = TestEnvironment::new();
    let main = environment.get_agent();
    main.write_file(".git/config.lock", "");
    main.write_file(".git/index.lock", "");
    main.write_file(".git/FETCH_HEAD", "not ours\n");
    let config = main.read_file(".git/config");
    let worktree = environment.create_draft("a.txt");
    assert_eq!(
        (
            main.read_file(".git/config"),
            main.read_file(".git/FETCH_HEAD")
        ),
        (config, "not ours\n".into())
    );

    // Reading takes no lock and leaves the index alone, even where a plain status would refresh it.
    worktree.run_shell("touch -t 200001010000 README.md");
    let before = worktree.get_checkout_state();
    worktree.get_status();
    worktree.run_workflow("check").assert_success();
    assert_eq!(worktree.get_checkout_state(), before);

    let lock = ".git/worktrees/sk-101/index.lock";
    main.write_file(lock, "");
    environment.push_files("main", &[("news.txt", "news\n")]);
    worktree.get_status();
    assert!(
        worktree.run_workflow("sync").assert_failure("BUSY")["message"]
            .as_str()
            .unwrap()
            .contains(lock)
    );
    std::fs::remove_file(main.directory.join(lock)).unwrap();
    worktree.run_workflow("sync").assert_success();
    assert_eq!(
        (
            worktree.read_file("news.txt"),
            worktree.run_git("status --porcelain")
        ),
        ("news\n".into(), String::new())
    );
    assert!(
        main.directory.join(".git/config.lock").exists()
            && main.directory.join(".git/index.lock").exists()
    );
}

#[test]
fn starts_in_one_clone_share_it_while_a_set_up_runs() {
    let environment = TestEnvironment::new();
    // No set-up ends before all have begun, so none of them can be holding the repository.
    environment.push_policy("[worktree]\nsetup = 'mkdir -p ../in/$WORKFLOW_SLOT; until [ $(ls ../in | wc -l) -ge 6 ]; do sleep 0.2; done'\ntimeout = '2m'");
    let (agent, environment) = (&environment.get_agent(), &environment);
    let mut ids: Vec<String> = std::thread::scope(|scope| {
        scope.spawn(|| {
            (0..3).for_each(|index| {
                _ = environment.push_files("main", &[("news.txt", &index.to_string())])
            })
        });
        let start = |index: u32| {
            scope.spawn(move || agent.start_subtask(&format!("Change {}", index.min(5))))
        };
        (0..8)
            .map(start)
            .collect::<Vec<_>>()
            .into_iter()
            .map(|thread| thread.join().unwrap().get_subtask_id().into())
            .collect()
    });
    ids.sort();
    ids.dedup();
    assert_eq!(
        ids,
        ["sk-101", "sk-102", "sk-103", "sk-104", "sk-105", "sk-106"]
    );
}

#[test]
#[ignore = "needs ssh-keygen"]
fn needs_tools_nothing_waits_at_a_prompt_and_signing_is_never_dropped() {
    let environment = TestEnvironment::new();
    let (main, worktree) = (
        environment.get_agent(),
        environment.get_agent().start_subtask("A change"),
    );
    worktree.write_file("a.txt", "first\n");
    worktree.write_file("pr.md", "Why.\n");
    worktree.run_workflow("check").assert_success();
    // What the system does to a background process that reads the terminal.
    main.write_script(".git/hooks/pre-commit", "cat; kill -s TTIN 0");
    assert!(
        worktree.run_workflow(OPEN).assert_failure("HOOK_FAILED")["message"]
            .as_str()
            .unwrap()
            .contains("prompt")
    );
    main.write_script(
        ".git/hooks/pre-commit",
        "cat; git var GIT_EDITOR | grep -x :",
    );

    main.run_shell(
        "ssh-keygen -q -t ed25519 -a 1 -N locked-key -f ../key; git config gpg.format ssh",
    );
    main.run_shell("git config user.signingKey \"$PWD/../key\"; git config commit.gpgSign true");
    worktree.run_workflow(OPEN).assert_failure("COMMIT_FAILED");
    assert_eq!(
        environment.run_origin_git("for-each-ref refs/heads/feature"),
        ""
    );
    main.run_shell("ssh-keygen -q -p -P locked-key -N '' -f ../key");
    worktree.run_workflow(OPEN).assert_success();
    assert!(
        environment
            .run_origin_git("cat-file commit feature/sk-101")
            .contains("BEGIN SSH SIGNATURE")
    );
}

#[test]
fn a_signal_kills_a_check_with_its_descendants_but_nohup_is_respected() {
    let environment = TestEnvironment::new();
    let script = "sleep 100 & echo $! > ../new; mv ../new ../pid; wait";
    environment.push_policy(&format!("[[check]]\nname = 'slow'\nrun = '{script}'"));
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("a.txt", "first\n");
    let signalled = |signal| {
        worktree.run_shell("rm -f ../pid");
        let child = worktree
            .build_command("sh", "-c 'trap \"\" HUP; exec workflow check --json'")
            .spawn()
            .unwrap();
        wait_until(|| worktree.directory.with_file_name("pid").exists());
        kill_process(Pid::from_child(&child), signal).unwrap();
        child
    };
    for signal in [Signal::INT, Signal::TERM, Signal::KILL] {
        assert!(!signalled(signal).wait().unwrap().success());
        wait_until(|| !is_alive(&worktree, "../pid"));
    }
    let child = signalled(Signal::HUP);
    worktree.run_shell("kill $(cat ../pid)");
    let _ = CommandOutput::new("check", child.wait_with_output().unwrap()).assert_success();
}
