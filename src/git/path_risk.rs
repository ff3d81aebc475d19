//! Finds the paths that the policy and trunk's scripts make high-risk.

use std::collections::{BTreeMap, BTreeSet};

use super::repository::Git;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::policy::Policy;
use crate::rules::risk::ProtectedPaths;

const MAX_SCRIPT_BYTES: usize = 256 * 1024;

/// Symbolic links and the calls of shell scripts are resolved in `trunk_commit`, which the change cannot alter.
pub fn list_high_risk_paths<'a>(
    git: &Git,
    policy: &Policy,
    trunk_commit: &Oid,
    changed_paths: impl Iterator<Item = &'a str>,
) -> Result<BTreeSet<&'a str>> {
    let mut remaining_paths: Vec<_> = changed_paths.collect();
    let mut high_risk_paths = BTreeSet::new();
    let mut protected_paths = ProtectedPaths::from_policy(policy);
    let mut searched_names = BTreeSet::new();
    let mut links = BTreeMap::new();
    let mut unread_paths: Vec<String> = Vec::new();
    loop {
        high_risk_paths.extend(remaining_paths.extract_if(.., |path| {
            protected_paths.contains_path(path) || policy.high_risk.is_match(path)
        }));
        let new_names: Vec<_> = protected_paths
            .list_top_level_names()
            .into_iter()
            .filter(|name| searched_names.insert(name.clone()))
            .collect();
        let script_paths: Vec<_> = unread_paths
            .extract_if(.., |path| protected_paths.may_be_named_script(path))
            .collect();
        if remaining_paths.is_empty() || (new_names.is_empty() && script_paths.is_empty()) {
            return Ok(high_risk_paths);
        }
        for path in script_paths {
            let content = git
                .read_file(trunk_commit, &path, MAX_SCRIPT_BYTES)?
                .unwrap_or_default();
            protected_paths.add_called_scripts(&path, &String::from_utf8_lossy(&content));
        }
        if !new_names.is_empty() {
            let listing = git.list_links_and_files(trunk_commit, &new_names)?;
            links.extend(listing.links);
            unread_paths.extend(listing.file_paths);
        }
        protected_paths.add_link_targets(&links);
    }
}
