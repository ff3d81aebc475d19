//! Creates commits.

use std::time::Duration;

pub use super::author::Author;
use super::command::{GitCommandExt, TOOL_EMAIL, TOOL_NAME};
use super::encoding::{parse_oid, parse_oid_lines};
use super::error::GitError;
use super::repository::Git;
use crate::messages::Result;
use crate::model::Oid;

/// Allows time for the user to touch a hardware signing key.
const SIGNING_TIMEOUT: Duration = Duration::from_mins(1);

/// A commit for `workflow`'s internal use: unsigned, and independent of the user's identity.
pub struct MetadataCommit<'a> {
    pub tree: &'a Oid,
    /// Duplicates are written once.
    pub parents: Vec<&'a Oid>,
    pub message: String,
    /// The author date and the committer date, in seconds since the Unix epoch.
    pub timestamp_seconds: i64,
}

impl MetadataCommit<'_> {
    fn to_raw_object(&self) -> String {
        let mut headers = format!("tree {}\n", self.tree);
        for (index, parent) in self.parents.iter().enumerate() {
            if !self.parents[..index].contains(parent) {
                headers.push_str(&format!("parent {parent}\n"));
            }
        }
        let identity = format!(
            "{TOOL_NAME} <{TOOL_EMAIL}> {} +0000",
            self.timestamp_seconds
        );
        format!(
            "{headers}author {identity}\ncommitter {identity}\n\n{}\n",
            self.message
        )
    }
}

impl Git {
    /// Writes all of `commits` with one process, and returns their ids in the same order.
    pub fn write_metadata_commits(&self, commits: &[MetadataCommit<'_>]) -> Result<Vec<Oid>> {
        let mut command = self.build_command(["hash-object", "-w", "-t", "commit", "--no-filters"]);
        let output = match commits {
            [] => return Ok(Vec::new()),
            [commit] => self.run_requiring_success(
                &command
                    .with_arg("--stdin")
                    .with_stdin(commit.to_raw_object()),
            )?,
            _ => {
                let directory = self.create_temporary_directory()?;
                for (index, commit) in commits.iter().enumerate() {
                    let path = directory.path().join(index.to_string());
                    fs_err::write(&path, commit.to_raw_object())?;
                    command = command.with_arg(path);
                }
                self.run_requiring_success(&command)?
            }
        };
        let oids = parse_oid_lines(&output.get_stdout_text())?;
        for (oid, commit) in oids.iter().zip(commits) {
            self.cache_tree(oid, commit.tree);
        }
        Ok(oids)
    }

    /// Writes one [`MetadataCommit`] with the current time as its date.
    pub fn write_metadata_commit(
        &self,
        tree: &Oid,
        parents: Vec<&Oid>,
        message: String,
    ) -> Result<Oid> {
        let commit = MetadataCommit {
            tree,
            parents,
            message,
            timestamp_seconds: jiff::Timestamp::now().as_second(),
        };
        let [oid] = self.write_commit_array([commit])?;
        Ok(oid)
    }

    /// Like [`Self::write_metadata_commits`], but fails unless git prints exactly `N` ids.
    pub(super) fn write_commit_array<const N: usize>(
        &self,
        commits: [MetadataCommit<'_>; N],
    ) -> Result<[Oid; N]> {
        let oids = self.write_metadata_commits(&commits)?;
        oids.try_into().map_err(|_| {
            GitError::InvalidObjectId {
                text: String::new(),
            }
            .into()
        })
    }

    /// Creates a commit to be published, signed if `commit.gpgSign` is set.
    ///
    /// Pass `author` to preserve the authorship of a restacked change. The committer then defaults
    /// to `workflow`, because a CI runner may have no identity.
    pub fn create_commit(
        &self,
        tree: &Oid,
        parents: &[&Oid],
        message: &str,
        author: Option<&Author>,
    ) -> Result<Oid> {
        let mut command = self
            .build_command(["commit-tree", tree.as_str()])
            .with_args(parents.iter().flat_map(|parent| ["-p", parent.as_str()]))
            .with_timeout(SIGNING_TIMEOUT)
            .with_stdin(message);
        if self.is_signing_enabled() {
            command = command.with_arg("-S");
        }
        if let Some(author) = author {
            if !self.has_committer_email() {
                command = command.with_tool_identity();
            }
            command = command
                .with_env("GIT_AUTHOR_NAME", &author.name)
                .with_env("GIT_AUTHOR_EMAIL", &author.email);
        }

        let output = self.run_unchecked(&command)?;
        if !output.is_success() {
            let error = GitError::find_environment_error(&output).unwrap_or_else(|| {
                GitError::CommitFailed {
                    exit_description: output.describe_exit(),
                    stderr: output.get_stderr_text(),
                }
            });
            return Err(error.into());
        }
        let commit = parse_oid(&output.get_stdout_text())?;
        self.cache_tree(&commit, tree);
        Ok(commit)
    }

    pub fn is_signing_enabled(&self) -> bool {
        self.config.is_true("commit.gpgsign")
    }

    /// Whether git can determine a committer name and email address.
    pub fn has_identity(&self) -> Result<bool> {
        let command = self.build_command(["var", "GIT_COMMITTER_IDENT"]);
        Ok(self.run_unchecked(&command)?.is_success())
    }

    fn has_committer_email(&self) -> bool {
        self.config.get_value("user.email").is_some()
            || std::env::var_os("GIT_COMMITTER_EMAIL").is_some()
    }
}
