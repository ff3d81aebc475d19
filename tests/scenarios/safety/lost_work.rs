//! No command deletes or overwrites work that has no other copy.

mod conflicts;
mod local_state;
mod submodules;

use std::fs::File;
use std::io::Write;
use std::process::Stdio;

use serde_json::Value;

use crate::support::{TestEnvironment, TestUser, assert_contains, wait_until};

const KEPT_DIRECTORY: &str = "../repo.worktrees/.kept/sk-101";

/// Returns a user whose `workflow` runs `script` in `worktree` once, before the first git command
/// that contains `git_arguments`.
fn inject_before_git_command(
    environment: &TestEnvironment,
    worktree: &TestUser,
    git_arguments: &str,
    script: &str,
) -> TestUser {
    let real_path = worktree.get_path_variable();
    let wrapper = format!(
        r#"export PATH='{real_path}'
case "$*" in *'{git_arguments}'*)
    if mkdir "$0.ran" 2>/dev/null; then
        (unset GIT_INDEX_FILE; cd '{}'; {script}) </dev/null >&2
    fi ;;
esac
exec git "$@""#,
        worktree.directory.display()
    );
    let wrapper_directory = environment.directory.join("wrappers");
    let _ = std::fs::remove_dir(wrapper_directory.join("git.ran"));
    worktree.write_script(wrapper_directory.join("git").to_str().unwrap(), &wrapper);
    let path = format!("{}:{real_path}", wrapper_directory.display());
    worktree.with_env("PATH", &path)
}

/// Returns the name of the latest snapshot that has `reason`.
fn find_snapshot(user: &TestUser, reason: &str) -> String {
    let result = user.run_workflow("admin restore").assert_success();
    let snapshots = result["snapshots"].as_array().unwrap();
    let snapshot = snapshots.iter().rfind(|item| item["reason"] == reason);
    snapshot.expect(reason)["snapshot"]
        .as_str()
        .unwrap()
        .to_owned()
}

fn advance_queue(environment: &TestEnvironment) -> Value {
    let agent = environment.get_agent();
    agent.run_workflow("admin advance").assert_success()
}

/// Adds a submodule at each of `paths` to trunk. Returns the clone that did so.
fn push_submodules(environment: &TestEnvironment, paths: &str) -> TestUser {
    let maintainer = environment.get_user_in_clone("human", "maintainer");
    maintainer.run_shell(&format!(
        "git config --global protocol.file.allow always
        git init -q ../library
        (cd ../library; echo one > library.txt; git add .; git commit -qm One)
        for path in {paths}; do git submodule -q add \"$PWD/../library\" $path; done
        git commit -qm 'Add submodules'
        git push -q origin HEAD:main"
    ));
    maintainer
}

#[test]
fn every_kind_of_write_during_a_sync_is_saved_in_a_snapshot() {
    let environment = TestEnvironment::new();
    let old_text = "a\nb\nc\nd\n";
    let paths = ["appended.txt", "renamed.txt", "unedited.txt"];
    environment.push_files("main", &paths.map(|path| (path, old_text)));
    let worktree = environment.get_agent().start_subtask("A change");
    environment.push_files("main", &paths.map(|path| (path, "A\nb\nc\nd\n")));
    environment.push_files("main", &[("created.txt", "trunk\n")]);

    let script = "echo edit >> appended.txt; echo local > created.txt
        (cat renamed.txt; echo edit) > temporary; mv temporary renamed.txt";
    let result =
        inject_before_git_command(&environment, &worktree, "checkout-index", script).run_sync();

    let snapshot = find_snapshot(&worktree, "interrupted");
    assert_contains(&result, "appended.txt, created.txt, renamed.txt.");
    assert_contains(&result, &snapshot);
    let read_saved_file = |path| worktree.run_git(&format!("show {snapshot}:{path}"));
    assert_eq!(read_saved_file("appended.txt"), "a\nb\nc\nd\nedit");
    assert_eq!(read_saved_file("renamed.txt"), "a\nb\nc\nd\nedit");
    assert_eq!(read_saved_file("created.txt"), "local");
    assert_eq!(worktree.run_git("status --porcelain --ignored"), "");
    assert_eq!(worktree.run_git("diff-files --name-only"), "");
}

