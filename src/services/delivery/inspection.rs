//! Reads from GitHub and trunk what speaks against a candidate, and what people have decided.
//!
//! Anyone who can push can rewrite the shared refs, so their records can add a reason but never remove one.

use std::collections::BTreeMap;

use super::error::DeliveryError;
use super::reconciler::CandidateInspection;
use crate::context::Context;
use crate::git::history::LogEntry;
use crate::messages::Result;
use crate::model::ci::CommitCi;
use crate::model::delivery::HoldReason;
use crate::model::ids::CommentLevel;
use crate::model::merge_queue::TESTED_AS_TRAILER;
use crate::model::policy::Policy;
use crate::model::pull_request::PullRequest;
use crate::model::records::Subtask;
use crate::model::subtask_state::CiState;
use crate::model::thread::Thread;
use crate::model::{ErrorCode, Oid, PullRequestId, Risk, text};
use crate::query::approval::evaluate_merged_approval;
use crate::query::path_risk::compute_path_risk;
use crate::query::remote_state::RemoteState;
use crate::rules::ci::{EventFilter, evaluate_commit_ci, list_required_names};
use crate::rules::merge_queue::{BatchResult, ExpectedChecks};
use crate::rules::risk::compute_label_risk;
use crate::rules::rollout::{PostedDecision, RolloutMarker, parse_decision_comment};
use crate::rules::threads::{list_threads, parse_comment_level};
use crate::runner::parallel;
use crate::store::RefSnapshot;

/// A candidate with more commits requires the gate, and only its newest commits are inspected.
const MAX_INSPECTED_COMMITS: usize = 200;
const MAX_SUBJECT_BYTES: usize = 100;

/// An unapproved commit may have removed an account from `agents`, so trunk's list and production's both apply.
fn load_trusted_policy(
    context: &Context,
    refs: &RefSnapshot,
    trusted_commit: &Oid,
) -> Result<Policy> {
    let mut policy = context
        .store
        .policies
        .load_policy(trusted_commit)?
        .policy
        .clone();
    policy.agents.extend_from_slice(&refs.get_policy().agents);
    Ok(policy)
}

pub fn list_decisions(
    context: &Context,
    refs: &RefSnapshot,
    commit: &Oid,
    trusted_commit: &Oid,
) -> Result<Vec<PostedDecision>> {
    let github = context.get_github()?;
    let mut comments = github.list_commit_comments(commit)?;
    comments.retain(|comment| RolloutMarker::parse(&comment.body).is_some());
    github.load_push_access(BTreeMap::new(), comments.iter_mut().collect());
    for comment in &comments {
        if comment.can_push.is_none()
            && let Some(author) = &comment.author
            && author.kind == "User"
        {
            let login = author.login.clone();
            return Err(DeliveryError::PushAccessUnknown { login }.into());
        }
    }
    let policy = load_trusted_policy(context, refs, trusted_commit)?;
    let parse_comment = |comment| parse_decision_comment(&policy, comment);
    Ok(comments.iter().filter_map(parse_comment).collect())
}

pub fn inspect_candidate(
    context: &Context,
    remote: &RemoteState,
    inspection: &CandidateInspection<'_>,
) -> Result<Vec<HoldReason>> {
    let policy = load_trusted_policy(context, &remote.refs, inspection.trusted_commit)?;
    let mut commits = context
        .git
        .list_first_parent_commits(inspection.commit, inspection.trusted_commit)?;
    let mut reasons = Vec::new();
    if commits.len() > MAX_INSPECTED_COMMITS {
        let max_count = MAX_INSPECTED_COMMITS;
        reasons.push(HoldReason::TooManyCommits { max_count });
        commits.truncate(max_count);
    }
    let (ci_result, pull_requests_result) = parallel::run_in_parallel(
        || context.get_github()?.get_commit_ci(inspection.commit),
        || read_pull_requests(context, remote, &commits),
    );
    let (remote, pull_request_ids) = pull_requests_result?;
    let mut pull_requests = Vec::new();
    for (commit, id) in commits.iter().zip(&pull_request_ids) {
        let pull_request = find_merged_pull_request(&remote, commit, id.as_ref());
        if !inspection.has_begun {
            reasons.extend(find_review_reason(
                context,
                &remote,
                &policy,
                commit,
                pull_request,
            )?);
        }
        pull_requests.extend(pull_request);
    }
    let candidate = CandidateCi {
        commit: inspection.commit,
        ci_result,
        pull_requests: &pull_requests,
    };
    // Findings come first, so that a truncated list keeps them.
    let mut findings = Vec::from_iter(candidate.find_reason(context, &remote, &policy)?);
    findings.extend(list_blocking_threads(context, &policy, &pull_requests)?);
    findings.extend(reasons);
    Ok(findings)
}

