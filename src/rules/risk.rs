//! The minimum risk of a change, regardless of the risk that its author declares.

mod protected_paths;
mod scripts;

use crate::model::Risk;
use crate::model::pull_request::{PullRequest, TimelineItem};

pub use protected_paths::ProtectedPaths;

/// Returns `Risk::High` if the pull request has ever had that label: a label can be removed, but
/// its timeline event cannot.
pub fn compute_label_risk(pull_request: &PullRequest) -> Risk {
    let added_labels = pull_request
        .timeline_items
        .iter()
        .filter_map(|item| match item {
            TimelineItem::Labeled { label } => Some(label),
            _ => None,
        });
    let high_risk_label = Risk::High.to_label();
    if added_labels
        .chain(&pull_request.labels)
        .any(|label| label.name == high_risk_label)
    {
        Risk::High
    } else {
        Risk::Normal
    }
}

#[cfg(test)]
mod tests;
