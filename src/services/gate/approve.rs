//! `gate approve`: a person approves a change, which is then merged if nothing else blocks it.

use super::decision::PendingDecision;
use super::error::GateError;
use super::fact_rows::build_facts_prompt;
use super::facts::ReviewFacts;
use super::group::ReviewDecision;
use super::review_view::{ReviewGateOptions, ReviewGateOutcome, ReviewView};
use super::waiver::resolve_waived_names;
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::context::ui::{Prompt, PromptRow};
use crate::github::ApproverRole;
use crate::messages::{self, ErrorDetail, Message, Result};
use crate::model::action::ActionKind;
use crate::model::attempt::{Attempt, propagate_retry};
use crate::model::audit_event::AuditEventKind;
use crate::model::branch_rules::MergeRestriction;
use crate::model::records::Change;
use crate::model::subtask_state::SubtaskState;
use crate::model::{Digest, NextAction, Revision, Risk, SubtaskId};
use crate::query::subtask_state::compute_risk;
use crate::rules::approval::{ApprovalMarker, list_waivers};
use crate::rules::blockers::{self, Blocker};
use crate::rules::ci::compute_waiver_digest;
use crate::rules::marker::escape_markers;
use crate::rules::restrictions::{is_head_lagging, needs_restack_to_merge};
use crate::runner::parallel;
use crate::services::merge_queue::{LagBackoff, MergeLease, check_and_merge};
use crate::services::restack::{push_empty_commit, restack_onto_trunk};
use crate::services::tracker::sync_tracker;
use crate::store::RefSnapshot;

pub struct PendingApproval {
    prompted: ReviewView,
    risk: Risk,
    waived_names: Vec<String>,
    is_first: bool,
    /// `None` if the caller has already approved the change, or if the SubTask is finished.
    request: Option<ApprovalRequest>,
    actions: ActionLog,
}

struct ApprovalRequest {
    prompt: Prompt,
    facts: ReviewFacts,
    /// Names the change that `prompt` shows. The approval is valid for that change only.
    marker: ApprovalMarker,
}

/// Restacks the SubTask first if a restack after the approval could dismiss it.
pub fn prepare_decision(
    context: &Context,
    refs: &RefSnapshot,
    options: &ReviewGateOptions,
    requested_waivers: &[String],
    is_first_requested: bool,
) -> Result<PendingApproval> {
    context.require_terminal()?;
    let subtask_id = options.subtask_id.clone();
    let mut actions = ActionLog::default();
    // A restack starts the CI timeout again, so waivers are validated before it.
    let mut waived_names = Vec::new();
    if !requested_waivers.is_empty() {
        let view = ReviewView::fetch_review(context, refs, &subtask_id, options.expected_revision)?;
        waived_names = resolve_waived_names(&view, requested_waivers)?;
    }
    let prompted = retry_on_conflict(|| {
        fetch_approvable_review(
            context,
            refs,
            &subtask_id,
            options.expected_revision,
            &mut actions,
        )
    })?;
    if requested_waivers.is_empty() {
        waived_names = prompted.subtask.ci.list_waived_names();
    }
    let is_first = is_first_requested || prompted.subtask.is_first();
    let risk = compute_risk(context, &prompted.remote, &prompted.subtask)?;
    let request = build_approval_request(context, &prompted, risk, &waived_names, is_first)?;
    Ok(PendingApproval {
        prompted,
        risk,
        waived_names,
        is_first,
        request,
        actions,
    })
}

fn fetch_approvable_review(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
    expected_revision: Option<&Revision>,
    actions: &mut ActionLog,
) -> Result<Attempt<ReviewView>> {
    let mut view = ReviewView::fetch_review(context, refs, subtask_id, expected_revision)?;
    if view
        .subtask
        .restrictions
        .contains(&MergeRestriction::RestackPrecedesApproval)
    {
        let subtask_id = subtask_id.clone();
        return Err(GateError::RestackPrecedesApproval { subtask_id }.into());
    }
    if !view
        .remote
        .get_repository()?
        .rules
        .may_void_approval_on_push()
    {
        return Ok(Attempt::Done(view));
    }
    if needs_restack_to_merge(&view.subtask)
        && let Some(restacked_refs) =
            propagate_retry!(restack_onto_trunk(context, &view.remote, &view.subtask)?)
    {
        let detail = messages::gate::format_restacked_before_approval();
        actions.record_action(ActionKind::Restacked, subtask_id, Some(detail));
        view = view.refetch_same_revision(context, &restacked_refs)?;
    }
    // A rule about the last push would discount the approval of the person who pushed.
    if view.subtask.ci.needs_new_head
        && !view
            .remote
            .get_repository()?
            .rules
            .requires_last_push_approval
    {
        let pushed_refs =
            propagate_retry!(push_empty_commit(context, &view.remote, &view.subtask)?);
        let detail = messages::ci::format_restarted_for_draft_skip();
        actions.record_action(ActionKind::Restacked, subtask_id, Some(detail));
        view = view.refetch_same_revision(context, &pushed_refs)?;
    }
    wait_for_head(context, view).map(Attempt::Done)
}

