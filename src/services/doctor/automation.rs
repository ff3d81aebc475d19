//! Diagnoses trunk's Actions workflows: whether CI runs for every pull request, and whether one runs `admin advance`.

use super::example_branch::{FIRST_SUBTASK_NUMBER, format_example_branch};
use super::report::{FindingCategory, Report};
use crate::context::Context;
use crate::github::RepositorySettings;
use crate::messages::{self, Result};
use crate::model::policy::{POLICY_FILE, Policy};
use crate::model::text;
use crate::query::ci::load_workflows;
use crate::rules::triggers::{ActionsWorkflow, OTHER_CI_PATHS};
use crate::store::RefSnapshot;

struct CiSetup<'a> {
    policy: &'a Policy,
    trunk_name: &'a str,
    /// The head branch of an example pull request.
    head_branch: String,
    /// The Actions workflows that run for a pull request from `head_branch` into trunk.
    workflows: Vec<&'a ActionsWorkflow>,
    has_external_ci: bool,
    has_merge_queue: bool,
}

/// `settings` is `None` if GitHub could not be queried.
pub fn diagnose_automation(
    report: &mut Report,
    context: &Context,
    refs: &RefSnapshot,
    settings: Option<&RepositorySettings>,
) -> Result<()> {
    // A missing trunk is reported under `FindingCategory::Repository`, as a failed fetch.
    let Ok(trunk_tip) = refs.require_trunk_tip() else {
        return Ok(());
    };
    let workflows = load_workflows(&context.git, trunk_tip)?;
    let root_paths = context.git.list_directory_paths(trunk_tip, ".")?;
    let policy = refs.get_policy();
    let trunk = context.store.refs.get_trunk();
    let trunk_name = trunk.as_str();
    let head_branch = format_example_branch(policy, FIRST_SUBTASK_NUMBER + 1);
    let ci_setup = CiSetup {
        policy,
        trunk_name,
        workflows: workflows
            .iter()
            .filter(|workflow| workflow.is_triggered_by_push(&head_branch, trunk_name))
            .collect(),
        head_branch,
        has_external_ci: root_paths
            .iter()
            .any(|path| OTHER_CI_PATHS.contains(&path.as_str())),
        has_merge_queue: settings.is_some_and(|settings| settings.has_merge_queue),
    };
    if ci_setup.workflows.is_empty() {
        diagnose_missing_ci_workflows(report, &ci_setup);
    } else {
        diagnose_ci_workflows(report, &ci_setup);
    }
    diagnose_advance_workflow(report, &workflows);
    Ok(())
}

fn diagnose_missing_ci_workflows(report: &mut Report, ci_setup: &CiSetup<'_>) {
    if !ci_setup.policy.ci.enabled {
        report.add_warning(
            FindingCategory::Ci,
            messages::doctor::format_ci_disabled(),
            messages::doctor::format_ci_disabled_remedy(POLICY_FILE),
        );
    } else if ci_setup.has_external_ci {
        report.add_ok(FindingCategory::Ci, messages::doctor::format_external_ci());
    } else {
        report.add_warning(
            FindingCategory::Ci,
            messages::doctor::format_ci_missing(),
            messages::doctor::format_ci_missing_remedy(POLICY_FILE),
        );
    }
}

fn diagnose_ci_workflows(report: &mut Report, ci_setup: &CiSetup<'_>) {
    let CiSetup {
        policy,
        trunk_name,
        head_branch,
        workflows,
        has_merge_queue,
        ..
    } = ci_setup;
    let workflow_paths = text::join_with_commas(workflows.iter().map(|workflow| &workflow.path));
    if policy.ci.enabled {
        report.add_ok(
            FindingCategory::Ci,
            messages::doctor::format_ci_required(&workflow_paths),
        );
    } else {
        report.add_warning(
            FindingCategory::Ci,
            messages::doctor::format_ci_ignored(&workflow_paths),
            messages::doctor::format_ci_ignored_remedy(POLICY_FILE),
        );
    }
    let parent_branch = format_example_branch(policy, FIRST_SUBTASK_NUMBER);
    for workflow in workflows {
        if !workflow.is_triggered_by_push(head_branch, &parent_branch) {
            report.add_warning(
                FindingCategory::Ci,
                messages::doctor::format_ci_skips_stacks(&workflow.path, trunk_name),
                messages::doctor::format_ci_skips_stacks_remedy(),
            );
        }
    }
    let covers_all_paths = workflows
        .iter()
        .any(|workflow| workflow.is_triggered_for_all_paths(head_branch, trunk_name));
    if policy.ci.enabled && !covers_all_paths {
        report.add_warning(
            FindingCategory::Ci,
            messages::doctor::format_ci_filters_paths(),
            messages::doctor::format_ci_filters_paths_remedy(),
        );
    }
    if *has_merge_queue
        && !workflows
            .iter()
            .any(|workflow| workflow.has_trigger("merge_group"))
    {
        report.add_warning(
            FindingCategory::Ci,
            messages::doctor::format_ci_skips_merge_queue(trunk_name),
            messages::doctor::format_ci_skips_merge_queue_remedy(&workflow_paths),
        );
    }
}

fn diagnose_advance_workflow(report: &mut Report, workflows: &[ActionsWorkflow]) {
    match workflows.iter().find(|workflow| workflow.runs_advance) {
        Some(workflow) => report.add_ok(
            FindingCategory::Advance,
            messages::doctor::format_advance_workflow(&workflow.path),
        ),
        None => report.add_warning(
            FindingCategory::Advance,
            messages::doctor::format_advance_missing(),
            messages::doctor::format_advance_missing_remedy(),
        ),
    }
}
