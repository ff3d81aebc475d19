//! The guards that need what only this clone has: its private files, its submodules' refs and the files on disk.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::Path;

use super::change::TreeChange;
use super::dropped_filters::find_unfiltered_files;
use super::ignore_history::list_formerly_ignored_paths;
use super::index_state::find_unstaged_violations;
use super::private_content::PrivateContentScanner;
use super::stale_files::find_stale_files;
use super::tree::{find_files_without_rule, find_unignored_files, scan_tree};
use crate::git::diff::SUBMODULE_MODE;
use crate::git::index::ObjectStorage;
use crate::messages::Result;
use crate::model::changed_file::{ChangedFile, FileStatus};
use crate::model::check::Finding;
use crate::model::policy::{GuardsConfig, Policy};
use crate::rules::guards;
use crate::worktree::caches::find_enclosing_cache;
use crate::worktree::included_files::IncludedFiles;
use crate::worktree::state::Worktree;

/// Beside one of these files, `dist` is the packager's output directory.
const PACKAGE_MANIFESTS: [&str; 3] = ["package.json", "pyproject.toml", "setup.py"];

/// Applies the guards on trees and the local guards to `change`, which must be that of `worktree`.
pub fn find_change_violations(
    worktree: &Worktree<'_>,
    policy: &Policy,
    change: &TreeChange<'_>,
) -> Result<Vec<Finding>> {
    let mut findings = find_local_violations(worktree, policy, change)?;
    let mut scanner = PrivateContentScanner::load(worktree, change)?;
    let tree_findings = scan_tree(
        worktree.context,
        policy,
        change,
        &mut |path, line_number, line| {
            scanner.scan_line(path, line_number, line);
        },
    )?;
    let mut private_findings = scanner.find_violations(worktree, &policy.guards, change)?;
    private_findings.retain(|private| findings.iter().all(|finding| finding.path != private.path));
    guards::merge_findings(&mut findings, tree_findings);
    guards::merge_findings(&mut findings, private_findings);
    Ok(findings)
}

fn find_local_violations(
    worktree: &Worktree<'_>,
    policy: &Policy,
    change: &TreeChange<'_>,
) -> Result<Vec<Finding>> {
    let config = &policy.guards;
    let language = worktree.context.get_language();
    let (submodules, mut added_files): (Vec<_>, Vec<_>) = change
        .files
        .iter()
        .filter(|file| file.status != FileStatus::Deleted)
        .partition(|file| file.mode == SUBMODULE_MODE);
    added_files.retain(|file| file.status == FileStatus::Added);
    let moved_paths = change.list_moved_paths()?;
    let added_paths: Vec<_> = added_files
        .iter()
        .map(|file| file.path.as_str())
        .filter(|path| !moved_paths.contains(path))
        .collect();
    let body_files = added_files
        .iter()
        .filter(|file| worktree.record.body_files.contains(&file.path));

    let mut findings = find_included_files(worktree, config, change, &added_files)?;
    findings.extend(body_files.filter_map(|file| guards::check_body_file(config, file, language)));
    findings.extend(find_unpushed_submodules(worktree, config, &submodules)?);
    let mut formerly_ignored_paths =
        list_formerly_ignored_paths(worktree.scan.checkout, change, &added_paths)?;
    formerly_ignored_paths.retain(|path| findings.iter().all(|finding| finding.path != *path));
    findings.extend(find_files_without_rule(
        config,
        change,
        &formerly_ignored_paths,
        language,
    )?);
    remove_published_paths(worktree, change, &mut findings)?;
    findings.extend(find_cache_directories(worktree, policy, &added_paths)?);
    findings.extend(find_hidden_edits(worktree)?);
    findings.extend(find_unignored_since_publish(
        worktree,
        config,
        change,
        &added_paths,
    )?);
    findings.extend(find_unfiltered_files(worktree, config, change)?);
    guards::merge_findings(&mut findings, find_stale_files(worktree, change)?);
    guards::merge_findings(&mut findings, find_unstaged_violations(worktree, change)?);
    Ok(findings)
}

/// A change can also remove an ignore rule that it published itself.
fn find_unignored_since_publish(
    worktree: &Worktree<'_>,
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    added_paths: &[&str],
) -> Result<Vec<Finding>> {
    let synced_change = worktree.get_sync_state().synced_change.as_ref();
    let Some(synced_change) = synced_change.filter(|_| !added_paths.is_empty()) else {
        return Ok(Vec::new());
    };
    let entries = change
        .objects
        .diff_trees(&synced_change.head, change.tree)?;
    let files: Vec<_> = entries.into_iter().map(|entry| entry.file).collect();
    let added_paths: HashSet<_> = added_paths.iter().copied().collect();
    let unpublished_paths: Vec<_> = files
        .iter()
        .filter(|file| file.status == FileStatus::Added)
        .map(|file| file.path.as_str())
        .filter(|path| added_paths.contains(path))
        .collect();
    let unpublished_change = TreeChange {
        base: &synced_change.head,
        files: &files,
        ..*change
    };
    find_unignored_files(
        config,
        &unpublished_change,
        &unpublished_paths,
        worktree.context.get_language(),
    )
}

