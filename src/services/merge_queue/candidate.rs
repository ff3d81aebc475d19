//! The last checks on one approved SubTask, and its merge. This is the only code that changes trunk.

use super::lag::{LagBackoff, is_transient_refusal};
use super::lease::{MergeLease, find_recorded_lease};
use super::verification::CompletedMerge;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::lease::is_held_by_other_clone;
use crate::messages::{self, Message, Result};
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, RetryReason, propagate_retry};
use crate::model::changed_file::is_policy_only_change;
use crate::model::merge_queue::TESTED_AS_TRAILER;
use crate::model::pull_request::PullRequest;
use crate::model::records::{Change, Subtask};
use crate::model::subtask_state::{CiState, SubtaskState};
use crate::model::worktree_status::WorktreePresence;
use crate::model::{Branch, Oid};
use crate::model::{ErrorCode, SubtaskId};
use crate::query::remote_state::{
    FetchOptions, RemoteState, SubtaskSelection, clear_poll_cache, fetch_remote_state,
};
use crate::query::subtask_state::load_subtask_state;
use crate::rules::blockers::{self, Blocker};
use crate::rules::body::format_merge_subject;
use crate::rules::restrictions::{
    is_head_lagging, is_merge_state_settled, is_merged_by_github_queue, would_push_void_approval,
};
use crate::services::check::evaluate_guards;
use crate::services::restack::{format_trailers, push_empty_commit, restack_onto_trunk};
use crate::store::RefSnapshot;

pub enum CandidateOutcome {
    Merged,
    /// It was added to GitHub's merge queue.
    Queued,
    Restacked,
    /// A new head was pushed, so that the checks that skipped the draft run.
    CiRestarted,
    /// It cannot be merged yet, and later candidates must wait for it.
    Waiting,
    /// CI did not finish on its head within `ci.timeout`, so later candidates do not wait for it.
    TimedOut,
    /// The tree that it would put on trunk has not passed the guards or the checks, or GitHub has not evaluated it,
    /// for this reason. Later candidates do not wait for it.
    Unverified(Message),
    /// It cannot be merged, and later candidates do not wait for it.
    Skipped,
}

impl CandidateOutcome {
    /// Whether later candidates do not wait for this one.
    pub(super) fn is_out_of_line(&self) -> bool {
        matches!(self, Self::TimedOut | Self::Unverified(_) | Self::Skipped)
    }

    pub(super) fn record_action(&self, record: &Subtask, actions: &mut ActionLog) {
        use messages::merge_queue as catalog;
        let (kind, detail) = match self {
            Self::Merged => (ActionKind::Merged, None),
            Self::Queued => (ActionKind::Queued, None),
            Self::Restacked => (
                ActionKind::Restacked,
                Some(catalog::format_restacked_onto_trunk()),
            ),
            Self::CiRestarted => (
                ActionKind::Restacked,
                Some(messages::ci::format_restarted_for_draft_skip()),
            ),
            Self::TimedOut => (ActionKind::Kept, Some(catalog::format_ci_timed_out())),
            Self::Unverified(reason) => (ActionKind::Kept, Some(reason.clone())),
            Self::Waiting | Self::Skipped => return,
        };
        actions.record_action(kind, &record.id, detail);
    }
}

pub(super) struct SquashMerge<'a> {
    pub record: &'a Subtask,
    pub pull_request: &'a PullRequest,
    pub change: &'a Change,
    /// The tree that the merge must put on trunk.
    pub tree: &'a Oid,
    /// The commit on which CI passed `tree`, if any.
    pub passed_commit: Option<&'a Oid>,
}

pub struct CandidateProcessor<'a> {
    pub context: &'a Context,
    /// Replaced after every fetch and push, so that `lease` can be released even if a later step fails.
    pub refs: RefSnapshot,
    pub lease: MergeLease,
    /// Reset by each restack and merge.
    pub lag_backoff: LagBackoff,
    /// The caller runs missing checks after the pass.
    pub can_run_checks: bool,
    /// The merge that no fetch has shown yet.
    pub last_merge: Option<CompletedMerge>,
    /// The branch that this round merged last, which the next round deletes.
    pub merged_branch: Option<Branch>,
    /// A merge gave an unexpected tree, so this pass merges nothing more.
    pub is_halted: bool,
}

