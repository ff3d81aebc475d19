//! Reports the disk usage of kept files, worktrees of finished SubTasks, and snapshots.

use camino::Utf8Path;
use indicatif::HumanBytes;
use walkdir::WalkDir;

use super::report::{FindingCategory, Report};
use crate::context::Context;
use crate::messages::{self, Result};
use crate::model::records::Subtask;
use crate::model::text;
use crate::store::RefSnapshot;
use crate::worktree::removal::get_kept_files_directory;

/// Every finished SubTask leaves its `pr.md` in the kept files, so a small total is not a warning.
const KEPT_FILES_WARNING_BYTES: u64 = 100 * 1024 * 1024;

pub fn diagnose_disk_usage(
    report: &mut Report,
    context: &Context,
    refs: &RefSnapshot,
) -> Result<()> {
    diagnose_kept_files(
        report,
        &context.store.worktree_root.get_path(refs.get_policy()),
    );
    diagnose_finished_worktrees(report, refs);
    let snapshot_count = context.store.snapshots.list_snapshots()?.len();
    report.add_ok(
        FindingCategory::Disk,
        messages::doctor::format_snapshot_count(snapshot_count),
    );
    Ok(())
}

fn diagnose_kept_files(report: &mut Report, worktree_root: &Utf8Path) {
    let kept_directory = get_kept_files_directory(worktree_root);
    let size_bytes = compute_directory_size(&kept_directory);
    let message = messages::doctor::format_kept_files(HumanBytes(size_bytes), kept_directory);
    if size_bytes > KEPT_FILES_WARNING_BYTES {
        report.add_warning(
            FindingCategory::Disk,
            message,
            messages::doctor::format_kept_files_remedy(),
        );
    } else if size_bytes > 0 {
        report.add_ok(FindingCategory::Disk, message);
    }
}

fn diagnose_finished_worktrees(report: &mut Report, refs: &RefSnapshot) {
    let mut subtask_ids = Vec::new();
    let mut size_bytes = 0;
    for record in refs.list_worktree_records() {
        let is_active = refs
            .find_subtask(&record.subtask_id)
            .is_some_and(Subtask::is_active);
        if !is_active && record.path.exists() {
            subtask_ids.push(&record.subtask_id);
            size_bytes += compute_directory_size(&record.path);
        }
    }
    if !subtask_ids.is_empty() {
        report.add_warning(
            FindingCategory::Disk,
            messages::doctor::format_finished_worktrees(
                HumanBytes(size_bytes),
                text::join_with_commas(subtask_ids),
            ),
            messages::doctor::format_finished_worktrees_remedy(),
        );
    }
}

/// The total length in bytes of the regular files under `directory`. Unreadable entries are skipped.
fn compute_directory_size(directory: &Utf8Path) -> u64 {
    WalkDir::new(directory)
        .into_iter()
        .filter_map(|entry| entry.ok()?.metadata().ok())
        .filter(|metadata| metadata.is_file())
        .map(|metadata| metadata.len())
        .sum()
}
