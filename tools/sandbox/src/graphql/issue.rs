//! Fields of issues and labels.

use super::args::Args;
use super::discussion::{conversation, text_field};
use super::node::Node;
use super::output::{Out, page, record, unserved};
use crate::github::Hub;
use crate::github::error::Result;
use crate::github::issues::Issue;
use crate::github::model::{Text, row};

pub fn issue(hub: &Hub, number: u64, field: &str, args: Args) -> Result<Out> {
    let issue = hub.model.issue(number)?;
    Ok(match field {
        "number" => number.into(),
        "databaseId" => issue.id.into(),
        "fullDatabaseId" => issue.id.to_string().into(),
        "url" => hub.url(&format!("/issues/{number}")).into(),
        "title" => issue.title.as_str().into(),
        "state" => issue.state().into(),
        "stateReason" => issue.state_reason.as_ref().into(),
        "closed" => issue.closed_at.is_some().into(),
        "closedAt" => issue.closed_at.into(),
        "parent" => issue.parent.map(Node::Issue).into(),
        "subIssues" => page(args, hub.sub_issues(number).into_iter().map(Node::Issue))?,
        "comments" => conversation(hub, number, args)?,
        "timelineItems" => page(
            args,
            issue
                .previous_titles
                .iter()
                .enumerate()
                .map(|(index, title)| {
                    record! {"id": format!("E_{number}_{index}"), "previousTitle": title}
                        .typed("RenamedTitleEvent")
                }),
        )?,
        "labels" => page(args, issue.labels.iter().copied().map(Node::Label))?,
        "repository" => Node::Repository.into(),
        _ => {
            let Issue {
                author, created_at, ..
            } = *issue;
            let text = Text {
                author,
                body: issue.body.clone(),
                created_at,
                edited: None,
                minimized_reason: None,
            };
            text_field(hub, &text, field)?
        }
    })
}

pub fn label(hub: &Hub, id: u64, field: &str) -> Result<Out> {
    let label = row(&hub.model.labels, id)?;
    Ok(match field {
        "name" => label.name.as_str().into(),
        "color" => label.color.as_str().into(),
        "description" => label.description.as_ref().into(),
        _ => return unserved(field),
    })
}
