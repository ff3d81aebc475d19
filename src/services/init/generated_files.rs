//! The record of what `admin init` wrote into the main checkout.
//!
//! `start --init-files` copies these files into a worktree to publish them. Once trunk has them, the uncommitted
//! copies in the main checkout make `git pull` fail, so `admin doctor --repair` moves them to a backup directory.

use std::path::PathBuf;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use super::files::{SetupFile, create_file};
use crate::context::Context;
use crate::git::{Checkout, Git};
use crate::messages::{self, Result};
use crate::model::text;
use crate::runner::atomic_file::CreateOutcome;
use crate::store::json_file::{read_json, write_json};
use crate::store::{RefSnapshot, SubtaskLock};

const RECORD_FILE: &str = "originals.json";
const BACKUP_DIRECTORY: &str = "originals";
const REVIEW_BODY: &[u8] = include_bytes!("../../templates/setup-body.md");

#[derive(Clone, Serialize, Deserialize)]
pub struct GeneratedFile {
    pub(super) file: SetupFile,
    /// For a section that was appended to an existing file, that file's previous length in bytes.
    #[serde(rename = "extended_at")]
    pub(super) section_offset: Option<usize>,
}

impl GeneratedFile {
    pub fn get_path(&self) -> &str {
        &self.file.path
    }

    /// Whether the checkout at `root` still has the file, or its section.
    fn is_in_checkout(&self, root: &Utf8Path) -> bool {
        std::fs::read(root.join(self.get_path()))
            .is_ok_and(|content| self.file.is_satisfied_by(&content))
    }

    /// Whether it is uncommitted in `checkout`, and can be removed without losing an edit that follows its section.
    fn is_uncommitted_and_removable(&self, checkout: Checkout<'_>) -> Result<bool> {
        let Some(section_offset) = self.section_offset else {
            return Ok(!checkout.is_tracked(self.get_path())?);
        };
        let content = fs_err::read(checkout.path.join(self.get_path()))?;
        let Some((user_content, appended_content)) = content.split_at_checked(section_offset)
        else {
            return Ok(false);
        };
        if appended_content != self.file.encode_section(user_content) {
            return Ok(false);
        }
        match checkout.read_status()?.head {
            Some(head) => Ok(!self.file.is_in_commit(checkout.git, &head)?),
            None => Ok(true),
        }
    }
}

fn get_record_path(git: &Git) -> Utf8PathBuf {
    git.get_state_directory().join(RECORD_FILE)
}

fn read_generated_files(git: &Git) -> Vec<GeneratedFile> {
    read_json(&get_record_path(git)).unwrap_or_default()
}

/// Replaces any entry with the same path.
pub fn record_generated_file(git: &Git, generated_file: GeneratedFile) -> Result<()> {
    let mut generated_files = read_generated_files(git);
    generated_files.retain(|recorded_file| recorded_file.get_path() != generated_file.get_path());
    generated_files.push(generated_file);
    write_json(&get_record_path(git), &generated_files)
}

/// The checkout that holds the generated files: the main checkout, or the current one if the repository is bare.
pub fn find_setup_checkout(context: &Context) -> Option<&Utf8Path> {
    context
        .store
        .main_checkout
        .as_deref()
        .or(context.current_checkout.as_deref())
}

/// The generated files that the checkout still has.
#[derive(Default)]
struct RemainingFiles {
    on_trunk: Vec<GeneratedFile>,
    unpublished: Vec<GeneratedFile>,
}

fn load_remaining_files(context: &Context, refs: &RefSnapshot) -> Result<RemainingFiles> {
    let mut remaining_files = RemainingFiles::default();
    let Some(root) = find_setup_checkout(context) else {
        return Ok(remaining_files);
    };
    for generated_file in read_generated_files(&context.git) {
        if !generated_file.is_in_checkout(root) {
            continue;
        }
        if let Ok(trunk_tip) = refs.require_trunk_tip()
            && generated_file.file.is_in_commit(&context.git, trunk_tip)?
        {
            remaining_files.on_trunk.push(generated_file);
        } else {
            remaining_files.unpublished.push(generated_file);
        }
    }
    Ok(remaining_files)
}

