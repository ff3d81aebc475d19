//! The actual state as a command reports it, for the repository, a Task or a SubTask.

use super::backend::RemoteBackend;
use super::configuration::{has_task_flags, is_deploy_configured, is_release_configured};
use super::journal::JournalDepth;
use super::reconciler::{Backend, StopRequest};
use super::record::{is_backed_up, is_delivery_in_use, read_stored_record, save_backup};
use super::stop::{has_saved_stops, list_saved_stops, warn_of_saved_stops};
use super::subtasks::{
    contains_subtask, find_waiting_release, is_awaiting_release, is_in_finished_release,
    list_released_ids, list_waiting_releases,
};
use super::text::{LocalErrors, format_hold_reason, format_sent_stop, list_stop_delays};
use crate::context::Context;
use crate::github::JournalPages;
use crate::messages::{self, Message, Result};
use crate::model::TaskId;
use crate::model::delivery::{
    DeliveryRecord, DeliveryState, HoldReason, Rollout, RolloutStep, RolloutTarget,
};
use crate::model::records::Subtask;
use crate::query::remote_state::RemoteState;
use crate::rules::rollout::{
    RolloutPrerequisite, RolloutProgress, compute_release_exposure, derive_actual_state,
    get_delivery_state,
};

/// Bounds a result in a repository where many Tasks await release.
const MAX_LISTED_WAITING_RELEASES: usize = 20;

pub struct RolloutStatus {
    pub target: RolloutTarget,
    pub state: DeliveryState,
    /// The most that may have traffic or users. `None` if that is unknown or there is no rollout.
    pub percent: Option<u8>,
    /// The rollout that `state` is derived from, if there is one.
    pub rollout: Option<Rollout>,
    pub reasons: Vec<String>,
    pub error: Option<String>,
    pub prerequisite: Option<RolloutPrerequisite>,
}

impl RolloutStatus {
    pub fn to_progress(&self) -> RolloutProgress {
        RolloutProgress {
            target: self.target.clone(),
            state: self.state,
            prerequisite: self.prerequisite,
        }
    }

    /// Marks a deploy that was rolled back while its commit is still trunk's tip.
    pub fn mark_if_unfixed(mut self, remote: &RemoteState) -> Self {
        let trunk_tip = remote.refs.require_trunk_tip().ok();
        let is_tip = self
            .rollout
            .as_ref()
            .is_some_and(|it| Some(&it.commit) == trunk_tip);
        if self.state == DeliveryState::RolledBack && is_tip {
            self.prerequisite = Some(RolloutPrerequisite::Fix);
        }
        self
    }
}

/// The default value is that of a repository with no rollouts.
#[derive(Default)]
pub struct DeliveryView {
    state: DeliveryRecord,
    /// `state` is only the last that this clone knew.
    is_unknown: bool,
    local_errors: LocalErrors,
    /// This clone's stops that the journal lacks.
    saved_stops: Vec<StopRequest>,
}

impl DeliveryView {
    /// `first_page` is the result of `prefetch_journal`.
    pub fn load(
        context: &Context,
        remote: &RemoteState,
        first_page: Option<Result<JournalPages>>,
    ) -> Self {
        if !is_delivery_in_use(context, &remote.refs) {
            return Self::default();
        }
        warn_of_saved_stops(context);
        let mut backend = RemoteBackend::new(context, remote.clone(), JournalDepth::Current);
        let journal_result = match first_page.transpose() {
            Ok(first_page) => backend.complete_journal(first_page),
            Err(error) => Err(error),
        };
        let mut view = Self::from_last_known_state(context, remote);
        match (backend.read_record(), journal_result) {
            (Ok(stored), Ok(journal)) => {
                view.state = derive_actual_state(&stored, &journal);
                view.is_unknown = remote.fetch_error.is_some();
                save_backup(context, &backend.with_environments(&view.state));
            }
            // An agent's token may not read Deployments. The record is written before each step, so it never has less.
            (Ok(stored), Err(error))
                if !error.get_error_code().is_transient() && !stored.is_lost =>
            {
                view.is_unknown = remote.fetch_error.is_some();
            }
            (Err(error), _) | (_, Err(error)) => context.add_warning(error),
        }
        view
    }

    /// For polling: makes no request while the record is the one that this clone last verified against the journal.
    pub fn load_if_changed(context: &Context, remote: &RemoteState) -> Self {
        match remote.refs.read_delivery() {
            Ok(record)
                if remote.fetch_error.is_none()
                    && is_backed_up(context, &record)
                    && !has_saved_stops(context) =>
            {
                Self {
                    state: record,
                    ..Self::default()
                }
            }
            _ => Self::load(context, remote, None),
        }
    }

    pub fn from_last_known_state(context: &Context, remote: &RemoteState) -> Self {
        let stored = read_stored_record(context, &remote.refs).unwrap_or_default();
        Self {
            state: stored.record,
            is_unknown: is_delivery_in_use(context, &remote.refs),
            local_errors: LocalErrors::default(),
            saved_stops: list_saved_stops(context),
        }
    }

