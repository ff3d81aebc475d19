//! A clone that an older binary left in any stage continues under the current binary.
//!
//! The first half of each test runs the executable in `UPGRADE_OLD_BINARY`, which `scripts/check-upgrade` builds from
//! the released version. Without that variable both halves run the current binary.

use std::os::unix::process::ExitStatusExt;

use serde_json::{Value, json};

use super::OPEN;
use crate::delivery::fixture::{DEPLOY, DeliveryFixture, PAST_TIMESTAMP, QUICK_DEPLOY, RELEASE};
use crate::support::environment::get_workflow_binary;
use crate::support::{TestEnvironment, TestUser};

const GOLDEN_POLICY: &str = include_str!("../../../testdata/format-1/records/policy.toml");
const GOLDEN_CHECK_CACHE_ENTRY: &str =
    include_str!("../../../testdata/format-1/records/receipt.json");

/// A change to a tracked file, and an untracked file.
const EDITS: [(&str, &str); 2] = [
    ("README.md", "an unpublished edit\n"),
    ("src/new.txt", "an unpublished file\n"),
];

fn use_old_binary(user: &TestUser) -> TestUser {
    match std::env::var_os("UPGRADE_OLD_BINARY") {
        Some(old_binary) => user.with_binary(old_binary),
        None => user.clone(),
    }
}

fn use_current_binary(user: &TestUser) -> TestUser {
    user.with_binary(get_workflow_binary())
}

fn create_environment(policy: &str) -> TestEnvironment {
    let environment = TestEnvironment::new();
    environment.set_option("auto-ci", "success");
    environment.push_policy(policy);
    environment
}

/// Starts a SubTask with the old binary, and adds the file `path`, whose content is `path`.
fn start_old_subtask(environment: &TestEnvironment, path: &str, flags: &str) -> TestUser {
    let worktree = use_old_binary(&environment.get_agent())
        .start_subtask_with_flags(&format!("Add {path}"), flags);
    worktree.write_file(path, path);
    worktree
}

fn write_edits(worktree: &TestUser) {
    for (path, content) in EDITS {
        worktree.write_file(path, content);
    }
}

/// Runs `gate ready` and `gate approve` as `reviewer`, and returns the SubTask's state.
fn approve_subtask(reviewer: &TestUser, worktree: &TestUser) -> Value {
    let subtask_id = worktree.get_subtask_id();
    reviewer
        .run_workflow(&format!("gate ready {subtask_id}"))
        .assert_success();
    let approval = reviewer.run_workflow(&format!("gate approve {subtask_id}"));
    approval.assert_success()["state"].take()
}

#[track_caller]
fn merge_subtask(reviewer: &TestUser, worktree: &TestUser) {
    assert_eq!(approve_subtask(reviewer, worktree), "MERGED");
}

#[track_caller]
fn assert_files_on_trunk(environment: &TestEnvironment, expected_files: &[(&str, &str)]) {
    for (path, expected_content) in expected_files {
        let content = environment.run_origin_git(&format!("show main:{path}"));
        assert_eq!(content, expected_content.trim_end(), "{path}");
    }
}

#[test]
fn unpublished_edits_are_merged() {
    let environment = create_environment("");
    let unpublished = start_old_subtask(&environment, "a.txt", "");
    let published = start_old_subtask(&environment, "b.txt", "");
    published.open_review();
    write_edits(&published);

    let published = use_current_binary(&published);
    assert_eq!(published.get_revision(), "rv-1");
    assert_eq!(published.update_review()["revision"], "rv-2");
    merge_subtask(&environment.get_human(), &published);
    let unpublished = use_current_binary(&unpublished);
    unpublished.run_workflow("sync").assert_success();
    unpublished.open_review();
    merge_subtask(&environment.get_human(), &unpublished);

    assert_files_on_trunk(&environment, &EDITS);
    assert_files_on_trunk(&environment, &[("a.txt", "a.txt"), ("b.txt", "b.txt")]);
    assert_eq!(
        environment
            .get_agent()
            .start_subtask("Next")
            .get_subtask_id(),
        "sk-103"
    );
}

