//! The JSON that REST gives for each kind of object.

use serde_json::{Value, json};

use crate::api::http::Endpoints;
use crate::github::account::Account;
use crate::github::deployments::DeploymentStatus;
use crate::github::error::Result;
use crate::github::model::{Place, row};
use crate::github::time::Time;
use crate::github::{FULL_NAME, Hub, OWNER};
use crate::graphql::Node;

pub fn user(account: Account) -> Value {
    json!({"login": account.login(), "id": account.id(), "type": account.kind()})
}

pub fn label(hub: &Hub, id: u64) -> Result<Value> {
    let label = row(&hub.model.labels, id)?;
    Ok(json!({
        "id": id,
        "node_id": Node::Label(id).id(hub),
        "name": label.name,
        "color": label.color,
        "description": label.description,
    }))
}

pub fn labels(hub: &Hub, number: u64) -> Result<Value> {
    hub.labels_of(number)?
        .iter()
        .map(|id| label(hub, *id))
        .collect()
}

pub fn pull(hub: &Hub, number: u64) -> Result<Value> {
    let pull = hub.model.pull(number)?;
    let repo = json!({"full_name": FULL_NAME});
    let end = |name, oid| json!({"label": format!("{OWNER}:{name}"), "ref": name, "sha": oid, "repo": repo});
    Ok(json!({
        "id": pull.id,
        "node_id": Node::Pull(number).id(hub),
        "number": number,
        "html_url": hub.url(&format!("/pull/{number}")),
        "state": if pull.is_open() { "open" } else { "closed" },
        "draft": pull.draft,
        "title": pull.title,
        "body": pull.body,
        "user": user(pull.author),
        "labels": labels(hub, number)?,
        "head": end(&pull.head, &pull.head_oid),
        "base": end(&pull.base, &pull.base_oid),
        "created_at": pull.created_at.iso(),
        "updated_at": pull.updated_at.iso(),
        "closed_at": pull.closed.map(|stamp| stamp.at.iso()),
        "merged_at": pull.merged().map(|stamp| stamp.at.iso()),
        "merge_commit_sha": pull.merge_commit,
    }))
}

/// One pull request has fields that a list of them lacks.
pub fn pull_in_full(hub: &Hub, number: u64) -> Result<Value> {
    let (mut view, pull) = (self::pull(hub, number)?, hub.model.pull(number)?);
    let mergeable = hub.mergeable(pull)?;
    view["merged"] = json!(pull.merged().is_some());
    view["merged_by"] = json!(pull.merged().map(|stamp| user(stamp.by)));
    view["mergeable"] = json!((mergeable != "UNKNOWN").then_some(mergeable == "MERGEABLE"));
    view["mergeable_state"] = json!(hub.merge_state(pull)?.to_lowercase());
    view["commits"] = json!(pull.commits.len());
    Ok(view)
}

/// REST's issues include pull requests.
pub fn issue(hub: &Hub, number: u64) -> Result<Value> {
    if hub.model.pulls.contains_key(&number) {
        let mut view = pull(hub, number)?;
        view["pull_request"] =
            json!({"html_url": view["html_url"], "merged_at": view["merged_at"]});
        return Ok(view);
    }
    let issue = hub.model.issue(number)?;
    Ok(json!({
        "id": issue.id,
        "node_id": Node::Issue(number).id(hub),
        "number": number,
        "html_url": hub.url(&format!("/issues/{number}")),
        "state": issue.state().to_lowercase(),
        "state_reason": issue.state_reason.as_deref().map(str::to_lowercase),
        "title": issue.title,
        "body": issue.body,
        "user": user(issue.author),
        "labels": labels(hub, number)?,
        "created_at": issue.created_at.iso(),
        "closed_at": issue.closed_at.map(Time::iso),
    }))
}

pub fn comment(hub: &Hub, id: u64) -> Result<Value> {
    let comment = row(&hub.model.comments, id)?;
    let text = &comment.text;
    let mut view = json!({
        "id": id,
        "node_id": Node::Comment(id).id(hub),
        "html_url": hub.comment_url(id)?,
        "body": text.body,
        "user": user(text.author),
        "author_association": text.author.association(),
        "created_at": text.created_at.iso(),
        "updated_at": text.edited.map_or(text.created_at, |edit| edit.at).iso(),
    });
    match &comment.place {
        Place::Conversation(_) => {}
        Place::Commit(oid) => view["commit_id"] = json!(oid),
        Place::Thread { thread, review } => {
            let thread = row(&hub.model.threads, *thread)?;
            let pull_number = row(&hub.model.reviews, *review)?.pull;
            let pull_path = format!("/repos/{FULL_NAME}/pulls/{pull_number}");
            view["pull_request_url"] =
                json!(Endpoints::of(&hub.model.settings.host).rest_url(&pull_path));
            view["pull_request_review_id"] = json!(review);
            view["commit_id"] = json!(row(&hub.model.reviews, *review)?.commit);
            view["original_commit_id"] = json!(thread.original_commit);
            view["path"] = json!(thread.path);
            view["line"] = json!(thread.line);
            view["original_line"] = json!(thread.original_line);
            view["side"] = json!(thread.side());
            view["subject_type"] = json!(thread.subject_type().to_lowercase());
            if let Some(first) = thread.comments.first().filter(|first| **first != id) {
                view["in_reply_to_id"] = json!(first);
            }
        }
    }
    Ok(view)
}

pub fn review(hub: &Hub, id: u64) -> Result<Value> {
    let review = hub.visible_review(id)?;
    Ok(json!({
        "id": id,
        "node_id": Node::Review(id).id(hub),
        "html_url": hub.url(&format!("/pull/{}#pullrequestreview-{id}", review.pull)),
        "state": review.state.name(),
        "body": review.text.body,
        "user": user(review.text.author),
        "author_association": review.text.author.association(),
        "commit_id": review.commit,
        "submitted_at": review.submitted_at.map(Time::iso),
    }))
}

pub fn run(hub: &Hub, id: u64) -> Result<Value> {
    let run = row(&hub.model.runs, id)?;
    Ok(json!({
        "id": id,
        "name": run.workflow_name(),
        "path": format!(".github/workflows/{}", run.workflow),
        "display_title": run.title(),
        "event": run.event,
        "status": run.outcome.status().to_lowercase(),
        "conclusion": hub.get_run_conclusion(id)?.map(str::to_lowercase),
        "head_branch": run.branch,
        "head_sha": run.commit,
        "run_attempt": run.attempt,
        "html_url": hub.url(&format!("/actions/runs/{id}")),
        "actor": user(run.started.by),
        "created_at": run.started.at.iso(),
    }))
}

pub fn deployment(hub: &Hub, id: u64) -> Result<Value> {
    let deployment = row(&hub.model.deployments, id)?;
    Ok(json!({
        "id": id,
        "node_id": Node::Deployment(id).id(hub),
        "sha": deployment.commit,
        "ref": deployment.reference,
        "task": deployment.task,
        "payload": if deployment.payload.is_null() { json!({}) } else { deployment.payload.clone() },
        "environment": deployment.environment,
        "description": deployment.description,
        "creator": user(deployment.created.by),
        "created_at": deployment.created.at.iso(),
    }))
}

pub fn deployment_status(status: &DeploymentStatus) -> Value {
    json!({
        "id": status.id,
        "state": status.state,
        "description": status.description.as_deref().unwrap_or_default(),
        "log_url": status.log_url.as_deref().unwrap_or_default(),
        "environment_url": status.environment_url.as_deref().unwrap_or_default(),
        "creator": user(status.created.by),
        "created_at": status.created.at.iso(),
    })
}
