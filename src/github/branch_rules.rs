//! Parses the `BranchRules` fragment. Classic protection is in `branchProtectionRule` for an admin and in
//! `refUpdateRule` for other accounts, and rulesets are in `rules`.

use serde_json::Value;

use super::graphql_data::ApiError;
use crate::model::branch_rules::BranchRules;

/// The ruleset rules that `workflow` evaluates itself, or that no squash merge can violate.
const EVALUATED_RULE_TYPES: [&str; 11] = [
    "COPILOT_CODE_REVIEW",
    "CREATION",
    "DELETION",
    "LOCK_BRANCH",
    "MERGE_QUEUE",
    "NON_FAST_FORWARD",
    "PULL_REQUEST",
    "REQUIRED_LINEAR_HISTORY",
    "REQUIRED_REVIEW_THREAD_RESOLUTION",
    "REQUIRED_SIGNATURES",
    "REQUIRED_STATUS_CHECKS",
];

/// `repository` has `squashMergeAllowed`, and the fragment in `trunk`.
pub fn parse_branch_rules(repository: &Value, errors: &[ApiError]) -> BranchRules {
    let trunk_ref = &repository["trunk"];
    let admin_rule = &trunk_ref["branchProtectionRule"];
    let viewer_rule = &trunk_ref["refUpdateRule"];
    let ruleset_rules = get_elements(&trunk_ref["rules"]["nodes"]);
    let parameter_sets: Vec<&Value> = ruleset_rules
        .iter()
        .map(|rule| &rule["parameters"])
        .chain([admin_rule, viewer_rule])
        .collect();
    let is_enabled = |name: &str| {
        parameter_sets
            .iter()
            .any(|parameters| parameters[name] == true)
    };
    let has_rule = |rule_type: &str| ruleset_rules.iter().any(|rule| rule["type"] == rule_type);
    let ruleset_forbids_squash = parameter_sets
        .iter()
        .filter_map(|parameters| parameters["allowedMergeMethods"].as_array())
        .any(|methods| !methods.is_empty() && !methods.iter().any(is_squash_method));
    let viewer_rule_requires_reviews =
        get_approval_count(viewer_rule) > 0 || viewer_rule["requiresCodeOwnerReviews"] == true;
    BranchRules {
        required_approval_count: parameter_sets
            .iter()
            .map(|parameters| get_approval_count(parameters))
            .max()
            .unwrap_or_default(),
        dismisses_stale_approvals: is_enabled("dismissesStaleReviews")
            || is_enabled("dismissStaleReviewsOnPush"),
        requires_last_push_approval: is_enabled("requireLastPushApproval"),
        has_hidden_review_settings: admin_rule.is_null() && viewer_rule_requires_reviews,
        requires_resolved_threads: is_enabled("requiresConversationResolution")
            || is_enabled("requiredReviewThreadResolution")
            || has_rule("REQUIRED_REVIEW_THREAD_RESOLUTION"),
        requires_signatures: is_enabled("requiresSignatures") || has_rule("REQUIRED_SIGNATURES"),
        requires_up_to_date: (is_enabled("requiresStrictStatusChecks")
            && is_enabled("requiresStatusChecks"))
            || is_enabled("strictRequiredStatusChecksPolicy"),
        forbids_squash: repository["squashMergeAllowed"] == false || ruleset_forbids_squash,
        is_locked: is_enabled("lockBranch") || has_rule("LOCK_BRANCH"),
        opaque_rule_names: list_opaque_rule_names(ruleset_rules, admin_rule),
        is_incomplete: errors.iter().any(is_ruleset_read_failure),
    }
}

