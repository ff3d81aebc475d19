//! `admin audit`: reads the audit trail of every clone.

use std::collections::BTreeSet;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::Result;
use crate::model::Title;
use crate::model::audit_event::AuditEvent;
use crate::query::titles::load_titles;
use crate::store::RefSnapshot;

pub struct AuditFilter {
    /// Empty selects every subject. A number can name both an issue and a SubTask.
    pub subjects: BTreeSet<String>,
    pub start_time: Option<Timestamp>,
    /// How many of the latest matching events to return.
    pub limit: usize,
}

pub struct AuditTrail {
    /// Oldest first.
    pub entries: Vec<AuditEntry>,
    /// The number of events before the limit was applied.
    pub total_count: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct AuditEntry {
    #[serde(flatten)]
    pub event: AuditEvent,
    /// The title of the SubTask that `subject` names.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
}

pub fn list_audit_events(
    context: &Context,
    refs: &RefSnapshot,
    filter: &AuditFilter,
) -> Result<AuditTrail> {
    let only_subject = filter
        .subjects
        .first()
        .filter(|_| filter.subjects.len() == 1);
    let mut events = context
        .store
        .notes
        .fetch_events(only_subject.map(String::as_str))?;
    events.retain(|event| filter.subjects.is_empty() || filter.subjects.contains(&event.subject));
    events.retain(|event| Some(event.created_at) >= filter.start_time);
    let total_count = events.len();
    events.drain(..total_count.saturating_sub(filter.limit));
    let subjects = events.iter().map(|event| event.subject.as_str());
    let titles = load_titles(context, refs, subjects);
    let build_entry = |event: AuditEvent| AuditEntry {
        title: titles.get(&event.subject).cloned(),
        event,
    };
    Ok(AuditTrail {
        entries: events.into_iter().map(build_entry).collect(),
        total_count,
    })
}
