//! The route `pulls/N/requested_reviewers`.

use serde::Deserialize;
use serde_json::json;

use super::{Call, created, no_route, ok, views};
use crate::api::http::Response;
use crate::github::account::Account;
use crate::github::error::{Error, Result};
use crate::github::{FULL_NAME, Hub};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ReviewRequest {
    reviewers: Vec<String>,
}

pub fn route(hub: &mut Hub, call: &Call, number: u64) -> Result<Response> {
    match call.method {
        "GET" => {
            let reviewers = hub.model.pull(number)?.requested_reviewers.iter();
            let users: Vec<_> = reviewers.copied().map(views::user).collect();
            ok(json!({"users": users, "teams": []}))
        }
        "POST" => {
            hub.require_write()?;
            let request: ReviewRequest = call.json()?;
            let author = hub.model.pull(number)?.author;
            let reviewers = request
                .reviewers
                .iter()
                .map(|login| find_reviewer(login, author));
            let reviewers = reviewers.collect::<Result<Vec<_>>>()?;
            hub.model
                .pull_mut(number)?
                .requested_reviewers
                .extend(reviewers);
            created(views::pull(hub, number)?)
        }
        _ => no_route(),
    }
}

fn find_reviewer(login: &str, author: Account) -> Result<Account> {
    match Account::all().find(|account| account.login().eq_ignore_ascii_case(login)) {
        Some(account) if account == author => Err(Error::invalid(
            "Review cannot be requested from pull request author.",
        )),
        Some(account) if account.role().is_some() => Ok(account),
        _ => Err(Error::invalid(format!(
            "Reviews may only be requested from collaborators. One or more of the users or teams you specified is not a collaborator of the {FULL_NAME} repository."
        ))),
    }
}
