//! Why a `review` command refuses.

use std::ops::RangeInclusive;

use camino::Utf8PathBuf;

use crate::messages::review::decision;
use crate::messages::{self, Diagnostic, ErrorDetail, Message};
use crate::model::next_action::StatusScope;
use crate::model::{ErrorCode, NextAction, Revision, SubtaskId, ThreadId, text};

/// A `subtask_argument` is the value of `--subtask` that the caller's next command needs.
#[derive(Debug, thiserror::Error)]
#[error("{}", self.get_message().as_english())]
pub enum ReviewError {
    EmptyChange {
        worktree_path: Utf8PathBuf,
    },
    EditsConflictWithRestack,
    HookChangedFiles,
    HookAddedCredential,
    HookOutputUnstable,
    AlreadyOpen {
        subtask_id: SubtaskId,
        revision: Revision,
    },
    InMergeQueue {
        subtask_id: SubtaskId,
    },
    ThreadNotFound {
        subtask_id: SubtaskId,
        thread_id: ThreadId,
        subtask_argument: Option<SubtaskId>,
    },
    RevisionNotFound {
        subtask_id: SubtaskId,
        revision: Revision,
        subtask_argument: Option<SubtaskId>,
    },
    ChangeNotOnRemote,
    PathNotInChange {
        path: String,
        changed_paths: Vec<String>,
    },
    LineOutsideDiff {
        path: String,
        line: u32,
        valid_ranges: Vec<RangeInclusive<u32>>,
    },
    PullRequestHeadOutdated,
    AlreadyMerged {
        subtask_id: SubtaskId,
    },
    /// `selection_name` is the value of `--task` or `--stack`.
    NoOpenReview {
        selection_name: String,
    },
    FlagNeedsOneSubtask {
        flag: &'static str,
    },
    /// One decision about several reviews failed for `refused_ids`. `code` is that of the first failure.
    DecisionsRefused {
        code: ErrorCode,
        reasons: Message,
        refused_ids: Vec<SubtaskId>,
        decided_ids: Vec<SubtaskId>,
    },
}

impl Diagnostic for ReviewError {
    fn get_error_code(&self) -> ErrorCode {
        match self {
            Self::EmptyChange { .. } => ErrorCode::EmptyChange,
            Self::EditsConflictWithRestack => ErrorCode::SyncRequired,
            Self::HookAddedCredential | Self::HookOutputUnstable => ErrorCode::CommitFailed,
            Self::HookChangedFiles => ErrorCode::CheckRequired,
            Self::AlreadyOpen { .. } | Self::InMergeQueue { .. } => ErrorCode::StateConflict,
            Self::ThreadNotFound { .. }
            | Self::RevisionNotFound { .. }
            | Self::ChangeNotOnRemote => ErrorCode::NotFound,
            Self::PathNotInChange { .. } | Self::LineOutsideDiff { .. } => {
                ErrorCode::InvalidArgument
            }
            Self::AlreadyMerged { .. } => ErrorCode::StateConflict,
            Self::NoOpenReview { .. } => ErrorCode::NotFound,
            Self::FlagNeedsOneSubtask { .. } => ErrorCode::InvalidArgument,
            Self::DecisionsRefused { code, .. } => *code,
            Self::PullRequestHeadOutdated => ErrorCode::GithubUnavailable,
        }
    }

