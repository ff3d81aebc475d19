//! The options and findings of a diagnosis, and the remedies for errors.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::app::AppError;
use crate::git::GitError;
use crate::messages::{self, Error, ErrorDetail, Message, Result};
use crate::model::{ErrorCode, Language, NextAction};
use crate::rules::next::{CommandOutcome, get_next_actions};

pub struct DoctorOptions {
    /// Relink moved worktrees, and move the generated files that block `git pull` to a backup directory.
    pub should_repair: bool,
}

pub struct Diagnosis {
    /// No finding is a [`FindingStatus::Problem`].
    pub is_healthy: bool,
    /// Sorted by topic, and localized.
    pub findings: Vec<Finding>,
    pub next_actions: Vec<NextAction>,
}

#[derive(Serialize, JsonSchema)]
pub struct Finding {
    pub status: FindingStatus,
    pub topic: FindingCategory,
    pub message: String,
    /// The steps that fix it. Every problem and warning has at least one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub remedy: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingStatus {
    Ok,
    Repaired,
    /// Commands work, but with less safety or automation than is possible.
    Warning,
    /// Some command will fail, or some change will never be merged.
    Problem,
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FindingCategory {
    Versions,
    Repository,
    Auth,
    Policy,
    Accounts,
    Rules,
    Ci,
    Advance,
    Worktrees,
    Disk,
}

/// Collects findings.
pub struct Report {
    language: Language,
    findings: Vec<Finding>,
    remedy_actions: Vec<NextAction>,
}

impl Report {
    pub fn new(language: Language) -> Self {
        Self {
            language,
            findings: Vec::new(),
            remedy_actions: Vec::new(),
        }
    }

    pub fn count_findings(&self) -> usize {
        self.findings.len()
    }

    /// Runs `diagnostic`, and adds its error as a problem under `topic`.
    pub fn run_diagnostic(
        &mut self,
        topic: FindingCategory,
        diagnostic: impl FnOnce(&mut Self) -> Result<()>,
    ) {
        if let Err(error) = diagnostic(self) {
            self.add_error(topic, &error);
        }
    }

    /// Collapses the whitespace of `message`, which may include several lines of a process's output.
    pub fn add_finding(
        &mut self,
        status: FindingStatus,
        topic: FindingCategory,
        message: Message,
        remedy_steps: &[Message],
    ) {
        let words: Vec<&str> = message.get_text(self.language).split_whitespace().collect();
        let remedy = remedy_steps
            .iter()
            .map(|step| step.get_text(self.language).to_owned())
            .collect();
        self.findings.push(Finding {
            status,
            topic,
            message: words.join(" "),
            remedy,
        });
    }

    pub fn add_ok(&mut self, topic: FindingCategory, message: Message) {
        self.add_finding(FindingStatus::Ok, topic, message, &[]);
    }

    pub fn add_repaired(&mut self, topic: FindingCategory, message: Message) {
        self.add_finding(FindingStatus::Repaired, topic, message, &[]);
    }

    pub fn add_warning(&mut self, topic: FindingCategory, message: Message, remedy: Message) {
        self.add_finding(FindingStatus::Warning, topic, message, &[remedy]);
    }

    pub fn add_problem(&mut self, topic: FindingCategory, message: Message, remedy: Message) {
        self.add_finding(FindingStatus::Problem, topic, message, &[remedy]);
    }

    /// Adds a finding whose remedy is a `workflow` command, which is also listed in `next`.
    pub fn add_finding_with_action(
        &mut self,
        status: FindingStatus,
        topic: FindingCategory,
        message: Message,
        action: NextAction,
    ) {
        let remedy = messages::doctor::format_run_command_remedy(action.to_command_line());
        self.add_finding(status, topic, message, &[remedy]);
        self.remedy_actions.push(action);
    }

    pub fn add_error(&mut self, topic: FindingCategory, error: &Error) {
        let mut message_parts = vec![error.get_message()];
        for detail in error.get_details() {
            if let ErrorDetail::Output(process_output) = detail {
                message_parts.push(Message::from_text(process_output));
            }
        }
        self.add_problem(
            topic,
            Message::join(message_parts, " "),
            get_error_remedy(error),
        );
    }

    pub fn into_diagnosis(mut self) -> Diagnosis {
        self.findings.sort_by_key(|finding| finding.topic);
        let is_healthy = self
            .findings
            .iter()
            .all(|finding| finding.status != FindingStatus::Problem);
        let next_actions = get_next_actions(&CommandOutcome::Diagnosed {
            remedies: &self.remedy_actions,
            is_healthy,
        });
        Diagnosis {
            is_healthy,
            findings: self.findings,
            next_actions,
        }
    }
}

fn get_error_remedy(error: &Error) -> Message {
    match error.get_error_code() {
        _ if error.downcast_ref::<AppError>().is_some() => {
            messages::github::identity::format_configure_step()
        }
        ErrorCode::AuthRequired | ErrorCode::NotFound => {
            messages::doctor::format_authentication_remedy()
        }
        ErrorCode::RemoteUnreachable
        | ErrorCode::GithubUnavailable
        | ErrorCode::RateLimited
        | ErrorCode::Busy => messages::doctor::format_network_remedy(),
        ErrorCode::ToolMissing => messages::doctor::format_missing_program_remedy(),
        ErrorCode::UpgradeRequired => messages::doctor::format_upgrade_remedy(),
        ErrorCode::PolicyInvalid => messages::doctor::format_invalid_policy_remedy(),
        ErrorCode::StorageFailed => messages::doctor::format_storage_remedy(),
        ErrorCode::RepositoryRequired => match error.downcast_ref() {
            Some(GitError::UntrustedRepository { .. }) => {
                messages::doctor::format_untrusted_repository_remedy()
            }
            Some(GitError::NotInRepository { .. }) => {
                messages::doctor::format_not_in_repository_remedy()
            }
            _ => messages::doctor::format_missing_remote_remedy(),
        },
        _ => messages::doctor::format_trace_remedy(),
    }
}
