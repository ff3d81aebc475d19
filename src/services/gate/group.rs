//! One decision about several reviews: one prompt, and a separate result for each review.

use super::decision::PendingDecision;
use super::fact_rows::format_diffs;
use super::facts::ReviewFacts;
use super::review_view::{ReviewGateOptions, ReviewGateOutcome};
use crate::context::Context;
use crate::context::ui::{Prompt, PromptRow};
use crate::messages::review::decision as messages;
use crate::messages::{Error, ErrorDetail, Message, Result};
use crate::model::text::join_with_commas;
use crate::model::{ErrorCode, NextAction, SubtaskId};
use crate::services::review::ReviewError;

/// A pending decision about one review.
pub trait ReviewDecision: PendingDecision<Outcome = ReviewGateOutcome> {
    /// What the prompt shows. `None` if there is no prompt.
    fn get_facts(&self) -> Option<&ReviewFacts>;

    /// The question for several reviews, which `review_names` lists.
    fn format_group_question(review_names: &str) -> Message;
}

pub struct DecisionGroup<D> {
    decisions: Vec<(SubtaskId, D)>,
    refusals: Vec<Refusal>,
}

pub struct Refusal {
    pub subtask_id: SubtaskId,
    pub error: Error,
}

pub struct GroupOutcome {
    pub decided: Vec<ReviewGateOutcome>,
    pub refusals: Vec<Refusal>,
}

impl<D: ReviewDecision> DecisionGroup<D> {
    /// A review whose state forbids the decision, such as one that is no longer at its `expected_revision`, is refused
    /// alone. Any other error, or the refusal of every review, fails the group.
    pub fn prepare_group(
        targets: &[ReviewGateOptions<'_>],
        prepare: impl Fn(&ReviewGateOptions<'_>) -> Result<D>,
    ) -> Result<Self> {
        let mut decisions = Vec::new();
        let mut refusals = Vec::new();
        for target in targets {
            let subtask_id = target.subtask_id.clone();
            match prepare(target) {
                Ok(decision) => decisions.push((subtask_id, decision)),
                Err(error) if error.has_code(ErrorCode::StateConflict) => {
                    refusals.push(Refusal { subtask_id, error });
                }
                Err(error) => return Err(error),
            }
        }
        if decisions.is_empty() && !refusals.is_empty() {
            return Err(build_refusal_error(&[], refusals));
        }
        Ok(Self {
            decisions,
            refusals,
        })
    }

    pub fn list_facts(&self) -> impl Iterator<Item = &ReviewFacts> {
        self.decisions
            .iter()
            .filter_map(|(_, decision)| decision.get_facts())
    }

    /// `None` if no review has anything to decide.
    pub fn build_prompt(&self) -> Option<Prompt> {
        let prompts = self
            .decisions
            .iter()
            .filter_map(|(_, decision)| decision.get_prompt());
        let mut prompt = prompts.cloned().reduce(|mut combined, prompt| {
            combined.rows.push(PromptRow::build_separator());
            combined.rows.extend(prompt.rows);
            combined
        })?;
        let review_names: Vec<_> = self
            .list_facts()
            .map(|facts| format!("{} ({})", facts.subtask_id, facts.revision))
            .collect();
        if review_names.len() > 1 {
            prompt.question = D::format_group_question(&join_with_commas(review_names));
        }
        if !self.refusals.is_empty() {
            prompt.rows.push(PromptRow::build_separator());
            prompt.rows.push(PromptRow {
                label: messages::format_refused_label(),
                value: Message::join(self.refusals.iter().map(Refusal::to_message), "\n"),
            });
        }
        Some(prompt)
    }

    /// Shows the prompt, if there is one. Fails with `DECLINED` unless the person answers yes.
    pub fn require_confirmation(&self, context: &Context) -> Result<()> {
        let Some(prompt) = self.build_prompt() else {
            return Ok(());
        };
        context.require_confirmation_with_diff(&prompt, || {
            self.list_facts()
                .map(|facts| format_diffs(context, facts))
                .collect()
        })
    }

    /// Each review is read again just before its decision is recorded, and refused if it has changed.
    pub fn submit_group(self, context: &Context) -> GroupOutcome {
        let mut outcome = GroupOutcome {
            decided: Vec::new(),
            refusals: self.refusals,
        };
        for (subtask_id, decision) in self.decisions {
            match decision.submit_decision(context) {
                Ok(decided) => outcome.decided.push(decided),
                Err(error) => outcome.refusals.push(Refusal { subtask_id, error }),
            }
        }
        outcome
    }
}

impl Refusal {
    fn to_message(&self) -> Message {
        let is_approved = self
            .error
            .get_details()
            .iter()
            .any(|detail| matches!(detail, ErrorDetail::Approved));
        if is_approved {
            messages::format_approved_without_merge(&self.subtask_id, &self.error)
        } else {
            messages::format_refusal(&self.subtask_id, &self.error)
        }
    }
}

impl GroupOutcome {
    /// Fails if any review was refused. The error names those reviews, and the ones that were decided.
    pub fn require_no_refusal(self) -> Result<Vec<ReviewGateOutcome>> {
        if self.refusals.is_empty() {
            return Ok(self.decided);
        }
        Err(build_refusal_error(&self.decided, self.refusals))
    }
}

/// `refusals` must not be empty.
fn build_refusal_error(decided: &[ReviewGateOutcome], mut refusals: Vec<Refusal>) -> Error {
    if decided.is_empty() && refusals.len() == 1 {
        return refusals.remove(0).error;
    }
    let mut next_actions: Vec<NextAction> = Vec::new();
    for action in refusals
        .iter()
        .flat_map(|refusal| refusal.error.get_next_actions())
    {
        if !next_actions.contains(&action) {
            next_actions.push(action);
        }
    }
    let error = Error::from(ReviewError::DecisionsRefused {
        code: refusals[0].error.get_error_code(),
        reasons: Message::join(refusals.iter().map(Refusal::to_message), "\n"),
        refused_ids: refusals
            .into_iter()
            .map(|refusal| refusal.subtask_id)
            .collect(),
        decided_ids: decided
            .iter()
            .map(|outcome| outcome.subtask.record.id.clone())
            .collect(),
    });
    let actions: Vec<_> = decided
        .iter()
        .flat_map(|outcome| outcome.actions.clone())
        .collect();
    error
        .with_detail(ErrorDetail::Actions(actions))
        .with_next_actions(next_actions)
}
