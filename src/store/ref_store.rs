//! Reads, fetches and updates the shared refs. Each operation returns a new [`RefSnapshot`].

use std::collections::BTreeSet;
use std::sync::Arc;

use super::clone_id::CloneIdentity;
use super::discovery::{read_saved_default_branch, save_default_branch};
use super::error::StoreError;
use super::fetch::{FetchRequest, list_id_prefixes};
use super::locks::{LockManager, remove_expired_temporary_directories};
use super::push::RefPusher;
use super::recovery::{RefBackup, RefRecovery};
use super::ref_names;
use super::ref_reader::RefReader;
use super::ref_snapshot::RefSnapshot;
use super::transaction::{RecordParents, Transaction};
use crate::git::refs::RefUpdate;
use crate::git::remote::PushOutcome;
use crate::git::{Checkout, Git, GitError, RepositoryLock};
use crate::messages::{Error, Result};
use crate::model::attempt::{Attempt, RetryReason};
use crate::model::{Branch, ErrorCode, Oid, RemoteName, SubtaskId};

const MAX_RESTORE_ATTEMPTS: usize = 5;

pub struct FetchedRefs {
    pub refs: RefSnapshot,
    /// This clone's SubTasks whose records had vanished from the remote, and were pushed again.
    pub restored_ids: Vec<SubtaskId>,
}

pub struct RefStore {
    git: Arc<Git>,
    remote: RemoteName,
    recovery: RefRecovery,
    locks: Arc<LockManager>,
    identity: Arc<CloneIdentity>,
    reader: RefReader,
    pusher: Arc<RefPusher>,
}

impl RefStore {
    pub(super) fn new(
        git: Arc<Git>,
        locks: Arc<LockManager>,
        identity: Arc<CloneIdentity>,
        reader: RefReader,
        pusher: Arc<RefPusher>,
    ) -> Self {
        Self {
            remote: reader.get_location().remote,
            recovery: RefRecovery::new(git.clone(), identity.clone()),
            git,
            locks,
            identity,
            reader,
            pusher,
        }
    }

    /// Reads the local refs, without using the network.
    pub fn read_snapshot(&self) -> Result<RefSnapshot> {
        self.reader.read_snapshot()
    }

    /// The trunk as of the last fetch.
    pub fn get_trunk(&self) -> Branch {
        self.reader.get_location().trunk
    }

    /// Fetches trunk, the shared records and the SubTask branches, and restores what the remote has lost. `known_refs`
    /// is an earlier snapshot, which gives the id prefixes of those branches.
    pub fn fetch_snapshot(&self, known_refs: &RefSnapshot) -> Result<FetchedRefs> {
        let (mut refs, mut lost) = self.fetch_mirrors(known_refs)?;
        for _ in 0..MAX_RESTORE_ATTEMPTS {
            if !lost.is_empty() {
                // A fetch during another clone's push can see a record deleted and not yet archived.
                (refs, lost) = self.fetch_mirrors(known_refs)?;
            }
            if lost.is_empty() {
                break;
            }
            let updates = self.recovery.build_updates(&lost, &refs)?;
            match self.pusher.push_updates(&updates, None) {
                Ok(PushOutcome::Pushed) => {
                    let restored_ids = lost.list_subtask_ids();
                    let refs = self.mirror_updates(updates, known_refs)?;
                    return Ok(FetchedRefs { refs, restored_ids });
                }
                Ok(PushOutcome::StaleLease | PushOutcome::Diverged) => {}
                // A clone without push access must still be able to read, unless its own SubTasks would seem finished.
                Err(_) if lost.list_subtask_ids().is_empty() => break,
                Err(error) => return Err(error),
            }
        }
        match lost.list_subtask_ids().pop() {
            Some(subtask_id) => Err(StoreError::RecordNotRestored { subtask_id }.into()),
            None => Ok(FetchedRefs {
                refs,
                restored_ids: Vec::new(),
            }),
        }
    }

