//! The text of a repository's first `.workflow.toml`.

use super::toolchains::Toolchain;

const HEADER: &str = concat!(
    "# The policy of `workflow`. Once this file is on trunk it is read from there, so no change can weaken its own checks.\n",
    "minimum_version = \"",
    env!("CARGO_PKG_VERSION"),
    "\"\n",
    "
# Give agents a GitHub account of their own and list it here. Then nothing they do counts as a person's decision.
# agents = [\"my-machine-user\"]

# Changes to these paths are always high risk.
# high_risk = [\"migrations/\"]
"
);

const CHECK_PLACEHOLDER: &str = "
# No test command was found. Name what `workflow check` must pass before a change is published.
# [[check]]
# name = \"test\"
# run = \"make test\"
";

const ENABLED_CI_TABLE: &str = "
[ci]
# A merge waits for every check that CI reports, or only for those named here.
# required = [\"build\"]

[merge_queue]
# By default CI tests the tree of every commit on trunk. A larger batch saves runs, and tests only its last tree.
# batch_size = 5
";

const DISABLED_CI_TABLE: &str = "
[ci]
# No CI that checks pull requests was found, and a merge would wait for it for ever. Remove this once there is some.
enabled = false
";

const WORKTREE_TABLE: &str = "
[worktree]
# Runs once in each new worktree. List ignored files to copy there, such as .env, in .worktreeinclude.
";

/// Whether any CI runs for the repository's pull requests.
#[derive(Clone, Copy)]
pub enum CiPresence {
    Present,
    Absent,
}

pub fn format_policy(toolchains: &[Toolchain], ci_presence: CiPresence) -> String {
    let ci_table = match ci_presence {
        CiPresence::Present => ENABLED_CI_TABLE,
        CiPresence::Absent => DISABLED_CI_TABLE,
    };
    [
        HEADER,
        &format_check_tables(toolchains),
        ci_table,
        WORKTREE_TABLE,
        &format_setup_key(toolchains),
    ]
    .concat()
}

fn format_check_tables(toolchains: &[Toolchain]) -> String {
    let check_tables: String = toolchains.iter().filter_map(format_check_table).collect();
    if check_tables.is_empty() {
        return CHECK_PLACEHOLDER.into();
    }
    format!("\n# `workflow check` must pass these before a change is published.{check_tables}")
}

fn format_check_table(toolchain: &Toolchain) -> Option<String> {
    let name = quote_toml_string(toolchain.name);
    let test_command = quote_toml_string(toolchain.test_command.as_ref()?);
    Some(format!(
        "\n[[check]]\nname = {name}\nrun = {test_command}\n"
    ))
}

fn format_setup_key(toolchains: &[Toolchain]) -> String {
    let setup_commands: Vec<&str> = toolchains
        .iter()
        .filter_map(|toolchain| toolchain.setup_command.as_deref())
        .collect();
    if setup_commands.is_empty() {
        return "# setup = \"make bootstrap\"\n".into();
    }
    format!(
        "setup = {}\n",
        quote_toml_string(&setup_commands.join(" && "))
    )
}

fn quote_toml_string(text: &str) -> String {
    toml::Value::from(text).to_string()
}
