use serde_json::{Value, json};

use super::commit::ADVANCE_WORKFLOW_NAME;
use super::*;
use crate::model::pull_request::RepositoryInfo;
use crate::model::subtask_state::{CiState, CiSummary};
use crate::rules::fixtures::{build_oid, build_policy, build_pull_request, build_time, merge_json};
use crate::rules::triggers::ActionsWorkflow;

/// Builds the CI of commit `a`. Each of `runs`, oldest first, is `WORKFLOW[@EVENT] CONCLUSION`,
/// followed by `JOB=CONCLUSION` for each job. The conclusion `-` means unfinished, and the workflow
/// `?` means a suite with no `workflowRun`.
fn build_commit_ci(runs: &[&str]) -> Value {
    let parse_conclusion = |word: &str| json!((word != "-").then_some(word));
    let mut suites = Vec::new();
    let mut checks = Vec::new();
    for (index, description) in runs.iter().enumerate().rev() {
        let words: Vec<_> = description.split(' ').collect();
        let (name, event) = words[0]
            .split_once('@')
            .unwrap_or((words[0], "pull_request"));
        let workflow = json!({
            "name": name.replace('_', " "), "resourcePath": format!("/{name}.yml"), "state": "ACTIVE",
        });
        let created_at = build_time(10 * (index as i64 + 1));
        let run = json!({ "databaseId": index, "event": event, "url": "", "workflow": workflow });
        suites.push(json!({
            "databaseId": index, "conclusion": parse_conclusion(words[1]),
            "createdAt": created_at, "updatedAt": created_at,
            "workflowRun": (name != "?").then_some(run),
        }));
        for job in &words[2..] {
            let (name, conclusion) = job.split_once('=').unwrap();
            checks.push(json!({
                "id": "R", "name": name, "conclusion": parse_conclusion(conclusion),
                "checkSuite": { "databaseId": index },
            }));
        }
    }
    // The suite of an App that runs no checks.
    suites
        .push(json!({ "databaseId": 99, "createdAt": build_time(1), "updatedAt": build_time(1) }));
    json!({ "oid": build_oid('a'), "suites": suites, "checks": checks })
}

/// Each case is the runs, the required names and the expected state.
fn assert_states(filter: EventFilter, cases: &[(&[&str], &[&str], CiState)]) {
    for (runs, required_names, expected) in cases {
        let commit_ci = serde_json::from_value(build_commit_ci(runs)).unwrap();
        let names: Vec<_> = required_names.iter().map(ToString::to_string).collect();
        let summary = evaluate_commit_ci(&commit_ci, filter, &names);
        assert_eq!(summary.state, *expected, "{runs:?} {required_names:?}");
    }
}

const BUILD_PASSED: &str = "CI SUCCESS build=SUCCESS";
const BUILD_FAILED: &str = "CI FAILURE build=FAILURE";
const BUILD_SKIPPED: &str = "CI SKIPPED build=SKIPPED";
const DOCS_PASSED: &str = "Docs SUCCESS docs=SUCCESS";

