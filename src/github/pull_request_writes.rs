//! Creates, updates, labels and merges pull requests.

use serde_json::json;

use super::client::GitHub;
use super::error::{GitHubError, classify_pending_review_error, contains_phrase};
use super::graphql_data::{include_document, parse_value, take_value};
use crate::messages::{Error, Result};
use crate::model::pull_request::PullRequest;
use crate::model::records::PullRequestRef;
use crate::model::{Branch, Oid, PullRequestId, Risk};

pub struct NewPullRequest<'a> {
    pub repository_id: &'a str,
    pub head_branch: &'a Branch,
    pub base_branch: &'a Branch,
    pub title: &'a str,
    pub body: &'a str,
    pub is_draft: bool,
}

/// The approving account's relation to the pull request.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ApproverRole {
    /// GitHub does not let the author approve, so this approval is submitted as a comment review.
    Author,
    Reviewer,
}

impl GitHub {
    pub fn create_pull_request(
        &self,
        new_pull_request: &NewPullRequest<'_>,
    ) -> Result<PullRequestRef> {
        let input = json!({
            "repositoryId": new_pull_request.repository_id,
            "headRefName": new_pull_request.head_branch,
            "baseRefName": new_pull_request.base_branch,
            "title": new_pull_request.title,
            "body": new_pull_request.body,
            "draft": new_pull_request.is_draft,
        });
        let mut data = self.run_mutation(include_document!("create_pull"), input)?;
        parse_value(take_value(&mut data, "/createPullRequest/pullRequest"))
    }

    /// Sets `base_branch` and `body`. `None` leaves the value unchanged.
    pub fn update_pull_request(
        &self,
        pull_request: &PullRequest,
        base_branch: Option<&Branch>,
        body: Option<&str>,
    ) -> Result<()> {
        let mut input = json!({ "pullRequestId": pull_request.id });
        if let Some(base_branch) = base_branch {
            input["baseRefName"] = json!(base_branch);
        }
        if let Some(body) = body {
            input["body"] = json!(body);
        }
        self.run_mutation(include_document!("update_pull"), input)
            .map_err(|error| classify_stack_error(pull_request, error))?;
        Ok(())
    }

    pub fn close_pull_request(&self, pull_request: &PullRequest) -> Result<()> {
        self.close_pull_request_by_id(&pull_request.id)
    }

    pub fn close_pull_request_by_id(&self, id: &PullRequestId) -> Result<()> {
        self.run_mutation(
            include_document!("close_pull"),
            json!({ "pullRequestId": id }),
        )?;
        Ok(())
    }

    pub fn reopen_pull_request(&self, pull_request: &PullRequest) -> Result<()> {
        self.mutate_pull_request(include_document!("reopen_pull"), pull_request)
    }

    pub fn mark_ready_for_review(&self, pull_request: &PullRequest) -> Result<()> {
        self.mutate_pull_request(include_document!("mark_ready"), pull_request)
    }

    pub fn convert_to_draft(&self, pull_request: &PullRequest) -> Result<()> {
        self.mutate_pull_request(include_document!("convert_to_draft"), pull_request)
    }

    /// Runs a mutation whose only input is `pullRequestId`.
    fn mutate_pull_request(&self, document: &str, pull_request: &PullRequest) -> Result<()> {
        self.run_mutation(document, json!({ "pullRequestId": pull_request.id }))?;
        Ok(())
    }

    pub fn submit_approval(
        &self,
        pull_request: &PullRequest,
        head: &Oid,
        role: ApproverRole,
        body: &str,
    ) -> Result<()> {
        let event = match role {
            ApproverRole::Author => "COMMENT",
            ApproverRole::Reviewer => "APPROVE",
        };
        let input = json!({ "pullRequestId": pull_request.id, "commitOID": head, "event": event, "body": body });
        self.run_mutation(include_document!("add_review"), input)
            .map_err(classify_pending_review_error)?;
        Ok(())
    }

    /// Merges only if the head is `expected_head`, and returns the new commit on the base branch.
    pub fn squash_merge_pull_request(
        &self,
        pull_request: &PullRequest,
        expected_head: &Oid,
        headline: &str,
        body: &str,
    ) -> Result<Oid> {
        let input = json!({
            "pullRequestId": pull_request.id,
            "expectedHeadOid": expected_head,
            "mergeMethod": "SQUASH",
            "commitHeadline": headline,
            "commitBody": body,
        });
        let mut data = self
            .run_mutation(include_document!("merge_pull"), input)
            .map_err(|error| classify_stack_error(pull_request, error))?;
        parse_value(take_value(
            &mut data,
            "/mergePullRequest/pullRequest/mergeCommit/oid",
        ))
    }

    /// Adds `pull_request` to GitHub's merge queue. Succeeds if it is already queued.
    pub fn enqueue_pull_request(
        &self,
        pull_request: &PullRequest,
        expected_head: &Oid,
    ) -> Result<()> {
        let input = json!({ "pullRequestId": pull_request.id, "expectedHeadOid": expected_head });
        match self.run_mutation(include_document!("enqueue_pull"), input) {
            Ok(_) => Ok(()),
            Err(error) if contains_phrase(&error, "already in the queue") => Ok(()),
            Err(error) => Err(classify_stack_error(pull_request, error)),
        }
    }

    pub fn dequeue_pull_request(&self, pull_request: &PullRequest) -> Result<()> {
        self.remove_queue_entry(&pull_request.id)
    }

    /// Creates the label of `risk` in the repository. Succeeds if it already exists.
    pub fn create_risk_label(&self, risk: Risk) -> Result<()> {
        let color = match risk {
            Risk::High => "d73a4a",
            Risk::Normal => "c2e0c6",
        };
        self.create_label(&risk.to_label(), color)
    }

    pub(super) fn create_label(&self, name: &str, color: &str) -> Result<()> {
        match self.write_resource("POST", "labels", &json!({ "name": name, "color": color })) {
            Ok(_) => Ok(()),
            // Another process created the label first.
            Err(error) if contains_phrase(&error, "Validation Failed") => Ok(()),
            Err(error) => Err(error),
        }
    }

    pub fn add_risk_label(&self, pull_number: u64, risk: Risk) -> Result<()> {
        let request = json!({ "labels": [risk.to_label()] });
        self.write_resource("POST", &format!("issues/{pull_number}/labels"), &request)?;
        Ok(())
    }

    pub fn remove_risk_label(&self, pull_number: u64, risk: Risk) -> Result<()> {
        self.delete_resource(&format!("issues/{pull_number}/labels/risk%3A{risk}"))
    }
}

/// Replaces GitHub's refusal to change a member of one of its own stacks with `InGitHubStack`. Merging
/// through that stack is no alternative: it would also merge the pull requests below, unchecked.
fn classify_stack_error(pull_request: &PullRequest, error: Error) -> Error {
    if contains_phrase(&error, "part of a stack") {
        return GitHubError::InGitHubStack {
            url: pull_request.url.clone(),
        }
        .into();
    }
    error
}
