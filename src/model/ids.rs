//! Identifiers. Those that users type are validated when parsed, so that none can be mistaken for an option or a path.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use clap::ValueEnum;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};
use unicode_normalization::UnicodeNormalization;

use super::invalid_value::InvalidValue;
use super::limits;

macro_rules! impl_string_access {
    ($name:ident) => {
        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.pad(&self.0)
            }
        }
    };
}

/// A string that is trimmed, must satisfy `$is_valid`, and is stored in Unicode NFC.
macro_rules! define_validated_string {
    ($(#[$doc:meta])* $name:ident, $is_valid:ident, $error:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
        #[serde(try_from = "String")]
        #[schemars(inline)]
        pub struct $name(String);

        impl_string_access!($name);

        impl FromStr for $name {
            type Err = InvalidValue;
            fn from_str(text: &str) -> Result<Self, InvalidValue> {
                let text = text.trim();
                if !$is_valid(text) {
                    return Err(InvalidValue::$error);
                }
                Ok(Self(text.nfc().collect()))
            }
        }

        impl TryFrom<String> for $name {
            type Error = InvalidValue;
            fn try_from(text: String) -> Result<Self, InvalidValue> {
                text.parse()
            }
        }
    };
}

/// A validated string that is compared exactly.
macro_rules! define_validated_id {
    ($(#[$doc:meta])* $name:ident, $is_valid:ident, $error:ident) => {
        define_validated_string!(
            $(#[$doc])*
            #[derive(PartialEq, Eq, Hash)]
            $name, $is_valid, $error
        );

        /// Shorter ids sort first, so that `sk-999` precedes `sk-1000`.
        impl Ord for $name {
            fn cmp(&self, other: &Self) -> Ordering {
                (self.0.len(), &self.0).cmp(&(other.0.len(), &other.0))
            }
        }

        impl PartialOrd for $name {
            fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
                Some(self.cmp(other))
            }
        }
    };
}

/// A string that is only compared and passed on, so any value is accepted.
macro_rules! define_opaque_id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
        #[serde(transparent)]
        pub struct $name(String);

        impl_string_access!($name);

        impl From<&str> for $name {
            fn from(text: &str) -> Self {
                Self(text.to_owned())
            }
        }
    };
}

define_validated_id!(
    /// A git object id.
    Oid,
    is_oid,
    ExpectedOid
);
define_validated_id!(
    /// The part of a SubTask's id before the number.
    SubtaskPrefix,
    is_subtask_prefix,
    ExpectedSubtaskPrefix
);
define_validated_id!(
    /// A SubTask's id, such as `sk-101`.
    SubtaskId,
    is_subtask_id,
    ExpectedSubtaskId
);
define_validated_string!(
    /// A Task's key in the tracker, such as `TASK-42`.
    TaskId,
    is_task_id,
    ExpectedTaskId
);
define_validated_id!(
    /// A branch's name, without `refs/heads/`.
    Branch,
    is_ref_name,
    ExpectedBranchName
);
define_validated_id!(
    /// A git remote's name.
    RemoteName,
    is_ref_name,
    ExpectedRemoteName
);
define_validated_id!(
    /// The file name of a GitHub Actions workflow.
    WorkflowFileName,
    is_ref_name,
    ExpectedWorkflowFileName
);
define_validated_id!(
    /// The change under review and its body: `rv-3`, or `rv-3.HASH` after an external push or body edit.
    Revision,
    is_revision,
    ExpectedRevision
);
define_validated_id!(
    /// A review thread's id.
    ThreadId,
    is_thread_id,
    ExpectedThreadId
);
define_validated_id!(
    /// What a SubTask changes, in one line.
    Title,
    is_title,
    ExpectedTitle
);
define_opaque_id!(
    /// A clone's name in shared records.
    CloneId
);
define_opaque_id!(
    /// Distinguishes a worktree from earlier and later worktrees of the same SubTask.
    WorktreeId
);
define_opaque_id!(
    /// A pull request's GraphQL node id.
    PullRequestId
);
define_opaque_id!(
    /// 128 bits of a SHA-256 hash, in hex.
    Digest
);

