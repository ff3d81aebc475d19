//! What a stop takes back, and what it reports when it cannot.

use super::fixture::*;
use crate::support::assert_contains;

#[test]
fn a_rollback_halts_a_finished_release_and_a_failed_stop_is_an_error() {
    let fixture = DeliveryFixture::new(&format!("{QUICK_DEPLOY}{RELEASE}"));
    let human = fixture.get_human();
    fixture.land_file("a.txt", "normal");
    fixture.run_advance();
    fixture.run_gate("release");
    fixture.run_advance();
    assert_eq!(fixture.get_task_status()["release"]["state"], "RELEASED");

    fixture.set_provider_behavior("*", "exit 1");
    let failed = human
        .run_workflow("gate deploy --stop")
        .assert_failure("PROVIDER_FAILED");
    assert_contains(&failed, "up to 100%");
    fixture.set_provider_behavior("*expose*", "exit 1");
    let stopped = fixture.run_gate("deploy --stop");
    assert_contains(&stopped, "production: null");
    assert_contains(&stopped["next"][0], "start");

    fixture.take_requests();
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), ["expose 0"]);
    let refused = human
        .run_workflow("gate release")
        .assert_failure("STATE_CONFLICT");
    assert_contains(&refused, "The halt of TASK-42 has not succeeded");
    human
        .run_workflow("gate release --stop")
        .assert_failure("PROVIDER_FAILED");

    fixture.reset_provider();
    fixture.run_advance();
    let status = fixture.get_task_status();
    assert_eq!(status["release"]["state"], "HALTED");
    assert!(
        !status["next"].to_string().contains("gate release"),
        "{status}"
    );
}

#[test]
fn a_stop_reaches_runners_through_the_ref_while_the_api_fails() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    let human = fixture.get_human();
    let production = fixture.deploy_unapproved_commit("first.txt");
    fixture.push_unapproved_commit("second.txt");
    fixture.set_provider_behavior("*verify*", r#"echo '{"pending": true}'"#);
    fixture.run_gate("deploy");
    assert_eq!(fixture.advance_deployment(), "CANARY");
    let refused = human
        .run_workflow(&format!("gate deploy {production} --stop"))
        .assert_failure("STATE_CONFLICT");
    assert_eq!(refused["next"][0], "gate deploy --stop");

    fixture.reset_provider();
    fixture.take_requests();
    fixture.run_sandbox("fault", &["502-before", "--times", "1000"]);
    assert_contains(&fixture.run_gate("deploy --stop"), "through the shared ref");
    fixture.run_sandbox("fault", &["clear"]);
    assert_eq!(fixture.advance_deployment(), "ROLLED_BACK");
    assert_eq!(fixture.take_steps(), ["rollback", "rollback"]);
}
