//! Finds the approval that a review had before, and why it no longer holds. The result is only shown: it decides nothing.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use super::ApprovalMarker;
use crate::model::Revision;
use crate::model::policy::Policy;
use crate::model::pull_request::{PullRequest, Review};
use crate::model::records::Change;
use crate::model::subtask_state::{ApprovalState, ParentState, SubtaskState};
use crate::rules::caller;

#[derive(Clone, Debug, PartialEq)]
pub struct EarlierApproval {
    pub login: String,
    /// `None`, like `change`, if the approval was given on GitHub for a head that no revision names.
    pub revision: Option<Revision>,
    pub change: Option<Change>,
}

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct LostApproval {
    #[serde(rename = "by")]
    pub login: String,
    /// The revision that was approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub revision: Option<Revision>,
    pub reason: ApprovalLossReason,
    /// The time of the last push or of the approval's edit, and no earlier than the approval.
    #[serde(rename = "at")]
    #[schemars(with = "String")]
    pub lost_at: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ApprovalLossReason {
    ContentChanged,
    ParentChanged,
    ReviewDismissed,
    ReviewEdited,
    /// GitHub's records do not show which change was approved.
    Unverifiable,
}

/// The latest approval by any person, whether or not it still holds.
pub fn find_earlier_approval(policy: &Policy, state: &SubtaskState) -> Option<EarlierApproval> {
    let review = find_approving_review(policy, state.pull_request.as_ref()?)?;
    Some(describe_approval(state, review))
}

pub fn find_lost_approval(policy: &Policy, state: &SubtaskState) -> Option<LostApproval> {
    if !state.record.is_active() || state.approval.state != ApprovalState::Outdated {
        return None;
    }
    let pull_request = state.pull_request.as_ref()?;
    let review = find_approving_review(policy, pull_request)?;
    let approval = describe_approval(state, review);
    let has_merged_parent = !state.record.merged_parents.is_empty()
        || matches!(state.parent, ParentState::Merged { .. });
    let has_other_base_branch = ApprovalMarker::parse(&review.comment.body)
        .is_some_and(|marker| marker.base_branch != pull_request.base_ref_name);
    let reason = if review.comment.last_edited_at.is_some() {
        ApprovalLossReason::ReviewEdited
    } else if has_other_base_branch && !has_merged_parent {
        ApprovalLossReason::ParentChanged
    } else if approval.revision.is_some() && approval.revision != state.revision {
        ApprovalLossReason::ContentChanged
    } else if review.comment.has_state("DISMISSED") {
        ApprovalLossReason::ReviewDismissed
    } else {
        ApprovalLossReason::Unverifiable
    };
    let event_times = [
        review.submitted_at,
        review.comment.last_edited_at,
        pull_request.get_head_push_time(),
    ];
    Some(LostApproval {
        login: approval.login,
        revision: approval.revision,
        reason,
        lost_at: event_times.into_iter().flatten().max()?,
    })
}

fn find_approving_review<'a>(policy: &Policy, pull_request: &'a PullRequest) -> Option<&'a Review> {
    pull_request.reviews.iter().rfind(|review| {
        let comment = &review.comment;
        let is_approval = comment.has_state("APPROVED")
            || comment.has_state("DISMISSED")
            || (comment.has_state("COMMENTED") && super::has_approval_marker(&comment.body));
        is_approval && caller::is_from_human_reviewer(policy, comment)
    })
}

fn describe_approval(state: &SubtaskState, review: &Review) -> EarlierApproval {
    let login = review.comment.get_author_login().to_owned();
    let body = &review.comment.body;
    if let Some(marker) = ApprovalMarker::parse(body) {
        let mut words = body.lines().skip(1).flat_map(str::split_whitespace);
        return EarlierApproval {
            login,
            revision: words.find_map(|word| word.parse().ok()),
            change: Some(Change {
                base: marker.base,
                head: marker.head,
            }),
        };
    }
    let reviewed_head = review.commit.as_ref().map(|commit| &commit.oid);
    let mut revisions = state.record.revisions.iter();
    let record = revisions.rfind(|record| Some(&record.change.head) == reviewed_head);
    EarlierApproval {
        login,
        revision: record.map(|record| Revision::new(record.number, None)),
        change: record.map(|record| record.change.clone()),
    }
}
