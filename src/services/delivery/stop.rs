//! Carries out a person's stop: through GitHub if it answers, and otherwise by calling the provider directly.
//!
//! A stop is saved in this clone first, so that an outage or a kill cannot lose it.

use camino::Utf8PathBuf;

use super::backend::RemoteBackend;
use super::configuration::find_configured_commit;
use super::error::DeliveryError;
use super::provider::RolloutProvider;
use super::reconciler::{
    Backend, RolloutSelection, StopRequest, reconcile_rollouts, record_stop, share_stop,
};
use super::record::{read_backup, read_stored_record};
use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::delivery::{DeliveryRecord, Rollout, RolloutStep, RolloutTarget};
use crate::providers::actions::StepProgress;
use crate::store::json_file::{read_json, write_json};
use crate::store::{LockName, RefSnapshot};

fn get_requests_directory(context: &Context) -> Utf8PathBuf {
    context.store.state_directory.join("stops")
}

fn get_request_path(context: &Context, request: &StopRequest) -> Utf8PathBuf {
    let file_name = format!("{}.json", request.requested_at.as_nanosecond());
    get_requests_directory(context).join(file_name)
}

/// `request.requested_at` is the local clock's time, since GitHub may not have answered.
pub fn save_stop_request(context: &Context, request: &StopRequest) -> Result<()> {
    fs_err::create_dir_all(get_requests_directory(context))?;
    write_json(&get_request_path(context, request), request)
}

pub fn has_saved_stops(context: &Context) -> bool {
    !list_saved_stops(context).is_empty()
}

/// Adds a warning if this clone has a stop that the journal lacks.
pub fn warn_of_saved_stops(context: &Context) {
    let requests = list_saved_stops(context);
    if requests.iter().any(|request| !request.was_shared) {
        context.add_warning(messages::delivery::format_stop_not_recorded());
    } else if !requests.is_empty() {
        context.add_warning(messages::delivery::format_stop_only_in_ref());
    }
}

/// Lists the stops that GitHub does not have yet, oldest first.
pub(super) fn list_saved_stops(context: &Context) -> Vec<StopRequest> {
    let entries = get_requests_directory(context).read_dir_utf8();
    let mut requests: Vec<StopRequest> = entries
        .into_iter()
        .flatten()
        .filter_map(|entry| read_json(entry.ok()?.path()))
        .collect();
    requests.sort_by_key(|request| request.requested_at);
    requests
}

/// Returns whether there was any.
pub fn record_saved_stops(context: &Context, backend: &mut RemoteBackend<'_>) -> Result<bool> {
    let requests = list_saved_stops(context);
    for request in &requests {
        // The response corrects the clock.
        backend.read_journal()?;
        record_saved_stop(context, backend, request)?;
    }
    Ok(!requests.is_empty())
}

fn record_saved_stop(
    context: &Context,
    backend: &mut RemoteBackend<'_>,
    request: &StopRequest,
) -> Result<bool> {
    let corrected_request = StopRequest {
        requested_at: request.requested_at + context.get_github()?.clock.get_offset(),
        ..request.clone()
    };
    let was_recorded = record_stop(backend, &corrected_request)?;
    // Another process of this clone may have recorded it too.
    let _ = std::fs::remove_file(get_request_path(context, request));
    Ok(was_recorded)
}

/// Records the saved `request`, and runs its rollback unless a runner is in the middle of a step. Returns the state
/// afterwards, or `None` if nothing was left to stop.
pub fn stop_through_github(
    context: &Context,
    backend: &mut RemoteBackend<'_>,
    request: &StopRequest,
) -> Result<Option<DeliveryRecord>> {
    for other_request in list_saved_stops(context).iter().filter(|it| *it != request) {
        record_saved_stop(context, backend, other_request)?;
    }
    if !record_saved_stop(context, backend, request)? {
        return Ok(None);
    }
    let Some(_lock) = context.store.locks.try_acquire_lock(LockName::Delivery)? else {
        return Ok(Some(backend.read_record()?.record));
    };
    let target = RolloutTarget::from_task_id(request.task.clone());
    reconcile_rollouts(backend, RolloutSelection::Stop(&target), None).map(Some)
}

/// Calls the provider, and then pushes the stop to the shared record if git is reachable. The provider comes first,
/// since git may take until its timeout to fail. Returns the rollout afterwards. The request stays saved, and the pass
/// that records it sends the rollback again.
pub fn stop_without_api(
    context: &Context,
    backend: &mut RemoteBackend<'_>,
    mut request: StopRequest,
) -> Result<Rollout> {
    let result = send_stop_directly(context, &backend.remote.refs, &mut request);
    let share_result = context.fetch_refs(&backend.remote.refs).and_then(|refs| {
        backend.remote.refs = refs;
        share_stop(backend, &request)
    });
    if share_result.is_ok() {
        request.was_shared = true;
        save_stop_request(context, &request)?;
    }
    warn_of_saved_stops(context);
    result
}

/// Calls the provider with no lease and no journal.
fn send_stop_directly(
    context: &Context,
    refs: &RefSnapshot,
    request: &mut StopRequest,
) -> Result<Rollout> {
    let target = RolloutTarget::from_task_id(request.task.clone());
    let mut rollout = request.rollout.with_step(RolloutStep::Rollback);
    rollout.decision_hint = None;
    if let Some(production) = &rollout.production
        && !is_verified_commit(context, refs, production)?
    {
        return Err(DeliveryError::RollbackTargetUnknown.into());
    }
    request.was_sent = true;
    save_stop_request(context, request)?;
    let mut result = Err(DeliveryError::RollbackTargetUnknown.into());
    for source in list_sources(context, refs, &target, &rollout)? {
        result = RolloutProvider::load(context, &target, &source)
            .and_then(|provider| provider.send_step(context, &mut refs.clone(), &rollout));
        if result.is_ok() {
            break;
        }
    }
    if matches!(result?, StepProgress::Done) {
        rollout.step = RolloutStep::RolledBack;
        rollout.percent = 0;
        request.was_confirmed = true;
        save_stop_request(context, request)?;
    }
    Ok(rollout)
}

/// The versions of the provider to try, in order.
fn list_sources(
    context: &Context,
    refs: &RefSnapshot,
    target: &RolloutTarget,
    rollout: &Rollout,
) -> Result<Vec<Oid>> {
    let production = read_stored_record(context, refs)?.record.production;
    let mut sources = Vec::new();
    for commit in [&rollout.source, &rollout.production, &production]
        .into_iter()
        .flatten()
    {
        if !sources.contains(commit) && is_verified_commit(context, refs, commit)? {
            sources.push(commit.clone());
        }
    }
    if sources.is_empty() {
        sources.extend(find_configured_commit(
            context,
            target,
            refs.require_trunk_tip()?,
        )?);
    }
    Ok(sources)
}

/// The record may be forged, so a commit that it names must be on trunk, or in a state that came from the journal.
fn is_verified_commit(context: &Context, refs: &RefSnapshot, commit: &Oid) -> Result<bool> {
    let backup = read_backup(context).unwrap_or_default();
    let is_in_backup = backup.list_rollouts().any(|(_, rollout)| {
        [&rollout.source, &rollout.production].contains(&&Some(commit.clone()))
    });
    Ok(is_in_backup || context.git.is_ancestor(commit, refs.require_trunk_tip()?)?)
}
