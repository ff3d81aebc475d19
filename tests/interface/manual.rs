//! The manual agrees with the program. `SNAPSHOTS=overwrite make test` writes the generated pages again.

use std::path::{Path, PathBuf};

use clap::{CommandFactory, Parser};
use workflow::cli::{Cli, format_command_section, list_commands};

fn read_pages() -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let docs = root
        .join("docs")
        .read_dir()
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let paths = docs.chain(["README.md", "src/templates/SKILL.md"].map(|name| root.join(name)));
    paths
        .map(|path| (path.clone(), std::fs::read_to_string(path).unwrap()))
        .collect()
}

#[test]
fn the_agents_contract_is_the_guide() {
    snapbox::assert_data_eq!(
        crate::stdout_of(&["admin", "guide", "--brief"]),
        snapbox::file!["../../docs/agents.md"].raw()
    );
}

#[test]
fn the_admin_reference_is_generated() {
    let commands = list_commands(Cli::command())
        .into_iter()
        .filter(|command| command.is_in_group("admin"));
    let sections: String = commands
        .map(|command| format_command_section(&command))
        .collect();
    let intro = "# Commands for people and runners\n\nThe agents' commands, the gates and the failure codes are in \
                 [the agents' contract](agents.md). Both pages are generated from the program's own definitions.\n";
    snapbox::assert_data_eq!(
        format!("{intro}{sections}"),
        snapbox::file!["../../docs/admin.md"].raw()
    );
}

#[test]
fn every_command_line_in_the_manual_parses() {
    let mut parsed_count = 0;
    for (path, text) in read_pages() {
        for line in text.lines().map(|line| {
            line.trim()
                .trim_start_matches("$ ")
                .trim_start_matches("./tools/")
        }) {
            let Some(arguments) = line
                .starts_with("workflow ")
                .then(|| shlex::split(line))
                .flatten()
            else {
                continue;
            };
            let arguments = arguments
                .into_iter()
                .take_while(|argument| ![">", "|", "&&"].contains(&argument.as_str()));
            let usage_error = Cli::try_parse_from(arguments)
                .err()
                .filter(clap::Error::use_stderr);
            assert!(
                usage_error.is_none(),
                "{}: {line}\n{}",
                path.display(),
                usage_error.unwrap()
            );
            parsed_count += 1;
        }
    }
    assert!(parsed_count > 30);
}

#[test]
fn every_link_in_the_manual_has_an_existing_target() {
    for (path, text) in read_pages() {
        let targets = text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split([')', '#']).next());
        for target in targets.filter(|target| !target.contains("://")) {
            assert!(
                path.parent().unwrap().join(target).exists(),
                "{}: {target}",
                path.display()
            );
        }
    }
}
