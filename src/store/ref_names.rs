//! The names of all refs that `workflow` uses, and every pattern that matches SubTask branches.

use std::collections::BTreeSet;

use camino::Utf8Path;
use strum::VariantArray;

use crate::model::{Branch, ChangeType, Oid, RemoteName, SubtaskId, limits};

// Shared through the remote, and mirrored locally under the same names.
pub const SUBTASKS_PREFIX: &str = "refs/workflow/subtasks/";
pub const SHARED_PREFIX: &str = "refs/workflow/shared/";
pub const ARCHIVE_REF: &str = "refs/workflow/shared/archive";
pub const COUNTER_REF: &str = "refs/workflow/shared/counter";
pub const DELIVERY_REF: &str = "refs/workflow/shared/delivery";
pub const QUEUE_REF: &str = "refs/workflow/shared/queue";
pub const MERGE_LEASE_REF: &str = "refs/workflow/shared/landing";

// Never pushed.
pub const WORKTREE_RECORDS_PREFIX: &str = "refs/workflow/local/workspaces/";
pub const SNAPSHOTS_PREFIX: &str = "refs/workflow/local/snapshots/";
/// SubTask branches as last fetched. The user's own fetches never move these refs.
pub const REMOTE_HEADS_PREFIX: &str = "refs/workflow/local/remote-heads/";

/// Makes the remote name its default branch. A pattern, unlike `HEAD` itself, is no error if that branch is missing.
pub const DEFAULT_BRANCH_REFSPEC: &str = "+HEAD*:refs/workflow/local/remote-default/HEAD*";

/// The audit trail: one notes ref for each clone.
pub const NOTES_PREFIX: &str = "refs/notes/workflow/";
pub const FETCHED_NOTES_PREFIX: &str = "refs/notes/workflow-remote/";

pub const LOCAL_HEADS_PREFIX: &str = "refs/heads/";

/// The directories, relative to the git directory, in which every loose ref belongs to `workflow`.
pub const OWNED_REF_DIRECTORIES: [&str; 3] = ["refs/workflow", NOTES_PREFIX, FETCHED_NOTES_PREFIX];

/// Matches any id prefix, because the refs are listed before the policy that names the prefix is read.
const LOCAL_SUBTASK_BRANCH_PATTERN: &str = "refs/heads/*/*-[0-9]*";

/// The size limit of the commit at `ref_name`. A worktree record lists every conflict, and only this clone writes it.
pub fn get_max_record_bytes(ref_name: &str) -> usize {
    if ref_name.starts_with(WORKTREE_RECORDS_PREFIX) {
        limits::MAX_PARSED_BYTES
    } else {
        limits::MAX_RECORD_BYTES
    }
}

pub fn format_subtask_ref(subtask_id: &SubtaskId) -> String {
    format!("{SUBTASKS_PREFIX}{subtask_id}")
}

pub fn format_worktree_record_ref(subtask_id: &SubtaskId) -> String {
    format!("{WORKTREE_RECORDS_PREFIX}{subtask_id}")
}

pub fn format_snapshot_prefix(subtask_id: &SubtaskId) -> String {
    format!("{SNAPSHOTS_PREFIX}{subtask_id}/")
}

pub fn format_snapshot_ref(subtask_id: &SubtaskId, snapshot_name: &str) -> String {
    format!("{SNAPSHOTS_PREFIX}{subtask_id}/{snapshot_name}")
}

pub fn format_notes_ref(notes_name: &str) -> String {
    format!("{NOTES_PREFIX}{notes_name}")
}

pub fn format_fetched_notes_ref(notes_name: &str) -> String {
    format!("{FETCHED_NOTES_PREFIX}{notes_name}")
}

pub fn format_tracking_prefix(remote: &RemoteName) -> String {
    format!("refs/remotes/{remote}/")
}

pub fn format_tracking_ref(remote: &RemoteName, branch: &Branch) -> String {
    format!("refs/remotes/{remote}/{branch}")
}

/// The temporary branch from which GitHub Actions runs the deploy workflow of `source_commit`.
pub fn format_provider_branch(source_commit: &Oid) -> String {
    format!("workflow/provider-{}", source_commit.as_short_str())
}

/// The local ref that mirrors the remote's `ref_name`.
pub fn format_mirror_ref(ref_name: &str) -> String {
    match ref_name.strip_prefix(LOCAL_HEADS_PREFIX) {
        Some(branch_name) => format!("{REMOTE_HEADS_PREFIX}{branch_name}"),
        None => ref_name.to_owned(),
    }
}

/// The `for-each-ref` patterns for the refs in a `RefSnapshot`.
pub fn list_ref_snapshot_patterns(trunk_tracking_ref: &str) -> [String; 6] {
    [
        SUBTASKS_PREFIX,
        SHARED_PREFIX,
        WORKTREE_RECORDS_PREFIX,
        REMOTE_HEADS_PREFIX,
        trunk_tracking_ref,
        LOCAL_SUBTASK_BRANCH_PATTERN,
    ]
    .map(String::from)
}

/// The refspecs for trunk, the shared records, the batches, and the branches of SubTasks whose ids have one of `id_prefixes`.
pub fn list_fetch_refspecs(
    remote: &RemoteName,
    trunk: &Branch,
    id_prefixes: &BTreeSet<String>,
) -> Vec<String> {
    let mut refspecs = vec![
        format!(
            "+{}:{}",
            trunk.to_ref_name(),
            format_tracking_ref(remote, trunk)
        ),
        format!("+{SUBTASKS_PREFIX}*:{SUBTASKS_PREFIX}*"),
        format!("+{SHARED_PREFIX}*:{SHARED_PREFIX}*"),
        format!(
            "+{LOCAL_HEADS_PREFIX}{0}*:{REMOTE_HEADS_PREFIX}{0}*",
            Branch::BATCH_PREFIX
        ),
    ];
    for change_type in ChangeType::VARIANTS {
        for id_prefix in id_prefixes {
            let pattern = format!("{change_type}/{id_prefix}-*");
            refspecs.push(format!(
                "+{LOCAL_HEADS_PREFIX}{pattern}:{REMOTE_HEADS_PREFIX}{pattern}"
            ));
        }
    }
    refspecs
}

/// The refspec for the notes ref `notes_name`, which may be `*`.
pub fn format_notes_refspec(notes_name: &str) -> String {
    format!("+{NOTES_PREFIX}{notes_name}:{FETCHED_NOTES_PREFIX}{notes_name}")
}

/// The directories, relative to the git directory, that hold the loose refs of SubTask branches among others.
pub fn list_branch_directories(remote: &RemoteName) -> Vec<String> {
    let tracking_prefix = format_tracking_prefix(remote);
    let mut directories = Vec::new();
    for change_type in ChangeType::VARIANTS {
        directories.push(format!("{LOCAL_HEADS_PREFIX}{change_type}"));
        directories.push(format!("{tracking_prefix}{change_type}"));
    }
    directories
}

/// Whether `path`, an entry of one of [`list_branch_directories`], is a SubTask branch or its lock file.
pub fn is_subtask_branch_file(path: &Utf8Path) -> bool {
    path.file_stem()
        .is_some_and(|stem| stem.parse::<SubtaskId>().is_ok())
}

/// The component of `branch_name` that is the id if the branch belongs to a SubTask.
pub fn get_id_component(branch_name: &str) -> &str {
    branch_name.rsplit('/').next().unwrap_or(branch_name)
}
