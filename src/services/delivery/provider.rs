//! One commit's version of the deploy or release provider.

use std::sync::Arc;

use super::configuration::load_committed_policy;
use super::error::DeliveryError;
use crate::context::Context;
use crate::messages::Result;
use crate::model::delivery::{Rollout, RolloutTarget};
use crate::model::ids::WorkflowFileName;
use crate::model::policy::{Policy, PolicyDuration};
use crate::model::records::Subtask;
use crate::model::{Oid, TaskId};
use crate::providers::actions::{ActionsProvider, FailedRunHandling, StepProgress};
use crate::providers::command::ProviderCheckout;
use crate::providers::request::{RolloutRequest, RolloutScope, RolloutSubtask, get_step_action};
use crate::rules::rollout::RolloutSettings;
use crate::store::locks::ProviderPurpose;
use crate::store::{LoadedPolicy, RefSnapshot};

enum ProviderKind {
    Command(String),
    Workflow(WorkflowFileName),
}

/// `source_commit` supplies both its scripts and its settings.
pub struct RolloutProvider {
    target: RolloutTarget,
    source_commit: Oid,
    loaded_policy: Arc<LoadedPolicy>,
    kind: ProviderKind,
    timeout: PolicyDuration,
    pub settings: RolloutSettings,
    /// Set by [`Self::prepare_checkout`] for a command.
    checkout: Option<ProviderCheckout>,
}

impl RolloutProvider {
    pub fn load(context: &Context, target: &RolloutTarget, source_commit: &Oid) -> Result<Self> {
        // A force push may have removed it from trunk.
        if context.store.refs.fetch_commit(source_commit)?
            && let Some(loaded_policy) = load_committed_policy(context, source_commit)?
            && let Some((kind, timeout, settings)) = read_config(&loaded_policy.policy, target)
        {
            return Ok(Self {
                target: target.clone(),
                source_commit: source_commit.clone(),
                loaded_policy,
                kind,
                timeout,
                settings,
                checkout: None,
            });
        }
        Err(DeliveryError::ProviderNotConfigured {
            source_commit: source_commit.clone(),
            table_name: target.get_policy_table_name(),
        }
        .into())
    }

    pub fn is_version(&self, target: &RolloutTarget, source_commit: &Oid) -> bool {
        self.target == *target && self.source_commit == *source_commit
    }

    pub fn prepare_checkout(&mut self, context: &Context) -> Result<()> {
        if self.checkout.is_none() && matches!(self.kind, ProviderKind::Command(_)) {
            let purpose = match self.target {
                RolloutTarget::Deploy => ProviderPurpose::Deploy,
                RolloutTarget::Release(_) => ProviderPurpose::Release,
            };
            self.checkout = Some(ProviderCheckout::create(
                &context.store,
                &context.git,
                &self.loaded_policy.policy,
                purpose,
                &self.source_commit,
            )?);
        }
        Ok(())
    }

    /// Sends `rollout.step`. Replaces `refs` after a fetch.
    pub fn send_step(
        mut self,
        context: &Context,
        refs: &mut RefSnapshot,
        rollout: &Rollout,
    ) -> Result<StepProgress> {
        self.prepare_checkout(context)?;
        let mut progress = StepProgress::Done;
        for request in build_requests(context, refs, &self.target, rollout) {
            match (&self.kind, &self.checkout) {
                (ProviderKind::Command(command), Some(checkout)) => {
                    let runner = &context.runner;
                    if checkout
                        .run_provider(runner, command, self.timeout, &request)?
                        .pending
                    {
                        progress = StepProgress::Running { run_id: None };
                    }
                }
                (ProviderKind::Workflow(workflow_file), _) => {
                    progress =
                        self.run_workflow(context, refs, workflow_file, rollout, &request)?;
                }
                (ProviderKind::Command(_), None) => unreachable!("a command has a checkout"),
            }
        }
        Ok(progress)
    }

