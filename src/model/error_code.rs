//! The stable code of every failure, and the next actions that it implies.

use schemars::JsonSchema;
use serde::Serialize;

use super::next_action::{NextAction, StatusScope};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[strum(serialize_all = "SCREAMING_SNAKE_CASE")]
pub enum ErrorCode {
    /// The command must run inside a SubTask's worktree.
    WorktreeRequired,
    /// The SubTask is not in the state that the command needs, or `--revision` is stale.
    StateConflict,
    /// Only a person may do this.
    HumanRequired,
    /// Files conflict and must be edited before `sync` can finish.
    SyncConflict,
    /// The worktree must merge remote changes first.
    SyncRequired,
    /// A check or a built-in guard failed.
    CheckFailed,
    /// These files have not passed `check`.
    CheckRequired,
    /// There is nothing to publish.
    EmptyChange,
    /// An argument or input file cannot be used.
    InvalidArgument,
    /// No such SubTask, Task, thread, revision or snapshot.
    NotFound,
    /// The person answered no.
    Declined,
    /// `.workflow.toml` cannot be read.
    PolicyInvalid,
    /// The policy asks for a newer `workflow`, or a record was written by one.
    UpgradeRequired,
    /// A stored record is damaged.
    RecordInvalid,
    /// The directory is not in a usable repository with a remote.
    RepositoryRequired,
    /// A file that is not part of the change occupies the path of an incoming file.
    FileInTheWay,
    /// The worktree exists, but its set-up failed.
    SetupFailed,
    /// One of the repository's hooks refused the change.
    HookFailed,
    /// Commits cannot be made: no identity, or signing failed.
    CommitFailed,
    /// git or gh is missing or too old.
    ToolMissing,
    /// The remote is not a GitHub repository.
    GithubRequired,
    /// gh is not logged in, or its account lacks access.
    AuthRequired,
    /// The remote cannot be reached.
    RemoteUnreachable,
    /// The remote refused a push.
    PushRejected,
    /// GitHub did not answer, or answered in part.
    GithubUnavailable,
    /// GitHub refused the request.
    GithubRefused,
    /// GitHub's rate limit is used up until `retry_at`.
    RateLimited,
    /// A tracker, deploy or release provider failed.
    ProviderFailed,
    /// Other processes kept changing the same refs, or hold the lock.
    Busy,
    /// The repository's files cannot be read or written.
    StorageFailed,
    /// A bug in `workflow`, or unexpected output from git.
    Internal,
}

impl ErrorCode {
    /// The next actions of an error that names none, so that `next` is never empty.
    pub fn get_default_next_actions(self) -> Vec<NextAction> {
        match self {
            Self::WorktreeRequired | Self::StateConflict | Self::NotFound | Self::Declined => {
                vec![NextAction::Status(StatusScope::Current)]
            }
            Self::HumanRequired => vec![NextAction::HumanReview],
            Self::SyncConflict => vec![NextAction::ResolveConflict],
            Self::SyncRequired => vec![NextAction::Sync],
            Self::CheckRequired => vec![NextAction::Check],
            Self::CheckFailed | Self::EmptyChange | Self::HookFailed => {
                vec![NextAction::EditFiles, NextAction::Check]
            }
            Self::FileInTheWay => vec![NextAction::EditFiles, NextAction::Retry],
            Self::InvalidArgument => vec![NextAction::FixArguments],
            Self::RemoteUnreachable | Self::GithubUnavailable | Self::RateLimited | Self::Busy => {
                vec![NextAction::Retry]
            }
            Self::ProviderFailed | Self::SetupFailed => {
                vec![NextAction::Retry, NextAction::AskHuman]
            }
            Self::PolicyInvalid
            | Self::UpgradeRequired
            | Self::RecordInvalid
            | Self::RepositoryRequired
            | Self::CommitFailed
            | Self::ToolMissing
            | Self::GithubRequired
            | Self::AuthRequired
            | Self::PushRejected
            | Self::GithubRefused
            | Self::StorageFailed
            | Self::Internal => vec![NextAction::AskHuman],
        }
    }

    /// Whether the cause is an outage or a rate limit, which affects every SubTask and ends without intervention.
    pub fn is_transient(self) -> bool {
        matches!(
            self,
            Self::RateLimited | Self::GithubUnavailable | Self::RemoteUnreachable
        )
    }
}
