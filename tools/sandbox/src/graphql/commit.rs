//! Fields of a commit, its checks and its deployments.

use super::args::Args;
use super::node::{Node, unresolved};
use super::output::{NULL, Out, page, record, unserved};
use super::pull::pulls;
use super::repository::{branch_named, git_object};
use crate::github::checks::SpecialConclusion;
use crate::github::checks::{Annotation, Outcome};
use crate::github::deployments::DeploymentStatus;
use crate::github::error::{Error, Result};
use crate::github::model::{Place, ids_where, row};
use crate::github::{FULL_NAME, Hub};

pub fn commit(hub: &Hub, oid: &str, field: &str, args: Args) -> Result<Out> {
    Ok(match field {
        "oid" => oid.into(),
        "abbreviatedOid" => oid.get(..7).into(),
        "url" => hub.url(&format!("/commit/{oid}")).into(),
        "committedDate" => hub.origin.details(oid)?.committed_at.into(),
        "message" => hub.origin.details(oid)?.message.into(),
        "messageHeadline" => hub
            .origin
            .details(oid)?
            .message
            .lines()
            .next()
            .unwrap_or_default()
            .into(),
        "signature" => hub
            .is_commit_signed(oid)?
            .then(|| record! {"isValid": true}.typed("GpgSignature"))
            .into(),
        "tree" => git_object("Tree", &hub.origin.details(oid)?.tree),
        "parents" => page(
            args,
            hub.origin
                .details(oid)?
                .parents
                .into_iter()
                .map(Node::Commit),
        )?,
        "statusCheckRollup" | "checkSuites" if hub.model.settings.checks_forbidden => {
            return Err(Error::forbidden(
                "Resource not accessible by personal access token",
            ));
        }
        "statusCheckRollup" => hub.rollup(oid).map(|_| Node::Rollup(oid.into())).into(),
        "checkSuites" => page(args, list_suites(hub, oid)?)?,
        "associatedPullRequests" => pulls(hub, args, |pull| {
            let contains = pull.commits.iter().any(|commit| commit.oid == oid);
            pull.merge_commit.as_deref() == Some(oid) || (contains && pull.state() != "CLOSED")
        })?,
        "comments" => page(
            args,
            hub.model
                .comments_at(&Place::Commit(oid.into()))
                .into_iter()
                .map(Node::Comment),
        )?,
        "deployments" => deployments(hub, args, Some(oid))?,
        _ => return unserved(field),
    })
}

pub fn rollup(hub: &Hub, oid: &str, field: &str, args: Args) -> Result<Out> {
    match field {
        "state" => Ok(hub.rollup(oid).map(Outcome::state).into()),
        "contexts" => page(args, hub.checks_of(oid).into_iter().map(Node::Check)),
        _ => unserved(field),
    }
}

/// Serves both `CheckRun` and `StatusContext`.
pub fn check(hub: &Hub, id: u64, field: &str, args: Args) -> Result<Out> {
    let check = row(&hub.model.checks, id)?;
    let (report, outcome) = (&check.report, check.report.outcome);
    Ok(match field {
        "databaseId" => id.into(),
        "name" | "context" => report.name.as_str().into(),
        "status" => outcome.status().into(),
        "conclusion" => report.get_conclusion().into(),
        "state" => outcome.state().into(),
        "createdAt" | "startedAt" => check.at.into(),
        "completedAt" => outcome.conclusion().map(|_| check.at).into(),
        "detailsUrl" => check
            .run
            .map(|run| hub.url(&format!("/actions/runs/{run}/job/{id}")))
            .into(),
        "targetUrl" => report.target_url.as_ref().into(),
        "description" | "summary" => report.description.as_ref().into(),
        "title" | "text" => NULL,
        "isRequired" => {
            let pull = hub.model.pull(pull_in_question(hub, args)?)?;
            hub.model
                .settings
                .checks_required_on(&pull.base)
                .contains(&report.name)
                .into()
        }
        "annotations" => page(args, report.annotations.iter().map(annotation))?,
        "checkSuite" => check
            .run
            .map(|run| build_run_suite(hub, run))
            .transpose()?
            .into(),
        _ => return unserved(field),
    })
}

pub fn deployments(hub: &Hub, args: Args, commit: Option<&str>) -> Result<Out> {
    let ids = ids_where(&hub.model.deployments, |deployment| {
        args.admits("environments", &deployment.environment)
            && commit.is_none_or(|oid| oid == deployment.commit)
    });
    page(args, args.ordered(ids).into_iter().map(Node::Deployment))
}

