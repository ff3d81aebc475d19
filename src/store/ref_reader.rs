//! Reads a [`RefSnapshot`] from the local refs.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::discovery::TrunkLocation;
use super::policy::PolicyLoader;
use super::ref_names;
use super::ref_snapshot::RefSnapshot;
use crate::git::Git;
use crate::messages::Result;
use crate::model::{Branch, limits};

pub struct RefReader {
    git: Arc<Git>,
    policies: Arc<PolicyLoader>,
    /// A fetch changes it when the remote has another default branch.
    location: Mutex<TrunkLocation>,
}

impl RefReader {
    pub fn new(git: Arc<Git>, policies: Arc<PolicyLoader>, location: &TrunkLocation) -> Self {
        Self {
            git,
            policies,
            location: Mutex::new(location.clone()),
        }
    }

    pub fn get_location(&self) -> TrunkLocation {
        self.lock_location().clone()
    }

    pub fn set_trunk(&self, trunk: Branch) {
        self.lock_location().trunk = trunk;
    }

    fn lock_location(&self) -> MutexGuard<'_, TrunkLocation> {
        self.location.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Lists all refs with one git process.
    pub fn read_snapshot(&self) -> Result<RefSnapshot> {
        let trunk_tracking_ref = self.get_location().to_tracking_ref();
        let patterns = ref_names::list_ref_snapshot_patterns(&trunk_tracking_ref);
        let mut refs = self.git.list_refs(&patterns)?;
        for git_ref in &mut refs {
            if git_ref.size > limits::MAX_RECORD_BYTES
                && git_ref.tree.is_some()
                && git_ref.size <= ref_names::get_max_record_bytes(&git_ref.name)
            {
                git_ref.message = self.git.read_commit_message(&git_ref.oid)?;
            }
        }
        let trunk_tip = refs
            .iter()
            .find(|git_ref| git_ref.name == trunk_tracking_ref)
            .map(|git_ref| git_ref.oid.clone());
        self.git.set_attributes_source(trunk_tip.clone());
        let policy = self.policies.load_trunk_policy(trunk_tip.as_ref())?;
        self.git.set_merge_policy(policy.policy.clone());
        Ok(RefSnapshot::new(refs, trunk_tip, policy))
    }
}
