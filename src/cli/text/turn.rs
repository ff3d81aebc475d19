//! Whose turn it is, and what happened before.

use super::fields::{FormatValue, ListEntry, ToListEntry};
use super::style::{BOLD, apply_style, format_plain};
use super::table::{Row, format_table, indent_lines};
use crate::rules::approval::{ApprovalLossReason, LostApproval};
use crate::rules::next::{Turn, WaitingOn};
use crate::services::status::ActivityEvent;

pub fn get_turn_heading(waiting_on: Option<WaitingOn>) -> &'static str {
    match waiting_on {
        Some(WaitingOn::Human) => "Waiting on a person",
        Some(WaitingOn::Agent) => "Waiting on an agent",
        Some(WaitingOn::Ci) => "Waiting on CI",
        Some(WaitingOn::Workflow) => "Waiting on workflow",
        None => "Finished or unknown",
    }
}

impl ToListEntry for Turn {
    fn to_list_entry(&self) -> ListEntry {
        // A clone's id means nothing to a person.
        let Self {
            waiting_on,
            since,
            owner: _,
        } = self;
        ListEntry::new()
            .with_cell(&waiting_on.map(|waiting_on| waiting_on.to_string()))
            .with_cell(&since.map(|since| format!("since {}", since.format_value())))
    }
}

impl FormatValue for LostApproval {
    fn format_value(&self) -> String {
        let Self {
            login,
            revision,
            reason,
            lost_at: _,
        } = self;
        let cause = match reason {
            ApprovalLossReason::ContentChanged => "then the content changed",
            ApprovalLossReason::ParentChanged => "then the parent changed",
            ApprovalLossReason::ReviewDismissed => "then that review was dismissed",
            ApprovalLossReason::ReviewEdited => "then that review was edited",
            ApprovalLossReason::Unverifiable => "which cannot be shown to be this change",
        };
        let revision = revision
            .as_ref()
            .map_or("a revision", |revision| revision.as_str());
        format_plain(format!("{login} approved {revision}, {cause}"))
    }
}

pub fn format_events(events: &[ActivityEvent]) -> String {
    if events.is_empty() {
        return "Nothing happened in that period.".to_owned();
    }
    let build_row = |event: &ActivityEvent| {
        let ActivityEvent {
            occurred_at,
            kind,
            subject,
            title,
            detail,
        } = event;
        vec![
            occurred_at.format_value(),
            kind.to_string().replace('_', " "),
            subject.format_value(),
            title.format_value(),
            detail.format_value(),
        ]
    };
    let rows: Vec<Row> = events.iter().map(build_row).collect();
    format!(
        "{}\n{}",
        apply_style(BOLD, "Events"),
        indent_lines(&format_table(&rows))
    )
}
