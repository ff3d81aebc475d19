//! Providers that misbehave.

use serde_json::json;

use super::fixture::*;
use crate::support::assert_contains;

#[test]
fn a_provider_that_fails_or_prints_excessive_or_invalid_output_leaves_a_clear_state() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    fixture.push_unapproved_commit("a.txt");
    let cases = [
        (
            "printf '\\033[2Jno image' >&2; exit 3",
            "`validate` exited with 3",
        ),
        ("yes", "printed too much"),
        ("yes | head -c 3000000 >&2; exit 1", "exited with 1"),
        ("printf 'Deploying\\377'", "other than one JSON object"),
        (
            r#"echo '{"pending": "maybe"}'"#,
            "other than one JSON object",
        ),
    ];
    for (script, expected) in cases {
        fixture.set_provider_behavior("*", script);
        fixture.run_gate("deploy");
        let advanced = fixture.run_advance();
        assert_eq!(
            (&advanced["deployment"]["state"], &advanced["next"][0]),
            (&json!("FAILED"), &json!("gate deploy"))
        );
        let error = advanced["deployment"]["error"].as_str().unwrap();
        assert!(
            error.contains(expected) && error.len() < 1100 && !error.contains('\x1b'),
            "{error}"
        );
        assert_eq!(fixture.take_steps(), ["validate"]);
    }
    assert_eq!(fixture.list_deployments(), []);
}

#[test]
fn a_provider_that_hangs_is_killed_and_its_step_rolled_back() {
    let fixture = DeliveryFixture::new(&format!("{QUICK_DEPLOY}timeout = '4s'"));
    fixture.push_unapproved_commit("a.txt");
    fixture.set_provider_behavior("*:deploy:*", "sleep 600");
    fixture.run_gate("deploy");
    let deployment = fixture.run_advance()["deployment"].take();
    assert_eq!(deployment["state"], "ROLLED_BACK");
    assert_contains(&deployment["error"], "`deploy` timed out");
}

#[test]
fn a_rollback_that_fails_is_tried_again_with_productions_script() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    fixture.push_files(
        "main",
        &[("scripts/provider", &build_provider_script("v2"))],
    );
    fixture.set_provider_behavior("*:deploy:*|*:rollback:*", "exit 1");
    fixture.run_gate("deploy");
    let stuck = fixture.run_advance();
    assert_eq!(
        (&stuck["deployment"]["state"], &stuck["next"][0]),
        (&json!("ROLLING_BACK"), &json!("admin advance"))
    );
    assert_contains(&stuck["deployment"]["error"], "`rollback` exited");
    let failed = fixture.take_requests().pop().unwrap();

    fixture.reset_provider();
    let undone = fixture.run_advance()["deployment"].take();
    assert_eq!(undone["state"], "ROLLED_BACK");
    assert_eq!(undone["error"], "The provider's `deploy` exited with 1.");
    let repeated = fixture.take_requests().pop().unwrap();
    assert_eq!(
        (&failed["version"], &repeated["version"]),
        (&json!("v2"), &json!("v1"))
    );
    assert_eq!(failed["key"], repeated["key"]);
}

#[test]
fn titles_reach_providers_as_data() {
    let fixture = DeliveryFixture::new(&format!(
        "{QUICK_DEPLOY}[task]\ncommand = 'sh scripts/provider'"
    ));
    let title = r#"추천 $(touch ~/ran) `touch ~/ran`; "it's" \n"#;
    let line = format!(
        "start --task TASK-42 --type fix --title {}",
        shlex::try_quote(title).unwrap()
    );
    let worktree = fixture.get_agent().with_directory(
        fixture.get_agent().run_workflow(&line).assert_success()["workspace"]["path"]
            .as_str()
            .unwrap(),
    );
    worktree.write_file("a.txt", "first\n");
    fixture.land_subtask(&worktree, "normal");
    fixture.run_advance();
    let requests = fixture.take_requests();
    let of = |action: &str| {
        requests
            .iter()
            .find(|request| request["action"] == action)
            .unwrap()
    };
    assert_eq!(
        [&of("link")["title"], &of("deploy")["subtasks"][0]["title"]],
        [title; 2]
    );
    assert!(!fixture.directory.join("ran").exists());
}

#[test]
fn a_provider_gets_its_files_as_a_new_checkout_would_and_keeps_its_ignored_ones() {
    let fixture = DeliveryFixture::new(QUICK_DEPLOY);
    fixture.push_files(
        "main",
        &[
            (".gitignore", "state\n"),
            (".gitattributes", "*.txt eol=crlf\n"),
        ],
    );
    fixture.set_provider_behavior("*:deploy:*", "cat a.txt >>state; cp state \"$HOME/seen\"");
    fixture.deploy_unapproved_commit("a.txt");
    fixture.deploy_unapproved_commit(".gitattributes");
    assert_eq!(
        fixture.get_agent().read_file("../seen"),
        "by hand\r\nby hand\n"
    );
}
