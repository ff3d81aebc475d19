//! A SubTask's worktree as a command loads it, and the preconditions that commands place on it.
//!
//! Loading combines three sources: the SubTask's shared state, this clone's [`WorktreeRecord`],
//! and a scan of the files. The record's [`SyncState`] names the commits that the files are built
//! on. It is out of date if a user has run git in the worktree or a publish was killed, so loading
//! corrects it in memory. Loading changes no ref and no file.

use camino::Utf8Path;

use super::error::WorktreeError;
use super::overlay::revert_abandoned_overlay;
use super::scan::{WorktreeScan, WorktreeScans, scan_worktree};
use super::uncommitted_change::list_dropped_published_paths;
use crate::context::Context;
use crate::messages::Result;
use crate::model::next_action::StatusScope;
use crate::model::records::Change;
use crate::model::subtask_state::{LifecycleState, ParentState, SubtaskState};
use crate::model::worktree_record::{SyncState, WorktreeRecord};
use crate::model::{NextAction, Oid, SubtaskId};
use crate::query::base_commit::{find_purged_trunk_commit, infer_base_commit};
use crate::query::parent::load_parent_state;
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::load_subtask_state;
use crate::rules::next::get_carry_action;
use crate::rules::state::{get_lifecycle_state, is_closed_by_base_deletion};
use crate::store::worktree_records::is_worktree_usable;
use crate::store::{Stored, SubtaskLock};

pub struct Worktree<'a> {
    pub context: &'a Context,
    /// The refs and pull requests from which the other fields were derived.
    pub remote: &'a RemoteState,
    pub subtask: SubtaskState,
    /// The record as it is in `remote.refs`. A write of the record expects its `oid`.
    pub stored_record: &'a Stored<WorktreeRecord>,
    /// `stored_record` with `sync_state` and `body_files` brought up to date.
    pub record: WorktreeRecord,
    /// The parent that the files are built on. It differs from `subtask.parent` after a `stack`
    /// that is not published yet.
    pub parent: ParentState,
    /// How the files differed from HEAD when the worktree was loaded.
    pub scan: WorktreeScan<'a>,
}

impl<'a> Worktree<'a> {
    /// Loads the worktree in whatever state it is. Uses its scan from `scans` if there is one, and
    /// scans the files otherwise.
    pub fn load(
        context: &'a Context,
        remote: &'a RemoteState,
        scans: &WorktreeScans,
        subtask: SubtaskState,
    ) -> Result<Self> {
        Self::load_with_body_file(context, remote, scans, subtask, None)
    }

    /// Loads the locked SubTask's worktree for a command that changes it. Fails if another clone
    /// owns the SubTask, or a user has a git operation in progress.
    ///
    /// `body_file` is the worktree-relative path given to `--body-file`, which commits exclude.
    pub fn load_for_update(
        context: &'a Context,
        remote: &'a RemoteState,
        scans: &WorktreeScans,
        subtask_lock: &SubtaskLock,
        body_file: Option<&str>,
    ) -> Result<Self> {
        let subtask = load_subtask_state(context, remote, subtask_lock.get_subtask_id())?;
        let worktree = Self::load_with_body_file(context, remote, scans, subtask, body_file)?;
        worktree.require_owned_by_this_clone()?;
        worktree.require_no_git_operation()?;
        Ok(worktree)
    }

    /// Has the preconditions of [`Self::load_for_update`], but takes no lock: `check` changes
    /// neither refs nor files.
    pub fn load_for_check(
        context: &'a Context,
        remote: &'a RemoteState,
        scans: &WorktreeScans,
        subtask_id: &SubtaskId,
    ) -> Result<Self> {
        let subtask = load_subtask_state(context, remote, subtask_id)?;
        let worktree = Self::load(context, remote, scans, subtask)?;
        worktree.require_owned_by_this_clone()?;
        worktree.require_no_git_operation()?;
        Ok(worktree)
    }

    pub fn get_subtask_id(&self) -> &SubtaskId {
        &self.record.subtask_id
    }

    pub fn get_path(&self) -> &Utf8Path {
        &self.record.path
    }

    pub fn get_sync_state(&self) -> &SyncState {
        &self.record.sync_state
    }

