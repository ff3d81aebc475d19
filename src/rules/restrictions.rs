//! Evaluates trunk's rules, blocking labels and the Task's state. GitHub lets an admin's merge bypass classic
//! protection, and a bypass actor's merge a ruleset, so its refusal of a merge cannot be relied on.

use std::collections::BTreeMap;

use crate::messages::{self, Message};
use crate::model::branch_rules::{BranchRules, MergeRestriction, TaskIssueState};
use crate::model::policy::Policy;
use crate::model::pull_request::{MergeState, PullRequest, RepositoryInfo};
use crate::model::subtask_state::{CiState, ParentState, SubtaskState};
use crate::model::text;
use crate::model::thread::{Thread, ThreadAnchor};

/// The opaque rules that are met by checks whose names are unknown here.
const CHECK_RULE_NAMES: [&str; 3] = [
    "code_scanning",
    "required_workflow_status_checks",
    "workflows",
];

/// Lists the restrictions on the open `pull_request` of `state`.
pub fn list_restrictions(
    policy: &Policy,
    repository: &RepositoryInfo,
    state: &SubtaskState,
    pull_request: &PullRequest,
) -> Vec<MergeRestriction> {
    let mut restrictions = Vec::new();
    let mut labels = pull_request.labels.iter().map(|label| &label.name);
    if let Some(label) = labels.find(|label| is_blocking_label(policy, label)) {
        restrictions.push(MergeRestriction::BlockingLabel {
            label: label.clone(),
        });
    }
    let issue_number = state.record.task.get_issue_number();
    match issue_number.and_then(|number| repository.task_states.get(&number)) {
        // Cancelling a Task is a reason to revert its changes.
        Some(TaskIssueState::Cancelled) if state.record.reverted_commit.is_some() => {}
        Some(TaskIssueState::Cancelled) => restrictions.push(MergeRestriction::TaskCancelled),
        Some(TaskIssueState::Unknown) => restrictions.push(MergeRestriction::TaskUnknown),
        Some(TaskIssueState::NotCancelled) | None => {}
    }
    if is_based_on_trunk(state) && pull_request.merge_queue_entry.is_none() {
        restrictions.extend(list_rule_restrictions(
            &repository.rules,
            state,
            pull_request,
        ));
    }
    restrictions
}

fn list_rule_restrictions(
    rules: &BranchRules,
    state: &SubtaskState,
    pull_request: &PullRequest,
) -> Vec<MergeRestriction> {
    let is_direct_merge = !pull_request.is_merge_queue_enabled;
    let is_lagging = is_head_lagging(state);
    let mut restrictions = Vec::new();
    if rules.is_incomplete {
        restrictions.push(MergeRestriction::RulesUnknown);
    }
    if rules.is_locked {
        restrictions.push(MergeRestriction::TrunkLocked);
    }
    if rules.forbids_squash && is_direct_merge {
        restrictions.push(MergeRestriction::SquashForbidden);
    }
    if rules.requires_signatures && !is_lagging && !pull_request.has_verified_head() {
        restrictions.push(MergeRestriction::UnsignedCommit);
    } else if rules.requires_signatures
        && is_direct_merge
        && state.approval.is_approved()
        && !pull_request.viewer_did_author
    {
        restrictions.push(MergeRestriction::AuthorMergeRequired);
    }
    if needs_restack_to_merge(state) && !state.has_base_conflict {
        if rules.requires_last_push_approval && state.is_ready {
            restrictions.push(MergeRestriction::RestackPrecedesApproval);
        } else if would_push_void_approval(rules, state) {
            restrictions.push(MergeRestriction::RestackDismissesApproval);
        }
    }
    if is_lagging {
        restrictions.push(MergeRestriction::HeadLagging);
    } else {
        restrictions.extend(find_merge_state_restriction(rules, state, pull_request));
    }
    if state.approval.is_approved()
        && pull_request.review_decision.is_none()
        && count_approvals(pull_request) < rules.required_approval_count
    {
        restrictions.push(MergeRestriction::ApprovalsMissing);
    }
    restrictions
}

fn find_merge_state_restriction(
    rules: &BranchRules,
    state: &SubtaskState,
    pull_request: &PullRequest,
) -> Option<MergeRestriction> {
    let mut rule_names = rules.opaque_rule_names.clone();
    let has_unsuccessful_check = match pull_request.merge_state_status {
        // With a merge queue, BLOCKED may describe a direct merge. Nobody bypasses a rule by enqueuing.
        MergeState::Blocked if pull_request.is_merge_queue_enabled => {
            let mut checks = state.ci.checks.iter();
            checks.any(|check| check.state != CiState::Passed)
        }
        MergeState::Blocked => {
            // GitHub verifies every commit, and only the head's signature is read here.
            rule_names.extend(
                rules
                    .requires_signatures
                    .then(|| "required_signatures".into()),
            );
            return Some(MergeRestriction::MergeBlocked { rule_names });
        }
        // A bypass actor may read UNSTABLE where other accounts read BLOCKED.
        MergeState::Unstable => !pull_request.is_merge_queue_enabled,
        _ => false,
    };
    rule_names.retain(|name| CHECK_RULE_NAMES.contains(&name.as_str()));
    (has_unsuccessful_check && !rule_names.is_empty())
        .then_some(MergeRestriction::CheckMayBeRequired { rule_names })
}

