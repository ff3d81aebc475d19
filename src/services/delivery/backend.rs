//! The reconciler's [`Backend`] on git, GitHub and the policy's providers.

use std::collections::HashSet;
use std::time::Duration;

use jiff::Timestamp;

use super::configuration::{self, is_deploy_configured, load_committed_policy};
use super::inspection;
use super::journal::{JournalDepth, read_journal_pages};
use super::provider::RolloutProvider;
use super::reconciler::{Backend, CandidateInspection, ProviderReply, Trunk};
use super::record::{build_transaction, read_stored_record, save_backup};
use super::text::{LocalErrors, format_rollout_summary, get_audit_subject};
use crate::context::action_log::ActionLog;
use crate::context::{Context, lease};
use crate::github::{JournalPages, RELEASE_ENVIRONMENT};
use crate::messages::{Error, Result};
use crate::model::action::ActionKind;
use crate::model::attempt::Attempt;
use crate::model::audit_event::{AuditEvent, AuditEventKind};
use crate::model::delivery::journal::{Journal, JournalEvent, JournalPayload};
use crate::model::delivery::{
    DeliveryRecord, Failure, HoldReason, Rollout, RolloutStep, RolloutTarget,
};
use crate::model::records::Lease;
use crate::model::{ErrorCode, Oid, SubtaskId, text};
use crate::providers::actions::StepProgress;
use crate::providers::to_stored_failure;
use crate::query::remote_state::RemoteState;
use crate::rules::rollout::{PostedDecision, RolloutSettings, StoredRecord};

pub struct RemoteBackend<'a> {
    context: &'a Context,
    /// Its `refs` are replaced after each fetch or push.
    pub remote: RemoteState,
    pub action_log: ActionLog,
    pub(super) local_errors: LocalErrors,
    journal_depth: JournalDepth,
    journal_pages: Option<JournalPages>,
    /// The attempts whose deployments this process has created, and their ids.
    created_deployments: Vec<(Rollout, u64)>,
    prepared_provider: Option<RolloutProvider>,
}

impl<'a> RemoteBackend<'a> {
    pub fn new(context: &'a Context, remote: RemoteState, journal_depth: JournalDepth) -> Self {
        Self {
            context,
            remote,
            action_log: ActionLog::default(),
            local_errors: LocalErrors::default(),
            journal_depth,
            journal_pages: None,
            created_deployments: Vec::new(),
            prepared_provider: None,
        }
    }

    pub(super) fn complete_journal(&mut self, first_page: Option<JournalPages>) -> Result<Journal> {
        let refs = &self.remote.refs;
        let pages = read_journal_pages(self.context, refs, self.journal_depth, first_page)?;
        Ok(self.journal_pages.insert(pages).to_journal())
    }

    /// Adds the environments that the journal was read under.
    pub(super) fn with_environments(&self, state: &DeliveryRecord) -> DeliveryRecord {
        let mut state = state.clone();
        if let Some(pages) = &self.journal_pages {
            state.environments = pages.deploy_environments.clone();
        }
        state
    }

    /// A force push may have left `commit` on no branch.
    fn fetch_commit(&self, commit: &Oid) -> Result<()> {
        self.context.store.refs.fetch_commit(commit).map(drop)
    }

    fn find_or_create_deployment(
        &mut self,
        rollout: &Rollout,
        payload: &JournalPayload,
    ) -> Result<u64> {
        let mut created = self.created_deployments.iter();
        let created_id = created
            .find(|(it, _)| it.is_same_attempt(rollout))
            .map(|it| it.1);
        let pages = self.journal_pages.as_ref();
        if let Some(id) = created_id.or_else(|| pages?.find_deployment_id(rollout)) {
            return Ok(id);
        }
        let source = payload.source.as_ref().unwrap_or(&rollout.commit);
        let loaded_policy = load_committed_policy(self.context, source)?;
        let deploy_config = loaded_policy
            .as_ref()
            .and_then(|it| it.policy.deploy.as_ref());
        let environment = match deploy_config {
            Some(config) if payload.task.is_none() => config.environment.as_str(),
            _ => RELEASE_ENVIRONMENT,
        };
        let github = self.context.get_github()?;
        let id = github.create_deployment(rollout, environment, payload)?;
        self.created_deployments.push((rollout.clone(), id));
        Ok(id)
    }