    /// Scans the files again, to detect edits made since the worktree was loaded.
    pub fn rescan(&self) -> Result<WorktreeScan<'_>> {
        scan_worktree(&self.context.git, &self.record.path, &self.record)
    }

    /// Whether a user's git command has moved HEAD from the commit at which `workflow` left it.
    pub fn has_head_moved(&self) -> bool {
        self.scan.head != self.get_sync_state().head
    }

    /// Whether HEAD is a commit that a user made: neither the base nor the published head.
    pub fn has_manual_commits(&self) -> bool {
        self.get_sync_state().is_manual_commit(&self.scan.head)
    }

    /// Whether the files are built on another base than the published change is.
    pub fn has_base_changed(&self) -> bool {
        self.get_sync_state().has_base_changed()
    }

    /// Whether the worktree has a base, a commit or an edit that its published change lacks.
    pub fn has_unpublished_changes(&self) -> Result<bool> {
        if self.has_base_changed() || self.scan.head != *self.get_sync_state().get_synced_head() {
            return Ok(true);
        }
        self.scan.has_edits()
    }

    /// Whether a user has left a merge, rebase or the like unfinished, or has switched branches.
    pub fn is_git_operation_in_progress(&self) -> bool {
        self.scan.blocking_git_state.is_some()
    }

    pub fn require_no_git_operation(&self) -> Result<()> {
        match self.scan.blocking_git_state.clone() {
            Some(git_state) => Err(WorktreeError::BlockedByGitState { git_state }.into()),
            None => Ok(()),
        }
    }

    /// Fails if a sync was interrupted, has left a conflict, or has left published edits uncommitted that are gone since.
    pub fn require_no_pending_sync(&self) -> Result<()> {
        let worktree_path = self.record.path.clone();
        if self.record.journal.is_some() {
            return Err(WorktreeError::SyncInterrupted { worktree_path }.into());
        }
        if let Some(conflict) = &self.record.conflict {
            let conflicts = conflict.paths.clone();
            return Err(WorktreeError::PendingConflict {
                worktree_path,
                conflicts,
            }
            .into());
        }
        if self.subtask.record.is_active() {
            let paths = Vec::from_iter(list_dropped_published_paths(&self.record, &self.scan)?);
            if !paths.is_empty() {
                return Err(WorktreeError::EditsDropped { paths }.into());
            }
        }
        Ok(())
    }

    /// Fails if the SubTask has been merged, closed or discarded.
    pub fn require_active(&self) -> Result<()> {
        let state = get_lifecycle_state(&self.subtask);
        if !matches!(state, LifecycleState::Merged | LifecycleState::Closed) {
            return Ok(());
        }
        let next_action = if state == LifecycleState::Merged && self.has_unpublished_changes()? {
            get_carry_action(&self.subtask.record)
        } else if is_closed_by_base_deletion(&self.subtask) {
            NextAction::Sync
        } else {
            NextAction::Status(StatusScope::Current)
        };
        let subtask_id = self.get_subtask_id().clone();
        Err(WorktreeError::SubtaskFinished {
            subtask_id,
            state,
            next_action,
        }
        .into())
    }

    fn require_owned_by_this_clone(&self) -> Result<()> {
        let subtask = &self.subtask.record;
        if subtask.is_active() && !self.context.store.clone_id.is_this_clone(&subtask.owner) {
            let subtask_id = subtask.id.clone();
            return Err(WorktreeError::OwnedByOtherClone { subtask_id }.into());
        }
        Ok(())
    }

    fn load_with_body_file(
        context: &'a Context,
        remote: &'a RemoteState,
        scans: &WorktreeScans,
        subtask: SubtaskState,
        body_file: Option<&str>,
    ) -> Result<Self> {
        let stored_record = require_usable_record(remote, &subtask.record.id)?;
        let mut record = stored_record.value.clone();
        if let Some(body_file) = body_file {
            record.body_files.insert(body_file.to_owned());
        }
        let path = &stored_record.value.path;
        let scan = match scans.take_scan(&stored_record.value) {
            Some(status_scan) => {
                let checkout = context.git.get_checkout(path);
                WorktreeScan::from_status_scan(checkout, status_scan, &record)?
            }
            None => {
                revert_abandoned_overlay(context, &record)?;
                scan_worktree(&context.git, path, &record)?
            }
        };
        // A tracked file is code, even if it was given to `--body-file`.
        if let Some(body_file) = body_file
            && !scan
                .list_excluded_paths()
                .iter()
                .any(|path| path == body_file)
        {
            record.body_files.remove(body_file);
        }
        reconcile_interrupted_publish(context, &subtask, &mut record)?;
        let parent = match &record.sync_state.pending_parent {
            Some(pending) => load_parent_state(context, remote, pending.parent.as_ref())?,
            None => subtask.parent.clone(),
        };
        let mut worktree = Self {
            context,
            remote,
            subtask,
            stored_record,
            record,
            parent,
            scan,
        };
        if worktree.has_head_moved()
            && !worktree.is_git_operation_in_progress()
            && worktree.record.journal.is_none()
        {
            worktree.reconcile_moved_head()?;
        }
        Ok(worktree)
    }

    /// Updates the sync state after a user has committed, pushed, pulled, merged or rebased.
    fn reconcile_moved_head(&mut self) -> Result<()> {
        // A private base is a commit of an unpublished parent's files, and only a sync removes
        // those files again. On any other base they would look like this SubTask's edits.
        let is_base_fixed = self.get_sync_state().is_base_unpublished;
        if let Some(change) = self.find_published_change_in_head()? {
            if !is_base_fixed {
                self.record.sync_state.base = change.base.clone();
            }
            self.record.sync_state.synced_change = Some(change);
        }
        if !is_base_fixed {
            let sync_state = self.get_sync_state();
            let purged_commit = find_purged_trunk_commit(
                self.context,
                self.remote,
                self.scan.checkout,
                sync_state,
                &self.scan.head,
            )?;
            let known_base = purged_commit.as_ref().unwrap_or(&sync_state.base);
            let base = self.infer_base(known_base, &self.scan.head)?;
            self.record.sync_state.base = base;
        }
        Ok(())
    }

    /// Returns the part of the remote branch that HEAD contains, if that is more than
    /// `synced_change`. Others may since have pushed on top of that part, or restacked it.
    fn find_published_change_in_head(&self) -> Result<Option<Change>> {
        let git = &self.context.git;
        let head = &self.scan.head;
        let synced_change = self.get_sync_state().synced_change.as_ref();
        let Some(published) = &self.subtask.published else {
            return Ok(None);
        };
        if synced_change == Some(&published.change) {
            return Ok(None);
        }
        if git.is_ancestor(&published.change.head, head)? {
            return Ok(Some(published.change.clone()));
        }
        let Some(synced_change) = synced_change else {
            return Ok(None);
        };
        let remote_heads = std::iter::once(&published.change.head).chain(&published.external_head);
        for remote_head in remote_heads {
            if git.has_commit(remote_head)?
                && let Some(merge_base) = git.find_merge_base(head, remote_head)?
                && merge_base != synced_change.head
                && git.is_ancestor(&synced_change.head, &merge_base)?
            {
                let base = self.infer_base(&synced_change.base, &merge_base)?;
                return Ok(Some(Change {
                    base,
                    head: merge_base,
                }));
            }
        }
        Ok(None)
    }

    fn infer_base(&self, known_base: &Oid, head: &Oid) -> Result<Oid> {
        infer_base_commit(
            self.context,
            self.remote,
            &self.parent,
            Some(known_base),
            head,
        )
    }
}

