//! Diagnoses the installed programs and the state of this clone.

use camino::Utf8PathBuf;
use rustix::fs::{Access, access};

use super::report::{FindingCategory, Report};
use crate::context::Context;
use crate::git::Git;
use crate::messages::{self, Error, Message, Result};
use crate::model::limits;
use crate::store::RefSnapshot;

pub const WORKFLOW_VERSION: &str = concat!("workflow ", env!("CARGO_PKG_VERSION"));
const MIN_GIT_VERSION: (u32, u32) = (2, 39);
const MIN_GH_VERSION: (u32, u32) = (2, 23);

struct Program {
    name: &'static str,
    /// The output of `--version`: `NAME version NUMBER ...`.
    version_output: String,
    /// Major and minor.
    min_version: (u32, u32),
}

pub fn diagnose_versions(report: &mut Report, context: &Context) -> Result<()> {
    let mut programs = vec![Program {
        name: "git",
        version_output: context.git.get_version()?,
        min_version: MIN_GIT_VERSION,
    }];
    // An error of `get_github`, such as a missing gh, is reported under `FindingCategory::Auth`.
    if let Ok(github) = context.get_github() {
        programs.push(Program {
            name: "gh",
            version_output: github.get_gh_version()?,
            min_version: MIN_GH_VERSION,
        });
    }
    let mut supported_versions = vec![WORKFLOW_VERSION.to_owned()];
    for Program {
        name,
        version_output,
        min_version,
    } in programs
    {
        let version = version_output.split_whitespace().nth(2).unwrap_or_default();
        if parse_major_minor(version)
            .is_some_and(|installed_version| installed_version < min_version)
        {
            let (major, minor) = min_version;
            report.add_problem(
                FindingCategory::Versions,
                messages::doctor::format_version_too_old(name, version),
                messages::doctor::format_version_too_old_remedy(name, major, minor),
            );
        } else {
            supported_versions.push(format!("{name} {version}"));
        }
    }
    report.add_ok(
        FindingCategory::Versions,
        Message::from_text(supported_versions.join(", ")),
    );
    Ok(())
}

fn parse_major_minor(version: &str) -> Option<(u32, u32)> {
    let mut components = version.split('.');
    let major = components.next()?.parse().ok()?;
    let minor = components.next()?.parse().ok()?;
    Some((major, minor))
}

pub fn diagnose_clone(
    report: &mut Report,
    context: &Context,
    refs: &RefSnapshot,
    fetch_error: Option<&Error>,
) -> Result<()> {
    let git = &context.git;
    if let Some(directory) = find_unwritable_directory(git) {
        report.add_problem(
            FindingCategory::Repository,
            messages::doctor::format_directory_unwritable(directory),
            messages::doctor::format_storage_remedy(),
        );
    } else if let Some(fetch_error) = fetch_error {
        report.add_error(FindingCategory::Repository, fetch_error);
    } else {
        report.add_ok(
            FindingCategory::Repository,
            messages::doctor::format_trunk(&context.store.remote, context.store.refs.get_trunk()),
        );
    }
    if !git.has_identity()? {
        report.add_problem(
            FindingCategory::Repository,
            messages::doctor::format_identity_missing(),
            messages::doctor::format_identity_missing_remedy(),
        );
    }
    for record_error in refs
        .list_unreadable_records()
        .take(limits::MAX_LISTED_PATHS)
    {
        report.add_problem(
            FindingCategory::Repository,
            record_error.get_message(),
            messages::doctor::format_unreadable_record_remedy(),
        );
    }
    if git.is_required_lfs_missing(&read_trunk_attributes(git, refs)?) {
        report.add_problem(
            FindingCategory::Repository,
            messages::doctor::format_lfs_missing(),
            messages::doctor::format_lfs_missing_remedy(),
        );
    }
    Ok(())
}

fn find_unwritable_directory(git: &Git) -> Option<Utf8PathBuf> {
    ["objects", "refs", "worktrees", "workflow"]
        .into_iter()
        .map(|name| git.common_directory.join(name))
        .find(|directory| {
            directory.exists() && access(directory.as_str(), Access::WRITE_OK).is_err()
        })
}

/// Empty if there is no trunk, or if it has no `.gitattributes`.
fn read_trunk_attributes(git: &Git, refs: &RefSnapshot) -> Result<Vec<u8>> {
    let Ok(trunk_tip) = refs.require_trunk_tip() else {
        return Ok(Vec::new());
    };
    Ok(git
        .read_file(trunk_tip, ".gitattributes", limits::MAX_POLICY_BYTES)?
        .unwrap_or_default())
}
