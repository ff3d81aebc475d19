//! Routes under `pulls/N/reviews` and `pulls/N/comments`.

use serde::Deserialize;

use super::issues::Words;
use super::{Call, created, no_route, number, ok, views};
use crate::api::http::Response;
use crate::github::Hub;
use crate::github::error::{Error, Result};
use crate::github::model::row;
use crate::github::reviews::{NewReview, ReviewState};
use crate::github::threads::NewThread;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Submission {
    event: Option<String>,
    body: Option<String>,
    commit_id: Option<String>,
    #[serde(default)]
    comments: Vec<InlineComment>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct InlineComment {
    body: String,
    commit_id: Option<String>,
    path: Option<String>,
    line: Option<u64>,
    side: Option<Side>,
    subject_type: Option<Subject>,
    in_reply_to: Option<u64>,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Side {
    Left,
    Right,
}

#[derive(PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Subject {
    Line,
    File,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Dismissal {
    message: String,
    #[serde(rename = "event")]
    _event: Option<String>,
}

impl InlineComment {
    fn as_thread(&self) -> Result<NewThread<'_>> {
        let line = match self.subject_type {
            Some(Subject::File) => None,
            _ => Some(self.line.ok_or_else(|| not_supplied("line"))?),
        };
        let path = self.path.as_deref().ok_or_else(|| not_supplied("path"))?;
        Ok(NewThread {
            path,
            line,
            on_old_side: self.side == Some(Side::Left),
            body: &self.body,
        })
    }
}

pub fn reviews(hub: &mut Hub, call: &Call, pull: u64, path: &[&str]) -> Result<Response> {
    hub.model.pull(pull)?;
    match (call.method, path) {
        ("GET", []) => call.list(hub.reviews_of(pull), |id| views::review(hub, id)),
        ("POST", []) => {
            let submission: Submission = call.json()?;
            let new = NewReview {
                state: ReviewState::after(submission.event.as_deref())?,
                body: submission.body.as_deref().unwrap_or_default(),
                commit: submission.commit_id.as_deref(),
                threads: submission
                    .comments
                    .iter()
                    .map(InlineComment::as_thread)
                    .collect::<Result<_>>()?,
            };
            let id = hub.add_review(pull, &new)?;
            ok(views::review(hub, id)?)
        }
        (_, [id, rest @ ..]) if hub.visible_review(number(id)?)?.pull == pull => {
            one_review(hub, call, number(id)?, rest)
        }
        _ => no_route(),
    }
}

fn one_review(hub: &mut Hub, call: &Call, id: u64, path: &[&str]) -> Result<Response> {
    match (call.method, path) {
        ("GET", []) => {}
        ("GET", ["comments"]) => {
            return call.list(hub.comments_of_review(id), |id| views::comment(hub, id));
        }
        ("PUT", []) => hub.edit_text(id, &call.json::<Words>()?.body)?,
        ("PUT", ["dismissals"]) => hub.dismiss_review(id, &call.json::<Dismissal>()?.message)?,
        ("POST", ["events"]) => {
            let Submission { event, body, .. } = call.json()?;
            hub.submit_review(id, ReviewState::after(event.as_deref())?, body.as_deref())?;
        }
        ("DELETE", []) => {
            let view = views::review(hub, id)?;
            return hub.delete_pending_review(id).and(ok(view));
        }
        _ => return no_route(),
    }
    ok(views::review(hub, id)?)
}

/// The inline comments of all pull requests. `direction` applies only together with `sort`.
pub fn list_repository_comments(hub: &Hub, call: &Call) -> Result<Response> {
    let threads = hub.model.threads.values();
    let mut ids: Vec<_> = threads
        .flat_map(|thread| hub.comments_of_thread(thread))
        .collect();
    ids.sort_unstable();
    if call.parameter("sort") == Some("updated") {
        ids.sort_by_key(|id| {
            let text = &hub.model.comments[id].text;
            text.edited.map_or(text.created_at, |edit| edit.at)
        });
    }
    if call.parameter("sort").is_some() {
        ids = call.newest_first(ids);
    }
    call.list(ids, |id| views::comment(hub, id))
}

pub fn comments(hub: &mut Hub, call: &Call, pull: u64, path: &[&str]) -> Result<Response> {
    hub.model.pull(pull)?;
    let comment = match (call.method, path) {
        ("GET", []) => {
            let threads = hub
                .threads_of(pull)
                .into_iter()
                .map(|id| &hub.model.threads[&id]);
            let mut ids: Vec<_> = threads
                .flat_map(|thread| hub.comments_of_thread(thread))
                .collect();
            ids.sort_unstable();
            return call.list(ids, |id| views::comment(hub, id));
        }
        ("POST", []) => match call.json()? {
            InlineComment {
                in_reply_to: Some(first),
                body,
                ..
            } => hub.reply_to_comment(pull, first, &body)?,
            new => {
                let commit = new
                    .commit_id
                    .as_deref()
                    .ok_or_else(|| not_supplied("commit_id"))?;
                let thread = hub.start_thread(pull, Some(commit), &new.as_thread()?)?;
                row(&hub.model.threads, thread)?.comments[0]
            }
        },
        ("POST", [first, "replies"]) => {
            hub.reply_to_comment(pull, number(first)?, &call.json::<Words>()?.body)?
        }
        _ => return no_route(),
    };
    created(views::comment(hub, comment)?)
}

fn not_supplied(field: &str) -> Error {
    Error::invalid(format!("Invalid request: \"{field}\" wasn't supplied."))
}
