//! Pushes the changes that follow merges: all at once, or one at a time if the remote refuses any of them.

use std::collections::BTreeSet;

use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::git::GitError;
use crate::messages::{Error, Message, Result};
use crate::model::SubtaskId;
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::records::Subtask;
use crate::services::merge_queue::lease::MergeLease;
use crate::services::restack;
use crate::store::{RefSnapshot, Transaction};

pub struct FinalizedMerges {
    pub refs: RefSnapshot,
    /// The SubTasks whose branches were moved.
    pub restacked_ids: Vec<SubtaskId>,
}

/// A change to one SubTask, which updates at most one branch.
pub(super) struct FinalizeStep {
    /// The record after the step.
    pub record: Subtask,
    pub kind: StepKind,
}

pub(super) enum StepKind {
    WriteRecord,
    Restack {
        previous: Box<Subtask>,
    },
    CleanUp {
        should_delete_branch: bool,
        should_archive: bool,
    },
}

impl FinalizeStep {
    fn add_to_transaction(&self, transaction: &mut Transaction<'_>) {
        let record = &self.record;
        match &self.kind {
            StepKind::WriteRecord => transaction.set_subtask(record),
            StepKind::Restack { previous } => {
                restack::add_subtask_update(transaction, previous, record)
            }
            StepKind::CleanUp {
                should_delete_branch,
                should_archive,
            } => {
                if *should_delete_branch {
                    transaction.delete_branch(&record.get_branch());
                }
                if *should_archive {
                    transaction.archive_subtask(record.clone());
                }
            }
        }
    }

    /// The step that replaces this one if it deletes a branch and the remote forbids that.
    fn to_step_keeping_branch(&self) -> Option<Self> {
        let StepKind::CleanUp {
            should_delete_branch: true,
            should_archive,
        } = self.kind
        else {
            return None;
        };
        let kind = if should_archive {
            StepKind::CleanUp {
                should_delete_branch: false,
                should_archive,
            }
        } else {
            StepKind::WriteRecord
        };
        let record = Subtask {
            is_branch_deletion_refused: true,
            ..self.record.clone()
        };
        Some(Self { record, kind })
    }
}

/// `steps` must list parents before their children, and clean-ups last. The push also releases `lease`.
pub(super) fn push_steps(
    context: &Context,
    refs: &RefSnapshot,
    steps: &[FinalizeStep],
    lease: &MergeLease,
    actions: &mut ActionLog,
) -> Result<Attempt<FinalizedMerges>> {
    let mut pusher = StepPusher {
        context,
        lease,
        actions,
        finalized: FinalizedMerges {
            refs: refs.clone(),
            restacked_ids: Vec::new(),
        },
    };
    let attempt = match pusher.push_atomically(steps) {
        Err(error) if is_ref_refusal(&error) => pusher.push_separately(steps)?,
        result => result?,
    };
    Ok(attempt.map(|()| pusher.finalized))
}

struct StepPusher<'a> {
    context: &'a Context,
    lease: &'a MergeLease,
    actions: &'a mut ActionLog,
    finalized: FinalizedMerges,
}

impl StepPusher<'_> {
    fn push_atomically(&mut self, steps: &[FinalizeStep]) -> Result<Attempt<()>> {
        let mut transaction = self.finalized.refs.start_transaction();
        for step in steps {
            step.add_to_transaction(&mut transaction);
        }
        if !transaction.is_empty() {
            self.lease.add_release(self.context, &mut transaction)?;
            self.finalized.refs = propagate_retry!(self.context.commit_transaction(transaction)?);
        }
        for step in steps {
            self.record_step(step);
        }
        Ok(Attempt::Done(()))
    }

    fn record_step(&mut self, FinalizeStep { record, kind }: &FinalizeStep) {
        match kind {
            StepKind::Restack { .. } => {
                self.finalized.restacked_ids.push(record.id.clone());
                self.actions
                    .record_action(ActionKind::Restacked, &record.id, None);
            }
            StepKind::CleanUp {
                should_delete_branch: true,
                ..
            } => {
                let branch = Message::from_text(record.get_branch());
                self.actions
                    .record_action(ActionKind::BranchDeleted, &record.id, Some(branch));
            }
            StepKind::WriteRecord | StepKind::CleanUp { .. } => {}
        }
    }

    /// Isolates a refused ref, and stays under a limit on the number of branches in one push.
    fn push_separately(&mut self, steps: &[FinalizeStep]) -> Result<Attempt<()>> {
        let mut failed_ids = BTreeSet::new();
        for step in steps {
            let subtask_id = &step.record.id;
            if !self.depends_on_failure(step, &failed_ids) {
                let result = self.push_step(step);
                if let Some(attempt) = self.actions.record_nonfatal_error(subtask_id, result)? {
                    propagate_retry!(attempt);
                    continue;
                }
            }
            failed_ids.insert(subtask_id);
        }
        Ok(Attempt::Done(()))
    }

    /// A restack may be based on the parent's new head, and a clean-up assumes that the children were restacked.
    fn depends_on_failure(&self, step: &FinalizeStep, failed_ids: &BTreeSet<&SubtaskId>) -> bool {
        let record = &step.record;
        let has_failed = |subtask_id| failed_ids.contains(subtask_id);
        has_failed(&record.id)
            || match step.kind {
                StepKind::WriteRecord => false,
                StepKind::Restack { .. } => record.parent.as_ref().is_some_and(has_failed),
                StepKind::CleanUp { .. } => self
                    .finalized
                    .refs
                    .list_children(&record.id)
                    .any(|child| failed_ids.contains(&child.id)),
            }
    }

    fn push_step(&mut self, step: &FinalizeStep) -> Result<Attempt<()>> {
        let result = self.push_atomically(std::slice::from_ref(step));
        if let Err(error) = &result
            && matches!(error.downcast_ref(), Some(GitError::PushRejected { .. }))
            && let Some(replacement) = step.to_step_keeping_branch()
        {
            propagate_retry!(self.push_atomically(&[replacement])?);
            self.actions.record_action(
                ActionKind::Kept,
                &step.record.id,
                Some(error.get_message()),
            );
            return Ok(Attempt::Done(()));
        }
        result
    }
}

/// Whether a push of fewer refs could succeed.
fn is_ref_refusal(error: &Error) -> bool {
    matches!(
        error.downcast_ref(),
        Some(
            GitError::PushRejected { .. }
                | GitError::RemoteRefLocked { .. }
                | GitError::BranchInMergeQueue
        )
    )
}
