//! `start --revert`: starts a SubTask whose worktree has the inverse of a commit on trunk.

use super::checkout::StartedSubtask;
use super::creation::find_or_create_subtask;
use super::error::StartError;
use super::id_allocation::NewSubtask;
use crate::context::Context;
use crate::context::retry::require_completed_attempt;
use crate::messages::{Error, ErrorDetail, Result};
use crate::model::records::{Change, Subtask};
use crate::model::snapshot::SnapshotReason;
use crate::model::{ChangeType, ErrorCode, NextAction, Oid, SubtaskId, TaskId, Title};
use crate::query::remote_state::{FetchOptions, SubtaskSelection, fetch_remote_state};
use crate::query::subtask_state::load_subtask_state;
use crate::store::RefSnapshot;
use crate::worktree::body_file::require_no_credential;
use crate::worktree::error::WorktreeError;
use crate::worktree::scan::WorktreeScans;
use crate::worktree::state::Worktree;
use crate::worktree::transfer::{AppliedDiff, TreeDiff, apply_diff};
use crate::worktree::update::recover_interrupted_update;

const COMMIT_ID_LENGTHS: std::ops::RangeInclusive<usize> = 7..=64;

/// Each `None` is derived from the reverted change.
pub struct RevertRequest {
    /// A SubTask's id, or the start of a commit's.
    pub target: String,
    pub task_id: Option<TaskId>,
    pub change_type: Option<ChangeType>,
    pub title: Option<Title>,
}

pub fn start_with_revert(
    context: &Context,
    refs: &RefSnapshot,
    request: &RevertRequest,
) -> Result<StartedSubtask> {
    let (refs, commit, original) = resolve_target(context, refs, &request.target)?;
    let git = &context.git;
    let trunk_tip = refs.require_trunk_tip()?;
    let target = request.target.clone();
    let is_on_trunk = git.is_ancestor(&commit, trunk_tip)?;
    let parent = git.resolve_revision(&format!("{commit}^"))?;
    let Some(parent) = parent.filter(|_| is_on_trunk) else {
        return Err(StartError::NotRevertible { target }.into());
    };
    let inverse = Change {
        base: commit.clone(),
        head: parent,
    };
    let reverted_tree = git.merge_trees(&inverse.base, &inverse.head, trunk_tip)?;
    if reverted_tree.into_clean_tree() == Some(git.get_tree(trunk_tip)?) {
        return Err(StartError::AlreadyReverted { target }.into());
    }

    let new_subtask = build_new_subtask(context, request, &inverse, original.as_ref())?;
    require_no_credential(new_subtask.title.as_str(), "--title")?;
    require_no_credential(new_subtask.task_id.as_str(), "--task")?;
    let mut started = match find_or_create_subtask(context, &refs, &new_subtask) {
        // The error suggests `start --resume`, which would not apply the inverse.
        Err(error) if error.has_code(ErrorCode::SetupFailed) => {
            return Err(error.with_next_actions([NextAction::Retry, NextAction::AskHuman]));
        }
        result => result?,
    };
    apply_inverse(context, &started, &inverse)
        .map_err(|error| error.with_detail(ErrorDetail::Subtask(started.subtask_id.clone())))?;
    started.remote.refs = context.read_refs()?;
    // `next` follows from the worktree, which has no need of an edit.
    started.is_new = false;
    Ok(started)
}

