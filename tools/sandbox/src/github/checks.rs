//! Check runs, commit statuses and the workflow runs behind them.

use std::collections::BTreeMap;

use clap::ValueEnum;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::error::{Error, Result};
use super::model::{Stamp, ids_where, row, row_mut};
use super::time::Time;
use super::{Hub, TRUNK};

const MAX_DISPATCH_INPUTS: usize = 25;
pub const DISPATCH_EVENT: &str = "workflow_dispatch";

/// Ordered so that the greatest of several outcomes is their rollup.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Success,
    Queued,
    Pending,
    Failure,
}

impl Outcome {
    pub fn status(self) -> &'static str {
        match self {
            Self::Queued => "QUEUED",
            Self::Pending => "IN_PROGRESS",
            Self::Success | Self::Failure => "COMPLETED",
        }
    }

    pub fn conclusion(self) -> Option<&'static str> {
        match self {
            Self::Success => Some("SUCCESS"),
            Self::Failure => Some("FAILURE"),
            Self::Queued | Self::Pending => None,
        }
    }

    /// The word for a commit status or a rollup.
    pub fn state(self) -> &'static str {
        self.conclusion().unwrap_or("PENDING")
    }
}

/// A conclusion that branch rules treat as a success or as a failure.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SpecialConclusion {
    Skipped,
    Cancelled,
    StartupFailure,
    /// A startup failure whose suite has no `workflowRun`.
    UnidentifiedFailure,
}

/// Selects the workflow run of a job.
#[derive(Default)]
pub struct RunSelector {
    /// A workflow's file name, with or without its extension.
    pub workflow: Option<String>,
    /// Jobs of one commit that have the same number share a run. `None` starts a new run.
    pub number: Option<u64>,
    pub event: Option<String>,
}

/// Made when a commit first becomes the head of a branch, whether or not any check follows.
#[derive(Serialize, Deserialize)]
pub struct Suite {
    pub branch: String,
    pub at: Time,
}

#[derive(Serialize, Deserialize)]
pub struct Check {
    pub commit: String,
    pub at: Time,
    /// The workflow run of a check run; a commit status has none.
    pub run: Option<u64>,
    pub report: Report,
}

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub name: String,
    pub outcome: Outcome,
    #[serde(default)]
    pub special_conclusion: Option<SpecialConclusion>,
    pub description: Option<String>,
    pub target_url: Option<String>,
    pub log: Option<String>,
    pub annotations: Vec<Annotation>,
}

impl Report {
    pub fn named(name: &str, outcome: Outcome) -> Self {
        Self {
            name: name.into(),
            outcome,
            special_conclusion: None,
            description: None,
            target_url: None,
            log: None,
            annotations: Vec::new(),
        }
    }

    pub fn get_conclusion(&self) -> Option<&'static str> {
        match self.special_conclusion {
            Some(SpecialConclusion::Skipped) => Some("SKIPPED"),
            Some(SpecialConclusion::Cancelled) => Some("CANCELLED"),
            Some(SpecialConclusion::StartupFailure | SpecialConclusion::UnidentifiedFailure) => {
                Some("STARTUP_FAILURE")
            }
            None => self.outcome.conclusion(),
        }
    }
}