/// Waits until the pull request shows the branch's tip. An approval before that would be of the earlier head.
fn wait_for_head(context: &Context, mut view: ReviewView) -> Result<ReviewView> {
    let mut backoff = LagBackoff::default();
    while is_head_lagging(&view.subtask) {
        if !backoff.try_sleep() {
            return Err(GateError::HeadLagging.into());
        }
        view = view.refetch_same_revision(context, &view.remote.refs)?;
    }
    Ok(view)
}

fn build_approval_request(
    context: &Context,
    prompted: &ReviewView,
    risk: Risk,
    waived_names: &[String],
    is_first: bool,
) -> Result<Option<ApprovalRequest>> {
    let waivers: Vec<_> = waived_names
        .iter()
        .map(|name| compute_waiver_digest(name))
        .collect();
    if is_approved_by_caller(prompted, &waivers, is_first) || !prompted.subtask.record.is_active() {
        return Ok(None);
    }
    let pull_request = prompted.require_pull_request()?;
    let Some(facts) = ReviewFacts::load_facts(context, prompted)? else {
        return Ok(None);
    };
    let change = &facts.change;
    let question =
        messages::gate::format_approve_question(prompted.get_subtask_id(), &prompted.revision);
    let mut prompt = build_facts_prompt(context, prompted, &facts, question)?;
    if facts.is_draft {
        prompt.rows.push(PromptRow {
            label: messages::review::decision::format_draft_label(),
            value: messages::review::decision::format_draft_marked_ready(),
        });
    }
    prompt.rows.push(PromptRow {
        label: messages::ci::format_waived_label(),
        value: Message::from_text(blockers::format_check_names(waived_names)),
    });
    if is_first {
        prompt.rows.push(PromptRow {
            label: messages::freeze::format_order_label(),
            value: messages::freeze::format_first_order(),
        });
    }
    Ok(Some(ApprovalRequest {
        prompt,
        marker: ApprovalMarker {
            pull_number: pull_request.number,
            base_branch: pull_request.base_ref_name.clone(),
            base: change.base.clone(),
            head: change.head.clone(),
            risk,
            waivers,
            is_first,
        },
        facts,
    }))
}

impl ReviewDecision for PendingApproval {
    fn get_facts(&self) -> Option<&ReviewFacts> {
        self.request.as_ref().map(|request| &request.facts)
    }

    fn format_group_question(review_names: &str) -> Message {
        messages::review::decision::format_approve_group_question(review_names)
    }
}

impl PendingDecision for PendingApproval {
    type Outcome = ReviewGateOutcome;

    fn get_prompt(&self) -> Option<&Prompt> {
        self.request.as_ref().map(|request| &request.prompt)
    }

    fn submit_decision(mut self, context: &Context) -> Result<ReviewGateOutcome> {
        let mut refs = self.prompted.remote.refs.clone();
        let mut lease = MergeLease::default();
        if let Err(error) = self.record_approval(context, &mut refs, &mut lease) {
            // If the release fails too, the lease expires.
            let _ = lease.release(context, &refs);
            return Err(error);
        }

        // The approval is on GitHub, and stays valid even if a later step fails.
        let subtask_id = self.prompted.get_subtask_id();
        let mut remote = check_and_merge(context, &refs, subtask_id, lease, &mut self.actions)
            .map_err(|error| {
                error
                    .with_detail(ErrorDetail::Approved)
                    .with_next_actions([NextAction::Advance])
            })?;
        let report_result = sync_tracker(context, &remote, Some(subtask_id), &mut self.actions)
            .and_then(|updated_refs| {
                remote.refs = updated_refs;
                context.store.notes.push_pending_events()
            });
        if let Err(error) = report_result {
            context.add_warning(error);
        }
        self.prompted.into_outcome(context, &remote, &self.actions)
    }
}

impl PendingApproval {
    /// Posts the approval and appends its audit event. May acquire `lease`, and keeps `refs` current
    /// so that the caller can release it after an error.
    fn record_approval(
        &self,
        context: &Context,
        refs: &mut RefSnapshot,
        lease: &mut MergeLease,
    ) -> Result<()> {
        if let Some(request) = &self.request {
            retry_on_conflict(|| {
                self.post_approval(context, &request.marker, refs, lease)
                    .map(Attempt::Done)
            })?;
        }
        // The event is appended without a request too: a killed run may have approved and recorded no event.
        let base_branch = &self.prompted.require_pull_request()?.base_ref_name;
        let mut detail = format!(
            "{} with risk {} on {base_branch}",
            self.prompted.revision, self.risk
        );
        if !self.waived_names.is_empty() {
            detail.push_str(&format!(
                ", waiving {}",
                blockers::format_check_names(&self.waived_names)
            ));
        }
        if self.is_first {
            detail.push_str(", first");
        }
        self.prompted
            .append_decision_event(context, AuditEventKind::Approved, detail)
    }

