//! One pass over the merge queue. A pass consists of rounds; each round fetches, finalizes earlier
//! merges, and then merges the entries that are ready, or starts their tests.

use std::collections::HashSet;

use super::batches::load_batches;
use super::candidate::{CandidateOutcome, CandidateProcessor};
use super::lag::LagBackoff;
use super::lease::MergeLease;
use super::post_merge::finalize_merges;
use super::queue_record::{append_missing_entry, write_queue_record};
use super::speculation::{QUEUE_SUBJECT, RoundProgress, SpeculativeRound};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::messages::{Message, Result};
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, RetryReason, propagate_retry};
use crate::model::merge_queue::QueueWait;
use crate::model::subtask_state::{CiState, SubtaskState};
use crate::model::{SubtaskId, text};
use crate::query::remote_state::{
    FetchOptions, PollMode, RemoteState, SubtaskSelection, fetch_remote_state,
};
use crate::query::subtask_state::load_subtask_state;
use crate::rules::blockers;
use crate::store::RefSnapshot;
use crate::worktree::removal::remove_finished_worktrees;
use crate::worktree::temporary::remove_abandoned_checkouts;

/// A SubTask needs one round for its restack and one for its merge.
const ROUNDS_PER_SUBTASK: usize = 2;
const EXTRA_ROUNDS: usize = 10;

/// Merges and finalizes until a round changes nothing, then removes finished worktrees. With
/// `only_subtask_id`, only that SubTask is merged, and only it and its descendants are finalized. It runs no code
/// of any change, so a change that needs the policy's checks is kept.
pub fn process_merge_queue(
    context: &Context,
    refs: &RefSnapshot,
    only_subtask_id: Option<&SubtaskId>,
    actions: &mut ActionLog,
) -> Result<RemoteState> {
    let scope = PassScope {
        only_subtask_id,
        can_run_checks: false,
        uses_poll: false,
    };
    run_queue_pass(context, refs, scope, MergeLease::default(), actions)
}

/// Like [`process_merge_queue`] for every SubTask, but with the poll's cache.
pub fn poll_merge_queue(
    context: &Context,
    refs: &RefSnapshot,
    actions: &mut ActionLog,
) -> Result<RemoteState> {
    let scope = PassScope {
        only_subtask_id: None,
        can_run_checks: false,
        uses_poll: true,
    };
    run_queue_pass(context, refs, scope, MergeLease::default(), actions)
}

#[derive(Clone, Copy)]
pub(super) struct PassScope<'a> {
    pub only_subtask_id: Option<&'a SubtaskId>,
    /// The caller runs missing checks after the pass.
    pub can_run_checks: bool,
    /// Read in full only the pull requests that have changed, and the one that is about to be merged.
    pub uses_poll: bool,
}

/// `lease` is released before this returns.
pub(super) fn run_queue_pass(
    context: &Context,
    refs: &RefSnapshot,
    scope: PassScope<'_>,
    lease: MergeLease,
    actions: &mut ActionLog,
) -> Result<RemoteState> {
    let mut pass = QueuePass {
        context,
        only_subtask_id: scope.only_subtask_id,
        merger: CandidateProcessor {
            context,
            refs: refs.clone(),
            lease,
            lag_backoff: LagBackoff::default(),
            can_run_checks: scope.can_run_checks,
            last_merge: None,
            merged_branch: None,
            is_halted: false,
        },
        uses_poll: scope.uses_poll,
        excluded_ids: HashSet::new(),
        actions,
    };
    let rounds_result = pass.run_rounds();
    let release_result = pass.merger.release_lease();
    let remote = rounds_result?.with_refs(pass.merger.refs);
    release_result?;
    remove_abandoned_checkouts(context);
    context.store.verdicts.remove_expired_files();
    let final_refs = remove_finished_worktrees(context, &remote, actions)?;
    Ok(remote.with_refs(final_refs))
}

struct QueuePass<'a> {
    context: &'a Context,
    only_subtask_id: Option<&'a SubtaskId>,
    merger: CandidateProcessor<'a>,
    uses_poll: bool,
    /// The entries of the built-in queue that this pass could not merge.
    excluded_ids: HashSet<SubtaskId>,
    actions: &'a mut ActionLog,
}

struct RoundOutcome {
    /// As fetched at the start of the round.
    remote: RemoteState,
    needs_another_round: bool,
}

