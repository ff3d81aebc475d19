//! The current files of a worktree: a `git status` scan first, and their tree only on demand.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use camino::Utf8Path;

use super::file_system::compute_file_digest;
use super::overlay::revert_abandoned_overlay;
use super::withdrawn_paths::withdraw_published_files;
use crate::context::Context;
pub use crate::git::index::ObjectStorage;
use crate::git::index::TemporaryIndex;
use crate::git::status::{CacheMode, IndexFlaggedFile, StatusScan};
use crate::git::status_parser::{EntryKind, Status, StatusEntry};
use crate::git::{Checkout, Git};
use crate::messages::Result;
use crate::model::worktree_record::WorktreeRecord;
use crate::model::worktree_status::BlockingGitState;
use crate::model::{Digest, Oid, SubtaskId, limits};
use crate::query::remote_state::{FetchOptions, RemoteState, fetch_remote_state};
use crate::runner::parallel;
use crate::store::RefSnapshot;
use crate::store::worktree_records::is_worktree_usable;

/// How a prefetched scan uses the status cache.
#[derive(Clone, Copy)]
pub enum ScanCacheMode {
    /// For a command that changes the worktree next, which would invalidate a new cache entry.
    ReadOnly,
    ReadWrite,
}

/// Scans that were made before their worktrees are loaded. Threads may share it.
#[derive(Default)]
pub struct WorktreeScans {
    scans_by_subtask: Mutex<HashMap<SubtaskId, PrefetchedScan>>,
}

struct PrefetchedScan {
    /// The worktree's record from before the scan.
    record: WorktreeRecord,
    status_scan: StatusScan,
}

impl WorktreeScans {
    /// Removes the scan of `record`'s worktree, so that a later load sees later edits. Returns
    /// `None` if the record has changed since: another command then moved the worktree, and the
    /// scan would not match `record`.
    pub(super) fn take_scan(&self, record: &WorktreeRecord) -> Option<StatusScan> {
        let prefetched = self
            .scans_by_subtask
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .remove(&record.subtask_id)?;
        (prefetched.record == *record).then_some(prefetched.status_scan)
    }
}

/// Fetches the remote state, and scans the selected SubTasks' worktrees during the round trip.
pub fn fetch_and_scan(
    context: &Context,
    known_refs: &RefSnapshot,
    options: &FetchOptions,
    cache_mode: ScanCacheMode,
) -> Result<(RemoteState, WorktreeScans)> {
    let subtask_ids = options.selection.list_subtask_ids(known_refs);
    let (scans, remote) = parallel::run_in_parallel(
        || scan_worktrees(context, known_refs, &subtask_ids, cache_mode),
        || fetch_remote_state(context, known_refs, options),
    );
    Ok((remote?, scans))
}

/// Scans the usable worktrees of `subtask_ids` through the status cache. A scan that fails is
/// omitted: loading that worktree scans again and reports the error.
pub fn scan_worktrees(
    context: &Context,
    refs: &RefSnapshot,
    subtask_ids: &[SubtaskId],
    cache_mode: ScanCacheMode,
) -> WorktreeScans {
    let cache_mode = match cache_mode {
        ScanCacheMode::ReadOnly => CacheMode::ReadOnly,
        ScanCacheMode::ReadWrite => CacheMode::ReadWrite,
    };
    let records: Vec<&WorktreeRecord> = subtask_ids
        .iter()
        .filter_map(|subtask_id| refs.find_worktree_record(subtask_id))
        .filter(|record| is_worktree_usable(record))
        .collect();
    let scans = parallel::map_cpu_bound_items(&records, |&record| {
        revert_abandoned_overlay(context, record).ok()?;
        let checkout = context.git.get_checkout(&record.path);
        let prefetched = PrefetchedScan {
            record: record.clone(),
            status_scan: checkout.scan_status(cache_mode).ok()?,
        };
        Some((record.subtask_id.clone(), prefetched))
    });
    WorktreeScans {
        scans_by_subtask: Mutex::new(scans.into_iter().flatten().collect()),
    }
}

/// Scans the worktree at `path`, bypassing the status cache.
pub fn scan_worktree<'a>(
    git: &'a Git,
    path: &'a Utf8Path,
    record: &WorktreeRecord,
) -> Result<WorktreeScan<'a>> {
    let checkout = git.get_checkout(path);
    let status_scan = checkout.scan_status(CacheMode::Bypass)?;
    WorktreeScan::from_status_scan(checkout, status_scan, record)
}