    fn post_approval(
        &self,
        context: &Context,
        marker: &ApprovalMarker,
        refs: &mut RefSnapshot,
        lease: &mut MergeLease,
    ) -> Result<()> {
        let current = self.prompted.refetch_same_revision(context, refs)?;
        *refs = current.remote.refs.clone();
        let pull_request = current.require_pull_request()?;
        self.require_unchanged(context, &current, marker)?;
        // A pull request that became a draft after the prompt stays one.
        if self.prompted.needs_ready_decision() {
            current.mark_ready(context)?;
            let detail = current.revision.to_string();
            current.append_decision_event(context, AuditEventKind::Ready, detail)?;
        }
        if is_approved_by_caller(&current, &marker.waivers, marker.is_first) {
            return Ok(());
        }

        let github = context.get_github()?;
        let role = if current.is_caller_author() {
            ApproverRole::Author
        } else {
            ApproverRole::Reviewer
        };
        let mut body = marker.format_review_body(&self.prompted.revision);
        if !self.waived_names.is_empty() {
            // In an indented code block, a name cannot become a mention, a link or HTML.
            let names = blockers::format_check_names(&self.waived_names);
            body.push_str(&format!(
                "\n\nWaived checks:\n\n    {}",
                escape_markers(&names)
            ));
        }
        let submit_review =
            || github.submit_approval(pull_request, &pull_request.head_ref_oid, role, &body);
        if !is_blocked_only_by_approval(&current.subtask) {
            return submit_review();
        }
        // Acquiring the lease now saves a round trip. The merge queue still fetches again and decides,
        // and acquires the lease itself if this fails.
        let (lease_result, review_result) = parallel::run_in_parallel(
            || lease.acquire(context, &current.remote.refs),
            submit_review,
        );
        if let Ok(Attempt::Done(Some(leased_refs))) = lease_result {
            *refs = leased_refs;
        }
        review_result
    }

    /// Fails unless `current` has the parent and the change that the prompt showed.
    fn require_unchanged(
        &self,
        context: &Context,
        current: &ReviewView,
        marker: &ApprovalMarker,
    ) -> Result<()> {
        let subtask_id = current.get_subtask_id().clone();
        let has_other_parent = current.subtask.parent.get_unmerged_id()
            != self.prompted.subtask.parent.get_unmerged_id();
        if has_other_parent && !current.remote.is_branch_merged(&marker.base_branch) {
            return Err(GateError::ParentChanged { subtask_id }.into());
        }
        // An equal revision is no proof: its number comes from the record, which can be forged, and
        // GitHub's own rules would count the review for any head.
        let shown_change = Change {
            base: marker.base.clone(),
            head: marker.head.clone(),
        };
        match current.subtask.get_published_change() {
            Some(current_change) if context.git.is_restack(&shown_change, current_change)? => {
                Ok(())
            }
            _ => Err(GateError::ChangeModified { subtask_id }.into()),
        }
    }
}

/// A pull request that GitHub's merge queue ejected needs a new approval.
fn is_approved_by_caller(view: &ReviewView, waivers: &[Digest], is_first: bool) -> bool {
    let policy = view.remote.refs.get_policy();
    let recorded_waivers = match &view.subtask.pull_request {
        Some(pull_request) => list_waivers(policy, pull_request, &view.subtask.approval.approvers),
        None => Vec::new(),
    };
    waivers
        .iter()
        .all(|waiver| recorded_waivers.contains(waiver))
        && view.subtask.approval.approvers.contains(&view.login)
        && (view.subtask.is_first() || !is_first)
        && view.subtask.is_ready
        && view.subtask.ejection_reason.is_none()
        && !may_need_approval_of_head(view)
}

/// Whether GitHub requires another review, and the caller's approval does not name the current head. A rule about the
/// last push discounts such an approval without dismissing it.
fn may_need_approval_of_head(view: &ReviewView) -> bool {
    let (Some(pull_request), Some(change)) = (
        &view.subtask.pull_request,
        view.subtask.get_published_change(),
    ) else {
        return false;
    };
    let has_approved_head = pull_request.reviews.iter().any(|review| {
        review.comment.get_author_login() == view.login
            && review.comment.body.contains(change.head.as_str())
    });
    pull_request.review_decision.as_deref() == Some("REVIEW_REQUIRED") && !has_approved_head
}

/// Whether `subtask` would be merged under the lease as soon as it is approved.
fn is_blocked_only_by_approval(subtask: &SubtaskState) -> bool {
    uses_merge_lease(subtask)
        && subtask.is_up_to_date
        && blockers::list_merge_blockers(subtask) == [Blocker::HumanApproval]
}

/// Whether the pull request is open and GitHub's merge queue does not handle it.
fn uses_merge_lease(subtask: &SubtaskState) -> bool {
    subtask
        .pull_request
        .as_ref()
        .is_some_and(|pull_request| pull_request.is_open() && !pull_request.is_merge_queue_enabled)
}
