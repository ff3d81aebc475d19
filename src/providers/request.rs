//! The requests that are sent to providers. Fields are serialized in the order of their declaration.

use serde::Serialize;

use crate::model::delivery::{RolloutStep, RolloutTarget};
use crate::model::records::{Subtask, TrackerProgress};
use crate::model::{ChangeType, Oid, SubtaskId, TaskId, Title};

/// The `action` of a request. A new action needs a variant here, and a [`ProviderRequest`] that carries its fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ProviderAction {
    /// Tracker: returns a Task's state.
    Get,
    /// Tracker: finds or creates a SubTask's item.
    Link,
    /// Tracker: sets the state of a SubTask's item.
    Update,
    /// Deploy: reports whether the commit can be deployed. The commit may be unapproved.
    Validate,
    /// Deploy: sends `percent` of the traffic to the commit.
    Deploy,
    /// Deploy and release: reports whether the rollout is healthy at `percent`.
    Verify,
    /// Deploy: returns all traffic to `production`.
    Rollback,
    /// Release: exposes the Task to `percent` of the users.
    Expose,
}

/// Returns the `action` and the `percent` of the request for `step`.
pub fn get_step_action(target: &RolloutTarget, step: RolloutStep) -> (ProviderAction, Option<u8>) {
    match (step, target) {
        (RolloutStep::ShiftTraffic(percent), RolloutTarget::Deploy) => {
            (ProviderAction::Deploy, Some(percent))
        }
        (RolloutStep::ShiftTraffic(percent), RolloutTarget::Release(_)) => {
            (ProviderAction::Expose, Some(percent))
        }
        (RolloutStep::Verify(percent), _) => (ProviderAction::Verify, Some(percent)),
        (RolloutStep::Rollback, RolloutTarget::Deploy) => (ProviderAction::Rollback, None),
        (RolloutStep::Rollback, RolloutTarget::Release(_)) => (ProviderAction::Expose, Some(0)),
        // Only `Validate` reaches a provider; the other steps here wait or are final.
        (
            RolloutStep::Validate
            | RolloutStep::Gate
            | RolloutStep::Done
            | RolloutStep::RolledBack
            | RolloutStep::Rejected
            | RolloutStep::ValidationFailed,
            _,
        ) => (ProviderAction::Validate, None),
    }
}

pub trait ProviderRequest: Serialize {
    fn get_action(&self) -> ProviderAction;
}

/// A request to the deploy or release provider.
#[derive(Debug, Serialize)]
pub struct RolloutRequest {
    pub action: ProviderAction,
    /// The idempotency key. A repeated step has the same one.
    pub key: String,
    pub commit: Oid,
    pub subtasks: Vec<RolloutSubtask>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<u8>,
    #[serde(flatten)]
    pub scope: RolloutScope,
}

#[derive(Clone, Debug, Serialize)]
pub struct RolloutSubtask {
    pub id: SubtaskId,
    /// `None` if the SubTask's record is missing or unreadable.
    pub title: Option<Title>,
}

#[derive(Debug, Serialize)]
#[serde(untagged)]
pub enum RolloutScope {
    /// `production` is `None` before the first deploy.
    Deploy {
        production: Option<Oid>,
    },
    Release {
        task: TaskId,
    },
}

impl ProviderRequest for RolloutRequest {
    fn get_action(&self) -> ProviderAction {
        self.action
    }
}

/// A request to the tracker.
#[derive(Serialize)]
pub(super) struct TrackerRequest<'a> {
    action: ProviderAction,
    key: String,
    task: &'a TaskId,
    #[serde(flatten)]
    subtask: Option<SubtaskFields<'a>>,
    #[serde(flatten)]
    update: Option<UpdateFields<'a>>,
}

#[derive(Serialize)]
struct SubtaskFields<'a> {
    subtask: &'a SubtaskId,
    #[serde(rename = "type")]
    change_type: ChangeType,
    title: &'a Title,
}

#[derive(Serialize)]
struct UpdateFields<'a> {
    item: &'a str,
    state: TrackerProgress,
    /// The pull request's URL.
    review: Option<&'a str>,
}

