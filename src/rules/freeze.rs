//! Derives the merge freeze from GitHub's data alone. An issue's labels, state, body and current title prove nothing.

use serde::{Deserialize, Serialize};

use super::{caller, marker};
use crate::model::freeze::{Freeze, FreezeState};
use crate::model::policy::Policy;
use crate::model::pull_request::{Comment, FreezeIssue, FreezeIssues, PullRequest, TimelineItem};

const LIFT_MARKER_NAME: &str = "lift";
/// Parts of the reasons for which GitHub's merge queue removes an entry by itself.
const FAILURE_REASON_PARTS: [&str; 3] = ["fail", "conflict", "time"];

#[derive(Serialize, Deserialize)]
struct LiftMarker {
    issue: u64,
}

pub fn format_lift_comment(issue_number: u64) -> String {
    let lift_marker = LiftMarker {
        issue: issue_number,
    };
    let marker_line = marker::format_marker(LIFT_MARKER_NAME, &lift_marker);
    format!("{marker_line}\nLifted the merge freeze.")
}

/// Whether `comment` is unedited and has the marker that lifts the freeze of `issue_number`.
pub fn has_lift_marker(comment: &Comment, issue_number: u64) -> bool {
    comment.last_edited_at.is_none()
        && marker::parse_leading_marker(LIFT_MARKER_NAME, &comment.body)
            .is_some_and(|marker: LiftMarker| marker.issue == issue_number)
}

/// Finds a lift by the author of `issue`. It needs no proof of write access: without that, `issue` was no freeze.
pub fn find_lift_by_author(issue: &FreezeIssue) -> Option<&Comment> {
    issue.comments.iter().find(|comment| {
        comment.author == issue.opening.author && has_lift_marker(comment, issue.number)
    })
}

fn find_lift<'a>(policy: &Policy, issue: &'a FreezeIssue) -> Option<&'a Comment> {
    let is_lift = |comment: &&Comment| {
        has_lift_marker(comment, issue.number) && caller::is_from_human_reviewer(policy, comment)
    };
    find_lift_by_author(issue).or_else(|| issue.comments.iter().find(is_lift))
}

/// Whether a person opened `issue`, and is not known to lack write access.
fn may_be_freeze(policy: &Policy, issue: &FreezeIssue) -> bool {
    let author = issue.opening.author.as_ref();
    issue.opening.can_push != Some(false)
        && author.is_some_and(|author| caller::is_human(policy, author))
}

/// Lists the freezes that are not lifted, including those whose author's access is unknown.
pub fn list_unlifted_issues<'a>(
    policy: &Policy,
    freezes: &'a FreezeIssues,
) -> Vec<&'a FreezeIssue> {
    let issues = freezes.issues.iter();
    issues
        .filter(|issue| may_be_freeze(policy, issue) && find_lift(policy, issue).is_none())
        .collect()
}

pub fn evaluate_freeze(policy: &Policy, freezes: &FreezeIssues) -> FreezeState {
    let issues = list_unlifted_issues(policy, freezes);
    let is_proven = |issue: &&&FreezeIssue| issue.opening.can_push == Some(true);
    match issues.iter().find(is_proven) {
        Some(issue) => FreezeState::Frozen(Freeze::from_issue(issue)),
        None if freezes.is_incomplete || !issues.is_empty() => FreezeState::Unknown,
        None => FreezeState::NotFrozen,
    }
}

/// Whether the last removal of `pull_request` from GitHub's merge queue was during a freeze, and not for a failure. It
/// then needs no new approval.
pub fn is_dequeued_by_freeze(
    policy: &Policy,
    freezes: &FreezeIssues,
    pull_request: &PullRequest,
) -> bool {
    let mut items = pull_request.timeline_items.iter();
    let Some(TimelineItem::Dequeued {
        created_at: removed_at,
        reason,
        ..
    }) = items.rfind(|item| matches!(item, TimelineItem::Dequeued { .. }))
    else {
        return false;
    };
    let reason = reason.as_deref().unwrap_or_default().to_lowercase();
    let is_during_freeze = |issue: &FreezeIssue| {
        may_be_freeze(policy, issue)
            && issue.opening.can_push == Some(true)
            && issue.opening.created_at <= *removed_at
            && find_lift(policy, issue).is_none_or(|lift| *removed_at <= lift.created_at)
    };
    !FAILURE_REASON_PARTS
        .iter()
        .any(|part| reason.contains(part))
        && freezes.issues.iter().any(is_during_freeze)
}
