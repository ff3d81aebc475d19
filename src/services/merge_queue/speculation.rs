//! One round of the built-in queue where there is CI: merge the prefixes that have passed, or else test ahead.

use std::collections::HashSet;
use std::time::Duration;

use super::batches::{Batch, BatchWriter};
use super::candidate::{CandidateOutcome, CandidateProcessor};
use super::evidence::{EvidenceSource, PrefixEvidence};
use super::prediction::{PredictedEntry, Prediction, predict_trees};
use super::queue_record::{
    MAX_RECORDED_ENTRIES, append_missing_entries, describe_entries, write_queue_record,
};
use super::tested_merge::{TestedEntry, TestedMergeOutcome};
use crate::context::action_log::ActionLog;
use crate::messages::{self, Result};
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::merge_queue::{
    BatchRef, QueueRecord, QueueWait, RecordedEntry, SerialMode, SerialReason,
};
use crate::model::subtask_state::{CiState, SubtaskState};
use crate::model::{Branch, SubtaskId};
use crate::query::ci::load_workflows;
use crate::query::remote_state::RemoteState;
use crate::rules::blockers::format_check_names;
use crate::rules::merge_queue::{
    BatchResult, PrefixResult, QueueLimits, QueueStep, explain_serial_reason, is_isolated,
    order_entries, plan_queue, requires_up_to_date,
};

/// The subject of an action that concerns no single entry.
pub(super) const QUEUE_SUBJECT: &str = "merge-queue";
/// After this time, a queue that has never been empty tries batches again.
const SERIAL_MODE_DURATION: Duration = Duration::from_hours(24);

#[derive(PartialEq)]
pub(super) enum RoundProgress {
    /// Nothing can proceed until CI or another clone has finished.
    Waiting,
    NeedsAnotherRound,
    /// Entries can be merged, but the state is from the poll's cache.
    NeedsFullRead,
}

/// `None` if the queue has to be planned again from the same state.
type StepResult = Result<Attempt<Option<RoundProgress>>>;

pub(super) struct SpeculativeRound<'a, 'context> {
    pub merger: &'a mut CandidateProcessor<'context>,
    pub actions: &'a mut ActionLog,
    /// The entries that this pass could not merge. The others do not wait for them.
    pub excluded_ids: &'a mut HashSet<SubtaskId>,
    pub remote: &'a RemoteState,
    pub record: QueueRecord,
    pub batches: &'a [Batch],
}

/// The entries of a round, with their predicted trees and the results for those.
struct QueueView<'a> {
    entries: &'a [&'a SubtaskState],
    prediction: &'a Prediction<'a>,
    evidence: &'a [PrefixEvidence<'a>],
    skips_drafts: bool,
}

impl SpeculativeRound<'_, '_> {
    pub fn run_round(mut self, subtasks: &[SubtaskState]) -> Result<Attempt<RoundProgress>> {
        self.exclude_unfit_entries(subtasks)?;
        let now = self.merger.context.get_current_time();
        self.record
            .serial_mode
            .take_if(|mode| mode.since < now - SERIAL_MODE_DURATION);
        // Each repetition has excluded an entry, or has ruled out drafts.
        loop {
            if let Some(progress) = propagate_retry!(self.plan_and_act(subtasks)?) {
                return Ok(Attempt::Done(progress));
            }
        }
    }

    /// Keeps a change that fails a guard out of every batch, and lets the others pass one whose CI has timed out.
    fn exclude_unfit_entries(&mut self, subtasks: &[SubtaskState]) -> Result<()> {
        for subtask in order_entries(&self.record, subtasks) {
            let subtask_id = &subtask.record.id;
            let result = self.merger.find_disqualification(subtask);
            match self.actions.record_nonfatal_error(subtask_id, result)? {
                Some(None) => continue,
                Some(Some(outcome)) => outcome.record_action(&subtask.record, self.actions),
                None => {}
            }
            self.excluded_ids.insert(subtask_id.clone());
        }
        Ok(())
    }

