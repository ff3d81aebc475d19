//! Loads the policy from the remote trunk, so that a change cannot weaken its own checks or gates.

use std::io::{self, Read};
use std::sync::Arc;

use camino::{Utf8Path, Utf8PathBuf};

use crate::git::Git;
use crate::git::cache::Cache;
use crate::messages::{Error, ErrorDetail, Result};
use crate::model::next_action::InitialFiles;
use crate::model::policy::{POLICY_FILE, Policy, PolicyError, PolicySource, parse_policy};
use crate::model::{ChangeType, ErrorCode, NextAction, Oid, limits};

/// How many versions of the file are searched for a valid one while trunk's is invalid.
const MAX_SEARCHED_VERSIONS: usize = 20;

pub struct LoadedPolicy {
    /// If `error` is set, the last valid version or the defaults, so that a fix can be started, reviewed and merged.
    pub policy: Policy,
    pub source: PolicySource,
    pub error: Option<Error>,
}

impl LoadedPolicy {
    pub fn require_valid(&self) -> Result<&Policy> {
        match &self.error {
            Some(error) => Err(error.clone()),
            None => Ok(&self.policy),
        }
    }

    /// An invalid policy allows `start` only if fixing it needs a SubTask, which is the case for an error on trunk.
    pub fn require_start_allowed(&self) -> Result<()> {
        if let Some(error) = &self.error
            && (self.source != PolicySource::Trunk || error.has_code(ErrorCode::UpgradeRequired))
        {
            return Err(error.clone());
        }
        Ok(())
    }

    fn from_valid_policy(policy: Policy, source: PolicySource) -> Self {
        Self {
            policy,
            source,
            error: None,
        }
    }

    fn from_error(error: Error, source: PolicySource, fallback_policy: Policy) -> Self {
        Self {
            policy: fallback_policy,
            source,
            error: Some(error.with_detail(ErrorDetail::Policy(source))),
        }
    }
}

pub struct PolicyLoader {
    git: Arc<Git>,
    main_checkout: Option<Utf8PathBuf>,
    policies_by_commit: Cache<Option<Oid>, Arc<LoadedPolicy>>,
}

impl PolicyLoader {
    pub(super) fn new(git: Arc<Git>, main_checkout: Option<Utf8PathBuf>) -> Self {
        Self {
            git,
            main_checkout,
            policies_by_commit: Cache::default(),
        }
    }

    /// The policy in `commit`. If it has none: the main checkout's file, or else the defaults.
    pub fn load_policy(&self, commit: &Oid) -> Result<Arc<LoadedPolicy>> {
        self.load_trunk_policy(Some(commit))
    }

    /// `trunk_tip` is `None` before the first fetch.
    pub(super) fn load_trunk_policy(&self, trunk_tip: Option<&Oid>) -> Result<Arc<LoadedPolicy>> {
        self.policies_by_commit
            .get_or_try_insert(trunk_tip.cloned(), || {
                self.load_uncached_policy(trunk_tip).map(Arc::new)
            })
    }

    fn load_uncached_policy(&self, trunk_tip: Option<&Oid>) -> Result<LoadedPolicy> {
        if let Some(commit) = trunk_tip
            && let Some(content) = self.read_committed_file(commit)?
        {
            return self.parse_committed_policy(commit, &content);
        }
        Ok(self.load_uncommitted_policy())
    }

    fn parse_committed_policy(&self, commit: &Oid, content: &[u8]) -> Result<LoadedPolicy> {
        let mut error = match parse_policy(content) {
            Ok(policy) => return Ok(LoadedPolicy::from_valid_policy(policy, PolicySource::Trunk)),
            Err(error) => Error::from(error),
        };
        if error.has_code(ErrorCode::PolicyInvalid) {
            let start_fix = NextAction::Start {
                task: "policy".to_owned(),
                change_type: ChangeType::Fix,
                title: format!("Fix {POLICY_FILE}"),
                initial_files: InitialFiles::None,
            };
            error = error.with_next_actions([start_fix, NextAction::AskHuman]);
        }
        let fallback_policy = self.find_last_valid_policy(commit)?.unwrap_or_default();
        Ok(LoadedPolicy::from_error(
            error,
            PolicySource::Trunk,
            fallback_policy,
        ))
    }

    fn load_uncommitted_policy(&self) -> LoadedPolicy {
        let path = self
            .main_checkout
            .as_ref()
            .map(|checkout| checkout.join(POLICY_FILE));
        let Some(path) = path.filter(|path| path.symlink_metadata().is_ok()) else {
            return LoadedPolicy::from_valid_policy(Policy::default(), PolicySource::Defaults);
        };
        let parse_result = read_policy_file(&path)
            .map_err(|error| PolicyError::Unreadable {
                reason: error.to_string(),
            })
            .and_then(|content| parse_policy(&content));
        match parse_result {
            Ok(policy) => LoadedPolicy::from_valid_policy(policy, PolicySource::MainCheckout),
            Err(error) => LoadedPolicy::from_error(
                error.into(),
                PolicySource::MainCheckout,
                Policy::default(),
            ),
        }
    }

    fn find_last_valid_policy(&self, head: &Oid) -> Result<Option<Policy>> {
        for commit in
            self.git
                .list_commits_changing_path(head, POLICY_FILE, MAX_SEARCHED_VERSIONS)?
        {
            if let Ok(Some(content)) = self.read_committed_file(&commit)
                && let Ok(policy) = parse_policy(&content)
            {
                return Ok(Some(policy));
            }
        }
        Ok(None)
    }

    fn read_committed_file(&self, commit: &Oid) -> Result<Option<Vec<u8>>> {
        self.git
            .read_file(commit, POLICY_FILE, limits::MAX_POLICY_BYTES)
    }
}

/// Reads at most one byte more than the size limit, which is enough for [`parse_policy`] to reject a larger file.
pub fn read_policy_file(path: &Utf8Path) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    fs_err::File::open(path)?
        .take(limits::MAX_POLICY_BYTES as u64 + 1)
        .read_to_end(&mut content)?;
    Ok(content)
}
