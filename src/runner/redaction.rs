//! Removes credentials from text: the values of credential variables in the environment, and
//! anything that matches a pattern of `rules::secrets`.

use std::sync::LazyLock;

use crate::model::{limits, text};
use crate::rules::secrets;

/// The values of the environment variables that are credentials.
static ENVIRONMENT_CREDENTIALS: LazyLock<Vec<String>> = LazyLock::new(|| {
    std::env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)))
        .filter(|(name, value)| secrets::is_credential_variable(name, value))
        .map(|(_, value)| value)
        .collect()
});

/// Redacts everything in `text` that may be a credential.
pub fn redact_secrets(text: &str) -> String {
    secrets::redact_secrets(&redact_environment_credentials(text))
}

/// Redacts only unambiguous tokens, for `text` that a reviewer must see unaltered: a broader
/// pattern would let code be disguised as a credential and hidden from review.
pub fn redact_tokens(text: &str) -> String {
    secrets::redact_tokens(&redact_environment_credentials(text))
}

/// Returns the end of a program's `output`, without control characters and credentials.
pub fn sanitize_output(output: &[u8]) -> String {
    let printable_text = text::remove_terminal_formatting(&String::from_utf8_lossy(output));
    text::truncate_start(
        redact_secrets(&printable_text).trim(),
        limits::MAX_OUTPUT_BYTES,
    )
}

/// Whether `text` contains a credential from the environment, or matches a secret pattern.
pub fn contains_credential(text: &str) -> bool {
    secrets::contains_token(text)
        || ENVIRONMENT_CREDENTIALS
            .iter()
            .any(|credential| text.contains(credential))
}

/// Must run before the patterns: a pattern may match only part of a value and leave the remainder.
fn redact_environment_credentials(text: &str) -> String {
    let mut redacted_text = text.to_owned();
    for credential in ENVIRONMENT_CREDENTIALS.iter() {
        redacted_text = redacted_text.replace(credential, secrets::REDACTED);
    }
    redacted_text
}
