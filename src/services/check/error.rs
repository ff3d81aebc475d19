//! Why a worktree's files fail `check`, or cannot be published.

use std::collections::BTreeSet;

use crate::messages::{self, Diagnostic, ErrorDetail, Message};
use crate::model::check::{Finding, LocalCheckResult, LocalCheckStatus};
use crate::model::next_action::StatusScope;
use crate::model::policy::{POLICY_FILE, PolicySource};
use crate::model::{Branch, ErrorCode, NextAction, Oid, SubtaskId, text};

const MAX_PATHS_IN_MESSAGE: usize = 5;

#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum CheckError {
    GuardsFailed {
        findings: Vec<Finding>,
    },
    ChecksFailed {
        runs: Vec<LocalCheckResult>,
        policy_source: PolicySource,
    },
    CheckRequired,
    UnknownCheck {
        name: String,
        known_names: Vec<String>,
    },
    UnreadablePaths {
        paths: Vec<String>,
    },
    ParentUnpublished {
        parent_id: SubtaskId,
    },
    ParentClosed {
        parent_id: SubtaskId,
    },
    BaseOutOfDate {
        subtask_id: SubtaskId,
        base: Oid,
    },
    UnsyncedCommits {
        branch: Branch,
    },
}

impl Diagnostic for CheckError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::GuardsFailed { .. }
            | Self::ChecksFailed { .. }
            | Self::UnreadablePaths { .. } => ErrorCode::CheckFailed,
            Self::UnknownCheck { .. } => ErrorCode::InvalidArgument,
            Self::CheckRequired => ErrorCode::CheckRequired,
            Self::ParentUnpublished { .. } | Self::ParentClosed { .. } => ErrorCode::StateConflict,
            Self::BaseOutOfDate { .. } | Self::UnsyncedCommits { .. } => ErrorCode::SyncRequired,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::GuardsFailed { findings } => {
                let paths: BTreeSet<_> = findings
                    .iter()
                    .take(MAX_PATHS_IN_MESSAGE)
                    .map(|finding| &finding.path)
                    .collect();
                messages::check::format_guards_failed(text::join_with_commas(paths))
            }
            Self::ChecksFailed { runs, .. } => {
                let names = runs
                    .iter()
                    .filter(|run| run.status == LocalCheckStatus::Failed)
                    .map(|run| &run.name);
                messages::check::format_checks_failed(text::join_with_commas(names))
            }
            Self::UnreadablePaths { paths } => messages::check::format_unreadable_paths(
                text::join_with_commas(paths.iter().take(MAX_PATHS_IN_MESSAGE)),
            ),
            Self::UnknownCheck { name, known_names } => {
                messages::check::format_unknown_check(name, text::join_with_commas(known_names))
            }
            Self::CheckRequired => messages::check::format_check_required(),
            Self::ParentUnpublished { parent_id } => {
                messages::check::format_parent_unpublished(parent_id)
            }
            Self::ParentClosed { parent_id } => {
                messages::rules::format_parent_closed_blocker(parent_id)
            }
            Self::BaseOutOfDate { subtask_id, base } => {
                messages::check::format_base_out_of_date(subtask_id, base.as_short_str())
            }
            Self::UnsyncedCommits { branch } => messages::check::format_unsynced_commits(branch),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::ParentUnpublished { parent_id } => {
                vec![
                    NextAction::Status(StatusScope::Subtask(parent_id.clone())),
                    NextAction::Wait(StatusScope::Current),
                ]
            }
            Self::ParentClosed { .. } => vec![NextAction::StackClear],
            Self::GuardsFailed { .. }
            | Self::ChecksFailed { .. }
            | Self::CheckRequired
            | Self::UnknownCheck { .. }
            | Self::UnreadablePaths { .. }
            | Self::BaseOutOfDate { .. }
            | Self::UnsyncedCommits { .. } => Vec::new(),
        }
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        match self {
            Self::GuardsFailed { findings } => {
                vec![
                    ErrorDetail::Findings(findings.clone()),
                    ErrorDetail::Hint(messages::check::format_guard_exception_hint(POLICY_FILE)),
                ]
            }
            Self::ChecksFailed {
                runs,
                policy_source,
            } => vec![
                ErrorDetail::Checks(runs.clone()),
                ErrorDetail::Policy(*policy_source),
            ],
            _ => Vec::new(),
        }
    }
}
