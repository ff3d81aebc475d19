//! Reads pull requests: many in one request, then the remaining pages of each.

use serde::Deserialize;
use serde_json::{Value, json};

use super::branch_rules::{list_required_checks, parse_branch_rules};
use super::client::GitHub;
use super::error::GitHubError;
use super::graphql_data::{
    ApiError, PartialData, include_document, parse_list, parse_value, take_value,
};
use super::pull_request_pages::PullRequestPages;
use super::response_cache::ResponseCache;
use super::task_states::{insert_task_fields, is_missing_task_error, parse_task_states};
use crate::messages::Result;
use crate::model::pull_request::{
    CommitRef, DependentPullRequests, FreezeIssues, PullRequest, RepositoryInfo,
};
use crate::model::{Branch, ErrorCode, Oid, PullRequestId, Risk};
use crate::runner::parallel;

const PULL_REQUESTS_DOCUMENT: &str = include_document!(
    "pulls",
    "branch_rules.fragment",
    "freeze.fragment",
    "pull.fragment",
    "commit_ci.fragment",
    "ci_pages.fragment",
    "inline_comments.fragment",
    "comment.fragment"
);
const THREAD_COMMENTS_DOCUMENT: &str = include_document!(
    "thread_comments",
    "inline_comments.fragment",
    "comment.fragment"
);
/// Larger requests are reported to exceed GitHub's resource limits.
const MAX_IDS_PER_REQUEST: usize = 25;
/// GitHub charges a query for its page sizes whether or not the pages are full, so a request for
/// more ids than this uses `REDUCED_PAGE_SIZE`. So does a read for the poll's cache, which then costs one point.
const MAX_IDS_AT_FULL_PAGE_SIZE: usize = 10;
const FULL_PAGE_SIZE: usize = 100;
const REDUCED_PAGE_SIZE: usize = 30;
/// The lists of pull requests in a response: the field's name in error paths, and its JSON pointer.
const PULL_REQUEST_LISTS: [(&str, &str); 2] = [
    ("pulls", "/pulls"),
    ("fromBranch", "/repository/fromBranch/nodes"),
];

#[derive(Clone, Copy, Default)]
pub struct PullRequestQuery<'a> {
    pub ids: &'a [PullRequestId],
    /// Sets `RepositoryInfo::task_states` for these issues.
    pub task_numbers: &'a [u64],
    /// Also returns the open pull requests from this branch.
    pub head_branch: Option<&'a Branch>,
    /// Sets `RepositoryInfo::dependents` to the open pull requests into this branch.
    pub base_branch: Option<&'a Branch>,
    /// Sets `RepositoryInfo::viewer`.
    pub should_query_viewer: bool,
    /// Sets `RepositoryInfo::freezes`, from the latest issues and from those with these numbers.
    pub freeze_numbers: Option<&'a [u64]>,
    /// Sets `RepositoryInfo::trunk_ci`.
    pub should_query_trunk_ci: bool,
    pub response_cache: Option<&'a ResponseCache>,
}

