//! What every error provides: a stable code, a message, next actions and details.

use std::any::Any;
use std::mem::discriminant;
use std::ops::RangeInclusive;
use std::sync::Arc;

use camino::Utf8PathBuf;
use jiff::Timestamp;

use super::message::{Localize, Message, define_messages};
use crate::model::action::PerformedAction;
use crate::model::check::{Finding, LocalCheckResult};
use crate::model::policy::PolicySource;
use crate::model::worktree_record::ConflictedPath;
use crate::model::{ErrorCode, Language, NextAction, Revision, SubtaskId, TaskId};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Implemented by the error enum of each layer and service.
pub trait Diagnostic: std::error::Error + Any + Send + Sync {
    fn get_error_code(&self) -> ErrorCode;

    fn get_message(&self) -> Message;

    /// An empty list selects [`ErrorCode::get_default_next_actions`].
    fn get_next_actions(&self) -> Vec<NextAction> {
        Vec::new()
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        Vec::new()
    }
}

/// A field of a failure's `data` besides `code`, `message` and `next`.
#[derive(Clone, Debug)]
pub enum ErrorDetail {
    /// `workspace.path`.
    Workspace(Utf8PathBuf),
    Repository(Utf8PathBuf),
    Directory(Utf8PathBuf),
    Subtask(SubtaskId),
    Task(TaskId),
    Revision(Revision),
    Conflicts(Vec<ConflictedPath>),
    /// The number of conflicted paths, including those that `Conflicts` does not list.
    ConflictCount(usize),
    Paths(Vec<String>),
    ValidRanges(Vec<RangeInclusive<u32>>),
    Checks(Vec<LocalCheckResult>),
    Findings(Vec<Finding>),
    Policy(PolicySource),
    Line(usize),
    Column(usize),
    /// The sanitized output of a failed process.
    Output(String),
    Hint(Message),
    Reason(Message),
    /// When a rate limit ends.
    RetryAt(Timestamp),
    /// What the command did before it failed.
    Actions(Vec<PerformedAction>),
    /// The SubTasks for which a decision about several failed.
    Refused(Vec<SubtaskId>),
    /// The SubTasks for which it was recorded.
    Decided(Vec<SubtaskId>),
    /// `approved: true`. The approval was recorded, and only the merge failed.
    Approved,
}

/// Carries any [`Diagnostic`] up through the layers. A caller with more context can replace its next actions or add
/// details, and [`Error::downcast_ref`] recovers the original enum.
#[derive(Clone, Debug)]
pub struct Error {
    diagnostic: Arc<dyn Diagnostic>,
    next_actions: Vec<NextAction>,
    details: Vec<ErrorDetail>,
}

impl<D: Diagnostic> From<D> for Error {
    fn from(diagnostic: D) -> Self {
        Self {
            next_actions: diagnostic.get_next_actions(),
            details: diagnostic.get_details(),
            diagnostic: Arc::new(diagnostic),
        }
    }
}

impl Error {
    pub fn get_error_code(&self) -> ErrorCode {
        self.diagnostic.get_error_code()
    }

    pub fn has_code(&self, code: ErrorCode) -> bool {
        self.get_error_code() == code
    }

    pub fn get_message(&self) -> Message {
        self.diagnostic.get_message()
    }

    /// Never empty.
    pub fn get_next_actions(&self) -> Vec<NextAction> {
        if self.next_actions.is_empty() {
            return self.get_error_code().get_default_next_actions();
        }
        self.next_actions.clone()
    }

    pub fn get_details(&self) -> &[ErrorDetail] {
        &self.details
    }

    pub fn get_retry_at(&self) -> Option<Timestamp> {
        self.details.iter().find_map(|detail| match detail {
            ErrorDetail::RetryAt(retry_at) => Some(*retry_at),
            _ => None,
        })
    }

    pub fn downcast_ref<D: Diagnostic>(&self) -> Option<&D> {
        let diagnostic: &dyn Any = self.diagnostic.as_ref();
        diagnostic.downcast_ref()
    }

    pub fn with_next_actions(mut self, next_actions: impl IntoIterator<Item = NextAction>) -> Self {
        self.next_actions = next_actions.into_iter().collect();
        self
    }

    /// Replaces an existing detail of the same variant.
    pub fn with_detail(mut self, detail: ErrorDetail) -> Self {
        self.details
            .retain(|existing_detail| discriminant(existing_detail) != discriminant(&detail));
        self.details.push(detail);
        self
    }
}

impl From<Error> for Message {
    fn from(error: Error) -> Self {
        error.get_message()
    }
}

impl From<&Error> for Message {
    fn from(error: &Error) -> Self {
        error.get_message()
    }
}

impl Localize for Error {
    fn localize(&self, language: Language) -> String {
        self.get_message().localize(language)
    }
}

impl Localize for &Error {
    fn localize(&self, language: Language) -> String {
        self.get_message().localize(language)
    }
}

impl Diagnostic for std::io::Error {
    fn get_error_code(&self) -> ErrorCode {
        ErrorCode::StorageFailed
    }

    fn get_message(&self) -> Message {
        format_io_error(self)
    }
}

impl Diagnostic for serde_json::Error {
    fn get_error_code(&self) -> ErrorCode {
        ErrorCode::Internal
    }

    fn get_message(&self) -> Message {
        format_json_error(self)
    }
}

define_messages! {
    format_io_error(error) {
        en: "A file operation failed: {error}",
        ko: "파일 작업에 실패했습니다: {error}",
    }
    format_json_error(error) {
        en: "Unexpected JSON: {error}",
        ko: "예상하지 못한 JSON입니다: {error}",
    }
}
