//! Shows a check or a hook the git state that it must judge, and reverts that state afterwards.
//!
//! A journal is written before anything changes. If the process is killed, a watchdog reverts the
//! overlay from the journal. If the watchdog is killed too, the next scan of the worktree does.

use std::path::Path;

use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::new_file_backup::NewFileBackup;
use crate::context::Context;
use crate::context::retry::retry_on_conflict;
use crate::git::index_overlay::IndexOverlay;
use crate::git::refs::RefUpdate;
use crate::messages::{self, Result};
use crate::model::attempt::{Attempt, RetryReason};
use crate::model::worktree_record::WorktreeRecord;
use crate::model::{Oid, text};
use crate::runner::Watchdog;
use crate::runner::atomic_file::{FileMode, write_file_atomically};
use crate::store::{Lock, LockName};

const JOURNAL_FILE: &str = "journal.json";
const BACKUP_DIRECTORY: &str = "new-files";
const MAX_PATHS_IN_WARNING: usize = 10;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Journal {
    NewFiles,
    Commit { previous_head: Oid, commit: Oid },
}

/// Runs `work` while the index lists `new_paths`, so that `git ls-files` and `git grep` include them.
pub fn run_with_new_files<T>(
    context: &Context,
    record: &WorktreeRecord,
    new_paths: &[&Path],
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let overlay = Overlay::lock(context, record)?;
    if new_paths.is_empty() {
        return work();
    }
    overlay.run_with_journal(&Journal::NewFiles, || {
        overlay.get_backup().run_with_copies(new_paths, || {
            overlay.modify_index(|index| index.add_paths(new_paths))?;
            work()
        })
    })
}

/// Runs `work` while the branch and the index are at `commit`, as they would be after `git commit`.
pub fn run_at_commit<T>(
    context: &Context,
    record: &WorktreeRecord,
    previous_head: &Oid,
    commit: &Oid,
    work: impl FnOnce() -> Result<T>,
) -> Result<T> {
    let overlay = Overlay::lock(context, record)?;
    let journal = Journal::Commit {
        previous_head: previous_head.clone(),
        commit: commit.clone(),
    };
    overlay.run_with_journal(&journal, || {
        overlay.move_branch(previous_head, commit)?;
        overlay.modify_index(|index| index.reset_to_commit(commit))?;
        work()
    })
}

/// Reverts an overlay whose process was killed. One that is still in use is left in place.
pub fn revert_abandoned_overlay(context: &Context, record: &WorktreeRecord) -> Result<()> {
    if !get_journal_directory(context, record).exists() {
        return Ok(());
    }
    let lock_name = LockName::Overlay(record.worktree_index);
    match context.store.locks.try_acquire_lock(lock_name)? {
        Some(lock) => Overlay::new(context, record, lock).revert(),
        None => Ok(()),
    }
}

/// Waits until no process uses an overlay of the worktree, and reverts an abandoned one.
pub fn wait_and_revert_overlay(context: &Context, record: &WorktreeRecord) -> Result<()> {
    Overlay::lock(context, record).map(drop)
}

/// Named after `worktree_id`, so that a journal is never applied to a re-created worktree.
fn get_journal_directory(context: &Context, record: &WorktreeRecord) -> Utf8PathBuf {
    let overlays_directory = context.store.state_directory.join("overlays");
    overlays_directory.join(record.worktree_id.as_str())
}

struct Overlay<'a> {
    context: &'a Context,
    record: &'a WorktreeRecord,
    journal_directory: Utf8PathBuf,
    _lock: Lock,
}

impl<'a> Overlay<'a> {
    fn new(context: &'a Context, record: &'a WorktreeRecord, lock: Lock) -> Self {
        Self {
            context,
            record,
            journal_directory: get_journal_directory(context, record),
            _lock: lock,
        }
    }