/// Lists the checks that the classic protection and the rulesets of `trunk_ref` require.
pub fn list_required_checks(trunk_ref: &Value) -> Vec<String> {
    let classic_checks = [
        &trunk_ref["refUpdateRule"],
        &trunk_ref["branchProtectionRule"],
    ]
    .into_iter()
    .filter(|rule| rule["requiresStatusChecks"] != false)
    .flat_map(|rule| get_elements(&rule["requiredStatusCheckContexts"]));
    let ruleset_checks = get_elements(&trunk_ref["rules"]["nodes"])
        .iter()
        .flat_map(|rule| get_elements(&rule["parameters"]["requiredStatusChecks"]))
        .map(|check| &check["context"]);
    collect_unique_names(
        classic_checks
            .chain(ruleset_checks)
            .filter_map(Value::as_str),
    )
}

fn list_opaque_rule_names(ruleset_rules: &[Value], admin_rule: &Value) -> Vec<String> {
    let classic_type =
        (admin_rule["requiresDeployments"] == true).then_some("REQUIRED_DEPLOYMENTS");
    let rule_types = ruleset_rules
        .iter()
        .filter_map(|rule| rule["type"].as_str())
        .filter(|rule_type| !EVALUATED_RULE_TYPES.contains(rule_type))
        .chain(classic_type);
    collect_unique_names(rule_types)
        .iter()
        .map(|rule_type| rule_type.to_lowercase())
        .collect()
}

/// A plan without rulesets refuses the field. The type of that error is undocumented, so its text counts too.
fn is_ruleset_read_failure(error: &ApiError) -> bool {
    error.is_under("rules")
        && error.error_type != "FORBIDDEN"
        && !error.message.contains("Upgrade to GitHub")
}

/// Enterprise Server may return the method as a lowercase string.
fn is_squash_method(method: &Value) -> bool {
    method
        .as_str()
        .is_some_and(|name| name.eq_ignore_ascii_case("squash"))
}

fn get_approval_count(parameters: &Value) -> u64 {
    parameters["requiredApprovingReviewCount"]
        .as_u64()
        .unwrap_or_default()
}

fn collect_unique_names<'a>(names: impl Iterator<Item = &'a str>) -> Vec<String> {
    let mut unique_names: Vec<String> = names.map(Into::into).collect();
    unique_names.sort();
    unique_names.dedup();
    unique_names
}

/// Returns the elements of `list`, or none if it is not an array.
fn get_elements(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_an_unexplained_ruleset_error_makes_the_rules_incomplete() {
        for (error_type, message, expected) in [
            ("FORBIDDEN", "Resource not accessible", false),
            (
                "",
                "Upgrade to GitHub Pro or make this repository public",
                false,
            ),
            ("INTERNAL", "Something went wrong", true),
        ] {
            let error = ApiError {
                error_type: error_type.into(),
                message: message.into(),
                path: vec![json!("repository"), json!("trunk"), json!("rules")],
            };
            assert_eq!(
                parse_branch_rules(&Value::Null, &[error]).is_incomplete,
                expected,
                "{message}"
            );
        }
    }

    #[test]
    fn classic_protection_and_rulesets_are_combined() {
        let repository = json!({ "squashMergeAllowed": true, "trunk": {
            "branchProtectionRule": {
                "requiresStatusChecks": false, "requiredStatusCheckContexts": ["disabled"],
                "requiredApprovingReviewCount": 2, "requiresDeployments": true, "lockBranch": true,
            },
            "rules": { "nodes": [
                { "type": "PULL_REQUEST", "parameters": { "allowedMergeMethods": ["REBASE"], "requiredApprovingReviewCount": 1 } },
                { "type": "REQUIRED_STATUS_CHECKS", "parameters": { "requiredStatusChecks": [{ "context": "build" }] } },
                { "type": "WORKFLOWS" },
                { "type": "COPILOT_CODE_REVIEW" },
            ] },
        } });
        let expected = BranchRules {
            required_approval_count: 2,
            forbids_squash: true,
            is_locked: true,
            opaque_rule_names: vec!["required_deployments".into(), "workflows".into()],
            ..BranchRules::default()
        };
        assert_eq!(parse_branch_rules(&repository, &[]), expected);
        assert_eq!(list_required_checks(&repository["trunk"]), ["build"]);
    }
}
