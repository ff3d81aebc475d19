//! One pass: merges, rollouts, tracker updates, and archiving.

use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::github::JournalPages;
use crate::messages::{self, ErrorDetail, Result};
use crate::model::NextAction;
use crate::model::action::{ActionKind, PerformedAction};
use crate::model::records::Subtask;
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::derive_subtask_state;
use crate::rules::blockers::is_merge_candidate;
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::runner::parallel;
use crate::services::delivery::{self, DeliveryView, RolloutStatus};
use crate::services::merge_queue::{
    MergeLease, finalize_merges, poll_merge_queue, process_merge_queue,
};
use crate::services::tracker::sync_tracker;
use crate::store::RefSnapshot;

const MAX_RECORD_WARNINGS: usize = 20;

pub struct AdvanceOutcome {
    pub actions: Vec<PerformedAction>,
    /// The status of the latest deploy candidate.
    pub deploy_status: RolloutStatus,
    pub next_actions: Vec<NextAction>,
    /// A later pass has work that no event on GitHub announces.
    pub has_pending_work: bool,
    /// The refs after the pass.
    pub(super) refs: RefSnapshot,
}

/// An error lists the actions that preceded it in its details.
pub fn advance_once(context: &Context, refs: &RefSnapshot) -> Result<AdvanceOutcome> {
    run_pass(context, refs, |actions| {
        process_merge_queue(context, refs, None, actions)
    })
}

/// Like [`advance_once`], but a pull request that has not changed since an earlier pass costs no full read.
pub(super) fn advance_with_poll(context: &Context, refs: &RefSnapshot) -> Result<AdvanceOutcome> {
    run_pass(context, refs, |actions| {
        poll_merge_queue(context, refs, actions)
    })
}

fn run_pass(
    context: &Context,
    refs: &RefSnapshot,
    run_merge_queue: impl FnOnce(&mut ActionLog) -> Result<RemoteState>,
) -> Result<AdvanceOutcome> {
    let mut action_log = ActionLog::default();
    let pass_result = run_steps(context, refs, run_merge_queue, &mut action_log);
    let actions = action_log.to_actions(context.get_language());
    let (remote, delivery_view) = match pass_result {
        Ok(pass_state) => pass_state,
        Err(error) if actions.is_empty() => return Err(error),
        Err(error) => return Err(error.with_detail(ErrorDetail::Actions(actions))),
    };
    let refs = remote.refs.clone();
    warn_of_invalid_data(context, &refs);

    let deploy_status = delivery_view.get_latest_deploy_status(context, &remote);
    let mut rollouts = vec![deploy_status.to_progress()];
    rollouts.extend(
        delivery_view
            .list_release_statuses(context, &remote)?
            .iter()
            .map(RolloutStatus::to_progress),
    );
    let next_actions = get_next_actions(&CommandOutcome::Advanced {
        rollouts: &rollouts,
    });
    let has_pending_work = next_actions.contains(&NextAction::Advance)
        || action_log.has_server_error()
        || remote.has_unread_pull_requests()
        || remote
            .refs
            .list_subtasks()
            .any(|record| is_awaiting_later_pass(context, &remote, record, &actions));
    Ok(AdvanceOutcome {
        has_pending_work,
        actions,
        deploy_status,
        next_actions,
        refs,
    })
}

/// Whether `record` is in line for a merge, where it can wait for a lease or hold up others until its CI times out.
/// One that the pass kept or failed on is out of line.
fn is_awaiting_later_pass(
    context: &Context,
    remote: &RemoteState,
    record: &Subtask,
    actions: &[PerformedAction],
) -> bool {
    let is_out_of_line = actions.iter().any(|action| {
        action.subject == record.id.as_str()
            && matches!(action.kind, ActionKind::Kept | ActionKind::Failed)
    });
    record.is_active()
        && !is_out_of_line
        && derive_subtask_state(context, remote, record.clone())
            .is_ok_and(|state| is_merge_candidate(&state))
}

fn run_steps(
    context: &Context,
    refs: &RefSnapshot,
    run_merge_queue: impl FnOnce(&mut ActionLog) -> Result<RemoteState>,
    actions: &mut ActionLog,
) -> Result<(RemoteState, DeliveryView)> {
    let (journal_page, merge_result) = parallel::run_in_parallel(
        || delivery::prefetch_journal(context, refs),
        || actions.isolate_server_errors(run_merge_queue),
    );
    let mut remote = merge_result?;
    let merge_action_count = actions.list_entries().len();
    let delivery_view = advance_all_rollouts(context, &mut remote, journal_page, actions)?;
    remote.refs = sync_tracker(context, &remote, None, actions)?;
    if actions.list_entries().len() > merge_action_count {
        remote.refs = actions.isolate_server_errors(|actions| {
            archive_finished_subtasks(context, &remote, actions)
        })?;
    }
    context.store.notes.push_pending_events()?;
    Ok((remote, delivery_view))
}

/// An error that concerns only the rollouts is logged, so that the tracker is still updated.
fn advance_all_rollouts(
    context: &Context,
    remote: &mut RemoteState,
    journal_page: Option<Result<JournalPages>>,
    actions: &mut ActionLog,
) -> Result<DeliveryView> {
    // The App cannot record a step, so a provider's call would be repeated by every pass.
    if context.is_acting_as_app() && delivery::is_delivery_configured(&remote.refs) {
        context.add_warning(messages::github::identity::format_delivery_skipped());
        return Ok(DeliveryView::load(context, remote, journal_page));
    }
    let rollouts_result = delivery::advance_rollouts(context, remote, journal_page, actions);
    let delivery_view = actions.record_nonfatal_error("delivery", rollouts_result)?;
    Ok(delivery_view.unwrap_or_else(|| DeliveryView::from_last_known_state(context, remote)))
}

/// Archives the finished SubTasks that were waiting only for a rollout or for the tracker.
fn archive_finished_subtasks(
    context: &Context,
    remote: &RemoteState,
    actions: &mut ActionLog,
) -> Result<RefSnapshot> {
    let mut initial_refs = Some(remote.refs.clone());
    let finalized = retry_on_conflict(|| {
        let refs = match initial_refs.take() {
            Some(initial_refs) => initial_refs,
            None => context.fetch_refs(&remote.refs)?,
        };
        let remote = remote.with_refs(refs);
        let mut finished_subtasks = Vec::new();
        for record in remote
            .refs
            .list_subtasks()
            .filter(|record| !record.is_active())
        {
            let state_result = derive_subtask_state(context, &remote, record.clone());
            finished_subtasks.extend(actions.record_nonfatal_error(&record.id, state_result)?);
        }
        finalize_merges(
            context,
            &remote,
            &finished_subtasks,
            &MergeLease::default(),
            actions,
        )
    })?;
    Ok(finalized.refs)
}

fn warn_of_invalid_data(context: &Context, refs: &RefSnapshot) {
    if let Some(policy_error) = &refs.get_loaded_policy().error {
        context.add_warning(policy_error);
    }
    for record_error in refs.list_unreadable_records().take(MAX_RECORD_WARNINGS) {
        context.add_warning(record_error);
    }
}
