//! Applies gitleaks' default rules, which `scripts/update-secret-rules` vendors unmodified. A regex is compiled
//! only when a text contains one of its rule's keywords.

use std::collections::BTreeSet;
use std::sync::{LazyLock, OnceLock};

use aho_corasick::{AhoCorasick, AhoCorasickKind};
use regex::bytes::{Captures, Regex, RegexBuilder};
use serde::Deserialize;

use super::heuristics::{compute_entropy, is_placeholder};
use super::secret_match::SecretMatch;

const RULES_TOML: &str = include_str!("gitleaks/gitleaks.toml");
/// It matches any assignment to a name like `key`, which is too broad for a title.
const GENERIC_RULE_ID: &str = "generic-api-key";
/// Starts many rules, to include the whole variable name in the match. It makes the search many times slower, so
/// [`Rule::find_offset`] extends the match instead.
const NAME_PREFIX_EXPRESSION: &str = r"[\w.-]{0,50}?";
const MAX_NAME_PREFIX_LENGTH: usize = 50;
/// Bounds the memory of each compiled regex.
const DFA_CACHE_BYTES: usize = 512 * 1024;

static RULE_SET: LazyLock<RuleSet> = LazyLock::new(RuleSet::load);

struct RuleSet {
    config: Config,
    keyword_matcher: AhoCorasick,
    /// For each pattern of `keyword_matcher`, the index of its rule.
    rule_indexes: Vec<usize>,
}

#[derive(Deserialize)]
struct Config {
    allowlist: Allowlist,
    rules: Vec<Rule>,
}

/// An unknown key in a newer rule file fails the tests, so that it is not silently ignored.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct Rule {
    id: String,
    #[serde(rename = "description")]
    _description: serde::de::IgnoredAny,
    /// `None` for a rule that matches file names only.
    regex: Option<LazyRegex>,
    path: Option<LazyRegex>,
    secret_group: Option<usize>,
    entropy: Option<f64>,
    #[serde(default)]
    keywords: Vec<String>,
    #[serde(default)]
    allowlists: Vec<Allowlist>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase", deny_unknown_fields)]
struct Allowlist {
    #[serde(rename = "description")]
    _description: serde::de::IgnoredAny,
    condition: Condition,
    paths: Vec<LazyRegex>,
    regexes: Vec<LazyRegex>,
    regex_target: RegexTarget,
    stopwords: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Condition {
    #[default]
    Or,
    And,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "lowercase")]
enum RegexTarget {
    #[default]
    Secret,
    Match,
    Line,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct LazyRegex {
    /// In the syntax of Go's `regexp`.
    expression: String,
    #[serde(skip)]
    regex: OnceLock<Regex>,
}

/// A match that an allowlist may exempt.
struct Candidate<'a> {
    path: &'a str,
    secret: &'a [u8],
    matched_text: &'a [u8],
    line: &'a [u8],
}

/// Returns the match of the first rule that has one. `path` is `None` for a title.
pub(super) fn find_match(path: Option<&str>, content: &[u8]) -> Option<SecretMatch> {
    let rule_set = &*RULE_SET;
    let rule_indexes: BTreeSet<_> = rule_set
        .keyword_matcher
        .find_overlapping_iter(content)
        .map(|keyword| rule_set.rule_indexes[keyword.pattern()])
        .collect();
    rule_indexes
        .into_iter()
        .map(|index| &rule_set.config.rules[index])
        .filter(|rule| path.is_some() || rule.id != GENERIC_RULE_ID)
        .find_map(|rule| {
            let offset = rule.find_offset(
                path.unwrap_or_default(),
                content,
                &rule_set.config.allowlist,
            )?;
            Some(SecretMatch {
                rule_id: &rule.id,
                offset,
            })
        })
}

impl RuleSet {
    fn load() -> Self {
        let config: Config =
            toml::from_str(RULES_TOML).expect("a unit test parses the vendored rules");
        let (rule_indexes, keywords): (Vec<_>, Vec<_>) = config
            .rules
            .iter()
            .enumerate()
            .flat_map(|(index, rule)| rule.keywords.iter().map(move |keyword| (index, keyword)))
            .unzip();
        let keyword_matcher = AhoCorasick::builder()
            .ascii_case_insensitive(true)
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(keywords)
            .expect("a unit test builds the keyword matcher");
        Self {
            config,
            keyword_matcher,
            rule_indexes,
        }
    }
}

impl Rule {
    fn find_offset(
        &self,
        path: &str,
        content: &[u8],
        global_allowlist: &Allowlist,
    ) -> Option<usize> {
        if self
            .path
            .as_ref()
            .is_some_and(|regex| !regex.is_match(path.as_bytes()))
        {
            return None;
        }
        let regex = self.regex.as_ref()?;
        regex
            .get_regex()
            .captures_iter(content)
            .find_map(|captures| {
                let secret = self.select_secret(&captures);
                let has_low_entropy = self
                    .entropy
                    .is_some_and(|minimum| compute_entropy(secret.as_bytes()) <= minimum);
                let is_identifier =
                    self.id == GENERIC_RULE_ID && is_abbreviated_hash(secret.as_bytes());
                if has_low_entropy || is_identifier || is_placeholder(secret.as_bytes()) {
                    return None;
                }
                let mut match_range = captures.get_match().range();
                if regex.has_name_prefix() {
                    match_range.start -= count_name_prefix_bytes(&content[..match_range.start]);
                }
                let candidate = Candidate {
                    path,
                    secret: secret.as_bytes(),
                    matched_text: &content[match_range],
                    line: get_line_at(content, secret.start()),
                };
                let mut allowlists = self.allowlists.iter().chain([global_allowlist]);
                (!allowlists.any(|allowlist| allowlist.allows(&candidate)))
                    .then_some(secret.start())
            })
    }