    fn plan_and_act(&mut self, subtasks: &[SubtaskState]) -> StepResult {
        let context = self.merger.context;
        let remote = self.remote;
        let is_included = |subtask: &&SubtaskState| !self.excluded_ids.contains(&subtask.record.id);
        let mut entries = order_entries(&self.record, subtasks.iter().filter(is_included));
        entries.truncate(MAX_RECORDED_ENTRIES);
        if entries.is_empty() {
            self.record.serial_mode = None;
        } else if entries.len() > 1
            && self.record.serial_mode.is_none()
            && let rules = &remote.get_repository()?.rules
            && entries
                .iter()
                .any(|entry| requires_up_to_date(rules, entry))
        {
            return self.enter_serial_mode(SerialReason::UpToDateRequired);
        }
        let limits = self.get_limits();
        let trunk_tip = remote.refs.require_trunk_tip()?;
        let max_length = limits.get_max_prefix_length();
        let prediction = predict_trees(context, &self.record, trunk_tip, &entries, max_length)?;

        let workflows = match prediction.entries.len() {
            0 | 1 if self.batches.is_empty() => Vec::new(),
            _ => load_workflows(&context.git, trunk_tip)?,
        };
        let skips_drafts =
            self.record.skips_drafts || workflows.iter().any(|workflow| workflow.may_skip_drafts);
        let trunk = context.store.refs.get_trunk();
        let mut usable_batches: Vec<_> = self.batches.iter().collect();
        usable_batches.retain(|batch| {
            self.record.serial_mode.is_none() && batch.is_usable(&trunk, skips_drafts)
        });
        let source = EvidenceSource {
            context,
            remote,
            workflows: &workflows,
            batches: &usable_batches,
        };
        let evidence = source.collect_evidence(&prediction.entries)?;
        for (batch, result) in evidence.iter().flat_map(|evidence| &evidence.batch) {
            if let BatchResult::NotRun { names } = result {
                return self.handle_missing_checks(batch, names);
            }
        }

        let view = QueueView {
            entries: &entries,
            prediction: &prediction,
            evidence: &evidence,
            skips_drafts,
        };
        let mut prefixes: Vec<_> = evidence.iter().map(|evidence| evidence.prefix).collect();
        if let Some(first_entry) = prediction.entries.first()
            && is_isolated(&self.record, first_entry.subtask)
        {
            prefixes[0].result = PrefixResult::Pending;
        }
        match plan_queue(&prefixes, limits) {
            QueueStep::Merge { count } => self.merge_entries(&view, count),
            QueueStep::IsolateFirstEntry => self.isolate_first_entry(&view),
            QueueStep::Test { lengths } => self.test_ahead(&view, lengths),
        }
    }

    fn get_limits(&self) -> QueueLimits {
        match self.record.serial_mode {
            Some(_) => QueueLimits::SERIAL,
            None => QueueLimits::from_policy(self.remote.refs.get_policy()),
        }
    }

    /// The entries' states depend on the mode, so they have to be derived again.
    fn enter_serial_mode(&mut self, reason: SerialReason) -> StepResult {
        let detail = explain_serial_reason(&reason);
        let since = self.merger.context.get_current_time();
        self.record.serial_mode = Some(SerialMode { reason, since });
        propagate_retry!(self.write_record()?);
        self.actions
            .record_action(ActionKind::Kept, QUEUE_SUBJECT, Some(detail));
        Ok(Attempt::Done(Some(RoundProgress::NeedsAnotherRound)))
    }

    /// Rules out drafts if `batch` is one, and otherwise batches.
    fn handle_missing_checks(&mut self, batch: &Batch, names: &[String]) -> StepResult {
        let pull_request = batch.find_pull_request(&self.merger.context.store.refs.get_trunk());
        if pull_request.is_some_and(|pull_request| pull_request.is_draft) {
            self.record.skips_drafts = true;
            return Ok(Attempt::Done(None));
        }
        let names = names.to_vec();
        self.enter_serial_mode(SerialReason::ChecksNotRun { names })
    }

    fn write_record(&mut self) -> Result<Attempt<()>> {
        write_queue_record(self.merger.context, &mut self.merger.refs, &self.record)
    }

    /// Whether a restack could cost `entry` its approval, so that it is tested on a batch even alone.
    fn must_keep_head(&self, entry: &PredictedEntry<'_>) -> Result<bool> {
        let rules = &self.remote.get_repository()?.rules;
        let subtask = entry.subtask;
        Ok(rules.may_void_approval_on_push() && subtask.is_tested_ahead && !subtask.is_up_to_date)
    }

