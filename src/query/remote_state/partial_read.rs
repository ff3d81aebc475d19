//! Keeps one pull request that GitHub cannot return from failing the read of a pass.

use super::options::FetchOptions;
use super::state::{GitHubResponse, query_github};
use crate::context::Context;
use crate::github::PullRequestQuery;
use crate::messages::Error;
use crate::model::ErrorCode;
use crate::runner::parallel;

fn can_omit_pull_request(options: &FetchOptions, error: &Error) -> bool {
    options.is_for_pass() && error.has_code(ErrorCode::GithubUnavailable)
}

/// Like `query_github`, but after a server error or a timeout a pass reads each pull request separately.
pub(super) fn query_with_fallback(
    context: &Context,
    query: &PullRequestQuery<'_>,
    options: &FetchOptions,
) -> GitHubResponse {
    match query_github(context, query) {
        Err(error) if !query.ids.is_empty() && can_omit_pull_request(options, &error) => {}
        response => return response,
    }
    // If this fails too, GitHub is down, and no pull request is tried.
    let repository_response = query_github(context, &PullRequestQuery { ids: &[], ..*query })?;
    let responses = parallel::map_items(query.ids, |id| {
        let single_query = PullRequestQuery {
            ids: std::slice::from_ref(id),
            ..PullRequestQuery::default()
        };
        query_github(context, &single_query)
    });
    combine_responses(context, Ok(repository_response), responses, options)
}

/// The SubTask of a pull request that is omitted has an unknown state, so it is neither merged nor removed.
pub(super) fn combine_responses(
    context: &Context,
    repository_response: GitHubResponse,
    pull_request_responses: Vec<GitHubResponse>,
    options: &FetchOptions,
) -> GitHubResponse {
    let (mut repository, mut pull_requests) = repository_response?;
    for response in pull_request_responses {
        match response {
            Ok((_, returned_pull_requests)) => pull_requests.extend(returned_pull_requests),
            Err(error) if can_omit_pull_request(options, &error) => {
                context.add_warning(error);
                repository.has_unread_pull_requests = true;
            }
            Err(error) => return Err(error),
        }
    }
    Ok((repository, pull_requests))
}