fn find_subtask_by_merge_commit<'a>(refs: &'a RefSnapshot, commit: &Oid) -> Option<&'a Subtask> {
    refs.list_subtasks()
        .find(|subtask| subtask.get_merge_commit() == Some(commit))
}

/// Returns `remote` with the pull requests of `commits`, and the id of each commit's pull request.
fn read_pull_requests(
    context: &Context,
    remote: &RemoteState,
    commits: &[LogEntry],
) -> Result<(RemoteState, Vec<Option<PullRequestId>>)> {
    let find_subtask = |commit: &LogEntry| find_subtask_by_merge_commit(&remote.refs, &commit.oid);
    let lookups = parallel::map_items(commits, |commit| {
        match find_subtask(commit).and_then(|subtask| subtask.pull_request.as_ref()) {
            Some(pull_request) => Ok(Some(pull_request.id.clone())),
            None => context
                .get_github()?
                .find_pull_request_by_merge_commit(&commit.oid),
        }
    });
    let pull_request_ids = lookups.into_iter().collect::<Result<Vec<_>>>()?;
    // Evaluating the approval of a stacked change also needs the pull requests of its merged parents.
    let parent_ids = commits
        .iter()
        .filter_map(find_subtask)
        .flat_map(|subtask| &subtask.merged_parents)
        .map(|pull_request| &pull_request.id);
    let queried_ids: Vec<_> = pull_request_ids
        .iter()
        .flatten()
        .chain(parent_ids)
        .cloned()
        .collect();
    let remote = remote.with_pull_requests(context, &queried_ids)?;
    for pull_request in queried_ids
        .iter()
        .filter_map(|id| remote.find_pull_request_by_id(id))
    {
        if !pull_request.is_complete {
            let pull_number = pull_request.number;
            return Err(DeliveryError::PullRequestUnreadable { pull_number }.into());
        }
    }
    Ok((remote, pull_request_ids))
}

fn find_merged_pull_request<'a>(
    remote: &'a RemoteState,
    commit: &LogEntry,
    id: Option<&PullRequestId>,
) -> Option<&'a PullRequest> {
    let pull_request = id.and_then(|id| remote.find_pull_request_by_id(id));
    let is_merged_as_commit = |it: &&PullRequest| remote.get_merge_commit(it) == Some(&commit.oid);
    pull_request.map(|it| &**it).filter(is_merged_as_commit)
}

/// The risk is the highest that any source states.
fn find_review_reason(
    context: &Context,
    remote: &RemoteState,
    policy: &Policy,
    entry: &LogEntry,
    pull_request: Option<&PullRequest>,
) -> Result<Option<HoldReason>> {
    let commit = entry.oid.clone();
    let subject = text::escape_control_characters(&entry.subject);
    let subject = text::truncate_end(&subject, MAX_SUBJECT_BYTES);
    let (Some(pull_request), Some(parent_commit)) = (pull_request, &entry.parent) else {
        return Ok(Some(HoldReason::Unapproved { commit, subject }));
    };
    let approval = evaluate_merged_approval(context, remote, policy, pull_request, &commit)?;
    if !approval.is_approved() {
        return Ok(Some(HoldReason::Unapproved { commit, subject }));
    }
    let diff_entries = context
        .git
        .get_object_database()
        .diff_trees(parent_commit, &commit)?;
    let path_risk = compute_path_risk(
        &context.git,
        policy,
        parent_commit,
        diff_entries.iter().map(|entry| entry.file.path.as_str()),
    )?;
    let recorded_risk = find_subtask_by_merge_commit(&remote.refs, &commit).map(|it| it.risk);
    let risks = [
        approval.risk,
        compute_label_risk(pull_request),
        path_risk,
        recorded_risk.unwrap_or_default(),
    ];
    Ok(risks
        .contains(&Risk::High)
        .then_some(HoldReason::HighRisk { commit, subject }))
}

