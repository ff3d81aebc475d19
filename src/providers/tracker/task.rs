//! Normalizes a Task's id and validates its state.

use crate::github::RepositoryAddress;
use crate::messages::Result;
use crate::model::TaskId;
use crate::model::policy::Policy;
use crate::providers::error::ProviderError;

/// Converts `42`, `#42` and the issue's URL to the same id. A command tracker receives its keys unchanged.
pub fn normalize_task_id(
    policy: &Policy,
    address: Option<&RepositoryAddress>,
    task_id: &TaskId,
) -> Result<TaskId> {
    let Some(address) = address.filter(|_| policy.tracker.is_none()) else {
        return Ok(task_id.clone());
    };
    let number_text = extract_issue_number(address, task_id)?;
    if let Ok(number_id) = number_text.parse::<TaskId>()
        && let Some(issue_number) = number_id.get_issue_number()
    {
        return Ok(TaskId::from_issue_number(issue_number));
    }
    // An invalid issue reference must not be accepted as a key that no tracker validates.
    let id_text = task_id.as_str();
    if id_text.starts_with('#')
        || id_text.contains(&address.host)
        || id_text.bytes().all(|byte| byte.is_ascii_digit())
    {
        return Err(ProviderError::TaskNotFound {
            task_id: task_id.clone(),
        }
        .into());
    }
    Ok(task_id.clone())
}

/// `state` is the tracker's value for the Task, in any case.
pub(super) fn require_open_state(task_id: &TaskId, state: String) -> Result<(), ProviderError> {
    let task_id = task_id.clone();
    match state.to_ascii_lowercase().as_str() {
        "open" => Ok(()),
        "closed" => Err(ProviderError::TaskClosed { task_id }),
        "unknown" => Err(ProviderError::TaskNotFound { task_id }),
        _ => Err(ProviderError::InvalidTaskState { state }),
    }
}

/// The part of `task_id` that is the number if it refers to an issue of `address`.
fn extract_issue_number<'a>(
    address: &RepositoryAddress,
    task_id: &'a TaskId,
) -> Result<&'a str, ProviderError> {
    let id_text = task_id.as_str();
    if id_text.contains(&address.host)
        && let Some((repository_url, issue_path)) = id_text.split_once("/issues/")
    {
        let expected_suffix = format!("/{address}").to_lowercase();
        if !repository_url.to_lowercase().ends_with(&expected_suffix) {
            return Err(ProviderError::TaskInOtherRepository {
                task_id: task_id.clone(),
                address: address.clone(),
            });
        }
        return Ok(issue_path.split(['/', '#']).next().unwrap_or(issue_path));
    }
    Ok(id_text.trim_start_matches('#'))
}
