//! `admin advance --watch`: repeats the pass, and reports its progress.

use std::time::{Duration, Instant};

use super::pass::{AdvanceOutcome, advance_with_poll};
use crate::context::Context;
use crate::messages::{Error, ErrorDetail, Result};
use crate::model::action::{ActionKind, PerformedAction};
use crate::store::RefSnapshot;

pub struct WatchOptions {
    /// The delay between passes.
    pub interval: Duration,
    /// If `None`, the watch runs until the process is interrupted.
    pub timeout: Option<Duration>,
}

/// A failed pass does not end the watch. After `options.timeout`, returns the result of the last pass
/// with every action that was reported.
pub fn advance_repeatedly(
    context: &Context,
    refs: &RefSnapshot,
    options: &WatchOptions,
) -> Result<AdvanceOutcome> {
    let deadline = options.timeout.map(|timeout| Instant::now() + timeout);
    let mut known_refs = refs.clone();
    let mut reported_actions = Vec::new();
    let mut previous_actions = Vec::new();
    loop {
        let pass_result = advance_with_poll(context, &known_refs);
        let mut delay = options.interval;
        let actions = match &pass_result {
            Ok(outcome) => {
                known_refs = outcome.refs.clone();
                outcome.actions.clone()
            }
            Err(error) => {
                // The failed pass may have fetched or pushed. The next pass reports a read that keeps failing.
                known_refs = context.read_refs().unwrap_or(known_refs);
                delay = delay.max(get_rate_limit_delay(context, error));
                vec![build_failure_action(context, error)]
            }
        };
        // An action that repeats in every pass, such as a kept worktree, is reported once.
        for action in actions
            .iter()
            .filter(|action| !previous_actions.contains(*action))
        {
            context.report_action(action);
            // Without a deadline the list would never be returned, and would grow without limit.
            if deadline.is_some() {
                reported_actions.push(action.clone());
            }
        }
        previous_actions = actions;
        if deadline.is_some_and(|deadline| Instant::now() + delay >= deadline) {
            return match pass_result {
                Ok(outcome) => Ok(AdvanceOutcome {
                    actions: reported_actions,
                    ..outcome
                }),
                Err(error) => Err(error.with_detail(ErrorDetail::Actions(reported_actions))),
            };
        }
        std::thread::sleep(delay);
    }
}

/// The time until the `retry_at` of `error`. Zero if it has none, or if that time has passed.
fn get_rate_limit_delay(context: &Context, error: &Error) -> Duration {
    let Some(retry_at) = error.get_retry_at() else {
        return Duration::ZERO;
    };
    Duration::try_from(retry_at.duration_since(context.get_current_time())).unwrap_or_default()
}

fn build_failure_action(context: &Context, error: &Error) -> PerformedAction {
    PerformedAction {
        kind: ActionKind::Failed,
        subject: error.get_error_code().to_string(),
        detail: context.localize(&error.get_message()),
    }
}
