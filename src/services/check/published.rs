//! Runs the guards and the checks on a published head that this clone's `check` has not seen, such as a restacked head
//! or one that was pushed with git.

use super::guards::{TreeChange, find_tree_violations};
use super::policy::{is_check_applicable, select_commit_policy};
use crate::context::Context;
use crate::messages::{self, Error, ErrorDetail, Message, Result};
use crate::model::changed_file::ChangedFile;
use crate::model::check::Finding;
use crate::model::policy::CheckConfig;
use crate::model::records::Change;
use crate::model::subtask_state::{SubtaskState, Verdict};
use crate::model::{SubtaskId, text};
use crate::runner::ProcessSpec;
use crate::store::RefSnapshot;
use crate::worktree::temporary::TemporaryCheckout;

const MAX_LISTED_PATHS: usize = 10;

/// Sets `subtask.verdict`, by running the guards if this clone has none. It runs no code of the change.
pub fn evaluate_guards(
    context: &Context,
    refs: &RefSnapshot,
    subtask: &mut SubtaskState,
) -> Result<()> {
    let Some(change) = subtask.get_published_change() else {
        return Ok(());
    };
    let verdict = match context.store.verdicts.find_verdict(refs, change)? {
        Some(verdict) => verdict,
        None => run_guards(context, refs, change)?,
    };
    subtask.verdict = Some(verdict);
    Ok(())
}

/// Like [`evaluate_guards`], for a command that only reports the state. It skips a head whose verdict is unlikely to
/// change the report. An error is a warning, since the merge evaluates the guards again.
pub fn preview_guards(context: &Context, refs: &RefSnapshot, subtask: &mut SubtaskState) {
    let has_external_head = subtask
        .published
        .as_ref()
        .is_some_and(|published| published.external_head.is_some());
    let is_open = subtask
        .pull_request
        .as_ref()
        .is_some_and(|pull_request| pull_request.is_open());
    if is_open
        && subtask.verdict.is_none()
        && (has_external_head || subtask.requires_local_checks)
        && let Err(error) = evaluate_guards(context, refs, subtask)
    {
        context.add_warning(error);
    }
}

fn run_guards(context: &Context, refs: &RefSnapshot, change: &Change) -> Result<Verdict> {
    let files = list_files(context, change)?;
    let policy = select_commit_policy(context, refs, &change.head, &files)?;
    let tree_change = TreeChange {
        objects: context.git.get_object_database(),
        base: &change.base,
        tree: &change.head,
        files: &files,
    };
    let findings = find_tree_violations(context, &policy, &tree_change)?;
    let verdict = if !findings.is_empty() {
        let lines: Vec<_> = findings
            .iter()
            .take(MAX_LISTED_PATHS)
            .map(format_finding)
            .collect();
        Verdict::GuardsFailed {
            report: lines.join("\n"),
        }
    } else if policy
        .checks
        .iter()
        .any(|check| is_check_applicable(check, &files))
    {
        Verdict::ChecksMissing
    } else {
        Verdict::Passed
    };
    save_verdict(context, refs, change, verdict)
}

/// The path is quoted and escaped, so that a file name cannot imitate another line.
fn format_finding(finding: &Finding) -> String {
    let Finding { path, message, .. } = finding;
    match finding.line {
        Some(line) => format!("{path:?}:{line}: {message}"),
        None => format!("{path:?}: {message}"),
    }
}

/// Runs the policy's checks on `change` in a temporary checkout, until one fails. `change` must have passed the guards,
/// and the caller must hold neither the merge lease nor the repository lock.
pub fn run_published_checks(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
    change: &Change,
) -> Result<Verdict> {
    let label = messages::merge_queue::format_checking_progress(subtask_id);
    let failure =
        context.run_with_spinner(&label, || find_failure(context, refs, subtask_id, change))?;
    let verdict = match failure {
        Some(report) => Verdict::ChecksFailed {
            report: context.localize(&report).trim_end().to_owned(),
        },
        None => Verdict::Passed,
    };
    save_verdict(context, refs, change, verdict)
}

fn find_failure(
    context: &Context,
    refs: &RefSnapshot,
    subtask_id: &SubtaskId,
    change: &Change,
) -> Result<Option<Message>> {
    let files = list_files(context, change)?;
    let policy = select_commit_policy(context, refs, &change.head, &files)?;
    let checkout = TemporaryCheckout::create(context, subtask_id, &change.head)?;
    // The change can break the set-up as it can a check, and then its agent has to fix it.
    if let Err(error) = checkout.run_setup(refs.get_policy()) {
        return Ok(Some(describe_setup_error(&error)));
    }
    for check in policy
        .checks
        .iter()
        .filter(|check| is_check_applicable(check, &files))
    {
        if let Some(failure) = execute_check(context, &checkout, check)? {
            return Ok(Some(failure));
        }
    }
    Ok(None)
}

fn describe_setup_error(error: &Error) -> Message {
    let outputs = error
        .get_details()
        .iter()
        .filter_map(|detail| match detail {
            ErrorDetail::Output(output) => Some(Message::from_text(output)),
            _ => None,
        });
    Message::join(std::iter::once(error.get_message()).chain(outputs), "\n")
}

/// Returns why `check` failed, or `None` if it passed.
fn execute_check(
    context: &Context,
    temporary_checkout: &TemporaryCheckout<'_>,
    check: &CheckConfig,
) -> Result<Option<Message>> {
    let checkout = temporary_checkout.get_checkout();
    let entries_before = checkout.read_status()?.entries;
    let process =
        ProcessSpec::from_shell_script(&check.run, checkout.path, check.timeout.to_duration());
    let output = context
        .runner
        .run_process(&temporary_checkout.add_environment(process))?;
    let mut modified_entries = checkout.read_status()?.entries;
    modified_entries.retain(|entry| !entries_before.contains(entry));
    let reason = if !modified_entries.is_empty() {
        let paths = modified_entries
            .iter()
            .take(MAX_LISTED_PATHS)
            .map(|entry| entry.path.display());
        messages::check::format_files_modified(text::join_with_commas(paths))
    } else if !output.is_success() {
        output.describe_exit()
    } else {
        return Ok(None);
    };
    Ok(Some(messages::merge_queue::format_check_failure(
        &check.name,
        reason,
        output.get_sanitized_stdout(),
    )))
}

fn list_files(context: &Context, change: &Change) -> Result<Vec<ChangedFile>> {
    let objects = context.git.get_object_database();
    let entries = objects.diff_trees(&change.base, &change.head)?;
    Ok(entries.into_iter().map(|entry| entry.file).collect())
}

fn save_verdict(
    context: &Context,
    refs: &RefSnapshot,
    change: &Change,
    verdict: Verdict,
) -> Result<Verdict> {
    let tree = context.git.get_tree(&change.head)?;
    context
        .store
        .verdicts
        .write_verdict(refs, &change.base, &tree, verdict.clone())?;
    Ok(verdict)
}
