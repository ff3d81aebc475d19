//! Shell completion. The shell's script calls the program, so that it can offer the repository's ids.

use std::any::TypeId;
use std::collections::BTreeSet;
use std::sync::Arc;

use clap::{Arg, CommandFactory};
use clap_complete::env::Shells;
use clap_complete::{ArgValueCandidates, CompleteEnv, CompletionCandidate, Shell};

use super::arguments::{Cli, map_arguments};
use super::directory::read_current_directory;
use super::ui::NonInteractiveUi;
use crate::context::Context;
use crate::context::arguments::SubtaskArgument;
use crate::context::identity::EnvironmentToken;
use crate::model::TaskId;
use crate::model::records::Subtask;
use crate::model::text::escape_control_characters;

const PROGRAM_NAME: &str = "workflow";
const REQUEST_VARIABLE: &str = "WORKFLOW_COMPLETE";
/// zsh autoloads the file as the body of `_workflow`, whose first call must complete too.
const ZSH_AUTOLOAD_CALL: &str =
    "if [[ $funcstack[1] == _workflow ]]; then _clap_dynamic_completer_workflow \"$@\"; fi\n";

/// If a completion script started this process, prints the candidates and exits.
pub fn serve_completion_request() {
    CompleteEnv::with_factory(|| map_arguments(Cli::command(), add_candidates))
        .var(REQUEST_VARIABLE)
        .complete();
}

pub fn generate_completion_script(shell: Shell) -> String {
    let mut script = Vec::new();
    if let Some(completer) = Shells::builtins().completer(&shell.to_string()) {
        // A write to a `Vec` cannot fail.
        let _ = completer.write_registration(
            REQUEST_VARIABLE,
            PROGRAM_NAME,
            PROGRAM_NAME,
            PROGRAM_NAME,
            &mut script,
        );
    }
    if shell == Shell::Zsh {
        script.extend(ZSH_AUTOLOAD_CALL.as_bytes());
    }
    String::from_utf8_lossy(&script).into_owned()
}

fn add_candidates(argument: Arg) -> Arg {
    let value_type = argument.get_value_parser().type_id();
    if value_type == TypeId::of::<SubtaskArgument>() {
        argument.add(ArgValueCandidates::new(list_subtask_candidates))
    } else if value_type == TypeId::of::<TaskId>() {
        argument.add(ArgValueCandidates::new(list_task_candidates))
    } else {
        argument
    }
}

fn list_subtask_candidates() -> Vec<CompletionCandidate> {
    let build_candidate = |record: &Subtask| {
        let title = escape_control_characters(record.title.as_str());
        CompletionCandidate::new(record.id.as_str()).help(Some(title.into()))
    };
    list_active_subtasks().iter().map(build_candidate).collect()
}

fn list_task_candidates() -> Vec<CompletionCandidate> {
    let task_ids: BTreeSet<String> = list_active_subtasks()
        .iter()
        .map(|record| record.task.to_string())
        .collect();
    task_ids.into_iter().map(CompletionCandidate::new).collect()
}

/// As last fetched, without the network. Empty outside a repository.
fn list_active_subtasks() -> Vec<Subtask> {
    let Ok(directory) = read_current_directory() else {
        return Vec::new();
    };
    let ui = Arc::new(NonInteractiveUi);
    let Ok((_, refs)) = Context::open(&directory, ui, EnvironmentToken::Inherited) else {
        return Vec::new();
    };
    let active_records = refs.list_subtasks().filter(|record| record.is_active());
    active_records.cloned().collect()
}