#[test]
fn passed_check_is_not_run_again() {
    let environment = create_environment(GOLDEN_POLICY);
    let worktree = start_old_subtask(&environment, "a.txt", "");
    write_edits(&worktree);
    worktree.write_file("pr.md", "Why and how.\n");
    worktree.run_workflow("check").assert_success();
    let expected_next = worktree.get_status()["next"].take();

    let cache_entry_path = ".git/workflow/subtasks/sk-101/receipt.json";
    let cache_entry: Value = environment
        .get_agent()
        .read_file(cache_entry_path)
        .parse()
        .unwrap();
    let golden_cache_entry: Value = GOLDEN_CHECK_CACHE_ENTRY.parse().unwrap();
    assert_eq!(cache_entry["policy"], golden_cache_entry["policy"]);
    assert_eq!(cache_entry["passed"], golden_cache_entry["passed"]);

    let worktree = use_current_binary(&worktree);
    // The current guards have to see the change before it is published.
    worktree.run_workflow("check").assert_success();
    assert_eq!(worktree.get_status()["next"], expected_next);
    worktree.run_workflow(OPEN).assert_success();
    worktree.run_workflow("check").assert_success();
    let check_runs = environment
        .get_agent()
        .with_directory(&environment.directory)
        .read_file("check-runs");
    assert_eq!(check_runs, "unit\ndefaults\n", "a check ran twice");
    merge_subtask(&environment.get_human(), &worktree);
    assert_files_on_trunk(&environment, &EDITS);
}

/// Returns a published SubTask with unpublished edits, whose `sync` stopped at a conflict in `a.txt`.
fn create_old_conflict(environment: &TestEnvironment) -> TestUser {
    let worktree = start_old_subtask(environment, "a.txt", "");
    worktree.open_review();
    write_edits(&worktree);
    environment.push_files("main", &[("a.txt", "trunk\n"), ("trunk.txt", "trunk\n")]);
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    use_current_binary(&worktree)
}

fn resolve_conflict_and_merge(environment: &TestEnvironment, worktree: &TestUser) {
    let failure = worktree
        .run_workflow("check")
        .assert_failure("SYNC_CONFLICT");
    assert_eq!(failure["conflicts"][0]["path"], "a.txt");
    worktree.write_file("a.txt", "resolved\n");
    worktree.run_workflow("sync").assert_success();
    worktree.update_review();
    merge_subtask(&environment.get_human(), worktree);
    assert_files_on_trunk(environment, &EDITS);
    assert_files_on_trunk(
        environment,
        &[("a.txt", "resolved"), ("trunk.txt", "trunk")],
    );
}

#[test]
fn conflict_is_resolved() {
    let environment = create_environment("");
    let worktree = create_old_conflict(&environment);
    resolve_conflict_and_merge(&environment, &worktree);
}

#[test]
fn conflict_is_aborted() {
    let environment = create_environment("");
    let worktree = create_old_conflict(&environment);
    worktree.run_workflow("sync --abort").assert_success();
    assert_eq!(worktree.read_file("a.txt"), "a.txt");
    assert!(!worktree.directory.join("trunk.txt").exists());
    worktree
        .run_workflow("sync")
        .assert_failure("SYNC_CONFLICT");
    resolve_conflict_and_merge(&environment, &worktree);
}

/// Replaces git on PATH. It evaluates `ON_CHECKOUT` and `ON_PUSH` in place of those two calls, which the released
/// version makes concurrently.
const GIT_WRAPPER: &str = r#"PATH=$REAL_PATH
# Waits for the file $1 for at most $2 tenths of a second.
wait_for_file() {
    for _ in $(seq "$2"); do
        [ ! -e "$HOME/$1" ] || return 0
        sleep 0.1
    done
    return 1
}
kill_workflow() {
    kill -s KILL "$PPID"
}
case " $* " in
*" read-tree -m -u "* | *" checkout-index --prefix "*) touch "$HOME/checkout-started"; eval "$ON_CHECKOUT" ;;
*" push "*) eval "$ON_PUSH" ;;
*) exec git "$@" ;;
esac"#;

