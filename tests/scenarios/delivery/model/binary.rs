//! Random events through the real binary, with a provider that keeps its traffic in a file.

use serde_json::{Value, json};

use super::read_setting;
use crate::delivery::fixture::{DEPLOY, DeliveryFixture, PAST_TIMESTAMP};

const DELIVERY_REF: &str = "refs/workflow/shared/delivery";

/// The last request that moved traffic. A failing provider moves it too, except in a rollback.
#[derive(Default)]
struct Traffic {
    commit: Value,
    percent: u64,
}

impl Traffic {
    fn apply_requests(&mut self, requests: &[Value], failing_action: &str) {
        for request in requests {
            if request["action"] == "deploy" {
                let percent = request["percent"].as_u64().unwrap();
                let is_same_commit = self.commit == request["commit"] && self.percent > 0;
                assert!(percent == 10 || is_same_commit, "out of order: {request}");
                assert!(
                    !is_same_commit || percent >= self.percent,
                    "reduced: {request}"
                );
                self.commit = request["commit"].clone();
                self.percent = percent;
            } else if request["action"] == "rollback" && !failing_action.contains("rollback") {
                self.percent = 0;
            }
        }
    }

    fn assert_reported(&self, deployment: &Value, log: &[&str]) {
        let is_reported = deployment["production"] == self.commit
            || (deployment["commit"] == self.commit
                && deployment["percent"].as_u64() >= Some(self.percent));
        assert!(
            self.percent == 0 || is_reported,
            "{} has {}% after {log:?}, and status reports {deployment}",
            self.commit,
            self.percent
        );
    }
}

fn run_seed(seed: u64, event_count: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let fixture = DeliveryFixture::new(&format!("{DEPLOY}bake = '1h'"));
    fixture.push_unapproved_commit("first.txt");
    fixture.run_gate("deploy");
    let mut traffic = Traffic::default();
    let mut failing_action = "none";
    let mut log = Vec::new();
    for index in 0..event_count {
        let events = [
            "bake", "bake", "approve", "merge", "stop", "lose ref", "fail", "outage",
        ];
        let event = rng.choice(events).unwrap();
        log.push(event);
        let has_record = !fixture
            .run_origin_git(&format!("for-each-ref {DELIVERY_REF}"))
            .is_empty();
        match event {
            "bake" if has_record => fixture.forge_delivery_record(|record| {
                if record["deploy"]["due"].is_string() {
                    record["deploy"]["due"] = json!(PAST_TIMESTAMP);
                }
            }),
            "approve" => drop(fixture.get_human().run_workflow("gate deploy")),
            "merge" => drop(fixture.push_unapproved_commit(&format!("{index}.txt"))),
            "stop" => drop(fixture.get_human().run_workflow("gate deploy --stop")),
            "lose ref" => drop(fixture.run_origin_git(&format!("update-ref -d {DELIVERY_REF}"))),
            "fail" => {
                failing_action = rng
                    .choice(["none", "*verify*", "*verify*|*rollback*"])
                    .unwrap();
                fixture.set_provider_behavior(failing_action, "exit 1");
            }
            "outage" => {
                let skip_count = rng.u32(..4).to_string();
                let arguments = ["502-before", "--skip", &skip_count, "--times", "3"];
                fixture.run_sandbox("fault", &arguments);
            }
            _ => {}
        }
        if event != "lose ref" {
            let clone_name = rng.choice(["runner", "second"]).unwrap();
            drop(
                fixture
                    .get_user_in_clone("runner", clone_name)
                    .run_workflow("admin advance"),
            );
        }
        if event == "outage" {
            fixture.run_sandbox("fault", &["clear"]);
        }
        traffic.apply_requests(&fixture.take_requests(), failing_action);
        let status = fixture.get_agent().run_workflow("status").assert_success();
        traffic.assert_reported(&status["deployment"], &log);
    }
}

#[test]
fn status_covers_the_providers_traffic_through_random_events() {
    let first_seed = read_setting("DELIVERY_FIRST_SEED", 1);
    for seed in first_seed..first_seed + read_setting("DELIVERY_BINARY_SEEDS", 2) {
        run_seed(seed, read_setting("DELIVERY_BINARY_EVENTS", 7));
    }
}
