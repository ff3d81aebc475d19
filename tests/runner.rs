//! The arguments and environment that the runner passes to git and gh, and its handling of their
//! output, tested against fake binaries.
#![allow(clippy::disallowed_methods)]

use std::collections::BTreeSet;
use std::time::Duration;

use assert_fs::TempDir;
use assert_fs::prelude::*;
use snapbox::cmd::{Command, OutputAssert};
use snapbox::{assert_data_eq, file};
use workflow::runner::{CaptureMode, ExitStatus, ProcessOutput, ProcessRunner, ProcessSpec};

const GH_LOGGED_OUT_SCRIPT: &str = "[ $name = git ] || exit 4";
/// Long enough never to expire in a passing test.
const LONG_TIMEOUT: Duration = Duration::from_mins(5);

/// A repository with one SubTask in review, as the fake git reports it.
struct FakeRepository {
    directory: TempDir,
}

impl FakeRepository {
    /// `response_script` is shell code that runs first in every call of a fake binary, with the
    /// program's name in `$name`.
    fn new(response_script: &str) -> Self {
        let directory = TempDir::new().unwrap();
        let record = include_str!("../testdata/runner/record.json").trim();
        let refs = [
            format_ref_entry("refs/remotes/origin/main", "1", ""),
            format_ref_entry("refs/workflow/subtasks/sk-101", "2", record),
        ];
        directory.child("refs").write_str(&refs.concat()).unwrap();
        directory
            .child("answers")
            .write_str(response_script)
            .unwrap();
        directory.child(".git").create_dir_all().unwrap();
        Self { directory }
    }

    fn run_review_show(&self, env_variables: &[(&str, &str)]) -> OutputAssert {
        let search_path = format!(
            "{}/testdata/fake-bin:/usr/bin:/bin",
            env!("CARGO_MANIFEST_DIR")
        );
        Command::new(env!("CARGO_BIN_EXE_workflow"))
            .env_clear()
            .env("PATH", search_path)
            .env("REPO", self.directory.path())
            .env("CALLS", self.directory.join("calls"))
            .env("ANSWERS", self.directory.join("answers"))
            .envs(env_variables.iter().copied())
            .current_dir(&self.directory)
            .args(["review", "show", "--subtask", "sk-101", "--json"])
            .assert()
    }

    /// Reads `relative_path`, with the repository's path replaced by `REPO`.
    fn read_file(&self, relative_path: &str) -> String {
        let content = std::fs::read_to_string(self.directory.join(relative_path)).unwrap();
        content.replace(self.directory.to_str().unwrap(), "REPO")
    }
}

/// Formats one entry of `git for-each-ref`, whose object id repeats `oid_digit`.
fn format_ref_entry(ref_name: &str, oid_digit: &str, message: &str) -> String {
    let oid = oid_digit.repeat(40);
    format!(
        "{ref_name}\0{oid}\0{oid}\0\0{}\0{message}\0\n",
        message.len()
    )
}

fn build_gh_response_script(status: &str, headers: &str, body: &str) -> String {
    format!(
        "[ $name = git ] || {{ printf 'HTTP/2.0 {status}\\n{headers}\\r\\n%s' '{body}'; exit 1; }}"
    )
}

fn build_fetch_failure_script(stderr: &str) -> String {
    format!("case $* in *' fetch '*) echo \"{stderr}\" >&2; exit 128 ;; esac")
}

fn run_process(spec: &ProcessSpec) -> ProcessOutput {
    ProcessRunner::new().run_process(spec).unwrap()
}

#[test]
fn calls_have_pinned_flags_and_a_clean_environment() {
    let repository = FakeRepository::new(GH_LOGGED_OUT_SCRIPT);
    let inherited_variables = [
        ("GIT_DIR", "/elsewhere"),
        ("GIT_INDEX_FILE", "/elsewhere"),
        ("GH_FORCE_TTY", "1"),
        ("LANGUAGE", "ko"),
    ];
    repository.run_review_show(&inherited_variables).code(1);

    // Concurrent calls are logged in any order.
    let calls = repository.read_file("calls");
    let sorted_calls: BTreeSet<_> = calls.split_inclusive('\n').collect();
    assert_data_eq!(
        String::from_iter(sorted_calls),
        file!["../testdata/runner/calls.txt"].raw()
    );
    assert_data_eq!(
        repository.read_file("calls.git.env"),
        file!["../testdata/runner/git.env"].raw()
    );
    assert_data_eq!(
        repository.read_file("calls.gh.env"),
        file!["../testdata/runner/gh.env"].raw()
    );
}