    fn get_message(&self) -> Message {
        match self {
            Self::EmptyChange { worktree_path } => {
                messages::review::format_empty_change(worktree_path)
            }
            Self::EditsConflictWithRestack => {
                messages::review::format_edits_conflict_with_restack()
            }
            Self::HookAddedCredential => messages::check::format_hook_added_credential(),
            Self::HookOutputUnstable => messages::check::format_hook_output_unstable(),
            Self::HookChangedFiles => messages::review::format_hook_changed_files(),
            Self::AlreadyOpen { subtask_id, .. } => {
                messages::review::format_already_open(subtask_id)
            }
            Self::InMergeQueue { subtask_id } => {
                messages::review::format_in_merge_queue(subtask_id)
            }
            Self::ThreadNotFound {
                subtask_id,
                thread_id,
                ..
            } => messages::review::format_thread_not_found(subtask_id, thread_id),
            Self::RevisionNotFound {
                subtask_id,
                revision,
                ..
            } => messages::review::format_revision_not_found(subtask_id, revision),
            Self::ChangeNotOnRemote => messages::review::format_change_not_on_remote(),
            Self::PathNotInChange { path, .. } => messages::review::format_path_not_in_change(path),
            Self::LineOutsideDiff {
                path,
                line,
                valid_ranges,
            } => {
                let ranges = valid_ranges
                    .iter()
                    .map(|range| format!("{}-{}", range.start(), range.end()));
                messages::review::format_line_outside_diff(
                    path,
                    line,
                    text::join_with_commas(ranges),
                )
            }
            Self::AlreadyMerged { subtask_id } => decision::format_already_merged(subtask_id),
            Self::NoOpenReview { selection_name } => {
                decision::format_no_open_review(selection_name)
            }
            Self::FlagNeedsOneSubtask { flag } => decision::format_flag_needs_one_subtask(flag),
            Self::DecisionsRefused {
                reasons,
                decided_ids,
                ..
            } if decided_ids.is_empty() => reasons.clone(),
            Self::DecisionsRefused {
                reasons,
                decided_ids,
                ..
            } => decision::format_other_decisions_recorded(
                reasons,
                text::join_with_commas(decided_ids),
            ),
            Self::PullRequestHeadOutdated => messages::review::format_pull_request_head_outdated(),
        }
    }

    fn get_next_actions(&self) -> Vec<NextAction> {
        match self {
            Self::AlreadyOpen { revision, .. } => vec![NextAction::ReviewUpdate {
                revision: revision.clone(),
            }],
            Self::InMergeQueue { .. } => vec![NextAction::Wait(StatusScope::Current)],
            Self::ThreadNotFound {
                subtask_argument, ..
            }
            | Self::RevisionNotFound {
                subtask_argument, ..
            } => {
                vec![NextAction::ReviewShow {
                    subtask_id: subtask_argument.clone(),
                }]
            }
            Self::AlreadyMerged { .. } | Self::NoOpenReview { .. } => {
                vec![NextAction::Status(StatusScope::All)]
            }
            Self::EmptyChange { .. }
            | Self::FlagNeedsOneSubtask { .. }
            | Self::DecisionsRefused { .. }
            | Self::EditsConflictWithRestack
            | Self::HookChangedFiles
            | Self::HookAddedCredential
            | Self::HookOutputUnstable
            | Self::ChangeNotOnRemote
            | Self::PathNotInChange { .. }
            | Self::LineOutsideDiff { .. }
            | Self::PullRequestHeadOutdated => Vec::new(),
        }
    }

    fn get_details(&self) -> Vec<ErrorDetail> {
        match self {
            Self::EmptyChange { worktree_path } => {
                vec![ErrorDetail::Workspace(worktree_path.clone())]
            }
            Self::AlreadyOpen { revision, .. } => vec![ErrorDetail::Revision(revision.clone())],
            Self::PathNotInChange { changed_paths, .. } => {
                vec![ErrorDetail::Paths(changed_paths.clone())]
            }
            Self::LineOutsideDiff { valid_ranges, .. } => {
                vec![ErrorDetail::ValidRanges(valid_ranges.clone())]
            }
            Self::DecisionsRefused {
                refused_ids,
                decided_ids,
                ..
            } => vec![
                ErrorDetail::Refused(refused_ids.clone()),
                ErrorDetail::Decided(decided_ids.clone()),
            ],
            _ => Vec::new(),
        }
    }
}
