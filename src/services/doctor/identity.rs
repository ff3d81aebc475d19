//! Diagnoses the agents' App: its permissions, and whether an agent here can still read a person's login.

use super::report::{FindingCategory, Report};
use crate::context::Context;
use crate::context::identity::read_app_config;
use crate::github::GitHub;
use crate::messages::Result;
use crate::messages::github::identity;
use crate::model::ErrorCode;
use crate::model::app::AppConfig;
use crate::model::policy::Policy;
use crate::rules::{app_permissions, caller};
use crate::services::identity::verify_app;

const CATEGORY: FindingCategory = FindingCategory::Accounts;

pub fn diagnose_identity(report: &mut Report, context: &Context, policy: &Policy) -> Result<()> {
    let app_result = match read_app_config(&context.git.config).transpose() {
        None => return Ok(()),
        Some(config_result) => {
            config_result.and_then(|config| diagnose_app(report, context, policy, config))
        }
    };
    match app_result {
        Err(error) if !error.get_error_code().is_transient() => {
            report.add_problem(
                CATEGORY,
                error.get_message(),
                identity::format_configure_step(),
            );
            Ok(())
        }
        Err(error) => Err(error),
        Ok(()) => diagnose_person_login(report, context, policy),
    }
}

/// A token that cannot read check runs leaves every SubTask's CI unknown.
pub fn diagnose_check_access(report: &mut Report, context: &Context, login: &str) -> Result<()> {
    if !context
        .get_github()?
        .can_read_checks(&context.store.refs.get_trunk())?
    {
        report.add_problem(
            FindingCategory::Auth,
            identity::format_checks_unreadable(login),
            identity::format_checks_unreadable_remedy(),
        );
    }
    Ok(())
}

fn diagnose_app(
    report: &mut Report,
    context: &Context,
    policy: &Policy,
    config: AppConfig,
) -> Result<()> {
    let app = verify_app(context, policy, config)?;
    report.add_ok(CATEGORY, identity::format_app_verified(&app.login));
    if !app_permissions::can_rerun_jobs(&app.permissions) {
        report.add_ok(CATEGORY, identity::format_reruns_need_person(&app.login));
    }
    if app_permissions::can_change_workflows(&app.permissions) {
        report.add_warning(
            CATEGORY,
            identity::format_workflows_writable(&app.login),
            identity::format_workflows_writable_remedy(),
        );
    }
    Ok(())
}

/// Reads the account that gh finds by itself, as it would for an agent that called it.
fn diagnose_person_login(report: &mut Report, context: &Context, policy: &Policy) -> Result<()> {
    let github = GitHub::new(
        context.runner.clone(),
        context.require_repository_address()?,
    )?;
    let remedy = identity::format_isolate_agents_step();
    match github.get_repository_settings(&context.store.refs.get_trunk()) {
        Ok(settings) if caller::is_human_login(policy, &settings.viewer) => {
            report.add_warning(
                CATEGORY,
                identity::format_person_login_readable(settings.viewer),
                remedy,
            );
        }
        Err(error) if !error.has_code(ErrorCode::AuthRequired) => {
            report.add_warning(
                CATEGORY,
                identity::format_person_login_unknown(error),
                remedy,
            );
        }
        _ => report.add_ok(CATEGORY, identity::format_person_login_absent()),
    }
    Ok(())
}
