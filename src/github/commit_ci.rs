//! Reads the check suites, check runs and statuses of one commit, and requests their reruns.

mod batches;

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::GitHub;
use super::error::{GitHubError, contains_phrase};
use super::graphql_data::{
    Connection, format_cursor, has_next_page, include_document, into_nodes, parse_value,
    take_value, try_append_page,
};
use crate::messages::Result;
use crate::model::Oid;
use crate::model::ci::{CiCheckRun, CiSuite, CommitCi, RerunResponse};

const BATCHES_DOCUMENT: &str =
    include_document!("batches", "commit_ci.fragment", "ci_pages.fragment");

/// The pages of one commit's CI that have been read so far. The `CommitCi` fragment gives the first.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct CommitCiPages {
    oid: Oid,
    ci_suites: Option<Connection<CiSuite>>,
    /// GitHub returns null if no check has reported.
    #[serde(default)]
    status_check_rollup: StatusCheckRollup,
}

#[derive(Default, Deserialize)]
struct StatusCheckRollup {
    contexts: Option<Connection<CiCheckRun>>,
}

impl CommitCiPages {
    pub(super) fn has_next_page(&self) -> bool {
        has_next_page(&self.ci_suites) || has_next_page(&self.status_check_rollup.contexts)
    }

    /// Converts the pages that have been read, whether or not there are more.
    pub(super) fn into_commit_ci(self) -> CommitCi {
        CommitCi {
            oid: self.oid,
            suites: into_nodes(self.ci_suites),
            checks: into_nodes(self.status_check_rollup.contexts),
        }
    }
}

impl GitHub {
    /// Reads all of the CI of `commit`. Fails if any part is unreadable.
    pub fn get_commit_ci(&self, commit: &Oid) -> Result<CommitCi> {
        let mut pages = self.query_ci_page(commit, Value::Null, Value::Null)?;
        self.read_remaining_ci_pages(&mut pages)?;
        Ok(pages.into_commit_ci())
    }

    /// GitHub gives status 403 for every refusal, so only its text tells one from a missing permission.
    pub fn request_rerun(&self, run_id: u64) -> Result<RerunResponse> {
        match self.rerun_failed_jobs(run_id) {
            Ok(()) => Ok(RerunResponse::Started),
            Err(error) if contains_phrase(&error, "already running") => {
                Ok(RerunResponse::InProgress)
            }
            Err(error) if contains_phrase(&error, "over a month ago") => Ok(RerunResponse::Expired),
            Err(error) if contains_phrase(&error, "cannot be retried") => {
                Ok(RerunResponse::NotRetryable)
            }
            Err(error) => Err(error),
        }
    }

    /// Parses `node`, a JSON object with the fields of the `CommitCi` fragment, and reads its remaining pages.
    pub(super) fn complete_commit_ci(&self, node: Value) -> Result<CommitCi> {
        let mut pages = parse_value(node)?;
        self.read_remaining_ci_pages(&mut pages)?;
        Ok(pages.into_commit_ci())
    }

    pub(super) fn read_remaining_ci_pages(&self, pages: &mut CommitCiPages) -> Result<()> {
        while pages.has_next_page() {
            let contexts = &mut pages.status_check_rollup.contexts;
            let suite_cursor = format_cursor(&pages.ci_suites);
            let page = self.query_ci_page(&pages.oid, suite_cursor, format_cursor(contexts))?;
            let is_appended = try_append_page(&mut pages.ci_suites, page.ci_suites)
                && try_append_page(contexts, page.status_check_rollup.contexts);
            if !is_appended {
                let node_id = pages.oid.to_string();
                return Err(GitHubError::PaginationInterrupted { node_id }.into());
            }
        }
        Ok(())
    }

    fn query_ci_page(
        &self,
        commit: &Oid,
        suite_cursor: Value,
        context_cursor: Value,
    ) -> Result<CommitCiPages> {
        let document = include_document!("commit_ci", "ci_pages.fragment");
        let variables =
            json!({ "commit": commit, "suites": suite_cursor, "contexts": context_cursor });
        let mut repository = self.run_repository_query(document, variables)?;
        parse_value(take_value(&mut repository, "/object"))
    }
}
