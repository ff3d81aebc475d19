//! Markers: JSON data inside HTML comments in text posted to GitHub.
//! They contain only printable ASCII, because gh rewrites control characters.

use serde::Serialize;
use serde::de::DeserializeOwned;

const MARKER_PREFIX: &str = "<!-- workflow:";
const MARKER_SUFFIX: &str = " -->";

pub fn format_marker(name: &str, data: &impl Serialize) -> String {
    let json = serde_json::to_string(data).unwrap_or_default();
    format!("{MARKER_PREFIX}{name} {json}{MARKER_SUFFIX}")
}

/// Parses `line` if it consists of the marker `name` and nothing else.
pub fn parse_marker<T: DeserializeOwned>(name: &str, line: &str) -> Option<T> {
    let content = line
        .trim_end()
        .strip_circumfix(MARKER_PREFIX, MARKER_SUFFIX)?;
    let json = content.strip_prefix(name)?.strip_prefix(' ')?;
    serde_json::from_str(json).ok()
}

/// Parses the marker `name` on the first line of `body`. Human decisions are recorded there: an
/// agent's comment always starts with `[Agent]`, so it cannot be mistaken for one.
pub fn parse_leading_marker<T: DeserializeOwned>(name: &str, body: &str) -> Option<T> {
    parse_marker(name, body.lines().next()?)
}

/// Escapes every marker prefix in the user-supplied `text`, so that it renders as visible text
/// and does not parse as a marker.
pub fn escape_markers(text: &str) -> String {
    text.replace(MARKER_PREFIX, "&lt;!-- workflow:")
}
