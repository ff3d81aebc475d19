//! Reads and validates the text of a pull request, a comment or a reply.

use std::io::{IsTerminal, Read};

use camino::Utf8Path;

use super::error::WorktreeError;
use super::ignored_files::unignored_paths::record_refused_body_file;
use super::included_files::IncludedFiles;
use super::private_values::contains_private_value;
use crate::context::Context;
use crate::messages::Result;
use crate::model::NextAction;
use crate::model::limits::MAX_BODY_CHARS;
use crate::model::text::{decode_text, escape_control_characters};
use crate::rules::body::strip_trailing_block;
use crate::rules::marker::escape_markers;
use crate::rules::secrets::{find_secret, is_secret_file};
use crate::runner::redaction::contains_credential;
use crate::store::RefSnapshot;

/// The size of the longest body in any supported encoding, with a byte order mark.
const MAX_BODY_BYTES: u64 = 4 * MAX_BODY_CHARS as u64 + 4;

const STDIN_PATH: &str = "-";

pub struct Body {
    pub text: String,
    /// The path of the body's file relative to the current checkout, if the file is in it.
    pub worktree_file: Option<String>,
}

impl Body {
    /// Validates the value of `--body`.
    pub fn from_argument(context: &Context, refs: &RefSnapshot, text: &str) -> Result<Self> {
        require_no_private_value(context, refs, text, "--body")?;
        Ok(Self {
            text: sanitize_body(text, "--body")?,
            worktree_file: None,
        })
    }
}

/// Reads the value of `--body-file`: a path relative to the current directory, or `-` for stdin.
pub fn read_body_file(context: &Context, refs: &RefSnapshot, path: &Utf8Path) -> Result<Body> {
    let (text, bytes) = read_body_text(context, path)
        .map_err(|error| error.with_next_actions([NextAction::WriteBody, NextAction::Retry]))?;
    let worktree_file = if path == STDIN_PATH {
        find_redirected_file(context, &bytes)?
    } else {
        find_path_in_checkout(context, path)
    };
    if is_private_file(context, path, worktree_file.as_deref())? {
        let argument_name = format!("--body-file {path}");
        return Err(WorktreeError::CredentialInArgument { argument_name }.into());
    }
    require_no_private_value(context, refs, &text, &format!("--body-file {path}"))?;
    if let Some(path) = &worktree_file {
        require_unchecked_file(context, refs, path)?;
    }
    Ok(Body {
        text,
        worktree_file,
    })
}

/// Whether the guards would refuse the file at `path` for its name, or as a copy made for `.worktreeinclude`.
fn is_private_file(
    context: &Context,
    path: &Utf8Path,
    worktree_file: Option<&str>,
) -> Result<bool> {
    if is_secret_file(path.as_str()) {
        return Ok(true);
    }
    let (Some(checkout_path), Some(worktree_file)) = (&context.current_checkout, worktree_file)
    else {
        return Ok(false);
    };
    let included_files = IncludedFiles::load(context)?;
    Ok(included_files
        .find_source(checkout_path, worktree_file)?
        .is_some())
}

/// Fails if a check passed with `path` as an untracked file of the change. The pass may depend on the
/// file, and so would another run, because a body file stays on disk.
fn require_unchecked_file(context: &Context, refs: &RefSnapshot, path: &str) -> Result<()> {
    let Some(subtask_id) = context.find_current_subtask(refs) else {
        return Ok(());
    };
    let Some(record) = refs.find_worktree_record(&subtask_id) else {
        return Ok(());
    };
    let Some(mut entry) = context.store.check_cache.read_entry(&subtask_id) else {
        return Ok(());
    };
    let was_checked =
        !entry.passed_checks.is_empty() && entry.files.iter().any(|file| file.path == path);
    // A committed file stays in the change even if `--body-file` names it.
    if !was_checked
        || record.is_body_file(path)
        || context
            .git
            .read_file(&record.sync_state.head, path, 0)?
            .is_some()
    {
        return Ok(());
    }
    // Any other file belongs to the change, as a changelog fragment does.
    if is_root_text_file(path) {
        record_refused_body_file(context.git.get_checkout(&record.path), path)?;
        entry.has_passed = false;
        context.store.check_cache.write_entry(&subtask_id, &entry)?;
    }
    let path = path.to_owned();
    Err(WorktreeError::BodyFileChecked { path }.into())
}

fn is_root_text_file(path: &str) -> bool {
    !path.contains('/')
        && matches!(
            Utf8Path::new(path).extension(),
            Some("md" | "markdown" | "txt")
        )
}

/// Returns the untracked text file at the root of the current checkout whose content is `stdin_bytes`.
fn find_redirected_file(context: &Context, stdin_bytes: &[u8]) -> Result<Option<String>> {
    let Some(root) = &context.current_checkout else {
        return Ok(None);
    };
    for entry in root.read_dir_utf8()? {
        if let Ok(entry) = entry
            && is_root_text_file(entry.file_name())
            && entry.metadata().is_ok_and(|metadata| {
                metadata.is_file() && metadata.len() == stdin_bytes.len() as u64
            })
            && fs_err::read(entry.path())? == stdin_bytes
        {
            let status = context.git.get_checkout(root).read_status()?;
            let is_untracked = status.entries.iter().any(|status_entry| {
                status_entry.is_untracked && status_entry.path.as_os_str() == entry.file_name()
            });
            if is_untracked {
                return Ok(Some(entry.file_name().to_owned()));
            }
        }
    }
    Ok(None)
}

