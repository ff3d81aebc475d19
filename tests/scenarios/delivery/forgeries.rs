//! Anyone who can push can rewrite our refs, and anyone can comment. Neither opens a gate.

use serde_json::{Value, json};

use super::fixture::*;
use crate::support::assert_contains;

fn forge_approval(rollout: &mut Value, step: Value) {
    (rollout["step"], rollout["decided"], rollout["reasons"]) = (step, json!("approve"), json!([]));
}

#[test]
fn rewritten_records_and_copied_markers_shift_no_traffic() {
    let fixture = DeliveryFixture::new(DEPLOY);
    let commit = fixture.land_file("a.txt", "high");
    fixture.forge_record("refs/workflow/subtasks/sk-101", |record| {
        record["risk"] = json!("normal")
    });
    fixture
        .get_agent()
        .call_api("DELETE", "issues/2/labels/risk:high", Value::Null);
    assert_eq!(
        (fixture.advance_deployment(), fixture.take_steps()),
        (json!("AWAITING_APPROVAL"), vec!["validate".into()])
    );

    let marker_comment = format!(
        "<!-- workflow:delivery {} -->",
        json!({ "decision": "approve", "commit": commit })
    );
    let comments = format!("commits/{commit}/comments");
    fixture
        .get_agent()
        .call_api("POST", &comments, json!({ "body": marker_comment }));
    fixture
        .get_user("reader")
        .call_api("POST", &comments, json!({ "body": marker_comment }));
    let remark =
        fixture
            .get_user("human")
            .call_api("POST", &comments, json!({ "body": "Looks risky." }));
    fixture.get_user("human").call_api(
        "PATCH",
        &format!("comments/{}", remark["id"]),
        json!({ "body": marker_comment }),
    );
    fixture.forge_delivery_record(|record| {
        record["production"] = json!(commit);
        forge_approval(&mut record["deploy"], json!("gate"));
    });
    assert_eq!(
        (fixture.advance_deployment(), fixture.take_steps()),
        (json!("AWAITING_APPROVAL"), vec![])
    );

    fixture.forge_delivery_record(|record| {
        forge_approval(&mut record["deploy"], json!({ "shift": 100 }))
    });
    assert_eq!(
        (fixture.advance_deployment(), fixture.take_steps()),
        (json!("ROLLED_BACK"), vec!["rollback".into()])
    );

    fixture.forge_delivery_record(|record| record["deploy"] = json!("damaged"));
    assert_contains(&fixture.run_advance()["warnings"], "damaged");
    fixture.run_origin_git("update-ref -d refs/workflow/shared/delivery");
    fixture.run_advance();
    assert_eq!(fixture.take_steps(), NO_STEPS);
    fixture.run_gate("deploy");
    assert_eq!(fixture.advance_deployment(), "PRODUCTION");
}

#[test]
fn an_approval_that_was_used_cannot_be_used_again() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    let old = fixture.deploy_unapproved_commit("old.txt");
    fixture.deploy_unapproved_commit("new.txt");
    let replay = |commit: &str| {
        fixture.forge_delivery_record(|record| {
            (record["deploy"]["commit"], record["deploy"]["attempt"]) =
                (json!(commit), json!("again"));
            forge_approval(&mut record["deploy"], json!("gate"));
            record["hold"] = json!(false);
        });
        fixture.advance_deployment()
    };
    for commit in [old, "1".repeat(40)] {
        assert_eq!(
            (replay(&commit), fixture.take_steps()),
            (json!("PRODUCTION"), vec![])
        );
        fixture.push_unapproved_commit(&commit);
        fixture.run_gate("deploy");
        fixture.run_advance();
        fixture.take_requests();
    }

    let bad = fixture.push_unapproved_commit("bad.txt");
    fixture.set_provider_behavior("*verify*", "exit 1");
    fixture.run_gate("deploy");
    assert_eq!(fixture.advance_deployment(), "ROLLED_BACK");
    fixture.take_requests();
    assert_eq!(
        (replay(&bad), fixture.take_steps()),
        (json!("ROLLED_BACK"), vec![])
    );
}

#[test]
fn a_commit_swapped_in_while_a_pass_runs_is_authorized_again() {
    let fixture = DeliveryFixture::new(DEPLOY);
    let normal = fixture.land_file("a.txt", "normal");
    fixture.set_provider_behavior("*validate*", r#"echo '{"pending": true}'"#);
    fixture.run_advance();
    let unapproved = fixture.push_files(
        "main",
        &[("scripts/provider", &build_provider_script("v2"))],
    );
    let mut forged = fixture.read_delivery_record();
    (forged["deploy"]["commit"], forged["deploy"]["step"]) =
        (json!(unapproved), json!({ "shift": 100 }));
    forged["deploy"]["pending"] = Value::Null;
    fixture
        .get_agent()
        .write_file("../swapped", forged.to_string());
    let (git, name) = (
        "GIT_CONFIG_NOSYSTEM=1 git -C \"$HOME/origin.git\"",
        "refs/workflow/shared/delivery",
    );
    fixture.set_provider_behavior(
        "*validate*",
        &format!(
            "{git} update-ref {name} \"$({git} commit-tree -F ../swapped '{name}^{{tree}}')\""
        ),
    );
    fixture.take_requests();
    fixture.run_advance();
    let requests = fixture.take_requests();
    assert_eq!(format_steps(&requests), ["validate", "rollback"]);
    assert_eq!(
        (&requests[0]["commit"], &requests[1]["commit"]),
        (&json!(normal), &json!(unapproved))
    );
    assert_all_requests_have(&requests, "version", "v1");
}

#[test]
fn a_release_cannot_be_forged_or_replayed_after_a_halt() {
    let fixture = DeliveryFixture::new(RELEASE);
    let commit = fixture.land_file("a.txt", "normal");
    fixture.run_gate("release --stop");
    let mut waiting = fixture.read_delivery_record()["releases"].take();
    assert_eq!(waiting["TASK-42"]["commit"], commit);
    let mut forge = |step: Value| {
        // A forger can read the journal, and so can name the current basis.
        let (_, state) = fixture.get_remote_state();
        let latest = state["deployments"]
            .as_object()
            .unwrap()
            .values()
            .next_back()
            .unwrap();
        let latest_attempt = latest["description"]
            .as_str()
            .unwrap()
            .rsplit(' ')
            .next()
            .unwrap();
        waiting["TASK-42"]["basis"] = json!(format!("{latest_attempt}:none"));
        waiting["TASK-42"]["attempt"] = json!(format!("after-{latest_attempt}"));
        fixture.forge_delivery_record(|record| {
            record["releases"] = waiting.clone();
            forge_approval(&mut record["releases"]["TASK-42"], step);
        });
        fixture.run_advance();
        fixture.take_steps()
    };
    assert_eq!(forge(json!("gate")), NO_STEPS);
    assert_eq!(forge(json!({ "shift": 100 })), ["expose 0"]);

    fixture.run_gate("release");
    fixture.run_advance();
    assert_eq!(fixture.get_task_status()["release"]["state"], "RELEASED");
    fixture.push_unapproved_commit("later.txt");
    fixture.run_gate("release TASK-42 --stop");
    fixture.take_requests();
    assert_eq!(forge(json!("gate")), NO_STEPS);
    assert_eq!(forge(json!({ "shift": 100 })), ["expose 0"]);
}
