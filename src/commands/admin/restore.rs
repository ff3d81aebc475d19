//! `admin restore`.

use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::Result;
use crate::model::output::WorkspaceOutput;
use crate::model::snapshot::SnapshotReason;
use crate::model::{NextAction, SubtaskId, Title};
use crate::rules::next::{CommandOutcome, get_next_actions};
use crate::services::discard::{ListedSnapshot, list_snapshots, prepare_restore, submit_restore};
use crate::store::RefSnapshot;

/// List this clone's snapshots, or restore one
///
/// Restoring is for people only. The files go into their SubTask's worktree if it is still active, after what is there
/// has been kept in a snapshot of its own, and otherwise into a new SubTask.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow admin restore
  workflow admin restore sk-102
  workflow admin restore 3f9c2a71be

Next:
  `check`, in workspace.path.")]
pub struct Args {
    /// A snapshot's name, or a SubTask's id for its latest snapshot; without it, the snapshots are listed
    pub snapshot: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
pub enum RestoreOutput {
    Listed {
        snapshots: Vec<SnapshotOutput>,
        next: Vec<NextAction>,
    },
    Restored {
        snapshot: String,
        subtask: SubtaskId,
        workspace: WorkspaceOutput,
        next: Vec<NextAction>,
    },
}

#[derive(Serialize, JsonSchema)]
pub struct SnapshotOutput {
    pub snapshot: String,
    pub subtask: SubtaskId,
    #[serde(rename = "at")]
    pub created_at: String,
    pub reason: SnapshotReason,
    pub title: Title,
}

impl From<ListedSnapshot> for SnapshotOutput {
    fn from(snapshot: ListedSnapshot) -> Self {
        Self {
            snapshot: snapshot.name,
            subtask: snapshot.record.subtask,
            created_at: format!("{:.0}", snapshot.record.created_at),
            reason: snapshot.record.reason,
            title: snapshot.record.title,
        }
    }
}

pub fn run_restore(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<RestoreOutput> {
    let Some(selector) = &args.snapshot else {
        return Ok(build_listing(list_snapshots(context)?));
    };
    let pending = prepare_restore(context, refs, selector)?;
    context.require_confirmation(&pending.prompt)?;
    let outcome = submit_restore(context, pending)?;
    Ok(RestoreOutput::Restored {
        snapshot: outcome.snapshot_name,
        subtask: outcome.subtask_id,
        workspace: WorkspaceOutput::from_path(&outcome.worktree_path),
        next: get_next_actions(&CommandOutcome::SnapshotRestored),
    })
}

fn build_listing(snapshots: Vec<ListedSnapshot>) -> RestoreOutput {
    let latest_snapshot = snapshots.last().map(|snapshot| snapshot.name.as_str());
    let next = get_next_actions(&CommandOutcome::SnapshotsListed { latest_snapshot });
    RestoreOutput::Listed {
        snapshots: snapshots.into_iter().map(SnapshotOutput::from).collect(),
        next,
    }
}
