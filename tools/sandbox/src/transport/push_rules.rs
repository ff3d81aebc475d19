//! The rules that apply to a whole push: the push policy, and rulesets that target every branch or every ref.

use std::process::Command;

use super::Update;
use crate::github::origin::stdout_of;
use crate::github::settings::PushRules;
use crate::layout::Sandbox;

/// Returns GitHub's message for the first of `updates` that violates a rule.
pub fn find_violation(
    sandbox: &Sandbox,
    rules: &PushRules,
    updates: &[Update],
) -> anyhow::Result<Option<String>> {
    let branch_count = updates.iter().filter_map(Update::get_branch).count();
    for update in updates {
        let is_branch = update.get_branch().is_some();
        let rule = if is_branch && rules.max_branches > 0 && branch_count > rules.max_branches {
            format!(
                "Pushes can not update more than {} branches or tags.",
                rules.max_branches
            )
        } else if is_branch && rules.forbid_deletion && update.is_deletion() {
            "Cannot delete this branch".into()
        } else if let Some(path) = &rules.restricted_path
            && changes_path(sandbox, update, path)?
        {
            format!("File path is restricted: {path}")
        } else {
            continue;
        };
        return Ok(Some(format!(
            "error: GH013: Repository rule violations found for {}.\n\n- {rule}",
            update.ref_name
        )));
    }
    Ok(None)
}

/// Whether a new commit differs in `path` from any of its parents. GitHub does not document which it compares.
fn changes_path(sandbox: &Sandbox, update: &Update, path: &str) -> anyhow::Result<bool> {
    if update.is_deletion() {
        return Ok(false);
    }
    // The hook's inherited environment gives access to the quarantined objects.
    let output = Command::new(&sandbox.manifest.git)
        .args(["log", "-m", "--full-history", "--name-only", "--format="])
        .args([&update.new, "--not", "--all", "--", path])
        .output()?;
    Ok(!stdout_of(output, &[0])?.trim().is_empty())
}
