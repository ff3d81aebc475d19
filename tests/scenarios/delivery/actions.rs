//! Deploying through a GitHub Actions workflow.

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::assert_contains;

const POLICY: &str = "[deploy]\nworkflow = 'deploy.yml'";

impl DeliveryFixture {
    fn list_runs(&self) -> Vec<Value> {
        serde_json::from_str(&self.run_sandbox("runs", &[])).unwrap()
    }

    /// Completes the newest run, which must be of `action`, with `outcome`. Then runs `admin advance`.
    fn complete_run(&self, action: &str, outcome: &str) -> Value {
        let run = self.list_runs().pop().unwrap();
        assert_eq!(
            (&run["inputs"]["action"], &run["conclusion"]),
            (&json!(action), &Value::Null)
        );
        self.run_sandbox("run", &[&run["id"].to_string(), outcome]);
        self.run_advance()["deployment"].take()
    }
}

#[test]
fn each_step_is_one_run_and_a_changed_workflow_waits_for_the_gate() {
    let fixture = DeliveryFixture::new(POLICY);
    let trusted = fixture.run_origin_git("rev-parse main");
    let candidate = fixture.push_unapproved_commit(".github/workflows/deploy.yml");
    assert_eq!(
        [fixture.advance_deployment(), fixture.advance_deployment()],
        ["VALIDATING"; 2]
    );
    let [validation] = fixture.list_runs().try_into().unwrap();
    assert_eq!(
        fixture.run_origin_git(&format!(
            "rev-parse {}",
            validation["ref"].as_str().unwrap()
        )),
        trusted
    );
    assert_eq!(validation["inputs"]["source"], trusted);
    assert_eq!(
        fixture.complete_run("validate", "success")["state"],
        "AWAITING_APPROVAL"
    );
    assert_eq!(
        (
            fixture.list_runs().len(),
            fixture.run_origin_git("for-each-ref refs/heads/workflow")
        ),
        (1, String::new())
    );

    fixture.run_gate("deploy");
    fixture.run_advance();
    let run = fixture.list_runs().pop().unwrap();
    let key = &run["inputs"]["key"];
    let inputs = json!({ "source": candidate, "key": key, "action": "deploy", "commit": candidate, "percent": "100" });
    assert_eq!((&run["ref"], &run["inputs"]), (&json!("main"), &inputs));
    fixture.complete_run("deploy", "success");
    assert_eq!(
        fixture.complete_run("verify", "success")["state"],
        "PRODUCTION"
    );
    assert_eq!(
        fixture.list_deployments(),
        [(candidate, "in_progress in_progress success".into())]
    );

    let example = include_str!("../../../examples/github-actions/deploy.yml");
    for input in inputs
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .chain(["production"])
    {
        assert!(
            example.contains(&format!("\n      {input}:\n")),
            "GitHub would refuse the input {input}"
        );
    }
}

#[test]
fn a_run_is_found_by_its_key_and_one_that_never_ends_is_rolled_back() {
    let fixture = DeliveryFixture::new(POLICY);
    fixture.set_option("dispatch-details", "off");
    fixture.push_unapproved_commit("a.txt");
    fixture.run_gate("deploy");
    fixture.run_sandbox("fault", &["drop-after", "--match", "dispatches"]);
    fixture
        .get_runner()
        .run_workflow("admin advance")
        .assert_failure("GITHUB_UNAVAILABLE");
    fixture.run_advance();
    assert_eq!(fixture.list_runs().len(), 1);
    fixture.complete_run("validate", "success");

    fixture.forge_delivery_record(|record| {
        record["deploy"]["pending"]["since"] = json!(PAST_TIMESTAMP)
    });
    assert_contains(
        &fixture.run_advance()["deployment"]["error"],
        "`deploy` did not finish in time",
    );
    let stuck = fixture.complete_run("rollback", "failure");
    assert_eq!(stuck["state"], "ROLLING_BACK");
    assert_contains(&stuck["error"], "/actions/runs/");
    fixture.run_advance();
    assert_eq!(
        fixture.complete_run("rollback", "success")["state"],
        "ROLLED_BACK"
    );
}
