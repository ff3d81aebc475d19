//! The implementations of [`Ui`].

use std::io::{self, IsTerminal, Write};
use std::time::Duration;

use anstyle::Style;
use indicatif::{ProgressBar, ProgressStyle};
use jiff::Timestamp;

use super::text::{format_diff, render_action, render_prompt};
use crate::context::ui::{Answer, Prompt, Ui};
use crate::model::Language;
use crate::model::action::PerformedAction;
use crate::model::text::escape_control_characters;
use crate::runner::pager::run_pager;

const SPINNER_TICK_INTERVAL: Duration = Duration::from_millis(100);
const TIMESTAMP_STYLE: Style = Style::new().dimmed();

/// Writes only to standard error, so that standard output contains nothing but the result.
pub struct TerminalUi;

impl Ui for TerminalUi {
    fn is_interactive(&self) -> bool {
        io::stdin().is_terminal()
    }

    fn read_answer(&self, prompt: &Prompt, offers_diff: bool, language: Language) -> Answer {
        anstream::eprint!("{}", render_prompt(prompt, offers_diff, language));
        let mut answer = String::new();
        // A read error leaves `answer` empty, which declines.
        let _ = io::stdin().read_line(&mut answer);
        anstream::eprintln!();
        match answer.trim().to_ascii_lowercase().as_str() {
            "y" | "yes" => Answer::Yes,
            "d" | "diff" if offers_diff => Answer::ShowDiff,
            _ => Answer::No,
        }
    }

    fn show_diff(&self, diff: &str, pager_command: &str) {
        let mut text = format!("{}\n", format_diff(diff));
        if anstream::AutoStream::choice(&io::stderr()) == anstream::ColorChoice::Never {
            text = anstream::adapter::strip_str(&text).to_string();
        }
        let has_pager = io::stderr().is_terminal() && !pager_command.trim().is_empty();
        if !has_pager || run_pager(pager_command, &text).is_err() {
            eprint!("{text}");
        }
    }

    fn start_spinner(&self, label: &str) -> Box<dyn Send> {
        if !io::stderr().is_terminal() {
            return Box::new(());
        }
        let style = ProgressStyle::with_template("{spinner} {msg} {elapsed}")
            .unwrap_or_else(|_| ProgressStyle::default_spinner());
        let spinner = ProgressBar::new_spinner()
            .with_style(style)
            .with_message(escape_control_characters(label));
        spinner.enable_steady_tick(SPINNER_TICK_INTERVAL);
        Box::new(SpinnerGuard(spinner))
    }

    fn report_action(&self, action: &PerformedAction) {
        // A closed standard error must not stop `admin advance --watch`.
        let _ = writeln!(
            anstream::stderr(),
            "{TIMESTAMP_STYLE}{:.0}{TIMESTAMP_STYLE:#}  {}",
            Timestamp::now(),
            render_action(action)
        );
    }
}

struct SpinnerGuard(ProgressBar);

impl Drop for SpinnerGuard {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}

/// For the MCP server, whose standard input carries the protocol. It shows nothing and declines every prompt.
pub struct NonInteractiveUi;

impl Ui for NonInteractiveUi {
    fn is_interactive(&self) -> bool {
        false
    }

    fn read_answer(&self, _: &Prompt, _: bool, _: Language) -> Answer {
        Answer::No
    }

    fn show_diff(&self, _: &str, _: &str) {}

    fn start_spinner(&self, _: &str) -> Box<dyn Send> {
        Box::new(())
    }

    fn report_action(&self, _: &PerformedAction) {}
}
