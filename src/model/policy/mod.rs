//! The repository's policy, `.workflow.toml`.

mod config;
mod parse;
mod patterns;
mod values;

pub use config::{
    CheckConfig, DeployConfig, FlagScope, GuardsConfig, POLICY_FILE, Policy, PolicySource,
    ReleaseConfig, TrackerConfig,
};
pub use parse::{PolicyError, SyntaxHint, parse_policy};
pub use patterns::PathPatterns;
pub use values::{Percentages, PolicyDuration, is_login};
