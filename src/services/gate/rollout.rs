//! What `gate deploy` and `gate release` share: showing, checking and recording a decision on a rollout.

mod prompt;

use super::decision::PendingDecision;
use super::error::GateError;
use super::runner::start_actions_runner;
use crate::context::Context;
use crate::context::retry::retry_on_conflict;
use crate::context::ui::Prompt;
use crate::github::GitHubError;
use crate::messages::{self, Error, Message, Result};
use crate::model::action::PerformedAction;
use crate::model::attempt::Attempt;
use crate::model::audit_event::{AuditEvent, AuditEventKind};
use crate::model::delivery::journal::Journal;
use crate::model::delivery::{GateDecision, HoldReason, Rollout, RolloutTarget};
use crate::model::{NextAction, text};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection, fetch_remote_state};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::rules::rollout::RolloutMarker;
use crate::services::delivery::reconciler::{
    Backend, Observation, StopRequest, find_trusted_commit, observe_rollouts, record_approval,
};
use crate::services::delivery::{
    self, DeliveryError, DeliveryView, JournalDepth, RemoteBackend, RolloutStatus,
};
use crate::store::RefSnapshot;

/// The rollouts at one moment, for a caller at a terminal.
pub struct GateView<'a> {
    pub backend: RemoteBackend<'a>,
    pub observation: Observation,
    /// The caller's GitHub account. `None` if GitHub is unreachable, and the state is the last that this clone knew.
    pub login: Option<String>,
}

impl<'a> GateView<'a> {
    fn fetch(context: &'a Context, known_refs: &RefSnapshot) -> Result<Self> {
        context.get_github()?;
        let options = FetchOptions {
            should_query_viewer: true,
            ..FetchOptions::new(SubtaskSelection::All)
        };
        let remote = fetch_remote_state(context, known_refs, &options)?;
        let login = Some(remote.require_human_viewer()?.to_owned());
        let mut backend = RemoteBackend::new(context, remote, JournalDepth::AllReleases);
        let observation = observe_rollouts(&mut backend)?;
        Ok(Self {
            backend,
            observation,
            login,
        })
    }

    fn from_last_known_state(context: &'a Context) -> Result<Self> {
        let remote = RemoteState::from_refs(context.read_refs()?);
        let backend = RemoteBackend::new(context, remote, JournalDepth::Current);
        let observation = Observation {
            journal: Journal::default(),
            state: backend.read_record()?.record,
        };
        Ok(Self {
            backend,
            observation,
            login: None,
        })
    }
}

#[derive(Clone)]
pub struct SelectedRollout {
    pub target: RolloutTarget,
    pub rollout: Rollout,
    /// What an approval accepts.
    pub reasons: Vec<HoldReason>,
    /// For a release whose flag is on already: its percentage.
    pub min_percent: Option<u8>,
}

impl SelectedRollout {
    pub fn new(target: RolloutTarget, rollout: Rollout) -> Self {
        Self {
            target,
            rollout,
            reasons: Vec::new(),
            min_percent: None,
        }
    }

    fn build_marker(&self, decision: GateDecision, journal: &Journal) -> RolloutMarker {
        let mut marker = RolloutMarker::new(
            decision,
            journal,
            &self.target,
            &self.rollout,
            &self.reasons,
        );
        marker.min_percent = self.min_percent;
        marker
    }
}

