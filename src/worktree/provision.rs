//! Creates a SubTask's worktree and runs its set-up. The record stores each completed stage, so a
//! repeated call continues where the last one stopped.

use std::collections::BTreeSet;

use camino::Utf8Path;

use super::error::WorktreeError;
use super::file_system::{has_submodules, is_nonempty_directory};
use super::included_files::{copy_included_files, find_include_file, join_first_paths};
use super::spare::SpareWorktree;
use crate::context::Context;
use crate::git::Checkout;
use crate::git::worktree::HeadTarget;
use crate::messages::{self, Error, Result};
use crate::model::ids::WorktreeId;
use crate::model::policy::{Policy, PolicySource};
use crate::model::records::Subtask;
use crate::model::worktree_record::{ProvisioningStage, SyncState, WorktreeRecord};
use crate::model::{Oid, SubtaskId};
use crate::runner::ProcessSpec;
use crate::store::worktree_records::BranchUpdate;
use crate::store::{Lock, LockName, RefSnapshot, Stored, SubtaskLock};

/// The lock under which a new worktree is assigned its `worktree_index`.
pub struct WorktreeIndexLock {
    _lock: Lock,
}

pub fn lock_worktree_indexes(context: &Context) -> Result<WorktreeIndexLock> {
    let lock = context
        .store
        .locks
        .acquire_lock(LockName::WorktreeIndexes)?;
    Ok(WorktreeIndexLock { _lock: lock })
}

/// Adds the variables that tell a check or a set-up command which worktree it runs in.
pub fn add_worktree_environment(
    process: ProcessSpec,
    context: &Context,
    record: &WorktreeRecord,
) -> ProcessSpec {
    add_checkout_environment(process, context, &record.subtask_id, record.worktree_index)
}

pub(super) fn add_checkout_environment(
    process: ProcessSpec,
    context: &Context,
    subtask_id: &SubtaskId,
    worktree_index: u32,
) -> ProcessSpec {
    let process = process
        .with_env("WORKFLOW_SUBTASK", subtask_id.as_str())
        .with_env("WORKFLOW_SLOT", worktree_index.to_string());
    match &context.store.main_checkout {
        Some(main_checkout) => process.with_env("WORKFLOW_MAIN_CHECKOUT", main_checkout),
        None => process,
    }
}

/// Saves the record of a new worktree and creates its branch. `refs` must have been read while both
/// locks were held.
pub fn reserve_worktree(
    context: &Context,
    refs: &RefSnapshot,
    subtask_lock: &SubtaskLock,
    _index_lock: &WorktreeIndexLock,
    subtask: &Subtask,
    sync_state: SyncState,
) -> Result<Stored<WorktreeRecord>> {
    let worktree_root = context
        .store
        .worktree_root
        .create_directory(refs.get_policy())?;
    let path = worktree_root.join(subtask.id.as_str());
    if is_nonempty_directory(&path) {
        return Err(WorktreeError::DirectoryNotEmpty { path }.into());
    }
    let previous_record = refs.find_stored_worktree_record(&subtask.id);
    let worktree_index = match previous_record {
        Some(previous_record) => previous_record.value.worktree_index,
        None => find_free_worktree_index(refs, &worktree_root),
    };
    let branch = subtask.get_branch();
    let new_head = sync_state.head.clone();
    let branch_update = BranchUpdate {
        expected_head: refs.find_local_head(&branch),
        new_head: &new_head,
    };
    let record = WorktreeRecord {
        subtask_id: subtask.id.clone(),
        branch: branch.clone(),
        path,
        worktree_index,
        worktree_id: WorktreeId::generate(),
        stage: ProvisioningStage::Checkout,
        sync_state,
        body_files: BTreeSet::new(),
        conflict: None,
        journal: None,
        backed_up_tree: None,
        uncommitted_change: None,
    };
    let expected_oid = previous_record.map(|previous_record| &previous_record.oid);
    context.store.worktree_records.save_record_with_branch(
        subtask_lock,
        record,
        expected_oid,
        branch_update,
    )
}

