//! Runs the guards and the checks, and caches the result for exactly the tree that they ran on.

use std::collections::BTreeSet;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};

use super::cache::{
    compute_policy_digest, get_minimum_risk, has_passed_current_policy, read_cache_entry,
};
use super::error::CheckError;
use super::execution::{Baseline, CheckResults, has_all_passes, remove_passes, run_checks};
use super::fidelity::{Fidelity, detect_fidelity};
use super::guards::{
    TreeChange, find_bulk_violations, find_change_violations, find_scan_violations,
};
use super::policy::{find_path_risk, list_changed_files, select_policy};
use super::preconditions::{require_publishable_base, require_readable_files};
use crate::context::Context;
use crate::git::index::ObjectStorage;
use crate::messages::{self, Message, Result};
use crate::model::changed_file::ChangedFile;
use crate::model::check::{CheckCacheEntry, LocalCheckResult, LocalCheckStatus};
use crate::model::policy::{CheckConfig, PolicySource};
use crate::model::subtask_state::{ParentState, Verdict};
use crate::model::{Digest, NextAction, Risk, SubtaskId, limits, text};
use crate::query::remote_state::RemoteState;
use crate::rules::guards::merge_findings;
use crate::rules::next::{CheckFacts, CommandOutcome, get_next_actions};
use crate::store::RefSnapshot;
use crate::worktree::ignored_files::list_unexpected_ignored_paths;
use crate::worktree::ignored_files::unignored_paths::record_ignored_paths;
use crate::worktree::scan::{ScanCacheMode, scan_worktrees};
use crate::worktree::state::Worktree;

const MAX_PATHS_IN_WARNING: usize = 10;

pub struct CheckOptions<'a> {
    /// Earlier passes are ignored.
    pub is_fresh: bool,
    /// The name of the only check to run.
    pub only_name: Option<&'a str>,
}

pub struct CheckOutcome {
    pub subtask_id: SubtaskId,
    pub worktree_path: Utf8PathBuf,
    pub is_publishable: bool,
    pub changed_files: Vec<ChangedFile>,
    pub excluded_paths: Vec<String>,
    pub ignored_paths: Vec<String>,
    pub runs: Vec<LocalCheckResult>,
    pub parent: ParentState,
    pub minimum_risk: Risk,
    pub policy_source: PolicySource,
    pub body_template: Option<String>,
    pub next_actions: Vec<NextAction>,
}

struct PassedChecks {
    entry: CheckCacheEntry,
    runs: Vec<LocalCheckResult>,
    policy_source: PolicySource,
}

/// Checks the current worktree. It uses no network, and leaves the files and git's state as it found them.
pub fn check_worktree(
    context: &Context,
    refs: &RefSnapshot,
    options: &CheckOptions<'_>,
) -> Result<CheckOutcome> {
    let subtask_id = context.require_current_subtask(refs)?;
    let start_time = SystemTime::now();
    let remote = RemoteState::from_refs(refs.clone());
    let scans = scan_worktrees(
        context,
        refs,
        std::slice::from_ref(&subtask_id),
        ScanCacheMode::ReadWrite,
    );
    let worktree = Worktree::load_for_check(context, &remote, &scans, &subtask_id)?;
    worktree.require_no_pending_sync()?;
    worktree.require_active()?;
    require_readable_files(&worktree)?;
    let ignored_paths = report_ignored_paths(&worktree)?;

    let PassedChecks {
        entry,
        runs,
        policy_source,
    } = run_guards_and_checks(&worktree, options, start_time, &ignored_paths)?;

    let minimum_risk = get_minimum_risk(&worktree, &entry);
    let changed_files = entry.files;
    let has_changes = !changed_files.is_empty();
    if !has_changes {
        context.warn_of_main_checkout_changes();
    }
    let publish_result = if entry.has_passed {
        require_publishable_base(&worktree).map(drop)
    } else {
        Err(CheckError::CheckRequired.into())
    };
    let publish_error_actions = publish_result.err().map(|error| error.get_next_actions());
    let is_publishable = has_changes && publish_error_actions.is_none();
    let is_review_open = worktree.subtask.record.pull_request.is_some();
    let next_actions = get_next_actions(&CommandOutcome::Checked(CheckFacts {
        state: &worktree.subtask,
        parent: &worktree.parent,
        has_changes,
        publish_error_actions: publish_error_actions.as_deref(),
        has_unpublished_changes: is_publishable
            && is_review_open
            && worktree.has_unpublished_changes()?,
        risk: minimum_risk,
    }));
    Ok(CheckOutcome {
        subtask_id,
        worktree_path: worktree.get_path().to_owned(),
        is_publishable,
        changed_files,
        excluded_paths: worktree.scan.list_excluded_paths(),
        ignored_paths,
        runs,
        parent: worktree.parent.clone(),
        minimum_risk,
        policy_source,
        body_template: if is_review_open {
            None
        } else {
            read_body_template(worktree.get_path())
        },
        next_actions,
    })
}

