//! Finds the deletions that a person's `git merge` has undone.
//!
//! Once a parent is squashed or restacked, git's merge base is older than the SubTask's base. A file or a line that the
//! parent added and the SubTask deleted is then in neither that merge base nor the SubTask, so git adds it again and
//! reports no conflict.

use std::collections::BTreeSet;

use crate::git::Git;
use crate::messages::Result;
use crate::model::Oid;
use crate::model::changed_file::FileStatus;
use crate::worktree::state::Worktree;

/// Lists the paths of `tree` in which a manual merge since the last sync, local or pushed, restored deleted content.
pub fn list_revived_paths(worktree: &Worktree<'_>, tree: &Oid) -> Result<BTreeSet<String>> {
    let git = &worktree.context.git;
    // The loaded record already treats those merges as synced, so this reads the stored one.
    let stored_state = &worktree.stored_record.value.sync_state;
    let synced_heads = [&stored_state.head, stored_state.get_synced_head()];
    let mut new_heads = vec![&worktree.scan.head];
    if let Some(published) = &worktree.subtask.published
        && !synced_heads.contains(&&published.change.head)
    {
        new_heads.push(&published.change.head);
        // A restack since then has replaced the pushed commits.
        if let Some(external_head) = &published.external_head
            && git.has_commit(external_head)?
        {
            new_heads.push(external_head);
        }
    }
    new_heads.retain(|head| !synced_heads.contains(head));

    let mut paths = BTreeSet::new();
    for [ours, theirs] in git.list_merge_parents(&new_heads, &synced_heads)? {
        paths.extend(list_paths_revived_by_merge(
            git,
            &stored_state.base,
            &ours,
            &theirs,
            tree,
        )?);
    }
    Ok(paths)
}

/// Compares git's merge of `ours` and `theirs` with the merge whose ancestor is `base`.
fn list_paths_revived_by_merge(
    git: &Git,
    base: &Oid,
    ours: &Oid,
    theirs: &Oid,
    tree: &Oid,
) -> Result<Vec<String>> {
    if git.is_ancestor(base, theirs)? || !git.is_ancestor(base, ours)? {
        return Ok(Vec::new());
    }
    let Some(merge_base) = git.find_merge_base(ours, theirs)? else {
        return Ok(Vec::new());
    };
    let objects = git.get_object_database();
    let list_changed_paths = |from: &Oid, to: &Oid| -> Result<BTreeSet<String>> {
        let entries = objects.diff_trees(from, to)?;
        Ok(entries.into_iter().map(|entry| entry.file.path).collect())
    };
    let git_merge = git.merge_trees(&merge_base, ours, theirs)?;
    let mut silently_merged_paths = list_changed_paths(ours, &git_merge.tree)?;
    for conflict in &git_merge.conflicts {
        silently_merged_paths.remove(&conflict.path);
    }
    let expected_tree = git.merge_trees(base, ours, theirs)?.tree;
    let mismerged_paths = list_changed_paths(&expected_tree, &git_merge.tree)?;
    let uncorrected_paths = list_changed_paths(&expected_tree, tree)?;
    // Where `theirs` lacks the parent's edits, `expected_tree` reverts them and is no reference.
    let paths_without_parent_edits =
        list_changed_paths(theirs, &git.merge_trees(&merge_base, theirs, base)?.tree)?;
    let paths_changed_since_merge = list_changed_paths(ours, tree)?;

    let mut revived_paths = Vec::new();
    for entry in objects.diff_trees(base, ours)? {
        let path = entry.file.path;
        let is_revived = if entry.file.status == FileStatus::Deleted {
            paths_changed_since_merge.contains(&path)
        } else {
            mismerged_paths.contains(&path)
                && uncorrected_paths.contains(&path)
                && !paths_without_parent_edits.contains(&path)
        };
        if is_revived && silently_merged_paths.contains(&path) {
            revived_paths.push(path);
        }
    }
    Ok(revived_paths)
}
