//! The spare: one worktree with trunk's files, created in advance so that `start` need not wait for
//! a checkout.

use std::time::Duration;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::background::is_background_work_enabled;
use crate::context::Context;
use crate::git::status::CacheMode;
use crate::git::status_cache::FINE_TIMESTAMP_MARGIN;
use crate::git::worktree::CleanScope;
use crate::git::{Checkout, Git, RepositoryLock};
use crate::messages::Result;
use crate::model::policy::Policy;
use crate::model::worktree_record::ProvisioningStage;
use crate::model::{Oid, SubtaskId};
use crate::store::json_file::{read_json, write_json};
use crate::store::{Lock, LockName, RefSnapshot};

/// Until a file's timestamp is this much older than the index's, every `git status` rereads it.
const INDEX_REFRESH_DELAY: Duration = Duration::from_millis(1100);

/// The content of `spare.json`. It is written last and removed first, so that a spare which a crash
/// left incomplete is never claimed.
#[derive(Serialize, Deserialize)]
struct ReadyMarker {
    path: Utf8PathBuf,
}

/// A claimed spare. It holds exactly the files of `commit`.
pub struct SpareWorktree {
    path: Utf8PathBuf,
    pub commit: Oid,
    _spare_lock: Lock,
}

impl SpareWorktree {
    pub(super) fn move_to(
        self,
        git: &Git,
        repository_lock: &RepositoryLock,
        destination: &Utf8Path,
    ) -> Result<()> {
        git.move_worktree(repository_lock, &self.path, destination)
    }
}

fn get_marker_path(context: &Context) -> Utf8PathBuf {
    context.store.state_directory.join("spare.json")
}

/// Claims the spare and checks out `commit` in it. Returns `None` if there is no spare or on any
/// error; the caller then does a normal checkout.
pub fn claim_spare(context: &Context, policy: &Policy, commit: &Oid) -> Option<SpareWorktree> {
    let marker_path = get_marker_path(context);
    if !is_background_work_enabled(policy) || !marker_path.exists() {
        return None;
    }
    let spare_lock = context
        .store
        .locks
        .try_acquire_lock(LockName::Spare)
        .ok()??;
    let ReadyMarker { path } = read_json(&marker_path)?;
    std::fs::remove_file(&marker_path).ok()?;
    let checkout = context.git.get_checkout(&path);
    if !checkout.is_reusable_for(commit) {
        return None;
    }
    switch_spare(checkout, commit).ok()?;
    Some(SpareWorktree {
        path,
        commit: commit.clone(),
        _spare_lock: spare_lock,
    })
}

fn switch_spare(checkout: Checkout<'_>, commit: &Oid) -> Result<()> {
    if let Some(head) = checkout.find_cached_clean_head()
        && checkout.switch_clean_checkout(&head, commit).is_ok()
    {
        return Ok(());
    }
    // This also reverts whatever another command has changed in the spare.
    checkout.force_checkout(commit)?;
    checkout.remove_untracked_files(CleanScope::UntrackedAndIgnored)
}

/// Creates the spare, and refreshes the index of the worktree just created for `new_subtask_id`.
pub fn prepare_spare(
    context: &Context,
    refs: &RefSnapshot,
    new_subtask_id: Option<&SubtaskId>,
) -> Result<()> {
    let spare_path = create_spare(context, refs)?;
    // The spare's lock is not held during the delay, so that a `start` can already claim it.
    std::thread::sleep(INDEX_REFRESH_DELAY);
    if let Some(subtask_id) = new_subtask_id {
        refresh_worktree_index(context, subtask_id)?;
    }
    let Some(spare_path) = spare_path else {
        return Ok(());
    };
    let checkout = context.git.get_checkout(&spare_path);
    if let Some(_spare_lock) = context.store.locks.try_acquire_lock(LockName::Spare)?
        && get_marker_path(context).exists()
    {
        checkout.refresh_index()?;
    }
    // Filling the status cache only reads the spare, so it needs no lock. If the spare is claimed
    // meanwhile, the cache entry matches nothing.
    std::thread::sleep(2 * FINE_TIMESTAMP_MARGIN);
    let _ = checkout.scan_status(CacheMode::ReadWrite);
    Ok(())
}

/// Returns the new spare's path, or `None` if spares are disabled or one exists or is locked.
fn create_spare(context: &Context, refs: &RefSnapshot) -> Result<Option<Utf8PathBuf>> {
    let store = &context.store;
    let policy = refs.get_policy();
    let marker_path = get_marker_path(context);
    let Some(spare_lock) = store.locks.try_acquire_lock(LockName::Spare)? else {
        return Ok(None);
    };
    if !is_background_work_enabled(policy) || marker_path.exists() {
        return Ok(None);
    }
    let worktree_root = store.worktree_root.create_directory(policy)?;
    let path = worktree_root.join(format!(".spare-{}", store.clone_id.get_or_create()?));
    let trunk_tip = refs.require_trunk_tip()?;
    // Only a new registration gets the main checkout's sparse patterns.
    if path.exists() && !context.git.get_checkout(&path).is_reusable_for(trunk_tip) {
        fs_err::remove_dir_all(&path)?;
    }
    store
        .detached_worktrees
        .check_out_commit(&spare_lock, &path, trunk_tip)?;
    write_json(&marker_path, &ReadyMarker { path: path.clone() })?;
    Ok(Some(path))
}

fn refresh_worktree_index(context: &Context, subtask_id: &SubtaskId) -> Result<()> {
    let Some(_subtask_lock) = context.store.locks.try_lock_subtask(subtask_id)? else {
        return Ok(());
    };
    let refs = context.read_refs()?;
    if let Some(record) = refs.find_worktree_record(subtask_id)
        && record.stage > ProvisioningStage::Checkout
    {
        context.git.get_checkout(&record.path).refresh_index()?;
    }
    Ok(())
}
