//! Finds the files that a clean filter no longer protects. Such a file still has, on disk, what the filter stripped or
//! encrypted.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::change::TreeChange;
use crate::git::diff::{SUBMODULE_MODE, SYMLINK_MODE};
use crate::messages::Result;
use crate::model::changed_file::{ChangedFile, FileStatus};
use crate::model::check::Finding;
use crate::model::policy::GuardsConfig;
use crate::rules::guards::{self, PrivateSource};
use crate::worktree::state::Worktree;

pub(super) fn find_unfiltered_files(
    worktree: &Worktree<'_>,
    config: &GuardsConfig,
    change: &TreeChange<'_>,
) -> Result<Vec<Finding>> {
    let git = &worktree.context.git;
    if !git.has_custom_clean_filter() {
        return Ok(Vec::new());
    }
    let checkout = worktree.scan.checkout;
    let paths: Vec<_> = change.files.iter().map(|file| file.path.as_str()).collect();
    let current_filters = checkout.read_clean_filters(None, &paths)?;
    let (deleted_files, mut files): (Vec<_>, Vec<_>) = change
        .files
        .iter()
        .partition(|file| file.status == FileStatus::Deleted);
    files.retain(|file| {
        !current_filters.contains_key(&file.path)
            && ![SUBMODULE_MODE, SYMLINK_MODE].contains(&file.mode)
    });
    let mut commits = vec![change.base.clone()];
    commits.extend(git.list_former_attribute_commits(&worktree.record.branch.to_ref_name())?);
    let mut findings = Vec::new();
    for commit in &commits {
        let former_filters = checkout.read_clean_filters(Some(commit), &paths)?;
        if former_filters.is_empty() {
            continue;
        }
        // A file that trunk has rewritten since then was checked out again, so its content is trunk's.
        let former_base = git.find_merge_base(commit, change.base)?;
        let trunk_entries = change
            .objects
            .diff_trees(former_base.as_ref().unwrap_or(change.base), change.base)?;
        let rewritten_paths: HashSet<_> =
            trunk_entries.iter().map(|entry| &entry.file.path).collect();
        for file in files
            .iter()
            .filter(|file| !rewritten_paths.contains(&file.path))
        {
            if let Some(filter_name) = find_former_filter(&former_filters, &deleted_files, file)
                && checkout.hash_with_filter(&file.path, filter_name)?.as_ref() != Some(&file.blob)
            {
                let source = PrivateSource::Filter(filter_name.clone());
                let language = worktree.context.get_language();
                let finding =
                    guards::check_private_content(config, &file.path, None, &source, language);
                guards::merge_findings(&mut findings, finding);
            }
        }
    }
    Ok(findings)
}

/// An added file may be one of `deleted_files` that was moved out of its filter's pattern.
fn find_former_filter<'a>(
    filters_by_path: &'a HashMap<String, String>,
    deleted_files: &[&ChangedFile],
    file: &ChangedFile,
) -> Option<&'a String> {
    let file_name = Path::new(&file.path).file_name();
    let mut moved_files = deleted_files.iter().filter(|deleted| {
        file.status == FileStatus::Added && Path::new(&deleted.path).file_name() == file_name
    });
    filters_by_path
        .get(&file.path)
        .or_else(|| moved_files.find_map(|deleted| filters_by_path.get(&deleted.path)))
}
