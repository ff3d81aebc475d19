//! Finds the remote, trunk and the main checkout.

use camino::{Utf8Path, Utf8PathBuf};

use super::error::StoreError;
use super::json_file::{read_json, write_json};
use super::ref_names;
use crate::git::Git;
use crate::git::config::Config;
use crate::messages::Result;
use crate::model::policy::Policy;
use crate::model::{Branch, RemoteName};

const DEFAULT_REMOTE: &str = "origin";

#[derive(Clone, PartialEq)]
pub struct TrunkLocation {
    pub remote: RemoteName,
    pub trunk: Branch,
    /// Neither git's configuration nor the policy names trunk, so it changes with the default branch of `remote`.
    pub follows_default_branch: bool,
    /// The branch of `remote` whose policy names `trunk`, if that is another branch.
    pub policy_branch: Option<Branch>,
}

impl TrunkLocation {
    pub fn to_tracking_ref(&self) -> String {
        ref_names::format_tracking_ref(&self.remote, &self.trunk)
    }
}

/// Git's `workflow.remote` and `workflow.trunk`, which take precedence over the policy.
pub struct TrunkOverrides {
    remote: Option<RemoteName>,
    trunk: Option<Branch>,
}

impl TrunkOverrides {
    pub fn from_config(config: &Config) -> Self {
        Self {
            remote: config
                .get_value("workflow.remote")
                .and_then(|name| name.parse().ok()),
            trunk: config
                .get_value("workflow.trunk")
                .and_then(|name| name.parse().ok()),
        }
    }
}

/// The location to read the policy from. The policy may then name another one.
pub fn detect_trunk_location(git: &Git, overrides: &TrunkOverrides) -> Result<TrunkLocation> {
    let remote = match &overrides.remote {
        Some(remote) => remote.clone(),
        None => detect_remote(&git.config).ok_or(StoreError::RemoteNotFound)?,
    };
    let trunk = match &overrides.trunk {
        Some(trunk) => trunk.clone(),
        None => detect_default_branch(git, &remote)?,
    };
    Ok(TrunkLocation {
        remote,
        trunk,
        follows_default_branch: overrides.trunk.is_none(),
        policy_branch: None,
    })
}

/// Replaces each detected value that `policy` sets and `overrides` does not.
pub fn apply_policy(
    git: &Git,
    overrides: &TrunkOverrides,
    policy: &Policy,
    detected_location: &TrunkLocation,
) -> TrunkLocation {
    let mut location = detected_location.clone();
    // Remote names differ between clones, so the policy's applies only if this clone has that remote.
    if overrides.remote.is_none()
        && let Some(remote) = &policy.remote
        && git.config.list_remotes().contains(&remote.as_str())
    {
        location.follows_default_branch &= *remote == location.remote;
        location.remote = remote.clone();
    }
    if overrides.trunk.is_none()
        && let Some(trunk) = &policy.trunk
    {
        location.follows_default_branch = false;
        location.policy_branch = Some(location.trunk).filter(|branch| branch != trunk);
        location.trunk = trunk.clone();
    }
    location
}

fn detect_remote(config: &Config) -> Option<RemoteName> {
    match config.list_remotes().as_slice() {
        [only_remote] => only_remote.parse().ok(),
        remotes if remotes.contains(&DEFAULT_REMOTE) => DEFAULT_REMOTE.parse().ok(),
        _ => None,
    }
}

/// A clone has the remote's `HEAD`. A CI checkout does not, so it queries the remote once and caches the result.
fn detect_default_branch(git: &Git, remote: &RemoteName) -> Result<Branch> {
    let tracking_prefix = ref_names::format_tracking_prefix(remote);
    let head_ref = format!("{tracking_prefix}HEAD");
    let parse_target = |target_ref: &str| -> Option<Branch> {
        target_ref.strip_prefix(&tracking_prefix)?.parse().ok()
    };

    if let Some(branch) = read_saved_default_branch(git) {
        return Ok(branch);
    }
    // Symbolic refs are never packed, so reading the file saves a process except in a reftable repository.
    if let Ok(content) = std::fs::read_to_string(git.common_directory.join(&head_ref))
        && let Some(branch) = content.strip_prefix("ref: ").and_then(parse_target)
    {
        return Ok(branch);
    }
    if let Some(head) = git.read_ref(&head_ref)?
        && let Some(branch) = parse_target(&head.symref)
    {
        return Ok(branch);
    }
    let Some(branch) = git.query_default_branch(remote)? else {
        return Err(StoreError::DefaultBranchNotFound {
            remote: remote.clone(),
        }
        .into());
    };
    // If the repository is read-only, the next command queries the remote again.
    let _ = save_default_branch(git, &branch);
    Ok(branch)
}

/// The saved `branch` takes precedence over the remote-tracking `HEAD`, which git does not keep up to date.
pub fn save_default_branch(git: &Git, branch: &Branch) -> Result<()> {
    write_json(&get_default_branch_path(git), branch)
}

pub fn read_saved_default_branch(git: &Git) -> Option<Branch> {
    read_json(&get_default_branch_path(git))
}

fn get_default_branch_path(git: &Git) -> Utf8PathBuf {
    git.get_state_directory().join("trunk.json")
}

/// A separate git directory does not record the path of its main checkout. A command that runs in that checkout
/// therefore saves `discovered_checkout` for the commands that run in other worktrees.
pub fn resolve_main_checkout(
    git: &Git,
    discovered_checkout: Option<Utf8PathBuf>,
) -> Option<Utf8PathBuf> {
    if let Some(checkout) = &discovered_checkout
        && checkout.join(".git") == git.common_directory
    {
        return discovered_checkout;
    }
    let cache_path = git.get_state_directory().join("main-checkout.json");
    let saved_checkout =
        read_json::<Utf8PathBuf>(&cache_path).filter(|path| is_main_checkout(git, path));
    if discovered_checkout.is_some() && discovered_checkout != saved_checkout {
        // A read-only repository creates no worktrees, so it does not need the file.
        let _ = write_json(&cache_path, &discovered_checkout);
    }
    discovered_checkout.or(saved_checkout)
}

fn is_main_checkout(git: &Git, path: &Utf8Path) -> bool {
    let Ok(git_directory) = git.get_checkout(path).get_git_directory() else {
        return false;
    };
    git_directory
        .canonicalize_utf8()
        .is_ok_and(|canonical_path| canonical_path == git.common_directory)
}
