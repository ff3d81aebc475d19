//! The [`RemoteState`] type.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use super::freeze::KnownFreezes;
use super::options::FetchOptions;
use crate::context::Context;
use crate::github::PullRequestQuery;
use crate::messages::{Error, Result};
use crate::model::freeze::FreezeState;
use crate::model::pull_request::{PullRequest, PullRequestState, RepositoryInfo};
use crate::model::records::Subtask;
use crate::model::{Branch, ErrorCode, Oid, PullRequestId};
use crate::query::error::QueryError;
use crate::rules::approval::RelatedPullRequest;
use crate::rules::{caller, freeze, threads};
use crate::store::RefSnapshot;

#[derive(Clone)]
pub struct RemoteState {
    pub refs: RefSnapshot,
    /// Set if the fetch failed, so that `refs` is only as last fetched.
    pub fetch_error: Option<Error>,
    /// Set if the pull requests may be from the poll's cache, on which no merge or gate may act.
    pub poll: Option<PollSummary>,
    /// `None` if GitHub was not queried.
    repository: Option<Result<RepositoryInfo>>,
    pull_requests: HashMap<PullRequestId, Arc<PullRequest>>,
    /// The commit of each merged pull request that is on trunk.
    merge_commits: HashMap<PullRequestId, Oid>,
    /// Maps a closed pull request to a newer one from the same branch.
    replacement_ids: HashMap<PullRequestId, PullRequestId>,
}

/// The poll that a `RemoteState` is based on.
#[derive(Clone)]
pub struct PollSummary {
    pub viewer: String,
    pub remaining_budget_percent: Option<u64>,
    pub pull_request_count: Option<u64>,
}

impl PollSummary {
    /// Polls slow down as the hourly rate limit is used, so that points remain for publishing and for gates.
    pub fn get_min_interval(&self) -> Duration {
        match self.remaining_budget_percent {
            Some(..10) => Duration::from_mins(2),
            Some(..25) => Duration::from_mins(1),
            Some(..50) => Duration::from_secs(20),
            _ => Duration::ZERO,
        }
    }
}

pub(super) type GitHubResponse = Result<(RepositoryInfo, Vec<PullRequest>)>;

impl RemoteState {
    /// The state without any network call.
    pub fn from_refs(refs: RefSnapshot) -> Self {
        Self {
            refs,
            fetch_error: None,
            poll: None,
            repository: None,
            pull_requests: HashMap::new(),
            merge_commits: HashMap::new(),
            replacement_ids: HashMap::new(),
        }
    }

    /// The same response from GitHub with newer refs, for use after a write.
    pub fn with_refs(&self, refs: RefSnapshot) -> Self {
        Self {
            refs,
            ..self.clone()
        }
    }

    /// The state after this process has set the body of `pull_request`.
    pub fn with_pull_request_body(&self, pull_request: &PullRequest, body: &str) -> Self {
        let updated = PullRequest {
            body: body.to_owned(),
            ..pull_request.clone()
        };
        let mut state = self.clone();
        state
            .pull_requests
            .insert(updated.id.clone(), Arc::new(updated));
        state
    }

    /// Reads the pull requests in `ids`, whether or not they were read before.
    pub fn with_pull_requests(&self, context: &Context, ids: &[PullRequestId]) -> Result<Self> {
        let mut state = self.clone();
        let known_freezes = KnownFreezes::read_file(context);
        state.add_response(query_github(
            context,
            &PullRequestQuery {
                ids,
                freeze_numbers: Some(&known_freezes.unlifted_numbers),
                ..PullRequestQuery::default()
            },
        ));
        state.require_github()?;
        state.find_merge_commits(context)?;
        Ok(state)
    }

    pub fn get_repository(&self) -> Result<&RepositoryInfo> {
        match &self.repository {
            Some(repository) => repository.as_ref().map_err(Clone::clone),
            None => Err(QueryError::GithubNotQueried.into()),
        }
    }

    pub fn evaluate_freeze(&self) -> FreezeState {
        match self.get_repository() {
            Ok(repository) => freeze::evaluate_freeze(self.refs.get_policy(), &repository.freezes),
            Err(_) => FreezeState::Unknown,
        }
    }

    pub fn get_github_error(&self) -> Option<&Error> {
        self.repository.as_ref()?.as_ref().err()
    }

