//! `scripts/live-test`, against the sandbox.

use std::io::Write;
use std::process::Output;

use crate::support::TestEnvironment;
use crate::support::environment::get_sandbox_binary;

const SCRIPT_PATH: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/live-test");
const GATE_COUNT: usize = 4;

fn run_live_test(environment: &TestEnvironment) -> Output {
    let agent_token = environment.get_agent().run_shell("echo \"$GH_TOKEN\"");
    let mut child = environment
        .get_user("human")
        .with_env("LIVE_TEST_AGENT_TOKEN", &agent_token)
        .build_command(
            get_sandbox_binary(),
            &format!("terminal '{SCRIPT_PATH}' acme/shop"),
        )
        .spawn()
        .unwrap();
    let answers = "y\n".repeat(GATE_COUNT);
    child
        .stdin
        .take()
        .unwrap()
        .write_all(answers.as_bytes())
        .unwrap();
    child.wait_with_output().unwrap()
}

#[test]
#[ignore = "needs Python"]
fn needs_tools_a_repository_with_a_ref_is_refused_unchanged() {
    let environment = TestEnvironment::new();
    let expected_state = environment.get_remote_state();
    let output = run_live_test(&environment);
    assert_eq!(output.status.code(), Some(2), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("acme/shop is not empty"));
    assert_eq!(environment.get_remote_state(), expected_state);
}

#[test]
#[ignore = "needs Python"]
fn needs_tools_every_scenario_passes_and_every_assumption_holds() {
    let environment = TestEnvironment::new();
    environment.run_origin_git("update-ref -d refs/heads/main");
    let output = run_live_test(&environment);
    let report = String::from_utf8_lossy(&output.stdout);
    println!("{report}");
    assert!(
        output.status.success(),
        "{}",
        String::from_utf8_lossy(&output.stderr)
    );
    assert_eq!(report.matches("\npassed ").count(), 5);
    assert!(report.matches("\nheld ").count() >= 13);
    assert!(environment.is_on_trunk("child.txt"));
}
