//! Tracks the published edits while only the worktree's files have them on the new base: from a sync that could not
//! restack the published change, until the next publish.

use std::collections::BTreeSet;

use super::scan::{ObjectStorage, WorktreeScan};
use crate::git::Git;
use crate::git::diff::ObjectDatabase;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::worktree_record::{SyncState, UncommittedChange, WorktreeRecord};

/// `tree` is the worktree's files. Returns `None` unless `sync_state` has an unpublished move to a new base.
pub fn build_uncommitted_change(
    git: &Git,
    sync_state: &SyncState,
    tree: &Oid,
) -> Result<Option<UncommittedChange>> {
    let synced_change = sync_state.synced_change.as_ref();
    let Some(change) = synced_change.filter(|_| sync_state.has_base_changed()) else {
        return Ok(None);
    };
    let objects = git.get_object_database();
    let base = &sync_state.base;
    let mut published_paths = list_changed_paths(objects, &change.base, &change.head)?;
    // The merge follows a file that the new base has renamed.
    let replayed_tree = git.merge_trees(&change.base, &change.head, base)?.tree;
    published_paths.extend(list_changed_paths(objects, base, &replayed_tree)?);
    Ok(Some(UncommittedChange {
        files: git.write_metadata_commit(tree, vec![base], "files".into())?,
        paths: &published_paths & &list_changed_paths(objects, base, tree)?,
    }))
}

/// Lists the paths of the record's `uncommitted_change` whose files now equal the base.
pub fn list_dropped_published_paths(
    record: &WorktreeRecord,
    scan: &WorktreeScan<'_>,
) -> Result<BTreeSet<String>> {
    let change = record.uncommitted_change.as_ref();
    let Some(change) = change.filter(|_| record.sync_state.has_base_changed()) else {
        return Ok(BTreeSet::new());
    };
    let staged = scan.stage_files(ObjectStorage::Temporary)?;
    let objects = staged.index.get_object_database();
    Ok(&change.paths - &list_changed_paths(objects, &record.sync_state.base, &staged.tree)?)
}

pub fn list_changed_paths(
    objects: ObjectDatabase<'_>,
    from: &Oid,
    to: &Oid,
) -> Result<BTreeSet<String>> {
    let entries = objects.diff_trees(from, to)?;
    Ok(entries.into_iter().map(|entry| entry.file.path).collect())
}
