//! The actual state: what may have traffic, from the journal and the shared record.
//!
//! The journal decides. The record, which may be lost, out of date or forged, adds attempts that have not begun, the
//! details of a step, and stops.

use std::collections::BTreeSet;
use std::time::Duration;

use jiff::Timestamp;

use crate::model::delivery::journal::{Journal, JournalEntry, JournalEvent};
use crate::model::delivery::{
    DeliveryRecord, FailureCause, GateDecision, Rollout, RolloutStep, RolloutTarget,
};
use crate::model::{Oid, TaskId};

/// The default `[deploy] timeout`, for entries that state none.
const DEFAULT_TIMEOUT_SECONDS: u32 = 15 * 60;
/// Covers the time between an event and the start of its provider.
const PROVIDER_START_MARGIN: Duration = Duration::from_secs(90);

#[derive(Clone, Debug, Default)]
pub struct StoredRecord {
    pub record: DeliveryRecord,
    /// The remote has no readable record, so `record` is empty or this clone's last copy, and shows no lease.
    pub is_lost: bool,
}

/// Finished releases are included, as `Done`.
pub fn derive_actual_state(stored: &StoredRecord, journal: &Journal) -> DeliveryRecord {
    let mut state = stored.record.clone();
    derive_deploy(stored, journal, &mut state);
    let journal_tasks = journal.entries.iter().flat_map(|entry| &entry.payload.task);
    let mut task_ids: BTreeSet<&TaskId> = stored.record.releases.keys().collect();
    task_ids.extend(journal_tasks);
    state.releases = task_ids
        .into_iter()
        .filter_map(|task_id| Some((task_id.clone(), derive_release(stored, journal, task_id)?)))
        .collect();
    state
}

/// Names the state of the journal apart from `rollout` itself. Any other attempt that begins, is rejected or is rolled
/// back changes it. So a plan or an approval that names its basis cannot be used twice, or after a rollback.
pub fn compute_basis(journal: &Journal, target: &RolloutTarget, rollout: &Rollout) -> String {
    let other_entries: Vec<_> = journal
        .list_entries(target)
        .filter(|entry| !entry.is_attempt(rollout))
        .collect();
    let latest_entry = other_entries.first();
    let production_entry = other_entries.iter().find(|entry| {
        let progress = EntryProgress::from_entry(entry);
        *target == RolloutTarget::Deploy && progress.is_finished && !progress.is_stopped
    });
    let attempt_ids = [latest_entry, production_entry]
        .map(|entry| entry.map_or("none", |entry| entry.attempt_id.as_str()));
    attempt_ids.join(":")
}

/// Returns `rollout` on its way to no traffic: it is rolled back if it may have any, and rejected otherwise.
pub fn stop_rollout(rollout: &Rollout) -> Rollout {
    if !rollout.may_have_traffic() {
        return Rollout {
            decision_hint: Some(GateDecision::Stop),
            ..rollout.clone()
        };
    }
    let stopped = match rollout.step {
        RolloutStep::Rollback => rollout.clone(),
        _ => rollout.with_step(RolloutStep::Rollback),
    };
    Rollout {
        decision_hint: None,
        ..stopped
    }
}

/// What the events of one entry show together.
struct EntryProgress {
    percent: u8,
    /// When the provider confirmed `percent`.
    confirmed_at: Option<Timestamp>,
    /// When the provider was asked for `percent`, if that request may still be running.
    unanswered_at: Option<Timestamp>,
    is_finished: bool,
    is_stopped: bool,
    is_reverted: bool,
}

impl EntryProgress {
    fn from_entry(entry: &JournalEntry) -> Self {
        let events = || entry.events.iter().map(|(event, _)| *event);
        let find_time = |expected_event| {
            let matches = entry.events.iter();
            matches
                .filter(|(event, _)| *event == expected_event)
                .map(|(_, time)| *time)
                .max()
        };
        let percent = events().map(JournalEvent::get_percent).max().unwrap_or(0);
        let confirmed_at = find_time(JournalEvent::Shifted(percent));
        let is_finished = find_time(JournalEvent::Finished).is_some();
        let is_answered = confirmed_at.is_some()
            || is_finished
            || find_time(JournalEvent::RollingBack(percent)).is_some();
        Self {
            percent,
            confirmed_at,
            unanswered_at: find_time(JournalEvent::Shifting(percent)).filter(|_| !is_answered),
            is_finished,
            is_stopped: events().any(|event| event.is_stop()),
            // A shift that raced with the rollback has a higher percentage, and needs another.
            is_reverted: find_time(JournalEvent::Reverted(percent)).is_some(),
        }
    }
}