/// Counts the accounts with write access whose latest decision is an approval.
fn count_approvals(pull_request: &PullRequest) -> u64 {
    let decisions: BTreeMap<_, _> = pull_request
        .reviews
        .iter()
        .map(|review| &review.comment)
        .filter(|review| review.can_push != Some(false))
        .filter(|review| !review.has_state("COMMENTED") && !review.has_state("PENDING"))
        .map(|review| (review.get_author_login(), review.has_state("APPROVED")))
        .collect();
    decisions.into_values().map(u64::from).sum()
}

/// Whether GitHub has finished evaluating the head, and has found neither a conflict nor an outdated base.
pub fn is_merge_state_settled(pull_request: &PullRequest) -> bool {
    match pull_request.merge_state_status {
        MergeState::Clean | MergeState::HasHooks | MergeState::Unstable => true,
        MergeState::Blocked | MergeState::Behind => pull_request.is_merge_queue_enabled,
        MergeState::Dirty | MergeState::Unknown => false,
    }
}

/// Whether the pull request does not show the branch's tip yet.
pub fn is_head_lagging(state: &SubtaskState) -> bool {
    match (&state.pull_request, state.get_published_change()) {
        (Some(pull_request), Some(change)) => {
            pull_request.is_open() && pull_request.head_ref_oid != change.head
        }
        _ => false,
    }
}

/// Whether trunk has moved, and no merge queue tests the change on its tip.
pub fn needs_restack_to_merge(state: &SubtaskState) -> bool {
    let Some(pull_request) = &state.pull_request else {
        return false;
    };
    pull_request.is_open()
        && is_based_on_trunk(state)
        && !state.is_up_to_date
        && !state.is_tested_ahead
        && !is_merged_by_github_queue(pull_request)
}

/// GitHub's merge queue takes a pull request that is behind trunk, but none with a conflict that only a restack resolves.
pub fn is_merged_by_github_queue(pull_request: &PullRequest) -> bool {
    pull_request.is_merge_queue_enabled && pull_request.merge_state_status != MergeState::Dirty
}

/// Whether GitHub would stop counting the approval of `state` after a push. An author's approval is a comment, which
/// no rule dismisses.
pub fn would_push_void_approval(rules: &BranchRules, state: &SubtaskState) -> bool {
    let mut reviews = state
        .pull_request
        .iter()
        .flat_map(|pull_request| &pull_request.reviews);
    rules.voids_approval_on_push()
        && state.approval.is_approved()
        && reviews.any(|review| review.comment.has_state("APPROVED"))
}

fn is_based_on_trunk(state: &SubtaskState) -> bool {
    state.parent == ParentState::None && state.has_expected_base_branch
}

/// Marks the threads that GitHub requires to be resolved, whatever their level or author.
pub fn mark_required_threads(rules: &BranchRules, threads: &mut [Thread]) {
    for thread in threads {
        thread.is_blocking |= rules.requires_resolved_threads
            && !thread.is_resolved
            && matches!(thread.anchor, ThreadAnchor::Inline { .. });
    }
}

/// Compares `label`, and each of its parts between `/` and `:`, without regard to case, spaces and punctuation.
fn is_blocking_label(policy: &Policy, label: &str) -> bool {
    let normalized_parts: Vec<String> = label
        .split(['/', ':'])
        .chain([label])
        .map(normalize_label)
        .filter(|part| !part.is_empty())
        .collect();
    let mut blocking_labels = policy.merge_queue.blocking_labels.iter();
    blocking_labels.any(|name| name == label || normalized_parts.contains(&normalize_label(name)))
}

fn normalize_label(label: &str) -> String {
    label
        .chars()
        .filter(|character| character.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

pub fn explain_restriction(restriction: &MergeRestriction, state: &SubtaskState) -> Message {
    use messages::restrictions as catalog;
    match restriction {
        MergeRestriction::BlockingLabel { label } => {
            catalog::format_blocking_label(text::escape_control_characters(label))
        }
        MergeRestriction::TaskCancelled => {
            catalog::format_task_cancelled(&state.record.task, &state.record.id)
        }
        MergeRestriction::TaskUnknown => catalog::format_task_unknown(&state.record.task),
        MergeRestriction::RulesUnknown => catalog::format_rules_unknown(),
        MergeRestriction::SquashForbidden => catalog::format_squash_forbidden(),
        MergeRestriction::TrunkLocked => catalog::format_trunk_locked(),
        MergeRestriction::UnsignedCommit => catalog::format_unsigned_commit(),
        MergeRestriction::AuthorMergeRequired => catalog::format_author_merge_required(),
        MergeRestriction::RestackDismissesApproval => catalog::format_restack_dismisses_approval(),
        MergeRestriction::RestackPrecedesApproval => catalog::format_restack_precedes_approval(),
        MergeRestriction::MergeBlocked { rule_names } => {
            let cause = if rule_names.is_empty() {
                catalog::format_merge_blocked()
            } else {
                catalog::format_merge_blocked_by_rules(text::join_with_commas(rule_names))
            };
            Message::join([cause, catalog::format_workflow_permission_hint()], " ")
        }
        MergeRestriction::CheckMayBeRequired { rule_names } => {
            catalog::format_merge_blocked_by_check(text::join_with_commas(rule_names))
        }
        MergeRestriction::ApprovalsMissing => messages::rules::format_branch_rules_blocker(),
        MergeRestriction::HeadLagging => catalog::format_head_lagging(),
    }
}

#[cfg(test)]
mod tests;
