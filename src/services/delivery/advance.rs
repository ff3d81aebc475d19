//! Delivery's part of `admin advance`.

use super::backend::RemoteBackend;
use super::journal::JournalDepth;
use super::reconciler::{Backend, RolloutSelection, find_trusted_commit, reconcile_rollouts};
use super::record::is_delivery_in_use;
use super::stop::record_saved_stops;
use super::view::DeliveryView;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::github::JournalPages;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::delivery::RolloutTarget;
use crate::query::remote_state::RemoteState;
use crate::rules::rollout::derive_actual_state;
use crate::store::{LockName, RefSnapshot};

/// Runs steps until no rollout has one that is due, and replaces `remote.refs`. Runs none while another process of
/// this clone is doing so. `first_page` is the result of `prefetch_journal`.
pub fn advance_rollouts(
    context: &Context,
    remote: &mut RemoteState,
    first_page: Option<Result<JournalPages>>,
    action_log: &mut ActionLog,
) -> Result<DeliveryView> {
    let lock = match is_delivery_in_use(context, &remote.refs) {
        true => context.store.locks.try_acquire_lock(LockName::Delivery)?,
        false => None,
    };
    if lock.is_none() {
        return Ok(DeliveryView::load(context, remote, first_page));
    }
    let mut backend = RemoteBackend::new(context, remote.clone(), JournalDepth::Current);
    let result = record_saved_stops(context, &mut backend).and_then(|has_recorded_stop| {
        let journal = match first_page.transpose()?.filter(|_| !has_recorded_stop) {
            Some(first_page) => Some(backend.complete_journal(Some(first_page))?),
            None => None,
        };
        reconcile_rollouts(&mut backend, RolloutSelection::All, journal)
    });
    remote.refs = backend.remote.refs.clone();
    action_log.append(std::mem::take(&mut backend.action_log));
    Ok(DeliveryView::from_backend(&backend, result?))
}

/// Returns the newest commit whose provider scripts may run without a gate.
pub fn find_deployed_commit(context: &Context, refs: &RefSnapshot) -> Result<Oid> {
    let remote = RemoteState::from_refs(refs.clone());
    let mut backend = RemoteBackend::new(context, remote, JournalDepth::Current);
    let journal = backend.read_journal()?;
    let state = derive_actual_state(&backend.read_record()?, &journal);
    let commit = find_trusted_commit(&backend, &state, &RolloutTarget::Deploy)?;
    context.store.refs.fetch_commit(&commit)?;
    Ok(commit)
}