/// The directory name of a temporary checkout. It has no leading dot, because some tools skip such paths.
pub(super) fn format_temporary_name(worktree_index: u32) -> String {
    format!("temporary_checkout_{worktree_index}")
}

/// Returns the lowest index from 1 that no worktree and no temporary checkout has.
fn find_free_worktree_index(refs: &RefSnapshot, worktree_root: &Utf8Path) -> u32 {
    let mut index = 1;
    while refs
        .list_worktree_records()
        .any(|record| record.worktree_index == index)
        || worktree_root.join(format_temporary_name(index)).exists()
    {
        index += 1;
    }
    index
}

/// Runs the stages that `stored_record` has not completed: the checkout, then the set-up.
pub fn finish_provisioning(
    context: &Context,
    refs: &RefSnapshot,
    subtask_lock: &SubtaskLock,
    mut stored_record: Stored<WorktreeRecord>,
    spare: Option<SpareWorktree>,
) -> Result<()> {
    if stored_record.value.stage == ProvisioningStage::Checkout {
        let record = &stored_record.value;
        let label = messages::worktree::format_checkout_progress();
        context
            .run_with_spinner(&label, || check_out_files(context, record, spare))
            .map_err(|cause| build_provisioning_error(record, cause))?;
        warn_of_missing_lfs(context, record);
        let next_stage = if needs_setup(context, refs.get_policy(), record) {
            ProvisioningStage::Setup
        } else {
            ProvisioningStage::Ready
        };
        stored_record = save_stage(context, subtask_lock, stored_record, next_stage)?;
    }
    if stored_record.value.stage == ProvisioningStage::Setup {
        let record = &stored_record.value;
        let label = messages::worktree::format_setup_progress();
        context
            .run_with_spinner(&label, || run_setup(context, refs, record))
            .map_err(|cause| build_provisioning_error(record, cause))?;
        save_stage(
            context,
            subtask_lock,
            stored_record,
            ProvisioningStage::Ready,
        )?;
    }
    Ok(())
}

fn save_stage(
    context: &Context,
    subtask_lock: &SubtaskLock,
    stored_record: Stored<WorktreeRecord>,
    stage: ProvisioningStage,
) -> Result<Stored<WorktreeRecord>> {
    let record = WorktreeRecord {
        stage,
        ..stored_record.value
    };
    context
        .store
        .worktree_records
        .save_record(subtask_lock, record, &stored_record.oid)
}

fn build_provisioning_error(record: &WorktreeRecord, cause: Error) -> WorktreeError {
    WorktreeError::ProvisioningFailed {
        subtask_id: record.subtask_id.clone(),
        worktree_path: record.path.clone(),
        cause,
    }
}

fn check_out_files(
    context: &Context,
    record: &WorktreeRecord,
    spare: Option<SpareWorktree>,
) -> Result<()> {
    let git = &context.git;
    let path = &record.path;
    let head = &record.sync_state.head;
    let checkout = git.get_checkout(path);
    if let Ok(git_directory) = checkout.get_git_directory()
        && git_directory.join("HEAD").exists()
    {
        // An interrupted call may have moved a spare here without updating its registration.
        git.link_worktree(path, &git_directory.canonicalize_utf8()?)?;
    } else {
        // An interrupted registration leaves at most a directory with a `.git` file.
        let _ = std::fs::remove_file(path.join(".git"));
        let _ = std::fs::remove_dir(path);
        let repository_lock = context.store.locks.lock_repository()?;
        if let Some(directory) = git.unregister_worktree(&repository_lock, path)? {
            context.add_warning(messages::worktree::format_submodule_commits_kept(directory));
        }
        if let Some(spare) = spare
            && spare.commit == *head
            && spare.move_to(git, &repository_lock, path).is_ok()
        {
            return checkout.set_head(HeadTarget::Branch(&record.branch));
        }
        git.register_worktree(&repository_lock, path, HeadTarget::Detached(head))?;
    }
    checkout.force_checkout(head)?;
    checkout.set_head(HeadTarget::Branch(&record.branch))
}