    fn merge_entries(&mut self, view: &QueueView<'_>, count: usize) -> StepResult {
        // Under these rules an entry stays in the queue after a merge only if the record lists it.
        let rules = &self.remote.get_repository()?.rules;
        if rules.voids_approval_on_push() && view.entries.len() > 1 {
            append_missing_entries(&mut self.record, view.entries);
            propagate_retry!(self.write_record()?);
        }
        let entries = &view.prediction.entries[..count];
        if let [entry] = entries
            && entry.subtask.is_up_to_date
        {
            let outcome = propagate_retry!(self.process_in_place(entry)?);
            return Ok(Attempt::Done(match outcome {
                Some(CandidateOutcome::Waiting) => Some(RoundProgress::Waiting),
                Some(_) => Some(RoundProgress::NeedsAnotherRound),
                None => None,
            }));
        }
        if self.remote.poll.is_some() {
            return Ok(Attempt::Done(Some(RoundProgress::NeedsFullRead)));
        }
        for (entry, evidence) in entries.iter().zip(view.evidence) {
            let tested = TestedEntry {
                entry,
                passed_commit: evidence.passed_commit,
            };
            let merge_result = self.merger.merge_tested_entry(&tested, self.actions);
            let outcome = match self
                .actions
                .record_nonfatal_error(entry.get_id(), merge_result)?
            {
                Some(TestedMergeOutcome::Processed(outcome)) => outcome,
                Some(TestedMergeOutcome::PlanOutdated) => break,
                None => CandidateOutcome::Skipped,
            };
            outcome.record_action(&entry.subtask.record, self.actions);
            match outcome {
                CandidateOutcome::Merged => {}
                CandidateOutcome::Waiting => {
                    return Ok(Attempt::Done(Some(RoundProgress::Waiting)));
                }
                _ => {
                    self.excluded_ids.insert(entry.get_id().clone());
                    break;
                }
            }
        }
        Ok(Attempt::Done(Some(RoundProgress::NeedsAnotherRound)))
    }

    /// Merges or restacks the first entry on its own pull request. Returns `None` after excluding it.
    fn process_in_place(
        &mut self,
        entry: &PredictedEntry<'_>,
    ) -> Result<Attempt<Option<CandidateOutcome>>> {
        let result = self.merger.process_candidate(self.remote, entry.subtask);
        let outcome = match self.actions.record_nonfatal_error(entry.get_id(), result)? {
            Some(attempt) => propagate_retry!(attempt),
            None => CandidateOutcome::Skipped,
        };
        outcome.record_action(&entry.subtask.record, self.actions);
        if outcome.is_out_of_line() {
            self.excluded_ids.insert(entry.get_id().clone());
            return Ok(Attempt::Done(None));
        }
        Ok(Attempt::Done(Some(outcome)))
    }

    /// Restacks the first entry, so that its own CI shows the failure to its agent, and moves it to the end.
    fn isolate_first_entry(&mut self, view: &QueueView<'_>) -> StepResult {
        let entry = &view.prediction.entries[0];
        if propagate_retry!(self.process_in_place(entry)?).is_none() {
            return Ok(Attempt::Done(None));
        }
        if let Some((batch, BatchResult::Failed { names })) = &view.evidence[0].batch {
            let detail =
                messages::batches::format_entry_failed(format_check_names(names), &batch.branch);
            self.actions
                .record_action(ActionKind::Dequeued, entry.get_id(), Some(detail));
        }
        let branch = entry.subtask.record.get_branch();
        let recorded_entries = &mut self.record.entries;
        recorded_entries.retain(|recorded| recorded.subtask != *entry.get_id());
        recorded_entries.push(RecordedEntry {
            subtask: entry.get_id().clone(),
            waits_for: QueueWait::OwnCi,
            batch: None,
            isolated_head: self.merger.refs.find_remote_head(&branch).cloned(),
        });
        let attempt = self.write_record()?;
        Ok(attempt.map(|()| Some(RoundProgress::NeedsAnotherRound)))
    }

