//! Classifies a failed push from its `--porcelain` output and the remote's messages.

use super::error::{GitError, contains_any, is_workflow_refusal};
use crate::model::text;

/// The remote ref does not have the value that the lease names.
const STALE_LEASE_PHRASES: [&str; 4] = [
    "stale info",
    "but expected",
    "incorrect old value",
    "reference already exists",
];
const DIVERGED_PHRASES: [&str; 3] = ["non-fast-forward", "fetch first", "needs force"];
const LOCK_PHRASES: [&str; 2] = ["cannot lock ref", ".lock': File exists"];
/// GitHub's messages for a transient failure of its storage, and of its search for changed workflow files.
const SERVER_FAULT_PHRASES: [&str; 2] = [
    "fatal error in commit_refs",
    "can be created or updated due to timeout",
];
const MAX_REASON_LENGTH: usize = 500;

#[derive(Debug, PartialEq)]
pub enum PushRejection {
    StaleLease,
    Diverged,
    /// Another push is updating `ref_name`, or a crashed one has left its lock file.
    Locked {
        ref_name: String,
    },
    ServerFault,
    /// A rule or a hook of the remote forbids the update of `ref_name`.
    Refused {
        ref_name: String,
        reason: String,
    },
}

struct RejectedRef<'a> {
    name: &'a str,
    summary: &'a str,
}

impl PushRejection {
    /// `None` if `porcelain` marks no ref as rejected.
    pub fn parse(porcelain: &str, stderr: &str) -> Option<Self> {
        let rejected_refs: Vec<_> = porcelain.lines().filter_map(parse_rejected_ref).collect();
        // The other refs failed only because the push is atomic.
        let cause = rejected_refs
            .iter()
            .find(|rejected_ref| !rejected_ref.summary.contains("atomic"))
            .or(rejected_refs.first())?;
        let has_summary_with = |phrases: &[&str]| {
            rejected_refs
                .iter()
                .any(|rejected_ref| contains_any(rejected_ref.summary, phrases))
        };
        let has_text_with =
            |phrases: &[&str]| has_summary_with(phrases) || contains_any(stderr, phrases);
        if has_text_with(&STALE_LEASE_PHRASES) {
            return Some(Self::StaleLease);
        }
        if has_summary_with(&DIVERGED_PHRASES) {
            return Some(Self::Diverged);
        }
        if has_text_with(&SERVER_FAULT_PHRASES) {
            return Some(Self::ServerFault);
        }
        let ref_name = find_named_ref(stderr).unwrap_or(cause.name).to_owned();
        // A ref whose name is a directory prefix of a pushed ref causes a permanent failure.
        if has_text_with(&LOCK_PHRASES) && !has_text_with(&["exists; cannot create"]) {
            return Some(Self::Locked { ref_name });
        }
        Some(Self::Refused {
            ref_name,
            reason: format_reason(cause.summary, stderr),
        })
    }

    /// Whether the same push may succeed a moment later.
    pub fn is_transient(&self) -> bool {
        matches!(self, Self::Locked { .. } | Self::ServerFault)
    }
}

impl GitError {
    pub(super) fn from_refusal(ref_name: String, reason: String, stderr: String) -> Self {
        if stderr.contains("merge queue") {
            return Self::BranchInMergeQueue;
        }
        Self::PushRejected {
            ref_name,
            reason,
            stderr,
        }
    }

    /// The ref that GitHub refused under a ruleset, or for lack of the permission to change workflow files.
    pub fn find_ref_refused_by_rule(&self) -> Option<&str> {
        match self {
            Self::PushRejected {
                ref_name,
                reason,
                stderr,
            } if is_workflow_refusal(reason) || stderr.contains("GH013") => Some(ref_name),
            _ => None,
        }
    }
}

/// Parses `!<TAB>SOURCE:REF<TAB>SUMMARY`.
fn parse_rejected_ref(line: &str) -> Option<RejectedRef<'_>> {
    let (refspec, summary) = line.strip_prefix("!\t")?.split_once('\t')?;
    let (_, name) = refspec.rsplit_once(':')?;
    Some(RejectedRef { name, summary })
}