    fn append_audit_event(&self, target: &RolloutTarget, rollout: &Rollout) -> Result<()> {
        let event_kind = match (target, rollout.step) {
            (RolloutTarget::Deploy, RolloutStep::Done) => AuditEventKind::Deployed,
            (RolloutTarget::Deploy, RolloutStep::RolledBack) => AuditEventKind::RolledBack,
            (RolloutTarget::Release(_), RolloutStep::Done) => AuditEventKind::Released,
            (RolloutTarget::Release(_), RolloutStep::RolledBack) => AuditEventKind::Halted,
            _ => return Ok(()),
        };
        // The audit trail is shared, so it gets none of the provider's output.
        let errors = LocalErrors::default().format_errors(target, rollout);
        let detail = format!(
            "{} (attempt {}): {}",
            text::join_with_commas(&rollout.subtasks),
            rollout.attempt_id,
            format_rollout_summary(target, rollout, errors).as_english()
        );
        let subject = get_audit_subject(&self.remote.refs, target);
        let event = AuditEvent::new(event_kind, &rollout.commit, subject, detail);
        self.context.store.notes.append_event(&event)
    }
}

fn format_subject(target: &RolloutTarget, rollout: &Rollout) -> String {
    match target {
        RolloutTarget::Deploy => rollout.commit.as_short_str().to_owned(),
        RolloutTarget::Release(task_id) => task_id.to_string(),
    }
}

