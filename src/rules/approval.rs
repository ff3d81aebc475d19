//! Derives people's decisions about a pull request from GitHub's data alone.

mod earlier;

pub use earlier::{
    ApprovalLossReason, EarlierApproval, LostApproval, find_earlier_approval, find_lost_approval,
};

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{caller, marker};
use crate::model::policy::Policy;
use crate::model::pull_request::{Account, PullRequest, PushedCommit, Review, TimelineItem};
use crate::model::{Digest, Oid, Revision, Risk};

const APPROVAL_MARKER_NAME: &str = "approval";
const DECISIVE_REVIEW_STATES: [&str; 3] = ["APPROVED", "CHANGES_REQUESTED", "DISMISSED"];

/// The marker on the first line of a review. It records what `gate approve` showed the reviewer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ApprovalMarker {
    #[serde(rename = "pull")]
    pub pull_number: u64,
    /// The pull request's base branch at the time: the parent's branch, or trunk.
    #[serde(rename = "parent")]
    pub base_branch: String,
    pub base: Oid,
    pub head: Oid,
    pub risk: Risk,
    /// The digests of the names of the checks that the reviewer does not wait for.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waivers: Vec<Digest>,
    /// `gate approve --first`.
    #[serde(rename = "first", default, skip_serializing_if = "std::ops::Not::not")]
    pub is_first: bool,
}

impl ApprovalMarker {
    pub fn format_review_body(&self, revision: &Revision) -> String {
        let marker_line = marker::format_marker(APPROVAL_MARKER_NAME, self);
        let Self {
            head, base, risk, ..
        } = self;
        let order = if self.is_first {
            " ahead of the queue,"
        } else {
            ""
        };
        format!("{marker_line}\nApproved {revision}{order} with risk {risk}: {head} on {base}.")
    }

    fn parse(body: &str) -> Option<Self> {
        marker::parse_leading_marker(APPROVAL_MARKER_NAME, body)
    }
}

/// A person's approval of some change. The caller determines whether that change is equivalent to
/// the current one.
#[derive(Clone, Debug, PartialEq)]
pub struct ApprovalReview {
    pub reviewer: String,
    pub submitted_at: Timestamp,
    /// `None` if the approved change cannot be determined, or the parent has changed since.
    pub change: Option<ApprovedChange>,
    pub is_first: bool,
    pub risk: Risk,
}

#[derive(Clone, Debug, PartialEq)]
pub struct ApprovedChange {
    pub base: ApprovedBase,
    pub head: Oid,
}

/// The base of an approved change. GitHub's web UI shows the diff from the merge base of the head
/// and the base branch.
#[derive(Clone, Debug, PartialEq)]
pub enum ApprovedBase {
    /// The commit that an `ApprovalMarker` names.
    Commit(Oid),
    MergeBaseWithTrunk,
    /// The merge base with this head of the parent's branch.
    MergeBaseWith(Oid),
}

/// Another pull request of this repository, which may belong to a parent.
#[derive(Clone, Copy)]
pub struct RelatedPullRequest<'a> {
    pub pull_request: &'a PullRequest,
    pub is_on_trunk: bool,
}

pub fn has_approval_marker(body: &str) -> bool {
    ApprovalMarker::parse(body).is_some()
}

/// Whether a person, rather than an agent's account, marked the pull request ready for review.
pub fn is_marked_ready(policy: &Policy, pull_request: &PullRequest) -> bool {
    !pull_request.is_draft
        && find_ready_actor(pull_request).is_some_and(|actor| caller::is_human(policy, actor))
}

/// Returns the account that last marked the pull request ready for review.
pub fn find_ready_actor(pull_request: &PullRequest) -> Option<&Account> {
    for item in pull_request.timeline_items.iter().rev() {
        if let TimelineItem::Ready { actor, .. } = item {
            return actor.as_ref();
        }
    }
    None
}

/// Lists the logins of the people whose latest decision is a request for changes.
pub fn list_change_requesters(policy: &Policy, pull_request: &PullRequest) -> Vec<String> {
    list_latest_decisions(policy, pull_request)
        .filter(|review| review.comment.has_state("CHANGES_REQUESTED"))
        .map(|review| review.comment.get_author_login().to_owned())
        .collect()
}

