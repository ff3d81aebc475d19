//! Evaluates the CI of any commit by its workflow runs and its external checks.

use std::collections::BTreeMap;

use crate::model::ci::{CiCheckRun, CiSuite, CommitCi, WorkflowRun};
use crate::model::subtask_state::{CiState, CiSummary, EvaluatedCiCheck};

/// The `name` in `templates/advance.yml`. Its jobs appear among a commit's checks but test nothing,
/// so they are ignored.
pub(super) const ADVANCE_WORKFLOW_NAME: &str = "Workflow advance";

/// The name of the check that stands for a startup failure whose workflow GitHub does not identify.
const UNIDENTIFIED_RUN_NAME: &str = "GitHub Actions";

/// Selects the GitHub Actions runs that count. External checks always count.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventFilter {
    /// Runs of every event. A required check that has not started is pending.
    PullRequest,
    /// `push` and `merge_group` runs, which excludes deploy runs. A required check may run on pull
    /// requests only, so it is awaited only while a run is unfinished.
    Trunk,
}

impl EventFilter {
    fn includes_run(self, run: &WorkflowRun) -> bool {
        run.workflow.name != ADVANCE_WORKFLOW_NAME
            && (self == Self::PullRequest || matches!(run.event.as_str(), "push" | "merge_group"))
    }
}

/// If `required_names` is empty, every check counts.
pub fn evaluate_commit_ci(
    commit_ci: &CommitCi,
    filter: EventFilter,
    required_names: &[String],
) -> CiSummary {
    summarize_checks(
        list_evaluated_checks(commit_ci, filter, required_names),
        required_names,
    )
}

pub(super) fn list_evaluated_checks(
    commit_ci: &CommitCi,
    filter: EventFilter,
    required_names: &[String],
) -> Vec<EvaluatedCiCheck> {
    let mut checks = list_current_checks(commit_ci, filter);
    let mut missing_names: Vec<&String> = required_names.iter().collect();
    missing_names.retain(|&name| !checks.iter().any(|check| check.run.name == *name));
    let has_unfinished_run = checks.iter().any(EvaluatedCiCheck::is_in_unfinished_run);
    let mut required_jobs = checks.clone();
    required_jobs.retain(|check| required_names.contains(&check.run.name));
    for check in &mut checks {
        // A missing required check may belong to any unfinished run or, if there is none, to a run
        // that failed before it created its jobs.
        let may_contain_missing_check = !missing_names.is_empty()
            && match check.state {
                CiState::Pending => check.is_in_unfinished_run(),
                _ => check.is_whole_run() && !has_unfinished_run,
            };
        check.is_required = required_names.is_empty()
            || required_names.contains(&check.run.name)
            || may_contain_missing_check
            || may_prevent_required_job(check, &required_jobs);
    }
    if filter == EventFilter::PullRequest {
        let missing_checks = missing_names.into_iter();
        checks.extend(missing_checks.map(|name| EvaluatedCiCheck::from_unstarted(name, None)));
    }
    checks
}

/// Whether `check` may be the reason why its run has no result for one of `required_jobs`.
fn may_prevent_required_job(check: &EvaluatedCiCheck, required_jobs: &[EvaluatedCiCheck]) -> bool {
    let Some(run) = check.get_workflow_run() else {
        return false;
    };
    let (own_jobs, other_jobs): (Vec<_>, Vec<_>) = required_jobs
        .iter()
        .filter_map(|job| Some((&job.run, job.get_workflow_run()?)))
        .filter(|(_, job_run)| job_run.workflow.resource_path == run.workflow.resource_path)
        .partition(|(_, job_run)| job_run.database_id == run.database_id);
    // GitHub skips a job if one that it `needs` fails, and its own rules accept that as a pass.
    let has_skipped_job = own_jobs.iter().any(|(job, _)| job.is_skipped());
    // The run for another event shows which jobs this run has not created.
    let lacks_job = other_jobs
        .iter()
        .any(|(job, _)| own_jobs.iter().all(|(own_job, _)| own_job.name != job.name));
    match check.state {
        CiState::Pending => has_skipped_job || lacks_job,
        CiState::Failed => has_skipped_job || lacks_job && check.is_whole_run(),
        _ => false,
    }
}

pub(super) fn summarize_checks(
    checks: Vec<EvaluatedCiCheck>,
    required_names: &[String],
) -> CiSummary {
    // A skipped job satisfies a check that is required by name, but does not show that anything
    // was tested.
    let is_result = |check: &EvaluatedCiCheck| {
        check.is_waived
            || !check.is_unstarted && (!required_names.is_empty() || !check.run.is_skipped())
    };
    let has_required_check_in = |state| {
        checks
            .iter()
            .any(|check| check.is_required && check.state == state)
    };
    let state = if !checks.iter().any(is_result) {
        CiState::None
    } else if has_required_check_in(CiState::Failed) {
        CiState::Failed
    } else if has_required_check_in(CiState::Pending) {
        CiState::Pending
    } else if has_required_check_in(CiState::Passed) || checks.iter().any(|check| check.is_waived) {
        CiState::Passed
    } else {
        CiState::None
    };
    CiSummary {
        checks,
        ..CiSummary::from_state(state)
    }
}

