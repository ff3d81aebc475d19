//! Turns the codes in shared records into text, in the reader's language.

use jiff::Timestamp;

use super::reconciler::StopRequest;
use crate::messages::{self, Message, delivery as texts};
use crate::model::delivery::{
    Failure, FailureCause, HoldReason, Rollout, RolloutStep, RolloutTarget,
};
use crate::model::records::Lease;
use crate::model::text::escape_control_characters;
use crate::rules::rollout::get_delivery_state;
use crate::store::RefSnapshot;

pub fn format_hold_reason(reason: &HoldReason) -> Message {
    match reason {
        HoldReason::Release => texts::format_release_requires_approval(),
        HoldReason::EarlierCandidateFailed => texts::format_earlier_candidate_failed(),
        HoldReason::Diverged => texts::format_candidate_diverged(),
        HoldReason::TooManyCommits { max_count } => texts::format_too_many_commits(max_count),
        HoldReason::Unapproved { commit, subject } => texts::format_commit_unapproved(
            commit.as_short_str(),
            escape_control_characters(subject),
        ),
        HoldReason::HighRisk { commit, subject } => texts::format_commit_high_risk(
            commit.as_short_str(),
            escape_control_characters(subject),
        ),
        HoldReason::CiRunning => texts::format_candidate_ci_running(),
        HoldReason::CiMissing => texts::format_candidate_ci_missing(),
        HoldReason::CiFailed => texts::format_candidate_ci_failed(),
        HoldReason::CiTimedOut => texts::format_candidate_ci_timed_out(),
        HoldReason::BlockingThread {
            pull_number,
            thread,
        } => texts::format_blocking_thread(pull_number, thread),
    }
}

pub fn format_failure(failure: &Failure) -> Message {
    use messages::{providers, runner};
    let details: Vec<_> = failure
        .message
        .iter()
        .chain(&failure.url)
        .cloned()
        .collect();
    let details = escape_control_characters(&details.join(" "));
    let format_action = |action: &str, reason: Message| {
        let action = escape_control_characters(action);
        if details.is_empty() {
            return providers::format_action_failed(action, reason);
        }
        providers::format_action_failed_with_output(action, reason, &details)
    };
    match &failure.cause {
        FailureCause::Exited { action, exit_code } => {
            format_action(action, runner::format_exited_with_code(exit_code))
        }
        FailureCause::Signaled { action } => {
            format_action(action, runner::format_killed_by_signal())
        }
        FailureCause::TimedOut { action } => format_action(action, texts::format_timed_out()),
        FailureCause::OutputLimitExceeded { action } => {
            format_action(action, runner::format_output_limit_exceeded())
        }
        FailureCause::InvalidResponse { action } => {
            format_action(action, providers::format_invalid_response())
        }
        FailureCause::RunFailed { action, conclusion } => {
            let conclusion = escape_control_characters(conclusion);
            format_action(action, providers::format_run_conclusion(conclusion))
        }
        FailureCause::StillPending { action } => {
            format_action(action, providers::format_step_timed_out())
        }
        FailureCause::NotApproved => texts::format_no_valid_approval(),
        FailureCause::NotOnTrunk => texts::format_commit_not_on_trunk(),
        FailureCause::NotInProduction => texts::format_commit_left_production(),
        FailureCause::Superseded => texts::format_attempt_superseded(),
        FailureCause::Error { error_code } => {
            let summary = texts::format_step_not_run(escape_control_characters(error_code));
            let details = (!details.is_empty()).then(|| Message::from_text(&details));
            Message::join([summary].into_iter().chain(details), " ")
        }
    }
}

/// `errors` is the text of the rollout's failures, if it has any.
pub fn format_rollout_summary(
    target: &RolloutTarget,
    rollout: &Rollout,
    errors: Option<Message>,
) -> Message {
    let state = get_delivery_state(target, rollout);
    if let Some(errors) = errors {
        return Message::join([Message::from_text(state), errors], ": ");
    }
    if rollout.pending_run.is_some() {
        return texts::format_waiting_for_provider(state);
    }
    match rollout.step {
        RolloutStep::Gate => texts::format_candidate_validated(),
        RolloutStep::ShiftTraffic(_) => texts::format_rollout_verified(state, rollout.percent),
        RolloutStep::Verify(_) => texts::format_rollout_percent(state, rollout.percent),
        _ => Message::from_text(state),
    }
}

/// Says what the unfinished rollback or halt of `rollout` waits for, other than a retry.
pub fn list_stop_delays(rollout: &Rollout, lease: Option<&Lease>, now: Timestamp) -> Vec<Message> {
    let mut delays = Vec::new();
    if !rollout.is_stopping() || !rollout.may_have_traffic() {
        return delays;
    }
    if let Some(lease) = lease.filter(|lease| lease.expires > now) {
        let holder = escape_control_characters(&lease.holder.to_string());
        delays.push(texts::format_stop_waits_for_lease(
            holder,
            format!("{:.0}", lease.expires),
        ));
    }
    if let Some(run) = &rollout.pending_run {
        delays.push(texts::format_stop_pending(format!("{:.0}", run.started_at)));
    }
    delays
}

/// Describes a stop that was sent to the provider while GitHub was unreachable.
pub fn format_sent_stop(request: &StopRequest) -> Message {
    let rollout = &request.rollout;
    let provider_request = match &request.task {
        Some(task_id) => format!("expose {task_id} 0%"),
        None => {
            let production = rollout
                .production
                .as_ref()
                .map_or("null", |it| it.as_short_str());
            format!(
                "rollback {}, production {production}",
                rollout.commit.as_short_str()
            )
        }
    };
    match request.was_confirmed {
        true => texts::format_sent_stop_confirmed(provider_request),
        false => texts::format_sent_stop_unconfirmed(provider_request),
    }
}

/// The messages of this command's own failures. They quote the provider's output, which no shared record holds.
#[derive(Clone, Default)]
pub struct LocalErrors(Vec<(RolloutTarget, Failure, Message)>);

impl LocalErrors {
    pub fn add_error(&mut self, target: &RolloutTarget, failure: &Failure, message: Message) {
        self.0.push((target.clone(), failure.clone(), message));
    }

    /// Why `rollout` failed and why its step is not done, one on each line.
    pub fn format_errors(&self, target: &RolloutTarget, rollout: &Rollout) -> Option<Message> {
        let format_line = |failure: &Option<Failure>, text: &Option<String>| {
            let Some(failure) = failure else {
                return text.as_ref().map(Message::from_text);
            };
            let local_error = self
                .0
                .iter()
                .rfind(|it| (&it.0, &it.1) == (target, failure));
            Some(local_error.map_or_else(|| format_failure(failure), |it| it.2.clone()))
        };
        let lines = [
            format_line(&rollout.failure, &rollout.failure_text),
            format_line(&rollout.step_failure, &rollout.step_failure_text),
        ];
        let lines: Vec<_> = lines.into_iter().flatten().collect();
        (!lines.is_empty()).then(|| Message::join(lines, "\n"))
    }
}

/// Returns the `subject` of the audit events of `target`: the environment, or the Task's id.
pub fn get_audit_subject(refs: &RefSnapshot, target: &RolloutTarget) -> String {
    match target {
        RolloutTarget::Deploy => match &refs.get_policy().deploy {
            Some(deploy_config) => deploy_config.environment.clone(),
            None => String::new(),
        },
        RolloutTarget::Release(task_id) => task_id.to_string(),
    }
}
