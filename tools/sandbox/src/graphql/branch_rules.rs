//! A branch's rules, as classic protection or as a ruleset.

use super::args::Args;
use super::output::{NULL, Out, page, record};
use crate::github::error::{Error, Result};
use crate::github::protection::Protection;
use crate::github::settings::Settings;
use crate::github::{Hub, TRUNK};

/// Resolves `refUpdateRule`, `branchProtectionRule` or `rules`.
pub fn resolve_rule_field(hub: &Hub, branch: &str, field: &str, args: Args) -> Result<Out> {
    let settings = &hub.model.settings;
    if field == "rules" {
        return page(args, list_ruleset_rules(settings, branch));
    }
    // `refUpdateRule` has the rules that are enforced on the viewer. Only an admin reads `branchProtectionRule`.
    let is_visible = hub.actor.is_admin() == (field == "branchProtectionRule");
    let has_rule = settings.protection == Protection::Classic && settings.protects(branch);
    // An App needs the Administration permission.
    if has_rule && field == "branchProtectionRule" && hub.actor.is_bot() {
        return Err(Error::forbidden("Resource not accessible by integration"));
    }
    if !has_rule || !is_visible {
        return Ok(NULL);
    }
    Ok(record! {
        "requiredStatusCheckContexts": settings.required_checks.clone(),
        "requiredApprovingReviewCount": settings.required_approvals,
        "dismissesStaleReviews": settings.dismiss_stale_approvals,
        "requireLastPushApproval": settings.require_last_push_approval,
        "requiresStatusChecks": settings.require_up_to_date || !settings.required_checks.is_empty(),
        "requiresStrictStatusChecks": settings.require_up_to_date,
        "requiresConversationResolution": settings.require_conversation_resolution,
        "requiresSignatures": settings.require_signatures,
        "requiresCommitSignatures": settings.require_signatures,
        "requiresCodeOwnerReviews": false,
        "requiresDeployments": false,
        "lockBranch": false,
        "allowsForcePushes": false,
    })
}

fn list_ruleset_rules(settings: &Settings, branch: &str) -> Vec<Out> {
    let has_ruleset = settings.has_ruleset_on(branch);
    let mut rules = Vec::new();
    if has_ruleset {
        let parameters = record! {
            "allowedMergeMethods": vec!["MERGE", "SQUASH", "REBASE"],
            "dismissStaleReviewsOnPush": settings.dismiss_stale_approvals,
            "requiredApprovingReviewCount": settings.required_approvals,
            "requireCodeOwnerReview": false,
            "requireLastPushApproval": settings.require_last_push_approval,
            "requiredReviewThreadResolution": settings.require_conversation_resolution,
        };
        rules.push(record! {"type": "PULL_REQUEST", "parameters": parameters.typed("PullRequestParameters")});
    }
    if has_ruleset && (!settings.required_checks.is_empty() || settings.require_up_to_date) {
        let checks: Vec<_> = settings
            .required_checks
            .iter()
            .map(|name| record! {"context": name, "integrationId": NULL})
            .collect();
        let parameters = record! {
            "requiredStatusChecks": checks,
            "strictRequiredStatusChecksPolicy": settings.require_up_to_date,
        };
        let parameters = parameters.typed("RequiredStatusChecksParameters");
        rules.push(record! {"type": "REQUIRED_STATUS_CHECKS", "parameters": parameters});
    }
    for (is_enabled, rule_type) in [
        (has_ruleset && settings.merge_queue, "MERGE_QUEUE"),
        (
            has_ruleset && settings.require_signatures,
            "REQUIRED_SIGNATURES",
        ),
        (
            branch == TRUNK && settings.require_code_scanning,
            "CODE_SCANNING",
        ),
        (
            has_ruleset || settings.forbid_force_push,
            "NON_FAST_FORWARD",
        ),
    ] {
        if is_enabled {
            rules.push(record! {"type": rule_type, "parameters": NULL});
        }
    }
    rules
}
