//! Writes a set-up file into a checkout without overwriting anything.

use std::io::Write;

use camino::{Utf8Path, Utf8PathBuf};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::git::Git;
use crate::messages::{Message, Result};
use crate::model::setup_files::LAUNCHER_FILE;
use crate::model::{Oid, limits};
use crate::runner::atomic_file::{CreateOutcome, FileMode, create_file_atomically};

#[derive(Clone, Serialize, Deserialize)]
pub struct SetupFile {
    /// Relative to the root of the checkout.
    pub path: String,
    pub content: String,
    /// `content` may be appended to an existing file. Its first line marks a file that already has it.
    pub is_section: bool,
    /// Shown to the user if the file is created.
    #[serde(skip)]
    pub note: Option<Message>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum WriteOutcome {
    Created,
    /// The file existed, and a section was appended to it.
    Extended,
    /// The file already has this content.
    Unchanged,
    /// The path has other content, which was not modified.
    Kept,
    /// Trunk has the file, and this checkout has not pulled it yet.
    OnTrunk,
}

impl SetupFile {
    pub fn from_content(path: &str, content: impl Into<String>) -> Self {
        Self {
            path: path.into(),
            content: content.into(),
            is_section: false,
            note: None,
        }
    }

    pub fn from_section(path: &str, section: impl Into<String>) -> Self {
        Self {
            is_section: true,
            ..Self::from_content(path, section)
        }
    }

    pub fn with_note(self, note: Message) -> Self {
        Self {
            note: Some(note),
            ..self
        }
    }

    /// Any existing file satisfies a whole file. A section requires that `existing_content` has its first line.
    pub fn is_satisfied_by(&self, existing_content: &[u8]) -> bool {
        if !self.is_section {
            return true;
        }
        let first_line = self.content.lines().next().unwrap_or_default();
        let (existing_text, _, _) = encoding_rs::UTF_8.decode(existing_content);
        existing_text.contains(first_line)
    }

    pub fn is_in_commit(&self, git: &Git, commit: &Oid) -> Result<bool> {
        let content = git.read_file(commit, &self.path, limits::MAX_DIFF_BYTES)?;
        Ok(content.is_some_and(|content| self.is_satisfied_by(&content)))
    }

    pub fn write_to_checkout(&self, root: &Utf8Path) -> Result<WriteOutcome> {
        let Some(destination) = resolve_destination(root, &self.path) else {
            return Ok(WriteOutcome::Kept);
        };
        if !destination.exists() {
            return Ok(
                match create_file(root, &self.path, self.content.as_bytes())? {
                    CreateOutcome::Created => WriteOutcome::Created,
                    CreateOutcome::AlreadyExists => WriteOutcome::Kept,
                },
            );
        }
        let existing_content = fs_err::read(&destination)?;
        if !self.is_section && existing_content != self.content.as_bytes() {
            return Ok(WriteOutcome::Kept);
        }
        if self.is_satisfied_by(&existing_content) {
            return Ok(WriteOutcome::Unchanged);
        }
        let mut file = fs_err::OpenOptions::new().append(true).open(&destination)?;
        file.write_all(&self.encode_section(&existing_content))?;
        Ok(WriteOutcome::Extended)
    }

    /// The bytes to append to `existing_content`: an empty line and the section, in the same encoding and with the
    /// same line endings.
    pub fn encode_section(&self, existing_content: &[u8]) -> Vec<u8> {
        let (existing_text, encoding, _) = encoding_rs::UTF_8.decode(existing_content);
        let separator = if existing_text.is_empty() || existing_text.ends_with('\n') {
            "\n"
        } else {
            "\n\n"
        };
        let line_ending = if existing_text.contains("\r\n") {
            "\r\n"
        } else {
            "\n"
        };
        let section = format!("{separator}{}", self.content).replace('\n', line_ending);
        match encoding.name() {
            "UTF-16LE" => section.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            "UTF-16BE" => section.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            _ => section.into_bytes(),
        }
    }
}

/// The absolute path at which `relative_path` exists or would be created. `None` if a symbolic link is dangling or
/// points outside `root`, if the path exists and is not a file, or if an ancestor is not a directory.
pub fn resolve_destination(root: &Utf8Path, relative_path: &str) -> Option<Utf8PathBuf> {
    let requested_path = root.join(relative_path);
    let existing_ancestor = requested_path
        .ancestors()
        .find(|ancestor| ancestor.symlink_metadata().is_ok())?;
    let canonical_ancestor = existing_ancestor.canonicalize_utf8().ok()?;
    if !canonical_ancestor.starts_with(root) {
        return None;
    }
    if existing_ancestor == requested_path {
        return canonical_ancestor.is_file().then_some(canonical_ancestor);
    }
    canonical_ancestor.is_dir().then_some(requested_path)
}

/// Creates a file atomically. A path that [`resolve_destination`] rejects also gives `AlreadyExists`.
pub fn create_file(root: &Utf8Path, relative_path: &str, content: &[u8]) -> Result<CreateOutcome> {
    let mode = if relative_path == LAUNCHER_FILE {
        FileMode::Executable
    } else {
        FileMode::Regular
    };
    match resolve_destination(root, relative_path) {
        Some(destination) if !destination.exists() => {
            Ok(create_file_atomically(destination, content, mode)?)
        }
        _ => Ok(CreateOutcome::AlreadyExists),
    }
}
