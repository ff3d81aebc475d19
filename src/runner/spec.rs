//! The description of a process to run: program, arguments, environment, input and limits.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::model::limits;
use crate::rules::script::{convert_to_bash, enable_exit_on_error};

/// Inherited from a git hook or alias, these variables would point a child at another checkout.
const REPOSITORY_VARIABLES: [&str; 13] = [
    "GIT_DIR",
    "GIT_WORK_TREE",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_COMMON_DIR",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_QUARANTINE_PATH",
    "GIT_NAMESPACE",
    "GIT_PREFIX",
    "GIT_GRAFT_FILE",
    "GIT_SHALLOW_FILE",
    "GIT_CONFIG",
];

/// A variable is a credential, or gives access to one, if one of the `_`-separated words of its name ends like this.
const CREDENTIAL_WORD_SUFFIXES: [&str; 8] = [
    "TOKEN",
    "SECRET",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIALS",
    "APIKEY",
    "ASKPASS",
];
const CREDENTIAL_NAME_SUFFIXES: [&str; 6] = [
    "_KEY",
    "_KEY_FILE",
    "_KEY_ID",
    "_PAT",
    "_AUTH",
    "_AUTH_SOCK",
];

/// Which output of a process is kept in `ProcessOutput::stdout`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum CaptureMode {
    /// All of stdout. The process is terminated once it exceeds this many bytes.
    StdoutUpTo(usize),
    /// At least this many bytes from the end of stdout.
    StdoutTail(usize),
    /// The end of stdout and stderr, interleaved in the order of writing.
    CombinedTail,
}

#[derive(Clone)]
pub struct ProcessSpec {
    pub(super) program: PathBuf,
    pub(super) args: Vec<OsString>,
    pub(super) working_directory: PathBuf,
    /// Applied in order to the inherited environment. A value of `None` removes the variable.
    env_overrides: Vec<(OsString, Option<OsString>)>,
    pub(super) stdin: Vec<u8>,
    pub(super) timeout: Duration,
    pub(super) capture_mode: CaptureMode,
    pub(super) kill_on_parent_exit: bool,
}

impl ProcessSpec {
    pub fn new(
        program: impl Into<PathBuf>,
        working_directory: impl AsRef<Path>,
        timeout: Duration,
    ) -> Self {
        let spec = Self {
            program: program.into(),
            args: Vec::new(),
            working_directory: working_directory.as_ref().to_owned(),
            env_overrides: Vec::new(),
            stdin: Vec::new(),
            timeout,
            capture_mode: CaptureMode::StdoutUpTo(limits::MAX_PARSED_BYTES),
            kill_on_parent_exit: false,
        };
        spec.without_env(&REPOSITORY_VARIABLES)
    }

    /// Runs `script`, a command line from the policy, with `/bin/sh`, or with bash if it needs that. It stops at the first line that
    /// fails. User input must never be interpolated into `script`.
    pub fn from_shell_script(
        script: &str,
        working_directory: impl AsRef<Path>,
        timeout: Duration,
    ) -> Self {
        let script = enable_exit_on_error(script);
        let spec = if let Some(bash_script) = convert_to_bash(&script)
            && let Some(bash_path) = find_program("bash")
        {
            // With these options `echo` and the special built-ins behave as in `/bin/sh`.
            Self::new(bash_path, working_directory, timeout).with_args([
                "--posix",
                "-O",
                "xpg_echo",
                "-c",
                &bash_script,
            ])
        } else {
            Self::new("/bin/sh", working_directory, timeout).with_args(["-c", &script])
        };
        spec.with_capture(CaptureMode::CombinedTail)
            .with_kill_on_parent_exit()
    }

    pub fn with_args(mut self, args: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        self.args
            .extend(args.into_iter().map(|arg| arg.as_ref().to_owned()));
        self
    }

    pub fn with_arg(self, arg: impl AsRef<OsStr>) -> Self {
        self.with_args([arg])
    }

    pub fn with_env(mut self, name: &str, value: impl AsRef<OsStr>) -> Self {
        self.env_overrides
            .push((name.into(), Some(value.as_ref().to_owned())));
        self
    }

    pub fn without_env(mut self, names: &[&str]) -> Self {
        self.env_overrides
            .extend(names.iter().map(|name| (name.into(), None)));
        self
    }

    /// Removes the inherited variables whose names denote credentials.
    pub fn without_credentials(mut self) -> Self {
        let names = std::env::vars_os()
            .map(|(name, _)| name)
            .filter(|name| is_credential_variable(&name.to_string_lossy().to_ascii_uppercase()));
        self.env_overrides.extend(names.map(|name| (name, None)));
        self
    }

    pub fn with_stdin(mut self, bytes: impl Into<Vec<u8>>) -> Self {
        self.stdin = bytes.into();
        self
    }

    pub fn with_timeout(mut self, timeout: Duration) -> Self {
        self.timeout = timeout;
        self
    }

    pub fn with_capture(mut self, capture_mode: CaptureMode) -> Self {
        self.capture_mode = capture_mode;
        self
    }

    /// Kills the child's process group when this process exits, even by SIGKILL. It costs a second
    /// spawn, so it is meant for user-supplied programs, which may run for a long time.
    pub fn with_kill_on_parent_exit(mut self) -> Self {
        self.kill_on_parent_exit = true;
        self
    }

    /// Builds an expression that starts the program as the leader of a new process group.
    #[expect(
        clippy::disallowed_methods,
        reason = "every spawn goes through this function"
    )]
    pub(super) fn to_expression(&self) -> duct::Expression {
        let mut environment: HashMap<_, _> = std::env::vars_os().collect();
        for (name, value) in &self.env_overrides {
            match value {
                Some(value) => environment.insert(name.clone(), value.clone()),
                None => environment.remove(name),
            };
        }
        duct::cmd(&self.program, &self.args)
            .dir(&self.working_directory)
            .full_env(environment)
            .unchecked()
            .before_spawn(|command| {
                command.process_group(0);
                Ok(())
            })
    }
}

fn is_credential_variable(uppercase_name: &str) -> bool {
    let has_suffix =
        |text: &str, suffixes: &[&str]| suffixes.iter().any(|suffix| text.ends_with(suffix));
    has_suffix(uppercase_name, &CREDENTIAL_NAME_SUFFIXES)
        || uppercase_name
            .split('_')
            .any(|word| has_suffix(word, &CREDENTIAL_WORD_SUFFIXES))
}

/// Finds `name` on `PATH`. An absolute path lets the standard library spawn without forking.
pub fn find_program(name: &str) -> Option<PathBuf> {
    which::which(name).ok()
}