/// How a worktree differs from its HEAD.
pub struct WorktreeScan<'a> {
    pub checkout: Checkout<'a>,
    pub head: Oid,
    /// The paths that differ from `head`, except `body_files`.
    pub entries: Vec<StatusEntry>,
    /// Untracked files that hold the text of a review or comment. They are never committed.
    pub body_files: Vec<StatusEntry>,
    /// Files that `git status` skips because of `--assume-unchanged` or `--skip-worktree`.
    pub hidden_files: Vec<IndexFlaggedFile>,
    /// The directories and files that git could not read. `entries` omits whatever is in them.
    pub unreadable_paths: Vec<PathBuf>,
    /// `None` if the scan did not list them.
    ignored_paths: Option<Vec<PathBuf>>,
    pub blocking_git_state: Option<BlockingGitState>,
}

/// A digest for each path that may differ from HEAD.
pub type FileDigests<'a> = BTreeMap<&'a Path, String>;

/// The tree of a worktree's files, and a temporary index that holds it.
pub struct StagedTree<'a> {
    pub index: TemporaryIndex<'a>,
    pub tree: Oid,
}

impl<'a> WorktreeScan<'a> {
    pub(super) fn from_status_scan(
        checkout: Checkout<'a>,
        status_scan: StatusScan,
        record: &WorktreeRecord,
    ) -> Result<Self> {
        let StatusScan {
            status,
            hidden_files,
            unreadable_paths,
            ignored_paths,
        } = status_scan;
        let blocking_git_state = find_blocking_git_state(checkout, &status, record)?;
        let mut entries = Vec::new();
        let mut body_files = Vec::new();
        for entry in status.entries {
            if is_body_file(checkout.git, record, &entry)? {
                body_files.push(entry);
            } else {
                entries.push(entry);
            }
        }
        for path in checkout.list_occupied_submodule_paths()? {
            mark_submodule_dirty(&mut entries, path);
        }
        let head = status
            .head
            .unwrap_or_else(|| record.sync_state.head.clone());
        withdraw_published_files(checkout, &record.sync_state, &head, &mut entries)?;
        Ok(Self {
            checkout,
            head,
            entries,
            body_files,
            hidden_files,
            unreadable_paths,
            ignored_paths,
            blocking_git_state,
        })
    }

    /// Lists the paths of `body_files`, which commits exclude.
    pub fn list_excluded_paths(&self) -> Vec<String> {
        self.body_files
            .iter()
            .map(|entry| entry.path.to_string_lossy().into_owned())
            .collect()
    }

    /// The part of [`Self::list_excluded_paths`] that a result lists.
    pub fn list_reported_excluded_paths(&self) -> Vec<String> {
        limits::truncate_list(&self.list_excluded_paths()).to_vec()
    }

    /// Lists the files that a commit would include and that the index may lack.
    pub fn list_new_paths(&self) -> Vec<&Path> {
        self.entries
            .iter()
            .filter(|entry| entry.kind == EntryKind::File && !entry.is_deleted)
            .filter(|entry| entry.is_untracked || (entry.is_new && entry.is_unstaged))
            .map(|entry| entry.path.as_path())
            .collect()
    }

    /// An ignored directory is listed as one path, without its contents.
    pub fn list_ignored_paths(&self) -> Result<Vec<PathBuf>> {
        match &self.ignored_paths {
            Some(paths) => Ok(paths.clone()),
            None => self.checkout.list_ignored_paths(),
        }
    }

    pub fn has_edits(&self) -> Result<bool> {
        let has_visible_edits = self
            .entries
            .iter()
            .any(|entry| entry.kind != EntryKind::NestedRepository);
        if has_visible_edits {
            return Ok(true);
        }
        if self.hidden_files.is_empty() {
            return Ok(false);
        }
        Ok(self.compute_tree()? != self.checkout.git.get_tree(&self.head)?)
    }

