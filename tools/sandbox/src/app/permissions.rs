//! The permission that each request needs from an installation token.

use std::collections::BTreeMap;

use apollo_compiler::ast::{Definition, Document, Selection};
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Access {
    None,
    Read,
    Write,
}

pub type Permissions = BTreeMap<String, Access>;

pub fn list_default_permissions() -> Permissions {
    let readable =
        ["metadata", "checks", "statuses", "deployments"].map(|name| (name, Access::Read));
    let writable =
        ["contents", "pull_requests", "issues", "actions"].map(|name| (name, Access::Write));
    let entries = readable.into_iter().chain(writable);
    entries
        .map(|(name, access)| (name.into(), access))
        .collect()
}

pub fn parse_assignment(assignment: &str) -> Result<(String, Access), String> {
    let (name, access) = assignment.split_once('=').ok_or("expected NAME=ACCESS")?;
    let access = serde_json::from_value(access.into()).map_err(|error| error.to_string())?;
    Ok((name.into(), access))
}

pub fn has_access(permissions: &Permissions, name: &str, access: Access) -> bool {
    permissions
        .get(name)
        .is_some_and(|granted| *granted >= access)
}

/// `segments` are those of the path after `repos/OWNER/NAME`.
pub fn is_rest_request_permitted(
    permissions: &Permissions,
    method: &str,
    segments: &[&str],
) -> bool {
    let access = if method == "GET" {
        Access::Read
    } else {
        Access::Write
    };
    let alternatives: &[&str] = match segments {
        ["pulls", _, "merge" | "merge-async"] | ["git", ..] => &["contents"],
        ["pulls", ..] => &["pull_requests"],
        ["issues" | "labels", ..] => &["issues", "pull_requests"],
        ["actions", ..] => &["actions"],
        ["deployments", ..] => &["deployments"],
        ["statuses", ..] | ["commits", _, "status" | "statuses"] => &["statuses"],
        ["check-runs" | "check-suites", ..] | ["commits", _, "check-runs" | "check-suites"] => {
            &["checks"]
        }
        ["commits" | "comments", ..] => &["contents"],
        ["branches", _, "protection", ..] => &["administration"],
        _ => &["metadata"],
    };
    alternatives
        .iter()
        .any(|name| has_access(permissions, name, access))
}

/// Refuses the whole request for one field, which is stricter than GitHub's partial response.
pub fn is_graphql_request_permitted(permissions: &Permissions, body: &[u8]) -> bool {
    let body: Value = serde_json::from_slice(body).unwrap_or_default();
    // The GraphQL handler reports a syntax error.
    let Ok(document) = Document::parse(body["query"].as_str().unwrap_or_default(), "query") else {
        return true;
    };
    document
        .definitions
        .iter()
        .all(|definition| match definition {
            Definition::OperationDefinition(operation) => {
                let is_mutation = operation.operation_type.is_mutation();
                are_selections_permitted(permissions, &operation.selection_set, is_mutation)
            }
            Definition::FragmentDefinition(fragment) => {
                are_selections_permitted(permissions, &fragment.selection_set, false)
            }
            _ => true,
        })
}

fn are_selections_permitted(
    permissions: &Permissions,
    selections: &[Selection],
    is_mutation: bool,
) -> bool {
    selections.iter().all(|selection| match selection {
        Selection::Field(field) => {
            let is_field_permitted = if is_mutation {
                list_mutation_permissions(&field.name)
                    .iter()
                    .any(|name| has_access(permissions, name, Access::Write))
            } else {
                find_field_permission(&field.name)
                    .is_none_or(|name| has_access(permissions, name, Access::Read))
            };
            is_field_permitted && are_selections_permitted(permissions, &field.selection_set, false)
        }
        Selection::InlineFragment(fragment) => {
            are_selections_permitted(permissions, &fragment.selection_set, is_mutation)
        }
        Selection::FragmentSpread(_) => true,
    })
}

/// Any one of the returned permissions suffices.
fn list_mutation_permissions(mutation: &str) -> &'static [&'static str] {
    match mutation {
        "mergePullRequest"
        | "enqueuePullRequest"
        | "deleteRef"
        | "resolveReviewThread"
        | "unresolveReviewThread" => &["contents"],
        _ if mutation.contains("PullRequest") => &["pull_requests"],
        _ if mutation.ends_with("Issue") => &["issues"],
        _ => &["issues", "pull_requests"],
    }
}

fn find_field_permission(field: &str) -> Option<&'static str> {
    Some(match field {
        "pullRequest" | "pullRequests" | "associatedPullRequests" => "pull_requests",
        "issue" | "issues" => "issues",
        "checkSuite" | "checkSuites" | "checkRuns" | "annotations" => "checks",
        "statusCheckRollup" => "statuses",
        "workflowRun" => "actions",
        "deployments" => "deployments",
        "ref" | "object" => "contents",
        _ => return None,
    })
}
