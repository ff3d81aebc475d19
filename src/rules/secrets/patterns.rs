//! Credential formats that cannot be source code. Every command redacts them from its output, so they are
//! separate from the rule set, which takes milliseconds to load.

use std::ops::Range;
use std::sync::OnceLock;

use regex::bytes::Regex;

use super::heuristics::{is_placeholder, is_placeholder_password, is_random};
use super::secret_match::SecretMatch;

pub const REDACTED: &str = "[redacted]";

/// A shorter password is usually that of a local or test database.
const MIN_GENERATED_PASSWORD_LENGTH: usize = 12;

struct SecretPattern {
    id: &'static str,
    /// Every match contains one of these substrings. Most input contains none, in which case
    /// `expression` is never compiled.
    keywords: &'static [&'static str],
    /// The secret is capture group 1 if there is one, and otherwise the whole match.
    expression: &'static str,
    is_credential: fn(&[u8]) -> bool,
    regex: OnceLock<Option<Regex>>,
}

impl SecretPattern {
    const fn new(
        id: &'static str,
        keywords: &'static [&'static str],
        expression: &'static str,
    ) -> Self {
        Self::with_filter(id, keywords, expression, |token| !is_placeholder(token))
    }

    const fn with_filter(
        id: &'static str,
        keywords: &'static [&'static str],
        expression: &'static str,
        is_credential: fn(&[u8]) -> bool,
    ) -> Self {
        Self {
            id,
            keywords,
            expression,
            is_credential,
            regex: OnceLock::new(),
        }
    }

    /// `text` is `bytes` decoded, for the keyword search.
    fn find_ranges(&self, bytes: &[u8], text: &str) -> impl Iterator<Item = Range<usize>> {
        let compile_regex = || Regex::new(&format!("(?-u){}", self.expression)).ok();
        let has_keyword = self.keywords.iter().any(|keyword| text.contains(keyword));
        let regex = has_keyword.then(|| self.regex.get_or_init(compile_regex));
        regex
            .into_iter()
            .flatten()
            .flat_map(|regex| regex.captures_iter(bytes))
            .map(|captures| captures.get(1).unwrap_or_else(|| captures.get_match()))
            .filter(|secret| (self.is_credential)(secret.as_bytes()))
            .map(|secret| secret.range())
    }

    fn redact_matches(&self, text: String) -> String {
        let mut redacted_bytes = Vec::new();
        let mut copied_length = 0;
        for range in self.find_ranges(text.as_bytes(), &text) {
            redacted_bytes.extend_from_slice(&text.as_bytes()[copied_length..range.start]);
            redacted_bytes.extend_from_slice(REDACTED.as_bytes());
            copied_length = range.end;
        }
        if copied_length == 0 {
            return text;
        }
        redacted_bytes.extend_from_slice(&text.as_bytes()[copied_length..]);
        String::from_utf8_lossy(&redacted_bytes).into_owned()
    }
}

static TOKEN_PATTERNS: [SecretPattern; 11] = [
    SecretPattern::new(
        "github-token",
        &["ghp_", "gho_", "ghu_", "ghs_", "ghr_"],
        r"ghs_[0-9]+_eyJ[\w-]+\.[\w-]+\.[\w-]+|gh[pousr]_[A-Za-z0-9]{30,}",
    ),
    SecretPattern::new("github-token", &["github_pat_"], r"github_pat_\w{40,}"),
    SecretPattern::new(
        "aws-access-key",
        &["AKIA", "ASIA"],
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
    ),
    // A header without a body is code that parses keys. A line break may be escaped, or precede a diff's marker.
    SecretPattern::with_filter(
        "private-key",
        &["PRIVATE KEY"],
        r"-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----(?:\s+[+-]?[A-Za-z-]+: [\w,. -]+)*(?:(?:\s|\\[rn]|\n[+-])+[A-Za-z0-9+/=]{16,})+",
        |_| true,
    ),
    SecretPattern::new(
        "slack-token",
        &["xox"],
        r"\bxox[abprs]-[0-9][A-Za-z0-9-]{20,}",
    ),
    SecretPattern::new("google-api-key", &["AIza"], r"\bAIza[\w-]{35}"),
    SecretPattern::new(
        "api-key",
        &["sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-", "k_live_"],
        r"\b(?:sk-(?:ant|proj|svcacct|admin)-|[sr]k_live_)[\w-]{24,}",
    ),
    SecretPattern::with_filter(
        "api-key",
        &["sk-", "hf_"],
        r"\b(?:sk-|hf_)[A-Za-z0-9]{32,}",
        is_random,
    ),
    SecretPattern::new("npm-token", &["npm_"], r"\bnpm_[A-Za-z0-9]{36}"),
    SecretPattern::new("pypi-token", &["pypi-AgE"], r"\bpypi-AgE[\w-]{50,}"),
    SecretPattern::new("gitlab-token", &["glpat-"], r"\bglpat-[\w-]{20,}"),
];

