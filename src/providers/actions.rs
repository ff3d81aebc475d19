//! Deploys through a GitHub Actions workflow: one dispatched run for each step, polled once in each pass.

use serde::Serialize;

use super::error::ProviderError;
use super::request::{ProviderAction, RolloutRequest, RolloutScope};
use crate::git::Git;
use crate::git::refs::RefUpdate;
use crate::git::remote::PushOutcome;
use crate::github::{ActionsRun, GitHub};
use crate::messages::Result;
use crate::model::delivery::PendingRun;
use crate::model::ids::WorkflowFileName;
use crate::model::{Branch, Oid};
use crate::store::{Store, ref_names};

pub enum StepProgress {
    Done,
    /// `run_id` is `None` until the run is known.
    Running {
        run_id: Option<u64>,
    },
}

/// What to do if the step is not pending, and an earlier run with its key has failed.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FailedRunHandling {
    Report,
    Redispatch,
}

pub struct ActionsProvider<'a> {
    pub store: &'a Store,
    pub git: &'a Git,
    pub github: &'a GitHub,
    pub workflow_file: &'a WorkflowFileName,
    /// The trusted commit, whose version of the workflow and its scripts may run.
    pub source_commit: &'a Oid,
    pub trunk_tip: &'a Oid,
}

/// The inputs of `workflow_dispatch`, all of which are strings.
#[derive(Serialize)]
struct DispatchInputs<'a> {
    source: &'a Oid,
    key: &'a str,
    action: ProviderAction,
    commit: &'a Oid,
    #[serde(skip_serializing_if = "Option::is_none")]
    percent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    production: Option<&'a Oid>,
}

impl ActionsProvider<'_> {
    /// Dispatches the step's run, or reports its progress. `pending_run` is set if an earlier pass dispatched it.
    pub fn run_step(
        &self,
        request: &RolloutRequest,
        pending_run: Option<&PendingRun>,
        failed_run_handling: FailedRunHandling,
    ) -> Result<StepProgress> {
        let Some(run) = self.find_run(request, pending_run)? else {
            if pending_run.is_some() {
                return Ok(StepProgress::Running { run_id: None });
            }
            return self.dispatch_run(request);
        };
        let Some(conclusion) = run.conclusion else {
            return Ok(StepProgress::Running {
                run_id: Some(run.id),
            });
        };
        let has_succeeded = conclusion == "success";
        if !has_succeeded
            && failed_run_handling == FailedRunHandling::Redispatch
            && pending_run.is_none()
        {
            return self.dispatch_run(request);
        }
        // A leftover branch is harmless, so a failed deletion must not replace the step's result.
        let _ = self.delete_provider_branch();
        if !has_succeeded {
            return Err(ProviderError::RunFailed {
                action: request.action,
                conclusion,
                run_url: run.html_url,
            }
            .into());
        }
        Ok(StepProgress::Done)
    }

    fn find_run(
        &self,
        request: &RolloutRequest,
        pending_run: Option<&PendingRun>,
    ) -> Result<Option<ActionsRun>> {
        if let Some(run_id) = pending_run.and_then(|pending_run| pending_run.run_id) {
            return self.github.get_workflow_run(run_id).map(Some);
        }
        // A dispatch has no idempotency key, so the workflow puts `request.key` in the name of its run.
        let runs = self
            .github
            .list_dispatched_runs(self.workflow_file.as_str())?;
        Ok(runs
            .into_iter()
            .find(|run| run.display_title.contains(&request.key)))
    }

    fn dispatch_run(&self, request: &RolloutRequest) -> Result<StepProgress> {
        let production = match &request.scope {
            RolloutScope::Deploy { production } => production.as_ref(),
            RolloutScope::Release { .. } => None,
        };
        let inputs = serde_json::to_value(DispatchInputs {
            source: self.source_commit,
            key: &request.key,
            action: request.action,
            commit: &request.commit,
            percent: request.percent.map(|percent| percent.to_string()),
            production,
        })?;
        let branch = self.prepare_dispatch_branch()?;
        let run_id =
            self.github
                .dispatch_workflow(self.workflow_file.as_str(), &branch, &inputs)?;
        Ok(StepProgress::Running { run_id })
    }

    /// A dispatch runs a branch's version of the workflow. Returns trunk if its version is the trusted one, and
    /// otherwise creates a branch at `source_commit`.
    fn prepare_dispatch_branch(&self) -> Result<Branch> {
        let Some(branch) = self.find_provider_branch()? else {
            return Ok(self.store.refs.get_trunk());
        };
        let creation = RefUpdate {
            name: branch.to_ref_name(),
            new_oid: Some(self.source_commit.clone()),
            expected_oid: None,
        };
        if self.push_update(creation)? != PushOutcome::Pushed {
            let source_commit = self.source_commit.clone();
            return Err(ProviderError::ProviderBranchMoved {
                branch,
                source_commit,
            }
            .into());
        }
        Ok(branch)
    }

    fn delete_provider_branch(&self) -> Result<()> {
        if let Some(branch) = self.find_provider_branch()? {
            self.push_update(RefUpdate {
                name: branch.to_ref_name(),
                new_oid: None,
                expected_oid: Some(self.source_commit.clone()),
            })?;
        }
        Ok(())
    }

    /// Returns `None` if `.github` is the same in `source_commit` and `trunk_tip`, so that no branch is needed.
    fn find_provider_branch(&self) -> Result<Option<Branch>> {
        let resolve_workflows =
            |commit: &Oid| self.git.resolve_revision(&format!("{commit}:.github"));
        if resolve_workflows(self.source_commit)? == resolve_workflows(self.trunk_tip)? {
            return Ok(None);
        }
        let branch = ref_names::format_provider_branch(self.source_commit)
            .parse()
            .map_err(std::io::Error::other)?;
        Ok(Some(branch))
    }

    fn push_update(&self, update: RefUpdate) -> Result<PushOutcome> {
        self.git
            .push_refs(&self.store.remote, &[update], None, None)
    }
}
