//! The result of `status`: one SubTask, or an overview of several.

use super::document::{Document, RenderText};
use super::fields::{Fields, FormatValue, ListEntry, ToListEntry};
use super::records::pair_blockers;
use super::style::{PLAIN, RED, YELLOW, format_styled};
use super::tree::format_turn_groups;
use super::turn::format_events;
use crate::services::status::{
    InheritedFailure, Overview, QueueStatus, StatusOutput, StatusSupplement, StatusView,
    SubtaskStatus, SyncStatus, ThreadCounts, TrackerStatus,
};

impl RenderText for StatusOutput {
    fn to_document(&self) -> Document {
        let Self {
            view,
            supplement,
            timed_out,
            changed,
            cursor,
        } = self;
        let (document, fields) = match view {
            StatusView::Subtask(status) => build_subtask_view(status),
            StatusView::Overview(overview) => build_overview(overview),
        };
        let StatusSupplement {
            inherited_failures,
            finished,
            events,
        } = supplement;
        let inherited_lines: Vec<_> = inherited_failures
            .iter()
            .map(|InheritedFailure { check, from }| format!("{check} also fails on {from}"))
            .collect();
        let fields = fields
            .with_list("inherited", &inherited_lines)
            .with_value("finished", finished)
            .with_flag("timed out", *timed_out == Some(true))
            .with_list("changed", changed.as_deref().unwrap_or_default())
            // Only a caller that waits has a use for it.
            .with_list("cursor", timed_out.map(|_| cursor).as_slice());
        document
            .with_fields(&fields)
            .with_section(events.as_deref().map(format_events).unwrap_or_default())
    }
}

/// Returns the document without its fields, and the fields, which the caller extends.
fn build_subtask_view(status: &SubtaskStatus) -> (Document, Fields) {
    let SubtaskStatus {
        task,
        subtask,
        title,
        change_type,
        workspace,
        branch,
        state,
        turn,
        approval_lost,
        dependency,
        sync,
        review,
        revision,
        risk,
        threads,
        ci,
        approval,
        merge_queue,
        merged_as,
        reverted_by,
        reverts,
        freeze,
        deployment,
        release,
        tracker,
        policy,
        retry_at,
        blocked_by,
        reasons,
        next,
    } = status;
    let identity_fields = Fields::new()
        .with_value("task", task)
        .with_value("subtask", subtask)
        .with_value("title", title)
        .with_value("type", change_type)
        .with_value("workspace", workspace)
        .with_value("branch", branch)
        .with_value("state", state)
        .with_value("waiting on", turn)
        .with_value("dependency", dependency);
    let fields = append_sync_fields(identity_fields, sync)
        .with_value("review", review)
        .with_value("revision", revision)
        .with_value("risk", risk)
        .with_value("threads", threads)
        .with_value("ci", ci)
        .with_value("approval", approval)
        .with_value("approval lost", approval_lost)
        .with_value("merge queue", merge_queue)
        .with_value("merged as", merged_as)
        .with_value("reverted by", reverted_by)
        .with_value("reverts", reverts)
        .with_value("freeze", freeze)
        .with_value("deployment", deployment)
        .with_value("release", release)
        .with_value("tracker", tracker)
        .with_value("policy", policy)
        .with_value("retry at", retry_at)
        .with_value("blocked by", &pair_blockers(blocked_by, reasons));
    (Document::new().with_assigned_actions(next), fields)
}

/// Returns the document without its fields, and the fields, which the caller extends.
fn build_overview(overview: &Overview) -> (Document, Fields) {
    let Overview {
        task,
        subtasks,
        freeze,
        trunk_ci,
        deployment,
        release,
        releases,
        retry_at,
        blocked_by,
        next,
    } = overview;
    let document = Document::new()
        .with_section(format_turn_groups(subtasks))
        .with_assigned_actions(next);
    let fields = Fields::new()
        .with_value("task", task)
        .with_value("freeze", freeze)
        .with_value("trunk ci", trunk_ci)
        .with_value("deployment", deployment)
        .with_value("release", release)
        .with_value("releases", releases)
        .with_value("retry at", retry_at)
        .with_list("blocked by", blocked_by);
    (document, fields)
}

fn append_sync_fields(fields: Fields, sync: &SyncStatus) -> Fields {
    let SyncStatus {
        has_unpublished_changes,
        unpublished_commits,
        needs_sync,
        is_behind,
        conflicts,
    } = sync;
    fields
        .with_flag("unpublished changes", *has_unpublished_changes)
        .with_list("unpublished commits", unpublished_commits)
        .with_flag("needs sync", *needs_sync)
        .with_flag("behind", *is_behind)
        .with_value("conflicts", conflicts)
}

impl ToListEntry for ThreadCounts {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            open,
            blocking,
            resolved,
        } = self;
        ListEntry::new()
            .with_cell(&format!("{open} open"))
            .with_cell(&format!("{blocking} blocking"))
            .with_cell(&format!("{resolved} resolved"))
    }
}

impl ToListEntry for QueueStatus {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            state,
            position,
            batch,
            waits_for,
            reason,
        } = self;
        ListEntry::new()
            .with_cell(&QueueState(state))
            .with_cell(&position.map(|position| format!("position {position}")))
            .with_cell(&waits_for.map(|wait| format!("waits for {wait}")))
            .with_text(
                "batch",
                &batch
                    .as_ref()
                    .map(|batch| format!("pull request {}, {}", batch.number, batch.branch)),
            )
            .with_text("reason", reason)
    }
}

/// The state of a merge queue entry. It is a string because GitHub defines most of its values.
struct QueueState<'a>(&'a str);

impl FormatValue for QueueState<'_> {
    fn format_value(&self) -> String {
        let style = match self.0 {
            "EJECTED" => RED,
            "QUEUED" => YELLOW,
            _ => PLAIN,
        };
        format_styled(style, self.0)
    }
}

impl ToListEntry for TrackerStatus {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            item,
            url,
            state,
            is_behind,
            error,
        } = self;
        ListEntry::new()
            .with_text("item", item)
            .with_text("url", url)
            .with_cell(state)
            .with_flag("behind", *is_behind && error.is_some())
            .with_detail("error", error)
    }
}
