//! The CI section of a result, with the logs and annotations needed to fix a failure.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::github::{Annotation, GitHub};
use crate::messages::{self, Result};
use crate::model::ci::RerunResponse;
use crate::model::pull_request::RepositoryInfo;
use crate::model::subtask_state::{CiState, CiSummary, EvaluatedCiCheck};
use crate::model::{Oid, text};
use crate::query::remote_state::RemoteState;
use crate::rules::ci::{
    EventFilter, evaluate_commit_ci, extract_failure_log, is_ci_enabled, list_required_names,
};
use crate::runner::parallel;
use crate::runner::redaction::sanitize_output;

const MAX_LISTED_CHECKS: usize = 50;
/// The details of each failure cost two requests and up to a few kilobytes of the result.
const MAX_DETAILED_FAILURES: usize = 3;
const MAX_LOG_BYTES: usize = 6 * 1024;

#[derive(Serialize, JsonSchema)]
pub struct CiReport {
    pub state: CiState,
    /// The checks that have not passed.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<CiCheckReport>,
}

#[derive(Serialize, JsonSchema)]
pub struct TrunkCiReport {
    pub commit: Oid,
    #[serde(flatten)]
    pub ci: CiReport,
}

#[derive(Serialize, JsonSchema)]
pub struct CiCheckReport {
    pub name: String,
    pub state: CiState,
    #[serde(rename = "required")]
    pub is_required: bool,
    /// The check was skipped because the pull request was a draft.
    #[serde(
        rename = "skipped_for_draft",
        skip_serializing_if = "std::ops::Not::not"
    )]
    pub is_skipped_for_draft: bool,
    /// The check has given no result within `[ci] timeout`.
    #[serde(rename = "timed_out", skip_serializing_if = "std::ops::Not::not")]
    pub is_timed_out: bool,
    /// A person approved this change without waiting for the check.
    #[serde(rename = "waived", skip_serializing_if = "std::ops::Not::not")]
    pub is_waived: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub url: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summary: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub annotations: Vec<Annotation>,
    /// The end of the job's log, up to its last error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub log: Option<String>,
}

impl From<&EvaluatedCiCheck> for CiCheckReport {
    fn from(check: &EvaluatedCiCheck) -> Self {
        Self {
            name: text::escape_control_characters(&check.run.name),
            state: check.state,
            is_required: check.is_required,
            is_skipped_for_draft: check.is_skipped_for_draft,
            is_timed_out: check.is_timed_out,
            is_waived: check.is_waived,
            url: check.run.details_url.clone(),
            summary: check
                .run
                .description
                .as_deref()
                .map(text::escape_control_characters),
            annotations: Vec::new(),
            log: None,
        }
    }
}

/// The details of failed checks cost one round trip, and an error in it is only a warning.
pub fn build_ci_report(context: &Context, ci: &CiSummary) -> CiReport {
    let indexed_checks = list_unpassed_checks(ci).into_iter().enumerate().collect();
    let checks = parallel::map_owned_items(indexed_checks, |(index, check)| {
        let mut report = CiCheckReport::from(check);
        if check.run.conclusion.as_deref() == Some("STARTUP_FAILURE") {
            report.summary =
                Some(context.localize(&messages::ci::format_startup_failure_summary()));
        }
        let needs_details = check.state == CiState::Failed && index < MAX_DETAILED_FAILURES;
        if needs_details && let Err(error) = add_failure_details(context, check, &mut report) {
            context.add_warning(error);
        }
        report
    });
    CiReport {
        state: ci.state,
        checks,
    }
}

/// Has no failure details, which would cost the overview a round trip.
pub(super) fn build_trunk_ci_report(remote: &RemoteState) -> Option<TrunkCiReport> {
    let policy = remote.refs.get_policy();
    let unread_repository = RepositoryInfo::default();
    let repository = remote.get_repository().unwrap_or(&unread_repository);
    if !is_ci_enabled(policy, repository) {
        return None;
    }
    let (commit, summary) = match &repository.trunk_ci {
        Some(commit_ci) => {
            let required_names = list_required_names(policy, repository);
            (
                &commit_ci.oid,
                evaluate_commit_ci(commit_ci, EventFilter::Trunk, &required_names),
            )
        }
        None => (
            remote.refs.require_trunk_tip().ok()?,
            CiSummary::from_state(CiState::Unknown),
        ),
    };
    let checks = list_unpassed_checks(&summary)
        .into_iter()
        .map(CiCheckReport::from);
    Some(TrunkCiReport {
        commit: commit.clone(),
        ci: CiReport {
            state: summary.state,
            checks: checks.collect(),
        },
    })
}

/// Lists failed checks first.
fn list_unpassed_checks(ci: &CiSummary) -> Vec<&EvaluatedCiCheck> {
    let mut unpassed_checks: Vec<_> = ci
        .checks
        .iter()
        .filter(|check| check.state != CiState::Passed)
        .collect();
    unpassed_checks.sort_by_key(|check| (check.state != CiState::Failed, !check.is_required));
    unpassed_checks.truncate(MAX_LISTED_CHECKS);
    unpassed_checks
}

fn add_failure_details(
    context: &Context,
    check: &EvaluatedCiCheck,
    report: &mut CiCheckReport,
) -> Result<()> {
    let github = context.get_github()?;
    let Some(check_run_id) = &check.run.id else {
        return Ok(());
    };
    let (log, check_run_report) = parallel::run_in_parallel(
        || fetch_failure_log(github, check),
        || github.get_check_run_report(check_run_id),
    );
    report.log = log?;
    let check_run_report = check_run_report?;
    report.summary = check_run_report.summary;
    report.annotations = check_run_report.annotations;
    Ok(())
}

/// Only a GitHub Actions job has a log.
fn fetch_failure_log(github: &GitHub, check: &EvaluatedCiCheck) -> Result<Option<String>> {
    if check.get_workflow_run().is_some()
        && let Some(job_id) = check.run.database_id
        && let Some(log) = github.get_job_log_tail(job_id)?
    {
        let failure_log = sanitize_output(extract_failure_log(&log).as_bytes());
        return Ok(Some(text::truncate_start(&failure_log, MAX_LOG_BYTES)));
    }
    Ok(None)
}

/// Reruns the failed GitHub Actions jobs of the current head. Returns GitHub's response for each run.
pub fn rerun_failed_checks(context: &Context, ci: &CiSummary) -> Result<Vec<RerunResponse>> {
    let run_ids: BTreeSet<u64> = ci
        .checks
        .iter()
        .filter(|check| check.state == CiState::Failed)
        .filter_map(|check| check.get_workflow_run()?.database_id)
        .collect();
    let results = parallel::map_owned_items(run_ids.into_iter().collect(), |run_id| {
        context.get_github()?.request_rerun(run_id)
    });
    results.into_iter().collect()
}
