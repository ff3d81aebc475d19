use clap::{CommandFactory, Parser};
use serde_json::Value;
use workflow::cli::{Cli, list_commands};
use workflow::model::NextAction;

use crate::{stdout_of, workflow};

#[test]
fn every_command_has_complete_help() {
    for command in list_commands(Cli::command()) {
        let name = &command.name;
        let help = stdout_of(&name.split(' ').chain(["--help"]).collect::<Vec<_>>());
        assert!(
            help.contains("\nExample") && help.contains("\nNext:\n"),
            "{help}"
        );
        assert!(
            !command.description.is_empty() && !command.next_steps.is_empty(),
            "{name}"
        );
        assert!(
            command
                .arguments
                .iter()
                .all(|argument| !argument.description.is_empty()),
            "{name}"
        );
        assert!(
            command
                .examples
                .iter()
                .all(|example| example.contains(name.as_str())),
            "{name}"
        );
        for example in command
            .examples
            .iter()
            .filter(|example| example.starts_with("workflow "))
        {
            let arguments = shlex::split(example)
                .unwrap()
                .into_iter()
                .take_while(|argument| argument != ">");
            assert!(Cli::try_parse_from(arguments).is_ok(), "{example}");
        }
    }
}

#[test]
fn top_level_help_lists_every_next_keyword() {
    let help = stdout_of(&["--help"]);
    assert!(
        NextAction::KEYWORDS
            .iter()
            .all(|keyword| help.contains(&format!("\n  {} ", keyword.to_command_line()))),
        "{help}"
    );
}

#[test]
fn the_guide_has_the_agents_commands_with_schemas_and_no_admin() {
    let guide: Value = serde_json::from_str(&stdout_of(&["admin", "guide", "--json"])).unwrap();
    let commands = guide["data"]["commands"].as_array().unwrap();
    assert_eq!(commands.len(), 17);
    for command in commands {
        assert!(!command["command"].as_str().unwrap().starts_with("admin"));
        assert_eq!(
            command["result"]["type"], "object",
            "{}",
            command["command"]
        );
    }
    for table in
        ["codes", "words", "blockers"].map(|table| guide["data"][table].as_object().unwrap())
    {
        assert!(
            table.len() >= 7
                && table
                    .iter()
                    .all(|(name, meaning)| !name.is_empty() && meaning != ""),
            "{table:?}"
        );
    }
}

#[test]
fn completions_and_man_pages_cover_the_commands() {
    for shell in ["bash", "zsh", "fish"] {
        assert!(
            stdout_of(&["admin", "completions", shell]).contains("WORKFLOW_COMPLETE"),
            "{shell}"
        );
    }
    let output_directory = assert_fs::TempDir::new().unwrap();
    stdout_of(&["admin", "man", output_directory.to_str().unwrap()]);
    for command in list_commands(Cli::command()) {
        assert!(
            output_directory
                .join(format!("workflow-{}.1", command.name.replace(' ', "-")))
                .exists(),
            "{}",
            command.name
        );
    }
}

#[test]
fn without_git_there_is_still_a_result() {
    let expected = r#"{"type":"failure","data":{"code":"TOOL_MISSING","message":"[..]","next":["ask_human"]}}"#;
    workflow()
        .args(["status", "--json"])
        .assert()
        .code(1)
        .stdout_eq(format!("{expected}\n"));
}

#[test]
fn messages_follow_the_variable_and_then_the_locale() {
    let is_korean = |variables: &[(&str, &str)]| {
        let output = workflow()
            .envs(variables.iter().copied())
            .arg("status")
            .output()
            .unwrap();
        String::from_utf8(output.stderr)
            .unwrap()
            .contains("설치하세요")
    };
    assert!(is_korean(&[("LANG", "ko_KR.UTF-8")]));
    assert!(is_korean(&[
        ("LANG", "en_US.UTF-8"),
        ("WORKFLOW_LANG", "ko")
    ]));
    assert!(!is_korean(&[("LANG", "ko_KR.UTF-8"), ("LC_ALL", "C")]));
    assert!(!is_korean(&[
        ("LANG", "ko_KR.UTF-8"),
        ("WORKFLOW_LANG", "en")
    ]));
}

#[test]
fn colour_requires_a_terminal_and_respects_no_color() {
    let is_coloured = |variables: &[(&str, &str)]| {
        workflow()
            .envs(variables.iter().copied())
            .arg("status")
            .output()
            .unwrap()
            .stderr
            .contains(&0x1b)
    };
    assert!(!is_coloured(&[]));
    assert!(is_coloured(&[("CLICOLOR_FORCE", "1")]));
    assert!(!is_coloured(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]));
}
