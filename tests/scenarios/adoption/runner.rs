//! The GitHub Actions runner: where it is offered, and what starts it.

use serde_json::{Value, json};

use crate::delivery::fixture::{DEPLOY, DeliveryFixture};
use crate::support::{TestEnvironment, assert_contains};

const ADVANCE_FILE: &str = ".github/workflows/advance.yml";

#[test]
fn plan_without_environments_is_offered_the_watch() {
    let environment = TestEnvironment::new();
    let deploy_workflow = "name: Ship\non: workflow_dispatch\n";
    let policy = "[deploy]\nworkflow = 'deploy.yml'\n";
    environment.push_files(
        "main",
        &[
            (".workflow.toml", policy),
            (".github/workflows/deploy.yml", deploy_workflow),
        ],
    );
    let human = environment.get_user("human");
    human.run_git("pull -q");

    environment.set_option("free-plan", "on");
    let result = human.run_workflow("admin init --actions").assert_success();
    assert_contains(&result["notes"], "admin advance --watch");
    assert!(
        !human.has_file(ADVANCE_FILE) && !human.has_file(".github/workflows/advance-timer.yml")
    );

    environment.set_option("free-plan", "off");
    human.run_workflow("admin init --actions").assert_success();
    let advance_workflow = human.read_file(ADVANCE_FILE);
    assert!(
        advance_workflow.contains("workflows: [\"Ship\"]") && !advance_workflow.contains("cron")
    );
}

#[test]
fn enterprise_server_is_offered_the_watch() {
    let environment = TestEnvironment::new();
    environment.set_option("host", "git.example.com");
    let human = environment.get_user("human");
    let result = human.run_workflow("admin init --actions").assert_success();
    assert_contains(&result["notes"], "Enterprise Server");
    assert!(!human.has_file(ADVANCE_FILE));
}

#[test]
#[ignore = "needs jq"]
fn needs_tools_runner_accepts_only_an_environment_limited_to_trunk() {
    let template = include_str!("../../../src/templates/advance.yml");
    let documents = yaml_rust2::YamlLoader::load_from_str(template).unwrap();
    let step = documents[0]["jobs"]["advance"]["steps"][0]["run"]
        .as_str()
        .unwrap();
    let script = format!("gh() {{ jq -r \"$4\" <<< \"$RESPONSE\"; }}\n{step}");
    let selected = json!({ "custom_branch_policies": true });
    let trunk = json!({ "type": "branch", "name": "main" });
    let wildcard = json!({ "type": "branch", "name": "*" });
    for (policy, entries, expected) in [
        (&selected, json!([trunk]), true),
        (&selected, json!([wildcard]), false),
        (&selected, json!([trunk, wildcard]), false),
        (&selected, json!([{ "type": "tag", "name": "main" }]), false),
        (
            &json!({ "protected_branches": true }),
            json!([trunk]),
            false,
        ),
        (&Value::Null, json!([]), false),
    ] {
        let response = json!({ "deployment_branch_policy": policy, "branch_policies": entries });
        let output = std::process::Command::new("bash")
            .args(["-ec", &script])
            .env("TRUNK", "main")
            .env("RESPONSE", response.to_string())
            .output()
            .unwrap();
        assert_eq!(output.status.success(), expected, "{response}");
    }
}

#[test]
fn runner_is_needed_only_from_a_gate_until_the_rollout_ends() {
    let fixture = DeliveryFixture::new(&format!("{DEPLOY}bake = '1h'"));
    assert_eq!(fixture.run_advance()["pending"], false);
    // Waiting for a person is no work for the runner.
    fixture.push_files(
        "main",
        &[(
            ADVANCE_FILE,
            include_str!("../../../src/templates/advance.yml"),
        )],
    );
    fixture.land_file("a.txt", "high");
    let result = fixture.run_advance();
    assert_eq!(
        (&result["deployment"]["state"], &result["pending"]),
        (&json!("AWAITING_APPROVAL"), &json!(false))
    );

    fixture.run_gate("deploy");
    let runs: Value = serde_json::from_str(&fixture.run_sandbox("runs", &[])).unwrap();
    assert_eq!(
        (&runs[0]["workflow"], &runs[0]["ref"]),
        (&json!("advance.yml"), &json!("main"))
    );
    assert_eq!(fixture.run_advance()["pending"], true);

    fixture.run_gate("deploy --stop");
    assert_eq!(fixture.run_advance()["pending"], false);
}
