//! `review show`: reads a review's body, CI, approval, threads and diff.

use schemars::JsonSchema;
use serde::Serialize;

use super::error::ReviewError;
use crate::context::Context;
use crate::git::diff::PatchText;
use crate::messages::Result;
use crate::model::output::{DependencyOutput, ReviewOutput, is_false};
use crate::model::records::Change;
use crate::model::subtask_state::{Approval, LifecycleState, SubtaskState};
use crate::model::thread::Thread;
use crate::model::{NextAction, Oid, Revision, Risk, SubtaskId, text};
use crate::query::remote_state::{FetchOptions, SubtaskSelection};
use crate::query::subtask_state::{compute_risk, load_subtask_state, require_current_revision};
use crate::rules::blockers::Blocker;
use crate::rules::next::{CommandOutcome, SubtaskFacts, get_next_actions};
use crate::rules::{self, body};
use crate::services::status::{CiReport, build_ci_report, load_worktree_presence};
use crate::store::RefSnapshot;
use crate::worktree::scan::{ScanCacheMode, fetch_and_scan};

pub struct ShowOptions {
    /// `None` is the current worktree's SubTask.
    pub subtask_id: Option<SubtaskId>,
    pub include_diff: bool,
    /// Include the diff from this revision, whatever `include_diff` is.
    pub since_revision: Option<Revision>,
    pub thread_filter: ThreadFilter,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ThreadFilter {
    Open,
    All,
    None,
}

impl ThreadFilter {
    fn is_match(self, thread: &Thread) -> bool {
        match self {
            Self::Open => !thread.is_resolved,
            Self::All => true,
            Self::None => false,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct ShowOutput {
    pub subtask: SubtaskId,
    pub title: String,
    pub state: LifecycleState,
    pub review: ReviewOutput,
    pub revision: Revision,
    pub risk: Risk,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependency: Option<DependencyOutput>,
    pub ci: CiReport,
    pub approval: Approval,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changes_requested_by: Vec<String>,
    pub body: String,
    pub threads: Vec<Thread>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub since: Option<RevisionDiffOutput>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub diff: Option<String>,
    #[serde(skip_serializing_if = "is_false")]
    pub diff_truncated: bool,
    pub blocked_by: Vec<Blocker>,
    pub next: Vec<NextAction>,
}

#[derive(Serialize, JsonSchema)]
pub struct RevisionDiffOutput {
    pub revision: Revision,
    pub body_changed: bool,
}

pub fn show_review(
    context: &Context,
    refs: &RefSnapshot,
    options: &ShowOptions,
) -> Result<ShowOutput> {
    let subtask_id = context.resolve_subtask(refs, options.subtask_id.as_ref())?;
    let fetch_options = FetchOptions {
        include_finished: true,
        ..FetchOptions::new(SubtaskSelection::One(subtask_id.clone()))
    };
    let (remote, scans) = fetch_and_scan(context, refs, &fetch_options, ScanCacheMode::ReadWrite)?;
    let subtask = load_subtask_state(context, &remote, &subtask_id)?;
    let pull_request = remote.require_pull_request(&subtask.record)?;
    let (patch, since) = read_requested_diff(context, &remote.refs, &subtask, options)?;
    let presence = load_worktree_presence(context, &remote, &scans, &subtask)?;
    let next = get_next_actions(&CommandOutcome::ReviewShown {
        subtask: SubtaskFacts {
            state: &subtask,
            worktree: &presence,
        },
        has_worktree_record: remote.refs.find_worktree_record(&subtask_id).is_some(),
        is_pull_request_open: pull_request.is_open(),
    });
    Ok(ShowOutput {
        subtask: subtask_id,
        title: text::escape_control_characters(&pull_request.title),
        state: rules::state::get_lifecycle_state(&subtask),
        review: ReviewOutput::from_pull_request(pull_request),
        revision: require_current_revision(&subtask)?.clone(),
        risk: compute_risk(context, &remote, &subtask)?,
        dependency: DependencyOutput::from_parent(&subtask.parent),
        ci: build_ci_report(context, &subtask.ci),
        approval: subtask.approval.clone(),
        changes_requested_by: subtask.changes_requested_by.clone(),
        body: text::escape_control_characters(&body::strip_generated_block(&pull_request.body)),
        threads: subtask
            .threads
            .iter()
            .filter(|thread| options.thread_filter.is_match(thread))
            .cloned()
            .collect(),
        since,
        diff_truncated: patch.as_ref().is_some_and(|patch| patch.is_truncated),
        diff: patch.map(|patch| patch.text),
        blocked_by: rules::blockers::list_merge_blockers(&subtask),
        next,
    })
}

fn read_requested_diff(
    context: &Context,
    refs: &RefSnapshot,
    subtask: &SubtaskState,
    options: &ShowOptions,
) -> Result<(Option<PatchText>, Option<RevisionDiffOutput>)> {
    if !options.include_diff && options.since_revision.is_none() {
        return Ok((None, None));
    }
    let change = load_reviewed_change(context, subtask)?;
    let objects = context.git.get_object_database();
    let Some(since_revision) = &options.since_revision else {
        return Ok((Some(objects.read_patch(&change.base, &change.head)?), None));
    };
    let (earlier_tree, since) = replay_revision(context, refs, subtask, &change, since_revision)?;
    Ok((
        Some(objects.read_patch(&earlier_tree, &change.head)?),
        Some(since),
    ))
}

/// After the merge, the change is its commit on trunk.
fn load_reviewed_change(context: &Context, subtask: &SubtaskState) -> Result<Change> {
    if let Some(merge_commit) = subtask.record.get_merge_commit()
        && let Some(base) = context.git.resolve_revision(&format!("{merge_commit}^"))?
    {
        return Ok(Change {
            base,
            head: merge_commit.clone(),
        });
    }
    match subtask.get_published_change() {
        Some(change) if context.store.refs.fetch_commit(&change.head)? => Ok(change.clone()),
        _ => Err(ReviewError::ChangeNotOnRemote.into()),
    }
}

/// The tree of `revision` on the base of `current_change`. If that conflicts, the tree has markers, so the diff shows
/// the resolution.
fn replay_revision(
    context: &Context,
    refs: &RefSnapshot,
    subtask: &SubtaskState,
    current_change: &Change,
    revision: &Revision,
) -> Result<(Oid, RevisionDiffOutput)> {
    if subtask.revision.as_ref() == Some(revision) {
        return Ok((
            current_change.head.clone(),
            RevisionDiffOutput {
                revision: revision.clone(),
                body_changed: false,
            },
        ));
    }
    // External changes between two publishes are not recorded, so `rv-3.HASH` selects `rv-3`.
    let earlier = match subtask
        .record
        .revisions
        .iter()
        .find(|earlier| earlier.number == revision.get_number())
    {
        Some(earlier) if context.store.refs.fetch_commit(&earlier.change.head)? => earlier,
        _ => {
            return Err(ReviewError::RevisionNotFound {
                subtask_id: subtask.record.id.clone(),
                revision: revision.clone(),
                subtask_argument: context.get_subtask_argument(refs, &subtask.record.id),
            }
            .into());
        }
    };
    let tree = context
        .git
        .merge_trees(
            &earlier.change.base,
            &earlier.change.head,
            &current_change.base,
        )?
        .tree;
    let body_changed = subtask.pull_request.as_ref().is_some_and(|pull_request| {
        body::compute_body_digest(&pull_request.body) != earlier.body_digest
    });
    Ok((
        tree,
        RevisionDiffOutput {
            revision: Revision::new(earlier.number, None),
            body_changed,
        },
    ))
}
