//! Diagnoses the policy and the other files of `admin init`.

use super::report::{DoctorOptions, FindingCategory, FindingStatus, Report};
use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::policy::{POLICY_FILE, PolicySource};
use crate::model::{NextAction, text};
use crate::rules::next::get_publish_setup_action;
use crate::services::init::{self, GeneratedFile};
use crate::store::{LoadedPolicy, RefSnapshot};

pub fn diagnose_setup_files(
    report: &mut Report,
    context: &Context,
    refs: &RefSnapshot,
    options: &DoctorOptions,
) -> Result<()> {
    let unpublished_files = init::list_unpublished_files(context, refs)?;
    diagnose_policy(report, refs.get_loaded_policy(), &unpublished_files);
    if !unpublished_files.is_empty() {
        let message = messages::doctor::format_files_unpublished(format_paths(&unpublished_files));
        report.add_finding_with_action(
            FindingStatus::Warning,
            FindingCategory::Policy,
            message,
            get_publish_setup_action(),
        );
    }

    let blocking_files = init::list_files_blocking_pull(context, refs)?;
    if blocking_files.is_empty() {
        return Ok(());
    }
    let blocking_paths = format_paths(&blocking_files);
    if options.should_repair {
        let backup_directory = init::move_files_to_backup(context, &blocking_files)?;
        report.add_repaired(
            FindingCategory::Policy,
            messages::doctor::format_files_moved_to_backup(blocking_paths, backup_directory),
        );
    } else {
        let message = messages::doctor::format_files_block_pull(blocking_paths);
        report.add_finding_with_action(
            FindingStatus::Warning,
            FindingCategory::Policy,
            message,
            NextAction::DoctorRepair,
        );
    }
    Ok(())
}

fn diagnose_policy(
    report: &mut Report,
    loaded_policy: &LoadedPolicy,
    unpublished_files: &[GeneratedFile],
) {
    if let Some(error) = &loaded_policy.error {
        report.add_error(FindingCategory::Policy, error);
        return;
    }
    let checks = &loaded_policy.policy.checks;
    match loaded_policy.source {
        PolicySource::Defaults => {
            let message = messages::doctor::format_policy_missing(POLICY_FILE);
            report.add_finding_with_action(
                FindingStatus::Warning,
                FindingCategory::Policy,
                message,
                NextAction::Init,
            );
        }
        PolicySource::MainCheckout if unpublished_files.is_empty() => {
            let message = messages::doctor::format_policy_only_local(POLICY_FILE);
            report.add_finding_with_action(
                FindingStatus::Warning,
                FindingCategory::Policy,
                message,
                NextAction::Init,
            );
        }
        _ if checks.is_empty() => report.add_warning(
            FindingCategory::Policy,
            messages::doctor::format_no_checks(),
            messages::doctor::format_no_checks_remedy(POLICY_FILE),
        ),
        _ => {
            let check_names = text::join_with_commas(checks.iter().map(|check| &check.name));
            report.add_ok(
                FindingCategory::Policy,
                messages::doctor::format_checks(check_names),
            );
        }
    }
}

fn format_paths(generated_files: &[GeneratedFile]) -> String {
    text::join_with_commas(generated_files.iter().map(GeneratedFile::get_path))
}
