//! The tree of commands. A repository command's help and arguments are in its file in `commands`.

use std::any::TypeId;

use camino::Utf8PathBuf;
use clap::{Arg, Parser, Subcommand};

use crate::commands::{admin, check, gate, review, stack, start, status, sync};
use crate::model::{Revision, ThreadId};

/// The one safe door between coding agents and a repository
///
/// Run `start`, edit files in the worktree that it gives you, then run `check` and `review open`. Commits, pushes,
/// restacks, merges, deploys and clean-up happen by themselves; only people decide the gates. Every result has `next`:
/// what may be done now.
#[derive(Parser)]
#[command(
    name = "workflow",
    version,
    max_term_width = 110,
    mut_subcommands = |command| map_arguments(command, ignore_letter_case),
    after_help = "\
Example:
  workflow start --task TASK-42 --type feature --title \"Add a policy boundary\" --json
  workflow check --json
  workflow review open --body-file pr.md --risk normal --json
  workflow status --wait --json

Next:
  Each entry of `next` is a command line without the program's name, or one of these keywords:
  edit_files        change files in workspace.path as the result describes
  write_body        write the file that --body-file names
  resolve_conflict  edit each path in `conflicts`, then run `sync`
  fix_arguments     run the command again with corrected arguments
  retry             run the same command again, after `retry_at` if there is one
  human_review      a person has to review and decide
  ask_human         a person has to fix the set-up"
)]
pub struct Cli {
    /// Print the result as one JSON object: {"type": "success" | "failure", "data": {...}}
    #[arg(long, global = true, display_order = 100)]
    pub(super) json: bool,
    #[command(subcommand)]
    pub(super) command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    Start(start::Args),
    Check(check::Args),
    /// Publish the worktree, and read and answer its review
    #[command(
        subcommand,
        after_help = "\
Example:
  workflow review open --body-file pr.md --risk normal

Next:
  `review show` or `status --wait`; after more edits, `check` and `review update`."
    )]
    Review(ReviewCommand),
    Stack(stack::Args),
    Sync(sync::Args),
    Status(status::Args),
    /// Record a decision that only a person can make; an agent gets HUMAN_REQUIRED
    #[command(
        subcommand,
        after_help = "\
Example:
  workflow gate approve sk-102

Next:
  `status` says which gate, if any, is waiting."
    )]
    Gate(GateCommand),
    /// For people and CI runners: set up, diagnose, and run what happens by itself
    #[command(
        subcommand,
        after_help = "\
Example:
  workflow admin advance

Next:
  `status` shows where things stand."
    )]
    Admin(AdminCommand),
}

#[derive(Subcommand)]
pub enum ReviewCommand {
    Open(review::open::Args),
    Show(review::show::Args),
    Update(review::update::Args),
    Comment(review::comment::Args),
    Reply(review::reply::Args),
    Resolve(review::resolve::Args),
}

#[derive(Subcommand)]
pub enum GateCommand {
    Ready(gate::ready::Args),
    Approve(gate::approve::Args),
    Freeze(gate::freeze::Args),
    Reject(gate::reject::Args),
    Deploy(gate::deploy::Args),
    Release(gate::release::Args),
}

#[derive(Subcommand)]
pub enum AdminCommand {
    Init(admin::init::Args),
    Identity(admin::identity::Args),
    Doctor(admin::doctor::Args),
    Advance(admin::advance::Args),
    Audit(admin::audit::Args),
    Discard(admin::discard::Args),
    Restore(admin::restore::Args),
    Spare(admin::spare::Args),
    RevertOverlay(admin::revert_overlay::Args),
    #[command(flatten)]
    Integration(IntegrationCommand),
}

// These describe the command line or implement another program's protocol, and open no repository.
// A doc comment here would replace the help of `admin`.
#[derive(Subcommand)]
pub enum IntegrationCommand {
    /// Print the agents' contract: commands, arguments, examples, results, codes and next actions
    ///
    /// It is Markdown, or with --json the same as data.
    #[command(after_help = "\
Examples:
  workflow admin guide --brief
  workflow admin guide --json

Next:
  `start`.")]
    Guide {
        /// Leave out the JSON Schemas of the results
        #[arg(long)]
        brief: bool,
    },
    /// Judge one tool call, as a PreToolUse hook of Claude Code
    ///
    /// Reads the hook's JSON on standard input. It denies commands that change git or GitHub directly, and edits to the
    /// repository outside a managed worktree, naming the command to use instead. For anything else it prints nothing.
    #[command(after_help = "\
Example:
  echo '{\"cwd\":\".\",\"tool_name\":\"Bash\",\"tool_input\":{\"command\":\"git push\"}}' | workflow admin guard

Next:
  `admin init --help` shows how to install it.")]
    Guard,
    /// Serve the agents' commands over the Model Context Protocol, on standard input and output
    ///
    /// Each command is a tool that takes its flags, and `directory` for where to run. `gate` and `admin` are not served.
    #[command(after_help = "\
Example:
  claude mcp add workflow -- ./tools/workflow admin mcp

Next:
  Call the tool `start`, then pass its workspace.path as `directory`.")]
    Mcp,
    /// Print a shell's completion script, which also offers the ids of active SubTasks and their Tasks
    #[command(after_help = "\
Examples:
  workflow admin completions bash > ~/.local/share/bash-completion/completions/workflow
  workflow admin completions zsh > ~/.zfunc/_workflow
  workflow admin completions fish > ~/.config/fish/completions/workflow.fish

Next:
  Open a new shell.")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
    /// Write a man page for every command
    #[command(after_help = "\
Example:
  workflow admin man ~/.local/share/man/man1

Next:
  Read them with `man workflow`.")]
    Man {
        /// The directory to write them to
        directory: Utf8PathBuf,
    },
}

/// Applies `transform` to each argument of `command` and of its subcommands.
pub(super) fn map_arguments(command: clap::Command, transform: fn(Arg) -> Arg) -> clap::Command {
    command
        .mut_args(transform)
        .mut_subcommands(|subcommand| map_arguments(subcommand, transform))
}

fn ignore_letter_case(argument: Arg) -> Arg {
    let value_type = argument.get_value_parser().type_id();
    if value_type == TypeId::of::<Revision>() {
        argument.value_parser(|text: &str| text.to_ascii_lowercase().parse::<Revision>())
    } else if value_type == TypeId::of::<ThreadId>() {
        argument.value_parser(|text: &str| text.to_ascii_lowercase().parse::<ThreadId>())
    } else if argument.get_action().takes_values() {
        argument.ignore_case(true)
    } else {
        argument
    }
}
