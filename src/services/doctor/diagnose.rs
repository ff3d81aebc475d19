//! Runs the diagnostic of each topic. An error in one becomes a finding, and does not stop the others.

use super::automation::diagnose_automation;
use super::disk::diagnose_disk_usage;
use super::github::diagnose_github;
use super::identity::diagnose_identity;
use super::machine::{WORKFLOW_VERSION, diagnose_clone, diagnose_versions};
use super::policy::diagnose_setup_files;
use super::report::{Diagnosis, DoctorOptions, FindingCategory, Report};
use super::worktrees::diagnose_worktrees;
use crate::context::Context;
use crate::messages::{Error, Message};
use crate::model::Language;
use crate::runner::parallel;
use crate::store::RefSnapshot;

pub fn diagnose_repository(
    context: &Context,
    known_refs: &RefSnapshot,
    options: &DoctorOptions,
) -> Diagnosis {
    let (settings_result, fetch_result) = parallel::run_in_parallel(
        || {
            context
                .get_github()?
                .get_repository_settings(&context.store.refs.get_trunk())
        },
        || context.fetch_refs(known_refs),
    );
    let refs = fetch_result.as_ref().unwrap_or(known_refs);
    let fetch_error = fetch_result.as_ref().err();
    let settings_result = settings_result.as_ref();

    let mut report = Report::new(context.get_language());
    report.run_diagnostic(FindingCategory::Versions, |report| {
        diagnose_versions(report, context)
    });
    report.run_diagnostic(FindingCategory::Repository, |report| {
        diagnose_clone(report, context, refs, fetch_error)
    });
    report.run_diagnostic(FindingCategory::Policy, |report| {
        diagnose_setup_files(report, context, refs, options)
    });
    report.run_diagnostic(FindingCategory::Auth, |report| {
        diagnose_github(report, context, refs, settings_result)
    });
    report.run_diagnostic(FindingCategory::Accounts, |report| {
        diagnose_identity(report, context, refs.get_policy())
    });
    report.run_diagnostic(FindingCategory::Ci, |report| {
        diagnose_automation(report, context, refs, settings_result.ok())
    });
    let repaired_refs = diagnose_worktrees(&mut report, context, refs, options);
    report.run_diagnostic(FindingCategory::Disk, |report| {
        diagnose_disk_usage(report, context, &repaired_refs)
    });
    report.into_diagnosis()
}

/// For a repository that failed to open with `open_error`.
pub fn diagnose_without_context(language: Language, open_error: &Error) -> Diagnosis {
    let mut report = Report::new(language);
    report.add_ok(
        FindingCategory::Versions,
        Message::from_text(WORKFLOW_VERSION),
    );
    report.add_error(FindingCategory::Repository, open_error);
    report.into_diagnosis()
}