#[test]
fn an_edit_and_a_commit_during_a_killed_sync_are_saved_by_the_recovery() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[("news.txt", "old\n")]);
    let worktree = environment.get_agent().start_subtask("A change");
    let trunk_files = [(".gitattributes", "*.txt text\n"), ("news.txt", "new\n")];
    environment.push_files("main", &trunk_files);

    // `.gitattributes` is installed first, so the edit is displaced by the time of the refresh.
    let script = "echo edit >> news.txt";
    worktree.write_script("../../edit", &format!("{script}; cat"));
    worktree.run_shell(
        "echo 'news.txt filter=edit' > \"$(git rev-parse --git-path info/attributes)\"
        git config filter.edit.smudge ../../edit",
    );
    let kill_script = "kill -s KILL $PPID $$";
    let user = inject_before_git_command(&environment, &worktree, "--refresh", kill_script);
    assert!(!user.run_workflow_raw("sync").status.success());
    worktree.run_git("commit -q --allow-empty -m Manual");

    worktree.run_sync();
    let snapshot = find_snapshot(&worktree, "interrupted");
    let saved_text = worktree.run_git(&format!("show {snapshot}:news.txt"));
    assert_eq!(saved_text, "old\nedit");
    let snapshot = find_snapshot(&worktree, "commits");
    let saved_subject = worktree.run_git(&format!("log -1 --format=%s {snapshot}^"));
    assert_eq!(saved_subject, "Manual");
    assert_eq!(worktree.run_git("status --porcelain --ignored"), "");
}

#[test]
fn a_git_command_during_a_sync_or_a_background_refresh_is_not_undone() {
    let environment = TestEnvironment::new();
    environment.push_files("main", &[(".gitignore", "*.pem\n"), ("news.txt", "old\n")]);
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.run_shell("echo a > a.pem; echo b > b.pem; echo new > new.txt");

    inject_before_git_command(&environment, &worktree, "--refresh", "git add -f a.pem")
        .run_workflow("admin spare --after sk-101")
        .assert_success();
    assert_eq!(worktree.run_git("ls-files *.pem"), "a.pem");

    environment.push_files("main", &[("news.txt", "new\n"), ("added.txt", "added\n")]);
    let script = "git add -f b.pem; git update-index --assume-unchanged .gitignore";
    inject_before_git_command(&environment, &worktree, "checkout-index", script).run_sync();
    assert_eq!(
        worktree.run_git("status --porcelain"),
        "A  a.pem\nA  b.pem\n?? new.txt"
    );
    assert_eq!(worktree.run_git("ls-files -v .gitignore"), "h .gitignore");
}

#[test]
fn a_commit_during_a_publish_gives_busy_and_the_retry_succeeds() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("policy.txt");
    worktree.write_file("policy.txt", "second\n");
    worktree.run_workflow("check").assert_success();
    let command_line = format!("review update --revision {}", worktree.get_revision());

    let script = "git commit -q --allow-empty -m Manual";
    let failure = inject_before_git_command(&environment, &worktree, " push ", script)
        .run_workflow(&command_line)
        .assert_failure("BUSY");
    assert_contains(&failure, "refs/heads/feature/sk-101");
    assert_eq!(worktree.run_git("log -1 --format=%s"), "Manual");

    worktree.run_workflow(&command_line).assert_success();
    let published_text = environment.run_origin_git("show feature/sk-101:policy.txt");
    assert_eq!(published_text, "second");
    assert_eq!(worktree.read_file("policy.txt"), "second\n");
}

#[test]
fn a_directory_is_deleted_as_a_cache_only_with_evidence() {
    let environment = TestEnvironment::with_auto_ci();
    let ignore_rules = "target\nnode_modules\nvenv\n__pycache__\noutput\n";
    let trunk_files = [
        (".gitignore", ignore_rules),
        ("web/package.json", "{}\n"),
        ("crate/Cargo.toml", "\n"),
        ("tracked/file.txt", "\n"),
    ];
    environment.push_files("main", &trunk_files);
    let worktree = environment.create_draft("policy.txt");
    let cache_paths = [
        "web/node_modules/a/index.js",
        "crate/target/debug/program",
        "a/__pycache__/module.pyc",
        "a/venv/pyvenv.cfg",
        "a/venv/bin/python",
        "a/output/object.o",
    ];
    let source_paths = [
        "b/__pycache__/notes.py",
        "b/node_modules/local.js",
        "b/output/CACHEDIR.TAG",
        "b/target/aim.py",
        "b/venv/main.py",
        "b/venv/pyvenv.cfg",
        // Git does not report a repository in a tracked directory.
        "tracked/.git/HEAD",
        "web/node_modules/@scope/patched/.git/HEAD",
        "web/node_modules/a/node_modules/@scope/deep/.git/HEAD",
        "web/node_modules/a/node_modules/@scope/deep/nested/.git/HEAD",
    ];
    for path in cache_paths.iter().chain(&source_paths) {
        worktree.write_file(path, "content\n");
    }
    let tag = "Signature: 8a477f597d28d172789f06886806bc55\n";
    worktree.write_file("a/output/CACHEDIR.TAG", tag);
    environment.land_from_other_clone(&worktree);

    advance_queue(&environment);
    assert!(!worktree.directory.exists());
    let kept = environment.get_agent().with_directory(KEPT_DIRECTORY);
    let kept_paths = kept.run_shell("find * -type f | LC_ALL=C sort");
    assert_eq!(kept_paths, source_paths.join("\n"));
}

