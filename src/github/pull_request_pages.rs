//! A pull request as GraphQL returns it, with paginated connections, and its conversion to the model.

use serde::Deserialize;
use serde_json::Value;

use super::commit_ci::CommitCiPages;
use super::error::GitHubError;
use super::graphql_data::{
    ApiError, Connection, format_cursor, has_next_page, into_nodes, parse_list, parse_value,
    take_value, try_append_page,
};
use crate::messages::Result;
use crate::model::pull_request::{Comment, InlineThread, PullRequest, Review, TimelineItem};

/// The pages of one pull request that have been read so far. A connection is `None` if GitHub
/// returned null for it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequestPages {
    /// The fields that are not paginated.
    #[serde(flatten)]
    pub pull_request: PullRequest,
    reviews: Option<Connection<Review>>,
    comments: Option<Connection<Comment>>,
    review_threads: Option<Connection<ThreadPages>>,
    timeline_items: Option<Connection<TimelineItem>>,
    /// The CI of the head commit. Its remaining pages are read by commit id.
    #[serde(skip)]
    pub(super) ci: Option<CommitCiPages>,
    /// GitHub's errors for parts of this pull request.
    #[serde(skip)]
    pub errors: Vec<ApiError>,
}

/// The pages of one inline thread that have been read so far.
#[derive(Deserialize)]
pub struct ThreadPages {
    #[serde(flatten)]
    pub thread: InlineThread,
    pub comments: Option<Connection<InlineCommentNode>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct InlineCommentNode {
    #[serde(flatten)]
    comment: Comment,
    pull_request_review: Option<ReviewAccess>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ReviewAccess {
    author_can_push_to_repository: Option<bool>,
}

#[derive(Deserialize)]
struct CommitNode {
    commit: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ForcePushNode {
    before_commit: Option<CommitCiPages>,
}

impl PullRequestPages {
    /// Parses `node`, a JSON object with the fields of the `Pull` fragment.
    pub fn parse(mut node: Value) -> Result<Self> {
        let mut commits: Vec<CommitNode> = parse_list(take_value(&mut node, "/commits"))?;
        let force_pushes: Vec<ForcePushNode> = parse_list(take_value(&mut node, "/forcePushes"))?;
        let mut pages: Self = parse_value(node)?;
        if let Some(head) = commits.pop().and_then(|node| node.commit) {
            pages.pull_request.head = parse_value(head.clone())?;
            pages.ci = parse_value(head)?;
        }
        let mut earlier_heads: Vec<CommitCiPages> = force_pushes
            .into_iter()
            .filter_map(|push| push.before_commit)
            .collect();
        for commit in commits.into_iter().filter_map(|node| node.commit) {
            earlier_heads.push(parse_value(commit)?);
        }
        pages.pull_request.earlier_heads = earlier_heads
            .into_iter()
            .map(CommitCiPages::into_commit_ci)
            .collect();
        Ok(pages)
    }

    pub fn has_next_page(&self) -> bool {
        has_next_page(&self.reviews)
            || has_next_page(&self.comments)
            || has_next_page(&self.review_threads)
            || has_next_page(&self.timeline_items)
    }

    /// Sets the cursor of every connection in `variables`. A connection that has no next page is
    /// requested from its end, and so adds nothing to the response.
    pub fn set_cursor_variables(&self, variables: &mut Value) {
        variables["reviews"] = format_cursor(&self.reviews);
        variables["comments"] = format_cursor(&self.comments);
        variables["reviewThreads"] = format_cursor(&self.review_threads);
        variables["timelineItems"] = format_cursor(&self.timeline_items);
    }

    /// Appends `next_pages`. Fails if the head has changed, or if an unfinished connection is missing.
    pub fn append_pages(&mut self, next_pages: Self) -> Result<()> {
        let is_appended = next_pages.pull_request.head_ref_oid == self.pull_request.head_ref_oid
            && try_append_page(&mut self.reviews, next_pages.reviews)
            && try_append_page(&mut self.comments, next_pages.comments)
            && try_append_page(&mut self.review_threads, next_pages.review_threads)
            && try_append_page(&mut self.timeline_items, next_pages.timeline_items);
        if !is_appended {
            let node_id = self.pull_request.id.to_string();
            return Err(GitHubError::PaginationInterrupted { node_id }.into());
        }
        Ok(())
    }

    pub fn get_threads_mut(&mut self) -> &mut [ThreadPages] {
        match &mut self.review_threads {
            Some(threads) => &mut threads.nodes,
            None => &mut [],
        }
    }

    /// Builds the pull request from the pages that have been read. It is complete if no page is
    /// unread and all `errors` concern checks, which some tokens may not read.
    pub fn into_pull_request(mut self) -> PullRequest {
        let is_ci_error =
            |error: &ApiError| error.is_under("statusCheckRollup") || error.is_under("ciSuites");
        let is_check_error = |error: &ApiError| is_ci_error(error) || error.is_under("checkSuites");
        let is_complete = !self.has_next_page()
            && !self
                .get_threads_mut()
                .iter()
                .any(|thread| has_next_page(&thread.comments))
            && self.errors.iter().all(is_check_error);
        let has_ci_error = self.errors.iter().any(|error| {
            (error.is_under("commits") || error.is_under("forcePushes"))
                && !error.is_under("checkSuites")
        });
        let ci = self.ci.filter(|ci| !has_ci_error && !ci.has_next_page());
        PullRequest {
            reviews: into_nodes(self.reviews),
            comments: into_nodes(self.comments),
            review_threads: into_nodes(self.review_threads)
                .into_iter()
                .map(ThreadPages::into_thread)
                .collect(),
            timeline_items: into_nodes(self.timeline_items),
            ci: ci.map(CommitCiPages::into_commit_ci),
            is_complete,
            ..self.pull_request
        }
    }
}

impl ThreadPages {
    fn into_thread(self) -> InlineThread {
        let comments = into_nodes(self.comments)
            .into_iter()
            .map(InlineCommentNode::into_comment)
            .collect();
        InlineThread {
            comments,
            ..self.thread
        }
    }
}

impl InlineCommentNode {
    /// GitHub reports the author's push access on the review that contains the comment.
    fn into_comment(self) -> Comment {
        let can_push = self
            .pull_request_review
            .and_then(|review| review.author_can_push_to_repository);
        Comment {
            can_push,
            ..self.comment
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::PullRequestPages;

    const TIMESTAMP: &str = "2026-01-01T00:00:00Z";

    fn build_connection(nodes: Value, next_cursor: Option<&str>) -> Value {
        json!({
            "pageInfo": { "hasNextPage": next_cursor.is_some(), "endCursor": next_cursor },
            "nodes": nodes,
        })
    }

    /// Builds a page with one inline thread and one check, whose threads continue at `next_cursor`.
    fn build_pages(head_digit: &str, next_cursor: Option<&str>) -> PullRequestPages {
        let head = head_digit.repeat(40);
        let comment = json!({
            "id": "C_1", "body": "", "authorAssociation": "MEMBER", "createdAt": TIMESTAMP,
            "author": null, "pullRequestReview": { "authorCanPushToRepository": true },
        });
        let thread = json!({
            "id": "T_1", "path": "a.txt", "line": 1, "isResolved": false, "isOutdated": false,
            "comments": build_connection(json!([comment, null]), None),
        });
        let checks = build_connection(json!([{ "context": "ci", "state": "SUCCESS" }]), None);
        let commit = json!({
            "oid": head, "committedDate": TIMESTAMP,
            "checkSuites": { "nodes": [{ "createdAt": TIMESTAMP, "branch": null }] },
            "statusCheckRollup": { "contexts": checks },
        });
        let node = json!({
            "id": "PR_2", "number": 2, "url": "", "title": "", "body": "", "state": "OPEN",
            "createdAt": TIMESTAMP, "isDraft": false, "isCrossRepository": false,
            "headRefName": "feature/sk-101", "headRefOid": head, "baseRefName": "main",
            "mergeable": "MERGEABLE", "isMergeQueueEnabled": false,
            "labels": { "nodes": [{ "name": "risk:high" }] },
            "reviews": build_connection(json!([]), None),
            "reviewThreads": build_connection(json!([thread]), next_cursor),
            "commits": { "nodes": [{ "commit": commit }] },
        });
        PullRequestPages::parse(node).unwrap()
    }

    #[test]
    fn only_unfinished_connections_are_appended() {
        let mut pages = build_pages("1", Some("cursor"));
        pages.append_pages(build_pages("1", None)).unwrap();
        let pull_request = pages.into_pull_request();
        assert!(pull_request.is_complete);
        assert_eq!(pull_request.review_threads.len(), 2);
        assert_eq!(
            pull_request.review_threads[1].comments[0].can_push,
            Some(true)
        );
        assert_eq!(pull_request.ci.unwrap().checks.len(), 1);
        assert_eq!(pull_request.head.unwrap().check_suites.len(), 1);
    }

    #[test]
    fn head_change_between_pages_leaves_the_pull_request_incomplete() {
        let mut pages = build_pages("1", Some("cursor"));
        assert!(pages.append_pages(build_pages("2", None)).is_err());
        assert!(!pages.into_pull_request().is_complete);
    }
}
