//! Selects the tracker, and the commit whose version of its command may run.

use crate::context::Context;
use crate::messages::Result;
use crate::model::policy::Policy;
use crate::model::{Oid, TaskId};
use crate::providers::command::ProviderCheckout;
use crate::providers::tracker::{CommandTracker, IssueTracker, Tracker};
use crate::services::delivery::{find_deployed_commit, is_deploy_configured};
use crate::store::RefSnapshot;
use crate::store::locks::ProviderPurpose;

/// Whether the policy has a tracker command, or `task_id` names a GitHub issue.
pub fn is_task_tracked(context: &Context, policy: &Policy, task_id: &TaskId) -> bool {
    policy.tracker.is_some()
        || (task_id.get_issue_number().is_some() && context.get_repository_address().is_some())
}

pub fn open_tracker<'a>(context: &'a Context, refs: &'a RefSnapshot) -> Result<Tracker<'a>> {
    let policy = refs.get_policy();
    let Some(config) = &policy.tracker else {
        let github = context.get_github()?;
        return Ok(Tracker::Issues(IssueTracker { github }));
    };
    let source_commit = select_source_commit(context, refs, &config.command)?;
    let checkout = ProviderCheckout::create(
        &context.store,
        &context.git,
        policy,
        ProviderPurpose::Task,
        &source_commit,
    )?;
    Ok(Tracker::Command(CommandTracker {
        checkout,
        config,
        runner: &context.runner,
    }))
}

/// Returns trunk's tip, unless `tracker_command` shares a file with the deploy or release command. A new version of
/// such a file must pass the deploy gate before it runs.
fn select_source_commit(
    context: &Context,
    refs: &RefSnapshot,
    tracker_command: &str,
) -> Result<Oid> {
    let policy = refs.get_policy();
    let trunk_tip = refs.require_trunk_tip()?;
    let deploy_config = match &policy.deploy {
        Some(config) if is_deploy_configured(refs) => config,
        _ => return Ok(trunk_tip.clone()),
    };
    let tracker_words = split_command(tracker_command);
    let release_command = policy
        .release
        .as_ref()
        .map(|config| config.command.as_str());
    let gated_commands = [deploy_config.command.as_deref(), release_command];
    for word in gated_commands.into_iter().flatten().flat_map(split_command) {
        if tracker_words.contains(&word)
            && context
                .git
                .resolve_revision(&format!("{trunk_tip}:{word}"))?
                .is_some()
        {
            return find_deployed_commit(context, refs);
        }
    }
    Ok(trunk_tip.clone())
}

/// Splits `command` into shell words without any leading `./`, so that equal paths compare equal.
fn split_command(command: &str) -> Vec<String> {
    let words = shlex::split(command).unwrap_or_default();
    words
        .iter()
        .map(|word| word.trim_start_matches("./").to_owned())
        .collect()
}