#[derive(Deserialize)]
struct NumberedNode {
    number: u64,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct AssociatedPullRequest {
    id: PullRequestId,
    merge_commit: Option<CommitRef>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BranchPullRequest {
    id: PullRequestId,
    number: u64,
    is_cross_repository: bool,
}

impl GitHub {
    pub fn query_pull_requests(
        &self,
        trunk: &Branch,
        query: &PullRequestQuery<'_>,
    ) -> Result<(RepositoryInfo, Vec<PullRequest>)> {
        let mut id_batches: Vec<&[PullRequestId]> = query.ids.chunks(MAX_IDS_PER_REQUEST).collect();
        if id_batches.is_empty() {
            id_batches.push(&[]);
        }
        let results = parallel::map_items(&id_batches, |ids| {
            // The result has the repository of the last batch.
            let freeze_numbers = query
                .freeze_numbers
                .filter(|_| ids.last() == query.ids.last());
            self.query_batch(
                trunk,
                &PullRequestQuery {
                    ids,
                    freeze_numbers,
                    ..*query
                },
            )
        });
        let mut repository = RepositoryInfo::default();
        let mut pull_requests = Vec::new();
        for result in results {
            let (batch_repository, batch_pull_requests) = result?;
            repository = batch_repository;
            pull_requests.extend(batch_pull_requests);
        }
        Ok((repository, pull_requests))
    }

    /// Lists the numbers of the open pull requests into `base_branch`. Deleting it would close them.
    pub fn list_dependent_pull_requests(&self, base_branch: &Branch) -> Result<Vec<u64>> {
        let variables = json!({ "branch": base_branch });
        let mut repository =
            self.run_repository_query(include_document!("dependents"), variables)?;
        parse_numbers(take_value(&mut repository, "/pullRequests"))
    }

    pub fn find_pull_request_by_merge_commit(&self, commit: &Oid) -> Result<Option<PullRequestId>> {
        let variables = json!({ "commit": commit });
        let mut repository =
            self.run_repository_query(include_document!("pull_of_commit"), variables)?;
        let candidates: Vec<AssociatedPullRequest> = parse_list(take_value(
            &mut repository,
            "/object/associatedPullRequests",
        ))?;
        for candidate in candidates {
            if candidate
                .merge_commit
                .is_some_and(|merge_commit| merge_commit.oid == *commit)
            {
                return Ok(Some(candidate.id));
            }
        }
        Ok(None)
    }

    /// Returns the newest open or merged pull request from the branch of `closed`, if it is newer than `closed`.
    pub fn find_replacement_pull_request(
        &self,
        closed: &PullRequest,
    ) -> Result<Option<PullRequestId>> {
        let variables = json!({ "branch": closed.head_ref_name });
        let mut repository =
            self.run_repository_query(include_document!("branch_pulls"), variables)?;
        let candidates: Vec<BranchPullRequest> =
            parse_list(take_value(&mut repository, "/pullRequests"))?;
        Ok(candidates
            .into_iter()
            .filter(|candidate| !candidate.is_cross_repository && candidate.number > closed.number)
            .max_by_key(|candidate| candidate.number)
            .map(|candidate| candidate.id))
    }

    fn query_batch(
        &self,
        trunk: &Branch,
        query: &PullRequestQuery<'_>,
    ) -> Result<(RepositoryInfo, Vec<PullRequest>)> {
        let variables = self.build_query_variables(trunk, query);
        let document = insert_task_fields(PULL_REQUESTS_DOCUMENT, query.task_numbers);
        let PartialData { mut data, errors } =
            self.run_cached_query(&document, &variables, query.response_cache)?;
        require_repository_fields(&errors)?;
        let mut repository = parse_repository(&data, &errors, query.task_numbers);
        if let Some(numbers) = query.freeze_numbers {
            repository.freezes = self.read_freeze_issues(&data, &errors, numbers);
        }
        if let Some(base_branch) = query.base_branch
            && !errors.iter().any(|error| error.affects_field("dependents"))
        {
            repository.dependents = Some(DependentPullRequests {
                base_branch: base_branch.clone(),
                numbers: parse_numbers(take_value(&mut data, "/repository/dependents"))?,
            });
        }
        if !errors.iter().any(|error| error.affects_field("trunkTip")) {
            let trunk_tip = take_value(&mut data, "/repository/trunkTip/target");
            // Trunk's CI is then reported as unknown, which must not hide the pull requests.
            repository.trunk_ci = self.complete_commit_ci(trunk_tip).ok();
        }
        let first_pages = parse_first_pages(data, &errors, &repository.id)?;
        let results = parallel::map_owned_items(first_pages, |pages| {
            self.fetch_remaining_pages(trunk, pages, query.response_cache)
        });
        Ok((repository, results.into_iter().collect::<Result<_>>()?))
    }

    fn build_query_variables(&self, trunk: &Branch, query: &PullRequestQuery<'_>) -> Value {
        let page_size =
            if query.ids.len() > MAX_IDS_AT_FULL_PAGE_SIZE || query.response_cache.is_some() {
                REDUCED_PAGE_SIZE
            } else {
                FULL_PAGE_SIZE
            };
        json!({
            "owner": self.address.owner,
            "name": self.address.name,
            "trunk": trunk.to_ref_name(),
            "ids": query.ids,
            "page": page_size,
            "branch": query.head_branch,
            "byBranch": query.head_branch.is_some(),
            "base": query.base_branch,
            "byBase": query.base_branch.is_some(),
            "identify": query.should_query_viewer,
            "readFreezes": query.freeze_numbers.is_some(),
            "trunkCi": query.should_query_trunk_ci,
        })
    }

    /// Reads all remaining pages. Only a rate limit is an error: after any other failure a page stays
    /// unread, so that `is_complete` is false.
    fn fetch_remaining_pages(
        &self,
        trunk: &Branch,
        mut pages: PullRequestPages,
        cache: Option<&ResponseCache>,
    ) -> Result<PullRequest> {
        let result = self
            .read_remaining_pages(trunk, &mut pages, cache)
            .and_then(|()| self.read_remaining_thread_comments(&mut pages))
            .and_then(|()| match &mut pages.ci {
                Some(ci_pages) => self.read_remaining_ci_pages(ci_pages),
                None => Ok(()),
            });
        match result {
            Err(error) if error.has_code(ErrorCode::RateLimited) => Err(error),
            _ => Ok(pages.into_pull_request()),
        }
    }

    /// Each request reads the next page of every connection.
    fn read_remaining_pages(
        &self,
        trunk: &Branch,
        pages: &mut PullRequestPages,
        cache: Option<&ResponseCache>,
    ) -> Result<()> {
        let ids = [pages.pull_request.id.clone()];
        let query = PullRequestQuery {
            ids: &ids,
            ..PullRequestQuery::default()
        };
        let mut variables = self.build_query_variables(trunk, &query);
        while pages.has_next_page() {
            pages.set_cursor_variables(&mut variables);
            let PartialData { mut data, errors } =
                self.run_cached_query(PULL_REQUESTS_DOCUMENT, &variables, cache)?;
            pages.errors.extend(
                errors
                    .into_iter()
                    .filter(|error| error.affects_field("pulls")),
            );
            let node = take_value(&mut data, "/pulls/0");
            if !node.is_object() {
                return Err(GitHubError::PaginationInterrupted {
                    node_id: ids[0].to_string(),
                }
                .into());
            }
            pages.append_pages(PullRequestPages::parse(node)?)?;
        }
        Ok(())
    }

    fn read_remaining_thread_comments(&self, pages: &mut PullRequestPages) -> Result<()> {
        for thread_pages in pages.get_threads_mut() {
            let Some(comments) = &mut thread_pages.comments else {
                continue;
            };
            while comments.has_next_page() {
                let variables =
                    json!({ "id": thread_pages.thread.id, "after": comments.get_end_cursor() });
                let mut data = self.run_query(THREAD_COMMENTS_DOCUMENT, &variables)?;
                comments.append_page(parse_value(take_value(&mut data, "/node/comments"))?);
            }
        }
        Ok(())
    }
}

/// Parses the pull requests in `data`, and attaches to each the `errors` that affect it.
fn parse_first_pages(
    mut data: Value,
    errors: &[ApiError],
    repository_id: &str,
) -> Result<Vec<PullRequestPages>> {
    let mut first_pages = Vec::new();
    for (field, pointer) in PULL_REQUEST_LISTS {
        let Value::Array(nodes) = take_value(&mut data, pointer) else {
            continue;
        };
        for (index, node) in nodes.into_iter().enumerate() {
            // An id comes from a shared record, so it may name any node in any repository.
            if node["repository"]["id"] != repository_id {
                continue;
            }
            let mut pages = PullRequestPages::parse(node)?;
            pages.errors = errors
                .iter()
                .filter(|error| error.affects_element(field, index))
                .cloned()
                .collect();
            first_pages.push(pages);
        }
    }
    Ok(first_pages)
}

fn parse_numbers(connection: Value) -> Result<Vec<u64>> {
    let nodes: Vec<NumberedNode> = parse_list(connection)?;
    Ok(nodes.into_iter().map(|node| node.number).collect())
}

/// Fails if a field of the repository is missing, since that could hide a required check. `FORBIDDEN`
/// is accepted: some tokens may not read branch rules. So is any error in `rules`, which some plans lack:
/// `BranchRules::is_incomplete` reports it.
fn require_repository_fields(errors: &[ApiError]) -> Result<()> {
    for error in errors {
        if error.is_under("repository")
            && !error.is_under("nodes")
            && !error.is_under("trunkTip")
            && !error.is_under("rules")
            && !is_missing_task_error(error)
            && error.error_type != "FORBIDDEN"
        {
            return Err(GitHubError::from_invalid_response(&error.message).into());
        }
    }
    Ok(())
}

fn parse_repository(data: &Value, errors: &[ApiError], task_numbers: &[u64]) -> RepositoryInfo {
    let repository = &data["repository"];
    let trunk_ref = &repository["trunk"];
    let labels = [Risk::Normal, Risk::High]
        .into_iter()
        .filter(|risk| repository[format!("{risk}Label")].is_object())
        .map(Risk::to_label)
        .collect();
    RepositoryInfo {
        has_unread_pull_requests: false,
        id: repository["id"].as_str().unwrap_or_default().into(),
        viewer: data["viewer"]["login"].as_str().map(Into::into),
        viewer_can_push: matches!(
            repository["viewerPermission"].as_str(),
            Some("WRITE" | "MAINTAIN" | "ADMIN")
        ),
        labels,
        required_checks: list_required_checks(trunk_ref),
        rules: parse_branch_rules(repository, errors),
        task_states: parse_task_states(repository, errors, task_numbers),
        freezes: FreezeIssues {
            is_incomplete: true,
            ..FreezeIssues::default()
        },
        dependents: None,
        trunk_ci: None,
    }
}
