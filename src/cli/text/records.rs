//! The values with several parts that occur in more than one result.

use std::fmt::Display;

use super::fields::{ListEntry, ToListEntry};
use crate::github::Annotation;
use crate::model::action::PerformedAction;
use crate::model::check::{Finding, LocalCheckResult};
use crate::model::output::{DependencyOutput, ReviewOutput, WorkspaceOutput};
use crate::model::subtask_state::Approval;
use crate::model::worktree_record::ConflictedPath;
use crate::rules::blockers::Blocker;
use crate::services::status::{
    CiCheckReport, CiReport, DeliveryStatus, TaskReleaseStatus, TrunkCiReport,
};

pub struct ExplainedBlocker<'a> {
    blocker: &'a Blocker,
    reason: &'a String,
}

/// `reasons` has one entry for each of `blockers`, in the same order.
pub fn pair_blockers<'a>(
    blockers: &'a [Blocker],
    reasons: &'a [String],
) -> Vec<ExplainedBlocker<'a>> {
    blockers
        .iter()
        .zip(reasons)
        .map(|(blocker, reason)| ExplainedBlocker { blocker, reason })
        .collect()
}

impl ToListEntry for ExplainedBlocker<'_> {
    fn to_list_entry(&self) -> ListEntry {
        ListEntry::new()
            .with_cell(self.blocker)
            .with_text("reason", self.reason)
    }
}

impl ToListEntry for WorkspaceOutput {
    fn to_list_entry(&self) -> ListEntry {
        let Self { path } = self;
        ListEntry::new().with_text("path", path)
    }
}

impl ToListEntry for DependencyOutput {
    fn to_list_entry(&self) -> ListEntry {
        let Self { subtask, state } = self;
        ListEntry::new().with_cell(subtask).with_cell(state)
    }
}

impl ToListEntry for ReviewOutput {
    fn to_list_entry(&self) -> ListEntry {
        let Self { number, url, draft } = self;
        ListEntry::new()
            .with_cell(&format!("#{number}"))
            .with_cell(url)
            .with_flag("draft", *draft == Some(true))
    }
}

impl ToListEntry for PerformedAction {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            kind,
            subject,
            detail,
        } = self;
        ListEntry::new()
            .with_cell(kind)
            .with_cell(subject)
            .with_text("detail", detail)
    }
}

impl ToListEntry for LocalCheckResult {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            name,
            status,
            seconds,
            reason,
            output,
        } = self;
        ListEntry::new()
            .with_cell(name)
            .with_cell(status)
            // `Debug` keeps the fraction of a whole number, as in `2.0s`.
            .with_cell(&seconds.map(|seconds| format!("{seconds:?}s")))
            .with_text("reason", reason)
            .with_detail("output", output)
    }
}

impl ToListEntry for Finding {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            guard,
            path,
            line,
            message,
        } = self;
        ListEntry::new()
            .with_cell(guard)
            .with_text("path", path)
            .with_cell(&line.map(format_line_number))
            .with_text("message", message)
    }
}

impl ToListEntry for ConflictedPath {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            path,
            kind,
            has_markers,
            incoming,
        } = self;
        ListEntry::new()
            .with_text("path", path)
            .with_cell(kind)
            .with_flag("markers", *has_markers)
            .with_text("incoming", incoming)
    }
}

impl ToListEntry for Approval {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            state,
            approvers,
            is_first,
            risk: _,
            approved_at: _,
        } = self;
        ListEntry::new()
            .with_cell(state)
            .with_list("by", approvers)
            .with_flag("first", *is_first)
    }
}

impl ToListEntry for CiReport {
    fn to_list_entry(&self) -> ListEntry {
        let Self { state, checks } = self;
        ListEntry::new()
            .with_cell(state)
            .with_detail("checks", checks)
    }
}

impl ToListEntry for TrunkCiReport {
    fn to_list_entry(&self) -> ListEntry {
        let Self { commit, ci } = self;
        ci.to_list_entry().with_cell(commit)
    }
}

impl ToListEntry for CiCheckReport {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            name,
            state,
            is_required,
            is_skipped_for_draft,
            is_timed_out,
            is_waived,
            url,
            summary,
            annotations,
            log,
        } = self;
        ListEntry::new()
            .with_text("name", name)
            .with_cell(state)
            .with_flag("required", *is_required)
            .with_flag("skipped for draft", *is_skipped_for_draft)
            .with_flag("timed out", *is_timed_out)
            .with_flag("waived", *is_waived)
            .with_cell(url)
            .with_text("summary", summary)
            .with_detail("annotations", annotations)
            .with_detail("log", log)
    }
}

impl ToListEntry for Annotation {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            path,
            line,
            message,
        } = self;
        ListEntry::new()
            .with_text("path", path)
            .with_cell(&line.map(format_line_number))
            .with_text("message", message)
    }
}

impl ToListEntry for DeliveryStatus {
    fn to_list_entry(&self) -> ListEntry {
        append_delivery_status(ListEntry::new(), self)
    }
}

fn append_delivery_status(entry: ListEntry, status: &DeliveryStatus) -> ListEntry {
    let DeliveryStatus {
        state,
        percent,
        commit,
        production,
        subtasks,
        baking_until,
        retry_at,
        reasons,
        error,
    } = status;
    entry
        .with_cell(state)
        .with_cell(&percent.map(|percent| format!("{percent}%")))
        .with_cell(commit)
        .with_cell(
            &baking_until
                .as_ref()
                .map(|bake_end| format!("baking until {bake_end}")),
        )
        .with_cell(&retry_at.as_ref().map(|time| format!("retry at {time}")))
        .with_detail("production", production)
        .with_list("subtasks", subtasks)
        .with_list("reasons", reasons)
        .with_detail("error", error)
}

impl ToListEntry for TaskReleaseStatus {
    fn to_list_entry(&self) -> ListEntry {
        let Self { task, release } = self;
        append_delivery_status(ListEntry::new().with_cell(task), release)
    }
}

fn format_line_number(line_number: impl Display) -> String {
    format!("line {line_number}")
}
