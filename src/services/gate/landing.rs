//! `gate approve --wait`: runs the merge queue until the approved changes have landed or need someone.

use std::time::{Duration, Instant};

use super::group::GroupOutcome;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::messages::review::decision as messages;
use crate::messages::{ErrorDetail, Result};
use crate::model::subtask_state::SubtaskState;
use crate::model::worktree_status::WorktreePresence;
use crate::model::{NextAction, SubtaskId};
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::load_subtask_state;
use crate::rules::blockers::{Blocker, is_blocked_only_by_checks, list_merge_blockers};
use crate::rules::next::{SubtaskFacts, WaitingOn, get_turn};
use crate::services::merge_queue::{MergeLease, check_and_merge, process_merge_queue};
use crate::services::tracker::sync_tracker;
use crate::store::RefSnapshot;

const MIN_PASS_INTERVAL: Duration = Duration::from_secs(1);
const MAX_PASS_INTERVAL: Duration = Duration::from_secs(15);

/// Updates `group` to the state after the last pass. After `timeout` it returns with a warning.
pub fn wait_for_landing(
    context: &Context,
    group: &mut GroupOutcome,
    timeout: Duration,
) -> Result<()> {
    let outcomes = &mut group.decided;
    if outcomes
        .iter()
        .all(|outcome| !outcome.subtask.record.is_active())
    {
        return Ok(());
    }
    let subtask_ids: Vec<_> = outcomes
        .iter()
        .map(|outcome| outcome.subtask.record.id.clone())
        .collect();
    let mut actions = ActionLog::default();
    let remote = match run_passes(context, &subtask_ids, timeout, &mut actions) {
        Ok(remote) => remote,
        // The caller must still report the refusals.
        Err(error) if !group.refusals.is_empty() => {
            context.add_warning(error);
            return Ok(());
        }
        Err(error) => {
            return Err(error
                .with_detail(ErrorDetail::Approved)
                .with_next_actions([NextAction::Advance]));
        }
    };
    for outcome in outcomes {
        outcome.update_state(context, &remote)?;
        let subject = outcome.subtask.record.id.as_str();
        let own_entries = actions
            .list_entries()
            .iter()
            .filter(|entry| entry.subject == subject);
        outcome
            .actions
            .extend(own_entries.map(|entry| entry.to_action(context.get_language())));
    }
    Ok(())
}

fn run_passes(
    context: &Context,
    subtask_ids: &[SubtaskId],
    timeout: Duration,
    actions: &mut ActionLog,
) -> Result<RemoteState> {
    let deadline = Instant::now() + timeout;
    let mut interval = MIN_PASS_INTERVAL;
    loop {
        let reported_count = actions.list_entries().len();
        let pass_result = run_pass(context, &context.read_refs()?, subtask_ids, actions);
        for entry in &actions.list_entries()[reported_count..] {
            context.report_action(&entry.to_action(context.get_language()));
            interval = MIN_PASS_INTERVAL;
        }
        let is_timed_out = Instant::now() + interval >= deadline;
        match pass_result {
            Ok(remote) if !has_landing_subtask(context, &remote, subtask_ids)? => {
                return Ok(remote);
            }
            Ok(remote) if is_timed_out => {
                context.add_warning(messages::format_wait_timed_out());
                return Ok(remote);
            }
            Ok(_) => {}
            // A rate limit can last an hour, so it is reported with its `retry_at`.
            Err(error)
                if error.get_error_code().is_transient()
                    && error.get_retry_at().is_none()
                    && !is_timed_out => {}
            Err(error) => return Err(error),
        }
        context.run_with_spinner(&messages::format_waiting_for_landing(), || {
            std::thread::sleep(interval)
        });
        interval = (interval * 2).min(MAX_PASS_INTERVAL);
    }
}

fn run_pass(
    context: &Context,
    refs: &RefSnapshot,
    subtask_ids: &[SubtaskId],
    actions: &mut ActionLog,
) -> Result<RemoteState> {
    let mut remote = process_merge_queue(context, refs, None, actions)?;
    // Without CI, only this clone's run of the checks lets a change land.
    for subtask_id in subtask_ids {
        let state = load_subtask_state(context, &remote, subtask_id)?;
        if needs_local_checks(&state) {
            let checked = check_and_merge(
                context,
                &remote.refs,
                subtask_id,
                MergeLease::default(),
                actions,
            )?;
            remote = process_merge_queue(context, &checked.refs, None, actions)?;
        }
    }
    remote.refs = sync_tracker(context, &remote, None, actions)?;
    context.store.notes.push_pending_events()?;
    Ok(remote)
}

fn needs_local_checks(state: &SubtaskState) -> bool {
    is_blocked_only_by_checks(state) && list_merge_blockers(state) == [Blocker::CheckRequired]
}

/// Whether any of `subtask_ids` is unmerged, and neither it nor an ancestor waits for a person or an agent.
fn has_landing_subtask(
    context: &Context,
    remote: &RemoteState,
    subtask_ids: &[SubtaskId],
) -> Result<bool> {
    'subtasks: for subtask_id in subtask_ids {
        if !load_subtask_state(context, remote, subtask_id)?
            .record
            .is_active()
        {
            continue;
        }
        for stack_id in remote
            .refs
            .list_ancestor_ids(subtask_id)
            .into_iter()
            .chain([subtask_id])
        {
            let state = load_subtask_state(context, remote, stack_id)?;
            let turn = get_turn(SubtaskFacts {
                state: &state,
                worktree: &WorktreePresence::NotInThisClone,
            });
            let needs_someone =
                matches!(turn.waiting_on, Some(WaitingOn::Human | WaitingOn::Agent));
            if needs_someone && !needs_local_checks(&state) {
                continue 'subtasks;
            }
        }
        return Ok(true);
    }
    Ok(false)
}
