//! The built-in guards that every change must pass, in addition to the policy's checks. Each `check_` function
//! returns nothing for a path that the policy allows.

mod artifacts;
mod ignore_rules;

use super::secrets;
use crate::messages::{self, Message};
use crate::model::changed_file::{ChangedFile, FileStatus};
use crate::model::check::{Finding, GuardKind};
use crate::model::policy::GuardsConfig;
use crate::model::{Language, limits};
use artifacts::MarkedDirectories;
pub use ignore_rules::IgnoreRules;

const BYTES_PER_MIB: u64 = 1024 * 1024;

/// Whether `finding` may stand for so much data that hashing or reading it would take minutes.
pub fn is_bulk_finding(finding: &Finding) -> bool {
    matches!(
        finding.guard,
        GuardKind::LargeFile | GuardKind::DependencyDirectory | GuardKind::BuildOutput
    )
}

/// Adds `new_findings` up to [`limits::MAX_LISTED_PATHS`]. Omits one that repeats a guard and path, or that is in a
/// directory which is reported as generated.
pub fn merge_findings(
    findings: &mut Vec<Finding>,
    new_findings: impl IntoIterator<Item = Finding>,
) {
    for finding in new_findings {
        if findings.len() >= limits::MAX_LISTED_PATHS {
            return;
        }
        let is_reported =
            findings
                .iter()
                .any(|existing| match finding.path.strip_prefix(&existing.path) {
                    Some("") => existing.guard == finding.guard,
                    Some(suffix) => {
                        suffix.starts_with('/') && existing.guard == GuardKind::DependencyDirectory
                    }
                    None => false,
                });
        if !is_reported {
            findings.push(finding);
        }
    }
}

/// `=======` does not count, because it also underlines headings.
pub fn is_conflict_marker(line: &[u8]) -> bool {
    let suffix = line
        .strip_prefix(b"<<<<<<<")
        .or_else(|| line.strip_prefix(b">>>>>>>"));
    suffix.is_some_and(|suffix| suffix.first().is_none_or(u8::is_ascii_whitespace))
}

pub fn check_conflict_marker(
    config: &GuardsConfig,
    path: &str,
    line_number: u32,
    line: &[u8],
    language: Language,
) -> Option<Finding> {
    if !is_conflict_marker(line) || config.allow_markers.is_match(path) {
        return None;
    }
    let message = messages::rules::format_conflict_marker_finding();
    let mut finding = build_finding(GuardKind::ConflictMarkers, path, &message, language);
    finding.line = Some(line_number);
    Some(finding)
}

/// Checks `content`, which was added to `path`. Returns the finding and the secret's byte offset.
pub fn check_secrets(
    config: &GuardsConfig,
    path: &str,
    content: &[u8],
    language: Language,
) -> Option<(Finding, usize)> {
    if content.is_empty() || config.allow_secrets.is_match(path) {
        return None;
    }
    let secret = secrets::find_secret(path, content)?;
    let message = messages::rules::format_secret_finding(secret.rule_id);
    Some((
        build_finding(GuardKind::Secret, path, &message, language),
        secret.offset,
    ))
}

/// Checks the `paths` of a change's new files for credentials files, generated files and leftovers of `patch`.
pub fn check_new_paths(config: &GuardsConfig, paths: &[&str], language: Language) -> Vec<Finding> {
    let marked_directories = MarkedDirectories::from_paths(paths.iter().copied());
    let check_path = |&path: &&str| {
        if let Some(directory) = marked_directories.find_generated_directory(path)
            && !may_be_generated(config, path)
        {
            return Some(build_generated_directory_finding(directory, language));
        }
        let (guard, message) =
            if secrets::is_secret_file(path) && !config.allow_secrets.is_match(path) {
                (
                    GuardKind::Secret,
                    messages::rules::format_secret_file_finding(),
                )
            } else if artifacts::is_patch_leftover(path) && !may_be_generated(config, path) {
                (
                    GuardKind::PatchLeftover,
                    messages::guards::format_patch_leftover_finding(),
                )
            } else if artifacts::is_build_output(path) && !may_be_generated(config, path) {
                (
                    GuardKind::BuildOutput,
                    messages::guards::format_build_output_finding(),
                )
            } else {
                return None;
            };
        Some(build_finding(guard, path, &message, language))
    };
    let mut findings = Vec::new();
    let repository_findings = artifacts::list_git_directories(paths)
        .filter_map(|directory| check_repository_copy(config, directory, language));
    merge_findings(&mut findings, repository_findings);
    merge_findings(&mut findings, paths.iter().filter_map(check_path));
    findings
}

