//! `workflow gate reject`.

use camino::Utf8PathBuf;

use super::shared::{ReviewGateResult, decide_reviews};
use crate::context::Context;
use crate::context::arguments::SubtaskArgument;
use crate::messages::Result;
use crate::model::Revision;
use crate::services::gate::ReviewSelection;
use crate::services::gate::reject::prepare_decision;
use crate::services::review::BodySource;
use crate::store::RefSnapshot;

/// Request changes, which blocks the merge and gives the turn to the agent
///
/// For people only. The request holds until you approve. If you are the pull request's author, it is a blocking
/// comment instead, which holds until you resolve its thread.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  workflow gate reject sk-102 --body \"Keep the old flag working.\"

Next:
  `status` shows when the change is yours again. `gate approve` then decides on the new revision.")]
pub struct Args {
    /// The SubTask; in its worktree it may be left out
    pub subtask: Option<SubtaskArgument>,
    /// Refuse unless the review is still at this revision
    #[arg(long)]
    pub revision: Option<Revision>,
    /// What has to change
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        required_unless_present = "body_file"
    )]
    pub body: Option<String>,
    /// A file that contains that text
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    pub body_file: Option<Utf8PathBuf>,
}

pub fn run_reject(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<ReviewGateResult> {
    let subtask_ids = args.subtask.iter().map(|subtask| subtask.resolve_id(refs));
    let selection = ReviewSelection::Subtasks(subtask_ids.collect());
    let body_source = match &args.body_file {
        Some(path) => BodySource::File(path.clone()),
        None => BodySource::Text(args.body.clone().unwrap_or_default()),
    };
    let outcome = decide_reviews(
        context,
        refs,
        &selection,
        args.revision.as_ref(),
        |options| prepare_decision(context, refs, options, &body_source),
    )?;
    ReviewGateResult::from_outcome(&selection, outcome)
}
