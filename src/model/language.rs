//! The language of messages. Codes and field names do not depend on it.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub enum Language {
    #[serde(rename = "en")]
    English,
    #[serde(rename = "ko")]
    Korean,
}

impl Language {
    /// `WORKFLOW_LANG` takes precedence over `policy_language`, which takes precedence over the locale.
    pub fn from_policy_and_environment(policy_language: Option<Self>) -> Self {
        const LOCALE_VARIABLES: [&str; 3] = ["LC_ALL", "LC_MESSAGES", "LANG"];
        Self::from_variable("WORKFLOW_LANG")
            .or(policy_language)
            .or_else(|| LOCALE_VARIABLES.into_iter().find_map(Self::from_variable))
            .unwrap_or(Self::English)
    }

    fn from_variable(variable_name: &str) -> Option<Self> {
        let value = std::env::var(variable_name)
            .ok()
            .filter(|value| !value.is_empty())?;
        if value.to_ascii_lowercase().starts_with("ko") {
            Some(Self::Korean)
        } else {
            Some(Self::English)
        }
    }
}
