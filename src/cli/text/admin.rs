//! The results of the `admin` commands.

use camino::Utf8PathBuf;
use serde::Serialize;

use super::document::{Document, RenderText};
use super::fields::{Fields, ListEntry, ToListEntry, shorten_object_ids};
use crate::commands::admin::advance::AdvanceOutput;
use crate::commands::admin::audit::AuditOutput;
use crate::commands::admin::discard::DiscardOutput;
use crate::commands::admin::doctor::DoctorOutput;
use crate::commands::admin::identity::IdentityOutput;
use crate::commands::admin::init::{FileOutput, InitOutput};
use crate::commands::admin::restore::{RestoreOutput, SnapshotOutput};
use crate::commands::admin::revert_overlay::RevertOverlayOutput;
use crate::commands::admin::spare::SpareOutput;
use crate::model::NextAction;
use crate::model::audit_event::AuditEvent;
use crate::services::audit::AuditEntry;
use crate::services::doctor::Finding;

/// The result of `admin man`.
#[derive(Serialize)]
pub struct ManPagesOutput {
    pub directory: Utf8PathBuf,
    pub next: Vec<NextAction>,
}

impl RenderText for ManPagesOutput {
    fn to_document(&self) -> Document {
        let Self { directory, next } = self;
        let fields = Fields::new().with_value("directory", directory);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for InitOutput {
    fn to_document(&self) -> Document {
        let Self {
            checkout,
            files,
            checks,
            setup,
            notes,
            separate_accounts,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("checkout", checkout)
            .with_value("files", files)
            .with_list("checks", checks)
            .with_value("setup", setup)
            .with_list("notes", notes)
            .with_list("separate accounts", separate_accounts);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl ToListEntry for FileOutput {
    fn to_list_entry(&self) -> ListEntry {
        let Self { result, path } = self;
        ListEntry::new().with_cell(result).with_cell(path)
    }
}

impl RenderText for IdentityOutput {
    fn to_document(&self) -> Document {
        let Self {
            registration_url,
            login,
            permissions,
            steps,
            next,
        } = self;
        let permission_entries = permissions
            .iter()
            .map(|(name, access)| format!("{name} ({access})"));
        let fields = Fields::new()
            .with_value("registration url", registration_url)
            .with_value("login", login)
            .with_list("permissions", &Vec::from_iter(permission_entries))
            .with_list("steps", steps);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for DoctorOutput {
    fn to_document(&self) -> Document {
        let Self {
            healthy,
            findings,
            next,
        } = self;
        let fields = Fields::new()
            .with_answer("healthy", *healthy)
            .with_value("findings", findings);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl ToListEntry for Finding {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            status,
            topic,
            message,
            remedy,
        } = self;
        ListEntry::new()
            .with_cell(status)
            .with_cell(topic)
            .with_text("message", message)
            .with_list("remedy", remedy)
    }
}

impl RenderText for AdvanceOutput {
    fn to_document(&self) -> Document {
        let Self {
            actions,
            deployment,
            pending,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("actions", actions)
            .with_value("deployment", deployment)
            .with_flag("pending", *pending);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for DiscardOutput {
    fn to_document(&self) -> Document {
        let Self {
            subtask,
            state,
            snapshot,
            children,
            actions,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("subtask", subtask)
            .with_value("state", state)
            .with_value("snapshot", snapshot)
            .with_list("children", children)
            .with_value("actions", actions);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl RenderText for RestoreOutput {
    fn to_document(&self) -> Document {
        match self {
            Self::Listed { snapshots, next } => {
                let fields = Fields::new().with_value("snapshots", snapshots);
                Document::new().with_fields(&fields).with_next_actions(next)
            }
            Self::Restored {
                snapshot,
                subtask,
                workspace,
                next,
            } => {
                let fields = Fields::new()
                    .with_value("snapshot", snapshot)
                    .with_value("subtask", subtask)
                    .with_value("workspace", workspace);
                Document::new().with_fields(&fields).with_next_actions(next)
            }
        }
    }
}

impl ToListEntry for SnapshotOutput {
    fn to_list_entry(&self) -> ListEntry {
        let Self {
            snapshot,
            subtask,
            created_at,
            reason,
            title,
        } = self;
        ListEntry::new()
            .with_cell(snapshot)
            .with_cell(subtask)
            .with_cell(created_at)
            .with_cell(reason)
            .with_cell(title)
    }
}

impl RenderText for AuditOutput {
    fn to_document(&self) -> Document {
        let Self {
            events,
            total_count,
            next,
        } = self;
        let fields = Fields::new()
            .with_value("events", events)
            .with_value("total", total_count);
        Document::new().with_fields(&fields).with_next_actions(next)
    }
}

impl ToListEntry for AuditEntry {
    fn to_list_entry(&self) -> ListEntry {
        let Self { event, title } = self;
        let AuditEvent {
            created_at,
            kind,
            commit,
            subject,
            login,
            detail,
        } = event;
        let subject = match title {
            Some(title) => format!("{subject} {title}"),
            None => subject.clone(),
        };
        ListEntry::new()
            .with_cell(created_at)
            .with_cell(kind)
            .with_cell(commit)
            .with_text("subject", &subject)
            .with_text("by", login)
            .with_text("detail", &shorten_object_ids(detail))
    }
}

impl RenderText for RevertOverlayOutput {
    fn to_document(&self) -> Document {
        let Self { next } = self;
        Document::new().with_next_actions(next)
    }
}

impl RenderText for SpareOutput {
    fn to_document(&self) -> Document {
        let Self { next } = self;
        Document::new().with_next_actions(next)
    }
}
