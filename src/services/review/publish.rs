//! The steps that `review open` and `review update` share: stage the worktree's files, commit exactly the tree that
//! passed `check`, push it with the record of a new revision, and record the result in the worktree.

use super::error::ReviewError;
use crate::context::Context;
use crate::git::commits::Author;
use crate::git::index::ObjectStorage;
use crate::messages::{self, Error, Result};
use crate::model::attempt::Attempt;
use crate::model::audit_event::{AuditEvent, AuditEventKind};
use crate::model::changed_file::ChangedFile;
use crate::model::records::{Change, PublishRecord, PublishedChange, RevisionRecord, Subtask};
use crate::model::snapshot::SnapshotReason;
use crate::model::worktree_record::{BaseCommit, SyncState};
use crate::model::{Digest, ErrorCode, Oid, Revision, Risk, limits, text};
use crate::runner::redaction::contains_credential;
use crate::services::check::{
    RemoteRestack, list_changed_files, require_no_bulk_files, require_passing_check,
    require_publishable_base,
};
use crate::services::restack::{
    add_subtask_update, build_restacked_record, format_commit_message, retarget_pull_request,
};
use crate::store::{RefSnapshot, SubtaskLock, Transaction};
use crate::worktree::body_file::{Body, exclude_body_file};
use crate::worktree::overlay::run_at_commit;
use crate::worktree::scan::StagedTree;
use crate::worktree::state::Worktree;
use crate::worktree::update::{CheckoutPlan, CheckoutTarget};

const COMMIT_HOOKS: [&str; 3] = ["pre-commit", "prepare-commit-msg", "commit-msg"];

/// The worktree's files as a git tree. Edits made after staging cannot enter the commit.
pub struct StagedChange<'a> {
    staged: StagedTree<'a>,
    pub files: Vec<ChangedFile>,
    /// It differs from the published change that the worktree last synced with.
    pub needs_commit: bool,
}

pub struct NewCommit {
    /// The commit whose tree is exactly the one that passed `check`.
    checked_change: Change,
    /// What is pushed: `checked_change`, or its edits on top of a restack that the remote branch has had since.
    pushed_change: Change,
}

/// What a revision has besides its commit.
pub struct RevisionMetadata {
    pub risk: Risk,
    pub body_digest: Digest,
    /// The value of `--revision`, and the digest of the body at that time.
    pub replaced: Option<(Revision, Digest)>,
}

pub struct PushedRevision {
    pub record: Subtask,
    pub refs: RefSnapshot,
}

/// Fails with `EMPTY_CHANGE` if no file differs from the base.
pub fn stage_change<'a>(worktree: &Worktree<'a>) -> Result<StagedChange<'a>> {
    require_no_bulk_files(worktree)?;
    let staged = worktree.scan.stage_files(ObjectStorage::Repository)?;
    let files = list_changed_files(worktree, &staged)?;
    if files.is_empty() {
        return Err(build_empty_change_error(worktree));
    }
    let needs_commit = match &worktree.get_sync_state().synced_change {
        Some(synced_change) => {
            worktree.has_base_changed()
                || worktree.context.git.get_tree(&synced_change.head)? != staged.tree
        }
        None => true,
    };
    Ok(StagedChange {
        staged,
        files,
        needs_commit,
    })
}

fn build_empty_change_error(worktree: &Worktree<'_>) -> Error {
    worktree.context.warn_of_main_checkout_changes();
    ReviewError::EmptyChange {
        worktree_path: worktree.get_path().to_owned(),
    }
    .into()
}

/// Verifies the preconditions, runs the commit hooks and creates the commit. Nothing is pushed.
pub fn commit_change(worktree: &Worktree<'_>, change: &StagedChange<'_>) -> Result<NewCommit> {
    let git = &worktree.context.git;
    let remote_restack = require_publishable_base(worktree)?;
    require_passing_check(worktree, &change.files)?;

    let ancestry = select_ancestry(worktree)?;
    let message = format_commit_message(
        worktree.remote.refs.get_policy(),
        &worktree.subtask.record,
        &ancestry.co_authors,
    );
    let message = run_commit_hooks(worktree, &change.staged, message)?;
    let checked_change = Change {
        base: worktree.get_sync_state().base.clone(),
        head: git.create_commit(&change.staged.tree, &ancestry.parents, &message, None)?,
    };
    let Some(RemoteRestack {
        synced_change,
        remote_change,
    }) = remote_restack
    else {
        return Ok(NewCommit {
            pushed_change: checked_change.clone(),
            checked_change,
        });
    };
    let merge = git.merge_trees(
        &synced_change.head,
        &checked_change.head,
        &remote_change.head,
    )?;
    let merged_tree = merge
        .into_clean_tree()
        .ok_or(ReviewError::EditsConflictWithRestack)?;
    let pushed_change = Change {
        base: remote_change.base.clone(),
        head: git.create_commit(&merged_tree, &[&remote_change.head], &message, None)?,
    };
    Ok(NewCommit {
        checked_change,
        pushed_change,
    })
}

