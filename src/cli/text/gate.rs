//! The results of the `gate` commands.

use super::document::{Document, RenderText};
use super::fields::{Fields, FormatValue, ListEntry, ToListEntry};
use super::records::pair_blockers;
use crate::commands::gate::freeze::FreezeOutput;
use crate::commands::gate::{ReviewGateOutput, ReviewGateResult, RolloutGateOutput};
use crate::model::freeze::Freeze;

impl RenderText for ReviewGateResult {
    fn to_document(&self) -> Document {
        match self {
            Self::Single(output) => output.to_document(),
            Self::Group { subtasks, next } => Document::new()
                .with_section(FormatValue::format_value(subtasks))
                .with_next_actions(next),
        }
    }
}

impl ToListEntry for ReviewGateOutput {
    fn to_list_entry(&self) -> ListEntry {
        ListEntry::new()
            .with_cell(&self.subtask)
            .with_cell(&self.state)
            .with_cell(&self.revision)
            .with_cell(&self.title)
            .with_detail(
                "blocked by",
                &pair_blockers(&self.blocked_by, &self.reasons),
            )
    }
}

impl RenderText for ReviewGateOutput {
    fn to_document(&self) -> Document {
        let Self {
            subtask,
            title,
            state,
            review,
            revision,
            by,
            actions,
            blocked_by,
            reasons,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("subtask", subtask)
            .with_value("title", title)
            .with_value("state", state)
            .with_value("review", review)
            .with_value("revision", revision)
            .with_value("by", by)
            .with_value("actions", actions)
            .with_value("blocked by", &pair_blockers(blocked_by, reasons));
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for RolloutGateOutput {
    fn to_document(&self) -> Document {
        let Self {
            decision,
            by,
            task,
            deployment,
            release,
            actions,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("decision", decision)
            .with_value("by", by)
            .with_value("task", task)
            .with_value("deployment", deployment)
            .with_value("release", release)
            .with_value("actions", actions);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for FreezeOutput {
    fn to_document(&self) -> Document {
        let Self {
            is_frozen,
            by,
            freeze,
            actions,
            next,
        } = self;
        let fields = Fields::new()
            .with_answer("frozen", *is_frozen)
            .with_value("by", by)
            .with_value("freeze", freeze)
            .with_value("actions", actions);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl ToListEntry for Freeze {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            by,
            since,
            reason,
            issue_number: _,
            url,
        } = self;
        ListEntry::new()
            .with_cell(&format!("by {by}"))
            .with_cell(&format!("since {since}"))
            .with_cell(url)
            .with_detail("reason", reason)
    }
}
