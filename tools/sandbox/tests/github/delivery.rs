//! Checks, workflow runs, deployments and issues.

use serde_json::json;

use crate::world::World;

#[test]
fn a_rerun_replaces_the_failed_jobs_of_its_run() {
    let world = World::with_pull();
    let fields = "statusCheckRollup { contexts(first: 9) { nodes { ... on CheckRun {
        status databaseId checkSuite { workflowRun { databaseId } } } } } }";
    let checks = || world.pull(2, fields)["statusCheckRollup"]["contexts"]["nodes"].take();
    assert!(checks().is_null());
    world.control("ci change failure --log repo/README.md");
    let failed = checks()[0].take();
    let log = world.sh(
        "agent",
        &format!(
            "gh api repos/acme/shop/actions/jobs/{}/logs",
            failed["databaseId"]
        ),
    );
    assert!(log.text().starts_with("# shop"));
    let rerun = format!(
        "POST actions/runs/{}/rerun-failed-jobs",
        failed["checkSuite"]["workflowRun"]["databaseId"]
    );
    world.rest("agent", &rerun, json!({})).json();
    world
        .rest("agent", &rerun, json!({}))
        .refused("already running");
    assert!(checks().is_null());
    world.control(&format!(
        "run {} success",
        failed["checkSuite"]["workflowRun"]["databaseId"]
    ));
    let jobs = checks();
    assert_eq!(jobs.as_array().unwrap().len(), 1);
    assert_eq!(jobs[0]["checkSuite"], failed["checkSuite"]);
    assert_ne!(jobs[0]["databaseId"], failed["databaseId"]);
}

#[test]
fn a_dispatch_takes_a_branch_and_may_not_name_its_run() {
    let world = World::new();
    let dispatch = |reference: &str| {
        let body = json!({"ref": reference, "inputs": {"key": "k-1"}, "return_run_details": true});
        world.rest(
            "runner",
            "POST actions/workflows/deploy.yml/dispatches",
            body,
        )
    };
    dispatch(&world.sh("agent", "git rev-parse main").text()).refused("No ref found");
    let run = dispatch("main").json()["workflow_run_id"].take();
    world.control(&format!("run {run} failure"));
    assert_eq!(
        world.get(&format!("actions/runs/{run}"))["conclusion"],
        "failure"
    );
    world.control("set dispatch-details off");
    assert_eq!(dispatch("main").text(), "");
    let newest = world.get("actions/workflows/deploy.yml/runs")["workflow_runs"][0].take();
    assert_eq!(
        [&newest["display_title"], &newest["status"]],
        ["k-1", "queued"]
    );
}

#[test]
fn deployments_have_their_traps_and_supersede_each_other() {
    let world = World::new();
    let old = world.push("main", "main", "one", "1");
    world.push("main", "main", "two", "2");
    world.control(&format!("ci {old} failure --status"));
    let deploy = |body| world.rest("runner", "POST deployments", body);
    deploy(json!({"ref": old, "required_contexts": []})).refused("Conflict merging");
    deploy(json!({"ref": old, "auto_merge": false})).refused("status checks failed");
    for reference in [old.as_str(), "main"] {
        let id = deploy(json!({"ref": reference, "auto_merge": false, "required_contexts": []}))
            .json()["id"]
            .take();
        let statuses = format!("POST deployments/{id}/statuses");
        world
            .rest(
                "runner",
                &statuses,
                json!({"state": "success", "description": "x".repeat(141)}),
            )
            .refused("too long");
        world
            .rest("runner", &statuses, json!({"state": "success"}))
            .json();
    }
    let seen = world.repository("deployments(first: 9) { nodes { state } }");
    assert_eq!(
        seen["deployments"]["nodes"],
        json!([{"state": "INACTIVE"}, {"state": "ACTIVE"}])
    );
}

#[test]
fn a_sub_issue_has_one_parent_and_a_label_one_name() {
    let world = World::new();
    world
        .mutate(
            "agent",
            "createIssue",
            r#"repositoryId: "R_shop", title: "Part", parentIssueId: "I_1""#,
        )
        .json();
    world
        .rest("agent", "POST issues", json!({"title": "Another task"}))
        .json();
    let child = world.get("issues/1/sub_issues")[0]["id"].take();
    world
        .rest(
            "agent",
            "POST issues/3/sub_issues",
            json!({"sub_issue_id": 2}),
        )
        .refused("HTTP 404");
    world
        .rest(
            "agent",
            "POST issues/3/sub_issues",
            json!({"sub_issue_id": child}),
        )
        .refused("only have one parent");
    world
        .mutate(
            "agent",
            "addSubIssue",
            r#"issueId: "I_2", subIssueId: "I_1""#,
        )
        .refused("circular");
    world
        .rest(
            "agent",
            "POST issues/1/labels",
            json!({"labels": ["risk:high"]}),
        )
        .refused("does not exist");
    world
        .rest("agent", "POST labels", json!({"name": "risk:high"}))
        .json();
    world
        .rest("agent", "POST labels", json!({"name": "Risk:High"}))
        .refused("already been taken");
    assert_eq!(
        world
            .rest("agent", "POST issues/1/labels", json!(["risk:high"]))
            .json()[0]["name"],
        "risk:high"
    );
    assert_eq!(
        world
            .rest("agent", "DELETE issues/1/labels/risk%3Ahigh", json!({}))
            .json(),
        json!([])
    );
}
