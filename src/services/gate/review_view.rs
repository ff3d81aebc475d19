//! The review that `gate ready` and `gate approve` decide on, and their result.

use super::error::GateError;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::messages::Result;
use crate::model::action::PerformedAction;
use crate::model::audit_event::{AuditEvent, AuditEventKind};
use crate::model::pull_request::PullRequest;
use crate::model::subtask_state::{LifecycleState, SubtaskState};
use crate::model::worktree_status::WorktreePresence;
use crate::model::{NextAction, Revision, SubtaskId};
use crate::query::remote_state::{FetchOptions, RemoteState, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::{load_subtask_state, require_current_revision};
use crate::rules::blockers::{self, Blocker};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::rules::revision::require_revision;
use crate::rules::state::get_lifecycle_state;
use crate::services::check::preview_guards;
use crate::services::delivery::is_delivery_configured;
use crate::store::RefSnapshot;

pub struct ReviewGateOptions<'a> {
    pub subtask_id: &'a SubtaskId,
    /// The revision that the person has read. `None` accepts the current one.
    pub expected_revision: Option<&'a Revision>,
}

pub struct ReviewGateOutcome {
    /// The state after the decision.
    pub subtask: SubtaskState,
    pub lifecycle_state: LifecycleState,
    /// The revision that was decided on.
    pub revision: Revision,
    /// The GitHub account that decided.
    pub login: String,
    pub actions: Vec<PerformedAction>,
    pub blockers: Vec<Blocker>,
    /// One localized explanation for each of `blockers`.
    pub blocker_reasons: Vec<String>,
    pub next_actions: Vec<NextAction>,
}

/// A review as it was fetched at one moment, by a caller who is verified to be a person.
pub struct ReviewView {
    pub remote: RemoteState,
    pub subtask: SubtaskState,
    /// The caller's GitHub account.
    pub login: String,
    pub revision: Revision,
}

impl ReviewView {
    /// Fails if the review is closed, was read only in part, or is not at `expected_revision`.
    pub fn fetch_review(
        context: &Context,
        known_refs: &RefSnapshot,
        subtask_id: &SubtaskId,
        expected_revision: Option<&Revision>,
    ) -> Result<Self> {
        context.get_github()?;
        let options = FetchOptions {
            should_query_viewer: true,
            include_finished: true,
            ..FetchOptions::new(SubtaskSelection::One(subtask_id.clone()))
        };
        let remote = fetch_remote_state(context, known_refs, &options)?;
        let login = remote.require_human_viewer()?.to_owned();
        let mut subtask = load_subtask_state(context, &remote, subtask_id)?;
        preview_guards(context, &remote.refs, &mut subtask);
        remote.require_complete_pull_request(&subtask.record)?;
        let revision = require_current_revision(&subtask)?.clone();
        if get_lifecycle_state(&subtask) == LifecycleState::Closed {
            return Err(GateError::SubtaskClosed {
                subtask_id: subtask_id.clone(),
            }
            .into());
        }
        if let Some(expected_revision) = expected_revision {
            require_revision(expected_revision, &revision, Some(subtask_id))?;
        }
        Ok(Self {
            remote,
            subtask,
            login,
            revision,
        })
    }

    /// Fetches the review again, and fails unless it is still at `self.revision`.
    pub fn refetch_same_revision(
        &self,
        context: &Context,
        known_refs: &RefSnapshot,
    ) -> Result<Self> {
        Self::fetch_review(
            context,
            known_refs,
            self.get_subtask_id(),
            Some(&self.revision),
        )
    }

    pub fn get_subtask_id(&self) -> &SubtaskId {
        &self.subtask.record.id
    }

    pub fn require_pull_request(&self) -> Result<&PullRequest> {
        Ok(self.remote.require_pull_request(&self.subtask.record)?)
    }

    pub fn is_caller_author(&self) -> bool {
        let author = self
            .subtask
            .pull_request
            .as_ref()
            .and_then(|pull_request| pull_request.author.as_ref());
        author.is_some_and(|author| author.kind == "User" && author.login == self.login)
    }

    /// Marks the pull request ready on GitHub, unless a person already has.
    pub fn mark_ready(&self, context: &Context) -> Result<()> {
        if self.subtask.is_ready {
            return Ok(());
        }
        let github = context.get_github()?;
        let pull_request = self.require_pull_request()?;
        // An agent's account has marked it ready. GitHub records that actor, so a person must repeat
        // the transition from draft.
        if !pull_request.is_draft {
            github.convert_to_draft(pull_request)?;
        }
        github.mark_ready_for_review(pull_request)
    }

    pub fn needs_ready_decision(&self) -> bool {
        !self.subtask.is_ready && self.subtask.record.is_active()
    }

    /// Adds the caller's decision to the audit trail, unless the SubTask is finished.
    pub fn append_decision_event(
        &self,
        context: &Context,
        kind: AuditEventKind,
        detail: String,
    ) -> Result<()> {
        if !self.subtask.record.is_active() {
            return Ok(());
        }
        let Some(change) = self.subtask.get_published_change() else {
            return Ok(());
        };
        let event = AuditEvent::new(kind, &change.head, self.get_subtask_id(), detail)
            .with_login(&self.login);
        context.store.notes.append_event(&event)
    }

    /// `updated_remote` is the state after the decision.
    pub fn into_outcome(
        self,
        context: &Context,
        updated_remote: &RemoteState,
        actions: &ActionLog,
    ) -> Result<ReviewGateOutcome> {
        let mut outcome = ReviewGateOutcome {
            lifecycle_state: get_lifecycle_state(&self.subtask),
            subtask: self.subtask,
            revision: self.revision,
            login: self.login,
            actions: Vec::new(),
            blockers: Vec::new(),
            blocker_reasons: Vec::new(),
            next_actions: Vec::new(),
        };
        outcome.actions = actions.to_actions(context.get_language());
        outcome.update_state(context, updated_remote)?;
        Ok(outcome)
    }
}

impl ReviewGateOutcome {
    /// Derives the state, the blockers and the next actions from `updated_remote`.
    pub(super) fn update_state(
        &mut self,
        context: &Context,
        updated_remote: &RemoteState,
    ) -> Result<()> {
        let subtask = load_subtask_state(context, updated_remote, &self.subtask.record.id)?;
        let blockers = blockers::list_merge_blockers(&subtask);
        let blocker_reasons = blockers
            .iter()
            .map(|&blocker| {
                blockers::explain_blocker(blocker, &subtask, &WorktreePresence::NotInThisClone)
            })
            .map(|reason| context.localize(&reason))
            .collect();
        let next_actions = get_next_actions(&CommandOutcome::ReviewGateDecided {
            state: &subtask,
            is_delivery_configured: is_delivery_configured(&updated_remote.refs),
        });
        self.lifecycle_state = get_lifecycle_state(&subtask);
        self.subtask = subtask;
        self.blockers = blockers;
        self.blocker_reasons = blocker_reasons;
        self.next_actions = next_actions;
        Ok(())
    }
}