    fn run_workflow(
        &self,
        context: &Context,
        refs: &mut RefSnapshot,
        workflow_file: &WorkflowFileName,
        rollout: &Rollout,
        request: &RolloutRequest,
    ) -> Result<StepProgress> {
        if rollout.pending_run.is_none() {
            // An unapproved version of the workflow may have reached trunk since the last fetch.
            *refs = context.fetch_refs(refs)?;
        }
        let provider = ActionsProvider {
            store: &context.store,
            git: &context.git,
            github: context.get_github()?,
            workflow_file,
            source_commit: &self.source_commit,
            trunk_tip: refs.require_trunk_tip()?,
        };
        let failed_run_handling = if rollout.failed_rollback_count > 0 {
            FailedRunHandling::Redispatch
        } else {
            FailedRunHandling::Report
        };
        provider.run_step(request, rollout.pending_run.as_ref(), failed_run_handling)
    }
}

fn read_config(
    policy: &Policy,
    target: &RolloutTarget,
) -> Option<(ProviderKind, PolicyDuration, RolloutSettings)> {
    let (kind, percentages, bake, timeout) = match target {
        RolloutTarget::Deploy => {
            let config = policy.deploy.as_ref()?;
            let kind = match &config.workflow {
                Some(workflow_file) => ProviderKind::Workflow(workflow_file.clone()),
                None => ProviderKind::Command(config.command.clone()?),
            };
            (kind, &config.canary, config.bake, config.timeout)
        }
        RolloutTarget::Release(_) => {
            let config = policy.release.as_ref()?;
            let kind = ProviderKind::Command(config.command.clone());
            (kind, &config.steps, config.bake, config.timeout)
        }
    };
    let settings = RolloutSettings {
        percentages: percentages.clone(),
        bake: bake.to_duration(),
        timeout: timeout.to_duration(),
    };
    Some((kind, timeout, settings))
}

/// Returns one request. A Task whose SubTasks spell its key in several ways may have a flag for each, and gets one
/// request for each.
fn build_requests(
    context: &Context,
    refs: &RefSnapshot,
    target: &RolloutTarget,
    rollout: &Rollout,
) -> Vec<RolloutRequest> {
    let find_record = |id| context.store.archive.find_subtask(refs, id).ok().flatten();
    let records: Vec<_> = rollout.subtasks.iter().map(find_record).collect();
    let scopes = match target {
        RolloutTarget::Deploy => vec![RolloutScope::Deploy {
            production: rollout.production.clone(),
        }],
        RolloutTarget::Release(task_id) => list_spellings(task_id, &records)
            .into_iter()
            .map(|task| RolloutScope::Release { task })
            .collect(),
    };
    let (action, percent) = get_step_action(target, rollout.step);
    // The percentage is zero-padded so that no key is a substring of another.
    let key = format!(
        "{}:{}:{action}:{:03}",
        rollout.commit.as_short_str(),
        rollout.attempt_id,
        percent.unwrap_or_default()
    );
    let subtasks: Vec<_> = std::iter::zip(&rollout.subtasks, records)
        .map(|(id, record)| RolloutSubtask {
            id: id.clone(),
            title: record.map(|record| record.title),
        })
        .collect();
    let build_request = |(index, scope)| RolloutRequest {
        action,
        key: match index {
            0 => key.clone(),
            _ => format!("{key}:{index}"),
        },
        commit: rollout.commit.clone(),
        subtasks: subtasks.clone(),
        percent,
        scope,
    };
    scopes.into_iter().enumerate().map(build_request).collect()
}

fn list_spellings(task_id: &TaskId, records: &[Option<Subtask>]) -> Vec<TaskId> {
    let mut spellings: Vec<TaskId> = Vec::new();
    for record in records.iter().flatten() {
        let is_listed = spellings
            .iter()
            .any(|it| it.as_str() == record.task.as_str());
        if record.task == *task_id && !is_listed {
            spellings.push(record.task.clone());
        }
    }
    if spellings.is_empty() {
        spellings.push(task_id.clone());
    }
    spellings
}