/// Lists each person's latest decision that is not a request for changes. A dismissed or edited
/// review is listed with no `change`.
pub fn list_approval_reviews(
    policy: &Policy,
    pull_request: &PullRequest,
    trunk: &str,
    related: &[RelatedPullRequest<'_>],
) -> Vec<ApprovalReview> {
    let history = PullRequestHistory {
        pull_request,
        trunk,
        related,
    };
    let mut approvals = Vec::new();
    for review in list_latest_decisions(policy, pull_request) {
        if review.comment.has_state("CHANGES_REQUESTED") {
            continue;
        }
        let Some(submitted_at) = review.submitted_at else {
            continue;
        };
        let marker = ApprovalMarker::parse(&review.comment.body);
        approvals.push(ApprovalReview {
            reviewer: review.comment.get_author_login().to_owned(),
            submitted_at,
            change: history.find_approved_change(review, marker.as_ref(), submitted_at),
            is_first: marker.as_ref().is_some_and(|marker| marker.is_first),
            risk: marker.map_or(Risk::Normal, |marker| marker.risk),
        });
    }
    approvals
}

/// Lists the waivers in the latest reviews of `approvers`, whose approvals are valid for the current change.
pub fn list_waivers(
    policy: &Policy,
    pull_request: &PullRequest,
    approvers: &[String],
) -> Vec<Digest> {
    list_latest_decisions(policy, pull_request)
        .filter(|review| {
            approvers
                .iter()
                .any(|login| login == review.comment.get_author_login())
        })
        .filter_map(|review| ApprovalMarker::parse(&review.comment.body))
        .flat_map(|marker| marker.waivers)
        .collect()
}

/// Returns why the merge queue removed the current head. A head pushed after the removal, or an
/// `approved_at` after it, clears the result.
pub fn find_ejection_reason(
    pull_request: &PullRequest,
    approved_at: Option<Timestamp>,
) -> Option<String> {
    let last_removal = pull_request
        .timeline_items
        .iter()
        .rfind(|item| matches!(item, TimelineItem::Dequeued { .. }));
    let Some(TimelineItem::Dequeued {
        created_at: removed_at,
        reason,
        before_commit,
    }) = last_removal
    else {
        return None;
    };
    let is_current_head = before_commit
        .as_ref()
        .is_some_and(|commit| commit.oid == pull_request.head_ref_oid)
        || pull_request
            .get_head_push_time()
            .is_some_and(|pushed_at| pushed_at <= *removed_at);
    let is_approved_again = approved_at.is_some_and(|approved_at| approved_at > *removed_at);
    let is_queued_again = pull_request.merge_queue_entry.is_some();
    if !is_current_head || is_approved_again || is_queued_again || !pull_request.is_open() {
        return None;
    }
    Some(reason.as_deref().unwrap_or("removed").to_owned())
}

/// Lists each person's latest decisive review, ordered by login. GitHub lets the author of a pull
/// request only comment on it, so the author's comment with an approval marker is an approval.
fn list_latest_decisions<'a>(
    policy: &Policy,
    pull_request: &'a PullRequest,
) -> impl Iterator<Item = &'a Review> {
    let mut reviews_by_login = BTreeMap::new();
    for review in &pull_request.reviews {
        let comment = &review.comment;
        if !caller::is_from_human_reviewer(policy, comment) {
            continue;
        }
        let is_self_approval = comment.has_state("COMMENTED")
            && comment.author == pull_request.author
            && has_approval_marker(&comment.body);
        if is_self_approval
            || DECISIVE_REVIEW_STATES
                .iter()
                .any(|state| comment.has_state(state))
        {
            reviews_by_login.insert(comment.get_author_login(), review);
        }
    }
    reviews_by_login.into_values()
}

/// The data needed to reconstruct what a pull request showed at an earlier time.
struct PullRequestHistory<'a> {
    pull_request: &'a PullRequest,
    trunk: &'a str,
    related: &'a [RelatedPullRequest<'a>],
}