/// Kills the old binary's `sync` through `GIT_WRAPPER`, then finishes and merges the SubTask with the current binary.
fn assert_interrupted_sync_recovers(on_checkout: &str, on_push: &str) {
    // The wrapper must not intercept the checkout of a spare worktree.
    let environment = create_environment("[worktree]\nspare = false\n");
    environment.push_files("main", &[("shared.txt", "first version\n")]);
    let worktree = start_old_subtask(&environment, "a.txt", "");
    worktree.open_review();
    write_edits(&worktree);
    let trunk_files = [("shared.txt", "second version\n"), ("trunk.txt", "trunk\n")];
    environment.push_files("main", &trunk_files);

    let home = environment
        .get_agent()
        .with_directory(&environment.directory);
    home.write_script("wrappers/git", GIT_WRAPPER);
    let real_path = worktree.get_path_variable();
    let wrapper_path = format!("{}/wrappers:{real_path}", environment.directory.display());
    // Every descendant inherits descriptor 9, so `output` returns only after the orphaned git processes have exited.
    let output = worktree
        .build_command("sh", r#"-c 'exec "$0" sync --json 9>&2'"#)
        .arg(worktree.build_workflow_command("").get_program())
        .env("PATH", wrapper_path)
        .env("REAL_PATH", real_path)
        .env("ON_CHECKOUT", on_checkout)
        .env("ON_PUSH", on_push)
        .output()
        .unwrap();
    assert_eq!(output.status.signal(), Some(9), "{output:?}");
    let record_text = worktree.run_git("log -1 --format=%B refs/workflow/local/workspaces/sk-101");
    let record: Value = record_text.parse().unwrap();
    let has_checkout_started = environment.directory.join("checkout-started").exists();
    assert_eq!(record["journal"].is_object(), has_checkout_started);

    let worktree = use_current_binary(&worktree);
    worktree.write_file("later.txt", "an edit after the crash\n");
    worktree.run_workflow("sync").assert_success();
    worktree.update_review();
    merge_subtask(&environment.get_human(), &worktree);
    assert_files_on_trunk(&environment, &EDITS);
    assert_files_on_trunk(&environment, &trunk_files);
    assert_files_on_trunk(
        &environment,
        &[("a.txt", "a.txt"), ("later.txt", "an edit after the crash")],
    );
}

const COMPLETE_PUSH: &str = r#"git "$@" && touch "$HOME/pushed""#;

#[test]
fn sync_killed_after_push_and_before_checkout_is_finished() {
    assert_interrupted_sync_recovers("wait_for_file pushed 600; kill_workflow", COMPLETE_PUSH);
}

#[test]
fn sync_killed_after_push_and_checkout_is_finished() {
    assert_interrupted_sync_recovers(
        r#"git "$@"; wait_for_file pushed 600; kill_workflow"#,
        COMPLETE_PUSH,
    );
}

/// The released version has rewritten the files by then. A version that pushes first is killed with them unchanged.
#[test]
fn sync_killed_before_push_is_finished() {
    assert_interrupted_sync_recovers(
        r#"git "$@"; touch "$HOME/checked-out"; kill_workflow"#,
        "wait_for_file checkout-started 20 && wait_for_file checked-out 600; kill_workflow",
    );
}

#[test]
fn approved_stack_is_merged_without_another_approval() {
    let environment = create_environment("");
    let parent = start_old_subtask(&environment, "a.txt", "");
    parent.open_review();
    let child = start_old_subtask(&environment, "b.txt", "--requires sk-101");
    child.open_review();
    let old_reviewer = use_old_binary(&environment.get_human());
    old_reviewer
        .run_workflow("gate ready sk-101")
        .assert_success();
    // The pending CI run blocks the merge.
    environment.report_ci(&parent, "pending");
    old_reviewer
        .run_workflow("gate approve sk-101")
        .assert_success();
    approve_subtask(&old_reviewer, &child);
    write_edits(&child);
    assert!(!environment.is_on_trunk("a.txt"));

    environment.report_ci(&parent, "success");
    // The first pass merges the parent and restacks the child, whose CI result the second pass reads.
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    environment
        .get_agent()
        .run_workflow("admin advance")
        .assert_success();
    assert_files_on_trunk(&environment, &[("a.txt", "a.txt"), ("b.txt", "b.txt")]);
    assert!(!parent.directory.exists());
    for (path, expected_content) in EDITS {
        assert_eq!(child.read_file(path), expected_content);
    }
}

/// Merges one SubTask and runs `admin advance`, both with the old binary. Returns the commit on trunk.
fn start_old_deploy(fixture: &DeliveryFixture) -> String {
    let worktree = start_old_subtask(fixture, "a.txt", "");
    worktree.open_review();
    merge_subtask(&use_old_binary(&fixture.get_human()), &worktree);
    let old_runner = use_old_binary(&fixture.get_runner());
    old_runner.run_workflow("admin advance").assert_success();
    fixture.run_origin_git("rev-parse main")
}

#[test]
fn canary_reaches_production() {
    let fixture = DeliveryFixture::new(&format!("{DEPLOY}bake = '1h'"));
    let commit = start_old_deploy(&fixture);
    assert_eq!(fixture.take_steps(), ["validate", "deploy 10"]);

    assert_eq!(fixture.advance_deployment(), "CANARY");
    assert!(fixture.take_steps().is_empty(), "the bake time was ignored");
    for expected_steps in [&["verify 10", "deploy 100"][..], &["verify 100"]] {
        fixture.forge_delivery_record(|record| record["deploy"]["due"] = json!(PAST_TIMESTAMP));
        fixture.run_advance();
        assert_eq!(fixture.take_steps(), expected_steps);
    }
    assert_eq!(
        fixture.get_task_status()["deployment"]["state"],
        "PRODUCTION"
    );
    let [(deployed_commit, statuses)] = fixture.list_deployments().try_into().unwrap();
    assert_eq!(deployed_commit, commit);
    assert!(statuses.ends_with("in_progress success"), "{statuses}");
    assert_files_on_trunk(&fixture, &[("a.txt", "a.txt")]);
}

#[test]
fn release_reaches_all_users_without_another_approval() {
    let fixture = DeliveryFixture::new(&format!("{QUICK_DEPLOY}{RELEASE}bake = '1h'"));
    start_old_deploy(&fixture);
    let old_reviewer = use_old_binary(&fixture.get_human());
    old_reviewer
        .run_workflow("gate release TASK-42")
        .assert_success();
    let old_runner = use_old_binary(&fixture.get_runner());
    old_runner.run_workflow("admin advance").assert_success();
    assert_eq!(fixture.take_steps().last().unwrap(), "expose 50");

    fixture.run_advance();
    assert_eq!(fixture.get_task_status()["release"]["state"], "ROLLING_OUT");
    assert!(fixture.take_steps().is_empty(), "the bake time was ignored");
    for expected_steps in [&["verify 50", "expose 100"][..], &["verify 100"]] {
        fixture.forge_delivery_record(|record| {
            record["releases"]["TASK-42"]["due"] = json!(PAST_TIMESTAMP)
        });
        fixture.run_advance();
        assert_eq!(fixture.take_steps(), expected_steps);
    }
    assert_eq!(fixture.get_task_status()["release"]["state"], "RELEASED");
    assert_files_on_trunk(&fixture, &[("a.txt", "a.txt")]);
}
