//! `gate deploy`: selects the deploy that a person approves or stops.

use super::error::GateError;
use super::rollout::{GateView, PendingRolloutDecision, SelectedRollout, prepare_rollout_decision};
use crate::context::Context;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::delivery::{GateDecision, RolloutStep, RolloutTarget};
use crate::services::delivery::DeliveryError;
use crate::services::delivery::reconciler::{
    list_hold_reasons, select_deploy_to_approve, select_deploy_to_stop,
};
use crate::store::RefSnapshot;

pub struct DeployGateOptions<'a> {
    pub decision: GateDecision,
    /// The deploy's commit must begin with this, in upper or lower case.
    pub commit_prefix: Option<&'a str>,
}

pub fn prepare_decision(
    context: &Context,
    refs: &RefSnapshot,
    options: &DeployGateOptions,
) -> Result<PendingRolloutDecision> {
    let decision = options.decision;
    let commit_prefix = options.commit_prefix.map(str::to_owned);
    prepare_rollout_decision(context, refs, decision, move |_, view| {
        let selected = match decision {
            GateDecision::Approve => select_approval(view)?,
            GateDecision::Stop => select_stop(view, commit_prefix.as_deref())?,
        };
        let production = view.observation.state.production.as_ref();
        match &commit_prefix {
            Some(prefix)
                if decision == GateDecision::Stop
                    && !has_prefix(&selected.rollout.commit, prefix)
                    && let Some(production) = production.filter(|it| has_prefix(it, prefix))
                    && selected.rollout.may_have_traffic() =>
            {
                Err(DeliveryError::CanaryBlocksRollback {
                    canary: selected.rollout.commit.clone(),
                    production: production.clone(),
                }
                .into())
            }
            Some(prefix) if !has_prefix(&selected.rollout.commit, prefix) => {
                Err(GateError::CandidateMismatch {
                    candidate_commit: selected.rollout.commit,
                    expected_prefix: prefix.clone(),
                }
                .into())
            }
            _ => Ok(selected),
        }
    })
}

fn select_approval(view: &GateView<'_>) -> Result<SelectedRollout> {
    let decision = GateDecision::Approve;
    let target = RolloutTarget::Deploy;
    let state = &view.observation.state;
    view.backend
        .remote
        .refs
        .get_loaded_policy()
        .require_valid()?;
    let rollout = select_deploy_to_approve(&view.backend, &view.observation)?
        .ok_or(GateError::NoMatchingRollout { decision })?;
    let reasons = list_hold_reasons(&view.backend, state, &target, &rollout)?;
    let is_planned = state
        .deploy
        .as_ref()
        .is_some_and(|it| it.is_same_attempt(&rollout));
    if is_planned && reasons.is_empty() {
        return Err(GateError::NoMatchingRollout { decision }.into());
    }
    Ok(SelectedRollout {
        reasons,
        ..SelectedRollout::new(target, rollout)
    })
}

fn select_stop(view: &GateView<'_>, commit_prefix: Option<&str>) -> Result<SelectedRollout> {
    let state = &view.observation.state;
    let is_named = |commit: &Oid| commit_prefix.is_some_and(|prefix| has_prefix(commit, prefix));
    let Some(mut rollout) = select_deploy_to_stop(state, is_named) else {
        return Err(match state.production.clone() {
            Some(commit) => DeliveryError::OnlyProductionToStop { commit }.into(),
            None => GateError::NoMatchingRollout {
                decision: GateDecision::Stop,
            }
            .into(),
        });
    };
    // The last known state may have been written by an earlier version, which stored no rollback target.
    if view.login.is_none() && rollout.source.is_none() && rollout.production.is_none() {
        if rollout.step == RolloutStep::Done || state.production.as_ref() == Some(&rollout.commit) {
            return Err(DeliveryError::RollbackTargetUnknown.into());
        }
        rollout.production = state.production.clone();
    }
    Ok(SelectedRollout::new(RolloutTarget::Deploy, rollout))
}

fn has_prefix(commit: &Oid, prefix: &str) -> bool {
    commit.as_str().starts_with(&prefix.to_ascii_lowercase())
}