/// The userinfo part of a URL.
static URL_CREDENTIALS: SecretPattern = SecretPattern::with_filter(
    "url-password",
    &["://"],
    r#"://([^/\s"'?#:]*(?::[^/\s"]+)?)@"#,
    is_credential_userinfo,
);

/// The header that `curl -v` prints and that a CI checkout stores in the git configuration.
static AUTHORIZATION_HEADER: SecretPattern = SecretPattern::with_filter(
    "authorization-header",
    &["uthorization: ", "UTHORIZATION: "],
    r"(?i)authorization: (?:basic|bearer|token) ([\w+/=.~-]+)",
    is_credential_header_value,
);

/// The rule set matches only values without punctuation, which password managers add by default.
static QUOTED_PASSWORD: SecretPattern = SecretPattern::with_filter(
    "generated-password",
    &["assword", "ASSWORD"],
    r#"(?i)password["']? *[:=] *["']([^\s"'$][^\s"']*)["']"#,
    |password| is_generated_password(password) && !is_placeholder(password),
);

/// As in Maven's `settings.xml`, where a value in braces is encrypted.
static XML_PASSWORD: SecretPattern = SecretPattern::with_filter(
    "generated-password",
    &["assword>"],
    r"<[Pp]assword>([^\s<${][^\s<]*)</",
    |password| is_generated_password(password) && !is_placeholder(password),
);

/// The value is a PEM file in base64.
static KUBECONFIG_KEY: SecretPattern = SecretPattern::with_filter(
    "private-key",
    &["client-key-data"],
    r#"client-key-data"?: *"?(LS0tLS1CRUdJTi[A-Za-z0-9+/]{100,})"#,
    |_| true,
);

fn is_generated_password(password: &[u8]) -> bool {
    password.len() >= MIN_GENERATED_PASSWORD_LENGTH && is_random(password)
}

/// Whether `text` has a run of token characters that is long enough for one of [`TOKEN_PATTERNS`].
fn has_token_candidate(text: &str) -> bool {
    const MIN_RUN_LENGTH: usize = 16;
    text.as_bytes()
        .split(|byte| !byte.is_ascii_alphanumeric() && !b"_-+=".contains(byte))
        .any(|run| run.len() >= MIN_RUN_LENGTH)
}

/// Returns the user name, and the password if there is one.
fn split_userinfo(userinfo: &[u8]) -> (&[u8], Option<&[u8]>) {
    let mut parts = userinfo.splitn(2, |&byte| byte == b':');
    (parts.next().unwrap_or_default(), parts.next())
}

/// Some hosts take a token as the user name.
fn is_credential_userinfo(userinfo: &[u8]) -> bool {
    let (user_name, password) = split_userinfo(userinfo);
    is_random(user_name) || password.is_some_and(|password| !is_placeholder_password(password))
}

/// Prose such as "Authorization: Bearer header" and names such as `API_TOKEN` are not credentials.
fn is_credential_header_value(value: &[u8]) -> bool {
    const MAX_WORD_LENGTH: usize = 15;
    let is_word = value.len() <= MAX_WORD_LENGTH
        && value
            .iter()
            .all(|&byte| byte.is_ascii_lowercase() || byte == b'.');
    let is_variable_name = value
        .iter()
        .all(|&byte| byte.is_ascii_uppercase() || byte == b'_');
    !(is_word || is_variable_name || is_placeholder(value))
}

/// Returns a token in a known format, or a generated password.
pub(super) fn find_credential(content: &[u8]) -> Option<SecretMatch> {
    let text = String::from_utf8_lossy(content);
    let build_match = |pattern: &SecretPattern, range: Range<usize>| SecretMatch {
        rule_id: pattern.id,
        offset: range.start,
    };
    for pattern in TOKEN_PATTERNS
        .iter()
        .chain([&QUOTED_PASSWORD, &XML_PASSWORD, &KUBECONFIG_KEY])
    {
        if let Some(range) = pattern.find_ranges(content, &text).next() {
            return Some(build_match(pattern, range));
        }
    }
    let range = URL_CREDENTIALS.find_ranges(content, &text).find(|range| {
        let (_, password) = split_userinfo(&content[range.clone()]);
        password.is_some_and(is_generated_password)
    })?;
    Some(build_match(&URL_CREDENTIALS, range))
}

/// Redacts only known token formats. They cannot match source code, so redacting a diff with
/// this function hides no code from a reviewer.
pub fn redact_tokens(text: &str) -> String {
    // Nearly every result contains the keyword `sk-`, in a SubTask's id.
    if !has_token_candidate(text) {
        return text.to_owned();
    }
    TOKEN_PATTERNS
        .iter()
        .fold(text.to_owned(), |text, pattern| {
            pattern.redact_matches(text)
        })
}

/// Redacts known token formats, the value of an `Authorization` header and the login in a URL.
pub fn redact_secrets(text: &str) -> String {
    let text = AUTHORIZATION_HEADER.redact_matches(redact_tokens(text));
    if !text.contains('@') {
        return text;
    }
    URL_CREDENTIALS.redact_matches(text)
}