    /// Returns a digest for each path that may differ from `head`. It reads the contents, because
    /// timestamps can miss an edit.
    pub fn compute_file_digests(&self) -> Result<FileDigests<'_>> {
        let mut digests = BTreeMap::new();
        for entry in &self.entries {
            let digest = self.compute_entry_digest(entry)?;
            digests.insert(entry.path.as_path(), format!("{:?} {digest}", entry.kind));
        }
        for hidden_file in &self.hidden_files {
            let path = self.checkout.path.as_std_path().join(&hidden_file.path);
            digests.insert(&hidden_file.path, compute_file_digest(&path)?);
        }
        Ok(digests)
    }

    fn compute_entry_digest(&self, entry: &StatusEntry) -> Result<String> {
        if entry.is_deleted {
            return Ok(String::new());
        }
        if let EntryKind::Submodule { .. } = entry.kind {
            let path = self
                .checkout
                .path
                .join(entry.path.to_string_lossy().as_ref());
            let status = self.checkout.git.get_checkout(&path).read_status();
            return Ok(status
                .map(|status| format!("{status:?}"))
                .unwrap_or_default());
        }
        compute_file_digest(&self.checkout.path.as_std_path().join(&entry.path))
    }

    /// Returns a digest that changes whenever the worktree's tree does, and is cheaper to compute.
    pub fn compute_digest(&self) -> Result<Digest> {
        Ok(self.combine_digests(&self.compute_file_digests()?))
    }

    /// Returns the result of [`Self::compute_digest`] for known `file_digests`.
    pub fn combine_digests(&self, file_digests: &FileDigests<'_>) -> Digest {
        let settings_digest = self.checkout.compute_settings_digest();
        let mut parts = Vec::new();
        for (path, file_digest) in file_digests {
            parts.push(path.as_os_str().as_encoded_bytes());
            parts.push(file_digest.as_bytes());
        }
        // Untracking a file or unstaging a submodule changes no content, but guards depend on both.
        for entry in &self.entries {
            let is_submodule = matches!(entry.kind, EntryKind::Submodule { .. });
            if (entry.is_untracked && !entry.is_new) || (is_submodule && entry.is_unstaged) {
                parts.push(entry.path.as_os_str().as_encoded_bytes());
            }
        }
        parts.push(self.head.as_str().as_bytes());
        parts.push(settings_digest.as_bytes());
        Digest::from_parts(parts)
    }

    /// Returns the id of the files' tree without writing any object to the repository.
    pub fn compute_tree(&self) -> Result<Oid> {
        Ok(self.stage_files(ObjectStorage::Temporary)?.tree)
    }

    /// Stages the files in a temporary index. The worktree's own index is not changed.
    pub fn stage_files(&self, storage: ObjectStorage) -> Result<StagedTree<'a>> {
        let mut index = self.checkout.create_temporary_index(storage)?;
        if self.entries.is_empty() && self.hidden_files.is_empty() && self.body_files.is_empty() {
            let tree = self.checkout.git.get_tree(&self.head)?;
            return Ok(StagedTree { index, tree });
        }
        index.unhide_files(&self.hidden_files)?;
        let (deleted_entries, present_entries): (Vec<_>, Vec<_>) = self
            .entries
            .iter()
            .filter(|entry| entry.is_unstaged && entry.kind != EntryKind::NestedRepository)
            .partition(|entry| entry.is_deleted);
        let excluded_entries = deleted_entries.into_iter().chain(&self.body_files);
        index.remove_paths(excluded_entries.map(|entry| &entry.path))?;
        let present_paths = present_entries.into_iter().map(|entry| &entry.path);
        let hidden_paths = self.hidden_files.iter().map(|file| &file.path);
        index.stage_paths(present_paths.chain(hidden_paths))?;
        let tree = index.write_tree()?;
        Ok(StagedTree { index, tree })
    }
}

fn mark_submodule_dirty(entries: &mut Vec<StatusEntry>, path: PathBuf) {
    let kind = EntryKind::Submodule { is_dirty: true };
    match entries.iter_mut().find(|entry| entry.path == path) {
        Some(entry) => entry.kind = kind,
        None => entries.push(StatusEntry {
            path,
            kind,
            is_new: false,
            is_unstaged: false,
            is_deleted: false,
            is_untracked: false,
            index_only_version: None,
        }),
    }
}

fn find_blocking_git_state(
    checkout: Checkout<'_>,
    status: &Status,
    record: &WorktreeRecord,
) -> Result<Option<BlockingGitState>> {
    if let Some(operation) = checkout.find_operation_in_progress()? {
        let operation = operation.to_owned();
        return Ok(Some(BlockingGitState::OperationInProgress { operation }));
    }
    let mut entries = status.entries.iter();
    if let Some(entry) = entries.find(|entry| entry.kind == EntryKind::Unmerged) {
        let first_path = entry.path.to_string_lossy().into_owned();
        return Ok(Some(BlockingGitState::UnmergedEntries { first_path }));
    }
    if status.branch.as_deref() != Some(record.branch.as_str()) || status.head.is_none() {
        let expected_branch = record.branch.clone();
        return Ok(Some(BlockingGitState::WrongBranch { expected_branch }));
    }
    Ok(None)
}

fn is_body_file(git: &Git, record: &WorktreeRecord, entry: &StatusEntry) -> Result<bool> {
    let Some(path) = entry.path.to_str() else {
        return Ok(false);
    };
    if !entry.is_new || !record.is_body_file(path) {
        return Ok(false);
    }
    // While a new base is pending, the files that the published change added are untracked too.
    // They are code, whatever their name.
    if let Some(synced_change) = &record.sync_state.synced_change
        && record.sync_state.has_base_changed()
    {
        return Ok(git.read_file(&synced_change.head, path, 0)?.is_none());
    }
    Ok(true)
}
