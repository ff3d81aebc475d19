//! The repository's settings and the lasting conditions that `sandbox set` switches.

use std::collections::BTreeSet;

use anyhow::{Context, bail};
use clap::ValueEnum;
use serde::{Deserialize, Serialize};

use super::TRUNK;
use super::checks::Outcome;
use super::protection::Protection;

pub const PUBLIC_HOST: &str = "github.com";
/// The value of `lag_ms` under `up --like-github`.
pub const GITHUB_LAG_MS: u64 = 1000;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Settings {
    pub host: String,
    /// Whether the sandbox was created with `up --like-github`.
    pub like_github: bool,
    /// How long a pull request's head and mergeability lag behind a push.
    pub lag_ms: u64,
    pub protection: Protection,
    pub require_conversation_resolution: bool,
    pub require_up_to_date: bool,
    pub require_last_push_approval: bool,
    pub require_signatures: bool,
    pub require_code_scanning: bool,
    pub auto_ci: Option<Outcome>,
    pub delete_branch_on_merge: bool,
    pub dismiss_stale_approvals: bool,
    pub required_approvals: usize,
    pub required_checks: Vec<String>,
    pub forbid_force_push: bool,
    pub merge_queue: bool,
    pub queue_rebases: bool,
    pub lag_head: bool,
    pub lag_mergeable: bool,
    pub checks_forbidden: bool,
    pub free_plan: bool,
    pub issues_disabled: bool,
    pub dispatch_details: bool,
    pub native_stack: BTreeSet<u64>,
    /// The `OWNER/NAME` that the repository had before it was renamed.
    pub former_name: Option<String>,
}

