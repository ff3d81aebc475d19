//! Collects the `actions` of a result.

use super::error::ContextError;
use crate::messages::{Error, Message, Result};
use crate::model::action::{ActionKind, PerformedAction};
use crate::model::{ErrorCode, Language};

#[derive(Clone, Debug, PartialEq)]
pub struct LoggedAction {
    pub kind: ActionKind,
    pub subject: String,
    pub detail: Option<Message>,
}

impl LoggedAction {
    pub fn to_action(&self, language: Language) -> PerformedAction {
        let detail = self
            .detail
            .as_ref()
            .map(|detail| detail.get_text(language))
            .unwrap_or_default();
        PerformedAction {
            kind: self.kind,
            subject: self.subject.clone(),
            detail: detail.to_owned(),
        }
    }
}

#[derive(Default)]
pub struct ActionLog {
    entries: Vec<LoggedAction>,
    /// Whether a server error or a timeout concerns only the subject whose request got it.
    isolates_server_errors: bool,
    has_server_error: bool,
}

impl ActionLog {
    /// For the SubTasks of a pass, whose first read detects an outage. During `run_step`, a server error or a timeout is
    /// logged for its subject.
    pub fn isolate_server_errors<T>(&mut self, run_step: impl FnOnce(&mut Self) -> T) -> T {
        self.isolates_server_errors = true;
        let output = run_step(self);
        self.isolates_server_errors = false;
        output
    }

    /// Whether a server error or a timeout was logged, so that a later pass should try again.
    pub fn has_server_error(&self) -> bool {
        self.has_server_error
    }

    /// A step that is retried records the same action again, so duplicates are dropped.
    pub fn record_action(
        &mut self,
        kind: ActionKind,
        subject: impl ToString,
        detail: Option<Message>,
    ) {
        let entry = LoggedAction {
            kind,
            subject: subject.to_string(),
            detail,
        };
        if !self.entries.contains(&entry) {
            self.entries.push(entry);
        }
    }

    /// Records an error that concerns only `subject` and returns `None`, so that the caller can continue with other
    /// subjects. An error that affects them all is returned.
    pub fn record_nonfatal_error<T>(
        &mut self,
        subject: impl ToString,
        result: Result<T>,
    ) -> Result<Option<T>> {
        match result {
            Ok(value) => Ok(Some(value)),
            Err(error)
                if self.isolates_server_errors && error.has_code(ErrorCode::GithubUnavailable) =>
            {
                self.has_server_error = true;
                self.record_action(ActionKind::Failed, subject, Some(error.get_message()));
                Ok(None)
            }
            Err(error) if affects_every_subject(&error) => Err(error),
            Err(error) => {
                self.record_action(ActionKind::Failed, subject, Some(error.get_message()));
                Ok(None)
            }
        }
    }

    pub fn append(&mut self, other: Self) {
        self.has_server_error |= other.has_server_error;
        for entry in other.entries {
            self.record_action(entry.kind, entry.subject, entry.detail);
        }
    }

    pub fn retain_kind(&mut self, kind: ActionKind) {
        self.entries.retain(|entry| entry.kind == kind);
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn list_entries(&self) -> &[LoggedAction] {
        &self.entries
    }

    pub fn to_actions(&self, language: Language) -> Vec<PerformedAction> {
        self.entries
            .iter()
            .map(|entry| entry.to_action(language))
            .collect()
    }
}

/// An outage, a rate limit, or concurrent pushes that outlasted the retry timeout.
fn affects_every_subject(error: &Error) -> bool {
    error.get_error_code().is_transient()
        || matches!(
            error.downcast_ref(),
            Some(ContextError::RetriesExhausted { .. })
        )
}
