//! What can go wrong in the middle of a rollout.

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::assert_contains;

const DELETE_RECORD: &str = "update-ref -d refs/workflow/shared/delivery";

impl DeliveryFixture {
    /// Leaves a landed change at 10% of the traffic, in a bake of one hour.
    fn with_canary() -> (Self, String) {
        let fixture = Self::new(&format!("{DEPLOY}bake = '1h'"));
        let commit = fixture.land_file("a.txt", "normal");
        fixture.run_advance();
        assert_eq!(fixture.take_steps(), ["validate", "deploy 10"]);
        (fixture, commit)
    }

    fn get_deployment(&self) -> Value {
        self.get_agent().run_workflow("status").assert_success()["deployment"].take()
    }

    fn end_bake(&self) {
        self.forge_delivery_record(|record| record["deploy"]["due"] = json!(PAST_TIMESTAMP));
    }
}

#[track_caller]
fn assert_state(status: &Value, state: &str, percent: u8) {
    let actual = (&status["state"], &status["percent"]);
    assert_eq!(actual, (&json!(state), &json!(percent)), "{status}");
}

#[test]
fn a_canary_survives_a_lost_ref_and_a_new_policy_and_is_stopped_without_comments() {
    let (fixture, commit) = DeliveryFixture::with_canary();
    fixture.push_policy("[deploy]\ncommand = 'false'\nenvironment = 'renamed'");
    fixture.run_origin_git(DELETE_RECORD);
    assert_state(&fixture.get_deployment(), "CANARY", 10);
    let new_runner = fixture.get_user_in_clone("runner", "second");
    let restored = new_runner.run_workflow("admin advance").assert_success();
    assert!(restored["deployment"]["baking_until"].is_string());
    assert_eq!(fixture.read_delivery_record()["deploy"]["commit"], commit);
    assert_eq!(fixture.take_steps(), NO_STEPS);

    fixture.push_policy("");
    fixture.run_sandbox("fault", &["502-before", "--match", "/comments"]);
    assert_state(
        &fixture.run_gate("deploy --stop")["deployment"],
        "ROLLED_BACK",
        0,
    );
    assert_eq!(fixture.take_steps(), ["rollback"]);
}

#[test]
fn a_stop_during_an_outage_calls_the_provider_and_is_recorded_afterwards() {
    let (fixture, _) = DeliveryFixture::with_canary();
    assert_state(&fixture.get_deployment(), "CANARY", 10);
    fixture.set_option("offline", "on");
    let unknown = fixture.get_deployment();
    assert_eq!(
        (&unknown["state"], &unknown["percent"]),
        (&json!("UNKNOWN"), &Value::Null)
    );
    assert_contains(&unknown["reasons"], "CANARY 10%");
    let stopped = fixture.run_gate("deploy --stop");
    assert_state(&stopped["deployment"], "ROLLED_BACK", 0);
    assert_eq!(stopped["next"], json!(["admin advance"]));
    assert_eq!(fixture.take_steps(), ["rollback"]);

    assert_contains(
        &fixture.get_human().run_workflow("status").assert_success()["deployment"]["reasons"],
        "the provider confirmed it",
    );

    fixture.set_option("offline", "off");
    let unrecorded = fixture.get_human().run_workflow("status").assert_success();
    assert_eq!(unrecorded["deployment"]["state"], "UNKNOWN");
    assert_eq!(unrecorded["next"][0]["command"], "admin advance");
    fixture
        .get_human()
        .run_workflow("admin advance")
        .assert_success();
    assert_state(&fixture.run_advance()["deployment"], "ROLLED_BACK", 0);
    assert_eq!(fixture.take_steps(), ["rollback"]);
}

#[test]
fn a_late_finding_pauses_a_canary_until_a_person_accepts_it() {
    let (fixture, _) = DeliveryFixture::with_canary();
    let finding = json!({ "body": "[R] This loses orders." });
    fixture
        .get_user("human")
        .call_api("POST", "issues/2/comments", finding);
    fixture.end_bake();
    let paused = fixture.run_advance()["deployment"].take();
    assert_state(&paused, "PAUSED", 10);
    assert_contains(&paused["reasons"], "blocking thread");
    assert_contains(&paused["reasons"], "/pull/2");
    let status = fixture.get_agent().run_workflow("status").assert_success();
    assert_eq!(status["next"][1]["command"], "gate deploy --stop");
    let before = fixture.get_remote_state();
    fixture.run_advance();
    assert_eq!(
        (fixture.take_steps(), fixture.get_remote_state()),
        (vec![], before)
    );

    fixture.run_gate("deploy");
    assert_state(&fixture.run_advance()["deployment"], "CANARY", 100);
}