    /// Whether a pull request was omitted after a server error or a timeout.
    pub fn has_unread_pull_requests(&self) -> bool {
        self.get_repository()
            .is_ok_and(|repository| repository.has_unread_pull_requests)
    }

    pub fn require_github(&self) -> Result<()> {
        match self.get_github_error() {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }

    /// The caller's login, if it is a person's account. The state must have been fetched with `should_query_viewer`.
    pub fn require_human_viewer(&self) -> Result<&str> {
        caller::require_human_viewer(self.refs.get_policy(), self.get_repository()?)
    }

    pub fn find_pull_request_by_id(&self, id: &PullRequestId) -> Option<&Arc<PullRequest>> {
        self.pull_requests.get(id)
    }

    /// A record can be forged, so its pull request counts only if its head is the record's branch in this repository.
    pub fn find_pull_request(&self, record: &Subtask) -> Option<&Arc<PullRequest>> {
        let recorded_id = &record.pull_request.as_ref()?.id;
        let current_id = self.replacement_ids.get(recorded_id).unwrap_or(recorded_id);
        let pull_request = self.find_pull_request_by_id(current_id)?;
        has_head_branch(pull_request, &record.get_branch()).then_some(pull_request)
    }

    pub fn require_pull_request(&self, record: &Subtask) -> Result<&Arc<PullRequest>> {
        let subtask_id = record.id.clone();
        let Some(reference) = &record.pull_request else {
            return Err(QueryError::ReviewNotOpened { subtask_id }.into());
        };
        self.require_github()?;
        self.find_pull_request(record).ok_or_else(|| {
            QueryError::PullRequestNotReturned {
                subtask_id,
                pull_number: reference.number,
            }
            .into()
        })
    }

    /// Only a complete read shows who wrote in a thread, and whether a retried comment was already posted.
    pub fn require_complete_pull_request(&self, record: &Subtask) -> Result<&Arc<PullRequest>> {
        let pull_request = self.require_pull_request(record)?;
        if !pull_request.is_complete {
            return Err(QueryError::IncompletePullRequest.into());
        }
        Ok(pull_request)
    }

    pub fn find_open_pull_request(&self, head_branch: &Branch) -> Option<&Arc<PullRequest>> {
        self.pull_requests.values().find(|pull_request| {
            pull_request.is_open() && has_head_branch(pull_request, head_branch)
        })
    }

    /// `None` unless `pull_request` is merged and its commit is on trunk.
    pub fn get_merge_commit(&self, pull_request: &PullRequest) -> Option<&Oid> {
        self.merge_commits.get(&pull_request.id)
    }

    pub fn is_branch_merged(&self, branch_name: &str) -> bool {
        self.list_related_pull_requests()
            .iter()
            .any(|related| related.is_on_trunk && related.pull_request.head_ref_name == branch_name)
    }

    /// The pull requests that were read completely, and so are evidence of a parent's history.
    pub fn list_related_pull_requests(&self) -> Vec<RelatedPullRequest<'_>> {
        self.pull_requests
            .values()
            .filter(|pull_request| pull_request.is_complete && !pull_request.is_cross_repository)
            .map(|pull_request| RelatedPullRequest {
                pull_request,
                is_on_trunk: self.get_merge_commit(pull_request).is_some(),
            })
            .collect()
    }

    pub(super) fn add_response(&mut self, response: GitHubResponse) {
        let known_viewer = self
            .get_repository()
            .ok()
            .and_then(|repository| repository.viewer.clone());
        let mut task_states = self
            .get_repository()
            .map(|repository| repository.task_states.clone())
            .unwrap_or_default();
        let had_unread_pull_requests = self.has_unread_pull_requests();
        self.repository = Some(match response {
            Ok((repository, pull_requests)) => {
                task_states.extend(repository.task_states);
                for pull_request in pull_requests {
                    self.pull_requests
                        .insert(pull_request.id.clone(), Arc::new(pull_request));
                }
                Ok(RepositoryInfo {
                    viewer: repository.viewer.or(known_viewer),
                    task_states,
                    has_unread_pull_requests: repository.has_unread_pull_requests
                        || had_unread_pull_requests,
                    ..repository
                })
            }
            Err(error) => Err(error),
        });
    }

