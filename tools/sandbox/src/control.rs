//! Commands that play the rest of the world: CI, settings, faults and crowds of reviewers.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, ensure};
use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use crate::api::faults::{Fault, FaultKind};
use crate::github::Hub;
use crate::github::account::Account;
use crate::github::checks::{
    Annotation, DISPATCH_EVENT, Outcome, Report, RunSelector, SpecialConclusion,
};
use crate::github::settings::Key;
use crate::layout::Sandbox;
use crate::setup;

#[derive(Args)]
#[group(skip)]
pub struct Ci {
    /// A branch or a commit id
    branch: String,
    outcome: JobOutcome,
    /// The check's name
    #[arg(long, default_value = "build")]
    name: String,
    /// The job's log
    #[arg(long, value_name = "FILE", conflicts_with = "status")]
    log: Option<PathBuf>,
    /// May be repeated
    #[arg(long = "annotation", value_name = "PATH:LINE:TEXT", value_parser = annotation, conflicts_with = "status")]
    annotations: Vec<Annotation>,
    /// Report a commit status instead of a check run
    #[arg(long)]
    status: bool,
    /// The job's workflow [default: `ci` for `build` or with --run, otherwise the check's name]
    #[arg(long, value_name = "NAME", conflicts_with = "status")]
    workflow: Option<String>,
    /// Put the job in run N of this commit instead of a new run
    #[arg(long, value_name = "N", conflicts_with = "status")]
    run: Option<u64>,
    /// The event of a new run [default: `merge_group`, `push` or `pull_request`, by the commit]
    #[arg(long, conflicts_with = "status")]
    event: Option<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum JobOutcome {
    Success,
    /// An unfinished run in which the job has no check run yet
    Queued,
    Pending,
    Failure,
    Skipped,
    Cancelled,
    /// A failed run with no check runs
    StartupFailure,
    /// Like startup-failure, but the suite has no `workflowRun`
    UnidentifiedFailure,
}

impl JobOutcome {
    fn build_report(self, name: &str) -> Report {
        let (outcome, special_conclusion) = match self {
            Self::Success => (Outcome::Success, None),
            Self::Queued => (Outcome::Queued, None),
            Self::Pending => (Outcome::Pending, None),
            Self::Failure => (Outcome::Failure, None),
            Self::Skipped => (Outcome::Success, Some(SpecialConclusion::Skipped)),
            Self::Cancelled => (Outcome::Failure, Some(SpecialConclusion::Cancelled)),
            Self::StartupFailure => (Outcome::Failure, Some(SpecialConclusion::StartupFailure)),
            Self::UnidentifiedFailure => (
                Outcome::Failure,
                Some(SpecialConclusion::UnidentifiedFailure),
            ),
        };
        Report {
            special_conclusion,
            ..Report::named(name, outcome)
        }
    }
}

#[derive(Args)]
#[group(skip)]
pub struct Threads {
    #[arg(value_name = "PR")]
    pull: u64,
    count: u64,
    #[arg(long)]
    resolved: bool,
    /// Start each comment with this grade in brackets
    #[arg(long, value_parser = ["R", "C", "A"])]
    grade: Option<String>,
    #[arg(long = "as", value_name = "ACCOUNT", default_value = "human")]
    author: Account,
}

impl Ci {
    pub fn run(self, sandbox: &Sandbox) -> anyhow::Result<()> {
        let read = |file: &PathBuf| {
            fs::read(file).with_context(|| format!("cannot read {}", file.display()))
        };
        let log = self
            .log
            .as_ref()
            .map(read)
            .transpose()?
            .map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        let report = Report {
            log,
            annotations: self.annotations,
            ..self.outcome.build_report(&self.name)
        };
        ensure!(
            !self.status || report.special_conclusion.is_none(),
            "a commit status is `success`, `pending` or `failure`"
        );
        let selector = RunSelector {
            workflow: self.workflow,
            number: self.run,
            event: self.event,
        };
        change(sandbox, Account::Runner, |hub| {
            let commit = hub.commit_named(&self.branch)?;
            if self.status {
                hub.report_status(&commit, report)
            } else {
                hub.report_job(&commit, report, selector)
            };
            Ok(())
        })
    }
}

impl Threads {
    pub fn run(&self, sandbox: &Sandbox) -> anyhow::Result<()> {
        let grade = self
            .grade
            .as_ref()
            .map(|grade| format!("[{grade}] "))
            .unwrap_or_default();
        change(sandbox, self.author, |hub| {
            let first = hub.threads_of(self.pull).len() as u64 + 1;
            let bodies =
                (first..first + self.count).map(|position| format!("{grade}Thread {position}"));
            for thread in hub
                .fill_with_threads(self.pull, bodies)?
                .into_iter()
                .filter(|_| self.resolved)
            {
                hub.set_resolved(thread, true)?;
            }
            Ok(())
        })
    }
}

/// Reports every check that the front entry of the merge queue waits for.
pub fn finish_queue_front(sandbox: &Sandbox, outcome: Outcome) -> anyhow::Result<()> {
    change(sandbox, Account::Runner, |hub| {
        let group = hub
            .model
            .queue
            .first()
            .and_then(|entry| entry.group.clone())
            .context("the merge queue is empty")?;
        let required = hub.model.settings.required_checks.clone();
        for name in if required.is_empty() {
            vec!["build".into()]
        } else {
            required
        } {
            hub.report_check(&group.commit, Report::named(&name, outcome));
        }
        Ok(())
    })
}

pub fn set(sandbox: &Sandbox, key: Key, value: &str) -> anyhow::Result<()> {
    change(sandbox, Account::Human, |hub| {
        let mut network = sandbox.network()?;
        hub.model.settings.set(&mut network, key, value)?;
        match key {
            Key::Host => setup::move_to_host(sandbox, &hub.model.settings.host)?,
            Key::LagHead if !hub.model.settings.lag_head => hub.end_lag()?,
            _ => {}
        }
        sandbox.set_network(network)
    })
}

pub fn order_fault(sandbox: &Sandbox, fault: Fault) -> anyhow::Result<()> {
    ensure!(
        !fault.kind.is_field_error() || fault.failing_field().is_some(),
        "`partial` needs --field NAME"
    );
    change(sandbox, Account::Human, |hub| {
        let faults = &mut hub.model.bookkeeping.faults;
        if fault.kind == FaultKind::Clear {
            faults.clear()
        } else {
            faults.push(fault)
        }
        Ok(())
    })
}

pub fn conclude_run(sandbox: &Sandbox, id: u64, outcome: Outcome) -> anyhow::Result<()> {
    change(sandbox, Account::Runner, |hub| {
        hub.conclude_run(id, outcome)
            .with_context(|| format!("run {id}"))
    })
}

pub fn dispatched_runs(sandbox: &Sandbox) -> anyhow::Result<Value> {
    let hub = Hub::open(sandbox, Account::Human)?;
    let runs = hub
        .model
        .runs
        .iter()
        .filter(|(_, run)| run.event == DISPATCH_EVENT)
        .map(|(id, run)| {
            json!({
                "id": id,
                "workflow": run.workflow,
                "ref": run.branch,
                "inputs": run.inputs,
                "status": run.outcome.status().to_lowercase(),
                "conclusion": run.outcome.conclusion().map(str::to_lowercase),
            })
        });
    Ok(runs.collect())
}

/// The model without the sandbox's own bookkeeping, so that reads and refused writes leave it equal.
pub fn state(sandbox: &Sandbox) -> anyhow::Result<Value> {
    let mut state = serde_json::to_value(Hub::open(sandbox, Account::Human)?.model)?;
    state
        .as_object_mut()
        .and_then(|tables| tables.shift_remove("bookkeeping"));
    Ok(state)
}

fn change(
    sandbox: &Sandbox,
    actor: Account,
    act: impl FnOnce(&mut Hub) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let mut hub = Hub::open(sandbox, actor)?;
    act(&mut hub)?;
    hub.save()
}

fn annotation(text: &str) -> anyhow::Result<Annotation> {
    let [path, line, message] = text.splitn(3, ':').collect::<Vec<_>>()[..] else {
        anyhow::bail!("expected PATH:LINE:TEXT");
    };
    Ok(Annotation {
        path: path.into(),
        line: line.parse()?,
        message: message.into(),
    })
}