fn list_blocking_threads(
    context: &Context,
    policy: &Policy,
    pull_requests: &[&PullRequest],
) -> Result<Vec<HoldReason>> {
    let mut pull_requests: Vec<PullRequest> = pull_requests.iter().copied().cloned().collect();
    // The query looks up the access of commenters only for open pull requests.
    let comments = pull_requests
        .iter_mut()
        .flat_map(|pull_request| &mut pull_request.comments)
        .filter(|comment| parse_comment_level(&comment.body) == Some(CommentLevel::R))
        .collect();
    context
        .get_github()?
        .load_push_access(BTreeMap::new(), comments);
    let mut reasons = Vec::new();
    for pull_request in &pull_requests {
        let threads = list_threads(policy, pull_request).into_iter();
        let to_reason = |thread: Thread| HoldReason::BlockingThread {
            pull_number: pull_request.number,
            thread: thread.id,
        };
        reasons.extend(threads.filter(|thread| thread.is_blocking).map(to_reason));
    }
    Ok(reasons)
}

struct CandidateCi<'a> {
    commit: &'a Oid,
    ci_result: Result<CommitCi>,
    /// Newest first.
    pull_requests: &'a [&'a PullRequest],
}

impl CandidateCi<'_> {
    fn find_reason(
        self,
        context: &Context,
        remote: &RemoteState,
        policy: &Policy,
    ) -> Result<Option<HoldReason>> {
        let repository = remote.get_repository()?;
        if !policy.ci.enabled && repository.required_checks.is_empty() {
            return Ok(None);
        }
        let required_names = list_required_names(policy, repository);
        let commit_ci = match &self.ci_result {
            Ok(commit_ci) => commit_ci,
            // A token that may not read checks leaves the decision to a person.
            Err(error) if error.has_code(ErrorCode::AuthRequired) => {
                return Ok(Some(HoldReason::CiMissing));
            }
            Err(error) => return Err(error.clone()),
        };
        Ok(
            match evaluate_commit_ci(commit_ci, EventFilter::Trunk, &required_names).state {
                CiState::Passed => None,
                CiState::Pending => Some(HoldReason::CiRunning),
                CiState::Failed => Some(HoldReason::CiFailed),
                _ if self.has_tree_passed(context, policy, &required_names)? => None,
                _ => Some(HoldReason::CiMissing),
            },
        )
    }

    /// Whether CI passed on another commit with the same tree: the one that the merge queue tested, or else the head of
    /// the candidate's own pull request. Anyone can write the trailer, so its commit's tree and CI are verified.
    /// `evaluate_commit_ci` applies no waiver, so a waived check is still pending here.
    fn has_tree_passed(
        &self,
        context: &Context,
        policy: &Policy,
        required_names: &[String],
    ) -> Result<bool> {
        let has_same_tree = |commit: &Oid| -> Result<bool> {
            Ok(context.store.refs.fetch_commit(commit)?
                && context.git.has_same_tree(commit, self.commit)?)
        };
        let message_lines = context.git.list_recent_message_lines(self.commit, 1)?;
        let tested_commit: Option<Oid> = message_lines.iter().find_map(|line| {
            line.strip_prefix(TESTED_AS_TRAILER)?
                .strip_prefix(": ")?
                .parse()
                .ok()
        });
        if let Some(commit) = tested_commit
            && has_same_tree(&commit)?
        {
            let commit_ci = context.get_github()?.get_commit_ci(&commit)?;
            let summary = evaluate_commit_ci(&commit_ci, EventFilter::PullRequest, required_names);
            let result =
                ExpectedChecks::new(policy).evaluate_batch(&summary, std::time::Duration::ZERO);
            return Ok(result == BatchResult::Passed);
        }
        let Some(head_ci) = self.pull_requests.first().and_then(|it| it.ci.as_ref()) else {
            return Ok(false);
        };
        let summary = evaluate_commit_ci(head_ci, EventFilter::PullRequest, required_names);
        Ok(summary.state == CiState::Passed && has_same_tree(&head_ci.oid)?)
    }
}
