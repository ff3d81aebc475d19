//! Runs the policy's checks, and accepts a pass only if the files were those of one tree throughout.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::cache::compute_json_digest;
use super::fidelity::{Fidelity, record_check_output};
use super::policy::is_check_applicable;
use crate::git::status_parser::EntryKind;
use crate::messages::{self, Message, Result};
use crate::model::check::{CheckCacheEntry, LocalCheckResult, LocalCheckStatus};
use crate::model::policy::CheckConfig;
use crate::model::{Digest, Oid, text};
use crate::runner::{ProcessOutput, ProcessSpec, parallel};
use crate::worktree::overlay::run_with_new_files;
use crate::worktree::provision::add_worktree_environment;
use crate::worktree::scan::{FileDigests, ObjectStorage, WorktreeScan};
use crate::worktree::state::Worktree;

const MAX_LISTED_MODIFICATIONS: usize = 10;

/// The state of the files from before their tree was computed.
pub(super) struct Baseline<'a> {
    pub file_digests: FileDigests<'a>,
    /// A file that is written after this time may have differed from the tree.
    pub start_time: SystemTime,
    pub fidelity: Fidelity,
}

#[derive(Default)]
pub(super) struct CheckResults {
    pub runs: Vec<LocalCheckResult>,
    /// The first failure of a command that ran on the tree throughout.
    pub failure_report: Option<Message>,
}

/// What happened to the files while a command ran.
enum FileActivity {
    /// The tree is the same. The paths were written, so they may have differed temporarily.
    Rewritten(BTreeSet<String>),
    Modified(BTreeSet<String>),
}

/// Adds each check that passes to `entry.passed_checks`, and stores `entry` at once, so that an interruption
/// loses no pass.
pub(super) fn run_checks(
    worktree: &Worktree<'_>,
    checks: &[CheckConfig],
    mut baseline: Baseline<'_>,
    entry: &mut CheckCacheEntry,
) -> Result<CheckResults> {
    let fidelity = baseline.fidelity;
    let known_runs: Option<Vec<_>> = checks
        .iter()
        .map(|check| find_known_run(check, entry, fidelity))
        .collect();
    if let Some(runs) = known_runs {
        return Ok(CheckResults {
            runs,
            failure_report: None,
        });
    }
    let new_paths = worktree.scan.list_new_paths();
    run_with_new_files(worktree.context, &worktree.record, &new_paths, || {
        let mut results = CheckResults::default();
        for check in checks {
            if let Some(run) = find_known_run(check, entry, fidelity) {
                results.runs.push(run);
                continue;
            }
            let (output, modified_paths) = execute_check(worktree, check, &mut baseline, entry)?;
            let run = build_run(worktree, check, &output, modified_paths.as_ref());
            if run.status == LocalCheckStatus::Passed {
                entry
                    .passed_checks
                    .insert(compute_pass_digest(check, fidelity));
                let check_cache = &worktree.context.store.check_cache;
                check_cache.write_entry(worktree.get_subtask_id(), entry)?;
            } else if modified_paths.is_none() && results.failure_report.is_none() {
                results.failure_report = Some(messages::merge_queue::format_check_failure(
                    &check.name,
                    output.describe_exit(),
                    output.get_sanitized_stdout(),
                ));
            }
            results.runs.push(run);
            // The remaining checks would run on a different tree than `entry.tree`.
            if modified_paths.is_some() {
                break;
            }
        }
        record_check_output(worktree)?;
        Ok(results)
    })
}

/// Whether every applicable check has a pass on `entry.tree` that a worktree with `fidelity` can reuse.
pub(super) fn has_all_passes(
    checks: &[CheckConfig],
    entry: &CheckCacheEntry,
    fidelity: Fidelity,
) -> bool {
    checks
        .iter()
        .all(|check| find_known_run(check, entry, fidelity).is_some())
}

pub(super) fn remove_passes(checks: &[CheckConfig], entry: &mut CheckCacheEntry) {
    for check in checks {
        for fidelity in [Fidelity::Exact, Fidelity::Inexact] {
            if entry
                .passed_checks
                .remove(&compute_pass_digest(check, fidelity))
            {
                entry.has_passed = false;
            }
        }
    }
}

/// An inexact pass has a different digest, so that an exact worktree does not reuse it.
fn compute_pass_digest(check: &CheckConfig, fidelity: Fidelity) -> Digest {
    match fidelity {
        Fidelity::Exact => compute_json_digest(check),
        Fidelity::Inexact => compute_json_digest(&(check, "inexact")),
    }
}

/// Returns `None` if `check` has to be executed.
fn find_known_run(
    check: &CheckConfig,
    entry: &CheckCacheEntry,
    fidelity: Fidelity,
) -> Option<LocalCheckResult> {
    let has_pass = |fidelity| {
        entry
            .passed_checks
            .contains(&compute_pass_digest(check, fidelity))
    };
    let status = if !is_check_applicable(check, &entry.files) {
        LocalCheckStatus::Skipped
    } else if has_pass(Fidelity::Exact) || has_pass(fidelity) {
        LocalCheckStatus::Cached
    } else {
        return None;
    };
    Some(LocalCheckResult {
        name: check.name.clone(),
        status,
        seconds: None,
        reason: None,
        output: None,
    })
}

