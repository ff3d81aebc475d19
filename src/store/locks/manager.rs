//! Acquires locks, and recovers from a holder that was killed.

use std::time::Duration;

use backon::{BlockingRetryable, ExponentialBuilder};
use camino::Utf8PathBuf;

use super::file_lock::{Lock, SubtaskLock};
use super::names::{LockName, REPOSITORY_LOCK_NAME, format_push_lock_name};
use super::stale_files::StaleFileCleaner;
use crate::git::{Git, RepositoryLock};
use crate::messages::{Error, Result};
use crate::model::SubtaskId;
use crate::store::discovery::TrunkLocation;
use crate::store::error::StoreError;

/// Long enough for the current holder to finish a slow push or fetch.
const LOCK_TIMEOUT: Duration = Duration::from_mins(5);

/// Most locks are held for milliseconds, so the delay grows slowly. Jitter adds up to the same delay again.
const LOCK_BACKOFF: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(1))
    .with_factor(1.125)
    .with_max_delay(Duration::from_millis(16))
    .with_jitter()
    .without_max_times()
    .with_total_delay(Some(LOCK_TIMEOUT));

pub struct LockManager {
    lock_directory: Utf8PathBuf,
    cleaner: StaleFileCleaner,
}

impl LockManager {
    pub(in crate::store) fn new(git: &Git, location: TrunkLocation) -> Self {
        Self {
            lock_directory: git.get_state_directory().join("locks"),
            cleaner: StaleFileCleaner::new(git.common_directory.clone(), location),
        }
    }

    pub fn acquire_lock(&self, lock_name: LockName) -> Result<Lock> {
        self.lock_file(&lock_name.to_string())
    }

    /// Returns `None` if the lock is held.
    pub fn try_acquire_lock(&self, lock_name: LockName) -> Result<Option<Lock>> {
        self.try_lock_file(&lock_name.to_string())
    }

    pub fn lock_subtask(&self, subtask_id: &SubtaskId) -> Result<SubtaskLock> {
        let lock = self.lock_file(subtask_id.as_str())?;
        Ok(SubtaskLock::new(subtask_id.clone(), lock))
    }

    /// Returns `None` if the lock is held.
    pub fn try_lock_subtask(&self, subtask_id: &SubtaskId) -> Result<Option<SubtaskLock>> {
        let lock = self.try_lock_file(subtask_id.as_str())?;
        Ok(lock.map(|lock| SubtaskLock::new(subtask_id.clone(), lock)))
    }

    /// Held during every fetch, ref update, note and change to the list of worktrees. It is not reentrant.
    ///
    /// Removes git's stale files first if a holder of this lock or of a push lock was killed.
    pub fn lock_repository(&self) -> Result<RepositoryLock> {
        let lock = self.lock_file(REPOSITORY_LOCK_NAME)?;
        // Dropping these at the end of the function clears their markers.
        let abandoned_push_locks = self.acquire_abandoned_push_locks();
        let mut marker_times = Vec::new();
        for held_lock in abandoned_push_locks.iter().chain([&lock]) {
            if let Some(marker_time) = held_lock.read_in_use_marker()? {
                marker_times.push(marker_time);
            }
        }
        if let Some(earliest_time) = marker_times.into_iter().min() {
            self.cleaner.remove_stale_files(earliest_time);
        }
        lock.write_in_use_marker()?;
        Ok(RepositoryLock::new(lock))
    }

    /// Acquires the first free `push.N` lock. Pushes run concurrently, but each updates a local ref when it ends. If
    /// the file has an in-use marker, its previous holder was killed and may have left a stale ref lock.
    pub(in crate::store) fn lock_push(&self) -> Result<Lock> {
        let mut index = 0;
        let mut lock = loop {
            match self.try_lock_file(&format_push_lock_name(index))? {
                Some(lock) => break lock,
                None => index += 1,
            }
        };
        if lock.read_in_use_marker()?.is_some() {
            // The next `lock_repository` call needs the marker to start its cleanup.
            lock.preserve_in_use_marker();
        } else {
            lock.write_in_use_marker()?;
        }
        Ok(lock)
    }

    /// The push locks that have an in-use marker but no holder.
    fn acquire_abandoned_push_locks(&self) -> Vec<Lock> {
        let mut locks = Vec::new();
        for file_name in (0..).map(format_push_lock_name) {
            let Ok(metadata) = self.lock_directory.join(&file_name).metadata() else {
                break;
            };
            if metadata.len() > 0
                && let Ok(Some(lock)) = self.try_lock_file(&file_name)
            {
                locks.push(lock);
            }
        }
        locks
    }

    fn lock_file(&self, file_name: &str) -> Result<Lock> {
        let attempt_lock = || -> Result<Lock> {
            let lock = self
                .try_lock_file(file_name)?
                .ok_or_else(|| StoreError::LockTimedOut {
                    lock_name: file_name.to_owned(),
                    timeout_seconds: LOCK_TIMEOUT.as_secs(),
                })?;
            Ok(lock)
        };
        let is_contended =
            |error: &Error| matches!(error.downcast_ref(), Some(StoreError::LockTimedOut { .. }));
        attempt_lock.retry(LOCK_BACKOFF).when(is_contended).call()
    }

    fn try_lock_file(&self, file_name: &str) -> Result<Option<Lock>> {
        fs_err::create_dir_all(&self.lock_directory)?;
        Ok(Lock::try_acquire(&self.lock_directory.join(file_name))?)
    }
}