impl PullRequestHistory<'_> {
    fn find_approved_change(
        &self,
        review: &Review,
        marker: Option<&ApprovalMarker>,
        submitted_at: Timestamp,
    ) -> Option<ApprovedChange> {
        // An edit may have altered the marker, or removed it together with the approved risk.
        if review.comment.has_state("DISMISSED") || review.comment.last_edited_at.is_some() {
            return None;
        }
        let base_branch = self.find_base_branch_at(submitted_at)?;
        if let Some(marker) = marker {
            // The parent may have been merged while the reviewer was reading the prompt.
            let has_same_parent = base_branch == marker.base_branch
                || (base_branch == self.trunk
                    && self.was_merged_by(&marker.base_branch, submitted_at));
            if !has_same_parent || marker.pull_number != self.pull_request.number {
                return None;
            }
            return Some(ApprovedChange {
                base: ApprovedBase::Commit(marker.base.clone()),
                head: marker.head.clone(),
            });
        }
        let base = if base_branch == self.trunk {
            ApprovedBase::MergeBaseWithTrunk
        } else {
            ApprovedBase::MergeBaseWith(self.find_parent_head_at(base_branch, submitted_at)?)
        };
        let head = find_reviewed_head(self.pull_request, review, submitted_at)?;
        Some(ApprovedChange { base, head })
    }

    /// Whether a pull request from `branch` was merged into trunk no later than `time`.
    fn was_merged_by(&self, branch: &str, time: Timestamp) -> bool {
        self.related.iter().any(|related| {
            related.is_on_trunk
                && related.pull_request.head_ref_name == branch
                && related
                    .pull_request
                    .merged_at
                    .is_some_and(|merged_at| merged_at <= time)
        })
    }

    /// Returns the base branch at `time`, or `None` if it has changed since for any reason other
    /// than a retarget to trunk after the parent's merge.
    fn find_base_branch_at(&self, time: Timestamp) -> Option<&str> {
        let mut earlier_base_branch = None;
        for item in &self.pull_request.timeline_items {
            if let TimelineItem::Retarget {
                created_at,
                previous_ref_name,
                current_ref_name,
            } = item
                && *created_at >= time
            {
                if current_ref_name != self.trunk
                    || !self.was_merged_by(previous_ref_name, *created_at)
                {
                    return None;
                }
                earlier_base_branch.get_or_insert(previous_ref_name);
            }
        }
        Some(earlier_base_branch.unwrap_or(&self.pull_request.base_ref_name))
    }

    /// Returns a commit that contains everything that was on `parent_branch` at `time`, which the
    /// child's diff did not show. Records and commit messages can name any commit, so this reads
    /// the timeline of the parent's pull request.
    fn find_parent_head_at(&self, parent_branch: &str, time: Timestamp) -> Option<Oid> {
        let parent = self
            .related
            .iter()
            .map(|related| related.pull_request)
            .find(|candidate| {
                candidate.head_ref_name == parent_branch
                    && has_complete_timeline_since(candidate, time)
            })?;
        match list_force_pushes(parent).find(|push| push.pushed_at >= time) {
            Some(next_push) => Some(next_push.old_head?.oid.clone()),
            None => Some(parent.head_ref_oid.clone()),
        }
    }
}

/// GitHub records force pushes only while a pull request is open.
fn has_complete_timeline_since(pull_request: &PullRequest, time: Timestamp) -> bool {
    let was_reopened = pull_request
        .timeline_items
        .iter()
        .any(|item| matches!(item, TimelineItem::Reopened));
    let was_merged_later = pull_request
        .merged_at
        .is_some_and(|merged_at| merged_at >= time);
    pull_request.created_at <= time && (pull_request.is_open() || was_merged_later) && !was_reopened
}

/// `old_head` and `new_head` are `None` if GitHub does not report the commit.
struct ForcePush<'a> {
    pushed_at: Timestamp,
    old_head: Option<&'a PushedCommit>,
    new_head: Option<&'a Oid>,
}

fn list_force_pushes(pull_request: &PullRequest) -> impl Iterator<Item = ForcePush<'_>> {
    pull_request
        .timeline_items
        .iter()
        .filter_map(|item| match item {
            TimelineItem::ForcePush {
                created_at,
                before_commit,
                after_commit,
            } => Some(ForcePush {
                pushed_at: *created_at,
                old_head: before_commit.as_ref(),
                new_head: after_commit.as_ref().map(|commit| &commit.oid),
            }),
            _ => None,
        })
}

/// Returns the head on which a review from GitHub's web UI was submitted. After a force push,
/// GitHub may move `review.commit` to a newer head. In that case the result is the replaced head,
/// provided that it is known to have been on the branch at `submitted_at`.
fn find_reviewed_head(
    pull_request: &PullRequest,
    review: &Review,
    submitted_at: Timestamp,
) -> Option<Oid> {
    let reported_head = &review.commit.as_ref()?.oid;
    let (earlier_pushes, later_pushes): (Vec<_>, Vec<_>) =
        list_force_pushes(pull_request).partition(|push| push.pushed_at < submitted_at);

    let may_be_force_pushed_later = later_pushes.iter().any(|push| {
        push.new_head
            .is_none_or(|new_head| new_head == reported_head)
    });
    let mut later_heads = later_pushes
        .iter()
        .filter_map(|push| push.old_head)
        .chain(&pull_request.head);
    let was_pushed_later = later_heads.any(|commit| {
        commit.oid == *reported_head
            && commit
                .get_push_time(pull_request)
                .is_some_and(|pushed_at| pushed_at > submitted_at)
    });
    if !may_be_force_pushed_later && !was_pushed_later {
        return Some(reported_head.clone());
    }

    let replaced_head = later_pushes.first()?.old_head?;
    let previous_push = earlier_pushes.last();
    let was_set_by_previous_push =
        previous_push.is_some_and(|push| push.new_head == Some(&replaced_head.oid));
    // A commit pushed before `previous_push` may have been off the branch during the review.
    let was_pushed_in_between =
        replaced_head
            .get_push_time(pull_request)
            .is_some_and(|pushed_at| {
                pushed_at < submitted_at
                    && previous_push.is_none_or(|push| push.pushed_at < pushed_at)
            });
    (was_set_by_previous_push || was_pushed_in_between).then(|| replaced_head.oid.clone())
}

#[cfg(test)]
mod tests;
