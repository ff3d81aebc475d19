//! GitHub Issues, and a tracker behind a command.

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::assert_contains;

const TRACKER: &str = "[task]\ncommand = 'sh scripts/provider'\n";

fn format_start_command(task: &str, title: &str) -> String {
    format!("start --task '{task}' --type feature --title '{title}'")
}

#[test]
fn a_sub_issue_follows_its_subtask_and_the_task_stays_open() {
    let fixture = DeliveryFixture::new(&format!("{QUICK_DEPLOY}{RELEASE}"));
    let (agent, person) = (fixture.get_agent(), fixture.get_user("human"));
    let issue = |number: u32| person.call_api("GET", &format!("issues/{number}"), Value::Null);
    let started = agent
        .run_workflow(&format_start_command("#1", "Add coupons"))
        .assert_success();
    assert_eq!(
        (&started["task"], &started["task_verified"]),
        (&json!("1"), &json!(true))
    );
    for spelling in ["1", "https://github.com/acme/shop/issues/1#issuecomment-7"] {
        assert_eq!(
            agent
                .run_workflow(&format_start_command(spelling, "Add coupons"))
                .assert_success()["subtask"],
            "sk-101"
        );
    }
    assert_eq!(issue(2)["title"], "[sk-101] Add coupons");
    let notes = format!(
        "{}\r\n\r\nA person's notes.",
        issue(2)["body"].as_str().unwrap()
    );
    person.call_api(
        "PATCH",
        "issues/2",
        json!({ "title": "Coupons", "body": notes }),
    );

    let worktree = agent.with_directory(started["workspace"]["path"].as_str().unwrap());
    worktree.write_file("a.txt", "first\n");
    worktree.open_review();
    let assert_told = |progress: &str, state: &str| {
        let body = format!("SubTask `sk-101` of #1: {progress} (#3)\r\n\r\nA person's notes.");
        let issue = issue(2);
        assert_eq!(
            (&issue["body"], &issue["state"]),
            (&json!(body), &json!(state))
        );
    };
    fixture.run_advance();
    assert_told("review", "open");
    fixture.run_gate("ready sk-101");
    fixture.run_gate("approve sk-101");
    assert_told("merged", "closed");
    fixture.run_advance();
    assert_told("deployed", "closed");
    fixture.run_gate("release '#1'");
    fixture.run_advance();
    assert_told("released", "closed");

    agent
        .run_workflow("start --task 1 --type fix --title 'A bad idea'")
        .assert_success();
    fixture
        .get_human()
        .run_workflow("admin discard sk-102")
        .assert_success();
    assert_eq!(issue(4)["state_reason"], "not_planned");
    assert_eq!(
        person
            .call_api("GET", "issues/1/sub_issues", Value::Null)
            .as_array()
            .unwrap()
            .len(),
        2
    );
    assert_eq!(issue(1)["state"], "open");

    let before = fixture.get_remote_state();
    let refusals = [
        ("2", "STATE_CONFLICT"),
        ("3", "NOT_FOUND"),
        ("99999999999", "NOT_FOUND"),
        ("#one", "NOT_FOUND"),
        ("https://github.com/acme/shop/pull/3", "NOT_FOUND"),
        ("https://github.com/acme/other/issues/1", "INVALID_ARGUMENT"),
    ];
    for (task, code) in refusals {
        agent
            .run_workflow(&format_start_command(task, "Refused"))
            .assert_failure(code);
    }
    assert_eq!(fixture.get_remote_state(), before);
}

