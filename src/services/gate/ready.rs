//! `gate ready`: a person marks a draft ready for review.

use super::decision::PendingDecision;
use super::fact_rows::build_facts_prompt;
use super::facts::ReviewFacts;
use super::group::ReviewDecision;
use super::review_view::{ReviewGateOptions, ReviewGateOutcome, ReviewView};
use crate::context::Context;
use crate::context::action_log::ActionLog;
use crate::context::retry::retry_on_conflict;
use crate::context::ui::Prompt;
use crate::messages::{self, Message, Result};
use crate::model::attempt::Attempt;
use crate::model::audit_event::AuditEventKind;
use crate::query::remote_state::{FetchOptions, SubtaskSelection, fetch_remote_state};
use crate::rules::approval::find_ready_actor;
use crate::runner::parallel;
use crate::services::tracker::sync_tracker;
use crate::store::RefSnapshot;

pub struct PendingReadyDecision {
    prompted: ReviewView,
    /// `None` if the SubTask is already ready or finished.
    prompt: Option<(Prompt, ReviewFacts)>,
}

pub fn prepare_decision(
    context: &Context,
    refs: &RefSnapshot,
    options: &ReviewGateOptions,
) -> Result<PendingReadyDecision> {
    context.require_terminal()?;
    let subtask_id = options.subtask_id;
    let prompted = ReviewView::fetch_review(context, refs, subtask_id, options.expected_revision)?;
    let mut prompt = None;
    if prompted.needs_ready_decision()
        && let Some(facts) = ReviewFacts::load_facts(context, &prompted)?
    {
        let question = messages::gate::format_ready_question(subtask_id);
        prompt = Some((
            build_facts_prompt(context, &prompted, &facts, question)?,
            facts,
        ));
    }
    Ok(PendingReadyDecision { prompted, prompt })
}

impl ReviewDecision for PendingReadyDecision {
    fn get_facts(&self) -> Option<&ReviewFacts> {
        self.prompt.as_ref().map(|(_, facts)| facts)
    }

    fn format_group_question(review_names: &str) -> Message {
        messages::gate::format_ready_question(review_names)
    }
}

impl PendingDecision for PendingReadyDecision {
    type Outcome = ReviewGateOutcome;

    fn get_prompt(&self) -> Option<&Prompt> {
        self.prompt.as_ref().map(|(prompt, _)| prompt)
    }

    fn submit_decision(self, context: &Context) -> Result<ReviewGateOutcome> {
        let prompted = self.prompted;
        let refs = match self.prompt {
            Some(_) => retry_on_conflict(|| mark_ready(context, &prompted).map(Attempt::Done))?,
            None => prompted.remote.refs.clone(),
        };
        // A run that was killed after its write to GitHub recorded no event. The audit trail lists a
        // repeated event once.
        if !prompted.subtask.is_ready || is_marked_ready_by_caller(&prompted) {
            prompted.append_decision_event(
                context,
                AuditEventKind::Ready,
                prompted.revision.to_string(),
            )?;
        }

        let subtask_id = prompted.get_subtask_id();
        let options = FetchOptions::new(SubtaskSelection::One(subtask_id.clone()));
        let (push_result, fetch_result) = parallel::run_in_parallel(
            || context.store.notes.push_pending_events(),
            || fetch_remote_state(context, &refs, &options),
        );
        let remote = fetch_result?;
        let mut actions = ActionLog::default();
        let report_result = push_result
            .and_then(|()| sync_tracker(context, &remote, Some(subtask_id), &mut actions));
        if let Err(error) = report_result {
            context.add_warning(error);
        }
        prompted.into_outcome(context, &remote, &actions)
    }
}

/// Marks the pull request ready if it is still at the revision of `prompted`. Returns the fetched refs.
fn mark_ready(context: &Context, prompted: &ReviewView) -> Result<RefSnapshot> {
    let current = prompted.refetch_same_revision(context, &prompted.remote.refs)?;
    current.mark_ready(context)?;
    Ok(current.remote.refs)
}

fn is_marked_ready_by_caller(view: &ReviewView) -> bool {
    let ready_actor = view
        .subtask
        .pull_request
        .as_deref()
        .and_then(find_ready_actor);
    ready_actor.is_some_and(|account| account.login == view.login)
}
