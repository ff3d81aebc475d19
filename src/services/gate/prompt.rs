//! Builds what `gate ready` and `gate approve` show before they ask.

use super::review_view::ReviewView;
use crate::context::Context;
use crate::context::ui::{Prompt, PromptRow};
use crate::messages::{self, Message, Result, gate as gate_messages};
use crate::model::Risk;
use crate::model::records::Change;
use crate::model::worktree_status::WorktreePresence;
use crate::query::path_risk::list_high_risk_paths;
use crate::rules::blockers::{explain_blocker, find_verdict_blocker};
use crate::rules::body::format_merge_subject;
use crate::store::RefSnapshot;

const MAX_LISTED_FILES: usize = 30;

pub fn build_review_prompt(
    context: &Context,
    view: &ReviewView,
    risk: Risk,
    question: Message,
) -> Result<Prompt> {
    let subtask = &view.subtask;
    let pull_request = view.require_pull_request()?;
    let change = subtask.get_published_change();
    let files = match change {
        Some(change) => format_changed_files(context, &view.remote.refs, change)?,
        None => Message::from_text(""),
    };
    let review = format!(
        "{}\n{}",
        format_merge_subject(&subtask.record, pull_request),
        pull_request.url
    );
    let head = change.map_or("", |change| change.head.as_short_str());
    let revision =
        gate_messages::format_revision_summary(&view.revision, head, &pull_request.base_ref_name);
    let threads = match subtask
        .threads
        .iter()
        .filter(|thread| thread.is_blocking)
        .count()
    {
        0 => Message::from_text(""),
        thread_count => gate_messages::format_blocking_threads(thread_count),
    };
    let checks = match find_verdict_blocker(subtask) {
        Some(blocker) => explain_blocker(blocker, subtask, &WorktreePresence::NotInThisClone),
        None => Message::from_text(""),
    };
    let rows = vec![
        build_row(
            gate_messages::format_review_label(),
            Message::from_text(review),
        ),
        build_row(
            gate_messages::format_task_label(),
            Message::from_text(&subtask.record.task),
        ),
        build_row(gate_messages::format_revision_label(), revision),
        build_row(gate_messages::format_risk_label(), Message::from_text(risk)),
        build_row(
            gate_messages::format_ci_label(),
            Message::from_text(subtask.ci.state),
        ),
        build_row(messages::merge_queue::format_checks_label(), checks),
        build_row(gate_messages::format_threads_label(), threads),
        build_row(gate_messages::format_files_label(), files),
    ];
    Ok(Prompt { rows, question })
}

/// High-risk paths come first, so that truncation omits them last.
fn format_changed_files(context: &Context, refs: &RefSnapshot, change: &Change) -> Result<Message> {
    let entries = context
        .git
        .get_object_database()
        .diff_trees(&change.base, &change.head)?;
    let high_risk_paths = list_high_risk_paths(
        &context.git,
        refs.get_policy(),
        refs.require_trunk_tip()?,
        entries.iter().map(|entry| entry.file.path.as_str()),
    )?;
    let mut sorted_entries: Vec<_> = entries.iter().collect();
    sorted_entries.sort_by_key(|entry| !high_risk_paths.contains(entry.file.path.as_str()));
    let mut lines = Vec::new();
    for entry in sorted_entries.iter().take(MAX_LISTED_FILES) {
        // The path is quoted and escaped, so that a file name cannot imitate another line of the prompt.
        lines.push(Message::from_text(format!(
            "{:8} {:?}",
            entry.file.status, entry.file.path
        )));
    }
    if entries.len() > MAX_LISTED_FILES {
        lines.push(gate_messages::format_omitted_files(
            entries.len() - MAX_LISTED_FILES,
        ));
    }
    Ok(Message::join(lines, "\n"))
}

fn build_row(label: Message, value: Message) -> PromptRow {
    PromptRow { label, value }
}
