//! The work after a merge: record it, restack and retarget the children, and only then delete the
//! branch and archive the record.

mod steps;

use std::collections::{BTreeMap, HashMap};

use self::steps::{FinalizeStep, FinalizedMerges, StepKind, push_steps};
use super::lease::MergeLease;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::messages::{self, Message, Result};
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, RetryReason, propagate_retry};
use crate::model::audit_event::{AuditEvent, AuditEventKind};
use crate::model::records::{Change, Subtask, SubtaskOutcome};
use crate::model::subtask_state::{LifecycleState, ParentState, SubtaskState};
use crate::model::{Oid, SubtaskId, text};
use crate::query::remote_state::RemoteState;
use crate::rules::state::{get_lifecycle_state, is_closed_by_base_deletion};
use crate::runner::parallel;
use crate::services::{delivery, restack, tracker};

/// Writes every change to `subtasks`, and releases this clone's merge lease. That takes one atomic push, unless the
/// remote refuses a ref.
pub fn finalize_merges(
    context: &Context,
    remote: &RemoteState,
    subtasks: &[SubtaskState],
    lease: &MergeLease,
    actions: &mut ActionLog,
) -> Result<Attempt<FinalizedMerges>> {
    let mut finalizer = MergeFinalizer::new(context, remote);
    let (dependent_lists, restack_result) = parallel::run_in_parallel(
        || {
            parallel::map_items(subtasks, |subtask| {
                list_dependent_pull_numbers(context, remote, &subtask.record)
            })
        },
        || finalizer.record_merges_and_restack(subtasks, actions),
    );
    propagate_retry!(restack_result?);

    for (subtask, dependents_result) in subtasks.iter().zip(dependent_lists) {
        let record = &subtask.record;
        if !record.is_active()
            && let Some(dependent_numbers) =
                actions.record_nonfatal_error(&record.id, dependents_result)?
        {
            let record = finalizer.records.get(&record.id).unwrap_or(record).clone();
            let clean_up_result = finalizer.clean_up_finished_subtask(&record, dependent_numbers);
            actions.record_nonfatal_error(&record.id, clean_up_result)?;
        }
    }
    let finalized = propagate_retry!(push_steps(
        context,
        &remote.refs,
        &finalizer.steps,
        lease,
        actions
    )?);
    actions.append(finalizer.pending_actions);
    Ok(Attempt::Done(finalized))
}

/// The open pull requests that GitHub would close if the branch of the finished `record` were deleted.
fn list_dependent_pull_numbers(
    context: &Context,
    remote: &RemoteState,
    record: &Subtask,
) -> Result<Vec<u64>> {
    let branch = record.get_branch();
    if record.is_active()
        || record.pull_request.is_none()
        || record.is_branch_deletion_refused
        || remote.refs.find_remote_head(&branch).is_none()
    {
        return Ok(Vec::new());
    }
    if let Ok(repository) = remote.get_repository()
        && let Some(dependents) = &repository.dependents
        && dependents.base_branch == branch
    {
        return Ok(dependents.numbers.clone());
    }
    context.get_github()?.list_dependent_pull_requests(&branch)
}

/// Builds the steps of [`finalize_merges`].
struct MergeFinalizer<'a> {
    context: &'a Context,
    remote: &'a RemoteState,
    steps: Vec<FinalizeStep>,
    /// The actions that are reported only if the refs were not stale.
    pending_actions: ActionLog,
    /// Every record, with the changes of `steps`.
    records: BTreeMap<SubtaskId, Subtask>,
    /// The branch heads that `steps` set.
    new_heads: HashMap<SubtaskId, Oid>,
    retargeted_pull_numbers: Vec<u64>,
}

struct ChildUpdate {
    is_retargeted: bool,
    /// `None` if the change conflicts with its new base.
    restacked_record: Option<Subtask>,
}

impl<'a> MergeFinalizer<'a> {
    fn new(context: &'a Context, remote: &'a RemoteState) -> Self {
        Self {
            context,
            remote,
            steps: Vec::new(),
            pending_actions: ActionLog::default(),
            records: remote
                .refs
                .list_subtasks()
                .map(|record| (record.id.clone(), record.clone()))
                .collect(),
            new_heads: HashMap::new(),
            retargeted_pull_numbers: Vec::new(),
        }
    }