fn require_usable_record<'a>(
    remote: &'a RemoteState,
    subtask_id: &SubtaskId,
) -> Result<&'a Stored<WorktreeRecord>> {
    match remote.refs.find_stored_worktree_record(subtask_id) {
        Some(stored_record) if is_worktree_usable(&stored_record.value) => Ok(stored_record),
        _ => {
            let subtask_id = subtask_id.clone();
            Err(WorktreeError::NotUsable { subtask_id }.into())
        }
    }
}

/// Updates `record` after a publish that was killed between its push and its write of the record.
/// The SubTask's `last_publish` shows that the push came from this worktree.
fn reconcile_interrupted_publish(
    context: &Context,
    subtask: &SubtaskState,
    record: &mut WorktreeRecord,
) -> Result<()> {
    let Some(last_publish) = &subtask.record.last_publish else {
        return Ok(());
    };
    let change = &last_publish.checked_change;
    let sync_state = &mut record.sync_state;
    if last_publish.worktree_id == record.worktree_id
        && sync_state.last_published_head.as_ref() != Some(&change.head)
        && context.git.has_commit(&change.head)?
    {
        sync_state.last_published_head = Some(change.head.clone());
        sync_state.base = change.base.clone();
        sync_state.synced_change = Some(change.clone());
        sync_state.pending_parent = None;
    }
    Ok(())
}
