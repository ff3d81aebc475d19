//! Routes for workflow runs, commit statuses and deployments.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Call, created, no_content, no_route, number, ok, views};
use crate::api::http::{Endpoints, Response};
use crate::github::checks::{Outcome, Report};
use crate::github::error::{Error, Result};
use crate::github::model::{ids_where, row};
use crate::github::{FULL_NAME, Hub, TRUNK};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dispatch {
    #[serde(rename = "ref")]
    reference: String,
    #[serde(default)]
    inputs: Map<String, Value>,
    #[serde(default)]
    return_run_details: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Status {
    state: String,
    context: Option<String>,
    description: Option<String>,
    target_url: Option<String>,
}

pub fn route(hub: &mut Hub, call: &Call, path: &[&str]) -> Result<Response> {
    match (call.method, path) {
        ("GET", ["actions", "jobs", job, "logs"]) => Ok(Response::text(
            200,
            "text/plain",
            hub.job_log(number(job)?)?,
        )),
        ("GET", ["actions", "runs"]) => runs(hub, call, None),
        ("GET", ["actions", "runs", run]) => ok(views::run(hub, number(run)?)?),
        ("POST", ["actions", "runs", run, "rerun-failed-jobs"]) => {
            hub.rerun_failed_jobs(number(run)?).and(created(json!({})))
        }
        ("GET", ["actions", "workflows", workflow, "runs"]) => runs(hub, call, Some(workflow)),
        ("POST", ["actions", "workflows", workflow, "dispatches"]) => {
            dispatch(hub, workflow, call.json()?)
        }
        ("POST", ["statuses", commit]) => status(hub, commit, call.json()?),
        ("GET", ["deployments"]) => {
            let ids = ids_where(&hub.model.deployments, |deployment| {
                call.admits("sha", &deployment.commit)
                    && call.admits("ref", &deployment.reference)
                    && call.admits("task", &deployment.task)
                    && call.admits("environment", &deployment.environment)
            });
            call.list(call.newest_first(ids), |id| views::deployment(hub, id))
        }
        ("POST", ["deployments"]) => match hub.create_deployment(call.json()?)? {
            Some(id) => created(views::deployment(hub, id)?),
            None => Ok(Response::json(
                202,
                &json!({"message": format!("Auto-merged {TRUNK} into the branch.")}),
            )),
        },
        ("GET", ["deployments", id]) => ok(views::deployment(hub, number(id)?)?),
        ("GET", ["deployments", id, "statuses"]) => {
            let statuses = row(&hub.model.deployments, number(id)?)?
                .statuses
                .iter()
                .rev()
                .collect();
            call.list(statuses, |status| Ok(views::deployment_status(status)))
        }
        ("POST", ["deployments", id, "statuses"]) => {
            hub.add_deployment_status(number(id)?, call.json()?)?;
            created(json!(
                row(&hub.model.deployments, number(id)?)?
                    .statuses
                    .last()
                    .map(views::deployment_status)
            ))
        }
        _ => no_route(),
    }
}

fn runs(hub: &Hub, call: &Call, workflow: Option<&str>) -> Result<Response> {
    let ids = ids_where(&hub.model.runs, |run| {
        let mut states = [Some(run.outcome.status()), run.outcome.conclusion()]
            .into_iter()
            .flatten();
        workflow.is_none_or(|workflow| workflow == run.workflow)
            && call.admits("event", &run.event)
            && call.admits("head_sha", &run.commit)
            && call.admits("branch", run.branch.as_deref().unwrap_or_default())
            && states.any(|state| call.admits("status", &state.to_lowercase()))
    });
    let total = ids.len();
    let wrap = |runs| json!({"total_count": total, "workflow_runs": runs});
    call.wrapped_list(call.newest_first(ids), |id| views::run(hub, id), wrap)
}

fn dispatch(hub: &mut Hub, workflow: &str, dispatch: Dispatch) -> Result<Response> {
    let id = hub.dispatch(workflow, &dispatch.reference, dispatch.inputs)?;
    if !(dispatch.return_run_details && hub.model.settings.dispatch_details) {
        return no_content();
    }
    let run_url = Endpoints::of(&hub.model.settings.host)
        .rest_url(&format!("/repos/{FULL_NAME}/actions/runs/{id}"));
    ok(
        json!({"workflow_run_id": id, "run_url": run_url, "html_url": hub.url(&format!("/actions/runs/{id}"))}),
    )
}

fn status(hub: &mut Hub, commit: &str, status: Status) -> Result<Response> {
    hub.require_write()?;
    let commit = hub.commit_named(commit)?;
    let outcome = match status.state.as_str() {
        "success" => Outcome::Success,
        "pending" => Outcome::Pending,
        "failure" | "error" => Outcome::Failure,
        _ => return Err(Error::invalid("state is not included in the list")),
    };
    let Status {
        state,
        context,
        description,
        target_url,
    } = status;
    let context = context.unwrap_or_else(|| "default".into());
    let mut view = json!({"state": state, "context": context, "description": description, "target_url": target_url});
    view["id"] = json!(hub.report_status(
        &commit,
        Report {
            description,
            target_url,
            ..Report::named(&context, outcome)
        }
    ));
    created(view)
}