impl Check {
    /// A queued job, or one whose run failed at startup, is missing from the rollup.
    fn is_in_rollup(&self) -> bool {
        let has_started = self.report.outcome != Outcome::Queued
            && self.report.get_conclusion() != Some("STARTUP_FAILURE");
        self.run.is_none() || has_started
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Annotation {
    pub path: String,
    pub line: u64,
    pub message: String,
}

#[derive(Serialize, Deserialize)]
pub struct Run {
    pub workflow: String,
    pub event: String,
    pub commit: String,
    pub branch: Option<String>,
    pub inputs: Map<String, Value>,
    pub outcome: Outcome,
    pub attempt: u64,
    /// The `number` of the [`RunSelector`] that created the run.
    #[serde(default)]
    pub number: Option<u64>,
    pub started: Stamp,
}

impl Run {
    pub fn workflow_name(&self) -> &str {
        self.workflow
            .rsplit_once('.')
            .map_or(&self.workflow, |(name, _)| name)
    }

    /// As if the workflow had `run-name: ${{ inputs.key }}`.
    pub fn title(&self) -> &str {
        self.inputs
            .get("key")
            .and_then(Value::as_str)
            .unwrap_or(self.workflow_name())
    }
}

impl Hub {
    /// Adds a check run, in a workflow run of its own. Returns the check.
    pub fn report_check(&mut self, commit: &str, report: Report) -> u64 {
        self.report_job(commit, report, RunSelector::default())
    }

    /// Adds a job to the run that `selector` names, in place of an unfinished job of the same name.
    /// Returns the check.
    pub fn report_job(&mut self, commit: &str, report: Report, selector: RunSelector) -> u64 {
        let workflow = selector.workflow.as_deref().map(format_workflow_file);
        let mut matching_runs = ids_where(&self.model.runs, |run| {
            selector.number.is_some()
                && run.number == selector.number
                && run.commit == commit
                && workflow.as_ref().is_none_or(|file| *file == run.workflow)
        });
        let run_id = matching_runs.pop().unwrap_or_else(|| {
            // A new run supersedes the earlier ones of its workflow, so unrelated jobs need separate workflows.
            let is_default_workflow = selector.number.is_some() || report.name == "build";
            let default_name = if is_default_workflow {
                "ci"
            } else {
                &report.name
            };
            let workflow = workflow.unwrap_or_else(|| format_workflow_file(default_name));
            self.create_run(commit, workflow, selector)
        });
        let unfinished_jobs = ids_where(&self.model.checks, |check| {
            check.run == Some(run_id)
                && check.report.name == report.name
                && check.report.outcome.conclusion().is_none()
        });
        if let Some(job_id) = unfinished_jobs.first() {
            self.model.checks.remove(job_id);
        }
        let job_id = self.insert_check(commit, Some(run_id), report);
        self.update_run_outcome(run_id);
        job_id
    }

    fn create_run(&mut self, commit: &str, workflow: String, selector: RunSelector) -> u64 {
        let first_suite = self.model.suites.get(commit);
        let is_on_trunk = first_suite.is_some_and(|suite| suite.branch == TRUNK)
            || self.tip(TRUNK).is_ok_and(|tip| tip == commit);
        let mut groups = self.model.queue.iter().flat_map(|entry| &entry.group);
        let event = if groups.any(|group| group.commit == commit) {
            "merge_group"
        } else if is_on_trunk {
            "push"
        } else {
            "pull_request"
        };
        let run = Run {
            workflow,
            event: selector.event.unwrap_or_else(|| event.into()),
            commit: commit.into(),
            branch: self
                .model
                .branches
                .iter()
                .find(|(_, tip)| *tip == commit)
                .map(|(name, _)| name.clone()),
            inputs: Map::new(),
            outcome: Outcome::Queued,
            attempt: 1,
            number: selector.number,
            started: self.model.stamp(self.actor),
        };
        let id = self.model.new_id();
        self.model.runs.insert(id, run);
        id
    }

    /// A run has no conclusion until all of its jobs have one.
    fn update_run_outcome(&mut self, run_id: u64) {
        let outcomes = self.list_jobs(run_id).map(|job| job.report.outcome);
        let outcome = outcomes.max_by_key(|outcome| (outcome.conclusion().is_none(), *outcome));
        if let Some(outcome) = outcome
            && let Some(run) = self.model.runs.get_mut(&run_id)
        {
            run.outcome = outcome;
        }
    }

    pub fn list_jobs(&self, run_id: u64) -> impl Iterator<Item = &Check> {
        let checks = self.model.checks.values();
        checks.filter(move |check| check.run == Some(run_id))
    }

    /// The conclusion of the run's jobs if they all have the same one, and otherwise that of its outcome.
    pub fn get_run_conclusion(&self, run_id: u64) -> Result<Option<&'static str>> {
        let mut conclusions: Vec<_> = self
            .list_jobs(run_id)
            .map(|job| job.report.get_conclusion())
            .collect();
        conclusions.dedup();
        Ok(match conclusions[..] {
            [conclusion] => conclusion,
            _ => row(&self.model.runs, run_id)?.outcome.conclusion(),
        })
    }

    /// A status replaces the earlier one of its context, whereas check runs pile up.
    pub fn report_status(&mut self, commit: &str, report: Report) -> u64 {
        let replaced = |check: &Check| {
            check.run.is_none() && check.commit == commit && check.report.name == report.name
        };
        self.model.checks.retain(|_, check| !replaced(check));
        self.insert_check(commit, None, report)
    }

    pub fn checks_of(&self, commit: &str) -> Vec<u64> {
        ids_where(&self.model.checks, |check| {
            check.commit == commit && check.is_in_rollup()
        })
    }

    pub fn latest_checks(&self, commit: &str) -> BTreeMap<&str, Outcome> {
        let checks = self
            .model
            .checks
            .values()
            .filter(|check| check.commit == commit && check.is_in_rollup());
        checks
            .map(|check| (check.report.name.as_str(), check.report.outcome))
            .collect()
    }

    pub fn outcome_of(&self, commit: &str, name: &str) -> Option<Outcome> {
        self.latest_checks(commit).get(name).copied()
    }

    pub fn rollup(&self, commit: &str) -> Option<Outcome> {
        self.latest_checks(commit).into_values().max()
    }

    pub fn job_log(&self, id: u64) -> Result<String> {
        let check = row(&self.model.checks, id)?;
        let report = &check.report;
        let conclusion = check
            .run
            .and(report.outcome.conclusion())
            .ok_or_else(|| Error::not_found("Not Found"))?;
        Ok(report
            .log
            .clone()
            .unwrap_or_else(|| format!("{} {}: {conclusion}\n", check.at.iso(), report.name)))
    }

    pub fn rerun_failed_jobs(&mut self, id: u64) -> Result<()> {
        self.require_write()?;
        let has_started = self.get_run_conclusion(id)? != Some("STARTUP_FAILURE");
        let run = row_mut(&mut self.model.runs, id)?;
        match run.outcome {
            Outcome::Failure if has_started => {
                (run.outcome, run.attempt) = (Outcome::Queued, run.attempt + 1)
            }
            Outcome::Failure | Outcome::Success => {
                return Err(Error::forbidden("This workflow run cannot be retried"));
            }
            Outcome::Queued | Outcome::Pending => {
                return Err(Error::forbidden("This workflow is already running"));
            }
        }
        let failed_jobs = ids_where(&self.model.checks, |check| {
            check.run == Some(id) && check.report.outcome == Outcome::Failure
        });
        for job_id in failed_jobs {
            if let Some(job) = self.model.checks.remove(&job_id) {
                let report = Report::named(&job.report.name, Outcome::Queued);
                self.insert_check(&job.commit, Some(id), report);
            }
        }
        Ok(())
    }

    /// Any workflow file is taken to exist. Returns the run.
    pub fn dispatch(
        &mut self,
        workflow: &str,
        reference: &str,
        inputs: Map<String, Value>,
    ) -> Result<u64> {
        self.require_write()?;
        let name = reference.strip_prefix("refs/heads/").unwrap_or(reference);
        let commit = self
            .tip(name)
            .or_else(|_| self.commit_named(&format!("refs/tags/{name}")));
        let commit =
            commit.map_err(|_| Error::invalid(format!("No ref found for: {reference}")))?;
        if inputs.len() > MAX_DISPATCH_INPUTS {
            return Err(Error::invalid(format!(
                "No more than {MAX_DISPATCH_INPUTS} inputs are allowed"
            )));
        }
        if let Some((name, _)) = inputs
            .iter()
            .find(|(_, value)| !value.is_string() && !value.is_boolean())
        {
            return Err(Error::invalid(format!("Invalid value for input '{name}'")));
        }
        let run = Run {
            workflow: workflow.into(),
            event: DISPATCH_EVENT.into(),
            commit,
            branch: Some(name.into()),
            inputs,
            outcome: Outcome::Queued,
            attempt: 1,
            number: None,
            started: self.model.stamp(self.actor),
        };
        let id = self.model.new_id();
        self.model.runs.insert(id, run);
        Ok(id)
    }

    pub fn conclude_run(&mut self, id: u64, outcome: Outcome) -> Result<()> {
        row_mut(&mut self.model.runs, id)?.outcome = outcome;
        let last_job = ids_where(&self.model.checks, |check| check.run == Some(id)).pop();
        for (job_id, job) in &mut self.model.checks {
            let is_unfinished = job.run == Some(id) && job.report.outcome.conclusion().is_none();
            if is_unfinished || last_job == Some(*job_id) {
                job.report.outcome = outcome;
                job.report.special_conclusion = None;
            }
        }
        self.update_run_outcome(id);
        Ok(())
    }

    fn insert_check(&mut self, commit: &str, run: Option<u64>, report: Report) -> u64 {
        let (id, at) = (self.model.new_id(), self.model.tick());
        self.model.checks.insert(
            id,
            Check {
                commit: commit.into(),
                at,
                run,
                report,
            },
        );
        id
    }
}

fn format_workflow_file(name: &str) -> String {
    if name.ends_with(".yml") || name.ends_with(".yaml") {
        return name.into();
    }
    format!("{name}.yml")
}