    /// Returns `secret_group`, or else the first nonempty group, or else the whole match.
    fn select_secret<'a>(&self, captures: &Captures<'a>) -> regex::bytes::Match<'a> {
        let group = match self.secret_group {
            Some(index) => captures.get(index),
            None => captures
                .iter()
                .skip(1)
                .flatten()
                .find(|group| !group.is_empty()),
        };
        group.unwrap_or_else(|| captures.get_match())
    }
}

impl Allowlist {
    fn allows(&self, candidate: &Candidate<'_>) -> bool {
        let target = match self.regex_target {
            RegexTarget::Secret => candidate.secret,
            RegexTarget::Match => candidate.matched_text,
            RegexTarget::Line => candidate.line,
        };
        let has_stopword = || {
            let secret = String::from_utf8_lossy(candidate.secret).to_ascii_lowercase();
            self.stopwords
                .iter()
                .any(|stopword| secret.contains(stopword))
        };
        let matches_regex = || self.regexes.iter().any(|regex| regex.is_match(target));
        let matches_path = || {
            self.paths
                .iter()
                .any(|regex| regex.is_match(candidate.path.as_bytes()))
        };
        match self.condition {
            Condition::Or => has_stopword() || matches_regex() || matches_path(),
            Condition::And => {
                (self.paths.is_empty() || matches_path())
                    && (self.regexes.is_empty() || matches_regex())
                    && (self.stopwords.is_empty() || has_stopword())
            }
        }
    }
}

impl LazyRegex {
    fn is_match(&self, text: &[u8]) -> bool {
        self.get_regex().is_match(text)
    }

    fn has_name_prefix(&self) -> bool {
        self.expression.contains(NAME_PREFIX_EXPRESSION)
    }

    fn get_regex(&self) -> &Regex {
        self.regex.get_or_init(|| {
            let expression = self.expression.replace(NAME_PREFIX_EXPRESSION, "");
            RegexBuilder::new(&escape_literal_braces(&expression))
                .unicode(false)
                .dfa_size_limit(DFA_CACHE_BYTES)
                .build()
                .expect("a unit test compiles every vendored regex")
        })
    }
}

/// Go reads a `{` that starts no repetition as a literal, and the `regex` crate rejects it.
fn escape_literal_braces(expression: &str) -> String {
    let mut escaped_expression = String::new();
    let mut is_escaped = false;
    for (offset, character) in expression.char_indices() {
        if character == '{'
            && !is_escaped
            && !expression[offset + 1..].starts_with(|next: char| next.is_ascii_digit())
        {
            escaped_expression.push('\\');
        }
        escaped_expression.push(character);
        is_escaped = character == '\\' && !is_escaped;
    }
    escaped_expression
}

/// Whether `value` looks like a short commit or migration id. It has too few bits for a key.
fn is_abbreviated_hash(value: &[u8]) -> bool {
    const MAX_DIGIT_COUNT: usize = 12;
    value.len() <= MAX_DIGIT_COUNT
        && value
            .iter()
            .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
}

fn count_name_prefix_bytes(preceding_text: &[u8]) -> usize {
    preceding_text
        .iter()
        .rev()
        .take(MAX_NAME_PREFIX_LENGTH)
        .take_while(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(byte))
        .count()
}

fn get_line_at(content: &[u8], offset: usize) -> &[u8] {
    let is_line_break = |&byte: &u8| byte == b'\n';
    let start = content[..offset]
        .iter()
        .rposition(is_line_break)
        .map_or(0, |index| index + 1);
    content[start..]
        .split(is_line_break)
        .next()
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_vendored_regex_compiles_and_has_a_keyword() {
        let config = &RULE_SET.config;
        assert!(config.rules.iter().any(|rule| rule.id == GENERIC_RULE_ID));
        for rule in &config.rules {
            assert_eq!(
                rule.regex.is_some(),
                !rule.keywords.is_empty(),
                "{}",
                rule.id
            );
        }
        let rule_regexes = config
            .rules
            .iter()
            .flat_map(|rule| rule.regex.iter().chain(&rule.path));
        let allowlists = config
            .rules
            .iter()
            .flat_map(|rule| &rule.allowlists)
            .chain([&config.allowlist]);
        let allowlist_regexes =
            allowlists.flat_map(|allowlist| allowlist.paths.iter().chain(&allowlist.regexes));
        for regex in rule_regexes.chain(allowlist_regexes) {
            assert!(!regex.is_match(b""), "{}", regex.expression);
        }
    }
}