#[test]
fn a_worktree_that_contains_another_is_kept_until_that_is_removed() {
    let environment = TestEnvironment::new();
    let files = [(".gitignore", "node_modules\n"), ("package.json", "{}\n")];
    environment.push_files("main", &files);
    let worktree = environment.create_draft("a.txt");
    worktree.run_git("worktree add -q node_modules/nested -b mine");
    worktree.write_file("node_modules/nested/edit.txt", "unsaved\n");
    environment.squash_on_github(&worktree);
    assert_contains(&advance_queue(&environment), "node_modules/nested");
    assert!(worktree.has_file("node_modules/nested/edit.txt"));

    worktree.run_git("worktree remove --force node_modules/nested");
    advance_queue(&environment);
    assert!(!worktree.directory.exists());
}

#[test]
fn a_worktree_with_a_directory_that_cannot_be_scanned_is_kept() {
    let environment = TestEnvironment::with_auto_ci();
    let worktree = environment.create_draft("policy.txt");
    environment.land_from_other_clone(&worktree);
    // Unlike a missing permission, a path longer than PATH_MAX also stops root.
    let name = "a".repeat(210);
    worktree.run_shell(&format!(
        "mkdir deep; echo source > deep/source.txt
        for depth in $(seq 25); do mkdir outer; mv deep outer/{name}; mv outer deep; done"
    ));

    assert_contains(&advance_queue(&environment), "cannot be read");
    assert_eq!(worktree.run_shell("find deep -type f | wc -l").trim(), "1");
    worktree.run_shell("rm -r deep");
    advance_queue(&environment);
    assert!(!worktree.directory.exists());
}

#[test]
fn a_discard_completes_a_sync_that_was_killed_during_its_prompt() {
    let environment = TestEnvironment::new();
    let worktree = environment.get_agent().start_subtask("A change");
    worktree.write_file("policy.txt", "draft\n");
    environment.push_files("main", &[("news.txt", "news\n")]);
    let human = environment.get_human();
    let mut discard = human
        .build_workflow_command("admin discard sk-101 --json")
        .stdin(Stdio::piped())
        .stdout(File::create(environment.directory.join("output")).unwrap())
        .stderr(File::create(environment.directory.join("prompt")).unwrap())
        .spawn()
        .unwrap();
    wait_until(|| {
        human
            .run_shell("cat ../output ../prompt")
            .contains("A change")
    });

    let kill_script = "kill -s KILL $PPID $$";
    let user = inject_before_git_command(&environment, &worktree, "checkout-index", kill_script);
    assert!(!user.run_workflow_raw("sync").status.success());
    discard.stdin.take().unwrap().write_all(b"y\n").unwrap();
    assert!(discard.wait().unwrap().success());

    // Without the recovery, the snapshot would delete the file that its base has.
    let snapshot = find_snapshot(&human, "discard");
    let changes = human.run_git(&format!("diff --name-status {snapshot}^ {snapshot}"));
    assert_eq!(changes, "A\tpolicy.txt");
    assert_eq!(human.run_git(&format!("show {snapshot}:news.txt")), "news");
}

/// Merges the published change of `worktree`, and returns the result that reports its removal.
fn merge_and_remove(environment: &TestEnvironment, worktree: &TestUser) -> Value {
    environment.squash_on_github(worktree);
    let result = advance_queue(environment);
    assert!(!worktree.directory.exists(), "{result}");
    result
}

