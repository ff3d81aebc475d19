//! Reads the states of Tasks' issues within the query for pull requests, at no additional cost. GraphQL has no field
//! that takes a list of issue numbers, so each issue is an aliased field.

use std::collections::BTreeMap;

use serde_json::Value;

use super::graphql_data::ApiError;
use crate::model::branch_rules::TaskIssueState;

/// A comment in the selection set of `repository`.
const PLACEHOLDER: &str = "# task issues";
const ALIAS_PREFIX: &str = "taskIssue";

pub fn insert_task_fields(document: &str, issue_numbers: &[u64]) -> String {
    let fields: Vec<String> = issue_numbers
        .iter()
        // GraphQL's `Int` has 32 bits.
        .filter(|&&number| i32::try_from(number).is_ok())
        .map(|number| format!("{ALIAS_PREFIX}{number}: issue(number: {number}) {{ stateReason }}"))
        .collect();
    document.replace(PLACEHOLDER, &fields.join(" "))
}

/// Whether `error` reports that a Task has no issue.
pub fn is_missing_task_error(error: &ApiError) -> bool {
    let mut fields = error.path.iter().filter_map(Value::as_str);
    error.error_type == "NOT_FOUND" && fields.any(|field| field.starts_with(ALIAS_PREFIX))
}

pub fn parse_task_states(
    repository: &Value,
    errors: &[ApiError],
    issue_numbers: &[u64],
) -> BTreeMap<u64, TaskIssueState> {
    let parse_state = |alias: &str| match repository[alias]["stateReason"].as_str() {
        Some("NOT_PLANNED" | "DUPLICATE") => TaskIssueState::Cancelled,
        _ if errors
            .iter()
            .any(|error| error.is_under(alias) && !is_missing_task_error(error)) =>
        {
            TaskIssueState::Unknown
        }
        _ => TaskIssueState::NotCancelled,
    };
    issue_numbers
        .iter()
        .map(|&number| (number, parse_state(&format!("{ALIAS_PREFIX}{number}"))))
        .collect()
}
