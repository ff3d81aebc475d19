//! What a clone stores about its own worktrees. None of it is pushed.

use std::collections::BTreeSet;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::{Branch, Oid, SubtaskId, WorktreeId};
use super::records::Change;

/// Untracked files at the root that count as body files even if no `--body-file` has named them.
pub const DEFAULT_BODY_FILES: [&str; 3] = ["pr.md", "comment.md", "reply.md"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WorktreeRecord {
    #[serde(rename = "id")]
    pub subtask_id: SubtaskId,
    pub branch: Branch,
    pub path: Utf8PathBuf,
    /// `WORKFLOW_SLOT`: a small number that no other worktree of this clone has, for choosing ports.
    #[serde(rename = "slot")]
    pub worktree_index: u32,
    #[serde(rename = "identity")]
    pub worktree_id: WorktreeId,
    pub stage: ProvisioningStage,
    #[serde(rename = "footing")]
    pub sync_state: SyncState,
    /// Untracked files that were given to `--body-file`.
    #[serde(rename = "messages")]
    pub body_files: BTreeSet<String>,
    pub conflict: Option<PendingConflict>,
    pub journal: Option<CheckoutJournal>,
    /// A tree that `start --carry` or `admin discard` saved in a snapshot. A worktree with this tree may be removed.
    #[serde(rename = "expendable")]
    pub backed_up_tree: Option<Oid>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub uncommitted_change: Option<UncommittedChange>,
}

/// The published change while its move to a new base is unpublished. HEAD is that base, so `git reset --hard` and
/// `git stash` remove the published edits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct UncommittedChange {
    /// A commit whose tree is the worktree's files as a sync last wrote or accepted them.
    pub files: Oid,
    /// The paths of `files` that have published edits.
    pub paths: BTreeSet<String>,
}

/// A file that has the skip-worktree or assume-unchanged flag in the index.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HiddenFileRecord {
    pub path: String,
    pub is_assume_unchanged: bool,
    pub is_skip_worktree: bool,
}

impl WorktreeRecord {
    pub fn is_body_file(&self, path: &str) -> bool {
        DEFAULT_BODY_FILES.contains(&path) || self.body_files.contains(path)
    }

    /// The commits that must survive garbage collection while this record names them.
    pub fn list_referenced_commits(&self) -> Vec<&Oid> {
        let mut commits = self.sync_state.list_referenced_commits();
        if let Some(conflict) = &self.conflict {
            commits.extend(conflict.previous_sync_state.list_referenced_commits());
            commits.push(&conflict.previous_files);
        }
        commits.extend(self.uncommitted_change.iter().map(|change| &change.files));
        if let Some(journal) = &self.journal {
            commits.extend([&journal.from, &journal.to]);
        }
        commits
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ProvisioningStage {
    /// Until the checkout ends every file appears deleted, so the worktree must not be scanned.
    Checkout,
    Setup,
    Ready,
}

/// The commits that a worktree's files were last synchronized with.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SyncState {
    /// The trunk or parent commit that the files contain. It differs from `synced_change.base` while the move to a
    /// new base is unpublished.
    pub base: Oid,
    /// `base` holds the files of an unpublished parent, and must never be pushed.
    #[serde(rename = "private_base")]
    pub is_base_unpublished: bool,
    /// The published change that the files contain.
    #[serde(rename = "absorbed")]
    pub synced_change: Option<Change>,
    /// Where `workflow` last left the branch. Any other `HEAD` means that a person ran git in the worktree.
    pub head: Oid,
    /// The last commit published from this worktree that this record accounts for.
    #[serde(rename = "own_publish")]
    pub last_published_head: Option<Oid>,
    /// A change of parent that the shared record does not have yet.
    pub pending_parent: Option<PendingParent>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingParent {
    /// `None` is trunk.
    pub parent: Option<SubtaskId>,
}

/// A commit that a worktree can be based on.
#[derive(Clone, Debug, PartialEq)]
pub struct BaseCommit {
    pub oid: Oid,
    /// It holds the files of an unpublished parent, and must never be pushed.
    pub is_unpublished: bool,
}

impl BaseCommit {
    pub fn from_public_commit(oid: Oid) -> Self {
        Self {
            oid,
            is_unpublished: false,
        }
    }
}

impl SyncState {
    pub fn new(base: BaseCommit, synced_change: Option<Change>) -> Self {
        let head = synced_change
            .as_ref()
            .map_or(&base.oid, |change| &change.head)
            .clone();
        Self {
            base: base.oid,
            is_base_unpublished: base.is_unpublished,
            synced_change,
            head,
            last_published_head: None,
            pending_parent: None,
        }
    }

    /// Whether the files are on a different base than the published change that they contain.
    pub fn has_base_changed(&self) -> bool {
        self.synced_change
            .as_ref()
            .is_some_and(|change| change.base != self.base)
    }

    /// The head of `synced_change`, or `base` if nothing is published.
    pub fn get_synced_head(&self) -> &Oid {
        self.synced_change
            .as_ref()
            .map_or(&self.base, |change| &change.head)
    }

    /// Whether `commit` is neither `base` nor the synced head, so that only a person can have made it.
    pub fn is_manual_commit(&self, commit: &Oid) -> bool {
        *commit != self.base && commit != self.get_synced_head()
    }

    pub fn get_pending_parent_id(&self) -> Option<&SubtaskId> {
        self.pending_parent.as_ref()?.parent.as_ref()
    }

    fn list_referenced_commits(&self) -> Vec<&Oid> {
        let mut commits = vec![&self.base, &self.head];
        if let Some(change) = &self.synced_change {
            commits.push(&change.head);
        }
        commits
    }
}

/// A sync that waits for conflicts to be resolved, and the state that `sync --abort` restores.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PendingConflict {
    pub paths: Vec<ConflictedPath>,
    /// A commit whose tree is the worktree's files before the sync.
    #[serde(rename = "files")]
    pub previous_files: Oid,
    #[serde(rename = "footing")]
    pub previous_sync_state: SyncState,
    /// Local files that were ignored until this sync. They are not in `previous_files`, but an abort must keep them.
    #[serde(rename = "exposed", default, skip_serializing_if = "Vec::is_empty")]
    pub unignored_paths: Vec<String>,
    /// The paths without a conflict that differed from HEAD after the sync. `git reset --hard` drops their edits.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub merged_paths: BTreeSet<String>,
    /// The paths that have been removed from `paths`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub resolved_paths: Vec<String>,
    /// The paths that had lost all their edits when `--resolved` named them.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub confirmed_drops: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ConflictedPath {
    pub path: String,
    pub kind: ConflictKind,
    /// If true, removing the markers resolves the path. If false, `sync --resolved PATH` does.
    #[serde(rename = "markers")]
    pub has_markers: bool,
    /// The path of a copy of the other side's version, where the worktree cannot show it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub incoming: Option<String>,
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ConflictKind {
    Content,
    #[serde(rename = "add/add")]
    #[strum(serialize = "add/add")]
    AddAdd,
    Binary,
    #[serde(rename = "modify/delete")]
    #[strum(serialize = "modify/delete")]
    ModifyDelete,
    Rename,
    #[serde(rename = "file/directory")]
    #[strum(serialize = "file/directory")]
    FileDirectory,
}

/// Written before files are overwritten and cleared afterwards, so that an interrupted checkout can be completed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckoutJournal {
    pub from: Oid,
    pub to: Oid,
    /// The files of `to` that the index must not have at the end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untracked_paths: Vec<String>,
    /// The flags that the index gets at the end. The index on disk lacks those of renamed and transferred files.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub hidden_files: Vec<HiddenFileRecord>,
}