#[test]
fn newest_run_of_each_workflow_determines_the_state() {
    use CiState::{Failed, None, Passed, Pending};
    #[rustfmt::skip]
    assert_states(EventFilter::PullRequest, &[
        (&[], &[], None),
        (&[], &["build"], None),
        (&[BUILD_FAILED, BUILD_PASSED], &[], Passed),
        (&[BUILD_PASSED, "CI - build=-"], &[], Pending),
        (&[BUILD_FAILED, "Docs SUCCESS build=SUCCESS"], &["build"], Failed),
        (&["CI - build=- lint=CANCELLED"], &[], Failed),
        (&["CI FAILURE build=NEUTRAL lint=FAILURE"], &["build"], Passed),
        (&[DOCS_PASSED], &["build"], Pending),
        (&[BUILD_SKIPPED], &[], None),
        (&[BUILD_SKIPPED], &["build"], Passed),
        (&["Workflow_advance SUCCESS relay=SUCCESS"], &[], None),
        (&["Workflow_advance FAILURE relay=FAILURE", BUILD_PASSED], &[], Passed),
        // Runs and jobs that have no check run.
        (&[DOCS_PASSED, "CI -"], &[], Pending),
        (&["CI - lint=SUCCESS"], &[], Pending),
        (&[BUILD_PASSED, "CI -"], &["build"], Pending),
        (&[BUILD_PASSED, "Docs -"], &["build"], Passed),
        (&[DOCS_PASSED, "CI STARTUP_FAILURE"], &[], Failed),
        (&["CI STARTUP_FAILURE"], &["build"], Failed),
        (&["Docs STARTUP_FAILURE", "CI -"], &["build"], Pending),
        // Two jobs of one name, and superseded runs.
        (&["CI FAILURE test=FAILURE test=SUCCESS"], &["test"], Failed),
        (&["CI CANCELLED test(matrix.os)=CANCELLED", "CI SUCCESS test(linux)=SUCCESS"], &[], Passed),
        (&["CI@push FAILURE build=FAILURE", BUILD_PASSED], &[], Failed),
        // A later run that skips a job does not replace its result.
        (&[BUILD_FAILED, BUILD_SKIPPED], &["build"], Failed),
        (&["CI FAILURE test(linux)=FAILURE", "CI SKIPPED test=SKIPPED", DOCS_PASSED], &[], Failed),
        (&[BUILD_FAILED, "CI SUCCESS build=SKIPPED label=SUCCESS"], &[], Failed),
    ]);
}

#[test]
fn required_job_without_a_result_depends_on_its_run() {
    use CiState::{Failed, Passed, Pending};
    let push_passed = "CI@push SUCCESS build=SUCCESS";
    #[rustfmt::skip]
    assert_states(EventFilter::PullRequest, &[
        (&["CI FAILURE build=FAILURE test=SKIPPED"], &["test"], Failed),
        (&["CI CANCELLED build=CANCELLED test=SKIPPED"], &["test"], Failed),
        (&["CI - build=- test=SKIPPED"], &["test"], Pending),
        (&["CI SUCCESS filter=SUCCESS test=SKIPPED"], &["test"], Passed),
        (&["CI SKIPPED test=SKIPPED", "Docs FAILURE docs=FAILURE"], &["test"], Passed),
        // A second run of the workflow, for another event.
        (&[push_passed, "CI -"], &["build"], Pending),
        (&[push_passed, "CI - setup=-"], &["build"], Pending),
        (&[push_passed, "CI STARTUP_FAILURE"], &["build"], Failed),
        (&[push_passed, "CI - build=SUCCESS lint=-"], &["build"], Passed),
    ]);
}

#[test]
fn startup_failure_without_a_run_fails_only_its_commit() {
    use CiState::{Failed, Passed};
    #[rustfmt::skip]
    assert_states(EventFilter::PullRequest, &[
        (&[DOCS_PASSED, "? STARTUP_FAILURE"], &[], Failed),
        (&[DOCS_PASSED, "? STARTUP_FAILURE"], &["build"], Failed),
        (&[BUILD_PASSED, "? STARTUP_FAILURE"], &["build"], Passed),
    ]);
    let next_head = PullRequestCase {
        runs: &[BUILD_PASSED],
        earlier_runs: &["? STARTUP_FAILURE"],
        ..PullRequestCase::default()
    };
    assert_eq!(next_head.evaluate_ci().state, Passed);
}

#[test]
fn trunk_counts_only_push_and_merge_group_runs() {
    use CiState::{Failed, None, Passed, Pending};
    let push_passed = "CI@push SUCCESS build=SUCCESS";
    #[rustfmt::skip]
    assert_states(EventFilter::Trunk, &[
        (&[BUILD_PASSED], &[], None),
        (&[push_passed, "Deploy@workflow_dispatch -", "Nightly@schedule FAILURE"], &[], Passed),
        (&[push_passed, "CI@merge_group FAILURE build=FAILURE"], &[], Failed),
        (&[push_passed], &["build", "title"], Passed),
        (&[push_passed], &["title"], None),
        (&[push_passed, "Slow@push -"], &["build", "slow"], Pending),
        (&[push_passed, "Slow@push - setup=-"], &["build", "slow"], Pending),
    ]);
}