/// Returns the attempt of `entry`. `recorded` is used if it is the same attempt.
fn merge_entry(entry: &JournalEntry, recorded: Option<&Rollout>, is_record_lost: bool) -> Rollout {
    let progress = EntryProgress::from_entry(entry);
    let recorded = recorded.filter(|rollout| entry.is_attempt(rollout));
    let mut rollout = recorded.cloned().unwrap_or_else(|| Rollout {
        attempt_id: entry.attempt_id.clone(),
        ..Rollout::new(entry.commit.clone(), Vec::new(), RolloutStep::Gate)
    });
    rollout.add_subtasks(entry.payload.subtasks.clone());
    rollout.source = Some(
        entry
            .payload
            .source
            .as_ref()
            .unwrap_or(&entry.commit)
            .clone(),
    );
    if progress.is_reverted {
        let step = match progress.percent {
            0 => RolloutStep::Rejected,
            _ => RolloutStep::RolledBack,
        };
        return Rollout {
            percent: 0,
            decision_hint: None,
            busy_until: None,
            ..rollout.with_step(step)
        };
    }

    // A record that knows of the request also holds its lease.
    let is_lease_lost = is_record_lost || rollout.percent < progress.percent;
    match progress.unanswered_at {
        Some(requested_at) if is_lease_lost => {
            let timeout_seconds = entry
                .payload
                .timeout_seconds
                .unwrap_or(DEFAULT_TIMEOUT_SECONDS);
            let timeout = Duration::from_secs(timeout_seconds.into());
            rollout.busy_until = Some(requested_at + timeout + PROVIDER_START_MARGIN);
        }
        Some(_) => {}
        None => rollout.busy_until = None,
    }
    rollout.percent = rollout.percent.max(progress.percent);
    if rollout.step.has_failed() {
        return stop_rollout(&rollout.with_step(RolloutStep::Gate));
    }
    if progress.is_stopped || rollout.is_stopping() {
        return stop_rollout(&rollout);
    }
    rollout.decision_hint = rollout.decision_hint.filter(|_| !progress.is_finished);
    advance_to_journal(rollout, entry, &progress)
}

/// The record may be ahead of the journal, since a verification that passes has no event.
fn advance_to_journal(rollout: Rollout, entry: &JournalEntry, progress: &EntryProgress) -> Rollout {
    if progress.is_finished {
        return rollout.with_step(RolloutStep::Done);
    }
    let journal_step = match progress.confirmed_at {
        Some(_) => RolloutStep::Verify(progress.percent),
        None => RolloutStep::ShiftTraffic(progress.percent),
    };
    let is_record_current = match rollout.step {
        RolloutStep::ShiftTraffic(percent) => {
            percent > progress.percent || rollout.step == journal_step
        }
        RolloutStep::Verify(percent) => percent == progress.percent,
        _ => false,
    };
    if is_record_current {
        return rollout;
    }
    let bake_seconds = u64::from(entry.payload.bake_seconds);
    // GitHub truncates the time of an event to a whole second.
    let bake_end = progress
        .confirmed_at
        .filter(|_| bake_seconds > 0)
        .map(|confirmed_at| confirmed_at + Duration::from_secs(bake_seconds + 1));
    Rollout {
        bake_end,
        ..rollout.with_step(journal_step)
    }
}

/// Returns `recorded` if it is not in the journal, and nothing has happened since it was planned.
fn find_planned_rollout(
    journal: &Journal,
    target: &RolloutTarget,
    recorded: Option<&Rollout>,
) -> Option<Rollout> {
    let recorded = recorded.filter(|rollout| journal.find_entry(target, rollout).is_none())?;
    let basis = compute_basis(journal, target, recorded);
    let is_outdated = recorded.basis.as_ref().is_some_and(|known| *known != basis);
    if is_outdated || recorded.step == RolloutStep::Done {
        return None;
    }
    let mut rollout = Rollout {
        basis: Some(basis),
        source: None,
        ..recorded.clone()
    };
    if let RolloutStep::ShiftTraffic(percent) | RolloutStep::Verify(percent) = rollout.step {
        rollout.percent = rollout.percent.max(percent);
        // Earlier versions journaled no release, but every shift of a deploy.
        if *target == RolloutTarget::Deploy {
            rollout.step = RolloutStep::ShiftTraffic(percent);
        }
    }
    if rollout.is_stopping() {
        return Some(stop_rollout(&rollout));
    }
    Some(rollout)
}

