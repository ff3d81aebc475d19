use std::process::Output;

use clap::Parser;
use serde_json::Value;
use workflow::cli::Cli;
use workflow::model::NextAction;

/// A `--json` result whose envelope, exit code and `next` have been validated.
#[must_use]
pub struct CommandOutput {
    command_line: String,
    pub envelope: Value,
}

impl CommandOutput {
    pub fn new(command_line: &str, output: Output) -> Self {
        let (stdout, stderr) = (
            String::from_utf8(output.stdout).unwrap(),
            String::from_utf8_lossy(&output.stderr),
        );
        let envelope: Value = serde_json::from_str(&stdout)
            .unwrap_or_else(|_| panic!("`{command_line}` printed no result: {stdout}{stderr}"));
        assert_eq!(
            envelope.as_object().unwrap().keys().collect::<Vec<_>>(),
            ["type", "data"]
        );
        assert_eq!(
            envelope["type"] == "success",
            output.status.success(),
            "`{command_line}`: {stdout}"
        );
        let next = envelope["data"]["next"]
            .as_array()
            .unwrap_or_else(|| panic!("`{command_line}` has no next: {stdout}"));
        assert!(
            output.status.success() || !next.is_empty(),
            "`{command_line}` has an empty next: {stdout}"
        );
        next.iter().for_each(|step| {
            assert_runnable(step.get("command").unwrap_or(step).as_str().unwrap())
        });
        Self {
            command_line: command_line.into(),
            envelope,
        }
    }

    #[track_caller]
    pub fn assert_success(mut self) -> Value {
        assert_eq!(
            self.envelope["type"], "success",
            "`{}`: {:#}",
            self.command_line, self.envelope
        );
        self.envelope["data"].take()
    }

    #[track_caller]
    pub fn assert_failure(mut self, code: &str) -> Value {
        assert_eq!(
            self.envelope["data"]["code"], code,
            "`{}`: {:#}",
            self.command_line, self.envelope
        );
        self.envelope["data"].take()
    }
}

fn assert_runnable(step: &str) {
    let arguments = ["workflow".to_owned()]
        .into_iter()
        .chain(shlex::split(step).unwrap());
    let parses = Cli::try_parse_from(arguments).map_or_else(|error| !error.use_stderr(), |_| true);
    assert!(
        parses
            || NextAction::KEYWORDS
                .iter()
                .any(|keyword| keyword.to_command_line() == step),
        "`{step}` is neither a command nor a keyword"
    );
}
