//! Detects that a worktree or its repository was moved, and restores the links between them.

use camino::{Utf8Path, Utf8PathBuf};

use super::file_system::is_nonempty_directory;
use crate::context::Context;
use crate::git::Git;
use crate::git::worktree::read_registered_path;
use crate::messages::Result;
use crate::model::SubtaskId;
use crate::model::worktree_record::{ProvisioningStage, WorktreeRecord};
use crate::store::RefSnapshot;

#[derive(Debug, PartialEq)]
pub enum WorktreeHealth {
    Healthy,
    /// Its checkout or set-up did not finish.
    Incomplete,
    /// Its files are at `path`, but the record or the links to and from `registration` (its
    /// directory under `.git/worktrees`) say otherwise.
    Unlinked {
        path: Utf8PathBuf,
        registration: Utf8PathBuf,
    },
    /// Its directory exists, but is not a worktree of this repository and cannot be linked to it.
    Foreign,
    Missing,
}

pub fn inspect_worktree(
    context: &Context,
    refs: &RefSnapshot,
    record: &WorktreeRecord,
) -> WorktreeHealth {
    if record.stage == ProvisioningStage::Checkout {
        return WorktreeHealth::Incomplete;
    }
    let git = &context.git;
    let registration_by_path = git.find_registration_by_path(&record.path);
    if let Some(registration) = &registration_by_path
        && let Ok(git_directory) = git.get_checkout(&record.path).get_git_directory()
        && resolves_to(&git_directory, registration)
    {
        if record.stage == ProvisioningStage::Ready {
            return WorktreeHealth::Healthy;
        }
        return WorktreeHealth::Incomplete;
    }
    let registration =
        registration_by_path.or_else(|| git.find_registration_by_branch(&record.branch));
    if let Some(registration) = registration
        && let Some(path) = find_worktree_directory(context, refs, record, &registration)
    {
        return WorktreeHealth::Unlinked { path, registration };
    }
    if record.path.exists() {
        WorktreeHealth::Foreign
    } else {
        WorktreeHealth::Missing
    }
}

fn resolves_to(path: &Utf8Path, canonical_path: &Utf8Path) -> bool {
    path.canonicalize_utf8()
        .is_ok_and(|resolved_path| resolved_path == canonical_path)
}

fn find_worktree_directory(
    context: &Context,
    refs: &RefSnapshot,
    record: &WorktreeRecord,
    registration: &Utf8Path,
) -> Option<Utf8PathBuf> {
    let path = list_candidate_paths(context, refs, record, registration)
        .into_iter()
        .find(|path| belongs_to_registration(&context.git, path, record, registration))?;
    path.canonicalize_utf8().ok()
}

fn belongs_to_registration(
    git: &Git,
    path: &Utf8Path,
    record: &WorktreeRecord,
    registration: &Utf8Path,
) -> bool {
    match git.get_checkout(path).get_git_directory() {
        // A directory that links to another repository, such as the original of a copied clone,
        // belongs to that repository.
        Ok(git_directory) if git_directory.exists() => resolves_to(&git_directory, registration),
        Ok(git_directory) => git_directory.file_name() == registration.file_name(),
        Err(_) => path == record.path && is_nonempty_directory(path),
    }
}

/// Lists the paths that the worktree may have moved to, the most likely first.
fn list_candidate_paths(
    context: &Context,
    refs: &RefSnapshot,
    record: &WorktreeRecord,
    registration: &Utf8Path,
) -> Vec<Utf8PathBuf> {
    let mut worktree_roots = vec![context.store.worktree_root.get_path(refs.get_policy())];
    if let Some(main_checkout) = &context.store.main_checkout {
        let root_name = record
            .path
            .parent()
            .and_then(Utf8Path::file_name)
            .unwrap_or_default();
        worktree_roots.push(main_checkout.join(root_name));
        worktree_roots.push(main_checkout.with_file_name(root_name));
    }
    let mut paths = vec![record.path.clone()];
    if let Some(registered_path) = read_registered_path(registration) {
        paths.push(registered_path);
    }
    for worktree_root in worktree_roots {
        paths.push(worktree_root.join(record.subtask_id.as_str()));
    }
    if let Some(current_checkout) = &context.current_checkout {
        paths.push(current_checkout.clone());
    }
    paths
}

/// Locks the SubTask and, if its worktree is still unlinked, repairs the links and the record. The
/// only file of the worktree that it writes is `.git`. Returns the refs afterwards.
pub fn relink_worktree(context: &Context, subtask_id: &SubtaskId) -> Result<RefSnapshot> {
    let subtask_lock = context.store.locks.lock_subtask(subtask_id)?;
    let refs = context.read_refs()?;
    let Some(stored_record) = refs.find_stored_worktree_record(subtask_id) else {
        return Ok(refs);
    };
    let condition = inspect_worktree(context, &refs, &stored_record.value);
    let WorktreeHealth::Unlinked { path, registration } = condition else {
        return Ok(refs);
    };
    let repository_lock = context.store.locks.lock_repository()?;
    context.git.link_worktree(&path, &registration)?;
    drop(repository_lock);
    let record = WorktreeRecord {
        path,
        ..stored_record.value.clone()
    };
    context
        .store
        .worktree_records
        .save_record(&subtask_lock, record, &stored_record.oid)?;
    context.read_refs()
}
