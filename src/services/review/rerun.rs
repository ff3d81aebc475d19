//! Runs CI again for a `review update` that changes nothing.

use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::ci::RerunResponse;
use crate::model::subtask_state::{CiState, SubtaskState};
use crate::query::remote_state::RemoteState;
use crate::services::restack::push_empty_commit;
use crate::services::status::rerun_failed_checks;

#[derive(Clone, Copy, PartialEq)]
pub enum RerunOutcome {
    NotStarted,
    Started,
    /// The failed jobs cannot be run again until the other jobs of their run have finished.
    Deferred,
}

/// Reruns failed jobs, or pushes a new head if a job was skipped for a draft or its run has expired.
pub fn rerun_ci(
    context: &Context,
    remote: &RemoteState,
    subtask: &SubtaskState,
) -> Result<Attempt<RerunOutcome>> {
    let mut needs_new_head = subtask.is_ci_skipped();
    let mut responses = Vec::new();
    if !needs_new_head {
        if subtask.ci.state != CiState::Failed {
            return Ok(Attempt::Done(RerunOutcome::NotStarted));
        }
        responses = rerun_failed_checks(context, &subtask.ci)?;
        needs_new_head = responses.contains(&RerunResponse::Expired);
    }
    if needs_new_head {
        propagate_retry!(push_empty_commit(context, remote, subtask)?);
        return Ok(Attempt::Done(RerunOutcome::Started));
    }

    let is_deferred = responses.contains(&RerunResponse::InProgress);
    if is_deferred {
        context.add_warning(messages::ci::format_rerun_deferred());
    }
    let outcome = if responses.contains(&RerunResponse::Started) {
        RerunOutcome::Started
    } else if is_deferred {
        RerunOutcome::Deferred
    } else {
        context.add_warning(if responses.is_empty() {
            messages::review::format_checks_not_rerunnable()
        } else {
            messages::ci::format_run_not_retryable()
        });
        RerunOutcome::NotStarted
    };
    Ok(Attempt::Done(outcome))
}
