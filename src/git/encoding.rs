//! Conversions between Rust values and the bytes that git reads and prints.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::error::GitError;
use crate::messages::Result;
use crate::model::Oid;

pub fn parse_oid(text: &str) -> Result<Oid> {
    text.parse().map_err(|_| {
        GitError::InvalidObjectId {
            text: text.to_owned(),
        }
        .into()
    })
}

pub fn parse_oid_lines(text: &str) -> Result<Vec<Oid>> {
    text.lines().map(parse_oid).collect()
}

/// Splits `-z` output into its non-empty fields.
pub fn split_nul_fields(bytes: &[u8]) -> impl Iterator<Item = &[u8]> {
    bytes
        .split(|&byte| byte == 0)
        .filter(|field| !field.is_empty())
}

/// Keeps the exact bytes, which need not be UTF-8.
pub fn decode_path(bytes: &[u8]) -> PathBuf {
    OsStr::from_bytes(bytes).into()
}

/// Builds the input of `-z --stdin`: each path followed by a NUL byte.
pub fn encode_paths(paths: impl IntoIterator<Item: AsRef<Path>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for path in paths {
        bytes.extend_from_slice(path.as_ref().as_os_str().as_bytes());
        bytes.push(0);
    }
    bytes
}
