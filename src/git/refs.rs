//! Reads many refs with one process, and updates several atomically.

use std::borrow::Cow;

use super::lock::RepositoryLock;
use super::repository::Git;
use crate::messages::Result;
use crate::model::{Oid, limits};
use crate::runner::{CaptureMode, ExitStatus, ProcessSpec};

const FORMAT_WITH_MESSAGE: &str =
    "--format=%(refname)%00%(objectname)%00%(tree)%00%(symref)%00%(objectsize)%00%(contents)%00";
const FORMAT_WITH_EMPTY_MESSAGE: &str =
    "--format=%(refname)%00%(objectname)%00%(tree)%00%(symref)%00%(objectsize)%00%00";
/// Far above the total size of valid records.
const MAX_LISTING_BYTES: usize = 8 * 1024 * 1024;
/// Keeps a command line below the operating system's length limit.
const MAX_REFS_PER_COMMAND: usize = 1000;

#[derive(Debug, PartialEq)]
pub struct Ref {
    pub name: String,
    pub oid: Oid,
    /// `None` if `oid` is not a commit.
    pub tree: Option<Oid>,
    /// The target of a symbolic ref, and otherwise empty.
    pub symref: String,
    /// The size of the object in bytes.
    pub size: usize,
    /// The commit message. Empty if it exceeds [`limits::MAX_RECORD_BYTES`] or `oid` is not a commit.
    pub message: String,
}

/// A compare-and-swap of one ref.
#[derive(Clone, Debug)]
pub struct RefUpdate {
    pub name: String,
    /// `None` deletes the ref.
    pub new_oid: Option<Oid>,
    /// `None` requires that the ref does not exist.
    pub expected_oid: Option<Oid>,
}

impl RefUpdate {
    /// Formats a line for `update-ref --stdin`. Deleting a ref that does not exist needs none.
    fn to_instruction(&self) -> Option<String> {
        let name = &self.name;
        match (&self.new_oid, &self.expected_oid) {
            (Some(new_oid), None) => Some(format!("create {name} {new_oid}\n")),
            (Some(new_oid), Some(expected_oid)) => {
                Some(format!("update {name} {new_oid} {expected_oid}\n"))
            }
            (None, Some(expected_oid)) => Some(format!("delete {name} {expected_oid}\n")),
            (None, None) => None,
        }
    }
}

impl Git {
    /// Lists the refs that match any of `patterns`, in the syntax of `for-each-ref`.
    pub fn list_refs(&self, patterns: &[String]) -> Result<Vec<Ref>> {
        let command = self
            .build_list_command(FORMAT_WITH_MESSAGE, patterns)
            .with_capture(CaptureMode::StdoutUpTo(MAX_LISTING_BYTES));
        let output = self.run_allowing_truncation(&command)?;
        let refs = if output.status == ExitStatus::OutputLimitExceeded {
            self.list_refs_in_batches(patterns)?
        } else {
            parse_refs(&output.stdout)
        };
        for reference in &refs {
            if let Some(tree) = &reference.tree {
                self.cache_tree(&reference.oid, tree);
            }
        }
        Ok(refs)
    }

    pub fn read_ref(&self, name: &str) -> Result<Option<Ref>> {
        let refs = self.list_refs(&[name.to_owned()])?;
        Ok(refs.into_iter().find(|reference| reference.name == name))
    }

    /// Reads the message of `commit` whatever its size, which [`Self::list_refs`] does not.
    pub fn read_commit_message(&self, commit: &Oid) -> Result<String> {
        let command = self.build_command(["cat-file", "commit", commit.as_str()]);
        let object = self.run_requiring_success(&command)?.get_stdout_text();
        let (_headers, message) = object.split_once("\n\n").unwrap_or_default();
        Ok(message.to_owned())
    }

    /// Applies all of `updates` or none.
    pub fn update_refs(&self, _lock: &RepositoryLock, updates: &[RefUpdate]) -> Result<()> {
        let instructions: String = updates
            .iter()
            .filter_map(RefUpdate::to_instruction)
            .collect();
        if instructions.is_empty() {
            return Ok(());
        }
        let command = self
            .build_command(["update-ref", "-m", "workflow", "--stdin"])
            .with_stdin(instructions);
        self.run_requiring_success(&command)?;
        Ok(())
    }

    /// Omits the messages of oversized objects, so that one huge record cannot hide the others.
    fn list_refs_in_batches(&self, patterns: &[String]) -> Result<Vec<Ref>> {
        let command = self.build_list_command(FORMAT_WITH_EMPTY_MESSAGE, patterns);
        let mut refs = Vec::new();
        let mut names_to_read = Vec::new();
        for reference in parse_refs(&self.run_requiring_success(&command)?.stdout) {
            if reference.size <= limits::MAX_RECORD_BYTES {
                names_to_read.push(reference.name);
            } else {
                refs.push(reference);
            }
        }
        for names in names_to_read.chunks(MAX_REFS_PER_COMMAND) {
            let command = self.build_list_command(FORMAT_WITH_MESSAGE, names);
            refs.extend(parse_refs(&self.run_requiring_success(&command)?.stdout));
        }
        Ok(refs)
    }

    fn build_list_command(&self, format_option: &str, patterns: &[String]) -> ProcessSpec {
        self.build_command(["for-each-ref", format_option])
            .with_args(patterns)
    }
}

/// Parses the output of `for-each-ref`, which has six NUL-terminated fields for each ref.
pub fn parse_refs(listing: &[u8]) -> Vec<Ref> {
    let fields: Vec<_> = listing
        .split(|&byte| byte == 0)
        .map(String::from_utf8_lossy)
        .collect();
    let (records, _) = fields.as_chunks();
    records.iter().filter_map(parse_ref).collect()
}

fn parse_ref(fields: &[Cow<'_, str>; 6]) -> Option<Ref> {
    let [name, oid, tree, symref, size, message] = fields;
    let tree: Option<Oid> = tree.parse().ok();
    let message = if tree.is_some() && message.len() <= limits::MAX_RECORD_BYTES {
        message.to_string()
    } else {
        String::new()
    };
    Some(Ref {
        // The newline terminates the previous record.
        name: name.trim_start_matches('\n').to_owned(),
        oid: oid.parse().ok()?,
        tree,
        symref: symref.to_string(),
        size: size.parse().ok()?,
        message,
    })
}
