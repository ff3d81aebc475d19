//! Reads the pull requests and the CI of the merge queue's batch branches.

use serde_json::json;

use super::{BATCHES_DOCUMENT, CommitCiPages};
use crate::github::client::GitHub;
use crate::github::graphql_data::{parse_list, parse_value, take_value};
use crate::messages::Result;
use crate::model::Branch;
use crate::model::merge_queue::BatchResponse;

/// GraphQL has no field that takes a list of refs, so this field of the document is repeated for each branch.
const FIELD_TEMPLATE: &str = r#"batch0: ref(qualifiedName: "BRANCH") { ...Batch }"#;
/// With three connections for each branch, a request costs one point.
const MAX_BRANCHES_PER_REQUEST: usize = 25;

impl GitHub {
    /// Returns one response for each of `branches`. An empty list costs no request.
    pub fn query_batches(&self, branches: &[&Branch]) -> Result<Vec<BatchResponse>> {
        let mut responses = Vec::new();
        for chunk in branches.chunks(MAX_BRANCHES_PER_REQUEST) {
            let mut fields = String::new();
            for (index, branch) in chunk.iter().enumerate() {
                let ref_name = json!(branch.to_ref_name());
                fields += &format!("batch{index}: ref(qualifiedName: {ref_name}) {{ ...Batch }} ");
            }
            let document = BATCHES_DOCUMENT.replace(FIELD_TEMPLATE, &fields);
            let mut repository = self.run_repository_query(&document, json!({}))?;
            for index in 0..chunk.len() {
                let mut node = take_value(&mut repository, &format!("/batch{index}"));
                let mut pages: Option<CommitCiPages> =
                    parse_value(take_value(&mut node, "/target"))?;
                if let Some(pages) = &mut pages {
                    self.read_remaining_ci_pages(pages)?;
                }
                responses.push(BatchResponse {
                    pull_requests: parse_list(take_value(&mut node, "/associatedPullRequests"))?,
                    ci: pages.map(CommitCiPages::into_commit_ci),
                });
            }
        }
        Ok(responses)
    }
}