fn derive_deploy(stored: &StoredRecord, journal: &Journal, state: &mut DeliveryRecord) {
    let target = RolloutTarget::Deploy;
    let recorded = stored.record.deploy.as_ref();
    let attempts: Vec<_> = journal
        .list_entries(&target)
        .map(|entry| merge_entry(entry, recorded, stored.is_lost))
        .collect();
    let oldest_entry = journal.list_entries(&target).last();
    let find_production = |attempts: &[Rollout]| -> Option<Oid> {
        match attempts.iter().find(|it| it.step == RolloutStep::Done) {
            Some(attempt) => Some(attempt.commit.clone()),
            None => oldest_entry?.payload.production.clone(),
        }
    };
    // Production has all the traffic that the attempts before it had.
    let production_index = attempts.iter().position(|it| it.step == RolloutStep::Done);
    let recent_attempts = &attempts[..production_index.unwrap_or(attempts.len())];
    state.production = find_production(&attempts);
    state.production_rollout = production_index.map(|index| Rollout {
        production: find_production(&attempts[index + 1..]),
        ..attempts[index].clone()
    });
    state.is_on_hold = recent_attempts
        .iter()
        .any(|attempt| attempt.step.has_failed() || attempt.is_stopping());

    let recorded_attempt = recent_attempts
        .iter()
        .find(|attempt| recorded.is_some_and(|recorded| recorded.is_same_attempt(attempt)));
    let current_attempt = select_unfinished_attempt(recent_attempts)
        .or_else(|| find_planned_rollout(journal, &target, recorded))
        .or_else(|| recorded_attempt.or(recent_attempts.first()).cloned());
    state.deploy = match current_attempt {
        Some(attempt) => Some(Rollout {
            production: state.production.clone(),
            ..attempt
        }),
        None => state.production_rollout.clone(),
    };
}

/// Only the newest attempt may continue, and only if it is the only unfinished one. Otherwise each is stopped in turn.
fn select_unfinished_attempt(attempts: &[Rollout]) -> Option<Rollout> {
    let unfinished: Vec<_> = attempts.iter().filter(|it| !it.step.is_final()).collect();
    let with_traffic = unfinished.iter().find(|it| it.may_have_traffic());
    let attempt = *with_traffic.or(unfinished.first())?;
    if unfinished.len() == 1 && attempt.is_same_attempt(&attempts[0]) {
        return Some(attempt.clone());
    }
    let mut stopped = stop_rollout(attempt);
    if !attempt.is_stopping() {
        stopped.failure = Some(FailureCause::Superseded.into());
    }
    for other in unfinished {
        stopped.percent = stopped.percent.max(other.percent);
        stopped.busy_until = stopped.busy_until.max(other.busy_until);
    }
    Some(stopped)
}

fn derive_release(stored: &StoredRecord, journal: &Journal, task_id: &TaskId) -> Option<Rollout> {
    let target = RolloutTarget::Release(task_id.clone());
    let recorded = stored.record.releases.get(task_id);
    let journaled = journal
        .list_entries(&target)
        .next()
        .map(|entry| merge_entry(entry, recorded, stored.is_lost));
    let is_decided =
        |rollout: &Rollout| rollout.step != RolloutStep::Gate || rollout.decision_hint.is_some();
    // A record with no basis predates every entry.
    let recorded = recorded.filter(|rollout| rollout.basis.is_some() || journaled.is_none());
    let planned = find_planned_rollout(journal, &target, recorded).filter(is_decided);
    match (planned, journaled) {
        (Some(planned), Some(journaled))
            if !journaled.step.is_final() && planned.step != RolloutStep::Rollback =>
        {
            Some(journaled)
        }
        (planned, journaled) => planned.or(journaled),
    }
}
