//! Distinguishes people from agents. A caller counts as an agent unless shown to be a person.

use std::ffi::OsString;

use super::error::RulesError;
use crate::messages::{self, Result};
use crate::model::policy::Policy;
use crate::model::pull_request::{Account, Comment, RepositoryInfo};

/// Environment variables that coding agents set for the commands that they run.
pub const AGENT_VARIABLES: [&str; 11] = [
    "WORKFLOW_AGENT",
    "AI_AGENT",
    "CLAUDECODE",
    "CLAUDE_CODE_CHILD_SESSION",
    "CODEX_SANDBOX",
    "CODEX_THREAD_ID",
    "CODEX_CI",
    "COPILOT_CLI",
    "CURSOR_AGENT",
    "GEMINI_CLI",
    "OPENCODE",
];

const BOT_LOGIN_SUFFIX: &str = "[bot]";

/// The properties of the calling process that indicate whether a person started it.
pub struct CallerEnvironment {
    pub is_stdin_terminal: bool,
    /// The result of `find_agent_variable`.
    pub agent_variable: Option<&'static str>,
}

/// Returns the first of `AGENT_VARIABLES` that is set. Claude Code's IDE extensions set `CLAUDECODE` in a person's
/// terminal too, so there only `CLAUDE_CODE_CHILD_SESSION` identifies its commands.
pub fn find_agent_variable(
    read_variable: impl Fn(&str) -> Option<OsString>,
) -> Option<&'static str> {
    let is_ide_terminal = read_variable("TERM_PROGRAM").is_some_and(|program| program == "vscode")
        || read_variable("TERMINAL_EMULATOR").is_some();
    AGENT_VARIABLES
        .into_iter()
        .filter(|name| !(is_ide_terminal && *name == "CLAUDECODE"))
        .find(|name| read_variable(name).is_some())
}

pub fn is_listed_agent(policy: &Policy, login: &str) -> bool {
    policy
        .agents
        .iter()
        .any(|agent| agent.eq_ignore_ascii_case(login.trim_suffix(BOT_LOGIN_SUFFIX)))
}

pub fn is_human_login(policy: &Policy, login: &str) -> bool {
    !login.ends_with(BOT_LOGIN_SUFFIX) && !is_listed_agent(policy, login)
}

pub fn is_human(policy: &Policy, account: &Account) -> bool {
    account.kind == "User" && is_human_login(policy, &account.login)
}

/// Whether the author of `comment` is a person with write access, and so may approve or block.
pub fn is_from_human_reviewer(policy: &Policy, comment: &Comment) -> bool {
    comment.can_push == Some(true)
        && comment
            .author
            .as_ref()
            .is_some_and(|author| is_human(policy, author))
}

/// Whether the author of `comment` is a GitHub App.
pub fn is_from_app(comment: &Comment) -> bool {
    comment
        .author
        .as_ref()
        .is_some_and(|author| author.kind == "Bot")
}

/// Fails with `RulesError::HumanRequired` if an agent variable is set or stdin is not a terminal.
pub fn require_human_terminal(environment: &CallerEnvironment) -> Result<()> {
    let reason = if let Some(variable) = environment.agent_variable {
        messages::rules::format_agent_variable_set(variable)
    } else if !environment.is_stdin_terminal {
        messages::rules::format_stdin_not_terminal()
    } else {
        return Ok(());
    };
    Err(RulesError::HumanRequired { reason }.into())
}

/// Returns the authenticated account's login unless it belongs to an App or is listed in `agents`.
pub fn find_human_viewer<'a>(policy: &Policy, repository: &'a RepositoryInfo) -> Option<&'a str> {
    let login = repository.viewer.as_deref()?;
    is_human_login(policy, login).then_some(login)
}

/// Returns the authenticated account's login if it belongs to a person with write access.
pub fn require_human_viewer<'a>(
    policy: &Policy,
    repository: &'a RepositoryInfo,
) -> Result<&'a str> {
    let login = repository.viewer.as_deref().unwrap_or_default();
    let reason = if login.is_empty() || login.ends_with(BOT_LOGIN_SUFFIX) {
        messages::rules::format_not_user_account(login)
    } else if is_listed_agent(policy, login) {
        messages::rules::format_listed_agent_account(login)
    } else if !repository.viewer_can_push {
        messages::rules::format_no_write_access(login)
    } else {
        return Ok(login);
    };
    Err(RulesError::HumanRequired { reason }.into())
}
