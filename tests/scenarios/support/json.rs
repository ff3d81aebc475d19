//! Accessors for the JSON results of commands.

use std::path::PathBuf;

use serde_json::Value;

pub fn as_array(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

pub fn as_str(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is not text"))
}

/// Formats each of `items` as one line with the values of `fields`.
pub fn format_rows(items: &Value, fields: &[&str]) -> Vec<String> {
    let cell = |value: &Value| value.as_str().map_or_else(|| value.to_string(), Into::into);
    let row = |item: &Value| {
        fields
            .iter()
            .map(|field| cell(&item[field]))
            .collect::<Vec<_>>()
            .join(" ")
    };
    items
        .as_array()
        .unwrap_or_else(|| panic!("{items} is no list"))
        .iter()
        .map(row)
        .collect()
}

pub fn get_worktree_path(result: &Value) -> PathBuf {
    result["workspace"]["path"].as_str().unwrap().into()
}