#[test]
fn content_that_only_the_index_has_survives_a_sync_and_a_removal() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    let worktree = environment.create_draft("a.txt");
    worktree.run_shell("echo staged > a.txt; git add a.txt; echo first > a.txt");
    environment.push_files("main", &[("news.txt", "news\n")]);
    let result = worktree.run_sync();
    let sync_snapshot = find_snapshot(&agent, "index");
    assert_contains(&result, &sync_snapshot);
    assert_eq!(worktree.read_file("a.txt"), "first\n");

    worktree.run_shell("echo deleted > b.txt; git add b.txt; rm b.txt");
    let result = merge_and_remove(&environment, &worktree);
    let removal_snapshot = find_snapshot(&agent, "index");
    assert_contains(&result, &removal_snapshot);
    assert_eq!(
        agent.run_git(&format!("show {removal_snapshot}:b.txt")),
        "deleted"
    );
    assert_eq!(
        agent.run_git(&format!("show {sync_snapshot}:a.txt")),
        "staged"
    );
    assert_contains(
        &agent.run_workflow("admin restore").assert_success(),
        &sync_snapshot,
    );
}

#[test]
fn commits_that_only_the_reflog_reaches_survive_a_removal() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    let ordinary_worktree = environment.create_draft("a.txt");
    environment.push_files("main", &[("news.txt", "news\n")]);
    ordinary_worktree.run_sync();
    merge_and_remove(&environment, &ordinary_worktree);
    assert_eq!(
        agent.run_git("for-each-ref refs/workflow/local/snapshots"),
        ""
    );

    let worktree = environment.create_draft("b.txt");
    worktree.run_shell(
        "for name in one two; do
            git checkout -q --detach; echo $name > $name; git add $name; git commit -qm Detached-$name
            git checkout -q -
        done",
    );
    let result = merge_and_remove(&environment, &worktree);
    let snapshot = find_snapshot(&agent, "reflog");
    assert_contains(&result, &snapshot);
    let subjects = agent.run_git(&format!("log --format=%s --grep=Detached {snapshot}"));
    assert_eq!(subjects.lines().count(), 2, "{subjects}");
}

#[test]
fn content_that_a_clean_filter_removes_survives_a_sync_and_a_removal() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    agent.run_shell("git config filter.strip.clean 'sed /^OUT/d'");
    let attributes = (".gitattributes", "*.nb filter=strip\n");
    environment.push_files(
        "main",
        &[attributes, ("a.nb", "a\nb\nc\n"), ("plain.nb", "a\n")],
    );
    let worktree = agent.start_subtask("A change");
    worktree.write_file("a.nb", "a\nb\nc\nmine\nOUT one\n");
    environment.push_files("main", &[("a.nb", "A\nb\nc\n"), ("plain.nb", "A\n")]);
    assert_contains(&worktree.run_sync(), "out of git: a.nb.");

    worktree.run_shell("echo OUT two >> a.nb");
    worktree.open_review();
    assert_contains(
        &merge_and_remove(&environment, &worktree),
        "out of git: a.nb.",
    );
    let read_kept_file = |name| agent.read_file(&format!("{KEPT_DIRECTORY}/{name}"));
    assert_eq!(read_kept_file("a.nb"), "a\nb\nc\nmine\nOUT one\n");
    assert_eq!(read_kept_file("a.nb~"), "A\nb\nc\nmine\nOUT two\n");
}

#[test]
fn published_edits_that_a_force_push_drops_are_reported_and_saved() {
    let environment = TestEnvironment::new();
    let worktree = environment.create_draft("a.txt");
    let branch = worktree.get_branch();
    let teammate = environment.get_user_in_clone("human", "teammate");
    teammate.run_shell(&format!(
        "git fetch -q origin {branch}; git checkout -q FETCH_HEAD"
    ));
    worktree.write_file("b.txt", "second\n");
    worktree.update_review();
    teammate.run_shell(&format!(
        "echo other > c.txt; git add c.txt; git commit -qm Other
        git push -qf origin HEAD:refs/heads/{branch}"
    ));

    let result = worktree.run_sync();
    let snapshot = find_snapshot(&worktree, "commits");
    assert_contains(&result, "was rewritten");
    assert_contains(&result, &snapshot);
    assert_eq!(
        worktree.run_git(&format!("show {snapshot}:b.txt")),
        "second"
    );
}
