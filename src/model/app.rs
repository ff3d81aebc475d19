//! The GitHub App that agents act as.

use std::collections::BTreeMap;

use camino::Utf8PathBuf;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug)]
pub struct AppConfig {
    /// The App ID or the client ID.
    pub app_id: String,
    pub key_file: Utf8PathBuf,
}

/// The level of one permission. Each includes those before it.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Access {
    Read,
    Write,
    Admin,
}

/// Keyed by the permission's name in GitHub's API.
pub type Permissions = BTreeMap<String, Access>;
