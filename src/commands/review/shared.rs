//! Arguments that the thread commands share.

use camino::Utf8PathBuf;

use crate::context::arguments::{SubtaskArgument, resolve_optional_id};
use crate::model::Revision;
use crate::services::review::{BodySource, ReviewTarget};
use crate::store::RefSnapshot;

#[derive(clap::Args)]
pub struct TargetArgs {
    /// The revision that you last read, from `review show`
    #[arg(long)]
    pub revision: Revision,
    /// The SubTask, when not in its worktree
    #[arg(long)]
    pub subtask: Option<SubtaskArgument>,
}

impl TargetArgs {
    pub fn to_target(&self, refs: &RefSnapshot) -> ReviewTarget {
        ReviewTarget {
            subtask_id: resolve_optional_id(self.subtask.as_ref(), refs),
            expected_revision: self.revision.clone(),
        }
    }
}

#[derive(clap::Args)]
#[group(id = "text", required = true, multiple = false)]
pub struct BodyArgs {
    /// The text itself
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    pub body: Option<String>,
    /// A file that contains the text, or - for standard input; an untracked file is never published
    #[arg(long, value_name = "FILE")]
    pub body_file: Option<Utf8PathBuf>,
}

impl BodyArgs {
    pub fn to_source(&self) -> BodySource {
        match &self.body_file {
            Some(path) => BodySource::File(path.clone()),
            None => BodySource::Text(self.body.clone().unwrap_or_default()),
        }
    }
}
