//! The keys and tables of the policy file.

use std::num::NonZeroUsize;

use serde::{Deserialize, Serialize};

use super::patterns::PathPatterns;
use super::values::{MinimumVersion, Percentages, PolicyDuration, deserialize_logins};
use crate::model::ids::{Branch, RemoteName, SubtaskPrefix, WorkflowFileName};
use crate::model::{Language, limits};

pub const POLICY_FILE: &str = ".workflow.toml";

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
    pub minimum_version: Option<MinimumVersion>,
    pub trunk: Option<Branch>,
    pub remote: Option<RemoteName>,
    pub prefix: SubtaskPrefix,
    pub language: Option<Language>,
    /// GitHub accounts that agents use. Nothing that they do counts as a person's decision.
    #[serde(deserialize_with = "deserialize_logins")]
    pub agents: Vec<String>,
    pub high_risk: PathPatterns,
    /// A template for the subject of a branch's commits, with `{id}`, `{task}`, `{type}` and `{title}`.
    pub commit_subject: Option<String>,
    #[serde(rename = "check")]
    pub checks: Vec<CheckConfig>,
    pub guards: GuardsConfig,
    pub ci: CiConfig,
    pub merge_queue: MergeQueueConfig,
    pub worktree: WorktreeConfig,
    #[serde(rename = "task")]
    pub tracker: Option<TrackerConfig>,
    pub deploy: Option<DeployConfig>,
    pub release: Option<ReleaseConfig>,
}

/// Where the policy in force was read from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, schemars::JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum PolicySource {
    Trunk,
    /// Trunk has no policy yet.
    MainCheckout,
    /// The change is to the policy file alone.
    Worktree,
    Defaults,
}

/// The check cache stores a digest of this type's JSON, so changing its serialization invalidates every cached pass.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckConfig {
    pub name: String,
    pub run: String,
    pub paths: Option<PathPatterns>,
    #[serde(default = "PolicyDuration::from_minutes::<10>")]
    pub timeout: PolicyDuration,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct GuardsConfig {
    pub max_file_mib: u64,
    pub allow_markers: PathPatterns,
    pub allow_secrets: PathPatterns,
    pub allow_large: PathPatterns,
    pub allow_nested: PathPatterns,
    #[serde(skip_serializing_if = "PathPatterns::is_empty")]
    pub allow_artifacts: PathPatterns,
    #[serde(skip_serializing_if = "PathPatterns::is_empty")]
    pub allow_links: PathPatterns,
    #[serde(skip_serializing_if = "PathPatterns::is_empty")]
    pub allow_unpushed: PathPatterns,
}

impl Default for GuardsConfig {
    fn default() -> Self {
        Self {
            max_file_mib: limits::DEFAULT_MAX_FILE_MIB,
            allow_markers: PathPatterns::default(),
            allow_secrets: PathPatterns::default(),
            allow_large: PathPatterns::default(),
            allow_nested: PathPatterns::default(),
            allow_artifacts: PathPatterns::default(),
            allow_links: PathPatterns::default(),
            allow_unpushed: PathPatterns::default(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CiConfig {
    pub enabled: bool,
    pub required: Vec<String>,
    /// How long the head of the merge queue may wait for CI before later entries are merged first.
    pub timeout: PolicyDuration,
}

impl Default for CiConfig {
    fn default() -> Self {
        Self {
            enabled: true,
            required: Vec::new(),
            timeout: PolicyDuration::from_minutes::<60>(),
        }
    }
}

const DEFAULT_MAX_PARALLEL_CHECKS: NonZeroUsize = NonZeroUsize::new(10).unwrap();
const DEFAULT_BLOCKING_LABELS: [&str; 7] = [
    "do-not-merge",
    "do-not-merge-yet",
    "dont-merge",
    "no-merge",
    "dnm",
    "hold",
    "on-hold",
];

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct MergeQueueConfig {
    /// A pull request with one of these labels is not merged.
    pub blocking_labels: Vec<String>,
    /// The files in which the order of insertions does not matter. `None` selects the usual names of a changelog.
    pub append_only: Option<PathPatterns>,
    /// How many entries each tested prefix of the built-in queue adds to the one before it.
    pub batch_size: NonZeroUsize,
    /// How many prefixes CI tests at once.
    pub max_parallel_checks: NonZeroUsize,
    /// The checks of a pull request itself, such as a title lint, which do not count on a batch.
    pub ignored_checks: Vec<String>,
}

const CHANGELOG_NAME_PREFIXES: [&str; 4] = ["CHANGELOG", "CHANGES", "NEWS", "HISTORY"];
const DOCUMENT_EXTENSIONS: [&str; 9] = [
    "md", "markdown", "mdx", "rst", "txt", "adoc", "asciidoc", "org", "rdoc",
];

impl MergeQueueConfig {
    /// By default `HISTORY.py` and `NEWS/feed.js` are not append-only: in code, order is behaviour.
    pub fn is_append_only(&self, path: &str) -> bool {
        if let Some(patterns) = &self.append_only {
            return patterns.is_match(path);
        }
        let file_name = path.rsplit('/').next().unwrap_or(path);
        let is_document = file_name.rsplit_once('.').is_none_or(|(_, extension)| {
            DOCUMENT_EXTENSIONS.contains(&extension.to_ascii_lowercase().as_str())
                || extension.bytes().all(|byte| byte.is_ascii_digit())
        });
        let mut prefixes = CHANGELOG_NAME_PREFIXES.iter();
        is_document && prefixes.any(|prefix| file_name.starts_with(prefix))
    }
}

impl Default for MergeQueueConfig {
    fn default() -> Self {
        Self {
            blocking_labels: DEFAULT_BLOCKING_LABELS.map(Into::into).into(),
            append_only: None,
            batch_size: NonZeroUsize::MIN,
            max_parallel_checks: DEFAULT_MAX_PARALLEL_CHECKS,
            ignored_checks: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct WorktreeConfig {
    pub root: Option<String>,
    pub setup: Option<String>,
    pub timeout: PolicyDuration,
    /// Ignored paths that may be deleted with a worktree, besides the well-known caches.
    pub caches: PathPatterns,
    pub submodules: bool,
    pub spare: bool,
}

impl Default for WorktreeConfig {
    fn default() -> Self {
        Self {
            root: None,
            setup: None,
            timeout: PolicyDuration::from_minutes::<20>(),
            caches: PathPatterns::default(),
            submodules: true,
            spare: true,
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TrackerConfig {
    pub command: String,
    #[serde(default = "PolicyDuration::from_minutes::<1>")]
    pub timeout: PolicyDuration,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DeployConfig {
    pub command: Option<String>,
    /// The alternative to `command`.
    pub workflow: Option<WorkflowFileName>,
    #[serde(default)]
    pub canary: Percentages,
    #[serde(default)]
    pub bake: PolicyDuration,
    #[serde(default = "PolicyDuration::from_minutes::<15>")]
    pub timeout: PolicyDuration,
    #[serde(default = "get_default_environment")]
    pub environment: String,
}

fn get_default_environment() -> String {
    "production".into()
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReleaseConfig {
    pub command: String,
    #[serde(default)]
    pub steps: Percentages,
    #[serde(default)]
    pub bake: PolicyDuration,
    #[serde(default = "PolicyDuration::from_minutes::<5>")]
    pub timeout: PolicyDuration,
    #[serde(default)]
    pub flag_scope: FlagScope,
}

/// What the release provider keys its flags on.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum FlagScope {
    #[default]
    Task,
    Subtask,
}
