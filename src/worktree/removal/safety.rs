//! Decides whether removing a finished SubTask's worktree could lose work.

use camino::Utf8PathBuf;

use crate::git::status_parser::EntryKind;
use crate::git::worktree::read_registered_path;
use crate::messages::{self, Message, Result};
use crate::model::Oid;
use crate::model::records::SubtaskOutcome;
use crate::model::text::join_with_commas;
use crate::worktree::file_system::has_submodules;
use crate::worktree::scan::WorktreeScan;
use crate::worktree::state::Worktree;

pub fn find_reason_to_keep(worktree: &Worktree<'_>) -> Result<Option<Message>> {
    use messages::worktree as catalog;
    let context = worktree.context;
    let refs = &worktree.remote.refs;
    let merge_commit = worktree.subtask.record.get_merge_commit();
    if context.current_directory.starts_with(worktree.get_path()) {
        return Ok(Some(catalog::format_reason_current_directory()));
    }
    let children = refs.list_children(worktree.get_subtask_id());
    let child_ids = join_with_commas(children.map(|child| &child.id));
    if merge_commit.is_some() && !child_ids.is_empty() {
        return Ok(Some(catalog::format_reason_unsynced_children(child_ids)));
    }
    if worktree.is_git_operation_in_progress() {
        return Ok(Some(catalog::format_reason_git_operation()));
    }
    if let Some(path) = find_nested_worktree(worktree) {
        return Ok(Some(catalog::format_reason_nested_worktree(path)));
    }
    if let Some(merge_commit) = merge_commit
        && !context
            .git
            .is_ancestor(merge_commit, refs.require_trunk_tip()?)?
    {
        return Ok(Some(catalog::format_reason_merge_not_on_trunk()));
    }
    if has_unmerged_changes(worktree)? {
        return Ok(Some(catalog::format_reason_unmerged_changes()));
    }
    if has_submodule_changes(&worktree.scan)? {
        return Ok(Some(catalog::format_reason_submodule_changes()));
    }
    Ok(None)
}

/// Git does not list a worktree in an ignored directory, and moving it would break its registration.
fn find_nested_worktree(worktree: &Worktree<'_>) -> Option<Utf8PathBuf> {
    let root = worktree.get_path().canonicalize_utf8().ok()?;
    let registrations = worktree.context.git.list_registrations();
    registrations
        .iter()
        .filter_map(|registration| read_registered_path(registration)?.canonicalize_utf8().ok())
        .find(|path| path.starts_with(&root) && *path != root)
}

/// Whether a finished SubTask's worktree holds anything that is neither on trunk nor backed up.
pub fn has_unmerged_changes(worktree: &Worktree<'_>) -> Result<bool> {
    let git = &worktree.context.git;
    let scan = &worktree.scan;
    if let Some(backed_up_tree) = &worktree.record.backed_up_tree
        && !worktree.has_head_moved()
        && scan.compute_tree()? == *backed_up_tree
    {
        return Ok(false);
    }
    let Some(SubtaskOutcome::Merged {
        head: merged_head, ..
    }) = &worktree.subtask.record.outcome
    else {
        return Ok(true);
    };
    let has_pending_sync = worktree.record.conflict.is_some() || worktree.record.journal.is_some();
    if has_pending_sync || !worktree.context.store.refs.fetch_commit(merged_head)? {
        return Ok(true);
    }
    if worktree.has_base_changed() {
        return Ok(true);
    }
    let has_edits = scan.has_edits()?;
    if !has_edits && git.is_ancestor(&scan.head, merged_head)? {
        return Ok(false);
    }
    if worktree.has_manual_commits() {
        return Ok(true);
    }
    let Some(synced_change) = &worktree.get_sync_state().synced_change else {
        return Ok(true);
    };
    let current_tree = if has_edits {
        scan.compute_tree()?
    } else {
        git.get_tree(&scan.head)?
    };
    if current_tree != git.get_tree(&synced_change.head)? {
        return Ok(true);
    }
    Ok(!is_synced_change_merged(worktree, merged_head)?)
}

/// Whether `merged_head` contains the worktree's `synced_change`, either as it is or restacked.
pub fn is_synced_change_merged(worktree: &Worktree<'_>, merged_head: &Oid) -> Result<bool> {
    let git = &worktree.context.git;
    let Some(synced_change) = &worktree.get_sync_state().synced_change else {
        return Ok(false);
    };
    if git.is_ancestor(&synced_change.head, merged_head)? {
        return Ok(true);
    }
    // Others may have pushed on top of the last restack, even to the same lines, so test the
    // restacked head as well as `merged_head`.
    let restacked_head = worktree.subtask.record.get_published_head();
    for head in restacked_head.into_iter().chain([merged_head]) {
        if git.is_ancestor(head, merged_head)?
            && git.replay_change(synced_change, head)? == Some(git.get_tree(head)?)
        {
            return Ok(true);
        }
    }
    // A replay would repeat the lines of a changelog conflict that the restack resolved.
    let Some(published) = &worktree.subtask.record.published else {
        return Ok(false);
    };
    Ok(git.is_ancestor(&published.change.head, merged_head)?
        && git.is_restack(synced_change, &published.change)?)
}

fn has_submodule_changes(scan: &WorktreeScan<'_>) -> Result<bool> {
    let checkout = scan.checkout;
    let dirty_submodule = EntryKind::Submodule { is_dirty: true };
    if scan
        .entries
        .iter()
        .any(|entry| entry.kind == dirty_submodule)
    {
        return Ok(true);
    }
    if !has_submodules(checkout.path) {
        return Ok(false);
    }
    checkout.has_unsaved_submodule_work()
}
