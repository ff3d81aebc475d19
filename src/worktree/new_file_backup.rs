//! Copies of the new files that an overlay adds to the index. Git treats an intent-to-add entry as
//! tracked, so `git reset --hard` deletes its file and `git restore` deletes or truncates it.

use std::fs::{File, Metadata};
use std::io::{Read, Seek};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use walkdir::WalkDir;

use crate::messages::Result;
use crate::runner::atomic_file::{FileMode, write_file_atomically};

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(50);
/// Limits polling to about a twentieth of one core, whatever the number of files.
const POLL_INTERVAL_FACTOR: u32 = 20;
/// Well below the default limit on open files, which is 256 on macOS.
const MAX_OPEN_FILES: usize = 100;

/// The inode, size and mtime of a file.
type FileVersion = (u64, u64, i64, i64);

/// A new file whose copy follows its edits.
struct WatchedFile {
    path: PathBuf,
    backup_path: PathBuf,
    copied_version: Option<FileVersion>,
    /// Keeps the last edits readable after git has deleted the file.
    open_file: Option<File>,
}

impl WatchedFile {
    fn refresh_copy(&mut self) -> Result<()> {
        let is_edited = |metadata: &Metadata| {
            // `git restore` leaves an empty file, which must not replace the copy.
            metadata.is_file()
                && metadata.len() > 0
                && Some(get_version(metadata)) != self.copied_version
        };
        let metadata = self.path.symlink_metadata().ok();
        let metadata = metadata.filter(|metadata| metadata.is_file() && metadata.len() > 0);
        let mut file = match (metadata, &self.open_file) {
            (Some(metadata), _) if is_edited(&metadata) => File::open(&self.path)?,
            (None, Some(file)) if is_edited(&file.metadata()?) => file.try_clone()?,
            _ => return Ok(()),
        };
        let metadata = file.metadata()?;
        let mut content = Vec::new();
        file.rewind()?;
        file.read_to_end(&mut content)?;
        if !content.is_empty() {
            write_file_atomically(&self.backup_path, &content, FileMode::Private)?;
            fs_err::set_permissions(&self.backup_path, metadata.permissions())?;
            self.copied_version = Some(get_version(&metadata));
            self.open_file = self.open_file.is_some().then_some(file);
        }
        Ok(())
    }
}

fn get_version(metadata: &Metadata) -> FileVersion {
    (
        metadata.ino(),
        metadata.len(),
        metadata.mtime(),
        metadata.mtime_nsec(),
    )
}

pub(super) struct NewFileBackup<'a> {
    pub worktree_path: &'a Path,
    pub backup_directory: PathBuf,
}

impl NewFileBackup<'_> {
    /// Copies the files, and keeps the copies current while `work` runs.
    pub fn run_with_copies<T>(
        &self,
        relative_paths: &[&Path],
        work: impl FnOnce() -> Result<T>,
    ) -> Result<T> {
        let mut watched_files = Vec::new();
        for relative_path in relative_paths {
            let path = self.worktree_path.join(relative_path);
            let metadata = fs_err::symlink_metadata(&path)?;
            let should_open = metadata.is_file() && watched_files.len() < MAX_OPEN_FILES;
            watched_files.push(WatchedFile {
                open_file: should_open.then(|| File::open(&path)).transpose()?,
                copied_version: Some(get_version(&metadata)),
                backup_path: self.backup_directory.join(relative_path),
                path,
            });
        }
        self.copy_files(relative_paths)?;
        std::thread::scope(|scope| {
            // Dropping `_sender` ends the thread, after one more refresh.
            let (_sender, receiver) = mpsc::channel::<()>();
            scope.spawn(move || {
                let mut interval = MIN_POLL_INTERVAL;
                let mut is_running = true;
                while is_running {
                    is_running = receiver.recv_timeout(interval) == Err(RecvTimeoutError::Timeout);
                    let start_time = Instant::now();
                    for file in &mut watched_files {
                        // After an error the previous copy remains, and the next refresh tries again.
                        let _ = file.refresh_copy();
                    }
                    interval = MIN_POLL_INTERVAL.max(start_time.elapsed() * POLL_INTERVAL_FACTOR);
                }
            });
            work()
        })
    }

    /// A hard link is no alternative: it changes the file's ctime, which counts as a write during the check.
    fn copy_files(&self, relative_paths: &[&Path]) -> Result<()> {
        for relative_path in relative_paths {
            let source_path = self.worktree_path.join(relative_path);
            let backup_path = self.backup_directory.join(relative_path);
            create_parent_directory(&backup_path)?;
            if source_path.is_symlink() {
                copy_symlink(&source_path, &backup_path)?;
            } else {
                fs_err::copy(source_path, backup_path)?;
            }
        }
        Ok(())
    }

    /// Restores each file that is missing or truncated, and returns their relative paths.
    pub fn restore_discarded_files(&self) -> Result<Vec<PathBuf>> {
        let mut restored_paths = Vec::new();
        if !self.backup_directory.exists() {
            return Ok(restored_paths);
        }
        for entry in WalkDir::new(&self.backup_directory).sort_by_file_name() {
            let backup_path = entry.map_err(std::io::Error::from)?.into_path();
            let metadata = fs_err::symlink_metadata(&backup_path)?;
            let Ok(relative_path) = backup_path.strip_prefix(&self.backup_directory) else {
                continue;
            };
            if metadata.is_dir() || !self.is_discarded(relative_path, &metadata) {
                continue;
            }
            let destination_path = self.worktree_path.join(relative_path);
            if metadata.is_symlink() {
                create_parent_directory(&destination_path)?;
                copy_symlink(&backup_path, &destination_path)?;
            } else {
                let content = fs_err::read(&backup_path)?;
                write_file_atomically(&destination_path, &content, FileMode::Private)?;
                fs_err::set_permissions(&destination_path, metadata.permissions())?;
            }
            restored_paths.push(relative_path.to_owned());
        }
        Ok(restored_paths)
    }

    /// Returns `false` if other content is at `relative_path`, or a file has replaced one of its
    /// ancestors: git overwrites an untracked file in those cases too.
    fn is_discarded(&self, relative_path: &Path, backup_metadata: &Metadata) -> bool {
        let read_metadata = |path: &Path| self.worktree_path.join(path).symlink_metadata();
        let mut ancestors = relative_path.ancestors().skip(1);
        if ancestors.any(|path| read_metadata(path).is_ok_and(|metadata| !metadata.is_dir())) {
            return false;
        }
        let Ok(metadata) = read_metadata(relative_path) else {
            return true;
        };
        let is_empty_file = metadata.is_file() && metadata.len() == 0;
        is_empty_file && backup_metadata.is_file() && backup_metadata.len() > 0
    }
}

fn create_parent_directory(path: &Path) -> Result<()> {
    Ok(fs_err::create_dir_all(path.parent().unwrap_or(path))?)
}

fn copy_symlink(source_path: &Path, destination_path: &Path) -> Result<()> {
    let target = fs_err::read_link(source_path)?;
    Ok(fs_err::os::unix::fs::symlink(target, destination_path)?)
}
