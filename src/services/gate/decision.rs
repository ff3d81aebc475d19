//! The interface that all gates share.

use crate::context::Context;
use crate::context::ui::Prompt;
use crate::messages::Result;

/// A decision that has been prepared for a person, and not yet recorded.
pub trait PendingDecision {
    type Outcome;

    /// What the person must confirm before the decision is submitted. `None` if there is nothing to
    /// decide, and only the steps that follow a decision remain.
    fn get_prompt(&self) -> Option<&Prompt>;

    /// Records the decision, after verifying that it still applies to what the prompt showed.
    fn submit_decision(self, context: &Context) -> Result<Self::Outcome>;
}

/// Submits `decisions`, whose prompts the person has confirmed. Returns one result for each, in
/// order. A failed decision does not prevent the later ones.
pub fn submit_decisions<D: PendingDecision>(
    context: &Context,
    decisions: Vec<D>,
) -> Vec<Result<D::Outcome>> {
    decisions
        .into_iter()
        .map(|decision| decision.submit_decision(context))
        .collect()
}