fn warn_of_missing_lfs(context: &Context, record: &WorktreeRecord) {
    let attributes = std::fs::read(record.path.join(".gitattributes")).unwrap_or_default();
    if context.git.is_required_lfs_missing(&attributes) {
        context.add_warning(messages::worktree::format_lfs_missing());
    }
}

fn needs_setup(context: &Context, policy: &Policy, record: &WorktreeRecord) -> bool {
    policy.worktree.setup.is_some()
        || find_include_file(context, &record.path).is_some()
        || has_submodules(&record.path)
        || context
            .git
            .get_checkout(&record.path)
            .has_hook("post-checkout")
}

fn run_setup(context: &Context, refs: &RefSnapshot, record: &WorktreeRecord) -> Result<()> {
    let policy = refs.get_policy();
    let checkout = context.git.get_checkout(&record.path);
    prepare_checkout(
        context,
        policy,
        checkout,
        &record.sync_state.head,
        |process| add_worktree_environment(process, context, record),
    )?;
    if let Some(script) = &policy.worktree.setup {
        run_setup_script(context, refs, record, script)?;
    }
    let ignored_paths = checkout.list_ignored_paths()?;
    let setup_paths = ignored_paths.iter().map(|path| path.display().to_string());
    let check_cache = &context.store.check_cache;
    check_cache.write_setup_paths(&record.subtask_id, &setup_paths.collect())
}

/// The steps of the set-up that precede the policy's command.
pub(super) fn prepare_checkout(
    context: &Context,
    policy: &Policy,
    checkout: Checkout<'_>,
    head: &Oid,
    add_environment: impl Fn(ProcessSpec) -> ProcessSpec,
) -> Result<()> {
    if has_submodules(checkout.path) {
        if policy.worktree.submodules {
            checkout.update_submodules(&[])?;
        } else {
            context.add_warning(messages::worktree::format_submodules_disabled());
        }
    }
    copy_included_files(context, checkout)?;
    checkout.run_post_checkout_hook(head, add_environment)
}

pub(super) fn run_setup_command(
    context: &Context,
    policy: &Policy,
    checkout: Checkout<'_>,
    script: &str,
    add_environment: impl Fn(ProcessSpec) -> ProcessSpec,
) -> Result<()> {
    let timeout = policy.worktree.timeout.to_duration();
    let process = ProcessSpec::from_shell_script(script, checkout.path, timeout);
    let output = context.runner.run_process(&add_environment(process))?;
    if !output.is_success() {
        return Err(WorktreeError::SetupCommandFailed {
            exit_description: output.describe_exit(),
            output: output.get_sanitized_stdout(),
        }
        .into());
    }
    Ok(())
}

/// Runs `script`, and warns if it changes files that would be published.
fn run_setup_script(
    context: &Context,
    refs: &RefSnapshot,
    record: &WorktreeRecord,
    script: &str,
) -> Result<()> {
    let checkout = context.git.get_checkout(&record.path);
    let entries_before = checkout.read_status()?.entries;
    run_setup_command(context, refs.get_policy(), checkout, script, |process| {
        add_worktree_environment(process, context, record)
    })?;
    // Until the policy is on trunk, its `.gitignore` lines are not either, so new files are
    // expected.
    let is_policy_on_trunk = refs.get_loaded_policy().source == PolicySource::Trunk;
    let entries_after = checkout.read_status()?.entries;
    let changed_entries = entries_after
        .iter()
        .filter(|entry| !entries_before.contains(entry) && (is_policy_on_trunk || !entry.is_new));
    let changed_paths = join_first_paths(changed_entries.map(|entry| &entry.path));
    if !changed_paths.is_empty() {
        context.add_warning(messages::worktree::format_setup_changed_files(
            changed_paths,
        ));
    }
    Ok(())
}
