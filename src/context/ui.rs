//! How a command talks to the person who runs it. `cli` implements it.

use crate::messages::{Message, Result};
use crate::model::Language;
use crate::model::action::PerformedAction;
use crate::rules::caller::{self, CallerEnvironment};

pub trait Ui: Send + Sync {
    /// Whether standard input is a terminal.
    fn is_interactive(&self) -> bool;

    /// Shows `prompt`, and reads the answer. It is `ShowDiff` only if `offers_diff`.
    fn read_answer(&self, prompt: &Prompt, offers_diff: bool, language: Language) -> Answer;

    /// Returns when the person has left the pager.
    fn show_diff(&self, diff: &str, pager_command: &str);

    /// The spinner is shown until the returned value is dropped.
    fn start_spinner(&self, label: &str) -> Box<dyn Send>;

    fn report_action(&self, action: &PerformedAction);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    ShowDiff,
}

/// The facts of a decision, and a question that is answered yes or no.
#[derive(Clone, Debug)]
pub struct Prompt {
    pub rows: Vec<PromptRow>,
    pub question: Message,
}

/// A row whose `value` is empty is not shown.
#[derive(Clone, Debug)]
pub struct PromptRow {
    pub label: Message,
    pub value: Message,
}

impl PromptRow {
    /// A blank line.
    pub fn build_separator() -> Self {
        Self {
            label: Message::from_text(""),
            value: Message::from_text(" "),
        }
    }
}

/// The tests for a human caller that need no network. No flag or variable makes an agent pass them.
pub fn require_terminal(ui: &dyn Ui) -> Result<()> {
    caller::require_human_terminal(&CallerEnvironment {
        is_stdin_terminal: ui.is_interactive(),
        agent_variable: caller::find_agent_variable(|name| std::env::var_os(name)),
    })
}
