//! One file of a change.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ids::Oid;
use super::policy::POLICY_FILE;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ChangedFile {
    pub path: String,
    pub status: FileStatus,
    pub mode: u32,
    pub blob: Oid,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum FileStatus {
    Added,
    Modified,
    Deleted,
}

pub fn is_policy_only_change(files: &[ChangedFile]) -> bool {
    matches!(files, [file] if file.path == POLICY_FILE)
}