pub fn is_commit_id(target: &str) -> bool {
    COMMIT_ID_LENGTHS.contains(&target.len()) && target.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Returns the fetched refs, the commit that `target` names, and the SubTask that was merged as that commit.
fn resolve_target(
    context: &Context,
    refs: &RefSnapshot,
    target: &str,
) -> Result<(RefSnapshot, Oid, Option<Subtask>)> {
    let build_error = || {
        Error::from(StartError::NotRevertible {
            target: target.to_owned(),
        })
    };
    if is_commit_id(target) {
        let refs = context.fetch_refs(refs)?;
        let revision = format!("{target}^{{commit}}");
        let commit = context.git.resolve_revision(&revision)?;
        let commit = commit.ok_or_else(build_error)?;
        let original = context.store.archive.find_merged_as(&refs, &commit)?;
        return Ok((refs, commit, original));
    }
    let subtask_id: SubtaskId = target.parse().map_err(|_| build_error())?;
    let options = FetchOptions::new(SubtaskSelection::One(subtask_id.clone()));
    let remote = fetch_remote_state(context, refs, &options)?;
    let original = load_subtask_state(context, &remote, &subtask_id)?.record;
    let Some(commit) = original.get_merge_commit().cloned() else {
        remote.require_github()?;
        return Err(build_error());
    };
    Ok((remote.refs, commit, Some(original)))
}

fn build_new_subtask(
    context: &Context,
    request: &RevertRequest,
    inverse: &Change,
    original: Option<&Subtask>,
) -> Result<NewSubtask> {
    let commit = &inverse.base;
    let original_title = match original {
        Some(original) => original.title.to_string(),
        None => {
            let git = &context.git;
            let entries = git.list_first_parent_commits(commit, &inverse.head)?;
            entries.into_iter().map(|entry| entry.subject).collect()
        }
    };
    let title = match &request.title {
        Some(title) => title.clone(),
        None => Title::for_revert(&original_title),
    };
    let original_task_id = original.map(|original| &original.task);
    let task_id = match request.task_id.as_ref().or(original_task_id) {
        Some(task_id) => task_id.clone(),
        None => TaskId::for_revert(commit),
    };
    Ok(NewSubtask {
        task_id,
        change_type: request.change_type.unwrap_or(ChangeType::Fix),
        title,
        parent_id: None,
        reverted_commit: Some(commit.clone()),
    })
}

/// Leaves a worktree that has any work unchanged, so that a repeated command applies `inverse` only once.
fn apply_inverse(context: &Context, started: &StartedSubtask, inverse: &Change) -> Result<()> {
    let subtask_lock = context.store.locks.lock_subtask(&started.subtask_id)?;
    let refs = recover_interrupted_update(context, &subtask_lock)?;
    let remote = started.remote.with_refs(refs);
    let scans = WorktreeScans::default();
    let worktree = Worktree::load_for_update(context, &remote, &scans, &subtask_lock, None)?;
    worktree.require_no_pending_sync()?;
    // A set-up command may have left files in a new worktree.
    if !started.is_new
        && (worktree.subtask.published.is_some() || worktree.has_unpublished_changes()?)
    {
        return Ok(());
    }
    let diff = TreeDiff {
        ancestor: inverse.base.clone(),
        tree: context.git.get_tree(&inverse.head)?,
        hidden_files: Vec::new(),
    };
    let attempt = apply_diff(&worktree, &subtask_lock, &diff, None, SnapshotReason::Sync)?;
    match require_completed_attempt(attempt)? {
        AppliedDiff::Clean => Ok(()),
        AppliedDiff::Conflicted(conflicts) => {
            Err(WorktreeError::from_conflicts(&worktree.record, &conflicts).into())
        }
    }
}

/// Returns the value of `--revert` for trunk's tip. `None` if the tip is a revert itself, or has no parent.
pub fn find_latest_revert_target(context: &Context, refs: &RefSnapshot) -> Result<Option<String>> {
    let trunk_tip = refs.require_trunk_tip()?;
    if let Some(record) = context.store.archive.find_merged_as(refs, trunk_tip)? {
        let is_revert = record.reverted_commit.is_some();
        return Ok((!is_revert).then(|| record.id.to_string()));
    }
    let parent = context.git.resolve_revision(&format!("{trunk_tip}^"))?;
    Ok(parent.map(|_| trunk_tip.as_short_str().to_owned()))
}