#[test]
fn a_canary_that_a_force_push_removed_is_rolled_back_by_its_own_provider() {
    let fixture = DeliveryFixture::new(&format!("{DEPLOY}bake = '1h'"));
    fixture.push_files(
        "main",
        &[("scripts/provider", &build_provider_script("v2"))],
    );
    fixture.run_gate("deploy");
    fixture.run_advance();
    fixture.take_requests();
    fixture.run_origin_git("update-ref refs/heads/main main^");
    let runner = fixture.get_user_in_clone("runner", "second");
    let advanced = runner.run_workflow("admin advance").assert_success();
    assert_state(&advanced["deployment"], "ROLLED_BACK", 0);
    let requests = fixture.take_requests();
    assert_eq!(format_steps(&requests), ["rollback"]);
    assert_all_requests_have(&requests, "version", "v2");
}

#[test]
fn a_candidate_waits_for_its_ci_and_needs_a_person_if_that_fails() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    fixture.push_policy(&format!("{QUICK_DEPLOY}[worktree]\nspare = false"));
    fixture.deploy_unapproved_commit("first.txt");
    fixture.push_unapproved_commit("second.txt");
    fixture.run_sandbox("ci", &["main", "pending"]);
    fixture.run_gate("deploy");
    assert_contains(
        &fixture.run_advance()["deployment"]["reasons"],
        "CI is running",
    );
    assert_eq!(fixture.take_steps(), NO_STEPS);

    fixture.run_sandbox("ci", &["main", "failure"]);
    let held = fixture.run_advance()["deployment"].take();
    assert_state(&held, "AWAITING_APPROVAL", 0);
    assert_contains(&held["reasons"], "CI failed");
    fixture.run_gate("deploy");
    assert_eq!(fixture.advance_deployment(), "PRODUCTION");
}

#[test]
fn a_failing_rollback_backs_off_is_never_replaced_and_publishes_no_output() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    fixture.push_unapproved_commit("a.txt");
    let failure = r#"echo hidden-log >&2; echo '{"message": "pool is busy"}'; exit 1"#;
    fixture.set_provider_behavior("*verify*|*rollback*", failure);
    fixture.run_gate("deploy");
    for _ in 0..4 {
        fixture.run_advance();
    }
    assert_eq!(fixture.take_steps()[3..], ["rollback"; 3]);
    let stuck = fixture.get_deployment();
    assert_state(&stuck, "ROLLING_BACK", 100);
    assert_contains(&stuck["error"], "pool is busy");
    assert!(stuck["retry_at"].is_string());
    let shared = format!(
        "{}{}",
        fixture.read_delivery_record(),
        fixture.get_remote_state().1
    );
    assert!(!shared.contains("hidden-log"));

    fixture.push_unapproved_commit("fix.txt");
    fixture
        .get_human()
        .run_workflow("gate deploy")
        .assert_failure("STATE_CONFLICT");
    fixture.reset_provider();
    assert_state(
        &fixture.run_gate("deploy --stop")["deployment"],
        "ROLLED_BACK",
        0,
    );
}

#[test]
fn a_task_keeps_its_spelling_and_takes_no_feature_after_its_release() {
    let fixture = DeliveryFixture::new(&format!("{RELEASE}bake = '1h'"));
    fixture.land_file("a.txt", "normal");
    fixture.run_gate("release task-42");
    fixture.run_advance();
    assert_all_requests_have(&fixture.take_requests(), "task", "TASK-42");
    let agent = fixture.get_agent();
    agent
        .run_workflow("start --task task-42 --type feature --title More")
        .assert_failure("STATE_CONFLICT");
    let fix = agent
        .run_workflow("start --task task-42 --type fix --title Fix")
        .assert_success();
    assert_eq!(fix["task"], "TASK-42");

    fixture.run_origin_git(DELETE_RECORD);
    assert_state(&fixture.get_task_status()["release"], "ROLLING_OUT", 50);
    assert_state(&fixture.run_gate("release --stop")["release"], "HALTED", 0);
    assert_eq!(fixture.take_steps(), ["expose 0"]);
}

#[test]
fn the_tracker_follows_a_rollback_of_production() {
    let fixture = DeliveryFixture::new(&format!(
        "{QUICK_DEPLOY}[task]\ncommand = 'sh scripts/provider'"
    ));
    fixture.land_file("a.txt", "normal");
    fixture.run_advance();
    fixture.run_gate("deploy --stop");
    fixture.take_requests();
    fixture.run_advance();
    assert_all_requests_have(&fixture.take_requests(), "state", "merged");
    assert_eq!(
        fixture.run_gate("deploy")["deployment"]["subtasks"],
        json!(["sk-101"])
    );
}
