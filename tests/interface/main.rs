//! What users see of the command line without any repository: help, the guide, the manual, the hook and the launcher.
#![allow(clippy::disallowed_methods)]

mod guard;
mod help;
mod launcher;
mod manual;

fn workflow() -> snapbox::cmd::Command {
    snapbox::cmd::Command::new(env!("CARGO_BIN_EXE_workflow")).env_clear()
}

fn stdout_of(args: &[&str]) -> String {
    String::from_utf8(
        workflow()
            .args(args)
            .assert()
            .success()
            .get_output()
            .stdout
            .clone(),
    )
    .unwrap()
}
