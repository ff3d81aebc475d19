//! The guards that read only git objects, and so apply to any head.

use std::path::Path;

use super::archives::find_private_archives;
use super::change::TreeChange;
use super::content::{LineObserver, find_content_violations};
use crate::context::Context;
use crate::git::diff::{ObjectDatabase, SUBMODULE_MODE, SYMLINK_MODE};
use crate::messages::{Diagnostic, Result};
use crate::model::changed_file::{ChangedFile, FileStatus};
use crate::model::check::{Finding, GuardKind};
use crate::model::policy::{GuardsConfig, POLICY_FILE, Policy, parse_policy};
use crate::model::setup_files::IGNORE_FILE;
use crate::model::worktree_record::DEFAULT_BODY_FILES;
use crate::model::{Language, Oid, limits};
use crate::rules::guards;
use crate::worktree::withdrawn_paths::read_ignore_rules;

/// Applies the guards to `change`. It reads only git objects, so it needs no worktree.
pub fn find_tree_violations(
    context: &Context,
    policy: &Policy,
    change: &TreeChange<'_>,
) -> Result<Vec<Finding>> {
    scan_tree(context, policy, change, &mut |_, _, _| {})
}

/// Like [`find_tree_violations`], and passes the added lines to `on_line`, so that the patch is read once.
pub(super) fn scan_tree(
    context: &Context,
    policy: &Policy,
    change: &TreeChange<'_>,
    on_line: LineObserver<'_>,
) -> Result<Vec<Finding>> {
    let language = context.get_language();
    let config = &policy.guards;
    let (submodules, files): (Vec<_>, Vec<_>) = change
        .files
        .iter()
        .filter(|file| file.status != FileStatus::Deleted)
        .partition(|file| file.mode == SUBMODULE_MODE);
    let moved_paths = change.list_moved_paths()?;
    let mut unmoved_files = files.clone();
    unmoved_files.retain(|file| !moved_paths.contains(file.path.as_str()));
    let added_paths: Vec<_> = unmoved_files
        .iter()
        .filter(|file| file.status == FileStatus::Added)
        .map(|file| file.path.as_str())
        .collect();
    let mut findings = guards::check_new_paths(config, &added_paths, language);
    findings.extend(find_large_blobs(config, change, &unmoved_files, language)?);
    let unignored_findings = find_unignored_files(config, change, &added_paths, language)?;
    guards::merge_findings(&mut findings, unignored_findings);
    let has_bulk_files = findings.iter().any(guards::is_bulk_finding);
    let body_files = files
        .iter()
        .filter(|file| DEFAULT_BODY_FILES.contains(&file.path.as_str()));
    findings.extend(body_files.filter_map(|file| guards::check_body_file(config, file, language)));
    findings.extend(find_external_links(config, change, &files, language)?);
    findings.extend(find_undeclared_submodules(
        config,
        change,
        &submodules,
        language,
    )?);
    if files.iter().any(|file| file.path == POLICY_FILE)
        && let Some(content) =
            change
                .objects
                .read_file(change.tree, POLICY_FILE, limits::MAX_POLICY_BYTES)?
        && let Err(error) = parse_policy(&content)
    {
        let message = context.localize(&error.get_message());
        findings.push(Finding::new(GuardKind::Policy, POLICY_FILE, message));
    }
    // Such files must be removed in any case, and reading their lines could take minutes.
    if !has_bulk_files {
        findings.extend(find_private_archives(
            config,
            change,
            &unmoved_files,
            language,
        )?);
        let content_findings = find_content_violations(context, config, change, on_line)?;
        guards::merge_findings(&mut findings, content_findings);
    }
    Ok(findings)
}

/// Reports those of `added_paths` that the base ignores, and whose rule the change removed.
pub(super) fn find_unignored_files(
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    added_paths: &[&str],
    language: Language,
) -> Result<Vec<Finding>> {
    let may_remove_rule = |file: &ChangedFile| {
        file.status != FileStatus::Added && Path::new(&file.path).ends_with(IGNORE_FILE)
    };
    if !change.files.iter().any(may_remove_rule) {
        return Ok(Vec::new());
    }
    let base_rules = read_ignore_rules(change.objects, change.base, added_paths)?;
    let mut ignored_paths = added_paths.to_vec();
    ignored_paths.retain(|path| base_rules.is_ignored(path));
    find_files_without_rule(config, change, &ignored_paths, language)
}

/// Reports those of `formerly_ignored_paths` that no ignore rule of the change matches.
pub(super) fn find_files_without_rule(
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    formerly_ignored_paths: &[&str],
    language: Language,
) -> Result<Vec<Finding>> {
    let new_rules = read_ignore_rules(change.objects, change.tree, formerly_ignored_paths)?;
    let findings = formerly_ignored_paths
        .iter()
        .filter_map(|path| guards::check_unignored_file(config, path, &new_rules, language));
    Ok(findings.take(limits::MAX_LISTED_PATHS).collect())
}

fn find_large_blobs(
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    files: &[&ChangedFile],
    language: Language,
) -> Result<Vec<Finding>> {
    let blobs: Vec<_> = files.iter().map(|file| &file.blob).collect();
    let paths = files.iter().map(|file| file.path.as_str());
    let sized_paths = paths.zip(change.objects.get_blob_sizes(&blobs)?);
    find_large_files(config, change.objects, change.base, sized_paths, language)
}

/// `sized_paths` yields each path with its size in bytes. A file that already exceeds the limit in `base` may be
/// edited, but may not grow.
pub(super) fn find_large_files<'a>(
    config: &GuardsConfig,
    objects: ObjectDatabase<'_>,
    base: &Oid,
    sized_paths: impl Iterator<Item = (&'a str, u64)>,
    language: Language,
) -> Result<Vec<Finding>> {
    let (paths, sizes): (Vec<_>, Vec<_>) = sized_paths
        .filter(|&(path, size_bytes)| guards::is_too_large(config, path, size_bytes))
        .unzip();
    let base_sizes = objects.find_entry_sizes(base, &paths)?;
    let findings = paths
        .into_iter()
        .zip(sizes)
        .zip(base_sizes)
        .filter(|&((_, size_bytes), base_size)| size_bytes > base_size.unwrap_or_default())
        .map(|((path, size_bytes), _)| {
            guards::build_large_file_finding(config, path, size_bytes, language)
        });
    Ok(findings.collect())
}

fn find_external_links(
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    files: &[&ChangedFile],
    language: Language,
) -> Result<Vec<Finding>> {
    let links: Vec<_> = files
        .iter()
        .filter(|file| file.mode == SYMLINK_MODE)
        .collect();
    let blobs: Vec<_> = links.iter().map(|link| &link.blob).collect();
    let findings = links
        .iter()
        .zip(change.objects.read_link_targets(&blobs)?)
        .filter_map(|(link, target)| {
            guards::check_link(config, &link.path, target.as_deref(), language)
        });
    Ok(findings.collect())
}

fn find_undeclared_submodules(
    config: &GuardsConfig,
    change: &TreeChange<'_>,
    submodules: &[&ChangedFile],
    language: Language,
) -> Result<Vec<Finding>> {
    if submodules.is_empty() {
        return Ok(Vec::new());
    }
    let declared_paths = change.objects.list_submodule_paths(change.tree)?;
    let findings = submodules
        .iter()
        .filter(|submodule| !declared_paths.contains(&submodule.path))
        .filter_map(|submodule| guards::check_nested_repository(config, &submodule.path, language));
    Ok(findings.collect())
}
