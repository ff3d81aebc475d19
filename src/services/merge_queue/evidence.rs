//! Collects what CI has found for each predicted tree: on the last entry's own pull request, or on a batch.

use super::batches::Batch;
use super::prediction::{PredictedEntry, is_squash_exact};
use crate::context::Context;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::subtask_state::CiState;
use crate::query::remote_state::RemoteState;
use crate::rules::ci::{EventFilter, evaluate_commit_ci, list_required_names};
use crate::rules::merge_queue::{
    BatchResult, ExpectedChecks, Prefix, PrefixResult, QueueLimits, had_base_during_ci,
};
use crate::rules::triggers::ActionsWorkflow;

pub(super) struct PrefixEvidence<'a> {
    pub prefix: Prefix,
    pub batch: Option<(&'a Batch, BatchResult)>,
    /// The commit on which CI passed the tree.
    pub passed_commit: Option<&'a Oid>,
}

pub(super) struct EvidenceSource<'a> {
    pub context: &'a Context,
    pub remote: &'a RemoteState,
    /// Trunk's.
    pub workflows: &'a [ActionsWorkflow],
    pub batches: &'a [&'a Batch],
}

impl<'a> EvidenceSource<'a> {
    /// Returns the evidence for the prefix that ends with each of `entries`.
    pub fn collect_evidence(
        &self,
        entries: &[PredictedEntry<'a>],
    ) -> Result<Vec<PrefixEvidence<'a>>> {
        let mut expected_checks = ExpectedChecks::new(self.remote.refs.get_policy());
        let mut has_unfinished_entry = false;
        let mut evidence = Vec::new();
        for entry in entries {
            let own_ci = &entry.subtask.ci;
            expected_checks.add_entry(own_ci);
            has_unfinished_entry |= own_ci.state != CiState::Passed;
            let batch = self.evaluate_batch(entry, &expected_checks)?;

            let mut result = match &batch {
                None => PrefixResult::Untested,
                Some((_, BatchResult::Passed)) => PrefixResult::Passed,
                Some((_, BatchResult::Failed { .. })) => PrefixResult::Failed,
                Some(_) => PrefixResult::Pending,
            };
            let mut passed_commit = batch.as_ref().map(|(batch, _)| &batch.commit);
            if self.is_tested_by_own_ci(entry, entries)? {
                if own_ci.state != CiState::Passed {
                    result = result.max(PrefixResult::Pending);
                } else if expected_checks.is_covered_by(own_ci) {
                    result = PrefixResult::Passed;
                    passed_commit = Some(&entry.change.head);
                }
            }
            // Until an entry's own CI has passed, neither its merge nor the checks to expect are certain.
            if has_unfinished_entry && result == PrefixResult::Passed {
                result = PrefixResult::Pending;
            }
            evidence.push(PrefixEvidence {
                prefix: Prefix {
                    result,
                    requires_tested_base: own_ci.state != CiState::Passed
                        || self.may_pause_merging(entry)?,
                },
                batch,
                passed_commit: passed_commit.filter(|_| result == PrefixResult::Passed),
            });
        }
        Ok(evidence)
    }

    fn evaluate_batch(
        &self,
        entry: &PredictedEntry<'_>,
        expected_checks: &ExpectedChecks<'_>,
    ) -> Result<Option<(&'a Batch, BatchResult)>> {
        let Some(&batch) = self.batches.iter().find(|batch| batch.tree == entry.tree) else {
            return Ok(None);
        };
        let trunk = self.context.store.refs.get_trunk();
        let (Some(pull_request), Some(commit_ci)) = (batch.find_pull_request(&trunk), &batch.ci)
        else {
            return Ok(Some((batch, BatchResult::Unstarted)));
        };
        let required_names =
            list_required_names(self.remote.refs.get_policy(), self.remote.get_repository()?);
        let ci = evaluate_commit_ci(commit_ci, EventFilter::PullRequest, &required_names);
        let now = self.context.get_current_time();
        let age = now.duration_since(pull_request.created_at).try_into();
        let result = expected_checks.evaluate_batch(&ci, age.unwrap_or_default());
        Ok(Some((batch, result)))
    }

    /// Whether the CI of the entry's own pull request runs on its predicted tree, as it would for trunk.
    fn is_tested_by_own_ci(
        &self,
        entry: &PredictedEntry<'_>,
        entries: &[PredictedEntry<'_>],
    ) -> Result<bool> {
        let change = entry.change;
        let [base_tree, head_tree] = self.context.git.get_trees([&change.base, &change.head])?;
        if base_tree != entry.base_tree || head_tree != entry.tree {
            return Ok(false);
        }
        let Some(parent_id) = entry.subtask.parent.get_unmerged_id() else {
            return Ok(true);
        };
        let pull_request = entry.pull_request;
        let trunk = self.context.store.refs.get_trunk();
        let depends_on_base = self.workflows.iter().any(|workflow| {
            workflow.depends_on_base_branch(&pull_request.base_ref_name, trunk.as_str())
        });
        let parent = entries.iter().find(|other| other.get_id() == parent_id);
        Ok(!depends_on_base
            && parent.is_some_and(|parent| {
                had_base_during_ci(pull_request, parent.pull_request, &change.base)
            }))
    }

    /// Whether trunk's rules may require a new check or approval just before the merge of `entry`.
    fn may_pause_merging(&self, entry: &PredictedEntry<'_>) -> Result<bool> {
        let refs = &self.remote.refs;
        if QueueLimits::from_policy(refs.get_policy()).batch_size == 1 {
            return Ok(false);
        }
        let repository = self.remote.get_repository()?;
        let may_void_approval = repository.rules.may_void_approval_on_push();
        if may_void_approval && entry.subtask.parent.get_unmerged_id().is_some() {
            return Ok(true);
        }
        let has_rules_for_new_head = may_void_approval
            || !repository.required_checks.is_empty()
            || !repository.rules.opaque_rule_names.is_empty();
        let trunk_tip = refs.require_trunk_tip()?;
        Ok(has_rules_for_new_head
            && !is_squash_exact(self.context, trunk_tip, &entry.change.head, entry)?)
    }
}