    fn lock(context: &'a Context, record: &'a WorktreeRecord) -> Result<Self> {
        let lock_name = LockName::Overlay(record.worktree_index);
        let lock = context.store.locks.acquire_lock(lock_name)?;
        let overlay = Self::new(context, record, lock);
        overlay.revert()?;
        Ok(overlay)
    }

    fn run_with_journal<T>(
        &self,
        journal: &Journal,
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let _watchdog = Watchdog::spawn(
            &std::env::current_exe()?,
            &["admin", "revert-overlay", self.record.subtask_id.as_str()],
            self.record.path.as_std_path(),
        )?;
        fs_err::create_dir_all(&self.journal_directory)?;
        let journal_path = self.journal_directory.join(JOURNAL_FILE);
        write_file_atomically(
            journal_path,
            &serde_json::to_vec(journal)?,
            FileMode::Regular,
        )?;
        let result = work();
        // The journal remains after an error, so the next command reverts the overlay.
        if let Err(error) = self.revert() {
            self.context.add_warning(error.get_message());
        }
        result
    }

    fn modify_index(&self, modify: impl Fn(IndexOverlay<'_>) -> Result<bool>) -> Result<()> {
        retry_on_conflict(|| {
            if modify(self.get_index())? {
                return Ok(Attempt::Done(()));
            }
            Ok(Attempt::Retry(RetryReason::WorktreeChanged))
        })
    }

    fn revert(&self) -> Result<()> {
        if !self.journal_directory.exists() {
            return Ok(());
        }
        let journal_path = self.journal_directory.join(JOURNAL_FILE);
        if journal_path.exists() {
            match serde_json::from_slice(&fs_err::read(&journal_path)?)? {
                Journal::NewFiles => self.revert_new_files()?,
                Journal::Commit {
                    previous_head,
                    commit,
                } => self.revert_commit(&previous_head, &commit)?,
            }
            fs_err::remove_file(journal_path)?;
        }
        Ok(fs_err::remove_dir_all(&self.journal_directory)?)
    }

    /// A git command that discards a file also writes the index. After a plain `rm`, the file stays deleted.
    fn revert_new_files(&self) -> Result<()> {
        let index = self.get_index();
        if index.is_index_rewritten()? {
            let restored_paths = self.get_backup().restore_discarded_files()?;
            if !restored_paths.is_empty() {
                let listed_paths = restored_paths.iter().take(MAX_PATHS_IN_WARNING);
                let listed_paths = text::join_with_commas(listed_paths.map(|path| path.display()));
                self.context
                    .add_warning(messages::check::format_new_files_restored(listed_paths));
            }
        }
        index.revert_added_paths()
    }

    /// If a person has moved the branch since, the branch and the index are left as they are.
    fn revert_commit(&self, previous_head: &Oid, commit: &Oid) -> Result<()> {
        let ref_name = self.record.branch.to_ref_name();
        if self.context.git.resolve_revision(&ref_name)?.as_ref() != Some(commit) {
            return Ok(());
        }
        self.get_index().revert_reset(commit)?;
        self.move_branch(commit, previous_head)
    }

    fn move_branch(&self, expected_head: &Oid, new_head: &Oid) -> Result<()> {
        let update = RefUpdate {
            name: self.record.branch.to_ref_name(),
            new_oid: Some(new_head.clone()),
            expected_oid: Some(expected_head.clone()),
        };
        let repository_lock = self.context.store.locks.lock_repository()?;
        self.context.git.update_refs(&repository_lock, &[update])
    }

    fn get_backup(&self) -> NewFileBackup<'_> {
        NewFileBackup {
            worktree_path: self.record.path.as_std_path(),
            backup_directory: self.journal_directory.join(BACKUP_DIRECTORY).into(),
        }
    }

    fn get_index(&self) -> IndexOverlay<'_> {
        IndexOverlay {
            checkout: self.context.git.get_checkout(&self.record.path),
            journal_directory: &self.journal_directory,
        }
    }
}
