//! Candidates, the gate, the canary and rollbacks.

use serde_json::json;

use super::fixture::*;
use crate::support::assert_contains;

#[test]
fn a_normal_change_deploys_with_no_person_and_a_bake_holds_no_process() {
    let fixture = DeliveryFixture::new(&format!("{DEPLOY}bake = '1h'"));
    assert_eq!(
        (fixture.advance_deployment(), fixture.take_steps()),
        (json!("PENDING"), vec![])
    );
    let commit = fixture.land_file("a.txt", "normal");
    let baking = fixture.run_advance()["deployment"].take();
    assert_eq!(
        (&baking["state"], &baking["percent"]),
        (&json!("CANARY"), &json!(10))
    );
    assert!(baking["baking_until"].is_string());
    let requests = fixture.take_requests();
    assert_eq!(format_steps(&requests), ["validate", "deploy 10"]);
    let expected = json!({
        "action": "deploy", "key": requests[1]["key"], "commit": commit, "percent": 10, "production": null,
        "subtasks": [{ "id": "sk-101", "title": "Add a.txt" }], "version": "v1",
    });
    assert_eq!(requests[1], expected);

    let before = fixture.get_remote_state();
    assert!(fixture.count_round_trips(|| drop(fixture.run_advance())) <= 2);
    assert_eq!(
        (fixture.take_steps(), fixture.get_remote_state()),
        (vec![], before)
    );

    for expected in [&CANARY[1..3], &CANARY[3..]] {
        fixture.forge_delivery_record(|record| record["deploy"]["due"] = json!(PAST_TIMESTAMP));
        fixture.run_advance();
        assert_eq!(fixture.take_steps(), expected);
    }
    assert_eq!(
        fixture.list_deployments(),
        [(commit, format!("{}success", "in_progress ".repeat(4)))]
    );
    let status = fixture
        .get_agent()
        .run_workflow("status --subtask sk-101")
        .assert_success();
    assert_eq!(
        status["deployment"],
        json!({ "state": "PRODUCTION", "percent": 100 })
    );
    assert_eq!(
        fixture.run_origin_git("for-each-ref refs/workflow/subtasks"),
        ""
    );
    assert!(fixture.count_round_trips(|| drop(fixture.run_advance())) <= 2);
}

#[test]
fn a_changed_provider_waits_for_the_gate_which_covers_that_commit_alone() {
    let fixture = DeliveryFixture::new(DEPLOY);
    let worktree = fixture.get_agent().start_subtask("Change the provider");
    worktree.write_file("scripts/provider", build_provider_script("v2"));
    let candidate = fixture.land_subtask(&worktree, "high");
    let waiting = fixture.run_advance();
    assert_eq!(waiting["deployment"]["state"], "AWAITING_APPROVAL");
    assert_contains(&waiting["deployment"]["reasons"], "high risk");
    assert_eq!(waiting["next"][0], "gate deploy");
    let requests = fixture.take_requests();
    assert_eq!(format_steps(&requests), ["validate"]);
    assert_all_requests_have(&requests, "version", "v1");

    let before = fixture.get_remote_state();
    fixture
        .get_agent()
        .with_terminal_input("y")
        .run_workflow("gate deploy")
        .assert_failure("HUMAN_REQUIRED");
    fixture
        .get_user("reader")
        .with_terminal_input("y")
        .run_workflow("gate deploy")
        .assert_failure("HUMAN_REQUIRED");
    fixture
        .get_human()
        .with_terminal_input("n")
        .run_workflow("gate deploy")
        .assert_failure("DECLINED");
    fixture
        .get_human()
        .run_workflow("gate deploy 0000000")
        .assert_failure("STATE_CONFLICT");
    assert_eq!(fixture.get_remote_state(), before);

    let later = fixture.push_files(
        "main",
        &[("scripts/provider", &build_provider_script("v3"))],
    );
    assert_eq!(
        fixture.run_gate("deploy")["deployment"]["commit"],
        candidate
    );
    let next = fixture.run_advance()["deployment"].take();
    let requests = fixture.take_requests();
    assert_eq!(
        format_steps(&requests),
        [&CANARY[..], &["validate"]].concat()
    );
    assert_all_requests_have(&requests[..4], "commit", &candidate);
    assert_all_requests_have(&requests, "version", "v2");
    assert_eq!(
        (&next["state"], &next["commit"]),
        (&json!("AWAITING_APPROVAL"), &json!(later))
    );
    assert_contains(&next["reasons"], "no person approved it");
    assert_eq!(fixture.list_deployments().len(), 1);
}

