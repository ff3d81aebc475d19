//! GitHub's response about the CI of one commit, in the shape of
//! `github/graphql/commit_ci.fragment.graphql`.

use jiff::Timestamp;
use serde::Deserialize;

use super::ids::Oid;

#[derive(Clone, Debug, Deserialize)]
pub struct CommitCi {
    pub oid: Oid,
    /// A run that is queued, or that failed at startup, has a suite and no entry in `checks`.
    #[serde(default)]
    pub suites: Vec<CiSuite>,
    #[serde(default)]
    pub checks: Vec<CiCheckRun>,
}

/// The check suite of one GitHub Actions run, or of another GitHub App.
#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CiSuite {
    pub database_id: Option<u64>,
    /// `None` until the suite has completed.
    pub conclusion: Option<String>,
    pub created_at: Timestamp,
    pub updated_at: Timestamp,
    pub workflow_run: Option<WorkflowRun>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkflowRun {
    pub database_id: Option<u64>,
    pub event: String,
    pub url: String,
    pub workflow: Workflow,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Workflow {
    /// Identifies the workflow file. Two files may have the same `name`.
    pub database_id: Option<u64>,
    pub name: String,
    /// Ends with the name of the workflow file.
    pub resource_path: String,
    /// `ACTIVE`, unless the workflow is deleted or disabled.
    pub state: String,
}

/// One run of a check, or a commit status.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CiCheckRun {
    pub id: Option<String>,
    /// Increases with every run. For GitHub Actions it is the job's id.
    pub database_id: Option<u64>,
    #[serde(alias = "context")]
    pub name: String,
    #[serde(alias = "state")]
    pub conclusion: Option<String>,
    #[serde(alias = "createdAt")]
    pub started_at: Option<Timestamp>,
    #[serde(alias = "targetUrl")]
    pub details_url: Option<String>,
    pub description: Option<String>,
    /// `None` for a commit status.
    pub check_suite: Option<SuiteRef>,
}

impl CiCheckRun {
    pub fn get_suite_id(&self) -> Option<u64> {
        self.check_suite.as_ref()?.database_id
    }

    pub fn is_skipped(&self) -> bool {
        self.conclusion.as_deref() == Some("SKIPPED")
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SuiteRef {
    pub database_id: Option<u64>,
}

/// GitHub's response to a request to rerun the failed jobs of a run.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RerunResponse {
    Started,
    /// A job of the run has not finished.
    InProgress,
    /// The run is older than 30 days.
    Expired,
    /// The run has no failed job, as after a startup failure.
    NotRetryable,
}
