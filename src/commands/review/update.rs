//! `review update`.

use camino::Utf8PathBuf;

use crate::context::Context;
use crate::messages::Result;
use crate::model::thread::Login;
use crate::model::{Revision, Risk, Title};
use crate::services::review::{PublishOutput, UpdateOptions, update_review};
use crate::store::RefSnapshot;

/// Publish the current worktree again, as a new revision of its review
///
/// Publishes exactly the files that passed `check`, and refuses if the review is no longer at --revision. With
/// nothing changed, it runs failed CI jobs again. People who requested changes are asked to review the new revision.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow review update --revision rv-7
  workflow review update --revision rv-7 --body-file pr.md

Next:
  Answer the threads that you dealt with, using `review reply` and the new revision; then `status --wait`.
  After STATE_CONFLICT, read `review show`. After SYNC_REQUIRED, run `sync`.")]
pub struct Args {
    /// The revision that you last read, from `review show` or your last publish
    #[arg(long)]
    pub revision: Revision,
    /// A file that contains a new body, or - for standard input; an untracked file is never published
    #[arg(long, value_name = "FILE")]
    pub body_file: Option<Utf8PathBuf>,
    /// Raise the risk; it is never lowered
    #[arg(long)]
    pub risk: Option<Risk>,
    /// A new title for the SubTask, which becomes the subject of its commit on trunk
    #[arg(long, allow_hyphen_values = true)]
    pub title: Option<Title>,
    /// Request a review from this GitHub user; may be repeated
    #[arg(long = "reviewer", value_name = "LOGIN")]
    pub reviewers: Vec<Login>,
}

pub fn run_update(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<PublishOutput> {
    let options = UpdateOptions {
        expected_revision: args.revision.clone(),
        body_file: args.body_file.clone(),
        risk: args.risk,
        title: args.title.clone(),
        reviewers: args.reviewers.clone(),
    };
    update_review(context, refs, &options)
}
