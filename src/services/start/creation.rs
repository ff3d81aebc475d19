//! `start --task --type --title`: creates a SubTask, unless an active one matches.

use super::checkout::{
    PreparedWorktree, StartedSubtask, SubtaskOrigin, ensure_worktree, resolve_initial_base,
};
use super::id_allocation::{NewSubtask, create_subtask, lock_id_allocation};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::messages::{self, Result};
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::records::Subtask;
use crate::model::subtask_state::{LifecycleState, ParentState};
use crate::model::worktree_record::BaseCommit;
use crate::providers::tracker::{IssueTracker, Tracker, normalize_task_id};
use crate::query::remote_state::{FetchOptions, RemoteState, fetch_remote_state};
use crate::query::subtask_state::derive_subtask_state;
use crate::rules::state::get_lifecycle_state;
use crate::runner::parallel;
use crate::services::delivery::resolve_task_for_start;
use crate::services::restack::require_valid_parent;
use crate::services::tracker::{is_task_tracked, open_tracker, sync_tracker};
use crate::store::RefSnapshot;
use crate::worktree::spare::{SpareWorktree, claim_spare};

/// A SubTask whose record is on the remote.
struct RegisteredSubtask {
    record: Subtask,
    /// Its refs contain `record`.
    remote: RemoteState,
    origin: SubtaskOrigin,
}

pub fn find_or_create_subtask(
    context: &Context,
    refs: &RefSnapshot,
    new_subtask: &NewSubtask,
) -> Result<StartedSubtask> {
    let address = context.get_repository_address();
    let new_subtask = NewSubtask {
        task_id: normalize_task_id(refs.get_policy(), address.as_ref(), &new_subtask.task_id)?,
        ..new_subtask.clone()
    };
    let remote = fetch_and_verify_task(context, refs, &new_subtask)?;
    let RegisteredSubtask {
        record,
        remote,
        origin,
    } = register_subtask(context, remote, &new_subtask)?;
    let is_new = matches!(origin, SubtaskOrigin::Created(_));

    let (link_result, worktree_result) = parallel::run_in_parallel(
        || link_to_tracker(context, &remote, &record),
        || ensure_worktree(context, &remote, &record, origin),
    );
    worktree_result?;
    if let Err(error) = link_result {
        context.add_warning(error);
    }
    Ok(StartedSubtask {
        subtask_id: record.id,
        remote: remote.with_refs(context.read_refs()?),
        is_new,
    })
}

/// Fails if the policy forbids `start`, or if a SubTask would be created for a tracked Task that is
/// not open.
fn fetch_and_verify_task(
    context: &Context,
    refs: &RefSnapshot,
    new_subtask: &NewSubtask,
) -> Result<RemoteState> {
    let task_id = &new_subtask.task_id;
    let options = FetchOptions::new(new_subtask.to_selection());
    // A GitHub issue can be read during the fetch. A tracker command comes from trunk, so it cannot
    // run until the fetch has finished.
    let is_github_issue =
        refs.get_policy().tracker.is_none() && is_task_tracked(context, refs.get_policy(), task_id);
    let (issue_result, fetch_result) = parallel::run_in_parallel(
        || is_github_issue.then(|| verify_issue(context, new_subtask)),
        || fetch_remote_state(context, refs, &options),
    );
    let remote = fetch_result?;
    remote.refs.get_loaded_policy().require_start_allowed()?;

    let policy = remote.refs.get_policy();
    if is_task_tracked(context, policy, task_id)
        && !new_subtask.has_generated_task()
        && find_matching_subtask(context, &remote, new_subtask)?.is_none()
    {
        match issue_result {
            Some(issue_result) if policy.tracker.is_none() => issue_result?,
            _ => verify_task(&open_tracker(context, &remote.refs)?, new_subtask)?,
        }
    }
    Ok(remote)
}

fn verify_issue(context: &Context, new_subtask: &NewSubtask) -> Result<()> {
    let github = context.get_github()?;
    verify_task(&Tracker::Issues(IssueTracker { github }), new_subtask)
}