/// Returns the sanitized text and the bytes that were read.
fn read_body_text(context: &Context, path: &Utf8Path) -> Result<(String, Vec<u8>)> {
    let absolute_path = context.current_directory.join(path);
    let read_result = if path == STDIN_PATH {
        read_stdin()
    } else {
        std::fs::File::open(&absolute_path).and_then(read_bounded)
    };
    let bytes = read_result.map_err(|cause| WorktreeError::BodyFileUnreadable {
        path: absolute_path,
        cause,
    })?;
    let argument_name = format!("--body-file {path}");
    if bytes.len() as u64 > MAX_BODY_BYTES {
        return Err(WorktreeError::BodyTooLong { argument_name }.into());
    }
    let Some(text) = decode_text(&bytes) else {
        return Err(WorktreeError::BodyNotUtf8 { argument_name }.into());
    };
    Ok((sanitize_body(&text, &argument_name)?, bytes))
}

/// A terminal counts as empty input, so that the command does not block.
fn read_stdin() -> std::io::Result<Vec<u8>> {
    let stdin = std::io::stdin();
    if stdin.is_terminal() {
        return Ok(Vec::new());
    }
    read_bounded(stdin)
}

/// Reads one byte more than [`MAX_BODY_BYTES`], so that the caller can detect a longer input.
fn read_bounded(reader: impl Read) -> std::io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_BODY_BYTES + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn find_path_in_checkout(context: &Context, path: &Utf8Path) -> Option<String> {
    // Only the directory is resolved: if the file is a symbolic link, commits must exclude the link
    // and not its target.
    let absolute_path = context.current_directory.join(path);
    let directory = absolute_path.parent()?.canonicalize_utf8().ok()?;
    let resolved_path = directory.join(absolute_path.file_name()?);
    let relative_path = resolved_path
        .strip_prefix(context.current_checkout.as_ref()?)
        .ok()?;
    Some(relative_path.to_string())
}

/// Adds the body's file to the current worktree's record, so that later checks and commits exclude
/// it. Acquires the SubTask's lock. Returns the refs afterwards.
pub fn exclude_body_file(
    context: &Context,
    known_refs: &RefSnapshot,
    body: &Body,
) -> Result<RefSnapshot> {
    let Some(path) = &body.worktree_file else {
        return Ok(known_refs.clone());
    };
    let Some(subtask_id) = context.find_current_subtask(known_refs) else {
        return Ok(known_refs.clone());
    };
    let known_record = known_refs.find_worktree_record(&subtask_id);
    if known_record.is_some_and(|record| record.is_body_file(path)) {
        return Ok(known_refs.clone());
    }
    let subtask_lock = context.store.locks.lock_subtask(&subtask_id)?;
    let refs = context.read_refs()?;
    let Some(stored_record) = refs.find_stored_worktree_record(&subtask_id) else {
        return Ok(refs);
    };
    let mut record = stored_record.value.clone();
    record.body_files.insert(path.clone());
    context
        .store
        .worktree_records
        .save_record(&subtask_lock, record, &stored_record.oid)?;
    context.read_refs()
}

fn sanitize_body(text: &str, argument_name: &str) -> Result<String> {
    let text = strip_trailing_block(text);
    let text = escape_markers(&escape_control_characters(text));
    if text.trim().is_empty() {
        let argument_name = argument_name.to_owned();
        return Err(WorktreeError::BodyEmpty { argument_name }.into());
    }
    if text.chars().count() > MAX_BODY_CHARS {
        let argument_name = argument_name.to_owned();
        return Err(WorktreeError::BodyTooLong { argument_name }.into());
    }
    require_no_credential(&text, argument_name)?;
    // Unlike a title, a body quotes code and logs, so the rules for files apply too.
    if find_secret("", text.as_bytes()).is_some() {
        let argument_name = argument_name.to_owned();
        return Err(WorktreeError::CredentialInArgument { argument_name }.into());
    }
    Ok(text)
}

pub fn require_no_credential(text: &str, argument_name: &str) -> Result<()> {
    if contains_credential(text) {
        let argument_name = argument_name.to_owned();
        return Err(WorktreeError::CredentialInArgument { argument_name }.into());
    }
    Ok(())
}

/// Fails if `text` has a credential of this clone's private files or environment.
pub fn require_no_private_value(
    context: &Context,
    refs: &RefSnapshot,
    text: &str,
    argument_name: &str,
) -> Result<()> {
    if contains_private_value(context, refs, text)? {
        let argument_name = argument_name.to_owned();
        return Err(WorktreeError::CredentialInArgument { argument_name }.into());
    }
    Ok(())
}