    pub fn from_backend(backend: &RemoteBackend<'_>, state: DeliveryRecord) -> Self {
        Self {
            state,
            is_unknown: false,
            local_errors: backend.local_errors.clone(),
            saved_stops: Vec::new(),
        }
    }

    /// Returns the status of the repository's latest deploy candidate.
    pub fn get_latest_deploy_status(
        &self,
        context: &Context,
        remote: &RemoteState,
    ) -> RolloutStatus {
        let target = RolloutTarget::Deploy;
        let is_configured = is_deploy_configured(&remote.refs);
        let status = match &self.state.deploy {
            Some(rollout) if is_configured || !rollout.step.is_final() => {
                self.build_rollout_status(context, target, rollout)
            }
            _ if is_configured => build_state_status(target, DeliveryState::Pending),
            _ => return build_state_status(target, DeliveryState::NotConfigured),
        };
        self.mark_if_unknown(context, status.mark_if_unfixed(remote))
    }

    /// Returns the deploy status of `subtasks` as a group: `Production` only if all of them are in production.
    pub fn get_deploy_status(
        &self,
        context: &Context,
        remote: &RemoteState,
        subtasks: &[&Subtask],
    ) -> Result<RolloutStatus> {
        let refs = &remote.refs;
        let latest_status = self.get_latest_deploy_status(context, remote);
        let has_merge = subtasks.iter().any(|it| it.get_merge_commit().is_some());
        let is_unknown = latest_status.state == DeliveryState::Unknown;
        if latest_status.state == DeliveryState::NotConfigured || (is_unknown && has_merge) {
            return Ok(latest_status);
        }
        let candidate = self.state.deploy.as_ref();
        let candidate = candidate.filter(|rollout| rollout.step != RolloutStep::Done);
        let mut state = match subtasks {
            [] => DeliveryState::Pending,
            _ => DeliveryState::Production,
        };
        for subtask in subtasks {
            if contains_subtask(context, refs, self.state.production.as_ref(), subtask)? {
                continue;
            }
            if contains_subtask(context, refs, candidate.map(|it| &it.commit), subtask)?
                || candidate.is_some_and(|rollout| rollout.subtasks.contains(&subtask.id))
            {
                return Ok(latest_status);
            }
            state = DeliveryState::Pending;
        }
        Ok(build_state_status(RolloutTarget::Deploy, state))
    }

    /// Lists the releases that are in progress or halted, and then the first of those that await approval.
    pub fn list_release_statuses(
        &self,
        context: &Context,
        remote: &RemoteState,
    ) -> Result<Vec<RolloutStatus>> {
        let mut waiting = list_waiting_releases(context, remote, &self.state)?;
        waiting.truncate(MAX_LISTED_WAITING_RELEASES);
        let releases = self.state.releases.iter();
        let releases = releases.filter(|(_, rollout)| rollout.step != RolloutStep::Done);
        let mut statuses = Vec::new();
        for (task_id, rollout) in releases.chain(waiting.iter().map(|(id, rollout)| (id, rollout)))
        {
            let target = RolloutTarget::Release(task_id.clone());
            let status = self.build_rollout_status(context, target, rollout);
            let status = self.mark_if_undeployed(context, remote, status)?;
            statuses.push(self.mark_if_unknown(context, status));
        }
        Ok(statuses)
    }

    /// Returns the release status of `subtasks`, which belong to `task_id`, as a group.
    pub fn get_release_status(
        &self,
        context: &Context,
        remote: &RemoteState,
        task_id: &TaskId,
        subtasks: &[&Subtask],
    ) -> Result<RolloutStatus> {
        let refs = &remote.refs;
        let target = RolloutTarget::Release(task_id.clone());
        let latest = self.state.releases.get(task_id);
        let is_active = latest.is_some_and(|rollout| !rollout.step.is_final());
        if !is_release_configured(refs) && !is_active {
            return Ok(build_state_status(target, DeliveryState::NotConfigured));
        }
        let is_released = |it: &&Subtask| it.is_released || is_in_finished_release(&self.state, it);
        let includes_subtask =
            |rollout: &&Rollout| subtasks.iter().any(|it| rollout.subtasks.contains(&it.id));
        let unfinished = latest.filter(|rollout| rollout.step != RolloutStep::Done);
        let waiting = find_waiting_release(context, remote, &self.state, task_id)?;
        let waiting = waiting.as_ref().filter(|_| unfinished.is_none());
        let mut status = match unfinished.or(waiting).filter(includes_subtask) {
            Some(rollout) => self.build_rollout_status(context, target, rollout),
            None if !subtasks.iter().all(is_released) && is_awaiting_release(remote, task_id) => {
                build_state_status(target, DeliveryState::Pending)
            }
            None if subtasks.iter().any(is_released) => {
                build_state_status(target, DeliveryState::Released)
            }
            None => build_state_status(target, DeliveryState::NotRequired),
        };
        if !subtasks.iter().any(|it| it.get_merge_commit().is_some()) {
            return Ok(status);
        }
        // The flag may be on for SubTasks that were released earlier, whatever the latest release has reached.
        if !matches!(
            status.state,
            DeliveryState::Released | DeliveryState::NotRequired
        ) {
            let mut released_ids = list_released_ids(context, refs, &self.state, task_id)?;
            let shares_flag = has_task_flags(refs.get_policy());
            released_ids.retain(|id| shares_flag || subtasks.iter().any(|it| it.id == *id));
            let flag_release = unfinished.filter(|it| shares_flag || includes_subtask(it));
            let exposure = compute_release_exposure(flag_release, &released_ids);
            status.percent = status.percent.max(Some(exposure).filter(|it| *it > 0));
        }
        let status = self.mark_if_undeployed(context, remote, status)?;
        Ok(self.mark_if_unknown(context, status))
    }