impl QueuePass<'_> {
    /// Returns the state that the last round fetched.
    fn run_rounds(&mut self) -> Result<RemoteState> {
        // Pull requests that are opened during the pass must not prolong it indefinitely.
        let mut remaining_rounds =
            ROUNDS_PER_SUBTASK * self.merger.refs.list_subtasks().len() + EXTRA_ROUNDS;
        loop {
            let round = retry_on_conflict(|| self.run_round())?;
            remaining_rounds -= 1;
            if !round.needs_another_round || remaining_rounds == 0 {
                return Ok(round.remote);
            }
            // After a merge the lease is kept until the next round has fetched trunk.
            if self.merger.merged_branch.is_none() {
                self.merger.release_lease()?;
            }
        }
    }

    fn run_round(&mut self) -> Result<Attempt<RoundOutcome>> {
        self.extend_scope_to_queue();
        let selection = match self.only_subtask_id {
            Some(subtask_id) => SubtaskSelection::WithDescendants(subtask_id.clone()),
            None => SubtaskSelection::All,
        };
        let options = FetchOptions {
            base_branch: self.merger.merged_branch.take(),
            poll_mode: self.uses_poll.then_some(PollMode::Direct),
            ..FetchOptions::new(selection)
        };
        let remote = fetch_remote_state(self.context, &self.merger.refs, &options)?;
        self.merger.refs = remote.refs.clone();
        remote.require_github()?;
        self.merger.verify_last_merge(self.actions)?;
        if self.extend_scope_to_queue() {
            return Ok(Attempt::Retry(RetryReason::RefsChanged));
        }

        let mut subtasks = self.load_subtask_states(&remote, &options.selection)?;
        let finalized = propagate_retry!(finalize_merges(
            self.context,
            &remote,
            &subtasks,
            &self.merger.lease,
            self.actions
        )?);
        self.merger.refs = finalized.refs.clone();
        if let Some(only_subtask_id) = self.only_subtask_id {
            subtasks.retain(|subtask| subtask.record.id == *only_subtask_id);
        }
        // The state of a SubTask whose branch or record `finalize_merges` changed is stale.
        subtasks.retain(|subtask| !finalized.restacked_ids.contains(&subtask.record.id));
        subtasks.retain(|subtask| {
            finalized.refs.find_subtask(&subtask.record.id) == Some(&subtask.record)
        });

        let mut needs_another_round = self.dequeue_blocked_pull_requests(&subtasks)?;
        if !needs_another_round {
            let has_stale_states = !finalized.restacked_ids.is_empty();
            needs_another_round =
                propagate_retry!(self.advance_queue(&remote, subtasks, has_stale_states)?);
        }
        // Without CI, a restacked SubTask can be merged at once.
        if !finalized.restacked_ids.is_empty() && !finalized.refs.get_policy().ci.enabled {
            needs_another_round = true;
        }
        Ok(Attempt::Done(RoundOutcome {
            remote,
            needs_another_round,
        }))
    }

    /// Merging one SubTask ahead of the built-in queue would void every batch, so while the queue has entries, `sync` and
    /// `gate approve` advance all of it. Returns whether this call extended the scope.
    fn extend_scope_to_queue(&mut self) -> bool {
        let has_entries = !self.merger.refs.get_queue_record().entries.is_empty();
        self.merger.can_run_checks && has_entries && self.only_subtask_id.take().is_some()
    }

    /// Returns whether another round could make progress. `has_stale_states`: `subtasks` lacks a SubTask that this
    /// round has restacked.
    fn advance_queue(
        &mut self,
        remote: &RemoteState,
        subtasks: Vec<SubtaskState>,
        has_stale_states: bool,
    ) -> Result<Attempt<bool>> {
        if self.merger.is_halted {
            return Ok(Attempt::Done(false));
        }
        let can_test_ahead = can_test_ahead(remote, &subtasks);
        if self.only_subtask_id.is_some() {
            let needs_another_round = propagate_retry!(self.process_candidates(remote, subtasks)?);
            if can_test_ahead {
                self.record_restacked_entry(remote)?;
            }
            return Ok(Attempt::Done(needs_another_round));
        }
        let record = self.merger.refs.get_queue_record().clone();
        // Planning without the restacked SubTask would discard the batches that contain it.
        if has_stale_states && can_test_ahead && !record.entries.is_empty() {
            return Ok(Attempt::Done(true));
        }
        let batches_result = match load_batches(self.context, &self.merger.refs, &record) {
            Err(error) if error.get_error_code().is_transient() => return Err(error),
            result => result,
        };
        let Some(batches) = self
            .actions
            .record_nonfatal_error(QUEUE_SUBJECT, batches_result)?
        else {
            return self.process_candidates(remote, subtasks);
        };
        let round = SpeculativeRound {
            merger: &mut self.merger,
            actions: self.actions,
            excluded_ids: &mut self.excluded_ids,
            remote,
            record,
            batches: &batches,
        };
        if !can_test_ahead {
            // A round without entries removes the batches and the record of an earlier configuration.
            propagate_retry!(round.run_round(&[])?);
            return self.process_candidates(remote, subtasks);
        }
        let progress = propagate_retry!(round.run_round(&subtasks)?);
        self.uses_poll &= progress != RoundProgress::NeedsFullRead;
        Ok(Attempt::Done(progress != RoundProgress::Waiting))
    }

    /// Makes `only_subtask_id` the first entry of the queue if this round restacked it. Otherwise the next `sync` or
    /// `gate approve` would find the queue empty, and restack another SubTask onto the same trunk tip.
    fn record_restacked_entry(&mut self, remote: &RemoteState) -> Result<()> {
        let refs = &mut self.merger.refs;
        let Some(restacked) = self.only_subtask_id.and_then(|id| refs.find_subtask(id)) else {
            return Ok(());
        };
        let branch = restacked.get_branch();
        let has_other_pull_request = refs.list_subtasks().any(|other| {
            other.id != restacked.id && other.is_active() && other.pull_request.is_some()
        });
        if !has_other_pull_request
            || refs.find_remote_head(&branch) == remote.refs.find_remote_head(&branch)
        {
            return Ok(());
        }
        let mut record = refs.get_queue_record().clone();
        append_missing_entry(&mut record, &restacked.id, QueueWait::OwnCi);
        // After a conflict the record is another pass's, which has read every entry.
        let write_result = write_queue_record(self.context, refs, &record);
        self.actions
            .record_nonfatal_error(QUEUE_SUBJECT, write_result)?;
        Ok(())
    }

    /// A SubTask whose state cannot be loaded is logged and omitted.
    fn load_subtask_states(
        &mut self,
        remote: &RemoteState,
        selection: &SubtaskSelection,
    ) -> Result<Vec<SubtaskState>> {
        let mut subtasks = Vec::new();
        for subtask_id in selection.list_subtask_ids(&remote.refs) {
            let load_result = load_subtask_state(self.context, remote, &subtask_id);
            if let Some(subtask) = self
                .actions
                .record_nonfatal_error(&subtask_id, load_result)?
            {
                subtasks.push(subtask);
            }
        }
        Ok(subtasks)
    }

    /// Removes the pull requests that may no longer be merged from GitHub's merge queue. Returns
    /// whether it removed any.
    fn dequeue_blocked_pull_requests(&mut self, subtasks: &[SubtaskState]) -> Result<bool> {
        let mut has_dequeued = false;
        for subtask in subtasks
            .iter()
            .filter(|subtask| blockers::should_dequeue(subtask))
        {
            let Some(pull_request) = &subtask.pull_request else {
                continue;
            };
            let subtask_id = &subtask.record.id;
            let dequeue_result = self
                .context
                .get_github()?
                .dequeue_pull_request(pull_request);
            if self
                .actions
                .record_nonfatal_error(subtask_id, dequeue_result)?
                .is_some()
            {
                let blocker_names = text::join_with_commas(blockers::list_merge_blockers(subtask));
                self.actions.record_action(
                    ActionKind::Dequeued,
                    subtask_id,
                    Some(Message::from_text(blocker_names)),
                );
                has_dequeued = true;
            }
        }
        Ok(has_dequeued)
    }

    /// Processes the merge candidates in the order of their pull request numbers. Returns whether
    /// another round could make progress.
    fn process_candidates(
        &mut self,
        remote: &RemoteState,
        mut subtasks: Vec<SubtaskState>,
    ) -> Result<Attempt<bool>> {
        subtasks.retain(blockers::is_merge_candidate);
        subtasks.sort_by_key(|subtask| {
            let pull_request = subtask.pull_request.as_ref();
            (
                !subtask.is_first(),
                pull_request.map(|pull_request| pull_request.number),
            )
        });
        let mut needs_another_round = false;
        for subtask in &subtasks {
            let candidate_result = self.merger.process_candidate(remote, subtask);
            let Some(attempt) = self
                .actions
                .record_nonfatal_error(&subtask.record.id, candidate_result)?
            else {
                continue;
            };
            let outcome = propagate_retry!(attempt);
            outcome.record_action(&subtask.record, self.actions);
            needs_another_round |= match outcome {
                CandidateOutcome::Merged | CandidateOutcome::Queued => true,
                CandidateOutcome::Restacked => subtask.ci.state == CiState::Disabled,
                CandidateOutcome::Waiting | CandidateOutcome::CiRestarted => false,
                CandidateOutcome::TimedOut
                | CandidateOutcome::Unverified(_)
                | CandidateOutcome::Skipped => continue,
            };
            // Without GitHub's merge queue, later candidates wait for this one.
            if subtask
                .pull_request
                .as_ref()
                .is_some_and(|pull_request| !pull_request.is_merge_queue_enabled)
            {
                break;
            }
        }
        Ok(Attempt::Done(needs_another_round))
    }
}

/// GitHub's merge queue tests ahead by itself. Without CI, or without a valid policy, nothing could test a batch.
fn can_test_ahead(remote: &RemoteState, subtasks: &[SubtaskState]) -> bool {
    let is_unsupported = |subtask: &SubtaskState| {
        let pull_request = subtask.pull_request.as_ref();
        subtask.ci.state == CiState::Disabled
            || pull_request.is_some_and(|pull_request| pull_request.is_merge_queue_enabled)
    };
    remote.refs.get_loaded_policy().error.is_none() && !subtasks.iter().any(is_unsupported)
}