/// Lists the checks that nothing has superseded, ordered by name.
pub(super) fn list_current_checks(
    commit_ci: &CommitCi,
    filter: EventFilter,
) -> Vec<EvaluatedCiCheck> {
    let mut runs_by_trigger: BTreeMap<_, Vec<RunWithJobs<'_>>> = BTreeMap::new();
    for suite in &commit_ci.suites {
        if let Some(run) = &suite.workflow_run
            && filter.includes_run(run)
        {
            let mut jobs: Vec<_> = commit_ci.checks.iter().collect();
            jobs.retain(|job| job.check_suite.is_some() && job.get_suite_id() == suite.database_id);
            let trigger = (run.workflow.database_id, &run.workflow.name, &run.event);
            let runs = runs_by_trigger.entry(trigger).or_default();
            runs.push(RunWithJobs { suite, run, jobs });
        }
    }
    let mut checks = list_external_checks(commit_ci);
    checks.extend(commit_ci.suites.iter().filter_map(find_unidentified_run));
    checks.extend(runs_by_trigger.into_values().flat_map(list_workflow_checks));
    checks.sort_by(|left, right| left.run.name.cmp(&right.run.name));
    checks
}

/// GitHub may give the suite of a startup failure no `workflowRun`. Its event is then unknown, so
/// it counts under every filter.
fn find_unidentified_run(suite: &CiSuite) -> Option<EvaluatedCiCheck> {
    if suite.workflow_run.is_some() || suite.conclusion.as_deref() != Some("STARTUP_FAILURE") {
        return None;
    }
    let whole_run = CiCheckRun {
        name: UNIDENTIFIED_RUN_NAME.into(),
        conclusion: suite.conclusion.clone(),
        ..CiCheckRun::default()
    };
    Some(evaluate_check(&whole_run, Some(suite)))
}

struct RunWithJobs<'a> {
    suite: &'a CiSuite,
    run: &'a WorkflowRun,
    /// A rerun replaces the jobs of its run, so two jobs of one name are different jobs.
    jobs: Vec<&'a CiCheckRun>,
}

impl RunWithJobs<'_> {
    fn has_skipped_all_jobs(&self) -> bool {
        get_conclusion_state(self.suite.conclusion.as_deref()) == CiState::Passed
            && self.jobs.iter().all(|job| job.is_skipped())
    }

    /// Evaluates each job whose name is `name`, unless it was skipped.
    fn list_executed_jobs(&self, name: &str) -> Vec<EvaluatedCiCheck> {
        self.jobs
            .iter()
            .filter(|job| job.name == name && !job.is_skipped())
            .map(|job| evaluate_check(job, Some(self.suite)))
            .collect()
    }
}

/// Evaluates the newest of `runs`, which have the same workflow and event. A later event such as
/// `labeled` may skip jobs, and that does not replace their earlier results.
fn list_workflow_checks(mut runs: Vec<RunWithJobs<'_>>) -> Vec<EvaluatedCiCheck> {
    runs.sort_by_key(|run| (!run.has_skipped_all_jobs(), run.run.database_id));
    let Some((current_run, earlier_runs)) = runs.split_last() else {
        return Vec::new();
    };
    let mut checks = Vec::new();
    for job in &current_run.jobs {
        let mut earlier_results = earlier_runs
            .iter()
            .rev()
            .map(|run| run.list_executed_jobs(&job.name));
        if job.is_skipped()
            && let Some(results) = earlier_results.find(|results| !results.is_empty())
        {
            checks.extend(results);
        } else {
            checks.push(evaluate_check(job, Some(current_run.suite)));
        }
    }

    // A queued job has no check run yet, and a run that fails at startup never has one.
    let run_state = get_conclusion_state(current_run.suite.conclusion.as_deref());
    if run_state != CiState::Passed && !checks.iter().any(|check| check.state == run_state) {
        let whole_run = CiCheckRun {
            name: current_run.run.workflow.name.clone(),
            conclusion: current_run.suite.conclusion.clone(),
            details_url: Some(current_run.run.url.clone()),
            ..CiCheckRun::default()
        };
        checks.push(evaluate_check(&whole_run, Some(current_run.suite)));
    }
    checks
}

/// Lists the commit statuses, and the latest check run of each name in each suite of another App.
/// Those suites are not evaluated: an App that runs no checks leaves its suite queued for ever.
fn list_external_checks(commit_ci: &CommitCi) -> Vec<EvaluatedCiCheck> {
    let mut latest_checks = BTreeMap::new();
    for check in &commit_ci.checks {
        let is_actions_job = check.check_suite.is_some()
            && commit_ci.suites.iter().any(|suite| {
                suite.workflow_run.is_some() && suite.database_id == check.get_suite_id()
            });
        if is_actions_job {
            continue;
        }
        let key = (&check.name, check.get_suite_id());
        let latest_check = latest_checks.entry(key).or_insert(check);
        if check.database_id >= latest_check.database_id {
            *latest_check = check;
        }
    }
    latest_checks
        .into_values()
        .map(|check| evaluate_check(check, None))
        .collect()
}

fn evaluate_check(check: &CiCheckRun, actions_suite: Option<&CiSuite>) -> EvaluatedCiCheck {
    EvaluatedCiCheck {
        run: check.clone(),
        actions_suite: actions_suite.cloned(),
        state: get_conclusion_state(check.conclusion.as_deref()),
        is_required: true,
        ..EvaluatedCiCheck::default()
    }
}

fn get_conclusion_state(conclusion: Option<&str>) -> CiState {
    match conclusion {
        None | Some("PENDING" | "EXPECTED") => CiState::Pending,
        Some("SUCCESS" | "NEUTRAL" | "SKIPPED") => CiState::Passed,
        Some(_) => CiState::Failed,
    }
}
