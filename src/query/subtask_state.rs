//! Derives one SubTask's state from its record, its branch and its pull request.

use super::approval::{evaluate_approval, evaluate_merged_approval};
use super::base_commit::infer_base_commit;
use super::ci::load_ci_summary;
use super::error::QueryError;
use super::parent::{get_base_branch, get_current_outcome, get_parent_tip, load_parent_state};
use super::path_risk::compute_path_risk;
use super::remote_state::RemoteState;
use crate::context::Context;
use crate::messages::Result;
use crate::model::pull_request::PullRequest;
use crate::model::records::{Change, PublishedChange, Subtask};
use crate::model::subtask_state::{
    Approval, ApprovalState, CiState, CiSummary, ParentState, SubtaskState,
};
use crate::model::{Revision, Risk, SubtaskId};
use crate::rules;

pub fn load_subtask_state(
    context: &Context,
    remote: &RemoteState,
    subtask_id: &SubtaskId,
) -> Result<SubtaskState> {
    let record = context
        .store
        .archive
        .require_subtask(&remote.refs, subtask_id)?;
    derive_subtask_state(context, remote, record)
}

pub fn derive_subtask_state(
    context: &Context,
    remote: &RemoteState,
    record: Subtask,
) -> Result<SubtaskState> {
    let mut state = derive_branch_state(context, remote, record)?;
    if let Some(change) = state.get_published_change().cloned()
        && let Some(pull_request) = state.pull_request.clone()
    {
        add_review_state(context, remote, &mut state, &pull_request, &change)?;
        state.has_base_conflict =
            has_base_conflict(context, remote, &state, &pull_request, &change)?;
        if state.record.is_active() && pull_request.is_open() {
            let repository = remote.get_repository()?;
            state.is_tested_ahead = rules::merge_queue::is_tested_ahead(
                remote.refs.get_queue_record(),
                &repository.rules,
                &state,
            );
            if pull_request.base_ref_name == context.store.refs.get_trunk().as_str() {
                rules::restrictions::mark_required_threads(&repository.rules, &mut state.threads);
            }
            state.restrictions = rules::restrictions::list_restrictions(
                remote.refs.get_policy(),
                repository,
                &state,
                &pull_request,
            );
        }
    }
    Ok(state)
}

/// The fields that come from git. Those that come from the review are empty, or unknown if it could not be read.
fn derive_branch_state(
    context: &Context,
    remote: &RemoteState,
    mut record: Subtask,
) -> Result<SubtaskState> {
    record.outcome = get_current_outcome(remote, &record);
    let mut parent = ParentState::None;
    let mut published = record.published.clone();
    let mut is_up_to_date = true;
    if record.is_active() {
        parent = load_parent_state(context, remote, record.parent.as_ref())?;
        published = find_published_change(context, remote, &record, &parent)?;
        if let Some(published) = &published
            && let Some(parent_tip) = get_parent_tip(remote, &parent)
        {
            is_up_to_date = *parent_tip == published.change.base;
        }
    }
    let pull_request = remote.find_pull_request(&record).cloned();
    if let (Some(reference), Some(pull_request)) = (&mut record.pull_request, &pull_request)
        && reference.id != pull_request.id
    {
        // A person has replaced the pull request. The next write of the record stores the new one.
        *reference = pull_request.to_reference();
    }
    let body = pull_request
        .as_ref()
        .map(|pull_request| pull_request.body.as_str());
    let revision = published
        .as_ref()
        .and_then(|published| rules::revision::get_current_revision(&record, published, body));
    let mut approval = Approval::default();
    let mut ci = CiSummary::default();
    if record.pull_request.is_some() && pull_request.is_none() {
        approval.state = ApprovalState::Unknown;
        ci.state = CiState::Unknown;
    }
    Ok(SubtaskState {
        record,
        pull_request,
        published,
        revision,
        parent,
        has_expected_base_branch: true,
        is_up_to_date,
        has_base_conflict: false,
        is_ready: false,
        approval,
        changes_requested_by: Vec::new(),
        ci,
        threads: Vec::new(),
        ejection_reason: None,
        restrictions: Vec::new(),
        freeze: remote.evaluate_freeze(),
        verdict: None,
        requires_local_checks: false,
        is_tested_ahead: false,
    })
}

