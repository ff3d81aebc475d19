//! The environment and the `-c` settings that git commands share.

use std::path::Path;
use std::time::Duration;

use camino::Utf8Path;

use crate::runner::ProcessSpec;

pub const TOOL_NAME: &str = "workflow";
pub const TOOL_EMAIL: &str = "workflow@localhost";

const LOCAL_TIMEOUT: Duration = Duration::from_mins(10);

/// Inherited variables that would change diffs, attributes or the meaning of a pathspec.
const REMOVED_VARIABLES: [&str; 7] = [
    "GIT_EXTERNAL_DIFF",
    "GIT_DIFF_OPTS",
    "GIT_ATTR_SOURCE",
    "GIT_LITERAL_PATHSPECS",
    "GIT_GLOB_PATHSPECS",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_ICASE_PATHSPECS",
];

/// Builds a git command with no arguments that never prompts, opens an editor or translates.
pub fn build_base_command(program: &Path, directory: &Utf8Path) -> ProcessSpec {
    let command = ProcessSpec::new(program, directory, LOCAL_TIMEOUT)
        .without_env(&REMOVED_VARIABLES)
        .with_env("LANGUAGE", "en")
        .with_env("GIT_TRACE_REDACT", "1")
        .with_env("GIT_OPTIONAL_LOCKS", "0")
        .with_env("GIT_NO_REPLACE_OBJECTS", "1")
        .with_env("GIT_TERMINAL_PROMPT", "0")
        .with_env("GCM_INTERACTIVE", "never")
        .with_env("GIT_EDITOR", ":")
        // Outside the terminal's process group, ssh would block indefinitely at a passphrase prompt.
        .with_env("SSH_ASKPASS_REQUIRE", "force");
    if std::env::var_os("SSH_ASKPASS").is_some() {
        return command;
    }
    command.with_env("SSH_ASKPASS", "false")
}

/// Builder methods of [`ProcessSpec`] that are specific to git.
pub trait GitCommandExt {
    /// Appends `-c KEY=VALUE` for each of `settings`. Call it before appending the subcommand.
    fn with_settings(self, settings: &[&str]) -> Self;

    /// Makes `workflow` the author and the committer.
    fn with_tool_identity(self) -> Self;
}

impl GitCommandExt for ProcessSpec {
    fn with_settings(self, settings: &[&str]) -> Self {
        self.with_args(settings.iter().flat_map(|setting| ["-c", setting]))
    }

    fn with_tool_identity(self) -> Self {
        self.with_env("GIT_AUTHOR_NAME", TOOL_NAME)
            .with_env("GIT_AUTHOR_EMAIL", TOOL_EMAIL)
            .with_env("GIT_COMMITTER_NAME", TOOL_NAME)
            .with_env("GIT_COMMITTER_EMAIL", TOOL_EMAIL)
    }
}