    /// A person may close a SubTask's pull request and open another from its branch. Only a closed pull request costs a
    /// request. If that fails, the SubTask's state is unknown, not closed.
    pub(super) fn load_replacements(
        &mut self,
        context: &Context,
        options: &FetchOptions,
        find_replacement: impl Fn(&PullRequest) -> Result<Option<PullRequestId>>,
    ) {
        let closed_pull_requests: Vec<_> = self
            .refs
            .list_subtasks()
            .filter(|record| record.is_active())
            .filter_map(|record| self.find_pull_request(record).cloned())
            .filter(|pull_request| pull_request.state == PullRequestState::Closed)
            .collect();
        for closed in closed_pull_requests {
            let Err(error) = self.load_replacement(context, &closed, &find_replacement) else {
                continue;
            };
            self.pull_requests.remove(&closed.id);
            if options.is_for_pass()
                && !error.has_code(ErrorCode::RateLimited)
                && let Some(Ok(repository)) = &mut self.repository
            {
                repository.has_unread_pull_requests |= error.get_error_code().is_transient();
                context.add_warning(error);
            } else {
                self.add_response(Err(error));
            }
        }
    }

    fn load_replacement(
        &mut self,
        context: &Context,
        closed: &PullRequest,
        find_replacement: impl Fn(&PullRequest) -> Result<Option<PullRequestId>>,
    ) -> Result<()> {
        self.require_github()?;
        let Some(id) = find_replacement(closed)? else {
            return Ok(());
        };
        *self = self.with_pull_requests(context, std::slice::from_ref(&id))?;
        self.replacement_ids.insert(closed.id.clone(), id);
        Ok(())
    }

    /// GitHub's state `MERGED` does not imply that the commit is on trunk: the base may have been another branch.
    pub(super) fn find_merge_commits(&mut self, context: &Context) -> Result<()> {
        for pull_request in self.pull_requests.values() {
            if pull_request.state != PullRequestState::Merged {
                continue;
            }
            let commit = pull_request
                .merge_commit
                .as_ref()
                .map_or(&pull_request.head_ref_oid, |commit| &commit.oid);
            if self.merge_commits.contains_key(&pull_request.id)
                || context
                    .git
                    .is_ancestor(commit, self.refs.require_trunk_tip()?)?
            {
                self.merge_commits
                    .insert(pull_request.id.clone(), commit.clone());
            }
        }
        Ok(())
    }

    /// Whether GitHub reports a merge into `trunk` that the fetched trunk does not contain.
    pub(super) fn has_unfetched_merge(&self, trunk: &Branch) -> bool {
        self.pull_requests.values().any(|pull_request| {
            pull_request.state == PullRequestState::Merged
                && pull_request.base_ref_name == trunk.as_str()
                && self.get_merge_commit(pull_request).is_none()
        })
    }
}

fn has_head_branch(pull_request: &PullRequest, branch: &Branch) -> bool {
    !pull_request.is_cross_repository && pull_request.head_ref_name == branch.as_str()
}

pub(super) fn query_github(context: &Context, query: &PullRequestQuery<'_>) -> GitHubResponse {
    let github = context.get_github()?;
    let (mut repository, mut pull_requests) =
        github.query_pull_requests(&context.store.refs.get_trunk(), query)?;
    if !repository.freezes.issues.is_empty() {
        KnownFreezes::read_file(context).load_push_access(github, &mut repository.freezes);
    }
    // A conversation comment does not say whether its author can push. That matters only if the comment could block
    // or answer.
    let known_access = collect_known_push_access(&pull_requests);
    let comments = pull_requests
        .iter_mut()
        .filter(|pull_request| pull_request.is_open())
        .flat_map(|pull_request| threads::select_access_dependent(&mut pull_request.comments))
        .collect();
    github.load_push_access(known_access, comments);
    Ok((repository, pull_requests))
}

/// A review states its author's access, and the author of a pull request from this repository can push.
fn collect_known_push_access(pull_requests: &[PullRequest]) -> BTreeMap<String, bool> {
    let mut access_by_login = BTreeMap::new();
    for review in pull_requests
        .iter()
        .flat_map(|pull_request| &pull_request.reviews)
    {
        if let Some(can_push) = review.comment.can_push {
            access_by_login.insert(review.comment.get_author_login().to_owned(), can_push);
        }
    }
    for pull_request in pull_requests {
        if let Some(author) = &pull_request.author
            && !pull_request.is_cross_repository
        {
            access_by_login.insert(author.login.clone(), true);
        }
    }
    access_by_login
}