/// Warns as well, so that a failed `check` names them too.
fn report_ignored_paths(worktree: &Worktree<'_>) -> Result<Vec<String>> {
    let mut paths = list_unexpected_ignored_paths(worktree)?;
    record_ignored_paths(worktree.scan.checkout, &paths)?;
    paths.truncate(limits::MAX_LISTED_PATHS);
    if !paths.is_empty() {
        let listed_paths = text::join_with_commas(paths.iter().take(MAX_PATHS_IN_WARNING));
        let warning = messages::check::format_ignored_files(listed_paths);
        worktree.context.add_warning(warning);
    }
    Ok(paths)
}

/// `start_time` precedes the scan of `worktree`.
fn run_guards_and_checks(
    worktree: &Worktree<'_>,
    options: &CheckOptions<'_>,
    start_time: SystemTime,
    ignored_paths: &[String],
) -> Result<PassedChecks> {
    let findings = find_bulk_violations(worktree)?;
    if !findings.is_empty() {
        return Err(CheckError::GuardsFailed { findings }.into());
    }
    let file_digests = worktree.scan.compute_file_digests()?;
    let scan_digest = worktree.scan.combine_digests(&file_digests);
    let previous_entry = read_cache_entry(worktree);
    let is_cache_hit = !options.is_fresh
        && previous_entry.as_ref().is_some_and(|entry| {
            entry.scan_digest == scan_digest && has_passed_current_policy(worktree, entry)
        });
    let mut entry = match previous_entry {
        Some(entry) if is_cache_hit => entry,
        previous_entry => run_guards(worktree, scan_digest, previous_entry)?,
    };
    let (policy, policy_source) = select_policy(worktree, &entry.files)?;
    let selected_checks = select_checks(&policy.checks, options.only_name)?;
    let store = &worktree.context.store;
    if options.is_fresh {
        remove_passes(selected_checks, &mut entry);
        store
            .check_cache
            .write_entry(worktree.get_subtask_id(), &entry)?;
        store
            .verdicts
            .remove_pass(&worktree.remote.refs, &entry.tree)?;
    }
    // An exact pass is valid in any worktree, so the traversals of `detect_fidelity` are not needed.
    let fidelity = if has_all_passes(&policy.checks, &entry, Fidelity::Exact) {
        Fidelity::Exact
    } else {
        detect_fidelity(worktree, ignored_paths, &entry.files)?
    };
    let baseline = Baseline {
        file_digests,
        start_time,
        fidelity,
    };
    let CheckResults {
        runs,
        failure_report,
    } = run_checks(worktree, selected_checks, baseline, &mut entry)?;
    let has_passed = runs
        .iter()
        .all(|run| run.status != LocalCheckStatus::Failed);
    let has_executed_checks = runs.iter().any(|run| {
        matches!(
            run.status,
            LocalCheckStatus::Passed | LocalCheckStatus::Failed
        )
    });
    entry.has_passed = has_passed && has_all_passes(&policy.checks, &entry, fidelity);
    if (!is_cache_hit || has_executed_checks) && !entry.files.is_empty() {
        store
            .check_cache
            .write_entry(worktree.get_subtask_id(), &entry)?;
    }
    if !entry.files.is_empty()
        && let Some(verdict) = select_verdict(worktree, &policy.checks, &entry, failure_report)
    {
        store
            .verdicts
            .write_verdict(&worktree.remote.refs, &entry.base, &entry.tree, verdict)?;
    }
    if !has_passed {
        return Err(CheckError::ChecksFailed {
            runs,
            policy_source,
        }
        .into());
    }
    Ok(PassedChecks {
        entry,
        runs,
        policy_source,
    })
}

