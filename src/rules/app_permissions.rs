//! The permissions that the agents' App needs, and those with which it could bypass a gate.

use crate::model::app::{Access, Permissions};
use crate::model::policy::Policy;

/// GitHub uses this one permission both to rerun a job and to dispatch a workflow.
const ACTIONS: &str = "actions";
/// Needed to push or merge a version of a file in `.github/workflows` that no other branch has.
const WORKFLOWS: &str = "workflows";

const REQUIRED_PERMISSIONS: [(&str, Access); 8] = [
    (ACTIONS, Access::Read),
    ("checks", Access::Read),
    ("contents", Access::Write),
    ("deployments", Access::Read),
    ("issues", Access::Write),
    ("metadata", Access::Read),
    ("pull_requests", Access::Write),
    ("statuses", Access::Read),
];

/// Write access to these lets an App remove trunk's rules, or forge a CI result or a deploy.
const READ_ONLY_PERMISSIONS: [&str; 4] = ["administration", "checks", "deployments", "statuses"];

/// The permissions to register a new App with.
pub fn list_recommended_permissions(policy: &Policy) -> Permissions {
    let mut permissions = list_required_permissions();
    if !has_deploy_workflow(policy) {
        permissions.insert(ACTIONS.into(), Access::Write);
    }
    permissions
}

/// The required permissions that `granted` lacks.
pub fn list_missing_permissions(granted: &Permissions) -> Permissions {
    let mut permissions = list_required_permissions();
    permissions.retain(|name, access| !has_access(granted, name, *access));
    permissions
}

/// The names of the permissions for which `granted` must not have write access.
pub fn list_excessive_permissions(policy: &Policy, granted: &Permissions) -> Vec<&'static str> {
    READ_ONLY_PERMISSIONS
        .into_iter()
        .chain(has_deploy_workflow(policy).then_some(ACTIONS))
        .filter(|name| has_access(granted, name, Access::Write))
        .collect()
}

/// The part of `granted` that an agent's token gets. GitHub refuses a request for more than `granted`.
pub fn select_token_permissions(granted: &Permissions) -> Permissions {
    let mut permissions = list_required_permissions();
    permissions.extend([ACTIONS, WORKFLOWS].map(|name| (name.into(), Access::Write)));
    permissions
        .into_iter()
        .filter_map(|(name, access)| {
            let granted_access = *granted.get(&name)?;
            Some((name, access.min(granted_access)))
        })
        .collect()
}

pub fn can_rerun_jobs(granted: &Permissions) -> bool {
    has_access(granted, ACTIONS, Access::Write)
}

pub fn can_change_workflows(granted: &Permissions) -> bool {
    has_access(granted, WORKFLOWS, Access::Write)
}

fn list_required_permissions() -> Permissions {
    REQUIRED_PERMISSIONS
        .map(|(name, access)| (name.into(), access))
        .into()
}

fn has_access(granted: &Permissions, name: &str, access: Access) -> bool {
    granted
        .get(name)
        .is_some_and(|granted_access| *granted_access >= access)
}

fn has_deploy_workflow(policy: &Policy) -> bool {
    policy
        .deploy
        .as_ref()
        .is_some_and(|deploy| deploy.workflow.is_some())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::policy::parse_policy;

    #[test]
    fn recommended_permissions_are_accepted() {
        for (policy_text, expected_rerun) in
            [("", true), ("[deploy]\nworkflow = 'deploy.yml'", false)]
        {
            let policy = parse_policy(policy_text.as_bytes()).unwrap();
            let permissions = list_recommended_permissions(&policy);
            assert!(list_missing_permissions(&permissions).is_empty());
            assert!(list_excessive_permissions(&policy, &permissions).is_empty());
            assert_eq!(can_rerun_jobs(&permissions), expected_rerun);
            assert_eq!(select_token_permissions(&permissions), permissions);
        }
    }

    #[test]
    fn write_access_that_bypasses_a_gate_is_excessive_and_not_in_a_token() {
        let policy = Policy::default();
        let recommended = list_recommended_permissions(&policy);
        for name in ["administration", "checks", "deployments", "statuses"] {
            let mut granted = recommended.clone();
            granted.insert(name.into(), Access::Write);
            assert_eq!(list_excessive_permissions(&policy, &granted), [name]);
            assert_eq!(select_token_permissions(&granted), recommended);
        }
    }
}