    /// Also returns the refs that this clone has seen and that the remote has lost.
    fn fetch_mirrors(&self, known_refs: &RefSnapshot) -> Result<(RefSnapshot, RefBackup)> {
        let remote = &self.remote;
        let state_directory = self.git.get_state_directory();
        let request = FetchRequest::new(&state_directory);
        remove_expired_temporary_directories(&state_directory);

        let repository_lock = self.locks.lock_repository()?;
        let mut id_prefixes = list_id_prefixes(known_refs);
        let sequence_number = request.record_start(&repository_lock)?;
        if !self.recovery.has_backup() {
            self.recovery.update_backup(&repository_lock, known_refs)?;
        }
        if sequence_number.is_some() {
            self.fetch_following_trunk(&repository_lock, &id_prefixes, known_refs)?;
        } else if self.reader.get_location().follows_default_branch
            && let Some(default_branch) = read_saved_default_branch(&self.git)
        {
            // The process whose fetch this one shares may have found another default branch.
            self.reader.set_trunk(default_branch);
        }
        // Read while holding the lock: during another process's fetch, a record and its branch can disagree.
        let mut refs = self.read_snapshot()?;
        let required_prefixes = list_id_prefixes(&refs);
        if !required_prefixes.is_subset(&id_prefixes) {
            id_prefixes.extend(required_prefixes);
            self.git
                .fetch_refspecs(&repository_lock, remote, &self.list_refspecs(&id_prefixes))?;
            refs = self.read_snapshot()?;
        }
        if let Some(sequence_number) = sequence_number {
            request.record_success(&repository_lock, sequence_number)?;
        }
        let lost = self.recovery.update_backup(&repository_lock, &refs)?;
        Ok((refs, lost))
    }

    /// Fetches a second time only if the remote's default branch is no longer trunk.
    fn fetch_following_trunk(
        &self,
        repository_lock: &RepositoryLock,
        id_prefixes: &BTreeSet<String>,
        known_refs: &RefSnapshot,
    ) -> Result<()> {
        let location = self.reader.get_location();
        let mut refspecs = self.list_refspecs(id_prefixes);
        if location.follows_default_branch {
            refspecs.push(ref_names::DEFAULT_BRANCH_REFSPEC.to_owned());
        }
        let tips = known_refs.list_negotiation_tips();
        let outcome = self.git.fetch_with_negotiation_tips(
            repository_lock,
            &self.remote,
            &refspecs,
            &tips,
        )?;
        if let (Err(error), Some(policy_branch)) = (&outcome.result, location.policy_branch)
            && error.has_code(ErrorCode::RepositoryRequired)
        {
            // No other fetch updates that branch, so this clone would never see a correction of its policy.
            let refspecs =
                ref_names::list_fetch_refspecs(&self.remote, &policy_branch, id_prefixes);
            self.git
                .fetch_refspecs(repository_lock, &self.remote, &refspecs)?;
            let trunk = location.trunk;
            return Err(StoreError::PolicyTrunkNotFound {
                trunk,
                policy_branch,
            }
            .into());
        }
        let new_trunk = outcome
            .default_branch
            .filter(|branch| location.follows_default_branch && *branch != location.trunk);
        let Some(new_trunk) = new_trunk else {
            return outcome.result;
        };
        let refspecs = ref_names::list_fetch_refspecs(&self.remote, &new_trunk, id_prefixes);
        self.git
            .fetch_refspecs(repository_lock, &self.remote, &refspecs)?;
        save_default_branch(&self.git, &new_trunk)?;
        self.reader.set_trunk(new_trunk);
        Ok(())
    }

    /// Fetches a commit that no fetched ref reaches, such as a head that was approved and then replaced. Returns
    /// whether `commit` exists locally afterwards. A failed fetch is not an error: the remote may have pruned it.
    pub fn fetch_commit(&self, commit: &Oid) -> Result<bool> {
        if self.git.has_commit(commit)? {
            return Ok(true);
        }
        let repository_lock = self.locks.lock_repository()?;
        let fetch_result =
            self.git
                .fetch_refspecs(&repository_lock, &self.remote, &[commit.to_string()]);
        Ok(fetch_result.is_ok() && self.git.has_commit(commit)?)
    }