/// The skip-worktree and assume-unchanged flags are the usual way to keep a private value in a tracked file.
pub fn find_hidden_edits(worktree: &Worktree<'_>) -> Result<Vec<Finding>> {
    let context = worktree.context;
    // With this setting, git itself sets assume-unchanged on every file that it writes or stages.
    let is_stat_ignored = context.git.config.is_true("core.ignorestat");
    let mut hidden_files: Vec<_> = worktree.scan.hidden_files.iter().collect();
    hidden_files
        .retain(|file| file.is_skip_worktree || (file.is_assume_unchanged && !is_stat_ignored));
    if hidden_files.is_empty() {
        return Ok(Vec::new());
    }
    let staged = worktree.scan.stage_files(ObjectStorage::Temporary)?;
    let entries = staged
        .index
        .get_object_database()
        .diff_trees(&worktree.scan.head, &staged.tree)?;
    let edited_paths: HashSet<_> = entries.iter().map(|entry| &entry.path).collect();
    let findings = hidden_files
        .into_iter()
        .filter(|file| edited_paths.contains(&file.path))
        .map(|file| {
            let flag_name = if file.is_skip_worktree {
                "skip-worktree"
            } else {
                "assume-unchanged"
            };
            guards::build_hidden_edit_finding(
                &file.path.to_string_lossy(),
                flag_name,
                context.get_language(),
            )
        });
    Ok(findings.collect())
}

/// What another clone published says nothing about this clone's files. A submodule must also be unchanged since.
fn remove_published_paths(
    worktree: &Worktree<'_>,
    change: &TreeChange<'_>,
    findings: &mut Vec<Finding>,
) -> Result<()> {
    let Some(synced_change) = &worktree.get_sync_state().synced_change else {
        return Ok(());
    };
    if findings.is_empty() {
        return Ok(());
    }
    let entries = change
        .objects
        .diff_trees(&synced_change.head, change.tree)?;
    let unpublished_paths: HashSet<_> = entries
        .iter()
        .map(|entry| &entry.file)
        .filter(|file| file.status == FileStatus::Added || file.mode == SUBMODULE_MODE)
        .map(|file| &file.path)
        .collect();
    findings.retain(|finding| unpublished_paths.contains(&finding.path));
    Ok(())
}

fn find_included_files(
    worktree: &Worktree<'_>,
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    added_files: &[&ChangedFile],
) -> Result<Vec<Finding>> {
    let included_files = IncludedFiles::load(worktree.context)?;
    let mut findings = Vec::new();
    for file in added_files {
        let Some(source_path) = included_files.find_source(worktree.get_path(), &file.path)? else {
            continue;
        };
        // A private file is often an unedited copy of a tracked sample, whose content is public.
        let is_public =
            source_path != file.path && change.objects.has_blob_in_tree(change.base, &file.blob)?;
        if !is_public {
            let language = worktree.context.get_language();
            findings.extend(guards::check_included_file(
                config,
                &file.path,
                source_path,
                language,
            ));
        }
    }
    Ok(findings)
}

fn find_unpushed_submodules(
    worktree: &Worktree<'_>,
    config: &GuardsConfig,
    submodules: &[&ChangedFile],
) -> Result<Vec<Finding>> {
    let context = worktree.context;
    let mut findings = Vec::new();
    for submodule in submodules {
        let path = worktree.get_path().join(&submodule.path);
        if !context
            .git
            .get_checkout(&path)
            .is_commit_on_remote(&submodule.blob)?
        {
            findings.extend(guards::check_unpushed_submodule(
                config,
                submodule,
                context.get_language(),
            ));
        }
    }
    Ok(findings)
}

/// Reports the directories of `new_paths` that the files on disk show to be generated, unless the base tracks them.
pub(super) fn find_cache_directories(
    worktree: &Worktree<'_>,
    policy: &Policy,
    new_paths: &[&str],
) -> Result<Vec<Finding>> {
    let parent_directories: BTreeSet<_> = new_paths
        .iter()
        .filter(|path| !guards::may_be_generated(&policy.guards, path))
        .filter_map(|path| Path::new(path).parent())
        .collect();
    let language = worktree.context.get_language();
    let findings_by_directory: BTreeMap<_, _> = parent_directories
        .into_iter()
        .filter_map(|directory| {
            find_enclosing_cache(policy, worktree.get_path(), directory)
                .or_else(|| find_package_output(worktree, directory))?
                .to_str()
        })
        .map(|directory| {
            (
                directory,
                guards::build_generated_directory_finding(directory, language),
            )
        })
        .collect();
    let directories: Vec<_> = findings_by_directory.keys().copied().collect();
    let objects = worktree.context.git.get_object_database();
    let base_sizes = objects.find_entry_sizes(&worktree.get_sync_state().base, &directories)?;
    let findings = findings_by_directory
        .into_values()
        .zip(base_sizes)
        .filter_map(|(finding, base_size)| base_size.is_none().then_some(finding));
    Ok(findings.collect())
}

/// `dist` is not a cache that may be deleted, since it can hold the only copy of a release.
fn find_package_output<'a>(worktree: &Worktree<'_>, directory: &'a Path) -> Option<&'a Path> {
    directory
        .ancestors()
        .filter(|ancestor| ancestor.ends_with("dist"))
        .find(|ancestor| {
            let path = worktree.get_path().as_std_path().join(ancestor);
            PACKAGE_MANIFESTS
                .iter()
                .any(|manifest| path.with_file_name(manifest).is_file())
        })
}
