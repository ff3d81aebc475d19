//! `workflow admin init`.

use camino::Utf8Path;
use schemars::JsonSchema;
use serde::Serialize;

use crate::context::Context;
use crate::messages::{Error, Result};
use crate::model::{Language, NextAction};
use crate::services::init::{
    InitOptions, InitOutcome, WriteOutcome, initialize_repository, initialize_without_context,
};
use crate::store::RefSnapshot;

/// Set a repository up: a policy with the checks that it finds, the launcher, and a section for AGENTS.md
///
/// It needs no terminal, overwrites nothing and is safe to repeat. Every command works as soon as it has run: until
/// trunk has a policy, the one in the main checkout serves.
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  workflow admin init
  workflow admin init --actions --agent-settings

Next:
  Read .workflow.toml. Then `start ... --init-files`, `check` and `review open` publish the files for review.
  `admin doctor` says what else the repository needs.")]
pub struct Args {
    /// Also write the GitHub Actions workflow that runs `admin advance`
    #[arg(long)]
    pub actions: bool,
    /// Also write Claude Code's settings: the guard hook, the MCP server and the skill
    #[arg(long)]
    pub agent_settings: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct InitOutput {
    /// The checkout that the files are in.
    pub checkout: String,
    pub files: Vec<FileOutput>,
    /// The commands that `check` will run.
    pub checks: Vec<String>,
    /// The command that will run in each new worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub setup: Option<String>,
    /// What a person should know or do.
    pub notes: Vec<String>,
    /// How to make sure that an agent cannot decide a gate. Empty once agents have an App or a listed account.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub separate_accounts: Vec<String>,
    pub next: Vec<NextAction>,
}

#[derive(Serialize, JsonSchema)]
pub struct FileOutput {
    pub result: WriteOutcome,
    pub path: String,
}

pub fn run_init(context: &Context, refs: &RefSnapshot, args: &Args) -> Result<InitOutput> {
    let outcome = initialize_repository(context, refs, &args.to_options())?;
    Ok(outcome.into())
}

/// For a repository that failed to open with `open_error`.
pub fn run_init_without_context(
    language: Language,
    current_directory: &Utf8Path,
    open_error: &Error,
    args: &Args,
) -> Result<InitOutput> {
    let outcome =
        initialize_without_context(language, current_directory, open_error, &args.to_options())?;
    Ok(outcome.into())
}

impl Args {
    fn to_options(&self) -> InitOptions {
        InitOptions {
            include_actions_workflow: self.actions,
            include_agent_settings: self.agent_settings,
        }
    }
}

impl From<InitOutcome> for InitOutput {
    fn from(outcome: InitOutcome) -> Self {
        let files = outcome
            .files
            .into_iter()
            .map(|file| FileOutput {
                result: file.write_outcome,
                path: file.path,
            })
            .collect();
        Self {
            checkout: outcome.checkout_path.into_string(),
            files,
            checks: outcome.check_commands,
            setup: outcome.setup_command,
            notes: outcome.notes,
            separate_accounts: outcome.account_separation_steps,
            next: outcome.next_actions,
        }
    }
}