    /// Pushes `transaction` atomically, with any pending audit notes, and returns the refs as they are afterwards.
    pub fn commit_transaction(&self, transaction: Transaction<'_>) -> Result<Attempt<RefSnapshot>> {
        self.push_transaction(transaction, None)
    }

    /// Like [`Self::commit_transaction`], but uploads the LFS objects of `checkout` and runs its `pre-push` hook.
    pub fn commit_transaction_with_hooks(
        &self,
        transaction: Transaction<'_>,
        checkout: Checkout<'_>,
    ) -> Result<Attempt<RefSnapshot>> {
        self.push_transaction(transaction, Some(checkout))
    }

    /// Compared with a branch head among its parents, a record's empty tree deletes every file. If a rule on file
    /// paths refuses that, the records are pushed without those parents.
    fn push_transaction(
        &self,
        transaction: Transaction<'_>,
        hooks_checkout: Option<Checkout<'_>>,
    ) -> Result<Attempt<RefSnapshot>> {
        match self.push_commits(&transaction, RecordParents::RecordAndHeads, hooks_checkout) {
            Err(error) if is_record_refused_by_rule(&error) => {
                self.push_commits(&transaction, RecordParents::RecordOnly, hooks_checkout)
            }
            result => result,
        }
    }

    fn push_commits(
        &self,
        transaction: &Transaction<'_>,
        record_parents: RecordParents,
        hooks_checkout: Option<Checkout<'_>>,
    ) -> Result<Attempt<RefSnapshot>> {
        let base_refs = transaction.get_base_refs();
        let empty_tree = self.identity.get_empty_tree()?;
        let updates = transaction.write_commits(&self.git, empty_tree, record_parents)?;
        let trunk = &self.get_trunk();
        if updates
            .iter()
            .any(|update| update.name == trunk.to_ref_name())
        {
            return Err(StoreError::PushToTrunk {
                trunk: trunk.clone(),
            }
            .into());
        }
        if let Some(checkout) = hooks_checkout {
            checkout.upload_lfs_objects(&self.remote, &updates)?;
        }
        if self.pusher.push_updates(&updates, hooks_checkout)? != PushOutcome::Pushed {
            let ref_names = updates.into_iter().map(|update| update.name).collect();
            return Ok(Attempt::Retry(RetryReason::ConcurrentUpdate { ref_names }));
        }
        self.mirror_updates(updates, base_refs).map(Attempt::Done)
    }

    /// Applies the pushed `updates` to the local mirror refs, which saves a fetch.
    fn mirror_updates(
        &self,
        mut updates: Vec<RefUpdate>,
        base_refs: &RefSnapshot,
    ) -> Result<RefSnapshot> {
        for update in &mut updates {
            update.name = ref_names::format_mirror_ref(&update.name);
        }
        let repository_lock = self.locks.lock_repository()?;
        if self.git.update_refs(&repository_lock, &updates).is_ok() {
            let refs = self.read_snapshot()?;
            self.recovery.update_backup(&repository_lock, &refs)?;
            return Ok(refs);
        }
        // A concurrent fetch has moved some of these refs, but not necessarily all of them.
        drop(repository_lock);
        let (refs, _lost) = self.fetch_mirrors(base_refs)?;
        Ok(refs)
    }

    fn list_refspecs(&self, id_prefixes: &BTreeSet<String>) -> Vec<String> {
        ref_names::list_fetch_refspecs(&self.remote, &self.get_trunk(), id_prefixes)
    }
}

fn is_record_refused_by_rule(error: &Error) -> bool {
    error
        .downcast_ref()
        .and_then(GitError::find_ref_refused_by_rule)
        .is_some_and(|ref_name| ref_name.starts_with(ref_names::SUBTASKS_PREFIX))
}