impl<'a> TrackerRequest<'a> {
    pub fn build_get(task_id: &'a TaskId) -> Self {
        Self {
            action: ProviderAction::Get,
            key: format!("get:{task_id}"),
            task: task_id,
            subtask: None,
            update: None,
        }
    }

    pub fn build_link(subtask: &'a Subtask) -> Self {
        Self {
            action: ProviderAction::Link,
            key: format!("link:{}", subtask.id),
            task: &subtask.task,
            subtask: Some(SubtaskFields::from_subtask(subtask)),
            update: None,
        }
    }

    pub fn build_update(
        subtask: &'a Subtask,
        item_key: &'a str,
        progress: TrackerProgress,
    ) -> Self {
        let review_url = subtask
            .pull_request
            .as_ref()
            .map(|pull_request| pull_request.url.as_str());
        Self {
            action: ProviderAction::Update,
            key: format!("update:{}:{progress}", subtask.id),
            task: &subtask.task,
            subtask: Some(SubtaskFields::from_subtask(subtask)),
            update: Some(UpdateFields {
                item: item_key,
                state: progress,
                review: review_url,
            }),
        }
    }
}

impl<'a> SubtaskFields<'a> {
    fn from_subtask(subtask: &'a Subtask) -> Self {
        Self {
            subtask: &subtask.id,
            change_type: subtask.change_type,
            title: &subtask.title,
        }
    }
}

impl ProviderRequest for TrackerRequest<'_> {
    fn get_action(&self) -> ProviderAction {
        self.action
    }
}

#[cfg(test)]
mod tests {
    use super::{ProviderAction, RolloutRequest, RolloutScope, RolloutSubtask, TrackerRequest};
    use crate::model::records::{Subtask, TrackerProgress};

    const COMMIT: &str = "0123456789abcdef0123456789abcdef01234567";

    fn serialize_request(request: &impl serde::Serialize) -> String {
        serde_json::to_string(request)
            .unwrap()
            .replace(COMMIT, "COMMIT")
    }

    #[test]
    fn rollout_request_omits_missing_percent_but_keeps_null_production() {
        let mut request = RolloutRequest {
            action: ProviderAction::Validate,
            key: "key".to_owned(),
            commit: COMMIT.parse().unwrap(),
            subtasks: vec![RolloutSubtask {
                id: "sk-101".parse().unwrap(),
                title: None,
            }],
            percent: None,
            scope: RolloutScope::Deploy { production: None },
        };
        assert_eq!(
            serialize_request(&request),
            r#"{"action":"validate","key":"key","commit":"COMMIT","subtasks":[{"id":"sk-101","title":null}],"production":null}"#
        );

        request.action = ProviderAction::Expose;
        request.subtasks.clear();
        request.percent = Some(0);
        request.scope = RolloutScope::Release {
            task: "T-1".parse().unwrap(),
        };
        assert_eq!(
            serialize_request(&request),
            r#"{"action":"expose","key":"key","commit":"COMMIT","subtasks":[],"percent":0,"task":"T-1"}"#
        );
    }

    #[test]
    fn tracker_request_has_only_the_fields_of_its_action() {
        let subtask: Subtask = serde_json::from_str(
            r#"{"id":"sk-101","task":"T-1","type":"fix","title":"Title","owner":"clone","risk":"normal",
                "revisions":[],"landed_parents":[],"released":false}"#,
        )
        .unwrap();
        assert_eq!(
            serialize_request(&TrackerRequest::build_get(&subtask.task)),
            r#"{"action":"get","key":"get:T-1","task":"T-1"}"#
        );
        assert_eq!(
            serialize_request(&TrackerRequest::build_link(&subtask)),
            r#"{"action":"link","key":"link:sk-101","task":"T-1","subtask":"sk-101","type":"fix","title":"Title"}"#
        );
        assert_eq!(
            serialize_request(&TrackerRequest::build_update(
                &subtask,
                "T-2",
                TrackerProgress::Merged
            )),
            r#"{"action":"update","key":"update:sk-101:merged","task":"T-1","subtask":"sk-101","type":"fix","title":"Title","item":"T-2","state":"merged","review":null}"#
        );
    }
}