    /// Visits parents before their children, so that a child is restacked onto its parent's new head.
    fn record_merges_and_restack(
        &mut self,
        subtasks: &[SubtaskState],
        actions: &mut ActionLog,
    ) -> Result<Attempt<()>> {
        let refs = &self.remote.refs;
        let mut ordered_subtasks: Vec<_> = subtasks.iter().collect();
        ordered_subtasks.sort_by_key(|subtask| refs.list_ancestor_ids(&subtask.record.id).len());
        for subtask in ordered_subtasks {
            let record = &subtask.record;
            if refs.find_subtask(&record.id).is_some_and(|stored| {
                stored.outcome != record.outcome || stored.pull_request != record.pull_request
            }) {
                append_merge_event(self.context, subtask)?;
                let record = self.detach_from_merged_parent(record);
                self.add_step(&record, StepKind::WriteRecord);
                self.records.insert(record.id.clone(), record);
            }
            if let Some(attempt) =
                actions.record_nonfatal_error(&record.id, self.restack_child(subtask))?
                && let Some(update) = propagate_retry!(attempt)
            {
                self.add_child_update(record, update, actions);
            }
        }
        Ok(Attempt::Done(()))
    }

    /// A child that was merged without a restack still names its parent, whose pull request proves the child's approval
    /// and has to be found after the parent's record is archived.
    fn detach_from_merged_parent(&self, record: &Subtask) -> Subtask {
        let mut record = record.clone();
        if record.get_merge_commit().is_some()
            && let Some(parent) = record.parent.as_ref().and_then(|id| self.records.get(id))
            && parent.get_merge_commit().is_some()
        {
            record.merged_parents.extend(parent.pull_request.clone());
            record.parent = None;
        }
        record
    }

    /// Creates the restacked commit of `subtask`, and retargets its pull request if its parent is
    /// merged. `None` if it needs no restack.
    fn restack_child(&self, subtask: &SubtaskState) -> Result<Attempt<Option<ChildUpdate>>> {
        let context = self.context;
        let remote = self.remote;
        if is_closed_by_base_deletion(subtask) {
            propagate_retry!(restack::reopen_pull_request(context, remote, subtask)?);
            return Ok(Attempt::Retry(RetryReason::PullRequestReopened));
        }
        if !matches!(
            get_lifecycle_state(subtask),
            LifecycleState::Draft | LifecycleState::Review | LifecycleState::Approved
        ) {
            return Ok(Attempt::Done(None));
        }
        let Some(change) = subtask.get_published_change() else {
            return Ok(Attempt::Done(None));
        };
        // The queue restacks an approved descendant at its turn. One in review needs a correct diff now.
        if subtask.approval.is_approved() && matches!(subtask.parent, ParentState::Open { .. }) {
            return Ok(Attempt::Done(None));
        }
        let Some(new_base) = self.find_new_base(&subtask.parent, change)? else {
            return Ok(Attempt::Done(None));
        };
        let restacked_change = if change.base == new_base {
            Some(change.clone())
        } else {
            restack::restack_change(context, remote, &subtask.record, change, &new_base)?
        };
        let record = restack::build_restacked_record(
            context,
            remote,
            subtask,
            restacked_change.as_ref(),
            &subtask.parent,
        )?;
        // A conflicting child is retargeted too, because deleting its parent's branch would close it.
        let needs_retarget = matches!(subtask.parent, ParentState::Merged { .. })
            && (restacked_change.is_some() || !subtask.has_expected_base_branch);
        let is_retargeted = needs_retarget
            && restack::retarget_pull_request(context, remote, subtask, &record, &subtask.parent)?;
        Ok(Attempt::Done(Some(ChildUpdate {
            is_retargeted,
            restacked_record: restacked_change.map(|_| record),
        })))
    }

    /// The commit to restack `change` onto if `parent` was merged or rewritten. If `parent` only
    /// gained commits, the restack is left to the child's `sync`, which saves a CI run.
    fn find_new_base(&self, parent: &ParentState, change: &Change) -> Result<Option<Oid>> {
        let new_base = match parent {
            ParentState::Merged { .. } => self.remote.refs.require_trunk_tip()?,
            ParentState::Open { id, .. } if let Some(new_head) = self.new_heads.get(id) => new_head,
            ParentState::Open { tip, .. }
                if !self.context.git.is_ancestor(&change.base, tip)? =>
            {
                tip
            }
            _ => return Ok(None),
        };
        Ok(Some(new_base.clone()))
    }