fn select_checks<'a>(
    checks: &'a [CheckConfig],
    only_name: Option<&str>,
) -> Result<&'a [CheckConfig]> {
    let Some(name) = only_name else {
        return Ok(checks);
    };
    match checks.iter().find(|check| check.name == name) {
        Some(check) => Ok(std::slice::from_ref(check)),
        None => Err(CheckError::UnknownCheck {
            name: name.to_owned(),
            known_names: checks.iter().map(|check| check.name.clone()).collect(),
        }
        .into()),
    }
}

/// Returns `None` if the stored verdict on `entry.tree` stays as it is.
fn select_verdict(
    worktree: &Worktree<'_>,
    checks: &[CheckConfig],
    entry: &CheckCacheEntry,
    failure_report: Option<Message>,
) -> Option<Verdict> {
    if has_all_passes(checks, entry, Fidelity::Exact) {
        return Some(Verdict::Passed);
    }
    // Without CI the tree is blocked anyway, until a run in a temporary checkout decides.
    if !worktree.remote.refs.get_policy().ci.enabled {
        return None;
    }
    match failure_report {
        Some(report) => Some(Verdict::ChecksFailed {
            report: worktree.context.localize(&report).trim_end().to_owned(),
        }),
        // An inexact pass clears an earlier failure, and leaves the decision to CI.
        None => entry.has_passed.then_some(Verdict::ChecksMissing),
    }
}

/// Returns a new cache entry, which keeps the passed checks of `previous_entry` if the tree is the same.
fn run_guards(
    worktree: &Worktree<'_>,
    scan_digest: Digest,
    previous_entry: Option<CheckCacheEntry>,
) -> Result<CheckCacheEntry> {
    let staged = worktree.scan.stage_files(ObjectStorage::Temporary)?;
    let files = list_changed_files(worktree, &staged)?;
    let (policy, _) = select_policy(worktree, &files)?;
    let mut findings = find_scan_violations(worktree, &policy.guards);
    let change = TreeChange {
        objects: staged.index.get_object_database(),
        base: &worktree.get_sync_state().base,
        tree: &staged.tree,
        files: &files,
    };
    merge_findings(
        &mut findings,
        find_change_violations(worktree, &policy, &change)?,
    );
    if !findings.is_empty() {
        findings.truncate(limits::MAX_LISTED_PATHS);
        return Err(CheckError::GuardsFailed { findings }.into());
    }
    let rewritten_paths = previous_entry
        .as_ref()
        .map(|entry| entry.rewritten_paths.clone())
        .unwrap_or_default();
    let passed_checks = match previous_entry {
        Some(entry) if entry.tree == staged.tree => entry.passed_checks,
        _ => BTreeSet::new(),
    };
    Ok(CheckCacheEntry {
        tree: staged.tree,
        base: worktree.get_sync_state().base.clone(),
        scan_digest,
        policy_digest: compute_policy_digest(&policy),
        path_risk: find_path_risk(worktree, &files),
        files,
        passed_checks,
        rewritten_paths,
        has_passed: false,
    })
}

/// GitHub looks for the template in these three directories, and ignores letter case.
fn read_body_template(worktree_path: &Utf8Path) -> Option<String> {
    let template_file = [".github", ".", "docs"]
        .into_iter()
        .filter_map(|directory| worktree_path.join(directory).read_dir().ok())
        .flat_map(Iterator::flatten)
        .filter(|entry| entry.file_type().is_ok_and(|file_type| file_type.is_file()))
        .find(|entry| {
            entry
                .file_name()
                .eq_ignore_ascii_case("pull_request_template.md")
        })?;
    let template = text::decode_text(&std::fs::read(template_file.path()).ok()?)?;
    Some(text::truncate_end(&template, limits::MAX_OUTPUT_BYTES))
}
