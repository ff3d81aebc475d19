//! Persistent state: records in refs, the audit trail in notes, caches in files, and the policy on trunk.

mod ancestry;
mod archive;
mod audit_notes;
mod check_cache;
mod clone_id;
pub mod codec;
mod detached_worktrees;
mod discovery;
mod error;
mod fetch;
pub mod json_file;
pub mod locks;
pub mod policy;
mod push;
mod recovery;
pub mod ref_names;
mod ref_reader;
mod ref_snapshot;
mod ref_store;
mod reported_statuses;
pub mod snapshots;
mod subtask_files;
mod transaction;
mod verdicts;
pub mod worktree_records;
mod worktree_root;

use std::sync::Arc;

use camino::Utf8PathBuf;

use crate::git::Git;
use crate::messages::Result;
use crate::model::{RemoteName, SubtaskId};
use ancestry::AncestryCache;
use archive::Archive;
use audit_notes::AuditNotes;
use check_cache::CheckCache;
use clone_id::CloneIdentity;
use detached_worktrees::DetachedWorktrees;
use discovery::{TrunkLocation, TrunkOverrides};
use locks::LockManager;
use policy::PolicyLoader;
use push::RefPusher;
use ref_reader::RefReader;
use ref_store::RefStore;
use reported_statuses::ReportedStatuses;
use snapshots::FileSnapshotStore;
use verdicts::Verdicts;
use worktree_records::WorktreeRecords;
use worktree_root::WorktreeRoot;

pub use error::StoreError;
pub use locks::{Lock, LockName, SubtaskLock};
pub use policy::LoadedPolicy;
pub use ref_snapshot::{RefSnapshot, Stored};
pub use transaction::Transaction;
pub use worktree_root::expand_home_directory;

pub struct Store {
    pub remote: RemoteName,
    pub main_checkout: Option<Utf8PathBuf>,
    /// `workflow/` in the common git directory.
    pub state_directory: Utf8PathBuf,
    pub locks: Arc<LockManager>,
    pub refs: RefStore,
    pub archive: Archive,
    pub ancestry: AncestryCache,
    pub notes: AuditNotes,
    pub policies: Arc<PolicyLoader>,
    pub worktree_records: WorktreeRecords,
    pub snapshots: FileSnapshotStore,
    pub check_cache: CheckCache,
    pub verdicts: Verdicts,
    pub reported_statuses: ReportedStatuses,
    pub worktree_root: WorktreeRoot,
    pub detached_worktrees: DetachedWorktrees,
    pub clone_id: Arc<CloneIdentity>,
}

impl Store {
    /// Takes the remote and trunk from git's `workflow.remote` and `workflow.trunk`, else from the policy, else from
    /// detection.
    pub fn open(git: Arc<Git>, main_checkout: Option<Utf8PathBuf>) -> Result<(Self, RefSnapshot)> {
        let overrides = TrunkOverrides::from_config(&git.config);
        let detected_location = discovery::detect_trunk_location(&git, &overrides)?;
        let main_checkout = discovery::resolve_main_checkout(&git, main_checkout);
        let policies = Arc::new(PolicyLoader::new(git.clone(), main_checkout.clone()));

        let mut reader = RefReader::new(git.clone(), policies.clone(), &detected_location);
        let mut refs = reader.read_snapshot()?;
        let location =
            discovery::apply_policy(&git, &overrides, refs.get_policy(), &detected_location);
        if location != detected_location {
            reader = RefReader::new(git.clone(), policies.clone(), &location);
            refs = reader.read_snapshot()?;
        }
        Ok((
            Self::new(git, location, main_checkout, policies, reader),
            refs,
        ))
    }

    fn new(
        git: Arc<Git>,
        location: TrunkLocation,
        main_checkout: Option<Utf8PathBuf>,
        policies: Arc<PolicyLoader>,
        reader: RefReader,
    ) -> Self {
        let state_directory = git.get_state_directory();
        let locks = Arc::new(LockManager::new(&git, location.clone()));
        let clone_id = Arc::new(CloneIdentity::new(git.clone(), locks.clone()));
        let pusher = Arc::new(RefPusher::new(
            git.clone(),
            location.remote.clone(),
            locks.clone(),
            clone_id.clone(),
        ));
        Self {
            refs: RefStore::new(
                git.clone(),
                locks.clone(),
                clone_id.clone(),
                reader,
                pusher.clone(),
            ),
            ancestry: AncestryCache::default(),
            archive: Archive::new(git.clone()),
            notes: AuditNotes::new(
                git.clone(),
                location.remote.clone(),
                locks.clone(),
                clone_id.clone(),
                pusher,
            ),
            worktree_records: WorktreeRecords::new(git.clone(), locks.clone(), clone_id.clone()),
            snapshots: FileSnapshotStore::new(git.clone(), locks.clone()),
            check_cache: CheckCache::new(state_directory.clone()),
            verdicts: Verdicts::new(git.clone()),
            reported_statuses: ReportedStatuses::new(&state_directory),
            worktree_root: WorktreeRoot::new(git.common_directory.clone(), main_checkout.clone()),
            detached_worktrees: DetachedWorktrees::new(git, locks.clone()),
            remote: location.remote,
            main_checkout,
            state_directory,
            locks,
            policies,
            clone_id,
        }
    }

    /// The directory for the SubTask's reproducible files. It is deleted with the worktree record.
    pub fn get_subtask_directory(&self, subtask_id: &SubtaskId) -> Utf8PathBuf {
        subtask_files::get_subtask_directory(&self.state_directory, subtask_id)
    }
}
