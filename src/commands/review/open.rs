//! `review open`.

use camino::Utf8PathBuf;

use crate::context::Context;
use crate::messages::Result;
use crate::model::thread::Login;
use crate::model::{Risk, Title};
use crate::services::review::{OpenOptions, PublishOutput, open_review};
use crate::store::RefSnapshot;

/// Publish the current worktree for the first time, as a draft pull request
///
/// Publishes exactly the files that passed `check`. The title comes from the SubTask, and the body from the file.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  workflow review open --body-file pr.md --risk normal

Next:
  `status --wait` returns when CI or a reviewer has something to say; `review show` gives the details.
  People mark the review ready and approve it.")]
pub struct Args {
    /// A file that contains the review's body, or - for standard input; an untracked file is never published
    #[arg(long, value_name = "FILE")]
    pub body_file: Utf8PathBuf,
    /// A high change needs a person's approval to be deployed; `check` gives the least that applies
    #[arg(long)]
    pub risk: Risk,
    /// A new title for the SubTask, which becomes the subject of its commit on trunk
    #[arg(long, allow_hyphen_values = true)]
    pub title: Option<Title>,
    /// Request a review from this GitHub user; may be repeated
    #[arg(long = "reviewer", value_name = "LOGIN")]
    pub reviewers: Vec<Login>,
}

pub fn run_open(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<PublishOutput> {
    let options = OpenOptions {
        body_file: args.body_file.clone(),
        risk: args.risk,
        title: args.title.clone(),
        reviewers: args.reviewers.clone(),
    };
    open_review(context, refs, &options)
}
