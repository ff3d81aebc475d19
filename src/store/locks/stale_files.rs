//! Removes the files that a killed git or `workflow` process leaves in the git directory.

use std::time::{Duration, SystemTime};

use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use crate::git::worktree::is_managed_worktree;
use crate::store::discovery::TrunkLocation;
use crate::store::ref_names;

/// A running git process holds a ref lock for milliseconds, so a lock file that is unchanged for this long is stale.
const GRACE_PERIOD: Duration = Duration::from_secs(1);
const TEMPORARY_DIRECTORY_LIFETIME: Duration = Duration::from_hours(24);

const REPOSITORY_LOCK_FILES: [&str; 4] = [
    "packed-refs.lock",
    "packed-refs.new",
    "shallow.lock",
    "reftable/tables.list.lock",
];
/// Moving a branch also locks the `HEAD` that points to it.
const WORKTREE_LOCK_FILES: [&str; 2] = ["HEAD.lock", "reftable/tables.list.lock"];

pub struct StaleFileCleaner {
    git_directory: Utf8PathBuf,
    location: TrunkLocation,
}

impl StaleFileCleaner {
    pub fn new(git_directory: Utf8PathBuf, location: TrunkLocation) -> Self {
        Self {
            git_directory,
            location,
        }
    }

    /// `locked_at` is when the killed process acquired its lock. Older lock files, and those of refs that `workflow`
    /// does not write, belong to other programs and are kept.
    pub fn remove_stale_files(&self, locked_at: SystemTime) {
        let mut lock_files = Vec::new();
        for path in self.list_lock_paths() {
            if let Some(modified_at) = get_modification_time(&path)
                && modified_at >= locked_at
            {
                lock_files.push((path, modified_at));
            }
        }
        let incomplete_registrations = self.list_incomplete_registrations();
        if lock_files.is_empty() && incomplete_registrations.is_empty() {
            return;
        }

        std::thread::sleep(GRACE_PERIOD);
        for (path, modified_at) in lock_files {
            if get_modification_time(&path) == Some(modified_at) {
                let _ = std::fs::remove_file(path);
            }
        }
        for registration in self.list_incomplete_registrations() {
            if incomplete_registrations.contains(&registration) {
                let _ = std::fs::remove_dir_all(registration);
            }
        }
    }

    /// The paths at which git may have left a lock file for a ref that `workflow` writes. They need not exist.
    fn list_lock_paths(&self) -> Vec<Utf8PathBuf> {
        let mut paths = Vec::from(REPOSITORY_LOCK_FILES.map(|name| self.git_directory.join(name)));
        for registration in self.list_managed_registrations() {
            paths.extend(WORKTREE_LOCK_FILES.map(|name| registration.join(name)));
        }
        paths.push(
            self.git_directory
                .join(format!("{}.lock", self.location.to_tracking_ref())),
        );
        for directory in ref_names::list_branch_directories(&self.location.remote) {
            for path in list_directory_entries(&self.git_directory.join(directory)) {
                if ref_names::is_subtask_branch_file(&path) {
                    paths.extend(find_lock_files(&path));
                }
            }
        }
        for directory in ref_names::OWNED_REF_DIRECTORIES {
            paths.extend(find_lock_files(&self.git_directory.join(directory)));
        }
        paths
    }

    fn list_managed_registrations(&self) -> Vec<Utf8PathBuf> {
        let mut registrations = list_directory_entries(&self.git_directory.join("worktrees"));
        registrations.retain(|registration| is_managed_worktree(registration));
        registrations
    }

    /// An incomplete worktree registration makes every fetch fail.
    fn list_incomplete_registrations(&self) -> Vec<Utf8PathBuf> {
        let mut registrations = self.list_managed_registrations();
        registrations.retain(|registration| is_registration_incomplete(registration));
        registrations
    }
}

/// A killed command leaves its temporary directories, each with a copy of an index.
pub fn remove_expired_temporary_directories(state_directory: &Utf8Path) {
    for directory in list_directory_entries(&state_directory.join("tmp")) {
        if let Some(modified_at) = get_modification_time(&directory)
            && modified_at + TEMPORARY_DIRECTORY_LIFETIME < SystemTime::now()
        {
            let _ = std::fs::remove_dir_all(directory);
        }
    }
}

fn is_registration_incomplete(registration: &Utf8Path) -> bool {
    let read_file = |name| std::fs::read_to_string(registration.join(name)).unwrap_or_default();
    let lacks_common_directory = read_file("commondir").is_empty();
    // Git writes the null object id to `HEAD` before the real value.
    let lacks_head = read_file("HEAD").trim().trim_matches('0').is_empty();
    (lacks_common_directory || lacks_head) && !registration.join("index").exists()
}

/// The `*.lock` paths at or below `root`.
fn find_lock_files(root: &Utf8Path) -> Vec<Utf8PathBuf> {
    WalkDir::new(root)
        .into_iter()
        .flatten()
        .filter_map(|entry| Utf8PathBuf::try_from(entry.into_path()).ok())
        .filter(|path| path.extension() == Some("lock"))
        .collect()
}

/// Empty if `directory` cannot be read.
fn list_directory_entries(directory: &Utf8Path) -> Vec<Utf8PathBuf> {
    let Ok(entries) = directory.read_dir_utf8() else {
        return Vec::new();
    };
    entries.flatten().map(|entry| entry.into_path()).collect()
}

fn get_modification_time(path: &Utf8Path) -> Option<SystemTime> {
    path.symlink_metadata().ok()?.modified().ok()
}