impl CandidateProcessor<'_> {
    pub fn release_lease(&mut self) -> Result<()> {
        self.refs = self.lease.release(self.context, &self.refs)?;
        Ok(())
    }

    /// Call it after each fetch.
    pub(super) fn verify_last_merge(&mut self, actions: &mut ActionLog) -> Result<()> {
        if let Some(merge) = self.last_merge.take() {
            self.is_halted |= !merge.verify_tree(self.context, actions)?;
        }
        Ok(())
    }

    pub(super) fn is_lease_held_elsewhere(&self) -> bool {
        is_held_by_other_clone(self.context, find_recorded_lease(&self.refs).as_ref())
    }

    /// Returns the outcome of an entry that no batch may contain.
    pub(super) fn find_disqualification(
        &self,
        subtask: &SubtaskState,
    ) -> Result<Option<CandidateOutcome>> {
        let mut subtask = subtask.clone();
        evaluate_guards(self.context, &self.refs, &mut subtask)?;
        if let Some(blocker) = blockers::find_verdict_blocker(&subtask) {
            let reason =
                blockers::explain_blocker(blocker, &subtask, &WorktreePresence::NotInThisClone);
            return Ok(Some(CandidateOutcome::Unverified(reason)));
        }
        let has_timed_out = subtask.ci.state != CiState::Passed && self.has_ci_timed_out(&subtask);
        Ok(has_timed_out.then_some(CandidateOutcome::TimedOut))
    }

    /// Merges, enqueues or restacks `subtask`. `remote` is the state that it was derived from.
    pub fn process_candidate(
        &mut self,
        remote: &RemoteState,
        subtask: &SubtaskState,
    ) -> Result<Attempt<CandidateOutcome>> {
        let context = self.context;
        let (Some(pull_request), Some(change)) =
            (&subtask.pull_request, subtask.get_published_change())
        else {
            return Ok(Attempt::Done(CandidateOutcome::Skipped));
        };
        let record = &subtask.record;
        let trunk_tip = self.refs.require_trunk_tip()?.clone();
        let Some(branch_tip) = self.refs.find_remote_head(&record.get_branch()) else {
            return Ok(Attempt::Done(CandidateOutcome::Skipped));
        };
        // Another process of this clone may have fetched since `subtask` was derived. A restack would
        // then overwrite what it fetched.
        if *branch_tip != change.head || self.refs.find_subtask(&record.id) != Some(record) {
            return Ok(Attempt::Retry(RetryReason::RefsChanged));
        }
        self.require_valid_policy_or_repair(change)?;

        let mut evaluated_subtask = subtask.clone();
        evaluate_guards(context, &self.refs, &mut evaluated_subtask)?;
        let subtask = &evaluated_subtask;
        let verdict_blocker = blockers::find_verdict_blocker(subtask);
        // A caller that runs the checks needs the restacked tree. For any other, a restack would be in vain.
        let will_run_checks =
            self.can_run_checks && verdict_blocker == Some(Blocker::CheckRequired);
        if let Some(blocker) = verdict_blocker
            && !will_run_checks
        {
            let reason =
                blockers::explain_blocker(blocker, subtask, &WorktreePresence::NotInThisClone);
            return Ok(Attempt::Done(CandidateOutcome::Unverified(reason)));
        }

        if subtask.ci.needs_new_head {
            if would_push_void_approval(&remote.get_repository()?.rules, subtask) {
                let reason = messages::ci::format_push_would_void_approval();
                return Ok(Attempt::Done(CandidateOutcome::Unverified(reason)));
            }
            // A restack that is due starts CI too.
            if change.base != trunk_tip {
                return self.restack_candidate(remote, subtask);
            }
            self.refs = propagate_retry!(push_empty_commit(
                context,
                &remote.with_refs(self.refs.clone()),
                subtask
            )?);
            return Ok(Attempt::Done(CandidateOutcome::CiRestarted));
        }

        let is_mergeable = blockers::list_merge_blockers(subtask).is_empty()
            && pull_request.head_ref_oid == change.head;
        if !is_mergeable && !will_run_checks && self.has_ci_timed_out(subtask) {
            return Ok(Attempt::Done(CandidateOutcome::TimedOut));
        }
        // GitHub merges the diff between the merge base and the head, so that must be the approved change.
        let merge_base = context
            .git
            .find_unique_merge_base(&change.head, &trunk_tip)?;
        let is_approved_diff = merge_base.as_ref() == Some(&change.base);
        if !is_approved_diff
            || (!is_merged_by_github_queue(pull_request) && change.base != trunk_tip)
            || self.needs_single_commit(remote, pull_request, change)?
        {
            return self.restack_candidate(remote, subtask);
        }
        if is_head_lagging(subtask) && !will_run_checks {
            return Ok(self.wait_for_github(messages::restrictions::format_head_lagging()));
        }
        if !is_mergeable {
            return Ok(Attempt::Done(CandidateOutcome::Waiting));
        }
        if !is_merge_state_settled(pull_request) {
            return Ok(self.wait_for_github(messages::restrictions::format_merge_state_unsettled()));
        }
        if remote.poll.is_some() {
            return self.process_with_full_read(&record.id);
        }
        if pull_request.is_merge_queue_enabled {
            context
                .get_github()?
                .enqueue_pull_request(pull_request, &change.head)?;
            return Ok(Attempt::Done(CandidateOutcome::Queued));
        }
        self.merge_under_lease(&SquashMerge {
            record,
            pull_request,
            change,
            tree: &context.git.get_tree(&change.head)?,
            passed_commit: None,
        })
    }

    /// A merge queue that rebases would put each commit of `change` on trunk, although only their sum is approved.
    /// A restack squashes them.
    fn needs_single_commit(
        &self,
        remote: &RemoteState,
        pull_request: &PullRequest,
        change: &Change,
    ) -> Result<bool> {
        if !pull_request.has_rebasing_merge_queue()
            || remote.get_repository()?.rules.may_void_approval_on_push()
        {
            return Ok(false);
        }
        let parent = self
            .context
            .git
            .resolve_revision(&format!("{}^", change.head))?;
        Ok(parent.as_ref() != Some(&change.base))
    }

    /// Requests another read after a delay. Once the delays are used, `reason` is the outcome.
    pub(super) fn wait_for_github(&mut self, reason: Message) -> Attempt<CandidateOutcome> {
        if self.lag_backoff.try_sleep() {
            return Attempt::Retry(RetryReason::GitHubLagging);
        }
        Attempt::Done(CandidateOutcome::Unverified(reason))
    }

    /// Decides again without the poll's cache, which can lack an objection.
    fn process_with_full_read(
        &mut self,
        subtask_id: &SubtaskId,
    ) -> Result<Attempt<CandidateOutcome>> {
        let options = FetchOptions::new(SubtaskSelection::One(subtask_id.clone()));
        let remote = fetch_remote_state(self.context, &self.refs, &options)?;
        self.refs = remote.refs.clone();
        remote.require_github()?;
        let subtask = load_subtask_state(self.context, &remote, subtask_id)?;
        if !blockers::is_merge_candidate(&subtask) {
            clear_poll_cache(self.context);
            return Ok(Attempt::Done(CandidateOutcome::Skipped));
        }
        self.process_candidate(&remote, &subtask)
    }

    /// While trunk's policy is invalid, only a change of the policy file alone may be merged.
    fn require_valid_policy_or_repair(&self, change: &Change) -> Result<()> {
        let Some(policy_error) = &self.refs.get_loaded_policy().error else {
            return Ok(());
        };
        let entries = self
            .context
            .git
            .get_object_database()
            .diff_trees(&change.base, &change.head)?;
        let files: Vec<_> = entries.into_iter().map(|entry| entry.file).collect();
        if !is_policy_only_change(&files) {
            return Err(policy_error.clone());
        }
        Ok(())
    }

    fn has_ci_timed_out(&self, subtask: &SubtaskState) -> bool {
        let Some(pull_request) = &subtask.pull_request else {
            return false;
        };
        // GitHub has not processed the latest push, so the push time is that of an earlier head.
        if is_head_lagging(subtask) {
            return false;
        }
        let Some(push_time) = pull_request.get_head_push_time() else {
            return false;
        };
        let ci_timeout = self.refs.get_policy().ci.timeout.to_duration();
        push_time < self.context.get_current_time() - ci_timeout
    }

    fn restack_candidate(
        &mut self,
        remote: &RemoteState,
        subtask: &SubtaskState,
    ) -> Result<Attempt<CandidateOutcome>> {
        let remote = remote.with_refs(self.refs.clone());
        let Some(updated_refs) =
            propagate_retry!(restack_onto_trunk(self.context, &remote, subtask)?)
        else {
            return Ok(Attempt::Done(CandidateOutcome::Skipped));
        };
        self.refs = updated_refs;
        self.lag_backoff = LagBackoff::default();
        Ok(Attempt::Done(CandidateOutcome::Restacked))
    }

    /// `merge.tree` must be predicted from the trunk tip of `self.refs`.
    pub(super) fn merge_under_lease(
        &mut self,
        merge: &SquashMerge<'_>,
    ) -> Result<Attempt<CandidateOutcome>> {
        let SquashMerge {
            record,
            pull_request,
            change,
            ..
        } = *merge;
        let context = self.context;
        let github = context.get_github()?;
        let authors = context.git.list_authors(change)?;
        let is_lease_held = self.lease.is_held(context, &self.refs);
        // A lease that was never released may belong to a merge that the fetched trunk does not contain.
        let follows_unfinished_merge = !is_lease_held && find_recorded_lease(&self.refs).is_some();
        if !is_lease_held {
            let expected_trunk_tip = self.refs.require_trunk_tip()?.clone();
            let Some(leased_refs) = propagate_retry!(self.lease.acquire(context, &self.refs)?)
            else {
                return Ok(Attempt::Done(CandidateOutcome::Waiting));
            };
            self.refs = leased_refs;
            if follows_unfinished_merge {
                self.refs = context
                    .fetch_refs(&self.refs)
                    .inspect_err(|_| self.lease.abandon_lease())?;
            }
            if *self.refs.require_trunk_tip()? != expected_trunk_tip {
                return Ok(Attempt::Retry(RetryReason::RefsChanged));
            }
        }

        let headline = format_merge_subject(record, pull_request);
        let mut trailers = format_trailers(record, &authors);
        if let Some(commit) = merge.passed_commit.filter(|commit| **commit != change.head) {
            trailers.push_str(&format!("{TESTED_AS_TRAILER}: {commit}\n"));
        }
        match github.squash_merge_pull_request(pull_request, &change.head, &headline, &trailers) {
            Ok(commit) => {
                self.merged_branch = Some(record.get_branch());
                self.last_merge = Some(CompletedMerge {
                    subtask_id: record.id.clone(),
                    pull_number: pull_request.number,
                    commit,
                    expected_tree: merge.tree.clone(),
                    time: std::time::Instant::now(),
                });
                self.lag_backoff = LagBackoff::default();
                Ok(Attempt::Done(CandidateOutcome::Merged))
            }
            // The result is unknown, so the merge may still be in progress.
            Err(error) if error.has_code(ErrorCode::GithubUnavailable) => {
                self.lease.abandon_lease();
                Err(error)
            }
            // The unfinished merge may be why GitHub refused this one, so later candidates wait for the next pass.
            Err(error) if follows_unfinished_merge && !error.has_code(ErrorCode::RateLimited) => {
                context.add_warning(error);
                Ok(Attempt::Done(CandidateOutcome::Waiting))
            }
            Err(error) if is_transient_refusal(&error) => {
                Ok(self.wait_for_github(error.get_message()))
            }
            Err(error) => Err(error),
        }
    }
}
