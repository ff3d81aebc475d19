//! `admin guard`: a PreToolUse hook. It runs before every tool call, so it spawns no process. It prevents mistakes,
//! and is not a security boundary.

mod checkout;

use std::process::ExitCode;

use camino::{Utf8Path, Utf8PathBuf};
use serde::Deserialize;
use serde_json::{Value, json};

use self::checkout::{CheckoutLocation, resolve_path};
use super::directory::read_current_directory;
use crate::messages::{self, Message};
use crate::model::Language;
use crate::rules::denied_commands;
use crate::rules::shell::{self, ShellEffect};

/// With any other nonzero exit code, the tool call proceeds.
const BLOCKING_EXIT_CODE: u8 = 2;

#[derive(Deserialize)]
struct HookRequest {
    #[serde(default, rename = "cwd")]
    working_directory: Utf8PathBuf,
    tool_name: String,
    #[serde(default)]
    tool_input: Value,
}

pub fn run_hook() -> ExitCode {
    let language = Language::from_policy_and_environment(None);
    let request = match serde_json::from_reader(std::io::stdin().lock()) {
        Ok(request) => request,
        Err(error) => {
            let message = messages::cli::format_invalid_hook_input(error);
            eprintln!("{}", message.get_text(language));
            return BLOCKING_EXIT_CODE.into();
        }
    };
    // An "allow" decision would bypass the user's own permission rules, so a permitted call prints nothing.
    if let Some(reason) = find_denial_reason(&request) {
        let decision = json!({
            "hookEventName": "PreToolUse",
            "permissionDecision": "deny",
            "permissionDecisionReason": reason.get_text(language),
        });
        println!("{}", json!({ "hookSpecificOutput": decision }));
    }
    ExitCode::SUCCESS
}

fn find_denial_reason(request: &HookRequest) -> Option<Message> {
    let hook_directory = read_current_directory().unwrap_or_default();
    let working_directory = resolve_path(&hook_directory.join(&request.working_directory));
    let checkout =
        CheckoutLocation::find_enclosing(&working_directory).or_else(find_project_checkout);
    let path_field = match request.tool_name.as_str() {
        "Edit" | "MultiEdit" | "Write" => "file_path",
        "NotebookEdit" => "notebook_path",
        "Bash" => {
            let script = request.tool_input["command"].as_str()?;
            return find_script_denial(script, working_directory, checkout.as_ref());
        }
        _ => return None,
    };
    let path = request.tool_input[path_field].as_str()?;
    checkout?.find_edit_denial(&resolve_path(&working_directory.join(path)))
}

fn find_project_checkout() -> Option<CheckoutLocation> {
    let project_directory = std::env::var("CLAUDE_PROJECT_DIR").ok()?;
    CheckoutLocation::find_enclosing(Utf8Path::new(&project_directory))
}

/// Without a `checkout`, only the programs that `script` runs are checked.
fn find_script_denial(
    script: &str,
    working_directory: Utf8PathBuf,
    checkout: Option<&CheckoutLocation>,
) -> Option<Message> {
    // `None` after a `cd` whose target is known only when the script runs.
    let mut directory = Some(working_directory);
    let mut directory_stack = Vec::new();
    for effect in shell::list_effects(script) {
        let mut denial_reason = None;
        match effect {
            ShellEffect::Run(command_line) => {
                denial_reason = denied_commands::find_denial_reason(&command_line)
            }
            ShellEffect::Write(path) => {
                denial_reason = resolve_script_path(directory.as_deref(), &path)
                    .and_then(|path| checkout?.find_edit_denial(&path));
            }
            ShellEffect::Remove(path) => {
                denial_reason = resolve_script_path(directory.as_deref(), &path)
                    .and_then(|path| checkout?.find_removal_denial(&path));
            }
            ShellEffect::ChangeDirectory(path) => {
                directory = path.and_then(|path| resolve_script_path(directory.as_deref(), &path));
            }
            ShellEffect::PushDirectory => directory_stack.push(directory.clone()),
            ShellEffect::PopDirectory => directory = directory_stack.pop().flatten(),
        }
        if denial_reason.is_some() {
            return denial_reason;
        }
    }
    None
}

/// `None` if `path` is relative and `directory` is unknown.
fn resolve_script_path(directory: Option<&Utf8Path>, path: &str) -> Option<Utf8PathBuf> {
    let path = Utf8Path::new(path);
    if path.is_absolute() {
        return Some(resolve_path(path));
    }
    Some(resolve_path(&directory?.join(path)))
}
