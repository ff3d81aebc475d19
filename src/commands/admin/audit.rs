//! `admin audit`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::context::arguments::{RecentPeriod, SubtaskArgument, resolve_optional_id};
use crate::messages::Result;
use crate::model::{NextAction, SubtaskId};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::services::audit::{AuditEntry, AuditFilter, list_audit_events};
use crate::store::RefSnapshot;

/// Read the audit trail of every clone: checks passed, gates, merges, deploys and releases
///
/// The trail is kept in git notes, which anyone who can push can rewrite. The proof of a decision is on GitHub.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow admin audit
  workflow admin audit sk-102
  workflow admin audit --since 12h

Next:
  `status` shows where things stand now.")]
pub struct Args {
    /// Only this SubTask's events, a Task's releases, or an environment's deploys
    pub subject: Option<String>,
    /// The same as naming the SubTask
    #[arg(long, conflicts_with = "subject")]
    pub subtask: Option<SubtaskArgument>,
    /// Only the events of this period, such as 12h or 2d
    #[arg(long, value_name = "TIME")]
    pub since: Option<RecentPeriod>,
    /// How many of the latest events to list
    #[arg(long, default_value = "200")]
    pub limit: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct AuditOutput {
    /// Oldest first.
    pub events: Vec<AuditEntry>,
    #[serde(rename = "total")]
    pub total_count: usize,
    pub next: Vec<NextAction>,
}

pub fn run_audit(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<AuditOutput> {
    let subject_argument = args.subject.as_ref().and_then(|text| text.parse().ok());
    let subtask_id = resolve_optional_id(args.subtask.as_ref().or(subject_argument.as_ref()), refs);
    let subjects = args
        .subject
        .iter()
        .cloned()
        .chain(subtask_id.as_ref().map(SubtaskId::to_string));
    let filter = AuditFilter {
        subjects: subjects.collect(),
        start_time: args.since.map(RecentPeriod::get_start_time),
        limit: args.limit,
    };
    let trail = list_audit_events(context, refs, &filter)?;
    Ok(AuditOutput {
        events: trail.entries,
        total_count: trail.total_count,
        next: get_next_actions(&CommandOutcome::AuditListed),
    })
}