struct CommitAncestry<'a> {
    parents: Vec<&'a Oid>,
    /// The authors, other than the committer, of the commits that the new commit replaces.
    co_authors: Vec<Author>,
}

fn select_ancestry<'a>(worktree: &'a Worktree<'_>) -> Result<CommitAncestry<'a>> {
    let git = &worktree.context.git;
    let sync_state = worktree.get_sync_state();
    let mut replaced_changes = Vec::new();
    if worktree.has_manual_commits() {
        replaced_changes.push(Change {
            base: sync_state.base.clone(),
            head: worktree.scan.head.clone(),
        });
    }
    let parents = match &sync_state.synced_change {
        None => vec![&sync_state.base],
        Some(synced_change) if !sync_state.has_base_changed() => vec![&synced_change.head],
        // A person merged the new base with git, so the branch need not be rewritten.
        Some(synced_change)
            if sync_state.pending_parent.is_none()
                && git.is_ancestor(&synced_change.head, &worktree.scan.head)? =>
        {
            vec![&synced_change.head, &sync_state.base]
        }
        Some(synced_change) => {
            replaced_changes.push(synced_change.clone());
            vec![&sync_state.base]
        }
    };
    let own_email = std::env::var("GIT_AUTHOR_EMAIL")
        .ok()
        .or_else(|| git.config.get_value("user.email").map(Into::into));
    let mut co_authors = Vec::new();
    for replaced_change in &replaced_changes {
        for author in git.list_authors(replaced_change)? {
            if Some(&author.email) != own_email.as_ref() && !co_authors.contains(&author) {
                co_authors.push(author);
            }
        }
    }
    Ok(CommitAncestry {
        parents,
        co_authors,
    })
}

/// Returns `message` as the hooks left it. Fails if a hook changed a file, because that file has not passed `check`.
fn run_commit_hooks(
    worktree: &Worktree<'_>,
    staged: &StagedTree<'_>,
    message: String,
) -> Result<String> {
    let checkout = worktree.scan.checkout;
    if let Some(hooks_directory) = checkout.find_missing_hooks_directory() {
        worktree
            .context
            .add_warning(messages::review::format_hooks_directory_missing(
                hooks_directory,
            ));
    }
    if !COMMIT_HOOKS.iter().any(|hook| checkout.has_hook(hook)) {
        return Ok(message);
    }
    let check_cache = &worktree.context.store.check_cache;
    // `git commit` would have committed what `pre-commit` wrote. Another run may write a new timestamp, indefinitely.
    let is_hook_output = check_cache
        .read_hook_output_tree(worktree.get_subtask_id())
        .as_ref()
        == Some(&staged.tree);
    if !is_hook_output {
        staged.index.run_pre_commit_hook()?;
    }
    let edited_message = staged.index.run_message_hooks(&message)?;
    if edited_message != message && contains_credential(&edited_message) {
        return Err(ReviewError::HookAddedCredential.into());
    }
    // A hook that runs `git add --all` stages the body files too, which is not a change to the code.
    staged
        .index
        .remove_paths(worktree.scan.body_files.iter().map(|entry| &entry.path))?;
    let files_tree = worktree.rescan()?.compute_tree()?;
    let index_tree = staged.index.write_tree()?;
    if index_tree == staged.tree && files_tree == staged.tree {
        return Ok(edited_message);
    }
    if is_hook_output || files_tree == staged.tree {
        return Err(ReviewError::HookOutputUnstable.into());
    }
    if index_tree == staged.tree || index_tree == files_tree {
        check_cache.write_hook_output_tree(worktree.get_subtask_id(), &files_tree)?;
    }
    Err(ReviewError::HookChangedFiles.into())
}

/// Pushes the record of a new revision and, if there is a `commit`, the branch, in one atomic push.
pub fn push_revision(
    worktree: &Worktree<'_>,
    commit: Option<&NewCommit>,
    metadata: RevisionMetadata,
) -> Result<Attempt<PushedRevision>> {
    let Worktree {
        context,
        remote,
        subtask,
        ..
    } = worktree;
    let change = match commit {
        Some(commit) => &commit.pushed_change,
        None => subtask
            .get_published_change()
            .ok_or_else(|| build_empty_change_error(worktree))?,
    };
    let has_new_parent = commit.is_some() && worktree.get_sync_state().pending_parent.is_some();
    let mut record = if has_new_parent {
        build_restacked_record(context, remote, subtask, Some(change), &worktree.parent)?
    } else {
        subtask.record.clone()
    };
    record.published = Some(PublishedChange {
        change: change.clone(),
        external_head: None,
    });
    record.risk = metadata.risk;
    record.last_publish = Some(PublishRecord {
        worktree_id: worktree.record.worktree_id.clone(),
        checked_change: get_checked_change(worktree, commit)
            .unwrap_or(change)
            .clone(),
        replaced: metadata.replaced,
    });
    let revision = append_revision(&mut record, change, metadata.body_digest);
    if has_new_parent {
        retarget_pull_request(context, remote, subtask, &record, &worktree.parent)?;
    }

    let mut transaction = remote.refs.start_transaction();
    add_subtask_update(&mut transaction, &subtask.record, &record);
    let attempt = match commit {
        Some(commit) => {
            record_check_event(worktree, commit, &revision)?;
            push_with_hook(worktree, transaction, &commit.pushed_change.head)?
        }
        None => context.commit_transaction(transaction)?,
    };
    Ok(attempt.map(|refs| PushedRevision { record, refs }))
}

