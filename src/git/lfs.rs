//! Git LFS, and the other conversions that make a blob smaller than its file.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::checkout::Checkout;
use super::encoding::encode_paths;
use super::refs::RefUpdate;
use super::repository::Git;
use crate::messages::Result;
use crate::model::{Oid, RemoteName};
use crate::runner::find_program;

const UPLOAD_TIMEOUT: Duration = Duration::from_hours(1);
/// Git treats a file as binary if this many bytes at its start contain a NUL.
const BINARY_PROBE_BYTES: u64 = 8000;

impl Git {
    /// Whether `attributes`, the content of a `.gitattributes` file, uses Git LFS while LFS is not
    /// installed or not configured. Git itself reports no error in that case.
    pub fn is_required_lfs_missing(&self, attributes: &[u8]) -> bool {
        let uses_lfs = String::from_utf8_lossy(attributes)
            .lines()
            .filter(|line| !line.starts_with('#'))
            .flat_map(str::split_whitespace)
            .any(|attribute| attribute == "filter=lfs");
        uses_lfs && (!self.has_lfs_filter() || find_program("git-lfs").is_none())
    }

    /// Returns the file in this clone's LFS storage that `line` of a pointer names, if it is an `oid` line.
    pub fn get_lfs_object_path(&self, line: &[u8]) -> Option<PathBuf> {
        const OID_LENGTH: usize = 64;
        let oid = line.strip_prefix(b"oid sha256:")?.trim_ascii_end();
        if oid.len() != OID_LENGTH || !oid.iter().all(u8::is_ascii_hexdigit) {
            return None;
        }
        let oid = str::from_utf8(oid).ok()?;
        let storage = self.config.get_value("lfs.storage").unwrap_or("lfs");
        let relative_path = format!("objects/{}/{}/{oid}", &oid[..2], &oid[2..4]);
        Some(
            self.common_directory
                .join(storage)
                .join(relative_path)
                .into(),
        )
    }

    fn has_lfs_filter(&self) -> bool {
        self.config.get_value("filter.lfs.clean").is_some()
    }
}

impl Checkout<'_> {
    /// For each of `paths`, whether its blob may be smaller than the file: a filter such as Git LFS, an encoding or
    /// line ending conversion applies.
    pub fn predict_shrinking(&self, paths: &[&str]) -> Result<Vec<bool>> {
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let attributes = ["filter", "working-tree-encoding"];
        let command = self
            .build_command(["check-attr", "-z", "--stdin"])
            .with_args(attributes)
            .with_stdin(encode_paths(paths));
        let listing = self.git.run_requiring_success(&command)?.stdout;
        let fields: Vec<_> = listing.split(|&byte| byte == 0).collect();
        let (records, _) = fields.as_chunks::<3>();
        let predictions =
            paths
                .iter()
                .zip(records.chunks(attributes.len()))
                .map(|(path, records)| {
                    let is_converted = records
                        .iter()
                        .any(|[_, _, value]| !matches!(*value, b"unspecified" | b"unset"));
                    Ok(is_converted || is_crlf_text(self.path.join(path).as_std_path())?)
                });
        predictions.collect()
    }

    /// Uploads the LFS objects of the branches in `updates`. Git LFS normally does so from its own
    /// `pre-push` hook; a clone that lacks the hook would push only the pointer files.
    pub fn upload_lfs_objects(&self, remote: &RemoteName, updates: &[RefUpdate]) -> Result<()> {
        if !self.git.has_lfs_filter() || !self.git.common_directory.join("lfs/objects").exists() {
            return Ok(());
        }
        let branch_heads: Vec<_> = updates
            .iter()
            .filter(|update| update.name.starts_with("refs/heads/"))
            .filter_map(|update| update.new_oid.as_ref())
            .map(Oid::as_str)
            .collect();
        if branch_heads.is_empty() {
            return Ok(());
        }
        let connection = self.git.prepare_connection(remote)?;
        let command = self
            .build_command(["lfs", "push", &connection.destination])
            .with_args(branch_heads)
            .with_timeout(UPLOAD_TIMEOUT)
            .with_kill_on_parent_exit();
        self.run_hook_command("Git LFS pre-push", command)
    }
}

/// Reads up to `max_bytes` of the LFS object at `path`. It is empty if this clone does not have the object, and so
/// cannot upload it.
pub fn read_lfs_object(path: &Path, max_bytes: usize) -> Result<Vec<u8>> {
    let mut content = Vec::new();
    match fs_err::File::open(path) {
        Ok(file) => file.take(max_bytes as u64).read_to_end(&mut content)?,
        Err(error) if error.kind() == ErrorKind::NotFound => 0,
        Err(error) => return Err(error.into()),
    };
    Ok(content)
}

fn is_crlf_text(path: &Path) -> Result<bool> {
    let mut prefix = Vec::new();
    fs_err::File::open(path)?
        .take(BINARY_PROBE_BYTES)
        .read_to_end(&mut prefix)?;
    Ok(!prefix.contains(&0) && prefix.array_windows().any(|pair| pair == b"\r\n"))
}
