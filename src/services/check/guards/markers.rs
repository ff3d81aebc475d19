//! The guard on the conflict markers that a sync wrote.

use crate::messages::{self, Result};
use crate::model::check::{Finding, GuardKind};
use crate::model::limits;
use crate::services::check::error::CheckError;
use crate::worktree::conflict::list_leftover_markers;
use crate::worktree::state::Worktree;

/// The line guard cannot tell these markers from content: a lone separator, or a marker of another size.
pub fn require_no_leftover_markers(worktree: &Worktree<'_>) -> Result<()> {
    let message = worktree
        .context
        .localize(&messages::rules::format_conflict_marker_finding());
    let mut findings = Vec::new();
    for (path, line_number) in list_leftover_markers(worktree)?
        .into_iter()
        .take(limits::MAX_LISTED_PATHS)
    {
        let mut finding = Finding::new(GuardKind::ConflictMarkers, &path, message.clone());
        finding.line = line_number.try_into().ok();
        findings.push(finding);
    }
    if findings.is_empty() {
        return Ok(());
    }
    Err(CheckError::GuardsFailed { findings }.into())
}