#[test]
fn a_failed_verification_rolls_back_and_holds_later_candidates() {
    let fixture = DeliveryFixture::new(DEPLOY);
    let good = fixture.deploy_unapproved_commit("good.txt");
    let bad = fixture.land_file("bad.txt", "normal");
    fixture.set_provider_behavior("*verify*", "echo 'error rate 40%' >&2; exit 1");
    let deployment = fixture.run_advance()["deployment"].take();
    assert_eq!(
        (&deployment["state"], &deployment["percent"]),
        (&json!("ROLLED_BACK"), &json!(0))
    );
    assert_contains(&deployment["error"], "error rate 40%");
    let requests = fixture.take_requests();
    assert_eq!(
        format_steps(&requests),
        ["validate", "deploy 10", "verify 10", "rollback"]
    );
    assert_all_requests_have(&requests, "production", &good);
    assert_eq!(
        fixture.list_deployments()[1],
        (bad, "in_progress in_progress error failure".into())
    );

    fixture.reset_provider();
    fixture.land_file("next.txt", "normal");
    fixture.forge_delivery_record(|record| record["hold"] = json!(false));
    let held = fixture.run_advance()["deployment"].take();
    assert_eq!(
        (&held["state"], fixture.take_steps()),
        (&json!("AWAITING_APPROVAL"), vec!["validate".into()])
    );
    assert_contains(&held["reasons"], "rolled back");
    fixture.run_gate("deploy");
    assert_eq!(fixture.advance_deployment(), "PRODUCTION");
    fixture.land_file("after.txt", "normal");
    assert_eq!(fixture.advance_deployment(), "PRODUCTION");
}

#[test]
fn stop_rejects_a_candidate_and_rolls_back_a_canary_or_production() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    fixture
        .get_human()
        .run_workflow("gate deploy --stop")
        .assert_failure("STATE_CONFLICT");
    let first = fixture.deploy_unapproved_commit("first.txt");
    let second = fixture.push_unapproved_commit("second.txt");
    assert_eq!(
        fixture.run_gate("deploy --stop")["deployment"]["state"],
        "REJECTED"
    );
    assert_eq!(
        (fixture.advance_deployment(), fixture.take_steps()),
        (json!("REJECTED"), vec![])
    );
    assert_eq!(
        fixture.list_deployments()[1],
        (second.clone(), "error failure".into())
    );

    fixture.set_provider_behavior("*verify*", r#"echo '{"pending": true}'"#);
    fixture.run_gate("deploy");
    assert_eq!(fixture.advance_deployment(), "CANARY");
    assert_eq!(
        fixture.run_gate("deploy --stop")["deployment"]["state"],
        "ROLLED_BACK"
    );
    let first_try = fixture.take_requests();
    assert_eq!(
        format_steps(&first_try),
        ["validate", "deploy 100", "verify 100", "rollback"]
    );

    fixture.reset_provider();
    fixture.run_gate("deploy");
    assert_eq!(fixture.advance_deployment(), "PRODUCTION");
    assert_ne!(fixture.take_requests()[1]["key"], first_try[1]["key"]);

    fixture.push_unapproved_commit("third.txt");
    assert_eq!(fixture.advance_deployment(), "AWAITING_APPROVAL");
    fixture.take_requests();
    assert_eq!(
        fixture.run_gate(&format!("deploy {} --stop", &second[..8]))["deployment"]["state"],
        "ROLLED_BACK"
    );
    let requests = fixture.take_requests();
    assert_eq!(format_steps(&requests), ["rollback"]);
    assert_eq!(
        (&requests[0]["commit"], &requests[0]["production"]),
        (&json!(second), &json!(first))
    );
    assert_eq!(fixture.advance_deployment(), "AWAITING_APPROVAL");
}

#[test]
fn an_unapproved_policy_cannot_make_itself_production() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    fixture.deploy_unapproved_commit("first.txt");
    let policy = fixture.run_origin_git("show main:.workflow.toml");
    fixture.push_policy("");
    let renamed = policy.replace("[deploy]\n", "[deploy]\nenvironment = 'fresh'\n");
    fixture.push_files(
        "main",
        &[
            (".workflow.toml", &renamed),
            ("scripts/provider", &build_provider_script("v2")),
        ],
    );
    fixture.land_file("a.txt", "normal");
    // As a CI job's checkout is, whose history would seem to begin at trunk's tip.
    fixture.run_sandbox("clone", &["shallow", "--depth", "1"]);
    let advanced = fixture
        .get_user_in_clone("runner", "shallow")
        .run_workflow("admin advance")
        .assert_success();
    assert_eq!(advanced["deployment"]["state"], "AWAITING_APPROVAL");
    let requests = fixture.take_requests();
    assert_eq!(format_steps(&requests), ["validate"]);
    assert_all_requests_have(&requests, "version", "v1");
}
