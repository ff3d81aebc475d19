//! Parses and validates the policy file.

use serde::Deserialize;

use super::config::Policy;
use super::patterns::PathPatterns;
use super::values::{MinimumVersion, normalize_commit_subject, normalize_root};
use crate::model::invalid_value::InvalidValue;
use crate::model::{limits, text};

/// `messages::model` gives each variant its code and text.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{self:?}")]
pub enum PolicyError {
    Unreadable {
        reason: String,
    },
    TooLarge,
    UnsupportedEncoding,
    UpgradeRequired {
        minimum_version: semver::Version,
    },
    /// `reason` is the TOML parser's message, or the text of an `InvalidValue`.
    Syntax {
        line: usize,
        column: usize,
        reason: String,
        hint: Option<SyntaxHint>,
    },
    InvalidValue(InvalidValue),
    AmbiguousDeployProvider,
    IncompleteCheck {
        check_name: String,
    },
    EmptyCheckPaths {
        check_name: String,
    },
}

/// The likely cause of a syntax error or an unknown key.
#[derive(Clone, Debug)]
pub enum SyntaxHint {
    TopLevelKeyInTable {
        key: String,
    },
    /// A space or quotation mark that only looks like ASCII, as in text copied from a web page.
    LookalikeCharacter {
        character: char,
    },
    Misspelling {
        intended_key: String,
    },
}

pub fn parse_policy(bytes: &[u8]) -> Result<Policy, PolicyError> {
    if bytes.len() > limits::MAX_POLICY_BYTES {
        return Err(PolicyError::TooLarge);
    }
    let policy_text = text::decode_text(bytes).ok_or(PolicyError::UnsupportedEncoding)?;
    require_minimum_version(&policy_text)?;
    let mut policy: Policy =
        toml::from_str(&policy_text).map_err(|error| build_syntax_error(&policy_text, &error))?;
    if policy
        .deploy
        .as_ref()
        .is_some_and(|deploy| deploy.command.is_some() == deploy.workflow.is_some())
    {
        return Err(PolicyError::AmbiguousDeployProvider);
    }
    normalize_values(&mut policy).map_err(PolicyError::InvalidValue)?;
    validate_checks(&policy)?;
    Ok(policy)
}

fn normalize_values(policy: &mut Policy) -> Result<(), InvalidValue> {
    if let Some(template) = &mut policy.commit_subject {
        *template = normalize_commit_subject(template)?;
    }
    if let Some(root) = &mut policy.worktree.root {
        *root = normalize_root(root)?;
    }
    // A check that is required by name must never be skipped.
    policy.ci.enabled |= !policy.ci.required.is_empty();
    Ok(())
}

fn validate_checks(policy: &Policy) -> Result<(), PolicyError> {
    for (index, check) in policy.checks.iter().enumerate() {
        let check_name = check.name.clone();
        let is_duplicate = policy.checks[..index]
            .iter()
            .any(|earlier_check| earlier_check.name == check_name);
        if check_name.trim().is_empty() || check.run.trim().is_empty() || is_duplicate {
            return Err(PolicyError::IncompleteCheck { check_name });
        }
        if check.paths.as_ref().is_some_and(PathPatterns::is_empty) {
            return Err(PolicyError::EmptyCheckPaths { check_name });
        }
    }
    Ok(())
}

/// Runs before the strict parse, because a policy for a newer release may have keys that this release does not know.
fn require_minimum_version(policy_text: &str) -> Result<(), PolicyError> {
    #[derive(Deserialize)]
    struct VersionKey {
        minimum_version: MinimumVersion,
    }
    if let Ok(VersionKey {
        minimum_version: MinimumVersion(minimum_version),
    }) = toml::from_str(policy_text)
        && let Ok(own_version) = semver::Version::parse(env!("CARGO_PKG_VERSION"))
        && own_version < minimum_version
    {
        return Err(PolicyError::UpgradeRequired { minimum_version });
    }
    Ok(())
}

