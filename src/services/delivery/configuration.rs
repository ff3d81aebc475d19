//! What trunk's policy, and its history, configure for delivery.

use std::sync::Arc;

use crate::context::Context;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::delivery::RolloutTarget;
use crate::model::policy::{FlagScope, POLICY_FILE, Policy, PolicySource};
use crate::store::{LoadedPolicy, RefSnapshot};

/// The largest value that git accepts for `--max-count`.
const UNLIMITED_COMMIT_COUNT: usize = i32::MAX as usize;

/// Providers run from trunk, so a policy from any other source configures no delivery.
fn find_trunk_policy(refs: &RefSnapshot) -> Option<&Policy> {
    (refs.get_loaded_policy().source == PolicySource::Trunk).then(|| refs.get_policy())
}

pub fn is_deploy_configured(refs: &RefSnapshot) -> bool {
    find_trunk_policy(refs).is_some_and(|policy| policy.deploy.is_some())
}

pub fn is_release_configured(refs: &RefSnapshot) -> bool {
    find_trunk_policy(refs).is_some_and(|policy| policy.release.is_some())
}

pub fn is_delivery_configured(refs: &RefSnapshot) -> bool {
    is_deploy_configured(refs) || is_release_configured(refs)
}

/// Whether one flag covers all the SubTasks of a Task.
pub fn has_task_flags(policy: &Policy) -> bool {
    let config = policy.release.as_ref();
    config.is_some_and(|config| config.flag_scope == FlagScope::Task)
}

/// Returns the policy that `commit` holds, if it is valid.
pub fn load_committed_policy(context: &Context, commit: &Oid) -> Result<Option<Arc<LoadedPolicy>>> {
    let loaded_policy = context.store.policies.load_policy(commit)?;
    // For a commit without a policy file, `load_policy` returns the main checkout's, which nobody has reviewed.
    let is_valid = loaded_policy.source == PolicySource::Trunk && loaded_policy.error.is_none();
    Ok(is_valid.then_some(loaded_policy))
}

/// Lists the commits in the history of `head` that changed the policy, newest first.
fn list_policy_commits(context: &Context, head: &Oid) -> Result<Vec<Oid>> {
    context
        .git
        .list_commits_changing_path(head, POLICY_FILE, UNLIMITED_COMMIT_COUNT)
}

fn has_provider(context: &Context, commit: &Oid, target: &RolloutTarget) -> Result<bool> {
    let loaded_policy = load_committed_policy(context, commit)?;
    Ok(loaded_policy.is_some_and(|loaded| match target {
        RolloutTarget::Deploy => loaded.policy.deploy.is_some(),
        RolloutTarget::Release(_) => loaded.policy.release.is_some(),
    }))
}

/// Returns the first commit that added `[deploy]` to trunk, which counts as production until the first deploy.
///
/// With the latest such commit, removing and re-adding the table would mark every earlier commit as deployed.
pub fn find_baseline_commit(context: &Context, trunk_tip: &Oid) -> Result<Oid> {
    for commit in list_policy_commits(context, trunk_tip)?.into_iter().rev() {
        if has_provider(context, &commit, &RolloutTarget::Deploy)? {
            return Ok(commit);
        }
    }
    Ok(trunk_tip.clone())
}

/// Returns `head`, or else the newest policy commit in its history, whose policy has a provider for `target`.
pub fn find_configured_commit(
    context: &Context,
    target: &RolloutTarget,
    head: &Oid,
) -> Result<Option<Oid>> {
    if has_provider(context, head, target)? {
        return Ok(Some(head.clone()));
    }
    for commit in list_policy_commits(context, head)? {
        if has_provider(context, &commit, target)? {
            return Ok(Some(commit));
        }
    }
    Ok(None)
}

/// Lists every `[deploy] environment` in the history of `trunk_tip`.
pub fn list_past_environments(context: &Context, trunk_tip: &Oid) -> Result<Vec<String>> {
    let mut environments = Vec::new();
    for commit in list_policy_commits(context, trunk_tip)? {
        if let Some(loaded_policy) = load_committed_policy(context, &commit)?
            && let Some(config) = &loaded_policy.policy.deploy
        {
            environments.push(config.environment.clone());
        }
    }
    Ok(environments)
}
