//! An exclusive lock on one file. The file is non-empty while its holder runs git commands that write refs.

use std::fs::File;
use std::io;
use std::time::SystemTime;

use camino::Utf8Path;
use fs2::FileExt;

use crate::model::SubtaskId;
use crate::runner::get_interrupted_child_count;

/// Released when dropped, or by the operating system when the process dies. Its file is never deleted.
#[must_use]
pub struct Lock {
    file: File,
    /// The number of interrupted child processes at the time of acquisition.
    interrupted_child_count: u64,
    preserves_in_use_marker: bool,
}

impl Lock {
    /// Returns `None` if the file at `path` is already locked.
    pub(super) fn try_acquire(path: &Utf8Path) -> io::Result<Option<Self>> {
        let file = fs_err::OpenOptions::new()
            .create(true)
            .truncate(false)
            .write(true)
            .open(path)?
            .into_file();
        match FileExt::try_lock_exclusive(&file) {
            Ok(()) => Ok(Some(Self {
                file,
                interrupted_child_count: get_interrupted_child_count(),
                preserves_in_use_marker: false,
            })),
            Err(error) if error.kind() == fs2::lock_contended_error().kind() => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// If the file still has an in-use marker, its previous holder was killed. Returns when that holder set the marker.
    pub(super) fn read_in_use_marker(&self) -> io::Result<Option<SystemTime>> {
        let metadata = self.file.metadata()?;
        if metadata.len() == 0 {
            return Ok(None);
        }
        metadata.modified().map(Some)
    }

    pub(super) fn write_in_use_marker(&self) -> io::Result<()> {
        // Truncating first updates the modification time even if a marker exists.
        self.file.set_len(0)?;
        self.file.set_len(1)
    }

    /// Leaves the marker in the file when this lock is dropped.
    pub(super) fn preserve_in_use_marker(&mut self) {
        self.preserves_in_use_marker = true;
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // A git process that was killed on its own leaves the same stale files as one killed with this process.
        let was_child_interrupted = self.interrupted_child_count != get_interrupted_child_count();
        if !self.preserves_in_use_marker && !was_child_interrupted {
            let _ = self.file.set_len(0);
        }
        let _ = FileExt::unlock(&self.file);
    }
}

/// Exclusive access to one SubTask's worktree, worktree record and snapshots.
#[must_use]
pub struct SubtaskLock {
    subtask_id: SubtaskId,
    _lock: Lock,
}

impl SubtaskLock {
    pub(super) fn new(subtask_id: SubtaskId, lock: Lock) -> Self {
        Self {
            subtask_id,
            _lock: lock,
        }
    }

    pub fn get_subtask_id(&self) -> &SubtaskId {
        &self.subtask_id
    }
}