/// Checks `first_line` of the new file at `path` for the signature of a compiled program or a git bundle.
pub fn check_file_signature(
    config: &GuardsConfig,
    path: &str,
    first_line: &[u8],
    language: Language,
) -> Option<Finding> {
    if artifacts::is_git_bundle(first_line) {
        return check_repository_copy(config, path, language);
    }
    if !artifacts::is_compiled_binary(first_line) || may_be_generated(config, path) {
        return None;
    }
    let message = messages::guards::format_build_output_finding();
    Some(build_finding(
        GuardKind::BuildOutput,
        path,
        &message,
        language,
    ))
}

/// Whether `config` allows a generated file at `path`.
pub fn may_be_generated(config: &GuardsConfig, path: &str) -> bool {
    config.allow_artifacts.is_match(path) || config.allow_large.is_match(path)
}

pub fn build_generated_directory_finding(directory: &str, language: Language) -> Finding {
    let message = messages::rules::format_dependency_directory_finding();
    build_finding(
        GuardKind::DependencyDirectory,
        directory,
        &message,
        language,
    )
}

pub fn is_too_large(config: &GuardsConfig, path: &str, size_bytes: u64) -> bool {
    size_bytes > config.max_file_mib.saturating_mul(BYTES_PER_MIB)
        && !config.allow_large.is_match(path)
}

pub fn build_large_file_finding(
    config: &GuardsConfig,
    path: &str,
    size_bytes: u64,
    language: Language,
) -> Finding {
    let message = messages::rules::format_large_file_finding(size_bytes, config.max_file_mib);
    build_finding(GuardKind::LargeFile, path, &message, language)
}

/// Reports `file`, which holds the text of a review or comment.
pub fn check_body_file(
    config: &GuardsConfig,
    file: &ChangedFile,
    language: Language,
) -> Option<Finding> {
    if config.allow_artifacts.is_match(&file.path) {
        return None;
    }
    let message = match file.status {
        FileStatus::Added => messages::guards::format_added_body_file_finding(&file.path),
        _ => messages::guards::format_modified_body_file_finding(),
    };
    Some(build_finding(
        GuardKind::BodyFile,
        &file.path,
        &message,
        language,
    ))
}

/// Checks the symbolic link at `path`. `target` is `None` if it could not be read.
pub fn check_link(
    config: &GuardsConfig,
    path: &str,
    target: Option<&[u8]>,
    language: Language,
) -> Option<Finding> {
    let is_external = target.is_none_or(|target| artifacts::is_external_link(path, target));
    if !is_external || config.allow_links.is_match(path) {
        return None;
    }
    let message = messages::guards::format_external_link_finding();
    Some(build_finding(
        GuardKind::ExternalLink,
        path,
        &message,
        language,
    ))
}

/// Reports `path`, a copy of the main checkout's private file at `source_path`.
pub fn check_included_file(
    config: &GuardsConfig,
    path: &str,
    source_path: &str,
    language: Language,
) -> Option<Finding> {
    if config.allow_secrets.is_match(path) {
        return None;
    }
    let message = messages::guards::format_included_file_finding(source_path);
    Some(build_finding(
        GuardKind::IncludedFile,
        path,
        &message,
        language,
    ))
}

/// Checks the name of one entry of the archive at `path`.
pub fn check_archive_entry(
    config: &GuardsConfig,
    path: &str,
    entry_name: &str,
    language: Language,
) -> Option<Finding> {
    if !secrets::is_secret_file(entry_name) || config.allow_secrets.is_match(path) {
        return None;
    }
    let message = messages::guards::format_archive_entry_finding(entry_name.escape_debug());
    Some(build_finding(GuardKind::Secret, path, &message, language))
}

