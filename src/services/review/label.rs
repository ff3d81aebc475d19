//! The pull request's `risk:` label.

use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::Risk;
use crate::model::pull_request::NamedNode;

pub struct RiskLabel<'a> {
    pub pull_number: u64,
    pub risk: Risk,
    /// The labels that the pull request has now.
    pub current_labels: &'a [NamedNode],
    pub exists_in_repository: bool,
}

/// The label is only informational, so an error is a warning and does not fail the publish.
pub fn apply_risk_label(context: &Context, label: &RiskLabel<'_>) {
    if let Err(error) = update_labels(context, label) {
        context.add_warning(messages::review::format_label_not_set(error));
    }
}

fn update_labels(context: &Context, label: &RiskLabel<'_>) -> Result<()> {
    let github = context.get_github()?;
    let has_label = |risk: Risk| {
        label
            .current_labels
            .iter()
            .any(|current| current.name == risk.to_label())
    };
    if !has_label(label.risk) {
        if !label.exists_in_repository {
            github.create_risk_label(label.risk)?;
        }
        github.add_risk_label(label.pull_number, label.risk)?;
    }
    if label.risk == Risk::High && has_label(Risk::Normal) {
        github.remove_risk_label(label.pull_number, Risk::Normal)?;
    }
    Ok(())
}
