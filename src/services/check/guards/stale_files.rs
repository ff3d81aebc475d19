//! Finds the files that `git reset --soft` or `--mixed` left at an older base. The change would revert the newer base.

use std::collections::HashMap;

use super::change::TreeChange;
use crate::messages::{self, Result};
use crate::model::Oid;
use crate::model::check::{Finding, GuardKind};
use crate::worktree::state::Worktree;

/// The reflog does not record a reset's mode, so a file is stale if it is closer to the base before the reset than to
/// the base after it.
pub(super) fn find_stale_files(
    worktree: &Worktree<'_>,
    change: &TreeChange<'_>,
) -> Result<Vec<Finding>> {
    let context = worktree.context;
    let branch = &worktree.record.branch;
    let mut findings = Vec::new();
    for reset in context.git.list_ref_resets(&branch.to_ref_name())? {
        let old_base = context
            .git
            .find_merge_base(&reset.old_commit, change.base)?;
        let new_base = context
            .git
            .find_merge_base(&reset.new_commit, change.base)?;
        let (Some(old_base), Some(new_base)) = (old_base, new_base) else {
            continue;
        };
        if context.git.is_ancestor(&new_base, &old_base)? {
            continue;
        }
        let old_distances = compute_distances(change, &old_base)?;
        let new_distances = compute_distances(change, &new_base)?;
        let reflog_entry = format!("{}@{{{}}}", branch.as_str(), reset.reflog_index);
        let message =
            messages::guards::format_stale_file_finding(&old_base, &new_base, &reflog_entry);
        for file in change.files {
            // `None`, for an identical file, is less than any distance.
            if old_distances.get(&file.path) < new_distances.get(&file.path) {
                findings.push(Finding::new(
                    GuardKind::StaleFile,
                    &file.path,
                    context.localize(&message),
                ));
            }
        }
    }
    Ok(findings)
}

/// Returns the number of changed lines of each path that differs between `commit` and the tree of `change`.
fn compute_distances(change: &TreeChange<'_>, commit: &Oid) -> Result<HashMap<String, u64>> {
    let line_counts = change.objects.count_changed_lines(commit, change.tree)?;
    Ok(line_counts
        .into_iter()
        .map(|counts| (counts.path, counts.added_count + counts.removed_count))
        .collect())
}
