//! Routes for issues, labels and comments.

use serde::Deserialize;

use super::pulls::State;
use super::{Call, created, no_content, no_route, number, ok, views};
use crate::api::http::Response;
use crate::github::Hub;
use crate::github::error::{Error, Result};
use crate::github::issues::Label;
use crate::github::model::{Place, ids_where, row};
use crate::github::pulls::PullEdit;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Words {
    pub body: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Creation {
    title: String,
    body: Option<String>,
    #[serde(default)]
    labels: Vec<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    title: Option<String>,
    body: Option<String>,
    state: Option<State>,
    state_reason: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SubIssue {
    sub_issue_id: u64,
    #[serde(default)]
    replace_parent: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NewLabel {
    name: String,
    color: Option<String>,
    description: Option<String>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum LabelNames {
    Bare(Vec<String>),
    Named { labels: Vec<String> },
}

pub fn route(hub: &mut Hub, call: &Call, path: &[&str]) -> Result<Response> {
    match (call.method, path) {
        ("GET", ["labels"]) => call.list(hub.model.labels.keys().collect(), |id| {
            views::label(hub, *id)
        }),
        ("GET", ["labels", name]) => ok(views::label(
            hub,
            hub.label_named(name).map_or_else(no_route, Ok)?,
        )?),
        ("POST", ["labels"]) => {
            let NewLabel {
                name,
                color,
                description,
            } = call.json()?;
            let id = hub.create_label(Label {
                name,
                color: color.unwrap_or_else(|| "ededed".into()),
                description,
            })?;
            created(views::label(hub, id)?)
        }
        ("GET", ["issues"]) => {
            let mut numbers = ids_where(&hub.model.issues, |issue| {
                call.admits_state(issue.closed_at.is_none())
            });
            numbers.extend(ids_where(&hub.model.pulls, |pull| {
                call.admits_state(pull.is_open())
            }));
            numbers.sort_unstable();
            call.list(call.newest_first(numbers), |number| {
                views::issue(hub, number)
            })
        }
        ("POST", ["issues"]) => {
            let Creation {
                title,
                body,
                labels,
            } = call.json()?;
            // Without push access the labels are silently dropped.
            let labels = if hub.actor.can_write() {
                existing_labels(hub, &labels)?
            } else {
                Vec::new()
            };
            let number = hub.create_issue(&title, &body.unwrap_or_default(), None)?;
            labels
                .into_iter()
                .try_for_each(|label| hub.set_labeled(number, label, true))?;
            created(views::issue(hub, number)?)
        }
        (_, ["issues", issue, rest @ ..]) => one_issue(hub, call, number(issue)?, rest),
        _ => no_route(),
    }
}

fn one_issue(hub: &mut Hub, call: &Call, number: u64, path: &[&str]) -> Result<Response> {
    hub.model.require_number(number)?;
    match (call.method, path) {
        ("GET", []) => ok(views::issue(hub, number)?),
        ("PATCH", []) => {
            edit(hub, number, &call.json()?)?;
            ok(views::issue(hub, number)?)
        }
        (_, ["comments"]) => comments(hub, call, Place::Conversation(number)),
        ("GET", ["sub_issues"]) => {
            call.list(hub.sub_issues(number), |child| views::issue(hub, child))
        }
        ("POST", ["sub_issues"]) => {
            let SubIssue {
                sub_issue_id,
                replace_parent,
            } = call.json()?;
            let child = ids_where(&hub.model.issues, |issue| issue.id == sub_issue_id).pop();
            hub.add_sub_issue(number, child.map_or_else(no_route, Ok)?, replace_parent)?;
            created(views::issue(hub, number)?)
        }
        ("GET", ["labels"]) => ok(views::labels(hub, number)?),
        ("POST", ["labels"]) => {
            let (LabelNames::Bare(names) | LabelNames::Named { labels: names }) = call.json()?;
            existing_labels(hub, &names)?
                .into_iter()
                .try_for_each(|label| hub.set_labeled(number, label, true))?;
            ok(views::labels(hub, number)?)
        }
        ("DELETE", ["labels", name]) => {
            let applied = hub.labels_of(number)?;
            let label = hub
                .label_named(name)
                .filter(|label| applied.contains(label))
                .map_or_else(no_route, Ok)?;
            hub.set_labeled(number, label, false)?;
            ok(views::labels(hub, number)?)
        }
        _ => no_route(),
    }
}

/// The comments of a conversation or a commit.
pub fn comments(hub: &mut Hub, call: &Call, place: Place) -> Result<Response> {
    match call.method {
        "GET" => call.list(hub.model.comments_at(&place), |id| views::comment(hub, id)),
        "POST" => {
            let id = hub.add_comment(place, &call.json::<Words>()?.body)?;
            created(views::comment(hub, id)?)
        }
        _ => no_route(),
    }
}

/// A comment of any kind, which only the routes of its own `section` find.
pub fn one_comment(hub: &mut Hub, call: &Call, section: &str, id: &str) -> Result<Response> {
    let id = number(id)?;
    let home = match row(&hub.model.comments, id)?.place {
        Place::Conversation(_) => "issues",
        Place::Thread { .. } => "pulls",
        Place::Commit(_) => "comments",
    };
    match call.method {
        _ if section != home || hub.is_hidden_draft(id) => no_route(),
        "GET" => ok(views::comment(hub, id)?),
        "PATCH" => {
            hub.edit_text(id, &call.json::<Words>()?.body)?;
            ok(views::comment(hub, id)?)
        }
        "DELETE" => hub.delete_comment(id).and(no_content()),
        _ => no_route(),
    }
}

fn edit(hub: &mut Hub, number: u64, edit: &Edit) -> Result<()> {
    let (title, body) = (edit.title.as_deref(), edit.body.as_deref());
    if hub.model.pulls.contains_key(&number) {
        let open = edit.state.map(|state| state == State::Open);
        return hub.edit_pull(
            number,
            &PullEdit {
                title,
                body,
                base: None,
                open,
            },
        );
    }
    hub.edit_issue(number, title, body)?;
    match edit.state {
        Some(State::Open) => hub.reopen_issue(number),
        Some(State::Closed) => hub.close_issue(number, edit.state_reason.as_deref()),
        None => Ok(()),
    }
}

/// Whether GitHub creates a missing label here is disputed, so the sandbox does not.
fn existing_labels(hub: &Hub, names: &[String]) -> Result<Vec<u64>> {
    let find = |name: &String| {
        hub.label_named(name)
            .ok_or_else(|| Error::invalid(format!("Label does not exist: {name}")))
    };
    names.iter().map(find).collect()
}