fn add_review_state(
    context: &Context,
    remote: &RemoteState,
    state: &mut SubtaskState,
    pull_request: &PullRequest,
    change: &Change,
) -> Result<()> {
    let policy = remote.refs.get_policy();
    let is_active = state.record.is_active();
    state.is_ready = rules::approval::is_marked_ready(policy, pull_request);
    state.changes_requested_by = rules::approval::list_change_requesters(policy, pull_request);
    state.threads = rules::threads::list_threads(policy, pull_request);
    if is_active && pull_request.is_open() {
        state.verdict = context.store.verdicts.find_verdict(&remote.refs, change)?;
    }
    state.approval = match state.record.get_merge_commit() {
        Some(merge_commit) => {
            evaluate_merged_approval(context, remote, policy, pull_request, merge_commit)?
        }
        None => evaluate_approval(context, remote, policy, pull_request, change)?,
    };
    state.ci = load_ci_summary(context, remote, state, pull_request, change)?;
    state.requires_local_checks = state.ci.state == CiState::Disabled && !policy.checks.is_empty();
    let freezes = &remote.get_repository()?.freezes;
    if !rules::freeze::is_dequeued_by_freeze(policy, freezes, pull_request) {
        state.ejection_reason =
            rules::approval::find_ejection_reason(pull_request, state.approval.approved_at);
    }
    state.has_expected_base_branch = !is_active
        || pull_request.base_ref_name == get_base_branch(context, remote, &state.parent).as_str();
    Ok(())
}

/// A restack that leaves no change counts as a conflict too.
fn has_base_conflict(
    context: &Context,
    remote: &RemoteState,
    state: &SubtaskState,
    pull_request: &PullRequest,
    change: &Change,
) -> Result<bool> {
    // The trial merge costs a process, so it runs only if GitHub reports a conflict or a restack is due.
    let needs_trial_merge = pull_request.mergeable == "CONFLICTING"
        || state.approval.is_approved()
        || matches!(state.parent, ParentState::Merged { .. });
    if !needs_trial_merge || state.is_up_to_date || !pull_request.is_open() {
        return Ok(false);
    }
    let Some(parent_tip) = get_parent_tip(remote, &state.parent) else {
        return Ok(false);
    };
    match context.git.replay_change(change, parent_tip)? {
        Some(restacked_tree) => Ok(restacked_tree == context.git.get_tree(parent_tip)?),
        None => Ok(true),
    }
}

/// The recorded change, unless someone has pushed to the branch without `workflow`.
fn find_published_change(
    context: &Context,
    remote: &RemoteState,
    record: &Subtask,
    parent: &ParentState,
) -> Result<Option<PublishedChange>> {
    let recorded = record.published.as_ref();
    let branch_tip = match remote.refs.find_remote_head(&record.get_branch()) {
        Some(branch_tip) if Some(branch_tip) != record.get_published_head() => branch_tip,
        _ => return Ok(recorded.cloned()),
    };
    let recorded_base = recorded.map(|recorded| &recorded.change.base);
    let base = infer_base_commit(context, remote, parent, recorded_base, branch_tip)?;
    let change = Change {
        base,
        head: branch_tip.clone(),
    };
    let external_head = match recorded {
        Some(recorded) if context.git.is_restack(&recorded.change, &change)? => {
            recorded.external_head.clone()
        }
        _ => Some(branch_tip.clone()),
    };
    Ok(Some(PublishedChange {
        change,
        external_head,
    }))
}

pub fn require_current_revision(state: &SubtaskState) -> Result<&Revision> {
    state.revision.as_ref().ok_or_else(|| {
        QueryError::RevisionMissing {
            subtask_id: state.record.id.clone(),
        }
        .into()
    })
}

/// The highest of the risks that the record, the labels, the approval and the changed paths give.
pub fn compute_risk(context: &Context, remote: &RemoteState, state: &SubtaskState) -> Result<Risk> {
    let label_risk = state
        .pull_request
        .as_deref()
        .map(rules::risk::compute_label_risk)
        .unwrap_or_default();
    let stated_risk = state.record.risk.max(state.approval.risk).max(label_risk);
    if stated_risk == Risk::High || !state.record.is_active() {
        return Ok(stated_risk);
    }
    let Some(change) = state.get_published_change() else {
        return Ok(stated_risk);
    };
    let entries = context
        .git
        .get_object_database()
        .diff_trees(&change.base, &change.head)?;
    compute_path_risk(
        &context.git,
        remote.refs.get_policy(),
        remote.refs.require_trunk_tip()?,
        entries.iter().map(|entry| entry.file.path.as_str()),
    )
}