#[test]
fn advance_workflow_name_matches_its_template() {
    let template = include_str!("../../templates/advance.yml");
    assert!(template.contains(&format!("\nname: {ADVANCE_WORKFLOW_NAME} #")));
}

/// The input of `evaluate_ci` for head `a`, pushed at second 1. Its runs are created at seconds 10, 20 and so on.
#[derive(Default)]
struct PullRequestCase<'a> {
    runs: &'a [&'a str],
    earlier_runs: &'a [&'a str],
    required_names: &'a [&'a str],
    waived_names: &'a [&'a str],
    /// The text of the workflow `CI` on the head.
    workflow: Option<&'a str>,
    ready_second: Option<i64>,
    current_second: i64,
    /// Fields of the pull request.
    overrides: Option<Value>,
}

impl PullRequestCase<'_> {
    fn evaluate_ci(&self) -> CiSummary {
        let ready_event = self.ready_second.map(|second| {
            json!({ "__typename": "ReadyForReviewEvent", "createdAt": build_time(second) })
        });
        let fields = json!({
            "ci": build_commit_ci(self.runs), "earlierHeads": [build_commit_ci(self.earlier_runs)],
            "timelineItems": ready_event.as_slice(),
        });
        let overrides = self.overrides.clone().unwrap_or(json!({}));
        let mut policy = build_policy();
        policy.ci.required = self
            .required_names
            .iter()
            .map(ToString::to_string)
            .collect();
        let workflow = self
            .workflow
            .map(|text| ActionsWorkflow::parse("CI.yml", text).unwrap());
        let files = WorkflowFiles {
            head_workflows: workflow.into_iter().collect(),
            changed_paths: vec!["README.md".into()],
            ..WorkflowFiles::default()
        };
        let waivers: Vec<_> = self
            .waived_names
            .iter()
            .map(|name| compute_waiver_digest(name))
            .collect();
        evaluate_ci(&CiInput {
            policy: &policy,
            repository: &RepositoryInfo::default(),
            pull_request: &build_pull_request(merge_json(fields, overrides)),
            head: &build_oid('a'),
            trunk_name: "main",
            files: &files,
            waivers: &waivers,
            current_time: build_time(self.current_second),
        })
    }
}

#[test]
fn unreadable_checks_and_checks_of_another_head_do_not_pass() {
    let cases = [
        (json!({}), CiState::Passed),
        (json!({ "headRefOid": build_oid('b') }), CiState::Pending),
        (json!({ "ci": null }), CiState::Unknown),
    ];
    for (overrides, expected) in cases {
        let case = PullRequestCase {
            runs: &[BUILD_PASSED],
            overrides: Some(overrides),
            ..Default::default()
        };
        assert_eq!(case.evaluate_ci().state, expected);
    }
}

#[test]
fn job_that_may_have_skipped_the_draft_does_not_pass() {
    use CiState::{Passed, Pending};
    let skips_drafts =
        "{on: pull_request, jobs: {build: {if: github.event.pull_request.draft == false}}}";
    let runs_when_ready = skips_drafts.replace(
        "on: pull_request",
        "on: {pull_request: {types: [ready_for_review]}}",
    );
    let skips_forks = "{on: pull_request, jobs: {build: {if: github.repository_owner == 'acme'}}}";
    let calls_workflow =
        "{on: pull_request, jobs: {build: {uses: acme/ci/.github/workflows/ci.yml@v1}}}";
    // The workflow, the ready and current seconds, then the expected state and `needs_new_head`.
    let cases = [
        (Some(skips_drafts), 15, 16, (Pending, true)),
        (Some(skips_drafts), 5, 16, (Pending, true)),
        (Some(skips_drafts), 0, 16, (Passed, false)),
        (Some(&runs_when_ready), 15, 16, (Pending, false)),
        (Some(&runs_when_ready), 15, 99, (Pending, true)),
        (Some(&runs_when_ready), 5, 16, (Passed, false)),
        (Some(skips_forks), 15, 16, (Passed, false)),
        (Some(calls_workflow), 15, 16, (Pending, true)),
        (None, 10, 16, (Pending, false)),
    ];
    for (workflow, ready_second, current_second, expected) in cases {
        for required_names in [&[][..], &["build"], &["summary"]] {
            let case = PullRequestCase {
                runs: &["CI SUCCESS build=SKIPPED summary=SUCCESS"],
                required_names,
                waived_names: &["build"],
                workflow,
                ready_second: Some(ready_second),
                current_second,
                ..Default::default()
            };
            let summary = case.evaluate_ci();
            assert_eq!(
                (summary.state, summary.needs_new_head),
                expected,
                "{workflow:?} {ready_second} {required_names:?}"
            );
        }
    }
}