/// A `pre-push` hook, like most hook managers, may read `HEAD` instead of its input. So `HEAD` is `pushed_commit` while
/// it runs.
fn push_with_hook(
    worktree: &Worktree<'_>,
    transaction: Transaction<'_>,
    pushed_commit: &Oid,
) -> Result<Attempt<RefSnapshot>> {
    let Worktree {
        context,
        scan,
        record,
        ..
    } = worktree;
    let push = || context.commit_transaction_with_hooks(transaction, scan.checkout);
    if !scan.checkout.has_hook("pre-push") {
        return push();
    }
    run_at_commit(context, record, &scan.head, pushed_commit, push)
}

fn get_checked_change<'a>(
    worktree: &'a Worktree<'_>,
    commit: Option<&'a NewCommit>,
) -> Option<&'a Change> {
    match commit {
        Some(commit) => Some(&commit.checked_change),
        None => worktree.get_sync_state().synced_change.as_ref(),
    }
}

fn append_revision(record: &mut Subtask, change: &Change, body_digest: Digest) -> Revision {
    // A `review open` that was interrupted before it recorded the pull request has left a revision that nobody saw.
    if record.pull_request.is_none() {
        record.revisions.clear();
    }
    let number = record.revisions.last().map_or(1, |last| last.number + 1);
    record.revisions.push(RevisionRecord {
        number,
        change: change.clone(),
        body_digest,
    });
    let excess_count = record.revisions.len().saturating_sub(limits::MAX_REVISIONS);
    record.revisions.drain(..excess_count);
    Revision::new(number, None)
}

fn record_check_event(
    worktree: &Worktree<'_>,
    commit: &NewCommit,
    revision: &Revision,
) -> Result<()> {
    let context = worktree.context;
    let check_names = text::join_with_commas(
        worktree
            .remote
            .refs
            .get_policy()
            .checks
            .iter()
            .map(|check| &check.name),
    );
    let tree = context.git.get_tree(&commit.checked_change.head)?;
    let detail = format!(
        "{revision}: tree {tree} passed the guards and the checks that apply [{check_names}]"
    );
    let event = AuditEvent::new(
        AuditEventKind::Checked,
        &commit.pushed_change.head,
        worktree.get_subtask_id(),
        detail,
    );
    context.store.notes.append_event(&event)
}

/// Moves the worktree's branch to the published commit and updates its record. No file is changed. Returns the refs
/// afterwards, which are `current_refs` if nothing had to change.
pub fn record_published_change<'a>(
    worktree: &Worktree<'a>,
    lock: &SubtaskLock,
    current_refs: &RefSnapshot,
    change: StagedChange<'a>,
    commit: Option<&NewCommit>,
) -> Result<Attempt<RefSnapshot>> {
    let previous_state = worktree.get_sync_state();
    let checked_change = get_checked_change(worktree, commit);
    let base = checked_change.map_or(&previous_state.base, |change| &change.base);
    let mut sync_state = SyncState::new(
        BaseCommit::from_public_commit(base.clone()),
        checked_change.cloned(),
    );
    sync_state.last_published_head = match commit {
        Some(commit) => Some(commit.checked_change.head.clone()),
        None => previous_state.last_published_head.clone(),
    };
    let stored_record = &worktree.stored_record.value;
    let is_recorded = sync_state == stored_record.sync_state
        && worktree.record.body_files == stored_record.body_files;
    if is_recorded && !worktree.has_unpublished_changes()? {
        return Ok(Attempt::Done(current_refs.clone()));
    }
    let target = CheckoutTarget {
        tree: change.staged.tree.clone(),
        sync_state,
        conflicts: Vec::new(),
        snapshot_reason: SnapshotReason::Sync,
    };
    CheckoutPlan::new(worktree, change.staged, target)?.apply(worktree, lock)
}

/// After `CHECK_REQUIRED`, records that the file of `body` is not code, so that the next `check` sees the same files as
/// the next publish. It takes the SubTask's lock, so the caller must have released it.
pub fn exclude_body_file_after_error(
    context: &Context,
    refs: &RefSnapshot,
    body: Option<&Body>,
    error: Error,
) -> Error {
    if let Some(body) = body
        && error.has_code(ErrorCode::CheckRequired)
        && let Err(exclusion_error) = exclude_body_file(context, refs, body)
    {
        return exclusion_error;
    }
    error
}