fn build_syntax_error(policy_text: &str, error: &toml::de::Error) -> PolicyError {
    let offset = error.span().map_or(0, |span| span.start);
    let preceding_text = policy_text.get(..offset).unwrap_or_default();
    let line = preceding_text.matches('\n').count() + 1;
    let column = preceding_text
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .count()
        + 1;
    let reason = text::escape_control_characters(error.message().trim());
    let hint = find_key_hint(&reason).or_else(|| find_lookalike_character(policy_text, line));
    PolicyError::Syntax {
        line,
        column,
        reason,
        hint,
    }
}

fn find_lookalike_character(policy_text: &str, line_number: usize) -> Option<SyntaxHint> {
    let line = policy_text.lines().nth(line_number - 1)?;
    let character = line.chars().find(|character| {
        !character.is_ascii() && (character.is_whitespace() || "\u{200b}‘’“”".contains(*character))
    })?;
    Some(SyntaxHint::LookalikeCharacter { character })
}

/// serde's message quotes the unknown key first, and then the known keys.
fn find_key_hint(reason: &str) -> Option<SyntaxHint> {
    const MIN_SIMILARITY: f64 = 0.75;
    let mut quoted_keys = reason
        .strip_prefix("unknown field")?
        .split('`')
        .skip(1)
        .step_by(2);
    let unknown_key = quoted_keys.next()?;
    // A line that is appended to the file belongs to its last table.
    if is_top_level_key(unknown_key) {
        return Some(SyntaxHint::TopLevelKeyInTable {
            key: unknown_key.to_owned(),
        });
    }
    let unknown_key = unknown_key.to_lowercase();
    let (_, intended_key) = quoted_keys
        .map(|known_key| (compute_similarity(&unknown_key, known_key), known_key))
        .filter(|(similarity, _)| *similarity > MIN_SIMILARITY)
        .max_by(|left, right| left.0.total_cmp(&right.0))?;
    Some(SyntaxHint::Misspelling {
        intended_key: intended_key.to_owned(),
    })
}

/// No top-level key takes an integer, so a known key gives a type error where an unknown key gives another error.
fn is_top_level_key(key: &str) -> bool {
    toml::from_str::<Policy>(&format!("{key:?} = 0"))
        .is_err_and(|error| error.message().starts_with("invalid type"))
}

/// Jaro-Winkler detects a wrong ending, and the edit distance detects one typo in a short key.
fn compute_similarity(unknown_key: &str, known_key: &str) -> f64 {
    if strsim::damerau_levenshtein(unknown_key, known_key) <= 1 {
        1.0
    } else {
        strsim::jaro_winkler(unknown_key, known_key)
    }
}

#[cfg(test)]
mod tests {
    use super::parse_policy;

    #[test]
    fn commit_subject_is_normalized_or_rejected() {
        for (template, expected) in [
            ("[{ID}] { Title }", Some("[{id}] {title}")),
            ("{WIP} {title}", Some("{WIP} {title}")),
            ("{tsak}: {title}", None),
            ("{id} {summary}", None),
        ] {
            let policy = parse_policy(format!("commit_subject = {template:?}").as_bytes());
            let subject = policy.ok().and_then(|policy| policy.commit_subject);
            assert_eq!(subject.as_deref(), expected, "{template}");
        }
    }

    #[test]
    fn root_is_normalized_or_rejected() {
        for (root, expected) in [
            ("$HOME/trees", Some("~/trees")),
            ("${HOME}", Some("~/")),
            ("../trees", Some("../trees")),
            ("/tmp/$USER", None),
            ("$HOMEPATH/trees", None),
        ] {
            let policy = parse_policy(format!("worktree.root = {root:?}").as_bytes());
            let actual = policy.ok().and_then(|policy| policy.worktree.root);
            assert_eq!(actual.as_deref(), expected, "{root}");
        }
    }

    #[test]
    fn a_required_check_enables_ci() {
        for (required, expected) in [("['build']", true), ("[]", false)] {
            let text = format!("[ci]\nenabled = false\nrequired = {required}");
            assert_eq!(parse_policy(text.as_bytes()).unwrap().ci.enabled, expected);
        }
    }
}
