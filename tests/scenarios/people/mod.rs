//! A person's commands: ids as they are typed, one prompt for several reviews, and whose turn it is.

mod decisions;
mod questions;
mod turns;
mod values;

use crate::support::TestUser;

/// Returns the standard output and then the standard error of a command without `--json`.
fn run_text(user: &TestUser, command_line: &str) -> String {
    let output = user.run_workflow_raw(command_line);
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}
