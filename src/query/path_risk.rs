//! The minimum risk that a change's paths give it.

use crate::git::Git;
pub use crate::git::path_risk::list_high_risk_paths;
use crate::messages::Result;
use crate::model::policy::Policy;
use crate::model::{Oid, Risk};

pub fn compute_path_risk<'a>(
    git: &Git,
    policy: &Policy,
    trunk_commit: &Oid,
    changed_paths: impl Iterator<Item = &'a str>,
) -> Result<Risk> {
    if list_high_risk_paths(git, policy, trunk_commit, changed_paths)?.is_empty() {
        return Ok(Risk::Normal);
    }
    Ok(Risk::High)
}