#[test]
fn workflow_of_an_earlier_head_is_awaited_if_a_push_triggers_it() {
    use CiState::{Passed, Pending};
    let cases = [
        (BUILD_FAILED, None, Pending),
        (BUILD_PASSED, Some("on: pull_request"), Pending),
        (
            BUILD_PASSED,
            Some("on: {pull_request: {paths: ['**/*.md']}}"),
            Pending,
        ),
        (
            BUILD_PASSED,
            Some("on: {pull_request: {paths: ['src/**']}}"),
            Passed,
        ),
        (
            BUILD_PASSED,
            Some("on: {pull_request: {paths-ignore: ['**/*.md']}}"),
            Passed,
        ),
        (
            BUILD_PASSED,
            Some("on: {pull_request: {types: [opened]}}"),
            Passed,
        ),
        ("CI@pull_request_review SUCCESS build=SUCCESS", None, Passed),
        ("Docs SUCCESS renamed=SUCCESS", None, Passed),
    ];
    for (earlier_run, workflow, expected) in cases {
        let case = PullRequestCase {
            runs: &[DOCS_PASSED],
            earlier_runs: &[earlier_run],
            workflow,
            ..Default::default()
        };
        assert_eq!(
            case.evaluate_ci().state,
            expected,
            "{earlier_run} {workflow:?}"
        );
    }
}

#[test]
fn timeout_starts_at_the_last_event_that_can_start_ci() {
    // The runs, the ready second and the overrides, then whether CI has timed out at second 3,612.
    let cases: [(&[&str], _, _, _); 8] = [
        (&[], None, json!({}), true),
        (&["CI -"], None, json!({}), true),
        (&[BUILD_FAILED, "CI -"], None, json!({}), false),
        (&["CI - build=- lint=FAILURE"], None, json!({}), false),
        (&[], Some(20), json!({}), false),
        (&[], None, json!({ "isDraft": true }), false),
        (&[], None, json!({ "baseRefName": "parent" }), false),
        (&[], None, json!({ "mergeable": "CONFLICTING" }), false),
    ];
    for (runs, ready_second, overrides, expected) in cases {
        let case = PullRequestCase {
            runs,
            ready_second,
            current_second: 3612,
            overrides: Some(overrides),
            ..Default::default()
        };
        assert_eq!(
            case.evaluate_ci().is_timed_out,
            expected,
            "{runs:?} {:?}",
            case.overrides
        );
    }
}

#[test]
fn waiver_covers_only_a_pending_check_that_is_not_required() {
    let cases: [(&[&str], &[&str], CiState); 5] = [
        (&[], &[], CiState::Passed),
        (&["CI - build=-"], &[], CiState::Passed),
        (&["CI - build=- lint=-"], &[], CiState::Pending),
        (&[BUILD_FAILED], &[], CiState::Failed),
        (&[DOCS_PASSED], &["build"], CiState::Pending),
    ];
    for (runs, required_names, expected) in cases {
        let case = PullRequestCase {
            runs,
            earlier_runs: &[BUILD_PASSED],
            required_names,
            waived_names: &["build"],
            ..Default::default()
        };
        assert_eq!(case.evaluate_ci().state, expected, "{runs:?}");
    }
}
