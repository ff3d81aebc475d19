//! Setting a repository up, diagnosing it, and worktrees that are ready to work in.

mod doctor;
mod driver;
mod init;
mod policy;
mod runner;
mod worktrees;

use serde_json::Value;

use crate::support::{TestUser, as_array, as_str};

/// Runs `admin doctor`, and returns a line `STATUS TOPIC: MESSAGE` for each finding.
fn run_doctor(user: &TestUser, flags: &str) -> Value {
    let report = user
        .run_workflow(&format!("admin doctor {flags}"))
        .assert_success();
    let findings = as_array(&report["findings"]);
    assert_eq!(
        report["healthy"],
        findings
            .iter()
            .all(|finding| finding["status"] != "problem")
    );
    let line = |finding: &Value| {
        let status = as_str(&finding["status"]);
        assert_eq!(
            ["problem", "warning"].contains(&status),
            !as_array(&finding["remedy"]).is_empty(),
            "{finding}"
        );
        format!(
            "{status} {}: {}",
            as_str(&finding["topic"]),
            as_str(&finding["message"])
        )
    };
    findings.iter().map(line).collect()
}
