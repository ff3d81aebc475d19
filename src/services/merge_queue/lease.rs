//! The exclusive right to merge.
//!
//! GitHub's merge API takes no expected base commit, so every merge first rewrites the lease record.
//! For a clone that read trunk before another clone's merge that push is rejected, and it must read
//! trunk again.

use std::time::{Duration, Instant};

use crate::context::Context;
use crate::context::lease::{covers_duration, create_lease, is_held_by_other_clone};
use crate::messages::Result;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::records::{Lease, MergeLeaseRecord};
use crate::store::{Lock, LockName, RefSnapshot, Transaction};

const MERGE_DURATION: Duration = Duration::from_secs(30);

/// The default value holds nothing. After a merge the lease is kept until trunk has been fetched
/// again, so that the other processes of this clone see the merge.
#[derive(Default)]
pub struct MergeLease {
    /// Excludes the other processes of this clone.
    process_lock: Option<Lock>,
    /// The lease that this process pushed. It excludes other clones.
    pushed_lease: Option<Lease>,
    /// When this process abandoned a lease, whose merge may still be in progress.
    abandon_time: Option<Instant>,
}

/// The lease in `refs`, whichever clone holds it and even if it has expired.
pub(super) fn find_recorded_lease(refs: &RefSnapshot) -> Option<Lease> {
    refs.read_merge_lease().unwrap_or_default().lease
}

impl MergeLease {
    /// Whether it was acquired before `refs` was read, and will not expire during a merge.
    pub(super) fn is_held(&self, context: &Context, refs: &RefSnapshot) -> bool {
        let Some(pushed_lease) = &self.pushed_lease else {
            return false;
        };
        find_recorded_lease(refs).as_ref() == Some(pushed_lease)
            && covers_duration(context, pushed_lease, MERGE_DURATION)
    }

    /// Pushes a new lease, provided that the lease record still has its value in `refs`. Returns the
    /// refs after the push, or `None` if another clone holds the lease.
    pub fn acquire(
        &mut self,
        context: &Context,
        refs: &RefSnapshot,
    ) -> Result<Attempt<Option<RefSnapshot>>> {
        // If that merge completed after the next one, trunk would have a combination that CI never ran on.
        if let Some(abandon_time) = self.abandon_time.take() {
            std::thread::sleep(MERGE_DURATION.saturating_sub(abandon_time.elapsed()));
        }
        let process_lock = match self.process_lock.take() {
            Some(process_lock) => process_lock,
            None => context.store.locks.acquire_lock(LockName::MergeLease)?,
        };
        if is_held_by_other_clone(context, find_recorded_lease(refs).as_ref()) {
            self.pushed_lease = None;
            return Ok(Attempt::Done(None));
        }
        self.process_lock = Some(process_lock);
        let lease = create_lease(context, MERGE_DURATION)?;
        let mut transaction = refs.start_transaction();
        transaction.set_merge_lease(&MergeLeaseRecord {
            lease: Some(lease.clone()),
        });
        let updated_refs = propagate_retry!(context.commit_transaction(transaction)?);
        self.pushed_lease = Some(lease);
        Ok(Attempt::Done(Some(updated_refs)))
    }

    /// Leaves the lease in its record, so that whoever acquires it next fetches trunk before merging.
    pub(super) fn abandon_lease(&mut self) {
        self.pushed_lease = None;
        self.abandon_time = Some(Instant::now());
    }

    /// Adds the release of this clone's lease to `transaction`. Also releases a lease left by a killed
    /// process or by a merge request with an unknown result, so that other clones need not wait for
    /// `expires`.
    pub(super) fn add_release(
        &self,
        context: &Context,
        transaction: &mut Transaction<'_>,
    ) -> Result<()> {
        let Some(recorded_lease) = find_recorded_lease(transaction.get_base_refs()) else {
            return Ok(());
        };
        if is_held_by_other_clone(context, Some(&recorded_lease)) {
            return Ok(());
        }
        // If another process of this clone holds the lock, it is using the lease.
        if self.process_lock.is_some()
            || context
                .store
                .locks
                .try_acquire_lock(LockName::MergeLease)?
                .is_some()
        {
            transaction.set_merge_lease(&MergeLeaseRecord::default());
        }
        Ok(())
    }

    /// Releases the lock and the lease, and returns the refs as they are afterwards. `refs` must be
    /// no older than the result of [`Self::acquire`]. Nothing is pushed if `refs` shows that another
    /// push has released the lease.
    pub fn release(&mut self, context: &Context, refs: &RefSnapshot) -> Result<RefSnapshot> {
        let _process_lock = self.process_lock.take();
        let Some(pushed_lease) = self.pushed_lease.take() else {
            return Ok(refs.clone());
        };
        if find_recorded_lease(refs) != Some(pushed_lease) {
            return Ok(refs.clone());
        }
        let mut transaction = refs.start_transaction();
        transaction.set_merge_lease(&MergeLeaseRecord::default());
        match context.commit_transaction(transaction)? {
            Attempt::Done(updated_refs) => Ok(updated_refs),
            // The record has been rewritten, so it no longer has this lease.
            Attempt::Retry(_) => Ok(refs.clone()),
        }
    }
}
