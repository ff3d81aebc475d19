//! The results of `check`: the policy's checks, the built-in guards, and the cache of both.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Risk;
use super::changed_file::ChangedFile;
use super::ids::{Digest, Oid};

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct LocalCheckResult {
    pub name: String,
    #[serde(rename = "result")]
    pub status: LocalCheckStatus,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub seconds: Option<f64>,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// The end of a failed check's output.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub output: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum LocalCheckStatus {
    Passed,
    /// It passed on the same tree before.
    Cached,
    /// None of its paths changed.
    Skipped,
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GuardKind {
    ConflictMarkers,
    Secret,
    LargeFile,
    NestedRepository,
    #[serde(rename = "dependency_folder")]
    #[strum(serialize = "dependency_folder")]
    DependencyDirectory,
    BuildOutput,
    PatchLeftover,
    BodyFile,
    ExternalLink,
    IncludedFile,
    UnignoredFile,
    UnfilteredFile,
    HiddenEdit,
    StaleFile,
    DirtySubmodule,
    UnpushedSubmodule,
    Policy,
}

/// A file that a built-in guard rejects.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct Finding {
    pub guard: GuardKind,
    pub path: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    pub message: String,
}

impl Finding {
    pub fn new(guard: GuardKind, path: &str, message: String) -> Self {
        Self {
            guard,
            path: path.to_owned(),
            line: None,
            message,
        }
    }
}

/// The last `check` of a worktree. It is stored in a file, because `check` writes no git object or ref.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct CheckCacheEntry {
    pub tree: Oid,
    pub base: Oid,
    /// A digest of the worktree's files, which is much cheaper to compute than `tree`.
    #[serde(rename = "survey")]
    pub scan_digest: Digest,
    /// A digest of the checks and guards that applied.
    #[serde(rename = "policy")]
    pub policy_digest: Digest,
    pub files: Vec<ChangedFile>,
    /// The digests of the checks that passed on `tree`.
    #[serde(rename = "passed")]
    pub passed_checks: BTreeSet<Digest>,
    /// For the digest of a check, the files that its command is known to rewrite with the same content.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub rewritten_paths: BTreeMap<Digest, BTreeSet<String>>,
    /// The risk that the paths of `files` have on a commit of trunk.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub path_risk: Option<(Oid, Risk)>,
    /// The guards and every applicable check passed.
    #[serde(rename = "complete")]
    pub has_passed: bool,
}
