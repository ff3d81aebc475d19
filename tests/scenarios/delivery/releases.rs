//! Releasing a deployed Task to its users.

use serde_json::json;

use super::fixture::*;
use crate::support::assert_contains;

const WIDENING: [&str; 4] = ["expose 50", "verify 50", "expose 100", "verify 100"];

#[test]
fn nothing_is_exposed_before_the_gate_and_status_reports_each_stage() {
    let fixture = DeliveryFixture::new(&format!("{QUICK_DEPLOY}{RELEASE}bake = '1h'"));
    let story = || {
        let task = fixture.get_task_status();
        (
            task["deployment"]["state"].as_str().unwrap().to_owned(),
            task["release"]["state"].as_str().unwrap().to_owned(),
        )
    };
    fixture.land_file("a.txt", "normal");
    let rest = fixture.get_agent().start_subtask("The rest");
    fixture.run_advance();
    assert_eq!(story(), ("PENDING".into(), "PENDING".into()));
    fixture
        .get_human()
        .run_workflow("gate release TASK-42")
        .assert_failure("STATE_CONFLICT");

    rest.write_file("b.txt", "first\n");
    let commit = fixture.land_subtask(&rest, "normal");
    assert_eq!(fixture.run_advance()["next"][0], "gate release TASK-42");
    assert_eq!(story(), ("PRODUCTION".into(), "AWAITING_APPROVAL".into()));
    assert_eq!(
        fixture.get_task_status()["next"],
        json!([{ "actor": "human", "command": "gate release TASK-42" }])
    );
    fixture
        .get_agent()
        .with_terminal_input("y")
        .run_workflow("gate release")
        .assert_failure("HUMAN_REQUIRED");
    assert!(fixture.count_round_trips(|| drop(fixture.run_advance())) <= 2);
    assert!(
        fixture
            .take_steps()
            .iter()
            .all(|step| !step.starts_with("expose"))
    );

    let asked =
        String::from_utf8(fixture.get_human().run_workflow_raw("gate release").stderr).unwrap();
    assert!(
        asked.contains("[sk-101] Add a.txt") && asked.contains("[sk-102] The rest"),
        "{asked}"
    );
    fixture.run_advance();
    let requests = fixture.take_requests();
    let expected = json!({
        "action": "expose", "key": requests[0]["key"], "commit": commit, "percent": 50, "task": "TASK-42",
        "subtasks": [{ "id": "sk-101", "title": "Add a.txt" }, { "id": "sk-102", "title": "The rest" }], "version": "v1",
    });
    assert_eq!(requests, [expected]);
    let shown = String::from_utf8(
        fixture
            .get_human()
            .run_workflow_raw("status --task TASK-42")
            .stdout,
    )
    .unwrap();
    for part in [
        "sk-101",
        "sk-102",
        "MERGED",
        "PRODUCTION",
        "ROLLING_OUT",
        "50%",
    ] {
        assert!(shown.contains(part), "no {part} in {shown}");
    }

    // Its code leaves production, so the release goes no further.
    fixture.run_gate("deploy --stop");
    fixture.forge_delivery_record(|record| {
        record["releases"]["TASK-42"]["due"] = json!(PAST_TIMESTAMP)
    });
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), ["rollback", "expose 0"]);
    assert_eq!(story(), ("ROLLED_BACK".into(), "HALTED".into()));
    fixture
        .get_human()
        .run_workflow("gate release")
        .assert_failure("STATE_CONFLICT");
}

#[test]
fn a_release_halts_on_a_failure_or_a_stop_until_it_is_approved_again() {
    let fixture = DeliveryFixture::new(RELEASE);
    fixture.land_file("a.txt", "normal");
    assert_eq!(
        fixture.run_gate("release --stop")["release"]["state"],
        "HALTED"
    );
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), NO_STEPS);

    fixture.set_provider_behavior(
        "*verify*",
        r#"echo '{"message": "checkouts fell"}'; exit 1"#,
    );
    fixture.run_gate("release");
    fixture.run_advance();
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), ["expose 50", "verify 50", "expose 0"]);
    let halted = fixture.get_task_status()["release"].take();
    assert_eq!(
        (&halted["state"], &halted["percent"]),
        (&json!("HALTED"), &json!(0))
    );
    assert_contains(&halted["error"], "checkouts fell");

    fixture.reset_provider();
    fixture.run_gate("release");
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), WIDENING);
    assert_eq!(
        fixture.get_task_status()["release"],
        json!({ "state": "RELEASED", "percent": 100 })
    );
    assert_eq!(
        fixture.run_gate("release TASK-42 --stop")["release"]["state"],
        "HALTED"
    );
    assert_eq!(fixture.take_steps(), ["expose 0"]);
    fixture.run_gate("release");
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), WIDENING);
}

#[test]
fn with_a_flag_for_each_subtask_a_release_covers_the_new_ones_and_a_stop_covers_all() {
    let fixture = DeliveryFixture::new(&format!("{RELEASE}flag_scope = 'subtask'"));
    for (file, subtask_id) in [("a.txt", "sk-101"), ("b.txt", "sk-102")] {
        fixture.land_file(file, "normal");
        assert_eq!(
            fixture.run_gate("release")["release"]["subtasks"],
            json!([subtask_id])
        );
        fixture.run_advance();
        assert_eq!(fixture.take_steps(), WIDENING);
    }
    fixture.land_file("c.txt", "normal");
    let waiting = fixture.get_task_status()["release"].take();
    assert_eq!(
        (&waiting["state"], &waiting["percent"]),
        (&json!("AWAITING_APPROVAL"), &json!(100))
    );
    assert_eq!(
        fixture.run_gate("release --stop")["release"]["subtasks"],
        json!(["sk-101", "sk-102", "sk-103"])
    );
    assert_eq!(fixture.take_steps(), ["expose 0"]);
}

#[test]
fn each_task_with_a_feature_is_released_on_its_own() {
    let fixture = DeliveryFixture::new(RELEASE);
    for (task, kind) in [
        ("TASK-1", "feature"),
        ("TASK-2", "feature"),
        ("TASK-3", "fix"),
    ] {
        let started = fixture
            .get_agent()
            .run_workflow(&format!("start --task {task} --type {kind} --title Work"))
            .assert_success();
        let worktree = fixture
            .get_agent()
            .with_directory(started["workspace"]["path"].as_str().unwrap());
        worktree.write_file(task, "first\n");
        fixture.land_subtask(&worktree, "normal");
    }
    let refused = fixture
        .get_human()
        .run_workflow("gate release")
        .assert_failure("INVALID_ARGUMENT");
    assert_eq!(
        refused["next"],
        json!(["gate release TASK-1", "gate release TASK-2"])
    );
    fixture.run_gate("release TASK-2");
    fixture.run_advance();
    assert_all_requests_have(&fixture.take_requests(), "task", "TASK-2");
    assert_eq!(
        fixture
            .get_agent()
            .run_workflow("status --task TASK-3")
            .assert_success()["release"]["state"],
        "NOT_REQUIRED"
    );
}