    fn test_ahead(&mut self, view: &QueueView<'_>, mut lengths: Vec<usize>) -> StepResult {
        let mut is_first_in_place = false;
        if let Some(first_entry) = view.prediction.entries.first() {
            // By its turn a batch has had a round of CI to start in, so CI may never run there.
            let has_unstarted_batch =
                matches!(view.evidence[0].batch, Some((_, BatchResult::Unstarted)));
            let subtask = first_entry.subtask;
            let needs_test =
                lengths.contains(&1) || has_unstarted_batch || subtask.ci.state != CiState::Passed;
            is_first_in_place =
                subtask.is_up_to_date || (needs_test && !self.must_keep_head(first_entry)?);
            if is_first_in_place {
                match propagate_retry!(self.process_in_place(first_entry)?) {
                    Some(CandidateOutcome::Merged) => {
                        return Ok(Attempt::Done(Some(RoundProgress::NeedsAnotherRound)));
                    }
                    Some(_) => {}
                    None => return Ok(Attempt::Done(None)),
                }
                lengths.retain(|&length| length != 1);
            }
        }
        // While another clone merges, trunk is in the middle of a batch, and that clone tests ahead afterwards.
        if self.merger.is_lease_held_elsewhere() {
            return Ok(Attempt::Done(Some(RoundProgress::Waiting)));
        }
        let batch_result = match self.reconcile_batches(view, &lengths) {
            Err(error) if error.get_error_code().is_transient() => return Err(error),
            result => result,
        };
        let Some(attempt) = self
            .actions
            .record_nonfatal_error(QUEUE_SUBJECT, batch_result)?
        else {
            if self.record.serial_mode.is_some() || view.entries.is_empty() {
                return Ok(Attempt::Done(Some(RoundProgress::Waiting)));
            }
            return self.enter_serial_mode(SerialReason::BatchRefused);
        };
        let batch_refs = propagate_retry!(attempt);
        self.record.entries = describe_entries(
            &self.record,
            view.entries,
            view.prediction,
            view.evidence,
            &batch_refs,
            is_first_in_place,
        );
        let attempt = self.write_record()?;
        Ok(attempt.map(|()| Some(RoundProgress::Waiting)))
    }

    /// Removes the batches of no predicted tree, and opens those of `new_lengths`. Returns each prefix's batch.
    fn reconcile_batches(
        &mut self,
        view: &QueueView<'_>,
        new_lengths: &[usize],
    ) -> Result<Attempt<Vec<Option<BatchRef>>>> {
        let context = self.merger.context;
        let entries = &view.prediction.entries;
        let current_batches = view.evidence.iter().flat_map(|evidence| &evidence.batch);
        let current_branches: HashSet<_> =
            current_batches.map(|(batch, _)| &batch.branch).collect();
        let mut obsolete_batches: Vec<_> = self.batches.iter().collect();
        obsolete_batches.retain(|batch| !current_branches.contains(&batch.branch));
        let mut writer = BatchWriter {
            context,
            refs: &mut self.merger.refs,
            actions: self.actions,
            is_draft: !view.skips_drafts,
        };
        propagate_retry!(writer.remove_batches(&obsolete_batches, &mut self.record)?);
        let new_prefixes: Vec<_> = new_lengths.iter().map(|&end| &entries[..end]).collect();
        propagate_retry!(writer.push_branches(&new_prefixes)?);

        let trunk = context.store.refs.get_trunk();
        let mut batch_refs = Vec::new();
        for (index, (entry, evidence)) in entries.iter().zip(view.evidence).enumerate() {
            let batch = evidence.batch.as_ref().map(|(batch, _)| batch);
            if batch.is_none() && !new_lengths.contains(&(index + 1)) {
                batch_refs.push(None);
                continue;
            }
            let branch = Branch::for_batch(&entry.tree);
            self.record.kept_branches.retain(|kept| *kept != branch);
            let number = match batch.and_then(|batch| batch.find_pull_request(&trunk)) {
                Some(pull_request) => Some(pull_request.number),
                None => {
                    let repository_id = &self.remote.get_repository()?.id;
                    writer.open_pull_request(repository_id, &branch, &entries[..=index])?
                }
            };
            batch_refs.push(number.map(|number| BatchRef { branch, number }));
        }
        Ok(Attempt::Done(batch_refs))
    }
}
