//! Diagnoses this clone's worktrees, and relinks those that were moved.

use camino::Utf8Path;

use super::report::{DoctorOptions, FindingCategory, FindingStatus, Report};
use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::records::Subtask;
use crate::model::worktree_record::WorktreeRecord;
use crate::model::{NextAction, SubtaskId};
use crate::store::RefSnapshot;
use crate::worktree::repair::{WorktreeHealth, inspect_worktree, relink_worktree};

/// Returns the refs as they are after any repairs.
pub fn diagnose_worktrees(
    report: &mut Report,
    context: &Context,
    refs: &RefSnapshot,
    options: &DoctorOptions,
) -> RefSnapshot {
    let previous_finding_count = report.count_findings();
    let mut latest_refs = refs.clone();
    for record in refs.list_worktree_records() {
        match diagnose_worktree(report, context, &latest_refs, record, options) {
            Ok(repaired_refs) => latest_refs = repaired_refs,
            Err(error) => report.add_error(FindingCategory::Worktrees, &error),
        }
    }
    if report.count_findings() == previous_finding_count {
        let worktree_count = refs.list_worktree_records().len();
        let worktree_root = context.store.worktree_root.get_path(refs.get_policy());
        report.add_ok(
            FindingCategory::Worktrees,
            messages::doctor::format_worktrees_in_use(worktree_count, worktree_root),
        );
    }
    latest_refs
}

fn diagnose_worktree(
    report: &mut Report,
    context: &Context,
    refs: &RefSnapshot,
    record: &WorktreeRecord,
    options: &DoctorOptions,
) -> Result<RefSnapshot> {
    let subtask_id = &record.subtask_id;
    let recovery_action = get_recovery_action(refs, subtask_id);
    match inspect_worktree(context, refs, record) {
        WorktreeHealth::Healthy => diagnose_checkout(report, context, subtask_id, &record.path),
        WorktreeHealth::Incomplete => {
            let message = messages::doctor::format_worktree_incomplete(subtask_id);
            report.add_finding_with_action(
                FindingStatus::Problem,
                FindingCategory::Worktrees,
                message,
                recovery_action,
            );
        }
        WorktreeHealth::Unlinked { path, .. } if options.should_repair => {
            let repaired_refs = relink_worktree(context, subtask_id)?;
            report.add_repaired(
                FindingCategory::Worktrees,
                messages::doctor::format_worktree_relinked(subtask_id, &path),
            );
            diagnose_checkout(report, context, subtask_id, &path);
            return Ok(repaired_refs);
        }
        WorktreeHealth::Unlinked { path, .. } => {
            let message = messages::doctor::format_worktree_unlinked(subtask_id, path);
            report.add_finding_with_action(
                FindingStatus::Problem,
                FindingCategory::Worktrees,
                message,
                NextAction::DoctorRepair,
            );
        }
        WorktreeHealth::Foreign => report.add_problem(
            FindingCategory::Worktrees,
            messages::doctor::format_worktree_foreign(subtask_id, &record.path),
            messages::doctor::format_worktree_foreign_remedy(recovery_action.to_command_line()),
        ),
        WorktreeHealth::Missing => report.add_finding(
            FindingStatus::Warning,
            FindingCategory::Worktrees,
            messages::doctor::format_worktree_missing(subtask_id, &record.path),
            &[
                messages::doctor::format_worktree_moved_remedy(),
                messages::doctor::format_worktree_deleted_remedy(recovery_action.to_command_line()),
            ],
        ),
    }
    Ok(refs.clone())
}

/// An active SubTask's worktree is created again, and any other is discarded.
fn get_recovery_action(refs: &RefSnapshot, subtask_id: &SubtaskId) -> NextAction {
    if refs
        .find_subtask(subtask_id)
        .is_some_and(Subtask::is_active)
    {
        NextAction::Resume(subtask_id.clone())
    } else {
        NextAction::Discard(subtask_id.clone())
    }
}

/// Checks that `git status` succeeds in the linked worktree at `path`, and that its hooks directory exists.
fn diagnose_checkout(
    report: &mut Report,
    context: &Context,
    subtask_id: &SubtaskId,
    path: &Utf8Path,
) {
    let checkout = context.git.get_checkout(path);
    if let Err(error) = checkout.read_status() {
        report.add_problem(
            FindingCategory::Worktrees,
            messages::doctor::format_worktree_unreadable(subtask_id, error),
            messages::doctor::format_worktree_unreadable_remedy(subtask_id, path),
        );
    }
    if let Some(hooks_directory) = checkout.find_missing_hooks_directory() {
        report.add_warning(
            FindingCategory::Worktrees,
            messages::doctor::format_hooks_directory_missing(subtask_id, hooks_directory),
            messages::doctor::format_hooks_directory_missing_remedy(),
        );
    }
}
