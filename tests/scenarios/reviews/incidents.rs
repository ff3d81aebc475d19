//! `gate freeze`, `gate approve --first` and `start --revert`.

use serde_json::{Value, json};

use super::{create_approved_pull_request, create_ready_pull_request, run_advance};
use crate::support::{
    TestEnvironment, TestUser, as_array, as_str, assert_contains, get_worktree_path,
};

/// Runs the entry of `next` in `result` that starts with `prefix`.
fn run_next(user: &TestUser, result: &Value, prefix: &str) -> Value {
    let mut commands = as_array(&result["next"])
        .iter()
        .map(|action| as_str(action.get("command").unwrap_or(action)));
    let command = commands.find(|command| command.starts_with(prefix));
    let command = command.unwrap_or_else(|| panic!("no `{prefix}` in {result:#}"));
    user.run_workflow(command).assert_success()
}

fn get_blockers(worktree: &TestUser) -> Value {
    worktree.get_status()["blocked_by"].take()
}

#[test]
fn freeze_revert_and_lift_follow_from_next() {
    let environment = TestEnvironment::with_auto_ci();
    let (person, agent) = (environment.get_human(), environment.get_agent());
    let faulty = agent
        .run_workflow("start --task 1 --type feature --title '결제 cache'")
        .assert_success();
    let faulty = agent.with_directory(get_worktree_path(&faulty));
    faulty.write_file("faulty.txt", "faulty\n");
    faulty.open_review();
    environment.land_from_other_clone(&faulty);
    let cancellation = json!({ "state": "closed", "state_reason": "not_planned" });
    person.call_api("PATCH", "issues/1", cancellation);
    let (waiting, _) = create_approved_pull_request(&environment, "waiting.txt", None);

    let frozen = person
        .run_workflow("gate freeze --reason '결제 오류 @all $(id)'")
        .assert_success();
    assert_eq!(frozen["freeze"]["reason"], "결제 오류 @all $(id)");
    let repeated = person.run_workflow("gate freeze").assert_success();
    assert_eq!(repeated["freeze"], frozen["freeze"]);
    run_advance(&environment.get_user_in_clone("runner", "runner"));
    waiting.run_sync();
    assert_eq!(get_blockers(&waiting), json!(["frozen"]));

    let started = run_next(&agent, &frozen, "start --revert sk-101");
    assert_eq!(started["task"], "1");
    let revert = agent.with_directory(get_worktree_path(&started));
    assert!(!revert.has_file("faulty.txt"));
    let repeated = run_next(&agent, &frozen, "start --revert");
    assert_eq!(repeated["subtask"], started["subtask"]);
    let checked = run_next(&revert, &started, "check");
    revert.write_file("pr.md", "It breaks payments.");
    run_next(&revert, &checked, "review open");
    let overview = person.run_workflow("status --all").assert_success();
    assert_eq!(overview["freeze"], frozen["freeze"]);
    let ready = run_next(&person, &overview, "gate ready");
    let approved = run_next(&person, &ready, "gate approve sk-103 --first");
    assert_eq!(approved["state"], "MERGED");
    assert!(!environment.is_on_trunk("faulty.txt"));
    assert!(!environment.is_on_trunk("waiting.txt"));
    let original = person.run_workflow("status --subtask sk-101");
    assert_eq!(original.assert_success()["reverted_by"], "sk-103");
    agent
        .run_workflow("start --revert sk-101")
        .assert_failure("EMPTY_CHANGE");

    let lifted = run_next(&person, &approved, "gate freeze --lift");
    assert_eq!(lifted["frozen"], false);
    run_next(&person, &lifted, "admin advance");
    run_advance(&person);
    assert!(environment.is_on_trunk("waiting.txt"));
}

