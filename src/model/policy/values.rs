//! Policy values that are validated when parsed.

use std::time::Duration;

use jiff::SignedDuration;
use regex::{Captures, Regex};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use crate::model::invalid_value::InvalidValue;

/// A duration written as `90s`, `10m` or `1h 30m`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct PolicyDuration(Duration);

impl PolicyDuration {
    pub(super) fn from_minutes<const MINUTES: u64>() -> Self {
        Self(Duration::from_mins(MINUTES))
    }

    pub fn to_duration(self) -> Duration {
        self.0
    }
}

impl std::str::FromStr for PolicyDuration {
    type Err = InvalidValue;
    fn from_str(text: &str) -> Result<Self, InvalidValue> {
        const MAX_DURATION: Duration = Duration::from_hours(365 * 24);
        let signed_duration: SignedDuration =
            text.parse().map_err(|_| InvalidValue::ExpectedDuration)?;
        match Duration::try_from(signed_duration) {
            Ok(duration) if duration <= MAX_DURATION => Ok(Self(duration)),
            _ => Err(InvalidValue::ExpectedDuration),
        }
    }
}

impl TryFrom<String> for PolicyDuration {
    type Error = InvalidValue;
    fn try_from(text: String) -> Result<Self, InvalidValue> {
        text.parse()
    }
}

/// Strictly increasing percentages that end at 100.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Vec<u8>")]
pub struct Percentages(Vec<u8>);

impl Percentages {
    pub fn find_next_percent(&self, current_percent: u8) -> Option<u8> {
        self.0
            .iter()
            .copied()
            .find(|&percent| percent > current_percent)
    }
}

impl Default for Percentages {
    fn default() -> Self {
        Self(vec![100])
    }
}

impl TryFrom<Vec<u8>> for Percentages {
    type Error = InvalidValue;
    fn try_from(percentages: Vec<u8>) -> Result<Self, InvalidValue> {
        let is_increasing = percentages.is_sorted_by(|earlier, later| earlier < later);
        if !is_increasing || percentages.first() == Some(&0) || percentages.last() != Some(&100) {
            return Err(InvalidValue::ExpectedPercentages);
        }
        Ok(Self(percentages))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct MinimumVersion(pub semver::Version);

impl TryFrom<String> for MinimumVersion {
    type Error = InvalidValue;
    fn try_from(text: String) -> Result<Self, InvalidValue> {
        text.parse()
            .map(Self)
            .map_err(|_| InvalidValue::ExpectedVersion)
    }
}

/// Accepts a login as GitHub and gh display it: `@name`, `name[bot]` or `app/name`, and several in one string. Anything
/// else would match no account, and so would let an agent pass for a person.
pub(super) fn deserialize_logins<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Vec<String>, D::Error> {
    let mut logins = Vec::new();
    for entry in Vec::<String>::deserialize(deserializer)? {
        let words = entry.split(|character: char| character == ',' || character.is_whitespace());
        let previous_count = logins.len();
        for word in words.filter(|word| !word.is_empty()) {
            logins.push(
                word.trim_prefix('@')
                    .trim_prefix("app/")
                    .trim_suffix("[bot]")
                    .to_owned(),
            );
        }
        let new_logins = &logins[previous_count..];
        if new_logins.is_empty() || !new_logins.iter().all(|login| is_login(login)) {
            return Err(D::Error::custom(InvalidValue::ExpectedLogin { entry }));
        }
    }
    Ok(logins)
}

pub fn is_login(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_alphanumeric())
        && text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_')
}

/// Accepts a placeholder in any letter case, and with spaces. Other text in braces is literal, unless
/// it is a misspelled placeholder or stands in for the title.
pub(super) fn normalize_commit_subject(template: &str) -> Result<String, InvalidValue> {
    const PLACEHOLDER_NAMES: [&str; 4] = ["id", "task", "type", "title"];
    let pattern = Regex::new(r"\{ *(\w+) *\}").expect("the pattern is valid");
    let mut unknown_names = Vec::new();
    let template = pattern.replace_all(template, |captures: &Captures<'_>| {
        let (text, [name]) = captures.extract();
        let lowercase_name = name.to_lowercase();
        if !PLACEHOLDER_NAMES.contains(&lowercase_name.as_str()) {
            unknown_names.push(name.to_owned());
            return text.to_owned();
        }
        format!("{{{lowercase_name}}}")
    });
    let is_misspelled = |name: &str| {
        PLACEHOLDER_NAMES
            .iter()
            .any(|known_name| strsim::damerau_levenshtein(&name.to_lowercase(), known_name) <= 1)
    };
    match unknown_names
        .iter()
        .find(|name| is_misspelled(name) || !template.contains("{title}"))
    {
        Some(name) => Err(InvalidValue::UnknownPlaceholder {
            placeholder: format!("{{{name}}}"),
        }),
        None => Ok(template.into_owned()),
    }
}

/// Rewrites a leading `$HOME` to `~`. No shell reads the value, so any other variable would name a directory literally.
pub(super) fn normalize_root(root: &str) -> Result<String, InvalidValue> {
    let normalized_root = match root.split_once('/').unwrap_or((root, "")) {
        ("~" | "$HOME" | "${HOME}", relative_path) => format!("~/{relative_path}"),
        _ => root.to_owned(),
    };
    if normalized_root.contains("${")
        || normalized_root
            .split('/')
            .any(|component| component.starts_with('$'))
    {
        return Err(InvalidValue::UnexpandedRoot {
            root: root.to_owned(),
        });
    }
    Ok(normalized_root)
}
