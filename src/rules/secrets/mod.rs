//! Detection and redaction of credentials.

mod file_names;
mod heuristics;
mod patterns;
mod rule_set;
mod secret_match;

pub use file_names::{has_private_name, is_secret_file};
pub use heuristics::{
    has_distinctive_credential, has_only_placeholders, is_credential_variable,
    is_distinctive_password, list_assigned_credentials, list_variable_credentials,
};
pub use patterns::{REDACTED, redact_secrets, redact_tokens};
pub use secret_match::SecretMatch;

/// Prose is refused only for a provider's token, and none of those is shorter.
const MIN_TOKEN_LENGTH: usize = 20;

/// Returns a secret in `content`, which is all or part of the file at `path`.
pub fn find_secret(path: &str, content: &[u8]) -> Option<SecretMatch> {
    patterns::find_credential(content).or_else(|| rule_set::find_match(Some(path), content))
}

/// Whether `text`, a title or a body, contains a credential in a known format.
pub fn contains_token(text: &str) -> bool {
    // This spares most commands the time to load the rule set.
    let has_long_word = text
        .split_whitespace()
        .any(|word| word.len() >= MIN_TOKEN_LENGTH);
    has_long_word
        && (patterns::find_credential(text.as_bytes()).is_some()
            || rule_set::find_match(None, text.as_bytes()).is_some())
}