fn is_number(text: &str) -> bool {
    (1..=9).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_hex(text: &str) -> bool {
    !text.is_empty()
        && text
            .bytes()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn is_oid(text: &str) -> bool {
    matches!(text.len(), 40 | 64) && is_hex(text)
}

fn is_subtask_prefix(text: &str) -> bool {
    text.len() <= 16
        && text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

fn is_subtask_id(text: &str) -> bool {
    text.split_once('-')
        .is_some_and(|(prefix, number)| is_subtask_prefix(prefix) && is_number(number))
}

fn is_task_id(text: &str) -> bool {
    text.len() <= 200
        && text.starts_with(|first: char| first.is_alphanumeric() || first == '#')
        && text
            .chars()
            .all(|character| character.is_alphanumeric() || "-_.#/:".contains(character))
}

fn is_ref_name(text: &str) -> bool {
    let is_valid_component = |component: &str| {
        !component.is_empty() && !component.starts_with('.') && !component.ends_with(".lock")
    };
    !text.starts_with('-')
        && !text.contains("..")
        && !text.contains("@{")
        && text.split('/').all(is_valid_component)
        && !text
            .chars()
            .any(|character| character.is_control() || " ~^:?*[\\".contains(character))
}

fn is_revision(text: &str) -> bool {
    let Some(suffix) = text.strip_prefix("rv-") else {
        return false;
    };
    match suffix.split_once('.') {
        Some((number, hash)) => is_number(number) && is_hex(hash),
        None => is_number(suffix),
    }
}

fn is_thread_id(text: &str) -> bool {
    text.strip_prefix("thread-")
        .is_some_and(|suffix| !suffix.is_empty() && suffix.chars().all(char::is_alphanumeric))
}

fn is_title(text: &str) -> bool {
    (1..=limits::MAX_TITLE_CHARS).contains(&text.nfc().count())
        && !text.chars().any(char::is_control)
}

impl Oid {
    pub fn as_short_str(&self) -> &str {
        &self.0[..10]
    }
}

impl Title {
    /// `original_title` may be any text, such as a commit's subject.
    pub fn for_revert(original_title: &str) -> Self {
        let quoted_title: String = original_title
            .nfc()
            .filter(|character| !character.is_control())
            .take(limits::MAX_TITLE_CHARS - "Revert \"\"".len())
            .collect();
        Self(format!("Revert \"{quoted_title}\""))
    }
}

impl Default for SubtaskPrefix {
    fn default() -> Self {
        Self("sk".into())
    }
}

impl SubtaskId {
    pub fn new(prefix: &SubtaskPrefix, number: u32) -> Self {
        Self(format!("{prefix}-{number}"))
    }

    pub fn get_prefix(&self) -> &str {
        self.0.split('-').next().unwrap_or_default()
    }

    pub fn get_number(&self) -> u32 {
        self.0
            .rsplit('-')
            .next()
            .and_then(|number| number.parse().ok())
            .unwrap_or_default()
    }
}

/// Keys that differ only in letter case name one Task. Each value keeps its own spelling.
impl Ord for TaskId {
    fn cmp(&self, other: &Self) -> Ordering {
        if self.0 == other.0 {
            return Ordering::Equal;
        }
        let [left, right] = [self, other].map(|task_id| task_id.0.to_lowercase());
        (left.len(), left).cmp(&(right.len(), right))
    }
}

impl PartialOrd for TaskId {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for TaskId {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for TaskId {}

impl TaskId {
    /// The Task of a revert of `commit`, which no SubTask was merged as. No tracker has it.
    pub fn for_revert(commit: &Oid) -> Self {
        Self(format!("revert-{}", commit.as_short_str()))
    }

    pub fn from_issue_number(issue_number: u64) -> Self {
        Self(issue_number.to_string())
    }

    pub fn get_issue_number(&self) -> Option<u64> {
        if is_number(&self.0) {
            self.0.parse().ok()
        } else {
            None
        }
    }
}

impl Branch {
    /// The name for a new SubTask. An existing SubTask's branch comes from `Subtask::get_branch`.
    pub fn for_subtask(change_type: ChangeType, subtask_id: &SubtaskId) -> Self {
        Self(format!("{change_type}/{subtask_id}"))
    }

    pub fn to_ref_name(&self) -> String {
        format!("refs/heads/{}", self.0)
    }
}

impl Revision {
    pub fn new(number: u32, external_hash: Option<&str>) -> Self {
        match external_hash {
            Some(hash) => Self(format!("rv-{number}.{hash}")),
            None => Self(format!("rv-{number}")),
        }
    }

    pub fn get_number(&self) -> u32 {
        self.0["rv-".len()..]
            .split('.')
            .next()
            .and_then(|number| number.parse().ok())
            .unwrap_or_default()
    }

    /// Whether the branch or the body was changed without `workflow` since the last publish.
    pub fn has_external_changes(&self) -> bool {
        self.0.contains('.')
    }
}

impl ThreadId {
    /// GitHub numbers inline comments, conversation comments and reviews separately; `kind_prefix` tells them apart.
    pub fn new(kind_prefix: &str, first_comment_number: u64) -> Self {
        Self(format!("thread-{kind_prefix}{first_comment_number}"))
    }
}

impl CloneId {
    pub fn generate() -> Self {
        Self(generate_nonce())
    }
}

impl WorktreeId {
    pub fn generate() -> Self {
        Self(generate_nonce())
    }
}

impl Digest {
    /// Each part is prefixed with its length, so that different splits of the same bytes have different digests.
    pub fn from_parts<P: AsRef<[u8]>>(parts: impl IntoIterator<Item = P>) -> Self {
        let mut hasher = Sha256::new();
        for part in parts {
            hasher.update((part.as_ref().len() as u64).to_le_bytes());
            hasher.update(part);
        }
        Self(
            hasher.finalize()[..16]
                .iter()
                .map(|byte| format!("{byte:02x}"))
                .collect(),
        )
    }
}

#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ChangeType {
    Feature,
    Fix,
    Refactor,
    Chore,
    Docs,
    Test,
    Perf,
}

#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Risk {
    #[default]
    Normal,
    High,
}

impl Risk {
    /// The name of the GitHub label.
    pub fn to_label(self) -> String {
        format!("risk:{self}")
    }
}

/// How much a review comment asks for.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    ValueEnum,
    strum::Display,
)]
#[value(rename_all = "UPPER")]
pub enum CommentLevel {
    /// An optional improvement
    A,
    /// An improvement to consider first
    C,
    /// A problem that must be dealt with; it blocks the merge
    R,
}

/// 64 random bits in hex.
pub fn generate_nonce() -> String {
    format!("{:016x}", fastrand::u64(..))
}