/// The generated files that the checkout has and the trunk of `refs` lacks.
pub fn list_unpublished_files(context: &Context, refs: &RefSnapshot) -> Result<Vec<GeneratedFile>> {
    Ok(load_remaining_files(context, refs)?.unpublished)
}

/// Copies the current content of `generated_files` to `worktree_path`, and writes a `pr.md` for their review. Of a
/// file that existed before `admin init`, only the section is copied.
pub fn copy_generated_files(
    context: &Context,
    _subtask_lock: &SubtaskLock,
    generated_files: &[GeneratedFile],
    worktree_path: &Utf8Path,
) -> Result<()> {
    let Some(root) = find_setup_checkout(context) else {
        return Ok(());
    };
    for GeneratedFile {
        file,
        section_offset,
    } in generated_files
    {
        if section_offset.is_none() {
            let content = fs_err::read(root.join(&file.path))?;
            if create_file(worktree_path, &file.path, &content)? == CreateOutcome::Created {
                continue;
            }
        }
        if file.is_section {
            file.write_to_checkout(worktree_path)?;
        }
    }
    create_file(worktree_path, "pr.md", REVIEW_BODY)?;
    warn_of_ignored_files(context, generated_files, worktree_path)
}

fn warn_of_ignored_files(
    context: &Context,
    generated_files: &[GeneratedFile],
    worktree_path: &Utf8Path,
) -> Result<()> {
    let paths: Vec<PathBuf> = generated_files
        .iter()
        .map(|generated_file| generated_file.get_path().into())
        .collect();
    let ignored_paths = context
        .git
        .get_checkout(worktree_path)
        .filter_ignored_paths(&paths)?;
    if !ignored_paths.is_empty() {
        let path_list = text::join_with_commas(ignored_paths.iter().map(|path| path.display()));
        context.add_warning(messages::init::format_files_ignored(path_list));
    }
    Ok(())
}

/// The generated files that `git pull` would refuse to overwrite, and that [`move_files_to_backup`] can remove.
pub fn list_files_blocking_pull(
    context: &Context,
    refs: &RefSnapshot,
) -> Result<Vec<GeneratedFile>> {
    let Some(root) = find_setup_checkout(context) else {
        return Ok(Vec::new());
    };
    let checkout = context.git.get_checkout(root);
    let mut blocking_files = Vec::new();
    for generated_file in load_remaining_files(context, refs)?.on_trunk {
        if generated_file.is_uncommitted_and_removable(checkout)? {
            blocking_files.push(generated_file);
        }
    }
    Ok(blocking_files)
}

/// Copies `generated_files` to a new backup directory, which it returns. Then deletes each whole file, and truncates
/// each appended section.
pub fn move_files_to_backup(
    context: &Context,
    generated_files: &[GeneratedFile],
) -> Result<Utf8PathBuf> {
    let timestamp_ms = jiff::Timestamp::now().as_millisecond();
    let backup_directory = context
        .store
        .state_directory
        .join(BACKUP_DIRECTORY)
        .join(timestamp_ms.to_string());
    let Some(root) = find_setup_checkout(context) else {
        return Ok(backup_directory);
    };
    for generated_file in generated_files {
        let source_path = root.join(generated_file.get_path());
        let backup_path = backup_directory.join(generated_file.get_path());
        fs_err::create_dir_all(backup_path.parent().unwrap_or(&backup_directory))?;
        fs_err::copy(&source_path, &backup_path)?;
        match generated_file.section_offset {
            Some(section_offset) => {
                let file = fs_err::OpenOptions::new().write(true).open(&source_path)?;
                file.set_len(section_offset as u64)?;
            }
            None => fs_err::remove_file(&source_path)?,
        }
    }
    Ok(backup_directory)
}
