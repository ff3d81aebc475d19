//! `check`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::Result;
use crate::model::check::LocalCheckResult;
use crate::model::limits::truncate_list;
use crate::model::output::{ChangesOutput, DependencyOutput, WorkspaceOutput};
use crate::model::policy::PolicySource;
use crate::model::{NextAction, Risk, SubtaskId};
use crate::services::check::{CheckOptions, check_worktree};
use crate::store::RefSnapshot;

/// Check the current worktree against the repository's policy
///
/// Runs the built-in guards (secrets, private, generated or oversized files, edits hidden from git, conflict markers,
/// external links, nested repositories, unpushed submodules) and the policy's checks.
/// It changes no file and uses no network. Only files that passed, exactly as they were, can be published.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  workflow check

Next:
  If it fails, fix what the result shows and run `check` again.
  If it passes, write pr.md and run `review open`, or `review update` once a review is open.")]
pub struct Args {
    /// Ignore earlier passes, and run the checks again
    #[arg(long)]
    fresh: bool,
    /// Run the guards and only this check. Publishing still needs a pass of every check
    #[arg(long, value_name = "NAME")]
    only: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct CheckOutput {
    pub subtask: SubtaskId,
    pub workspace: WorkspaceOutput,
    /// Whether `review open` or `review update` may follow immediately.
    pub publishable: bool,
    pub changes: ChangesOutput,
    /// Body files, which are never published.
    #[serde(rename = "left_out", skip_serializing_if = "Vec::is_empty")]
    pub excluded_paths: Vec<String>,
    /// Files that git ignores and that are neither caches nor made by set-up. The checks could read them, but they are
    /// not published.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ignored: Vec<String>,
    pub checks: Vec<LocalCheckResult>,
    /// The parent, as last fetched.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependency: Option<DependencyOutput>,
    /// The minimum risk for the changed paths.
    pub risk: Risk,
    pub policy: PolicySource,
    /// The repository's template for the review's body, until the review is open.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template: Option<String>,
    pub next: Vec<NextAction>,
}

pub fn run_check(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<CheckOutput> {
    let options = CheckOptions {
        is_fresh: args.fresh,
        only_name: args.only.as_deref(),
    };
    let outcome = check_worktree(context, refs, &options)?;
    Ok(CheckOutput {
        subtask: outcome.subtask_id,
        workspace: WorkspaceOutput::from_path(&outcome.worktree_path),
        publishable: outcome.is_publishable,
        changes: ChangesOutput::from_files(&outcome.changed_files),
        excluded_paths: truncate_list(&outcome.excluded_paths).to_vec(),
        ignored: outcome.ignored_paths,
        checks: outcome.runs,
        dependency: DependencyOutput::from_parent(&outcome.parent),
        risk: outcome.minimum_risk,
        policy: outcome.policy_source,
        template: outcome.body_template,
        next: outcome.next_actions,
    })
}
