//! Merges an entry whose prefix has passed, without moving its head unless GitHub's squash would give another tree.

use super::candidate::{CandidateOutcome, CandidateProcessor, SquashMerge};
use super::prediction::{PredictedEntry, is_squash_exact};
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::messages::{self, Message, Result};
use crate::model::Oid;
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, RetryReason, propagate_retry};
use crate::model::pull_request::MergeState;
use crate::model::subtask_state::{CiState, ParentState, SubtaskState};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::{derive_subtask_state, load_subtask_state};
use crate::rules::blockers::{Blocker, is_merge_candidate, list_merge_blockers};
use crate::rules::merge_queue::requires_up_to_date;
use crate::rules::restrictions::{is_head_lagging, is_merge_state_settled};
use crate::services::restack::{build_restacked_record, restack_onto_trunk, retarget_pull_request};

pub(super) struct TestedEntry<'a> {
    pub entry: &'a PredictedEntry<'a>,
    /// The commit on which CI passed the entry's tree. `None` inside a batch.
    pub passed_commit: Option<&'a Oid>,
}

pub(super) enum TestedMergeOutcome {
    Processed(CandidateOutcome),
    /// Trunk or the entry is no longer what was planned, or the entry has a new head that must pass first.
    PlanOutdated,
}

impl CandidateProcessor<'_> {
    /// Reads the entry again before each write, so that an objection or a push stops its merge.
    pub(super) fn merge_tested_entry(
        &mut self,
        tested: &TestedEntry<'_>,
        actions: &mut ActionLog,
    ) -> Result<TestedMergeOutcome> {
        if let Some(merge) = &self.last_merge {
            merge.wait_for_merge_interval(self.context)?;
        }
        retry_on_conflict(|| self.attempt_tested_merge(tested, actions))
    }

    fn attempt_tested_merge(
        &mut self,
        tested: &TestedEntry<'_>,
        actions: &mut ActionLog,
    ) -> Result<Attempt<TestedMergeOutcome>> {
        let context = self.context;
        let entry = tested.entry;
        let options = FetchOptions::new(SubtaskSelection::One(entry.get_id().clone()));
        let remote = fetch_remote_state(context, &self.refs, &options)?;
        self.refs = remote.refs.clone();
        remote.require_github()?;
        self.verify_last_merge(actions)?;

        let trunk_tip = remote.refs.require_trunk_tip()?;
        let stored = load_subtask_state(context, &remote, entry.get_id())?;
        let subtask = self.detach_from_merged_parent(&remote, &stored)?;
        let outdated = Ok(Attempt::Done(TestedMergeOutcome::PlanOutdated));
        let (Some(pull_request), Some(change)) =
            (&subtask.pull_request, subtask.get_published_change())
        else {
            return outdated;
        };
        let needs_retarget = !stored.has_expected_base_branch;
        let is_candidate = if needs_retarget {
            matches!(stored.parent, ParentState::Merged { .. })
                && subtask.approval.is_approved()
                && list_merge_blockers(&subtask) == [Blocker::RestackRequired]
        } else {
            is_merge_candidate(&subtask)
        };
        if self.is_halted
            || !is_candidate
            || pull_request.is_merge_queue_enabled
            || context.git.get_tree(trunk_tip)? != entry.base_tree
            || context.git.replay_change(change, trunk_tip)?.as_ref() != Some(&entry.tree)
        {
            return outdated;
        }

        let repository = remote.get_repository()?;
        let needs_restack = change.base != *trunk_tip
            && (requires_up_to_date(&repository.rules, &subtask)
                || !is_squash_exact(context, trunk_tip, &change.head, entry)?);
        if needs_retarget || needs_restack {
            if self.is_lease_held_elsewhere() {
                let outcome = TestedMergeOutcome::Processed(CandidateOutcome::Waiting);
                return Ok(Attempt::Done(outcome));
            }
            return self.move_onto_trunk(&remote, &stored, needs_restack, actions);
        }

        // A new head has the tree that passed, so only GitHub's own rules can require its checks.
        let is_tree_pass_enough =
            change.head != entry.change.head && repository.required_checks.is_empty();
        if subtask.ci.state != CiState::Passed && !is_tree_pass_enough {
            return outdated;
        }
        let attempt = if is_head_lagging(&subtask) {
            self.wait_for_github(messages::restrictions::format_head_lagging())
        } else if pull_request.merge_state_status == MergeState::Blocked {
            return outdated;
        } else if !is_merge_state_settled(pull_request) {
            self.wait_for_github(messages::restrictions::format_merge_state_unsettled())
        } else {
            self.merge_under_lease(&SquashMerge {
                record: &subtask.record,
                pull_request,
                change,
                tree: &entry.tree,
                passed_commit: tested.passed_commit,
            })?
        };
        Ok(attempt.map(TestedMergeOutcome::Processed))
    }

    /// Trunk's rules are evaluated only for a SubTask without a parent.
    fn detach_from_merged_parent(
        &self,
        remote: &RemoteState,
        subtask: &SubtaskState,
    ) -> Result<SubtaskState> {
        if !matches!(subtask.parent, ParentState::Merged { .. }) {
            return Ok(subtask.clone());
        }
        let change = subtask.get_published_change();
        let record =
            build_restacked_record(self.context, remote, subtask, change, &ParentState::None)?;
        derive_subtask_state(self.context, remote, record)
    }

    /// Retargets `subtask`, restacks it if `needs_restack`, and requests another read.
    fn move_onto_trunk(
        &mut self,
        remote: &RemoteState,
        subtask: &SubtaskState,
        needs_restack: bool,
        actions: &mut ActionLog,
    ) -> Result<Attempt<TestedMergeOutcome>> {
        let context = self.context;
        let subtask_id = &subtask.record.id;
        let change = subtask.get_published_change();
        let record = build_restacked_record(context, remote, subtask, change, &ParentState::None)?;
        if retarget_pull_request(context, remote, subtask, &record, &ParentState::None)? {
            let base_branch = Message::from_text(context.store.refs.get_trunk());
            actions.record_action(ActionKind::Retargeted, subtask_id, Some(base_branch));
        }
        if needs_restack {
            let Some(refs) = propagate_retry!(restack_onto_trunk(context, remote, subtask)?) else {
                let outcome = TestedMergeOutcome::Processed(CandidateOutcome::Skipped);
                return Ok(Attempt::Done(outcome));
            };
            self.refs = refs;
            actions.record_action(ActionKind::Restacked, subtask_id, None);
        }
        Ok(Attempt::Retry(RetryReason::RefsChanged))
    }
}