impl Backend for RemoteBackend<'_> {
    fn get_time(&self) -> Timestamp {
        self.context.get_current_time()
    }

    fn get_time_upper_bound(&self) -> Timestamp {
        match self.context.get_github() {
            Ok(github) => github.clock.get_time_upper_bound(),
            Err(_) => self.get_time(),
        }
    }

    fn get_trunk(&self) -> Result<Trunk> {
        let refs = &self.remote.refs;
        Ok(Trunk {
            tip: refs.require_trunk_tip()?.clone(),
            is_policy_valid: refs.get_loaded_policy().error.is_none(),
            is_deploy_configured: is_deploy_configured(refs),
            ci_timeout: refs.get_policy().ci.timeout.to_duration(),
        })
    }

    fn is_ancestor(&self, ancestor: &Oid, descendant: &Oid) -> Result<bool> {
        if self.context.git.is_ancestor(ancestor, descendant)? {
            return Ok(true);
        }
        self.fetch_commit(descendant)?;
        self.context.git.is_ancestor(ancestor, descendant)
    }

    fn find_baseline_commit(&self) -> Result<Oid> {
        configuration::find_baseline_commit(self.context, self.remote.refs.require_trunk_tip()?)
    }

    fn list_new_subtasks(&self, commit: &Oid, trusted_commit: &Oid) -> Result<Vec<SubtaskId>> {
        let refs = &self.remote.refs;
        self.fetch_commit(trusted_commit)?;
        let commits = self
            .context
            .git
            .list_first_parent_commits(commit, trusted_commit)?;
        let mut unmatched_commits: HashSet<_> = commits.iter().map(|entry| &entry.oid).collect();
        let mut subtask_ids = Vec::new();
        for subtask in refs.list_subtasks() {
            if subtask
                .get_merge_commit()
                .is_some_and(|it| unmatched_commits.remove(it))
            {
                subtask_ids.push(subtask.id.clone());
            }
        }
        // A SubTask that was in production before a rollback has been archived.
        let archived = self
            .context
            .store
            .archive
            .list_merged_as(refs, &unmatched_commits)?;
        subtask_ids.extend(archived.into_iter().map(|subtask| subtask.id));
        subtask_ids.sort();
        Ok(subtask_ids)
    }

    fn find_configured_commit(&self, target: &RolloutTarget, head: &Oid) -> Result<Option<Oid>> {
        self.fetch_commit(head)?;
        configuration::find_configured_commit(self.context, target, head)
    }

    fn load_settings(&self, target: &RolloutTarget, source: &Oid) -> Result<RolloutSettings> {
        Ok(RolloutProvider::load(self.context, target, source)?.settings)
    }

    fn inspect_candidate(&self, inspection: &CandidateInspection<'_>) -> Result<Vec<HoldReason>> {
        self.fetch_commit(inspection.trusted_commit)?;
        inspection::inspect_candidate(self.context, &self.remote, inspection)
    }

    fn list_decisions(&self, commit: &Oid, trusted_commit: &Oid) -> Result<Vec<PostedDecision>> {
        self.fetch_commit(trusted_commit)?;
        inspection::list_decisions(self.context, &self.remote.refs, commit, trusted_commit)
    }

    fn read_record(&self) -> Result<StoredRecord> {
        read_stored_record(self.context, &self.remote.refs)
    }

    fn has_unsaved_changes(&self, state: &DeliveryRecord) -> Result<bool> {
        let state = self.with_environments(state);
        Ok(!build_transaction(self.context, &self.remote.refs, &state)?.is_empty())
    }

    fn save_record(&mut self, state: &DeliveryRecord) -> Result<bool> {
        let context = self.context;
        let state = self.with_environments(state);
        let transaction = build_transaction(context, &self.remote.refs, &state)?;
        if !transaction.is_empty() {
            match context.commit_transaction(transaction)? {
                Attempt::Done(refs) => self.remote.refs = refs,
                Attempt::Retry(_) => {
                    self.remote.refs = context.fetch_refs(&self.remote.refs)?;
                    return Ok(false);
                }
            }
        }
        save_backup(context, &state);
        Ok(true)
    }

    fn create_lease(&self, work_duration: Duration) -> Result<Lease> {
        lease::create_lease(self.context, work_duration)
    }

    fn is_held_by_other_runner(&self, lease: Option<&Lease>) -> bool {
        lease::is_held_by_other_clone(self.context, lease)
    }

    fn covers_duration(&self, lease: &Lease, work_duration: Duration) -> bool {
        lease::covers_duration(self.context, lease, work_duration)
    }

    fn read_journal(&mut self) -> Result<Journal> {
        self.complete_journal(None)
    }

    fn append_event(
        &mut self,
        rollout: &Rollout,
        payload: &JournalPayload,
        event: JournalEvent,
    ) -> Result<()> {
        let deployment_id = self.find_or_create_deployment(rollout, payload)?;
        let github = self.context.get_github()?;
        github.create_deployment_status(deployment_id, event)
    }

    fn prepare_provider(&mut self, target: &RolloutTarget, source: &Oid) -> Result<()> {
        // The previous checkout holds the lock that the next one needs.
        self.prepared_provider = None;
        let mut provider = RolloutProvider::load(self.context, target, source)?;
        provider.prepare_checkout(self.context)?;
        self.prepared_provider = Some(provider);
        Ok(())
    }

    fn call_provider(
        &mut self,
        target: &RolloutTarget,
        source: &Oid,
        rollout: &Rollout,
    ) -> Result<ProviderReply> {
        let provider = match self
            .prepared_provider
            .take()
            .filter(|it| it.is_version(target, source))
        {
            Some(provider) => provider,
            None => RolloutProvider::load(self.context, target, source)?,
        };
        match provider.send_step(self.context, &mut self.remote.refs, rollout) {
            Ok(StepProgress::Done) => Ok(ProviderReply::Done),
            Ok(StepProgress::Running { run_id }) => Ok(ProviderReply::Running { run_id }),
            Err(error) if error.has_code(ErrorCode::ProviderFailed) => {
                let failure = to_stored_failure(&error);
                self.local_errors
                    .add_error(target, &failure, error.get_message());
                Ok(ProviderReply::Failed(failure))
            }
            Err(error) => Err(error),
        }
    }

    fn report_step(&mut self, target: &RolloutTarget, rollout: &Rollout) -> Result<()> {
        let action_kind = match target {
            RolloutTarget::Deploy => ActionKind::Deploy,
            RolloutTarget::Release(_) => ActionKind::Release,
        };
        let errors = self.local_errors.format_errors(target, rollout);
        let summary = format_rollout_summary(target, rollout, errors);
        let subject = format_subject(target, rollout);
        self.action_log
            .record_action(action_kind, subject, Some(summary));
        self.append_audit_event(target, rollout)
    }

    fn report_error(
        &mut self,
        target: &RolloutTarget,
        rollout: &Rollout,
        error: Error,
    ) -> Result<Failure> {
        let failure = to_stored_failure(&error);
        self.local_errors
            .add_error(target, &failure, error.get_message());
        let subject = format_subject(target, rollout);
        self.action_log
            .record_nonfatal_error::<()>(subject, Err(error))?;
        Ok(failure)
    }
}
