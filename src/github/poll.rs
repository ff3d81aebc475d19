//! The poll: a query that costs one point for twenty pull requests, and shows which of them have changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::client::GitHub;
use super::error::GitHubError;
use super::graphql_data::{PartialData, include_document, parse_value, take_value};
use super::response_cache::is_transient_error;
use crate::messages::Result;
use crate::model::{Branch, Digest, PullRequestId};
use crate::runner::parallel;

/// The query has seven connections for each pull request, and GitHub rounds up to 149 connections to one point.
const MAX_IDS_PER_POLL: usize = 20;
/// In GraphQL the edit times of inline comments would cost a point for each pull request. REST has its own rate limit.
const RECENT_INLINE_COMMENTS_PATH: &str = "pulls/comments?sort=updated&direction=desc&per_page=100";
/// A push to trunk changes these on every open pull request, so they are no reason to read one in full.
const MERGE_STATE_FIELDS: [&str; 3] = ["mergeable", "mergeStateStatus", "mergeQueueEntry"];

#[derive(Clone, Serialize, Deserialize)]
pub struct Poll {
    /// The login of the account that polled. What GitHub returns depends on it.
    pub viewer: String,
    /// The unspent part of the hourly rate limit. `None` if the server has no rate limit.
    pub remaining_budget_percent: Option<u64>,
    /// A digest of trunk's tip, its CI and its rules, and of the closed issues, which may be Tasks.
    pub repository_fingerprint: Digest,
    /// Of the whole repository. It grows when a closed pull request is replaced.
    pub pull_request_count: Option<u64>,
    pub pull_requests: BTreeMap<PullRequestId, PolledPullRequest>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct PolledPullRequest {
    /// A digest of the polled fields other than `merge_state`, and of the most recently updated inline comments.
    pub fingerprint: Digest,
    /// The values of `MERGE_STATE_FIELDS`.
    pub merge_state: Map<String, Value>,
    pub is_in_merge_queue: bool,
}

#[derive(Deserialize)]
struct InlineComment {
    id: u64,
    pull_request_url: String,
    updated_at: String,
    body: String,
}

impl GitHub {
    /// `ids` must not be empty.
    pub fn poll_pull_requests(&self, trunk: &Branch, ids: &[PullRequestId]) -> Result<Poll> {
        let id_batches: Vec<_> = ids.chunks(MAX_IDS_PER_POLL).collect();
        let (results, comments_result) = parallel::run_in_parallel(
            || parallel::map_items(&id_batches, |ids| self.poll_batch(trunk, ids)),
            || self.read_resource(RECENT_INLINE_COMMENTS_PATH),
        );
        let mut batches = results.into_iter().collect::<Result<Vec<_>>>()?;
        let comments: Vec<InlineComment> = parse_value(comments_result?)?;
        let mut pull_requests = BTreeMap::new();
        for (ids, data) in id_batches.iter().zip(&mut batches) {
            for (index, id) in ids.iter().enumerate() {
                let node = take_value(data, &format!("/pulls/{index}"));
                pull_requests.insert(id.clone(), parse_polled_pull_request(node, &comments));
            }
        }
        let data = &batches[0];
        Ok(Poll {
            viewer: data["viewer"]["login"].as_str().unwrap_or_default().into(),
            remaining_budget_percent: compute_remaining_percent(&data["rateLimit"]),
            repository_fingerprint: Digest::from_parts([data["repository"].to_string()]),
            pull_request_count: data["counts"]["pullRequests"]["totalCount"].as_u64(),
            pull_requests,
        })
    }

    /// Returns the `data` of the response.
    fn poll_batch(&self, trunk: &Branch, ids: &[PullRequestId]) -> Result<Value> {
        let variables = json!({
            "owner": self.address.owner,
            "name": self.address.name,
            "trunk": trunk.to_ref_name(),
            "ids": ids,
        });
        let PartialData { data, errors } = self.run_partial_query(
            include_document!("poll", "branch_rules.fragment"),
            &variables,
        )?;
        // A field that is missing by accident would hide a change.
        if let Some(error) = errors.iter().find(|error| is_transient_error(error)) {
            return Err(GitHubError::from_invalid_response(&error.message).into());
        }
        Ok(data)
    }
}

/// Lists the ids and bodies of the comments on `pull_number` that have its latest update time. Older ones are omitted,
/// so that their removal from the page is no change. `comments` is in descending order of that time.
fn list_latest_comments(comments: &[InlineComment], pull_number: &Value) -> Value {
    let url_suffix = format!("/{pull_number}");
    let matching_comments = comments
        .iter()
        .filter(|comment| comment.pull_request_url.ends_with(&url_suffix));
    let latest_time = matching_comments
        .clone()
        .next()
        .map(|comment| &comment.updated_at);
    let bodies_by_id: BTreeMap<_, _> = matching_comments
        .filter(|comment| Some(&comment.updated_at) == latest_time)
        .map(|comment| (comment.id, &comment.body))
        .collect();
    json!([latest_time, bodies_by_id])
}

fn parse_polled_pull_request(mut node: Value, comments: &[InlineComment]) -> PolledPullRequest {
    let merge_state = MERGE_STATE_FIELDS
        .into_iter()
        .map(|field| {
            (
                field.to_owned(),
                take_value(&mut node, &format!("/{field}")),
            )
        })
        .collect();
    PolledPullRequest {
        fingerprint: Digest::from_parts([
            node.to_string(),
            list_latest_comments(comments, &node["number"]).to_string(),
        ]),
        merge_state,
        is_in_merge_queue: node["isInMergeQueue"] == true,
    }
}

fn compute_remaining_percent(rate_limit: &Value) -> Option<u64> {
    (rate_limit["remaining"].as_u64()? * 100).checked_div(rate_limit["limit"].as_u64()?)
}
