//! Summarizes a SubTask's worktree for `status` and for the rules that compute `next`.

use crate::context::Context;
use crate::messages::Result;
use crate::model::limits;
use crate::model::subtask_state::{ParentState, SubtaskState};
use crate::model::worktree_record::ProvisioningStage;
use crate::model::worktree_status::{BlockingGitState, WorktreePresence, WorktreeStatus};
use crate::query::remote_state::RemoteState;
use crate::rules::merge_queue::is_head_pinned;
use crate::services::check::find_checked_risk;
use crate::store::worktree_records::is_worktree_usable;
use crate::worktree::removal::has_unmerged_changes;
use crate::worktree::scan::WorktreeScans;
use crate::worktree::state::Worktree;

pub fn load_worktree_presence(
    context: &Context,
    remote: &RemoteState,
    scans: &WorktreeScans,
    subtask: &SubtaskState,
) -> Result<WorktreePresence> {
    let is_owner = context.store.clone_id.is_this_clone(&subtask.record.owner);
    let is_active = subtask.record.is_active();
    if is_active && !is_owner {
        return Ok(WorktreePresence::NotInThisClone);
    }
    let worktree_record = match remote.refs.find_worktree_record(&subtask.record.id) {
        Some(record) if is_worktree_usable(record) => record,
        _ if is_active => return Ok(WorktreePresence::Missing),
        _ => return Ok(WorktreePresence::NotInThisClone),
    };
    let status_result = Worktree::load(context, remote, scans, subtask.clone())
        .and_then(|worktree| build_worktree_status(&worktree));
    let status = match status_result {
        Ok(status) => status,
        // A worktree that git cannot read may have unpublished changes.
        Err(error) => WorktreeStatus {
            path: worktree_record.path.clone(),
            has_unpublished_changes: true,
            blocking_git_state: Some(BlockingGitState::Unreadable {
                reason: context.localize(&error.get_message()),
            }),
            ..WorktreeStatus::default()
        },
    };
    Ok(WorktreePresence::Present(status))
}

pub fn build_worktree_status(worktree: &Worktree<'_>) -> Result<WorktreeStatus> {
    let record = &worktree.record;
    let subtask = &worktree.subtask.record;
    let has_unpublished_changes = if subtask.is_active() {
        worktree.has_unpublished_changes()?
    } else {
        has_unmerged_changes(worktree)?
    };
    let unpublished_commits = list_unpublished_commits(worktree)?;
    let is_publishable =
        subtask.is_active() && (has_unpublished_changes || subtask.pull_request.is_none());
    let checked_risk = if is_publishable {
        find_checked_risk(worktree)?
    } else {
        None
    };
    // While a journal exists, the checkout that writes the conflicts is incomplete.
    let conflicts = match &record.conflict {
        Some(conflict) if record.journal.is_none() => Some(conflict.paths.clone()),
        _ => None,
    };
    Ok(WorktreeStatus {
        path: record.path.clone(),
        is_current: worktree.context.is_current_worktree(record),
        has_unpublished_changes,
        unpublished_commits,
        checked_risk,
        needs_sync: subtask.is_active() && needs_sync(worktree),
        has_setup_failed: record.stage == ProvisioningStage::Setup,
        conflicts,
        blocking_git_state: worktree.scan.blocking_git_state.clone(),
    })
}

/// Lists the commits that were made with git directly, each as its short id and subject.
fn list_unpublished_commits(worktree: &Worktree<'_>) -> Result<Vec<String>> {
    if !worktree.has_manual_commits() {
        return Ok(Vec::new());
    }
    let synced_head = worktree.get_sync_state().get_synced_head();
    let commits = worktree
        .context
        .git
        .list_first_parent_commits(&worktree.scan.head, synced_head)?;
    Ok(commits
        .iter()
        .take(limits::MAX_LISTED_PATHS)
        .map(|commit| format!("{} {}", commit.oid.as_short_str(), commit.subject))
        .collect())
}

/// New commits on trunk alone require no sync, because the merge queue restacks the change.
fn needs_sync(worktree: &Worktree<'_>) -> bool {
    let subtask = &worktree.subtask;
    let sync_state = worktree.get_sync_state();
    let has_interrupted_update = worktree.record.journal.is_some();
    let has_parent_changed = match &worktree.parent {
        ParentState::Merged { .. } => true,
        ParentState::Open { tip, .. } => *tip != sync_state.base && !is_head_pinned(subtask),
        ParentState::None => sync_state.is_base_unpublished,
        ParentState::Unpublished(_) | ParentState::Closed(_) => false,
    };
    let has_remote_branch_changed = subtask
        .get_published_change()
        .is_some_and(|change| sync_state.synced_change.as_ref() != Some(change));
    let needs_retarget = !subtask.has_expected_base_branch
        && sync_state.pending_parent.is_none()
        && !matches!(worktree.parent, ParentState::Closed(_));
    has_interrupted_update || has_parent_changed || has_remote_branch_changed || needs_retarget
}