#[test]
fn only_a_person_freezes_lifts_or_goes_first() {
    let environment = TestEnvironment::with_auto_ci();
    environment.push_policy("agents = ['machine']\n");
    let (worktree, page) = create_approved_pull_request(&environment, "a.txt", None);
    let [agent, machine, reader] =
        ["agent", "machine", "reader"].map(|name| environment.get_user(name));
    for command in ["freeze", "freeze --lift", "approve sk-101 --first"] {
        for user in [&agent, &machine] {
            user.with_terminal_input("y")
                .without_env("WORKFLOW_AGENT")
                .run_workflow(&format!("gate {command}"))
                .assert_failure("HUMAN_REQUIRED");
        }
    }
    let title = json!({ "title": "[workflow:freeze] unauthorized" });
    for user in [&agent, &machine, &reader] {
        user.call_api("POST", "issues", title.clone());
    }
    agent.call_api("PATCH", "issues/1", title);
    assert_eq!(get_blockers(&worktree), json!([]));

    let person = environment.get_human();
    let number = person.run_workflow("gate freeze").assert_success()["freeze"]["issue"].take();
    let issue = format!("issues/{number}");
    let lift = json!({ "body": format!("<!-- workflow:lift {{\"issue\":{number}}} -->") });
    for user in [&agent, &machine, &reader] {
        user.call_api("POST", &format!("{issue}/comments"), lift.clone());
    }
    let comment = person.call_api(
        "POST",
        &format!("{issue}/comments"),
        json!({ "body": "Hm" }),
    );
    agent.call_api("PATCH", &format!("issues/comments/{}", comment["id"]), lift);
    let edit = json!({ "title": "Nothing", "body": "Nothing", "state": "closed" });
    agent.call_api("PATCH", &issue, edit);
    agent.call_api(
        "DELETE",
        &format!("{issue}/labels/workflow:freeze"),
        Value::Null,
    );
    let marker = json!({
        "pull": page.number,
        "parent": "main",
        "base": environment.run_origin_git("rev-parse main"),
        "head": worktree.run_git("rev-parse HEAD"),
        "risk": "normal",
        "first": true,
    });
    let first_approval = format!("<!-- workflow:approval {marker} -->");
    page.with_user(agent.clone())
        .submit_review("COMMENT", &first_approval);
    page.with_user(machine)
        .submit_review("APPROVE", &first_approval);
    run_advance(&environment.get_user_in_clone("runner", "runner"));
    assert_eq!(get_blockers(&worktree), json!(["frozen"]));

    for _ in 0..25 {
        agent.call_api("POST", "issues", json!({ "title": "Unrelated" }));
    }
    assert_eq!(get_blockers(&worktree), json!(["frozen"]));
    let reviewer = environment.get_user("reviewer").with_terminal_input("y");
    reviewer.run_workflow("gate freeze --lift").assert_success();
    assert_eq!(get_blockers(&worktree), json!([]));
}

#[test]
fn unreadable_freeze_blocks_and_disabled_issues_are_refused() {
    let environment = TestEnvironment::with_auto_ci();
    let (worktree, _) = create_approved_pull_request(&environment, "a.txt", None);
    environment.run_sandbox("fault", &["partial", "--field", "issues", "--times", "99"]);
    let person = environment.get_human();
    run_advance(&person);
    assert_eq!(get_blockers(&worktree), json!(["freeze_unknown"]));
    environment.run_sandbox("fault", &["clear"]);

    environment.set_option("issues-disabled", "on");
    let error = person
        .run_workflow("gate freeze")
        .assert_failure("STATE_CONFLICT");
    assert_contains(&error["message"], "Issues disabled");
    assert_eq!(run_advance(&person)[0], "merged sk-101");
}

#[test]
fn freeze_empties_the_merge_queue_of_github_and_keeps_approvals() {
    let environment = TestEnvironment::with_flags(&["--merge-queue"]);
    let (worktree, _) = create_approved_pull_request(&environment, "a.txt", None);
    environment.report_ci(&worktree, "success");
    let person = environment.get_human();
    assert_eq!(run_advance(&person), ["queued sk-101"]);
    let frozen = person.run_workflow("gate freeze").assert_success();
    assert_eq!(frozen["actions"][0]["action"], "dequeued");
    assert_eq!(get_blockers(&worktree), json!(["frozen"]));
    person.run_workflow("gate freeze --lift").assert_success();
    assert_eq!(run_advance(&person), ["queued sk-101"]);
}

#[test]
fn first_change_is_merged_ahead_of_one_that_waits_for_ci() {
    let environment = TestEnvironment::new();
    let (earlier, _) = create_approved_pull_request(&environment, "earlier.txt", None);
    let (urgent, _) = create_ready_pull_request(&environment, "urgent.txt", None);
    let person = environment.get_human();
    person.run_workflow("gate approve sk-102").assert_success();
    person
        .run_workflow("gate approve sk-102 --first")
        .assert_success();
    assert_eq!(urgent.get_status()["approval"]["first"], true);
    environment.report_ci(&earlier, "success");
    environment.report_ci(&urgent, "success");
    assert_eq!(run_advance(&person)[0], "merged sk-102");
}

#[test]
fn revert_of_a_commit_conflicts_like_a_sync_and_bad_targets_change_nothing() {
    let environment = TestEnvironment::new();
    let agent = environment.get_agent();
    let root = environment.run_origin_git("rev-list --max-parents=0 main");
    environment.push_files("main", &[("값.txt", "1\n")]);
    let commit = environment.push_files("main", &[("값.txt", "2\n")]);
    environment.push_files("main", &[("값.txt", "3\n")]);
    let draft = environment.create_draft("a.txt");
    let unmerged_commit = draft.run_git("rev-parse HEAD");
    let expected_state = environment.get_remote_state();
    for target in ["sk-101", "main~1", "0123456789", &root, &unmerged_commit] {
        agent
            .run_workflow(&format!("start --revert {target}"))
            .assert_failure("INVALID_ARGUMENT");
    }
    assert_eq!(environment.get_remote_state(), expected_state);

    let error = agent
        .run_workflow(&format!("start --revert {}", &commit[..8]))
        .assert_failure("SYNC_CONFLICT");
    let worktree = agent.with_directory(get_worktree_path(&error));
    worktree.write_file("값.txt", "1\n");
    worktree.run_sync();
    worktree.open_review();
    let status = worktree.get_status();
    assert_eq!(status["reverts"], commit);
    assert_eq!(status["title"], "Revert \"A change by hand\"");
}
