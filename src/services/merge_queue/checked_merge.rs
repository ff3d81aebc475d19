//! Merges one SubTask for `sync` and `gate approve`, the only callers that may run a change's code.

use super::lease::MergeLease;
use super::queue::{PassScope, run_queue_pass};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::messages::{self, Result};
use crate::model::SubtaskId;
use crate::model::action::ActionKind;
use crate::model::subtask_state::Verdict;
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::load_subtask_state;
use crate::rules::blockers;
use crate::services::check::{evaluate_guards, run_published_checks};
use crate::store::RefSnapshot;

/// Each commit that reaches trunk during the checks requires another restack and another run.
const MAX_CHECK_RUNS: usize = 5;

/// Merges the SubTask, and runs its missing checks between two passes, when no lease is held. If `lease` was acquired,
/// `refs` must be no older than the result of [`MergeLease::acquire`].
pub fn check_and_merge(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
    lease: MergeLease,
    actions: &mut ActionLog,
) -> Result<RemoteState> {
    let scope = PassScope {
        only_subtask_id: Some(subtask_id),
        can_run_checks: true,
        uses_poll: false,
    };
    let mut remote = run_queue_pass(context, refs, scope, lease, actions)?;
    for _ in 0..MAX_CHECK_RUNS {
        if !run_missing_checks(context, &remote, subtask_id, actions)? {
            break;
        }
        remote = run_queue_pass(context, &remote.refs, scope, MergeLease::default(), actions)?;
    }
    Ok(remote)
}

/// Returns whether checks ran and passed.
fn run_missing_checks(
    context: &Context,
    remote: &RemoteState,
    subtask_id: &SubtaskId,
    actions: &mut ActionLog,
) -> Result<bool> {
    if remote.refs.get_policy().ci.enabled {
        return Ok(false);
    }
    let mut subtask = load_subtask_state(context, remote, subtask_id)?;
    if !blockers::is_blocked_only_by_checks(&subtask) {
        return Ok(false);
    }
    evaluate_guards(context, &remote.refs, &mut subtask)?;
    let Some(change) = subtask.get_published_change() else {
        return Ok(false);
    };
    if !blockers::is_blocked_only_by_checks(&subtask) {
        return Ok(false);
    }
    let verdict = run_published_checks(context, &remote.refs, subtask_id, change)?;
    if let Verdict::ChecksFailed { report } = &verdict {
        let detail = messages::merge_queue::format_check_failed_blocker(report);
        actions.record_action(ActionKind::Kept, subtask_id, Some(detail));
    }
    Ok(verdict == Verdict::Passed)
}