type RolloutSelector = dyn Fn(&Context, &GateView<'_>) -> Result<SelectedRollout>;

pub struct PendingRolloutDecision {
    decision: GateDecision,
    select_rollout: Box<RolloutSelector>,
    prompted: SelectedRollout,
    /// The comment that records the decision as it was prompted.
    marker: RolloutMarker,
    remote: RemoteState,
    login: Option<String>,
    prompt: Prompt,
}

pub struct RolloutGateOutcome {
    pub decision: GateDecision,
    /// The GitHub account that decided. Empty if GitHub was unreachable.
    pub login: String,
    /// The status after the decision.
    pub status: RolloutStatus,
    pub actions: Vec<PerformedAction>,
    pub next_actions: Vec<NextAction>,
}

/// An approval calls `select_rollout` again after the prompt.
pub fn prepare_rollout_decision(
    context: &Context,
    refs: &RefSnapshot,
    decision: GateDecision,
    select_rollout: impl Fn(&Context, &GateView<'_>) -> Result<SelectedRollout> + 'static,
) -> Result<PendingRolloutDecision> {
    context.require_terminal()?;
    let (view, prompted) = match GateView::fetch(context, refs) {
        Err(error) if decision == GateDecision::Stop && error.get_error_code().is_transient() => {
            let view = GateView::from_last_known_state(context)?;
            context.add_warning(&error);
            let prompted = select_rollout(context, &view).map_err(|selection_error| {
                // That there is nothing to stop would be a guess.
                match selection_error.downcast_ref() {
                    Some(GateError::NoMatchingRollout { .. }) => {
                        context.add_warning(messages::delivery::format_no_known_rollout());
                        error
                    }
                    _ => selection_error,
                }
            })?;
            (view, prompted)
        }
        view_result => {
            let view = view_result?;
            let prompted = select_rollout(context, &view)?;
            (view, prompted)
        }
    };
    let trusted_commit = match &prompted.rollout.production {
        Some(commit) => commit.clone(),
        None => find_trusted_commit(&view.backend, &Default::default(), &prompted.target)?,
    };
    let subject = prompt::RolloutPrompt {
        decision,
        target: &prompted.target,
        rollout: &prompted.rollout,
        reasons: &prompted.reasons,
        trusted_commit: &trusted_commit,
        is_last_known_state: view.login.is_none(),
    };
    Ok(PendingRolloutDecision {
        decision,
        select_rollout: Box::new(select_rollout),
        prompt: subject.build_prompt(context, &view.backend.remote.refs)?,
        marker: prompted.build_marker(decision, &view.observation.journal),
        prompted,
        remote: view.backend.remote,
        login: view.login,
    })
}

impl PendingDecision for PendingRolloutDecision {
    type Outcome = RolloutGateOutcome;

    fn get_prompt(&self) -> Option<&Prompt> {
        Some(&self.prompt)
    }

    fn submit_decision(self, context: &Context) -> Result<RolloutGateOutcome> {
        let mut backend =
            RemoteBackend::new(context, self.remote.clone(), JournalDepth::AllReleases);
        let status = match self.decision {
            GateDecision::Approve => self.submit_approval(context)?,
            GateDecision::Stop => self.submit_stop(context, &mut backend)?,
        };
        let status = status.mark_if_unfixed(&backend.remote);
        let mut next_actions =
            get_next_actions(&CommandOutcome::RolloutGateDecided(&status.to_progress()));
        if delivery::has_saved_stops(context) {
            next_actions = vec![NextAction::Advance];
        } else {
            start_actions_runner(context, &self.remote.refs);
        }
        if self.decision == GateDecision::Stop {
            require_finished_stop(&status)?;
        }
        Ok(RolloutGateOutcome {
            decision: self.decision,
            login: self.login.unwrap_or_default(),
            status,
            actions: backend.action_log.to_actions(context.get_language()),
            next_actions,
        })
    }
}

impl PendingRolloutDecision {
    /// The rollout is left to a runner: a provider that lacks its credentials on this machine would fail it.
    fn submit_approval(&self, context: &Context) -> Result<RolloutStatus> {
        let (mut view, current) =
            retry_on_conflict(|| self.post_approval_if_unchanged(context).map(Attempt::Done))?;
        self.append_decision_event(context, &current.rollout)?;
        let state = record_approval(&mut view.backend, &current.target, &current.rollout)?
            .ok_or(DeliveryError::RolloutChanged)?;
        let rollout = state
            .get_rollout(&current.target)
            .unwrap_or(&current.rollout);
        Ok(DeliveryView::default().build_rollout_status(context, current.target.clone(), rollout))
    }

    /// Reads the state again, and posts the proof only if it would still be the comment that the prompt described.
    fn post_approval_if_unchanged<'a>(
        &self,
        context: &'a Context,
    ) -> Result<(GateView<'a>, SelectedRollout)> {
        let view = GateView::fetch(context, &context.read_refs()?)?;
        let current = (self.select_rollout)(context, &view)?;
        let marker = current.build_marker(self.decision, &view.observation.journal);
        let was_shown = |reason| self.prompted.reasons.contains(reason);
        let mut lasting_reasons = current.reasons.iter().filter(|it| !it.is_transient());
        if !self.marker.covers_marker(&marker) || !lasting_reasons.all(was_shown) {
            return Err(DeliveryError::RolloutChanged.into());
        }
        let state = &view.observation.state;
        let trusted_commit = find_trusted_commit(&view.backend, state, &current.target)?;
        let decisions = view
            .backend
            .list_decisions(&marker.commit, &trusted_commit)?;
        if decisions
            .last()
            .is_none_or(|posted| posted.marker != self.marker)
        {
            self.post_marker(context).map_err(explain_refused_comment)?;
        }
        Ok((view, current))
    }

    fn submit_stop(
        &self,
        context: &Context,
        backend: &mut RemoteBackend<'_>,
    ) -> Result<RolloutStatus> {
        let SelectedRollout {
            target, rollout, ..
        } = &self.prompted;
        let task_id = target.get_task_id().cloned();
        let request = StopRequest::new(task_id, rollout.clone(), jiff::Timestamp::now());
        if prompt::lacks_rollback_target(target, rollout) {
            context.add_warning(messages::delivery::format_no_rollback_target());
        }
        delivery::save_stop_request(context, &request)?;
        self.append_decision_event(context, rollout)?;
        if self.login.is_some() {
            match self.stop_through_github(context, backend, &request) {
                Err(error) if error.get_error_code().is_transient() => context.add_warning(error),
                result => return result,
            }
        }
        let stopped = delivery::stop_without_api(context, backend, request)?;
        Ok(DeliveryView::default().build_rollout_status(context, target.clone(), &stopped))
    }

    fn stop_through_github(
        &self,
        context: &Context,
        backend: &mut RemoteBackend<'_>,
        request: &StopRequest,
    ) -> Result<RolloutStatus> {
        let target = &self.prompted.target;
        backend.remote.refs = context.fetch_refs(&self.remote.refs)?;
        let Some(state) = delivery::stop_through_github(context, backend, request)? else {
            return Err(GateError::NoMatchingRollout {
                decision: GateDecision::Stop,
            }
            .into());
        };
        // The journal has the stop. The comment only shows who decided, so disabled comments cannot prevent one.
        if let Err(error) = self.post_marker(context) {
            context.add_warning(error);
        }
        let rollout = state
            .get_rollout(target)
            .unwrap_or(&request.rollout)
            .clone();
        let view = DeliveryView::from_backend(backend, state);
        Ok(view.build_rollout_status(context, target.clone(), &rollout))
    }

    fn post_marker(&self, context: &Context) -> Result<()> {
        let body = self.marker.format_comment_body();
        context
            .get_github()?
            .post_commit_comment(&self.marker.commit, &body)
    }

    fn append_decision_event(&self, context: &Context, rollout: &Rollout) -> Result<()> {
        let target = &self.prompted.target;
        let kind = match (target, self.decision) {
            (RolloutTarget::Deploy, GateDecision::Approve) => AuditEventKind::DeployApproved,
            (RolloutTarget::Deploy, GateDecision::Stop) => AuditEventKind::DeployStopped,
            (RolloutTarget::Release(_), GateDecision::Approve) => AuditEventKind::ReleaseApproved,
            (RolloutTarget::Release(_), GateDecision::Stop) => AuditEventKind::ReleaseStopped,
        };
        let subject = delivery::get_audit_subject(&self.remote.refs, target);
        let subtask_ids = text::join_with_commas(&rollout.subtasks);
        let detail = format!("{subtask_ids} (attempt {})", rollout.attempt_id);
        let mut event = AuditEvent::new(kind, &rollout.commit, subject, detail);
        event.login = self.login.clone();
        context.store.notes.append_event(&event)
    }
}

/// A stop succeeds only once the provider has confirmed it.
fn require_finished_stop(status: &RolloutStatus) -> Result<()> {
    let is_unfinished = |rollout: &&Rollout| rollout.is_stopping() && rollout.may_have_traffic();
    let Some(rollout) = status.rollout.as_ref().filter(is_unfinished) else {
        return Ok(());
    };
    let lines = status.error.iter().chain(&status.reasons);
    let mut details: Vec<_> = lines.map(Message::from_text).collect();
    if let Some(time) = rollout.retry_at {
        details.push(messages::delivery::format_stop_retry_time(format!(
            "{time:.0}"
        )));
    } else if status.reasons.is_empty() {
        details.push(messages::delivery::format_stop_continues_in_next_pass());
    }
    Err(DeliveryError::StopUnfinished {
        percent: rollout.percent,
        has_failed: rollout.step_failure.is_some(),
        details: Message::join(details, "\n"),
    }
    .into())
}

/// GitHub answers 403 for a repository whose commit comments are disabled, which would read as a missing login.
fn explain_refused_comment(error: Error) -> Error {
    match error.downcast_ref() {
        Some(GitHubError::Forbidden { .. }) => DeliveryError::CommentRefused {
            reason: error.get_message(),
        }
        .into(),
        _ => error,
    }
}