/// Where this clone keeps content that must not be published.
#[derive(Clone)]
pub enum PrivateSource {
    /// The path of a file that `.worktreeinclude` copied.
    IncludedFile(String),
    /// The path of an ignored file with a private name.
    IgnoredFile(String),
    /// The name of an environment variable.
    Variable(String),
    /// The name of a clean filter that used to remove or encrypt the content.
    Filter(String),
}

/// Reports `path`, which has content of `source` at `line_number`, or as a whole.
pub fn check_private_content(
    config: &GuardsConfig,
    path: &str,
    line_number: Option<u32>,
    source: &PrivateSource,
    language: Language,
) -> Option<Finding> {
    if config.allow_secrets.is_match(path) {
        return None;
    }
    let (guard, message) = match source {
        PrivateSource::IncludedFile(source_path) => (
            GuardKind::IncludedFile,
            messages::guards::format_included_credential_finding(source_path),
        ),
        PrivateSource::IgnoredFile(source_path) => (
            GuardKind::Secret,
            messages::guards::format_ignored_content_finding(source_path),
        ),
        PrivateSource::Variable(name) => (
            GuardKind::Secret,
            messages::guards::format_variable_credential_finding(name),
        ),
        PrivateSource::Filter(name) => (
            GuardKind::UnfilteredFile,
            messages::guards::format_unfiltered_file_finding(name),
        ),
    };
    let mut finding = build_finding(guard, path, &message, language);
    finding.line = line_number;
    Some(finding)
}

/// Reports `path`, a git directory or a bundle, whose objects cannot be scanned.
fn check_repository_copy(config: &GuardsConfig, path: &str, language: Language) -> Option<Finding> {
    if config.allow_nested.is_match(path) {
        return None;
    }
    let message = messages::guards::format_repository_copy_finding();
    Some(build_finding(
        GuardKind::NestedRepository,
        path,
        &message,
        language,
    ))
}

/// Checks the new file at `path`, which used to be ignored. If one of `new_rules` matches it, it was added on purpose:
/// with `git add -f`, or with a negated rule.
pub fn check_unignored_file(
    config: &GuardsConfig,
    path: &str,
    new_rules: &IgnoreRules,
    language: Language,
) -> Option<Finding> {
    if new_rules.has_rule_for(path) || config.allow_artifacts.is_match(path) {
        return None;
    }
    let message = messages::guards::format_unignored_file_finding();
    Some(build_finding(
        GuardKind::UnignoredFile,
        path,
        &message,
        language,
    ))
}

/// Reports an edit to `path`, which has the index flag `flag_name`.
pub fn build_hidden_edit_finding(path: &str, flag_name: &str, language: Language) -> Finding {
    let message = messages::guards::format_hidden_edit_finding(flag_name);
    build_finding(GuardKind::HiddenEdit, path, &message, language)
}

/// Reports `submodule`, whose commit is not known to be on its remote.
pub fn check_unpushed_submodule(
    config: &GuardsConfig,
    submodule: &ChangedFile,
    language: Language,
) -> Option<Finding> {
    if config.allow_unpushed.is_match(&submodule.path) {
        return None;
    }
    let message =
        messages::guards::format_unpushed_submodule_finding(submodule.blob.as_short_str());
    Some(build_finding(
        GuardKind::UnpushedSubmodule,
        &submodule.path,
        &message,
        language,
    ))
}

/// Reports the nested repository at `path`.
pub fn check_nested_repository(
    config: &GuardsConfig,
    path: &str,
    language: Language,
) -> Option<Finding> {
    if config.allow_nested.is_match(path) {
        return None;
    }
    let message = messages::rules::format_nested_repository_finding();
    Some(build_finding(
        GuardKind::NestedRepository,
        path,
        &message,
        language,
    ))
}

pub fn build_dirty_submodule_finding(path: &str, language: Language) -> Finding {
    let message = messages::rules::format_dirty_submodule_finding();
    build_finding(GuardKind::DirtySubmodule, path, &message, language)
}

fn build_finding(guard: GuardKind, path: &str, message: &Message, language: Language) -> Finding {
    Finding::new(guard, path, message.get_text(language).to_owned())
}
