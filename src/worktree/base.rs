//! Determines the commit that a SubTask's files should be built on.

use std::collections::HashSet;

use super::included_files::IncludedFiles;
use super::scan::{ObjectStorage, WorktreeScans};
use super::state::Worktree;
use crate::context::Context;
use crate::messages::Result;
use crate::model::attempt::{Attempt, RetryReason};
use crate::model::changed_file::FileStatus;
use crate::model::subtask_state::ParentState;
use crate::model::worktree_record::{BaseCommit, SyncState, WorktreeRecord};
use crate::model::{Oid, SubtaskId};
use crate::query::parent::get_parent_tip;
use crate::query::remote_state::RemoteState;
use crate::query::subtask_state::load_subtask_state;
use crate::store::worktree_records::is_worktree_usable;

/// Returns the tip of `parent`, or a private commit of its worktree's files if it is unpublished.
/// The private base of `current_state` is reused if it has the same files.
///
/// Returns `None` if `parent` has no tip, or is unpublished and either in another clone or in the
/// middle of a sync.
pub fn resolve_base_commit(
    context: &Context,
    remote: &RemoteState,
    parent: &ParentState,
    current_state: Option<&SyncState>,
) -> Result<Attempt<Option<BaseCommit>>> {
    let ParentState::Unpublished(parent_id) = parent else {
        let tip = get_parent_tip(remote, parent).cloned();
        return Ok(Attempt::Done(tip.map(BaseCommit::from_public_commit)));
    };
    if !remote
        .refs
        .find_worktree_record(parent_id)
        .is_some_and(has_consistent_files)
    {
        return Ok(Attempt::Done(None));
    }
    let parent_state = load_subtask_state(context, remote, parent_id)?;
    let parent_worktree = Worktree::load(context, remote, &WorktreeScans::default(), parent_state)?;
    let tree = write_shareable_tree(&parent_worktree)?;
    // The parent's lock is not held, so verify that no sync rewrote its files during the staging.
    let current_refs = context.read_refs()?;
    let current_record = current_refs.find_stored_worktree_record(parent_id);
    if current_record.is_none_or(|record| record.oid != parent_worktree.stored_record.oid) {
        return Ok(Attempt::Retry(RetryReason::WorktreeChanged));
    }
    let oid = match current_state {
        Some(state) if state.is_base_unpublished && context.git.get_tree(&state.base)? == tree => {
            state.base.clone()
        }
        _ => {
            let parents = vec![&parent_worktree.get_sync_state().base];
            let subject = format_unpublished_base_subject(parent_id);
            context.git.write_metadata_commit(&tree, parents, subject)?
        }
    };
    Ok(Attempt::Done(Some(BaseCommit {
        oid,
        is_unpublished: true,
    })))
}

/// Writes the tree of the worktree's files without what is private to it: edits that an index flag hides, and copies
/// of `.worktreeinclude` files that have lost their ignore rule.
fn write_shareable_tree(worktree: &Worktree<'_>) -> Result<Oid> {
    let Worktree { context, scan, .. } = worktree;
    let staged = scan.stage_files(ObjectStorage::Repository)?;
    // With this setting, git itself sets assume-unchanged on every file that it writes or stages.
    let is_stat_ignored = context.git.config.is_true("core.ignorestat");
    let hidden_paths: HashSet<_> = scan
        .hidden_files
        .iter()
        .filter(|file| file.is_skip_worktree || !is_stat_ignored)
        .map(|file| &file.path)
        .collect();
    let included_files = IncludedFiles::load(context)?;
    let allowed_paths = &worktree.remote.refs.get_policy().guards.allow_secrets;
    let objects = context.git.get_object_database();
    let mut reverting_entries = Vec::new();
    for entry in objects.diff_trees(&staged.tree, &scan.head)? {
        let path = &entry.file.path;
        // The diff is reversed, so a new file is a deletion.
        let is_private_copy = entry.file.status == FileStatus::Deleted
            && !allowed_paths.is_match(path)
            && included_files
                .find_source(worktree.get_path(), path)?
                .is_some();
        if is_private_copy || hidden_paths.contains(&entry.path) {
            reverting_entries.push(entry);
        }
    }
    if reverting_entries.is_empty() {
        return Ok(staged.tree);
    }
    staged.index.write_tree_with(&reverting_entries)
}

/// Returns the subject of the commit that holds the unpublished files of `parent_id`.
pub fn format_unpublished_base_subject(parent_id: &SubtaskId) -> String {
    format!("Unpublished files of {parent_id}")
}

fn has_consistent_files(record: &WorktreeRecord) -> bool {
    is_worktree_usable(record) && record.conflict.is_none() && record.journal.is_none()
}