#[test]
fn a_task_that_the_tracker_does_not_confirm_is_refused_before_anything_is_created() {
    let fixture = DeliveryFixture::new(TRACKER);
    let before = fixture.get_remote_state();
    let answers = [
        (r#"echo '{"state": "unknown"}'"#, "NOT_FOUND"),
        (r#"echo '{"state": "closed"}'"#, "STATE_CONFLICT"),
        (r#"echo '{"state": "In Progress"}'"#, "PROVIDER_FAILED"),
        (r#"echo '{"pending": true}'"#, "PROVIDER_FAILED"),
        ("exit 1", "PROVIDER_FAILED"),
    ];
    for (answer, code) in answers {
        fixture.set_provider_behavior("*", answer);
        fixture
            .get_agent()
            .run_workflow(&format_start_command("SHOP-1", "Refused"))
            .assert_failure(code);
        assert_eq!(
            fixture.take_requests(),
            [json!({ "action": "get", "key": "get:SHOP-1", "task": "SHOP-1", "version": "v1" })]
        );
    }
    assert_eq!(fixture.get_remote_state(), before);
    assert_eq!(fixture.get_agent().run_git("branch --list 'feature/*'"), "");
}

#[test]
fn a_tracker_that_is_down_blocks_nothing_shows_in_status_and_is_synced_later() {
    let fixture = DeliveryFixture::new(&format!("{TRACKER}{QUICK_DEPLOY}"));
    fixture.set_provider_behavior(
        "*link:*|*update:*",
        r#"echo '{"message": "down for maintenance"}'; exit 1"#,
    );
    fixture.land_file("a.txt", "normal");
    assert_eq!(fixture.advance_deployment(), "PRODUCTION");
    let tracker = || {
        fixture
            .get_agent()
            .run_workflow("status --subtask sk-101")
            .assert_success()["tracker"]
            .take()
    };
    assert_eq!(tracker()["behind"], true);
    assert_contains(
        &fixture.get_task_status()["subtasks"][0]["tracker"]["error"],
        "down for maintenance",
    );

    fixture.take_requests();
    fixture.set_provider_behavior(
        "*link:*",
        r#"echo '{"item": "SHOP-7", "url": "https://tracker.example/SHOP-7"}'"#,
    );
    fixture.run_advance();
    let requests = fixture.take_requests();
    let update = json!({
        "action": "update", "key": "update:sk-101:deployed", "task": "TASK-42", "subtask": "sk-101", "type": "feature",
        "title": "Add a.txt", "item": "SHOP-7", "state": "deployed", "review": "https://github.com/acme/shop/pull/2",
        "version": "v1",
    });
    assert_eq!(
        (&requests[0]["key"], &requests[1..]),
        (&json!("link:sk-101"), &[update][..])
    );
    let caught_up = json!({ "item": "SHOP-7", "url": "https://tracker.example/SHOP-7", "state": "deployed", "behind": false });
    assert_eq!(tracker(), caught_up);
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), NO_STEPS);
}

#[test]
fn a_script_that_also_deploys_is_not_run_as_the_tracker_before_its_gate() {
    let fixture = DeliveryFixture::new(&format!("{TRACKER}{QUICK_DEPLOY}"));
    fixture.push_files(
        "main",
        &[("scripts/provider", &build_provider_script("v2"))],
    );
    fixture.get_agent().start_subtask("Before the gate");
    assert_all_requests_have(&fixture.take_requests(), "version", "v1");
    fixture.run_gate("deploy");
    fixture.run_advance();
    fixture.get_agent().start_subtask("After the gate");
    assert_all_requests_have(&fixture.take_requests(), "version", "v2");
}

#[test]
fn a_tracker_that_hangs_costs_a_pass_one_timeout() {
    let fixture = DeliveryFixture::new(&format!("{TRACKER}timeout = '4s'"));
    fixture.set_provider_behavior("*link:*", "exit 1");
    fixture.get_agent().start_subtask("One");
    fixture.get_agent().start_subtask("Two");
    fixture.take_requests();
    fixture.set_provider_behavior("*", "sleep 600");
    assert_contains(&fixture.run_advance()["actions"], "`link` timed out");
    assert_eq!(fixture.take_steps(), ["link"]);
    fixture.reset_provider();
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), ["link", "link"]);
}