/// The way to GitHub. It is kept apart from the model so that a fetch reads it without the lock.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Network {
    pub latency_ms: u64,
    pub offline: bool,
    pub no_access: bool,
    pub push_rules: PushRules,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct PushRules {
    pub forbid_deletion: bool,
    /// 0 is no limit.
    pub max_branches: usize,
    pub restricted_path: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Key {
    /// Milliseconds added to each API request, fetch and push
    Latency,
    /// on|off: the API and git are unreachable
    Offline,
    /// on|off: git reports the repository as missing, as to an account that may not read it
    NoAccess,
    /// on|off: no push may delete a branch
    ForbidDeletion,
    /// How many branches one push may update, or 0 for any number
    PushLimit,
    /// A path that no commit pushed to any ref may change
    RestrictedPath,
    /// The OWNER/NAME before a rename, which the API redirects
    FormerName,
    /// success|failure|pending|off: report check "build" on every new head
    AutoCi,
    /// on|off: a merge deletes the head branch and retargets the pull requests based on it
    DeleteBranchOnMerge,
    /// on|off: a push or a change of base dismisses approvals of pull requests into main
    DismissStaleApprovals,
    /// Approvals needed to merge into main
    RequiredApprovals,
    /// Comma-separated checks needed to merge into main, or off
    RequiredChecks,
    /// ruleset|ruleset-bypass|classic: what enforces the rules on main. An admin bypasses the last two
    Protection,
    /// on|off: an unresolved thread blocks a merge into main
    RequireConversationResolution,
    /// on|off: a head must contain the tip of main
    RequireUpToDate,
    /// on|off: the last push needs the approval of an account other than its pusher
    RequireLastPushApproval,
    /// on|off: every commit must be signed, and only a pull request's author may squash it
    RequireSignatures,
    /// on|off: a ruleset blocks a merge into main until the check "CodeQL" succeeds
    RequireCodeScanning,
    /// Milliseconds for which heads and mergeability lag behind a push
    Lag,
    /// on|off: no branch takes a force push
    ForbidForcePush,
    /// on|off: main is merged into through a queue
    MergeQueue,
    /// on|off: the merge queue rebases instead of squashing
    QueueRebases,
    /// The only host that answers
    Host,
    /// on|off: pull requests stay at their old head
    LagHead,
    /// on|off: mergeability is UNKNOWN
    LagMergeable,
    /// on|off: reading checks gives a partial error
    ChecksForbidden,
    /// on|off: REST refuses branch rules, as for a private repository on the Free plan
    FreePlan,
    /// on|off: the repository has Issues disabled
    IssuesDisabled,
    /// on|off: a workflow dispatch can return its run's id
    DispatchDetails,
    /// Comma-separated pull requests to add to a native stack, or off
    NativeStack,
}

impl Settings {
    pub fn initial() -> Self {
        Self {
            host: PUBLIC_HOST.into(),
            dispatch_details: true,
            ..Self::default()
        }
    }

    pub fn is_former_name(&self, full_name: &str) -> bool {
        self.former_name
            .as_ref()
            .is_some_and(|name| name.eq_ignore_ascii_case(full_name))
    }

    /// Whether changes to the branch must come through a pull request.
    pub fn protects(&self, branch: &str) -> bool {
        let any_rule = self.required_approvals > 0
            || self.dismiss_stale_approvals
            || self.require_conversation_resolution
            || self.require_up_to_date
            || self.require_last_push_approval
            || self.require_signatures
            || !self.required_checks.is_empty();
        branch == TRUNK && (any_rule || self.merge_queue)
    }

    pub fn has_ruleset_on(&self, branch: &str) -> bool {
        self.protection != Protection::Classic && self.protects(branch)
    }

    pub fn queues(&self, branch: &str) -> bool {
        branch == TRUNK && self.merge_queue
    }

    pub fn checks_required_on(&self, branch: &str) -> &[String] {
        if branch == TRUNK {
            &self.required_checks
        } else {
            &[]
        }
    }

    pub fn approvals_required_on(&self, branch: &str) -> usize {
        if branch == TRUNK {
            self.required_approvals
        } else {
            0
        }
    }

    pub fn set(&mut self, network: &mut Network, key: Key, value: &str) -> anyhow::Result<()> {
        match key {
            Key::Latency => network.latency_ms = number(value)?,
            Key::NoAccess => network.no_access = switch(value)?,
            Key::ForbidDeletion => network.push_rules.forbid_deletion = switch(value)?,
            Key::PushLimit => network.push_rules.max_branches = number(value)?.try_into()?,
            Key::RestrictedPath => network.push_rules.restricted_path = Some(value.into()),
            Key::FormerName => self.former_name = Some(value.into()),
            Key::Offline => network.offline = switch(value)?,
            Key::AutoCi if value == "off" => self.auto_ci = None,
            Key::AutoCi => {
                self.auto_ci = Some(Outcome::from_str(value, false).map_err(anyhow::Error::msg)?)
            }
            Key::DeleteBranchOnMerge => self.delete_branch_on_merge = switch(value)?,
            Key::DismissStaleApprovals => self.dismiss_stale_approvals = switch(value)?,
            Key::RequiredApprovals => self.required_approvals = number(value)?.try_into()?,
            Key::RequiredChecks => self.required_checks = list(value).map(String::from).collect(),
            Key::Protection => {
                self.protection = Protection::from_str(value, false).map_err(anyhow::Error::msg)?
            }
            Key::RequireConversationResolution => {
                self.require_conversation_resolution = switch(value)?
            }
            Key::RequireUpToDate => self.require_up_to_date = switch(value)?,
            Key::RequireLastPushApproval => self.require_last_push_approval = switch(value)?,
            Key::RequireSignatures => self.require_signatures = switch(value)?,
            Key::RequireCodeScanning => self.require_code_scanning = switch(value)?,
            Key::Lag => self.lag_ms = number(value)?,
            Key::ForbidForcePush => self.forbid_force_push = switch(value)?,
            Key::MergeQueue => self.merge_queue = switch(value)?,
            Key::QueueRebases => self.queue_rebases = switch(value)?,
            Key::Host => self.host = value.to_lowercase(),
            Key::LagHead => self.lag_head = switch(value)?,
            Key::LagMergeable => self.lag_mergeable = switch(value)?,
            Key::ChecksForbidden => self.checks_forbidden = switch(value)?,
            Key::IssuesDisabled => self.issues_disabled = switch(value)?,
            Key::FreePlan => self.free_plan = switch(value)?,
            Key::DispatchDetails => self.dispatch_details = switch(value)?,
            Key::NativeStack if value == "off" => self.native_stack.clear(),
            Key::NativeStack => self
                .native_stack
                .extend(list(value).map(number).collect::<Result<Vec<_>, _>>()?),
        }
        Ok(())
    }
}

fn switch(value: &str) -> anyhow::Result<bool> {
    match value {
        "on" | "true" => Ok(true),
        "off" | "false" => Ok(false),
        _ => bail!("expected on or off, not `{value}`"),
    }
}

fn number(value: &str) -> anyhow::Result<u64> {
    value
        .parse()
        .with_context(|| format!("expected a number, not `{value}`"))
}

fn list(value: &str) -> impl Iterator<Item = &str> {
    value
        .split(',')
        .map(str::trim)
        .filter(move |item| !item.is_empty() && value != "off")
}
