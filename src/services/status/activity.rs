//! `status --since`: what happened in a recent period.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::Result;
use crate::model::Title;
use crate::model::audit_event::{AuditEvent, AuditEventKind};
use crate::model::policy::Policy;
use crate::model::subtask_state::{CiState, SubtaskState};
use crate::query::titles::load_titles;
use crate::rules::approval::find_lost_approval;
use crate::rules::body::get_current_title;
use crate::rules::next::get_result_time;
use crate::store::RefSnapshot;

#[derive(Serialize, JsonSchema)]
pub struct ActivityEvent {
    #[serde(rename = "at")]
    #[schemars(with = "String")]
    pub occurred_at: Timestamp,
    #[serde(rename = "event")]
    pub kind: ActivityKind,
    /// A SubTask's id, the Task's id for a release, or the environment for a deploy.
    pub subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub title: Option<Title>,
    pub detail: String,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum ActivityKind {
    Landed,
    Discarded,
    Deployed,
    RolledBack,
    Released,
    Halted,
    ApprovalLost,
    CheckFailed,
    Question,
}

/// Oldest first. Lost approvals and failed checks are those that `subtasks` still have. `is_in_scope` selects the
/// subjects of the audit trail.
pub fn list_activity(
    context: &Context,
    refs: &RefSnapshot,
    subtasks: &[SubtaskState],
    start_time: Timestamp,
    is_in_scope: impl Fn(&str) -> bool,
) -> Result<Vec<ActivityEvent>> {
    let mut events: Vec<_> = subtasks
        .iter()
        .flat_map(|state| list_review_events(refs.get_policy(), state))
        .collect();
    let mut audit_events = context.store.notes.fetch_events(None)?;
    audit_events.retain(|event| event.created_at >= start_time && is_in_scope(&event.subject));
    let mut recorded_events: Vec<_> = audit_events
        .into_iter()
        .filter_map(convert_audit_event)
        .collect();
    let titles = load_titles(
        context,
        refs,
        recorded_events.iter().map(|event| event.subject.as_str()),
    );
    recorded_events.retain(|recorded| {
        !events
            .iter()
            .any(|event| (event.kind, &event.subject) == (recorded.kind, &recorded.subject))
    });
    for event in &mut recorded_events {
        event.title = titles.get(&event.subject).cloned();
    }
    events.append(&mut recorded_events);
    events.retain(|event| event.occurred_at >= start_time);
    events.sort_by_key(|event| event.occurred_at);
    Ok(events)
}

fn convert_audit_event(event: AuditEvent) -> Option<ActivityEvent> {
    let kind = match event.kind {
        AuditEventKind::Merged => ActivityKind::Landed,
        AuditEventKind::Discarded => ActivityKind::Discarded,
        AuditEventKind::Deployed => ActivityKind::Deployed,
        AuditEventKind::RolledBack => ActivityKind::RolledBack,
        AuditEventKind::Released => ActivityKind::Released,
        AuditEventKind::Halted => ActivityKind::Halted,
        _ => return None,
    };
    Some(ActivityEvent {
        occurred_at: event.created_at,
        kind,
        subject: event.subject,
        title: None,
        detail: event.commit.as_short_str().to_owned(),
    })
}

fn list_review_events(policy: &Policy, state: &SubtaskState) -> Vec<ActivityEvent> {
    let Some(pull_request) = &state.pull_request else {
        return Vec::new();
    };
    let build_event = |occurred_at, kind, detail| ActivityEvent {
        occurred_at,
        kind,
        subject: state.record.id.to_string(),
        title: Some(get_current_title(state)),
        detail,
    };
    let mut events = Vec::new();
    // A merge on GitHub reaches the audit trail only with the next pass.
    if let (Some(commit), Some(merged_at)) =
        (state.record.get_merge_commit(), pull_request.merged_at)
    {
        events.push(build_event(
            merged_at,
            ActivityKind::Landed,
            commit.as_short_str().to_owned(),
        ));
    }
    if let Some(lost) = find_lost_approval(policy, state) {
        events.push(build_event(
            lost.lost_at,
            ActivityKind::ApprovalLost,
            lost.reason.to_string(),
        ));
    }
    for check in state
        .ci
        .checks
        .iter()
        .filter(|check| check.state == CiState::Failed)
    {
        let failed_at = get_result_time(check).unwrap_or(pull_request.created_at);
        events.push(build_event(
            failed_at,
            ActivityKind::CheckFailed,
            check.run.name.clone(),
        ));
    }
    for thread in state
        .threads
        .iter()
        .filter(|thread| thread.question.is_some())
    {
        let comment = &thread.comments[0];
        let first_line = comment.body.lines().next().unwrap_or_default();
        events.push(build_event(
            comment.created_at,
            ActivityKind::Question,
            format!("{} {first_line}", thread.id),
        ));
    }
    events
}