/// A remote may give every ref of an atomic push the same summary, and name the cause only in `stderr`.
fn find_named_ref(stderr: &str) -> Option<&str> {
    [
        "cannot lock ref '",
        "violations found for ",
        "update failed for ",
    ]
    .into_iter()
    .find_map(|prefix| stderr.split_once(prefix)?.1.split_whitespace().next())
    .map(|word| word.trim_end_matches(['.', ':', '\'']))
    .filter(|word| word.starts_with("refs/"))
}

/// Appends to `summary` the violated rules, which GitHub lists in `stderr` once for each ref.
fn format_reason(summary: &str, stderr: &str) -> String {
    let mut parts = vec![summary];
    for line in stderr.lines() {
        if let Some(rule) = line.trim().strip_prefix("remote: - ")
            && !parts.contains(&rule)
        {
            parts.push(rule);
        }
    }
    text::truncate_end(&parts.join(" "), MAX_REASON_LENGTH)
}

#[cfg(test)]
mod tests {
    use super::PushRejection::{self, Diverged, Locked, Refused, ServerFault, StaleLease};
    use crate::git::GitError;
    use crate::messages::Diagnostic;

    #[test]
    fn only_a_refused_workflow_file_advises_sync() {
        let workflow_reason = "(refusing to allow a GitHub App to create or update workflow `.github/workflows/ci.yml` without `workflows` permission)";
        for (reason, expected) in [(workflow_reason, true), ("(declined)", false)] {
            let error = GitError::from_refusal("refs/a".into(), reason.into(), String::new());
            let message = error.get_message();
            assert_eq!(
                message.as_english().contains("`sync`"),
                expected,
                "{reason}"
            );
        }
    }

    #[test]
    fn rejections_are_classified() {
        let locked = |ref_name: &str| Locked {
            ref_name: ref_name.into(),
        };
        let refused = |ref_name: &str, reason: &str| Refused {
            ref_name: ref_name.into(),
            reason: reason.into(),
        };
        let atomic = "(atomic transaction failed)";
        let cases = [
            ("(stale info)", "", StaleLease),
            ("(fetch first)", "", Diverged),
            (
                "(cannot lock ref 'refs/b': is at 1 but expected 2)",
                "",
                StaleLease,
            ),
            (
                atomic,
                "remote: error: cannot lock ref 'refs/b': reference already exists",
                StaleLease,
            ),
            (
                atomic,
                "remote: error: cannot lock ref 'refs/b': Unable to create 'b.lock': File exists.",
                locked("refs/b"),
            ),
            (
                atomic,
                "remote: error: Unable to create 'packed-refs.lock': File exists.",
                locked("refs/a"),
            ),
            (
                atomic,
                "remote: error: cannot lock ref 'refs/b': 'refs/b/c' exists; cannot create 'refs/b'",
                refused("refs/b", "(atomic push failure)"),
            ),
            (
                "(failure)",
                "remote: fatal error in commit_refs",
                ServerFault,
            ),
            (
                "(Unable to determine if workflow can be created or updated due to timeout; `workflows` scope may be required.)",
                "",
                ServerFault,
            ),
            (
                "(deletion prohibited)",
                "",
                refused("refs/b", "(deletion prohibited)"),
            ),
            (
                "(declined)",
                "remote: error: GH013: Repository rule violations found for refs/a.  \nremote: - No.  \nremote: - No.",
                refused("refs/a", "(declined) No."),
            ),
        ];
        for (summary, stderr, expected_rejection) in cases {
            let porcelain =
                format!("To origin\n!\t1:refs/a\t(atomic push failure)\n!\t:refs/b\t{summary}\n");
            assert_eq!(
                PushRejection::parse(&porcelain, stderr),
                Some(expected_rejection)
            );
        }
        assert_eq!(PushRejection::parse("", "cannot lock ref"), None);
    }
}
