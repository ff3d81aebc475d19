//! The results of `start`, `check`, `sync` and `stack`.

use super::document::{Document, RenderText};
use super::fields::{Fields, ListEntry, ToListEntry};
use crate::commands::check::CheckOutput;
use crate::commands::start::StartOutput;
use crate::model::output::ChangesOutput;
use crate::services::sync::SyncOutput;

impl RenderText for StartOutput {
    fn to_document(&self) -> Document {
        let Self {
            task,
            subtask,
            branch,
            workspace,
            state,
            dependency,
            is_task_verified,
            policy,
            actions,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("task", task)
            .with_value("subtask", subtask)
            .with_value("branch", branch)
            .with_value("workspace", workspace)
            .with_value("state", state)
            .with_value("dependency", dependency)
            .with_flag("task verified", *is_task_verified)
            .with_value("policy", policy)
            .with_value("actions", actions);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for CheckOutput {
    fn to_document(&self) -> Document {
        let Self {
            subtask,
            workspace,
            publishable,
            changes,
            excluded_paths,
            ignored,
            checks,
            dependency,
            risk,
            policy,
            template,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("subtask", subtask)
            .with_value("workspace", workspace)
            .with_answer("publishable", *publishable)
            .with_value("changes", changes)
            .with_list("left out", excluded_paths)
            .with_list("ignored", ignored)
            .with_value("checks", checks)
            .with_value("dependency", dependency)
            .with_value("risk", risk)
            .with_value("policy", policy);
        Document::new()
            .with_fields(&fields)
            .with_block("Template", template.as_deref().unwrap_or_default())
            .with_next_actions(next)
    }
}

impl ToListEntry for ChangesOutput {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            count,
            added,
            modified,
            deleted,
        } = self;
        let unit = if *count == 1 { "file" } else { "files" };
        ListEntry::new()
            .with_cell(&format!("{count} {unit}"))
            .with_list("added", added)
            .with_list("modified", modified)
            .with_list("deleted", deleted)
    }
}

impl RenderText for SyncOutput {
    fn to_document(&self) -> Document {
        let Self {
            subtask,
            workspace,
            state,
            dependency,
            restacked,
            files_changed,
            revision,
            revision_effect,
            approval_effect,
            check_required,
            actions,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("subtask", subtask)
            .with_value("workspace", workspace)
            .with_value("state", state)
            .with_value("dependency", dependency)
            .with_answer("restacked", *restacked)
            .with_value("files changed", files_changed)
            .with_value("revision", revision)
            .with_value("revision effect", revision_effect)
            .with_value("approval effect", approval_effect)
            .with_flag("check required", *check_required)
            .with_value("actions", actions);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}
