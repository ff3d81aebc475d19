//! The result of `sync` and of `stack`.

use schemars::JsonSchema;
use serde::Serialize;

use super::apply::SyncResult;
use crate::context::action_log::ActionLog;
use crate::context::{Context, ContextError};
use crate::messages::Result;
use crate::model::action::PerformedAction;
use crate::model::output::{DependencyOutput, WorkspaceOutput};
use crate::model::subtask_state::{ApprovalState, LifecycleState, ParentState, SubtaskState};
use crate::model::{NextAction, Revision, SubtaskId};
use crate::query::parent::load_parent_state;
use crate::query::subtask_state::load_subtask_state;
use crate::rules;
use crate::rules::next::{CommandOutcome, SubtaskFacts, get_next_actions};
use crate::rules::restrictions::would_push_void_approval;
use crate::services::status::load_worktree_presence;
use crate::worktree::scan::{ScanCacheMode, scan_worktrees};

#[derive(Serialize, JsonSchema)]
pub struct SyncOutput {
    pub subtask: SubtaskId,
    pub workspace: WorkspaceOutput,
    pub state: LifecycleState,
    pub dependency: Option<DependencyOutput>,
    /// The published change was moved to a new base.
    pub restacked: bool,
    pub files_changed: usize,
    pub revision: Option<Revision>,
    pub revision_effect: RevisionEffect,
    pub approval_effect: ApprovalEffect,
    /// There are changes to publish, and the current files have not passed `check`.
    pub check_required: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub actions: Vec<PerformedAction>,
    pub next: Vec<NextAction>,
}

#[derive(Clone, Copy, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum RevisionEffect {
    /// There is no review yet.
    None,
    Kept,
    /// Someone else has pushed or edited the body since the last publish.
    ChangedOutside,
    /// The worktree has a conflict resolution, which `review update` will publish as a new revision.
    UpdateRequired,
}

#[derive(Clone, Copy, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ApprovalEffect {
    /// There was no approval.
    None,
    Kept,
    /// A person has to approve again.
    Lost,
    Unknown,
}

pub fn build_sync_output(
    context: &Context,
    result: SyncResult,
    action_log: &ActionLog,
) -> Result<SyncOutput> {
    let remote = &result.remote;
    let subtask_id = &result.previous_state.record.id;
    let mut subtask = load_subtask_state(context, remote, subtask_id)?;
    // The pull request was read before the push, so it does not show the dismissal yet.
    let dismisses_approvals = remote
        .get_repository()
        .is_ok_and(|repository| would_push_void_approval(&repository.rules, &subtask));
    if result.was_restacked && dismisses_approvals {
        subtask.approval.state = ApprovalState::Outdated;
    }
    let record =
        remote
            .refs
            .find_worktree_record(subtask_id)
            .ok_or(ContextError::WorktreeRequired {
                active_subtasks: Vec::new(),
            })?;
    let scans = scan_worktrees(
        context,
        &remote.refs,
        std::slice::from_ref(subtask_id),
        ScanCacheMode::ReadOnly,
    );
    let worktree = load_worktree_presence(context, remote, &scans, &subtask)?;

    let is_merged = subtask.record.get_merge_commit().is_some();
    let parent = match &record.sync_state.pending_parent {
        Some(pending) => load_parent_state(context, remote, pending.parent.as_ref())?,
        None if is_merged => ParentState::None,
        None => subtask.parent.clone(),
    };
    let revision_effect = match subtask.get_review_revision() {
        None => RevisionEffect::None,
        Some(_) if record.sync_state.has_base_changed() && !is_merged => {
            RevisionEffect::UpdateRequired
        }
        Some(revision) if revision.has_external_changes() => RevisionEffect::ChangedOutside,
        Some(_) => RevisionEffect::Kept,
    };
    let has_unchecked_changes = worktree
        .get_status()
        .is_some_and(|status| status.has_unpublished_changes && status.checked_risk.is_none());
    Ok(SyncOutput {
        subtask: subtask_id.clone(),
        workspace: WorkspaceOutput::from_path(&record.path),
        state: rules::state::get_lifecycle_state(&subtask),
        dependency: DependencyOutput::from_parent(&parent),
        restacked: result.was_restacked,
        files_changed: result.changed_file_count,
        revision: subtask.get_review_revision().cloned(),
        revision_effect,
        approval_effect: get_approval_effect(&result.previous_state, &subtask, revision_effect),
        check_required: has_unchecked_changes && !is_merged,
        actions: action_log.to_actions(context.get_language()),
        next: get_next_actions(&CommandOutcome::Synced {
            subtask: SubtaskFacts {
                state: &subtask,
                worktree: &worktree,
            },
            has_logged_actions: !action_log.is_empty(),
            has_github_error: remote.get_github_error().is_some(),
        }),
    })
}

fn get_approval_effect(
    previous: &SubtaskState,
    current: &SubtaskState,
    revision_effect: RevisionEffect,
) -> ApprovalEffect {
    match current.approval.state {
        ApprovalState::Unknown => ApprovalEffect::Unknown,
        ApprovalState::Approved if !matches!(revision_effect, RevisionEffect::UpdateRequired) => {
            ApprovalEffect::Kept
        }
        _ if previous.approval.is_approved() && current.record.get_merge_commit().is_some() => {
            ApprovalEffect::Kept
        }
        ApprovalState::None => ApprovalEffect::None,
        ApprovalState::Approved | ApprovalState::Outdated => ApprovalEffect::Lost,
    }
}