    /// Marks a halted release that `gate release` would refuse, because its Task is not in production.
    fn mark_if_undeployed(
        &self,
        context: &Context,
        remote: &RemoteState,
        mut status: RolloutStatus,
    ) -> Result<RolloutStatus> {
        if status.state == DeliveryState::Halted
            && let Some(task_id) = status.target.get_task_id()
            && find_waiting_release(context, remote, &self.state, task_id)?.is_none()
        {
            status.prerequisite = Some(RolloutPrerequisite::Deploy);
        }
        Ok(status)
    }

    pub fn build_rollout_status(
        &self,
        context: &Context,
        target: RolloutTarget,
        rollout: &Rollout,
    ) -> RolloutStatus {
        let mut reasons: Vec<_> = rollout.holds.iter().map(format_hold_reason).collect();
        for (hold, reason) in rollout.holds.iter().zip(&mut reasons) {
            if let HoldReason::BlockingThread { pull_number, .. } = hold
                && let Some(address) = context.get_repository_address()
            {
                let url = format!(
                    "https://{}/{}/{}/pull/{pull_number}",
                    address.host, address.owner, address.name
                );
                *reason = Message::join([reason.clone(), Message::from_text(url)], " ");
            }
        }
        if rollout.step == RolloutStep::Gate && rollout.decision_hint.is_none() {
            reasons.extend(rollout.hold_texts.iter().map(Message::from_text));
        }
        if let Some(time) = rollout
            .busy_until
            .filter(|it| *it > context.get_current_time())
        {
            reasons.push(messages::delivery::format_step_may_be_running(format!(
                "{time:.0}"
            )));
        }
        let lease = self.state.lease.as_ref();
        reasons.extend(list_stop_delays(rollout, lease, context.get_current_time()));
        let errors = self.local_errors.format_errors(&target, rollout);
        RolloutStatus {
            state: get_delivery_state(&target, rollout),
            target,
            percent: Some(rollout.percent),
            rollout: Some(rollout.clone()),
            reasons: reasons
                .iter()
                .map(|reason| context.localize(reason))
                .collect(),
            error: errors.map(|errors| context.localize(&errors)),
            prerequisite: None,
        }
    }

    fn mark_if_unknown(&self, context: &Context, mut status: RolloutStatus) -> RolloutStatus {
        let target = status.target.clone();
        let mut saved_stops = self.saved_stops.iter();
        if saved_stops.any(|request| request.task.as_ref() == target.get_task_id()) {
            status.prerequisite = Some(RolloutPrerequisite::RecordStop);
        }
        let mut reasons = Vec::new();
        if self.is_unknown {
            let commit = status
                .rollout
                .as_ref()
                .map(|it| it.commit.as_short_str().to_owned());
            let percent = status.percent.map(|percent| format!("{percent}%"));
            let production = self.state.production.as_ref();
            let production = production
                .filter(|_| target == RolloutTarget::Deploy)
                .map(|commit| format!("(production {})", commit.as_short_str()));
            let words = [Some(status.state.to_string()), percent, commit, production];
            let last_known = Vec::from_iter(words.into_iter().flatten()).join(" ");
            reasons.push(messages::delivery::format_state_unknown(last_known));
        }
        let sent_stops = self
            .saved_stops
            .iter()
            .filter(|it| it.invalidates_state(&target));
        reasons.extend(sent_stops.map(format_sent_stop));
        if reasons.is_empty() {
            return status;
        }
        RolloutStatus {
            reasons: reasons
                .iter()
                .map(|reason| context.localize(reason))
                .collect(),
            prerequisite: status
                .prerequisite
                .filter(|it| *it == RolloutPrerequisite::RecordStop),
            ..build_state_status(target, DeliveryState::Unknown)
        }
    }
}

fn build_state_status(target: RolloutTarget, state: DeliveryState) -> RolloutStatus {
    let is_complete = matches!(state, DeliveryState::Production | DeliveryState::Released);
    RolloutStatus {
        target,
        state,
        percent: is_complete.then_some(100),
        rollout: None,
        reasons: Vec::new(),
        error: None,
        prerequisite: None,
    }
}
