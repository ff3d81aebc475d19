//! `gate reject`: a person requests changes.

use super::decision::PendingDecision;
use super::fact_rows::build_facts_prompt;
use super::facts::ReviewFacts;
use super::group::ReviewDecision;
use super::review_view::{ReviewGateOptions, ReviewGateOutcome, ReviewView};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::context::ui::{Prompt, PromptRow};
use crate::messages::review::decision as messages;
use crate::messages::{Message, Result};
use crate::model::Digest;
use crate::model::attempt::Attempt;
use crate::model::audit_event::AuditEventKind;
use crate::model::ids::CommentLevel;
use crate::model::thread::AuthorKind;
use crate::rules::blockers::should_dequeue;
use crate::rules::threads::{CommentMarker, format_comment};
use crate::services::merge_queue::{MergeLease, check_and_merge};
use crate::services::review::{BodySource, ReviewError, read_body};
use crate::store::RefSnapshot;
use crate::worktree::body_file::{Body, exclude_body_file};

pub struct PendingRejection {
    prompted: ReviewView,
    facts: ReviewFacts,
    prompt: Prompt,
    body: Body,
}

pub fn prepare_decision(
    context: &Context,
    refs: &RefSnapshot,
    options: &ReviewGateOptions,
    body_source: &BodySource,
) -> Result<PendingRejection> {
    context.require_terminal()?;
    let body = read_body(context, refs, body_source)?;
    let subtask_id = options.subtask_id;
    let prompted = ReviewView::fetch_review(context, refs, subtask_id, options.expected_revision)?;
    require_unmerged(&prompted)?;
    let facts =
        ReviewFacts::load_facts(context, &prompted)?.ok_or(ReviewError::ChangeNotOnRemote)?;
    let question =
        messages::format_reject_question(format!("{subtask_id} ({})", prompted.revision));
    let mut prompt = build_facts_prompt(context, &prompted, &facts, question)?;
    prompt.rows.push(PromptRow {
        label: messages::format_request_label(),
        value: Message::from_text(&body.text),
    });
    Ok(PendingRejection {
        prompted,
        facts,
        prompt,
        body,
    })
}

fn require_unmerged(view: &ReviewView) -> Result<()> {
    if view.subtask.record.is_active() {
        return Ok(());
    }
    let subtask_id = view.get_subtask_id().clone();
    Err(ReviewError::AlreadyMerged { subtask_id }.into())
}

impl ReviewDecision for PendingRejection {
    fn get_facts(&self) -> Option<&ReviewFacts> {
        Some(&self.facts)
    }

    fn format_group_question(review_names: &str) -> Message {
        messages::format_reject_question(review_names)
    }
}

impl PendingDecision for PendingRejection {
    type Outcome = ReviewGateOutcome;

    fn get_prompt(&self) -> Option<&Prompt> {
        Some(&self.prompt)
    }

    fn submit_decision(self, context: &Context) -> Result<ReviewGateOutcome> {
        retry_on_conflict(|| self.post_request(context).map(Attempt::Done))?;
        let prompted = self.prompted;
        exclude_body_file(context, &prompted.remote.refs, &self.body)?;
        let detail = prompted.revision.to_string();
        prompted.append_decision_event(context, AuditEventKind::ChangesRequested, detail)?;
        if let Err(error) = context.store.notes.push_pending_events() {
            context.add_warning(error);
        }
        let subtask_id = prompted.get_subtask_id();
        let current = ReviewView::fetch_review(context, &prompted.remote.refs, subtask_id, None)?;
        let mut actions = ActionLog::default();
        // GitHub's merge queue would merge the pull request despite the request. A pass removes it from there.
        let remote = if should_dequeue(&current.subtask) {
            let lease = MergeLease::default();
            check_and_merge(
                context,
                &current.remote.refs,
                subtask_id,
                lease,
                &mut actions,
            )?
        } else {
            current.remote
        };
        prompted.into_outcome(context, &remote, &actions)
    }
}

impl PendingRejection {
    /// Posts nothing if the same request is already in effect.
    fn post_request(&self, context: &Context) -> Result<()> {
        let current = self
            .prompted
            .refetch_same_revision(context, &self.prompted.remote.refs)?;
        require_unmerged(&current)?;
        let pull_request = current.require_pull_request()?;
        let ReviewView {
            subtask,
            login,
            revision,
            ..
        } = &current;
        let marker = CommentMarker::new(Digest::from_parts([
            "reject",
            revision.as_str(),
            login,
            &self.body.text,
        ]));
        let is_posted = subtask.threads.iter().any(|thread| {
            let is_in_effect = thread.is_blocking || subtask.changes_requested_by.contains(login);
            is_in_effect && thread.comments[0].idempotency_key.as_ref() == Some(&marker.key)
        });
        if is_posted {
            return Ok(());
        }
        let github = context.get_github()?;
        let format_text =
            |level| format_comment(AuthorKind::Human, level, &self.body.text, &marker);
        // GitHub does not let the author request changes.
        if current.is_caller_author() {
            github.post_conversation_comment(
                pull_request.number,
                &format_text(Some(CommentLevel::R)),
            )?;
            return Ok(());
        }
        github.request_changes(pull_request, &format_text(None))
    }
}