/// Returns the command's output, and the modified paths if the run is void.
///
/// Timestamps cannot distinguish an edit that was undone from a formatter that rewrites a file with
/// the same bytes. So such a run is repeated, and only a file that both runs write is attributed to
/// the command.
fn execute_check(
    worktree: &Worktree<'_>,
    check: &CheckConfig,
    baseline: &mut Baseline<'_>,
    entry: &mut CheckCacheEntry,
) -> Result<(ProcessOutput, Option<BTreeSet<String>>)> {
    let check_digest = compute_json_digest(check);
    let (output, activity) = run_command(worktree, check, baseline, &entry.tree)?;
    let first_paths = match activity {
        FileActivity::Modified(paths) => return Ok((output, Some(paths))),
        FileActivity::Rewritten(paths) => paths,
    };
    let known_paths = entry.rewritten_paths.get(&check_digest);
    let is_explained = first_paths.is_empty()
        || known_paths.is_some_and(|known_paths| first_paths.is_subset(known_paths));
    if is_explained || !output.is_success() {
        return Ok((output, None));
    }
    let (output, activity) = run_command(worktree, check, baseline, &entry.tree)?;
    match activity {
        FileActivity::Rewritten(paths) if paths.is_subset(&first_paths) => {
            entry.rewritten_paths.insert(check_digest, paths);
            Ok((output, None))
        }
        FileActivity::Rewritten(paths) => Ok((output, Some(&paths - &first_paths))),
        FileActivity::Modified(paths) => Ok((output, Some(paths))),
    }
}

/// Advances `baseline.start_time` to the end of the command.
fn run_command(
    worktree: &Worktree<'_>,
    check: &CheckConfig,
    baseline: &mut Baseline<'_>,
    tree: &Oid,
) -> Result<(ProcessOutput, FileActivity)> {
    let context = worktree.context;
    let timeout = check.timeout.to_duration();
    let process = ProcessSpec::from_shell_script(&check.run, worktree.get_path(), timeout);
    let process = add_worktree_environment(process, context, &worktree.record);
    let output = context.run_with_spinner(&Message::from_text(&check.name), || {
        context.runner.run_process(&process)
    })?;
    let end_time = SystemTime::now();
    let activity = detect_file_activity(worktree, baseline, tree)?;
    baseline.start_time = end_time;
    Ok((output, activity))
}

fn detect_file_activity(
    worktree: &Worktree<'_>,
    baseline: &Baseline<'_>,
    tree: &Oid,
) -> Result<FileActivity> {
    let checkout = worktree.scan.checkout;
    let (written_paths, scan) = parallel::run_in_parallel(
        || checkout.list_files_written_since(baseline.start_time),
        || worktree.rescan(),
    );
    let scan = scan?;
    let written_paths = format_paths(written_paths?.iter().map(PathBuf::as_path));
    let modified_paths = list_modified_paths(&baseline.file_digests, &scan)?;
    if !modified_paths.is_empty() {
        return Ok(FileActivity::Modified(modified_paths));
    }
    // The digests cover neither a move of HEAD nor an edit that existed only during staging.
    let may_differ = !written_paths.is_empty() || scan.head != worktree.scan.head;
    if may_differ {
        let staged = scan.stage_files(ObjectStorage::Temporary)?;
        if staged.tree != *tree {
            return Ok(FileActivity::Modified(written_paths));
        }
    }
    Ok(FileActivity::Rewritten(written_paths))
}

/// Includes a new file that was removed from the index, because the command may not have seen it.
fn list_modified_paths(
    digests_before: &FileDigests<'_>,
    scan: &WorktreeScan<'_>,
) -> Result<BTreeSet<String>> {
    let digests_after = scan.compute_file_digests()?;
    let changed_paths = digests_before
        .keys()
        .chain(digests_after.keys())
        .copied()
        .filter(|path| digests_before.get(path) != digests_after.get(path));
    let untracked_paths = scan
        .entries
        .iter()
        .filter(|entry| entry.is_untracked && entry.kind == EntryKind::File)
        .map(|entry| entry.path.as_path());
    let unreadable_paths = scan.unreadable_paths.iter().map(PathBuf::as_path);
    let paths = changed_paths.chain(untracked_paths).chain(unreadable_paths);
    Ok(format_paths(paths))
}

fn format_paths<'a>(paths: impl Iterator<Item = &'a Path>) -> BTreeSet<String> {
    paths.map(|path| path.display().to_string()).collect()
}

fn build_run(
    worktree: &Worktree<'_>,
    check: &CheckConfig,
    output: &ProcessOutput,
    modified_paths: Option<&BTreeSet<String>>,
) -> LocalCheckResult {
    let failure_reason = match modified_paths {
        Some(paths) => Some(messages::check::format_files_modified(
            text::join_with_commas(paths.iter().take(MAX_LISTED_MODIFICATIONS)),
        )),
        None if !output.is_success() => Some(output.describe_exit()),
        None => None,
    };
    LocalCheckResult {
        name: check.name.clone(),
        status: if failure_reason.is_some() {
            LocalCheckStatus::Failed
        } else {
            LocalCheckStatus::Passed
        },
        seconds: Some((output.elapsed.as_secs_f64() * 10.0).round() / 10.0),
        output: failure_reason
            .is_some()
            .then(|| output.get_sanitized_stdout()),
        reason: failure_reason.map(|reason| worktree.context.localize(&reason)),
    }
}
