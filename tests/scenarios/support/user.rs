use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::Duration;

use serde_json::Value;

use super::environment::{get_sandbox_binary, get_workflow_binary};
use super::{CommandOutput, nondefault_config};

/// Exists in the directory of a sandbox that was started with `--like-github`.
pub(super) const LAG_MARKER_FILE: &str = "like-github";
/// Longer than that sandbox's lag, and than the resolution of its timestamps.
const LAG_DURATION: Duration = Duration::from_millis(1050);
const PUSHING_COMMANDS: [&str; 7] = [
    "push",
    "review open",
    "review update",
    "sync",
    "stack",
    "gate approve",
    "admin advance",
];

/// Runs commands as one sandbox account in `directory`. Inherits no variable from the test process.
#[derive(Clone)]
pub struct TestUser {
    pub directory: PathBuf,
    /// The `workflow` executable that this user runs.
    binary: PathBuf,
    env: BTreeMap<String, String>,
    /// The input typed at the terminal. With `None`, `workflow` runs without a terminal.
    terminal_input: Option<String>,
    /// Variables that only `workflow` gets.
    nondefault_variables: BTreeMap<&'static str, String>,
    /// The sandbox's directory, if it was started with `--like-github`.
    lagging_sandbox: Option<PathBuf>,
}

impl TestUser {
    pub(super) fn new(sandbox: &Path, account: &str, directory: PathBuf) -> Self {
        let script = std::fs::read_to_string(sandbox.join(format!("{account}.env"))).unwrap();
        let exported = script
            .lines()
            .filter_map(|line| shlex::split(line.strip_prefix("export ")?)?.pop());
        let mut env: BTreeMap<_, _> = exported
            .filter_map(|assignment| {
                assignment
                    .split_once('=')
                    .map(|(k, v)| (k.into(), v.into()))
            })
            .collect();
        env.insert("HOME".into(), sandbox.to_str().unwrap().into());
        let user = Self {
            directory,
            binary: get_workflow_binary().to_owned(),
            env,
            terminal_input: None,
            lagging_sandbox: sandbox
                .join(LAG_MARKER_FILE)
                .exists()
                .then(|| sandbox.to_owned()),
            nondefault_variables: BTreeMap::new(),
        };
        if nondefault_config::is_enabled_globally() {
            user.with_nondefault_config(sandbox)
        } else {
            user
        }
    }

    pub fn with_nondefault_config(&self, sandbox: &Path) -> Self {
        Self {
            nondefault_variables: nondefault_config::list_variables(sandbox)
                .into_iter()
                .collect(),
            ..self.clone()
        }
    }

    pub fn with_directory(&self, directory: impl AsRef<Path>) -> Self {
        Self {
            directory: self.directory.join(directory),
            ..self.clone()
        }
    }

    pub fn with_binary(&self, binary: impl Into<PathBuf>) -> Self {
        Self {
            binary: binary.into(),
            ..self.clone()
        }
    }

    pub fn with_env(&self, name: &str, value: &str) -> Self {
        let mut user = self.clone();
        user.env.insert(name.into(), value.into());
        user.nondefault_variables.remove(name);
        // A scenario that sets a locale tests the message language, which WORKFLOW_LANG would override.
        if name == "LANG" || name.starts_with("LC_") {
            user.nondefault_variables.remove("WORKFLOW_LANG");
        }
        user
    }

    pub fn without_env(&self, name: &str) -> Self {
        let mut user = self.clone();
        user.env.remove(name);
        user
    }

    /// Returns this user with `token` as the only credential, in any `SANDBOX_PROFILE`. An empty one is no login.
    pub fn with_token(&self, token: &str) -> Self {
        self.without_env("WORKFLOW_AGENT_APP_ID")
            .without_env("WORKFLOW_AGENT_APP_KEY_FILE")
            .with_env("GH_TOKEN", token)
            .with_env("GH_ENTERPRISE_TOKEN", token)
    }

    pub fn with_terminal_input(&self, input: &str) -> Self {
        Self {
            terminal_input: Some(format!("{input}\n")),
            ..self.clone()
        }
    }