pub fn deployment(hub: &Hub, id: u64, field: &str, args: Args) -> Result<Out> {
    let deployment = row(&hub.model.deployments, id)?;
    let latest = deployment.statuses.last();
    Ok(match field {
        "databaseId" => id.into(),
        "commit" => Node::Commit(deployment.commit.clone()).into(),
        "commitOid" => deployment.commit.as_str().into(),
        "environment" => deployment.environment.as_str().into(),
        "task" => deployment.task.as_str().into(),
        "payload" => (!deployment.payload.is_null())
            .then(|| deployment.payload.to_string())
            .into(),
        "description" => deployment.description.as_ref().into(),
        "state" => deployment.state().into(),
        "createdAt" => deployment.created.at.into(),
        "updatedAt" => latest
            .map_or(deployment.created.at, |status| status.created.at)
            .into(),
        "creator" => deployment.created.by.into(),
        "latestStatus" => latest.map(deployment_status).into(),
        "statuses" => page(
            args,
            deployment.statuses.iter().rev().map(deployment_status),
        )?,
        _ => return unserved(field),
    })
}

fn pull_in_question(hub: &Hub, args: Args) -> Result<u64> {
    match (args.number("pullRequestNumber"), args.text("pullRequestId")) {
        (Some(number), _) => Ok(number),
        (None, Some(id)) => match Node::find(hub, id)? {
            Node::Pull(number) => Ok(number),
            _ => Err(unresolved(id)),
        },
        (None, None) => Err(Error::invalid(
            "A pull request ID or pull request number is required.",
        )),
    }
}

/// The first suite is that of an installed App that runs no checks, so it stays queued.
fn list_suites(hub: &Hub, commit: &str) -> Result<Vec<Out>> {
    let idle_suite = hub.model.suites.get(commit).map(|first| {
        Ok(record! {
            "databaseId": 0_u64,
            "status": "QUEUED",
            "conclusion": NULL,
            "createdAt": first.at,
            "updatedAt": first.at,
            "branch": branch_named(hub, &first.branch),
            "workflowRun": NULL,
        })
    });
    let run_ids = ids_where(&hub.model.runs, |run| run.commit == commit);
    let run_suites = run_ids.into_iter().map(|id| build_run_suite(hub, id));
    idle_suite.into_iter().chain(run_suites).collect()
}

fn build_run_suite(hub: &Hub, run_id: u64) -> Result<Out> {
    let run = row(&hub.model.runs, run_id)?;
    let updated_at = hub.list_jobs(run_id).map(|job| job.at).max();
    let is_identified = hub
        .list_jobs(run_id)
        .all(|job| job.report.special_conclusion != Some(SpecialConclusion::UnidentifiedFailure));
    Ok(record! {
        "databaseId": run_id,
        "status": run.outcome.status(),
        "conclusion": hub.get_run_conclusion(run_id)?,
        "createdAt": run.started.at,
        "updatedAt": updated_at.unwrap_or(run.started.at),
        "branch": run.branch.as_ref().map(|name| branch_named(hub, name)),
        "workflowRun": is_identified.then_some(workflow_run(hub, run_id)?),
    })
}

fn workflow_run(hub: &Hub, id: u64) -> Result<Out> {
    let run = row(&hub.model.runs, id)?;
    // A workflow is identified by the id of its first run.
    let workflow_runs = ids_where(&hub.model.runs, |other| other.workflow == run.workflow);
    let workflow = record! {
        "databaseId": workflow_runs.first().copied(),
        "name": run.workflow_name(),
        "resourcePath": format!("/{FULL_NAME}/actions/workflows/{}", run.workflow),
        "state": "ACTIVE",
    };
    Ok(record! {
        "databaseId": id,
        "url": hub.url(&format!("/actions/runs/{id}")),
        "event": &run.event,
        "runAttempt": run.attempt,
        "workflow": workflow,
    })
}

fn annotation(annotation: &Annotation) -> Out {
    let position = record! {"line": annotation.line, "column": NULL};
    record! {
        "path": &annotation.path,
        "message": &annotation.message,
        "title": "",
        "annotationLevel": "FAILURE",
        "location": record! {"start": position.clone(), "end": position},
    }
}

fn deployment_status(status: &DeploymentStatus) -> Out {
    record! {
        "id": format!("DES_{}", status.id),
        "state": status.state.to_uppercase(),
        "description": status.description.as_ref(),
        "logUrl": status.log_url.as_ref(),
        "environmentUrl": status.environment_url.as_ref(),
        "createdAt": status.created.at,
        "creator": status.created.by,
    }
}