/// A revert may belong to a closed Task.
fn verify_task(tracker: &Tracker<'_>, new_subtask: &NewSubtask) -> Result<()> {
    match new_subtask.reverted_commit {
        Some(_) => tracker.require_existing_task(&new_subtask.task_id),
        None => tracker.require_open_task(&new_subtask.task_id),
    }
}

/// Returns the matching SubTask, or pushes the record of a new one.
fn register_subtask(
    context: &Context,
    mut remote: RemoteState,
    new_subtask: &NewSubtask,
) -> Result<RegisteredSubtask> {
    let options = FetchOptions::new(new_subtask.to_selection());
    let allocation_lock = lock_id_allocation(context)?;
    // The previous holder of the lock may have created a SubTask.
    remote.refs = context.read_refs()?;
    let mut is_first_attempt = true;
    // A spare can be claimed only once, so it is kept from one attempt to the next.
    let mut spare = None;
    retry_on_conflict(|| {
        if !is_first_attempt {
            remote = fetch_remote_state(context, &remote.refs, &options)?;
        }
        is_first_attempt = false;
        if let Some(record) = find_matching_subtask(context, &remote, new_subtask)? {
            return Ok(Attempt::Done(RegisteredSubtask {
                record,
                remote: remote.clone(),
                origin: SubtaskOrigin::Matched,
            }));
        }
        let task_id = resolve_task_for_start(
            context,
            &remote.refs,
            &new_subtask.task_id,
            new_subtask.change_type,
        )?;
        let new_subtask = &NewSubtask {
            task_id,
            ..new_subtask.clone()
        };
        let parent = match &new_subtask.parent_id {
            Some(parent_id) => require_valid_parent(context, &remote, None, parent_id)?,
            None => ParentState::None,
        };
        let base = propagate_retry!(resolve_initial_base(context, &remote, &parent)?);
        let refs = &remote.refs;
        // An unwritable root must fail before an id is allocated.
        context
            .store
            .worktree_root
            .create_directory(refs.get_policy())?;

        let ((), push_result) = parallel::run_in_parallel(
            || update_spare(context, refs, &base, &mut spare),
            || create_subtask(context, refs, &allocation_lock, new_subtask),
        );
        let (record, updated_refs) = propagate_retry!(push_result?);
        let origin = SubtaskOrigin::Created(PreparedWorktree {
            base,
            spare: spare.take(),
        });
        Ok(Attempt::Done(RegisteredSubtask {
            record,
            remote: remote.with_refs(updated_refs),
            origin,
        }))
    })
}

/// Sets `spare` to a worktree with the files of `base`, or to `None` if none can be claimed.
/// A spare never holds the files of a private base.
fn update_spare(
    context: &Context,
    refs: &RefSnapshot,
    base: &BaseCommit,
    spare: &mut Option<SpareWorktree>,
) {
    if spare.as_ref().is_some_and(|spare| spare.commit != base.oid) {
        *spare = None;
    }
    if spare.is_none() && !base.is_unpublished {
        *spare = claim_spare(context, refs.get_policy(), &base.oid);
    }
}

/// Skips a record whose pull request GitHub reports as merged or closed.
fn find_matching_subtask(
    context: &Context,
    remote: &RemoteState,
    new_subtask: &NewSubtask,
) -> Result<Option<Subtask>> {
    for record in new_subtask.list_matching_records(&remote.refs) {
        let state = derive_subtask_state(context, remote, record.clone())?;
        if !matches!(
            get_lifecycle_state(&state),
            LifecycleState::Merged | LifecycleState::Closed
        ) {
            return Ok(Some(record.clone()));
        }
    }
    Ok(None)
}

/// Creates the tracker's item for `record`, if its Task is tracked and it has none.
fn link_to_tracker(context: &Context, remote: &RemoteState, record: &Subtask) -> Result<()> {
    if record
        .tracker_link
        .as_ref()
        .is_none_or(|link| link.item.is_some())
    {
        return Ok(());
    }
    let mut actions = ActionLog::default();
    sync_tracker(context, remote, Some(&record.id), &mut actions)?;
    for action in actions.list_entries() {
        if action.kind == ActionKind::Failed
            && let Some(reason) = &action.detail
        {
            context.add_warning(messages::start::format_tracker_update_deferred(reason));
        }
    }
    Ok(())
}