    /// Builds a command for `program` with this account's variables. `command_line` is split as a shell would.
    pub fn build_command(
        &self,
        program: impl AsRef<std::ffi::OsStr>,
        command_line: &str,
    ) -> Command {
        let mut command = Command::new(program);
        command
            .args(shlex::split(command_line).unwrap())
            .current_dir(&self.directory)
            .env_clear()
            .envs(&self.env);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    /// Builds a `workflow` command, attached to a terminal if `terminal_input` is set.
    pub fn build_workflow_command(&self, command_line: &str) -> Command {
        let mut command = match self.terminal_input {
            Some(_) => self.build_command(
                get_sandbox_binary(),
                &format!("terminal '{}' {command_line}", self.binary.display()),
            ),
            None => self.build_command(&self.binary, command_line),
        };
        // Text output is meant to depend on these two variables.
        let applies = |name: &str| {
            command_line.contains("--json") || !["CLICOLOR_FORCE", "COLUMNS"].contains(&name)
        };
        command.envs(
            self.nondefault_variables
                .iter()
                .filter(|(name, _)| applies(name)),
        );
        command
    }

    pub fn run_workflow_raw(&self, command_line: &str) -> Output {
        run_with_stdin(
            self.build_workflow_command(command_line),
            self.terminal_input.as_deref().unwrap_or_default(),
        )
    }

    pub fn run_workflow(&self, command_line: &str) -> CommandOutput {
        let output = self.run_workflow_raw(&format!("{command_line} --json"));
        self.wait_after_push(command_line);
        CommandOutput::new(command_line, output)
    }

    /// Lets GitHub process earlier pushes, so that a scenario's next step does not race with the lag. A command still
    /// meets the lag of its own pushes.
    pub fn wait_for_lag_to_end(&self) {
        if let Some(sandbox) = &self.lagging_sandbox {
            std::thread::sleep(LAG_DURATION);
            // The sandbox moves a lagging head when its state is next read.
            let command_line = format!("state '{}'", sandbox.display());
            let command = self.build_command(get_sandbox_binary(), &command_line);
            require_stdout(&command_line, run_with_stdin(command, ""));
        }
    }

    fn wait_after_push(&self, command_line: &str) {
        if PUSHING_COMMANDS
            .iter()
            .any(|prefix| command_line.starts_with(prefix))
        {
            self.wait_for_lag_to_end();
        }
    }

    pub fn run_workflow_with_input(&self, command_line: &str, input: &str) -> CommandOutput {
        let command = self.build_workflow_command(&format!("{command_line} --json"));
        let output = run_with_stdin(command, input);
        self.wait_after_push(command_line);
        CommandOutput::new(command_line, output)
    }

    pub fn run_git(&self, command_line: &str) -> String {
        let output = run_with_stdin(self.build_command("git", command_line), "");
        self.wait_after_push(command_line);
        require_stdout(command_line, output)
    }

    /// Calls GitHub's REST API as this account. `path` is relative to the repository's URL.
    pub fn call_api(&self, method: &str, path: &str, body: Value) -> Value {
        let (flag, input) = if body.is_null() {
            ("", String::new())
        } else {
            ("--input -", body.to_string())
        };
        let command_line = format!("api -X {method} repos/acme/shop/{path} {flag}");
        serde_json::from_str(&require_stdout(
            &command_line,
            run_with_stdin(self.build_command("gh", &command_line), &input),
        ))
        .unwrap_or_default()
    }

    pub fn write_file(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.directory.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
    }

    pub fn write_script(&self, path: &str, script: &str) {
        self.write_file(path, format!("#!/bin/sh\n{script}\n"));
        std::fs::set_permissions(
            self.directory.join(path),
            std::os::unix::fs::PermissionsExt::from_mode(0o755),
        )
        .unwrap();
    }

    pub fn read_file(&self, path: &str) -> String {
        std::fs::read_to_string(self.directory.join(path))
            .unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Reads every file under `directory`, except `excluded_paths`.
    pub fn read_all_files(&self, excluded_paths: &[&str]) -> BTreeMap<PathBuf, Vec<u8>> {
        let (mut files, mut pending_directories) = (BTreeMap::new(), vec![self.directory.clone()]);
        while let Some(directory) = pending_directories.pop() {
            for path in directory
                .read_dir()
                .unwrap()
                .map(|entry| entry.unwrap().path())
            {
                match path.strip_prefix(&self.directory).unwrap() {
                    name if excluded_paths
                        .iter()
                        .any(|excluded| name == Path::new(excluded)) => {}
                    _ if path.is_dir() => pending_directories.push(path),
                    name => drop(
                        files.insert(name.to_owned(), std::fs::read(&path).unwrap_or_default()),
                    ),
                }
            }
        }
        files
    }

    /// Returns the checkout's files, index and HEAD, for comparison before and after a command.
    pub fn get_checkout_state(&self) -> (BTreeMap<PathBuf, Vec<u8>>, Vec<u8>, String) {
        let index =
            std::fs::read(self.run_git("rev-parse --path-format=absolute --git-path index"))
                .unwrap();
        (
            self.read_all_files(&[".git"]),
            index,
            self.run_git("rev-parse HEAD --symbolic-full-name HEAD"),
        )
    }

    /// Starts a feature of TASK-42, and returns this user in its worktree. `flags` go to `start`.
    pub fn start_subtask_with_flags(&self, title: &str, flags: &str) -> Self {
        let started = self
            .run_workflow(&format!(
                "start --task TASK-42 --type feature --title '{title}' {flags}"
            ))
            .assert_success();
        self.with_directory(started["workspace"]["path"].as_str().unwrap())
    }

    pub fn start_subtask(&self, title: &str) -> Self {
        self.start_subtask_with_flags(title, "")
    }

    /// Returns the id of the SubTask whose worktree is `directory`.
    pub fn get_subtask_id(&self) -> &str {
        self.directory.file_name().unwrap().to_str().unwrap()
    }

    pub fn get_branch(&self) -> String {
        format!("feature/{}", self.get_subtask_id())
    }

    pub fn get_status(&self) -> Value {
        self.run_workflow("status").assert_success()
    }

    pub fn get_revision(&self) -> String {
        self.run_workflow("review show --threads none")
            .assert_success()["revision"]
            .as_str()
            .unwrap()
            .into()
    }

    /// Runs `check`, then `review open`.
    pub fn open_review(&self) -> Value {
        self.run_workflow("check").assert_success();
        self.run_workflow_with_input("review open --body-file - --risk normal", "Why and how.")
            .assert_success()
    }

    /// Runs `check`, then `review update`.
    pub fn update_review(&self) -> Value {
        self.run_workflow("check").assert_success();
        self.run_workflow(&format!("review update --revision {}", self.get_revision()))
            .assert_success()
    }

    pub fn run_sync(&self) -> Value {
        self.run_workflow("sync").assert_success()
    }

    pub fn has_file(&self, path: &str) -> bool {
        self.directory.join(path).symlink_metadata().is_ok()
    }

    pub fn delete_file(&self, path: &str) {
        std::fs::remove_file(self.directory.join(path)).unwrap();
    }

    pub fn commit_all_files(&self, message: &str) {
        self.run_git("add -A");
        self.run_git(&format!("commit -q -m '{message}'"));
    }

    /// Runs `script` with `sh -e`, asserts that it succeeds, and returns its stdout.
    #[track_caller]
    pub fn run_shell(&self, script: &str) -> String {
        let output = self
            .build_command("sh", "-ec")
            .arg(script)
            .output()
            .unwrap();
        assert!(
            output.status.success(),
            "`{script}` failed: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8_lossy(&output.stdout)
            .trim_end()
            .to_owned()
    }

    /// Returns the `PATH` of this user's commands.
    pub fn get_path_variable(&self) -> String {
        let command = self.build_command("sh", "");
        command
            .get_envs()
            .find(|(name, _)| *name == "PATH")
            .unwrap()
            .1
            .unwrap()
            .to_str()
            .unwrap()
            .to_owned()
    }
}

fn run_with_stdin(mut command: Command, input: &str) -> Output {
    let mut child = command.spawn().unwrap();
    // A command that fails early closes stdin without reading it.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    child.wait_with_output().unwrap()
}

fn require_stdout(command_line: &str, output: Output) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(
        output.status.success(),
        "`{command_line}` failed: {stdout}{}",
        String::from_utf8_lossy(&output.stderr)
    );
    stdout.trim_end().to_owned()
}