#[test]
fn each_failed_call_gives_an_error_code_and_next_actions() {
    let response_scripts = [
        GH_LOGGED_OUT_SCRIPT.to_owned(),
        "[ $name = git ] || { echo 'Post: EOF' >&2; exit 1; }".to_owned(),
        build_gh_response_script("401 Unauthorized", "", r#"{"message":"Bad credentials"}"#),
        build_gh_response_script("502 Bad Gateway", "", "<html>"),
        build_gh_response_script(
            "200 OK",
            "X-Ratelimit-Remaining: 0\\r\\nX-Ratelimit-Reset: 1800000000\\r\\n",
            r#"{"errors":[{"type":"RATE_LIMITED","message":"Limit"}]}"#,
        ),
        build_gh_response_script(
            "200 OK",
            "",
            r#"{"data":{"repository":null},"errors":[{"type":"NOT_FOUND","message":"No such repository"}]}"#,
        ),
        build_fetch_failure_script(
            "fatal: unable to access 'https://agent:hunter2@example.com/': Could not resolve host",
        ),
        build_fetch_failure_script("fatal: could not read Username: terminal prompts disabled"),
        build_fetch_failure_script(
            "fatal: Unable to create '/repo/.git/packed-refs.lock': File exists.",
        ),
        "echo 'fatal: detected dubious ownership in repository' >&2; exit 128".to_owned(),
    ];
    let mut failures = Vec::new();
    for response_script in response_scripts {
        let repository = FakeRepository::new(&response_script);
        let result = repository.run_review_show(&[]).code(1);
        failures.extend_from_slice(&result.get_output().stdout);
    }
    assert_data_eq!(failures, file!["../testdata/runner/failures.jsonl"].raw());
}

#[test]
fn every_call_is_audited_and_traced_on_request() {
    let repository = FakeRepository::new(GH_LOGGED_OUT_SCRIPT);
    let result = repository.run_review_show(&[("WORKFLOW_TRACE", "1")]);

    let trace = str::from_utf8(&result.get_output().stderr).unwrap();
    let audit_log = repository.read_file(".git/workflow/audit.log");
    let call_count = repository.read_file("calls").lines().count();
    assert_eq!(audit_log.lines().count(), call_count);
    assert_eq!(trace.lines().count(), call_count);
    let gh_line = audit_log
        .lines()
        .find(|line| line.contains("/gh\""))
        .unwrap();
    assert_data_eq!(
        gh_line,
        r#"{"start":"[..]Z","ms":[..],"pid":[..],"dir":"/","argv":["[..]/gh","api",[..]],"exit":4}"#
    );
}

#[test]
fn each_runner_writes_its_own_audit_log() {
    let directory = TempDir::new().unwrap();
    let spec = ProcessSpec::from_shell_script("true", "/", LONG_TIMEOUT);
    let first_runner = ProcessRunner::new();
    let second_runner = ProcessRunner::new();
    // This line is buffered until the path is set.
    first_runner.run_process(&spec).unwrap();
    first_runner.set_audit_log_path(directory.join("first.log"));
    second_runner.set_audit_log_path(directory.join("second.log"));
    first_runner.clone().run_process(&spec).unwrap();
    second_runner.run_process(&spec).unwrap();

    let count_lines = |file_name| {
        std::fs::read_to_string(directory.join(file_name))
            .unwrap()
            .lines()
            .count()
    };
    assert_eq!(count_lines("first.log"), 2);
    assert_eq!(count_lines("second.log"), 1);
}

#[test]
fn timeout_kills_a_child_that_ignores_sigterm() {
    let script = "trap '' TERM; echo started; sleep 600";
    let output = run_process(&ProcessSpec::from_shell_script(
        script,
        "/",
        Duration::from_secs(1),
    ));
    assert_eq!(output.status, ExitStatus::TimedOut);
    assert_eq!(output.get_stdout_text(), "started");
}

#[test]
fn daemon_that_keeps_the_pipes_open_does_not_block_the_call() {
    let output = run_process(&ProcessSpec::from_shell_script(
        "sleep 600 & echo $!",
        "/",
        LONG_TIMEOUT,
    ));
    assert!(output.is_success());
    let daemon_pid = output.get_stdout_text();
    Command::new("/bin/sh")
        .args(["-c", &format!("kill {daemon_pid}")])
        .assert()
        .success();
}

#[test]
fn large_input_does_not_deadlock_and_output_is_bounded() {
    // Larger than a pipe's buffer.
    let input_size = 1 << 20;
    let spec =
        ProcessSpec::from_shell_script("cat", "/", LONG_TIMEOUT).with_stdin(vec![b'x'; input_size]);

    let complete_output = run_process(
        &spec
            .clone()
            .with_capture(CaptureMode::StdoutUpTo(input_size)),
    );
    assert_eq!(complete_output.stdout.len(), input_size);
    let limited_output = run_process(&spec.clone().with_capture(CaptureMode::StdoutUpTo(1000)));
    assert_eq!(limited_output.status, ExitStatus::OutputLimitExceeded);
    let tail_output = run_process(&spec);
    assert!(
        tail_output
            .get_sanitized_stdout()
            .starts_with("[truncated]\n")
    );
}
