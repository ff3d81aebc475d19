//! Several runners, and runners that die.

use std::process::Child;
use std::time::Duration;

use serde_json::json;

use super::fixture::*;

/// Starts a pass, and returns once its provider is in the middle of `deploy 10`. It stays there until `go` exists.
fn spawn_blocked_runner(fixture: &DeliveryFixture) -> Child {
    let wait =
        r#": >"$HOME/caught"; while [ -d "$HOME" ] && [ ! -e "$HOME/go" ]; do sleep 0.1; done"#;
    fixture.set_provider_behavior("*:deploy:010*", wait);
    let mut runner = fixture
        .get_runner()
        .build_workflow_command("admin advance")
        .spawn()
        .unwrap();
    while std::fs::remove_file(fixture.directory.join("caught")).is_err() {
        assert!(
            runner.try_wait().unwrap().is_none(),
            "{:?}",
            runner.wait_with_output()
        );
        std::thread::sleep(Duration::from_millis(20));
    }
    runner
}

fn create_approved_candidate() -> DeliveryFixture {
    let fixture = DeliveryFixture::new(DEPLOY);
    fixture.push_unapproved_commit("a.txt");
    fixture.run_gate("deploy");
    fixture
}

#[test]
fn runners_that_start_together_take_each_step_once_and_in_order() {
    let fixture = create_approved_candidate();
    let runners = [
        fixture.get_runner(),
        fixture.get_runner(),
        fixture.get_user_in_clone("runner", "second"),
        fixture.get_user_in_clone("runner", "third"),
    ];
    std::thread::scope(|scope| {
        for runner in &runners {
            scope.spawn(|| runner.run_workflow("admin advance").assert_success());
        }
    });
    assert_eq!(fixture.take_steps(), [&["validate"], &CANARY[..]].concat());
    assert_eq!(fixture.list_deployments().len(), 1);
}

#[test]
fn a_killed_runners_step_is_repeated_with_the_same_key() {
    let fixture = create_approved_candidate();
    // In the second iteration, the clone detects that its own lease belongs to a dead process.
    for _ in 0..2 {
        let mut runner = spawn_blocked_runner(&fixture);
        runner.kill().unwrap();
        runner.wait().unwrap();
    }
    fixture.reset_provider();
    let other = fixture.get_user_in_clone("runner", "second");
    other.run_workflow("admin advance").assert_success();
    let killed = fixture.take_requests();
    assert_eq!(
        format_steps(&killed),
        ["validate", "deploy 10", "deploy 10"]
    );

    fixture.forge_delivery_record(|record| record["claim"]["expires"] = json!(PAST_TIMESTAMP));
    assert_eq!(
        other.run_workflow("admin advance").assert_success()["deployment"]["state"],
        "PRODUCTION"
    );
    let resumed = fixture.take_requests();
    assert_eq!(format_steps(&resumed), CANARY);
    assert_eq!([&killed[1], &killed[2]], [&resumed[0]; 2]);
    assert_eq!(fixture.list_deployments().len(), 1);
}

#[test]
fn a_stop_during_another_runners_step_is_carried_out_after_it() {
    let fixture = create_approved_candidate();
    let runner = spawn_blocked_runner(&fixture);
    let stopped = fixture
        .get_human()
        .run_workflow("gate deploy --stop")
        .assert_failure("BUSY");
    assert_eq!(stopped["next"][0], "admin advance");
    let status = fixture.get_agent().run_workflow("status").assert_success();
    assert_eq!(status["deployment"]["state"], "ROLLING_BACK");
    for output in [stopped, status] {
        assert!(
            output.to_string().contains("holds the lease until"),
            "{output}"
        );
    }
    assert_eq!(fixture.take_steps(), ["validate", "deploy 10"]);
    fixture.get_agent().write_file("../go", "");
    assert!(runner.wait_with_output().unwrap().status.success());
    assert_eq!(
        (fixture.advance_deployment(), fixture.take_steps()),
        (json!("ROLLED_BACK"), vec!["rollback".into()])
    );
}

#[test]
fn an_outage_of_github_neither_rolls_back_nor_doubles_a_deployment() {
    let fixture = create_approved_candidate();
    fixture.run_sandbox("fault", &["502-after", "--match", "auto_merge"]);
    fixture
        .get_runner()
        .run_workflow("admin advance")
        .assert_failure("GITHUB_UNAVAILABLE");
    assert_eq!(fixture.take_steps(), ["validate"]);
    assert_eq!(
        fixture
            .get_user_in_clone("runner", "second")
            .run_workflow("admin advance")
            .assert_success()["deployment"]["state"],
        "PRODUCTION"
    );
    assert_eq!(fixture.take_steps(), CANARY);
    assert_eq!(fixture.list_deployments().len(), 1);
}
