//! Routes under `pulls`, except reviews and their comments.

use serde::Deserialize;
use serde_json::json;

use super::{Call, created, no_route, number, ok, views};
use crate::api::http::Response;
use crate::github::error::Result;
use crate::github::merging::Merge;
use crate::github::model::ids_where;
use crate::github::pulls::{NewPull, PullEdit};
use crate::github::{Hub, OWNER};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Creation {
    title: String,
    head: String,
    base: String,
    body: Option<String>,
    #[serde(default)]
    draft: bool,
    #[serde(rename = "maintainer_can_modify")]
    _maintainer_can_modify: Option<bool>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Edit {
    title: Option<String>,
    body: Option<String>,
    base: Option<String>,
    state: Option<State>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Open,
    Closed,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct MergeRequest {
    merge_method: Option<String>,
    sha: Option<String>,
    commit_title: Option<String>,
    commit_message: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct BranchUpdate {
    expected_head_sha: Option<String>,
}

pub fn route(hub: &mut Hub, call: &Call, path: &[&str]) -> Result<Response> {
    match (call.method, path) {
        ("GET", []) => {
            // GitHub ignores a `head` filter that does not name the owner.
            let head = call.parameter("head").filter(|head| head.contains(':'));
            let numbers = ids_where(&hub.model.pulls, |pull| {
                call.admits_state(pull.is_open())
                    && call.admits("base", &pull.base)
                    && head.is_none_or(|head| head == format!("{OWNER}:{}", pull.head))
            });
            call.list(call.newest_first(numbers), |number| {
                views::pull(hub, number)
            })
        }
        ("POST", []) => {
            let Creation {
                title,
                head,
                base,
                body,
                draft,
                ..
            } = call.json()?;
            let new = NewPull {
                title: &title,
                body: &body.unwrap_or_default(),
                head: &head,
                base: &base,
                draft,
            };
            let number = hub.create_pull(&new)?;
            created(views::pull_in_full(hub, number)?)
        }
        ("GET", [pull]) => ok(views::pull_in_full(hub, number(pull)?)?),
        ("PATCH", [pull]) => {
            let Edit {
                title,
                body,
                base,
                state,
            } = call.json()?;
            let open = state.map(|state| state == State::Open);
            let edit = PullEdit {
                title: title.as_deref(),
                body: body.as_deref(),
                base: base.as_deref(),
                open,
            };
            hub.edit_pull(number(pull)?, &edit)?;
            ok(views::pull_in_full(hub, number(pull)?)?)
        }
        ("PUT", [pull, "merge"]) => {
            let request: MergeRequest = call.json()?;
            let merge = Merge {
                method: request.merge_method.as_deref(),
                expected_head: request.sha.as_deref(),
                headline: request.commit_title.as_deref(),
                body: request.commit_message.as_deref(),
            };
            let commit = hub.merge_pull(number(pull)?, &merge)?;
            ok(
                json!({"sha": commit, "merged": true, "message": "Pull Request successfully merged"}),
            )
        }
        ("PUT", [pull, "update-branch"]) => {
            let update: BranchUpdate = call.json()?;
            hub.update_pull_branch(number(pull)?, update.expected_head_sha.as_deref())?;
            let url = hub.url(&format!("/pull/{pull}"));
            Ok(Response::json(
                202,
                &json!({"message": "Updating pull request branch.", "url": url}),
            ))
        }
        _ => no_route(),
    }
}
