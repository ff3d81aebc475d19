//! Diagnoses the GitHub account's access, the separation of agent accounts, and the repository's branch rules.

use super::example_branch::{FIRST_SUBTASK_NUMBER, format_example_branch};
use super::identity::diagnose_check_access;
use super::report::{FindingCategory, FindingStatus, Report};
use crate::context::Context;
use crate::context::identity::read_app_config;
use crate::github::{GitHub, RepositoryAddress, RepositorySettings};
use crate::messages::{self, Error, Result};
use crate::model::branch_rules::BranchRules;
use crate::model::policy::Policy;
use crate::model::{Branch, ErrorCode, text};
use crate::rules::caller;
use crate::services::init::list_account_separation_steps;
use crate::store::RefSnapshot;

const APP_LOGIN_SUFFIX: &str = "[bot]";

pub fn diagnose_github(
    report: &mut Report,
    context: &Context,
    refs: &RefSnapshot,
    settings_result: Result<&RepositorySettings, &Error>,
) -> Result<()> {
    let settings = match settings_result {
        Ok(settings) => settings,
        Err(error) if error.has_code(ErrorCode::GithubRequired) => {
            report.add_problem(
                FindingCategory::Auth,
                error.get_message(),
                messages::doctor::format_github_required_remedy(),
            );
            return Ok(());
        }
        Err(error) => return Err(error.clone()),
    };
    let github = context.get_github()?;
    diagnose_access(report, settings, &github.address);
    if matches!(read_app_config(&context.git.config), Ok(None)) {
        diagnose_accounts(report, refs.get_policy(), &settings.viewer);
    }
    diagnose_trunk_rules(report, settings, &context.store.refs.get_trunk());
    diagnose_merge_rules(report, context, &settings.rules);
    diagnose_force_push_rule(report, github, refs.get_policy());
    diagnose_check_access(report, context, &settings.viewer)
}

fn diagnose_access(
    report: &mut Report,
    settings: &RepositorySettings,
    address: &RepositoryAddress,
) {
    let login = &settings.viewer;
    if settings.is_archived {
        report.add_problem(
            FindingCategory::Auth,
            messages::doctor::format_repository_archived(address),
            messages::doctor::format_repository_archived_remedy(),
        );
    } else if let Some(role @ ("write" | "maintain" | "admin")) = settings.role.as_deref() {
        report.add_ok(
            FindingCategory::Auth,
            messages::doctor::format_write_access(login, role, address),
        );
    } else if login.ends_with(APP_LOGIN_SUFFIX) {
        report.add_ok(
            FindingCategory::Auth,
            messages::doctor::format_app_access(login, address),
        );
    } else {
        report.add_problem(
            FindingCategory::Auth,
            messages::doctor::format_no_write_access(login, address),
            messages::doctor::format_no_write_access_remedy(),
        );
    }
}

fn diagnose_accounts(report: &mut Report, policy: &Policy, login: &str) {
    if login.ends_with(APP_LOGIN_SUFFIX) || caller::is_listed_agent(policy, login) {
        report.add_ok(
            FindingCategory::Accounts,
            messages::doctor::format_agent_account(login),
        );
        return;
    }
    let is_run_by_agent = caller::find_agent_variable(|name| std::env::var_os(name)).is_some();
    let agent_logins = text::join_with_commas(&policy.agents);
    if !is_run_by_agent && !agent_logins.is_empty() {
        report.add_ok(
            FindingCategory::Accounts,
            messages::doctor::format_human_account(login, agent_logins),
        );
        return;
    }
    let message = if is_run_by_agent {
        messages::doctor::format_shared_account(login)
    } else {
        messages::doctor::format_no_agent_accounts(login)
    };
    report.add_finding(
        FindingStatus::Warning,
        FindingCategory::Accounts,
        message,
        &list_account_separation_steps(),
    );
}

fn diagnose_trunk_rules(report: &mut Report, settings: &RepositorySettings, trunk: &Branch) {
    let remedy = messages::doctor::format_trunk_rules_remedy(trunk);
    match settings.required_approvals {
        None => report.add_warning(
            FindingCategory::Rules,
            messages::doctor::format_rules_unreadable(trunk),
            remedy,
        ),
        Some(0) => report.add_warning(
            FindingCategory::Rules,
            messages::doctor::format_no_required_approvals(trunk),
            remedy,
        ),
        Some(approval_count) => report.add_ok(
            FindingCategory::Rules,
            messages::doctor::format_required_approvals(trunk, approval_count),
        ),
    }
    if settings.rules.forbids_squash && !settings.has_merge_queue {
        report.add_problem(
            FindingCategory::Rules,
            messages::doctor::format_squash_disabled(),
            messages::doctor::format_squash_disabled_remedy(),
        );
    }
}

fn diagnose_merge_rules(report: &mut Report, context: &Context, rules: &BranchRules) {
    let trunk = context.store.refs.get_trunk();
    if rules.requires_signatures && !context.git.is_signing_enabled() {
        report.add_problem(
            FindingCategory::Rules,
            messages::restrictions::format_signing_disabled(&trunk),
            messages::restrictions::format_signing_disabled_remedy(),
        );
    }
    if !rules.opaque_rule_names.is_empty() {
        let rule_names = text::join_with_commas(&rules.opaque_rule_names);
        report.add_ok(
            FindingCategory::Rules,
            messages::restrictions::format_opaque_rules(&trunk, rule_names),
        );
    }
}

fn diagnose_force_push_rule(report: &mut Report, github: &GitHub, policy: &Policy) {
    // An error is not a finding: GitHub rejects the request if the repository's plan has no rulesets.
    if let Ok(branch) = format_example_branch(policy, FIRST_SUBTASK_NUMBER).parse::<Branch>()
        && github.is_force_push_forbidden(&branch).unwrap_or(false)
    {
        report.add_problem(
            FindingCategory::Rules,
            messages::doctor::format_force_push_forbidden(branch),
            messages::doctor::format_force_push_forbidden_remedy(),
        );
    }
}
