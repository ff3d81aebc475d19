//! The issues that record merge freezes, and the entries of GitHub's merge queue that a freeze removes.
//!
//! The query for pull requests includes the latest issues with `FREEZE_LABEL` in full, and the titles of the latest
//! issues. A freeze that lacks the label therefore costs one more request, and cannot be hidden by removing it.

use std::collections::BTreeSet;

use serde::Deserialize;
use serde_json::{Value, json};

use super::client::GitHub;
use super::graphql_data::{
    ApiError, Connection, include_document, parse_list, parse_value, take_value,
};
use crate::messages::Result;
use crate::model::freeze::{FREEZE_LABEL, FREEZE_TITLE_MARKER};
use crate::model::pull_request::{Comment, FreezeIssue, FreezeIssues};
use crate::model::{Branch, ErrorCode, PullRequestId};

const FREEZE_LABEL_COLOR: &str = "b60205";
const FREEZES_FIELD: &str = "freezes";

#[derive(Deserialize)]
pub struct QueuedPullRequest {
    pub id: PullRequestId,
    pub number: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QueueEntry {
    pull_request: QueuedPullRequest,
}

impl GitHub {
    /// Returns the freezes among the issues in `data`, and among those of `known_numbers`.
    pub(super) fn read_freeze_issues(
        &self,
        data: &Value,
        errors: &[ApiError],
        known_numbers: &[u64],
    ) -> FreezeIssues {
        let repository = &data[FREEZES_FIELD];
        if repository["hasIssuesEnabled"] == false {
            return FreezeIssues {
                is_issue_tracker_disabled: true,
                ..FreezeIssues::default()
            };
        }
        let [labeled_nodes, latest_nodes] =
            ["labeledIssues", "latestIssues"].map(|field| repository[field]["nodes"].as_array());
        let mut freezes = FreezeIssues {
            is_incomplete: labeled_nodes.is_none()
                || latest_nodes.is_none()
                || errors
                    .iter()
                    .any(|error| error.affects_field(FREEZES_FIELD)),
            ..FreezeIssues::default()
        };
        let mut unread_numbers: BTreeSet<u64> = latest_nodes
            .into_iter()
            .flatten()
            .filter(|node| find_freeze_reason(node).is_some())
            .filter_map(|node| node["number"].as_u64())
            .chain(known_numbers.iter().copied())
            .collect();
        let mut results = Vec::new();
        for node in labeled_nodes.into_iter().flatten() {
            unread_numbers.retain(|&number| node["number"] != number);
            results.push(parse_freeze_issue(node.clone()));
        }
        for number in unread_numbers {
            results.push(self.find_freeze_issue(number));
        }
        for result in results {
            match result {
                Ok(issue) => freezes.issues.extend(issue),
                Err(_) => freezes.is_incomplete = true,
            }
        }
        freezes.issues.sort_by_key(|issue| issue.number);
        freezes
    }

    fn find_freeze_issue(&self, number: u64) -> Result<Option<FreezeIssue>> {
        let document = include_document!("freeze_issue", "freeze.fragment", "comment.fragment");
        match self.run_repository_query(document, json!({ "number": number })) {
            Ok(mut repository) => parse_freeze_issue(take_value(&mut repository, "/issue")),
            // Only an admin can delete an issue.
            Err(error) if error.has_code(ErrorCode::NotFound) => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub fn create_freeze_issue(&self, reason: Option<&str>, body: &str) -> Result<()> {
        self.create_label(FREEZE_LABEL, FREEZE_LABEL_COLOR)?;
        let title = format!("{FREEZE_TITLE_MARKER} {}", reason.unwrap_or_default());
        let request = json!({ "title": title.trim_end(), "body": body, "labels": [FREEZE_LABEL] });
        self.write_resource("POST", "issues", &request)?;
        Ok(())
    }

    /// Lists the entries of the merge queue of `branch`, first to last. Empty if it has no queue.
    pub fn list_queued_pull_requests(&self, branch: &Branch) -> Result<Vec<QueuedPullRequest>> {
        let mut pull_requests = Vec::new();
        let mut cursor = None;
        loop {
            let variables = json!({ "branch": branch, "after": cursor });
            let mut repository =
                self.run_repository_query(include_document!("queue_entries"), variables)?;
            let page: Option<Connection<QueueEntry>> =
                parse_value(take_value(&mut repository, "/mergeQueue/entries"))?;
            let Some(page) = page else {
                return Ok(pull_requests);
            };
            let next_cursor = page.get_end_cursor().filter(|_| page.has_next_page());
            cursor = next_cursor.map(str::to_owned);
            pull_requests.extend(page.nodes.into_iter().map(|entry| entry.pull_request));
            if cursor.is_none() {
                return Ok(pull_requests);
            }
        }
    }

    pub fn remove_queue_entry(&self, pull_request_id: &PullRequestId) -> Result<()> {
        let input = json!({ "id": pull_request_id });
        self.run_mutation(include_document!("dequeue_pull"), input)?;
        Ok(())
    }
}

/// Returns what follows the marker in the title with which a user account opened the issue `node`.
fn find_freeze_reason(node: &Value) -> Option<&str> {
    let first_rename = &node["renames"]["nodes"][0];
    let original_title = first_rename["previousTitle"]
        .as_str()
        .or(node["title"].as_str())?;
    let reason = original_title.strip_prefix(FREEZE_TITLE_MARKER)?;
    (node["author"]["__typename"] == "User").then_some(reason.trim())
}

/// Returns `None` if `node` is not a freeze's issue.
fn parse_freeze_issue(mut node: Value) -> Result<Option<FreezeIssue>> {
    let Some(reason) = find_freeze_reason(&node).map(str::to_owned) else {
        return Ok(None);
    };
    Ok(Some(FreezeIssue {
        number: parse_value(take_value(&mut node, "/number"))?,
        url: parse_value(take_value(&mut node, "/url"))?,
        comments: parse_list(take_value(&mut node, "/comments"))?,
        opening: Comment {
            body: reason,
            ..parse_value(node)?
        },
    }))
}
