//! The branches and pull requests on which CI tests prefixes of the queue. A batch is named after its tree, so any
//! clone finds it without a record, and two runners cannot both create it.

use super::prediction::PredictedEntry;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::git::GitError;
use crate::github::{NewPullRequest, contains_phrase};
use crate::messages::{self, Message, Result};
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::ci::CommitCi;
use crate::model::merge_queue::{BatchPullRequest, QueueRecord};
use crate::model::{Branch, Oid, text};
use crate::store::RefSnapshot;

pub(super) struct Batch {
    pub branch: Branch,
    pub commit: Oid,
    pub tree: Oid,
    /// Every open pull request from the branch.
    pull_requests: Vec<BatchPullRequest>,
    /// `None` unless GitHub reports the CI of `commit`.
    pub ci: Option<CommitCi>,
}

impl Batch {
    /// `None` until it is opened, and if a pull request into another branch could have run CI on another tree.
    pub fn find_pull_request(&self, trunk: &Branch) -> Option<&BatchPullRequest> {
        match self.pull_requests.as_slice() {
            [pull_request] if pull_request.base_ref_name == trunk.as_str() => Some(pull_request),
            _ => None,
        }
    }

    /// Whether CI can run on it, once it has a pull request.
    pub fn is_usable(&self, trunk: &Branch, skips_drafts: bool) -> bool {
        let has_usable_pull_request = self
            .find_pull_request(trunk)
            .is_some_and(|pull_request| !(pull_request.is_draft && skips_drafts));
        self.branch == Branch::for_batch(&self.tree)
            && (self.pull_requests.is_empty() || has_usable_pull_request)
    }
}

pub(super) fn load_batches(
    context: &Context,
    refs: &RefSnapshot,
    record: &QueueRecord,
) -> Result<Vec<Batch>> {
    let mut heads = refs.list_batch_heads();
    heads.retain(|(branch, _)| !record.kept_branches.contains(branch));
    if heads.is_empty() {
        return Ok(Vec::new());
    }
    let branches: Vec<_> = heads.iter().map(|(branch, _)| branch).collect();
    let responses = context.get_github()?.query_batches(&branches)?;
    let mut batches = Vec::new();
    for ((branch, commit), mut response) in heads.into_iter().zip(responses) {
        response
            .pull_requests
            .retain(|pull_request| !pull_request.is_cross_repository);
        batches.push(Batch {
            branch,
            tree: context.git.get_tree(commit)?,
            pull_requests: response.pull_requests,
            ci: response.ci.filter(|ci| ci.oid == *commit),
            commit: commit.clone(),
        });
    }
    Ok(batches)
}

pub(super) struct BatchWriter<'a> {
    pub context: &'a Context,
    /// Replaced after every push.
    pub refs: &'a mut RefSnapshot,
    pub actions: &'a mut ActionLog,
    pub is_draft: bool,
}

impl BatchWriter<'_> {
    /// Closes and deletes `batches`. The push changes nothing else, since a rule may forbid the deletion.
    pub fn remove_batches(
        &mut self,
        batches: &[&Batch],
        record: &mut QueueRecord,
    ) -> Result<Attempt<()>> {
        if batches.is_empty() {
            return Ok(Attempt::Done(()));
        }
        let mut transaction = self.refs.start_transaction();
        for batch in batches {
            for pull_request in &batch.pull_requests {
                let github = self.context.get_github()?;
                let close_result = github.close_pull_request_by_id(&pull_request.id);
                // Another runner may have closed it, and the deletion closes it too.
                if let Err(error) = close_result
                    && error.get_error_code().is_transient()
                {
                    return Err(error);
                }
            }
            transaction.delete_branch(&batch.branch);
        }
        let (kind, reason) = match self.context.commit_transaction(transaction) {
            Ok(attempt) => {
                *self.refs = propagate_retry!(attempt);
                (ActionKind::BatchClosed, None)
            }
            Err(error) if matches!(error.downcast_ref(), Some(GitError::PushRejected { .. })) => {
                let branches = batches.iter().map(|batch| batch.branch.clone());
                record.kept_branches.extend(branches);
                (ActionKind::Kept, Some(error.get_message()))
            }
            Err(error) => return Err(error),
        };
        for batch in batches {
            self.actions
                .record_action(kind, &batch.branch, reason.clone());
        }
        Ok(Attempt::Done(()))
    }

    /// Pushes one commit on trunk for each of `prefixes`. An entry's own commits are never used: GitHub would show a
    /// batch's checks on its pull request.
    pub fn push_branches(&mut self, prefixes: &[&[PredictedEntry<'_>]]) -> Result<Attempt<()>> {
        let trunk_tip = self.refs.require_trunk_tip()?;
        let mut transaction = self.refs.start_transaction();
        for prefix in prefixes {
            let Some(last_entry) = prefix.last() else {
                continue;
            };
            // A batch that replaces a draft must be another commit, even within the same second.
            let title = format_title(prefix);
            let message = format!("{title}\n\nDraft: {}", self.is_draft);
            let git = &self.context.git;
            let commit = git.write_metadata_commit(&last_entry.tree, vec![trunk_tip], message)?;
            transaction.set_branch(&Branch::for_batch(&last_entry.tree), &commit);
        }
        if !transaction.is_empty() {
            *self.refs = propagate_retry!(self.context.commit_transaction(transaction)?);
        }
        Ok(Attempt::Done(()))
    }

    /// Returns the number of the new pull request, or `None` if another runner has opened it.
    pub fn open_pull_request(
        &mut self,
        repository_id: &str,
        branch: &Branch,
        prefix: &[PredictedEntry<'_>],
    ) -> Result<Option<u64>> {
        let numbers = prefix.iter().map(|entry| entry.pull_request.number);
        let references = text::join_with_commas(numbers.map(|number| format!("#{number}")));
        let body = messages::batches::format_batch_body(references);
        let request = NewPullRequest {
            repository_id,
            head_branch: branch,
            base_branch: &self.context.store.refs.get_trunk(),
            title: &format_title(prefix),
            body: body.as_english(),
            is_draft: self.is_draft,
        };
        let github = self.context.get_github()?;
        let number = match github.create_pull_request(&request) {
            Ok(pull_request) => pull_request.number,
            Err(error) if contains_phrase(&error, "already exists") => return Ok(None),
            Err(error) => return Err(error),
        };
        let subtask_ids = text::join_with_commas(prefix.iter().map(PredictedEntry::get_id));
        let detail = Message::from_text(subtask_ids);
        self.actions
            .record_action(ActionKind::BatchOpened, branch, Some(detail));
        Ok(Some(number))
    }
}

/// It holds no user's text, which could contain a directive such as `[skip ci]`.
fn format_title(prefix: &[PredictedEntry<'_>]) -> String {
    let last_id = prefix.last().map_or("", |entry| entry.get_id().as_str());
    format!("chore: test the merge queue up to {last_id}")
}
