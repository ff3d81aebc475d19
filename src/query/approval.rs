//! An approval is valid while replaying the approved change on the current base gives the current tree.

use super::remote_state::RemoteState;
use crate::context::Context;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::policy::Policy;
use crate::model::pull_request::PullRequest;
use crate::model::records::Change;
use crate::model::subtask_state::{Approval, ApprovalState};
use crate::rules::approval::{ApprovalReview, ApprovedBase, ApprovedChange, list_approval_reviews};

pub fn evaluate_approval(
    context: &Context,
    remote: &RemoteState,
    policy: &Policy,
    pull_request: &PullRequest,
    change: &Change,
) -> Result<Approval> {
    // The part that was not read may have the review or the base change that voids the approval.
    if !pull_request.is_complete {
        return Ok(Approval {
            state: ApprovalState::Unknown,
            ..Approval::default()
        });
    }
    let related_pull_requests = remote.list_related_pull_requests();
    let mut approval = Approval::default();
    for review in list_approval_reviews(
        policy,
        pull_request,
        context.store.refs.get_trunk().as_str(),
        &related_pull_requests,
    ) {
        if is_change_approved(context, remote, pull_request, &review, change)? {
            approval.state = ApprovalState::Approved;
            approval.risk = approval.risk.max(review.risk);
            approval.approved_at = approval.approved_at.max(Some(review.submitted_at));
            approval.is_first |= review.is_first;
            approval.approvers.push(review.reviewer);
        } else if !approval.is_approved() {
            approval.state = ApprovalState::Outdated;
        }
    }
    Ok(approval)
}

/// Whether what `merge_commit` changed on trunk is what a person approved.
pub fn evaluate_merged_approval(
    context: &Context,
    remote: &RemoteState,
    policy: &Policy,
    pull_request: &PullRequest,
    merge_commit: &Oid,
) -> Result<Approval> {
    let Some(base) = context.git.resolve_revision(&format!("{merge_commit}^"))? else {
        return Ok(Approval::default());
    };
    evaluate_approval(
        context,
        remote,
        policy,
        pull_request,
        &Change {
            base,
            head: merge_commit.clone(),
        },
    )
}

fn is_change_approved(
    context: &Context,
    remote: &RemoteState,
    pull_request: &PullRequest,
    review: &ApprovalReview,
    change: &Change,
) -> Result<bool> {
    let Some(ApprovedChange { base, head }) = &review.change else {
        return Ok(false);
    };
    if !context.store.refs.fetch_commit(head)? {
        return Ok(false);
    }
    let git = &context.git;
    let approved_base = match base {
        ApprovedBase::Commit(commit) => git.has_commit(commit)?.then(|| commit.clone()),
        // After the merge, trunk's tip may contain `head` itself.
        ApprovedBase::MergeBaseWithTrunk if remote.get_merge_commit(pull_request).is_some() => {
            git.find_unique_merge_base(head, &change.base)?
        }
        ApprovedBase::MergeBaseWithTrunk => {
            git.find_unique_merge_base(head, remote.refs.require_trunk_tip()?)?
        }
        ApprovedBase::MergeBaseWith(parent_head)
            if context.store.refs.fetch_commit(parent_head)? =>
        {
            git.find_unique_merge_base(head, parent_head)?
        }
        ApprovedBase::MergeBaseWith(_) => None,
    };
    match approved_base {
        Some(base) => git.is_restack(
            &Change {
                base,
                head: head.clone(),
            },
            change,
        ),
        None => Ok(false),
    }
}
