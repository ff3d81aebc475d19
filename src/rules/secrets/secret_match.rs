//! Where a text contains a secret, and which rule found it.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct SecretMatch {
    pub rule_id: &'static str,
    /// The byte offset of the secret in the scanned text.
    pub offset: usize,
}
