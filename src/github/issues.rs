//! GitHub Issues as a tracker: a Task's issue and its sub-issues.

use serde::Deserialize;
use serde_json::json;

use super::client::GitHub;
use super::graphql_data::{include_document, parse_value, take_value};
use crate::messages::Result;
use crate::model::ErrorCode;

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct TaskIssue {
    #[serde(skip)]
    pub repository_id: String,
    pub id: String,
    pub state: String,
    #[serde(default)]
    pub sub_issues: Vec<SubIssue>,
}

#[derive(Debug, Deserialize)]
pub struct SubIssue {
    pub number: u64,
    pub title: String,
    pub url: String,
    #[serde(default)]
    pub body: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IssueState {
    Open,
    /// Closed as completed.
    Completed,
    /// Closed as not planned.
    NotPlanned,
}

impl GitHub {
    /// Returns `None` if no issue has `number`, which includes the number of a pull request.
    pub fn find_task_issue(&self, number: u64) -> Result<Option<TaskIssue>> {
        // GraphQL's `Int` has 32 bits.
        if i32::try_from(number).is_err() {
            return Ok(None);
        }
        let variables = json!({ "number": number });
        let mut repository =
            match self.run_repository_query(include_document!("task_issue"), variables) {
                Err(error) if error.has_code(ErrorCode::NotFound) => return Ok(None),
                result => result?,
            };
        let issue: Option<TaskIssue> = parse_value(take_value(&mut repository, "/issue"))?;
        let repository_id = repository["id"].as_str().unwrap_or_default().to_owned();
        Ok(issue.map(|issue| TaskIssue {
            repository_id,
            ..issue
        }))
    }

    pub fn create_sub_issue(
        &self,
        task_issue: &TaskIssue,
        title: &str,
        body: &str,
    ) -> Result<SubIssue> {
        let input = json!({
            "repositoryId": task_issue.repository_id,
            "parentIssueId": task_issue.id,
            "title": title,
            "body": body,
        });
        let mut data = self.run_mutation(include_document!("create_issue"), input)?;
        parse_value(take_value(&mut data, "/createIssue/issue"))
    }

    /// A `body` of `None` leaves the body unchanged.
    pub fn update_issue(&self, number: u64, body: Option<&str>, state: IssueState) -> Result<()> {
        let mut request = match state {
            IssueState::Open => json!({ "state": "open" }),
            IssueState::Completed => json!({ "state": "closed", "state_reason": "completed" }),
            IssueState::NotPlanned => json!({ "state": "closed", "state_reason": "not_planned" }),
        };
        if let Some(body) = body {
            request["body"] = json!(body);
        }
        self.write_resource("PATCH", &format!("issues/{number}"), &request)?;
        Ok(())
    }
}