    fn add_child_update(
        &mut self,
        previous: &Subtask,
        update: ChildUpdate,
        actions: &mut ActionLog,
    ) {
        // GitHub has already applied the retarget, so it is reported even if the push fails.
        if update.is_retargeted {
            let base_branch = Message::from_text(self.context.store.refs.get_trunk());
            actions.record_action(ActionKind::Retargeted, &previous.id, Some(base_branch));
            if let Some(pull_request) = &previous.pull_request {
                self.retargeted_pull_numbers.push(pull_request.number);
            }
        }
        let Some(restacked) = update.restacked_record else {
            let detail = messages::merge_queue::format_restack_conflict();
            self.pending_actions
                .record_action(ActionKind::Kept, &previous.id, Some(detail));
            return;
        };
        let previous = Box::new(previous.clone());
        self.add_step(&restacked, StepKind::Restack { previous });
        if let Some(new_head) = restacked.get_published_head() {
            self.new_heads
                .insert(restacked.id.clone(), new_head.clone());
        }
        self.records.insert(restacked.id.clone(), restacked);
    }

    /// Deletes the branch of `record` and archives it, unless something still depends on them.
    fn clean_up_finished_subtask(
        &mut self,
        record: &Subtask,
        mut dependent_numbers: Vec<u64>,
    ) -> Result<()> {
        dependent_numbers.retain(|number| !self.retargeted_pull_numbers.contains(number));
        let branch = record.get_branch();
        let mut should_delete_branch = false;
        match self.remote.refs.find_remote_head(&branch) {
            None => {}
            Some(_) if record.is_branch_deletion_refused => {}
            // This branch is never deleted, so the record need not wait for it.
            Some(branch_tip) if Some(branch_tip) != get_final_head(record) => {
                let detail = messages::merge_queue::format_branch_has_new_commits(&branch);
                self.pending_actions
                    .record_action(ActionKind::Kept, &record.id, Some(detail));
            }
            // The record stays, so that a later pass deletes the branch.
            Some(_) if !dependent_numbers.is_empty() => {
                let pull_numbers = text::join_with_commas(
                    dependent_numbers.iter().map(|number| format!("#{number}")),
                );
                let detail =
                    messages::merge_queue::format_branch_has_dependents(&branch, pull_numbers);
                self.pending_actions
                    .record_action(ActionKind::Kept, &record.id, Some(detail));
                return Ok(());
            }
            Some(_) => should_delete_branch = true,
        }
        let should_archive = self.is_archivable(record)?;
        self.add_step(
            record,
            StepKind::CleanUp {
                should_delete_branch,
                should_archive,
            },
        );
        Ok(())
    }

    fn add_step(&mut self, record: &Subtask, kind: StepKind) {
        let record = record.clone();
        self.steps.push(FinalizeStep { record, kind });
    }

    fn is_archivable(&self, record: &Subtask) -> Result<bool> {
        let has_active_children = self
            .records
            .values()
            .any(|child| child.is_active() && child.parent.as_ref() == Some(&record.id));
        Ok(!has_active_children
            && self.remote.refs.get_loaded_policy().error.is_none()
            && delivery::is_delivered(self.context, self.remote, record)?
            && tracker::get_pending_update(self.context, self.remote, record)?.is_none())
    }
}

/// The head of the branch when `record` was merged or discarded.
fn get_final_head(record: &Subtask) -> Option<&Oid> {
    match record.outcome.as_ref()? {
        SubtaskOutcome::Merged { head, .. } => Some(head),
        SubtaskOutcome::Discarded { head } => head.as_ref(),
    }
}

fn append_merge_event(context: &Context, subtask: &SubtaskState) -> Result<()> {
    let (Some(merge_commit), Some(pull_request)) =
        (subtask.record.get_merge_commit(), &subtask.pull_request)
    else {
        return Ok(());
    };
    let approvers = if subtask.approval.is_approved() {
        text::join_with_commas(&subtask.approval.approvers)
    } else {
        "nobody".to_owned()
    };
    let detail = format!(
        "pull request {}, approved by {approvers}",
        pull_request.number
    );
    let event = AuditEvent::new(
        AuditEventKind::Merged,
        merge_commit,
        &subtask.record.id,
        detail,
    );
    context.store.notes.append_event(&event)
}
