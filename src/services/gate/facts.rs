//! What a person decides on: the facts of one revision, and its diffs.

use super::review_view::ReviewView;
use crate::context::Context;
use crate::git::diff::{FileLineCounts, PatchText};
use crate::messages::Result;
use crate::model::records::Change;
use crate::model::subtask_state::CiSummary;
use crate::model::thread::Thread;
use crate::model::{Oid, Revision, Risk, SubtaskId, Title};
use crate::query::parent::get_parent_tip;
use crate::query::subtask_state::compute_risk;
use crate::rules::approval::{EarlierApproval, find_earlier_approval};
use crate::rules::body::{get_current_title, strip_generated_block};

/// Its texts come from GitHub, and are not escaped.
pub struct ReviewFacts {
    pub subtask_id: SubtaskId,
    pub title: Title,
    /// A decision that names it as `expected_revision` applies to exactly these facts.
    pub revision: Revision,
    pub body: String,
    pub change: Change,
    pub files: Vec<FileLineCounts>,
    pub risk: Risk,
    pub ci: CiSummary,
    pub is_draft: bool,
    /// The change cannot be restacked onto the tip of its base without an edit.
    pub has_conflict: bool,
    pub open_threads: Vec<Thread>,
    pub changes_requested_by: Vec<String>,
    pub labels: Vec<String>,
    pub earlier_approval: Option<EarlierApproval>,
    /// The change of `earlier_approval` on the base of `change`, with markers where that conflicts. `None` if that
    /// change is unknown.
    approved_tree: Option<Oid>,
}

impl ReviewFacts {
    /// `None` if nothing is published.
    pub fn load_facts(context: &Context, view: &ReviewView) -> Result<Option<Self>> {
        let ReviewView {
            remote, subtask, ..
        } = view;
        let pull_request = view.require_pull_request()?;
        let Some(change) = subtask.get_published_change() else {
            return Ok(None);
        };
        let git = &context.git;
        // GitHub's `mergeable` lags behind trunk, so the merge is tried here.
        let has_conflict = match get_parent_tip(remote, &subtask.parent) {
            Some(tip) if !subtask.is_up_to_date => git.replay_change(change, tip)?.is_none(),
            _ => false,
        };
        let earlier_approval = find_earlier_approval(remote.refs.get_policy(), subtask);
        let approved_change = earlier_approval.as_ref().and_then(|it| it.change.as_ref());
        let approved_tree = match approved_change {
            Some(Change { base, head })
                if context.store.refs.fetch_commit(head)? && git.has_commit(base)? =>
            {
                Some(git.merge_trees(base, head, &change.base)?.tree)
            }
            _ => None,
        };
        let open_threads = subtask.threads.iter().filter(|thread| !thread.is_resolved);
        Ok(Some(Self {
            subtask_id: subtask.record.id.clone(),
            title: get_current_title(subtask),
            revision: view.revision.clone(),
            body: strip_generated_block(&pull_request.body),
            change: change.clone(),
            files: git
                .get_object_database()
                .count_changed_lines(&change.base, &change.head)?,
            risk: compute_risk(context, remote, subtask)?,
            ci: subtask.ci.clone(),
            is_draft: !subtask.is_ready,
            has_conflict: has_conflict || subtask.has_base_conflict,
            open_threads: open_threads.cloned().collect(),
            changes_requested_by: subtask.changes_requested_by.clone(),
            labels: pull_request
                .labels
                .iter()
                .map(|label| label.name.clone())
                .collect(),
            earlier_approval,
            approved_tree,
        }))
    }

    pub fn read_diff(&self, context: &Context) -> Result<PatchText> {
        let objects = context.git.get_object_database();
        objects.read_patch(&self.change.base, &self.change.head)
    }

    /// What changed since `earlier_approval`, without what came from the base. `None` if that is unknown.
    pub fn read_diff_since_approval(&self, context: &Context) -> Result<Option<PatchText>> {
        let objects = context.git.get_object_database();
        self.approved_tree
            .as_ref()
            .map(|tree| objects.read_patch(tree, &self.change.head))
            .transpose()
    }
}
