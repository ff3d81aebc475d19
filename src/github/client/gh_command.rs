//! The environment that every gh process runs in.

use std::path::PathBuf;
use std::time::Duration;

use crate::github::error::GitHubError;
use crate::messages::Result;
use crate::runner::{self, ProcessSpec};

/// gh reads the first for github.com and ghe.com, and the second for Enterprise Server. Both outrank its stored logins.
pub const TOKEN_VARIABLES: [&str; 2] = ["GH_TOKEN", "GH_ENTERPRISE_TOKEN"];

/// GitHub aborts a request after ten seconds, and gh has no timeout of its own.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(30);

pub struct GhCommand {
    program: PathBuf,
}

impl GhCommand {
    pub fn find_program() -> Result<Self> {
        let program = runner::find_program("gh").ok_or(GitHubError::GhMissing)?;
        Ok(Self { program })
    }

    pub fn build_spec(&self) -> ProcessSpec {
        ProcessSpec::new(&self.program, "/", REQUEST_TIMEOUT)
            // Either variable would add color codes to the JSON.
            .without_env(&["GH_FORCE_TTY", "CLICOLOR_FORCE"])
            .with_env("GH_DEBUG", "0")
            .with_env("GH_PROMPT_DISABLED", "1")
            .with_env("GH_NO_UPDATE_NOTIFIER", "1")
            .with_env("GH_TELEMETRY", "0")
            // Garbage collection takes a fifth of gh's start-up time.
            .with_env("GOGC", "800")
    }
}

pub fn with_gh_token(spec: ProcessSpec, token: &str) -> ProcessSpec {
    TOKEN_VARIABLES
        .into_iter()
        .fold(spec, |spec, name| spec.with_env(name, token))
}
