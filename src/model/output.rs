//! Fields that the results of several commands share.

use schemars::JsonSchema;
use serde::Serialize;

use super::changed_file::{ChangedFile, FileStatus};
use super::ids::SubtaskId;
use super::limits;
use super::pull_request::PullRequest;
use super::subtask_state::{ParentState, SubtaskState};

/// Where the SubTask's files are. Read and edit them there, and nowhere else.
#[derive(Serialize, JsonSchema)]
pub struct WorkspaceOutput {
    pub path: String,
}

impl WorkspaceOutput {
    pub fn from_path(path: &camino::Utf8Path) -> Self {
        Self {
            path: path.to_string(),
        }
    }
}

/// The SubTask that this one is stacked on.
#[derive(Serialize, JsonSchema)]
pub struct DependencyOutput {
    pub subtask: SubtaskId,
    pub state: DependencyState,
}

#[derive(Clone, Copy, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum DependencyState {
    Unpublished,
    Open,
    Merged,
    Closed,
}

impl DependencyOutput {
    pub fn from_parent(parent: &ParentState) -> Option<Self> {
        let (parent_id, state) = match parent {
            ParentState::None => return None,
            ParentState::Unpublished(id) => (id, DependencyState::Unpublished),
            ParentState::Open { id, .. } => (id, DependencyState::Open),
            ParentState::Merged { id, .. } => (id, DependencyState::Merged),
            ParentState::Closed(id) => (id, DependencyState::Closed),
        };
        Some(Self {
            subtask: parent_id.clone(),
            state,
        })
    }
}

/// The pull request.
#[derive(Serialize, JsonSchema)]
pub struct ReviewOutput {
    pub number: u64,
    pub url: String,
    /// `null` while GitHub is unreachable.
    pub draft: Option<bool>,
}

impl ReviewOutput {
    pub fn from_pull_request(pull_request: &PullRequest) -> Self {
        Self {
            number: pull_request.number,
            url: pull_request.url.clone(),
            draft: Some(pull_request.is_draft),
        }
    }

    /// `None` until the review is open.
    pub fn from_subtask(subtask: &SubtaskState) -> Option<Self> {
        let recorded = subtask.record.pull_request.as_ref()?;
        Some(match &subtask.pull_request {
            Some(pull_request) => Self::from_pull_request(pull_request),
            None => Self {
                number: recorded.number,
                url: recorded.url.clone(),
                draft: None,
            },
        })
    }
}

/// The files that differ from the base.
#[derive(Serialize, JsonSchema)]
pub struct ChangesOutput {
    pub count: usize,
    /// Each list has at most the first hundred paths.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub added: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub modified: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub deleted: Vec<String>,
}

impl ChangesOutput {
    pub fn from_files(files: &[ChangedFile]) -> Self {
        let list_paths = |status: FileStatus| {
            files
                .iter()
                .filter(|file| file.status == status)
                .take(limits::MAX_LISTED_PATHS)
                .map(|file| file.path.clone())
                .collect()
        };
        Self {
            count: files.len(),
            added: list_paths(FileStatus::Added),
            modified: list_paths(FileStatus::Modified),
            deleted: list_paths(FileStatus::Deleted),
        }
    }
}

/// For `skip_serializing_if`.
pub fn is_false(value: &bool) -> bool {
    !value
}
